//===- SimplifyGraph.cpp - Folds, and rewrites that help fusion -----------===//

#include "../Attention/SpellOut.h"
#include "../Rewriting.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "tilefuse/Dialect/Graph/Transforms/Passes.h"

#include <cmath>

namespace tilefuse::graph {
#define GEN_PASS_DEF_SIMPLIFYGRAPH
#include "tilefuse/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace tilefuse::graph

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

static Value createFilledLike(OpBuilder &builder, Location loc, double number,
                              Value like) {
  Scalar value =
      convert({.real = number}, ElementType::F32, getHostType(like.getType()));
  return createSplat(builder, loc, value, getElementType(like), getShape(like));
}

namespace {
/// f(broadcast(a), broadcast(b)) becomes broadcast(f(a, b)), if that is
/// smaller.
struct ComputeBeforeBroadcast : OpTraitRewritePattern<Pointwise> {
  using OpTraitRewritePattern::OpTraitRewritePattern;

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    Shape small;
    for (Value operand : op->getOperands()) {
      if (getSplatValue(operand))
        continue;
      auto broadcast = operand.getDefiningOp<BroadcastOp>();
      if (!broadcast)
        return failure();
      Shape source = getShape(broadcast.getOperand());
      small = padToRank(small, std::max(small.size(), source.size()));
      for (auto [joint, size] :
           llvm::zip(llvm::reverse(small), llvm::reverse(source)))
        if (size != 1)
          joint = size;
    }
    Value result = op->getResult(0);
    Shape full = getShape(result);
    if (padToRank(small, full.size()) == full)
      return failure();

    Location loc = op->getLoc();
    SmallVector<Value> operands;
    for (Value operand : op->getOperands()) {
      if (std::optional<Scalar> splat = getSplatValue(operand))
        operands.push_back(
            createSplat(rewriter, loc, *splat, getElementType(operand), small));
      else
        operands.push_back(changeShape<BroadcastOp>(
            rewriter, loc, operand.getDefiningOp()->getOperand(0), small));
    }
    Operation *early = rewriter.clone(*op);
    rewriter.modifyOpInPlace(early, [&] {
      early->setOperands(operands);
      early->getResult(0).setType(getTensorType(small, getElementType(result)));
    });
    rewriter.replaceOpWithNewOp<BroadcastOp>(op, result.getType(),
                                             early->getResult(0));
    return success();
  }
};

struct ExpandSmallPower : OpRewritePattern<PowOp> {
  using OpRewritePattern::OpRewritePattern;

  /// Unlike sqrt, pow gives 0 for minus zero, and infinity for minus infinity.
  static Value createRoot(OpBuilder &builder, Location loc, Value x) {
    Value root = AbsOp::create(builder, loc, SqrtOp::create(builder, loc, x));
    Value isLowest =
        CompareOp::create(builder, loc, Predicate::Eq, x,
                          createFilledLike(builder, loc, -INFINITY, x));
    return SelectOp::create(builder, loc, isLowest,
                            createFilledLike(builder, loc, INFINITY, x), root);
  }

