// The operations of red, as bulk reductions use them.

#ifndef TILEFUSE_SIM_ISA_MEMORY_ATOMIC_H
#define TILEFUSE_SIM_ISA_MEMORY_ATOMIC_H

#include "decode/InstructionDecoder.h"

namespace tilefuse::sim {

/// Takes the operation and, unless a tensor map gives it, the type.
void decodeBulkReduction(InstructionDecoder &decoder, bool namesType);
/// Whether the operation is simulated for the type.
bool canReduce(const Modifiers &modifiers);
void reduceGlobal(const Modifiers &modifiers, uint8_t *into,
                  const uint8_t *from, uint32_t bytes);

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_ISA_MEMORY_ATOMIC_H
