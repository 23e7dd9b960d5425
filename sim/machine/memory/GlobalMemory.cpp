// Allocation and look-up of device memory. A large allocation is one small file
// of poison mapped many times over, copy-on-write.

#include "machine/memory/GlobalMemory.h"

#include "machine/Lanes.h"
#include "ptx/Types.h"
#include "support/Error.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include <sys/mman.h>
#include <unistd.h>

namespace tilefuse::sim {

constexpr uint64_t poisonFileBytes = uint64_t{4} << 20;
constexpr uint64_t fourGiB = uint64_t{1} << 32;

static bool isMapped(uint64_t size) { return size > poisonFileBytes; }

static bool isPinned(const Region &region) {
  return region.address == reinterpret_cast<uint64_t>(region.host);
}

static void freeHostBytes(const Region &region) {
  if (isMapped(region.size))
    munmap(region.host, alignUp(region.size, poisonFileBytes));
  else
    std::free(region.host);
}

static int createPoisonFile() {
  int file = memfd_create("tilefuse-sim-poison", MFD_CLOEXEC);
  std::vector<uint32_t> words(poisonFileBytes / 4, poisonWord);
  if (file >= 0 && write(file, words.data(), poisonFileBytes) !=
                       static_cast<ssize_t>(poisonFileBytes)) {
    close(file);
    return -1;
  }
  return file;
}

GlobalMemory::~GlobalMemory() {
  for (const auto &[address, region] : regions)
    freeHostBytes(region);
  if (poisonFile >= 0)
    close(poisonFile);
}

uint8_t *GlobalMemory::mapPoison(uint64_t size) {
  if (size > uint64_t{1} << 46)
    fail(Status::OutOfMemory, "cannot allocate ", size, " bytes");
  if (!isMapped(size)) {
    uint64_t padded = alignUp(size, allocationAlignment);
    void *bytes = std::aligned_alloc(allocationAlignment, padded);
    if (!bytes)
      fail(Status::OutOfMemory, "the host cannot allocate ", size, " bytes");
    std::fill_n(static_cast<uint32_t *>(bytes), padded / 4, poisonWord);
    return static_cast<uint8_t *>(bytes);
  }

  if (poisonFile < 0)
    poisonFile = createPoisonFile();
  uint64_t padded = alignUp(size, poisonFileBytes);
  constexpr int flags = MAP_PRIVATE | MAP_NORESERVE;
  void *range = mmap(nullptr, padded, PROT_NONE, flags | MAP_ANONYMOUS, -1, 0);
  if (range == MAP_FAILED)
    fail(Status::OutOfMemory, "the host cannot reserve ", size, " bytes");
  auto *bytes = static_cast<uint8_t *>(range);
  for (uint64_t offset = 0; offset < padded; offset += poisonFileBytes) {
    if (mmap(bytes + offset, poisonFileBytes, PROT_READ | PROT_WRITE,
             flags | MAP_FIXED, poisonFile, 0) == MAP_FAILED) {
      munmap(range, padded);
      fail(Status::OutOfMemory, "the host cannot map ", size, " bytes");
    }
  }
  return bytes;
}

Region GlobalMemory::allocate(uint64_t size) {
  // Starting just below a multiple of 4 GiB gives no more alignment than the
  // driver promises, and exposes address arithmetic that drops a carry.
  Region region{nextAddress + fourGiB - allocationAlignment, size,
                mapPoison(size)};
  nextAddress += alignUp(size, fourGiB) + 4 * fourGiB;
  deviceBytes += size;
  return regions[region.address] = region;
}

Region GlobalMemory::allocatePinned(uint64_t size) {
  uint8_t *host = mapPoison(size);
  Region region{reinterpret_cast<uint64_t>(host), size, host};
  return regions[region.address] = region;
}

void GlobalMemory::release(uint64_t address) {
  const Region &region = regions.at(address);
  if (!isPinned(region))
    deviceBytes -= region.size;
  freeHostBytes(region);
  regions.erase(address);
}

const Region *GlobalMemory::find(uint64_t address, uint64_t size) const {
  auto above = regions.upper_bound(address);
  if (above == regions.begin())
    return nullptr;
  const Region &region = std::prev(above)->second;
  return region.contains(address, size) ? &region : nullptr;
}

std::string GlobalMemory::describe(uint64_t address) const {
  for (const auto &[start, region] : regions)
    if (address - start + fourGiB < region.size + 2 * fourGiB)
      if (!isPinned(region) || region.contains(address, 0))
        return concat("at offset ", static_cast<int64_t>(address - start),
                      " of an allocation of ", region.size, " bytes");
  return "near no live allocation";
}

} // namespace tilefuse::sim
