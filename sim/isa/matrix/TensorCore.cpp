// The tensor core's sum, twice: `addBlockExactly` says what it is, and
// `addBlock` does eight columns at once in 32-bit fixed point. The latter hands
// over to the former for infinities, NaNs and the ends of the exponent range.

#include "isa/matrix/TensorCore.h"

#include "support/FloatFormats.h"

#include <algorithm>
#include <cmath>

namespace tilefuse::sim {
namespace {

using Floats [[gnu::vector_size(32), gnu::may_alias]] = float;
using Ints [[gnu::vector_size(32), gnu::may_alias]] = int32_t;
using Words [[gnu::vector_size(32)]] = uint32_t;
using Shorts [[gnu::vector_size(32)]] = int16_t;

constexpr int bias = f32Format.bias();
constexpr unsigned columnsAtOnce = 8;

constexpr size_t maxDepth = 32;
constexpr int float8KeptBits = 13;

/// The exponent of a format's subnormal numbers.
int lowestExponentOf(Type type) {
  if (type == Type::E4M3)
    return bias - 6;
  return type == Type::F16 || type == Type::E5M2 ? bias - 14 : 1;
}

/// Exponents are those of the values' own formats, biased as a float's are.
struct Alignment {
  explicit Alignment(const TensorCore &core)
      : keptBits(float8Types.contains(core.typeOfA) ? float8KeptBits
                 : core.sm >= 90                    ? 25
                                                    : 24),
        maskOfSum(-(1 << std::max(f32Format.fractionBits - keptBits, 0))),
        sumsHalves(core.accumulator == Type::F16),
        lowestOfA(lowestExponentOf(core.typeOfA)),
        lowestOfB(lowestExponentOf(core.typeOfB)),
        lowestOfSum(lowestExponentOf(core.accumulator)),
        lowestShared(bias + 4 - keptBits - (sumsHalves ? 0 : 112)) {}

