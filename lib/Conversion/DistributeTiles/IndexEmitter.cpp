//===- IndexEmitter.cpp - One thread's index arithmetic -------------------===//

#include "IndexEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace tilefuse;

/// An insertion sort: the lists are short, and libstdc++ 12's stable_sort
/// warns.
static void sortStably(auto &list, auto isLess) {
  for (auto *next = list.begin(); next != list.end(); ++next)
    std::rotate(std::upper_bound(list.begin(), next, *next, isLess), next,
                next + 1);
}

static unsigned getNesting(Value value) {
  unsigned depth = 0;
  for (Operation *parent = value.getParentBlock()->getParentOp();
       !isa<LLVM::LLVMFuncOp>(parent); parent = parent->getParentOp())
    ++depth;
  return depth;
}

Value IndexEmitter::hoist(StringRef name, int64_t detail,
                          ArrayRef<Value> operands,
                          function_ref<Value()> create) {
  auto get = [&](size_t index) {
    return index < operands.size() ? operands[index] : Value();
  };
  OpKey key{name, detail, get(0), get(1), get(2)};
  if (Value known = ops.lookup(key))
    return known;

  auto definesOperand = [&](Block *block) {
    return block == &entry || llvm::any_of(operands, [&](Value operand) {
             return operand.getParentBlock() == block;
           });
  };
  OpBuilder::InsertionGuard guard(builder);
  while (!definesOperand(builder.getInsertionBlock()))
    builder.setInsertionPoint(builder.getInsertionBlock()->getParentOp());
  Value created = create();
  ops[key] = created;
  return created;
}

Value IndexEmitter::getConstant(int64_t value, Type type) {
  return hoist(type.isInteger(64) ? "i64" : "i32", value, {}, [&] {
    return arith::ConstantIntOp::create(
        builder, type, type.isInteger(64) ? value : int32_t(value));
  });
}

std::optional<Expr> IndexEmitter::bind(Value scalar, const Expr &extent) {
  constexpr size_t mostVariables = 64;
  if (APInt constant; matchPattern(scalar, m_ConstantInt(&constant)))
    return constant.getSExtValue();
  size_t id = llvm::find(variables, scalar) - variables.begin();
  if (id == mostVariables)
    return std::nullopt;
  if (id == variables.size())
    variables.push_back(scalar);
  return Expr::variable(id, extent);
}

Value IndexEmitter::convert(Value value, Type type) {
  if (value.getType() == type)
    return value;
  return hoist("convert", 0, value, [&] {
    return type.isInteger(64)
               ? builder.createOrFold<arith::ExtSIOp>(type, value)
               : builder.createOrFold<arith::TruncIOp>(type, value);
  });
}

Value IndexEmitter::compareLess(Value lhs, Value rhs) {
  return hoist("less", 0, {lhs, rhs}, [&] {
    return builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, lhs,
                                               rhs);
  });
}

Value IndexEmitter::advance(Value pointer, Value bytes) {
  if (matchPattern(bytes, m_Zero()))
    return pointer;
  return hoist("advance", 0, {pointer, bytes}, [&] {
    return LLVM::GEPOp::create(builder, pointer.getType(), builder.getI8Type(),
                               pointer, bytes);
  });
}

Value IndexEmitter::getAddress(Value pointer) {
  return hoist("address", 0, pointer, [&] {
    return LLVM::PtrToIntOp::create(builder, builder.getI32Type(), pointer);
  });
}

Value IndexEmitter::scale(Value value, int64_t factor) {
  return hoist("scale", factor, value,
               [&] { return apply<arith::MulIOp>(value, getInt32(factor)); });
}

Type IndexEmitter::getTypeFor(std::initializer_list<Expr> exprs) {
  bool fits = llvm::all_of(
      exprs, [](const Expr &expr) { return expr.getRange().fitsInt32(); });
  return builder.getIntegerType(fits ? 32 : 64);
}

unsigned IndexEmitter::getDepth(const Term &term) const {
  unsigned depth = 0;
  for (const Atom &atom : term.factors)
    for (uint64_t mask = atom->variableMask; mask != 0; mask &= mask - 1)
      depth = std::max(depth, getNesting(variables[std::countr_zero(mask)]));
  return depth;
}

SmallVector<Term> IndexEmitter::sortOutermostFirst(const Expr &expr) const {
  // Terms free of variables go last in their block, so that indices which
  // differ by a symbolic stride share the rest.
  SmallVector<std::tuple<unsigned, bool, const Term *>> ranked;
  for (const Term &term : expr.getTerms()) {
    bool isFree = llvm::all_of(
        term.factors, [](const Atom &atom) { return atom->variableMask == 0; });
    ranked.emplace_back(getDepth(term), isFree, &term);
  }
  llvm::sort(ranked);
  SmallVector<Term> terms;
  for (auto [depth, isFree, term] : ranked)
    terms.push_back(*term);
  return terms;
}

