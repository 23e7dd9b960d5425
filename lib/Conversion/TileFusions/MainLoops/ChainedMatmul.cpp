//===- ChainedMatmul.cpp - The main loop of chained matmuls ---------------===//
//
// For each tile of keys, a block computes its products, turns them into weights
// in registers, and adds weights x values to its sums. It owns its rows of the
// result, so nothing is atomic. In the kernel for attention's dK and dV, the
// "queries" are K and V, and the "keys" and the values are both Q and dO.
//
//===----------------------------------------------------------------------===//

#include "ChainedMatmul.h"

#include "KeyTiles.h"
#include "OperandQueue.h"

#include <deque>

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

using graph::FormulaNode;
using graph::FusedRegion;
using graph::padHeadSize;
using graph::Schedule;

namespace {
/// What both kinds of loop share.
class ChainedLoop {
protected:
  ChainedLoop(KernelBuilder &builder, const FusedRegion &region,
              const Schedule &schedule, const Grid &grid)
      : b(builder), region(region), products(region.getAttention().products),
        schedule(schedule), grid(grid), rows(schedule.rows),
        keyCount(schedule.depth) {}

  /// Loads what is the same for every key, such as a query's log-sum-exp.
  void loadInvariants() {
    TileFrame frame =
        grid.getFrame({rows, keyCount}, grid.getRow(), std::nullopt, {0, 0});
    for (auto [number, node] : llvm::enumerate(region.lhs.nodes))
      if (node.kind == FormulaNode::Kind::Load &&
          !graph::isStaged(node, region.getDepthVariable()))
        invariants[number] = b.createLoad(frame.shape, b.getBuffer(node.source),
                                          frame.placeLoosely(node.map));
  }

  FormulaEmitter startWeights(const TileFrame &frame) {
    // An error in a score grows in the exponential, so only that may be coarse.
    FormulaEmitter emitter(b, region.lhs, frame, /*isCoarse=*/false);
    emitter.roundSums();
    if (!region.getFormat().type.isF32())
      emitter.hurryExponentials();
    for (auto [number, tile] : invariants)
      emitter.define(number, tile);
    return emitter;
  }

  void defineProduct(FormulaEmitter &emitter, size_t index, Value tile) {
    for (auto [number, node] : llvm::enumerate(region.lhs.nodes))
      if (node.kind == FormulaNode::Kind::Sum && node.source == index)
        emitter.define(number, tile);
  }

  Value getWeights(FormulaEmitter &emitter, size_t index, KeyTiles &tiles,
                   const KeyTiles::Tile &tile) {
    return tiles.mask(
        emitter.get(region.lhs.roots[index], region.getFormat().type), tile,
        /*hidden=*/0);
  }

  KernelBuilder &b;
  const FusedRegion &region;
  ArrayRef<FusedRegion::Attention::Product> products;
  const Schedule &schedule;
  const Grid &grid;
  int64_t rows, keyCount;

private:
  llvm::MapVector<unsigned, Value> invariants;
};

/// With `mma.sync`.
class WarpLoop : ChainedLoop {
public:
  WarpLoop(KernelBuilder &builder, const FusedRegion &region,
           const Schedule &schedule, const Grid &grid)
      : ChainedLoop(builder, region, schedule, grid),
        piece(schedule.getValueColumns()) {}

  SmallVector<Value> emit() {
    stageQueries();
    loadInvariants();
    SmallVector<Value> sums(region.countSums() * schedule.columns / piece,
                            b.createZeros({rows, piece}, b.getF32Type()));
    KeyTiles tiles(b, region, schedule, grid);
    for (bool areMasked : {true, false})
      if (tiles.mayHaveTiles(areMasked))
        sums = emitLoop(tiles, areMasked, sums);
    return sums;
  }

private:
  /// What one step finds in shared memory.
  struct Stage {
    StagedOperand values;
    /// For each product, unless they are among the values.
    std::deque<std::optional<StagedOperand>> keys;
    /// The loads of the weights that are one row, by their number.
    llvm::MapVector<unsigned, Value> keyRows;
    SmallVector<Value> rings;
  };

  int64_t getHead(size_t index) const {
    return padHeadSize(products[index].headSize);
  }
  graph::ProductFormat getFormat(size_t index) const {
    return graph::ProductFormat::of(products[index].op);
  }

