// The sixteen barriers of a thread block.

#ifndef TILEFUSE_SIM_MACHINE_SYNC_BARRIERS_H
#define TILEFUSE_SIM_MACHINE_SYNC_BARRIERS_H

#include "checks/WarpClocks.h"

namespace tilefuse::sim {

class Block;

/// One warp's arrival at a barrier.
struct Arrival {
  uint32_t barrier = 0;
  /// How many threads take part, or 0 for all that have not exited.
  uint32_t threadCount = 0;
  bool waits = true;
  /// The lanes whose predicate is true, for bar.red.
  LaneMask votes = 0;
};

/// What bar.red reduces.
struct BarrierTally {
  uint32_t threads = 0;
  uint32_t votes = 0;
};

class Barriers {
public:
  explicit Barriers(Block &block) : block(block) {}

  void reset();
  /// Suspends `warp` if it has to wait. The instruction's `innerHandler`, if it
  /// has one, runs when the barrier completes and may read `lastTally`.
  void arrive(Warp &warp, const Instruction &instruction, Arrival arrival);
  void noteExit();
  /// Call when no warp can run. Releases a barrier that lacks only warps that
  /// have exited, if there is one.
  bool releaseAbandoned();
  std::string describeWait(const Warp &warp) const;

  bool hasLiveWarps() const { return liveWarps != 0; }
  BarrierTally lastTally() const { return completedTally; }

private:
  struct Barrier {
    uint32_t threadCount = 0;
    uint32_t arrivedWarps = 0;
    /// One bit for each warp.
    uint32_t waitingWarps = 0;
    BarrierTally tally;
    /// Where the first warp arrived.
    const Instruction *instruction = nullptr;
    VectorClock clock;
    SharedClock lastJoined;
  };

  /// What outlasts the completion of a barrier.
  struct History {
    /// Its time counts completions. There is none until a warp only arrives.
    std::optional<Agent> agent;
    Time completions = 0;
    /// For each warp, the completion that its last bar.arrive was for.
    std::array<Time, 32> lastArrivals{};
  };

  uint32_t warpsNeeded(const Barrier &barrier) const;
  void checkAgreement(const Warp &warp, const Instruction &instruction,
                      Arrival arrival) const;
  void checkArrivesOnce(const Warp &warp, const Instruction &instruction,
                        uint32_t number);
  void complete(Barrier &barrier);

  Block &block;
  std::array<Barrier, 16> barriers;
  std::array<History, 16> histories;
  uint32_t liveWarps = 0;
  BarrierTally completedTally;
};

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_MACHINE_SYNC_BARRIERS_H
