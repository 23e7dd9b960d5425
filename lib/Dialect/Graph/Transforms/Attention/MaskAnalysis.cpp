//===- MaskAnalysis.cpp - Which keys a mask lets through ------------------===//
//
// A test on a value is pushed back through the ops that compute it. To ask
// where `(1 - cast(c)) * lowest` is zero, run those three ops on each value
// that c can have: only true passes, so the answer is where c holds. That ends
// at a table, whose elements are tested, or at a comparison of index
// arithmetic, which is solved for the key. An input of the graph may hold
// anything.
//
//===----------------------------------------------------------------------===//

#include "MaskAnalysis.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

static bool isBoolean(Value value) {
  return getElementType(value).isInteger(1);
}

static KeyRange getAllIf(bool holds) {
  return holds ? KeyRange::getAll() : KeyRange::getNone();
}

//===----------------------------------------------------------------------===//
// Tests
//===----------------------------------------------------------------------===//

KeyRange MaskAnalysis::findKeys(const Element &condition, bool truth) {
  return findKeys(condition, [truth](Scalar value) {
    return (value.integer != 0) == truth;
  });
}

KeyRange MaskAnalysis::findKeys(Element element, ScalarTest test) {
  element = skipViews(std::move(element));
  if (--visitsLeft < 0)
    return KeyRange::getUnknown();
  if (std::optional<Scalar> splat = findSplat(element.value))
    return getAllIf(test(*splat));
  if (isBoolean(element.value)) {
    bool truth = test({.integer = 1});
    if (truth == test({.integer = 0}))
      return getAllIf(truth);
    if (std::optional<KeyRange> keys = findKeysByLogic(element, truth))
      return *keys;
  }
  if (DenseElementsAttr table = getConstant(element.value))
    return findKeysInTable(axis, table, element.index, test);
  if (element.is<ConcatOp>())
    return findKeysInPieces(element, test);
  if (element.is<SelectOp>()) {
    auto findInBranch = [&](bool truth) {
      KeyRange keys = findKeys(element.getOperand(truth ? 1 : 2), test);
      return keys.isNone()
                 ? keys
                 : axis.intersect(keys, findKeys(element.getOperand(0), truth));
    };
    KeyRange onTrue = findInBranch(true);
    return axis.unite(onTrue, findInBranch(false));
  }
  return findKeysInOperand(element, test).value_or(KeyRange::getUnknown());
}

KeyRange MaskAnalysis::findKeysInPieces(const Element &concat,
                                        ScalarTest test) {
  KeyRange keys = KeyRange::getNone();
  for (const auto &[piece, read] :
       getOperandReads(concat.getOp(), {concat.index, {}})) {
    KeyRange inPiece = findKeys({piece, read.index}, test);
    for (const Expr &condition : read.conditions)
      inPiece = axis.intersect(inPiece, axis.solve(condition));
    keys = axis.unite(keys, inPiece);
  }
  return keys;
}

std::optional<KeyRange> MaskAnalysis::findKeysInOperand(const Element &element,
                                                        ScalarTest test) {
  Operation *op = element.getOp();
  if (!op || !op->hasTrait<Pointwise>())
    return std::nullopt;
  SmallVector<Scalar, 3> operands;
  std::optional<unsigned> varying;
  for (OpOperand &operand : op->getOpOperands()) {
    std::optional<Scalar> splat = findSplat(operand.get());
    if (!splat && varying)
      return std::nullopt;
    if (!splat)
      varying = operand.getOperandNumber();
    operands.push_back(splat.value_or(Scalar()));
  }
  auto runs =
      llvm::to_vector_of<const Scalar *>(llvm::make_pointer_range(operands));
  // Masks hold long runs of one value, and evaluating is slow.
  std::optional<std::pair<int64_t, bool>> latest;
  return findKeys(element.getOperand(varying.value_or(0)), [&](Scalar value) {
    auto bits = llvm::bit_cast<int64_t>(value);
    if (!latest || latest->first != bits) {
      operands[varying.value_or(0)] = value;
      evaluatePointwise(op, runs, value);
      latest = {bits, test(value)};
    }
    return latest->second;
  });
}

std::optional<KeyRange> MaskAnalysis::findKeysByLogic(const Element &condition,
                                                      bool truth) {
  auto join = [&](bool needsBoth, bool lhsTruth, bool rhsTruth) {
    KeyRange lhs = findKeys(condition.getOperand(0), lhsTruth);
    KeyRange rhs = findKeys(condition.getOperand(1), rhsTruth);
    return needsBoth ? axis.intersect(lhs, rhs) : axis.unite(lhs, rhs);
  };
  auto findEqual = [&](bool areEqual) {
    KeyRange onTrue = join(/*needsBoth=*/true, true, areEqual);
    return axis.unite(onTrue, join(/*needsBoth=*/true, false, !areEqual));
  };
  if (condition.is<AndOp, OrOp>())
    return join(condition.is<AndOp>() == truth, truth, truth);
  if (condition.is<XorOp>())
    return findEqual(!truth);
  auto compare = condition.value.getDefiningOp<CompareOp>();
  if (!compare)
    return std::nullopt;
  if (!isBoolean(compare.getLhs()))
    return solveComparison(condition, truth);
  if (compare.getPredicate() == Predicate::Eq)
    return findEqual(truth);
  if (compare.getPredicate() == Predicate::Ne)
    return findEqual(!truth);
  return std::nullopt;
}

