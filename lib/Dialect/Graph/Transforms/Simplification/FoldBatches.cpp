//===- FoldBatches.cpp - One matmul for a batch that shares a matrix ------===//

#include "../Rewriting.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "tilefuse/Dialect/Graph/Transforms/Passes.h"

namespace tilefuse::graph {
#define GEN_PASS_DEF_FOLDBATCHES
#include "tilefuse/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace tilefuse::graph

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

namespace {
/// Inner batch axes that share the right matrix become more rows of the left.
struct FoldBatchIntoRows : OpRewritePattern<MatmulOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(MatmulOp op,
                                PatternRewriter &rewriter) const override {
    auto broadcast = op.getRhs().getDefiningOp<BroadcastOp>();
    // A small constant has absorbed a broadcast that only adds axes.
    if (!broadcast && !op.getRhs().getDefiningOp<ConstantOp>())
      return failure();
    Value matrices = broadcast ? broadcast.getOperand() : op.getRhs();
    Shape result = getShape(op);
    Shape source = padToRank(getShape(matrices), result.size());
    size_t batchRank = result.size() - 2, kept = batchRank;
    while (kept > 0 && source[kept - 1] == 1)
      --kept;
    if (kept == batchRank)
      return failure();

    Expr rows = product(ArrayRef(result).drop_front(kept).drop_back());
    Expr depth = op.getDepth(), columns = result.back();
    auto withBatch = [&](const Expr &height, const Expr &width) {
      Shape shape(ArrayRef(result).take_front(kept));
      shape.append({height, width});
      return shape;
    };
    source.erase(source.begin() + kept, source.begin() + batchRank);
    Location loc = op.getLoc();
    Value lhs = changeShape<ReshapeOp>(rewriter, loc, op.getLhs(),
                                       withBatch(rows, depth));
    Value rhs = changeShape<BroadcastOp>(
        rewriter, loc, changeShape<ReshapeOp>(rewriter, loc, matrices, source),
        withBatch(depth, columns));
    Value folded = MatmulOp::create(
        rewriter, loc,
        getTensorType(withBatch(rows, columns), getElementType(op)), lhs, rhs,
        op.getTf32());
    rewriter.replaceOpWithNewOp<ReshapeOp>(op, op.getType(), folded);
    return success();
  }
};

struct FoldBatches : graph::impl::FoldBatchesBase<FoldBatches> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add<FoldBatchIntoRows>(&getContext());
    if (failed(applyPatternsGreedily(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace
