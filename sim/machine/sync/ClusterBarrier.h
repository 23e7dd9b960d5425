// barrier.cluster: one barrier for all the warps of a cluster.

#ifndef TILEFUSE_SIM_MACHINE_SYNC_CLUSTERBARRIER_H
#define TILEFUSE_SIM_MACHINE_SYNC_CLUSTERBARRIER_H

#include "checks/VectorClock.h"

namespace tilefuse::sim {

class Cluster;

class ClusterBarrier {
public:
  explicit ClusterBarrier(Cluster &cluster) : cluster(cluster) {}

  void reset(uint32_t warpCount);
  void arrive(Warp &warp, const Instruction &instruction);
  /// Suspends `warp` if it has to wait.
  void wait(Warp &warp, const Instruction &instruction);
  void noteExit(const Warp &warp);
  std::string describeWait() const;

private:
  struct Progress {
    uint32_t arrivals = 0;
    uint32_t waits = 0;
  };

  Progress &progressOf(const Warp &warp);
  void countArrival();
  void pass(Warp &warp);

  Cluster &cluster;
  std::vector<Progress> progress;
  std::vector<Warp *> waiting;
  uint32_t completedPhases = 0;
  uint32_t liveWarps = 0;
  uint32_t missingWarps = 0;
  VectorClock gathering;
  VectorClock completed;
};

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_MACHINE_SYNC_CLUSTERBARRIER_H
