//===- Contraction.cpp - The main loop of a matmul ------------------------===//

#include "Contraction.h"

#include "OperandQueue.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

using graph::FusedRegion;
using graph::Schedule;

/// Wide integers have no tensor cores: each thread sums its own products.
static SmallVector<Value> emitIntegerLoop(KernelBuilder &b,
                                          const FusedRegion &region,
                                          Coordinate shape, const Grid &grid) {
  SmallVector<Value> zeros(region.matmuls.size(),
                           b.createZeros(shape, region.getFormat().type));
  return b.createLoop(
      0, region.depth, region.depth, zeros,
      [&](const Expr &k, SmallVector<Value> sums) {
        TileFrame frame =
            grid.getFrame(shape, grid.getRow(), grid.getColumn(), k);
        SmallVector<Value> lhs =
            FormulaEmitter(b, region.lhs, frame, /*isCoarse=*/false).getRoots();
        SmallVector<Value> rhs =
            FormulaEmitter(b, region.rhs, frame, /*isCoarse=*/false).getRoots();
        for (auto [sum, left, right] : llvm::zip_equal(sums, lhs, rhs))
          sum = arith::AddIOp::create(b, sum,
                                      arith::MulIOp::create(b, left, right));
        return sums;
      });
}

/// An infinite operand makes its correction NaN, and needs none.
static Value addCorrection(KernelBuilder &b, Value sum, Value correction) {
  Value infinity =
      b.createSplat(getTileShape(sum.getType()), b.getF32FloatAttr(INFINITY));
  Value isFinite = arith::CmpFOp::create(
      b, arith::CmpFPredicate::OLT, math::AbsFOp::create(b, sum), infinity);
  return arith::SelectOp::create(
      b, isFinite, arith::AddFOp::create(b, sum, correction), sum);
}

namespace {
class ContractionLoop {
public:
  ContractionLoop(KernelBuilder &builder, const FusedRegion &region,
                  const Schedule &schedule, const Grid &grid)
      : b(builder), region(region), schedule(schedule), grid(grid),
        shape{schedule.rows, schedule.columns},
        lhsShape{shape.row, schedule.depth},
        rhsShape{schedule.depth, shape.column}, count(region.matmuls.size()) {}

  SmallVector<Value> emitForWarps() {
    graph::ProductFormat format = region.getFormat();
    unsigned depth = region.getDepthVariable();
    StagedOperand lhs(b, region.lhs, depth, lhsShape, schedule.stages,
                      /*isQueued=*/false, {depth - 2, depth});
    StagedOperand rhs(b, region.rhs, depth, rhsShape, schedule.stages,
                      /*isQueued=*/false, {depth, depth - 1});
    Multiplier multiplier(b, format, schedule);

    auto emitStep = [&](const Expr &step, SmallVector<Value> sums) {
      Expr across = getDepth(step, 1), down = getDepth(step, 0);
      lhs.copy(getLhsFrame(across), isInside(across));
      rhs.copy(grid.getFrame(rhsShape, std::nullopt, grid.getColumn(), down),
               isInside(down));
      StagedOperand::wait(b, {&lhs, &rhs});
      for (int64_t k = 0; k < schedule.depth; k += format.getDepth()) {
        SmallVector<Value> left =
            lhs.read({0, k}, {shape.row, format.getDepth()});
        SmallVector<Value> right =
            rhs.read({k, 0}, {format.getDepth(), shape.column});
        for (size_t index = 0; index < count; ++index)
          sums[index] = multiplier.multiply(
              left[index], right[index], sums[index],
              format.isSplit() ? &sums[count + index] : nullptr);
      }
      StagedOperand::release(b, {&lhs, &rhs});
      return sums;
    };

    SmallVector<Value> sums =
        emitSteps(getZeros(format.isSplit() ? 2 * count : count), emitStep);
    for (size_t index = 0; count + index < sums.size(); ++index)
      sums[index] = addCorrection(b, sums[index], sums[count + index]);
    sums.resize(count);
    return sums;
  }

