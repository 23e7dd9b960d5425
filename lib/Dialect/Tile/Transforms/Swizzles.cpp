//===- Swizzles.cpp - How a ring lies in the banks ------------------------===//
//
// TMA fixes the swizzle of its rings, and a single line needs none. For any
// other ring, each axis, unit and shift is tried on the accesses that its users
// would make, and the one with the fewest passes through the banks wins.
//
//===----------------------------------------------------------------------===//

#include "Swizzles.h"

#include "tilefuse/Dialect/Tile/IR/Layouts.h"
#include "tilefuse/Target/Device.h"

#include <numeric>

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

/// The passes through the banks that a warp needs for all its uses of `ring`,
/// were that of `type`; or nothing if a copy could not keep its vectors whole.
static std::optional<int64_t> countAllWavefronts(Value ring, SharedType type) {
  int64_t total = 0;
  DenseMap<std::pair<Attribute, int>, int64_t> known;
  for (Operation *user : ring.getUsers()) {
    LayoutAttr layout;
    bool isTransposed = false;
    if (auto copy = dyn_cast<CopyOp>(user)) {
      layout = copy.getLayoutAttr();
      int64_t run = std::max(layout.getRun(0), layout.getRun(1));
      if (layout.getRun(type.getSwizzle().getAxis()) < run ||
          type.getSwizzle().getUnit() < run * type.getElementBytes())
        return std::nullopt;
    } else if (auto write = dyn_cast<WriteOp>(user)) {
      layout = getLayout(write.getValue().getType());
    } else if (auto read = dyn_cast<ReadOp>(user)) {
      layout = getLayout(read.getType());
      isTransposed = read.getTransposed();
    } else {
      continue;
    }
    auto [entry, isNew] =
        known.try_emplace({layout, isa<ReadOp>(user) + isTransposed});
    if (isNew) {
      auto read = dyn_cast<ReadOp>(user);
      SharedType used = type.orient(isTransposed);
      SmallVector<SharedAccess> accesses =
          read && read.getStretch()
              ? planStretchedReads(layout, used, read.getStretchFactors())
              : planSharedAccesses(layout, used, bool(read));
      // An instruction's issue costs about as much as one more pass.
      entry->second = int64_t(accesses.size()) *
                      (1 + countWavefronts(accesses.front(), used));
    }
    total += entry->second;
  }
  return total;
}

static SwizzleAttr findImposedSwizzle(AllocOp alloc) {
  SharedType ring = alloc.getType();
  for (Operation *user : alloc->getUsers()) {
    if (isa<CopyBoxOp, StoreBoxOp>(user))
      return getBoxSwizzle(ring,
                           user->getAttrOfType<MapAttr>("map").getValue());
    // A single line lies as it is.
    if (auto read = dyn_cast<ReadOp>(user); read && read.repeats()) {
      unsigned axis = ring.getShape().row == 1 ? 1 : 0;
      int64_t panel = std::gcd(ring.getSlotBytes(), vectorBytes);
      return SwizzleAttr::get(alloc.getContext(), axis, panel, panel, 0);
    }
  }
  return {};
}

LogicalResult tile::chooseSwizzle(AllocOp alloc) {
  constexpr int64_t widestPanel = 128, mostShift = 3;
  SharedType plain = alloc.getType(), best;
  MLIRContext *context = alloc.getContext();
  if (SwizzleAttr imposed = findImposedSwizzle(alloc)) {
    alloc.getResult().setType(SharedType::get(context, plain.getSlots(),
                                              plain.getShape(),
                                              plain.getElementType(), imposed));
    return success();
  }

  // Candidates that do not suit the ring's shape are simply passed over.
  // An empty diagnostic would not do: it converts to success.
  auto ignoreError = [&] {
    InFlightDiagnostic error = emitError(alloc.getLoc());
    error.abandon();
    return error;
  };
  int64_t fewest = 0;
  for (unsigned axis : {1, 0}) {
    int64_t panel =
        std::gcd(plain.getShape()[axis] * plain.getElementBytes(), widestPanel);
    for (int64_t shift = 0; shift <= mostShift; ++shift)
      for (int64_t unit = std::min(panel, vectorBytes); unit <= panel;
           unit *= 2) {
        auto type = SharedType::getChecked(
            ignoreError, context, plain.getSlots(), plain.getShape(),
            plain.getElementType(),
            SwizzleAttr::get(context, axis, panel, unit, shift));
        std::optional<int64_t> wavefronts =
            type ? countAllWavefronts(alloc, type) : std::nullopt;
        if (wavefronts && (!best || *wavefronts < fewest)) {
          best = type;
          fewest = *wavefronts;
        }
      }
  }
  if (!best)
    return alloc.emitOpError(
        "is filled by copies that run along different axes");
  alloc.getResult().setType(best);
  return success();
}
