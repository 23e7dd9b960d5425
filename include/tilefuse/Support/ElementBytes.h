//===- ElementBytes.h - The size of an element ------------------*- C++ -*-===//

#ifndef TILEFUSE_SUPPORT_ELEMENTBYTES_H
#define TILEFUSE_SUPPORT_ELEMENTBYTES_H

#include "mlir/IR/Types.h"
#include "llvm/Support/MathExtras.h"

namespace tilefuse {

/// The bytes that an element takes in memory; a boolean takes one.
inline int64_t getElementBytes(mlir::Type elementType) {
  return llvm::divideCeil(elementType.getIntOrFloatBitWidth(), 8);
}

} // namespace tilefuse

#endif // TILEFUSE_SUPPORT_ELEMENTBYTES_H
