//===- Lengths.h - The length of rejoined slices ----------------*- C++ -*-===//

#ifndef TILEFUSE_LIB_IMPORT_BUILDER_LENGTHS_H
#define TILEFUSE_LIB_IMPORT_BUILDER_LENGTHS_H

#include "tilefuse/Index/Expr.h"

namespace tilefuse {

/// Gives n for `min(n, 1) + max(n - 1, 0)`, the length of `x[1:]` and `x[:1]`
/// together, and likewise for other slices. Otherwise gives `total`.
Expr simplifyLength(const Expr &total);

} // namespace tilefuse

#endif // TILEFUSE_LIB_IMPORT_BUILDER_LENGTHS_H