  void stageQueries() {
    SmallVector<const StagedOperand *> all;
    for (auto [index, product] : llvm::enumerate(products)) {
      Coordinate shape{rows, getHead(index)};
      Expr d = Expr::variable(1, shape.column);
      queries
          .emplace_back(b, product.queries, region.getHeadVariable(), shape, 1)
          .copy(grid.getFrame(shape, grid.getRow(), std::nullopt, {0, d}),
                product.headSize - 1 - d);
      all.push_back(&queries.back());
    }
    StagedOperand::wait(b, all);
    if (!schedule.holdsQueries(region))
      return;
    for (size_t index = 0; index < products.size(); ++index)
      for (int64_t k = 0; k < getHead(index);
           k += getFormat(index).getDepth()) {
        Value slice = readQueries(index, k);
        heldQueries[{index, k}] = slice;
      }
  }

  Value readQueries(size_t index, int64_t k) {
    if (Value held = heldQueries.lookup({index, k}))
      return held;
    return queries[index].readRoot(0, {0, k},
                                   {rows, getFormat(index).getDepth()});
  }

  Stage allocateStage() {
    unsigned key = region.getDepthVariable();
    Stage stage{
        {b, region.rhs, key, {keyCount, schedule.columns}, schedule.stages},
        {},
        {},
        {}};
    llvm::append_range(stage.rings,
                       llvm::make_second_range(stage.values.getRings()));
    for (auto [index, product] : llvm::enumerate(products)) {
      std::optional<StagedOperand> &keys = stage.keys.emplace_back();
      if (product.valueLoad)
        continue;
      keys.emplace(b, product.keys, key, Coordinate{getHead(index), keyCount},
                   schedule.stages);
      llvm::append_range(stage.rings,
                         llvm::make_second_range(keys->getRings()));
    }
    for (unsigned number : schedule.findKeyRows(region)) {
      stage.rings.push_back(b.createRing(schedule.stages, {1, keyCount},
                                         region.lhs.nodes[number].type,
                                         /*isLasting=*/false));
      stage.keyRows[number] = stage.rings.back();
    }
    return stage;
  }

  void fill(Stage &stage, KeyTiles &tiles, const KeyTiles::Tile &tile) {
    stage.values.copy(tiles.getValueFrame(tile), tiles.isKey(tile, 0));
    for (auto [index, keys] : llvm::enumerate(stage.keys))
      if (Expr d = Expr::variable(0, getHead(index)); keys)
        keys->copy(tiles.getKeyFrame(tile, getHead(index), d),
                   products[index].headSize - 1 - d);
    for (auto [number, ring] : stage.keyRows) {
      const FormulaNode &load = region.lhs.nodes[number];
      b.createCopy(b.getBuffer(load.source),
                   tiles.getKeyFrame(tile, 1, 0).place(load.map), ring);
    }
  }

  Value readValuesAsKeys(Stage &stage, size_t index, Coordinate origin,
                         Coordinate shape) {
    Value ring =
        stage.values.getRings().lookup(products[index].valueLoad.value_or(0));
    Value tile = b.createRead(ring, origin, shape);
    tile.getDefiningOp<ReadOp>().setTransposed(true);
    return tile;
  }

  Value emitProduct(Stage &stage, size_t index) {
    Multiplier multiplier(b, getFormat(index), schedule);
    Coordinate slice{getFormat(index).getDepth(), keyCount};
    std::optional<StagedOperand> &keys = stage.keys[index];
    Value sums = b.createZeros({rows, keyCount}, b.getF32Type());
    for (int64_t k = 0; k < getHead(index); k += slice.row) {
      Value right = keys ? keys->readRoot(0, {k, 0}, slice)
                         : readValuesAsKeys(stage, index, {k, 0}, slice);
      sums = multiplier.multiply(readQueries(index, k), right, sums);
    }
    return sums;
  }

  SmallVector<Value> emitLoop(KeyTiles &tiles, bool areMasked,
                              ValueRange initial) {
    Stage stage = allocateStage();
    auto emitStep = [&](const KeyTiles::Tile &tile, SmallVector<Value> sums) {
      fill(stage, tiles, tile);
      if (!stage.rings.empty()) {
        CommitOp::create(b);
        WaitOp::create(b, stage.rings, 0);
      }
      FormulaEmitter emitter = startWeights(tiles.getScoreFrame(tile));
      for (size_t index = 0; index < products.size(); ++index)
        defineProduct(emitter, index, emitProduct(stage, index));
      for (auto [number, ring] : stage.keyRows)
        emitter.define(number, b.createRead(ring, {0, 0}, {rows, keyCount}));
      // Narrowing them all first frees the products' registers.
      SmallVector<Value> weights;
      for (size_t index = 0; index < region.countSums(); ++index)
        weights.push_back(getWeights(emitter, index, tiles, tile));
      size_t pieces = sums.size() / weights.size();
      for (auto [index, each] : llvm::enumerate(weights))
        addWeightedValues(b, region, schedule, each, stage.values, index,
                          MutableArrayRef(sums).slice(index * pieces, pieces));
      if (!stage.rings.empty())
        ReleaseOp::create(b, stage.rings);
      return sums;
    };
    return tiles.emitLoop(areMasked, initial, emitStep);
  }

