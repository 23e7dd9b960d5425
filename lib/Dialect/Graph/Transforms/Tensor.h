//===- Tensor.h - Values with operators, for writing formulas ---*- C++ -*-===//

#ifndef TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_TENSOR_H
#define TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_TENSOR_H

#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "tilefuse/Dialect/Graph/IR/Graph.h"

namespace tilefuse::graph {

/// A value, and the builder that makes new ones from it. An operand of another
/// shape is broadcast to this one's.
///
/// C++ leaves the order of operands open, so only one side of an operator may
/// build anything: the same model must always give the same graph.
class Tensor {
public:
  Tensor() = default;
  Tensor(mlir::ImplicitLocOpBuilder &builder, mlir::Value value)
      : builder(&builder), value(value) {}

  operator mlir::Value() const { return value; }
  explicit operator bool() const { return value != nullptr; }
  Tensor with(mlir::Value other) const { return {*builder, other}; }
  Shape getShape() const { return graph::getShape(value); }
  mlir::Type getElementType() const { return graph::getElementType(value); }

  /// These have this tensor's element type, and by default its shape.
  Tensor fill(double number) const { return fill(number, getShape()); }
  Tensor fill(double number, llvm::ArrayRef<Expr> shape) const;
  /// These are i64, and have this tensor's shape.
  Tensor iota(size_t axis) const;
  Tensor size(const Expr &formula) const;

  template <typename Op>
  Tensor apply() const {
    return create<Op>(value);
  }
  template <typename Op>
  Tensor apply(Tensor rhs) const {
    return create<Op>(value, mlir::Value(rhs.broadcast(getShape())));
  }
  Tensor operator-() const { return apply<NegOp>(); }
  Tensor operator+(Tensor rhs) const { return apply<AddOp>(rhs); }
  Tensor operator-(Tensor rhs) const { return apply<SubOp>(rhs); }
  Tensor operator*(Tensor rhs) const { return apply<MulOp>(rhs); }
  Tensor operator/(Tensor rhs) const { return apply<DivOp>(rhs); }
  Tensor operator+(double number) const { return *this + fill(number); }
  Tensor operator*(double number) const { return *this * fill(number); }
  /// Of booleans. A null one counts as true.
  Tensor operator&(Tensor rhs) const;

  Tensor is(Predicate predicate, Tensor rhs) const;
  Tensor is(Predicate predicate, double number) const {
    return is(predicate, fill(number));
  }
  /// This where the condition holds or is null, and elsewhere `otherwise`.
  Tensor where(Tensor condition, Tensor otherwise) const;
  Tensor where(Tensor condition, double otherwise = 0) const {
    return condition ? where(condition, fill(otherwise)) : *this;
  }
  Tensor cast(mlir::Type elementType) const;
  Tensor widen() const { return cast(builder->getF32Type()); }

  Tensor broadcast(llvm::ArrayRef<Expr> shape) const;
  Tensor reshape(llvm::ArrayRef<Expr> shape) const;
  Tensor transpose(llvm::ArrayRef<int64_t> permutation) const;
  /// Exchanges the last two axes.
  Tensor transpose() const;
  Tensor slice(size_t axis, const Expr &start, const Expr &size,
               int64_t step = 1) const;
  Tensor pad(size_t axis, const Expr &before, const Expr &after) const;
  static Tensor concat(llvm::ArrayRef<Tensor> pieces, size_t axis);
  /// Copies a view onto `operands`, which may have another element type.
  Tensor replay(mlir::Operation *view, mlir::ValueRange operands) const;

  Tensor reduce(Combiner combiner, llvm::ArrayRef<int64_t> axes) const;
  /// Of the result of attention.
  Tensor getStatistic(Combiner combiner) const;
  /// The result is f32.
  Tensor matmul(Tensor rhs, bool allowsTF32) const;

private:
  template <typename Op, typename... Arguments>
  Tensor create(Arguments &&...arguments) const {
    return with(
        builder->createOrFold<Op>(std::forward<Arguments>(arguments)...));
  }
  mlir::Type getTypeOf(llvm::ArrayRef<Expr> shape) const {
    return getTensorType(shape, getElementType());
  }

  mlir::ImplicitLocOpBuilder *builder = nullptr;
  mlir::Value value;
};

} // namespace tilefuse::graph

#endif // TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_TENSOR_H
