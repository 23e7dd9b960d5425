//===- SumRules.cpp - Gradients of reductions and matmuls -----------------===//

#include "Sweep.h"

#include "../Rewriting.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;
using namespace tilefuse::graph::gradients;

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

/// Each element's slope is the product of the others, even if some are zero.
static Tensor reverseProduct(Tensor x, ArrayRef<int64_t> axes, Tensor g) {
  Tensor isZero = x.is(Predicate::Eq, 0);
  Tensor nonZero = x.where(isZero.apply<NotOp>(), 1);
  Tensor zeros = isZero.widen().reduce(Combiner::Sum, axes);
  Tensor hasNoOtherZero = isZero.widen().is(Predicate::Eq, zeros);
  Tensor scaled = g * nonZero.reduce(Combiner::Product, axes);
  return (scaled.broadcast(x.getShape()) / nonZero).where(hasNoOtherZero);
}

static bool isPooling(ReduceOp op) {
  Operation *source = op.getOperand().getDefiningOp();
  while (isa_and_present<TransposeOp, ReshapeOp>(source))
    source = source->getOperand(0).getDefiningOp();
  return isa_and_present<WindowOp>(source);
}

/// Ties share the gradient, as in `amax`. In pooling the first takes it all.
static Tensor reverseExtreme(ReduceOp op, Tensor x, Tensor g) {
  Shape shape = x.getShape();
  Tensor isExtreme = x.is(Predicate::Eq, x.with(op));
  if (!isPooling(op)) {
    Tensor weights = isExtreme.widen();
    return weights * (g / weights.reduce(Combiner::Sum, op.getAxes()));
  }
  Tensor position = x.size(0);
  for (int64_t axis : op.getAxes()) {
    position = position * x.size(shape[axis]);
    position = position + x.iota(axis);
  }
  Tensor first = position.where(isExtreme, x.size(op.getLength()))
                     .reduce(Combiner::Min, op.getAxes());
  Tensor isFirst = position.is(Predicate::Eq, first);
  return g.broadcast(shape).where(isFirst);
}

void gradients::reverseReduce(Sweep &sweep, ReduceOp op, Tensor gradient) {
  Tensor x = sweep.get(op.getOperand());
  if (op.getCombiner() == Combiner::Sum)
    sweep.add(x, gradient.broadcast(x.getShape()));
  else if (op.getCombiner() == Combiner::Product)
    sweep.add(x, reverseProduct(x.widen(), op.getAxes(), gradient));
  else
    sweep.add(x, reverseExtreme(op, x, gradient));
}

//===----------------------------------------------------------------------===//
// Matmuls
//===----------------------------------------------------------------------===//

/// The matrices that a matmul's operand repeats along its batch, or itself.
static Value findSharedMatrices(Value operand) {
  auto broadcast = operand.getDefiningOp<BroadcastOp>();
  if (!broadcast)
    return operand;
  Shape from = getShape(broadcast.getOperand()), to = getShape(operand);
  return ArrayRef(from).take_back(2) == ArrayRef(to).take_back(2)
             ? broadcast.getOperand()
             : operand;
}

/// Whether the matrices' columns, not their rows, are what lies together.
static bool isColumnMajor(Value matrices) {
  auto transpose = matrices.getDefiningOp<TransposeOp>();
  return transpose && transpose.getPermutation().end()[-2] ==
                          int64_t(transpose.getPermutation().size()) - 1;
}

/// Moves the batch axes that `target` lacks into the rows of `x`.
static Tensor foldBatchIntoRows(Tensor x, Value target) {
  Shape from = x.getShape(), own = padToRank(getShape(target), from.size()), to;
  SmallVector<int64_t> order, folded;
  Expr rows = from.end()[-2];
  int64_t batchRank = std::ssize(from) - 2;
  for (int64_t axis = 0; axis < batchRank; ++axis) {
    (own[axis] == 1 ? folded : order).push_back(axis);
    if (own[axis] == 1)
      rows = rows * from[axis];
    else
      to.push_back(from[axis]);
  }
  order.append(folded);
  order.append({batchRank, batchRank + 1});
  to.append({rows, from.back()});
  return x.transpose(order).reshape(to);
}

/// Adds `transpose(left) x right` to the gradient of a matmul's `operand`.
static void addProduct(Sweep &sweep, OpOperand &operand, Tensor left,
                       Tensor right) {
  auto op = cast<MatmulOp>(operand.getOwner());
  Value target = operand.get();
  // The gradient of scores stays on the left, in their own shape, so that it
  // can be computed on chip.
  bool isTransposed = operand.getOperandNumber() == 1;
  if (!sweep.scoreProducts.contains(op)) {
    target = findSharedMatrices(target);
    isTransposed = isColumnMajor(target);
  }
  // A shared matrix sums over the batch in the product, not after it.
  if (target != operand.get()) {
    left = foldBatchIntoRows(left, target);
    right = foldBatchIntoRows(right, target);
  }
  Shape shape = getShape(target);
  if (isTransposed) {
    std::swap(left, right);
    std::swap(shape.end()[-2], shape.back());
  }
  Tensor product = left.transpose().matmul(right, op.getTf32()).reshape(shape);
  sweep.add(target, isTransposed ? product.transpose() : product);
}

void gradients::reverseMatmul(Sweep &sweep, MatmulOp op, Tensor gradient) {
  Type type = getElementType(op.getLhs());
  // Without a scale of its own, a gradient would vanish in FP8.
  if (isByteType(type))
    type = getElementType(op);
  Tensor lhs = sweep.get(op.getLhs()).cast(type);
  Tensor rhs = sweep.get(op.getRhs()).cast(type);
  Tensor g = sweep.round(gradient, type);
  // The weights' gradient comes first: it is the last use of the activation.
  if (sweep.isActive(op.getRhs()))
    addProduct(sweep, op.getRhsMutable(), lhs, g);
  if (sweep.isActive(op.getLhs())) {
    Tensor transposed = g.transpose();
    addProduct(sweep, op.getLhsMutable(), transposed, rhs.transpose());
  }
}
