// An 8x8 matrix of 16-bit elements, as eight rows of one host vector each.

#ifndef TILEFUSE_SIM_ISA_MATRIX_MATRIXROWS_H
#define TILEFUSE_SIM_ISA_MATRIX_MATRIXROWS_H

#include "support/HostCpu.h"

#include <array>
#include <cstdint>
#include <cstring>

namespace tilefuse::sim {

inline constexpr size_t rowBytes = 16;

using MatrixRow [[gnu::vector_size(rowBytes), gnu::may_alias]] = uint16_t;

/// Transposes a matrix in place. Each round interleaves the two halves of the
/// matrix, which rotates the six bits of an element's index by one.
TILEFUSE_SIM_INLINE void transpose(MatrixRow *matrix) {
  std::array<MatrixRow, 8> rows;
  std::memcpy(rows.data(), matrix, sizeof(rows));
#pragma GCC unroll 3
  for (int round = 0; round < 3; ++round) {
    const std::array<MatrixRow, 8> before = rows;
#pragma GCC unroll 4
    for (size_t row = 0; row < 4; ++row) {
      rows[2 * row] = __builtin_shufflevector(before[row], before[row + 4], 0,
                                              8, 1, 9, 2, 10, 3, 11);
      rows[2 * row + 1] = __builtin_shufflevector(before[row], before[row + 4],
                                                  4, 12, 5, 13, 6, 14, 7, 15);
    }
  }
  std::memcpy(matrix, rows.data(), sizeof(rows));
}

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_ISA_MATRIX_MATRIXROWS_H
