//===- Attention.cpp - The main loop of attention -------------------------===//

#include "Attention.h"

#include "KeyTiles.h"
#include "OperandQueue.h"
#include "tilefuse/Target/Device.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

using graph::FusedRegion;
using graph::Schedule;

namespace {
/// With `mma.sync`: each step goes from the scores to the sums.
class WarpAttention {
public:
  WarpAttention(KernelBuilder &builder, const FusedRegion &region,
                const Schedule &schedule, const Grid &grid)
      : b(builder), region(region),
        product(region.getAttention().products.front()), schedule(schedule),
        grid(grid), softmax(builder, region),
        scoreFormat(graph::ProductFormat::of(product.op)), rows(schedule.rows),
        keyCount(schedule.depth), head(graph::padHeadSize(product.headSize)),
        piece(schedule.getValueColumns()),
        queries(b, product.queries, region.getHeadVariable(), {rows, head}, 1) {
  }

  SoftmaxState emit() {
    Expr d = Expr::variable(1, head);
    queries.copy(
        grid.getFrame({rows, head}, grid.getRow(), std::nullopt, {0, d}),
        product.headSize - 1 - d);
    StagedOperand::wait(b, &queries);
    for (int64_t k = 0; k < head && schedule.holdsQueries(region);
         k += scoreFormat.getDepth())
      heldQueries.push_back(readQueries(k));

    SoftmaxState state = softmax.start({rows, piece}, schedule.columns / piece);
    KeyTiles tiles(b, region, schedule, grid);
    // In this order, what the masks need is dead in the long loop.
    for (bool areMasked : {true, false})
      if (tiles.mayHaveTiles(areMasked))
        state = emitLoop(tiles, areMasked, state);
    return softmax.finish(state);
  }

private:
  Value readQueries(int64_t k) {
    return queries.read({0, k}, {rows, scoreFormat.getDepth()}).front();
  }

  SoftmaxState emitLoop(KeyTiles &tiles, bool areMasked,
                        const SoftmaxState &initial) {
    StagedOperand keys(b, product.keys, region.getDepthVariable(),
                       {head, keyCount}, schedule.stages);
    StagedOperand values(b, region.rhs, region.getDepthVariable(),
                         {keyCount, schedule.columns}, schedule.stages);
    auto emitStep = [&](const KeyTiles::Tile &tile, ArrayRef<Value> carried) {
      Expr d = Expr::variable(0, head);
      keys.copy(tiles.getKeyFrame(tile, head, d), product.headSize - 1 - d);
      values.copy(tiles.getValueFrame(tile), tiles.isKey(tile, 0));
      StagedOperand::wait(b, {&keys, &values});

      SoftmaxState state = SoftmaxState::from(carried);
      Value scores =
          softmax.getScores(emitProducts(keys), tiles.getScoreFrame(tile));
      auto [weights, decay] = softmax.absorb(tiles.mask(scores, tile), state);
      for (Value &sums : state.sums)
        sums = softmax.rescale(sums, decay);
      addWeightedValues(b, region, schedule,
                        softmax.narrow(weights, tiles, tile), values,
                        /*root=*/0, state.sums);
      StagedOperand::release(b, {&keys, &values});
      return state.flatten();
    };
    return SoftmaxState::from(
        tiles.emitLoop(areMasked, initial.flatten(), emitStep));
  }

  Value emitProducts(StagedOperand &keys) {
    Multiplier multiplier(b, scoreFormat, schedule);
    Value products = b.createZeros({rows, keyCount}, b.getF32Type());
    for (int64_t k = 0; k < head; k += scoreFormat.getDepth()) {
      Value right =
          keys.read({k, 0}, {scoreFormat.getDepth(), keyCount}).front();
      Value left = heldQueries.empty()
                       ? readQueries(k)
                       : heldQueries[k / scoreFormat.getDepth()];
      products = multiplier.multiply(left, right, products);
    }
    return products;
  }

