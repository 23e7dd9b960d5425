//===- ChainMatmuls.cpp - Weights that are recomputed, not stored ---------===//
//
// With p = exp(q x k - lse) and ds = p * (do x v - rowsum(do * o)), attention's
// gradients are p' x do, ds x k and ds' x q. Each is a matmul whose weights are
// an elementwise function of other matmuls, so a kernel can compute them a tile
// at a time, whatever the function and the mask are.
//
// A weight is zero where a mask says so, or where a factor is zero, as the
// exponential of -inf is. The keys that remain bound the op.
//
//===----------------------------------------------------------------------===//

#include "MaskAnalysis.h"
#include "Softmax.h"
#include "tilefuse/Dialect/Graph/Analysis/ScoreChain.h"
#include "tilefuse/Dialect/Graph/Transforms/Passes.h"

#include <cmath>

namespace tilefuse::graph {
#define GEN_PASS_DEF_CHAINMATMULS
#include "tilefuse/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace tilefuse::graph

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

//===----------------------------------------------------------------------===//
// Deciding
//===----------------------------------------------------------------------===//

/// The exponentials that a chain takes of its products.
static SmallVector<Operation *> findExponentials(const WeightChain &chain) {
  SmallVector<Operation *> exponentials;
  DenseSet<Operation *> dependent;
  for (Operation *op : chain.ops) {
    if (!isa<MatmulOp>(op) &&
        llvm::none_of(op->getOperands(), [&](Value operand) {
          return dependent.contains(operand.getDefiningOp());
        }))
      continue;
    dependent.insert(op);
    if (isa<ExpOp>(op))
      exponentials.push_back(op);
  }
  return exponentials;
}

/// Weights that must be stored anyway are not worth recomputing.
static SmallVector<WeightedSum> findSumsToChain(func::FuncOp graph) {
  eraseDeadOps(graph);
  SmallVector<std::pair<WeightedSum, SmallVector<Operation *>>> candidates;
  DenseSet<OpOperand *> weights;
  DenseSet<Operation *> scoreProducts;
  for (AttentionOp attention : graph.getOps<AttentionOp>())
    if (std::optional<ScoreChain> chain = findScoreChain(attention.getScores()))
      scoreProducts.insert(chain->product);
  for (MatmulOp matmul : graph.getOps<MatmulOp>())
    for (bool isTransposed : {false, true}) {
      if (!isa<FloatType>(getElementType(matmul)) ||
          isByteType(getElementType(matmul.getLhs())) ||
          scoreProducts.contains(matmul))
        continue;
      WeightedSum sum(matmul, isTransposed);
      OpOperand &operand = sum.getWeightsOperand();
      WeightChain chain = findWeightChain(operand.get());
      SmallVector<Operation *> exponentials = findExponentials(chain);
      if (exponentials.empty())
        continue;
      OpBuilder builder(matmul);
      if (!canChain(chain, sum.createValues(builder)))
        continue;
      candidates.emplace_back(sum, std::move(exponentials));
      weights.insert(&operand);
      break;
    }
  eraseDeadOps(graph);
  SmallVector<WeightedSum> sums;
  for (const auto &[sum, exponentials] : candidates)
    if (feedOnly(exponentials, weights))
      sums.push_back(sum);
  return sums;
}

//===----------------------------------------------------------------------===//
// Masks
//===----------------------------------------------------------------------===//

namespace {
/// Finds the keys at which an element may differ from zero, or from -inf.
class SupportFinder {
public:
  explicit SupportFinder(const KeyAxis &axis) : axis(axis) {}

  KeyRange find(Element element, double absent) {
    element = skipViews(std::move(element));
    auto found = known.find({element.value, absent == 0});
    if (found != known.end() && found->second.first == element.index)
      return found->second.second;
    if (--visitsLeft < 0)
      return KeyRange::getUnknown();
    KeyRange keys = findAnew(element, absent);
    known[{element.value, absent == 0}] = {element.index, keys};
    return keys;
  }

private:
  KeyRange findAnew(const Element &element, double absent) {
    auto findIn = [&](unsigned operand) {
      return find(element.getOperand(operand), absent);
    };
    auto findInBoth = [&](bool needsBoth) {
      KeyRange lhs = findIn(0), rhs = findIn(1);
      return needsBoth ? axis.intersect(lhs, rhs) : axis.unite(lhs, rhs);
    };
    if (isFloatCast(element.getOp()))
      return findIn(0);
    if (element.is<SelectOp>()) {
      auto findInBranch = [&](bool truth) {
        KeyRange keys = findIn(truth ? 1 : 2);
        return axis.intersect(
            keys, MaskAnalysis(axis).findKeys(element.getOperand(0), truth));
      };
      KeyRange onTrue = findInBranch(true);
      return axis.unite(onTrue, findInBranch(false));
    }
    if (absent == 0) {
      if (element.is<ExpOp>())
        return find(element.getOperand(0), -INFINITY);
      if (element.is<NegOp, DivOp>())
        return findIn(0);
      if (element.is<MulOp, AddOp, SubOp>())
        return findInBoth(/*needsBoth=*/element.is<MulOp>());
    } else {
      std::optional<Scaling> scaling = matchScaling(element.getOp());
      if (scaling && scaling->constant > 0)
        return findIn(scaling->operand);
      if (element.is<SubOp>())
        return findIn(0);
      if (element.is<AddOp>())
        return findInBoth(/*needsBoth=*/true);
    }
    return MaskAnalysis(axis).findKeys(
        element, [&](Scalar value) { return value.real != absent; });
  }

