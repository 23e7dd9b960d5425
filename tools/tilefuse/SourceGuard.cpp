//===- SourceGuard.cpp - No output replaces the model ---------------------===//

#include "SourceGuard.h"

#include "Messages.h"
#include "tilefuse/Compiler/ModelSource.h"
#include "tilefuse/Import/Onnx.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;
using namespace tilefuse;
using namespace tilefuse::tool;

static bool holdsWeights(StringRef path, StringRef model) {
  // A pipe can be read only once, and the command reports what is unreadable.
  if (!sys::fs::is_regular_file(path) || !sys::fs::is_regular_file(model))
    return false;
  auto source = expectedToOptional(ModelSource::fromFile(model));
  return source && source->format == ModelSource::Format::Onnx &&
         any_of(listOnnxExternalFiles(source->bytes), [&](StringRef file) {
           return sys::fs::equivalent(source->folder + "/" + file, path);
         });
}

Error tool::checkSourceIsKept(const Options &options) {
  const std::pair<StringRef, StringRef> outputs[] = {
      {"-o", options.output},
      {"--html", options.htmlFile},
      {"--stats", options.statsFile}};
  for (auto [flag, path] : outputs) {
    if (sys::fs::equivalent(options.source, path))
      return makeError("{0} {1} would overwrite the model", flag, path);
    if (holdsWeights(path, options.source))
      return makeError("{0} {1} would overwrite the model's weights", flag,
                       path);
  }
  return Error::success();
}
