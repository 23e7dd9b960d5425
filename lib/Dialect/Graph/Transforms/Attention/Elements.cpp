//===- Elements.cpp - Following one element through a graph ---------------===//

#include "Elements.h"

#include <cmath>

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

Element Element::getOperand(unsigned number) const {
  OperandRead read = getOperandReads(getOp(), {index, {}})[number];
  return {read.value, std::move(read.placement.index)};
}

bool Element::uses(unsigned variable) const {
  return llvm::any_of(index,
                      [&](const Expr &expr) { return expr.uses(variable); });
}

bool graph::isBijectiveView(Operation *op) {
  return isPlainView(op) && isBijective(op);
}

bool graph::isFloatCast(Operation *op) {
  return isa_and_present<CastOp>(op) &&
         isa<Float16Type, BFloat16Type, Float32Type>(
             getElementType(op->getOperand(0))) &&
         isa<Float16Type, BFloat16Type, Float32Type>(
             getElementType(op->getResult(0)));
}

bool graph::isWideningCast(Operation *op) {
  return isFloatCast(op) && getElementType(op->getResult(0)).isF32();
}

static Element skip(Element element, function_ref<bool(Operation *)> skipsOp) {
  while (isPlainView(element.getOp()) || skipsOp(element.getOp()))
    element = element.getOperand(0);
  return element;
}

Element graph::skipViews(Element element) {
  return skip(std::move(element), [](Operation *) { return false; });
}

Element graph::skipViewsAndCasts(Element element) {
  return skip(std::move(element), isFloatCast);
}

bool graph::isSameElement(const Element &lhs, const Element &rhs) {
  return skip(lhs, isWideningCast) == skip(rhs, isWideningCast);
}

bool graph::isFloatSplat(Value value, double number) {
  std::optional<Scalar> splat = findSplat(value);
  return splat && isa<FloatType>(getElementType(value)) &&
         splat->real == number;
}

Value Scaling::apply(OpBuilder &builder, Value value) const {
  Value splat = createSplatLike(builder, {.real = constant}, value);
  if (divides)
    return DivOp::create(builder, value.getLoc(), value, splat);
  return MulOp::create(builder, value.getLoc(), value, splat);
}

std::optional<Scaling> graph::matchScaling(Operation *op) {
  if (!isa_and_present<MulOp, DivOp>(op) ||
      !isa<FloatType>(getElementType(op->getResult(0))))
    return std::nullopt;
  bool divides = isa<DivOp>(op);
  for (unsigned operand = 0; operand < (divides ? 1 : 2); ++operand) {
    std::optional<Scalar> splat = findSplat(op->getOperand(1 - operand));
    if (splat && std::isfinite(splat->real) && splat->real != 0)
      return Scaling{operand, splat->real, divides};
  }
  return std::nullopt;
}

bool graph::feedOnly(ArrayRef<Operation *> ops,
                     const DenseSet<OpOperand *> &uses) {
  SetVector<Operation *> reached(ops.begin(), ops.end());
  for (size_t next = 0; next < reached.size(); ++next) {
    if (!isBijective(reached[next]))
      return false;
    for (OpOperand &use : reached[next]->getUses())
      if (!uses.contains(&use))
        reached.insert(use.getOwner());
  }
  return true;
}
