//===- Rewriting.h - What the graph passes share ----------------*- C++ -*-===//

#ifndef TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_REWRITING_H
#define TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_REWRITING_H

#include "mlir/IR/Builders.h"
#include "tilefuse/Dialect/Graph/IR/Semantics.h"

namespace tilefuse::graph {

/// `Op` is a reshape or a broadcast.
template <typename Op>
mlir::Value changeShape(mlir::OpBuilder &builder, mlir::Location loc,
                        mlir::Value value, llvm::ArrayRef<Expr> shape) {
  return builder.createOrFold<Op>(
      loc, getTensorType(shape, getElementType(value)), value);
}

inline mlir::Value createSplat(mlir::OpBuilder &builder, mlir::Location loc,
                               Scalar value, mlir::Type elementType,
                               llvm::ArrayRef<Expr> shape) {
  mlir::Value scalar = ConstantOp::create(
      builder, loc, getDenseAttr(getTensorType({}, elementType), value));
  return changeShape<BroadcastOp>(builder, loc, scalar, shape);
}

inline Shape padToRank(Shape shape, size_t rank) {
  shape.insert(shape.begin(), rank - shape.size(), Expr(1));
  return shape;
}

/// The elements of a constant, or null for any other value.
mlir::DenseElementsAttr getConstant(mlir::Value value);

/// The one value that a splat constant, or any view of it, holds.
std::optional<Scalar> findSplat(mlir::Value value);

mlir::Value createSplatLike(mlir::OpBuilder &builder, Scalar scalar,
                            mlir::Value like);
mlir::Value createCast(mlir::OpBuilder &builder, mlir::Value value,
                       mlir::Type elementType);
mlir::Value createBroadcast(mlir::OpBuilder &builder, mlir::Value value,
                            llvm::ArrayRef<Expr> shape);
/// Copies `op`, which has one result, onto other operands.
mlir::Value recreate(mlir::OpBuilder &builder, mlir::Operation *op,
                     mlir::ValueRange operands, mlir::Type resultType);
/// Copies a view onto a value of its operand's shape, and any element type.
mlir::Value replayView(mlir::OpBuilder &builder, mlir::Operation *view,
                       mlir::Value operand);

/// Exchanges the last two axes.
mlir::Value transposeMatrices(mlir::OpBuilder &builder, mlir::Location loc,
                              mlir::Value matrices);

void eraseDeadOps(mlir::func::FuncOp graph);

} // namespace tilefuse::graph

#endif // TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_REWRITING_H
