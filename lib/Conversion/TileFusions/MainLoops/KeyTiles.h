//===- KeyTiles.h - The keys that a block of queries sees -------*- C++ -*-===//
//
// A block's rows see some tiles of keys whole, some in part and the rest not at
// all. One loop takes the first kind with no mask, another the second, and none
// the third.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_KEYTILES_H
#define TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_KEYTILES_H

#include "../Grid.h"

#include <cmath>

namespace tilefuse {

class KeyTiles {
public:
  /// Emits the arithmetic that finds the tiles of the block's share.
  KeyTiles(KernelBuilder &builder, const graph::FusedRegion &region,
           const graph::Schedule &schedule, const Grid &grid);

  /// Tiles are counted from the first key.
  struct Tile {
    Expr number;
    bool isMasked;
  };

  /// At least zero where there is any tile.
  Expr hasTiles() const { return end - begin - 1; }
  /// Takes the last tile out of the loops. There must be one.
  Tile removeLast();

  using Body = llvm::function_ref<llvm::SmallVector<mlir::Value>(
      const Tile &, llvm::SmallVector<mlir::Value>)>;
  bool mayHaveTiles(bool areMasked) const;
  llvm::SmallVector<mlir::Value>
  emitLoop(bool areMasked, mlir::ValueRange state, Body emitBody);

  /// The keys along `axis` of something that covers `tile`.
  Expr getKey(const Tile &tile, unsigned axis) const {
    return tile.number * schedule.depth + Expr::variable(axis, schedule.depth);
  }
  /// Negative for the padding after the last key.
  Expr isKey(const Tile &tile, unsigned axis) const;

  /// With a column for each key. `head` is the place in the head at each row.
  TileFrame getKeyFrame(const Tile &tile, int64_t rows, const Expr &head) const;
  TileFrame getValueFrame(const Tile &tile) const;
  TileFrame getScoreFrame(const Tile &tile) const;
  /// Gives `hidden` for the keys that a query does not see.
  mlir::Value mask(mlir::Value scores, const Tile &tile,
                   double hidden = -INFINITY);

private:
  std::pair<Expr, Expr> getSteps(bool areMasked) const;
  Expr hoist(const Expr &tile) { return b.hoist(tile, count + 1); }

  KernelBuilder &b;
  const graph::FusedRegion &region;
  const graph::FusedRegion::Attention &attention;
  const graph::Schedule &schedule;
  const Grid &grid;
  Expr count;
  /// The block sees a part of [begin, end), and the whole of [wholeBegin,
  /// wholeEnd).
  Expr begin, wholeBegin, wholeEnd, end;
};

} // namespace tilefuse

#endif // TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_KEYTILES_H
