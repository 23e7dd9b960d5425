//===- Softmax.h - Recognising the parts of a softmax -----------*- C++ -*-===//

#ifndef TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_ATTENTION_SOFTMAX_H
#define TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_ATTENTION_SOFTMAX_H

#include "Elements.h"

namespace tilefuse::graph {

/// An element that reaches a matmul's operand through bijective views.
struct Path {
  Element element;
  /// The results of those views, the one nearest the matmul first.
  llvm::SmallVector<Element, 2> views;

  /// Steps to an operand of a pointwise op.
  Path getOperand(unsigned number) const {
    return {element.getOperand(number), views};
  }
  /// Steps over bijective views, and the casts that `skipsCast` accepts.
  Path skipCopies(bool (*skipsCast)(mlir::Operation *) = isFloatCast) const;
};

/// The argument of an exponential, less what a softmax cancels.
struct Scores {
  Path path;
  /// What multiplies the scores once a maximum is subtracted, in that order.
  llvm::SmallVector<Scaling, 1> scalings;
  bool subtractsMaximum = false;
};

/// `select(condition, 0, kept)`, or the other way round.
struct Zeroing {
  /// The operand that is not zero.
  unsigned kept = 0;
  /// The value of the condition that gives zero.
  bool when = true;
};
std::optional<Zeroing> matchZeroing(mlir::Operation *op);

/// If `condition == truth` says that some element is NaN, returns the element.
std::optional<Element> matchNanTest(const Element &condition, bool truth);

/// A float matmul, read as weights of [..., queries, keys] times values of
/// [..., keys, size]. Elements are over the weights' identity index, and a row
/// is all the keys of one query.
class WeightedSum {
public:
  /// If `isTransposed`, the weights are the right operand.
  WeightedSum(MatmulOp matmul, bool isTransposed);

  MatmulOp getMatmul() const { return matmul; }
  mlir::OpOperand &getWeightsOperand() const {
    return matmul->getOpOperand(isTransposed ? 1 : 0);
  }
  const Expr &getKeyCount() const { return shape.back(); }
  unsigned getKeyVariable() const { return shape.size() - 1; }
  Path getWeights() const;
  /// The matmul's result, with one more variable for the values' columns.
  Element getResult() const;

  /// Removes each subtraction of the row's maximum from `argument`.
  Scores findScores(const Path &argument) const;
  /// If `argument` is `x - log(sum(exp(x)))`, however shifted, returns x.
  std::optional<Path> matchLogSoftmax(const Path &argument) const;
  bool isRowSum(const Element &sum, const Element &term) const;
  bool isReciprocalOfRowSum(const Element &factor, const Element &term) const;
  /// Whether `condition == truth` says that every score of the row is -inf.
  bool isMaskedRowTest(Element condition, bool truth,
                       const Scores &scores) const;
  /// Whether a cast between `scores` and `result` narrows to a type other than
  /// the values', which is the only one that attention rounds its weights to.
  bool hasForeignRounding(const Scores &scores, mlir::Value result) const;

  /// Swaps the last two axes if the matmul is transposed.
  mlir::Value orient(mlir::OpBuilder &builder, mlir::Value value) const;
  /// These have the shapes that `graph.attention` takes.
  mlir::Value createScores(mlir::OpBuilder &builder,
                           const Scores &scores) const;
  mlir::Value createValues(mlir::OpBuilder &builder) const;

private:
  /// If `result` combines one element for each key, returns that element.
  std::optional<Element> matchRowReduction(Element result,
                                           Combiner combiner) const;
  bool isRowMaximum(Element maximum, const Element &term) const;

  MatmulOp matmul;
  bool isTransposed;
  Shape shape;
};

/// Calls `rewrite` on both readings of each float matmul, until it succeeds on
/// one. Ops that are left unused, by either outcome, are erased.
void rewriteWeightedSums(
    mlir::func::FuncOp graph,
    llvm::function_ref<mlir::LogicalResult(const WeightedSum &)> rewrite);

} // namespace tilefuse::graph

#endif // TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_ATTENTION_SOFTMAX_H
