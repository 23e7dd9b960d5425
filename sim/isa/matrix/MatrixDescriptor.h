// Where a wgmma descriptor puts a matrix in shared memory.
//
// A "row" runs along K, so B has N of them, and holds 32 bytes. A K-major
// matrix keeps a row as two 16-byte chunks. An MN-major one has 16-bit
// elements, and a chunk holds eight rows' values at one k.

#ifndef TILEFUSE_SIM_ISA_MATRIX_MATRIXDESCRIPTOR_H
#define TILEFUSE_SIM_ISA_MATRIX_MATRIXDESCRIPTOR_H

#include "machine/memory/Memory.h"
#include "machine/memory/TensorMap.h"

namespace tilefuse::sim {

struct MatrixDescriptor {
  MatrixDescriptor(uint64_t bits, bool isMNMajor);

  /// Lists the addresses of the 2 * `rows` chunks that hold the rows from
  /// `firstRow`, or faults. Each eight rows take 16 entries, in which eight
  /// consecutive chunks are one 8x8 matrix: the first half of K, then the rest.
  void locate(const Site &site, unsigned firstRow, unsigned rows,
              uint32_t *chunks) const;

  /// What about the descriptor matters to a matrix of `rows` rows, as a small
  /// number and in words.
  uint32_t variant(unsigned rows) const;
  std::string describe(unsigned rows) const;

  uint32_t start;
  uint32_t leadingOffset;
  uint32_t strideOffset;
  uint32_t baseOffset;
  Swizzle swizzle;
  bool isMNMajor;

private:
  bool usesLeadingOffset(unsigned rows) const;
};

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_ISA_MATRIX_MATRIXDESCRIPTOR_H
