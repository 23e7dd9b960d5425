// Counts shared-memory bank conflicts. Within a phase each lane takes one
// "unit", a run of banks as wide as its access. Lanes conflict when they want
// different units from the same banks.

#include "machine/memory/BankConflicts.h"

#include "support/HostCpu.h"

#include <algorithm>

namespace tilefuse::sim {

static unsigned countPhaseConflicts(const PerLane<uint32_t> &units,
                                    LaneMask phase, unsigned unitsPerRow) {
  std::array<LaneMask, warpSize> distinctLanes{};
  int deepest = 1;
  for (unsigned lane : LanesOf{phase}) {
    LaneMask &sameBanks = distinctLanes[units[lane] & (unitsPerRow - 1)];
    bool isBroadcast = false;
    for (unsigned other : LanesOf{sameBanks})
      isBroadcast |= units[other] == units[lane];
    if (isBroadcast)
      continue;
    sameBanks |= laneBits[lane];
    deepest = std::max(deepest, std::popcount(sameBanks));
  }
  return deepest - 1;
}

TILEFUSE_SIM_INLINE static unsigned
countConflicts(const PerLane<uint64_t> &addresses, LaneMask lanes,
               unsigned size) {
  unsigned unitShift = std::countr_zero(std::max(size, 4U));
  unsigned phaseLanes = 128 >> unitShift;

  // Each phase owns its own lanes' bits of `occupied`, one for each run of
  // banks. If every lane sets a different bit, nothing collides.
  PerLane<uint32_t> units;
  LaneMask occupied = 0;
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    units[lane] = static_cast<uint32_t>(addresses[lane]) >> unitShift;
    unsigned bit = (lane & -phaseLanes) | (units[lane] & (phaseLanes - 1));
    occupied |= (lanes >> lane & 1) << bit;
  }
  if (std::popcount(occupied) == std::popcount(lanes))
    return 0;

  unsigned conflicts = 0;
  LaneMask firstPhase = allLanes >> (warpSize - phaseLanes);
  for (unsigned start = 0; start < warpSize; start += phaseLanes)
    conflicts +=
        countPhaseConflicts(units, lanes & firstPhase << start, phaseLanes);
  return conflicts;
}

unsigned countBankConflicts(const PerLane<uint64_t> &addresses, LaneMask lanes,
                            unsigned size) {
  return forHost<countConflicts>()(addresses, lanes, size);
}

} // namespace tilefuse::sim
