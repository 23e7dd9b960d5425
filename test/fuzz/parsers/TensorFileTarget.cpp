//===- TensorFileTarget.cpp - Fuzzes the readers of tensor files ----------===//

#include "Elements.h"
#include "Target.h"
#include "TensorFiles/Npy.h"
#include "TensorFiles/TensorFile.h"

using namespace llvm;
using namespace tilefuse;
using namespace tilefuse::tool;

/// An output must read back as the tensor that it was written from.
static void checkRoundTrip(const HostTensor &tensor) {
  std::string file;
  raw_string_ostream stream(file);
  writeNpy(tensor, stream);
  HostTensor again = cantFail(parseNpy(file, tensor.type));
  // A NaN's payload may change in the types that are stored as float32.
  bool isExact = !isFloatingPoint(tensor.type) ||
                 tensor.type == ElementType::F32 ||
                 tensor.type == ElementType::F16;
  if (again.shape != tensor.shape ||
      again.bytes.size() != tensor.bytes.size() ||
      (isExact && again.bytes != tensor.bytes))
    report_fatal_error("the tensor changed on its way through a .npy file");
}

/// The first byte gives the input's type, and the second its rank and the
/// file's extension.
bool fuzz::parse(std::string_view bytes) {
  constexpr size_t types = size_t(ElementType::F8E5M2) + 1, ranks = 4;
  // These lie in no folder that exists, so a tensor can name no other file.
  constexpr StringLiteral paths[] = {"/dev/null/x.npy", "/dev/null/x.pb",
                                     "/dev/null/x.safetensors"};
  if (bytes.size() < 2)
    return false;
  auto type = uint8_t(bytes[0]), form = uint8_t(bytes[1]);
  TensorDeclaration input{"x", ElementType(type % types),
                          std::vector<DeclaredDim>(form % ranks, {0, "n"})};
  std::optional<HostTensor> tensor = expectedToOptional(
      parseTensorFile(bytes.substr(2), paths[form / ranks % std::size(paths)],
                      input, /*needsName=*/false));
  if (!tensor)
    return false;
  if (countBytes(input.type, tensor->shape) != tensor->bytes.size())
    report_fatal_error("the tensor's bytes do not fit its shape");
  checkRoundTrip(*tensor);
  return true;
}
