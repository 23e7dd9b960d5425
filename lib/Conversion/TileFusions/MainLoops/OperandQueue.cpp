//===- OperandQueue.cpp - Operands that TMA copies ------------------------===//

#include "OperandQueue.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

OperandQueue::OperandQueue(KernelBuilder &builder, const Grid &grid,
                           ArrayRef<const QueuedOperand *> operands)
    : b(builder), grid(grid), operands(operands) {
  SmallVector<Value> rings;
  for (const QueuedOperand *operand : operands)
    llvm::append_range(rings,
                       llvm::make_second_range(operand->staged.getRings()));
  queue = b.createQueue(rings);
}

void OperandQueue::fill(ArrayRef<Origin> origins) {
  Value slot = AcquireOp::create(b, queue);
  for (auto [operand, origin] : llvm::zip_equal(operands, origins))
    for (auto [number, ring] : operand->staged.getRings()) {
      const graph::FormulaNode &load = operand->source.formula.nodes[number];
      if (std::optional<graph::Box> box =
              grid.getBoxes().findLoad(operand->source, load))
        b.copyBox(b.getBuffer(load.source),
                  grid.place(*box, origin.row, origin.column), ring, slot,
                  queue, origin.isShared);
      else
        llvm_unreachable("a schedule with TMA is checked for obstacles first");
    }
}

Value tilefuse::startDot(KernelBuilder &builder, Value lhs, Value lhsSlot,
                         Value rhs, Value rhsSlot, Value addend,
                         graph::ProductFormat format, bool transposesRhs) {
  auto getShape = [](Value operand) {
    auto ring = dyn_cast<SharedType>(operand.getType());
    return ring ? ring.getShape() : getTileShape(operand.getType());
  };
  Type sums = builder.getTileType(
      {getShape(lhs).row, getShape(rhs)[transposesRhs ? 0 : 1]},
      format.type ? format.getSumType() : builder.getF32Type());
  return StartDotOp::create(builder, sums, lhs, lhsSlot, rhs, rhsSlot, addend,
                            format.getByteTypes(), transposesRhs);
}

SmallVector<Value> tilefuse::awaitDots(KernelBuilder &builder, ValueRange sums,
                                       size_t pending) {
  return AwaitDotsOp::create(builder, sums.getTypes(), sums, uint32_t(pending))
      .getResults();
}
