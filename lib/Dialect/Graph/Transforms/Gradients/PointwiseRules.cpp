//===- PointwiseRules.cpp - Derivatives of the elementwise ops ------------===//
//
// At ties and singular points these give what PyTorch does.
//
//===----------------------------------------------------------------------===//

#include "Sweep.h"

#include "../Rewriting.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;
using namespace tilefuse::graph::gradients;

/// `y` is the op's result for `x`, and `g` the gradient of `y`.
static Tensor reverseUnary(Operation *op, Tensor x, Tensor y, Tensor g) {
  return llvm::TypeSwitch<Operation *, Tensor>(op)
      .Case([&](CastOp) { return g; })
      .Case([&](NegOp) { return -g; })
      .Case([&](AbsOp) {
        Tensor isBelow = x.is(Predicate::Lt, 0),
               isAbove = x.is(Predicate::Gt, 0);
        return g.where(isAbove, (-g).where(isBelow));
      })
      .Case([&](SqrtOp) { return g / (y * 2); })
      .Case([&](ExpOp) { return g * y; })
      .Case([&](Expm1Op) { return g * (y + 1); })
      .Case([&](LogOp) { return g / x; })
      .Case([&](Log1pOp) { return g / (x + 1); })
      .Case([&](SinOp) { return g * x.apply<CosOp>(); })
      .Case([&](CosOp) { return g * -x.apply<SinOp>(); })
      .Case([&](AtanOp) { return g / (x * x + 1); })
      .Case([&](TanhOp) { return g * (-y * y + 1); })
      .Case([&](ErfOp) {
        return g * ((-x * x).apply<ExpOp>() * (2 * std::numbers::inv_sqrtpi));
      })
      // 1 - y would be all error where y is near one.
      .Case([&](SigmoidOp) { return g * ((-x).apply<SigmoidOp>() * y); })
      .DefaultUnreachable();
}

/// A constant on the right makes ReLU, whose gradient is zero at the tie, or
/// else a clamp, which passes all of it. Any other tie gives half to each.
static Share reverseExtreme(Operation *op, Tensor own, Tensor other, Tensor y,
                            Tensor g) {
  bool isMax = isa<MaxOp>(op);
  std::optional<Scalar> bound = findSplat(op->getOperand(1));
  if (bound && isMax && bound->real == 0)
    return {g, y.is(Predicate::Ne, 0)};
  if (bound)
    return {g, own.is(isMax ? Predicate::Ge : Predicate::Le, other)};
  Tensor isTie = own.is(Predicate::Eq, other);
  Tensor loses = own.is(isMax ? Predicate::Lt : Predicate::Gt, other);
  return {(g * 0.5).where(isTie, g), loses.apply<NotOp>()};
}

static Share reversePower(bool isBase, Tensor base, Tensor exponent, Tensor y,
                          Tensor g) {
  if (isBase)
    return {g * (exponent * base.apply<PowOp>(exponent + -1)),
            exponent.is(Predicate::Ne, 0)};
  Tensor isZero = base.is(Predicate::Eq, 0);
  Tensor isFlat = isZero & exponent.is(Predicate::Ge, 0);
  return {g * (y * base.apply<LogOp>()), isFlat.apply<NotOp>()};
}

static Share reverseBinary(Operation *op, bool isLeft, Tensor a, Tensor b,
                           Tensor y, Tensor g) {
  return llvm::TypeSwitch<Operation *, Share>(op)
      .Case([&](AddOp) { return Share{g}; })
      .Case([&](SubOp) { return Share{isLeft ? g : -g}; })
      .Case([&](MulOp) { return Share{g * (isLeft ? b : a)}; })
      .Case([&](DivOp) { return Share{isLeft ? g / b : -(g / b * y)}; })
      .Case([&](RemOp) {
        return Share{isLeft ? g : g * ((y - a) / b).apply<RoundOp>()};
      })
      .Case([&](PowOp) { return reversePower(isLeft, a, b, y, g); })
      .Case<MaxOp, MinOp>([&](auto) {
        return reverseExtreme(op, isLeft ? a : b, isLeft ? b : a, y, g);
      })
      .DefaultUnreachable();
}

static Share reverseOperand(Sweep &sweep, OpOperand &operand, Tensor g) {
  Operation *op = operand.getOwner();
  unsigned number = operand.getOperandNumber();
  if (auto select = dyn_cast<SelectOp>(op)) {
    Tensor condition = sweep.get(select.getCondition());
    return {g, number == 1 ? condition : condition.apply<NotOp>()};
  }
  Tensor y = sweep.get(op->getResult(0)).widen();
  Tensor first = sweep.get(op->getOperand(0)).widen();
  if (op->getNumOperands() == 1)
    return {reverseUnary(op, first, y, g)};
  return reverseBinary(op, number == 0, first,
                       sweep.get(op->getOperand(1)).widen(), y, g);
}

void gradients::reversePointwise(Sweep &sweep, Operation *op, Share gradient) {
  SmallVector<OpOperand *> operands;
  for (OpOperand &operand : op->getOpOperands())
    if (sweep.isActive(operand.get()))
      operands.push_back(&operand);
  // A mask waits until after the slopes, so that an infinite one in a branch
  // that was not taken, as in ELU's, gives no NaN. A sum has no such slope, and
  // its operands are better off sharing one value.
  if (operands.size() > 1 && isa<AddOp, SubOp>(op))
    gradient = {gradient.applyMask()};
  for (OpOperand *operand : operands) {
    Share share = reverseOperand(sweep, *operand, gradient.value);
    // Where a guard zeroes a row of softmax that is NaN, its sum has lost the
    // mask, and left only a gradient of zero.
    if (isa<ExpOp>(op) || (isa<DivOp>(op) && operand->getOperandNumber() == 1))
      share.mask = gradient.value.is(Predicate::Ne, 0);
    sweep.add(operand->get(), {share.value, gradient.mask & share.mask});
  }
}
