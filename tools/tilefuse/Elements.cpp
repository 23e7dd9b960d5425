//===- Elements.cpp - Element types and their values ----------------------===//

#include "Elements.h"

#include "tilefuse/Support/HostMemory.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace llvm;
using namespace tilefuse;

namespace {
struct TypeTraits {
  StringLiteral name;
  size_t width;
  bool isFloatingPoint;
};
} // namespace

static const TypeTraits &getTraits(ElementType type) {
  static constexpr TypeTraits traits[] = {
      {"f32", 4, true},   {"f16", 2, true},  {"bf16", 2, true},
      {"i32", 4, false},  {"i64", 8, false}, {"bool", 1, false},
      {"i8", 1, false},   {"u8", 1, false},  {"f8e4m3", 1, true},
      {"f8e5m2", 1, true}};
  return traits[static_cast<size_t>(type)];
}

StringRef tool::nameOf(ElementType type) { return getTraits(type).name; }

size_t tool::widthOf(ElementType type) { return getTraits(type).width; }

bool tool::isFloatingPoint(ElementType type) {
  return getTraits(type).isFloatingPoint;
}

std::optional<size_t> tool::countBytes(ElementType type,
                                       ArrayRef<int64_t> shape) {
  if (is_contained(shape, 0))
    return 0;
  auto bytes = static_cast<int64_t>(widthOf(type));
  for (int64_t size : shape)
    if (MulOverflow(bytes, size, bytes))
      return std::nullopt;
  return bytes;
}

Error tool::checkFitInMemory(ArrayRef<HostTensor> tensors, StringRef subject) {
  size_t memory = getHostMemoryBytes(), left = memory;
  for (const HostTensor &tensor : tensors) {
    std::optional<size_t> bytes = countBytes(tensor.type, tensor.shape);
    if (!bytes || *bytes > left)
      return createStringError(
          formatv("with {0}, {1} would be over this machine's {2} MB of memory",
                  describe(tensor), subject, memory >> 20));
    left -= *bytes;
  }
  return Error::success();
}

std::string tool::describe(const HostTensor &tensor) {
  return formatv("{0}[{1}]", nameOf(tensor.type), iterator_range(tensor.shape));
}

/// APFloat is too slow to call for each element of a large tensor.
static ArrayRef<float> getF16Values() {
  static const std::vector<float> values = [] {
    std::vector<float> all(1 << 16);
    for (size_t bits = 0; bits < all.size(); ++bits)
      all[bits] =
          APFloat(APFloat::IEEEhalf(), APInt(16, bits)).convertToFloat();
    return all;
  }();
  return values;
}

static const fltSemantics &getFP8Semantics(ElementType type) {
  return type == ElementType::F8E4M3 ? APFloat::Float8E4M3FN()
                                     : APFloat::Float8E5M2();
}

float tool::loadFloat(const HostTensor &tensor, size_t index) {
  if (widthOf(tensor.type) == 1)
    return APFloat(getFP8Semantics(tensor.type),
                   APInt(8, loadElement<uint8_t>(tensor, index)))
        .convertToFloat();
  if (tensor.type == ElementType::F32)
    return loadElement<float>(tensor, index);
  uint32_t bits = loadElement<uint16_t>(tensor, index);
  return tensor.type == ElementType::F16 ? getF16Values()[bits]
                                         : bit_cast<float>(bits << 16);
}

static uint64_t roundTo(float value, const fltSemantics &semantics) {
  APFloat number(value);
  bool losesInfo = false;
  number.convert(semantics, APFloat::rmNearestTiesToEven, &losesInfo);
  return number.bitcastToAPInt().getZExtValue();
}

uint16_t tool::roundToF16(float value) {
  return roundTo(value, APFloat::IEEEhalf());
}

uint8_t tool::roundToFP8(float value, ElementType type) {
  return roundTo(value, getFP8Semantics(type));
}

uint16_t tool::roundToBF16(float value) {
  auto bits = bit_cast<uint32_t>(value);
  // Rounding a NaN's payload could leave an infinity.
  if (std::isnan(value))
    return bits >> 16 | 0x40;
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
