//===- Formula.cpp - Arithmetic on formulas from a file -------------------===//

#include "tilefuse/Index/Formula.h"

using namespace tilefuse;

/// A condition compares two sizes, so this is twice the limit on one.
static constexpr int64_t maxComplexity = 1 << 11;
/// Bounds the work of finding that a product or a quotient is too long.
static constexpr int64_t maxPairs = 1 << 16;

static Expr combine(FormulaOp op, const Expr &lhs, const Expr &rhs) {
  switch (op) {
  case FormulaOp::Add:
    return lhs + rhs;
  case FormulaOp::Sub:
    return lhs - rhs;
  case FormulaOp::Mul:
    return lhs * rhs;
  case FormulaOp::FloorDiv:
    return floorDiv(lhs, rhs);
  case FormulaOp::Mod:
    return mod(lhs, rhs);
  case FormulaOp::Min:
    return min(lhs, rhs);
  case FormulaOp::Max:
    break;
  }
  return max(lhs, rhs);
}

llvm::Expected<Expr> tilefuse::combineWithinLimit(FormulaOp op, const Expr &lhs,
                                                  const Expr &rhs) {
  bool multiplies =
      op == FormulaOp::Mul || op == FormulaOp::FloorDiv || op == FormulaOp::Mod;
  if (!multiplies || lhs.getComplexity() * rhs.getComplexity() <= maxPairs)
    if (Expr result = combine(op, lhs, rhs);
        result.getComplexity() <= maxComplexity)
      return result;
  return llvm::createStringError("a formula is over the limit of " +
                                 llvm::Twine(maxComplexity) +
                                 " symbols and operations");
}
