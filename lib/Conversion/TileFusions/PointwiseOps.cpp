//===- PointwiseOps.cpp - The graph's pointwise ops, on tiles -------------===//

#include "PointwiseOps.h"

#include "ByteCasts.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "tilefuse/Support/Philox.h"

using namespace mlir;
using namespace tilefuse;
using arith::CmpFPredicate;
using arith::CmpIPredicate;
using arith::FastMathFlags;
using graph::FormulaNode;
using graph::Predicate;

namespace {
class PointwiseEmitter {
public:
  /// Works on tiles with the shape of `like`.
  PointwiseEmitter(KernelBuilder &builder, Value like)
      : b(builder), shape(tile::getTileShape(like.getType())) {}

  Value roundTo(Value tile, Type element) {
    Type from = getElementTypeOrSelf(tile);
    if (from == getHeldType(element))
      return tile;
    if (!from.isF32())
      tile = arith::ExtFOp::create(b, getType(b.getF32Type()), tile);
    return element.isF32() ? tile
                           : arith::TruncFOp::create(b, getType(element), tile);
  }

  Value emitSelect(Value condition, Value onTrue, Value onFalse) {
    if (onTrue.getType() != onFalse.getType())
      return arith::SelectOp::create(b, condition, widen(onTrue),
                                     widen(onFalse));
    return arith::SelectOp::create(b, condition, onTrue, onFalse);
  }

  /// Bytes pass through i32 or f32, which hold all their values.
  Value emitByteCast(Value x, Type from, Type to) {
    if (from == to)
      return x;
    if (to.isF16() && isa<FloatType>(from))
      return widenBytes(b, x, from, to);
    bool isReal = isa<FloatType>(from) || isa<FloatType>(to);
    Type wide = isReal ? Type(b.getF32Type()) : b.getI32Type();
    x = graph::isByteType(from) ? widenBytes(b, x, from, wide)
                                : emitCast(x, wide);
    if (graph::isByteType(to))
      return narrowToBytes(b, x, to);
    return isa<FloatType>(to) ? x : emitCast(x, to);
  }

  Value emit(const FormulaNode &node, SmallVector<Value> operands,
             FastMathFlags flags) {
    if (isa<graph::SelectOp>(node.op))
      return emitSelect(operands[0], operands[1], operands[2]);
    if (isa<graph::CastOp>(node.op))
      return emitCast(operands[0], node.type);
    for (Value &operand : operands)
      operand = widen(operand);
    if (isa<graph::BitsOp>(node.op))
      return arith::BitcastOp::create(b, getType(node.type), operands[0]);
    if (auto compare = dyn_cast<graph::CompareOp>(node.op))
      return emitCompare(compare.getPredicate(), operands[0], operands[1]);
    return isa<FloatType>(node.type) ? emitFloat(node.op, operands, flags)
                                     : emitInteger(node.op, operands);
  }

private:
  RankedTensorType getType(Type element) {
    return b.getTileType(shape, element);
  }

  Value widen(Value tile) {
    bool isFloat = isa<FloatType>(getElementTypeOrSelf(tile));
    return isFloat ? roundTo(tile, b.getF32Type()) : tile;
  }

  Value getFloat(double value) {
    return b.createSplat(shape, b.getF32FloatAttr(float(value)));
  }

  Value getInteger(Type element, int64_t value) {
    APInt bits(element.getIntOrFloatBitWidth(), value, /*isSigned=*/true);
    return b.createSplat(shape, b.getIntegerAttr(element, bits));
  }

  template <typename Op>
  Value create(ValueRange operands, FastMathFlags flags = FastMathFlags::none) {
    auto op = Op::create(b, operands.front().getType(), operands);
    if constexpr (requires { op.setFastmath(flags); })
      op.setFastmath(flags);
    return op;
  }

  Value emitCompare(Predicate predicate, Value lhs, Value rhs) {
    static constexpr CmpFPredicate floats[] = {
        CmpFPredicate::OEQ, CmpFPredicate::UNE, CmpFPredicate::OLT,
        CmpFPredicate::OLE, CmpFPredicate::OGT, CmpFPredicate::OGE};
    static constexpr CmpIPredicate integers[] = {
        CmpIPredicate::eq,  CmpIPredicate::ne,  CmpIPredicate::slt,
        CmpIPredicate::sle, CmpIPredicate::sgt, CmpIPredicate::sge};
    Type element = getElementTypeOrSelf(lhs);
    if (isa<FloatType>(element))
      return arith::CmpFOp::create(b, floats[unsigned(predicate)], lhs, rhs);
    // As a signed bit, true is -1, which reverses the order.
    if (element.isInteger(1))
      std::swap(lhs, rhs);
    return arith::CmpIOp::create(b, integers[unsigned(predicate)], lhs, rhs);
  }