  int keptBits;
  /// The bits of an f32 sum that are kept.
  int32_t maskOfSum;
  bool sumsHalves;
  /// The exponents of subnormal numbers.
  int lowestOfA;
  int lowestOfB;
  int lowestOfSum;
  /// Terms are never aligned to less than this.
  int lowestShared;
};

float addBlockExactly(const Alignment &alignment, const float *a,
                      const float *b, size_t strideOfB, size_t count, float c) {
  auto exponentOf = [](float value, int lowest) {
    return std::max(static_cast<int>(bitsOf(value) >> 23 & 0xff), lowest);
  };
  double plainSum = c;
  int shared =
      c == 0 ? alignment.lowestShared : exponentOf(c, alignment.lowestOfSum);
  for (size_t k = 0; k < count; ++k) {
    float right = b[k * strideOfB];
    plainSum += double{a[k]} * right;
    if (a[k] != 0 && right != 0)
      shared =
          std::max(shared, exponentOf(a[k], alignment.lowestOfA) +
                               exponentOf(right, alignment.lowestOfB) - bias);
  }
  if (std::isnan(plainSum))
    return floatOf(f32Format.canonicalNaN());
  if (std::isinf(plainSum))
    return static_cast<float>(plainSum);

  double unit = std::ldexp(1.0, shared - bias - alignment.keptBits);
  auto units = static_cast<int64_t>(c / unit);
  for (size_t k = 0; k < count; ++k)
    units += static_cast<int64_t>(double{a[k]} * b[k * strideOfB] / unit);
  double sum = static_cast<double>(units) * unit;
  if (alignment.sumsHalves)
    return Float16::widen(encodeFloat(f16Format, sum, Rounding::NearestEven));
  // Although it is cut toward zero, a sum that is too large becomes infinite.
  return floatOf(encodeFloat(f32Format, sum,
                             std::fabs(sum) < 0x1p128 ? Rounding::Zero
                                                      : Rounding::NearestEven) &
                 alignment.maskOfSum);
}

// Stand-ins for exponents, such that a product with zero never has the largest,
// and one with an infinity or a NaN always has.
constexpr int exponentOfZero = -1000;
constexpr int exponentOfNonFinite = 4000;

template <typename Vector>
TILEFUSE_SIM_INLINE Vector larger(Vector a, Vector b) {
  return a > b ? a : b;
}

TILEFUSE_SIM_INLINE Ints splat(int value) { return Ints{} + value; }

TILEFUSE_SIM_INLINE Ints exponentsOf(Floats values, int lowest) {
  Ints magnitudes = std::bit_cast<Ints>(values) & 0x7fffffff;
  Ints fields = magnitudes >> 23;
  Ints finite =
      magnitudes == 0 ? splat(exponentOfZero) : larger(fields, splat(lowest));
  return fields == 0xff ? splat(exponentOfNonFinite) : finite;
}

TILEFUSE_SIM_INLINE Floats powersOfTwo(Ints exponents) {
  return std::bit_cast<Floats>(std::bit_cast<Words>(exponents) << 23);
}

TILEFUSE_SIM_INLINE Words cutToIntegers(Floats values) {
  return std::bit_cast<Words>(__builtin_convertvector(values, Ints));
}

TILEFUSE_SIM_INLINE bool isAnySet(Ints masks) {
  auto [a, b, c, d] = std::bit_cast<std::array<uint64_t, 4>>(masks);
  return (a | b | c | d) != 0;
}

/// One block of B, for eight columns.
template <size_t Count>
struct Strip {
  std::array<Floats, Count> rows;
  /// Each word holds the exponents of two successive rows.
  std::array<Shorts, Count / 2> exponents;
};

/// Returns false, and leaves `d` alone, if some column is beyond its range.
template <size_t Count>
TILEFUSE_SIM_INLINE bool addBlock(const Alignment &alignment, const float *a,
                                  const int16_t *exponentsOfA,
                                  const Strip<Count> &b, Floats &d) {
  auto pairs = std::bit_cast<Shorts>(Words{} + 0x80008000);
#pragma GCC unroll 8
  for (size_t pair = 0; pair < Count / 2; ++pair) {
    int32_t both = reinterpret_cast<const int32_t *>(exponentsOfA)[pair];
    pairs =
        larger(pairs, std::bit_cast<Shorts>(splat(both)) + b.exponents[pair]);
  }
  Ints shared = larger(std::bit_cast<Ints>(std::bit_cast<Words>(pairs) << 16),
                       std::bit_cast<Ints>(pairs)) >>
                16;
  shared = larger(shared - bias, exponentsOf(d, alignment.lowestOfSum));
  // If every term is zero, any exponent will do.
  shared = shared < exponentOfZero / 2
               ? splat(bias)
               : larger(shared, splat(alignment.lowestShared));
  // Within these limits, every term that counts and the sum are normal floats.
  if (isAnySet((shared <= alignment.keptBits) | (shared > 2 * bias - 7)))
    return false;

  Floats scale = powersOfTwo(2 * bias + alignment.keptBits - shared);
  Words units = cutToIntegers(d * scale);
#pragma GCC unroll 16
  for (size_t k = 0; k < Count; ++k)
    units += cutToIntegers(a[k] * b.rows[k] * scale);
  auto magnitude =
      std::bit_cast<Ints>(std::bit_cast<Ints>(units) < 0 ? -units : units);
  // Only sixteen products can wrap around, and only just.
  if (Count == 16 && isAnySet(std::bit_cast<Words>(magnitude) > 0x78000000))
    return false;

  Floats nearest = __builtin_convertvector(magnitude, Floats);
  auto rounded = __builtin_convertvector(nearest, Ints);
  Ints cut = (std::bit_cast<Ints>(nearest) + (rounded > magnitude)) &
             alignment.maskOfSum;
  // A sticky bit keeps the second rounding right.
  if (alignment.sumsHalves)
    cut |= (rounded != magnitude) & 1;
  d = std::bit_cast<Floats>(cut | std::bit_cast<Ints>(units & 0x80000000)) *
      powersOfTwo(shared - alignment.keptBits);
  if (alignment.sumsHalves)
    for (unsigned column = 0; column < columnsAtOnce; ++column)
      d[column] = Float16::widen(Float16::narrow(d[column]));
  return true;
}

template <size_t Count>
TILEFUSE_SIM_INLINE void accumulateInBlocks(Alignment alignment, const float *a,
                                            const float *b, size_t depth,
                                            size_t n, float *d) {
  using EightShorts [[gnu::vector_size(16), gnu::may_alias]] = int16_t;
  alignas(Shorts) std::array<int16_t, warpTileRows * maxDepth> exponentsOfA;
  for (size_t at = 0; at < warpTileRows * depth; at += columnsAtOnce)
    *reinterpret_cast<EightShorts *>(&exponentsOfA[at]) =
        __builtin_convertvector(
            exponentsOf(*reinterpret_cast<const Floats *>(a + at),
                        alignment.lowestOfA),
            EightShorts);

  for (size_t column = 0; column < n; column += columnsAtOnce) {
    for (size_t first = 0; first < depth; first += Count) {
      const float *corner = b + first * n + column;
      Strip<Count> strip;
      for (size_t k = 0; k < Count; ++k)
        strip.rows[k] = *reinterpret_cast<const Floats *>(corner + k * n);
      for (size_t pair = 0; pair < Count / 2; ++pair) {
        Ints even = exponentsOf(strip.rows[2 * pair], alignment.lowestOfB);
        Ints odd = exponentsOf(strip.rows[2 * pair + 1], alignment.lowestOfB);
        strip.exponents[pair] =
            std::bit_cast<Shorts>((even & 0xffff) | odd * 0x10000);
      }
      for (size_t row = 0; row < warpTileRows; ++row) {
        size_t at = row * depth + first;
        float *sums = d + row * n + column;
        if (addBlock(alignment, a + at, &exponentsOfA[at], strip,
                     *reinterpret_cast<Floats *>(sums))) [[likely]]
          continue;
        for (size_t j = 0; j < columnsAtOnce; ++j)
          sums[j] =
              addBlockExactly(alignment, a + at, corner + j, n, Count, sums[j]);
      }
    }
  }
}

/// One instruction's products sum to less than 2^24, so floats hold them.
TILEFUSE_SIM_INLINE void accumulateIntegers(bool saturates, const float *a,
                                            const float *b, size_t depth,
                                            size_t n, float *d) {
  for (size_t row = 0; row < warpTileRows; ++row) {
    for (size_t column = 0; column < n; column += columnsAtOnce) {
      Floats products{};
      for (size_t k = 0; k < depth; ++k)
        products += a[row * depth + k] *
                    *reinterpret_cast<const Floats *>(b + k * n + column);
      Ints &sums = *reinterpret_cast<Ints *>(d + row * n + column);
      auto added = __builtin_convertvector(products, Ints);
      auto wrapped = std::bit_cast<Ints>(std::bit_cast<Words>(sums) +
                                         std::bit_cast<Words>(added));
      Ints overflows = ((sums ^ wrapped) & (added ^ wrapped)) < 0;
      Ints limits = added < 0 ? splat(INT32_MIN) : splat(INT32_MAX);
      sums = saturates ? (overflows ? limits : wrapped) : wrapped;
    }
  }
}

/// Hopper has no FP8 form of mma.sync. ptxas 13.0 widens the operands to f16,
/// multiplies the lower and then the upper half of every register, starting
/// from zero, and adds that to C with an ordinary, rounded addition.
void accumulateAsHalves(TensorCore core, const float *a, const float *b,
                        size_t depth, float *d) {
  constexpr size_t n = columnsAtOnce;
  core.typeOfA = core.typeOfB = Type::F16;
  alignas(Floats) std::array<float, warpTileRows * n> sums{};
  for (size_t half = 0; half < 2; ++half) {
    alignas(Floats) std::array<float, warpTileRows * maxDepth / 2> partOfA;
    alignas(Floats) std::array<float, maxDepth / 2 * n> partOfB;
    for (size_t k = 0; k < depth / 2; ++k) {
      size_t source = k / 2 * 4 + 2 * half + k % 2;
      for (size_t row = 0; row < warpTileRows; ++row)
        partOfA[row * depth / 2 + k] = a[row * depth + source];
      std::copy_n(b + source * n, n, &partOfB[k * n]);
    }
    core.accumulate(partOfA.data(), partOfB.data(), depth / 2, n, sums.data());
  }
  for (size_t at = 0; at < sums.size(); ++at) {
    float sum = d[at] + sums[at];
    d[at] = std::isnan(sum) ? floatOf(f32Format.canonicalNaN()) : sum;
  }
}

} // namespace

void TensorCore::accumulate(const float *a, const float *b, unsigned depth,
                            unsigned n, float *d) const {
  if (accumulator == Type::S32) {
    forHost<accumulateIntegers>()(saturates, a, b, depth, n, d);
    return;
  }
  unsigned count = std::min((sm >= 90 ? 256 : 128) / bitWidth(typeOfA), depth);
  auto body = forHost<accumulateInBlocks<8>>();
  if (count == 4)
    body = forHost<accumulateInBlocks<4>>();
  else if (count == 16)
    body = forHost<accumulateInBlocks<16>>();
  else if (count == 32)
    body = forHost<accumulateInBlocks<32>>();
  body(Alignment(*this), a, b, depth, n, d);
}

void TensorCore::accumulateForWarp(const float *a, const float *b,
                                   unsigned depth, float *d) const {
  if (sm >= 90 && float8Types.contains(typeOfA))
    accumulateAsHalves(*this, a, b, depth, d);
  else
    accumulate(a, b, depth, columnsAtOnce, d);
}

} // namespace tilefuse::sim
