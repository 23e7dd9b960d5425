//===- TensorFile.h - A file of one tensor, or of several -------*- C++ -*-===//

#ifndef TILEFUSE_TOOL_TENSORFILES_TENSORFILE_H
#define TILEFUSE_TOOL_TENSORFILES_TENSORFILE_H

#include "tilefuse/Support/HostTensor.h"
#include "llvm/Support/Error.h"

namespace tilefuse::tool {

/// Reads .npy, .npz, safetensors or ONNX's .pb. Of an archive, it reads the
/// entry with the input's name or, unless `needsName`, the only one. It is an
/// error for the file to hold another type than the input's.
llvm::Expected<HostTensor> readTensorFile(llvm::StringRef path,
                                          const TensorDeclaration &input,
                                          bool needsName);

/// The same, for the `contents` of the file at `path`.
llvm::Expected<HostTensor> parseTensorFile(llvm::StringRef contents,
                                           llvm::StringRef path,
                                           const TensorDeclaration &input,
                                           bool needsName);

} // namespace tilefuse::tool

#endif // TILEFUSE_TOOL_TENSORFILES_TENSORFILE_H
