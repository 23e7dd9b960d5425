// Moves the data of bulk copies, as late or as early as the cluster chooses.

#include "machine/memory/BulkCopies.h"

#include "machine/Cluster.h"

namespace tilefuse::sim {

constexpr uint32_t chunkBytes = 16;
/// Bounds the memory held for stores whose writes nobody waits for.
constexpr size_t maxUnwrittenStores = 64;

std::vector<uint32_t> BulkCopy::chunksAt(uint32_t address) const {
  std::vector<uint32_t> chunks(bytes / chunkBytes);
  for (uint32_t index = 0; index < chunks.size(); ++index)
    chunks[index] = applySwizzle(swizzle, address + index * chunkBytes);
  return chunks;
}

static void roundToTF32(std::span<uint32_t> words) {
  for (uint32_t &word : words)
    if ((word & 0x7f800000) != 0x7f800000)
      word = (word + 0xfff + (word >> 13 & 1)) & ~0x1fffU;
}

static void land(const BulkCopy &copy, const Region &shared,
                 std::span<const uint32_t> chunks) {
  std::vector<uint64_t> words(copy.bytes / sizeof(uint64_t), copy.fill);
  auto *data = reinterpret_cast<uint8_t *>(words.data());
  for (const BulkCopy::Piece &piece : copy.pieces)
    std::memcpy(data + piece.offset, piece.host, piece.bytes);
  if (copy.roundsToTF32)
    roundToTF32(
        {reinterpret_cast<uint32_t *>(data), copy.bytes / sizeof(uint32_t)});
  for (size_t index = 0; index < chunks.size(); ++index)
    std::memcpy(shared.hostAt(chunks[index]), data + index * chunkBytes,
                chunkBytes);
}

void startBulkLoad(const std::shared_ptr<const BulkCopy> &copy,
                   SharedRange destination, Mbarrier &barrier) {
  Block &block = *destination.block;
  if (&barrier.block != &block)
    copy->site.fault(
        Status::IllegalInstruction,
        "the mbarrier is not in the block that the copy writes to");
  std::vector<uint32_t> chunks = copy->chunksAt(destination.address);
  if (block.shadow) {
    block.shadow->touchChunks(copy->site, Touch::BulkWrite, chunks, {0, never});
    block.exitChecks.owe(ExitChecks::Debt::BulkWrite, copy->site,
                         barrier.phaseEnd());
  }
  block.cluster.schedule(
      barrier, [copy, chunks = std::move(chunks), &block, &barrier] {
        land(*copy, block.shared, chunks);
        if (block.shadow) {
          block.shadow->finishWrite(chunks, barrier.phaseEnd());
          block.exitChecks.owe(ExitChecks::Debt::BulkWrite, copy->site,
                               barrier.phaseEnd());
          if (block.hasExited())
            block.exitChecks.checkDebts(block);
        }
        barrier.addTransactions(copy->site, -int64_t{copy->bytes});
      });
}

void BulkStores::Store::read() {
  if (!data.empty())
    return;
  data.resize(copy.bytes);
  for (uint32_t offset = 0; offset < copy.bytes; offset += chunkBytes)
    std::memcpy(&data[offset],
                source.block->shared.hostAt(
                    applySwizzle(copy.swizzle, source.address + offset)),
                chunkBytes);
}

void BulkStores::Store::write() const {
  if (copy.reduce)
    source.block->cluster.takeGlobalTurn();
  for (const BulkCopy::Piece &piece : copy.pieces) {
    if (copy.reduce)
      copy.reduce(copy.reduction, piece.host, &data[piece.offset], piece.bytes);
    else
      std::memcpy(piece.host, &data[piece.offset], piece.bytes);
  }
}

void BulkStores::start(BulkCopy copy, SharedRange source) {
  Block &block = *source.block;
  auto [entry, isNew] =
      threads.try_emplace(copy.site.warp->clocks.firstThread + copy.site.lane);
  Thread &thread = entry->second;
  if (isNew)
    thread.agent = block.cluster.agents.add();
  Stamp end{thread.agent, thread.commits + 1};
  if (block.shadow) {
    block.shadow->touchChunks(copy.site, Touch::BulkRead,
                              copy.chunksAt(source.address), end);
    block.exitChecks.owe(ExitChecks::Debt::BulkRead, copy.site, end);
  }
  Store store{std::move(copy), source, end.time, {}};
  if (thread.stores.empty() && block.cluster.completesEarly()) {
    store.read();
    store.write();
  } else {
    thread.stores.push_back(std::move(store));
  }
}

template <typename Visit>
void BulkStores::forEachThread(const Warp &warp, LaneMask lanes, Visit visit) {
  const Agent first = warp.clocks.firstThread;
  for (auto entry = threads.lower_bound(first);
       entry != threads.end() && entry->first < first + warpSize; ++entry)
    if (lanes & laneBits[entry->first - first])
      visit(entry->second, laneBits[entry->first - first]);
}

void BulkStores::commit(const Warp &warp, LaneMask lanes) {
  forEachThread(warp, lanes,
                [](Thread &thread, LaneMask) { ++thread.commits; });
}

void BulkStores::wait(Warp &warp, LaneMask lanes, uint32_t keptGroups,
                      bool onlyForReads) {
  forEachThread(warp, lanes, [&](Thread &thread, LaneMask lane) {
    if (thread.commits <= keptGroups)
      return;
    const uint32_t last = thread.commits - keptGroups;
    size_t covered = 0;
    for (;
         covered < thread.stores.size() && thread.stores[covered].group <= last;
         ++covered)
      thread.stores[covered].read();
    for (; covered > (onlyForReads ? maxUnwrittenStores : 0); --covered) {
      thread.stores.front().write();
      thread.stores.pop_front();
    }
    warp.clocks.learn(lane, thread.agent, last);
  });
}

void BulkStores::finishAll() {
  for (auto &[number, thread] : threads) {
    for (Store &store : thread.stores) {
      store.read();
      store.write();
    }
  }
}

} // namespace tilefuse::sim
