//===- OnlineSoftmax.h - A softmax, one tile of keys at a time --*- C++ -*-===//
//
// For each tile of keys, with exponentials in base 2:
//
//   top' = max(top, max of the scores)      weights = exp(scores - top')
//   mass = mass * exp(top - top') + sum of the weights
//   sums = sums * exp(top - top') + weights x values
//
//===----------------------------------------------------------------------===//

#ifndef TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_ONLINESOFTMAX_H
#define TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_ONLINESOFTMAX_H

#include "KeyTiles.h"

namespace tilefuse {

/// What some of the keys give. The weights are relative to `top`, and `mass` is
/// their sum.
struct SoftmaxState {
  mlir::Value top, mass;
  /// The weighted values, in tiles of equal width.
  llvm::SmallVector<mlir::Value> sums;

  static SoftmaxState from(mlir::ValueRange flat) {
    return {flat[0], flat[1], flat.drop_front(2)};
  }
  llvm::SmallVector<mlir::Value> flatten() const {
    llvm::SmallVector<mlir::Value> flat{top, mass};
    flat.append(sums);
    return flat;
  }
};

class OnlineSoftmax {
public:
  OnlineSoftmax(KernelBuilder &builder, const graph::FusedRegion &region);

  /// The state before any key, with `pieces` tiles of sums.
  SoftmaxState start(tile::Coordinate piece, int64_t pieces);

  /// Applies the score function, less a last constant factor.
  mlir::Value getScores(mlir::Value products, const TileFrame &frame);

  struct Step {
    mlir::Value weights, decay;
  };
  /// Updates the top and the mass. The sums are left for `rescale`.
  Step absorb(mlir::Value scores, SoftmaxState &state);
  mlir::Value rescale(mlir::Value sums, mlir::Value decay);
  /// Gives the weights times any factors, in the values' type.
  mlir::Value narrow(mlir::Value weights, KeyTiles &tiles,
                     const KeyTiles::Tile &tile);
  /// Adds up the parts of the mass that `start` keeps apart.
  SoftmaxState finish(SoftmaxState state);

  /// Combines states in which all tiles have one shape.
  SoftmaxState merge(llvm::ArrayRef<SoftmaxState> shares);
  /// Gives each `SoftmaxResult`. The arguments have one shape.
  llvm::SmallVector<mlir::Value> getResults(mlir::Value sums, mlir::Value top,
                                            mlir::Value mass);

private:
  mlir::Value normalize(mlir::Value sums, mlir::Value mass);
  mlir::Value emitWeights(mlir::Value scores, mlir::Value base);

  KernelBuilder &b;
  const graph::FusedRegion &region;
  /// The scores are this node times a positive constant, and `rate` is that
  /// constant times log2(e).
  unsigned scoreNode;
  double rate;
};

} // namespace tilefuse

#endif // TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_ONLINESOFTMAX_H
