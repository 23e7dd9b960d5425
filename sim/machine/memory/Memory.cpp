// Bounds and alignment checks, and the memory counters.

#include "machine/memory/Memory.h"

#include "machine/Cluster.h"
#include "machine/memory/BankConflicts.h"

#include <algorithm>

namespace tilefuse::sim {

TILEFUSE_SIM_INLINE static void addOffset(const Warp &warp, Operand base,
                                          uint64_t offset,
                                          uint64_t *__restrict addresses) {
  if (base.isWide()) {
    const auto *bases = warp.read<uint64_t>(base);
    for (unsigned lane = 0; lane < warpSize; ++lane)
      addresses[lane] = bases[lane] + offset;
  } else {
    const auto *bases = warp.read<uint32_t>(base);
    for (unsigned lane = 0; lane < warpSize; ++lane)
      addresses[lane] = bases[lane] + static_cast<uint32_t>(offset);
  }
}

void Access::setAddresses(Operand base, uint64_t offset) {
  forHost<addOffset>()(warp, base, offset, addresses.data());
}

[[noreturn]] static void faultAt(const Access &access, unsigned lane,
                                 Status status, const std::string &problem) {
  std::string_view verb = "write";
  if (access.kind == AccessKind::Read)
    verb = "read";
  else if (access.kind == AccessKind::Atomic)
    verb = "atomic";
  access.warp.fault(status, access.instruction, lane,
                    concat(nameOf(access.space), " ", verb, " of ", access.size,
                           " bytes at ", Hex{access.addresses[lane]}, " is ",
                           problem));
}

static void checkAlignment(const Access &access, unsigned lane) {
  if (access.addresses[lane] % access.alignment != 0)
    faultAt(access, lane, Status::MisalignedAddress,
            concat("misaligned: it needs a multiple of ", access.alignment));
}

/// The fast path: succeeds if every lane is aligned and inside `region`.
TILEFUSE_SIM_INLINE static bool translate(const Access &access, Region region,
                                          uint8_t **__restrict pointers) {
  if (access.size > region.size)
    return false;
  const uint64_t lastOffset = region.size - access.size;
  const uint64_t lowBits = access.alignment - 1;
  const uint64_t lanes = access.lanes;
  const auto host = reinterpret_cast<uint64_t>(region.host);
  uint64_t problems = 0;
  for (uint64_t lane = 0; lane < warpSize; ++lane) {
    uint64_t address = access.addresses[lane];
    uint64_t offset = address - region.address;
    uint64_t outside = (offset | (lastOffset - offset)) >> 63;
    problems |= (outside | (address & lowBits)) & -(lanes >> lane & 1);
    // Integer arithmetic, because an idle lane's offset can be anything.
    pointers[lane] = std::bit_cast<uint8_t *>(host + offset);
  }
  return problems == 0;
}

static void resolveInRegion(const Access &access, const Region &region,
                            HostPointers &pointers) {
  if (forHost<translate>()(access, region, pointers.data()))
    return;
  for (unsigned lane : LanesOf{access.lanes}) {
    uint64_t address = access.addresses[lane];
    if (!region.contains(address, access.size))
      faultAt(access, lane, Status::IllegalAddress,
              concat("out of bounds, at offset ",
                     static_cast<int64_t>(address - region.address), " of ",
                     region.size, " bytes"));
    checkAlignment(access, lane);
  }
}

static unsigned countSectors(const Access &access) {
  PerLane<uint64_t> sectors;
  unsigned count = 0;
  uint64_t highest = 0;
  for (unsigned lane : LanesOf{access.lanes}) {
    uint64_t sector = access.addresses[lane] / sectorBytes;
    if (sector > highest ||
        (sector != highest &&
         std::count(sectors.data(), sectors.data() + count, sector) == 0))
      sectors[count++] = sector;
    highest = std::max(highest, sector);
  }
  return count;
}

static void orderGlobal(const Access &access, const HostPointers &pointers) {
  Cluster &cluster = access.warp.block.cluster;
  cluster.takeGlobalTurn();
  cluster.spinWatch.noteAccess(access, pointers);
  // A flag is a cache line, or a tile of atomic sums would take a clock each.
  if (cluster.tracksOrder)
    cluster.flags.synchronize(access, 0, 7);
}

static void resolveGlobal(const Access &access, HostPointers &pointers) {
  Block &block = access.warp.block;
  const GlobalMemory &memory = block.launch.memory;
  const Region *region =
      memory.find(access.addresses[firstLane(access.lanes)], access.size);
  if (!region || !forHost<translate>()(access, *region, pointers.data())) {
    for (unsigned lane : LanesOf{access.lanes}) {
      uint64_t address = access.addresses[lane];
      region = memory.find(address, access.size);
      if (!region)
        faultAt(access, lane, Status::IllegalAddress,
                "out of bounds, " + memory.describe(address));
      checkAlignment(access, lane);
      pointers[lane] = region->hostAt(address);
    }
  }

  uint64_t bytes = uint64_t{access.size} * std::popcount(access.lanes);
  if (access.kind != AccessKind::Write)
    block.counters.globalBytesRead += bytes;
  if (access.kind != AccessKind::Read)
    block.counters.globalBytesWritten += bytes;
  block.cluster.profile.at(access.instruction).globalSectors +=
      countSectors(access);
  if (access.instruction.modifiers.isOrdered)
    orderGlobal(access, pointers);
}

/// The block that a shared address lies in.
static Block &ownerOf(const Site &site, uint64_t address) {
  Block &own = site.warp->block;
  uint64_t rank = rankOf(address, own.rank);
  if (rank == own.rank || rank >= own.cluster.blocks.size())
    return own;
  Block &owner = own.cluster.blocks[rank];
  auto report = [&](Status status, std::string_view problem) {
    site.fault(status, concat("shared address ", Hex{address}, " is in block ",
                              toString(owner.coordinates()), ", ", problem));
  };
  const Modifiers &modifiers = site.instruction->modifiers;
  if (!modifiers.spansCluster)
    report(Status::IllegalAddress, "which only .shared::cluster can reach");
  if (owner.hasExited())
    report(Status::LaunchFailed, "which has exited");
  if (!(site.warp->clocks.lanesKnowing(owner.startAgent, 1) &
        laneBits[site.lane]))
    report(Status::LaunchFailed,
           "which may not have started: no cluster barrier comes first");
  return owner;
}

/// The address as `owner` would name it. One that names no block is left as it
/// is, to be found out of bounds.
static uint64_t localize(const Block &owner, uint64_t address) {
  return address >> rankShift == owner.rank + 1 ? withinBlock(address)
                                                : address;
}

static Touch touchOf(const Access &access) {
  bool isStrong = access.instruction.modifiers.isOrdered;
  if (access.kind == AccessKind::AsyncWrite)
    return Touch::CopyWrite;
  if (access.kind == AccessKind::Read)
    return isStrong ? Touch::StrongLoad : Touch::Load;
  return isStrong ? Touch::StrongStore : Touch::Store;
}

/// Counts and checks an access that has been found to lie in `owner`.
static void recordShared(const Access &access, const HostPointers &pointers,
                         Block &owner) {
  Cluster &cluster = owner.cluster;
  if (access.instruction.modifiers.isOrdered)
    cluster.spinWatch.noteAccess(access, pointers);
  cluster.profile.at(access.instruction).sharedBankConflicts +=
      countBankConflicts(access.addresses, access.lanes, access.size);
  if (!owner.shadow)
    return;
  owner.shadow->touchLanes(access, touchOf(access));
  const WarpClocks &clocks = access.warp.clocks;
  if (&owner != &access.warp.block)
    for (unsigned lane : LanesOf{access.lanes})
      owner.exitChecks.owe(ExitChecks::Debt::RemoteAccess,
                           {&access.warp, &access.instruction, lane},
                           {clocks.firstThread + lane, clocks.now});
  if (access.instruction.modifiers.isOrdered)
    cluster.flags.synchronize(
        access, windowOf(Space::Shared) + inBlock(0, owner.rank), 0);
}

static void resolveShared(const Access &access, HostPointers &pointers) {
  Block &block = access.warp.block;
  if (forHost<translate>()(access, block.shared, pointers.data())) {
    recordShared(access, pointers, block);
    return;
  }
  auto tagOf = [&](unsigned lane) {
    return access.addresses[lane] >> rankShift;
  };
  forEachGroup(access.lanes, tagOf, [&](uint64_t, LaneMask lanes) {
    unsigned leader = firstLane(lanes);
    Block &owner = ownerOf({&access.warp, &access.instruction, leader},
                           access.addresses[leader]);
    Access part = access;
    part.lanes = lanes;
    for (uint64_t &address : part.addresses)
      address = localize(owner, address);
    HostPointers partPointers;
    resolveInRegion(part, owner.shared, partPointers);
    for (unsigned lane : LanesOf{lanes})
      pointers[lane] = partPointers[lane];
    recordShared(part, pointers, owner);
  });
}

static void resolveLocal(const Access &access, HostPointers &pointers) {
  Warp &warp = access.warp;
  resolveInRegion(access, {0, warp.kernel.localBytes, nullptr}, pointers);
  for (unsigned lane : LanesOf{access.lanes})
    pointers[lane] = warp.localMemory(lane) + access.addresses[lane];
}

static bool isAllowed(AccessKind kind, Space space) {
  if (space == Space::Const || space == Space::Param)
    return kind == AccessKind::Read;
  return space != Space::Local || kind != AccessKind::Atomic;
}

/// Splits the lanes by the space that each points into.
static void resolveGeneric(const Access &access, HostPointers &pointers) {
  for (LaneMask remaining = access.lanes; remaining != 0;) {
    Access part = access;
    part.space = spaceOfGenericAddress(access.addresses[firstLane(remaining)]);
    part.lanes = 0;
    for (unsigned lane : LanesOf{remaining}) {
      if (spaceOfGenericAddress(access.addresses[lane]) == part.space)
        part.lanes |= laneBits[lane];
      part.addresses[lane] -= windowOf(part.space);
    }
    if (!isAllowed(part.kind, part.space))
      faultAt(part, firstLane(part.lanes), Status::InvalidAddressSpace,
              "not allowed in that space");
    HostPointers partPointers;
    resolveAccess(part, partPointers);
    for (unsigned lane : LanesOf{part.lanes})
      pointers[lane] = partPointers[lane];
    remaining &= ~part.lanes;
  }
}

void resolveAccess(const Access &access, HostPointers &pointers) {
  const Launch &launch = access.warp.block.launch;
  if (access.kind == AccessKind::Write && access.space != Space::Local)
    access.warp.block.cluster.spinWatch.noteWork();
  if (access.kind != AccessKind::Read && launch.checksEnabled)
    access.warp.lastStore = {&access.warp, &access.instruction,
                             firstLane(access.lanes)};
  switch (access.space) {
  case Space::Generic:
    resolveGeneric(access, pointers);
    break;
  case Space::Global:
    resolveGlobal(access, pointers);
    break;
  case Space::Shared:
    resolveShared(access, pointers);
    break;
  case Space::Local:
    resolveLocal(access, pointers);
    break;
  case Space::Const:
    resolveInRegion(access, launch.constants, pointers);
    break;
  case Space::Param:
    resolveInRegion(access, launch.parameters, pointers);
    break;
  }
}

static void checkRangeAlignment(const Site &site, Space space, uint64_t address,
                                uint64_t alignment) {
  if (address % alignment != 0)
    site.fault(Status::MisalignedAddress,
               concat(nameOf(space), " address ", Hex{address},
                      " is misaligned: it needs a multiple of ", alignment));
}

SharedRange resolveSharedRange(const Site &site, uint64_t address,
                               uint64_t bytes, uint64_t alignment) {
  Block &owner = ownerOf(site, address);
  address = localize(owner, address);
  if (!owner.shared.contains(address, bytes))
    site.fault(Status::IllegalAddress,
               concat("shared access of ", bytes, " bytes at ", Hex{address},
                      " is out of bounds, at offset ",
                      static_cast<int64_t>(address - firstSharedAddress),
                      " of ", owner.shared.size, " bytes"));
  checkRangeAlignment(site, Space::Shared, address, alignment);
  return {&owner, static_cast<uint32_t>(address)};
}

uint8_t *resolveGlobalRange(const Site &site, uint64_t address, uint64_t bytes,
                            uint64_t alignment) {
  const GlobalMemory &memory = site.warp->block.launch.memory;
  const Region *region = memory.find(address, bytes);
  if (!region)
    site.fault(Status::IllegalAddress,
               concat("global access of ", bytes, " bytes at ", Hex{address},
                      " is out of bounds, ", memory.describe(address)));
  checkRangeAlignment(site, Space::Global, address, alignment);
  return region->hostAt(address);
}

uint64_t sharedAddressOf(const Site &site, Operand base, uint64_t offset) {
  uint64_t address = site.warp->readLane(base, site.lane) + offset;
  if (site.instruction->modifiers.space != Space::Generic)
    return base.isWide() ? address : static_cast<uint32_t>(address);
  if (spaceOfGenericAddress(address) != Space::Shared)
    site.fault(
        Status::InvalidAddressSpace,
        concat("generic address ", Hex{address}, " is not in shared memory"));
  return address - windowOf(Space::Shared);
}

} // namespace tilefuse::sim
