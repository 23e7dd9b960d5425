//===- PlanVerifier.h - Checks a plan's indices and ranges ------*- C++ -*-===//

#ifndef TILEFUSE_RUNTIME_ARTIFACT_PLANVERIFIER_H
#define TILEFUSE_RUNTIME_ARTIFACT_PLANVERIFIER_H

#include "Error.h"
#include "tilefuse/Artifact/Container.h"

namespace tilefuse::runtime {

template <typename... Parts>
[[noreturn]] void failDamaged(const Parts &...parts) {
  fail(TILEFUSE_INVALID_ARTIFACT, "the artifact is damaged: ", parts...);
}

/// Once this returns, the rest of the runtime follows the plan's indices
/// without checking them.
void verifyPlan(const artifact::PlanT &plan, uint64_t weightsSize);

} // namespace tilefuse::runtime

#endif // TILEFUSE_RUNTIME_ARTIFACT_PLANVERIFIER_H
