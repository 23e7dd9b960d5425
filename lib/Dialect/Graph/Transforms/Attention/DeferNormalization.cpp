//===- DeferNormalization.cpp - Divide after the second matmul ------------===//
//
// A matmul is linear in each row of its weights, so whatever scales or zeroes a
// whole row can act on that row of the result. The pass peels such steps off
// the weights until it meets an exponential. If one step divides by the
// exponential's own sum, it rebuilds the softmax in the matmul's shape, with
// the division last, and then applies the other steps. A factor that changes
// along the row, such as dropout's, stays on the weights.
//
//===----------------------------------------------------------------------===//

#include "../Rewriting.h"
#include "Softmax.h"
#include "tilefuse/Dialect/Graph/Analysis/ScoreChain.h"
#include "tilefuse/Dialect/Graph/Transforms/Passes.h"

#include <cmath>

namespace tilefuse::graph {
#define GEN_PASS_DEF_DEFERNORMALIZATION
#include "tilefuse/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace tilefuse::graph

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

/// Limits searches that may branch at every op.
static constexpr int mostDepth = 8;

namespace {
/// Something done to the weights. All but `Weigh` do the same for every key of
/// a row.
struct RowStep {
  enum Kind { Multiply, Divide, Weigh, ZeroWhere, ZeroUnless, ZeroNan };
  Kind kind;
  Operation *op;
  /// The factor, divisor or condition.
  Path operand;

