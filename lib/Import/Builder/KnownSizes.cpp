//===- KnownSizes.cpp - Conditions on sizes, and arithmetic on them -------===//
//
// An exported model spells `x.view(b, t, -1)` as ops on small integer tensors.
// The builder evaluates each such op over Exprs as it creates it, so a shape is
// known by the time that an op needs it. The ops themselves stay only if their
// values are also used as data.
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/Matchers.h"
#include "tilefuse/Import/GraphBuilder.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

static constexpr int64_t maxTrackedElements = 64, maxTrackedComplexity = 64;
static constexpr int64_t maxListedElements = 1 << 20;

//===----------------------------------------------------------------------===//
// Conditions
//===----------------------------------------------------------------------===//

bool GraphBuilder::requireNonNegative(const Expr &value, const Twine &message) {
  // `n le min(n, 512)` reads better as `n le 512`.
  const Term *least = llvm::find_singleton<const Term>(
      value.getTerms(), [](const Term &term, bool) {
        bool isMinimum = term.factors.size() == 1 &&
                         term.factors.front()->kind == AtomKind::Min;
        return isMinimum && term.coefficient > 0 ? &term : nullptr;
      });
  if (least) {
    const AtomNode &atom = *least->factors.front();
    for (const Expr &bound : {atom.lhs, atom.rhs})
      addCondition(requirements,
                   value - Expr(*least) + bound * least->coefficient);
  } else {
    addCondition(requirements, value);
  }
  if (isNeverTrue(requirements))
    fail(message);
  return !hasFailed();
}

static bool isMultipleOfSymbol(const Term &term) {
  return term.factors.size() == 1 &&
         term.factors.front()->kind == AtomKind::Symbol;
}

bool GraphBuilder::requireEqual(const Expr &lhs, const Expr &rhs,
                                const Twine &message) {
  Expr difference = lhs - rhs;
  if (hasFailed() || difference == 0)
    return !hasFailed();

  // `c * n + d` and `c * n - c * m` can be solved for n.
  ArrayRef<Term> terms = difference.getTerms();
  if (solvesEquations && !terms.empty() &&
      llvm::all_of(terms, isMultipleOfSymbol)) {
    Expr symbol(Term{1, terms.front().factors});
    std::optional<Expr> value = divideExactly(Expr(terms.front()) - difference,
                                              terms.front().coefficient);
    bool isSize = value && value->isNonNegative() &&
                  value->getRange().hi <= Expr::maxSymbolValue;
    bool isSolved = isSize && (value->isConstant() || value->asAtom());
    if (isSolved)
      equations.push_back({symbol, *value});
    // Going on finds more equations, but later ops treat these sizes specially.
    if (isSolved && *value != 0 && *value != 1)
      return true;
    if (isSolved || terms.size() == 1)
      fail(message);
  }
  return requireNonNegative(difference, message) &&
         requireNonNegative(0 - difference, message);
}

//===----------------------------------------------------------------------===//
// Integer tensors
//===----------------------------------------------------------------------===//

std::optional<Shape> GraphBuilder::getIntegers(Value value) const {
  if (!value || isa<FloatType>(getElementType(value)))
    return std::nullopt;
  if (auto known = knownIntegers.find(value); known != knownIntegers.end())
    return known->second;
  DenseElementsAttr constant;
  if (!matchPattern(value, m_Constant(&constant)) ||
      constant.size() > maxListedElements)
    return std::nullopt;
  Shape values;
  for (int64_t position = 0; position < constant.size(); ++position)
    values.push_back(getScalar(constant, position).integer);
  return values;
}

