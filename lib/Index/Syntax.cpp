//===- Syntax.cpp - Expressions as text in the IR -------------------------===//

#include "tilefuse/Index/Syntax.h"

#include "tilefuse/Index/Formula.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace tilefuse;

static std::optional<unsigned> getVariableId(StringRef word) {
  unsigned id = 0;
  if (!word.consume_front("d") || word.getAsInteger(10, id))
    return std::nullopt;
  return id;
}

static void printSymbol(raw_ostream &os, StringRef name) {
  static constexpr StringLiteral reserved[] = {
      "floordiv", "mod", "min", "max", "where", "le", "true", "false"};
  bool isBare =
      !name.empty() && llvm::isAlpha(name.front()) &&
      llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; }) &&
      !getVariableId(name) && !llvm::is_contained(reserved, name);
  if (isBare) {
    os << name;
    return;
  }
  os << '"';
  llvm::printEscapedString(name, os);
  os << '"';
}

static void printOperand(raw_ostream &os, const Expr &expr) {
  const AtomNode *atom = expr.asAtom();
  bool isTight =
      atom ? atom->kind != AtomKind::FloorDiv && atom->kind != AtomKind::Mod
           : expr.isConstant();
  if (isTight)
    os << expr;
  else
    os << '(' << expr << ')';
}

static void printAtom(raw_ostream &os, const AtomNode &atom, bool isAlone) {
  switch (atom.kind) {
  case AtomKind::Variable:
    os << 'd' << atom.id;
    return;
  case AtomKind::Symbol:
    return printSymbol(os, atom.name);
  case AtomKind::Min:
  case AtomKind::Max:
    os << (atom.kind == AtomKind::Min ? "min(" : "max(") << atom.lhs << ", "
       << atom.rhs << ')';
    return;
  case AtomKind::FloorDiv:
  case AtomKind::Mod:
    os << (isAlone ? "" : "(");
    printOperand(os, atom.lhs);
    os << (atom.kind == AtomKind::Mod ? " mod " : " floordiv ");
    printOperand(os, atom.rhs);
    os << (isAlone ? "" : ")");
    return;
  }
}

void Expr::print(raw_ostream &os) const {
  bool isFirst = true;
  auto printSign = [&](int64_t value) {
    if (isFirst)
      os << (value < 0 ? "-" : "");
    else
      os << (value < 0 ? " - " : " + ");
    isFirst = false;
    return value < 0 ? -uint64_t(value) : uint64_t(value);
  };
  for (const Term &term : getTerms()) {
    uint64_t magnitude = printSign(term.coefficient);
    if (magnitude != 1)
      os << magnitude << " * ";
    bool isAlone = term.coefficient == 1 && term.factors.size() == 1;
    llvm::interleave(
        term.factors, os,
        [&](const Atom &atom) { printAtom(os, *atom, isAlone); }, " * ");
  }
  if (offset != 0 || isFirst) {
    uint64_t magnitude = printSign(offset);
    os << magnitude;
  }
}

std::string Expr::str() const {
  std::string text;
  llvm::raw_string_ostream os(text);
  print(os);
  return text;
}

raw_ostream &tilefuse::operator<<(raw_ostream &os, const Expr &expr) {
  expr.print(os);
  return os;
}

std::string tilefuse::formatShape(ArrayRef<Expr> shape) {
  auto dims = llvm::map_range(shape, [](const Expr &dim) { return dim.str(); });
  return "[" + llvm::join(dims, ", ") + "]";
}

namespace {
class ExprParser {
public:
  ExprParser(AsmParser &parser, ArrayRef<Expr> variables)
      : parser(parser), variables(variables) {}

  ParseResult parseSum(Expr &result) {
    if (parseProduct(result))
      return failure();
    while (true) {
      bool adds = succeeded(parser.parseOptionalPlus());
      if (!adds && failed(parser.parseOptionalMinus()))
        return success();
      Expr rhs;
      if (parseProduct(rhs) ||
          apply(adds ? FormulaOp::Add : FormulaOp::Sub, result, rhs))
        return failure();
      result = recombine(result);
    }
  }

private:
  ParseResult apply(FormulaOp op, Expr &lhs, const Expr &rhs) {
    if (llvm::Error error = combineWithinLimit(op, lhs, rhs).moveInto(lhs))
      return parser.emitError(parser.getCurrentLocation(),
                              llvm::toString(std::move(error)));
    return success();
  }

