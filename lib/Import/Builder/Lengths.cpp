//===- Lengths.cpp - The length of rejoined slices ------------------------===//
//
// Each clamped slice names its operand's length again, so the formula would
// double with every roll. To prove that a formula of n is zero, small values of
// n are tried one by one. Beyond them no clamp acts, and writing n as
// `period * q + r`, for each r, removes the divisions.
//
//===----------------------------------------------------------------------===//

#include "Lengths.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <numeric>

using namespace tilefuse;

static constexpr int64_t mostTrials = 1024, mostComplexity = 64;

namespace {
/// Guesses that decide whether a proof is found, never whether it is right.
struct Survey {
  void visit(const Expr &expr, int64_t divisor) {
    reach = std::max(
        reach, std::abs(std::clamp(expr.getOffset(), -mostTrials, mostTrials)));
    for (const Term &term : expr.getTerms())
      for (const Atom &atom : term.factors)
        visit(atom, divisor);
  }

  void visit(const Atom &atom, int64_t divisor) {
    if (atom->kind == AtomKind::Symbol) {
      period = std::min(std::lcm(period, divisor), mostTrials);
      return;
    }
    if (atom->kind == AtomKind::FloorDiv || atom->kind == AtomKind::Mod) {
      divisor *= std::clamp<int64_t>(atom->rhs.getOffset(), 1, mostTrials);
      return visit(atom->lhs, std::min(divisor, mostTrials));
    }
    for (const Expr &side : {atom->lhs, atom->rhs}) {
      if (!side.isConstant())
        clamped.insert(side - side.getOffset());
      visit(side, divisor);
    }
  }

  int64_t period = 1, reach = 0;
  /// The lengths that the slices may have come from.
  std::set<Expr> clamped;
};
} // namespace

static bool isAlwaysZero(const Expr &expr, const Expr &symbol,
                         const Survey &survey) {
  auto isZeroAt = [&](const Expr &value) {
    return expr.replaceSymbols(
               [&](llvm::StringRef) { return std::optional(value); }) == 0;
  };
  int64_t start = 2 * (survey.reach + 1) * survey.period;
  if (start > mostTrials)
    return false;
  for (int64_t rest = 0; rest < survey.period; ++rest)
    if (!isZeroAt(symbol * survey.period + start + rest))
      return false;
  return llvm::all_of(llvm::seq(start), isZeroAt);
}

Expr tilefuse::simplifyLength(const Expr &total) {
  std::set<std::string> names;
  total.collectSymbols(names);
  if (names.size() != 1 || total.getComplexity() > mostComplexity)
    return total;
  Expr symbol = Expr::symbol(*names.begin());
  Survey survey;
  survey.visit(total, 1);
  survey.clamped.insert(symbol);
  for (const Expr &length : survey.clamped)
    if (length.getComplexity() < total.getComplexity() &&
        isAlwaysZero(total - length, symbol, survey))
      return length;
  return total;
}
