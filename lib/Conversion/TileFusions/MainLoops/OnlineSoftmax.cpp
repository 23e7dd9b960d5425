//===- OnlineSoftmax.cpp - A softmax, one tile of keys at a time ----------===//

#include "OnlineSoftmax.h"

#include "../FormulaEmitter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

using arith::CmpFPredicate;
using graph::Formula;
using graph::FormulaNode;

/// The lanes that share a row of a dot's sums.
static constexpr int64_t lanesInRow = 4;

namespace {
/// f32 arithmetic on tiles of one shape.
struct Arithmetic {
  static constexpr auto contract = arith::FastMathFlags::contract;
  KernelBuilder &b;

  Value like(Value tile, double value) const {
    return b.createSplat(getTileShape(tile.getType()),
                         b.getF32FloatAttr(float(value)));
  }
  Value add(Value x, Value y) const {
    return arith::AddFOp::create(b, x, y, contract);
  }
  Value sub(Value x, Value y) const { return arith::SubFOp::create(b, x, y); }
  Value mul(Value x, Value y) const {
    return arith::MulFOp::create(b, x, y, contract);
  }
  Value max(Value x, Value y) const {
    return arith::MaximumFOp::create(b, x, y);
  }
  Value exp2(Value x) const {
    return math::Exp2Op::create(b, x, arith::FastMathFlags::afn);
  }
  Value compare(CmpFPredicate predicate, Value x, double y) const {
    return arith::CmpFOp::create(b, predicate, x, like(x, y));
  }
  Value select(Value condition, double x, Value y) const {
    return arith::SelectOp::create(b, condition, like(y, x), y);
  }
  /// While every score is -inf, measuring from zero gives weights of zero, not
  /// NaN.
  Value getBase(Value top) const {
    return select(compare(CmpFPredicate::OEQ, top, -INFINITY), 0, top);
  }
  Value getWeight(Value score, Value base, double rate) const {
    return exp2(mul(sub(score, base), like(score, rate)));
  }
};
} // namespace

OnlineSoftmax::OnlineSoftmax(KernelBuilder &builder,
                             const graph::FusedRegion &region)
    : b(builder), region(region), scoreNode(region.lhs.roots.front()),
      rate(std::numbers::log2e) {
  const Formula &formula = region.lhs;
  auto getFactor = [&](unsigned number) {
    constexpr double least = 0x1p-20, most = 0x1p20;
    auto constant = dyn_cast_or_null<FloatAttr>(formula.nodes[number].constant);
    double value = constant ? constant.getValueAsDouble() : 0;
    return value >= least && value <= most ? value : 0;
  };
  auto peel = [&](unsigned operand, double newRate) {
    scoreNode = operand;
    rate = newRate;
  };
  while (formula.nodes[scoreNode].kind == FormulaNode::Kind::Apply) {
    const FormulaNode &node = formula.nodes[scoreNode];
    unsigned first = node.operands.front(), last = node.operands.back();
    if (isa<graph::CastOp>(node.op) && node.type.isF32() &&
        isa<FloatType>(formula.nodes[first].type) &&
        !graph::isByteType(formula.nodes[first].type))
      peel(first, rate);
    else if (isa<graph::DivOp>(node.op) && getFactor(last) != 0)
      peel(first, rate / getFactor(last));
    else if (isa<graph::MulOp>(node.op) && getFactor(last) != 0)
      peel(first, rate * getFactor(last));
    else if (isa<graph::MulOp>(node.op) && getFactor(first) != 0)
      peel(last, rate * getFactor(first));
    else
      break;
  }
}

SoftmaxState OnlineSoftmax::start(Coordinate piece, int64_t pieces) {
  // Each lane keeps its own part of the mass until the end.
  return {b.createSplat({piece.row, 1}, b.getF32FloatAttr(-INFINITY)),
          b.createZeros({piece.row, lanesInRow}, b.getF32Type()),
          SmallVector<Value>(pieces, b.createZeros(piece, b.getF32Type()))};
}

Value OnlineSoftmax::getScores(Value products, const TileFrame &frame) {
  // An error in a score grows in the exponential, so nothing is coarse here.
  FormulaEmitter emitter(b, region.lhs, frame, /*isCoarse=*/false);
  emitter.roundSums();
  for (auto [number, node] : llvm::enumerate(region.lhs.nodes))
    if (node.kind == FormulaNode::Kind::Sum)
      emitter.define(number, products);
  return emitter.get(scoreNode, b.getF32Type());
}

