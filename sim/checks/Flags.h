// Synchronisation through memory: locks and flags built from atomics, acquire
// and release accesses, or relaxed ones with fences.

#ifndef TILEFUSE_SIM_CHECKS_FLAGS_H
#define TILEFUSE_SIM_CHECKS_FLAGS_H

#include "checks/VectorClock.h"
#include "machine/memory/Memory.h"

#include <unordered_map>

namespace tilefuse::sim {

class Flags {
public:
  void reset() { released.clear(); }
  /// Call for each strong access. `base` sets apart the spaces and blocks, and
  /// addresses that differ only below bit `shift` count as one flag.
  void synchronize(const Access &access, uint64_t base, unsigned shift);

private:
  std::unordered_map<uint64_t, VectorClock> released;
};

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_CHECKS_FLAGS_H
