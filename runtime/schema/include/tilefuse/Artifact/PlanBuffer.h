//===- PlanBuffer.h - Checks a plan's FlatBuffer ----------------*- C++ -*-===//

#ifndef TILEFUSE_ARTIFACT_PLANBUFFER_H
#define TILEFUSE_ARTIFACT_PLANBUFFER_H

#include "tilefuse/Artifact/artifact_generated.h"

#include <span>

namespace tilefuse::artifact {

/// Whether the plan in `bytes` is safe to read. They start at a multiple of 8.
inline bool isPlanBuffer(std::span<const uint8_t> bytes) {
  flatbuffers::Verifier verifier(bytes.data(), bytes.size());
  if (bytes.empty() || !VerifyPlanBuffer(verifier))
    return false;
  // That checks the alignment of a vector's length, but not of wider elements.
  auto isAligned = [](const auto *vector) {
    return !vector || vector->size() == 0 ||
           reinterpret_cast<uintptr_t>(vector->Data()) % sizeof(int64_t) == 0;
  };
  const Plan &plan = *GetPlan(bytes.data());
  for (const auto *tensors : {plan.inputs(), plan.outputs()})
    for (uint32_t index = 0; tensors && index < tensors->size(); ++index)
      if (!isAligned(tensors->Get(index)->storage()))
        return false;
  return isAligned(plan.exprs()) && isAligned(plan.constants());
}

} // namespace tilefuse::artifact

#endif // TILEFUSE_ARTIFACT_PLANBUFFER_H