std::optional<KeyRange> MaskAnalysis::solveComparison(const Element &compare,
                                                      bool truth) {
  std::optional<Expr> lhs = findFormula(compare.getOperand(0));
  std::optional<Expr> rhs = lhs ? findFormula(compare.getOperand(1)) : lhs;
  if (!rhs)
    return std::nullopt;
  Expr excess = *lhs - *rhs;
  auto solve = [&](const Expr &expr) {
    return axis.solve(truth ? expr : -1 - expr);
  };
  auto solveEquation = [&](bool holds) {
    return holds ? axis.intersect(axis.solve(excess), axis.solve(0 - excess))
                 : axis.unite(axis.solve(excess - 1), axis.solve(-1 - excess));
  };
  switch (cast<CompareOp>(compare.getOp()).getPredicate()) {
  case Predicate::Eq:
    return solveEquation(truth);
  case Predicate::Ne:
    return solveEquation(!truth);
  case Predicate::Lt:
    return solve(-1 - excess);
  case Predicate::Le:
    return solve(0 - excess);
  case Predicate::Gt:
    return solve(excess - 1);
  case Predicate::Ge:
    return solve(excess);
  }
  llvm_unreachable("unknown predicate");
}

std::optional<bool> MaskAnalysis::decide(const Element &condition) {
  for (bool truth : {true, false})
    if (findKeys(condition, !truth).isNone())
      return truth;
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Index arithmetic
//===----------------------------------------------------------------------===//

/// Whether the type holds the formula's every value without rounding or wrap.
static bool holdsExactly(Type type, const Expr &formula) {
  // Far enough inside i64 that sums and small multiples cannot wrap either.
  int64_t largest = int64_t(1) << 48;
  if (auto floatType = dyn_cast<FloatType>(type))
    largest = int64_t(1) << floatType.getFPMantissaWidth();
  else if (type.isInteger(32))
    largest = INT32_MAX;
  Interval range = formula.getRange();
  return range.lo >= -largest && range.hi <= largest;
}

std::optional<Expr> MaskAnalysis::findFormula(Element element) {
  constexpr int64_t mostComplexity = 64;
  element = skipViews(std::move(element));
  Operation *op = element.getOp();
  if (!op || --visitsLeft < 0)
    return std::nullopt;
  if (isBoolean(element.value)) {
    std::optional<bool> truth = decide(element);
    return truth ? std::optional(Expr(*truth ? 1 : 0)) : std::nullopt;
  }

  std::optional<Expr> formula;
  if (auto iota = dyn_cast<IotaOp>(op))
    formula = element.index[iota.getAxis()];
  else if (auto size = dyn_cast<SizeOp>(op))
    formula = size.getExpr();
  else if (std::optional<Scalar> splat = findSplat(element.value))
    formula = getWholeNumber(*splat, getHostType(element.value.getType()));
  else if (DenseElementsAttr table = getConstant(element.value))
    formula = fitTable(table, element.index);
  else if (op->hasTrait<Pointwise>())
    formula = findPointwiseFormula(element);
  if (!formula || formula->getComplexity() > mostComplexity ||
      !holdsExactly(getElementType(element.value), *formula))
    return std::nullopt;
  return formula;
}

std::optional<Expr> MaskAnalysis::findPointwiseFormula(const Element &element) {
  if (element.is<SelectOp>()) {
    std::optional<bool> truth = decide(element.getOperand(0));
    return truth ? findFormula(element.getOperand(*truth ? 1 : 2))
                 : std::nullopt;
  }
  SmallVector<Expr, 2> operands;
  for (unsigned number : llvm::seq(element.getOp()->getNumOperands())) {
    std::optional<Expr> operand = findFormula(element.getOperand(number));
    if (!operand)
      return std::nullopt;
    operands.push_back(*operand);
  }
  const Expr &a = operands.front(), &b = operands.back();
  if (element.is<DivOp, RemOp>()) {
    // Division rounds toward zero, which is down only for these.
    if (isa<FloatType>(getElementType(element.value)) || !a.isNonNegative() ||
        !b.isConstant() || b.getOffset() <= 0)
      return std::nullopt;
    return element.is<DivOp>() ? floorDiv(a, b) : a - b * floorDiv(a, b);
  }
  return TypeSwitch<Operation *, std::optional<Expr>>(element.getOp())
      .Case([&](CastOp) { return a; })
      .Case([&](NegOp) { return 0 - a; })
      .Case([&](AbsOp) { return max(a, 0 - a); })
      .Case([&](AddOp) { return a + b; })
      .Case([&](SubOp) { return a - b; })
      .Case([&](MulOp) { return a * b; })
      .Case([&](MinOp) { return min(a, b); })
      .Case([&](MaxOp) { return max(a, b); })
      .Default([](Operation *) { return std::nullopt; });
}
