//===- FormOnlineSoftmax.cpp - One op for a maximum and its sums ----------===//
//
// In (exp(x - m) x V) / sum(exp(x - m)), the shift m cancels. So the maximum of
// the keys seen so far serves as well as the row's, and one pass can compute
// all three reductions. The pass starts at a matmul whose weights are an
// exponential, and follows its result to the division and to the guards.
//
//===----------------------------------------------------------------------===//

#include "Softmax.h"
#include "Statistics.h"
#include "mlir/Analysis/TopologicalSortUtils.h"
#include "tilefuse/Dialect/Graph/Analysis/ScoreChain.h"
#include "tilefuse/Dialect/Graph/Transforms/Passes.h"

namespace tilefuse::graph {
#define GEN_PASS_DEF_FORMONLINESOFTMAX
#include "tilefuse/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace tilefuse::graph

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

namespace {
/// The one use of a value, after any bijective views and float casts.
struct SoleUse {
  OpOperand *operand;
  /// The result of the pointwise op that uses it.
  Element user;
};

/// The ops after the matmul whose work `graph.attention` does itself.
struct Normalization {
  /// Each is to be replaced by this operand of its own.
  SmallVector<OpOperand *, 2> absorbed;
  ZeroRows zero = ZeroRows::None;
};
} // namespace

static std::optional<SoleUse> findSoleUse(Element element) {
  while (element.value.hasOneUse()) {
    OpOperand &use = *element.value.use_begin();
    Operation *user = use.getOwner();
    if (!isBijective(user))
      break;
    element = {user->getResult(0),
               placeResult(user, {element.index, {}})->index};
    if (!isPlainView(user) && !isFloatCast(user))
      return SoleUse{&use, element};
  }
  return std::nullopt;
}

static bool dividesByRowSum(const WeightedSum &sum, const SoleUse &use,
                            const Element &exponential) {
  unsigned number = use.operand->getOperandNumber();
  if (use.user.is<MulOp>())
    return sum.isReciprocalOfRowSum(use.user.getOperand(1 - number),
                                    exponential);
  return use.user.is<DivOp>() && number == 0 &&
         sum.isRowSum(use.user.getOperand(1), exponential);
}

/// Returns the rows that `use` zeroes, if the op can find them itself.
static ZeroRows matchGuard(const WeightedSum &sum, const SoleUse &use,
                           const Element &exponential, const Scores &scores) {
  std::optional<Zeroing> zeroing = matchZeroing(use.user.getOp());
  if (!zeroing || zeroing->kept != use.operand->getOperandNumber())
    return ZeroRows::None;
  Element condition = use.user.getOperand(0);
  if (sum.isMaskedRowTest(condition, zeroing->when, scores))
    return ZeroRows::Masked;
  // Without the maximum, a row of -inf sums to zero and not to NaN.
  std::optional<Element> tested = matchNanTest(condition, zeroing->when);
  if (tested && scores.subtractsMaximum && sum.isRowSum(*tested, exponential))
    return ZeroRows::Invalid;
  return ZeroRows::None;
}

static std::optional<Normalization>
matchNormalization(const WeightedSum &sum, const Element &exponential,
                   const Scores &scores) {
  std::optional<SoleUse> use = findSoleUse(sum.getResult());
  if (!use || !dividesByRowSum(sum, *use, exponential) ||
      sum.hasForeignRounding(scores, use->user.value))
    return std::nullopt;
  Normalization normalization{{use->operand}};
  while ((use = findSoleUse(use->user))) {
    ZeroRows zero = matchGuard(sum, *use, exponential, scores);
    if (zero == ZeroRows::None)
      break;
    normalization.absorbed.push_back(use->operand);
    normalization.zero = std::max(normalization.zero, zero);
  }
  return normalization;
}

static LogicalResult formAttention(const WeightedSum &sum) {
  Path exponential = sum.getWeights().skipCopies();
  std::optional<Path> factors;
  if (exponential.element.is<MulOp>()) {
    factors = exponential.getOperand(1);
    exponential = exponential.getOperand(0).skipCopies();
  }
  if (!exponential.element.is<ExpOp>())
    return failure();
  Scores found = sum.findScores(exponential.getOperand(0));
  std::optional<Normalization> normalization =
      matchNormalization(sum, exponential.element, found);
  if (!normalization)
    return failure();
  MatmulOp matmul = sum.getMatmul();
  OpBuilder builder(matmul);
  Value scores = sum.createScores(builder, found);
  Value values = sum.createValues(builder);
  if (!canStream(scores, values))
    return failure();

  for (OpOperand *operand : normalization->absorbed) {
    Operation *op = operand->getOwner();
    op->getResult(0).replaceAllUsesWith(operand->get());
    op->erase();
  }
  Value replaced = matmul;
  if (replaced.hasOneUse() && getElementType(replaced).isF32() &&
      isFloatCast(*replaced.user_begin()))
    replaced = replaced.user_begin()->getResult(0);

  Shape shape = getShape(scores);
  shape.back() = getShape(values).back();
  Value attention = AttentionOp::create(
      builder,
      builder.getFusedLoc(
          {matmul.getLoc(), exponential.element.value.getLoc()}),
      getTensorType(shape, getElementType(replaced)), scores, values,
      factors ? sum.createScores(builder, {*factors, {}}) : Value(),
      /*first=*/MapAttr(), /*last=*/MapAttr(), normalization->zero,
      matmul.getTf32());
  replaced.replaceAllUsesWith(sum.orient(builder, attention));
  return success();
}

/// Returns `operand` without the constant factors that `type` can hold, and
/// lists those in `scalings`.
static Value removeScalings(OpBuilder &builder, Value operand, ElementType type,
                            SmallVectorImpl<Scaling> &scalings) {
  Operation *op = operand.getDefiningOp();
  if (std::optional<Scaling> scaling = matchScaling(op)) {
    if (narrow({.real = scaling->constant}, type).real != scaling->constant)
      return operand;
    scalings.push_back(*scaling);
    return removeScalings(builder, op->getOperand(scaling->operand), type,
                          scalings);
  }
  if (!isPlainView(op) && !isWideningCast(op))
    return operand;
  Value source = removeScalings(builder, op->getOperand(0), type, scalings);
  if (source == op->getOperand(0))
    return operand;
  return recreate(builder, op, source, operand.getType());
}

/// A factor on the keys would stop them going straight to shared memory.
static void moveScalingsOntoProduct(AttentionOp attention) {
  std::optional<ScoreChain> chain = makeScoresPrivate(attention);
  if (!chain)
    return;
  MatmulOp product = chain->product;
  OpBuilder builder(product);
  SmallVector<Scaling, 2> scalings;
  for (OpOperand &operand : product->getOpOperands())
    operand.set(removeScalings(builder, operand.get(),
                               getHostType(product.getType()), scalings));
  for (const Scaling &scaling : scalings) {
    builder.setInsertionPointAfter(product);
    Value scaled = scaling.apply(builder, product);
    product.getResult().replaceAllUsesExcept(scaled, scaled.getDefiningOp());
  }
}

namespace {
struct FormOnlineSoftmax
    : graph::impl::FormOnlineSoftmaxBase<FormOnlineSoftmax> {
  void runOnOperation() override {
    func::FuncOp graph = getOperation();
    rewriteWeightedSums(graph, formAttention);
    for (AttentionOp attention : llvm::to_vector(graph.getOps<AttentionOp>()))
      if (reuseStatistics(attention))
        sortTopologically(&graph.front());
    eraseDeadOps(graph);
    for (AttentionOp attention : graph.getOps<AttentionOp>())
      moveScalingsOntoProduct(attention);
    eraseDeadOps(graph);
  }
};
} // namespace
