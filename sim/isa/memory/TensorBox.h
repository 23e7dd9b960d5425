// The part of a tensor that one TMA instruction copies.

#ifndef TILEFUSE_SIM_ISA_MEMORY_TENSORBOX_H
#define TILEFUSE_SIM_ISA_MEMORY_TENSORBOX_H

#include "machine/memory/BulkCopies.h"

namespace tilefuse::sim {

/// Reads the tensor map at a generic address, or faults.
TensorMap loadTensorMap(const Site &site, uint64_t address);

/// The copy of the box that starts at `coordinates`. It has no pieces for what
/// lies outside the tensor. The pieces' sectors are added to `sectors`.
BulkCopy describeBox(const Site &site, const TensorMap &map,
                     std::span<const Operand> coordinates, bool isStore,
                     uint64_t &sectors);

inline uint64_t sectorsIn(uint64_t address, uint64_t bytes) {
  return (alignUp(address + bytes, sectorBytes) - address +
          address % sectorBytes) /
         sectorBytes;
}

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_ISA_MEMORY_TENSORBOX_H
