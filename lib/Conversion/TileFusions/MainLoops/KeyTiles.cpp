//===- KeyTiles.cpp - The keys that a block of queries sees ---------------===//

#include "KeyTiles.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace tilefuse;

KeyTiles::KeyTiles(KernelBuilder &builder, const graph::FusedRegion &region,
                   const graph::Schedule &schedule, const Grid &grid)
    : b(builder), region(region), attention(region.getAttention()),
      schedule(schedule), grid(grid),
      count(ceilDiv(region.depth, schedule.depth)) {
  int64_t keys = schedule.depth;
  Index point =
      grid.getFrame({schedule.rows, 1}, grid.getRow(), std::nullopt).point;
  // The least or greatest of a bound over the block's rows, within the keys.
  auto getExtreme = [&](const Expr &bound, bool upper) {
    std::optional<Expr> extreme =
        bound.substitute(point).getBound(/*variables=*/1, upper);
    return min(max(extreme.value_or(upper ? region.depth : 0), 0),
               region.depth);
  };
  Expr first = attention.first.value_or(0),
       past = attention.last ? *attention.last + 1 : region.depth;
  begin = hoist(floorDiv(getExtreme(first, false), keys));
  end = hoist(max(ceilDiv(getExtreme(past, true), keys), begin));
  // A loop gives the sums their layout, so one stays even if it sees no key.
  if (begin == end) {
    begin = 0;
    end = hoist(min(count, 1));
  }
  if (schedule.split > 1) {
    Expr each = hoist(ceilDiv(end - begin, schedule.split));
    begin = hoist(min(begin + grid.getShare() * each, end));
    end = hoist(min(begin + each, end));
  }
  auto clamp = [&](const Expr &tile, const Expr &least) {
    return hoist(min(max(tile, least), end));
  };
  wholeBegin = attention.first
                   ? clamp(ceilDiv(getExtreme(first, true), keys), begin)
                   : begin;
  bool endsWhole = !attention.last && region.depth.isMultipleOf(keys);
  wholeEnd = endsWhole
                 ? end
                 : clamp(floorDiv(getExtreme(past, false), keys), wholeBegin);
}

KeyTiles::Tile KeyTiles::removeLast() {
  Tile last{hoist(end - 1), mayHaveTiles(/*areMasked=*/true)};
  if (wholeBegin != begin)
    wholeBegin = hoist(min(wholeBegin, last.number));
  wholeEnd = wholeEnd == end ? last.number : hoist(min(wholeEnd, last.number));
  end = last.number;
  // Only the last tile has padding.
  if (!region.skipsKeys())
    wholeEnd = end;
  return last;
}

/// Masked steps before the end of the whole tiles stand for the tiles before
/// their start.
std::pair<Expr, Expr> KeyTiles::getSteps(bool areMasked) const {
  if (areMasked)
    return {wholeEnd - (wholeBegin - begin), end};
  return {wholeBegin, wholeEnd};
}

bool KeyTiles::mayHaveTiles(bool areMasked) const {
  auto [from, to] = getSteps(areMasked);
  return from != to;
}

SmallVector<Value> KeyTiles::emitLoop(bool areMasked, ValueRange state,
                                      Body emitBody) {
  auto [from, to] = getSteps(areMasked);
  return b.createLoop(from, to, count, state,
                      [&](const Expr &step, SmallVector<Value> carried) {
                        Expr number = step;
                        if (areMasked && attention.first)
                          number = step - min(max(wholeEnd - step, 0), 1) *
                                              (wholeEnd - wholeBegin);
                        return emitBody({number, areMasked},
                                        std::move(carried));
                      });
}

Expr KeyTiles::isKey(const Tile &tile, unsigned axis) const {
  return tile.isMasked && !region.depth.isMultipleOf(schedule.depth)
             ? region.depth - 1 - getKey(tile, axis)
             : 0;
}

TileFrame KeyTiles::getKeyFrame(const Tile &tile, int64_t rows,
                                const Expr &head) const {
  TileFrame frame = grid.getFrame({rows, schedule.depth}, std::nullopt,
                                  std::nullopt, {getKey(tile, 1), head});
  addCondition(frame.bounds, isKey(tile, 1));
  return frame;
}

TileFrame KeyTiles::getValueFrame(const Tile &tile) const {
  return grid.getFrame({schedule.depth, schedule.columns}, std::nullopt,
                       grid.getColumn(), {getKey(tile, 0), 0});
}

TileFrame KeyTiles::getScoreFrame(const Tile &tile) const {
  TileFrame frame =
      grid.getFrame({schedule.rows, schedule.depth}, grid.getRow(),
                    std::nullopt, {getKey(tile, 1), 0});
  addCondition(frame.bounds, isKey(tile, 1));
  return frame;
}

Value KeyTiles::mask(Value scores, const Tile &tile, double hidden) {
  Index point = getScoreFrame(tile).point;
  Expr key = getKey(tile, 1);
  Conditions isSeen{isKey(tile, 1)};
  if (tile.isMasked && attention.first)
    isSeen.push_back(key - attention.first->substitute(point));
  if (tile.isMasked && attention.last)
    isSeen.push_back(attention.last->substitute(point) - key);
  return b.createMasked(scores, isSeen,
                        b.getFloatAttr(getElementTypeOrSelf(scores), hidden));
}
