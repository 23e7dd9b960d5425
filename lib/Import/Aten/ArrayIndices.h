//===- ArrayIndices.h - NumPy's indexing by arrays --------------*- C++ -*-===//

#ifndef TILEFUSE_LIB_IMPORT_ATEN_ARRAYINDICES_H
#define TILEFUSE_LIB_IMPORT_ATEN_ARRAYINDICES_H

#include "AtenNode.h"

namespace tilefuse::aten {

/// The `indices` of `index` or `index_put`. The arrays' axes take the place of
/// those that they index if those are adjacent, and otherwise come first.
struct ArrayIndices {
  /// Gives nothing if the builder has failed, or fails here.
  static std::optional<ArrayIndices> read(Node &node, mlir::Value x);

  /// The arrays as i64, joined along a new last axis.
  mlir::Value stack(GraphBuilder &b) const;
  /// The permutation of `x` that puts the indexed axes first.
  llvm::SmallVector<int64_t> getOrder() const;
  /// How many of the other axes come before the arrays' own.
  int64_t countAxesBefore() const;

  llvm::SmallVector<mlir::Value> arrays;
  /// The axes of `x` that have an array, and those that have none.
  llvm::SmallVector<int64_t> indexed, others;
  /// The shape that the arrays broadcast to.
  Shape joint;
};

} // namespace tilefuse::aten

#endif // TILEFUSE_LIB_IMPORT_ATEN_ARRAYINDICES_H