Value GraphBuilder::integers(ArrayRef<Expr> values, ArrayRef<Expr> shape,
                             Type elementType) {
  RankedTensorType type = getCheckedType(shape, elementType);
  if (!type)
    return {};
  if (llvm::all_of(values, std::mem_fn(&Expr::isConstant)))
    return constant(
        getDenseAttr(type, llvm::map_to_vector(values, [](const Expr &value) {
                       return Scalar{.integer = value.getOffset()};
                     })));

  // These ops bypass `finish`, which would come back here.
  Type wide = elementType.isInteger(1) ? builder.getI64Type() : elementType;
  auto createSize = [&](const Expr &value, ArrayRef<Expr> sizes) -> Value {
    return SizeOp::create(builder, loc, getTensorType(sizes, wide),
                          DimsAttr::get(builder.getContext(), value));
  };
  Value result;
  if (llvm::all_equal(values)) {
    result = createSize(values.front(), shape);
  } else {
    SmallVector<Value> pieces;
    for (const Expr &value : values)
      pieces.push_back(createSize(value, Expr(1)));
    result = ConcatOp::create(
        builder, loc, getTensorType(Expr(std::ssize(values)), wide), pieces, 0);
    result = builder.createOrFold<ReshapeOp>(loc, getTensorType(shape, wide),
                                             result);
  }
  result = builder.createOrFold<CastOp>(loc, type, result);
  knownIntegers[result] = Shape(values);
  return result;
}

/// 1 where `a >= b`, else 0.
static Expr isAtLeast(const Expr &a, const Expr &b) {
  return min(1, max(0, a - b + 1));
}

static Expr isEqual(const Expr &a, const Expr &b) {
  return isAtLeast(a, b) * isAtLeast(b, a);
}

static Expr compareSizes(Predicate predicate, const Expr &a, const Expr &b) {
  switch (predicate) {
  case Predicate::Eq:
    return isEqual(a, b);
  case Predicate::Ne:
    return 1 - isEqual(a, b);
  case Predicate::Lt:
    return isAtLeast(b, a + 1);
  case Predicate::Le:
    return isAtLeast(b, a);
  case Predicate::Gt:
    return isAtLeast(a, b + 1);
  case Predicate::Ge:
    break;
  }
  return isAtLeast(a, b);
}

static std::optional<Expr> divideSizes(const Expr &a, const Expr &b,
                                       bool remainder) {
  // A zero divisor gives zero, in the ops as in Exprs.
  if (!b.isNonNegative())
    return std::nullopt;
  Expr above = max(a, 0), below = max(0 - a, 0);
  return remainder ? mod(above, b) - mod(below, b)
                   : floorDiv(above, b) - floorDiv(below, b);
}

/// Gives one element of a pointwise op, if an Expr can say it.
static std::optional<Expr> computeElement(Operation *op,
                                          ArrayRef<Expr> operands) {
  if (llvm::all_of(operands, std::mem_fn(&Expr::isConstant))) {
    Scalar scalars[3], result;
    for (auto [scalar, operand] : llvm::zip(scalars, operands))
      scalar.integer = operand.getOffset();
    const Scalar *runs[] = {&scalars[0], &scalars[1], &scalars[2]};
    evaluatePointwise(op, ArrayRef(runs, operands.size()), result);
    return Expr(result.integer);
  }
  const Expr &a = operands.front(), &b = operands.back();
  if (isa<SelectOp>(op) && a.isConstant())
    return a == 0 ? b : operands[1];
  // Exprs do not model wrapping.
  if (llvm::any_of(operands, [](const Expr &operand) {
        return operand.getOffset() > maxElements ||
               operand.getOffset() < -maxElements;
      }))
    return std::nullopt;

  if (isByteType(getElementType(op->getResult(0))))
    return std::nullopt;
  bool isBool = getElementType(op->getResult(0)).isInteger(1);
  auto ifBool = [&](const Expr &value) {
    return isBool ? std::optional(value) : std::nullopt;
  };
  return llvm::TypeSwitch<Operation *, std::optional<Expr>>(op)
      .Case([&](AddOp) { return a + b; })
      .Case([&](SubOp) { return a - b; })
      .Case([&](MulOp) { return a * b; })
      .Case([&](DivOp) { return divideSizes(a, b, /*remainder=*/false); })
      .Case([&](RemOp) { return divideSizes(a, b, /*remainder=*/true); })
      .Case([&](NegOp) { return 0 - a; })
      .Case([&](AbsOp) { return max(a, 0 - a); })
      .Case([&](MinOp) { return min(a, b); })
      .Case([&](MaxOp) { return max(a, b); })
      .Case([&](NotOp) { return (isBool ? 1 : -1) - a; })
      .Case([&](AndOp) { return ifBool(min(a, b)); })
      .Case([&](OrOp) { return ifBool(max(a, b)); })
      .Case([&](XorOp) { return ifBool(1 - isEqual(a, b)); })
      .Case([&](CastOp) { return isBool ? 1 - isEqual(a, 0) : a; })
      .Case([&](SelectOp) { return b + a * (operands[1] - b); })
      .Case([&](CompareOp compare) {
        return compareSizes(compare.getPredicate(), a, b);
      })
      .Default([](Operation *) { return std::nullopt; });
}

