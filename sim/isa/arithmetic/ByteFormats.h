// The 8-bit element types. e5m2 is the upper byte of an f16. e4m3 has no
// infinity, and its only NaNs are 0x7f and 0xff.

#ifndef TILEFUSE_SIM_ISA_ARITHMETIC_BYTEFORMATS_H
#define TILEFUSE_SIM_ISA_ARITHMETIC_BYTEFORMATS_H

#include "ptx/Types.h"

namespace tilefuse::sim {

using ByteValues = std::array<float, 256>;

/// What each byte means as an s8, u8, e4m3 or e5m2.
const ByteValues &valuesOfBytes(Type type);

inline void widenBytes(Type type, const uint8_t *bytes, size_t count,
                       float *values) {
  const ByteValues &table = valuesOfBytes(type);
  for (size_t index = 0; index < count; ++index)
    values[index] = table[bytes[index]];
}

/// Rounds to the nearest finite e4m3 or e5m2, ties to even. A NaN gives 0x7f.
uint8_t encodeFloat8(Type type, float value);

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_ISA_ARITHMETIC_BYTEFORMATS_H
