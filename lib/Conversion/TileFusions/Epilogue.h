//===- Epilogue.h - From a tile of sums to the stores -----------*- C++ -*-===//

#ifndef TILEFUSE_LIB_CONVERSION_TILEFUSIONS_EPILOGUE_H
#define TILEFUSE_LIB_CONVERSION_TILEFUSIONS_EPILOGUE_H

#include "FormulaEmitter.h"
#include "Grid.h"

namespace tilefuse {

/// Whether no result is f32, so that quicker math is accurate enough.
bool hasCoarseResults(graph::FusionOp fusion);

/// Computes and stores a region's results. The kernel's first buffers are the
/// region's inputs and results.
class Epilogue {
public:
  Epilogue(KernelBuilder &builder, graph::FusionOp fusion,
           const graph::FusedRegion &region);

  /// Starts to copy the loads that are one row of the tile, such as a bias.
  /// Their latency passes during the main loop, and each is read once.
  void copyRowLoads(const Grid &grid, int64_t columns);
  /// Wait for these before the first `emit`.
  llvm::SmallVector<mlir::Value> getRowRings() const {
    return llvm::to_vector(llvm::make_second_range(rowRings));
  }

  /// A result that has a place in `boxes` is stored by TMA. The frame starts at
  /// `column` of the block's tile.
  FormulaEmitter emit(const TileFrame &frame, llvm::ArrayRef<mlir::Value> sums,
                      llvm::ArrayRef<std::optional<PlacedBox>> boxes = {},
                      int64_t column = 0);

  /// Where only the domain's ragged end stops whole vectors, the tiles before
  /// the last run a version without the bounds.
  void emitStreaming(
      const TileFrame &frame,
      llvm::function_ref<llvm::SmallVector<mlir::Value>(const TileFrame &)>
          emitSums);

private:
  KernelBuilder &b;
  const graph::FusedRegion &region;
  unsigned firstResult;
  bool isCoarse;
  /// By the number of the load.
  llvm::MapVector<unsigned, mlir::Value> rowRings;
};

} // namespace tilefuse

#endif // TILEFUSE_LIB_CONVERSION_TILEFUSIONS_EPILOGUE_H
