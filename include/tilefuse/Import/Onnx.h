//===- Onnx.h - Reads ONNX models -------------------------------*- C++ -*-===//

#ifndef TILEFUSE_IMPORT_ONNX_H
#define TILEFUSE_IMPORT_ONNX_H

#include "mlir/IR/BuiltinOps.h"
#include "tilefuse/Index/Expr.h"
#include "llvm/Support/Error.h"

namespace tilefuse {

/// Gives a verified module that holds one graph, `@main`. External data is read
/// from inside `folder`, and refused if that is empty. `fixedDims` gives sizes
/// to symbolic dimensions. The float initializers whose names `isVariable`
/// accepts become inputs, after the declared ones.
llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>>
importOnnx(mlir::MLIRContext &context, llvm::StringRef bytes,
           llvm::StringRef folder, const SymbolValues &fixedDims,
           llvm::function_ref<bool(llvm::StringRef)> isVariable = nullptr);

/// Passes `use`, in pieces, all else that importOnnx could read. With `bytes`,
/// the pieces decide what it gives.
void visitOnnxExternalData(llvm::StringRef bytes, llvm::StringRef folder,
                           llvm::function_ref<void(llvm::StringRef)> use);

/// The files of external data that the model names, relative to its folder.
std::set<std::string> listOnnxExternalFiles(llvm::StringRef bytes);

} // namespace tilefuse

#endif // TILEFUSE_IMPORT_ONNX_H
