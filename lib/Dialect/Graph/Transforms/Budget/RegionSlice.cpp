//===- RegionSlice.cpp - The part of a region that gives a result ---------===//

#include "RegionSlice.h"

#include "../Fusion/FusionPlan.h"
#include "tilefuse/Dialect/Graph/Analysis/Extremes.h"
#include "tilefuse/Dialect/Graph/Analysis/Schedule.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

//===----------------------------------------------------------------------===//
// Dropping results
//===----------------------------------------------------------------------===//

/// True of an anchor, a statistic of attention, and an append.
static bool needsOwnSchedule(Operation *op) {
  return op->getNumOperands() > 0 && !isElementwise(op) &&
         !isa<GatherOp, YieldOp>(op);
}

/// Returns a copy, just before the region, that has only the `kept` results.
static FusionOp copyWithResults(FusionOp fusion, ArrayRef<OpResult> kept) {
  OpBuilder builder(fusion);
  SmallVector<Value> outer(kept.begin(), kept.end()), yielded;
  auto copy = FusionOp::create(
      builder, fusion.getLoc(), ValueRange(outer).getTypes(),
      fusion.getInputs(), fusion.getSchedulesAttr(), fusion.getReasonAttr());
  IRMapping mapping;
  fusion.getRegion().cloneInto(&copy.getRegion(), mapping);
  Block &body = *copy.getBody();
  for (OpResult result : kept)
    yielded.push_back(body.back().getOperand(result.getResultNumber()));
  body.back().setOperands(yielded);
  for (Operation &op :
       llvm::make_early_inc_range(llvm::drop_begin(llvm::reverse(body))))
    if (op.use_empty())
      op.erase();
  llvm::BitVector unused;
  for (Value argument : body.getArguments())
    unused.push_back(argument.use_empty());
  copy->eraseOperands(unused);
  body.eraseArguments(unused);
  return copy;
}

/// Removes the schedules of a copy that is left with only elementwise work.
static bool adaptSchedules(FusionOp copy, FusionOp original) {
  // A copy that no kernel can compute is only a reason to keep the original.
  ScopedDiagnosticHandler silence(copy.getContext(), [](Diagnostic &) {});
  FailureOr<FusedRegion> region = FusedRegion::analyze(copy);
  FailureOr<FusedRegion> whole = FusedRegion::analyze(original);
  if (failed(region) || failed(whole))
    return false;
  if (llvm::none_of(llvm::make_pointer_range(*copy.getBody()),
                    needsOwnSchedule)) {
    copy.removeSchedulesAttr();
    return true;
  }
  auto serves = [&](ScheduleAttr variant) {
    return Schedule::from(variant).findMisfitOrObstacle(*region).empty();
  };
  return region->domain == whole->domain &&
         region->getRowAxes() == whole->getRowAxes() &&
         llvm::all_of(copy.getSchedulesAttr().getAsRange<ScheduleAttr>(),
                      serves);
}

/// Returns the region that takes this one's place.
static FusionOp keepResults(FusionOp fusion, ArrayRef<OpResult> kept) {
  if (kept.size() == fusion.getNumResults())
    return fusion;
  FusionOp copy = copyWithResults(fusion, kept);
  if (!adaptSchedules(copy, fusion)) {
    copy.erase();
    return fusion;
  }
  for (auto [before, after] : llvm::zip_equal(kept, copy.getResults()))
    Value(before).replaceAllUsesWith(after);
  fusion.erase();
  return copy;
}

void graph::dropUnusedResults(FusionOp fusion) {
  if (fusion->use_empty())
    return fusion.erase();
  keepResults(fusion, llvm::filter_to_vector(
                          fusion->getOpResults(),
                          [](OpResult result) { return !result.use_empty(); }));
}

//===----------------------------------------------------------------------===//
// Slices
//===----------------------------------------------------------------------===//

