//===- Contraction.h - The main loop of a matmul ----------------*- C++ -*-===//

#ifndef TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_CONTRACTION_H
#define TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_CONTRACTION_H

#include "../Grid.h"

namespace tilefuse {

/// Emits the loop over the block's share of the depth, and returns the tile of
/// sums of each of the region's matmuls. The kernel's first buffers are the
/// region's inputs.
llvm::SmallVector<mlir::Value> emitContraction(KernelBuilder &builder,
                                               const graph::FusedRegion &region,
                                               const graph::Schedule &schedule,
                                               const Grid &grid);

} // namespace tilefuse

#endif // TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_CONTRACTION_H
