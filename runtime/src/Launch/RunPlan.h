//===- RunPlan.h - A program's sizes and launches for one shape -*- C++ -*-===//
//
// Everything that follows from a call's shapes is checked and computed here,
// with no device, so a bad call fails before any work is queued.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFUSE_RUNTIME_LAUNCH_RUNPLAN_H
#define TILEFUSE_RUNTIME_LAUNCH_RUNPLAN_H

#include "Launch/TensorMaps.h"
#include "tilefuse/Artifact/Container.h"
#include "tilefuse/tilefuse.h"

#include <vector>

namespace tilefuse::runtime {

struct RunPlan {
  /// Leaves out the launches that are skipped. Checks the call's outputs if it
  /// has any, and ignores its data pointers.
  RunPlan(const artifact::PlanT &plan, const artifact::ProgramT &program,
          const tilefuse_call &call);

  /// Whether the constructor would accept `call` and make this plan.
  bool matches(const tilefuse_call &call) const;

  struct Tensor {
    const artifact::TensorT *declared;
    tilefuse_type type;
    /// `storage` is empty for a dense tensor.
    std::vector<int64_t> shape, storage;
    /// As a dense array, and as the device holds it.
    size_t bytes, bufferBytes;
    /// The tensor whose buffer this is: itself, or the input that it aliases.
    size_t owner;
  };

  struct Launch {
    const artifact::LaunchT *source;
    uint32_t blocks;
    /// For each argument: its value if an integer, its offset if in the
    /// workspace, else 0.
    std::vector<int64_t> values;
    std::vector<SizedTensorMap> tensorMaps;
  };

  /// Such as "input 'x'".
  std::string describeTensor(size_t index) const;

  /// The inputs, then the outputs.
  std::vector<Tensor> tensors;
  size_t inputCount;
  size_t workspaceBytes;
  std::vector<Launch> launches;
};

/// Counts the inputs, then the outputs.
inline const tilefuse_tensor &getTensor(const tilefuse_call &call,
                                        size_t index) {
  return index < call.input_count ? call.inputs[index]
                                  : call.outputs[index - call.input_count];
}

} // namespace tilefuse::runtime

#endif // TILEFUSE_RUNTIME_LAUNCH_RUNPLAN_H
