//===- DeriveMasks.cpp - The range of keys that each query sees -----------===//
//
// The spine of the scores is the ops, from the last one down, through which a
// score of -inf stays -inf. A mask on the spine hides its keys whatever lies
// below it, so its range of keys bounds the op. If the range says all that the
// mask does, the mask goes.
//
// A huge finite fill is a number: it hides a key only beside a far greater
// score. So the spine is first read with such fills taken as -inf, and that
// reading stands only if it removes every mask and leaves each query a key.
//
//===----------------------------------------------------------------------===//

#include "MaskAnalysis.h"
#include "tilefuse/Dialect/Graph/Analysis/ScoreChain.h"
#include "tilefuse/Dialect/Graph/Transforms/Passes.h"

#include <cmath>

namespace tilefuse::graph {
#define GEN_PASS_DEF_DERIVEMASKS
#include "tilefuse/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace tilefuse::graph

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

namespace {
struct Mask {
  /// The operand that holds the scores before the mask.
  OpOperand *scores;
  /// Exact only if the op leaves the scores of these keys as they are.
  KeyRange kept;
};

struct Masks {
  KeyRange kept;
  /// Each op that `kept` makes needless, as its operand that replaces it.
  SmallVector<OpOperand *, 2> captured;
};

/// Reads the masks on the spine of one op's scores.
class SpineReader {
public:
  SpineReader(AttentionOp attention, const ScoreChain &chain,
              bool takesFiniteFills)
      : attention(attention), chain(chain),
        axis(getShape(attention.getScores())),
        takesFiniteFills(takesFiniteFills) {}

  /// Gives nothing if finite fills were taken and might change the result.
  std::optional<Masks> read();

private:
  bool isScore(Value value) const {
    return chain.ops.contains(value.getDefiningOp());
  }
  bool isFill(double number, Value holder) const;
  std::optional<Mask> readSelect(const Element &select) const;
  std::optional<Mask> readSum(const Element &sum) const;
  /// `sign` is -1 for a term that is subtracted.
  KeyRange readTerm(const Element &term, double sign, int depth = 0) const;
  bool hidesFiniteFills(const Masks &masks) const;

