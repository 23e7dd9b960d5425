//===- ScoreChain.h - From a product to attention's scores ------*- C++ -*-===//

#ifndef TILEFUSE_DIALECT_GRAPH_ANALYSIS_SCORECHAIN_H
#define TILEFUSE_DIALECT_GRAPH_ANALYSIS_SCORECHAIN_H

#include "tilefuse/Dialect/Graph/Analysis/Indexing.h"

namespace tilefuse::graph {

/// A block holds whole queries and whole rows of the result in registers.
constexpr int64_t mostHeadSize = 256;

/// A matmul, and the ops that turn each of its elements into one score. A
/// kernel can then compute any tile of the scores from a tile of each operand.
struct ScoreChain {
  MatmulOp product;
  /// The product first, and the op that gives the scores last.
  llvm::SetVector<mlir::Operation *> ops;
  /// The product's element, over the scores' identity index.
  Index productIndex;
  /// Whether the product is keys times queries.
  bool isTransposed = false;
};

/// `first`, and the ops up to `last` that depend on it, in the graph's order.
llvm::SetVector<mlir::Operation *> findDependentOps(mlir::Operation *first,
                                                    mlir::Operation *last);

/// Finds a chain for `scores`, of shape [..., queries, keys], with a float
/// product of a static depth from 1 to `mostHeadSize`. Its values may have
/// other users.
std::optional<ScoreChain> findScoreChain(mlir::Value scores);

/// Whether `graph.attention` on these can become a kernel.
bool canStream(mlir::Value scores, mlir::Value values);

/// Copies the chain if anything else uses a value of it, so that the op's
/// scores can be changed, and need not be stored. Returns the op's own chain.
std::optional<ScoreChain> makeScoresPrivate(AttentionOp attention);

/// What gives the weights of chained matmuls, element for element.
struct WeightChain {
  /// These have no `ops` of their own.
  llvm::SmallVector<ScoreChain, 2> products;
  /// The products among them, in the graph's order.
  llvm::SetVector<mlir::Operation *> ops;
};

/// The `weights` have one shape. Matmuls that a kernel could not compute beside
/// them are left out.
WeightChain findWeightChain(mlir::ValueRange weights);

/// As `makeScoresPrivate`. Any copies go before the first of the `uses`.
/// Without `withProducts`, the chain starts after every matmul.
WeightChain makeWeightsPrivate(llvm::ArrayRef<mlir::OpOperand *> uses,
                               bool withProducts = true);

/// Whether every target has room for a kernel with `count` such `values`.
bool canChain(const WeightChain &chain, mlir::Value values, int64_t count = 1);

/// Whether both have the same shapes and bounds, as one kernel needs.
bool canShareLoop(ChainedMatmulOp first, ChainedMatmulOp second);

} // namespace tilefuse::graph

#endif // TILEFUSE_DIALECT_GRAPH_ANALYSIS_SCORECHAIN_H
