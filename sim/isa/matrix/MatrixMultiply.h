// mma.sync for the m16n8 shapes.

#ifndef TILEFUSE_SIM_ISA_MATRIX_MATRIXMULTIPLY_H
#define TILEFUSE_SIM_ISA_MATRIX_MATRIXMULTIPLY_H

#include "isa/matrix/TensorCore.h"
#include "machine/Kernel.h"

namespace tilefuse::sim {

/// The handler for inputs of type `input` held in `registersOfB` registers of
/// B, and twice as many of A. Its operands are the registers of D, A, B and C,
/// and `decodeProductTypes` has filled in its modifiers.
Handler matrixMultiplyHandler(Type input, unsigned registersOfB);

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_ISA_MATRIX_MATRIXMULTIPLY_H