  Value emitFloatToInteger(Value x, Type to) {
    unsigned width = to.getIntOrFloatBitWidth();
    double limit = std::ldexp(1.0, int(width) - 1);
    Value result = arith::FPToSIOp::create(b, getType(to), x);
    result = emitSelect(emitCompare(Predicate::Ge, x, getFloat(limit)),
                        getInteger(to, llvm::maxIntN(width)), result);
    result = emitSelect(emitCompare(Predicate::Lt, x, getFloat(-limit)),
                        getInteger(to, llvm::minIntN(width)), result);
    return emitSelect(emitCompare(Predicate::Ne, x, x), getInteger(to, 0),
                      result);
  }

  Value emitCast(Value x, Type to) {
    Type from = getElementTypeOrSelf(x);
    if (isa<FloatType>(from) && isa<FloatType>(to))
      return roundTo(x, to);
    if (from == to)
      return x;
    x = widen(x);
    if (to.isInteger(1))
      return emitCompare(Predicate::Ne, x,
                         b.createZeros(shape, getElementTypeOrSelf(x)));
    if (isa<FloatType>(from))
      return emitFloatToInteger(x, to);
    if (from.isInteger(1))
      return emitSelect(x, b.createSplat(shape, b.getOneAttr(to)),
                        b.createZeros(shape, to));
    if (isa<FloatType>(to))
      return roundTo(arith::SIToFPOp::create(b, getType(b.getF32Type()), x),
                     to);
    if (to.getIntOrFloatBitWidth() > from.getIntOrFloatBitWidth())
      return arith::ExtSIOp::create(b, getType(to), x);
    return arith::TruncIOp::create(b, getType(to), x);
  }

  /// Chooses the op that stands beside the graph op's class in a list of pairs.
  template <typename From, typename To, typename... More>
  Value translate(Operation *op, ValueRange operands, FastMathFlags flags) {
    if (isa<From>(op))
      return create<To>(operands, flags);
    if constexpr (sizeof...(More) != 0)
      return translate<More...>(op, operands, flags);
    llvm_unreachable("the graph op's verifier allows no other types");
  }

  Value emitFloat(Operation *op, ValueRange x, FastMathFlags flags) {
    if (isa<graph::SigmoidOp>(op)) {
      Value power = create<math::ExpOp>(create<arith::NegFOp>(x), flags);
      Value sum = create<arith::AddFOp>({getFloat(1), power}, flags);
      return create<arith::DivFOp>({getFloat(1), sum}, flags);
    }
    if (!isa<graph::ExpOp, graph::Expm1Op, graph::LogOp, graph::Log1pOp,
             graph::SinOp, graph::CosOp, graph::AtanOp, graph::TanhOp,
             graph::ErfOp, graph::SqrtOp, graph::PowOp, graph::DivOp>(op))
      flags = flags & FastMathFlags::contract;
    // clang-format off
    return translate<
        graph::AddOp, arith::AddFOp,      graph::SubOp, arith::SubFOp,
        graph::MulOp, arith::MulFOp,      graph::DivOp, arith::DivFOp,
        graph::RemOp, arith::RemFOp,      graph::PowOp, math::PowFOp,
        graph::MaxOp, arith::MaximumFOp,  graph::MinOp, arith::MinimumFOp,
        graph::NegOp, arith::NegFOp,      graph::AbsOp, math::AbsFOp,
        graph::FloorOp, math::FloorOp,    graph::CeilOp, math::CeilOp,
        graph::RoundOp, math::RoundEvenOp, graph::SqrtOp, math::SqrtOp,
        graph::ExpOp, math::ExpOp,        graph::Expm1Op, math::ExpM1Op,
        graph::LogOp, math::LogOp,        graph::Log1pOp, math::Log1pOp,
        graph::SinOp, math::SinOp,        graph::CosOp, math::CosOp,
        graph::AtanOp, math::AtanOp,      graph::TanhOp, math::TanhOp,
        graph::ErfOp, math::ErfOp>(op, x, flags);
    // clang-format on
  }

