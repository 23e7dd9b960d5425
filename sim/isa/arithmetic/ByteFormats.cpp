// Both FP8 formats go through formats with an f16's exponent field. An e4m3's
// bits lie there as those of a value 256 times smaller.

#include "isa/arithmetic/ByteFormats.h"

#include "support/FloatFormats.h"

#include <algorithm>
#include <cmath>

namespace tilefuse::sim {

static constexpr uint8_t signBit = 0x80;
static constexpr uint8_t notANumber = 0x7f;

static float valueOfByte(Type type, uint8_t byte) {
  if (type == Type::U8)
    return byte;
  if (type == Type::S8)
    return static_cast<int8_t>(byte);
  if (type == Type::E5M2)
    return Float16::widen(byte << 8);
  if ((byte & notANumber) == notANumber)
    return floatOf(f32Format.canonicalNaN());
  return Float16::widen((byte & signBit) << 8 | (byte & ~signBit) << 7) * 256;
}

template <Type Element>
static const ByteValues &tabulate() {
  static const ByteValues table = [] {
    ByteValues values;
    for (size_t byte = 0; byte < values.size(); ++byte)
      values[byte] = valueOfByte(Element, byte);
    return values;
  }();
  return table;
}

const ByteValues &valuesOfBytes(Type type) {
  if (type == Type::U8)
    return tabulate<Type::U8>();
  if (type == Type::S8)
    return tabulate<Type::S8>();
  return type == Type::E4M3 ? tabulate<Type::E4M3>() : tabulate<Type::E5M2>();
}

uint8_t encodeFloat8(Type type, float value) {
  if (std::isnan(value))
    return notANumber;
  double size = std::fabs(value);
  uint64_t magnitude =
      type == Type::E4M3
          ? encodeFloat({5, 3}, std::min(size, 448.0) / 256,
                        Rounding::NearestEven)
          : encodeFloat({5, 2}, std::min(size, 57344.0), Rounding::NearestEven);
  return (std::signbit(value) ? signBit : 0) | magnitude;
}

} // namespace tilefuse::sim
