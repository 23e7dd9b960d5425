//===- Compare.h - Compares a result with the reference's -------*- C++ -*-===//

#ifndef TILEFUSE_TOOL_RUNNING_COMPARE_H
#define TILEFUSE_TOOL_RUNNING_COMPARE_H

#include "tilefuse/Support/HostTensor.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace tilefuse::tool {

/// Returns the relative L2 error to allow for a graph that computes in `types`,
/// compiled with that --precision. The coarsest format decides.
double chooseTolerance(llvm::ArrayRef<ElementType> types,
                       llvm::StringRef precision);

struct Comparison {
  bool matches;
  /// The error, or what differs, for people to read.
  std::string summary;
};

/// Integers and bools must be equal. Floats must have their NaNs and infinities
/// in the same places, and be within `tolerance` over the rest.
Comparison compare(const HostTensor &actual, const HostTensor &expected,
                   double tolerance);

} // namespace tilefuse::tool

#endif // TILEFUSE_TOOL_RUNNING_COMPARE_H
