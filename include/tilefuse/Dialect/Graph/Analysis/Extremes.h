//===- Extremes.h - Comparisons that hang on the last bit -------*- C++ -*-===//
//
// `x == max(x)` holds somewhere only if both sides see the same bits of x. Two
// kernels that each compute x may round it differently.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFUSE_DIALECT_GRAPH_ANALYSIS_EXTREMES_H
#define TILEFUSE_DIALECT_GRAPH_ANALYSIS_EXTREMES_H

#include "tilefuse/Dialect/Graph/IR/Graph.h"

namespace tilefuse::graph {

struct ExtremeTest {
  /// The maximum or minimum.
  ReduceOp extreme;
  /// The operand that is compared with it.
  mlir::Value compared;
};

/// Takes any op. Gives nothing unless it compares floats with their extreme.
std::optional<ExtremeTest> matchExtremeTest(mlir::Operation *op);

/// Whether some such comparison takes the result of `reduce`.
bool isTestedExtreme(ReduceOp reduce);

/// Whether the op is such a comparison, or tests two floats that are not
/// constants for equality.
bool hangsOnLastBits(mlir::Operation *op);

} // namespace tilefuse::graph

#endif // TILEFUSE_DIALECT_GRAPH_ANALYSIS_EXTREMES_H
