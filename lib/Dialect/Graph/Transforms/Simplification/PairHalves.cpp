//===- PairHalves.cpp - From a concat of halves to a swap -----------------===//
//
// See x as runs of 2c elements. Each piece of the concat has c elements of each
// run, and is pointwise in x's first halves, its second halves and other
// values. On the whole of x, a piece's own half is x itself and the other is
// swap(x), so the concat becomes a choice between the two pieces' formulas.
// Halves are found by the positions that they read, so any views may spell
// them.
//
//===----------------------------------------------------------------------===//

#include "../Rewriting.h"
#include "tilefuse/Dialect/Graph/Analysis/Indexing.h"
#include "tilefuse/Dialect/Graph/Transforms/Passes.h"

namespace tilefuse::graph {
#define GEN_PASS_DEF_PAIRHALVES
#include "tilefuse/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace tilefuse::graph

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

/// Bounds each search, which keeps the pass linear.
static constexpr size_t mostOps = 64;

static bool isCutOrReordered(Operation *op) {
  return isa_and_present<SliceOp, ReshapeOp, TransposeOp>(op);
}

static bool followsFloatMatmul(Value value) {
  SetVector<Value> reached;
  reached.insert(value);
  for (size_t next = 0; next < std::min(reached.size(), mostOps); ++next) {
    Operation *op = reached[next].getDefiningOp();
    if (isa_and_present<MatmulOp>(op))
      return isa<FloatType>(getElementType(reached[next]));
    if (isCutOrReordered(op) || (op && op->hasTrait<Pointwise>()))
      reached.insert_range(op->getOperands());
  }
  return false;
}

namespace {
class HalfPairer {
public:
  HalfPairer(ConcatOp concat, int64_t half)
      : concat(concat), builder(concat), loc(concat.getLoc()), half(half),
        runs(getShape(concat.getPieces().front())) {
    runs.insert(runs.begin() + concat.getAxis(), 2);
  }

  void run() {
    bool crosses = false;
    for (auto [side, piece] : llvm::enumerate(concat.getPieces()))
      crosses |= (findHalves(piece, 0) & (side == 0 ? second : first)) != 0;
    if (!crosses)
      return;
    swapped = SwapOp::create(builder, loc, whole.getType(), whole, half);
    Type index = builder.getI32Type();
    Value side = IotaOp::create(builder, loc, getTensorType(runs, index),
                                concat.getAxis());
    Value isFirst = CompareOp::create(
        builder, loc, Predicate::Eq, reshapeToWhole(side),
        createSplat(builder, loc, {.integer = 0}, index, getShape(whole)));
    Value onFirst = widen(concat.getPieces().front(), first);
    Value onSecond = widen(concat.getPieces().back(), second);
    Value chosen = SelectOp::create(builder, loc, isFirst, onFirst, onSecond);
    concat.replaceAllUsesWith(
        changeShape<ReshapeOp>(builder, loc, chosen, getShape(concat)));
  }

private:
  /// Bits of a set of halves.
  static constexpr unsigned first = 1, second = 2;

  /// Returns which half of `whole` the value is, if either. The first that is
  /// found decides what `whole` is.
  unsigned matchHalf(Value value) {
    Shape shape = getShape(value);
    Placement read{getIdentityIndex(shape), {}};
    Expr position = linearize(read.index, shape);
    while (product(getShape(value)) != product(runs)) {
      if (!isCutOrReordered(value.getDefiningOp()))
        return 0;
      OperandRead next = getOperandReads(value.getDefiningOp(), read).front();
      value = next.value;
      read = next.placement;
    }
    Expr offset = linearize(read.index, getShape(value)) -
                  floorDiv(position, half) * (2 * half) - mod(position, half);
    while (auto reshape = value.getDefiningOp<ReshapeOp>()) {
      if (!hasWholeRuns(reshape.getOperand()))
        break;
      value = reshape.getOperand();
    }
    if ((offset != 0 && offset != half) ||
        (whole ? value != whole
               : !hasWholeRuns(value) || !followsFloatMatmul(value)))
      return 0;
    whole = value;
    return offset == 0 ? first : second;
  }

  bool hasWholeRuns(Value value) const {
    Shape shape = getShape(value);
    int64_t size = shape.empty() ? 0 : shape.back().asConstant().value_or(0);
    return size != 0 && size % (2 * half) == 0;
  }

  /// Returns the halves that the value is pointwise in.
  unsigned findHalves(Value value, size_t depth) {
    if (auto known = uses.find(value); known != uses.end())
      return known->second.halves;
    Use use{matchHalf(value), /*isHalf=*/true};
    Operation *op = value.getDefiningOp();
    if (use.halves == 0 && op && depth + uses.size() < mostOps &&
        (op->hasTrait<Pointwise>() || isa<ReshapeOp>(op))) {
      use.isHalf = false;
      for (Value operand : op->getOperands())
        use.halves |= findHalves(operand, depth + 1);
    }
    uses[value] = use;
    return use.halves;
  }

  Value reshapeToWhole(Value value) {
    return changeShape<ReshapeOp>(builder, loc, value, getShape(whole));
  }

  /// Gives a value as large as `whole`, with `value` in each half at `side`.
  Value widen(Value value, unsigned side) {
    if (Value known = widened.lookup({value, side}))
      return known;
    Value wide = createWide(value, side);
    widened[{value, side}] = wide;
    return wide;
  }

  Value createWide(Value value, unsigned side) {
    Use use = uses[value];
    if (use.halves == 0) {
      Shape single = runs;
      single[concat.getAxis()] = 1;
      return reshapeToWhole(changeShape<BroadcastOp>(
          builder, loc, changeShape<ReshapeOp>(builder, loc, value, single),
          runs));
    }
    if (use.isHalf)
      return use.halves == side ? whole : swapped;
    Operation *op = value.getDefiningOp();
    auto operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return widen(operand, side); });
    if (isa<ReshapeOp>(op))
      return operands.front();
    return recreate(builder, op, operands,
                    getTensorType(getShape(whole), getElementType(value)));
  }

  struct Use {
    unsigned halves = 0;
    bool isHalf = false;
  };

  ConcatOp concat;
  OpBuilder builder;
  Location loc;
  int64_t half;
  /// A piece's shape, with an axis for the side before the concat's.
  Shape runs;
  Value whole, swapped;
  DenseMap<Value, Use> uses;
  DenseMap<std::pair<Value, unsigned>, Value> widened;
};

struct PairHalves : graph::impl::PairHalvesBase<PairHalves> {
  void runOnOperation() override {
    for (ConcatOp concat : getOperation().getOps<ConcatOp>()) {
      ValueRange pieces = concat.getPieces();
      Shape shape = getShape(pieces.front());
      std::optional<int64_t> half =
          product(ArrayRef(shape).drop_front(concat.getAxis())).asConstant();
      if (pieces.size() == 2 && getShape(pieces.back()) == shape && half &&
          product(shape) != 0 && std::ssize(shape) < maxRank)
        HalfPairer(concat, *half).run();
    }
  }
};
} // namespace
