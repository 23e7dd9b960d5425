//===- GraphTextGuard.h - Limits that MLIR's parser lacks -------*- C++ -*-===//

#ifndef TILEFUSE_LIB_COMPILER_GRAPHTEXTGUARD_H
#define TILEFUSE_LIB_COMPILER_GRAPHTEXTGUARD_H

#include "mlir/IR/MLIRContext.h"
#include "mlir/Support/LLVM.h"

namespace tilefuse {

/// Reports, as a diagnostic, where `text` would exhaust the parser.
mlir::LogicalResult checkTextLimits(mlir::MLIRContext &context,
                                    llvm::StringRef text, llvm::StringRef name);

} // namespace tilefuse

#endif // TILEFUSE_LIB_COMPILER_GRAPHTEXTGUARD_H
