//===- OnnxTensorFile.cpp - Reads ONNX's .pb tensors ----------------------===//

#include "tilefuse/Import/OnnxTensorFile.h"

#include "OnnxMessages.h"
#include "OnnxTensors.h"

using namespace mlir;
using namespace tilefuse;

bool tilefuse::isGitLfsPointer(StringRef contents) {
  return contents.starts_with("version https://git-lfs.");
}

std::string tilefuse::getOnnxTensorName(StringRef bytes) {
  std::optional<onnx::proto::Tensor> message = onnx::proto::parseTensor(bytes);
  return message ? message->name : "";
}

llvm::Expected<HostTensor> tilefuse::parseOnnxTensor(StringRef bytes,
                                                     StringRef folder) {
  std::optional<onnx::proto::Tensor> message = onnx::proto::parseTensor(bytes);
  if (!message)
    return llvm::createStringError("not an ONNX tensor, or a damaged one");
  MLIRContext context(MLIRContext::Threading::DISABLED);
  Block unused;
  GraphBuilder builder(UnknownLoc::get(&context), unused);
  DenseElementsAttr elements =
      onnx::readTensor(builder, *message, folder, "the tensor");
  if (!elements)
    return llvm::createStringError(builder.getFailure());

  int64_t width = graph::getElementBytes(elements.getElementType());
  HostTensor tensor{getHostType(elements.getType()), message->dims,
                    std::vector<std::byte>(elements.size() * width)};
  for (int64_t index = 0; index < elements.size(); ++index)
    graph::storeScalar(tensor.type, tensor.bytes.data(), index,
                       graph::getScalar(elements, index));
  return tensor;
}
