// The arithmetic mnemonics, which integer, float and half-precision types
// share.

#ifndef TILEFUSE_SIM_ISA_ARITHMETIC_ARITHMETIC_H
#define TILEFUSE_SIM_ISA_ARITHMETIC_ARITHMETIC_H

#include "isa/Lanewise.h"

#include <cmath>

namespace tilefuse::sim {

// Each decodes the instruction named by the decoder's mnemonic.
void decodeIntegerArithmetic(InstructionDecoder &decoder);
void decodeFloatArithmetic(InstructionDecoder &decoder);
void decodeHalfArithmetic(InstructionDecoder &decoder);

/// Takes .NaN and .xorsign.abs.
void acceptMinMaxModifiers(InstructionDecoder &decoder);

/// PTX's min and max, for which -0 is below +0.
template <bool IsMax, typename T>
TILEFUSE_SIM_INLINE T extremum(T a, T b, const Modifiers &modifiers) {
  using Word = WordFor<T>;
  constexpr Word signBit = Word{1} << (bitsIn<T> - 1);
  Word dropped = modifiers.xorSignAbs ? signBit : 0;
  Word sign = (std::bit_cast<Word>(a) ^ std::bit_cast<Word>(b)) & dropped;
  Word x = std::bit_cast<Word>(a) & ~dropped;
  Word y = std::bit_cast<Word>(b) & ~dropped;
  a = std::bit_cast<T>(x);
  b = std::bit_cast<T>(y);

  Word chosen = (IsMax ? a > b : a < b) ? x : y;
  chosen = a == b ? (IsMax ? x & y : x | y) : chosen;
  chosen = std::isnan(b) ? x : chosen;
  Word unordered = -Word{std::isnan(a)} | -Word{std::isnan(b)};
  return std::bit_cast<T>(chosen | sign |
                          (modifiers.propagateNaN ? unordered : 0));
}

/// 2^x, all but correctly rounded. Unlike the C library's it vectorises, and it
/// gives the same bits on every host.
TILEFUSE_SIM_INLINE float exp2Lane(float x) {
  float bounded = x > -160.0F ? x : -160.0F;
  bounded = bounded < 130.0F ? bounded : 130.0F;
  // Adding this leaves the nearest integer in the low bits of a double.
  constexpr double shifter = 0x1.8p52;
  double shifted = bounded + shifter;
  double r = (bounded - (shifted - shifter)) * 0.6931471805599453;
  double series = 1.0 / 39916800;
  for (double term : {1.0 / 3628800, 1.0 / 362880, 1.0 / 40320, 1.0 / 5040,
                      1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1.0, 1.0})
    series = series * r + term;
  auto result = static_cast<float>(
      std::bit_cast<double>(std::bit_cast<uint64_t>(series) +
                            (std::bit_cast<uint64_t>(shifted) << 52)));
  return floatOf(bitsOf(result) | -uint32_t{std::isnan(x)});
}

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_ISA_ARITHMETIC_ARITHMETIC_H