Value IndexEmitter::emitDivision(const AtomNode &atom, Type type) {
  Value dividend = emit(atom.lhs, type), divisor = emit(atom.rhs, type);
  // The division may run outside the loop or the guard that makes it valid.
  if (atom.rhs.getRange().lo < 1)
    divisor = apply<arith::MaxSIOp>(divisor, getConstant(1, type));
  bool isQuotient = atom.kind == AtomKind::FloorDiv;
  if (atom.lhs.isNonNegative())
    return isQuotient ? apply<arith::DivUIOp>(dividend, divisor)
                      : apply<arith::RemUIOp>(dividend, divisor);

  // For negative x, floor(x / n) is ~(~x / n).
  Value sign = apply<arith::ShRSIOp>(
      dividend, getConstant(type.getIntOrFloatBitWidth() - 1, type));
  Value quotient = apply<arith::XOrIOp>(
      apply<arith::DivUIOp>(apply<arith::XOrIOp>(dividend, sign), divisor),
      sign);
  return isQuotient ? quotient
                    : apply<arith::SubIOp>(
                          dividend, apply<arith::MulIOp>(quotient, divisor));
}

Value IndexEmitter::emitAtom(const AtomNode &atom) {
  if (atom.kind == AtomKind::Variable)
    return variables[atom.id];
  if (atom.kind == AtomKind::Symbol)
    return symbols.at(atom.name);
  Type type = getTypeFor({atom.lhs, atom.rhs});
  if (atom.kind == AtomKind::FloorDiv || atom.kind == AtomKind::Mod)
    return emitDivision(atom, type);
  Value lhs = emit(atom.lhs, type), rhs = emit(atom.rhs, type);
  return atom.kind == AtomKind::Min ? apply<arith::MinSIOp>(lhs, rhs)
                                    : apply<arith::MaxSIOp>(lhs, rhs);
}

Value IndexEmitter::emitNarrowest(const Expr &expr) {
  if (auto known = exprs.find(expr); known != exprs.end())
    return known->second;
  // Wrapping is harmless on the way to a result that fits.
  Type type = getTypeFor({expr});
  Value value;
  if (expr.isConstant()) {
    value = getConstant(expr.getOffset(), type);
  } else if (const AtomNode *atom = expr.asAtom()) {
    value = convert(emitAtom(*atom), type);
  } else if (expr.getOffset() != 0 || expr.getTerms().size() > 1) {
    Expr last = expr.getOffset() != 0 ? Expr(expr.getOffset())
                                      : Expr(sortOutermostFirst(expr).back());
    Value rest = emit(expr - last, type);
    value = apply<arith::AddIOp>(rest, emit(last, type));
  } else {
    const Term &term = expr.getTerms().front();
    SmallVector<Term> factors;
    for (const Atom &factor : term.factors)
      factors.push_back({1, {factor}});
    sortStably(factors, [&](const Term &a, const Term &b) {
      return getDepth(a) < getDepth(b);
    });
    value = getConstant(term.coefficient, type);
    for (const Term &factor : factors)
      value = apply<arith::MulIOp>(emit(Expr(factor), type), value);
  }
  return exprs[expr] = value;
}

Value IndexEmitter::emit(const Expr &expr, Type type) {
  return convert(emitNarrowest(expr), type);
}

Value IndexEmitter::emitConditions(ArrayRef<Expr> conditions) {
  SmallVector<Value> tests;
  for (const Expr &condition : conditions) {
    if (condition.isNonNegative())
      continue;
    // Setting what changes in a loop against what does not leaves the loop one
    // comparison; with no loop, the constant stands alone and the rest is
    // shared.
    Expr changing = condition - condition.getOffset();
    SmallVector<Term> terms = sortOutermostFirst(condition);
    for (const Term &term : terms)
      if (getDepth(term) < getDepth(terms.back()))
        changing = changing - Expr(term);
    Expr limit = changing - condition - 1;
    Type type = getTypeFor({changing, limit});
    Value low = emit(limit, type);
    tests.push_back(compareLess(low, emit(changing, type)));
  }
  sortStably(tests,
             [](Value a, Value b) { return getNesting(a) < getNesting(b); });
  Value all;
  for (Value test : tests)
    all = all ? apply<arith::AndIOp>(all, test) : test;
  return all;
}

Value IndexEmitter::emitPointer(Value base, const Expr &offset,
                                int64_t elementBytes) {
  Type wide = builder.getI64Type();
  SmallVector<Term> terms = sortOutermostFirst(offset);
  Expr part = 0;
  for (auto [position, term] : llvm::enumerate(terms)) {
    part = part + Expr(term);
    if (position + 1 < terms.size() &&
        getDepth(terms[position + 1]) == getDepth(term))
      continue;
    Value elements = emit(part, wide);
    base = advance(
        base, apply<arith::MulIOp>(elements, getConstant(elementBytes, wide)));
    part = 0;
  }
  return base;
}
