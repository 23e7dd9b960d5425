//===- Kernels.cpp - Which values are stored ------------------------------===//
//
// One backward sweep. Each value collects its demands: the kernels that need
// it, and at which index. It is then either stored, or passes the demands on to
// its operands. Capping the demands of a value keeps the sweep linear, and
// stops values that are read at several offsets from multiplying without end.
//
//===----------------------------------------------------------------------===//

#include "FusionPlan.h"

#include "llvm/ADT/IntEqClasses.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

namespace {
struct Demand {
  unsigned kernel;
  Placement placement;
  /// The kernel's domain visits each element exactly once.
  bool isOneToOne = false;
  /// The matmul operand that the value is computed for, if any.
  OpOperand *prologue = nullptr;
  /// The value helps to unpack quantised weights for that operand.
  bool unpacks = false;
};

/// What it takes to recompute an element from values in memory.
struct Recipe {
  static constexpr size_t mostLoads = 4;
  static constexpr int64_t mostCost = 1000;
  /// Counts no further than `mostLoads`.
  llvm::SmallSetVector<Value, mostLoads> loads;
  int64_t cost = 0;
};

class KernelPlanner {
public:
  KernelPlanner(Block &graph, const Epilogues &epilogues, const Device &device,
                bool fuses)
      : graph(graph), epilogues(epilogues), device(device), fuses(fuses) {}

  std::vector<PlannedKernel> run() {
    for (const std::string &reason : epilogues.reasons)
      addKernel({{{}, reason}, {}, false});
    neededInMemory.insert_range(epilogues.pinned);
    for (Operation &op : graph.without_terminator())
      findRecipe(&op);
    for (Operation &op : llvm::reverse(graph.without_terminator()))
      visit(&op);
    for (Value input : graph.getArguments())
      takeDemands(input);

    std::vector<PlannedKernel> planned;
    for (Kernel &kernel : kernels)
      if (!kernel.planned.stored.empty())
        planned.push_back(std::move(kernel.planned));
    return planned;
  }

private:
  static constexpr size_t mostViewReads = 64;

  struct Kernel {
    PlannedKernel planned;
    Shape domain;
    /// A pointwise kernel that no kernel waits for, so it can run at any time.
    bool isFinal;
  };

  unsigned addKernel(Kernel kernel) {
    kernels.push_back(std::move(kernel));
    merged.grow(kernels.size());
    return kernels.size() - 1;
  }

  void findRecipe(Operation *op) {
    if (isa<FusionOp>(op) || isInMemory(op->getResult(0)) ||
        epilogues.members.contains(op->getResult(0)))
      return;
    Recipe recipe;
    recipe.cost = getElementCost(op);
    auto addLoad = [&](Value load) {
      if (recipe.loads.size() < Recipe::mostLoads)
        recipe.loads.insert(load);
    };
    for (Value operand : op->getOperands()) {
      auto inner = recipes.find(operand);
      if (inner == recipes.end() || mustBeStored(operand)) {
        addLoad(operand);
        continue;
      }
      llvm::for_each(inner->second.loads, addLoad);
      recipe.cost =
          std::min(recipe.cost + inner->second.cost, Recipe::mostCost);
    }
    recipes[op->getResult(0)] = std::move(recipe);
  }

  void visit(Operation *op) {
    if (isa<FusionOp>(op)) {
      for (Value operand : op->getOperands())
        neededInMemory.insert(operand);
      return;
    }
    Value value = op->getResult(0);
    SmallVector<Demand> wanted = takeDemands(value);
    bool mustStore = isGraphOutput(value) || neededInMemory.contains(value);
    if (isInMemory(value))
      return;
    if (auto gather = dyn_cast<GatherOp>(op))
      neededInMemory.insert(gather.getSource());
    if (auto append = dyn_cast<AppendOp>(op))
      neededInMemory.insert_range(ValueRange{value, append.getBase()});

    auto member = epilogues.members.find(value);
    if (member != epilogues.members.end()) {
      if (mustStore || !wanted.empty())
        kernels[member->second.group].planned.stored.push_back(value);
      return demandEpilogueOperands(op, member->second);
    }

    if (epilogues.scores.ops.contains(op) && isa<MatmulOp>(op))
      return demandWholeOperands(op, wanted.front().kernel);

    for (Demand &demand : wanted)
      demand.unpacks |= demand.prologue && unpacksWeights(value);
    StringRef reason =
        epilogues.scores.ops.contains(op) ? "" : getReasonToStore(op, wanted);
    if (reason.empty() && mustStore && !neededInMemory.contains(value) &&
        canStoreInPassing(wanted)) {
      kernels[wanted.front().kernel].planned.stored.push_back(value);
    } else if (mustStore || !reason.empty()) {
      Shape shape = getComputedShape(value);
      bool isFinal = fuses && wanted.empty() && !neededInMemory.contains(value);
      unsigned kernel = addKernel({{{value}, reason.str()}, shape, isFinal});
      wanted = {{kernel, {getIdentityIndex(shape), {}}, true}};
    }
    demandOperands(op, wanted);
  }

