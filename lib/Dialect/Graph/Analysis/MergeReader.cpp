//===- MergeReader.cpp - A reduction that merges a split ------------------===//

#include "tilefuse/Dialect/Graph/Analysis/MergeReader.h"

#include "tilefuse/Target/Device.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

static FusionOp getNextRegion(Operation *op) {
  do
    op = op->getNextNode();
  while (isa<ConstantOp>(op));
  return dyn_cast<FusionOp>(op);
}

/// The epilogue may still be reading the input.
static bool overwritesAnInput(FusionOp fusion) {
  return llvm::any_of(fusion->getUses(), [](OpOperand &use) {
    auto end = dyn_cast<func::ReturnOp>(use.getOwner());
    return end && getAlias(end.getParentOp(), use.getOperandNumber());
  });
}

static bool isInOrder(const IndexMap &map, const FusedRegion &region) {
  return map.conditions.empty() &&
         map.value == linearize(getIdentityIndex(region.domain), region.domain);
}

std::optional<MergeReader> MergeReader::find(FusionOp matmul,
                                             const FusedRegion &product) {
  FusionOp next = getNextRegion(matmul);
  if (product.matmuls.empty() || !next || next.getOps<ReduceOp>().empty() ||
      !next.getSchedules() || next.getSchedulesAttr().size() != 1 ||
      overwritesAnInput(next) || computesNothing(next))
    return std::nullopt;
  auto variant = cast<ScheduleAttr>(next.getSchedulesAttr()[0]);
  FailureOr<FusedRegion> region = FusedRegion::analyze(next);
  if (failed(region) || variant.getWhen() || variant.getMultiples())
    return std::nullopt;

  MergeReader reader{next, std::move(*region), Schedule::from(variant), {}};
  ArrayRef<Expr> domain = reader.region.domain;
  Expr length =
      tilefuse::product(domain.drop_front(reader.region.getRowAxes().second));
  if (!reader.schedule.findMisfit(reader.region).empty() ||
      !(reader.schedule.columns - length).isNonNegative() ||
      tilefuse::product(domain) != tilefuse::product(product.domain))
    return std::nullopt;

  for (auto [number, node] : llvm::enumerate(reader.region.results.nodes)) {
    bool isLoad = node.kind == FormulaNode::Kind::Load;
    if ((!isLoad && node.kind != FormulaNode::Kind::Gather) ||
        next.getOperand(node.source).getDefiningOp() != matmul)
      continue;
    unsigned result =
        cast<OpResult>(next.getOperand(node.source)).getResultNumber();
    if (!isLoad || !isInOrder(node.map, reader.region) ||
        !isInOrder(product.stores[result], product))
      return std::nullopt;
    reader.loads.emplace_back(number, result);
  }
  return reader.loads.empty() ? std::nullopt : std::optional(reader);
}

bool MergeReader::canMerge(int64_t shares) const {
  constexpr int64_t mostElements = 384;
  return shares > 1 && shares * schedule.rows * schedule.columns <=
                           mostElements * schedule.getWarps() * warpSize;
}
