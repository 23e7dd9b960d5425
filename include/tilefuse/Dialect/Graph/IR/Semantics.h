//===- Semantics.h - What the graph ops compute -----------------*- C++ -*-===//
//
// Constant folding and the reference evaluator share these definitions.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFUSE_DIALECT_GRAPH_IR_SEMANTICS_H
#define TILEFUSE_DIALECT_GRAPH_IR_SEMANTICS_H

#include "tilefuse/Dialect/Graph/IR/Graph.h"
#include "tilefuse/Support/HostTensor.h"

namespace tilefuse {

/// Takes a graph tensor type, or its element type.
ElementType getHostType(mlir::Type type);
/// `f32`, `f16`, `bf16`, `int32`, `int64`, `bool`, `int8` and so on.
llvm::StringRef getHostTypeName(ElementType type);

namespace graph {

/// One element: `real` for the float types, else `integer`. True is 1.
union Scalar {
  double real;
  int64_t integer;
};

inline bool isFloat(ElementType type) {
  return type == ElementType::F32 || type == ElementType::F16 ||
         type == ElementType::BF16 || type == ElementType::F8E4M3 ||
         type == ElementType::F8E5M2;
}

/// The least and the greatest finite value of an 8-bit type.
std::pair<double, double> getByteRange(ElementType type);

/// Rounds a float to nearest even, or wraps an integer. Nothing saturates.
Scalar narrow(Scalar value, ElementType type);
/// What `graph.cast` does.
Scalar convert(Scalar value, ElementType from, ElementType to);

/// Access to elements laid out as in a HostTensor. Storing narrows.
Scalar loadScalar(ElementType type, const void *data, int64_t position);
void storeScalar(ElementType type, void *data, int64_t position, Scalar value);

Scalar getScalar(mlir::DenseElementsAttr constant, int64_t position);
/// `values` holds every element, or one for a splat.
mlir::DenseElementsAttr getDenseAttr(mlir::RankedTensorType type,
                                     llvm::ArrayRef<Scalar> values);
/// The one value that a splat constant, or a broadcast of it, holds.
std::optional<Scalar> getSplatValue(mlir::Value value);

/// Applies a pointwise op to runs of elements as long as `results`.
void evaluatePointwise(mlir::Operation *op,
                       llvm::ArrayRef<const Scalar *> operands,
                       llvm::MutableArrayRef<Scalar> results);

llvm::SmallVector<int64_t, 4> getRowMajorStrides(llvm::ArrayRef<int64_t> sizes);

/// Where a view's elements are in its operand, both counted row-major.
struct StridedView {
  llvm::SmallVector<int64_t, 4> sizes, strides;
  int64_t offset = 0;

  int64_t getSourcePosition(int64_t position) const;
};

/// `symbols` must hold every symbol that the type or op names.
llvm::SmallVector<int64_t, 4> evaluateShape(mlir::Type type,
                                            const SymbolValues &symbols);
/// Takes any view op but a concat.
StridedView getStridedView(mlir::Operation *op, const SymbolValues &symbols);

/// Where a gather's elements are in its operands, all counted row-major.
struct GatherSizes {
  int64_t choices, indices, inner;

  static GatherSizes of(GatherOp op, const SymbolValues &symbols);
  int64_t getIndexPosition(int64_t position) const {
    return position / inner % indices;
  }
  /// Gives nothing for an index that is out of range.
  std::optional<int64_t> getTablePosition(int64_t position,
                                          int64_t index) const;
};

/// The operand with the reduced axes moved last, so that each result combines
/// one run of positions.
StridedView getReducedRuns(ReduceOp op, const SymbolValues &symbols);
/// What a reduction gives for no elements.
Scalar getIdentityValue(Combiner combiner, ElementType type);
/// Adds `run` to a reduction's `total`, which is left for the caller to narrow.
Scalar accumulate(Combiner combiner, ElementType type, Scalar total,
                  llvm::ArrayRef<Scalar> run);

} // namespace graph
} // namespace tilefuse

#endif // TILEFUSE_DIALECT_GRAPH_IR_SEMANTICS_H