  void demandOperands(Operation *op, ArrayRef<Demand> wanted) {
    DenseSet<std::pair<Value, unsigned>> demanded;
    for (const Demand &demand : wanted)
      for (OperandRead &read : getOperandReads(op, demand.placement)) {
        demanded.insert({read.value, demand.kernel});
        demands[read.value].push_back({demand.kernel, std::move(read.placement),
                                       demand.isOneToOne && isBijective(op),
                                       demand.prologue, demand.unpacks});
      }
    if (!isa<ConcatOp>(op))
      return;
    // A region holds the whole concat, even the pieces that it never reads.
    for (const Demand &demand : wanted)
      for (Value piece : op->getOperands())
        if (demanded.insert({piece, demand.kernel}).second)
          demands[piece].push_back(
              {demand.kernel, {getIdentityIndex(getShape(piece)), {}}});
  }

  void demandWholeOperands(Operation *op, unsigned kernel) {
    for (OpOperand &operand : op->getOpOperands()) {
      bool isScores = !isa<MatmulOp>(op) && operand.getOperandNumber() != 1;
      demands[operand.get()].push_back(
          {kernel,
           {getIdentityIndex(getShape(operand.get())), {}},
           false,
           isScores ? nullptr : &operand});
    }
  }

  void demandEpilogueOperands(Operation *op, const Epilogues::Member &member) {
    if (isa<ChainedMatmulOp>(op))
      chainedKernels.insert(member.group);
    if (isa<MatmulOp, AttentionOp, ChainedMatmulOp>(op))
      return demandWholeOperands(op, member.group);
    auto reduce = dyn_cast<ReduceOp>(op);
    Placement placement =
        reduce ? Placement{ReductionDomain::of(reduce).operandIndex, {}}
               : member.placement;
    for (OperandRead &read : getOperandReads(op, placement)) {
      auto source = epilogues.members.find(read.value);
      if (source == epilogues.members.end() ||
          source->second.group != member.group)
        demands[read.value].push_back(
            {member.group, std::move(read.placement), reduce != nullptr});
    }
  }

  /// Returns the distinct demands, having merged the kernels that would each
  /// walk over the whole value in the same way.
  SmallVector<Demand> takeDemands(Value value) {
    SmallVector<Demand> distinct;
    for (Demand &demand : demands[value]) {
      demand.kernel = merged.findLeader(demand.kernel);
      bool isNew = true;
      // With more, the value is in memory anyway.
      for (Demand &known :
           MutableArrayRef(distinct).take_back(2 * mostViewReads)) {
        if (known.placement != demand.placement ||
            known.prologue != demand.prologue)
          continue;
        if (known.isOneToOne && demand.isOneToOne)
          tryToMerge(merged.findLeader(known.kernel), demand.kernel);
        if (merged.findLeader(known.kernel) ==
            merged.findLeader(demand.kernel)) {
          known.isOneToOne |= demand.isOneToOne;
          known.unpacks |= demand.unpacks;
          isNew = false;
        }
      }
      if (isNew)
        distinct.push_back(std::move(demand));
    }
    demands.erase(value);
    for (Demand &demand : distinct)
      demand.kernel = merged.findLeader(demand.kernel);
    return distinct;
  }

  void tryToMerge(unsigned first, unsigned second) {
    Kernel &kept = kernels[std::min(first, second)];
    Kernel &absorbed = kernels[std::max(first, second)];
    if (first == second || !kept.isFinal || !absorbed.isFinal ||
        kept.domain != absorbed.domain ||
        kept.planned.stored.size() + absorbed.planned.stored.size() >
            mostResults)
      return;
    merged.join(first, second);
    llvm::append_range(kept.planned.stored, absorbed.planned.stored);
    absorbed.planned.stored.clear();
    absorbed.isFinal = false;
  }

  /// Whether the one kernel that needs an output can store it too.
  bool canStoreInPassing(ArrayRef<Demand> wanted) const {
    return llvm::any_of(
               wanted,
               [](const Demand &demand) { return demand.isOneToOne; }) &&
           !spansKernels(wanted) &&
           kernels[wanted.front().kernel].planned.stored.size() < mostResults;
  }

  static bool spansKernels(ArrayRef<Demand> wanted) {
    return llvm::any_of(wanted, [&](const Demand &demand) {
      return demand.kernel != wanted.front().kernel;
    });
  }

