//===- SpellOut.h - Attention as primitive ops ------------------*- C++ -*-===//

#ifndef TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_ATTENTION_SPELLOUT_H
#define TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_ATTENTION_SPELLOUT_H

#include "../Tensor.h"

namespace tilefuse::graph {

/// Whether each query sees each key, or null if all do. Either bound may be
/// null.
Tensor findSeenKeys(MapAttr first, MapAttr last, Tensor scores);

/// Replaces the op by reductions.
void spellOutStatistic(SoftmaxStatisticOp op);

/// Replaces each attention and chained matmul that no kernel could stream, as
/// when folding has taken the product out of its scores. Returns whether there
/// were any.
bool spellOutUnstreamable(mlir::func::FuncOp graph);

} // namespace tilefuse::graph

#endif // TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_ATTENTION_SPELLOUT_H
