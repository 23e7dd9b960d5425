//===- Recompute.cpp - Which of an epilogue's values to keep --------------===//
//
// A backward part reads many steps of each forward formula: of GELU, its input,
// its erf and more. Storing them all costs more than storing the input and
// repeating the steps. The cheapest choice is a minimum cut, in which each
// value has two nodes:
//
//   source -(its op's time)-> computed -(its trip to memory)-> needed
//
// A value that is computed needs its operands, and the readers need theirs.
//
//===----------------------------------------------------------------------===//

#include "FusionPlan.h"
#include "MinCut.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"
#include "tilefuse/Dialect/Graph/Analysis/Extremes.h"
#include "tilefuse/Dialect/Graph/Analysis/Recomputed.h"
#include "tilefuse/Dialect/Graph/IR/Semantics.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

//===----------------------------------------------------------------------===//
// What must not be recomputed
//===----------------------------------------------------------------------===//

static bool copiesElements(Operation *op) {
  return op && (op->hasTrait<View>() ||
                (isa<CastOp>(op) && getElementType(op->getResult(0)).isF32()));
}

void graph::pinComparedValues(Block &graph, Epilogues &epilogues) {
  auto shareKernel = [&](CompareOp compare, ReduceOp extreme) {
    auto member = epilogues.members.find(compare);
    return member != epilogues.members.end() &&
           member->second.group == epilogues.members.at(extreme).group &&
           product(getShape(compare)) ==
               product(getShape(extreme.getOperand()));
  };
  SetVector<Value> compared;
  for (CompareOp compare : graph.getOps<CompareOp>())
    if (std::optional<ExtremeTest> test = matchExtremeTest(compare);
        test && !shareKernel(compare, test->extreme))
      compared.insert(test->compared);
  for (size_t next = 0; next < compared.size(); ++next) {
    Operation *op = compared[next].getDefiningOp();
    if (copiesElements(op))
      compared.insert_range(op->getOperands());
    else if (op && op->getNumOperands() > 0 &&
             !epilogues.scores.ops.contains(op))
      epilogues.pinned.insert(compared[next]);
  }
}

//===----------------------------------------------------------------------===//
// One epilogue
//===----------------------------------------------------------------------===//

double graph::countTypicalElements(Value value) {
  double count = 1;
  for (const Expr &size : getShape(value))
    count *= std::max(estimateSize(size), 1.0);
  return count;
}

/// For each copy, the cost of it and of the copies that lead on to its reader.
using ChainCosts = DenseMap<Operation *, int64_t>;

namespace {
class Recomputer {
public:
  /// `members` are the group's, in order.
  Recomputer(Epilogues &epilogues, ArrayRef<Value> members,
             ChainCosts &chainCosts, const Device &device)
      : epilogues(epilogues), chainCosts(chainCosts),
        members(llvm::from_range, members) {
    double operations =
        Device::operationsPerClock * double(device.multiprocessors);
    // Whole numbers keep the flows exact.
    operationsPerByte = std::round(operations / device.memoryBytesPerClock);
  }

  void run() {
    for (Value member : members)
      addReaders(member);
    for (size_t next = 0; next < nodes.size(); ++next)
      addCosts(nodes.begin()[next].first);
    cut.solve();

    llvm::sort(reads, [](OpOperand *a, OpOperand *b) {
      return a->getOwner() == b->getOwner()
                 ? a->getOperandNumber() < b->getOperandNumber()
                 : a->getOwner()->isBeforeInBlock(b->getOwner());
    });
    // Copies that two kernels shared could be stored after all.
    DenseMap<Operation *, IRMapping> copies;
    for (OpOperand *read : reads)
      if (isRecomputed(read->get()))
        redirect(*read, copies[findKernel(read->getOwner())]);
    for (Value member : llvm::reverse(members))
      if (member.use_empty() && isElementwise(member.getDefiningOp())) {
        epilogues.members.erase(member);
        member.getDefiningOp()->erase();
      }
  }

private:
  struct Nodes {
    unsigned computed, needed;
  };

  Nodes getNodes(Value value) {
    auto [entry, isNew] = nodes.try_emplace(value);
    if (isNew)
      entry->second = {cut.addNode(), cut.addNode()};
    return entry->second;
  }

  /// Whether the user, or what views of it lead to, takes the value as it lies
  /// in memory.
  bool readsMemory(Operation *user) const {
    SetVector<Operation *> users;
    users.insert(user);
    for (size_t next = 0; next < users.size(); ++next) {
      Operation *op = users[next];
      if (epilogues.scores.ops.contains(op) ||
          (!isElementwise(op) && !isa<ReduceOp>(op)))
        return true;
      if (op->hasTrait<View>())
        users.insert_range(op->getUsers());
    }
    return false;
  }