  AttentionOp attention;
  const ScoreChain &chain;
  KeyAxis axis;
  bool takesFiniteFills;
  /// What multiplies the scores above the op that is being read.
  double scale = 1;
};
} // namespace

bool SpineReader::isFill(double number, Value holder) const {
  if (number == -INFINITY || !takesFiniteFills)
    return number == -INFINITY;
  constexpr double lowestHalf = -65504, huge = -1e30;
  // Scaled down further, a fill could come within reach of real scores.
  constexpr double leastGap = 4096;
  return number <= (getElementType(holder).isF16() ? lowestHalf : huge) &&
         number * scale <= -leastGap;
}

std::optional<Mask> SpineReader::readSelect(const Element &select) const {
  for (unsigned side : {1, 2}) {
    OpOperand &scores = select.getOp()->getOpOperand(side);
    Element other = select.getOperand(3 - side);
    auto isVisible = [&](Scalar value) {
      return !isFill(value.real, other.value);
    };
    MaskAnalysis analysis(axis);
    if (isScore(scores.get()) && analysis.findKeys(other, isVisible).isNone())
      return Mask{&scores, analysis.findKeys(select.getOperand(0), side == 1)};
  }
  return std::nullopt;
}

KeyRange SpineReader::readTerm(const Element &term, double sign,
                               int depth) const {
  // A mask may be added to another mask, or to a bias, before the scores.
  constexpr int mostDepth = 4;
  Element source = skipViewsAndCasts(term);
  if (source.is<AddOp>() && depth < mostDepth &&
      llvm::none_of(
          source.getOp()->getOperands(),
          [](Value part) { return findSplat(part).has_value(); }))
    return axis.intersect(readTerm(source.getOperand(0), sign, depth + 1),
                          readTerm(source.getOperand(1), sign, depth + 1));

  auto isVisible = [&](Scalar value) {
    return !isFill(sign * value.real, term.value);
  };
  auto isBias = [&](Scalar value) {
    return value.real != 0 && isVisible(value);
  };
  MaskAnalysis analysis(axis);
  KeyRange kept = analysis.findKeys(term, isVisible);
  kept.isExact = kept.isExact && analysis.findKeys(term, isBias).isNone();
  return kept;
}

std::optional<Mask> SpineReader::readSum(const Element &sum) const {
  bool subtracts = sum.is<SubOp>();
  for (unsigned side = 0; side < (subtracts ? 1 : 2); ++side) {
    OpOperand &scores = sum.getOp()->getOpOperand(side);
    Element term = sum.getOperand(1 - side);
    if (isScore(scores.get()) && !isScore(term.value))
      return Mask{&scores, readTerm(term, subtracts ? -1 : 1)};
  }
  return std::nullopt;
}

bool SpineReader::hidesFiniteFills(const Masks &masks) const {
  auto keepsScoresModerate = [&](Operation *op) {
    return isa<MatmulOp, TanhOp>(op) || isPlainView(op) || isFloatCast(op) ||
           matchScaling(op) ||
           llvm::any_of(masks.captured, [&](OpOperand *scores) {
             return scores->getOwner() == op;
           });
  };
  return axis.givesEveryQueryAKey(masks.kept) &&
         llvm::all_of(chain.ops, keepsScoresModerate);
}

std::optional<Masks> SpineReader::read() {
  Masks masks;
  if (MapAttr first = attention.getFirstAttr())
    masks.kept.first = first.getValue().value;
  if (MapAttr last = attention.getLastAttr())
    masks.kept.last = last.getValue().value;

  Value scores = attention.getScores();
  Element element{scores, getIdentityIndex(getShape(scores))};
  while (true) {
    Operation *op = element.getOp();
    std::optional<Scaling> scaling = matchScaling(op);
    if (scaling && scaling->constant > 0) {
      scale *= scaling->getFactor();
      element = element.getOperand(scaling->operand);
      continue;
    }
    if (isPlainView(op) || isFloatCast(op)) {
      element = element.getOperand(0);
      continue;
    }
    std::optional<Mask> mask;
    if (isa<SelectOp>(op))
      mask = readSelect(element);
    else if (isa<AddOp, SubOp>(op))
      mask = readSum(element);
    if (!mask)
      break;
    KeyRange both = axis.intersect(masks.kept, mask->kept);
    // Opening an end that an earlier mask gave would bring its keys back.
    KeyRange monotonic = axis.makeMonotonic(both);
    if (monotonic.first == both.first && monotonic.last == both.last &&
        (both.isExact || !mask->kept.isExact)) {
      if (mask->kept.isExact)
        masks.captured.push_back(mask->scores);
      masks.kept.first = both.first ? both.first : masks.kept.first;
      masks.kept.last = both.last ? both.last : masks.kept.last;
    }
    element = element.getOperand(mask->scores->getOperandNumber());
  }
  if (takesFiniteFills && !hidesFiniteFills(masks))
    return std::nullopt;
  return masks;
}

static void applyMasks(AttentionOp attention, const Masks &masks) {
  Shape rows = getShape(attention.getScores());
  rows.pop_back();
  auto getMap = [&](const Expr &bound) {
    return MapAttr::get(attention.getContext(), IndexMap{rows, bound, {}});
  };
  if (masks.kept.first)
    attention.setFirstAttr(getMap(*masks.kept.first));
  if (masks.kept.last)
    attention.setLastAttr(getMap(*masks.kept.last));
  for (OpOperand *scores : masks.captured) {
    Operation *op = scores->getOwner();
    op->getResult(0).replaceAllUsesWith(scores->get());
    op->erase();
  }
}

static void replaceByIotas(ConstantOp constant, const AffineTable &affine) {
  OpBuilder builder(constant);
  Location loc = constant.getLoc();
  Value sum;
  auto add = [&](Value term) {
    sum = sum ? AddOp::create(builder, loc, sum, term) : term;
  };
  for (auto [axis, slope] : llvm::enumerate(affine.slopes)) {
    if (slope == 0)
      continue;
    Value term = IotaOp::create(builder, loc, constant.getType(), axis);
    if (slope != 1)
      term = MulOp::create(builder, loc, term,
                           createSplatLike(builder, {.integer = slope}, term));
    add(term);
  }
  if (affine.offset != 0 || !sum)
    add(createSplatLike(builder, {.integer = affine.offset}, constant));
  constant.replaceAllUsesWith(sum);
}

/// Computes the affine integer tables that `scores` would load elementwise.
static void replaceAffineTables(Value scores) {
  SetVector<Value> values;
  values.insert(scores);
  SmallVector<ConstantOp> constants;
  for (size_t next = 0; next < values.size(); ++next) {
    Operation *op = values[next].getDefiningOp();
    if (auto constant = dyn_cast_if_present<ConstantOp>(op))
      constants.push_back(constant);
    else if (isElementwise(op))
      values.insert_range(op->getOperands());
  }
  for (ConstantOp constant : constants) {
    auto table = dyn_cast<DenseElementsAttr>(constant.getValue());
    Type type = getElementType(constant);
    if (table && !table.isSplat() && (type.isInteger(32) || type.isInteger(64)))
      if (std::optional<AffineTable> affine = fitAffineTable(table))
        replaceByIotas(constant, *affine);
  }
}

namespace {
struct DeriveMasks : graph::impl::DeriveMasksBase<DeriveMasks> {
  void runOnOperation() override {
    func::FuncOp graph = getOperation();
    for (AttentionOp attention : graph.getOps<AttentionOp>()) {
      std::optional<ScoreChain> chain = makeScoresPrivate(attention);
      if (!chain)
        continue;
      std::optional<Masks> masks =
          SpineReader(attention, *chain, /*takesFiniteFills=*/true).read();
      if (!masks)
        masks =
            SpineReader(attention, *chain, /*takesFiniteFills=*/false).read();
      applyMasks(attention, *masks);
    }
    for (AttentionOp attention : graph.getOps<AttentionOp>())
      replaceAffineTables(attention.getScores());
    eraseDeadOps(graph);
  }
};
} // namespace
