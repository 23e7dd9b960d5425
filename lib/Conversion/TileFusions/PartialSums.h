//===- PartialSums.h - What a split leaves for its merge --------*- C++ -*-===//
//
// Each share of a split depth stores its sums in a buffer of f32, laid out as
// [matmul, share, the domain]. Attention's are followed by a top and a mass, as
// [row, share, statistic]. A merge adds the shares in a fixed order, so every
// run gives the same bits.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFUSE_LIB_CONVERSION_TILEFUSIONS_PARTIALSUMS_H
#define TILEFUSE_LIB_CONVERSION_TILEFUSIONS_PARTIALSUMS_H

#include "MainLoops/OnlineSoftmax.h"
#include "Tiler.h"

namespace tilefuse {

class PartialSums {
public:
  /// They lie in the kernel's buffer after the region's inputs and results.
  PartialSums(KernelBuilder &builder, const ScheduledRegion &source)
      : b(builder), region(source.region), split(source.schedule.split),
        bufferNumber(source.fusion->getNumOperands() +
                     source.fusion->getNumResults()) {}

  void store(const TileFrame &frame, llvm::ArrayRef<mlir::Value> sums,
             const Expr &share);
  void storeStatistics(const TileFrame &rows, const SoftmaxState &state,
                       const Expr &share);

  /// These give the tiles that an epilogue takes as its sums.
  llvm::SmallVector<mlir::Value> mergeSums(const TileFrame &frame);
  llvm::SmallVector<mlir::Value> mergeAttention(const TileFrame &frame);

private:
  mlir::Value getBuffer() { return b.getBuffer(bufferNumber); }
  IndexMap placeSum(const TileFrame &frame, unsigned index, const Expr &share);
  IndexMap placeStatistic(const TileFrame &frame, const Expr &number);
  llvm::SmallVector<mlir::Value> addShares(const TileFrame &frame);

  KernelBuilder &b;
  const graph::FusedRegion &region;
  int64_t split;
  unsigned bufferNumber;
};

} // namespace tilefuse

#endif // TILEFUSE_LIB_CONVERSION_TILEFUSIONS_PARTIALSUMS_H
