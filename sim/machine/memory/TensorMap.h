// What the 128 opaque bytes of a CUtensorMap hold. The layout is the
// simulator's own, so only a map that its driver encoded is valid.

#ifndef TILEFUSE_SIM_MACHINE_MEMORY_TENSORMAP_H
#define TILEFUSE_SIM_MACHINE_MEMORY_TENSORMAP_H

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace tilefuse::sim {

inline constexpr unsigned maxTensorRank = 5;
inline constexpr unsigned tensorMapBytes = 128;
inline constexpr unsigned tensorMapAlignment = 64;

/// In the order of CUtensorMapDataType.
enum class TensorElement : uint8_t {
  U8,
  U16,
  U32,
  S32,
  U64,
  S64,
  F16,
  F32,
  F64,
  BF16,
  F32Ftz,
  TF32,
  TF32Ftz,
};

constexpr unsigned bytesOf(TensorElement element) {
  constexpr std::array<unsigned, 13> sizes{1, 2, 4, 4, 8, 8, 2,
                                           4, 8, 2, 4, 4, 4};
  return sizes[static_cast<size_t>(element)];
}

constexpr bool isFloat(TensorElement element) {
  return element >= TensorElement::F16;
}

/// In the order of CUtensorMapSwizzle.
enum class Swizzle : uint8_t { None, Bytes32, Bytes64, Bytes128 };

/// The width of the rows whose 16-byte chunks a swizzle permutes.
constexpr unsigned spanOf(Swizzle swizzle) {
  return 16U << static_cast<unsigned>(swizzle);
}

constexpr std::string_view nameOf(Swizzle swizzle) {
  constexpr std::array<std::string_view, 4> names{"none", "32B", "64B", "128B"};
  return names[static_cast<size_t>(swizzle)];
}

/// Where the byte that would lie at shared address `address` really is.
constexpr uint32_t applySwizzle(Swizzle swizzle, uint32_t address) {
  return address ^ (address >> 3 & (spanOf(swizzle) - 16));
}

/// A tiled-mode map. Every array starts with the innermost dimension.
struct TensorMap {
  static constexpr uint32_t expectedTag = 0x70616d54;

  uint64_t address = 0;
  std::array<uint64_t, maxTensorRank> extents{};
  /// The byte strides of dimensions 1 and up.
  std::array<uint64_t, maxTensorRank - 1> strides{};
  std::array<uint16_t, maxTensorRank> box{};
  std::array<uint8_t, maxTensorRank> elementStrides{};
  uint8_t rank = 0;
  TensorElement element = TensorElement::U8;
  Swizzle swizzle = Swizzle::None;
  /// 0, 16 or 32.
  uint8_t interleaveBytes = 0;
  bool fillsWithNaN = false;
  uint32_t tag = expectedTag;

  /// Writes `tensorMapBytes` bytes.
  void encode(void *bytes) const {
    std::memset(bytes, 0, tensorMapBytes);
    std::memcpy(bytes, this, sizeof(TensorMap));
  }

  /// Nothing, if `encode` did not write these bytes.
  static std::optional<TensorMap> decode(const void *bytes) {
    TensorMap map;
    std::memcpy(&map, bytes, sizeof(TensorMap));
    if (map.tag != expectedTag || map.rank == 0 || map.rank > maxTensorRank ||
        map.element > TensorElement::TF32Ftz || map.swizzle > Swizzle::Bytes128)
      return std::nullopt;
    return map;
  }
};

static_assert(sizeof(TensorMap) <= tensorMapBytes);

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_MACHINE_MEMORY_TENSORMAP_H
