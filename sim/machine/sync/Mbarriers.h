// The mbarrier objects of a block. Their state is kept beside shared memory,
// since the bytes there are opaque.

#ifndef TILEFUSE_SIM_MACHINE_SYNC_MBARRIERS_H
#define TILEFUSE_SIM_MACHINE_SYNC_MBARRIERS_H

#include "checks/SharedShadow.h"

#include <map>

namespace tilefuse::sim {

class Block;

inline constexpr int64_t maxMbarrierCount = (1 << 20) - 1;

class Mbarrier {
public:
  Mbarrier(Block &block, uint32_t address, Agent agent)
      : block(block), address(address), agent(agent) {}

  void initialize(const Site &site, uint32_t count);
  void invalidate() { isValid = false; }
  void checkValid(const Site &site) const;

  void arrive(const Site &site, uint32_t count);
  /// Changes the counts without completing the phase.
  void addPending(const Site &site, int64_t count);
  void addExpected(const Site &site, int64_t count);
  /// expect-tx, or for negative `bytes` complete-tx.
  void addTransactions(const Site &site, int64_t bytes);

  /// The completion of the current phase. Times go on through a
  /// reinitialisation.
  Stamp phaseEnd() const { return {agent, firstTime + phase + 1}; }
  /// Gives `lanes` what was released into the last completed phase.
  void observe(Warp &warp, const Instruction &instruction, LaneMask lanes);
  /// Call when `lanes` do something that the current phase depends on: any use
  /// but a wait.
  void noteContribution(const Warp &warp, LaneMask lanes);

  Block &block;
  const uint32_t address;
  bool isValid = false;
  uint32_t phase = 0;
  int64_t pending = 0;
  int64_t transactions = 0;
  /// One bit for each warp that is suspended until the phase completes.
  uint32_t pollingWarps = 0;
  /// Where arrivals release to.
  VectorClock gathering;

private:
  /// A wait that saw the last phase complete. Had it come after the current
  /// phase too, it would have failed.
  struct Observer {
    Site site;
    LaneMask lanes;
    Time time;
    uint32_t multipliesBefore;
  };

  [[noreturn]] void report(const Site &site, const std::string &problem) const;
  void completeIfDue();

  const Agent agent;
  Time firstTime = 0;
  int64_t expected = 0;
  bool isLastPhaseObserved = true;
  VectorClock completed;
  /// Those that no contribution to the current phase is ordered after.
  std::vector<Observer> observers;
};

class Mbarriers {
public:
  explicit Mbarriers(Block &block) : block(block) {}

  void reset() { objects.clear(); }
  /// The object at a shared address of this block, valid or not.
  Mbarrier &at(uint32_t address);
  void stopPolling(const Warp &warp);
  std::string describeWait(const Warp &warp) const;

private:
  Block &block;
  std::map<uint32_t, Mbarrier> objects;
};

/// Finds and checks the mbarrier that `lanes` name by a shared address, which
/// may be in another block if the instruction spans the cluster.
Mbarrier &useMbarrier(Warp &warp, const Instruction &instruction,
                      LaneMask lanes, uint64_t address,
                      Touch touch = Touch::BarrierUse);

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_MACHINE_SYNC_MBARRIERS_H
