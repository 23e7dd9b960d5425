// The history of a block's shared memory, against which each access is checked.
//
// A cell holds the last write to some bytes and, for each reader, the last read
// since. A read must know of the write, and a write of all of them, by
// happens-before; the order in which the simulator ran them does not matter.
// A cell covers 16 bytes, and splits only while narrower accesses need it to.

#ifndef TILEFUSE_SIM_CHECKS_SHAREDSHADOW_H
#define TILEFUSE_SIM_CHECKS_SHAREDSHADOW_H

#include "checks/VectorClock.h"
#include "machine/memory/Memory.h"

#include <memory>
#include <unordered_map>

namespace tilefuse::sim {

/// The ways of touching shared memory that the rules tell apart.
enum class Touch : uint8_t {
  None,
  Load,
  Store,
  /// Volatile, relaxed and atomic accesses, which do not race with each other.
  StrongLoad,
  StrongStore,
  /// cp.async.
  CopyWrite,
  BulkWrite,
  BulkRead,
  MatrixRead,
  BarrierInit,
  // Only the rest may touch a valid mbarrier.
  BarrierUse,
  /// The start of a copy that will signal the mbarrier.
  BarrierSignal,
  BarrierInvalidate,
};

/// When an asynchronous access is over.
struct Stamp {
  Agent agent = 0;
  Time time = 0;
};

class SharedShadow {
public:
  explicit SharedShadow(const Region &memory);

  void reset();
  /// Checks and records an access by each lane.
  void touchLanes(const Access &access, Touch touch);
  /// Checks and records one asynchronous access to the 16-byte chunks at
  /// `addresses`, which lasts until `end`.
  void touchChunks(const Site &site, Touch touch,
                   std::span<const uint32_t> addresses, Stamp end);
  /// Sets the end of a bulk write, which was not known when it began.
  void finishWrite(std::span<const uint32_t> addresses, Stamp end);

private:
  struct Event {
    Time time = never;
    Agent agent = 0;
    uint32_t pc = 0;
    uint16_t thread = 0;
    Touch touch = Touch::None;
    /// In a cell: the bytes are an mbarrier, or have had a strong store.
    bool needsCare = false;
  };

  struct Cell {
    Event write;
    /// A bit for each reader with a valid entry. The last is for all the rest.
    uint64_t readers = 0;
  };

  struct Read {
    Time time;
    LaneMask lanes;
    uint32_t pc;
    /// How many wgmma instructions the warp had issued.
    uint32_t multipliesBefore;
  };

  /// One warp or asynchronous agent, touching memory in one way.
  struct Reader {
    /// A warp's is that of its first thread.
    Agent agent = 0;
    Agent warpgroup = 0;
    uint16_t firstThread = 0;
    Touch touch = Touch::None;
    /// One for each cell; left uninitialised, so that unused pages cost
    /// nothing.
    std::unique_ptr<Read[]> reads;
  };

  class Visit;

  static constexpr unsigned chunkLevel = 4;
  static constexpr unsigned lastReaderBit = 63;

  /// Cells of 2^`level` bytes take the indices from `span` >> `level`.
  uint32_t positionOf(uint64_t address) const {
    return span + (address - firstSharedAddress);
  }
  void split(uint32_t position, unsigned level);
  /// Forgets the cell's entries for all the readers that share the last bit.
  void clearOverflow(uint32_t index);
  unsigned findReader(const Warp &warp, Touch touch, Agent agent);
  template <typename Function>
  void forEachRead(uint32_t index, Function function);

  const Region memory;
  const uint32_t span;
  std::unique_ptr<std::byte[]> cellStorage;
  Cell *cells;
  /// For each chunk, the level of the cells that now describe it.
  std::vector<uint8_t> levels;
  std::vector<Reader> readers;
  std::unordered_map<uint64_t, unsigned> readerNumbers;
};

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_CHECKS_SHAREDSHADOW_H