  bool scales() const {
    return kind == Multiply || kind == Divide || kind == Weigh;
  }
};

struct Weights {
  Path exponential;
  /// In the order that they are applied.
  SmallVector<RowStep, 2> steps;
};

struct Softmax {
  Scores scores;
  ZeroRows zero = ZeroRows::None;
  SmallVector<RowStep, 2> laterSteps;
  SmallVector<Path, 1> factors = {};
};
} // namespace

//===----------------------------------------------------------------------===//
// Row constants
//===----------------------------------------------------------------------===//

/// The element's shape, with a size of 1 on the axes that the key runs over.
static Shape getShapeWithoutKeys(const Element &element, unsigned key) {
  Shape shape = getShape(element.value);
  for (auto [size, coordinate] : llvm::zip_equal(shape, element.index))
    if (coordinate.uses(key))
      size = 1;
  return shape;
}

/// Whether the view that gives `element` still works without the key's axes.
static bool worksWithoutKeys(const Element &element, unsigned key) {
  Element operand = element.getOperand(0);
  auto mixesKeys = [&](const Expr &coordinate) {
    return coordinate.uses(key) &&
           !llvm::has_single_bit(coordinate.getVariableMask());
  };
  if (element.is<SliceOp>() || llvm::any_of(element.index, mixesKeys) ||
      llvm::any_of(operand.index, mixesKeys))
    return false;
  return !element.is<ReshapeOp>() ||
         product(getShapeWithoutKeys(element, key)) ==
             product(getShapeWithoutKeys(operand, key));
}

static bool isRowConstant(const Element &element, unsigned key, int depth = 0) {
  if (!element.uses(key) || findSplat(element.value))
    return true;
  Operation *op = element.getOp();
  if (!op || depth == mostDepth ||
      !(isPlainView(op) ? worksWithoutKeys(element, key)
                        : op->hasTrait<Pointwise>()))
    return false;
  return llvm::all_of(llvm::seq(op->getNumOperands()), [&](unsigned number) {
    return isRowConstant(element.getOperand(number), key, depth + 1);
  });
}

/// Computes a row constant once for each row. Slicing one key out of it would
/// be shorter, but would require the graph to have a key.
static Value createWithoutKeys(OpBuilder &builder, const Element &element,
                               unsigned key) {
  if (!element.uses(key))
    return element.value;
  Shape shape = getShapeWithoutKeys(element, key);
  Type type = getElementType(element.value);
  if (std::optional<Scalar> splat = findSplat(element.value))
    return createSplat(builder, element.value.getLoc(), *splat, type, shape);
  SmallVector<Value> operands;
  for (unsigned number : llvm::seq(element.getOp()->getNumOperands()))
    operands.push_back(
        createWithoutKeys(builder, element.getOperand(number), key));
  return recreate(builder, element.getOp(), operands,
                  getTensorType(shape, type));
}

/// Returns the row constant in the shape [..., queries, 1].
static Value createColumn(OpBuilder &builder, const WeightedSum &sum,
                          const Path &path) {
  unsigned key = sum.getKeyVariable();
  Value value = createWithoutKeys(builder, path.element, key);
  for (const Element &view : llvm::reverse(path.views))
    value = recreate(
        builder, view.getOp(), value,
        getTensorType(getShapeWithoutKeys(view, key), getElementType(value)));
  return sum.orient(builder, value);
}

//===----------------------------------------------------------------------===//
// Deciding
//===----------------------------------------------------------------------===//

static std::optional<Weights> peelRowSteps(const Path &start, unsigned key,
                                           int depth = 0) {
  Path path = start.skipCopies();
  Operation *op = path.element.getOp();
  if (path.element.is<ExpOp>())
    return Weights{path, {}};
  if (depth == mostDepth)
    return std::nullopt;

  auto peel = [&](RowStep::Kind kind, unsigned inner,
                  unsigned other) -> std::optional<Weights> {
    Path operand = path.getOperand(other);
    if (kind != RowStep::ZeroNan && !isRowConstant(operand.element, key)) {
      if (kind != RowStep::Multiply)
        return std::nullopt;
      kind = RowStep::Weigh;
    }
    std::optional<Weights> weights =
        peelRowSteps(path.getOperand(inner), key, depth + 1);
    if (weights)
      weights->steps.push_back({kind, op, operand});
    return weights;
  };
  if (path.element.is<DivOp>())
    return peel(RowStep::Divide, 0, 1);
  if (path.element.is<MulOp>()) {
    std::optional<Weights> weights = peel(RowStep::Multiply, 0, 1);
    return weights ? weights : peel(RowStep::Multiply, 1, 0);
  }
  std::optional<Zeroing> zeroing = matchZeroing(op);
  if (!zeroing)
    return std::nullopt;
  std::optional<Element> tested =
      matchNanTest(path.element.getOperand(0), zeroing->when);
  if (tested && skipViewsAndCasts(*tested) ==
                    skipViewsAndCasts(path.element.getOperand(zeroing->kept)))
    return peel(RowStep::ZeroNan, zeroing->kept, 0);
  return peel(zeroing->when ? RowStep::ZeroWhere : RowStep::ZeroUnless,
              zeroing->kept, 0);
}

static std::optional<Softmax> matchSoftmax(const WeightedSum &sum) {
  unsigned key = sum.getKeyVariable();
  std::optional<Weights> weights = peelRowSteps(sum.getWeights(), key);
  if (!weights)
    return std::nullopt;
  const Element &exponential = weights->exponential.element;
  Path argument = weights->exponential.getOperand(0);
  SmallVector<RowStep, 2> &steps = weights->steps;

  Operation *normalized = exponential.getOp();
  if (std::optional<Path> scores = sum.matchLogSoftmax(argument)) {
    argument = *scores;
  } else {
    // Scales commute with the division, but zero over NaN is not zero.
    RowStep *division = llvm::find_if(steps, [&](const RowStep &step) {
      const Element &operand = step.operand.element;
      if (step.kind == RowStep::Weigh)
        return false;
      if (step.kind == RowStep::Multiply)
        return sum.isReciprocalOfRowSum(operand, exponential);
      return !step.scales() || sum.isRowSum(operand, exponential);
    });
    if (division == steps.end() || !division->scales())
      return std::nullopt;
    normalized = division->op;
    steps.erase(division);
  }
  if (!feedOnly(normalized, {&sum.getWeightsOperand()}))
    return std::nullopt;

  Softmax softmax{sum.findScores(argument), ZeroRows::None, {}};
  if (sum.hasForeignRounding(softmax.scores, sum.getWeightsOperand().get()))
    return std::nullopt;
  bool isScaled = false;
  for (const RowStep &step : steps) {
    isScaled |= step.scales();
    if (step.kind == RowStep::Weigh) {
      softmax.factors.push_back(step.operand);
    } else if (step.kind == RowStep::ZeroNan) {
      // A scale could make a NaN that the sum does not show.
      if (isScaled)
        return std::nullopt;
      softmax.zero = ZeroRows::Invalid;
    } else if (!isScaled && sum.isMaskedRowTest(step.operand.element,
                                                step.kind == RowStep::ZeroWhere,
                                                softmax.scores)) {
      softmax.zero = std::max(softmax.zero, ZeroRows::Masked);
    } else if (llvm::all_of(step.operand.views, [&](const Element &view) {
                 return worksWithoutKeys(view, key);
               })) {
      softmax.laterSteps.push_back(step);
    } else {
      return std::nullopt;
    }
  }
  return softmax;
}

/// Whether a launch can have no keys, and yet have results.
static bool mayLackKeys(const WeightedSum &sum) {
  const Expr &keys = sum.getKeyCount();
  MatmulOp matmul = sum.getMatmul();
  if ((keys - 1).isNonNegative() ||
      divideExactly(product(getShape(matmul.getResult())), keys))
    return false;
  return llvm::none_of(getRequirements(matmul->getParentOfType<func::FuncOp>()),
                       [&](const Expr &required) {
                         return (keys - 1 - required).isNonNegative();
                       });
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

static Value createZeroWhere(OpBuilder &builder, Value condition, Value value) {
  return SelectOp::create(builder, value.getLoc(),
                          createBroadcast(builder, condition, getShape(value)),
                          createSplatLike(builder, {.real = 0}, value), value);
}

/// Returns (exp(scores - max) x values) / sum, in f32.
static Value createDeferredSoftmax(OpBuilder &builder, MatmulOp matmul,
                                   Value scores, Value values, Value factors,
                                   ZeroRows zero) {
  Location loc = matmul.getLoc();
  Type f32 = builder.getF32Type();
  Shape shape = getShape(scores), column = shape, result = shape;
  column.back() = 1;
  result.back() = getShape(values).back();
  auto reduce = [&](Combiner combiner, Value operand) -> Value {
    return ReduceOp::create(builder, loc, getTensorType(column, f32), combiner,
                            operand, ArrayRef<int64_t>(shape.size() - 1));
  };

  scores = createCast(builder, scores, f32);
  Value maximum = reduce(Combiner::Max, scores);
  Value weights =
      ExpOp::create(builder, loc,
                    SubOp::create(builder, loc, scores,
                                  createBroadcast(builder, maximum, shape)));
  Value total = reduce(Combiner::Sum, weights);
  if (factors)
    weights = MulOp::create(builder, loc, weights, factors);
  Value weighted =
      MatmulOp::create(builder, loc, getTensorType(result, f32),
                       createCast(builder, weights, getElementType(values)),
                       values, matmul.getTf32());
  Value mean = DivOp::create(builder, loc, weighted,
                             createBroadcast(builder, total, result));
  if (zero == ZeroRows::None)
    return mean;
  Value isZero =
      zero == ZeroRows::Invalid
          ? CompareOp::create(builder, loc, Predicate::Ne, total, total)
          : CompareOp::create(
                builder, loc, Predicate::Eq, maximum,
                createSplatLike(builder, {.real = -INFINITY}, maximum));
  return createZeroWhere(builder, isZero, mean);
}

static Value applyStep(OpBuilder &builder, const WeightedSum &sum,
                       const RowStep &step, Value result) {
  Location loc = step.op->getLoc();
  Value column = createColumn(builder, sum, step.operand);
  if (step.kind == RowStep::ZeroUnless)
    column = NotOp::create(builder, loc, column);
  if (!step.scales())
    return createZeroWhere(builder, column, result);
  Value scale = createBroadcast(
      builder, createCast(builder, column, getElementType(result)),
      getShape(result));
  if (step.kind == RowStep::Divide)
    return DivOp::create(builder, loc, result, scale);
  return MulOp::create(builder, loc, result, scale);
}

static LogicalResult deferNormalization(const WeightedSum &sum) {
  std::optional<Softmax> softmax = matchSoftmax(sum);
  if (!softmax)
    return failure();
  MatmulOp matmul = sum.getMatmul();
  OpBuilder builder(matmul);
  Value scores = sum.createScores(builder, softmax->scores);
  Value values = sum.createValues(builder);
  if (!canStream(scores, values))
    return failure();

  Value factors;
  for (const Path &path : softmax->factors) {
    Value own = createCast(builder, sum.createScores(builder, {path, {}}),
                           builder.getF32Type());
    factors =
        factors ? MulOp::create(builder, matmul.getLoc(), factors, own) : own;
  }
  Value result = createDeferredSoftmax(builder, matmul, scores, values, factors,
                                       softmax->zero);
  for (const RowStep &step : softmax->laterSteps)
    result = applyStep(builder, sum, step, result);
  result = createCast(builder, result, getElementType(matmul));
  // A matmul over no keys gave zeros, where the division now gives NaN.
  if (mayLackKeys(sum) &&
      (softmax->zero == ZeroRows::None || !softmax->laterSteps.empty())) {
    Location loc = matmul.getLoc();
    Value keys =
        SizeOp::create(builder, loc, getTensorType({}, builder.getI64Type()),
                       DimsAttr::get(builder.getContext(), sum.getKeyCount()));
    Value isEmpty =
        CompareOp::create(builder, loc, Predicate::Eq, keys,
                          createSplatLike(builder, {.integer = 0}, keys));
    result = createZeroWhere(builder, isEmpty, result);
  }
  matmul.replaceAllUsesWith(sum.orient(builder, result));
  return success();
}

namespace {
struct DeferNormalization
    : graph::impl::DeferNormalizationBase<DeferNormalization> {
  void runOnOperation() override {
    rewriteWeightedSums(getOperation(), deferNormalization);
  }
};
} // namespace