/// Subtracting first is exact, whatever a mask added. Bare 16-bit products can
/// take one multiply-add: rounding `base * rate` errs no more than they did.
/// But past 2^24 that error could overflow a weight, so there the rate becomes
/// a power of two, which changes less than the scores' last bit does.
Value OnlineSoftmax::emitWeights(Value scores, Value base) {
  Arithmetic math{b};
  int64_t keys = getTileShape(scores.getType()).column;
  if (region.lhs.nodes[scoreNode].kind != FormulaNode::Kind::Sum ||
      graph::ProductFormat::of(region.getAttention().products.front().op)
          .type.isF32())
    return math.getWeight(scores, b.createBroadcast(base, keys), rate);
  Value isHuge = math.compare(CmpFPredicate::OGT, math::AbsFOp::create(b, base),
                              0x1p24 / rate);
  Value rowRate = math.select(isHuge, std::exp2(std::floor(std::log2(rate))),
                              math.like(base, rate));
  Value offset =
      arith::NegFOp::create(b, arith::MulFOp::create(b, base, rowRate));
  return math.exp2(math::FmaOp::create(b, scores,
                                       b.createBroadcast(rowRate, keys),
                                       b.createBroadcast(offset, keys)));
}

OnlineSoftmax::Step OnlineSoftmax::absorb(Value scores, SoftmaxState &state) {
  Arithmetic math{b};
  Value top = math.max(state.top, b.createReduce(Combiner::Max, scores));
  Value base = math.getBase(top);
  Value decay = math.getWeight(state.top, base, rate);
  Value weights = emitWeights(scores, base);
  state.top = top;
  Value earlier = rescale(state.mass, decay);
  state.mass =
      math.add(earlier, b.createReduce(Combiner::Sum, weights, lanesInRow));
  return {weights, decay};
}

Value OnlineSoftmax::rescale(Value sums, Value decay) {
  return Arithmetic{b}.mul(
      sums, b.createBroadcast(decay, getTileShape(sums.getType()).column));
}

Value OnlineSoftmax::narrow(Value weights, KeyTiles &tiles,
                            const KeyTiles::Tile &tile) {
  for (unsigned root : ArrayRef(region.lhs.roots).drop_front()) {
    Value factors = FormulaEmitter(b, region.lhs, tiles.getScoreFrame(tile),
                                   /*isCoarse=*/false)
                        .get(root, b.getF32Type());
    weights =
        Arithmetic{b}.mul(weights, tiles.mask(factors, tile, /*hidden=*/0));
  }
  Type type = region.getFormat().type;
  if (type.isF32())
    return weights;
  return arith::TruncFOp::create(
      b, b.getTileType(getTileShape(weights.getType()), type), weights);
}

SoftmaxState OnlineSoftmax::finish(SoftmaxState state) {
  state.mass = b.createReduce(Combiner::Sum, state.mass);
  return state;
}

SoftmaxState OnlineSoftmax::merge(ArrayRef<SoftmaxState> shares) {
  Arithmetic math{b};
  Value top = shares.front().top;
  for (const SoftmaxState &share : shares.drop_front())
    top = math.max(top, share.top);
  Value base = math.getBase(top), mass = math.like(top, 0), sums = mass;
  for (const SoftmaxState &share : shares) {
    Value weight = math.getWeight(share.top, base, rate);
    mass = math.add(mass, math.mul(share.mass, weight));
    sums = math.add(sums, math.mul(share.sums.front(), weight));
  }
  return {top, mass, {sums}};
}

Value OnlineSoftmax::normalize(Value sums, Value mass) {
  Arithmetic math{b};
  Value result =
      math.mul(sums, arith::DivFOp::create(b, math.like(mass, 1), mass));
  graph::ZeroRows zero =
      graph::AttentionOp(region.getAttention().softmax).getZero();
  if (zero == graph::ZeroRows::None)
    return result;
  CmpFPredicate predicate =
      zero == graph::ZeroRows::Masked ? CmpFPredicate::OEQ : CmpFPredicate::UEQ;
  return math.select(math.compare(predicate, mass, 0), 0, result);
}

SmallVector<Value> OnlineSoftmax::getResults(Value sums, Value top,
                                             Value mass) {
  Arithmetic math{b};
  return {normalize(sums, mass),
          math.mul(top, math.like(top, rate / std::numbers::log2e)), mass};
}
