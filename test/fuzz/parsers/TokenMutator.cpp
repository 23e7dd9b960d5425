//===- TokenMutator.cpp - Changes a token or a line of text ---------------===//
//
// Changes of bytes mostly make syntax errors. These keep the syntax, and so
// reach the checks behind it.
//
//===----------------------------------------------------------------------===//

#include "Target.h"

#include <algorithm>
#include <cctype>
#include <random>
#include <string>
#include <vector>

using std::string_view;

static bool isDigit(char c) { return std::isdigit(uint8_t(c)); }
static bool isLetter(char c) { return std::isalpha(uint8_t(c)) || c == '_'; }

/// Numbers, and words with the sign before them, as in `.f32` and `%r1`.
static std::vector<string_view> findTokens(string_view text) {
  std::vector<string_view> tokens;
  for (size_t at = 0, end = 0; at < text.size(); at = end) {
    end = at + 1;
    bool isNumber = isDigit(text[at]);
    if (!isNumber && !isLetter(text[at]) && text[at] != '.' && text[at] != '%')
      continue;
    while (end < text.size() &&
           (isDigit(text[end]) || (!isNumber && isLetter(text[end]))))
      ++end;
    tokens.push_back(text.substr(at, end - at));
  }
  return tokens;
}

static char getKind(string_view token) {
  return isDigit(token[0]) ? '0' : isLetter(token[0]) ? 'a' : token[0];
}

static string_view getLineAround(string_view text, string_view token) {
  size_t at = token.data() - text.data(), start = text.rfind('\n', at) + 1;
  return text.substr(start, text.find('\n', at) - start + 1);
}

static std::string mutate(string_view text, string_view donor, unsigned seed) {
  std::minstd_rand random(seed);
  std::vector<string_view> tokens = findTokens(text), gifts = findTokens(donor);
  if (tokens.empty() || gifts.empty())
    return std::string(donor);
  // A text starts with declarations, so favour its end.
  auto pick = [&](const std::vector<string_view> &list) {
    size_t reach = 1 + random() % list.size();
    return list[list.size() - 1 - random() % (1 + random() % reach)];
  };
  auto replace = [&](string_view old, string_view fresh) {
    return std::string(text).replace(old.data() - text.data(), old.size(),
                                     fresh);
  };

  string_view token = pick(tokens), line = getLineAround(text, token);
  unsigned choice = random() % 8;
  if (choice == 0)
    return replace(line.substr(0, 0), getLineAround(donor, pick(gifts)));
  if (choice == 1)
    return replace(random() % 2 == 0 ? token : line, "");
  if (choice < 6 && getKind(token) == '0')
    return replace(token, std::to_string((uint64_t(1) << random() % 64) +
                                         random() % 3 - 1));
  std::erase_if(
      gifts, [&](string_view gift) { return getKind(gift) != getKind(token); });
  return replace(choice == 2 ? token.substr(0, 0) : token,
                 gifts.empty() ? "" : pick(gifts));
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size,
                                            const uint8_t *donor,
                                            size_t donorSize, uint8_t *out,
                                            size_t maxSize, unsigned seed) {
  return mutate({reinterpret_cast<const char *>(data), size},
                {reinterpret_cast<const char *>(donor), donorSize}, seed)
      .copy(reinterpret_cast<char *>(out), maxSize);
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  if (seed % 2 == 0)
    return LLVMFuzzerMutate(data, size, maxSize);
  return LLVMFuzzerCustomCrossOver(data, size, data, size, data, maxSize, seed);
}
// NOLINTEND(readability-identifier-naming)
