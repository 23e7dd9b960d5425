//===- Tensor.cpp - Values with operators, for writing formulas -----------===//

#include "Tensor.h"

#include "Rewriting.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

Tensor Tensor::fill(double number, ArrayRef<Expr> shape) const {
  Type element = getElementType();
  Scalar scalar =
      convert({.real = number}, ElementType::F32, getHostType(element));
  return with(createSplat(*builder, builder->getLoc(), scalar, element, shape));
}

Tensor Tensor::iota(size_t axis) const {
  return create<IotaOp>(getTensorType(getShape(), builder->getI64Type()), axis);
}

Tensor Tensor::size(const Expr &formula) const {
  Type type = builder->getI64Type();
  if (std::optional<int64_t> number = formula.asConstant())
    return with(createSplat(*builder, builder->getLoc(), {.integer = *number},
                            type, getShape()));
  return create<SizeOp>(getTensorType({}, type),
                        DimsAttr::get(builder->getContext(), formula))
      .broadcast(getShape());
}

Tensor Tensor::operator&(Tensor rhs) const {
  if (!value || !rhs)
    return value ? *this : rhs;
  return apply<AndOp>(rhs);
}

Tensor Tensor::is(Predicate predicate, Tensor rhs) const {
  return create<CompareOp>(predicate, value, Value(rhs.broadcast(getShape())));
}

Tensor Tensor::where(Tensor condition, Tensor otherwise) const {
  if (!condition)
    return *this;
  Value spread = condition.broadcast(getShape());
  return create<SelectOp>(spread, value,
                          Value(otherwise.broadcast(getShape())));
}

Tensor Tensor::cast(Type elementType) const {
  return create<CastOp>(getTensorType(getShape(), elementType), value);
}

Tensor Tensor::broadcast(ArrayRef<Expr> shape) const {
  if (ArrayRef<Expr>(getShape()) == shape)
    return *this;
  return create<BroadcastOp>(getTypeOf(shape), value);
}

Tensor Tensor::reshape(ArrayRef<Expr> shape) const {
  return create<ReshapeOp>(getTypeOf(shape), value);
}

Tensor Tensor::transpose(ArrayRef<int64_t> permutation) const {
  Shape from = getShape(), to;
  for (int64_t axis : permutation)
    to.push_back(from[axis]);
  return create<TransposeOp>(getTypeOf(to), value, permutation);
}

Tensor Tensor::transpose() const {
  return with(transposeMatrices(*builder, builder->getLoc(), value));
}

Tensor Tensor::slice(size_t axis, const Expr &start, const Expr &size,
                     int64_t step) const {
  Shape shape = getShape(), starts(shape.size(), Expr(0));
  SmallVector<int64_t> steps(shape.size(), 1);
  shape[axis] = size;
  starts[axis] = start;
  steps[axis] = step;
  return create<SliceOp>(getTypeOf(shape), value,
                         DimsAttr::get(builder->getContext(), starts), steps);
}

Tensor Tensor::pad(size_t axis, const Expr &before, const Expr &after) const {
  auto createBorder = [&](const Expr &width) {
    Shape shape = getShape();
    shape[axis] = width;
    return fill(0, shape);
  };
  return concat({createBorder(before), *this, createBorder(after)}, axis);
}

Tensor Tensor::concat(ArrayRef<Tensor> pieces, size_t axis) {
  Tensor first = pieces.front();
  Shape shape = first.getShape();
  for (Tensor piece : pieces.drop_front())
    shape[axis] = shape[axis] + piece.getShape()[axis];
  SmallVector<Value> values(pieces.begin(), pieces.end());
  return first.create<ConcatOp>(first.getTypeOf(shape), values, axis);
}

Tensor Tensor::replay(Operation *view, ValueRange operands) const {
  Value result =
      recreate(*builder, view, operands,
               getTensorType(graph::getShape(view->getResult(0)),
                             graph::getElementType(operands.front())));
  result.getDefiningOp()->setLoc(builder->getLoc());
  return with(result);
}

Tensor Tensor::reduce(Combiner combiner, ArrayRef<int64_t> axes) const {
  if (axes.empty())
    return *this;
  Shape shape = getShape();
  for (int64_t axis : axes)
    shape[axis] = 1;
  return create<ReduceOp>(getTypeOf(shape), combiner, value, axes);
}

Tensor Tensor::getStatistic(Combiner combiner) const {
  Shape rows = getShape();
  rows.back() = 1;
  return create<SoftmaxStatisticOp>(getTensorType(rows, builder->getF32Type()),
                                    combiner, value);
}

Tensor Tensor::matmul(Tensor rhs, bool allowsTF32) const {
  Shape shape = getShape();
  shape.back() = rhs.getShape().back();
  return create<MatmulOp>(getTensorType(shape, builder->getF32Type()), value,
                          rhs.value, allowsTF32);
}
