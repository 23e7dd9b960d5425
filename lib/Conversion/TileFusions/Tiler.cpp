//===- Tiler.cpp - The kernels of one scheduled region --------------------===//
//
// The grid gives a block its tile. One of the loops in MainLoops/ sums over the
// depth, and the epilogue turns the sums into stores, a piece at a time. With a
// split, the pieces go to the workspace instead, and a second kernel adds the
// shares and runs the same epilogue.
//
//===----------------------------------------------------------------------===//

#include "Tiler.h"

#include "Epilogue.h"
#include "MainLoops/Attention.h"
#include "MainLoops/ChainedMatmul.h"
#include "MainLoops/Contraction.h"
#include "MainLoops/Reduction.h"
#include "PartialSums.h"
#include "tilefuse/Target/Device.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

using graph::FormulaNode;
using graph::FusedRegion;
using graph::Schedule;

static SmallVector<Type> getBufferElements(graph::FusionOp fusion) {
  SmallVector<Type> elements;
  for (ValueRange values :
       {ValueRange(fusion.getInputs()), ValueRange(fusion.getOutputs())})
    llvm::append_range(elements,
                       llvm::map_range(values, graph::getElementType));
  return elements;
}

static SmallVector<Type> getBufferElements(const ScheduledRegion &source) {
  SmallVector<Type> elements = getBufferElements(source.fusion);
  if (source.schedule.split > 1)
    elements.push_back(Float32Type::get(source.fusion->getContext()));
  return elements;
}

//===----------------------------------------------------------------------===//
// The main kernel
//===----------------------------------------------------------------------===//

namespace {
class Tiler {
public:
  Tiler(OpBuilder &builder, const ScheduledRegion &source, StringRef name)
      : fusion(source.fusion), region(source.region), schedule(source.schedule),
        b(builder, fusion.getLoc(), name, schedule.getWarps(),
          getBufferElements(source), schedule.cluster),
        grid(region, schedule), epilogue(b, fusion, region),
        partialSums(b, source) {}

  TiledKernel build(bool coversRows) {
    grid.forEachTile(b, [&] {
      if (region.hasSoftmax())
        finishAttention(emitAttention(b, region, schedule, grid));
      else if (region.attention)
        finishChained(emitChainedMatmuls(b, region, schedule, grid));
      else if (region.reduction)
        emitReductions(b, region, schedule, grid, fusion.getInputs().size(),
                       hasCoarseResults(fusion), coversRows);
      else if (region.matmuls.empty())
        epilogue.emitStreaming(grid.getResultFrame(), [](const TileFrame &) {
          return SmallVector<Value>();
        });
      else
        buildContraction();
    });
    return {b.finish(), grid.getBlockCount(), schedule.isPersistent(region)};
  }

private:
  /// Runs the epilogue on each piece of the sums, or leaves them for the merge.
  void finishPieces(
      function_ref<SmallVector<Value>(Coordinate, Coordinate)> getSums) {
    std::vector<std::optional<graph::Box>> boxes(region.stores.size());
    for (auto [result, box] : llvm::enumerate(boxes))
      if (schedule.usesTma)
        box = grid.getBoxes().findStore(result);

    auto [rows, columns] = schedule.getEpiloguePiece(region);
    for (int64_t row = 0; row < schedule.rows; row += rows)
      for (int64_t column = 0; column < schedule.columns; column += columns) {
        TileFrame frame =
            grid.getResultFrame().getPart({row, column}, {rows, columns});
        if (isNeverTrue(frame.bounds))
          continue;
        SmallVector<Value> sums = getSums({row, column}, frame.shape);
        if (schedule.split > 1) {
          partialSums.store(frame, sums, grid.getShare());
          continue;
        }
        std::vector<std::optional<PlacedBox>> placed(boxes.size());
        for (auto [box, place] : llvm::zip_equal(boxes, placed))
          if (box)
            place = grid.place(*box, grid.getFirstRow() + row,
                               grid.getFirstColumn() + column);
        epilogue.emit(frame, sums, placed, column);
      }
  }

  void buildContraction() {
    if (schedule.split == 1)
      epilogue.copyRowLoads(grid, schedule.columns);
    SmallVector<Value> sums = emitContraction(b, region, schedule, grid);
    SmallVector<Value> rings = epilogue.getRowRings();
    if (!rings.empty())
      WaitOp::create(b, rings, 0);
    if (!region.usesTensorCores()) {
      epilogue.emit(grid.getResultFrame(), sums);
      return;
    }
    if (region.swapDistance != 0 && schedule.split == 1)
      for (size_t index = 0; index < region.matmuls.size(); ++index)
        sums.push_back(SwapOp::create(b, sums[index], region.swapDistance));
    finishPieces([&](Coordinate origin, Coordinate shape) {
      return llvm::map_to_vector(
          sums, [&](Value sum) { return b.createExtract(sum, origin, shape); });
    });
    if (!rings.empty() && schedule.isPersistent(region))
      ReleaseOp::create(b, rings);
  }

