//===- NumberFormats.cpp - Rounding and storing one element ---------------===//

#include "mlir/IR/TypeUtilities.h"
#include "tilefuse/Dialect/Graph/IR/Semantics.h"

#include <bit>
#include <cmath>
#include <cstring>

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

ElementType tilefuse::getHostType(Type type) {
  Type element = getElementTypeOrSelf(type);
  if (isa<Float8E4M3FNType>(element))
    return ElementType::F8E4M3;
  if (isa<Float8E5M2Type>(element))
    return ElementType::F8E5M2;
  if (element.isInteger(8))
    return element.isUnsignedInteger() ? ElementType::U8 : ElementType::I8;
  if (isa<FloatType>(element)) {
    if (element.isF32())
      return ElementType::F32;
    return element.isF16() ? ElementType::F16 : ElementType::BF16;
  }
  if (element.isInteger(1))
    return ElementType::Bool;
  return element.isInteger(32) ? ElementType::I32 : ElementType::I64;
}

StringRef tilefuse::getHostTypeName(ElementType type) {
  static constexpr StringLiteral names[] = {"f32",    "f16",   "bf16", "int32",
                                            "int64",  "bool",  "int8", "uint8",
                                            "f8e4m3", "f8e5m2"};
  return names[size_t(type)];
}

//===----------------------------------------------------------------------===//
// Rounding
//===----------------------------------------------------------------------===//

/// Rounds once, where going through f32 would round twice.
static double roundToFormat(double value, int fractionBits, int minExponent,
                            int maxExponent) {
  constexpr int bias = 1023, doubleFractionBits = 52;
  auto powerOfTwo = [](int exponent) {
    return std::bit_cast<double>(int64_t(exponent + bias)
                                 << doubleFractionBits);
  };
  double magnitude = std::fabs(value);
  int exponent =
      int(std::bit_cast<int64_t>(magnitude) >> doubleFractionBits) - bias;
  // The last place of this number is that of the narrow format.
  double shifter =
      powerOfTwo(std::clamp(exponent, minExponent, maxExponent + 1) +
                 doubleFractionBits - fractionBits);
  magnitude = (magnitude + shifter) - shifter;
  if (magnitude >= powerOfTwo(maxExponent + 1))
    magnitude = INFINITY;
  return std::copysign(magnitude, value);
}

std::pair<double, double> graph::getByteRange(ElementType type) {
  if (type == ElementType::U8)
    return {0, UINT8_MAX};
  if (type == ElementType::I8)
    return {INT8_MIN, INT8_MAX};
  double largest = type == ElementType::F8E4M3 ? 448 : 57344;
  return {-largest, largest};
}

Scalar graph::narrow(Scalar value, ElementType type) {
  switch (type) {
  case ElementType::F8E4M3: {
    double rounded = roundToFormat(value.real, 3, -6, 8);
    return {.real =
                std::fabs(rounded) > getByteRange(type).second ? NAN : rounded};
  }
  case ElementType::F8E5M2:
    return {.real = roundToFormat(value.real, 2, -14, 15)};
  case ElementType::I8:
    return {.integer = int8_t(value.integer)};
  case ElementType::U8:
    return {.integer = uint8_t(value.integer)};
  case ElementType::F32:
    return {.real = float(value.real)};
  case ElementType::F16:
    return {.real = roundToFormat(value.real, 10, -14, 15)};
  case ElementType::BF16:
    return {.real = roundToFormat(value.real, 7, -126, 127)};
  case ElementType::I32:
    return {.integer = int32_t(value.integer)};
  case ElementType::Bool:
    return {.integer = value.integer & 1};
  case ElementType::I64:
    break;
  }
  return value;
}

/// Keeps a sticky bit, so that rounding the result again is still correct.
static double convertToDouble(int64_t value) {
  constexpr int64_t exactLimit = int64_t(1) << 53, lostBits = 0x7ff;
  if ((value > exactLimit || value < -exactLimit) && (value & lostBits) != 0)
    value = (value & ~lostBits) | (lostBits + 1);
  return double(value);
}

static int64_t truncateSaturating(double value, int64_t largest) {
  if (std::isnan(value))
    return 0;
  if (value >= double(largest))
    return largest;
  return value <= double(-largest - 1) ? -largest - 1 : int64_t(value);
}

