//===- Simplify.cpp - Quotients, remainders, minima and maxima ------------===//

#include "Atoms.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace tilefuse;
using llvm::SmallVector;

/// Returns the terms with the offset among them, first.
static SmallVector<Term, 4> getAllTerms(const Expr &expr) {
  SmallVector<Term, 4> terms;
  if (expr.getOffset() != 0)
    terms.push_back({expr.getOffset(), {}});
  llvm::append_range(terms, expr.getTerms());
  return terms;
}

/// Removes one occurrence of `atom`, and says whether there was one.
static bool removeFactor(Term &term, const Atom &atom) {
  auto *found = llvm::find_if(term.factors, [&](const Atom &factor) {
    return compareAtoms(factor, atom) == 0;
  });
  if (found == term.factors.end())
    return false;
  term.factors.erase(found);
  return true;
}

static std::optional<Term> divideTerm(Term term, const Term &divisor) {
  if (term.coefficient == INT64_MIN ||
      term.coefficient % divisor.coefficient != 0)
    return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const Atom &atom : divisor.factors)
    if (!removeFactor(term, atom))
      return std::nullopt;
  return term;
}

static Term getCommonFactor(Term lhs, const Term &rhs) {
  Term common{std::gcd(lhs.coefficient, rhs.coefficient), {}};
  for (const Atom &atom : rhs.factors)
    if (removeFactor(lhs, atom))
      common.factors.push_back(atom);
  return common;
}

/// Whether each non-constant term of `part` stands in `whole`.
static bool containsTerms(const Expr &whole, const Expr &part) {
  llvm::ArrayRef<Term> terms = whole.getTerms();
  return !part.isConstant() &&
         llvm::all_of(part.getTerms(), [&](const Term &wanted) {
           const Term *same = llvm::lower_bound(terms, wanted, comesBefore);
           return same != terms.end() && compareFactors(*same, wanted) == 0 &&
                  same->coefficient == wanted.coefficient;
         });
}

namespace {
/// dividend == quotient * divisor + rest
struct Division {
  Expr quotient, rest;
};

/// rest == factor * high + low, where 0 <= low < factor, and
/// divisor == factor * highDivisor.
struct DigitSplit {
  Expr factor, high, low, highDivisor;
};
} // namespace

/// Takes the plain multiples of a non-zero `divisor` out of `dividend`.
static Division takeMultiples(const Expr &dividend, const Expr &divisor) {
  Division division{0, dividend};
  auto take = [&](const Expr &times) {
    division.quotient = division.quotient + times;
    division.rest = division.rest - times * divisor;
  };
  SmallVector<Term, 4> divisorTerms = getAllTerms(divisor);
  SmallVector<Expr, 4> plainTimes;
  for (const Term &term : dividend.getTerms())
    if (std::optional<Term> times = divideTerm(term, divisorTerms.back())) {
      if (divisorTerms.size() == 1)
        plainTimes.emplace_back(*times);
      else if (containsTerms(division.rest, Expr(*times) * divisor))
        take(Expr(*times));
    }
  if (!plainTimes.empty())
    take(addUp(plainTimes));
  if (divisor.isConstant() && divisor.getOffset() > 0)
    take(llvm::divideFloorSigned(dividend.getOffset(), divisor.getOffset()));
  return division;
}

static bool isBelow(const Expr &value, const Expr &bound) {
  return value.isNonNegative() && (bound - 1 - value).isNonNegative();
}

/// Finds a low digit of `rest` that cannot carry into a multiple of `divisor`.
static std::optional<DigitSplit> splitLowDigit(const Expr &rest,
                                               const Expr &divisor) {
  SmallVector<Term, 4> divisorTerms = getAllTerms(divisor);
  if (divisorTerms.size() != 1)
    return std::nullopt;
  std::set<Expr> tried;
  for (const Term &term : rest.getTerms()) {
    Term common = getCommonFactor(term, divisorTerms.front());
    Expr factor(common);
    std::optional<Term> highDivisor = divideTerm(divisorTerms.front(), common);
    if (factor == 1 || !factor.isNonNegative() || !highDivisor ||
        !tried.insert(factor).second)
      continue;
    auto [high, low] = takeMultiples(rest, factor);
    if (isBelow(low, factor))
      return DigitSplit{factor, high, low, Expr(*highDivisor)};
  }
  return std::nullopt;
}

static bool isNeverPositive(const Expr &divisor) {
  return divisor.getRange().hi <= 0;
}

std::optional<Expr> tilefuse::divideExactly(const Expr &dividend,
                                            const Expr &divisor) {
  if (divisor == 0)
    return std::nullopt;
  if (divisor.isConstant() && divisor.getOffset() < 0)
    return divideExactly(dividend * -1, 0 - divisor);
  Division division = takeMultiples(dividend, divisor);
  return division.rest == 0 ? std::optional(division.quotient) : std::nullopt;
}

