//===- Softmax.cpp - Recognising the parts of a softmax -------------------===//
//
// Every question is asked of one element, at the index (..., query, key) of the
// matmul's weights. A reduction is over the row if, with the key put on its
// reduced axes, it reads the very element that the weights do. So the layout in
// which the graph holds each part never matters.
//
//===----------------------------------------------------------------------===//

#include "Softmax.h"

#include <cmath>

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

Path Path::skipCopies(bool (*skipsCast)(Operation *)) const {
  Path path = *this;
  while (true) {
    if (isBijectiveView(path.element.getOp()))
      path.views.push_back(path.element);
    else if (!skipsCast(path.element.getOp()))
      return path;
    path.element = path.element.getOperand(0);
  }
}

std::optional<Zeroing> graph::matchZeroing(Operation *op) {
  auto select = dyn_cast_if_present<SelectOp>(op);
  if (select && isFloatSplat(select.getOnTrue(), 0))
    return Zeroing{2, true};
  if (select && isFloatSplat(select.getOnFalse(), 0))
    return Zeroing{1, false};
  return std::nullopt;
}

/// Skips negations, and casts of booleans to numbers and back.
static Element skipNegations(Element condition, bool &truth) {
  while (true) {
    condition = skipViews(std::move(condition));
    if (!condition.is<NotOp, CastOp>())
      return condition;
    if (condition.is<NotOp>()) {
      if (!getElementType(condition.value).isInteger(1))
        return condition;
      truth = !truth;
    }
    condition = condition.getOperand(0);
  }
}

/// If `condition == truth` compares two elements, says whether they are equal.
static std::optional<bool> matchEqualityTest(const Element &condition,
                                             bool truth) {
  auto compare = condition.value.getDefiningOp<CompareOp>();
  if (!compare || !llvm::is_contained({Predicate::Eq, Predicate::Ne},
                                      compare.getPredicate()))
    return std::nullopt;
  return (compare.getPredicate() == Predicate::Eq) == truth;
}

std::optional<Element> graph::matchNanTest(const Element &condition,
                                           bool truth) {
  Element test = skipNegations(condition, truth);
  if (matchEqualityTest(test, truth) != false ||
      !isSameElement(test.getOperand(0), test.getOperand(1)))
    return std::nullopt;
  return test.getOperand(0);
}

/// If `condition == truth` says that an element is -inf, returns the element.
static std::optional<Element> matchMaskedTest(const Element &condition,
                                              bool truth) {
  Element test = skipNegations(condition, truth);
  if (matchEqualityTest(test, truth) == true)
    for (unsigned side : {0, 1})
      if (isFloatSplat(test.getOp()->getOperand(side), -INFINITY))
        return test.getOperand(1 - side);
  return std::nullopt;
}

/// Matches `a - b` and `a + -b`, and returns a's operand number with b.
static std::optional<std::pair<unsigned, Element>>
matchDifference(const Element &element) {
  if (element.is<SubOp>())
    return {{0, element.getOperand(1)}};
  if (element.is<AddOp>())
    for (unsigned side : {0, 1}) {
      Element other = skipViewsAndCasts(element.getOperand(1 - side));
      if (other.is<NegOp>())
        return {{side, other.getOperand(0)}};
    }
  return std::nullopt;
}

static void swapLastTwo(MutableArrayRef<Expr> exprs) {
  std::swap(exprs[exprs.size() - 2], exprs.back());
}

WeightedSum::WeightedSum(MatmulOp matmul, bool isTransposed)
    : matmul(matmul), isTransposed(isTransposed),
      shape(getShape(getWeightsOperand().get())) {
  if (isTransposed)
    swapLastTwo(shape);
}

Path WeightedSum::getWeights() const {
  Index index = getIdentityIndex(shape);
  if (isTransposed)
    swapLastTwo(index);
  return {{getWeightsOperand().get(), index}, {}};
}

