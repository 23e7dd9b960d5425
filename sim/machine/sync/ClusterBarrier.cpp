// Arrival at, and completion of, a cluster's barrier.

#include "machine/sync/ClusterBarrier.h"

#include "machine/Cluster.h"

namespace tilefuse::sim {

void ClusterBarrier::reset(uint32_t warpCount) {
  progress.assign(warpCount, {});
  waiting.clear();
  completedPhases = 0;
  liveWarps = missingWarps = warpCount;
  gathering.clear();
}

ClusterBarrier::Progress &ClusterBarrier::progressOf(const Warp &warp) {
  return progress[warp.clocks.firstThread / warpSize];
}

void ClusterBarrier::arrive(Warp &warp, const Instruction &instruction) {
  Progress &mine = progressOf(warp);
  if (mine.arrivals > mine.waits && cluster.launch.checksEnabled)
    warp.fault(Status::LaunchFailed, instruction, firstLane(warp.liveLanes()),
               "the thread arrives at the cluster barrier again without having "
               "waited");
  if (mine.arrivals > completedPhases)
    return;
  mine.waits = mine.arrivals++;
  if (instruction.modifiers.releases)
    warp.clocks.release(warp.liveLanes(), gathering);
  else
    warp.clocks.releaseRelaxed(gathering);
  countArrival();
}

void ClusterBarrier::wait(Warp &warp, const Instruction &instruction) {
  if (progressOf(warp).waits < completedPhases) {
    pass(warp);
    return;
  }
  waiting.push_back(&warp);
  warp.suspend(
      {Wait::ClusterBarrier, &instruction, firstLane(warp.liveLanes())});
}

void ClusterBarrier::pass(Warp &warp) {
  ++progressOf(warp).waits;
  warp.clocks.acquire(allLanes, completed);
}

void ClusterBarrier::noteExit(const Warp &warp) {
  --liveWarps;
  if (progressOf(warp).arrivals <= completedPhases && liveWarps != 0)
    countArrival();
}

void ClusterBarrier::countArrival() {
  if (--missingWarps != 0)
    return;
  ++completedPhases;
  missingWarps = liveWarps;
  cluster.spinWatch.noteWork();
  if (cluster.tracksOrder) {
    for (const Block &block : cluster.blocks) {
      gathering.raise(block.startAgent, 1);
      gathering.join(block.exitChecks.exited);
    }
    completed = gathering;
  }
  for (Warp *warp : waiting) {
    pass(*warp);
    warp->resume();
  }
  waiting.clear();
}

std::string ClusterBarrier::describeWait() const {
  return concat("the cluster barrier lacks ", missingWarps, " of its ",
                liveWarps, " warps");
}

} // namespace tilefuse::sim
