// Bulk asynchronous copies, plain and tensor. One side is a run of shared
// memory, perhaps swizzled; the other is a list of pieces of host memory.

#ifndef TILEFUSE_SIM_MACHINE_MEMORY_BULKCOPIES_H
#define TILEFUSE_SIM_MACHINE_MEMORY_BULKCOPIES_H

#include "machine/memory/TensorMap.h"
#include "machine/sync/Mbarriers.h"

#include <deque>

namespace tilefuse::sim {

struct BulkCopy {
  struct Piece {
    uint8_t *host;
    /// Where it lies in the run, before swizzling.
    uint32_t offset;
    uint32_t bytes;
  };

  /// The address of each 16 bytes of a run that starts at `address`.
  std::vector<uint32_t> chunksAt(uint32_t address) const;

  Site site;
  uint32_t bytes = 0;
  Swizzle swizzle = Swizzle::None;
  std::vector<Piece> pieces;
  /// A load repeats this wherever no piece lies.
  uint64_t fill = 0;
  bool roundsToTF32 = false;
  /// Set for a store that combines its bytes with those already there.
  void (*reduce)(const Modifiers &, uint8_t *into, const uint8_t *from,
                 uint32_t bytes) = nullptr;
  Modifiers reduction;
};

/// Starts copying into `destination`. The end is signalled on `barrier`.
void startBulkLoad(const std::shared_ptr<const BulkCopy> &copy,
                   SharedRange destination, Mbarrier &barrier);

/// A cluster's copies from shared to global memory, and their bulk groups.
class BulkStores {
public:
  void reset() { threads.clear(); }
  void start(BulkCopy copy, SharedRange source);
  void commit(const Warp &warp, LaneMask lanes);
  /// Waits for all but the newest `keptGroups` groups to finish, or only to
  /// have read their source.
  void wait(Warp &warp, LaneMask lanes, uint32_t keptGroups, bool onlyForReads);
  void finishAll();

private:
  struct Store {
    void read();
    void write() const;

    BulkCopy copy;
    SharedRange source;
    uint32_t group = 0;
    /// Empty until the source has been read.
    std::vector<uint8_t> data;
  };

  /// A thread that has started a store.
  struct Thread {
    /// Its time is the number of a group, from 1.
    Agent agent = 0;
    uint32_t commits = 0;
    std::deque<Store> stores;
  };

  template <typename Visit>
  void forEachThread(const Warp &warp, LaneMask lanes, Visit visit);

  std::map<Agent, Thread> threads;
};

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_MACHINE_MEMORY_BULKCOPIES_H
