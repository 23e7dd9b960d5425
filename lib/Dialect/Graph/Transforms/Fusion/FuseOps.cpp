//===- FuseOps.cpp - Builds the planned regions ---------------------------===//
//
// The steps of FusionPlan.h, in order:
//
// 1. Each attention gets its own copy of its scores' ops (StreamedOps.cpp).
// 2. A forward sweep joins ops to the anchor before them (Epilogues.cpp). It
// runs
//    again if a concat became an append, or a kernel must be cut short.
// 3. In a backward part, readers repeat what is cheap (Recompute.cpp).
// 4. A backward sweep decides which other values are stored (Kernels.cpp).
// 5. This file copies each kernel's ops into a region.
// 6. Regions are reordered, and unrelated ones share a launch (Siblings.cpp).
//
//===----------------------------------------------------------------------===//

#include "../PassDevice.h"
#include "../Rewriting.h"
#include "FusionPlan.h"
#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"
#include "tilefuse/Dialect/Graph/Transforms/Passes.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

/// Each output has its own buffer, so a kernel must write each. An output that
/// is an input, a constant or another output gets a view to do the copying.
static void giveOutputsOwnOps(Block &graph) {
  Operation *terminator = graph.getTerminator();
  OpBuilder builder(terminator);
  DenseSet<Value> returned;
  for (OpOperand &output : terminator->getOpOperands()) {
    Value value = output.get();
    bool isGiven = isInMemory(value) && !value.getDefiningOp<FusionOp>();
    if (!returned.insert(value).second || isGiven)
      output.set(
          ReshapeOp::create(builder, value.getLoc(), value.getType(), value));
  }
}

/// Keeps the order of anchors and results, and puts every other op just before
/// its first use. Ops that layers share would otherwise come early in all but
/// the first, whose region would then differ from its repeats.
static SmallVector<Operation *> orderByUse(ArrayRef<Operation *> ops,
                                           const DenseSet<Value> &stored,
                                           DenseSet<Operation *> unplaced) {
  SmallVector<Operation *> ordered, path;
  for (Operation *root : ops) {
    if (isAnchor(root) || stored.contains(root->getResult(0)))
      path.push_back(root);
    while (!path.empty()) {
      OperandRange operands = path.back()->getOperands();
      auto next = llvm::find_if(operands, [&](Value operand) {
        return unplaced.contains(operand.getDefiningOp());
      });
      if (next != operands.end())
        path.push_back((*next).getDefiningOp());
      else
        unplaced.erase(ordered.emplace_back(path.pop_back_val()));
    }
  }
  return ordered;
}

/// Copies the ops that `kernel` needs into a new region, reading the values
/// that other kernels store.
static FusionOp buildRegion(const PlannedKernel &kernel,
                            const DenseSet<Value> &stored) {
  SetVector<Value> values(kernel.stored.begin(), kernel.stored.end());
  SmallVector<Operation *> ops;
  for (size_t next = 0; next < values.size(); ++next) {
    Value value = values[next];
    if (next < kernel.stored.size() ||
        (!isInMemory(value) && !stored.contains(value))) {
      ops.push_back(value.getDefiningOp());
      values.insert_range(ops.back()->getOperands());
    }
  }
  llvm::sort(ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  Operation *last = ops.back();
  DenseSet<Operation *> inside(ops.begin(), ops.end());
  ops = orderByUse(ops, stored, inside);
  SetVector<Value> inputs;
  for (Operation *op : ops)
    for (Value operand : op->getOperands())
      if (!inside.contains(operand.getDefiningOp()))
        inputs.insert(operand);

  OpBuilder builder(last->getContext());
  builder.setInsertionPointAfter(last);
  Location loc = last->getLoc();
  auto fusion = FusionOp::create(
      builder, loc, ValueRange(kernel.stored).getTypes(), inputs.getArrayRef(),
      ArrayAttr(),
      kernel.reason.empty() ? nullptr : builder.getStringAttr(kernel.reason));
  Block *body = builder.createBlock(&fusion.getRegion());
  IRMapping mapping;
  for (Value input : inputs)
    mapping.map(input, body->addArgument(input.getType(), input.getLoc()));
  for (Operation *op : ops)
    builder.clone(*op, mapping);
  YieldOp::create(builder, loc,
                  llvm::map_to_vector(kernel.stored, [&](Value v) {
                    return mapping.lookup(v);
                  }));
  return fusion;
}

namespace tilefuse::graph {

#define GEN_PASS_DEF_FUSEOPS
#include "tilefuse/Dialect/Graph/Transforms/Passes.h.inc"

namespace {
struct FuseOps : impl::FuseOpsBase<FuseOps> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Device> device = findDeviceFor(getOperation(), target);
    if (failed(device))
      return signalPassFailure();
    if (failed(verifyGraph(getOperation())))
      return signalPassFailure();

    Block &graph = getOperation().front();
    eraseDeadOps(getOperation());
    FailureOr<StreamedOps> scores = separateStreamedOps(graph);
    if (failed(scores))
      return signalPassFailure();
    // The last copy leaves the original unused.
    eraseDeadOps(getOperation());
    giveOutputsOwnOps(graph);
    copyAliasedTables(getOperation());
    Epilogues epilogues = findEpilogues(graph, *scores, fuses);
    bool hasAppended = appendInPlace(getOperation(), epilogues);
    if (DenseSet<Value> cuts = findCuts(graph, *scores);
        hasAppended || !cuts.empty())
      epilogues =
          findEpilogues(graph, std::move(*scores), fuses, std::move(cuts));
    epilogues.pinned.insert_range(epilogues.cuts);
    pinComparedValues(graph, epilogues);
    bool hasBackward = getOperation()->hasAttr(backwardAttrName);
    if (fuses && recomputes && hasBackward)
      recomputeCheapValues(graph, epilogues, *device);
    std::vector<PlannedKernel> kernels =
        planKernels(graph, epilogues, *device, fuses);

    DenseSet<Value> stored;
    for (PlannedKernel &kernel : kernels)
      stored.insert_range(kernel.stored);
    SmallVector<FusionOp> fusions;
    for (const PlannedKernel &kernel : kernels)
      fusions.push_back(buildRegion(kernel, stored));
    for (auto [kernel, fusion] : llvm::zip_equal(kernels, fusions))
      for (auto [value, result] :
           llvm::zip_equal(kernel.stored, fusion.getResults()))
        value.replaceUsesWithIf(result, [](OpOperand &use) {
          return isa<FusionOp, func::ReturnOp>(use.getOwner());
        });
    DenseSet<Operation *> built(fusions.begin(), fusions.end());
    sortTopologically(&graph);
    eraseDeadOps(getOperation());
    if (hasBackward)
      hoistSmallResults(getOperation());
    if (fuses)
      mergeSiblings(graph, built);
    delayOverwrites(getOperation());
  }
};
} // namespace

} // namespace tilefuse::graph
