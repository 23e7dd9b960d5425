//===- MeetMemoryBudget.cpp - Recomputes until the workspace fits ---------===//
//
// Each round finds the launch at which most bytes are live. Of the values that
// only wait there, it drops the one that frees most for the time that computing
// it again takes. The rounds do not depend on the budget, so the least that
// they ever reach is a budget that can be met.
//
//===----------------------------------------------------------------------===//

#include "../Fusion/FusionPlan.h"
#include "../PassDevice.h"
#include "Liveness.h"
#include "RegionSlice.h"
#include "tilefuse/Dialect/Graph/Analysis/Extremes.h"
#include "tilefuse/Dialect/Graph/Analysis/Recomputed.h"
#include "tilefuse/Dialect/Graph/Transforms/Passes.h"

namespace tilefuse::graph {
#define GEN_PASS_DEF_MEETMEMORYBUDGET
#include "tilefuse/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace tilefuse::graph

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

namespace {
/// A way to do without one value between two of its uses.
struct Replay {
  Value dropped;
  /// The launch before which it is computed again.
  size_t step;
  /// Each comes after those that it reads, so the value's own is last.
  SmallVector<RegionSlice, 1> slices = {};
  /// The values that have to live on for the slices.
  SetVector<Value> prolonged = {};
};

/// By the bytes that each frees for a clock of its time, the most first.
using Replays = std::multimap<double, Replay, std::greater<>>;

class ReplayFinder {
public:
  ReplayFinder(const Liveness &liveness, const Device &device)
      : liveness(liveness), device(device), peak(liveness.findPeak().step) {}

  Replays run() {
    Replays replays;
    for (Value value : liveness.getWaitingValues(peak))
      for (bool goesDeep : {false, true}) {
        Replay replay{value, liveness.findNextUse(value, peak)};
        if (!addSlices(replay, value, goesDeep) || !canRedirect(replay))
          continue;
        double gain = rate(replay);
        if (gain > 0 && (!goesDeep || replay.slices.size() > 1))
          replays.emplace(gain, std::move(replay));
      }
    return replays;
  }

private:
  /// With `goesDeep`, what is dead at the peak is computed again too. Without,
  /// it is kept for longer.
  bool addSlices(Replay &replay, Value value, bool goesDeep, int depth = 0) {
    constexpr int mostSlices = 24;
    auto isLive = [&](Value other) {
      return other != replay.dropped && liveness.lastsUntil(other, peak);
    };
    auto isComputed = [&](Value other) {
      return llvm::any_of(replay.slices, [&](const RegionSlice &slice) {
        return slice.getResult() == other;
      });
    };
    std::optional<RegionSlice> slice = RegionSlice::of(value, isLive);
    if (!slice || depth + std::ssize(replay.slices) >= mostSlices)
      return false;
    for (Value input : slice->getInputs()) {
      if (liveness.isOverwritten(input))
        return false;
      if (isLive(input) || isComputed(input))
        continue;
      if (!goesDeep)
        replay.prolonged.insert(input);
      else if (!addSlices(replay, input, goesDeep, depth + 1))
        return false;
    }
    replay.slices.push_back(std::move(*slice));
    return true;
  }

  /// Another kernel may give other last bits, which a test for equality sees.
  bool canRedirect(const Replay &replay) const {
    return llvm::none_of(replay.dropped.getUsers(), [&](Operation *user) {
      return liveness.getStep(user) >= replay.step &&
             llvm::any_of(user->getRegion(0).front(),
                          [](Operation &op) { return hangsOnLastBits(&op); });
    });
  }

  double rate(const Replay &replay) const {
    int64_t freed = liveness.getBytes(replay.dropped);
    for (Value value : replay.prolonged)
      freed -= liveness.getBytes(value);
    double clocks = 0;
    for (const RegionSlice &slice : replay.slices)
      clocks += slice.estimateClocks(device);
    return double(freed) / clocks;
  }

  const Liveness &liveness;
  const Device &device;
  size_t peak;
};
} // namespace

/// Applies the replay if it lowers the peak.
static bool tryReplay(const Replay &replay, Liveness &liveness) {
  Liveness::Peak before = liveness.findPeak();
  SmallVector<OpOperand *> uses;
  for (OpOperand &use : replay.dropped.getUses())
    if (liveness.getStep(use.getOwner()) >= replay.step)
      uses.push_back(&use);

  OpBuilder builder(liveness.getRegion(replay.step));
  IRMapping copies;
  SmallVector<FusionOp> added;
  for (const RegionSlice &slice : replay.slices)
    added.push_back(slice.build(builder, copies));
  auto copy = cast<OpResult>(copies.lookup(replay.dropped));
  for (OpOperand *use : uses)
    use->set(copy);
  liveness.update();
  if (liveness.findPeak().isBelow(before)) {
    Operation *end = added.back().getBody()->getTerminator();
    markRecomputed(end->getOperand(copy.getResultNumber()).getDefiningOp(),
                   recomputedForBudget);
    return true;
  }

  for (OpOperand *use : uses)
    use->set(replay.dropped);
  for (FusionOp fusion : llvm::reverse(added))
    fusion.erase();
  liveness.update();
  return false;
}

static bool lowerPeak(Liveness &liveness, const Device &device) {
  for (const auto &[gain, replay] : ReplayFinder(liveness, device).run())
    if (tryReplay(replay, liveness)) {
      for (size_t step = liveness.countSteps(); step-- > 0;)
        dropUnusedResults(liveness.getRegion(step));
      liveness.update();
      return true;
    }
  return false;
}

static LogicalResult meetBudget(func::FuncOp graph, int64_t budget,
                                const Device &device) {
  // Time would otherwise grow with the square of the model's depth.
  constexpr size_t mostGrowth = 8;
  auto refuse = [&] { return emitError(UnknownLoc::get(graph.getContext())); };
  std::set<std::string> symbols = getSymbols(graph);
  if (!symbols.empty())
    return refuse() << "a memory budget needs fixed sizes, but the dimension '"
                    << *symbols.begin() << "' is symbolic";
  for (Operation &op : graph.front().without_terminator())
    if (auto fusion = dyn_cast<FusionOp>(op);
        fusion ? !fusion.getSchedules() : !isa<ConstantOp>(op))
      return op.emitOpError("has no schedule; run fuse-ops and "
                            "schedule-fusions first");

  Liveness liveness(graph);
  size_t mostSteps = mostGrowth * liveness.countSteps();
  int64_t least = liveness.getWorkspaceBytes();
  while (least > budget && liveness.countSteps() < mostSteps &&
         lowerPeak(liveness, device))
    least = std::min(least, liveness.getWorkspaceBytes());
  if (least > budget)
    return refuse() << "the workspace cannot fit in " << budget
                    << " bytes: the least that recomputing reaches is " << least
                    << " bytes";
  return success();
}

namespace {
struct MeetMemoryBudget : graph::impl::MeetMemoryBudgetBase<MeetMemoryBudget> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Device> device = findDeviceFor(getOperation(), target);
    if (failed(device))
      return signalPassFailure();
    if (budget != 0 && (failed(verifyGraph(getOperation())) ||
                        failed(meetBudget(getOperation(), budget, *device))))
      signalPassFailure();
  }
};
} // namespace
