//===- IndexMap.h - Maps between index spaces -------------------*- C++ -*-===//

#ifndef TILEFUSE_INDEX_INDEXMAP_H
#define TILEFUSE_INDEX_INDEXMAP_H

#include "tilefuse/Index/Expr.h"

namespace tilefuse {

using Shape = llvm::SmallVector<Expr, 4>;
using Index = llvm::SmallVector<Expr, 4>;
/// A conjunction: it holds where every expression is at least zero.
using Conditions = llvm::SmallVector<Expr, 2>;

/// Returns the variables d0, d1, ... that run over `shape`.
Index getIdentityIndex(llvm::ArrayRef<Expr> shape);
/// Converts between an index and its row-major position.
Expr linearize(llvm::ArrayRef<Expr> index, llvm::ArrayRef<Expr> shape);
Index delinearize(const Expr &position, llvm::ArrayRef<Expr> shape);
Index substitute(llvm::ArrayRef<Expr> exprs, llvm::ArrayRef<Expr> values);

/// Adds `condition >= 0` unless that is known or implied. Keeps a fixed order.
void addCondition(Conditions &conditions, const Expr &condition);
bool isNeverTrue(llvm::ArrayRef<Expr> conditions);

/// Maps each point of a box to an integer, where conditions hold. With `value`
/// an element offset, this is how a tile addresses a tensor:
///
///   (d0: 64, d1: 32, d2: 3) -> 2048 * d2 + 32 * d0 + d1
///       where 64 * d2 + d0 le 130
struct IndexMap {
  Shape extents;
  Expr value;
  Conditions conditions;

  /// The variables that the value or a condition uses.
  uint64_t getVariableMask() const;
  bool uses(unsigned variable) const {
    return (getVariableMask() >> variable & 1) != 0;
  }

  /// Replaces the variables; `values` are in terms of `newExtents`' variables.
  IndexMap compose(llvm::ArrayRef<Expr> values, Shape newExtents) const;

  /// Returns the largest power of two w, at most `limit`, such that each
  /// aligned run of w points along `variable` gives an aligned run of w
  /// consecutive values, with the conditions the same throughout the run.
  int64_t getVectorWidth(unsigned variable, int64_t limit) const;

  /// Whether a step along `variable` mostly adds one to, or takes one from, the
  /// value. Accesses along it then coalesce, aligned or not.
  bool isConsecutiveAlong(unsigned variable) const;

  /// For a map that is linear in its variables: its value where all are zero,
  /// and what a step along one adds.
  Expr getStart() const;
  Expr getStride(unsigned variable) const;

  bool operator==(const IndexMap &other) const = default;
};

llvm::hash_code hash_value(const IndexMap &map); // NOLINT: LLVM looks it up.

} // namespace tilefuse

#endif // TILEFUSE_INDEX_INDEXMAP_H