  LogicalResult matchAndRewrite(PowOp op,
                                PatternRewriter &rewriter) const override {
    std::optional<Scalar> splat = getSplatValue(op.getRhs());
    if (!splat)
      return failure();
    bool isReal = isa<FloatType>(getElementType(op));
    double exponent = isReal ? splat->real : double(splat->integer);
    if (!llvm::is_contained({1.0, 2.0, 3.0, 4.0}, exponent) &&
        !(isReal && llvm::is_contained({0.5, -1.0, -2.0}, exponent)))
      return failure();

    Location loc = op.getLoc();
    Value base = op.getLhs();
    if (exponent == 0.5)
      base = createRoot(rewriter, loc, base);
    // Dividing first keeps x * x from overflowing where 1 / (x * x) does not.
    if (exponent < 0)
      base = DivOp::create(rewriter, loc,
                           createFilledLike(rewriter, loc, 1, base), base);
    Value result = base;
    if (std::fabs(exponent) >= 2)
      result = MulOp::create(rewriter, loc, base, base);
    if (exponent >= 3)
      result =
          MulOp::create(rewriter, loc, result, exponent == 3 ? base : result);
    rewriter.replaceOp(op, result);
    return success();
  }
};

/// A table must be in memory, so one that is only converted is read as it was.
struct GatherBeforeCast : OpRewritePattern<GatherOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(GatherOp op,
                                PatternRewriter &rewriter) const override {
    auto cast = op.getSource().getDefiningOp<CastOp>();
    if (!cast)
      return failure();
    Value table = changeShape<ReshapeOp>(
        rewriter, op.getLoc(), cast.getOperand(), getShape(op.getTable()));
    Value picked =
        GatherOp::create(rewriter, op.getLoc(),
                         getTensorType(getShape(op), getElementType(table)),
                         table, op.getIndices(), op.getAxis());
    rewriter.replaceOpWithNewOp<CastOp>(op, op.getType(), picked);
    return success();
  }
};

/// The same for a quantised table: only the rows that are picked are scaled.
struct GatherBeforeScale : OpRewritePattern<GatherOp> {
  using OpRewritePattern::OpRewritePattern;

  /// Whether `table` is bytes under a few ops whose other operands broadcast.
  static bool isDequantized(Value table, int opsLeft = 4) {
    Operation *op = table.getDefiningOp();
    if (isByteType(getElementType(table)))
      return !op || isa<ConstantOp>(op);
    if (opsLeft == 0 || !isa_and_present<CastOp, SubOp, MulOp>(op))
      return false;
    auto repeats = [](Value value) {
      while (auto cast = value.getDefiningOp<CastOp>())
        value = cast.getOperand();
      return getSplatValue(value) || value.getDefiningOp<BroadcastOp>();
    };
    return isDequantized(op->getOperand(0), opsLeft - 1) &&
           llvm::all_of(op->getOperands().drop_front(), repeats);
  }

  /// Gives what `op` would of `table`, wherever the index is in range.
  static Value pick(OpBuilder &builder, GatherOp op, Value table) {
    Location loc = op.getLoc();
    Shape result = getShape(op), indices = getShape(op.getIndices());
    Type element = getElementType(table);
    if (std::optional<Scalar> splat = getSplatValue(table))
      return createSplat(builder, loc, *splat, element, result);
    if (Operation *source = table.getDefiningOp();
        source && source->hasTrait<Pointwise>()) {
      SmallVector<Value> operands;
      for (Value operand : source->getOperands())
        operands.push_back(pick(builder, op, operand));
      return recreate(builder, source, operands,
                      getTensorType(result, element));
    }

    Shape whole = getShape(table);
    if (auto broadcast = table.getDefiningOp<BroadcastOp>())
      table = broadcast.getOperand();
    Shape own = padToRank(getShape(table), whole.size()), picked = own;
    size_t axis = op.getAxis();
    bool varies = own[axis] == whole[axis];
    if (!varies)
      indices.assign(indices.size(), Expr(1));
    picked.insert(picked.erase(picked.begin() + axis), indices.begin(),
                  indices.end());
    table = changeShape<ReshapeOp>(builder, loc, table, varies ? own : picked);
    if (varies)
      table = GatherOp::create(builder, loc, getTensorType(picked, element),
                               table, op.getIndices(), axis);
    return changeShape<BroadcastOp>(builder, loc, table, result);
  }

  static Value testInRange(OpBuilder &builder, GatherOp op) {
    Location loc = op.getLoc();
    Shape result = getShape(op), shape = getShape(op.getIndices());
    RankedTensorType type = getTensorType(shape, builder.getI64Type());
    Value index = builder.createOrFold<CastOp>(loc, type, op.getIndices());
    Value end =
        SizeOp::create(builder, loc, type,
                       DimsAttr::get(builder.getContext(),
                                     getShape(op.getTable())[op.getAxis()]));
    Value isBelow = CompareOp::create(builder, loc, Predicate::Lt, index, end);
    Value isInside = AndOp::create(
        builder, loc, isBelow,
        CompareOp::create(builder, loc, Predicate::Ge, index,
                          createFilledLike(builder, loc, 0, index)));
    shape.resize(result.size() - op.getAxis(), Expr(1));
    return changeShape<BroadcastOp>(
        builder, loc, changeShape<ReshapeOp>(builder, loc, isInside, shape),
        result);
  }