  ParseResult parseProduct(Expr &result) {
    if (parseFactor(result))
      return failure();
    while (true) {
      StringRef word;
      if (failed(parser.parseOptionalStar()) &&
          failed(parser.parseOptionalKeyword(&word, {"floordiv", "mod"})))
        return success();
      SMLoc loc = parser.getCurrentLocation();
      Expr rhs;
      if (parseFactor(rhs))
        return failure();
      if (!word.empty() && rhs.getRange().hi <= 0)
        return parser.emitError(loc, "a divisor must be positive");
      FormulaOp op = word.empty()    ? FormulaOp::Mul
                     : word == "mod" ? FormulaOp::Mod
                                     : FormulaOp::FloorDiv;
      if (apply(op, result, rhs))
        return failure();
    }
  }

  ParseResult parseFactor(Expr &result) {
    if (succeeded(parser.parseOptionalMinus())) {
      if (parseFactor(result))
        return failure();
      result = 0 - result;
      return success();
    }
    if (succeeded(parser.parseOptionalLParen()))
      return failure(parseSum(result) || parser.parseRParen());
    int64_t number = 0;
    OptionalParseResult isNumber = parser.parseOptionalInteger(number);
    if (isNumber.has_value()) {
      result = number;
      return *isNumber;
    }
    std::string quoted;
    if (succeeded(parser.parseOptionalString(&quoted))) {
      result = Expr::symbol(quoted);
      return success();
    }
    return parseWord(result);
  }

  ParseResult parseWord(Expr &result) {
    SMLoc loc = parser.getCurrentLocation();
    StringRef word;
    if (parser.parseOptionalKeyword(&word))
      return parser.emitError(loc, "expected an index expression");
    if (word == "min" || word == "max") {
      Expr rhs;
      if (parser.parseLParen() || parseSum(result) || parser.parseComma() ||
          parseSum(rhs) || parser.parseRParen() ||
          apply(word == "min" ? FormulaOp::Min : FormulaOp::Max, result, rhs))
        return failure();
    } else if (std::optional<unsigned> id = getVariableId(word)) {
      if (*id >= variables.size())
        return parser.emitError(loc, "undeclared variable ") << word;
      result = variables[*id];
    } else {
      result = Expr::symbol(word);
    }
    return success();
  }

  AsmParser &parser;
  ArrayRef<Expr> variables;
};
} // namespace

ParseResult tilefuse::parseExpr(AsmParser &parser, Expr &result,
                                ArrayRef<Expr> variables) {
  return ExprParser(parser, variables).parseSum(result);
}

ParseResult tilefuse::parseConditions(AsmParser &parser, Conditions &result,
                                      ArrayRef<Expr> variables) {
  return parser.parseCommaSeparatedList([&]() -> ParseResult {
    Expr lhs, rhs;
    if (parseExpr(parser, lhs, variables) || parser.parseKeyword("le") ||
        parseExpr(parser, rhs, variables))
      return failure();
    addCondition(result, rhs - lhs);
    return success();
  });
}

// MLIR finds the end of a dialect attribute by matching angle brackets, so
// `<=` is spelled `le`.
void tilefuse::printConditions(raw_ostream &os, ArrayRef<Expr> conditions) {
  llvm::interleaveComma(conditions, os, [&](const Expr &condition) {
    Expr smaller = std::max<int64_t>(-condition.getOffset(), 0);
    for (const Term &term : condition.getTerms())
      if (term.coefficient < 0)
        smaller = smaller - Expr(term);
    os << smaller << " le " << condition + smaller;
  });
}

ParseResult tilefuse::parseIndexMap(AsmParser &parser, IndexMap &result) {
  auto parseVariable = [&]() -> ParseResult {
    constexpr size_t mostVariables = 32;
    if (result.extents.size() == mostVariables)
      return parser.emitError(parser.getCurrentLocation(),
                              "too many variables");
    std::string name = "d" + std::to_string(result.extents.size());
    return failure(parser.parseKeyword(name) || parser.parseColon() ||
                   parseExpr(parser, result.extents.emplace_back()));
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren,
                                     parseVariable) ||
      parser.parseArrow())
    return failure();
  Index variables = getIdentityIndex(result.extents);
  if (parseExpr(parser, result.value, variables))
    return failure();
  if (failed(parser.parseOptionalKeyword("where")))
    return success();
  return parseConditions(parser, result.conditions, variables);
}

void tilefuse::printIndexMap(raw_ostream &os, const IndexMap &map) {
  os << '(';
  llvm::interleaveComma(llvm::enumerate(map.extents), os, [&](auto extent) {
    os << 'd' << extent.index() << ": " << extent.value();
  });
  os << ") -> " << map.value;
  if (!map.conditions.empty()) {
    os << " where ";
    printConditions(os, map.conditions);
  }
}
