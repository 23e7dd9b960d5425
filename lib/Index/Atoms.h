//===- Atoms.h - Atoms, without simplification ------------------*- C++ -*-===//

#ifndef TILEFUSE_LIB_INDEX_ATOMS_H
#define TILEFUSE_LIB_INDEX_ATOMS_H

#include "tilefuse/Index/Expr.h"

namespace tilefuse {

/// Builds `kind(lhs, rhs)` as it stands.
Expr makeBinaryAtom(AtomKind kind, const Expr &lhs, const Expr &rhs);

std::strong_ordering compareAtoms(const Atom &lhs, const Atom &rhs);
std::strong_ordering compareFactors(const Term &lhs, const Term &rhs);
/// The order of an Expr's terms.
bool comesBefore(const Term &lhs, const Term &rhs);

/// Adds by halves: one at a time, each would copy all the terms before it.
Expr addUp(llvm::ArrayRef<Expr> values);

Interval getTermRange(const Term &term);
Interval addRanges(Interval lhs, Interval rhs);
Interval getBinaryRange(AtomKind kind, Interval lhs, Interval rhs);

/// Builds `kind(lhs, rhs)`, simplified.
Expr applyBinary(AtomKind kind, const Expr &lhs, const Expr &rhs);

} // namespace tilefuse

#endif // TILEFUSE_LIB_INDEX_ATOMS_H
