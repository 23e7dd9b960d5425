//===- Epilogues.cpp - What joins each anchor -----------------------------===//
//
// One forward sweep. Anchors start groups, numbered in order, and each value's
// level is the last group that it depends on. An op can join only the group of
// its own level, so its other operands are ready earlier and no cycle can form.
//
//===----------------------------------------------------------------------===//

#include "FusionPlan.h"
#include "tilefuse/Dialect/Graph/Analysis/Region.h"
#include "tilefuse/Dialect/Graph/IR/Semantics.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

namespace {
class EpilogueFinder {
public:
  explicit EpilogueFinder(bool fuses) : fuses(fuses) {}

  Epilogues run(Block &graph, StreamedOps scores, DenseSet<Value> cuts) {
    found.cuts = std::move(cuts);
    found.scores = std::move(scores);
    for (Operation &op : graph.without_terminator()) {
      int level = getLastLevel(op.getOperands());
      if (auto reduce = dyn_cast<ReduceOp>(op))
        level = addReduction(reduce, level);
      else if (Operation *first = found.scores.partners.lookup(&op))
        level = joinPartner(op.getResult(0), first);
      else if (isa<SoftmaxStatisticOp>(op))
        level = tryToJoin(&op, level);
      else if (startsGroup(&op) && !found.scores.ops.contains(&op))
        level = startGroup(&op, level);
      else if (fuses && level != noLevel && !found.scores.ops.contains(&op))
        level = tryToJoin(&op, level);
      for (Value result : op.getResults())
        levels[result] = level;
      if (readsOnlyRepeats(&op))
        repeats.insert(op.getResult(0));
    }
    for (Operation &op : llvm::reverse(graph.without_terminator()))
      if (isBetterLeftToReaders(&op))
        found.members.erase(op.getResult(0));
    return std::move(found);
  }

private:
  static constexpr int noLevel = -1;

  struct Group {
    SmallVector<MatmulOp, 2> matmuls;
    SmallVector<Value> members;
    /// The level of the last value that it reads from memory.
    int inputLevel = noLevel;
    std::optional<ReductionDomain> reduction;
    unsigned reductions = 0;
    /// Of the one swap of columns that it may have.
    uint64_t swapDistance = 0;
  };

  static bool startsGroup(Operation *op) {
    return isAnchor(op) || isa<FusionOp>(op);
  }

  int joinPartner(Value second, Operation *first) {
    int group = levels.lookup(first->getResult(0));
    addMember(group, second, {getIdentityIndex(getShape(second)), {}});
    return group;
  }

  int getLastLevel(auto &&values) const {
    int level = noLevel;
    for (Value value : values)
      level = std::max(level, levels.lookup_or(value, noLevel));
    return level;
  }

  const Placement *getPlacementIn(int group, Value value) const {
    auto member = found.members.find(value);
    bool isIn =
        member != found.members.end() && int(member->second.group) == group;
    return isIn ? &member->second.placement : nullptr;
  }

  void addMember(int group, Value value, Placement placement) {
    found.members[value] = {unsigned(group), std::move(placement)};
    groups[group].members.push_back(value);
    levels[value] = group;
  }

  int startGroup(Operation *op, int inputLevel) {
    int group = int(groups.size());
    groups.emplace_back().inputLevel = inputLevel;
    found.reasons.emplace_back();
    if (isa<FusionOp>(op))
      return group;
    for (Value operand : op->getOperands())
      if (found.members.contains(operand))
        refuse(levels[operand], op,
               "needs whole rows or columns of the result");
    if (auto matmul = dyn_cast<MatmulOp>(op))
      groups.back().matmuls.push_back(matmul);
    if (!isa<ReduceOp>(op))
      addMember(group, op->getResult(0),
                {getIdentityIndex(getShape(op->getResult(0))), {}});
    return group;
  }

