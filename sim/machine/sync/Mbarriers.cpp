// The counts and phases of mbarriers, and the rules for using them.

#include "machine/sync/Mbarriers.h"

#include "machine/Cluster.h"

namespace tilefuse::sim {

void Mbarrier::report(const Site &site, const std::string &problem) const {
  site.fault(Status::LaunchFailed,
             concat("the mbarrier at offset ", address - firstSharedAddress,
                    " ", problem));
}

void Mbarrier::initialize(const Site &site, uint32_t count) {
  if (count == 0 || count > maxMbarrierCount)
    report(site, concat("cannot expect ", count, " arrivals"));
  firstTime += phase;
  phase = 0;
  expected = pending = count;
  transactions = 0;
  isValid = isLastPhaseObserved = true;
  gathering.clear();
  completed.clear();
  observers.clear();
}

void Mbarrier::checkValid(const Site &site) const {
  if (!isValid)
    report(site, "is not initialised");
}

void Mbarrier::arrive(const Site &site, uint32_t count) {
  checkValid(site);
  if (!isLastPhaseObserved && block.launch.checksEnabled)
    report(site,
           concat("gets an arrival in phase ", phase,
                  " before any wait has seen phase ", phase - 1, " complete"));
  if (count == 0 || count > pending)
    report(site,
           concat("gets ", count, " arrivals with ", pending, " pending"));
  pending -= count;
  completeIfDue();
}

void Mbarrier::addPending(const Site &site, int64_t count) {
  pending += count;
  if (pending > maxMbarrierCount)
    report(site, "has too many pending arrivals");
}

void Mbarrier::addExpected(const Site &site, int64_t count) {
  expected += count;
  if (expected < 0)
    report(site, "drops more arrivals than it expects");
}

void Mbarrier::addTransactions(const Site &site, int64_t bytes) {
  checkValid(site);
  transactions += bytes;
  if (std::abs(transactions) > maxMbarrierCount)
    report(site, concat("cannot hold a transaction count of ", transactions));
  completeIfDue();
}

void Mbarrier::completeIfDue() {
  if (pending != 0 || transactions != 0)
    return;
  if (!observers.empty())
    report(observers.front().site,
           concat("can complete phase ", phase,
                  " before this wait has seen the phase before, and the thread "
                  "would then hang"));
  if (block.cluster.tracksOrder) {
    gathering.raise(agent, phaseEnd().time);
    completed = gathering;
  }
  ++phase;
  pending = expected;
  isLastPhaseObserved = false;
  block.cluster.spinWatch.noteWork();
  for (unsigned index : LanesOf{pollingWarps})
    block.warps[index].resume();
  pollingWarps = 0;
}

void Mbarrier::observe(Warp &warp, const Instruction &instruction,
                       LaneMask lanes) {
  isLastPhaseObserved = true;
  WarpClocks &clocks = warp.clocks;
  if (clocks.isEnabled) {
    std::erase_if(observers, [&](const Observer &other) {
      return other.site.warp == &warp;
    });
    observers.push_back({{&warp, &instruction, firstLane(lanes)},
                         lanes,
                         clocks.now,
                         warp.multiplies.issued});
  }
  if (phase == 0)
    return;
  const Time time = firstTime + phase;
  if (!instruction.modifiers.acquires) {
    clocks.acquireRelaxed(completed);
    return;
  }
  // A parity names every second phase. A thread that could get here before the
  // previous phase completes would take an older one for this.
  bool namesParity = instruction.modifiers.mode != 0;
  if (LaneMask early = lanes & ~clocks.lanesKnowing(agent, time - 1);
      early != 0 && namesParity && phase > 1)
    report({&warp, &instruction, firstLane(early)},
           concat("is awaited in phase ", phase - 1,
                  " by a thread that is not ordered after phase ", phase - 2,
                  ", so the parity is ambiguous"));
  clocks.acquire(lanes & ~clocks.lanesKnowing(agent, time), completed);
}

void Mbarrier::noteContribution(const Warp &warp, LaneMask lanes) {
  auto knows = [&](Agent other, Time time) {
    return (warp.clocks.lanesKnowing(other, time) & lanes) != 0;
  };
  // The lanes of one wait pass it together, so any of them stands for the rest.
  std::erase_if(observers, [&](const Observer &observer) {
    const Warp &other = *observer.site.warp;
    bool isOrdered = &other == &warp || knows(block.warpgroupOf(other).agent,
                                              observer.multipliesBefore + 1);
    for (LaneMask left = observer.lanes; left != 0 && !isOrdered;
         left &= left - 1)
      isOrdered =
          knows(other.clocks.firstThread + firstLane(left), observer.time);
    return isOrdered;
  });
}

Mbarrier &Mbarriers::at(uint32_t address) {
  auto found = objects.find(address);
  if (found == objects.end())
    found =
        objects.try_emplace(address, block, address, block.cluster.agents.add())
            .first;
  return found->second;
}

void Mbarriers::stopPolling(const Warp &warp) {
  objects.at(warp.wait.object).pollingWarps &= ~(1U << warp.index);
}

std::string Mbarriers::describeWait(const Warp &warp) const {
  const Mbarrier &barrier = objects.at(warp.wait.object);
  return concat("phase ", barrier.phase, " of the mbarrier at offset ",
                barrier.address - firstSharedAddress, " lacks ",
                barrier.pending, " arrivals and ", barrier.transactions,
                " bytes");
}

Mbarrier &useMbarrier(Warp &warp, const Instruction &instruction,
                      LaneMask lanes, uint64_t address, Touch touch) {
  Site site{&warp, &instruction, firstLane(lanes)};
  SharedRange range =
      resolveSharedRange(site, address, sizeof(uint64_t), sizeof(uint64_t));
  Block &owner = *range.block;
  Mbarrier &barrier = owner.mbarriers.at(range.address);
  if (touch != Touch::BarrierInit)
    barrier.checkValid(site);
  if (owner.shadow) {
    Access access(warp, instruction, Space::Shared, AccessKind::Read, lanes,
                  sizeof(uint64_t));
    access.addresses.fill(range.address);
    // Threads that all initialise or invalidate one object act as one.
    if (touch == Touch::BarrierInit || touch == Touch::BarrierInvalidate)
      access.lanes = laneBits[site.lane];
    owner.shadow->touchLanes(access, touch);
    if (instruction.flow != Flow::Poll)
      barrier.noteContribution(warp, lanes);
  }
  return barrier;
}

} // namespace tilefuse::sim
