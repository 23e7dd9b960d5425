// The manual's canonical layouts, in bytes.

#include "isa/matrix/MatrixDescriptor.h"

#include "machine/Block.h"

#include <algorithm>

namespace tilefuse::sim {

static uint32_t byteField(uint64_t bits, unsigned first) {
  return (bits >> first & 0x3fff) << 4;
}

MatrixDescriptor::MatrixDescriptor(uint64_t bits, bool isMNMajor)
    : start(byteField(bits, 0)), leadingOffset(byteField(bits, 16)),
      strideOffset(byteField(bits, 32)), baseOffset(bits >> 49 & 7),
      swizzle(static_cast<Swizzle>(-(bits >> 62) & 3)), isMNMajor(isMNMajor) {}

/// Returns the lowest and the highest address.
TILEFUSE_SIM_INLINE static std::pair<uint32_t, uint32_t>
listChunks(const MatrixDescriptor &matrix, unsigned firstRow, unsigned rows,
           uint32_t *__restrict chunks) {
  const uint32_t span = spanOf(matrix.swizzle);
  const bool isSwizzled = matrix.swizzle != Swizzle::None;
  // A swizzled MN-major atom is several chunks wide, and the two offsets swap.
  const bool hasWideAtoms = isSwizzled && matrix.isMNMajor;
  const uint32_t halfStep = !isSwizzled    ? matrix.leadingOffset
                            : hasWideAtoms ? matrix.strideOffset
                                           : 16;
  const uint32_t atomStep =
      hasWideAtoms ? matrix.leadingOffset : matrix.strideOffset;
  const unsigned atomShift =
      hasWideAtoms ? static_cast<unsigned>(matrix.swizzle) : 0;
  const uint32_t patternStart = matrix.baseOffset << 7;

  for (unsigned group = 0; group < rows / 8; ++group) {
    uint32_t index = firstRow / 8 + group;
    uint32_t origin = matrix.start + (index >> atomShift) * atomStep +
                      (index & ((1U << atomShift) - 1)) * 16;
    for (uint32_t chunk = 0; chunk < 16; ++chunk) {
      uint32_t address = origin + chunk / 8 * halfStep + chunk % 8 * span;
      chunks[16 * group + chunk] =
          address ^ ((address - patternStart) >> 3 & (span - 16));
    }
  }
  uint32_t lowest = UINT32_MAX;
  uint32_t highest = 0;
  for (size_t index = 0; index < 2 * size_t{rows}; ++index) {
    lowest = std::min(lowest, chunks[index]);
    highest = std::max(highest, chunks[index]);
  }
  return {lowest, highest};
}

void MatrixDescriptor::locate(const Site &site, unsigned firstRow,
                              unsigned rows, uint32_t *chunks) const {
  auto [lowest, highest] = forHost<listChunks>()(*this, firstRow, rows, chunks);
  resolveSharedRange(site, lowest, 16, 16);
  resolveSharedRange(site, highest, 16, 16);
}

bool MatrixDescriptor::usesLeadingOffset(unsigned rows) const {
  return swizzle == Swizzle::None || (isMNMajor && 2 * rows > spanOf(swizzle));
}

uint32_t MatrixDescriptor::variant(unsigned rows) const {
  return spanOf(swizzle) | usesLeadingOffset(rows) | (baseOffset != 0) << 1;
}

std::string MatrixDescriptor::describe(unsigned rows) const {
  return concat(isMNMajor ? "MN" : "K", "-major,swizzle=", nameOf(swizzle),
                usesLeadingOffset(rows) ? ",leading-offset" : "",
                baseOffset != 0 ? ",base-offset" : "");
}

} // namespace tilefuse::sim
