//===- AttentionRule.cpp - The gradient of attention ----------------------===//
//
// The weights p are computed again from the scores and each row's statistics.
// With g the gradient of the result:
//
//   values:  transpose(p) x g
//   scores:  p * (g x transpose(values) - rowsum(g * result))
//
//===----------------------------------------------------------------------===//

#include "Sweep.h"

#include "../Attention/SpellOut.h"
#include "tilefuse/Dialect/Graph/Analysis/ScoreChain.h"

#include <cmath>

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;
using namespace tilefuse::graph::gradients;

/// Whether a mask may give a whole row one huge finite score. Its log-sum-exp
/// would then be rounded to its maximum.
static bool mayFillRows(AttentionOp op) {
  std::optional<ScoreChain> chain = findScoreChain(op.getScores());
  return !chain ||
         llvm::any_of(chain->ops,
                      llvm::IsaPred<SelectOp, AddOp, SubOp, MaxOp, MinOp>);
}

static Tensor recomputeWeights(AttentionOp op, Tensor scores) {
  Tensor top = scores.with(op).getStatistic(Combiner::Max);
  Tensor sum = scores.with(op).getStatistic(Combiner::Sum);
  Tensor hasKeys, isValid;
  if (op.getZero() == ZeroRows::Masked)
    hasKeys = top.is(Predicate::Ne, -INFINITY);
  else if (op.getZero() == ZeroRows::Invalid)
    isValid = sum.is(Predicate::Gt, 0);
  Tensor shift = sum.apply<LogOp>();
  if (mayFillRows(op))
    scores = scores - top.where(hasKeys);
  else
    shift = shift + top;
  Tensor weights =
      (scores - shift.where(hasKeys)).apply<ExpOp>().where(isValid);
  return weights.where(
      findSeenKeys(op.getFirstAttr(), op.getLastAttr(), scores));
}

void gradients::reverseAttention(Sweep &sweep, AttentionOp op,
                                 Tensor gradient) {
  Tensor values = sweep.get(op.getValues()), factors;
  if (op.getFactors())
    factors = sweep.get(op.getFactors()).widen();
  auto weigh = [&](Tensor x) { return factors ? x * factors : x; };
  Type type = values.getElementType();
  Tensor weights = recomputeWeights(op, sweep.get(op.getScores()).widen());
  Tensor g = sweep.round(gradient, type);
  sweep.add(values,
            weigh(weights).cast(type).transpose().matmul(g, op.getTf32()));

  // Both terms use the rounded gradient, so that they cancel where they should.
  Tensor result = sweep.get(op).widen();
  Tensor average =
      (g.widen() * result).reduce(Combiner::Sum, std::ssize(g.getShape()) - 1);
  Tensor slopes = g.matmul(values.transpose(), op.getTf32());
  sweep.add(op.getScores(), weights * (weigh(slopes) - average));
  if (factors)
    sweep.add(op.getFactors(), weights * slopes);
  if (std::optional<ScoreChain> chain = findScoreChain(op.getScores()))
    sweep.scoreProducts.insert(chain->product);
}
