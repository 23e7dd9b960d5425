// The error in an approximate instruction's result. The manual promises only a
// bound, so the result is drawn from all that the bound allows, and is often at
// its very edge. The same operands and seed always give the same bits.

#ifndef TILEFUSE_SIM_ISA_ARITHMETIC_APPROXIMATION_H
#define TILEFUSE_SIM_ISA_ARITHMETIC_APPROXIMATION_H

#include "isa/Lanewise.h"
#include "machine/Block.h"

namespace tilefuse::sim {

/// As a lanewise function's parameter, this takes no operand.
struct Noise {
  explicit Noise(const Warp &warp)
      : key((warp.block.launch.seed + 1) * 0x9e3779b97f4a7c15 >> 32) {}

  /// A number in [-1, 1], which is -1 or 1 for half of all operands.
  TILEFUSE_SIM_INLINE double draw(float operand, float result) const {
    uint32_t hash = (bitsOf(operand) ^ key) * 0x85ebca6b;
    hash = (hash ^ hash >> 15 ^ bitsOf(result)) * 0xc2b2ae35;
    hash = (hash ^ hash >> 13) * 0x27d4eb2f;
    double wide = static_cast<int32_t>(hash) * 0x1p-30;
    wide = wide < 1 ? wide : 1;
    return wide > -1 ? wide : -1;
  }

  uint32_t key;
};

template <>
struct LaneValues<const Noise &> {
  LaneValues(const Warp &warp, const Instruction &, size_t) : noise(warp) {}

  const Noise &operator[](unsigned) const { return noise; }

  Noise noise;
};

/// Floats, with the interface of `Float16`.
struct Float32 {
  TILEFUSE_SIM_INLINE static float widen(uint32_t bits) {
    return floatOf(bits);
  }
  TILEFUSE_SIM_INLINE static uint32_t narrow(float value) {
    return bitsOf(value);
  }
};

/// The spacing of floats just below `value`, which is the finer one next to a
/// power of two. It is 0 for a value that underflows.
TILEFUSE_SIM_INLINE double ulpOf(double value) {
  auto bits =
      static_cast<int32_t>(bitsOf(static_cast<float>(value)) & 0x7fffffff);
  int32_t below = bits > 3 ? bits - 3 : 0;
  return bits == 0 ? 0 : double{floatOf(below + 1)} - floatOf(below);
}

/// A value of `Format` within `bound` of `exact`, or the nearest if none is.
/// The manual lists the results for operands that are zero or not finite, so
/// those have no error.
template <typename Format = Float32>
TILEFUSE_SIM_INLINE float withError(float operand, double exact, double bound,
                                    const Noise &noise) {
  float nearest = Format::widen(Format::narrow(static_cast<float>(exact)));
  auto isAllowed = [&](float value) {
    return std::fabs(value - exact) <= bound;
  };
  uint32_t bits = Format::narrow(
      static_cast<float>(exact + bound * noise.draw(operand, nearest)));
  float drawn = Format::widen(bits);
  // Rounding may have gone one step too far.
  bool isTooLarge = (drawn - exact) * drawn > 0;
  float stepped = Format::widen(isTooLarge ? bits - 1 : bits + 1);
  float result = isAllowed(stepped) ? stepped : nearest;
  result = isAllowed(drawn) ? drawn : result;
  bool isListed = operand == 0 || !std::isfinite(operand);
  return isListed || bound == 0 || !std::isfinite(nearest) ? nearest : result;
}

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_ISA_ARITHMETIC_APPROXIMATION_H
