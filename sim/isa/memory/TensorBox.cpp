// Walks the rows of a box and clips each to its tensor.

#include "isa/memory/TensorBox.h"

#include "machine/Cluster.h"

#include <algorithm>

namespace tilefuse::sim {

using Coordinates = std::array<int64_t, maxTensorRank>;

static const uint8_t *locateTensorMap(const Site &site, uint64_t address) {
  const Launch &launch = site.warp->block.launch;
  Space space = spaceOfGenericAddress(address);
  if (space == Space::Global)
    return resolveGlobalRange(site, address, tensorMapBytes,
                              tensorMapAlignment);
  if (space != Space::Param && space != Space::Const)
    site.fault(Status::InvalidAddressSpace,
               concat("a tensor map cannot be in ", nameOf(space), " memory"));
  const Region &region =
      space == Space::Param ? launch.parameters : launch.constants;
  address -= windowOf(space);
  if (!region.contains(address, tensorMapBytes))
    site.fault(Status::IllegalAddress,
               concat("the tensor map is out of bounds of ", nameOf(space),
                      " memory"));
  if (address % tensorMapAlignment != 0)
    site.fault(Status::MisalignedAddress,
               concat("the tensor map is misaligned: it needs a multiple of ",
                      tensorMapAlignment));
  return region.hostAt(address);
}

/// The driver checks the maps that it encodes, but a kernel can edit them.
static bool isWellFormed(const TensorMap &map) {
  for (unsigned axis = 0; axis < map.rank; ++axis)
    if (map.box[axis] - 1U >= 256 || map.elementStrides[axis] - 1U >= 8 ||
        map.extents[axis] - 1 >= uint64_t{1} << 32 ||
        (axis != 0 &&
         (map.strides[axis - 1] % 16 != 0 || map.strides[axis - 1] >> 40 != 0)))
      return false;
  return map.address % 16 == 0 && map.box[0] * bytesOf(map.element) % 16 == 0;
}

TensorMap loadTensorMap(const Site &site, uint64_t address) {
  std::optional<TensorMap> map =
      TensorMap::decode(locateTensorMap(site, address));
  if (map && map->interleaveBytes != 0)
    site.fault(Status::NotSupported,
               "interleaved tensor maps are not simulated");
  if (!map || !isWellFormed(*map))
    site.fault(Status::IllegalInstruction,
               concat("there is no valid tensor map at ", Hex{address}));
  if (map->swizzle != Swizzle::None &&
      map->box[0] * bytesOf(map->element) != spanOf(map->swizzle))
    site.fault(Status::NotSupported, "the manual gives no layout for a box "
                                     "that is not as wide as its swizzle");
  return *map;
}

static Coordinates readStart(const Site &site, const TensorMap &map,
                             std::span<const Operand> operands, bool isStore) {
  if (operands.size() != map.rank)
    site.fault(Status::IllegalInstruction,
               concat("the tensor map has rank ", map.rank));
  Coordinates start{};
  for (unsigned axis = 0; axis < map.rank; ++axis) {
    start[axis] = site.warp->read<int32_t>(operands[axis])[site.lane];
    if (isStore && start[axis] < 0)
      site.fault(
          Status::IllegalInstruction,
          concat("a tensor store cannot start at coordinate ", start[axis]));
  }
  if (start[0] * bytesOf(map.element) % 16 != 0)
    site.fault(Status::MisalignedAddress,
               concat("a box that starts at element ", start[0],
                      " is misaligned: it needs a multiple of 16 bytes"));
  return start;
}

static void noteForm(const Site &site, const TensorMap &map, bool rounds,
                     bool isStore) {
  bool hasSteps =
      std::any_of(&map.elementStrides[1], map.elementStrides.data() + map.rank,
                  [](uint8_t step) { return step != 1; });
  bool fillsWithNaN = map.fillsWithNaN && !isStore;
  uint32_t variant =
      spanOf(map.swizzle) | hasSteps | fillsWithNaN << 1 | rounds << 2;
  site.warp->block.cluster.profile.noteVariant(*site.instruction, variant, [&] {
    return concat(" swizzle=", nameOf(map.swizzle),
                  hasSteps ? " element-strides" : "",
                  fillsWithNaN ? " nan-fill" : "", rounds ? " tf32" : "");
  });
}

BulkCopy describeBox(const Site &site, const TensorMap &map,
                     std::span<const Operand> coordinates, bool isStore,
                     uint64_t &sectors) {
  const Coordinates start = readStart(site, map, coordinates, isStore);
  const uint32_t elementBytes = bytesOf(map.element);
  const uint32_t rowBytes = map.box[0] * elementBytes;
  Coordinates counts{};
  uint64_t rows = 1;
  for (unsigned axis = 1; axis < map.rank; ++axis) {
    counts[axis] = alignUp(map.box[axis], map.elementStrides[axis]) /
                   map.elementStrides[axis];
    rows *= counts[axis];
  }
  if (rows * rowBytes > site.warp->block.shared.size)
    site.fault(Status::IllegalAddress,
               concat("a box of ", rows * rowBytes,
                      " bytes is out of bounds of shared memory"));

  BulkCopy copy;
  copy.site = site;
  copy.bytes = rows * rowBytes;
  copy.swizzle = map.swizzle;
  copy.fill = map.fillsWithNaN ? uint64_t{poisonWord} << 32 | poisonWord : 0;
  copy.roundsToTF32 = !isStore && map.element >= TensorElement::TF32;
  noteForm(site, map, copy.roundsToTF32, isStore);

  const int64_t first = std::max<int64_t>(start[0], 0);
  const int64_t end = std::min<int64_t>(start[0] + map.box[0], map.extents[0]);
  copy.pieces.reserve(rows);
  Coordinates within{};
  for (uint32_t row = 0; row < rows && first < end; ++row) {
    uint64_t address = map.address + first * elementBytes;
    bool isInside = true;
    for (unsigned axis = 1; axis < map.rank; ++axis) {
      uint64_t coordinate =
          start[axis] + within[axis] * map.elementStrides[axis];
      isInside &= coordinate < map.extents[axis];
      address += coordinate * map.strides[axis - 1];
    }
    if (isInside) {
      uint32_t bytes = (end - first) * elementBytes;
      uint32_t offset = row * rowBytes + (first - start[0]) * elementBytes;
      copy.pieces.push_back(
          {resolveGlobalRange(site, address, bytes, 1), offset, bytes});
      sectors += sectorsIn(address, bytes);
    }
    for (unsigned axis = 1; axis < map.rank && ++within[axis] == counts[axis];
         ++axis)
      within[axis] = 0;
  }
  return copy;
}

} // namespace tilefuse::sim
