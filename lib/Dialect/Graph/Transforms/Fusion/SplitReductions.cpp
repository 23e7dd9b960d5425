//===- SplitReductions.cpp - Spreads long reductions over the GPU ---------===//
//
// A block owns its results, so a reduction with few results leaves most of the
// GPU idle. Cutting its length into shares makes more results, and a second
// kernel combines them in a fixed order, which atomics would not.
//
//===----------------------------------------------------------------------===//

#include "../PassDevice.h"
#include "../Rewriting.h"
#include "tilefuse/Dialect/Graph/Analysis/Indexing.h"
#include "tilefuse/Dialect/Graph/Transforms/Passes.h"
#include "tilefuse/Target/Device.h"
#include "llvm/ADT/SetVector.h"

namespace tilefuse::graph {
#define GEN_PASS_DEF_SPLITREDUCTIONS
#include "tilefuse/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace tilefuse::graph

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

/// One kernel holds a row this long on chip, and reads it once.
static constexpr int64_t longestResidentRow = 32768;
/// The adjacent results of one block, where the operand's last axis is kept.
static constexpr int64_t columnsPerBlock = 64;
/// A symbolic length is judged as if it were this long.
static constexpr int64_t assumedLength = 1 << 18;
/// How much faster a split must look where the estimate leaves costs out.
static constexpr double clearGain = 2;

namespace {
/// A reduction seen as [outer, length, inner].
struct Geometry {
  /// The order of the operand's axes that gives that shape.
  SmallVector<int64_t> order;
  Expr outer = 1, length, inner = 1;
};

/// `shares * chunk` is at least the length.
struct Split {
  int64_t shares;
  Expr chunk;
};
} // namespace

static Geometry getGeometry(ReduceOp op) {
  Shape shape = getShape(op.getOperand());
  // The axes after the last long reduced one stay last, so reads coalesce.
  int64_t firstInner = 0;
  for (int64_t axis : op.getAxes())
    if (shape[axis] != 1)
      firstInner = axis + 1;
  Geometry geometry;
  geometry.length = op.getLength();
  SmallVector<int64_t> later;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (axis >= firstInner) {
      geometry.inner = geometry.inner * shape[axis];
      later.push_back(axis);
    } else if (llvm::is_contained(op.getAxes(), axis)) {
      later.push_back(axis);
    } else {
      geometry.outer = geometry.outer * shape[axis];
      geometry.order.push_back(axis);
    }
  }
  llvm::append_range(geometry.order, later);
  return geometry;
}

//===----------------------------------------------------------------------===//
// Deciding
//===----------------------------------------------------------------------===//

/// Whether the result, or a function of it, is spread over the operand again,
/// as in softmax and the norms.
static bool isBroadcastBack(ReduceOp op) {
  Expr elements = product(getShape(op.getOperand()));
  llvm::SetVector<Operation *> reached(op->user_begin(), op->user_end());
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *user = reached[next];
    if (isa<BroadcastOp>(user) &&
        product(getShape(user->getResult(0))) == elements)
      return true;
    if (isElementwise(user))
      reached.insert(user->user_begin(), user->user_end());
  }
  return false;
}

/// The bytes that are read for each element once the producers are fused. It is
/// the same for softmax's two reductions, so both are split or neither is.
static int64_t getBytesPerElement(ReduceOp op) {
  llvm::SetVector<Value> reached;
  reached.insert(op.getOperand());
  int64_t bytes = 0;
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *producer = reached[next].getDefiningOp();
    if (isa_and_present<BroadcastOp, IotaOp, SizeOp>(producer) ||
        getSplatValue(reached[next]))
      continue;
    if (isElementwise(producer) && !isa<ConcatOp>(producer))
      reached.insert(producer->operand_begin(), producer->operand_end());
    else
      bytes += getElementBytes(getElementType(reached[next]));
  }
  // Elements that are computed from nothing take time too.
  return bytes != 0 ? bytes : int64_t(sizeof(float));
}

static double estimateClocks(const Device &device, double bytes,
                             int64_t blocks) {
  double busy = double(std::min(blocks, device.multiprocessors));
  return bytes / std::min(busy * Device::cacheBytesPerClock,
                          device.memoryBytesPerClock);
}

/// Cuts `length` into at most `most` shares, and no fewer than half of that.
static Split cutLength(const Expr &length, int64_t most, bool isColumn) {
  // A chunk of a row starts on a whole vector, and at best on a whole warp's.
  int64_t granule = isColumn ? 8 : 256, leastGranule = isColumn ? 1 : 8;
  Expr chunk = ceilDiv(length, most * granule) * granule;
  if (!length.isConstant())
    return {most, chunk};
  int64_t total = length.getOffset();
  for (int64_t multiple : {granule, leastGranule})
    for (int64_t shares = most; shares > most / 2; --shares)
      if (total % (shares * multiple) == 0)
        return {shares, total / shares};
  return {llvm::divideCeilSigned(total, chunk.getOffset()), chunk};
}