Expr tilefuse::floorDiv(const Expr &dividend, const Expr &divisor) {
  if (isNeverPositive(divisor))
    return 0;
  auto [quotient, rest] = takeMultiples(dividend, divisor);
  if (rest == 0 || isBelow(rest, divisor))
    return quotient;
  if (isBelow(dividend, divisor))
    return 0;
  if (std::optional<DigitSplit> split = splitLowDigit(rest, divisor))
    return quotient + floorDiv(split->high, split->highDivisor);
  if (const AtomNode *atom = rest.asAtom()) {
    if (atom->kind == AtomKind::FloorDiv)
      return quotient + floorDiv(atom->lhs, atom->rhs * divisor);
    if (atom->kind == AtomKind::Mod)
      if (std::optional<Expr> digits = divideExactly(atom->rhs, divisor))
        return quotient + mod(floorDiv(atom->lhs, divisor), *digits);
  }
  return quotient + makeBinaryAtom(AtomKind::FloorDiv, rest, divisor);
}

Expr tilefuse::ceilDiv(const Expr &dividend, const Expr &divisor) {
  return floorDiv(dividend + divisor - 1, divisor);
}

Expr tilefuse::mod(const Expr &dividend, const Expr &divisor) {
  if (isNeverPositive(divisor))
    return 0;
  Expr rest = takeMultiples(dividend, divisor).rest;
  if (rest == 0 || isBelow(rest, divisor))
    return rest;
  if (isBelow(dividend, divisor))
    return dividend;
  if (std::optional<DigitSplit> split = splitLowDigit(rest, divisor))
    return split->factor * mod(split->high, split->highDivisor) + split->low;
  // An inner remainder by a multiple of the divisor changes nothing.
  if (const AtomNode *atom = rest.asAtom())
    if (atom->kind == AtomKind::Mod && divideExactly(atom->rhs, divisor))
      return mod(atom->lhs, divisor);
  return makeBinaryAtom(AtomKind::Mod, rest, divisor);
}

static Expr chooseExtreme(AtomKind kind, const Expr &lhs, const Expr &rhs) {
  if ((rhs - lhs).isNonNegative())
    return kind == AtomKind::Min ? lhs : rhs;
  if ((lhs - rhs).isNonNegative())
    return kind == AtomKind::Min ? rhs : lhs;
  return lhs < rhs ? makeBinaryAtom(kind, rhs, lhs)
                   : makeBinaryAtom(kind, lhs, rhs);
}

Expr tilefuse::min(const Expr &lhs, const Expr &rhs) {
  if (lhs.isConstant() && rhs.isConstant())
    return std::min(lhs.getOffset(), rhs.getOffset());
  return chooseExtreme(AtomKind::Min, lhs, rhs);
}

Expr tilefuse::max(const Expr &lhs, const Expr &rhs) {
  if (lhs.isConstant() && rhs.isConstant())
    return std::max(lhs.getOffset(), rhs.getOffset());
  return chooseExtreme(AtomKind::Max, lhs, rhs);
}

Expr tilefuse::applyBinary(AtomKind kind, const Expr &lhs, const Expr &rhs) {
  switch (kind) {
  case AtomKind::FloorDiv:
    return floorDiv(lhs, rhs);
  case AtomKind::Mod:
    return mod(lhs, rhs);
  case AtomKind::Min:
    return min(lhs, rhs);
  case AtomKind::Max:
    return max(lhs, rhs);
  case AtomKind::Variable:
  case AtomKind::Symbol:
    break;
  }
  llvm_unreachable("not a binary atom");
}

/// Joins the digit `scale * (x mod n)` of `sum` with the digit above it.
static std::optional<Expr> joinDigit(const Expr &sum, const Term &term,
                                     const Atom &digit) {
  Term scaleTerm = term;
  removeFactor(scaleTerm, digit);
  Expr scale(scaleTerm);
  const Expr &x = digit->lhs, &n = digit->rhs;
  Expr above = floorDiv(x, n);
  auto tryJoin = [&](const Expr &high, auto joined) -> std::optional<Expr> {
    Expr highPart = scale * n * high;
    if (!containsTerms(sum, highPart))
      return std::nullopt;
    Expr result = sum - Expr(term) - highPart + scale * joined();
    bool isSimpler = result.getComplexity() < sum.getComplexity();
    return isSimpler ? std::optional(result) : std::nullopt;
  };
  if (std::optional<Expr> result = tryJoin(above, [&] { return x; }))
    return result;
  for (const Term &other : sum.getTerms())
    for (const Atom &atom : other.factors)
      if (atom->kind == AtomKind::Mod && atom != digit &&
          (atom->variableMask & digit->variableMask) != 0)
        if (std::optional<Expr> result = tryJoin(
                mod(above, atom->rhs), [&] { return mod(x, n * atom->rhs); }))
          return result;
  return std::nullopt;
}

Expr tilefuse::recombine(const Expr &expr) {
  if (expr.getTerms().size() < 2)
    return expr;
  for (const Term &term : expr.getTerms())
    for (const Atom &atom : term.factors)
      if (atom->kind == AtomKind::Mod)
        if (std::optional<Expr> joined = joinDigit(expr, term, atom))
          return recombine(*joined);
  return expr;
}
