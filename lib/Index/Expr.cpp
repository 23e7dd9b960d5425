//===- Expr.cpp - Canonical polynomials over atoms ------------------------===//

#include "tilefuse/Index/Expr.h"

#include "Atoms.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLExtras.h"

using namespace tilefuse;
using llvm::ArrayRef;
using llvm::SmallVector;

struct Expr::Terms {
  SmallVector<Term, 4> list;
  uint64_t variableMask = 0;
};

// Absurd shapes must wrap, not be undefined: they are refused afterwards.
static int64_t wrappingAdd(int64_t lhs, int64_t rhs) {
  return int64_t(uint64_t(lhs) + uint64_t(rhs));
}

static int64_t wrappingMul(int64_t lhs, int64_t rhs) {
  return int64_t(uint64_t(lhs) * uint64_t(rhs));
}

std::strong_ordering tilefuse::compareAtoms(const Atom &lhs, const Atom &rhs) {
  if (lhs == rhs)
    return std::strong_ordering::equal;
  return std::tie(lhs->kind, lhs->id, lhs->name, lhs->lhs, lhs->rhs) <=>
         std::tie(rhs->kind, rhs->id, rhs->name, rhs->lhs, rhs->rhs);
}

std::strong_ordering tilefuse::compareFactors(const Term &lhs,
                                              const Term &rhs) {
  return std::lexicographical_compare_three_way(
      lhs.factors.begin(), lhs.factors.end(), rhs.factors.begin(),
      rhs.factors.end(), compareAtoms);
}

bool tilefuse::comesBefore(const Term &lhs, const Term &rhs) {
  return compareFactors(lhs, rhs) < 0;
}

Expr::Expr(SmallVector<Term, 4> unsorted, int64_t offset) : offset(offset) {
  if (!llvm::is_sorted(unsorted, comesBefore))
    llvm::sort(unsorted, comesBefore);
  Terms merged;
  for (Term &term : unsorted) {
    if (term.factors.empty())
      this->offset = wrappingAdd(this->offset, term.coefficient);
    else if (!merged.list.empty() &&
             compareFactors(merged.list.back(), term) == 0)
      merged.list.back().coefficient =
          wrappingAdd(merged.list.back().coefficient, term.coefficient);
    else
      merged.list.push_back(std::move(term));
  }
  llvm::erase_if(merged.list,
                 [](const Term &term) { return term.coefficient == 0; });
  for (const Term &term : merged.list)
    for (const Atom &atom : term.factors)
      merged.variableMask |= atom->variableMask;
  if (!merged.list.empty())
    terms = std::make_shared<Terms>(std::move(merged));
}

Expr::Expr(const Term &term) : Expr({term}, 0) {}

static Expr fromNode(AtomNode node) {
  return Expr(Term{1, {std::make_shared<AtomNode>(std::move(node))}});
}

Expr Expr::symbol(llvm::StringRef name) {
  AtomNode node;
  node.kind = AtomKind::Symbol;
  node.name = name.str();
  node.range = {0, maxSymbolValue};
  return fromNode(std::move(node));
}

Expr Expr::variable(unsigned id, const Expr &extent) {
  assert(id < 64 && "variables are tracked in a 64-bit mask");
  int64_t largest = extent.getRange().hi;
  if (largest <= 1)
    return 0;
  AtomNode node;
  node.id = id;
  node.lhs = extent;
  node.range = {0, largest == Interval::unbounded ? largest : largest - 1};
  node.variableMask = uint64_t(1) << id;
  return fromNode(std::move(node));
}

Expr tilefuse::makeBinaryAtom(AtomKind kind, const Expr &lhs, const Expr &rhs) {
  AtomNode node;
  node.kind = kind;
  node.lhs = lhs;
  node.rhs = rhs;
  Interval left = lhs.getRange();
  if (left.lo < 0 && lhs.isNonNegative())
    left.lo = 0;
  node.range = getBinaryRange(kind, left, rhs.getRange());
  if (node.range.lo == node.range.hi)
    return node.range.lo;
  node.variableMask = lhs.getVariableMask() | rhs.getVariableMask();
  node.complexity = 1 + lhs.getComplexity() + rhs.getComplexity();
  return fromNode(std::move(node));
}

ArrayRef<Term> Expr::getTerms() const {
  return terms ? ArrayRef<Term>(terms->list) : ArrayRef<Term>();
}

std::optional<int64_t> Expr::asConstant() const {
  return terms ? std::nullopt : std::optional(offset);
}

const AtomNode *Expr::asAtom() const {
  if (offset != 0 || getTerms().size() != 1)
    return nullptr;
  const Term &term = getTerms().front();
  bool isBare = term.coefficient == 1 && term.factors.size() == 1;
  return isBare ? term.factors.front().get() : nullptr;
}

uint64_t Expr::getVariableMask() const {
  return terms ? terms->variableMask : 0;
}

void Expr::collectSymbols(std::set<std::string> &names) const {
  for (const Term &term : getTerms())
    for (const Atom &atom : term.factors) {
      if (atom->kind == AtomKind::Symbol) {
        names.insert(atom->name);
      } else if (atom->kind != AtomKind::Variable) {
        atom->lhs.collectSymbols(names);
        atom->rhs.collectSymbols(names);
      }
    }
}

