// mma.sync: unpacks its fragments into matrices for the tensor core.
//
// Write a lane as 4g + t. Every shape then follows one pattern. Register 2r + h
// of A holds part of row g + 8h, and register r of B holds the same values of k
// for column g. Widened to floats in lane order, each register is an 8 by
// `depth` matrix, indexed by g and k. Register 2h + j of the accumulator holds
// row g + 8h and column 2t + j, so a vector lists the even columns first.

#include "isa/matrix/MatrixMultiply.h"

#include "isa/arithmetic/ByteFormats.h"
#include "machine/Block.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace tilefuse::sim {
namespace {

using Vector [[gnu::vector_size(32), gnu::may_alias]] = float;
using Quad [[gnu::vector_size(16), gnu::may_alias]] = float;

// An input type says how many values of k a register covers, and widens one.

struct TF32Input {
  static constexpr size_t depth = 4;

  TILEFUSE_SIM_INLINE static void widen(Type, const uint32_t *__restrict words,
                                        float *values) {
    for (size_t lane = 0; lane < warpSize; ++lane)
      values[lane] = floatOf(words[lane] & ~0x1fffU);
  }
};

template <typename Half>
struct HalfInput {
  static constexpr size_t depth = 8;

  TILEFUSE_SIM_INLINE static void widen(Type, const uint32_t *__restrict words,
                                        float *values) {
    const auto *halves = reinterpret_cast<const uint16_t *>(words);
    for (size_t index = 0; index < 8 * depth; ++index)
      values[index] = Half::widen(halves[index]);
  }
};

struct ByteInput {
  static constexpr size_t depth = 16;

  TILEFUSE_SIM_INLINE static void widen(Type type, const uint32_t *words,
                                        float *values) {
    widenBytes(type, reinterpret_cast<const uint8_t *>(words), 8 * depth,
               values);
  }
};

#ifdef __x86_64__
struct F16cInput {
  static constexpr size_t depth = 8;

  TILEFUSE_SIM_AVX2 static void widen(Type, const uint32_t *words,
                                      float *values) {
    const auto *rows = reinterpret_cast<const __m128i *>(words);
    for (size_t g = 0; g < 8; ++g)
      _mm256_store_ps(values + g * depth, _mm256_cvtph_ps(rows[g]));
  }
};
#else
using F16cInput = HalfInput<Float16>;
#endif

/// Makes four rows of B from four consecutive values of each column.
TILEFUSE_SIM_INLINE void transpose(const float *columns, size_t depth,
                                   Vector *rows) {
  std::array<Vector, 4> pairs;
  for (size_t t = 0; t < 4; ++t)
    pairs[t] = __builtin_shufflevector(
        *reinterpret_cast<const Quad *>(columns + 2 * t * depth),
        *reinterpret_cast<const Quad *>(columns + (2 * t + 1) * depth), 0, 1, 2,
        3, 4, 5, 6, 7);
  const auto &[p0, p1, p2, p3] = pairs;
  Vector low01 = __builtin_shufflevector(p0, p1, 0, 8, 1, 9, 4, 12, 5, 13);
  Vector low23 = __builtin_shufflevector(p2, p3, 0, 8, 1, 9, 4, 12, 5, 13);
  Vector high01 = __builtin_shufflevector(p0, p1, 2, 10, 3, 11, 6, 14, 7, 15);
  Vector high23 = __builtin_shufflevector(p2, p3, 2, 10, 3, 11, 6, 14, 7, 15);
  rows[0] = __builtin_shufflevector(low01, low23, 0, 1, 8, 9, 4, 5, 12, 13);
  rows[1] = __builtin_shufflevector(low01, low23, 2, 3, 10, 11, 6, 7, 14, 15);
  rows[2] = __builtin_shufflevector(high01, high23, 0, 1, 8, 9, 4, 5, 12, 13);
  rows[3] = __builtin_shufflevector(high01, high23, 2, 3, 10, 11, 6, 7, 14, 15);
}

/// Eight rows of the accumulator.
constexpr size_t halfTile = warpTileRows / 2;

void unpackHalves(const uint32_t *c, Vector *rows) {
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    rows[lane / 4][lane % 4] = Float16::widen(c[lane]);
    rows[lane / 4][4 + lane % 4] = Float16::widen(c[lane] >> 16);
  }
}

void packHalves(const Vector *rows, uint32_t *d) {
  for (unsigned lane = 0; lane < warpSize; ++lane)
    d[lane] = Float16::narrow(rows[lane / 4][4 + lane % 4]) << 16 |
              Float16::narrow(rows[lane / 4][lane % 4]);
}

