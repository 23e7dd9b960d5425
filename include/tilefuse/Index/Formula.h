//===- Formula.h - Arithmetic on formulas from a file -----------*- C++ -*-===//

#ifndef TILEFUSE_INDEX_FORMULA_H
#define TILEFUSE_INDEX_FORMULA_H

#include "tilefuse/Index/Expr.h"
#include "llvm/Support/Error.h"

namespace tilefuse {

enum class FormulaOp : uint8_t { Add, Sub, Mul, FloorDiv, Mod, Min, Max };

/// Gives `op(lhs, rhs)`, unless that is over the limit on a formula's length.
/// Products are expanded, so a short text could otherwise fill the memory.
llvm::Expected<Expr> combineWithinLimit(FormulaOp op, const Expr &lhs,
                                        const Expr &rhs);

} // namespace tilefuse

#endif // TILEFUSE_INDEX_FORMULA_H
