// Tells spin loops from work, and hopeless ones from patient ones.

#include "machine/sync/SpinWatch.h"

#include "machine/Cluster.h"

#include <algorithm>
#include <utility>

namespace tilefuse::sim {

constexpr uint64_t pollsPerTurn = 64;
/// A loop may be bounded and only look like a spin, so this is generous.
constexpr uint64_t pollsOfADeadlock = uint64_t{1} << 20;

bool RecentPolls::repeats(const Instruction &instruction, uint64_t address,
                          uint64_t value) {
  branchesSincePoll = 0;
  size_t slot = std::ranges::find(polls, &instruction, &Poll::instruction) -
                polls.begin();
  if (slot == polls.size()) {
    std::shift_right(polls.begin(), polls.end(), 1);
    slot = 0;
  }
  Poll poll{&instruction, address, value};
  return std::exchange(polls[slot], poll) == poll;
}

void SpinWatch::noteAccess(const Access &access, const HostPointers &pointers) {
  if (!access.instruction.operands[0].isWritten) {
    noteWork();
    return;
  }
  const Site site{&access.warp, &access.instruction, firstLane(access.lanes)};
  const uint64_t address = access.addresses[site.lane];
  uint64_t value = 0;
  std::memcpy(&value, pointers[site.lane],
              std::min<size_t>(access.size, sizeof(value)));
  const bool isGlobal = access.space == Space::Global;
  if (!access.warp.recentPolls.repeats(access.instruction, address, value)) {
    noteWork();
    return;
  }
  // The host may yet write to pinned memory.
  if (isGlobal && address < firstDeviceAddress)
    noteWork();

  bool isHopeless = false;
  if (!isGlobal) {
    isHopeless = ++idlePolls > pollsOfADeadlock;
  } else if (++globalPolls % pollsPerTurn == 0) {
    idlePolls = 0;
    uint64_t idleTurns = access.warp.block.cluster.passGlobalTurn(
        std::exchange(hasWorked, false));
    isHopeless = idleTurns > pollsOfADeadlock / pollsPerTurn;
  }
  if (isHopeless && access.warp.block.launch.checksEnabled)
    site.fault(
        Status::LaunchFailed,
        "deadlock: the thread spins on memory that no running thread changes");
}

} // namespace tilefuse::sim
