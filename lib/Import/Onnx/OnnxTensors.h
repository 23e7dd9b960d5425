//===- OnnxTensors.h - ONNX's element types and stored data -----*- C++ -*-===//

#ifndef TILEFUSE_LIB_IMPORT_ONNX_ONNXTENSORS_H
#define TILEFUSE_LIB_IMPORT_ONNX_ONNXTENSORS_H

#include "tilefuse/Import/GraphBuilder.h"
#include "tilefuse/Import/OnnxTensorFile.h"

namespace tilefuse::onnx {

namespace proto {
struct Tensor;
} // namespace proto

/// Fails, naming `subject`, and gives null if the type is not supported.
mlir::Type convertElementType(GraphBuilder &builder, int64_t code,
                              const llvm::Twine &subject);

/// The 8-bit type that holds the values of a 4-bit one. Null for other codes.
mlir::Type getFourBitHolder(GraphBuilder &builder, int64_t code);

/// Whether the code is that of f32, f16 or bf16.
bool isFloatCode(int64_t code);

/// Fails, naming `subject`, unless a tensor can have this shape.
bool checkSizes(GraphBuilder &builder, llvm::ArrayRef<Expr> shape,
                const llvm::Twine &subject);

/// Reads data that is in the message, or in a file inside `folder` unless that
/// is empty. Fails, naming `subject`, and gives null if the data is bad.
mlir::DenseElementsAttr readTensor(GraphBuilder &builder,
                                   const proto::Tensor &tensor,
                                   llvm::StringRef folder,
                                   const llvm::Twine &subject);

/// The files, relative to the model's folder, that hold these tensors.
std::set<std::string>
listExternalFiles(llvm::ArrayRef<const proto::Tensor *> tensors);

/// Passes `use` all that readTensor could read from files for these tensors.
void visitExternalData(llvm::ArrayRef<const proto::Tensor *> tensors,
                       llvm::StringRef folder,
                       llvm::function_ref<void(llvm::StringRef)> use);

} // namespace tilefuse::onnx

#endif // TILEFUSE_LIB_IMPORT_ONNX_ONNXTENSORS_H
