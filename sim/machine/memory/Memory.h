// The one gate between instructions and memory. Every access of every state
// space is checked and counted here, which makes it the place to add further
// checks.

#ifndef TILEFUSE_SIM_MACHINE_MEMORY_MEMORY_H
#define TILEFUSE_SIM_MACHINE_MEMORY_MEMORY_H

#include "machine/Kernel.h"
#include "machine/memory/GlobalMemory.h"
#include "support/Error.h"

namespace tilefuse::sim {

class Block;

/// Shared memory does not start at 0, so a kernel that forgets its base faults.
inline constexpr uint64_t firstSharedAddress = 1024;

/// The top byte of a shared address is 0 for the thread's own block, or one
/// more than a block's rank in the cluster.
inline constexpr unsigned rankShift = 24;

constexpr uint64_t withinBlock(uint64_t address) {
  return address & ((1U << rankShift) - 1);
}

constexpr uint64_t inBlock(uint64_t address, uint64_t rank) {
  return (rank + 1) << rankShift | withinBlock(address);
}

constexpr uint64_t rankOf(uint64_t address, uint64_t ownRank) {
  return address >> rankShift == 0 ? ownRank : (address >> rankShift) - 1;
}

inline constexpr uint64_t sectorBytes = 32;

inline constexpr uint64_t windowBytes = uint64_t{1} << 32;

/// Where a state space appears among generic addresses.
constexpr uint64_t windowOf(Space space) {
  if (space == Space::Global || space == Space::Generic)
    return 0;
  return (uint64_t{0x7e} << 56) + static_cast<uint64_t>(space) * windowBytes;
}

constexpr Space spaceOfGenericAddress(uint64_t address) {
  for (Space space : {Space::Shared, Space::Local, Space::Const, Space::Param})
    if (address - windowOf(space) < windowBytes)
      return space;
  return Space::Global;
}

/// One thread at one instruction.
struct Site {
  [[noreturn]] void fault(Status status, const std::string &reason) const;

  Warp *warp = nullptr;
  const Instruction *instruction = nullptr;
  unsigned lane = 0;
};

enum class AccessKind : uint8_t { Read, Write, AsyncWrite, Atomic };

/// What one instruction of one warp asks of memory.
struct Access {
  Access(Warp &warp, const Instruction &instruction, Space space,
         AccessKind kind, LaneMask lanes, uint32_t size)
      : warp(warp), instruction(instruction), space(space), kind(kind),
        lanes(lanes), size(size), alignment(size) {}

  /// Sets each lane's address to its value of `base`, plus `offset`.
  void setAddresses(Operand base, uint64_t offset);

  Warp &warp;
  const Instruction &instruction;
  Space space;
  AccessKind kind;
  LaneMask lanes;
  /// Bytes for each lane.
  uint32_t size;
  uint32_t alignment;
  /// For a store, fetches the `size` bytes that a lane is about to write.
  void (*valueOf)(const Access &, unsigned lane, uint8_t *bytes) = nullptr;
  PerLane<uint64_t> addresses;
};

using HostPointers = PerLane<uint8_t *>;

/// Finds the host bytes behind the access, or faults. Pointers of lanes outside
/// the access are left unspecified.
void resolveAccess(const Access &access, HostPointers &pointers);

struct SharedRange {
  Block *block = nullptr;
  /// As that block's own threads would name it.
  uint32_t address = 0;
};

// These check a run of bytes that one thread names. They count nothing.
SharedRange resolveSharedRange(const Site &site, uint64_t address,
                               uint64_t bytes, uint64_t alignment);
uint8_t *resolveGlobalRange(const Site &site, uint64_t address, uint64_t bytes,
                            uint64_t alignment);

/// The shared address that a lane's address operand holds, whether the
/// instruction's space is shared or generic.
uint64_t sharedAddressOf(const Site &site, Operand base, uint64_t offset);

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_MACHINE_MEMORY_MEMORY_H
