// Modifiers that several memory instructions share.

#ifndef TILEFUSE_SIM_ISA_MEMORY_MEMORYMODIFIERS_H
#define TILEFUSE_SIM_ISA_MEMORY_MEMORYMODIFIERS_H

#include "decode/InstructionDecoder.h"

namespace tilefuse::sim {

inline bool acceptScope(InstructionDecoder &decoder) {
  if (decoder.accept("cluster")) {
    decoder.require(90, 78);
    return true;
  }
  return decoder.acceptOneOf({"cta", "gpu", "sys"}).has_value();
}

inline void acceptPrefetchSize(InstructionDecoder &decoder) {
  if (decoder.acceptOneOf({"L2::64B", "L2::128B", "L2::256B"}))
    decoder.require(75, 74);
}

/// Takes .L2::cache_hint with its operand, which comes last and has no effect.
inline void acceptCachePolicy(InstructionDecoder &decoder) {
  if (decoder.accept("L2::cache_hint")) {
    decoder.require(80, 74);
    decoder.addSource(64);
  }
}

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_ISA_MEMORY_MEMORYMODIFIERS_H
