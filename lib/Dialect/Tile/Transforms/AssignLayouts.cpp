//===- AssignLayouts.cpp - Layouts and swizzles ---------------------------===//
//
// Tiles that must share a layout form a class. Each class takes its layout from
// the first of these that it meets: a dot's result, a dot's operand, a store, a
// load. A use that needs another layout converts through shared memory.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tilefuse/Dialect/Tile/IR/Layouts.h"
#include "tilefuse/Dialect/Tile/Transforms/Passes.h"
#include "tilefuse/Target/Device.h"
#include "llvm/ADT/EquivalenceClasses.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

static int64_t getElementBytes(Type element) {
  return llvm::divideCeil(element.getIntOrFloatBitWidth(), 8);
}

static RankedTensorType getTileType(Value tile) {
  return cast<RankedTensorType>(tile.getType());
}

/// The axis along which an access runs through memory, if any.
static std::optional<unsigned> getMemoryAxis(const IndexMap &map) {
  for (unsigned axis : {1, 0})
    if (map.isConsecutiveAlong(axis))
      return axis;
  return std::nullopt;
}

/// Whether an access moves a tile's worth of memory, unlike a broadcast.
static bool fillsTile(const IndexMap &map) {
  return (map.value.uses(0) || map.extents[0] == 1) &&
         (map.value.uses(1) || map.extents[1] == 1);
}

namespace {
class LayoutAssigner {
public:
  explicit LayoutAssigner(KernelOp kernel) : kernel(kernel) {}

  LogicalResult run() {
    separateConstants();
    kernel.walk([&](Operation *op) { joinClasses(op); });
    kernel.walk([&](Operation *op) { noteAccess(op); });
    kernel.walk([&](DotOp dot) { propose(dot, getDotLayouts(dot).sums); });
    kernel.walk([&](StartDotOp dot) { propose(dot, getDotLayouts(dot).sums); });
    kernel.walk([&](StartDotOp dot) {
      if (!dot.getLhsSlot())
        propose(dot.getLhs(), getDotLayouts(dot).lhs);
    });
    kernel.walk([&](DotOp dot) {
      propose(dot.getLhs(), getDotLayouts(dot).lhs);
      propose(dot.getRhs(), getDotLayouts(dot).rhs);
    });
    for (bool needsWholeTile : {true, false}) {
      auto proposeIfDue = [&](auto access, Value tile) {
        if (!needsWholeTile || fillsTile(access.getMap().getValue()))
          proposeFor(tile, access.getMap().getValue());
      };
      kernel.walk(
          [&](StoreOp store) { proposeIfDue(store, store.getValue()); });
      kernel.walk([&](LoadOp load) { proposeIfDue(load, load); });
    }
    for (Value tile : tiles) {
      propose(tile, getCoalescedLayout(kernel.getContext(),
                                       getTileShape(tile.getType()), 1, 1,
                                       int64_t(kernel.getWarps())));
      if (failed(apply(tile)))
        return failure();
    }

    kernel.walk([&](DotOp dot) {
      convert(dot.getLhsMutable(), getDotLayouts(dot).lhs);
      convert(dot.getRhsMutable(), getDotLayouts(dot).rhs);
    });
    kernel.walk([&](StartDotOp dot) {
      if (!dot.getLhsSlot())
        convert(dot.getLhsMutable(), getDotLayouts(dot).lhs);
    });
    kernel.walk([&](StoreOp store) {
      if (LayoutAttr better =
              findBetterLayout(store.getValue(), store.getMap()))
        convert(store.getValueMutable(), better);
    });
    kernel.walk([&](LoadOp load) { coalesce(load); });
    kernel.walk(reduceAcrossWarps);
    kernel.walk([&](CopyOp copy) {
      SharedType ring = copy.getRing().getType();
      copy.setLayoutAttr(getAccessLayout(
          copy.getMap().getValue(), ring.getShape(), ring.getElementBytes()));
    });
    return success();
  }

private:
  /// A constant costs nothing in any layout, so it should tie no uses together.
  void separateConstants() {
    kernel.walk([&](arith::ConstantOp constant) {
      while (isTile(constant.getType()) &&
             constant.getResult().hasNUsesOrMore(2))
        constant->use_begin()->set(
            OpBuilder(constant).clone(*constant)->getResult(0));
    });
  }