  KernelBuilder &b;
  const FusedRegion &region;
  const FusedRegion::Attention::Product &product;
  const Schedule &schedule;
  const Grid &grid;
  OnlineSoftmax softmax;
  graph::ProductFormat scoreFormat;
  int64_t rows, keyCount, head, piece;
  StagedOperand queries;
  SmallVector<Value> heldQueries;
};

/// With `wgmma`: the values run one step behind the keys. A step starts its own
/// scores and the sums of the step before, and does its softmax while those
/// sums are in flight.
class WarpgroupAttention {
public:
  WarpgroupAttention(KernelBuilder &builder, const FusedRegion &region,
                     const Schedule &schedule, const Grid &grid)
      : b(builder), schedule(schedule), grid(grid), softmax(builder, region),
        tiles(builder, region, schedule, grid),
        product(region.getAttention().products.front()),
        head(graph::padHeadSize(product.headSize)),
        queries(b, grid.getBoxes().getQueries(product), {schedule.rows, head},
                1),
        keys(b, grid.getBoxes().getKeys(product), {head, schedule.depth},
             schedule.stages),
        values(b, grid.getBoxes().getRhs(), {schedule.depth, schedule.columns},
               schedule.stages),
        queryQueue(b, grid, &queries), keyQueue(b, grid, &keys),
        valueQueue(b, grid, &values) {}

  SoftmaxState emit() {
    SoftmaxState empty = softmax.start({schedule.rows, schedule.columns}, 1);
    return softmax.finish(
        SoftmaxState::from(b.createIf(tiles.hasTiles(), empty.flatten(), [&] {
          return emitTiles(empty).flatten();
        })));
  }

private:
  SoftmaxState emitTiles(SoftmaxState state) {
    queryQueue.fill({{grid.getFirstRow(), 0}});
    querySlot = queryQueue.take();
    Value weights = emitStep(tiles.removeLast(), state, Value());

    for (bool areMasked : {true, false}) {
      SmallVector<Value> carried = state.flatten();
      carried.push_back(weights);
      carried = tiles.emitLoop(
          areMasked, carried,
          [&](const KeyTiles::Tile &tile, SmallVector<Value> flat) {
            Value earlier = flat.pop_back_val();
            SoftmaxState own = SoftmaxState::from(flat);
            Value next = emitStep(tile, own, earlier);
            flat = own.flatten();
            flat.push_back(next);
            return flat;
          });
      weights = carried.pop_back_val();
      state = SoftmaxState::from(carried);
    }

    queryQueue.giveBack(querySlot);
    Value slot = valueQueue.take();
    state.sums = awaitDots(b, startSums(weights, slot, state), 0);
    valueQueue.giveBack(slot);
    return state;
  }

  /// Returns the tile's weights, having added those of the step before, if any.
  Value emitStep(const KeyTiles::Tile &tile, SoftmaxState &state,
                 Value earlierWeights) {
    Expr key = tile.number * schedule.depth;
    keyQueue.fill({{0, key, schedule.cluster > 1}});
    valueQueue.fill({{key, 0, schedule.cluster > 1}});

    bool takesTurns = earlierWeights && schedule.rowWarps > warpgroupWarps;
    Value keySlot = keyQueue.take(), valueSlot, sums;
    if (takesTurns)
      TakeTurnOp::create(b);
    Value products = startDot(b, queries.getRing(), querySlot, keys.getRing(),
                              keySlot, Value());
    if (earlierWeights) {
      valueSlot = valueQueue.take();
      sums = startSums(earlierWeights, valueSlot, state);
    }
    if (takesTurns)
      PassTurnOp::create(b);

    products = awaitDots(b, products, sums ? 1 : 0).front();
    keyQueue.giveBack(keySlot);
    Value scores = softmax.getScores(products, tiles.getScoreFrame(tile));
    auto [weights, decay] = softmax.absorb(tiles.mask(scores, tile), state);
    if (sums) {
      sums = awaitDots(b, sums, 0).front();
      valueQueue.giveBack(valueSlot);
      state.sums = {softmax.rescale(sums, decay)};
    }
    return softmax.narrow(weights, tiles, tile);
  }

  Value startSums(Value weights, Value slot, const SoftmaxState &state) {
    return startDot(b, weights, Value(), values.getRing(), slot,
                    state.sums.front());
  }

  KernelBuilder &b;
  const Schedule &schedule;
  const Grid &grid;
  OnlineSoftmax softmax;
  KeyTiles tiles;
  const FusedRegion::Attention::Product &product;
  int64_t head;
  QueuedOperand queries, keys, values;
  OperandQueue queryQueue, keyQueue, valueQueue;
  Value querySlot;
};
} // namespace

SoftmaxState tilefuse::emitAttention(KernelBuilder &builder,
                                     const FusedRegion &region,
                                     const Schedule &schedule,
                                     const Grid &grid) {
  if (schedule.usesTma)
    return WarpgroupAttention(builder, region, schedule, grid).emit();
  return WarpAttention(builder, region, schedule, grid).emit();
}