RegionSlice::RegionSlice(Value wanted, function_ref<bool(Value)> isKept)
    : result(cast<OpResult>(wanted)) {
  auto fusion = cast<FusionOp>(result.getOwner());
  Block &body = *fusion.getBody();
  DenseMap<Value, Value> outside;
  for (auto [inner, outer] :
       llvm::zip_equal(body.getArguments(), fusion.getInputs()))
    outside[inner] = outer;
  Value root = body.back().getOperand(result.getResultNumber());
  for (auto [inner, outer] :
       llvm::zip_equal(body.back().getOperands(), fusion.getResults()))
    if (inner != root && isKept(outer))
      outside[inner] = outer;

  DenseSet<Value> needed{root};
  for (Operation &op : llvm::reverse(body.without_terminator())) {
    if (!needed.contains(op.getResult(0)))
      continue;
    ops.push_back(&op);
    for (Value operand : op.getOperands())
      if (Value outer = outside.lookup(operand))
        inputs[operand] = outer;
      else
        needed.insert(operand);
  }
  std::reverse(ops.begin(), ops.end());
}

bool RegionSlice::isElementwise() const {
  return llvm::none_of(ops, needsOwnSchedule);
}

std::optional<RegionSlice> RegionSlice::of(Value result,
                                           function_ref<bool(Value)> isKept) {
  auto fusion = result.getDefiningOp<FusionOp>();
  if (!fusion || !fusion.getOps<AppendOp>().empty())
    return std::nullopt;
  RegionSlice slice(result, isKept);
  if (!slice.isElementwise() || llvm::any_of(slice.ops, hangsOnLastBits))
    slice = RegionSlice(result, [](Value) { return false; });
  if (slice.ops.empty() ||
      (slice.isElementwise() && llvm::any_of(slice.ops, hangsOnLastBits)))
    return std::nullopt;
  return slice;
}

SmallVector<Value> RegionSlice::getInputs() const {
  // A copy with an anchor may have to be the whole region.
  if (!isElementwise())
    return llvm::to_vector_of<Value>(result.getOwner()->getOperands());
  return llvm::to_vector(llvm::make_second_range(inputs));
}

static double countElements(Value value) {
  return double(product(getShape(value)).getOffset());
}

double RegionSlice::estimateClocks(const Device &device) const {
  auto countBytes = [](Value value) {
    return countElements(value) *
           double(getElementBytes(getElementType(value)));
  };
  double bytes = countBytes(result), clocks = 0;
  for (Value input : llvm::make_second_range(inputs))
    bytes += countBytes(input);
  for (Operation *op : ops) {
    double elements = countElements(op->getResult(0));
    clocks +=
        elements * double(getElementCost(op)) / Device::operationsPerClock;
    if (!isa<MatmulOp, AttentionOp, ChainedMatmulOp>(op))
      continue;
    // An f32 product is three TF32 ones, each at half the rate.
    double depth = double(getShape(op->getOperand(0)).back().getOffset());
    double slowdown = getElementType(op->getOperand(1)).isF32() ? 6 : 1;
    clocks +=
        2 * elements * depth * slowdown /
        std::max(device.tensorFlopsPerClock, device.warpgroupFlopsPerClock);
  }
  return Device::launchClocks +
         std::max(clocks / double(device.multiprocessors),
                  bytes / device.memoryBytesPerClock);
}

FusionOp RegionSlice::build(OpBuilder &builder, IRMapping &copies) const {
  auto original = cast<FusionOp>(result.getOwner());
  auto operands = llvm::map_to_vector(
      getInputs(), [&](Value input) { return copies.lookupOrDefault(input); });
  if (!isElementwise()) {
    auto whole = cast<FusionOp>(builder.clone(*original));
    whole->setOperands(operands);
    unsigned number = result.getResultNumber();
    FusionOp copy = keepResults(whole, whole->getOpResult(number));
    copies.map(result, copy.getResult(copy.getNumResults() == 1 ? 0 : number));
    return copy;
  }

  OpBuilder::InsertionGuard guard(builder);
  auto copy = FusionOp::create(builder, original.getLoc(), result.getType(),
                               operands, ArrayAttr(), original.getReasonAttr());
  Block *body = builder.createBlock(&copy.getRegion());
  IRMapping inner;
  for (Value input : llvm::make_first_range(inputs))
    inner.map(input, body->addArgument(input.getType(), input.getLoc()));
  for (Operation *op : ops)
    builder.clone(*op, inner);
  YieldOp::create(builder, copy.getLoc(), body->back().getResults());
  copies.map(result, copy.getResult(0));
  return copy;
}