  /// A reduction joins one whose rows it continues, as a variance does a mean,
  /// or a recent one with the same rows, as a sum of squares does a sum.
  int addReduction(ReduceOp reduce, int level) {
    constexpr unsigned mostReductions = 8;
    auto tryToAdd = [&](int group, const Placement &source) {
      std::optional<Placement> placement =
          groups[group].reduction->place(reduce, source);
      if (!placement || groups[group].reductions == mostReductions)
        return false;
      ++groups[group].reductions;
      addMember(group, reduce, *placement);
      return true;
    };
    const Placement *placement = getWholeIn(level, reduce.getOperand());
    if (fuses && placement && groups[level].reduction &&
        tryToAdd(level, *placement))
      return level;

    // A backward part takes turns between sums of rows and sums of columns.
    constexpr int mostCandidates = 3;
    int group = int(groups.size()) - 1;
    int before = std::max(level, group - mostCandidates);
    while (group > before && (!groups[group].reduction ||
                              !groups[group].reduction->isDomainOf(reduce) ||
                              groups[group].reductions == mostReductions))
      --group;
    if (!fuses || group == before) {
      group = startGroup(reduce, level);
      groups[group].reduction = ReductionDomain::of(reduce);
    }
    tryToAdd(group, {groups[group].reduction->operandIndex, {}});
    return group;
  }

  int refuse(int group, Operation *op, StringRef why) {
    if (found.reasons[group].empty())
      found.reasons[group] = (op->getName().stripDialect() + " " + why).str();
    return group;
  }

  /// Nothing follows an append, since the kernel has only a part of it, or a
  /// cut.
  const Placement *getWholeIn(int group, Value value) const {
    return value.getDefiningOp<AppendOp>() || found.cuts.contains(value)
               ? nullptr
               : getPlacementIn(group, value);
  }

  /// Places the ops that only a float matmul's epilogue takes.
  std::optional<Placement> placeAmongColumns(Operation *op, int group) {
    Group &joined = groups[group];
    if (joined.matmuls.empty() ||
        !isa<FloatType>(getElementType(joined.matmuls.front())))
      return std::nullopt;
    if (auto concat = dyn_cast<ConcatOp>(op))
      return placeConcat(concat,
                         [&](Value piece) { return getWholeIn(group, piece); });
    auto swap = dyn_cast<SwapOp>(op);
    const Placement *operand =
        swap ? getWholeIn(group, swap.getOperand()) : nullptr;
    if (!operand ||
        !swapsColumns(swap, *operand, getShape(joined.matmuls.front())) ||
        !llvm::is_contained({uint64_t(0), swap.getDistance()},
                            joined.swapDistance))
      return std::nullopt;
    joined.swapDistance = swap.getDistance();
    return *operand;
  }

  /// Returns the level of the op's result.
  int tryToJoin(Operation *op, int group) {
    if (std::optional<Placement> placement = placeAmongColumns(op, group)) {
      addMember(group, op->getResult(0), *placement);
      return group;
    }
    if (auto append = dyn_cast<AppendOp>(op);
        append && getLastLevel(ValueRange(append.getBase())) == group)
      return refuse(group, op, "must wait for the piece before its own");
    std::optional<Placement> source;
    SmallVector<Value> others;
    bool readsStored = false;
    for (Value operand : op->getOperands()) {
      const Placement *placement = getWholeIn(group, operand);
      if (!placement) {
        others.push_back(operand);
        readsStored |= levels.lookup_or(operand, noLevel) == group;
      } else if (source && *source != *placement) {
        return refuse(group, op, "combines different elements of the result");
      } else {
        source = *placement;
      }
    }
    if (!source || readsStored)
      return group;
    const std::optional<ReductionDomain> &reduction = groups[group].reduction;
    std::optional<Placement> placement =
        reduction ? reduction->place(op, *source) : placeResult(op, *source);
    if (!placement)
      return refuse(group, op, "has elements that no single sum gives");
    if (placement->getComplexity() > mostIndexComplexity)
      return refuse(group, op, "makes the index too long");

    int sibling = getLastLevel(others);
    if (!isa<AppendOp>(op) && canMerge(sibling, group, others, *source)) {
      merge(sibling, group);
      llvm::erase_if(
          others, [&](Value other) { return getPlacementIn(sibling, other); });
      group = sibling;
    }
    groups[group].inputLevel =
        std::max(groups[group].inputLevel, getLastLevel(others));
    addMember(group, op->getResult(0), *placement);
    return group;
  }

