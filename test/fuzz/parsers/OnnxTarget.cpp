//===- OnnxTarget.cpp - Fuzzes the ONNX importer --------------------------===//

#include "Context.h"
#include "Target.h"
#include "tilefuse/Import/Onnx.h"

using namespace tilefuse;

bool fuzz::parse(std::string_view bytes) {
  // With no folder, a model can name no file.
  visitOnnxExternalData(bytes, /*folder=*/"", [](llvm::StringRef) {});
  auto module = llvm::expectedToOptional(
      importOnnx(getContext(), bytes, /*folder=*/"", /*fixedDims=*/{}));
  if (module)
    graph::getRequirements(*graph::findGraph(**module));
  return module.has_value();
}
