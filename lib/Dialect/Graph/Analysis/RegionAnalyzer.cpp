//===- RegionAnalyzer.cpp - From a region's ops to a FusedRegion ----------===//
//
// 1. The anchor gives the domain, and which elements of its operands a point of
//    the domain needs. A region with no anchor takes a result's shape.
// 2. Each anchor's element is followed forward. That places every value of the
//    epilogue, and shows whether one kernel can compute them all.
// 3. Each result gets the map at which it is stored.
// 4. `buildFormula` works back from all the elements that are wanted.
//
// Attention is analysed again if its loads show that heads share their keys.
//
//===----------------------------------------------------------------------===//

#include "FormulaBuilder.h"
#include "tilefuse/Dialect/Graph/Analysis/Schedule.h"
#include "tilefuse/Dialect/Graph/Analysis/ScoreChain.h"
#include "tilefuse/Dialect/Graph/Analysis/Storage.h"
#include "tilefuse/Index/Syntax.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

/// Takes the shape before any last reshapes of a transposed value, since tiles
/// must see the transposed axes apart.
static Shape choosePointwiseDomain(Block &body) {
  Value first = body.getTerminator()->getOperand(0);
  DenseSet<Value> inOrder{first};
  for (Operation &op : llvm::reverse(body.without_terminator())) {
    if (!inOrder.contains(op.getResult(0)))
      continue;
    if (isa<TransposeOp>(op))
      return getShape(op.getResult(0));
    if (isBijective(&op))
      inOrder.insert_range(op.getOperands());
  }
  return getComputedShape(first);
}

/// Any one-to-one placement of a result is right. This picks the one at which
/// an earlier result computes the value anyway.
static void placeBackward(Block &body, Value result, Placement placement,
                          Placements &placements) {
  if (!placements.try_emplace(result, std::move(placement)).second)
    return;
  for (Operation &op : llvm::reverse(body.without_terminator())) {
    auto placed = placements.find(op.getResult(0));
    if (placed != placements.end() && isBijective(&op))
      for (OperandRead &read : getOperandReads(&op, placed->second))
        placements.try_emplace(read.value, std::move(read.placement));
  }
}

namespace {
class RegionAnalyzer {
public:
  explicit RegionAnalyzer(FusionOp fusion)
      : fusion(fusion), body(*fusion.getBody()) {}

  /// With attention, `sharedHeads` adjacent heads form an axis of their own.
  FailureOr<FusedRegion> run(int64_t sharedHeads) {
    auto attentions = body.getOps<AttentionOp>();
    auto reductions = body.getOps<ReduceOp>();
    LogicalResult started = success();
    if (!attentions.empty())
      started = startAttention(*attentions.begin(), sharedHeads);
    else if (!body.getOps<ChainedMatmulOp>().empty())
      started = startChained(sharedHeads);
    else if (!body.getOps<MatmulOp>().empty())
      started = startContraction();
    else if (!reductions.empty())
      startReduction(*reductions.begin());
    else
      region.domain = choosePointwiseDomain(body);
    if (failed(started) || failed(placeSums()) || failed(placeResults()))
      return failure();
    for (auto &[formula, roots] : wanted) {
      FailureOr<Formula> built = buildFormula(body, region, sums, roots);
      if (failed(built))
        return failure();
      *formula = std::move(*built);
    }
    if (region.attention && !region.hasSoftmax())
      findValueLoads();
    return std::move(region);
  }

private:
  void want(Formula &formula, Value value, Index index) {
    wanted[&formula].push_back({value, {std::move(index), {}}});
  }

  /// Asks for the operands of `matmul`'s element at `index`.
  void wantOperands(MatmulOp matmul, const Index &index, const Expr &k,
                    Formula &lhs, Formula &rhs) {
    Index left = index, right = index;
    left[index.size() - 1] = right[index.size() - 2] = k;
    want(lhs, matmul.getLhs(), left);
    want(rhs, matmul.getRhs(), right);
  }

  LogicalResult startContraction() {
    region.matmuls = llvm::to_vector<2>(body.getOps<MatmulOp>());
    region.domain = getShape(region.matmuls.front());
    region.depth = region.matmuls.front().getDepth();
    Index point = getIdentityIndex(region.domain);
    for (MatmulOp matmul : region.matmuls) {
      if (!canShareLoop(region.matmuls.front(), matmul))
        return matmul.emitOpError(
            "differs in shape or type from the other matmul of its region");
      sums[matmul] = {point, {}};
      wantOperands(matmul, point,
                   Expr::variable(region.getDepthVariable(), region.depth),
                   region.lhs, region.rhs);
    }
    return success();
  }

  void startReduction(ReduceOp first) {
    region.reduction = ReductionDomain::of(first);
    region.domain = region.reduction->extents;
  }

