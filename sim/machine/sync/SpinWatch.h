// Notices threads that spin on memory: they read the same value with the same
// strong access again and again, and do nothing else of use.

#ifndef TILEFUSE_SIM_MACHINE_SYNC_SPINWATCH_H
#define TILEFUSE_SIM_MACHINE_SYNC_SPINWATCH_H

#include "machine/memory/Memory.h"

namespace tilefuse::sim {

/// A warp's latest strong reads. A loop may poll a few locations in turn.
class RecentPolls {
public:
  void reset() { *this = {}; }
  /// Records a read, and says whether it is the same as the last one here.
  bool repeats(const Instruction &instruction, uint64_t address,
               uint64_t value);
  void noteFailedWait() { branchesSincePoll = 0; }
  /// Records a branch, and says whether it is too far from a poll to be part of
  /// a spin loop.
  bool branchesAway() {
    return ++branchesSincePoll % maxBranchesInSpinLoop == 0;
  }

private:
  static constexpr unsigned maxBranchesInSpinLoop = 1024;

  struct Poll {
    const Instruction *instruction = nullptr;
    uint64_t address = 0;
    uint64_t value = 0;

    bool operator==(const Poll &) const = default;
  };

  std::array<Poll, 4> polls;
  unsigned branchesSincePoll = 0;
};

/// One for each cluster.
class SpinWatch {
public:
  void reset() { *this = {}; }
  /// Call whenever the cluster does something that a spinning one would not.
  void noteWork() {
    idlePolls = 0;
    idleTimeouts = 0;
    hasWorked = true;
  }
  /// Call for each strong access. It lets other clusters run if this one may be
  /// waiting for them, and faults once waiting is plainly of no use.
  void noteAccess(const Access &access, const HostPointers &pointers);

  /// How often every warp has been stuck since then, and waits had to time out.
  unsigned idleTimeouts = 0;

private:
  uint64_t idlePolls = 0;
  uint64_t globalPolls = 0;
  /// Since it last let other clusters run.
  bool hasWorked = false;
};

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_MACHINE_SYNC_SPINWATCH_H