  void addReaders(Value member) {
    // Each group sees only its own costs, and would go on back to the inputs.
    constexpr int64_t mostChainCost = 96;
    if (epilogues.pinned.contains(member))
      stored.insert(member);
    for (OpOperand &use : member.getUses()) {
      Operation *user = use.getOwner();
      if (user->getNumResults() == 1 && members.contains(user->getResult(0)))
        continue;
      if (readsMemory(user) || chainCosts.lookup(user) > mostChainCost) {
        stored.insert(member);
        continue;
      }
      reads.push_back(&use);
      cut.addEdge(getNodes(member).needed, MinCut::sink, MinCut::uncuttable);
    }
  }

  /// Costs are in operations.
  void addCosts(Value value) {
    Operation *op = value.getDefiningOp();
    auto [computed, needed] = getNodes(value);
    double elements = countTypicalElements(value);
    double read = operationsPerByte * elements *
                  double(getElementBytes(getElementType(value)));
    // Waiting in the workspace counts as two more trips. Otherwise a chain of
    // small gains would keep more than it saves.
    bool isMember = epilogues.members.contains(value);
    double trips = 1;
    if (isMember && !stored.contains(value) && !isGraphOutput(value))
      trips += members.contains(value) ? 3 : 2;
    bool canRepeat = (members.contains(value) || !isMember) &&
                     isElementwise(op) && !epilogues.pinned.contains(value) &&
                     !hangsOnLastBits(op);
    if (op && op->getNumOperands() == 0 && !isInMemory(value))
      return;
    // What no epilogue holds is computed by each kernel that needs it.
    cut.addEdge(computed, needed,
                canRepeat && !isMember ? MinCut::uncuttable : trips * read);
    cut.addEdge(MinCut::source, computed,
                canRepeat ? elements * double(getElementCost(op))
                          : MinCut::uncuttable);
    if (canRepeat)
      for (Value operand : op->getOperands())
        cut.addEdge(getNodes(operand).needed, computed, MinCut::uncuttable);
  }

  bool isRecomputed(Value value) {
    return members.contains(value) &&
           cut.isOnSinkSide(getNodes(value).computed);
  }

  /// Returns an op that stands for one of the kernels that will hold `op`.
  Operation *findKernel(Operation *op) {
    while (isElementwise(op) && !op->use_empty() &&
           !epilogues.members.contains(op->getResult(0)))
      op = *op->user_begin();
    auto member = op->getNumResults() == 1
                      ? epilogues.members.find(op->getResult(0))
                      : epilogues.members.end();
    if (member == epilogues.members.end())
      return op;
    return kernels.try_emplace(member->second.group, op).first->second;
  }

  void redirect(OpOperand &read, IRMapping &copies) {
    Value value = read.get();
    SetVector<Value> missing;
    missing.insert(value);
    for (size_t next = 0; next < missing.size(); ++next)
      for (Value operand : missing[next].getDefiningOp()->getOperands())
        if (isRecomputed(operand) && !copies.contains(operand))
          missing.insert(operand);
    int64_t chainCost = chainCosts.lookup(read.getOwner());
    for (Value member : missing)
      chainCost += getElementCost(member.getDefiningOp());
    OpBuilder builder(read.getOwner());
    for (Value member : members)
      if (missing.contains(member) && !copies.contains(member))
        chainCosts[builder.clone(*member.getDefiningOp(), copies)] = chainCost;
    Operation *copy = copies.lookup(value).getDefiningOp();
    read.set(copy->getResult(0));
    if (!stored.contains(value) && !copy->hasTrait<View>() &&
        getRecomputeReason(copy).empty())
      markRecomputed(copy, recomputedForTime);
  }

  Epilogues &epilogues;
  ChainCosts &chainCosts;
  SetVector<Value> members;
  double operationsPerByte;
  /// The members that are in memory whatever is chosen.
  DenseSet<Value> stored;
  /// The uses, by other kernels, that a copy could serve.
  SmallVector<OpOperand *> reads;
  llvm::MapVector<Value, Nodes> nodes;
  DenseMap<unsigned, Operation *> kernels;
  MinCut cut;
};
} // namespace

void graph::recomputeCheapValues(Block &graph, Epilogues &epilogues,
                                 const Device &device) {
  std::vector<SmallVector<Value>> groups(epilogues.reasons.size());
  for (Operation &op : graph)
    for (Value result : op.getResults())
      if (auto member = epilogues.members.find(result);
          member != epilogues.members.end())
        groups[member->second.group].push_back(result);
  // A later group's copies are readers of the earlier groups.
  ChainCosts chainCosts;
  for (ArrayRef<Value> members : llvm::reverse(groups))
    Recomputer(epilogues, members, chainCosts, device).run();
}
