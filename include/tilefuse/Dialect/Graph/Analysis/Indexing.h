//===- Indexing.h - Which elements an op reads ------------------*- C++ -*-===//

#ifndef TILEFUSE_DIALECT_GRAPH_ANALYSIS_INDEXING_H
#define TILEFUSE_DIALECT_GRAPH_ANALYSIS_INDEXING_H

#include "tilefuse/Dialect/Graph/IR/Graph.h"

namespace tilefuse::graph {

/// An element of a tensor for each point of a kernel's domain. Where the
/// conditions fail, the index means nothing and must not be read.
struct Placement {
  Index index;
  Conditions conditions;

  bool operator==(const Placement &other) const = default;
  int64_t getComplexity() const;
};

struct OperandRead {
  mlir::Value value;
  Placement placement;
};

/// For a pointwise op or a view: the operand elements that give the result's
/// elements at `result`. Of a concat, only the pieces that can be reached. Of
/// a gather, only the index.
llvm::SmallVector<OperandRead, 3> getOperandReads(mlir::Operation *op,
                                                  const Placement &result);

/// The other direction: where the operand's elements at `operand` go in the
/// result. Gives nothing if some result element does not come from its own one.
std::optional<Placement> placeResult(mlir::Operation *op,
                                     const Placement &operand);

/// Where a concat's elements are, if it puts its pieces back as they were cut.
/// `findPiece` gives null for a value that has no place.
std::optional<Placement>
placeConcat(ConcatOp concat,
            llvm::function_ref<const Placement *(mlir::Value)> findPiece);

/// The coordinate that a swap by `distance` exchanges with `coordinate`.
Expr getPartner(const Expr &coordinate, int64_t distance);
/// Whether the swap exchanges columns of a matmul's result, of shape `domain`,
/// that some tile would hold within a warp.
bool swapsColumns(SwapOp swap, const Placement &operand,
                  llvm::ArrayRef<Expr> domain);

/// The shape of the part of a value that its op computes. An append is indexed
/// by its piece, everywhere but in its store.
Shape getComputedShape(mlir::Value value);
/// Such a region gets no kernel.
bool computesNothing(FusionOp fusion);

/// The domain of a kernel of reductions: the kept axes, then the reduced ones.
/// A value in it has an element for each point, or one for each row.
struct ReductionDomain {
  Shape extents;
  size_t keptAxes = 0;
  /// The first reduction's operand, over the domain.
  Index operandIndex;
  ReduceOp first;

  static ReductionDomain of(ReduceOp first);
  /// Whether `reduce` has the first's shape and axes.
  bool isDomainOf(ReduceOp reduce) const;
  uint64_t getReducedVariables() const {
    return (uint64_t(1) << extents.size()) - (uint64_t(1) << keptAxes);
  }
  /// Extends `placeResult` to reductions of whole rows, and to broadcasts that
  /// spread a row's value over the row again.
  std::optional<Placement> place(mlir::Operation *op,
                                 const Placement &operand) const;
};

/// Whether a kernel is built around the op: a matmul, attention, a chained
/// matmul or a reduction. The ops that follow it there are its epilogue.
bool isAnchor(mlir::Operation *op);

/// Whether `op` is pointwise or a view. It may be null.
bool isElementwise(mlir::Operation *op);

/// Whether `op` is any view but a concat. It may be null.
bool isPlainView(mlir::Operation *op);

/// Whether the op pairs operand and result elements one to one.
bool isBijective(mlir::Operation *op);

bool isAllZeroBits(mlir::Value value);
/// Whether all pieces but one are zeros. A load gives those for nothing.
bool isZeroPadding(ConcatOp concat);

/// An estimate of the instructions for one element of the op's result.
int64_t getElementCost(mlir::Operation *op);

} // namespace tilefuse::graph

#endif // TILEFUSE_DIALECT_GRAPH_ANALYSIS_INDEXING_H
