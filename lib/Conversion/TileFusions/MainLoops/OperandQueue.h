//===- OperandQueue.h - Operands that TMA copies ----------------*- C++ -*-===//

#ifndef TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_OPERANDQUEUE_H
#define TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_OPERANDQUEUE_H

#include "../Grid.h"
#include "Operands.h"

namespace tilefuse {

/// An operand whose loads arrive as boxes.
struct QueuedOperand {
  QueuedOperand(KernelBuilder &builder, const graph::BoxOperand &source,
                tile::Coordinate shape, int64_t stages)
      : source(source), staged(builder, source.formula, source.staged, shape,
                               stages, /*isQueued=*/true) {}

  /// Null for a root with a prologue.
  mlir::Value getRing(unsigned root = 0) const {
    return staged.getRings().lookup(source.formula.roots[root]);
  }

  graph::BoxOperand source;
  StagedOperand staged;
};

/// Operands that are copied, and then used, together.
class OperandQueue {
public:
  OperandQueue(KernelBuilder &builder, const Grid &grid,
               llvm::ArrayRef<const QueuedOperand *> operands);

  struct Origin {
    Expr row, column;
    /// Whether it is the same throughout a cluster of several blocks.
    bool isShared = false;
  };
  /// Copies into the next free slot the tile at each operand's origin.
  void fill(llvm::ArrayRef<Origin> origins);

  mlir::Value take() { return tile::TakeOp::create(b, queue); }
  void giveBack(mlir::Value slot, bool unlessNegative = false) {
    tile::GiveBackOp::create(b, queue, slot, unlessNegative);
  }

private:
  KernelBuilder &b;
  const Grid &grid;
  llvm::SmallVector<const QueuedOperand *, 2> operands;
  mlir::Value queue;
};

/// Starts lhs x rhs + addend. A tile on the left has no slot, and `addend` may
/// be null.
mlir::Value startDot(KernelBuilder &builder, mlir::Value lhs,
                     mlir::Value lhsSlot, mlir::Value rhs, mlir::Value rhsSlot,
                     mlir::Value addend, graph::ProductFormat format = {},
                     bool transposesRhs = false);
llvm::SmallVector<mlir::Value> awaitDots(KernelBuilder &builder,
                                         mlir::ValueRange sums, size_t pending);

} // namespace tilefuse

#endif // TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_OPERANDQUEUE_H
