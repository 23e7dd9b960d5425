//===- Reduction.h - A kernel of reductions ---------------------*- C++ -*-===//

#ifndef TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_REDUCTION_H
#define TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_REDUCTION_H

#include "../Grid.h"

namespace tilefuse {

class FormulaEmitter;

/// Defines some loads of a tile that covers its rows, in place of memory.
using SupplyLoads =
    llvm::function_ref<void(const TileFrame &, FormulaEmitter &)>;

/// Emits the whole kernel. Its buffers are the region's inputs, and from
/// `firstResult` its results. With `coversRows`, no row is longer than the
/// tile.
void emitReductions(KernelBuilder &builder, const graph::FusedRegion &region,
                    const graph::Schedule &schedule, const Grid &grid,
                    unsigned firstResult, bool isCoarse, bool coversRows,
                    SupplyLoads supply = {});

} // namespace tilefuse

#endif // TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_REDUCTION_H
