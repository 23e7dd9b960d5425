//===- GraphText.h - Reads a graph written as IR ----------------*- C++ -*-===//

#ifndef TILEFUSE_LIB_COMPILER_GRAPHTEXT_H
#define TILEFUSE_LIB_COMPILER_GRAPHTEXT_H

#include "mlir/IR/BuiltinOps.h"
#include "tilefuse/Index/Expr.h"

namespace tilefuse {

/// Parses `bytes`, which messages call `name`, and fixes the given symbols.
/// Reports a failure as a diagnostic, and returns null.
mlir::OwningOpRef<mlir::ModuleOp> readGraphText(mlir::MLIRContext &context,
                                                llvm::StringRef bytes,
                                                llvm::StringRef name,
                                                const SymbolValues &fixedDims);

} // namespace tilefuse

#endif // TILEFUSE_LIB_COMPILER_GRAPHTEXT_H
