//===- SpellOut.cpp - Attention as primitive ops --------------------------===//

#include "SpellOut.h"

#include "tilefuse/Dialect/Graph/Analysis/ScoreChain.h"

#include <cmath>

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

static Tensor evaluate(const Expr &expr, Tensor like);

static Tensor evaluate(const Atom &atom, Tensor like) {
  if (atom->variableMask == 0)
    return like.size(Expr(Term{1, {atom}}));
  if (atom->kind == AtomKind::Variable)
    return like.iota(atom->id);
  Tensor lhs = evaluate(atom->lhs, like), rhs = evaluate(atom->rhs, like);
  if (atom->kind == AtomKind::Min)
    return lhs.apply<MinOp>(rhs);
  if (atom->kind == AtomKind::Max)
    return lhs.apply<MaxOp>(rhs);
  // The graph's division rounds toward zero, and an index's rounds down.
  bool mayBeNegative = !atom->lhs.isNonNegative();
  Tensor rest = lhs.apply<RemOp>(rhs);
  if (mayBeNegative)
    rest = (rest + rhs).apply<RemOp>(rhs);
  if (atom->kind == AtomKind::Mod)
    return rest;
  return (mayBeNegative ? lhs - rest : lhs) / rhs;
}

/// The value of `expr` at each index of `like`.
static Tensor evaluate(const Expr &expr, Tensor like) {
  Tensor sum = like.size(expr.getOffset());
  for (const Term &term : expr.getTerms()) {
    Tensor product = like.size(term.coefficient);
    for (const Atom &factor : term.factors)
      product = product * evaluate(factor, like);
    sum = sum + product;
  }
  return sum;
}

Tensor graph::findSeenKeys(MapAttr first, MapAttr last, Tensor scores) {
  Tensor keys = scores.iota(scores.getShape().size() - 1), isSeen;
  if (first)
    isSeen = keys.is(Predicate::Ge, evaluate(first.getValue().value, scores));
  if (last)
    isSeen = isSeen &
             keys.is(Predicate::Le, evaluate(last.getValue().value, scores));
  return isSeen;
}

static Tensor reduceKeys(Tensor scores, Combiner combiner) {
  return scores.reduce(combiner, std::ssize(scores.getShape()) - 1);
}

static Tensor getMaskedScores(ImplicitLocOpBuilder &builder, AttentionOp op) {
  Tensor scores = Tensor(builder, op.getScores()).widen();
  return scores.where(findSeenKeys(op.getFirstAttr(), op.getLastAttr(), scores),
                      -INFINITY);
}

/// Those of a row of -inf are zeros.
static Tensor getExponentials(Tensor scores, Tensor top) {
  return (scores - top.where(top.is(Predicate::Ne, -INFINITY))).apply<ExpOp>();
}

static void replace(Operation *op, Tensor result) {
  Value old = op->getResult(0);
  old.replaceAllUsesWith(result.cast(getElementType(old)));
  op->erase();
}

void graph::spellOutStatistic(SoftmaxStatisticOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Tensor scores =
      getMaskedScores(builder, op.getAttention().getDefiningOp<AttentionOp>());
  Tensor result = reduceKeys(scores, Combiner::Max);
  if (op.getCombiner() == Combiner::Sum)
    result = reduceKeys(getExponentials(scores, result), Combiner::Sum);
  replace(op, result);
}

static void spellOut(AttentionOp op) {
  for (Operation *user : llvm::to_vector(op->getUsers()))
    if (auto statistic = dyn_cast<SoftmaxStatisticOp>(user))
      spellOutStatistic(statistic);
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Tensor scores = getMaskedScores(builder, op);
  Tensor top = reduceKeys(scores, Combiner::Max);
  Tensor weights = getExponentials(scores, top);
  Tensor sum = reduceKeys(weights, Combiner::Sum);
  if (op.getFactors())
    weights = weights * scores.with(op.getFactors()).widen();
  Tensor values = scores.with(op.getValues());
  Tensor result =
      weights.cast(values.getElementType()).matmul(values, op.getTf32()) / sum;
  if (op.getZero() == ZeroRows::Masked)
    result = result.where(top.is(Predicate::Ne, -INFINITY));
  else if (op.getZero() == ZeroRows::Invalid)
    result = result.where(sum.is(Predicate::Gt, 0));
  replace(op, result);
}

static void spellOut(ChainedMatmulOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Tensor weights(builder, op.getWeights());
  weights =
      weights.where(findSeenKeys(op.getFirstAttr(), op.getLastAttr(), weights));
  replace(op, weights.matmul(weights.with(op.getValues()), op.getTf32()));
}

static bool hasNoKeys(Value weights) { return getShape(weights).back() == 0; }

bool graph::spellOutUnstreamable(func::FuncOp graph) {
  bool hasChanged = false;
  for (AttentionOp op : llvm::to_vector(graph.getOps<AttentionOp>()))
    if (hasNoKeys(op.getScores()) ||
        !canStream(op.getScores(), op.getValues())) {
      spellOut(op);
      hasChanged = true;
    }
  for (ChainedMatmulOp op : llvm::to_vector(graph.getOps<ChainedMatmulOp>()))
    if (hasNoKeys(op.getWeights()) ||
        !canChain(findWeightChain(op.getWeights()), op.getValues())) {
      spellOut(op);
      hasChanged = true;
    }
  return hasChanged;
}
