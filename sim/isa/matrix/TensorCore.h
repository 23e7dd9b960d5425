// The arithmetic of a tensor core, which the PTX manual leaves open.
//
// It adds a block of products to the accumulator in one step. Every term is cut
// toward zero at a fixed distance below the largest exponent among them, the
// cut terms are added exactly, and an f32 sum is cut toward zero again. A
// product's exponent is the sum of its factors' exponents, so its significand
// lies in [1, 4).
//
//                   16-bit products   tf32 products   fraction bits kept
//   sm_80 to sm_89         8                4                 24
//   sm_90                 16                8                 25
//
// FP8 products go 16 to a block on sm_89 and 32 on sm_90. Both the terms and
// the sum then keep only 13 fraction bits. Integer sums are exact.
//
// The model is that of Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor
// Cores" (arXiv:2512.07004).

#ifndef TILEFUSE_SIM_ISA_MATRIX_TENSORCORE_H
#define TILEFUSE_SIM_ISA_MATRIX_TENSORCORE_H

#include "machine/Kernel.h"

namespace tilefuse::sim {

/// The rows of A and D that one warp holds.
inline constexpr unsigned warpTileRows = 16;

struct TensorCore {
  TensorCore(unsigned sm, const Modifiers &modifiers)
      : sm(sm), typeOfA(modifiers.sourceType),
        typeOfB(modifiers.secondSourceType), accumulator(modifiers.type),
        saturates(modifiers.saturateFinite) {}

  /// d += a * b, for row-major matrices of widened values: `a` is
  /// `warpTileRows` by `depth`, `b` is `depth` by `n`. `depth` is that of one
  /// instruction, `n` is a multiple of 8, and all are aligned to 32 bytes. With
  /// s32 sums, `d` holds the integers' bits.
  void accumulate(const float *a, const float *b, unsigned depth, unsigned n,
                  float *d) const;
  /// The same for an mma.sync, whose `n` is 8.
  void accumulateForWarp(const float *a, const float *b, unsigned depth,
                         float *d) const;

  unsigned sm;
  Type typeOfA;
  Type typeOfB;
  Type accumulator;
  bool saturates;
};

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_ISA_MATRIX_TENSORCORE_H
