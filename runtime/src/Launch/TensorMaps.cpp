//===- TensorMaps.cpp - Describes tensors to TMA --------------------------===//

#include "Launch/TensorMaps.h"

using namespace tilefuse::artifact;
using namespace tilefuse::runtime;

SizedTensorMap::SizedTensorMap(const TensorMapT &source, const Shapes &shapes)
    : recipe(&source) {
  // Kernels give coordinates in 32 bits.
  for (size_t axis = 0; axis < source.extents.size(); ++axis) {
    extents[axis] = shapes.evaluate(
        source.extents[axis], "the size of a tensor's axis", 0, INT32_MAX);
    isEmpty |= extents[axis] == 0;
  }
  if (isEmpty)
    return;
  offset = shapes.evaluate(source.offset, "a tensor's offset", 0);
  for (size_t axis = 0; axis < source.strides.size(); ++axis)
    strides[axis] =
        shapes.evaluate(source.strides[axis], "a tensor's stride", 0);
}

static TensorMapType getDriverType(ElementType type) {
  switch (type) {
  case ElementType::F16:
    return TensorMapType::F16;
  case ElementType::BF16:
    return TensorMapType::BF16;
  case ElementType::F32:
    return TensorMapType::F32;
  default:
    return getElementSize(getApiType(type)) == 1 ? TensorMapType::U8
                                                 : TensorMapType::I32;
  }
}

CUtensorMap SizedTensorMap::encode(Driver &driver, CUdeviceptr buffer) const {
  CUtensorMap map{};
  if (isEmpty)
    return map;
  if (!driver.cuTensorMapEncodeTiled)
    fail(TILEFUSE_UNSUPPORTED, "tensor maps need a driver for CUDA 12.0");
  auto elementBytes =
      static_cast<uint32_t>(getElementSize(getApiType(recipe->type)));
  uint32_t box[] = {recipe->line_bytes / elementBytes, recipe->lines, 1, 1, 1};
  uint32_t steps[] = {1, 1, 1, 1, 1};
  TensorMapSwizzle swizzle =
      recipe->line_bytes == 32   ? TensorMapSwizzle::Bytes32
      : recipe->line_bytes == 64 ? TensorMapSwizzle::Bytes64
                                 : TensorMapSwizzle::Bytes128;
  driver.check(driver.cuTensorMapEncodeTiled(
                   &map, getDriverType(recipe->type), recipe->extents.size(),
                   buffer + offset, extents, strides, box, steps, noInterleave,
                   swizzle, promoteToL2By128, fillWithZeros),
               "describe a tensor to the GPU");
  return map;
}