  void joinClasses(Operation *op) {
    auto join = [&](Value first, Value second) {
      if (isTile(first.getType()) && isTile(second.getType()))
        classes.unionSets(first, second);
    };
    auto declare = [&](ValueRange values) {
      for (Value value : values)
        if (isTile(value.getType())) {
          classes.insert(value);
          tiles.push_back(value);
        }
    };
    declare(op->getResults());
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      declare(loop.getRegionIterArgs());
      for (auto [result, initial, carried] :
           llvm::zip_equal(loop.getResults(), loop.getInitArgs(),
                           loop.getRegionIterArgs())) {
        join(result, initial);
        join(result, carried);
      }
    } else if (isa<scf::YieldOp>(op)) {
      for (auto [result, yielded] :
           llvm::zip(op->getParentOp()->getResults(), op->getOperands()))
        join(result, yielded);
    } else if (auto dot = dyn_cast<DotOp>(op)) {
      join(dot, dot.getAddend());
    } else if (auto started = dyn_cast<StartDotOp>(op)) {
      if (started.getAddend())
        join(started, started.getAddend());
    } else if (isa<AwaitDotsOp>(op)) {
      for (auto [result, sums] :
           llvm::zip_equal(op->getResults(), op->getOperands()))
        join(result, sums);
    } else if (op->hasTrait<OpTrait::Elementwise>() ||
               isa<ExtractOp, SwapOp, ReduceOp, BroadcastOp, GatherOp>(op)) {
      for (Value operand : op->getOperands())
        join(op->getResult(0), operand);
    }
  }

  /// A class is laid out for its widest elements, so that no vector of a
  /// narrower one leaves holes between the threads' accesses.
  void noteAccess(Operation *op) {
    if (isa<ReduceOp>(op))
      reducedClasses.insert(classes.getLeaderValue(op->getResult(0)));
    if (!isa<LoadOp, StoreOp>(op) ||
        !fillsTile(op->getAttrOfType<MapAttr>("map").getValue()))
      return;
    Value tile = isa<LoadOp>(op) ? op->getResult(0) : op->getOperand(0);
    int64_t &widest = widestElements[classes.getLeaderValue(tile)];
    widest =
        std::max(widest, getElementBytes(getTileType(tile).getElementType()));
  }

  void propose(Value tile, LayoutAttr layout) {
    layouts.try_emplace(classes.getLeaderValue(tile), layout);
  }

  void proposeFor(Value tile, const IndexMap &map) {
    Value leader = classes.getLeaderValue(tile);
    int64_t bytes = widestElements.lookup_or(
        leader, getElementBytes(getTileType(tile).getElementType()));
    // Narrower vectors are better than threads that repeat each other's work.
    int64_t each = getTileType(tile).getNumElements() /
                   (int64_t(kernel.getWarps()) * warpSize);
    bytes = std::max<int64_t>(
        bytes,
        vectorBytes / llvm::bit_floor<uint64_t>(std::max<int64_t>(each, 1)));
    propose(tile, getAccessLayout(map, getTileShape(tile.getType()), bytes,
                                  reducedClasses.contains(leader)));
  }

  LayoutAttr getAccessLayout(const IndexMap &map, Coordinate shape,
                             int64_t elementBytes, bool isReduced = false) {
    unsigned axis = getMemoryAxis(map).value_or(
        map.value.uses(1) || !map.value.uses(0) ? 1 : 0);
    return getCoalescedLayout(
        kernel.getContext(), shape, axis,
        map.getVectorWidth(axis, vectorBytes / elementBytes),
        int64_t(kernel.getWarps()), /*warpsTakeRows=*/isReduced);
  }

  /// Where warps share a row, each reduces its part, and then every thread
  /// reduces all the parts.
  static void reduceAcrossWarps(ReduceOp reduce) {
    LayoutAttr parts = getColumnLayout(getLayout(reduce.getOperand().getType()),
                                       ColumnOwner::Warp);
    RankedTensorType column = reduce.getType();
    Coordinate shape{column.getDimSize(0), parts.getSpan().column};
    if (shape.column == 1 || column.getDimSize(1) != 1)
      return;
    OpBuilder builder(reduce);
    auto type = RankedTensorType::get({shape.row, shape.column},
                                      column.getElementType(), parts);
    Value partial = ReduceOp::create(builder, reduce.getLoc(), type,
                                     reduce.getCombiner(), reduce.getOperand());
    reduce.getOperandMutable().set(passThroughShared(
        builder, partial,
        type.cloneWithEncoding(repeatLayout(getLayout(column), shape))));
  }

