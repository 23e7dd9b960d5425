//===- StreamedOps.cpp - Scores and weights that are never stored ---------===//

#include "FusionPlan.h"
#include "tilefuse/Dialect/Graph/Analysis/ScoreChain.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

/// Whether a kernel for both would compute fewer products than two would.
static bool paysToPair(ChainedMatmulOp first, ChainedMatmulOp second) {
  if (!canShareLoop(first, second))
    return false;
  SetVector<Operation *> products;
  size_t apart = 0;
  for (Value weights : {first.getWeights(), second.getWeights()})
    for (const ScoreChain &chain : findWeightChain(weights).products) {
      products.insert(chain.product);
      ++apart;
    }
  WeightChain both = findWeightChain({first.getWeights(), second.getWeights()});
  return products.size() < apart && both.products.size() == products.size() &&
         canChain(both, first.getValues(), 2);
}

/// Puts `first` just before `second`, and what depends on it after that. Fails
/// if that includes `second`.
static LogicalResult bringTogether(Operation *first, Operation *second) {
  SetVector<Operation *> dependent = findDependentOps(first, second);
  if (dependent.contains(second))
    return failure();
  for (Operation *op : llvm::reverse(dependent))
    op->moveAfter(second);
  first->moveBefore(second);
  return success();
}

/// Returns the weights of each kernel of chained matmuls. Attention's gradients
/// for the keys and the values share one.
static std::vector<SmallVector<OpOperand *, 2>>
pairChainedMatmuls(Block &graph, StreamedOps &streamed) {
  // Partners come from one attention, so they are near each other.
  constexpr size_t mostCandidates = 8;
  std::vector<SmallVector<OpOperand *, 2>> kernels;
  for (ChainedMatmulOp op : llvm::to_vector(graph.getOps<ChainedMatmulOp>())) {
    MutableArrayRef recent = MutableArrayRef(kernels).take_back(mostCandidates);
    auto *kernel = llvm::find_if(recent, [&](ArrayRef<OpOperand *> weights) {
      auto first = cast<ChainedMatmulOp>(weights.front()->getOwner());
      return weights.size() == 1 && first->isBeforeInBlock(op) &&
             paysToPair(first, op) && succeeded(bringTogether(first, op));
    });
    if (kernel == recent.end())
      kernel = &kernels.emplace_back();
    else
      streamed.partners[op] = kernel->front()->getOwner();
    kernel->push_back(&op.getWeightsMutable());
  }
  // Bringing one pair together may have parted another.
  for (auto &weights : llvm::to_vector(kernels))
    if (Operation *second = weights.back()->getOwner();
        weights.size() == 2 &&
        weights.front()->getOwner()->getNextNode() != second) {
      streamed.partners.erase(second);
      llvm::find(kernels, weights)->pop_back();
      kernels.push_back({weights.back()});
    }
  return kernels;
}

FailureOr<StreamedOps> graph::separateStreamedOps(Block &graph) {
  StreamedOps streamed;
  for (ArrayRef<OpOperand *> weights : pairChainedMatmuls(graph, streamed))
    streamed.ops.insert_range(makeWeightsPrivate(weights).ops);
  for (AttentionOp attention : graph.getOps<AttentionOp>()) {
    std::optional<ScoreChain> chain = makeScoresPrivate(attention);
    if (!chain)
      return attention.emitOpError(
                 "needs scores that are an elementwise function of one "
                 "matmul, of a static depth from 1 to ")
             << mostHeadSize;
    streamed.ops.insert_range(chain->ops);
    for (OpOperand &factors : attention.getFactorsMutable())
      streamed.ops.insert_range(
          makeWeightsPrivate(&factors, /*withProducts=*/false).ops);
  }
  return streamed;
}