static std::optional<Split> chooseSplit(ReduceOp op, const Device &device) {
  Geometry geometry = getGeometry(op);
  std::optional<int64_t> results =
      (geometry.outer * geometry.inner).asConstant();
  if (!results || *results == 0)
    return std::nullopt;
  bool isStatic = geometry.length.isConstant(), isSpread = isBroadcastBack(op);
  int64_t length = geometry.length.getRange().hi;
  if (!isStatic)
    length = std::min(length, assumedLength);
  if (isSpread && (!isStatic || length <= longestResidentRow))
    return std::nullopt;

  bool isColumn = geometry.inner != 1;
  auto countBlocks = [&](int64_t shares) {
    return shares * (isColumn
                         ? llvm::divideCeilSigned(*results, columnsPerBlock)
                         : *results);
  };
  // Two blocks for each multiprocessor, unless threads would then lack work.
  int64_t leastChunk = isColumn ? 64 : 2048;
  int64_t most = std::min(2 * device.multiprocessors / countBlocks(1),
                          length / leastChunk);
  if (most < 2)
    return std::nullopt;
  Split split = cutLength(geometry.length, most, isColumn);

  double bytes = double(*results) * double(length * getBytesPerElement(op));
  double partialBytes = double(*results * split.shares * sizeof(float));
  double whole = estimateClocks(device, bytes, countBlocks(1));
  double shared = estimateClocks(device, bytes, countBlocks(split.shares)) +
                  Device::launchClocks +
                  estimateClocks(device, partialBytes, countBlocks(1));
  if (whole <= shared * (isSpread || !isStatic ? clearGain : 1))
    return std::nullopt;
  return split;
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

static void applySplit(ReduceOp op, const Split &split) {
  OpBuilder builder(op);
  Location loc = op.getLoc();
  Geometry geometry = getGeometry(op);
  auto around = [&](ArrayRef<Expr> middle) {
    Shape shape{geometry.outer};
    llvm::append_range(shape, middle);
    if (geometry.inner != 1)
      shape.push_back(geometry.inner);
    return shape;
  };
  auto castTo = [&](Value x, Type element) {
    return builder.createOrFold<CastOp>(loc,
                                        getTensorType(getShape(x), element), x);
  };
  Type type = getElementType(op);
  Type wide = isa<FloatType>(type) ? builder.getF32Type() : type;
  auto reduce = [&](Value x, int64_t axis, ArrayRef<Expr> middle) -> Value {
    return ReduceOp::create(builder, loc, getTensorType(around(middle), wide),
                            op.getCombiner(), x, ArrayRef(axis));
  };

  Shape from = getShape(op.getOperand()), ordered;
  for (int64_t axis : geometry.order)
    ordered.push_back(from[axis]);
  Value x = builder.createOrFold<TransposeOp>(loc, getTensorType(ordered, wide),
                                              castTo(op.getOperand(), wide),
                                              geometry.order);
  Expr padded = split.chunk * split.shares;
  if (padded != geometry.length) {
    x = changeShape<ReshapeOp>(builder, loc, x, around(geometry.length));
    Value padding = createSplat(
        builder, loc, getIdentityValue(op.getCombiner(), getHostType(wide)),
        wide, around(padded - geometry.length));
    x = ConcatOp::create(builder, loc, getTensorType(around(padded), wide),
                         ValueRange{x, padding}, 1);
  }
  x = changeShape<ReshapeOp>(builder, loc, x,
                             around({split.shares, split.chunk}));
  Value total = reduce(reduce(x, 2, {split.shares, 1}), 1, {1, 1});
  op.replaceAllUsesWith(
      changeShape<ReshapeOp>(builder, loc, castTo(total, type), getShape(op)));
  op.erase();
}

namespace {
struct SplitReductions : graph::impl::SplitReductionsBase<SplitReductions> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Device> device = findDeviceFor(getOperation(), target);
    if (failed(device))
      return signalPassFailure();
    SmallVector<std::pair<ReduceOp, Split>> splits;
    for (ReduceOp op : getOperation().getOps<ReduceOp>())
      if (std::optional<Split> split = chooseSplit(op, *device))
        splits.emplace_back(op, *split);
    for (const auto &[op, split] : splits)
      applySplit(op, split);
  }
};
} // namespace