  int64_t piece;
  std::deque<StagedOperand> queries;
  DenseMap<std::pair<size_t, int64_t>, Value> heldQueries;
};

/// With `wgmma`. All of a step's products start together, and what needs only
/// the first, such as the exponential, runs while the others are in flight.
class WarpgroupLoop : ChainedLoop {
public:
  WarpgroupLoop(KernelBuilder &builder, const FusedRegion &region,
                const Schedule &schedule, const Grid &grid)
      : ChainedLoop(builder, region, schedule, grid),
        values(b, grid.getBoxes().getRhs(), {keyCount, schedule.columns},
               schedule.stages) {}

  SmallVector<Value> emit() {
    SmallVector<const QueuedOperand *> once, eachStep{&values};
    for (const auto &product : products) {
      int64_t head = padHeadSize(product.headSize);
      once.push_back(&queries.emplace_back(
          b, grid.getBoxes().getQueries(product), Coordinate{rows, head}, 1));
      if (!product.valueLoad)
        eachStep.push_back(
            &keys.emplace_back(b, grid.getBoxes().getKeys(product),
                               Coordinate{head, keyCount}, schedule.stages));
      keyRings.push_back(product.valueLoad ? values.staged.getRings().lookup(
                                                 *product.valueLoad)
                                           : keys.back().getRing());
    }
    OperandQueue queryQueue(b, grid, once), queue(b, grid, eachStep);
    queryQueue.fill(SmallVector<OperandQueue::Origin>(once.size(),
                                                      {grid.getFirstRow(), 0}));
    loadInvariants();
    querySlot = queryQueue.take();

    SmallVector<Value> sums(
        region.countSums(),
        b.createZeros({rows, schedule.columns}, b.getF32Type()));
    KeyTiles tiles(b, region, schedule, grid);
    for (bool areMasked : {true, false})
      sums = tiles.emitLoop(
          areMasked, sums,
          [&](const KeyTiles::Tile &tile, ArrayRef<Value> carried) {
            return emitStep(queue, tiles, tile, carried);
          });
    queryQueue.giveBack(querySlot);
    return sums;
  }

private:
  SmallVector<Value> emitStep(OperandQueue &queue, KeyTiles &tiles,
                              const KeyTiles::Tile &tile,
                              ArrayRef<Value> carried) {
    Expr key = tile.number * keyCount;
    bool isShared = schedule.cluster > 1;
    SmallVector<OperandQueue::Origin> origins{{key, 0, isShared}};
    origins.append(keys.size(), {0, key, isShared});
    queue.fill(origins);

    Value slot = queue.take();
    SmallVector<Value> started;
    for (auto [product, left, right] :
         llvm::zip_equal(products, queries, keyRings))
      started.push_back(startDot(b, left.getRing(), querySlot, right, slot,
                                 Value(), /*format=*/{},
                                 product.valueLoad.has_value()));
    FormulaEmitter emitter = startWeights(tiles.getScoreFrame(tile));
    for (auto [index, product] : llvm::enumerate(started)) {
      emitter.emitReady();
      defineProduct(emitter, index,
                    awaitDots(b, product, started.size() - 1 - index).front());
    }
    SmallVector<Value> weights, sums;
    for (size_t index = 0; index < carried.size(); ++index)
      weights.push_back(getWeights(emitter, index, tiles, tile));
    for (auto [index, earlier] : llvm::enumerate(carried))
      sums.push_back(startDot(b, weights[index], Value(), values.getRing(index),
                              slot, earlier));
    sums = awaitDots(b, sums, 0);
    queue.giveBack(slot);
    return sums;
  }

  QueuedOperand values;
  std::deque<QueuedOperand> queries, keys;
  SmallVector<Value> keyRings;
  Value querySlot;
};
} // namespace

SmallVector<Value> tilefuse::emitChainedMatmuls(KernelBuilder &builder,
                                                const FusedRegion &region,
                                                const Schedule &schedule,
                                                const Grid &grid) {
  if (schedule.usesTma)
    return WarpgroupLoop(builder, region, schedule, grid).emit();
  return WarpLoop(builder, region, schedule, grid).emit();
}