  LogicalResult apply(Value tile) {
    Coordinate shape = getTileShape(tile.getType());
    LayoutAttr layout = layouts[classes.getLeaderValue(tile)];
    if (shape.column < layout.getSpan().column || shape.column == 1)
      layout = getColumnLayout(layout, shape.column == 1 ? ColumnOwner::Block
                                                         : ColumnOwner::Thread);
    layout = repeatLayout(layout, shape);
    if (!layout)
      return emitError(tile.getLoc(), "a tile of ")
             << tile.getType()
             << " is not a whole number of its layout's spans";
    RankedTensorType type = getTileType(tile).cloneWithEncoding(layout);
    tile.setType(type);
    if (auto constant = tile.getDefiningOp<arith::ConstantOp>())
      constant.setValueAttr(
          cast<DenseElementsAttr>(constant.getValue()).reshape(type));
    return success();
  }

  /// Returns the layout that the access should use in place of the tile's own,
  /// if that makes short runs in memory.
  LayoutAttr findBetterLayout(Value tile, MapAttr attribute) {
    const IndexMap &map = attribute.getValue();
    std::optional<unsigned> axis = getMemoryAxis(map);
    // A broadcast row or column is small, and served by the cache.
    if (!axis || !map.value.uses(1 - *axis))
      return {};
    auto getWarpRun = [&](LayoutAttr layout) {
      int64_t run = layout.getRun(*axis);
      for (Coordinate step : layout.getLaneSteps())
        if (step == Coordinate::along(*axis, run))
          run *= 2;
      return run;
    };
    LayoutAttr own = getLayout(tile.getType());
    int64_t bytes = getElementBytes(getTileType(tile).getElementType());
    LayoutAttr best = getAccessLayout(map, getTileShape(tile.getType()), bytes);
    constexpr int64_t enoughBytes = 64;
    bool isShort =
        getWarpRun(own) < std::min(getWarpRun(best), enoughBytes / bytes);
    return isShort ? best : nullptr;
  }

  static Value passThroughShared(OpBuilder &builder, Value tile,
                                 RankedTensorType type) {
    Location loc = tile.getLoc();
    auto shared = SharedType::get(builder.getContext(), 1, getTileShape(type),
                                  type.getElementType(), nullptr);
    Value ring = AllocOp::create(builder, loc, shared, IntegerAttr());
    WriteOp::create(builder, loc, tile, ring);
    return ReadOp::create(builder, loc, type, ring, Value(),
                          ArrayRef<int64_t>{0, 0});
  }

  static void convert(OpOperand &use, LayoutAttr layout) {
    RankedTensorType type = getTileType(use.get()).cloneWithEncoding(layout);
    OpBuilder builder(use.getOwner());
    if (type == use.get().getType())
      return;
    if (layout.getThreadSteps() ==
        getLayout(use.get().getType()).getThreadSteps())
      use.set(ExtractOp::create(builder, use.get().getLoc(), type, use.get(),
                                ArrayRef<int64_t>{0, 0}));
    else
      use.set(passThroughShared(builder, use.get(), type));
  }

  void coalesce(LoadOp load) {
    LayoutAttr better = findBetterLayout(load, load.getMap());
    // Among a loop's dots, barriers would cost more than short runs do.
    bool isAmongDots = (isa<scf::ForOp>(load->getParentOp()) &&
                        !load->getBlock()->getOps<DotOp>().empty()) ||
                       !load->getBlock()->getOps<StartDotOp>().empty();
    if (!better || isAmongDots)
      return;
    OpBuilder builder(load);
    Value loaded = builder.clone(*load)->getResult(0);
    loaded.setType(load.getType().cloneWithEncoding(better));
    load.replaceAllUsesWith(passThroughShared(builder, loaded, load.getType()));
    load.erase();
  }

  KernelOp kernel;
  llvm::EquivalenceClasses<Value> classes;
  SmallVector<Value> tiles;
  DenseMap<Value, LayoutAttr> layouts;
  DenseMap<Value, int64_t> widestElements;
  DenseSet<Value> reducedClasses;
};
} // namespace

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

static LogicalResult chooseSwizzle(AllocOp alloc) {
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

namespace tilefuse::tile {

#define GEN_PASS_DEF_ASSIGNLAYOUTS
#include "tilefuse/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
struct AssignLayouts : impl::AssignLayoutsBase<AssignLayouts> {
  void runOnOperation() override {
    if (failed(LayoutAssigner(getOperation()).run()))
      return signalPassFailure();
    getOperation().walk([&](AllocOp alloc) {
      if (failed(chooseSwizzle(alloc)))
        signalPassFailure();
    });
  }
};
} // namespace

} // namespace tilefuse::tile
