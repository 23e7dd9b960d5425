//===- TensorMaps.h - Describes tensors to TMA ------------------*- C++ -*-===//

#ifndef TILEFUSE_RUNTIME_LAUNCH_TENSORMAPS_H
#define TILEFUSE_RUNTIME_LAUNCH_TENSORMAPS_H

#include "Device/Driver.h"
#include "Launch/Shapes.h"

namespace tilefuse::runtime {

inline constexpr size_t mostTensorMapAxes = 5;

/// A recipe's figures in one run.
class SizedTensorMap {
public:
  SizedTensorMap(const artifact::TensorMapT &recipe, const Shapes &shapes);

  uint32_t getArgument() const { return recipe->argument; }
  CUtensorMap encode(Driver &driver, CUdeviceptr buffer) const;

private:
  const artifact::TensorMapT *recipe;
  bool isEmpty = false;
  uint64_t offset = 0;
  uint64_t extents[mostTensorMapAxes] = {}, strides[mostTensorMapAxes] = {};
};

} // namespace tilefuse::runtime

#endif // TILEFUSE_RUNTIME_LAUNCH_TENSORMAPS_H
