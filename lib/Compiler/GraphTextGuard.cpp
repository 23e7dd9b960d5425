//===- GraphTextGuard.cpp - Limits that MLIR's parser lacks ---------------===//
//
// The parser recurses with no limit of its own: for each open bracket, each
// sign, and each operator of an affine expression. What walks or prints an
// attribute also recurses through the aliases in it. At `%x#n`, the parser
// makes room for n results before it knows whether %x has them.
//
//===----------------------------------------------------------------------===//

#include "GraphTextGuard.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <utility>

using namespace mlir;

static constexpr int64_t mostDepth = 200, mostAliases = 1 << 16;
static constexpr uint64_t mostResults = 1 << 20;

/// Returns the length of the token, or of the part of one, that starts `text`.
static size_t measureToken(StringRef text) {
  if (text.starts_with("//"))
    return std::min(text.find_first_of("\r\n"), text.size());
  if (text.starts_with("->") || text.starts_with("<=") ||
      text.starts_with(">="))
    return 2;
  size_t length = 1;
  if (text.front() == '"') {
    while (length < text.size() && text[length] != '"')
      length += text[length] == '\\' ? 2 : 1;
    return std::min(length + 1, text.size());
  }
  bool isBare = llvm::isAlpha(text.front()) || text.front() == '_';
  auto isInName = [&](char c) {
    return llvm::isAlnum(c) || StringRef(isBare ? "_.$" : "_.$-").contains(c);
  };
  if (isBare || StringRef("%@#!^").contains(text.front()))
    length += text.drop_front().take_while(isInName).size();
  return length;
}

namespace {
/// An alias, as if those that it uses were written out.
struct Alias {
  int64_t depth = 0;
  int64_t aliases = 1;
};

class Nesting {
public:
  /// Takes the next token, and says which limit it breaks.
  std::optional<std::string> add(StringRef token) {
    if (token == "affine_map" || token == "affine_set")
      return "a graph can hold no " + token.str();
    signs = token == "-" ? signs + 1 : 0;
    if (token.size() == 1 && StringRef("([{<").contains(token))
      ++brackets;
    else if (token.size() == 1 && StringRef(")]}>").contains(token))
      brackets = std::max<int64_t>(brackets - 1, 0);

    // A definition lasts until the next, or until the first value or block.
    if (token == "=" && brackets == 0 && isAliasName(previous))
      defined = &(aliases[previous] = {});
    else if (StringRef("%^").contains(token.front()))
      defined = nullptr;
    previous = token;

    Alias used = isAliasName(token) ? lookUp(token) : Alias{0, 0};
    int64_t depth = brackets + signs + used.depth;
    if (depth > mostDepth)
      return "the text is nested over " + llvm::itostr(mostDepth) + " deep";
    if (!defined)
      return std::nullopt;
    defined->depth = std::max(defined->depth, depth);
    defined->aliases += used.aliases;
    if (defined->aliases > mostAliases)
      return "an alias expands to over " + llvm::itostr(mostAliases) +
             " others";
    return std::nullopt;
  }

private:
  static bool isAliasName(StringRef token) {
    return token.starts_with("#") || token.starts_with("!");
  }

  Alias lookUp(StringRef name) const {
    auto found = aliases.find(name);
    return found == aliases.end() ? Alias{0, 0} : found->second;
  }

  int64_t brackets = 0, signs = 0;
  StringRef previous;
  llvm::StringMap<Alias> aliases;
  Alias *defined = nullptr;
};

class ResultNumbers {
public:
  /// Takes the next token, and says which limit it breaks.
  std::optional<std::string> add(StringRef token) {
    StringRef value = std::exchange(previous, token);
    uint64_t number = 0;
    if (!value.starts_with("%") || !token.consume_front("#") ||
        token.consumeInteger(10, number))
      return std::nullopt;
    uint64_t &known = greatest[value];
    if (number <= known)
      return std::nullopt;
    if (number - known > mostResults - total)
      return "the result numbers add up to over " + llvm::utostr(mostResults);
    total += number - std::exchange(known, number);
    return std::nullopt;
  }

private:
  StringRef previous;
  llvm::StringMap<uint64_t> greatest;
  uint64_t total = 0;
};
} // namespace

LogicalResult tilefuse::checkTextLimits(MLIRContext &context, StringRef text,
                                        StringRef name) {
  Nesting nesting;
  ResultNumbers results;
  for (size_t at = 0, length = 0; at < text.size(); at += length) {
    length = measureToken(text.substr(at));
    StringRef token = text.substr(at, length);
    // The lexer skips a null byte as it does a space.
    if (llvm::isSpace(token.front()) || token.front() == '\0' ||
        token.starts_with("//"))
      continue;
    std::optional<std::string> broken = nesting.add(token);
    if (!broken)
      broken = results.add(token);
    if (broken) {
      StringRef before = text.take_front(at);
      return emitError(FileLineColLoc::get(&context, name,
                                           before.count('\n') + 1,
                                           at - before.rfind('\n')),
                       *broken);
    }
  }
  return success();
}
