//===- Rewriting.cpp - What the graph passes share ------------------------===//

#include "Rewriting.h"

#include "tilefuse/Dialect/Graph/Analysis/Indexing.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

DenseElementsAttr graph::getConstant(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant ? dyn_cast<DenseElementsAttr>(constant.getValue()) : nullptr;
}

std::optional<Scalar> graph::findSplat(Value value) {
  while (isPlainView(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return getSplatValue(value);
}

Value graph::createSplatLike(OpBuilder &builder, Scalar scalar, Value like) {
  return createSplat(builder, like.getLoc(), scalar, getElementType(like),
                     getShape(like));
}

Value graph::createCast(OpBuilder &builder, Value value, Type elementType) {
  if (getElementType(value) == elementType)
    return value;
  return CastOp::create(builder, value.getLoc(),
                        getTensorType(getShape(value), elementType), value);
}

Value graph::createBroadcast(OpBuilder &builder, Value value,
                             ArrayRef<Expr> shape) {
  return changeShape<BroadcastOp>(builder, value.getLoc(), value, shape);
}

Value graph::recreate(OpBuilder &builder, Operation *op, ValueRange operands,
                      Type resultType) {
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(resultType);
  return copy->getResult(0);
}

Value graph::replayView(OpBuilder &builder, Operation *view, Value operand) {
  return recreate(
      builder, view, operand,
      getTensorType(getShape(view->getResult(0)), getElementType(operand)));
}

Value graph::transposeMatrices(OpBuilder &builder, Location loc,
                               Value matrices) {
  Shape shape = getShape(matrices);
  auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(shape)));
  std::swap(shape.back(), shape.end()[-2]);
  std::swap(order.back(), order.end()[-2]);
  return builder.createOrFold<TransposeOp>(
      loc, getTensorType(shape, getElementType(matrices)), matrices, order);
}

void graph::eraseDeadOps(func::FuncOp graph) {
  for (Block &block : graph.getBody())
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
      if (isOpTriviallyDead(&op))
        op.erase();
}