Element WeightedSum::getResult() const {
  Value result = matmul->getResult(0);
  Index index = getIdentityIndex(shape);
  index.back() = Expr::variable(
      shape.size(), getShape(result)[shape.size() - (isTransposed ? 2 : 1)]);
  if (isTransposed)
    swapLastTwo(index);
  return {result, index};
}

std::optional<Element> WeightedSum::matchRowReduction(Element result,
                                                      Combiner combiner) const {
  result = skipViewsAndCasts(std::move(result));
  auto reduce = result.value.getDefiningOp<ReduceOp>();
  if (!reduce || reduce.getCombiner() != combiner ||
      reduce.getLength() != getKeyCount() || result.uses(getKeyVariable()))
    return std::nullopt;
  Shape operandShape = getShape(reduce.getOperand()), reduced;
  for (int64_t axis : reduce.getAxes())
    reduced.push_back(operandShape[axis]);
  Index key =
      delinearize(Expr::variable(getKeyVariable(), getKeyCount()), reduced);
  for (auto [axis, digit] : llvm::zip_equal(reduce.getAxes(), key))
    result.index[axis] = digit;
  return Element{reduce.getOperand(), result.index};
}

bool WeightedSum::isRowMaximum(Element maximum, const Element &term) const {
  maximum = skipViewsAndCasts(std::move(maximum));
  if (maximum.is<MaxOp>())
    for (unsigned side : {0, 1})
      if (isFloatSplat(maximum.getOp()->getOperand(side), -INFINITY))
        return isRowMaximum(maximum.getOperand(1 - side), term);
  // max(x) * c is the maximum of x * c.
  if (std::optional<Scaling> outer = matchScaling(maximum.getOp())) {
    Element scaled = skipViewsAndCasts(term);
    std::optional<Scaling> inner = matchScaling(scaled.getOp());
    return inner && inner->constant > 0 &&
           inner->getFactor() == outer->getFactor() &&
           isRowMaximum(maximum.getOperand(outer->operand),
                        scaled.getOperand(inner->operand));
  }
  std::optional<Element> read = matchRowReduction(maximum, Combiner::Max);
  return read && isSameElement(*read, term);
}

bool WeightedSum::isRowSum(const Element &sum, const Element &term) const {
  std::optional<Element> read = matchRowReduction(sum, Combiner::Sum);
  return read && skipViewsAndCasts(*read) == skipViewsAndCasts(term);
}

bool WeightedSum::isReciprocalOfRowSum(const Element &factor,
                                       const Element &term) const {
  Element quotient = skipViewsAndCasts(factor);
  return quotient.is<DivOp>() &&
         isFloatSplat(quotient.getOp()->getOperand(0), 1) &&
         isRowSum(quotient.getOperand(1), term);
}

Scores WeightedSum::findScores(const Path &argument) const {
  // How a shifted score rounds depends on the shift, so that one must stay.
  Path path = argument.skipCopies(isWideningCast);
  if (auto difference = matchDifference(path.element)) {
    Path shifted = path.getOperand(difference->first);
    if (isRowMaximum(difference->second, shifted.element)) {
      Scores scores = findScores(shifted);
      scores.subtractsMaximum = true;
      return scores;
    }
  }
  std::optional<Scaling> scaling = matchScaling(path.element.getOp());
  if (scaling && scaling->constant > 0) {
    Scores scores = findScores(path.getOperand(scaling->operand));
    scores.scalings.push_back(*scaling);
    if (scores.subtractsMaximum)
      return scores;
  }
  return {argument, {}, false};
}

