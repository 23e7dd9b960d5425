//===- Siblings.cpp - Unrelated regions that share a launch ---------------===//

#include "FusionPlan.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"
#include "tilefuse/Dialect/Graph/Analysis/Region.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

/// Whether `later` can run where `earlier` does.
static bool canRunEarly(FusionOp earlier, FusionOp later) {
  return llvm::all_of(later.getInputs(), [&](Value input) {
    Operation *source = input.getDefiningOp();
    return !source || (source != earlier && source->isBeforeInBlock(earlier));
  });
}

/// Whether `earlier` can wait until `later` runs.
static bool canRunLate(FusionOp earlier, FusionOp later) {
  return llvm::all_of(earlier->getUsers(), [&](Operation *user) {
    return later->isBeforeInBlock(user);
  });
}

static FusionOp merge(FusionOp first, FusionOp second, Operation *place) {
  SetVector<Value> inputs;
  SmallVector<Value> replaced, yielded;
  for (FusionOp part : {first, second}) {
    inputs.insert_range(part.getInputs());
    llvm::append_range(replaced, part.getResults());
  }
  OpBuilder builder(place);
  auto merged = FusionOp::create(
      builder, first.getLoc(), ValueRange(replaced).getTypes(),
      inputs.getArrayRef(), ArrayAttr(),
      first.getReason() ? first.getReasonAttr() : second.getReasonAttr());
  Block *body = builder.createBlock(&merged.getRegion());
  IRMapping mapping;
  for (Value input : inputs)
    mapping.map(input, body->addArgument(input.getType(), input.getLoc()));
  for (FusionOp part : {first, second}) {
    for (auto [argument, input] :
         llvm::zip_equal(part.getBody()->getArguments(), part.getInputs()))
      mapping.map(argument, mapping.lookup(input));
    for (Operation &op : part.getBody()->without_terminator())
      builder.clone(op, mapping);
    for (Value output : part.getBody()->getTerminator()->getOperands())
      yielded.push_back(mapping.lookup(output));
  }
  YieldOp::create(builder, first.getLoc(), yielded);
  for (auto [value, result] : llvm::zip_equal(replaced, merged.getResults()))
    value.replaceAllUsesWith(result);
  first.erase();
  second.erase();
  return merged;
}

void graph::mergeSiblings(Block &graph, const DenseSet<Operation *> &regions) {
  // Regions merge only if their tiles would lie the same way.
  std::map<std::tuple<Shape, Shape, size_t>, FusionOp> latest;
  for (FusionOp fusion : llvm::to_vector(graph.getOps<FusionOp>())) {
    if (!regions.contains(fusion) ||
        llvm::any_of(llvm::make_pointer_range(*fusion.getBody()), isAnchor))
      continue;
    FailureOr<FusedRegion> region = FusedRegion::analyze(fusion);
    if (failed(region))
      continue;
    Value first = fusion.getBody()->getTerminator()->getOperand(0);
    FusionOp &earlier = latest[{getComputedShape(first), region->domain,
                                region->getRowAxes().second}];
    bool fits =
        earlier &&
        earlier.getNumResults() + fusion.getNumResults() <= mostResults &&
        earlier.getNumOperands() + fusion.getNumOperands() <= 2 * mostResults;
    if (fits && canRunLate(earlier, fusion))
      earlier = merge(earlier, fusion, fusion);
    else if (fits && canRunEarly(earlier, fusion))
      earlier = merge(earlier, fusion, earlier);
    else
      earlier = fusion;
  }
}