  LogicalResult startAttention(AttentionOp op, int64_t sharedHeads) {
    std::optional<ScoreChain> chain = findScoreChain(op.getScores());
    if (!chain || !canStream(op.getScores(), op.getValues()))
      return op.emitOpError(
                 "needs scores that are an elementwise function of one "
                 "matmul, and static head sizes from 1 to ")
             << mostHeadSize;
    region.attention.emplace().softmax = op;
    Index scores = startWeightedSums(ArrayRef(op), *chain, sharedHeads);
    if (op.getFactors())
      want(region.lhs, op.getFactors(), scores);
    return success();
  }

  LogicalResult startChained(int64_t sharedHeads) {
    auto ops = llvm::to_vector<2>(body.getOps<ChainedMatmulOp>());
    SmallVector<Value> weights;
    for (ChainedMatmulOp op : ops) {
      if (!canShareLoop(ops.front(), op))
        return op.emitOpError("differs in shape, type or bounds from the "
                              "other chained matmul of its region");
      weights.push_back(op.getWeights());
    }
    WeightChain chain = findWeightChain(weights);
    if (!canChain(chain, ops.front().getValues(), int64_t(ops.size())))
      return ops.front().emitOpError("needs static head sizes from 1 to ")
             << mostHeadSize << ", whose tiles fit in shared memory together";
    region.attention.emplace().chained = ops;
    startWeightedSums(ArrayRef(ops), chain.products, sharedHeads);
    return success();
  }

  /// Returns the index of the scores.
  template <typename Op>
  Index startWeightedSums(ArrayRef<Op> ops, ArrayRef<ScoreChain> chains,
                          int64_t sharedHeads) {
    Op op = ops.front();
    Shape shape = getShape(op);
    size_t batchRank = shape.size() - 2;
    region.domain = shape;
    region.domain.insert(region.domain.end() - 2, sharedHeads);
    if (batchRank > 0)
      region.domain[batchRank - 1] =
          floorDiv(shape[batchRank - 1], sharedHeads);
    region.depth = getShape(op.getOperand(0)).back();

    Index result = getIdentityIndex(region.domain);
    if (batchRank > 0)
      result[batchRank - 1] =
          result[batchRank - 1] * sharedHeads + result[batchRank];
    result.erase(result.begin() + batchRank);
    FusedRegion::Attention &attention = *region.attention;
    if (op.getFirstAttr())
      attention.first = op.getFirstAttr().getValue().value.substitute(result);
    if (op.getLastAttr())
      attention.last = op.getLastAttr().getValue().value.substitute(result);

    Index scores = result, values = result;
    scores[batchRank + 1] = values[batchRank] =
        Expr::variable(region.getDepthVariable(), region.depth);
    for (Op each : ops) {
      sums[each] = {result, {}};
      want(region.lhs, each.getOperand(0), scores);
      want(region.rhs, each.getValues(), values);
    }
    attention.products.resize(chains.size());
    for (auto [chain, product] : llvm::zip_equal(chains, attention.products)) {
      product.op = chain.product;
      product.isTransposed = chain.isTransposed;
      product.headSize = product.op.getDepth().getOffset();
      wantOperands(product.op, substitute(chain.productIndex, scores),
                   Expr::variable(region.getHeadVariable(), product.headSize),
                   chain.isTransposed ? product.keys : product.queries,
                   chain.isTransposed ? product.queries : product.keys);
    }
    return scores;
  }

  bool isScoreProduct(Operation *op) const {
    return region.attention &&
           llvm::any_of(region.attention->products,
                        [&](const auto &product) { return product.op == op; });
  }

  /// In attention's gradients, each of the values is also a product's keys.
  void findValueLoads() {
    auto getLoad = [&](const Formula &formula, unsigned root) {
      const FormulaNode &node = formula.nodes[root];
      return isStaged(node, region.getDepthVariable()) ? &node : nullptr;
    };
    Index point = getIdentityIndex(region.getExtents());
    point.back() = point[region.domain.size() - 1];
    for (FusedRegion::Attention::Product &product :
         region.attention->products) {
      const FormulaNode *keys = getLoad(product.keys, product.keys.roots[0]);
      if (!keys || region.domain.back() != product.headSize)
        continue;
      for (unsigned root : region.rhs.roots)
        if (const FormulaNode *values = getLoad(region.rhs, root);
            values && values->source == keys->source &&
            values->map == keys->map.compose(point, values->map.extents))
          product.valueLoad = root;
    }
  }

  /// Places the ops that only a float matmul's epilogue takes.
  std::optional<Placement> placeAmongColumns(Operation *op) {
    auto findPlaced = [&](Value value) -> const Placement * {
      auto placed = sums.find(value);
      return placed == sums.end() ? nullptr : &placed->second;
    };
    if (region.attention || !region.usesTensorCores())
      return std::nullopt;
    if (auto concat = dyn_cast<ConcatOp>(op))
      return placeConcat(concat, findPlaced);
    auto swap = dyn_cast<SwapOp>(op);
    const Placement *operand = swap ? findPlaced(swap.getOperand()) : nullptr;
    if (!operand || !swapsColumns(swap, *operand, region.domain) ||
        !llvm::is_contained({uint64_t(0), swap.getDistance()},
                            uint64_t(region.swapDistance)))
      return std::nullopt;
    region.swapDistance = int64_t(swap.getDistance());
    return *operand;
  }