std::optional<Path> WeightedSum::matchLogSoftmax(const Path &argument) const {
  Path path = argument.skipCopies();
  auto difference = matchDifference(path.element);
  if (!difference)
    return std::nullopt;
  Path scores = path.getOperand(difference->first);

  // Returns u, given log(sum(exp(u))).
  auto matchExponent = [&](Element log) -> std::optional<Element> {
    log = skipViewsAndCasts(std::move(log));
    if (!log.is<LogOp>())
      return std::nullopt;
    std::optional<Element> term =
        matchRowReduction(log.getOperand(0), Combiner::Sum);
    if (!term)
      return std::nullopt;
    Element exp = skipViewsAndCasts(*term);
    return exp.is<ExpOp>() ? std::optional(exp.getOperand(0)) : std::nullopt;
  };
  Element total = skipViewsAndCasts(difference->second);
  if (std::optional<Element> exponent = matchExponent(total))
    if (isSameElement(*exponent, scores.element))
      return scores;
  if (!total.is<AddOp>())
    return std::nullopt;
  // In log(sum(exp(x - m))) + m, any m that is one number for the row cancels.
  for (unsigned side : {0, 1}) {
    std::optional<Element> exponent = matchExponent(total.getOperand(side));
    if (!exponent)
      continue;
    Element shifted = skipViewsAndCasts(*exponent);
    Element shift = total.getOperand(1 - side);
    auto inner = matchDifference(shifted);
    if (inner && !skipViewsAndCasts(shift).uses(getKeyVariable()) &&
        isSameElement(inner->second, shift) &&
        isSameElement(shifted.getOperand(inner->first), scores.element))
      return scores;
  }
  return std::nullopt;
}

bool WeightedSum::isMaskedRowTest(Element condition, bool truth,
                                  const Scores &scores) const {
  const Element &score = scores.path.element;
  if (std::optional<Element> maximum = matchMaskedTest(condition, truth))
    return isRowMaximum(*maximum, score);
  // Of zeros and ones, the minimum says "all", and the maximum "any".
  condition = skipNegations(std::move(condition), truth);
  for (Combiner combiner : {truth ? Combiner::Min : Combiner::Max,
                            truth ? Combiner::Product : Combiner::Sum})
    if (std::optional<Element> each = matchRowReduction(condition, combiner))
      if (std::optional<Element> tested = matchMaskedTest(*each, truth))
        return isSameElement(*tested, score);
  return false;
}

bool WeightedSum::hasForeignRounding(const Scores &scores, Value result) const {
  Operation *start = scores.path.element.getOp();
  Type valueType = getElementType(getWeightsOperand().get());
  SetVector<Value> reached;
  reached.insert(result);
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *op = reached[next].getDefiningOp();
    if (!op || (start && !start->isBeforeInBlock(op)))
      continue;
    if (isFloatCast(op) && !isWideningCast(op) &&
        getElementType(reached[next]) != valueType)
      return true;
    if (op == matmul)
      reached.insert(getWeightsOperand().get());
    else if (isElementwise(op) || isa<ReduceOp>(op))
      reached.insert_range(op->getOperands());
  }
  return false;
}

Value WeightedSum::orient(OpBuilder &builder, Value value) const {
  if (!isTransposed)
    return value;
  return transposeMatrices(builder, value.getLoc(), value);
}

Value WeightedSum::createScores(OpBuilder &builder,
                                const Scores &scores) const {
  Value value = scores.path.element.value;
  // Unshifted scores are larger, and might overflow a narrow type.
  for (const Scaling &scaling : scores.scalings)
    value = scaling.apply(builder,
                          createCast(builder, value, builder.getF32Type()));
  for (const Element &view : llvm::reverse(scores.path.views))
    value = replayView(builder, view.getOp(), value);
  return orient(builder, value);
}

Value WeightedSum::createValues(OpBuilder &builder) const {
  return orient(builder, matmul->getOperand(isTransposed ? 0 : 1));
}

void graph::rewriteWeightedSums(
    func::FuncOp graph,
    function_ref<LogicalResult(const WeightedSum &)> rewrite) {
  for (MatmulOp matmul : llvm::to_vector(graph.getOps<MatmulOp>()))
    if (isa<FloatType>(getElementType(matmul)) &&
        !isByteType(getElementType(matmul.getLhs())) &&
        failed(rewrite(WeightedSum(matmul, /*isTransposed=*/false))))
      (void)rewrite(WeightedSum(matmul, /*isTransposed=*/true));
  eraseDeadOps(graph);
}
