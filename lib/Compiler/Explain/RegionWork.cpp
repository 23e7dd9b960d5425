//===- RegionWork.cpp - The least that a region must do -------------------===//
//
// One backward sweep finds how many elements of each value are needed. A
// product or a reduction needs its whole operands. Any other op needs no more
// elements than it gives, so a slice or a gather reads only part of its source.
//
//===----------------------------------------------------------------------===//

#include "RegionWork.h"

#include "RangeEvaluator.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

double tilefuse::countElements(ArrayRef<Expr> shape,
                               const SymbolValues &sizes) {
  double count = 1;
  for (const Expr &dim : shape)
    count *= double(dim.evaluate(sizes).value_or(0));
  return count;
}

LogicalResult tilefuse::checkSizes(func::FuncOp graph,
                                   const SymbolValues &sizes) {
  Location nowhere = UnknownLoc::get(graph.getContext());
  for (const std::string &symbol : getSymbols(graph))
    if (!sizes.contains(symbol))
      return emitError(nowhere, "the dimension '") << symbol << "' has no size";
  for (const Expr &condition : getRequirements(graph))
    if (condition.evaluate(sizes).value_or(-1) < 0)
      return emitError(nowhere,
                       "the sizes break a requirement: the graph needs ")
             << condition.str() << " >= 0";
  bool isTooLarge = false;
  graph.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      isTooLarge |=
          countElements(getShape(operand), sizes) > double(maxElements);
  });
  if (isTooLarge)
    return emitError(nowhere,
                     "at these sizes a tensor has more than 2^48 elements");
  return success();
}

namespace {
/// The shares of attention's scores, and of its keys, that some query sees.
struct SeenShares {
  double scores = 1, keys = 1;
};
} // namespace

static SeenShares findSeenShares(const FusedRegion &region,
                                 const SymbolValues &sizes) {
  int64_t keys = region.depth.evaluate(sizes).value_or(0);
  if (!region.skipsKeys() || keys == 0)
    return {};
  Expr first = fixSymbols(region.getAttention().first.value_or(0), sizes);
  Expr last = fixSymbols(region.getAttention().last.value_or(keys - 1), sizes);
  std::vector<Interval> point(region.domain.size());
  SmallVector<std::pair<size_t, int64_t>> axes;
  int64_t queries = 1;
  for (auto [axis, extent] : llvm::enumerate(region.domain))
    if (first.uses(axis) || last.uses(axis))
      queries *= axes.emplace_back(axis, *extent.evaluate(sizes)).second;

  constexpr int64_t mostSamples = 1 << 20;
  int64_t least = keys, most = -1, samples = 0;
  double seen = 0;
  for (int64_t query = 0; query < queries;
       query += queries / mostSamples + 1, ++samples) {
    int64_t rest = query;
    for (auto [axis, extent] : axes) {
      point[axis] = {rest % extent, rest % extent};
      rest /= extent;
    }
    int64_t from = std::max<int64_t>(evaluateRange(first, point).lo, 0);
    int64_t to = std::min(evaluateRange(last, point).lo, keys - 1);
    if (from > to)
      continue;
    seen += double(to - from + 1);
    least = std::min(least, from);
    most = std::max(most, to);
  }
  if (seen == 0)
    return {0, 0};
  return {seen / double(samples) / double(keys),
          double(most - least + 1) / double(keys)};
}

RegionWork RegionWork::of(FusionOp fusion, const FusedRegion &region,
                          const SymbolValues &sizes) {
  auto count = [&](Value value) {
    return countElements(getComputedShape(value), sizes);
  };
  DenseMap<Value, double> needed;
  auto need = [&](Value value, double elements) {
    needed[value] = std::min(needed[value] + elements, count(value));
  };
  Block &body = *fusion.getBody();
  for (Value result : body.getTerminator()->getOperands())
    need(result, count(result));
  DenseSet<Operation *> epilogue;
  for (Operation &op : body.without_terminator())
    if (llvm::any_of(op.getOperands(), [&](Value operand) {
          Operation *source = operand.getDefiningOp();
          return epilogue.contains(source) ||
                 (region.attention
                      ? isa_and_present<AttentionOp, ChainedMatmulOp>(source)
                      : isa_and_present<MatmulOp>(source));
        }))
      epilogue.insert(&op);

  RegionWork work;
  SeenShares seen = findSeenShares(region, sizes);
  for (Operation &op : llvm::reverse(body.without_terminator())) {
    double elements = needed.lookup(op.getResult(0)), flops = 0;
    if (isa<AttentionOp, ChainedMatmulOp>(op)) {
      // Each score joins a maximum, loses it, is raised and joins a sum.
      constexpr double softmaxOps = 4;
      double scores = std::round(count(op.getOperand(0)) * seen.scores);
      work.productFlops +=
          2 * scores * countElements(region.domain.back(), sizes);
      if (isa<AttentionOp>(op))
        flops = softmaxOps * scores + count(op.getResult(0));
      for (OpOperand &operand : op.getOpOperands())
        need(operand.get(), operand.getOperandNumber() == 1
                                ? std::round(count(operand.get()) * seen.keys)
                                : scores);
    } else if (auto matmul = dyn_cast<MatmulOp>(op)) {
      (region.usesTensorCores() ? work.productFlops : flops) +=
          2 * (region.attention ? elements : count(matmul)) *
          countElements(matmul.getDepth(), sizes);
      bool areKeysLeft =
          region.attention &&
          llvm::any_of(region.attention->products, [&](const auto &product) {
            return product.op == matmul && product.isTransposed;
          });
      need(matmul.getLhs(),
           std::round(count(matmul.getLhs()) * (areKeysLeft ? seen.keys : 1)));
      need(matmul.getRhs(),
           std::round(count(matmul.getRhs()) * (areKeysLeft ? 1 : seen.keys)));
    } else if (auto append = dyn_cast<AppendOp>(op)) {
      need(append.getPiece(), elements);
    } else if (auto reduce = dyn_cast<ReduceOp>(op)) {
      flops = count(reduce.getOperand());
      need(reduce.getOperand(), flops);
    } else {
      flops = op.hasTrait<Pointwise>() && !isa<CastOp>(op) ? elements : 0;
      for (Value operand :
           SetVector<Value>(op.operand_begin(), op.operand_end()))
        need(operand, elements);
    }
    work.elementwiseFlops += flops;
    work.epilogueFlops += epilogue.contains(&op) ? flops : 0;
  }

  auto getWidth = [](Value value) {
    return double(getElementBytes(getElementType(value)));
  };
  for (Value input : body.getArguments())
    work.bytes.push_back(needed.lookup(input) * getWidth(input));
  for (Value result : body.getTerminator()->getOperands())
    work.bytes.push_back(count(result) * getWidth(result));
  return work;
}
