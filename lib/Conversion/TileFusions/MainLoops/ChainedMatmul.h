//===- ChainedMatmul.h - The main loop of chained matmuls -------*- C++ -*-===//

#ifndef TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_CHAINEDMATMUL_H
#define TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_CHAINEDMATMUL_H

#include "../Grid.h"

namespace tilefuse {

/// Returns the sums of each chained matmul in turn, in tiles of equal width.
llvm::SmallVector<mlir::Value>
emitChainedMatmuls(KernelBuilder &builder, const graph::FusedRegion &region,
                   const graph::Schedule &schedule, const Grid &grid);

} // namespace tilefuse

#endif // TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_CHAINEDMATMUL_H
