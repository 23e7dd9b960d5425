//===- Bounds.cpp - Numeric and symbolic bounds ---------------------------===//
//
// Numeric intervals choose the width of arithmetic. They cannot show that
// `d < n` for a variable of extent n, so proofs also use symbolic bounds, which
// replace each variable by an end of its range and leave the symbols.
//
//===----------------------------------------------------------------------===//

#include "Atoms.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace tilefuse;

static constexpr int64_t unbounded = Interval::unbounded;

static int64_t saturate(__int128 value) {
  return int64_t(std::clamp<__int128>(value, -unbounded, unbounded));
}

Interval tilefuse::addRanges(Interval lhs, Interval rhs) {
  bool noLow = lhs.lo == -unbounded || rhs.lo == -unbounded;
  bool noHigh = lhs.hi == unbounded || rhs.hi == unbounded;
  return {noLow ? -unbounded : saturate(__int128(lhs.lo) + rhs.lo),
          noHigh ? unbounded : saturate(__int128(lhs.hi) + rhs.hi)};
}

Interval tilefuse::getTermRange(const Term &term) {
  Interval range{term.coefficient, term.coefficient};
  for (const Atom &atom : term.factors) {
    auto [lo, hi] = std::minmax({__int128(range.lo) * atom->range.lo,
                                 __int128(range.lo) * atom->range.hi,
                                 __int128(range.hi) * atom->range.lo,
                                 __int128(range.hi) * atom->range.hi});
    range = {saturate(lo), saturate(hi)};
  }
  return range;
}

Interval tilefuse::getBinaryRange(AtomKind kind, Interval lhs, Interval rhs) {
  if (kind == AtomKind::Min)
    return {std::min(lhs.lo, rhs.lo), std::min(lhs.hi, rhs.hi)};
  if (kind == AtomKind::Max)
    return {std::max(lhs.lo, rhs.lo), std::max(lhs.hi, rhs.hi)};

  int64_t least = std::max<int64_t>(rhs.lo, 1);
  int64_t most = std::max<int64_t>(rhs.hi, 1);
  if (kind == AtomKind::Mod)
    return {0, lhs.lo >= 0 ? std::min(lhs.hi, most - 1) : most - 1};
  auto divide = [](int64_t end, int64_t divisor) {
    bool isKnown = end != unbounded && end != -unbounded;
    return isKnown ? llvm::divideFloorSigned(end, divisor) : end;
  };
  return {divide(lhs.lo, lhs.lo < 0 ? least : most),
          divide(lhs.hi, lhs.hi < 0 ? most : least)};
}

Interval Expr::getRange() const {
  Interval range{offset, offset};
  for (const Term &term : getTerms())
    range = addRanges(range, getTermRange(term));
  return range;
}

static std::optional<Expr> getAtomBound(const Atom &atom, uint64_t variables,
                                        bool upper) {
  if ((atom->variableMask & variables) == 0)
    return Expr(Term{1, {atom}});
  if (atom->kind == AtomKind::Variable)
    return upper ? atom->lhs - 1 : 0;
  if (atom->kind == AtomKind::Mod)
    return upper ? (atom->rhs - 1).getBound(variables, true) : Expr(0);

  std::optional<Expr> lhs = atom->lhs.getBound(variables, upper);
  if (atom->kind == AtomKind::FloorDiv) {
    if (!lhs || (atom->rhs.getVariableMask() & variables) != 0)
      return std::nullopt;
    // (q * n - 1) floordiv n is q - 1 even where n is symbolic.
    if (std::optional<Expr> quotient = divideExactly(*lhs + 1, atom->rhs))
      return *quotient - 1;
    return floorDiv(*lhs, atom->rhs);
  }
  std::optional<Expr> rhs = atom->rhs.getBound(variables, upper);
  if (!lhs || !rhs)
    return std::nullopt;
  return applyBinary(atom->kind, *lhs, *rhs);
}

std::optional<Expr> Expr::getBound(uint64_t variables, bool upper) const {
  llvm::SmallVector<Expr, 8> bounds;
  for (const Term &term : getTerms()) {
    bool isMonotonic = term.factors.size() == 1 ||
                       llvm::all_of(term.factors, [](const Atom &atom) {
                         return atom->range.lo >= 0;
                       });
    bool hasVariables = llvm::any_of(term.factors, [&](const Atom &atom) {
      return (atom->variableMask & variables) != 0;
    });
    if (hasVariables && !isMonotonic)
      return std::nullopt;
    bool upperFactors = upper == (term.coefficient > 0);
    Expr value = term.coefficient;
    for (const Atom &atom : term.factors) {
      std::optional<Expr> bound = getAtomBound(atom, variables, upperFactors);
      if (!bound)
        return std::nullopt;
      // A product of negative lower bounds would be no lower bound.
      if (!upperFactors && term.factors.size() > 1 &&
          (atom->variableMask & variables) != 0 && bound->getRange().lo < 0)
        bound = 0;
      value = value * *bound;
    }
    bounds.push_back(std::move(value));
  }
  return addUp(bounds) + offset;
}

/// Tries to prove `expr >= 0` by opening one minimum or maximum.
static bool isNonNegativeByCases(const Expr &expr) {
  for (const Term &term : expr.getTerms()) {
    const AtomNode &atom = *term.factors.front();
    if (term.factors.size() != 1 ||
        (atom.kind != AtomKind::Min && atom.kind != AtomKind::Max))
      continue;
    auto holdsWith = [&](const Expr &choice) {
      return (expr - Expr(term) + choice * term.coefficient).isNonNegative();
    };
    if ((atom.kind == AtomKind::Max) == (term.coefficient > 0))
      return holdsWith(atom.lhs) || holdsWith(atom.rhs);
    return holdsWith(atom.lhs) && holdsWith(atom.rhs);
  }
  return false;
}

bool Expr::isNonNegative() const {
  Interval range = getRange();
  if (range.lo >= 0 || range.hi < 0)
    return range.lo >= 0;
  if (getVariableMask() == 0) {
    constexpr int64_t mostForCases = 16; // The cases multiply.
    return getComplexity() <= mostForCases && isNonNegativeByCases(*this);
  }
  std::optional<Expr> lowest = getBound(getVariableMask(), /*upper=*/false);
  return lowest && lowest->isNonNegative();
}