int64_t Expr::getComplexity() const {
  int64_t total = 0;
  for (const Term &term : getTerms())
    for (const Atom &atom : term.factors)
      total += atom->complexity;
  return total;
}

bool Expr::isMultipleOf(int64_t divisor) const {
  return offset % divisor == 0 &&
         llvm::all_of(getTerms(), [&](const Term &term) {
           return term.coefficient % divisor == 0;
         });
}

namespace tilefuse {

Expr operator+(const Expr &lhs, const Expr &rhs) {
  int64_t offset = wrappingAdd(lhs.offset, rhs.offset);
  if (!lhs.terms || !rhs.terms) {
    Expr sum = lhs.terms ? lhs : rhs;
    sum.offset = offset;
    return sum;
  }
  SmallVector<Term, 4> terms;
  terms.reserve(lhs.getTerms().size() + rhs.getTerms().size());
  std::ranges::merge(lhs.getTerms(), rhs.getTerms(), std::back_inserter(terms),
                     comesBefore);
  return {std::move(terms), offset};
}

Expr operator*(const Expr &lhs, const Expr &rhs) {
  if (!lhs.terms && lhs.offset == 1)
    return rhs;
  if (!rhs.terms && rhs.offset == 1)
    return lhs;
  SmallVector<Term, 4> terms;
  auto addScaled = [&](const Expr &expr, int64_t scale) {
    if (scale != 0)
      for (const Term &term : expr.getTerms())
        terms.push_back({wrappingMul(term.coefficient, scale), term.factors});
  };
  addScaled(lhs, rhs.offset);
  addScaled(rhs, lhs.offset);
  for (const Term &left : lhs.getTerms())
    for (const Term &right : rhs.getTerms()) {
      Term term{wrappingMul(left.coefficient, right.coefficient), left.factors};
      llvm::append_range(term.factors, right.factors);
      llvm::sort(term.factors, [](const Atom &a, const Atom &b) {
        return compareAtoms(a, b) < 0;
      });
      terms.push_back(std::move(term));
    }
  return {std::move(terms), wrappingMul(lhs.offset, rhs.offset)};
}

std::strong_ordering operator<=>(const Expr &lhs, const Expr &rhs) {
  if (lhs.terms != rhs.terms) {
    ArrayRef<Term> left = lhs.getTerms(), right = rhs.getTerms();
    std::strong_ordering order = std::lexicographical_compare_three_way(
        left.begin(), left.end(), right.begin(), right.end(),
        [](const Term &a, const Term &b) {
          std::strong_ordering factors = compareFactors(a, b);
          return factors != 0 ? factors : a.coefficient <=> b.coefficient;
        });
    if (order != 0)
      return order;
  }
  return lhs.offset <=> rhs.offset;
}

} // namespace tilefuse

Expr tilefuse::product(ArrayRef<Expr> factors) {
  Expr result = 1;
  for (const Expr &factor : factors)
    result = result * factor;
  return result;
}

Expr tilefuse::addUp(ArrayRef<Expr> values) {
  if (values.size() <= 1)
    return values.empty() ? 0 : values.front();
  size_t half = values.size() / 2;
  return addUp(values.take_front(half)) + addUp(values.drop_front(half));
}

/// Rebuilds `expr` with each variable and symbol replaced by `leaf`'s value.
static Expr rebuild(const Expr &expr,
                    llvm::function_ref<Expr(const Atom &)> leaf) {
  SmallVector<Expr, 8> values;
  for (const Term &term : expr.getTerms()) {
    Expr value = term.coefficient;
    for (const Atom &atom : term.factors) {
      bool isLeaf =
          atom->kind == AtomKind::Variable || atom->kind == AtomKind::Symbol;
      value =
          value * (isLeaf ? leaf(atom)
                          : applyBinary(atom->kind, rebuild(atom->lhs, leaf),
                                        rebuild(atom->rhs, leaf)));
    }
    values.push_back(std::move(value));
  }
  return recombine(addUp(values) + expr.getOffset());
}

Expr Expr::substitute(ArrayRef<Expr> values) const {
  if (getVariableMask() == 0)
    return *this;
  return rebuild(*this, [&](const Atom &atom) {
    return atom->kind == AtomKind::Variable && atom->id < values.size()
               ? values[atom->id]
               : Expr(Term{1, {atom}});
  });
}

Expr Expr::replaceSymbols(
    llvm::function_ref<std::optional<Expr>(llvm::StringRef)> lookUp) const {
  return rebuild(*this, [&](const Atom &atom) {
    if (atom->kind == AtomKind::Variable)
      return variable(atom->id, atom->lhs.replaceSymbols(lookUp));
    return lookUp(atom->name).value_or(Expr(Term{1, {atom}}));
  });
}

std::optional<int64_t> Expr::evaluate(const SymbolValues &symbols) const {
  return replaceSymbols([&](llvm::StringRef name) -> std::optional<Expr> {
           auto found = symbols.find(name);
           if (found == symbols.end())
             return std::nullopt;
           return Expr(found->second);
         })
      .asConstant();
}

llvm::hash_code tilefuse::hash_value(const Expr &expr) {
  llvm::hash_code hash = llvm::hash_value(expr.getOffset());
  for (const Term &term : expr.getTerms())
    for (const Atom &atom : term.factors)
      hash = llvm::hash_combine(hash, term.coefficient, atom->kind, atom->id,
                                atom->name, atom->lhs, atom->rhs);
  return hash;
}