  void finishAttention(const SoftmaxState &state) {
    if (schedule.split > 1) {
      TileFrame rows =
          grid.getFrame({schedule.rows, 1}, grid.getRow(), std::nullopt);
      partialSums.storeStatistics(rows, state, grid.getShare());
    }
    finishPieces([&](Coordinate origin, Coordinate shape) {
      Value sums = extractPiece(state.sums, origin, shape);
      if (schedule.split > 1)
        return SmallVector<Value>{sums};
      auto spread = [&](Value column) {
        return b.createBroadcast(
            b.createExtract(column, {origin.row, 0}, {shape.row, 1}),
            shape.column);
      };
      Value mass = spread(state.mass);
      return OnlineSoftmax(b, region).getResults(sums, spread(state.top), mass);
    });
  }

  void finishChained(ArrayRef<Value> sums) {
    size_t each = sums.size() / region.countSums();
    finishPieces([&](Coordinate origin, Coordinate shape) {
      SmallVector<Value> pieces;
      for (size_t first = 0; first < sums.size(); first += each)
        pieces.push_back(extractPiece(sums.slice(first, each), origin, shape));
      return pieces;
    });
  }

  /// The `tiles` lie side by side, and the piece within one.
  Value extractPiece(ArrayRef<Value> tiles, Coordinate origin,
                     Coordinate shape) {
    int64_t width = getTileShape(tiles.front().getType()).column;
    return b.createExtract(tiles[origin.column / width],
                           {origin.row, origin.column % width}, shape);
  }

  graph::FusionOp fusion;
  const FusedRegion &region;
  const Schedule &schedule;
  KernelBuilder b;
  Grid grid;
  Epilogue epilogue;
  PartialSums partialSums;
};
} // namespace

TiledKernel tilefuse::tileRegion(OpBuilder &builder,
                                 const ScheduledRegion &source, bool coversRows,
                                 StringRef name) {
  return Tiler(builder, source, name).build(coversRows);
}

//===----------------------------------------------------------------------===//
// The merge of a split
//===----------------------------------------------------------------------===//

static TiledKernel buildMerge(OpBuilder &builder, const ScheduledRegion &source,
                              StringRef name) {
  const FusedRegion &region = source.region;
  const Schedule &schedule = source.schedule;
  Schedule merge;
  FusedRegion flat;
  flat.domain = region.domain;
  if (region.hasSoftmax()) {
    // A block has one row, and so one set of statistics.
    merge.columns =
        std::max<int64_t>(llvm::PowerOf2Ceil(schedule.columns), warpSize);
    merge.columnWarps = merge.columns / warpSize;
  } else {
    // Many shares give a thread enough loads in flight without vectors.
    constexpr int64_t fewShares = 8;
    merge.columnWarps = 4;
    merge.columns =
        merge.getWarps() * warpSize *
        (schedule.split <= fewShares ? vectorBytes / int64_t(sizeof(float))
                                     : 1);
  }

  KernelBuilder b(builder, source.fusion->getLoc(), name, merge.getWarps(),
                  getBufferElements(source));
  Epilogue epilogue(b, source.fusion, region);
  PartialSums partialSums(b, source);
  Grid grid(region.hasSoftmax() ? region : flat, merge);
  grid.forEachTile(b, [&] {
    TileFrame tile = grid.getResultFrame();
    if (region.hasSoftmax())
      epilogue.emit(tile, partialSums.mergeAttention(tile));
    else
      epilogue.emitStreaming(tile, [&](const TileFrame &frame) {
        return partialSums.mergeSums(frame);
      });
  });
  return {b.finish(), grid.getBlockCount(), /*isPersistent=*/false};
}

static TiledKernel buildMergeInto(OpBuilder &builder,
                                  const ScheduledRegion &source,
                                  graph::MergeReader reader, StringRef name) {
  const FusedRegion &region = source.region;
  SmallVector<Type> all = getBufferElements(source);
  size_t ownBuffers = all.size();
  llvm::append_range(all, getBufferElements(reader.fusion));
  for (FormulaNode &node : reader.region.results.nodes)
    node.source += ownBuffers;
  KernelBuilder b(builder, source.fusion->getLoc(), name,
                  reader.schedule.getWarps(), all);

  auto supply = [&](const TileFrame &rows, FormulaEmitter &emitter) {
    ArrayRef<Expr> domain = reader.region.domain;
    Expr position =
        linearize(ArrayRef(rows.point).take_front(domain.size()), domain);
    TileFrame frame{rows.shape, delinearize(position, region.domain),
                    rows.bounds};
    FormulaEmitter epilogue =
        Epilogue(b, source.fusion, region)
            .emit(frame, PartialSums(b, source).mergeSums(frame));
    for (auto [load, result] : reader.loads) {
      unsigned root = region.results.roots[result];
      emitter.define(load, epilogue.get(root, region.results.nodes[root].type));
    }
  };
  Grid grid(reader.region, reader.schedule);
  grid.forEachTile(b, [&] {
    emitReductions(b, reader.region, reader.schedule, grid,
                   ownBuffers + reader.fusion.getInputs().size(),
                   hasCoarseResults(reader.fusion), /*coversRows=*/true,
                   supply);
  });
  return {b.finish(), grid.getBlockCount(), /*isPersistent=*/false};
}

TiledKernel tilefuse::tileMerge(OpBuilder &builder,
                                const ScheduledRegion &source,
                                const graph::MergeReader *reader,
                                StringRef name) {
  return reader ? buildMergeInto(builder, source, *reader, name)
                : buildMerge(builder, source, name);
}