  /// LLVM leaves division by zero, and of the least integer by -1, undefined.
  Value emitDivision(Value dividend, Value divisor, bool isRemainder) {
    Type element = getElementTypeOrSelf(divisor);
    Value isSpecial = create<arith::OrIOp>(
        {emitCompare(Predicate::Eq, divisor, getInteger(element, 0)),
         emitCompare(Predicate::Eq, divisor, getInteger(element, -1))});
    Value safe = emitSelect(isSpecial, getInteger(element, 1), divisor);
    if (isRemainder)
      return create<arith::RemSIOp>({dividend, safe});
    return emitSelect(isSpecial, create<arith::MulIOp>({dividend, divisor}),
                      create<arith::DivSIOp>({dividend, safe}));
  }

  /// As `philox::generate`.
  Value emitPhilox(Value counter, Value key) {
    Type word = b.getI32Type(), pair = b.getI64Type();
    Value half = getInteger(pair, 32),
          multiplier = getInteger(pair, philox::multiplier),
          keyStep = getInteger(word, int32_t(philox::keyStep));
    auto extend = [&](Value x) -> Value {
      return arith::ExtUIOp::create(b, getType(pair), x);
    };
    auto getHigh = [&](Value x) {
      return emitCast(create<arith::ShRUIOp>({x, half}), word);
    };
    Value first = emitCast(counter, word), second = getHigh(counter);
    key = emitCast(key, word);
    for (int round = 0; round < philox::rounds; ++round) {
      if (round > 0)
        key = create<arith::AddIOp>({key, keyStep});
      Value product = create<arith::MulIOp>({extend(first), multiplier});
      first = create<arith::XOrIOp>(
          {getHigh(product), create<arith::XOrIOp>({key, second})});
      second = emitCast(product, word);
    }
    return create<arith::OrIOp>(
        {create<arith::ShLIOp>({extend(second), half}), extend(first)});
  }

  Value emitInteger(Operation *op, ValueRange x) {
    Type element = getElementTypeOrSelf(x[0]);
    if (isa<graph::PhiloxOp>(op))
      return emitPhilox(x[0], x[1]);
    if (isa<graph::DivOp, graph::RemOp>(op))
      return emitDivision(x[0], x[1], isa<graph::RemOp>(op));
    if (isa<graph::NegOp>(op))
      return create<arith::SubIOp>({getInteger(element, 0), x[0]});
    if (isa<graph::NotOp>(op))
      return create<arith::XOrIOp>({x[0], getInteger(element, -1)});
    // clang-format off
    return translate<
        graph::AddOp, arith::AddIOp,   graph::SubOp, arith::SubIOp,
        graph::MulOp, arith::MulIOp,   graph::PowOp, math::IPowIOp,
        graph::MaxOp, arith::MaxSIOp,  graph::MinOp, arith::MinSIOp,
        graph::AndOp, arith::AndIOp,   graph::OrOp, arith::OrIOp,
        graph::XorOp, arith::XOrIOp,   graph::AbsOp, math::AbsIOp>(
        op, x, FastMathFlags::none);
    // clang-format on
  }

  KernelBuilder &b;
  tile::Coordinate shape;
};
} // namespace

Value tilefuse::roundTo(KernelBuilder &builder, Value tile, Type element) {
  return PointwiseEmitter(builder, tile).roundTo(tile, element);
}

Value tilefuse::emitSelect(KernelBuilder &builder, Value condition,
                           Value onTrue, Value onFalse) {
  return PointwiseEmitter(builder, condition)
      .emitSelect(condition, onTrue, onFalse);
}

Value tilefuse::emitPointwise(KernelBuilder &builder, const FormulaNode &node,
                              SmallVector<Value> operands,
                              FastMathFlags flags) {
  PointwiseEmitter emitter(builder, operands.front());
  if (auto cast = dyn_cast<graph::CastOp>(node.op)) {
    Type from = graph::getElementType(cast.getOperand());
    if (graph::isByteType(from) || graph::isByteType(node.type))
      return emitter.emitByteCast(operands[0], from, node.type);
  }
  return emitter.emit(node, std::move(operands), flags);
}
