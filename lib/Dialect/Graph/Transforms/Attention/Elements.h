//===- Elements.h - Following one element through a graph -------*- C++ -*-===//

#ifndef TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_ATTENTION_ELEMENTS_H
#define TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_ATTENTION_ELEMENTS_H

#include "../Rewriting.h"
#include "tilefuse/Dialect/Graph/Analysis/Indexing.h"

namespace tilefuse::graph {

/// One element of `value` for each point of a domain, such as the scores.
struct Element {
  mlir::Value value;
  Index index;

  /// Null for an input of the graph.
  mlir::Operation *getOp() const { return value.getDefiningOp(); }
  template <typename... Ops>
  bool is() const {
    return llvm::isa_and_present<Ops...>(getOp());
  }
  /// What a pointwise op, or a view other than a concat, reads to give it.
  Element getOperand(unsigned number) const;
  bool uses(unsigned variable) const;

  bool operator==(const Element &other) const = default;
};

bool isBijectiveView(mlir::Operation *op);
bool isFloatCast(mlir::Operation *op);
/// A float cast that changes no value.
bool isWideningCast(mlir::Operation *op);

Element skipViews(Element element);
/// Skips float casts too, so the result may differ by rounding.
Element skipViewsAndCasts(Element element);
/// Whether both are copies of one element, with no rounding between them.
bool isSameElement(const Element &lhs, const Element &rhs);

bool isFloatSplat(mlir::Value value, double number);

/// A float multiplied or divided by a finite constant other than zero.
struct Scaling {
  /// The operand that is scaled.
  unsigned operand = 0;
  double constant = 1;
  bool divides = false;

  double getFactor() const { return divides ? 1 / constant : constant; }
  mlir::Value apply(mlir::OpBuilder &builder, mlir::Value value) const;
};
std::optional<Scaling> matchScaling(mlir::Operation *op);

/// Whether all that is computed from `ops`, element by element, ends in `uses`.
bool feedOnly(llvm::ArrayRef<mlir::Operation *> ops,
              const llvm::DenseSet<mlir::OpOperand *> &uses);

} // namespace tilefuse::graph

#endif // TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_ATTENTION_ELEMENTS_H