  /// Follows each anchor's elements forward to the results.
  LogicalResult placeSums() {
    for (Operation &op : body.without_terminator()) {
      if (std::optional<Placement> placement = placeAmongColumns(&op)) {
        sums[op.getResult(0)] = *placement;
        continue;
      }
      std::optional<Placement> source;
      for (Value operand : op.getOperands()) {
        auto placed = sums.find(operand);
        if (placed == sums.end())
          continue;
        if (source && *source != placed->second)
          return op.emitOpError(
              "combines different elements of a matmul of its own region");
        source = placed->second;
      }
      auto reduce = dyn_cast<ReduceOp>(op);
      if (!source && reduce && region.reduction &&
          region.reduction->isDomainOf(reduce)) {
        source = {region.reduction->operandIndex, {}};
        placeBackward(body, reduce.getOperand(), *source, others);
      }
      if (!source) {
        bool isKnown = sums.contains(op.getResult(0)) || isScoreProduct(&op);
        if (isAnchor(&op) && !isKnown)
          return op.emitOpError(
              "cannot share a kernel with the rest of its region");
        continue;
      }
      std::optional<Placement> placement =
          region.reduction ? region.reduction->place(&op, *source)
                           : placeResult(&op, *source);
      if (!placement)
        return op.emitOpError("cannot follow a ")
               << (region.reduction ? "reduction" : "matmul")
               << " in one region";
      sums[op.getResult(0)] = *placement;
    }
    return success();
  }

  LogicalResult placeResults() {
    Expr position = linearize(getIdentityIndex(region.domain), region.domain);
    for (auto [result, stored] : llvm::zip_equal(
             body.getTerminator()->getOperands(), fusion.getResults())) {
      Shape shape = getComputedShape(result);
      if (!sums.contains(result)) {
        if (product(shape) != product(region.domain) || region.attention)
          return fusion.emitOpError("has a result of shape ")
                 << formatShape(shape) << " that does not fill its domain "
                 << formatShape(region.domain);
        placeBackward(body, result, {delinearize(position, shape), {}}, others);
      }
      const Placement &placement =
          (sums.contains(result) ? sums : others)[result];
      wanted[&region.results].push_back({result, placement});
      Index index = placement.index;
      if (auto append = result.getDefiningOp<AppendOp>()) {
        size_t axis = append.getAxis();
        index[axis] = index[axis] + getShape(append.getBase())[axis];
      }
      region.stores.push_back({region.getExtents(),
                               linearize(index, getStorageShape(stored)),
                               placement.conditions});
    }
    return success();
  }

  FusionOp fusion;
  Block &body;
  FusedRegion region;
  Placements sums, others;
  llvm::MapVector<Formula *, SmallVector<OperandRead>> wanted;
};
} // namespace

/// Returns how many adjacent heads read the same keys and values.
static int64_t countSharedHeads(const FusedRegion &region) {
  constexpr int64_t mostHeads = 256;
  if (!region.attention || region.domain.size() < 4)
    return 1;
  unsigned axis = region.domain.size() - 4;
  int64_t heads = region.domain[axis].asConstant().value_or(1);
  Index point = getIdentityIndex(region.getExtents());
  for (int64_t shared = std::min(heads, mostHeads); shared > 1; --shared) {
    if (heads % shared != 0)
      continue;
    point[axis] = Expr::variable(axis, heads / shared) * shared +
                  Expr::variable(axis + 1, shared);
    auto differs = [&](const FormulaNode &node) {
      return node.map.compose(point, {}).uses(axis + 1);
    };
    auto hasOwnKeys = [&](const FusedRegion::Attention::Product &product) {
      return llvm::any_of(product.keys.nodes, differs);
    };
    if (llvm::none_of(region.attention->products, hasOwnKeys) &&
        llvm::none_of(region.rhs.nodes, differs))
      return shared;
  }
  return 1;
}

FailureOr<FusedRegion> FusedRegion::analyze(FusionOp fusion) {
  for (auto constant : fusion.getOps<ConstantOp>())
    if (!constant.getValue().isSplat())
      return constant.emitOpError("must be a splat inside a region; pass other "
                                  "constants as operands");
  FailureOr<FusedRegion> region = RegionAnalyzer(fusion).run(1);
  int64_t sharedHeads = succeeded(region) ? countSharedHeads(*region) : 1;
  return sharedHeads == 1 ? region : RegionAnalyzer(fusion).run(sharedHeads);
}
