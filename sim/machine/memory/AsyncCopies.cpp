// Commit groups, and the landing of asynchronous copies.

#include "machine/memory/AsyncCopies.h"

#include <cstring>

namespace tilefuse::sim {

constexpr size_t maxLandedCopies = 256;

template <size_t Size>
static void landLanes(const AsyncCopy &copy, LaneMask lanes) {
  for (unsigned lane : LanesOf{lanes}) {
    uint8_t *destination = copy.destinations[lane];
    uint32_t sourceSize = copy.sourceSizes[lane];
    if (sourceSize == Size) {
      std::memcpy(destination, copy.sources[lane], Size);
      continue;
    }
    if (sourceSize != 0)
      std::memcpy(destination, copy.sources[lane], sourceSize);
    std::memset(destination + sourceSize, 0, Size - sourceSize);
  }
}

void AsyncCopy::land(LaneMask due) {
  due &= unlanded;
  unlanded &= ~due;
  if (size == 16)
    landLanes<16>(*this, due);
  else if (size == 8)
    landLanes<8>(*this, due);
  else
    landLanes<4>(*this, due);
}

void AsyncCopies::reset() {
  issueCount = 0;
  unused.insert(unused.end(), pending.begin(), pending.end());
  pending.clear();
  commitCounts = {};
}

AsyncCopy &AsyncCopies::issue(LaneMask lanes, uint32_t size) {
  if (unused.empty()) {
    unused.push_back(slots.size());
    slots.emplace_back();
  }
  pending.push_back(unused.back());
  unused.pop_back();
  AsyncCopy &copy = slots[pending.back()];
  copy.groups = commitCounts;
  copy.lanes = copy.unlanded = lanes;
  copy.number = ++issueCount;
  copy.size = size;
  return copy;
}

void AsyncCopies::commit(LaneMask lanes) {
  for (unsigned lane = 0; lane < warpSize; ++lane)
    commitCounts[lane] += (lanes & laneBits[lane]) != 0;
}

void AsyncCopies::wait(LaneMask lanes, uint32_t keptGroups,
                       PerLane<uint32_t> &done) {
  size_t stillPending = 0;
  for (uint32_t slot : pending) {
    AsyncCopy &copy = slots[slot];
    LaneMask due = 0;
    for (unsigned lane = 0; lane < warpSize; ++lane)
      due |= laneBits[lane] &
             -LaneMask{commitCounts[lane] - copy.groups[lane] > keptGroups};
    due &= lanes & copy.lanes;

    copy.land(due);
    for (unsigned lane : LanesOf{due})
      done[lane] = copy.number;
    copy.lanes &= ~due;
    if (copy.lanes == 0)
      unused.push_back(slot);
    else
      pending[stillPending++] = slot;
  }
  pending.resize(stillPending);
}

void AsyncCopies::landThrough(LaneMask lanes, uint32_t last) {
  for (uint32_t slot : pending)
    if (slots[slot].number <= last)
      slots[slot].land(lanes);
  // A kernel that only ever waits on mbarriers must not pile up landed copies.
  // A later wait_group that covers a newer copy covers these too.
  size_t dropped = 0;
  while (pending.size() - dropped > maxLandedCopies &&
         slots[pending[dropped]].unlanded == 0)
    unused.push_back(pending[dropped++]);
  pending.erase(pending.begin(), pending.begin() + dropped);
}

} // namespace tilefuse::sim
