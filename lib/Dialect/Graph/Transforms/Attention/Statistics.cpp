//===- Statistics.cpp - Reductions that attention already makes -----------===//

#include "Statistics.h"

#include "../Rewriting.h"
#include "Elements.h"
#include "tilefuse/Dialect/Graph/Analysis/Extremes.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

/// The reductions that take a function of each of `source`'s elements.
static SmallVector<ReduceOp> findReductions(Value source) {
  constexpr size_t mostOps = 256;
  SmallVector<ReduceOp> reductions;
  SetVector<Operation *> users(source.user_begin(), source.user_end());
  for (size_t next = 0; next < std::min(users.size(), mostOps); ++next) {
    if (auto reduce = dyn_cast<ReduceOp>(users[next]))
      reductions.push_back(reduce);
    else if (isBijective(users[next]))
      users.insert_range(users[next]->getUsers());
  }
  return reductions;
}

static bool dependsOn(Operation *op, Operation *source) {
  SetVector<Operation *> reached;
  reached.insert(op);
  for (size_t next = 0; next < reached.size(); ++next)
    for (Value operand : reached[next]->getOperands())
      if (Operation *earlier = operand.getDefiningOp();
          earlier && !earlier->isBeforeInBlock(source))
        reached.insert(earlier);
  return reached.contains(source);
}

namespace {
/// Elements are over the identity index of the scores.
class RowReader {
public:
  explicit RowReader(Value scores)
      : shape(getShape(scores)), score{scores, getIdentityIndex(shape)},
        row(linearize(ArrayRef(score.index).drop_back(),
                      ArrayRef(shape).drop_back())) {}

  bool isMaximum(ReduceOp reduce) const {
    std::optional<Element> term = getTerm(reduce, Combiner::Max);
    return term && isSameElement(*term, score);
  }

  bool isSum(ReduceOp reduce) const {
    std::optional<Element> term = getTerm(reduce, Combiner::Sum);
    if (!term || !skipViews(*term).is<ExpOp>())
      return false;
    Element shifted = skipViews(skipViews(*term).getOperand(0));
    if (!shifted.is<SubOp>() || !isSameElement(shifted.getOperand(0), score))
      return false;
    Element shift = skipViews(shifted.getOperand(1));
    return shift.is<ReduceOp>() && isMaximum(cast<ReduceOp>(shift.getOp())) &&
           shift.index == delinearize(row, getShape(shift.value));
  }

private:
  /// What `reduce` combines, if its results are the scores' rows, in order.
  std::optional<Element> getTerm(ReduceOp reduce, Combiner combiner) const {
    if (reduce.getCombiner() != combiner || reduce.getAxes().size() != 1 ||
        reduce.getLength() != shape.back() ||
        product(getShape(reduce)) != product(ArrayRef(shape).drop_back()))
      return std::nullopt;
    Index index = delinearize(row, getShape(reduce));
    index[reduce.getAxes().front()] = score.index.back();
    return Element{reduce.getOperand(), index};
  }

  Shape shape;
  Element score;
  Expr row;
};
} // namespace

/// As the graph spells it, a row of -inf has a sum of NaN, unless it is empty.
static Value createSum(OpBuilder &builder, AttentionOp attention, Value top) {
  Location loc = attention.getLoc();
  Value sum = SoftmaxStatisticOp::create(builder, loc, top.getType(),
                                         Combiner::Sum, attention);
  Value spoiled =
      AddOp::create(builder, loc, sum, SubOp::create(builder, loc, top, top));
  Expr keys = getShape(attention.getScores()).back();
  if ((keys - 1).isNonNegative())
    return spoiled;
  Value count = SizeOp::create(
      builder, loc, getTensorType(getShape(top), builder.getI32Type()),
      DimsAttr::get(builder.getContext(), min(keys, 1)));
  Value isEmpty =
      CompareOp::create(builder, loc, Predicate::Eq, count,
                        createSplatLike(builder, {.integer = 0}, count));
  return SelectOp::create(builder, loc, isEmpty, sum, spoiled);
}

bool graph::reuseStatistics(AttentionOp attention) {
  Value scores = attention.getScores();
  RowReader reader(scores);
  Element source =
      skipViewsAndCasts({scores, getIdentityIndex(getShape(scores))});
  SmallVector<ReduceOp> reductions = findReductions(source.value);
  llvm::erase_if(reductions, [&](ReduceOp reduce) {
    return !(reader.isMaximum(reduce) || reader.isSum(reduce)) ||
           isTestedExtreme(reduce) || dependsOn(attention, reduce);
  });
  if (reductions.empty())
    return false;

  OpBuilder builder(attention->getNextNode());
  Shape rows = getShape(scores);
  rows.back() = 1;
  Value top = SoftmaxStatisticOp::create(
      builder, attention.getLoc(), getTensorType(rows, builder.getF32Type()),
      Combiner::Max, attention);
  for (ReduceOp reduce : reductions) {
    Value own = reduce.getCombiner() == Combiner::Max
                    ? top
                    : createSum(builder, attention, top);
    reduce.replaceAllUsesWith(changeShape<ReshapeOp>(
        builder, reduce.getLoc(),
        createCast(builder, own, getElementType(reduce)), getShape(reduce)));
  }
  return true;
}
