//===- GraphTextNesting.h - Guards MLIR's parser from deep text -*- C++ -*-===//

#ifndef TILEFUSE_LIB_COMPILER_GRAPHTEXTNESTING_H
#define TILEFUSE_LIB_COMPILER_GRAPHTEXTNESTING_H

#include "mlir/IR/MLIRContext.h"
#include "mlir/Support/LLVM.h"

namespace tilefuse {

/// Reports, as a diagnostic, where `text` breaks a limit on nesting.
mlir::LogicalResult checkNesting(mlir::MLIRContext &context,
                                 llvm::StringRef text, llvm::StringRef name);

} // namespace tilefuse

#endif // TILEFUSE_LIB_COMPILER_GRAPHTEXTNESTING_H
