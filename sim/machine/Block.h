// A thread block: its warps, shared memory and barriers.

#ifndef TILEFUSE_SIM_MACHINE_BLOCK_H
#define TILEFUSE_SIM_MACHINE_BLOCK_H

#include "checks/ExitChecks.h"
#include "machine/Launch.h"
#include "machine/RegisterPool.h"
#include "machine/Warp.h"
#include "machine/sync/Barriers.h"
#include "machine/sync/Mbarriers.h"

namespace tilefuse::sim {

class Cluster;

class Block {
public:
  Block(Cluster &cluster, uint32_t rank);
  Block(const Block &) = delete;
  Block &operator=(const Block &) = delete;

  /// Prepares to run from the start, in the cluster's new place.
  void reset();
  /// Call when the last warp has exited.
  void finish();
  bool hasExited() const { return !barriers.hasLiveWarps(); }

  uint64_t linearIndex() const;
  const Dim3 &coordinates() const { return gridCoordinates; }
  Warpgroup &warpgroupOf(const Warp &warp) {
    return warpgroups[warp.index / warpsPerWarpgroup];
  }

  Cluster &cluster;
  const Launch &launch;
  /// The block's position in its cluster.
  const uint32_t rank;
  Counters &counters;
  Region shared;
  std::vector<Warp> warps;
  Barriers barriers;
  Mbarriers mbarriers;
  RegisterPool registerPool;

  /// Present when the cluster tracks order.
  std::optional<SharedShadow> shadow;
  ExitChecks exitChecks;
  /// Its one event is the start of the block.
  Agent startAgent = 0;

private:
  std::vector<Row> sharedStorage;
  std::vector<Warpgroup> warpgroups;
  Dim3 gridCoordinates;
};

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_MACHINE_BLOCK_H
