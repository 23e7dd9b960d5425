//===- PartialSums.cpp - What a split leaves for its merge ----------------===//

#include "PartialSums.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "tilefuse/Dialect/Graph/Analysis/Workspace.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;
using graph::rowStatistics;

/// Partial sums of i32 lie in the same buffer of f32 as others.
static Value reinterpret(KernelBuilder &b, Value tile, Type element) {
  Type type = b.getTileType(getTileShape(tile.getType()), element);
  return type == tile.getType() ? tile
                                : arith::BitcastOp::create(b, type, tile);
}

IndexMap PartialSums::placeSum(const TileFrame &frame, unsigned index,
                               const Expr &share) {
  IndexMap map = frame.place(
      {{}, linearize(getIdentityIndex(region.domain), region.domain), {}});
  map.value = map.value + (share + index * split) * product(region.domain);
  return map;
}

/// Each row has the statistics of all its shares together.
IndexMap PartialSums::placeStatistic(const TileFrame &frame,
                                     const Expr &number) {
  ArrayRef<Expr> rows = ArrayRef(region.domain).drop_back();
  IndexMap map = frame.place({{}, linearize(getIdentityIndex(rows), rows), {}});
  map.value =
      (map.value * rowStatistics + product(region.domain)) * split + number;
  return map;
}

void PartialSums::store(const TileFrame &frame, ArrayRef<Value> sums,
                        const Expr &share) {
  for (auto [index, sum] : llvm::enumerate(sums))
    b.createStore(reinterpret(b, sum, b.getF32Type()), getBuffer(),
                  placeSum(frame, index, share));
}

void PartialSums::storeStatistics(const TileFrame &rows,
                                  const SoftmaxState &state,
                                  const Expr &share) {
  b.createStore(state.top, getBuffer(),
                placeStatistic(rows, share * rowStatistics));
  b.createStore(state.mass, getBuffer(),
                placeStatistic(rows, share * rowStatistics + 1));
}

SmallVector<Value> PartialSums::addShares(const TileFrame &frame) {
  SmallVector<Value> sums(region.countSums());
  for (auto [index, sum] : llvm::enumerate(sums))
    for (int64_t share = 0; share < split; ++share) {
      Value part =
          b.createLoad(frame.shape, getBuffer(), placeSum(frame, index, share));
      part = reinterpret(b, part, region.getFormat().getSumType());
      sum = sum ? createCombine(b, Combiner::Sum, sum, part) : part;
    }
  return sums;
}

SmallVector<Value> PartialSums::mergeSums(const TileFrame &frame) {
  SmallVector<Value> sums = addShares(frame);
  if (region.swapDistance != 0) {
    TileFrame partners = frame;
    Expr &column = partners.point[region.domain.size() - 1];
    column = graph::getPartner(column, region.swapDistance);
    llvm::append_range(sums, addShares(partners));
  }
  return sums;
}

SmallVector<Value> PartialSums::mergeAttention(const TileFrame &frame) {
  int64_t count = rowStatistics * split;
  Coordinate shape{int64_t(llvm::PowerOf2Ceil(count)), 1};
  Expr number = Expr::variable(0, shape.row);
  Value ring = b.createRing(1, shape, b.getF32Type(), /*isLasting=*/false);
  b.createCopy(
      getBuffer(),
      placeStatistic({shape, frame.point, {count - 1 - number}}, number), ring);
  CommitOp::create(b);

  SmallVector<SoftmaxState> shares(split);
  for (auto [share, state] : llvm::enumerate(shares))
    state.sums = {b.createLoad(frame.shape, getBuffer(),
                               placeSum(frame, 0, int64_t(share)))};
  WaitOp::create(b, ring, 0);
  for (auto [share, state] : llvm::enumerate(shares)) {
    int64_t first = int64_t(share) * rowStatistics;
    state.top = b.createRead(ring, {first, 0}, frame.shape);
    state.mass = b.createRead(ring, {first + 1, 0}, frame.shape);
  }
  OnlineSoftmax softmax(b, region);
  SoftmaxState merged = softmax.merge(shares);
  return softmax.getResults(merged.sums.front(), merged.top, merged.mass);
}