static Expr combineSizes(Combiner combiner, const Expr &a, const Expr &b) {
  if (combiner == Combiner::Sum || combiner == Combiner::Product)
    return combiner == Combiner::Sum ? a + b : a * b;
  return combiner == Combiner::Max ? max(a, b) : min(a, b);
}

/// Gives the elements of a reduction, such as the product of a shape.
static std::optional<Shape> reduceSizes(ReduceOp op, ArrayRef<Expr> operand) {
  if (operand.size() > maxTrackedElements)
    return std::nullopt;
  Combiner combiner = op.getCombiner();
  ElementType type = getHostType(op.getType());
  // Exprs do not model wrapping. Within this, not even a product overflows.
  auto isSmall = [&](const Expr &value) {
    auto fits = [](int64_t figure) { return llvm::isInt<32>(figure); };
    return value.getComplexity() <= maxTrackedComplexity &&
           fits(value.getOffset()) &&
           llvm::all_of(value.getTerms(), [&](const Term &term) {
             return fits(term.coefficient);
           });
  };
  StridedView runs = getReducedRuns(op, {});
  int64_t length = op.getLength().getOffset(), position = 0;
  Shape values(op.getType().getNumElements(),
               getIdentityValue(combiner, type).integer);
  for (Expr &total : values) {
    for (int64_t step = 0; step < length; ++step) {
      const Expr &element = operand[runs.getSourcePosition(position++)];
      if (!isSmall(element) || (step != 0 && !isSmall(total)))
        return std::nullopt;
      total = step == 0 ? element : combineSizes(combiner, total, element);
    }
    if (total.isConstant())
      total = narrow({.integer = total.getOffset()}, type).integer;
  }
  return values;
}

static bool isTracked(Type type) {
  auto tensor = cast<RankedTensorType>(type);
  return tensor.getElementType().isInteger() && tensor.hasStaticShape() &&
         tensor.getNumElements() <= maxTrackedElements;
}

std::optional<Shape> GraphBuilder::computeIntegers(Operation *op) const {
  auto type = llvm::cast<RankedTensorType>(op->getResult(0).getType());
  if (!isTracked(type))
    return std::nullopt;
  SmallVector<Shape> operands;
  for (Value operand : op->getOperands()) {
    std::optional<Shape> values = getIntegers(operand);
    if (!values)
      return std::nullopt;
    operands.push_back(std::move(*values));
  }

  int64_t count = type.getNumElements();
  Shape values;
  if (isa<IotaOp>(op)) {
    llvm::append_range(values, llvm::seq(count));
  } else if (auto concat = dyn_cast<ConcatOp>(op)) {
    int64_t rows = ShapedType::getNumElements(
        type.getShape().take_front(concat.getAxis()));
    for (int64_t row = 0; count != 0 && row < rows; ++row)
      for (ArrayRef<Expr> piece : operands)
        llvm::append_range(values, piece.slice(row * (piece.size() / rows),
                                               piece.size() / rows));
  } else if (op->hasTrait<View>()) {
    auto slice = dyn_cast<SliceOp>(op);
    if (slice && !llvm::all_of(slice.getStarts().getValues(),
                               std::mem_fn(&Expr::isConstant)))
      return std::nullopt;
    StridedView view = getStridedView(op, {});
    for (int64_t position = 0; position < count; ++position)
      values.push_back(operands.front()[view.getSourcePosition(position)]);
  } else if (auto reduction = dyn_cast<ReduceOp>(op)) {
    return reduceSizes(reduction, operands.front());
  } else if (op->hasTrait<Pointwise>()) {
    for (int64_t position = 0; position < count; ++position) {
      std::optional<Expr> value = computeElement(
          op, llvm::map_to_vector(operands, [&](const Shape &operand) {
            return operand[position];
          }));
      if (!value || value->getComplexity() > maxTrackedComplexity)
        return std::nullopt;
      values.push_back(*value);
    }
  } else {
    return std::nullopt;
  }
  return values;
}
