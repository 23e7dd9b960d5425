// The cp.async copies that a warp has issued and not yet waited for.

#ifndef TILEFUSE_SIM_MACHINE_MEMORY_ASYNCCOPIES_H
#define TILEFUSE_SIM_MACHINE_MEMORY_ASYNCCOPIES_H

#include "machine/Lanes.h"

#include <vector>

namespace tilefuse::sim {

/// One cp.async instruction, with its addresses already checked.
struct AsyncCopy {
  PerLane<uint8_t *> destinations;
  PerLane<uint8_t *> sources;
  /// How much of `size` each lane reads. It fills the rest with zeros.
  PerLane<uint32_t> sourceSizes;
  /// Each lane's commit count when it issued the copy.
  PerLane<uint32_t> groups;
  /// The lanes that have not waited for it, and those whose data has not
  /// landed.
  LaneMask lanes;
  LaneMask unlanded;
  uint32_t size;
  /// Its place in the warp's order of issue, from 1.
  uint32_t number;

  void land(LaneMask due);
};

/// Groups belong to threads, so lanes that diverge keep separate counts.
class AsyncCopies {
public:
  void reset();
  /// Adds a copy to the open group of `lanes`. The caller fills in its
  /// destinations, sources and source sizes.
  AsyncCopy &issue(LaneMask lanes, uint32_t size);
  void commit(LaneMask lanes);
  /// Lands all the committed groups of `lanes` but the `keptGroups` newest,
  /// and sets each lane's `done` to the number of its last such copy.
  void wait(LaneMask lanes, uint32_t keptGroups, PerLane<uint32_t> &done);
  /// Lands the copies of `lanes` up to number `last`, committed or not.
  void landThrough(LaneMask lanes, uint32_t last);
  uint32_t issued() const { return issueCount; }

private:
  /// Landed copies are recycled in place: they are too large to move about.
  std::vector<AsyncCopy> slots;
  /// Indices into `slots`. `pending` is in order of issue.
  std::vector<uint32_t> pending;
  std::vector<uint32_t> unused;
  PerLane<uint32_t> commitCounts{};
  uint32_t issueCount = 0;
};

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_MACHINE_MEMORY_ASYNCCOPIES_H
