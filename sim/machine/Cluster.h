// A cluster: the blocks that run together on one host thread, and the scheduler
// of their warps. A host thread reuses its `Cluster` for all that it runs.

#ifndef TILEFUSE_SIM_MACHINE_CLUSTER_H
#define TILEFUSE_SIM_MACHINE_CLUSTER_H

#include "checks/Flags.h"
#include "machine/Block.h"
#include "machine/ClusterQueue.h"
#include "machine/memory/BulkCopies.h"
#include "machine/sync/ClusterBarrier.h"
#include "support/Random.h"

#include <deque>

namespace tilefuse::sim {

std::string toString(const Dim3 &place);

class Cluster {
public:
  Cluster(const Launch &launch, ClusterQueue &queue);
  Cluster(const Cluster &) = delete;
  Cluster &operator=(const Cluster &) = delete;

  /// Runs a cluster of the grid to its end, or throws its fault.
  void run(ClusterQueue::Ticket &newTicket);
  /// Call before a global access that another cluster could be waiting for.
  void takeGlobalTurn();
  /// See `ClusterQueue::passTurn`.
  uint64_t passGlobalTurn(bool hasWorked) {
    return queue.passTurn(*ticket, hasWorked);
  }

  /// Whether the next asynchronous operation completes as it is issued, and not
  /// when something has to wait for it.
  bool completesEarly();
  /// Runs `completion`, which signals `barrier`, now or as late as possible.
  void schedule(const Mbarrier &barrier, std::function<void()> completion);

  /// Says "PTX line 7, block (0,0,0), thread (1,0,0)".
  std::string describe(uint32_t pc, Agent thread) const;

  const Launch &launch;
  /// Whether happens-before is tracked, which only shared memory needs.
  const bool tracksOrder;
  Profile profile;
  Agents agents;
  Random random;
  Dim3 coordinates;
  std::deque<Block> blocks;
  ClusterBarrier barrier;
  Flags flags;
  SpinWatch spinWatch;
  BulkStores bulkStores;

private:
  struct Completion {
    const Mbarrier *barrier;
    std::function<void()> run;
  };

  Warp *pickWarp();
  void retire(Warp &warp);
  bool completeOne();
  bool timeOutPolls();
  void resolveStall();
  [[noreturn]] void reportDeadlock() const;

  ClusterQueue &queue;
  ClusterQueue::Ticket *ticket = nullptr;
  bool hasGlobalTurn = false;
  std::vector<Warp *> liveWarps;
  std::deque<Completion> completions;
};

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_MACHINE_CLUSTER_H
