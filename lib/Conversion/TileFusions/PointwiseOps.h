//===- PointwiseOps.h - The graph's pointwise ops, on tiles -----*- C++ -*-===//

#ifndef TILEFUSE_LIB_CONVERSION_TILEFUSIONS_POINTWISEOPS_H
#define TILEFUSE_LIB_CONVERSION_TILEFUSIONS_POINTWISEOPS_H

#include "KernelBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "tilefuse/Dialect/Graph/Analysis/Region.h"

namespace tilefuse {

/// Converts between float types; other tiles already have the type.
mlir::Value roundTo(KernelBuilder &builder, mlir::Value tile,
                    mlir::Type element);

/// Floats of different widths meet in f32.
mlir::Value emitSelect(KernelBuilder &builder, mlir::Value condition,
                       mlir::Value onTrue, mlir::Value onFalse);

/// Applies the node's op to tiles of one shape. Arithmetic on floats gives f32,
/// whatever the node's type.
mlir::Value emitPointwise(KernelBuilder &builder,
                          const graph::FormulaNode &node,
                          llvm::SmallVector<mlir::Value> operands,
                          mlir::arith::FastMathFlags flags);

} // namespace tilefuse

#endif // TILEFUSE_LIB_CONVERSION_TILEFUSIONS_POINTWISEOPS_H
