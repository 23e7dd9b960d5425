// Arrival, completion and deadlock of a block's barriers. Barriers count whole
// warps, however many of a warp's lanes are live.

#include "machine/sync/Barriers.h"

#include "machine/Cluster.h"

namespace tilefuse::sim {

void Barriers::reset() {
  barriers = {};
  histories = {};
  liveWarps = block.warps.size();
}

/// Whether every thread of the block has to execute this very instruction.
static bool isBlockWide(const Instruction &instruction, uint32_t threadCount) {
  return threadCount == 0 && instruction.modifiers.isUniform;
}

uint32_t Barriers::warpsNeeded(const Barrier &barrier) const {
  return barrier.threadCount == 0 ? liveWarps : barrier.threadCount / warpSize;
}

void Barriers::checkAgreement(const Warp &warp, const Instruction &instruction,
                              Arrival arrival) const {
  const Barrier &barrier = barriers[arrival.barrier];
  auto report = [&](std::string_view problem) {
    warp.fault(Status::LaunchFailed, instruction, firstLane(warp.liveLanes()),
               concat("divergent barrier: another warp is at barrier ",
                      arrival.barrier, problem, " on PTX line ",
                      warp.kernel.sourceOf(*barrier.instruction).line));
  };
  auto threadsOf = [&](uint32_t count) {
    return count != 0 ? count : block.warps.size() * warpSize;
  };
  if (threadsOf(barrier.threadCount) != threadsOf(arrival.threadCount))
    report(" with a different thread count");
  if (&instruction != barrier.instruction &&
      isBlockWide(instruction, arrival.threadCount) &&
      isBlockWide(*barrier.instruction, barrier.threadCount))
    report("");
}

/// A warp that does not wait could otherwise stand in for those that do. It may
/// still arrive and then wait, which is how the first of two turns is granted.
void Barriers::checkArrivesOnce(const Warp &warp,
                                const Instruction &instruction,
                                uint32_t number) {
  History &history = histories[number];
  if (!history.agent)
    history.agent = block.cluster.agents.add();
  Time &last = history.lastArrivals[warp.index];
  if (last > history.completions ||
      !(warp.clocks.lanesKnowing(*history.agent, last) & warp.liveLanes()))
    warp.fault(Status::LaunchFailed, instruction, firstLane(warp.liveLanes()),
               concat("the warp arrives at barrier ", number,
                      " again, and nothing orders this after its completion"));
  last = history.completions + 1;
}

void Barriers::arrive(Warp &warp, const Instruction &instruction,
                      Arrival arrival) {
  unsigned lane = firstLane(warp.liveLanes());
  if (arrival.barrier >= barriers.size() || arrival.threadCount % warpSize != 0)
    warp.fault(Status::IllegalInstruction, instruction, lane,
               concat("there is no barrier ", arrival.barrier, " for ",
                      arrival.threadCount,
                      " threads: barriers are numbered 0 "
                      "to 15 and count multiples of 32 threads"));
  Barrier &barrier = barriers[arrival.barrier];
  if (barrier.arrivedWarps == 0)
    barrier.instruction = &instruction;
  else if (block.launch.checksEnabled)
    checkAgreement(warp, instruction, arrival);
  if (!arrival.waits && block.launch.checksEnabled)
    checkArrivesOnce(warp, instruction, arrival.barrier);
  warp.clocks.release(warp.liveLanes(), barrier.clock, barrier.lastJoined);
  warp.lastStore = {};
  barrier.threadCount = arrival.threadCount;
  ++barrier.arrivedWarps;
  barrier.tally.threads += std::popcount(warp.liveLanes());
  barrier.tally.votes += std::popcount(arrival.votes);
  if (arrival.waits) {
    barrier.waitingWarps |= 1U << warp.index;
    warp.suspend({Wait::Barrier, &instruction, lane, arrival.barrier});
  }
  if (barrier.arrivedWarps >= warpsNeeded(barrier))
    complete(barrier);
}

void Barriers::complete(Barrier &barrier) {
  completedTally = barrier.tally;
  block.cluster.spinWatch.noteWork();
  if (block.launch.checksEnabled &&
      isBlockWide(*barrier.instruction, barrier.threadCount))
    block.exitChecks.checkNoneBypassed(*barrier.instruction);
  History &history = histories[&barrier - barriers.data()];
  ++history.completions;
  SharedClock clock;
  if (block.cluster.tracksOrder) {
    if (history.agent)
      barrier.clock.raise(*history.agent, history.completions);
    if (barrier.threadCount == 0)
      barrier.clock.join(block.exitChecks.exited);
    clock = std::make_shared<VectorClock>(std::move(barrier.clock));
  }
  for (unsigned index : LanesOf{barrier.waitingWarps}) {
    Warp &warp = block.warps[index];
    const Instruction &instruction = *warp.wait.instruction;
    warp.clocks.adopt(clock);
    if (instruction.innerHandler)
      instruction.innerHandler(warp, instruction, warp.liveLanes());
    warp.resume();
  }
  barrier = {};
}

void Barriers::noteExit() {
  --liveWarps;
  for (Barrier &barrier : barriers)
    if (barrier.arrivedWarps != 0 &&
        barrier.arrivedWarps >= warpsNeeded(barrier))
      complete(barrier);
}

bool Barriers::releaseAbandoned() {
  for (Barrier &barrier : barriers) {
    uint32_t waiting = std::popcount(barrier.waitingWarps);
    if (waiting != 0 && waiting == liveWarps &&
        warpsNeeded(barrier) <= block.warps.size()) {
      complete(barrier);
      return true;
    }
  }
  return false;
}

std::string Barriers::describeWait(const Warp &warp) const {
  const Barrier &barrier = barriers[warp.wait.object];
  return concat("barrier ", warp.wait.object, " has ", barrier.arrivedWarps,
                " of the ", warpsNeeded(barrier), " warps it needs");
}

} // namespace tilefuse::sim