Scalar graph::convert(Scalar value, ElementType from, ElementType to) {
  if (to == ElementType::Bool)
    return {.integer = isFloat(from) ? value.real != 0 : value.integer != 0};
  if (from == to || (!isFloat(from) && !isFloat(to)))
    return narrow(value, to);
  if (!isFloat(from))
    value = {.real = convertToDouble(value.integer)};
  if (llvm::is_contained({ElementType::I8, ElementType::U8, ElementType::F8E4M3,
                          ElementType::F8E5M2},
                         to)) {
    auto [least, greatest] = getByteRange(to);
    value.real = std::clamp(value.real, least, greatest);
  }
  if (isFloat(to))
    return narrow(value, to);
  return {.integer = truncateSaturating(
              value.real, to == ElementType::I32 ? INT32_MAX : INT64_MAX)};
}

//===----------------------------------------------------------------------===//
// Encoding
//===----------------------------------------------------------------------===//

/// An f16's fields, moved into an f32's, give its value divided by this.
static constexpr float halfScale = 0x1p112F;

static float decodeHalf(uint16_t bits) {
  uint32_t fields = uint32_t(bits & 0x7fff) << 13;
  float magnitude = (bits & 0x7c00) == 0x7c00
                        ? std::bit_cast<float>(fields | 0x7f800000)
                        : std::bit_cast<float>(fields) * halfScale;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

static uint16_t encodeHalf(float exact) {
  auto bits = std::bit_cast<uint32_t>(exact / halfScale);
  return (bits >> 16 & 0x8000) | (bits >> 13 & 0x7fff);
}

/// An E4M3's fields, moved into an f16's, give its value divided by this.
static constexpr float e4m3Scale = 0x1p8F;
static constexpr uint8_t fp8NaN = 0x7f;

static float decodeE4M3(uint8_t bits) {
  if ((bits & 0x7f) == fp8NaN)
    return NAN;
  return decodeHalf((bits & 0x80) << 8 | (bits & 0x7f) << 7) * e4m3Scale;
}

static uint8_t encodeFP8(float exact, ElementType type) {
  if (std::isnan(exact))
    return fp8NaN;
  if (type == ElementType::F8E5M2)
    return encodeHalf(exact) >> 8;
  uint16_t half = encodeHalf(exact / e4m3Scale);
  return (half >> 8 & 0x80) | (half >> 7 & 0x7f);
}

template <typename T>
static T load(const void *data, int64_t position) {
  T value;
  std::memcpy(&value, static_cast<const char *>(data) + position * sizeof(T),
              sizeof(T));
  return value;
}

template <typename T>
static void store(void *data, int64_t position, T value) {
  std::memcpy(static_cast<char *>(data) + position * sizeof(T), &value,
              sizeof(T));
}

Scalar graph::loadScalar(ElementType type, const void *data, int64_t position) {
  switch (type) {
  case ElementType::F32:
    return {.real = load<float>(data, position)};
  case ElementType::F16:
    return {.real = decodeHalf(load<uint16_t>(data, position))};
  case ElementType::BF16:
    return {.real = std::bit_cast<float>(
                uint32_t(load<uint16_t>(data, position)) << 16)};
  case ElementType::F8E4M3:
    return {.real = decodeE4M3(load<uint8_t>(data, position))};
  case ElementType::F8E5M2:
    return {.real = decodeHalf(load<uint8_t>(data, position) << 8)};
  case ElementType::I8:
    return {.integer = load<int8_t>(data, position)};
  case ElementType::U8:
    return {.integer = load<uint8_t>(data, position)};
  case ElementType::I32:
    return {.integer = load<int32_t>(data, position)};
  case ElementType::Bool:
    return {.integer = load<uint8_t>(data, position) != 0};
  case ElementType::I64:
    break;
  }
  return {.integer = load<int64_t>(data, position)};
}

void graph::storeScalar(ElementType type, void *data, int64_t position,
                        Scalar value) {
  value = narrow(value, type);
  switch (type) {
  case ElementType::F32:
    return store<float>(data, position, value.real);
  case ElementType::F16:
    return store<uint16_t>(data, position, encodeHalf(value.real));
  case ElementType::BF16:
    return store<uint16_t>(data, position,
                           std::bit_cast<uint32_t>(float(value.real)) >> 16);
  case ElementType::I32:
    return store<int32_t>(data, position, value.integer);
  case ElementType::I64:
    return store<int64_t>(data, position, value.integer);
  case ElementType::F8E4M3:
  case ElementType::F8E5M2:
    return store<uint8_t>(data, position, encodeFP8(value.real, type));
  case ElementType::I8:
  case ElementType::U8:
  case ElementType::Bool:
    return store<uint8_t>(data, position, value.integer);
  }
}