  const KeyAxis &axis;
  DenseMap<std::pair<Value, int>, std::pair<Index, KeyRange>> known;
  int64_t visitsLeft = 1024;
};
} // namespace

/// If `mask` leaves an operand as it is for all of the `seen` keys, returns it.
static Value findUnmasked(const Element &mask, const KeyAxis &axis,
                          const KeyRange &seen) {
  auto coversSeen = [&](const KeyRange &keys) {
    KeyRange both = axis.intersect(seen, keys);
    return keys.isExact && both.first == seen.first && both.last == seen.last;
  };
  Operation *op = mask.getOp();
  if (isa<SelectOp>(op))
    for (bool truth : {true, false})
      if (coversSeen(MaskAnalysis(axis).findKeys(mask.getOperand(0), truth)))
        return op->getOperand(truth ? 1 : 2);
  // It captures, so that it cannot convert to a bool.
  auto isZero = [&](Scalar value) { return value.real == 0; };
  if (isa<AddOp>(op) && isa<FloatType>(getElementType(mask.value)))
    for (unsigned side : {0, 1})
      if (coversSeen(
              MaskAnalysis(axis).findKeys(mask.getOperand(side), isZero)))
        return op->getOperand(1 - side);
  return {};
}

static void deriveBounds(ChainedMatmulOp op) {
  Shape shape = getShape(op.getWeights());
  KeyAxis axis(shape);
  KeyRange seen = axis.makeMonotonic(
      SupportFinder(axis).find({op.getWeights(), getIdentityIndex(shape)}, 0));
  if (!seen.first && !seen.last)
    return;
  auto getMap = [&](const std::optional<Expr> &bound) {
    Shape rows(ArrayRef(shape).drop_back());
    return bound ? MapAttr::get(op.getContext(), IndexMap{rows, *bound, {}})
                 : nullptr;
  };
  op.setFirstAttr(getMap(seen.first));
  op.setLastAttr(getMap(seen.last));

  // Each op of a chain is read at one index, by nothing outside the chain.
  WeightChain chain = makeWeightsPrivate(&op.getWeightsMutable());
  DenseMap<Value, Index> indices{{op.getWeights(), getIdentityIndex(shape)}};
  for (Operation *link : llvm::reverse(chain.ops)) {
    if (isa<MatmulOp>(link))
      continue;
    Element element{link->getResult(0), indices.lookup(link->getResult(0))};
    for (unsigned number : llvm::seq(link->getNumOperands()))
      indices[link->getOperand(number)] = element.getOperand(number).index;
    if (Value unmasked = findUnmasked(element, axis, seen))
      element.value.replaceAllUsesWith(unmasked);
  }
}

namespace {
struct ChainMatmuls : graph::impl::ChainMatmulsBase<ChainMatmuls> {
  void runOnOperation() override {
    SmallVector<ChainedMatmulOp> chained;
    for (const WeightedSum &sum : findSumsToChain(getOperation())) {
      MatmulOp matmul = sum.getMatmul();
      OpBuilder builder(matmul);
      Value weights = sum.orient(builder, sum.getWeightsOperand().get());
      Value values = sum.createValues(builder);
      Shape shape = getShape(weights);
      shape.back() = getShape(values).back();
      chained.push_back(ChainedMatmulOp::create(
          builder, matmul.getLoc(),
          getTensorType(shape, getElementType(matmul)), weights, values,
          /*first=*/MapAttr(), /*last=*/MapAttr(), matmul.getTf32()));
      matmul.replaceAllUsesWith(sum.orient(builder, chained.back()));
      matmul.erase();
    }
    llvm::for_each(chained, deriveBounds);
    eraseDeadOps(getOperation());
  }
};
} // namespace
