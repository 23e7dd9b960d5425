//===- Limits.h - What a model may ask for ----------------------*- C++ -*-===//

#ifndef TILEFUSE_DIALECT_GRAPH_IR_LIMITS_H
#define TILEFUSE_DIALECT_GRAPH_IR_LIMITS_H

#include "tilefuse/Index/Expr.h"

namespace tilefuse::graph {

/// Says which limit the shape breaks, as in "has rank 17, which is over the
/// limit of 16". docs/limits.md lists them.
std::optional<std::string> findBrokenLimit(llvm::ArrayRef<Expr> shape);

} // namespace tilefuse::graph

#endif // TILEFUSE_DIALECT_GRAPH_IR_LIMITS_H