  /// Two products of one operand that meet element by element, as in a gated
  /// feed-forward block, share a kernel: it reads that operand once and stores
  /// neither product. More would leave each too few registers.
  bool canMerge(int earlier, int later, ArrayRef<Value> operands,
                const Placement &meeting) const {
    if (earlier == noLevel || groups[later].inputLevel >= earlier ||
        groups[earlier].matmuls.size() != 1 ||
        groups[later].matmuls.size() != 1 || groups[later].swapDistance != 0)
      return false;
    MatmulOp first = groups[earlier].matmuls.front();
    MatmulOp second = groups[later].matmuls.front();
    return canShareLoop(first, second) &&
           (first.getLhs() == second.getLhs() ||
            first.getRhs() == second.getRhs()) &&
           llvm::all_of(operands, [&](Value operand) {
             const Placement *placement = getWholeIn(earlier, operand);
             return placement ? *placement == meeting
                              : levels.lookup_or(operand, noLevel) < earlier;
           });
  }

  void merge(int earlier, int later) {
    Group absorbed = std::exchange(groups[later], Group());
    llvm::append_range(groups[earlier].matmuls, absorbed.matmuls);
    groups[earlier].inputLevel =
        std::max(groups[earlier].inputLevel, absorbed.inputLevel);
    for (Value member : absorbed.members)
      addMember(earlier, member, found.members[member].placement);
  }

  /// Whether the value, or what it only rearranges, has several uses.
  static bool isSharedBehindViews(Value value) {
    while (value.hasOneUse() &&
           isa_and_present<ReshapeOp, TransposeOp>(value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    return !value.hasOneUse();
  }

  /// Whether the op's result is larger than all that it is made from, as a
  /// comparison of a column with a row is.
  bool readsOnlyRepeats(Operation *op) const {
    if (isa<BroadcastOp>(op))
      return !isBijective(op);
    return op->hasTrait<Pointwise>() &&
           llvm::all_of(op->getOperands(), [&](Value operand) {
             return repeats.contains(operand) || getSplatValue(operand);
           });
  }

  /// As the heads of a projection are, if training saves it.
  static bool isViewOfOutput(Value value) {
    while (isa_and_present<ReshapeOp, SliceOp, TransposeOp>(
        value.getDefiningOp())) {
      value = value.getDefiningOp()->getOperand(0);
      if (isGraphOutput(value))
        return true;
    }
    return false;
  }

  /// An op at the end of an epilogue that would only add to the bytes stored.
  bool isBetterLeftToReaders(Operation *op) const {
    if (startsGroup(op) || isa<SoftmaxStatisticOp>(op))
      return false;
    Value result = op->getResult(0);
    auto member = found.members.find(result);
    if (member == found.members.end() || mustBeStored(result))
      return false;
    auto isInGroup = [&](Operation *user) {
      return user->getNumResults() == 1 &&
             getPlacementIn(int(member->second.group), user->getResult(0));
    };
    if (llvm::any_of(result.getUsers(), isInGroup))
      return false;
    if (repeats.contains(result))
      return true;
    Value operand = op->getOperand(0);
    if (isa<CastOp>(op))
      return getElementBytes(getElementType(result)) >
             getElementBytes(getElementType(operand));
    if (op->hasTrait<View>())
      return isSharedBehindViews(operand) || isa<BroadcastOp>(op) ||
             isViewOfOutput(result);
    // A reduction can redo a cheap op on a value that is stored anyway.
    auto isStoredAnyway = [&](Value value) {
      return found.members.contains(value) &&
             !llvm::all_of(value.getUsers(), isInGroup);
    };
    return getElementCost(op) == 1 &&
           llvm::all_of(result.getUsers(), llvm::IsaPred<ReduceOp>) &&
           llvm::all_of(op->getOperands(), isStoredAnyway);
  }

  bool fuses;
  Epilogues found;
  std::vector<Group> groups;
  DenseMap<Value, int> levels;
  DenseSet<Value> repeats;
};
} // namespace

Epilogues graph::findEpilogues(Block &graph, StreamedOps scores, bool fuses,
                               DenseSet<Value> cuts) {
  return EpilogueFinder(fuses).run(graph, std::move(scores), std::move(cuts));
}