  LogicalResult matchAndRewrite(GatherOp op,
                                PatternRewriter &rewriter) const override {
    if (!op.getTable().getDefiningOp<MulOp>() || !isDequantized(op.getTable()))
      return failure();
    Value picked = pick(rewriter, op, op.getTable());
    Value isInside = testInRange(rewriter, op);
    rewriter.replaceOpWithNewOp<SelectOp>(
        op, isInside, picked, createFilledLike(rewriter, op.getLoc(), 0, op));
    return success();
  }
};

struct ZeroEmptyMatmul : OpRewritePattern<MatmulOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(MatmulOp op,
                                PatternRewriter &rewriter) const override {
    if (op.getDepth() != 0)
      return failure();
    rewriter.replaceOp(op, createFilledLike(rewriter, op.getLoc(), 0, op));
    return success();
  }
};

struct FoldReduction : OpRewritePattern<ReduceOp> {
  using OpRewritePattern::OpRewritePattern;

  static constexpr int64_t maxFoldedElements = 4096;

  static DenseElementsAttr evaluate(ReduceOp op, DenseElementsAttr operand) {
    ElementType type = getHostType(op.getType());
    StridedView runs = getReducedRuns(op, {});
    std::vector<Scalar> totals(op.getType().getNumElements(),
                               getIdentityValue(op.getCombiner(), type));
    int64_t length = op.getLength().getOffset();
    for (int64_t position = 0; position < operand.size(); ++position) {
      Scalar &total = totals[position / length];
      total = accumulate(op.getCombiner(), type, total,
                         getScalar(operand, runs.getSourcePosition(position)));
    }
    return getDenseAttr(op.getType(), totals);
  }

  LogicalResult matchAndRewrite(ReduceOp op,
                                PatternRewriter &rewriter) const override {
    DenseElementsAttr constant;
    if (op.getLength() == 1) {
      rewriter.replaceOp(op, op.getOperand());
    } else if (op.getLength() == 0) {
      Scalar identity =
          getIdentityValue(op.getCombiner(), getHostType(op.getType()));
      rewriter.replaceOp(op, createSplat(rewriter, op.getLoc(), identity,
                                         getElementType(op), getShape(op)));
    } else if (matchPattern(op.getOperand(), m_Constant(&constant)) &&
               constant.size() <= maxFoldedElements) {
      rewriter.replaceOpWithNewOp<ConstantOp>(op, evaluate(op, constant));
    } else {
      return failure();
    }
    return success();
  }
};

struct SimplifyGraph : graph::impl::SimplifyGraphBase<SimplifyGraph> {
  void runOnOperation() override {
    RewritePatternSet list(&getContext());
    list.add<ComputeBeforeBroadcast, ExpandSmallPower, FoldReduction,
             GatherBeforeCast, GatherBeforeScale, ZeroEmptyMatmul>(
        &getContext());
    FrozenRewritePatternSet patterns(std::move(list));
    // Operands come first, so one sweep carries a fold down a whole chain.
    auto config =
        GreedyRewriteConfig().setUseTopDownTraversal().setMaxIterations(
            GreedyRewriteConfig::kNoLimit);

    IRRewriter rewriter(&getContext());
    for (bool hasChanged = true; hasChanged;) {
      if (failed(applyPatternsGreedily(getOperation(), patterns, config)))
        return signalPassFailure();
      DominanceInfo dominance;
      eliminateCommonSubExpressions(rewriter, dominance, getOperation(),
                                    &hasChanged);
      if (!hasChanged)
        hasChanged = spellOutUnstreamable(getOperation());
    }
  }
};
} // namespace