  StringRef getReasonToStore(Operation *op, ArrayRef<Demand> wanted) {
    constexpr size_t mostRecomputations = 8;
    constexpr int64_t mostSharedCost = 32;
    if (op->getNumOperands() == 0)
      return {};
    for (const Demand &demand : wanted)
      if (demand.placement.getComplexity() > mostIndexComplexity)
        return "its readers' index is too long to extend";

    if (epilogues.cuts.contains(op->getResult(0)))
      return "one kernel would grow too large";

    bool isFree = getElementCost(op) == 0;
    // A broadcast leaves that to its operand, which is smaller.
    if (wanted.size() > (isFree ? mostViewReads : mostRecomputations) &&
        (!isa<BroadcastOp>(op) || isBijective(op)))
      return "it is read at too many places to recompute";
    if (isFree)
      return {};
    if (!fuses)
      return "fusion is off";
    if (isa<GatherOp>(op) && llvm::any_of(wanted, [](const Demand &demand) {
          return demand.prologue;
        }))
      return "a matmul's copies cannot follow indices";
    if (llvm::all_of(wanted, std::mem_fn(&Demand::unpacks)))
      return {};
    const Recipe &recipe = recipes[op->getResult(0)];
    if (spansKernels(wanted) &&
        (recipe.loads.size() > 2 || recipe.cost > mostSharedCost))
      return "several kernels need it, and it is dear to recompute";
    for (const Demand &demand : wanted)
      if (demand.prologue &&
          (chainedKernels.contains(demand.kernel) ||
           !paysAsPrologue(op->getResult(0), *demand.prologue)))
        return "a matmul would recompute it too often";
    return {};
  }

  /// Whether the value is a cheap function of bytes that are in memory anyway.
  /// To store it would undo what quantising them saved.
  bool unpacksWeights(Value value) {
    constexpr int64_t mostCost = 48;
    const Recipe &recipe = recipes[value];
    return recipe.cost <= mostCost && recipe.loads.size() < Recipe::mostLoads &&
           llvm::all_of(recipe.loads, isInMemory) &&
           llvm::any_of(
               recipe.loads,
               [&](Value load) {
                 return isByteType(getElementType(load)) && isMatrix(load);
               });
  }

  /// Unlike the zero points of a tensor or of its channels.
  static bool isMatrix(Value value) {
    return llvm::count_if(getShape(value),
                          [](const Expr &size) { return size != 1; }) > 1;
  }

  /// A prologue is repeated by each warp that uses the element, and stages each
  /// of its loads; a kernel of its own costs a launch and a trip to memory.
  bool paysAsPrologue(Value value, OpOperand &operand) {
    constexpr double warpTileSize = 64;
    const Recipe &recipe = recipes[value];
    if (recipe.loads.size() == Recipe::mostLoads)
      return false;
    // Storing it would copy the whole cache for each token.
    if (llvm::any_of(recipe.loads,
                     [](Value load) { return load.getDefiningOp<AppendOp>(); }))
      return true;

    double elements = estimateSize(product(getShape(value)));
    double bytes = double(getElementBytes(getElementType(value)));
    double stagedBytes = 0, readBytes = 0;
    for (Value load : recipe.loads) {
      auto width = double(getElementBytes(getElementType(load)));
      double count = estimateSize(product(getShape(load)));
      stagedBytes += count > 1 ? width : 0;
      readBytes += width * std::min(count, elements);
    }
    double ownKernel =
        Device::launchClocks +
        (readBytes + 2 * bytes * elements) / device.memoryBytesPerClock;

    Shape result = getShape(operand.getOwner()->getResult(0));
    const Expr &across = result[result.size() - 1 - operand.getOperandNumber()];
    double uses = estimateSize(product(getShape(operand.get()))) *
                  std::ceil(estimateSize(across) / warpTileSize);
    // Widening and narrowing take about two instructions.
    double clocksEach =
        double(recipe.cost + 2) / Device::operationsPerClock +
        std::max(stagedBytes - bytes, 0.0) / Device::cacheBytesPerClock;
    return uses * clocksEach / double(device.multiprocessors) < ownKernel;
  }

  Block &graph;
  const Epilogues &epilogues;
  const Device &device;
  bool fuses;
  std::vector<Kernel> kernels;
  llvm::IntEqClasses merged;
  DenseMap<Value, Recipe> recipes;
  DenseMap<Value, SmallVector<Demand, 1>> demands;
  DenseSet<Value> neededInMemory;
  /// They have no shared memory or registers to spare for prologues.
  DenseSet<unsigned> chainedKernels;
};
} // namespace

std::vector<PlannedKernel> graph::planKernels(Block &graph,
                                              const Epilogues &epilogues,
                                              const Device &device,
                                              bool fuses) {
  return KernelPlanner(graph, epilogues, device, fuses).run();
}
