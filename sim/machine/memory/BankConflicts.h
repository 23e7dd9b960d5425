// The shared-memory bank model: 32 banks of 4 bytes.

#ifndef TILEFUSE_SIM_MACHINE_MEMORY_BANKCONFLICTS_H
#define TILEFUSE_SIM_MACHINE_MEMORY_BANKCONFLICTS_H

#include "machine/Lanes.h"

namespace tilefuse::sim {

/// The wavefronts that an aligned access of `size` bytes a lane needs beyond
/// one for each phase. A phase is as many consecutive lanes as fill the banks
/// once: the warp up to 4 bytes, half of it at 8 bytes and a quarter at 16.
unsigned countBankConflicts(const PerLane<uint64_t> &addresses, LaneMask lanes,
                            unsigned size);

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_MACHINE_MEMORY_BANKCONFLICTS_H
