// Device memory. Its addresses are not host addresses, are never reused, and
// lie gigabytes apart, so a stray access on either side finds nothing.

#ifndef TILEFUSE_SIM_MACHINE_MEMORY_GLOBALMEMORY_H
#define TILEFUSE_SIM_MACHINE_MEMORY_GLOBALMEMORY_H

#include <cstdint>
#include <map>
#include <string>

namespace tilefuse::sim {

inline constexpr uint64_t allocationAlignment = 256;
/// Above every host pointer.
inline constexpr uint64_t firstDeviceAddress = uint64_t{1} << 48;

/// A range of addresses and the host bytes behind it.
struct Region {
  uint64_t address = 0;
  uint64_t size = 0;
  uint8_t *host = nullptr;

  bool contains(uint64_t first, uint64_t bytes) const {
    return bytes <= size && first - address <= size - bytes;
  }
  uint8_t *hostAt(uint64_t at) const { return host + (at - address); }
};

class GlobalMemory {
public:
  GlobalMemory() = default;
  GlobalMemory(const GlobalMemory &) = delete;
  GlobalMemory &operator=(const GlobalMemory &) = delete;
  ~GlobalMemory();

  /// Returns poisoned memory, which costs the host nothing until it is written.
  Region allocate(uint64_t size);
  /// Returns pinned memory, which has one address on the host and the device.
  Region allocatePinned(uint64_t size);
  /// Frees the allocation that starts at `address`.
  void release(uint64_t address);

  /// The allocation that holds all of these bytes, or null.
  const Region *find(uint64_t address, uint64_t size) const;
  /// Says where `address` lies relative to the nearest allocation.
  std::string describe(uint64_t address) const;
  uint64_t deviceBytesInUse() const { return deviceBytes; }

private:
  uint8_t *mapPoison(uint64_t size);

  std::map<uint64_t, Region> regions;
  uint64_t nextAddress = firstDeviceAddress;
  uint64_t deviceBytes = 0;
  int poisonFile = -1;
};

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_MACHINE_MEMORY_GLOBALMEMORY_H