  /// A step's dots stay in flight until those of the next have started, so each
  /// step gives back the slot of the one before. But the registers of a
  /// prologue are needed again at once, so its dots end within their step. So
  /// do those of FP8, whose sums are too coarse to run on: each step starts
  /// afresh, and is added outside the tensor cores.
  SmallVector<Value> emitForWarpgroups() {
    graph::ProductFormat format = region.getFormat();
    QueuedOperand lhs(b, grid.getBoxes().getLhs(), lhsShape, schedule.stages);
    QueuedOperand rhs(b, grid.getBoxes().getRhs(), rhsShape, schedule.stages);
    OperandQueue queue(b, grid, {&lhs, &rhs});
    bool hasPrologue = llvm::any_of(
        llvm::seq(count), [&](size_t index) { return !lhs.getRing(index); });
    bool endsInStep = hasPrologue || format.isFP8();

    auto emitStep = [&](const Expr &step, SmallVector<Value> state) {
      Expr k = step * schedule.depth;
      queue.fill({{grid.getFirstRow(), k},
                  {k, grid.getFirstColumn(), schedule.cluster > 1}});
      Value slot = queue.take();
      SmallVector<Value> left;
      if (hasPrologue) {
        Expr across = getDepth(step, 1);
        lhs.staged.place(getLhsFrame(across), isInside(across));
        left = lhs.staged.read({0, 0}, lhsShape, slot);
      }
      SmallVector<Value> totals = state;
      for (size_t index = 0; index < count; ++index)
        state[index] =
            startDot(b, hasPrologue ? left[index] : lhs.getRing(index),
                     hasPrologue ? Value() : slot, rhs.getRing(index), slot,
                     format.isFP8() ? Value() : state[index], format);
      if (endsInStep) {
        state = awaitDots(b, state, 0);
        queue.giveBack(slot);
      } else {
        awaitDots(b, {}, count);
        queue.giveBack(std::exchange(state.back(), slot),
                       /*unlessNegative=*/true);
      }
      if (format.isFP8())
        for (auto [sum, total] : llvm::zip_equal(state, totals))
          sum = arith::AddFOp::create(b, total, sum);
      return state;
    };

    SmallVector<Value> state = getZeros(count);
    if (endsInStep)
      return emitSteps(state, emitStep);
    state.push_back(b.createScalar(-1));
    state = emitSteps(state, emitStep);
    Value lastSlot = state.pop_back_val();
    state = awaitDots(b, state, 0);
    queue.giveBack(lastSlot, /*unlessNegative=*/true);
    return state;
  }

private:
  SmallVector<Value> getZeros(size_t tiles) {
    return SmallVector<Value>(
        tiles, b.createZeros(shape, region.getFormat().getSumType()));
  }

  /// The depth that `axis` of an operand's tile covers in `step`.
  Expr getDepth(const Expr &step, unsigned axis) const {
    return step * schedule.depth + Expr::variable(axis, schedule.depth);
  }

  Expr isInside(const Expr &k) const {
    return region.depth.isMultipleOf(schedule.depth) ? 0 : region.depth - 1 - k;
  }

  TileFrame getLhsFrame(const Expr &k) const {
    return grid.getFrame(lhsShape, grid.getRow(), std::nullopt, k);
  }

  SmallVector<Value> emitSteps(ValueRange initial,
                               KernelBuilder::LoopBody emitStep) {
    Expr steps = ceilDiv(region.depth, schedule.depth);
    Expr each = ceilDiv(steps, schedule.split), first = grid.getShare() * each;
    return b.createLoop(first, min(first + each, steps), steps, initial,
                        emitStep);
  }

  KernelBuilder &b;
  const FusedRegion &region;
  const Schedule &schedule;
  const Grid &grid;
  Coordinate shape, lhsShape, rhsShape;
  size_t count;
};
} // namespace

SmallVector<Value> tilefuse::emitContraction(KernelBuilder &b,
                                             const FusedRegion &region,
                                             const Schedule &schedule,
                                             const Grid &grid) {
  if (!region.usesTensorCores())
    return emitIntegerLoop(b, region, {schedule.rows, schedule.columns}, grid);
  ContractionLoop loop(b, region, schedule, grid);
  return schedule.usesTma ? loop.emitForWarpgroups() : loop.emitForWarps();
}
