//===- OnnxTensorFile.h - Reads ONNX's .pb tensors --------------*- C++ -*-===//

#ifndef TILEFUSE_IMPORT_ONNXTENSORFILE_H
#define TILEFUSE_IMPORT_ONNXTENSORFILE_H

#include "tilefuse/Support/HostTensor.h"
#include "llvm/Support/Error.h"

namespace tilefuse {

/// Reads one `TensorProto`. External data is read as by `importOnnx`.
llvm::Expected<HostTensor> parseOnnxTensor(llvm::StringRef bytes,
                                           llvm::StringRef folder);

/// The name stored in a `TensorProto`; empty if it has none or is damaged.
std::string getOnnxTensorName(llvm::StringRef bytes);

bool isGitLfsPointer(llvm::StringRef contents);

} // namespace tilefuse

#endif // TILEFUSE_IMPORT_ONNXTENSORFILE_H