TILEFUSE_SIM_INLINE void unpackFloats(const Quad *even, const Quad *odd,
                                      Vector *rows) {
  for (size_t g = 0; g < halfTile; ++g)
    rows[g] = __builtin_shufflevector(even[g], odd[g], 0, 1, 2, 3, 4, 5, 6, 7);
}

TILEFUSE_SIM_INLINE void packFloats(const Vector *rows, Quad *even, Quad *odd) {
  for (size_t g = 0; g < halfTile; ++g) {
    even[g] = __builtin_shufflevector(rows[g], rows[g], 0, 1, 2, 3);
    odd[g] = __builtin_shufflevector(rows[g], rows[g], 4, 5, 6, 7);
  }
}

template <typename Input, size_t RegistersOfB>
TILEFUSE_SIM_INLINE void execute(Warp &warp, const Instruction &instruction,
                                 LaneMask) {
  constexpr size_t depth = Input::depth;
  const Modifiers &modifiers = instruction.modifiers;
  const bool accumulatesHalves = modifiers.type == Type::F16;
  const size_t registersOfD = accumulatesHalves ? 2 : 4;
  const Operand *d = instruction.operands.data();
  const Operand *a = d + registersOfD;
  const Operand *b = a + 2 * RegistersOfB;
  const Operand *c = b + RegistersOfB;

  using Widened = std::array<float, 8 * depth>;
  std::array<Vector, RegistersOfB * depth> rowsOfB;
  for (size_t r = 0; r < RegistersOfB; ++r) {
    alignas(Vector) Widened columns;
    Input::widen(modifiers.secondSourceType, warp.read<uint32_t>(b[r]),
                 columns.data());
    for (size_t k = 0; k < depth; k += 4)
      transpose(&columns[k], depth, &rowsOfB[r * depth + k]);
  }
  constexpr size_t fullDepth = RegistersOfB * depth;
  alignas(Vector) std::array<float, warpTileRows * fullDepth> rowsOfA;
  for (size_t index = 0; index < 2 * RegistersOfB; ++index) {
    alignas(Vector) Widened part;
    Input::widen(modifiers.sourceType, warp.read<uint32_t>(a[index]),
                 part.data());
    float *corner =
        &rowsOfA[index % 2 * halfTile * fullDepth + index / 2 * depth];
    for (size_t g = 0; g < halfTile; ++g)
      std::memcpy(corner + g * fullDepth, &part[g * depth],
                  depth * sizeof(float));
  }

  std::array<Vector, warpTileRows> sums;
  for (size_t h = 0; h < 2; ++h) {
    if (accumulatesHalves)
      unpackHalves(warp.read<uint32_t>(c[h]), &sums[h * halfTile]);
    else
      unpackFloats(warp.read<Quad>(c[2 * h]), warp.read<Quad>(c[2 * h + 1]),
                   &sums[h * halfTile]);
  }
  TensorCore core(warp.block.launch.device.sm, modifiers);
  core.accumulateForWarp(rowsOfA.data(),
                         reinterpret_cast<const float *>(rowsOfB.data()),
                         fullDepth, reinterpret_cast<float *>(sums.data()));
  for (size_t h = 0; h < 2; ++h) {
    if (accumulatesHalves)
      packHalves(&sums[h * halfTile], warp.registerAt<uint32_t>(d[h]));
    else
      packFloats(&sums[h * halfTile], warp.registerAt<Quad>(d[2 * h]),
                 warp.registerAt<Quad>(d[2 * h + 1]));
  }
  ++warp.block.counters.tensorInstructions;
}

template <size_t RegistersOfB>
Handler handlerFor(Type input) {
  if (input == Type::TF32)
    return forHost<execute<TF32Input, RegistersOfB>>();
  if (bitWidth(input) == 8)
    return forHost<execute<ByteInput, RegistersOfB>>();
  if (input == Type::BF16)
    return forHost<execute<HalfInput<BFloat16>, RegistersOfB>>();
  if (useAvx2)
    return HostBodies<execute<F16cInput, RegistersOfB>>::avx2;
  return HostBodies<execute<HalfInput<Float16>, RegistersOfB>>::portable;
}

} // namespace

Handler matrixMultiplyHandler(Type input, unsigned registersOfB) {
  return registersOfB == 1 ? handlerFor<1>(input) : handlerFor<2>(input);
}

} // namespace tilefuse::sim
