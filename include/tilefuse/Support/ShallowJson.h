//===- ShallowJson.h - JSON whose depth is limited --------------*- C++ -*-===//

#ifndef TILEFUSE_SUPPORT_SHALLOWJSON_H
#define TILEFUSE_SUPPORT_SHALLOWJSON_H

#include "llvm/Support/JSON.h"

namespace tilefuse {

/// Like json::parse, which recurses with no limit of its own.
inline llvm::Expected<llvm::json::Value> parseShallowJson(llvm::StringRef text,
                                                          int64_t mostDepth) {
  int64_t depth = 0;
  bool isInString = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"')
      isInString = !isInString;
    else if (isInString)
      at += text[at] == '\\' ? 1 : 0;
    else if (text[at] == ']' || text[at] == '}')
      --depth;
    else if ((text[at] == '[' || text[at] == '{') && ++depth > mostDepth)
      return llvm::createStringError("the JSON is nested over " +
                                     llvm::Twine(mostDepth) + " deep");
  }
  return llvm::json::parse(text);
}

} // namespace tilefuse

#endif // TILEFUSE_SUPPORT_SHALLOWJSON_H
