//===- Tiler.cpp - The kernels of one scheduled region --------------------===//

#include "Tiler.h"

#include "FormulaEmitter.h"
#include "MainLoops/Attention.h"
#include "MainLoops/ChainedMatmul.h"
#include "MainLoops/Contraction.h"
#include "MainLoops/Reduction.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tilefuse/Dialect/Graph/Analysis/Workspace.h"
#include "tilefuse/Target/Device.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

using graph::FormulaNode;
using graph::FusedRegion;
using graph::rowStatistics;
using graph::Schedule;

static SmallVector<Type> getBufferElements(graph::FusionOp fusion) {
  SmallVector<Type> elements;
  for (ValueRange values :
       {ValueRange(fusion.getInputs()), ValueRange(fusion.getOutputs())})
    llvm::append_range(elements,
                       llvm::map_range(values, graph::getElementType));
  return elements;
}

static bool hasCoarseResults(graph::FusionOp fusion) {
  return llvm::none_of(fusion.getOutputs(), [](Value output) {
    return graph::getElementType(output).isF32();
  });
}

/// Partial sums of i32 lie in the same buffer of f32 as others.
static Value reinterpret(KernelBuilder &b, Value tile, Type element) {
  Type type = b.getTileType(getTileShape(tile.getType()), element);
  return type == tile.getType() ? tile
                                : arith::BitcastOp::create(b, type, tile);
}

namespace {
class Tiler {
public:
  Tiler(OpBuilder &builder, const ScheduledRegion &source)
      : builder(builder), fusion(source.fusion), region(source.region),
        schedule(source.schedule), buffers(getBufferElements(fusion)),
        isCoarse(hasCoarseResults(fusion)) {
    if (schedule.split > 1)
      buffers.push_back(builder.getF32Type());
  }

  TiledKernel buildMain(StringRef name, bool coversRows) {
    KernelBuilder b(builder, fusion.getLoc(), name, schedule.getWarps(),
                    buffers, schedule.cluster);
    Grid grid(region, schedule);
    grid.forEachTile(b, [&] {
      if (region.hasSoftmax())
        finishAttention(b, grid, emitAttention(b, region, schedule, grid));
      else if (region.attention)
        finishChained(b, grid, emitChainedMatmuls(b, region, schedule, grid));
      else if (region.reduction)
        emitReductions(b, region, schedule, grid, fusion.getInputs().size(),
                       isCoarse, coversRows);
      else if (region.matmuls.empty())
        emitStreaming(b, grid.getResultFrame(),
                      [](const TileFrame &) { return SmallVector<Value>(); });
      else
        buildContraction(b, grid);
    });
    return {b.finish(), grid.getBlockCount(), schedule.isPersistent(region)};
  }

  /// The shares are added in a fixed order, so every run gives the same bits.
  TiledKernel buildMerge(StringRef name) {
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

    KernelBuilder b(builder, fusion.getLoc(), name, merge.getWarps(), buffers);
    Grid grid(region.hasSoftmax() ? region : flat, merge);
    grid.forEachTile(b, [&] {
      TileFrame tile = grid.getResultFrame();
      if (region.hasSoftmax())
        emitResults(b, tile, mergeAttention(b, tile));
      else
        emitStreaming(b, tile, [&](const TileFrame &frame) {
          return mergeSums(b, frame);
        });
    });
    return {b.finish(), grid.getBlockCount(), /*isPersistent=*/false};
  }

  TiledKernel buildMergeInto(graph::MergeReader reader, StringRef name) {
    SmallVector<Type> all = buffers;
    llvm::append_range(all, getBufferElements(reader.fusion));
    for (FormulaNode &node : reader.region.results.nodes)
      node.source += buffers.size();
    KernelBuilder b(builder, fusion.getLoc(), name, reader.schedule.getWarps(),
                    all);

    auto supply = [&](const TileFrame &rows, FormulaEmitter &emitter) {
      ArrayRef<Expr> domain = reader.region.domain;
      Expr position =
          linearize(ArrayRef(rows.point).take_front(domain.size()), domain);
      TileFrame frame{rows.shape, delinearize(position, region.domain),
                      rows.bounds};
      FormulaEmitter epilogue = emitResults(b, frame, mergeSums(b, frame));
      for (auto [load, result] : reader.loads) {
        unsigned root = region.results.roots[result];
        emitter.define(load,
                       epilogue.get(root, region.results.nodes[root].type));
      }
    };
    Grid grid(reader.region, reader.schedule);
    grid.forEachTile(b, [&] {
      emitReductions(b, reader.region, reader.schedule, grid,
                     buffers.size() + reader.fusion.getInputs().size(),
                     hasCoarseResults(reader.fusion), /*coversRows=*/true,
                     supply);
    });
    return {b.finish(), grid.getBlockCount(), /*isPersistent=*/false};
  }

private:
  Value getPartialSums(KernelBuilder &b) {
    return b.getBuffer(buffers.size() - 1);
  }

  IndexMap placePartialSum(const TileFrame &frame, unsigned index,
                           const Expr &share) {
    IndexMap map = frame.place(
        {{}, linearize(getIdentityIndex(region.domain), region.domain), {}});
    map.value =
        map.value + (share + index * schedule.split) * product(region.domain);
    return map;
  }

  /// Each row has the statistics of all its shares together.
  IndexMap placeStatistic(const TileFrame &frame, const Expr &number) {
    ArrayRef<Expr> rows = ArrayRef(region.domain).drop_back();
    IndexMap map =
        frame.place({{}, linearize(getIdentityIndex(rows), rows), {}});
    map.value =
        (map.value * rowStatistics + product(region.domain)) * schedule.split +
        number;
    return map;
  }

  SmallVector<Value> mergeSums(KernelBuilder &b, const TileFrame &frame) {
    SmallVector<Value> sums = addShares(b, frame);
    if (region.swapDistance != 0) {
      TileFrame partners = frame;
      Expr &column = partners.point[region.domain.size() - 1];
      column = graph::getPartner(column, region.swapDistance);
      llvm::append_range(sums, addShares(b, partners));
    }
    return sums;
  }

  SmallVector<Value> addShares(KernelBuilder &b, const TileFrame &frame) {
    SmallVector<Value> sums(region.countSums());
    for (auto [index, sum] : llvm::enumerate(sums))
      for (int64_t share = 0; share < schedule.split; ++share) {
        Value part = b.createLoad(frame.shape, getPartialSums(b),
                                  placePartialSum(frame, index, share));
        part = reinterpret(b, part, region.getFormat().getSumType());
        sum = sum ? createCombine(b, Combiner::Sum, sum, part) : part;
      }
    return sums;
  }

  SmallVector<Value> mergeAttention(KernelBuilder &b, const TileFrame &frame) {
    int64_t count = rowStatistics * schedule.split;
    Coordinate shape{int64_t(llvm::PowerOf2Ceil(count)), 1};
    Expr number = Expr::variable(0, shape.row);
    Value ring = b.createRing(1, shape, b.getF32Type(), /*isLasting=*/false);
    b.createCopy(
        getPartialSums(b),
        placeStatistic({shape, frame.point, {count - 1 - number}}, number),
        ring);
    CommitOp::create(b);

    SmallVector<SoftmaxState> shares(schedule.split);
    for (auto [share, state] : llvm::enumerate(shares))
      state.sums = {b.createLoad(frame.shape, getPartialSums(b),
                                 placePartialSum(frame, 0, int64_t(share)))};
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

  /// A result that has a place in `boxes` is stored by TMA. The frame starts at
  /// `column` of the block's tile.
  FormulaEmitter emitResults(KernelBuilder &b, const TileFrame &frame,
                             ArrayRef<Value> sums,
                             ArrayRef<std::optional<PlacedBox>> boxes = {},
                             int64_t column = 0) {
    FormulaEmitter emitter(b, region.results, frame, isCoarse);
    for (auto [number, node] : llvm::enumerate(region.results.nodes))
      if (node.kind == FormulaNode::Kind::Sum)
        emitter.define(number, sums[node.source]);
      else if (Value ring = rowRings.lookup(number))
        emitter.define(number, b.createRead(ring, {0, column}, frame.shape));
    for (auto [index, root, store] :
         llvm::enumerate(region.results.roots, region.stores)) {
      Type type = region.results.nodes[root].type;
      Value buffer = b.getBuffer(fusion.getInputs().size() + index);
      Conditions overlap = frame.findOverlap(store);
      if (std::optional<PlacedBox> box =
              boxes.empty() ? std::nullopt : boxes[index]) {
        b.storeBox(emitter.get(root, type), buffer, *box);
      } else if (overlap.empty()) {
        b.createStore(emitter.get(root, type), buffer, frame.place(store));
      } else if (!isNeverTrue(overlap)) {
        // Of merged projections, most tiles hold a part of only one.
        emitter.emitShared();
        auto branch = scf::IfOp::create(b, b.createCondition(overlap, {}),
                                        /*withElseRegion=*/false);
        OpBuilder::InsertionGuard guard(b);
        b.setInsertionPointToStart(branch.thenBlock());
        b.createStore(FormulaEmitter(emitter).get(root, type), buffer,
                      frame.place(store));
      }
    }
    return emitter;
  }

  /// Where only the domain's ragged end stops whole vectors, the tiles before
  /// the last run a version without the bounds.
  void
  emitStreaming(KernelBuilder &b, const TileFrame &frame,
                function_ref<SmallVector<Value>(const TileFrame &)> emitSums) {
    auto emit = [&](const TileFrame &where) {
      emitResults(b, where, emitSums(where));
    };
    if (frame.bounds.empty() ||
        !b.isNarrowedByConditions(frame.shape,
                                  frame.place(region.stores.front())))
      return emit(frame);

    Value isWhole =
        b.createCondition(frame.bounds, frame.shape - Coordinate{1, 1});
    auto branch = scf::IfOp::create(b, isWhole, /*withElseRegion=*/true);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(branch.thenBlock());
    emit({frame.shape, frame.point, {}});
    b.setInsertionPointToStart(branch.elseBlock());
    emit(frame);
  }

  /// Runs the epilogue on each piece of the sums, or leaves them for the merge.
  void finishPieces(
      KernelBuilder &b, const Grid &grid,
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
          for (auto [index, sum] : llvm::enumerate(sums))
            b.createStore(reinterpret(b, sum, b.getF32Type()),
                          getPartialSums(b),
                          placePartialSum(frame, index, grid.getShare()));
          continue;
        }
        std::vector<std::optional<PlacedBox>> placed(boxes.size());
        for (auto [box, place] : llvm::zip_equal(boxes, placed))
          if (box)
            place = grid.place(*box, grid.getFirstRow() + row,
                               grid.getFirstColumn() + column);
        emitResults(b, frame, sums, placed, column);
      }
  }

  /// Their latency passes during the main loop, and each is read once.
  void copyRowLoads(KernelBuilder &b, const Grid &grid) {
    Coordinate shape{1, schedule.columns};
    TileFrame frame = grid.getFrame(shape, std::nullopt, grid.getColumn());
    for (unsigned number : region.findRowLoads()) {
      const FormulaNode &load = region.results.nodes[number];
      Value ring = b.createRing(1, shape, load.type, /*isLasting=*/false);
      b.createCopy(b.getBuffer(load.source), frame.place(load.map), ring);
      rowRings[number] = ring;
    }
    if (!rowRings.empty())
      CommitOp::create(b);
  }

  void buildContraction(KernelBuilder &b, const Grid &grid) {
    if (schedule.split == 1)
      copyRowLoads(b, grid);
    SmallVector<Value> sums = emitContraction(b, region, schedule, grid);
    SmallVector<Value> rings(llvm::make_second_range(rowRings));
    if (!rings.empty())
      WaitOp::create(b, rings, 0);
    if (!region.usesTensorCores()) {
      emitResults(b, grid.getResultFrame(), sums);
      return;
    }
    if (region.swapDistance != 0 && schedule.split == 1)
      for (size_t index = 0; index < region.matmuls.size(); ++index)
        sums.push_back(SwapOp::create(b, sums[index], region.swapDistance));
    finishPieces(b, grid, [&](Coordinate origin, Coordinate shape) {
      return llvm::map_to_vector(
          sums, [&](Value sum) { return b.createExtract(sum, origin, shape); });
    });
    if (!rings.empty() && schedule.isPersistent(region))
      ReleaseOp::create(b, rings);
  }

  void finishAttention(KernelBuilder &b, const Grid &grid,
                       const SoftmaxState &state) {
    if (schedule.split > 1) {
      TileFrame rows =
          grid.getFrame({schedule.rows, 1}, grid.getRow(), std::nullopt);
      b.createStore(state.top, getPartialSums(b),
                    placeStatistic(rows, grid.getShare() * rowStatistics));
      b.createStore(state.mass, getPartialSums(b),
                    placeStatistic(rows, grid.getShare() * rowStatistics + 1));
    }
    finishPieces(b, grid, [&](Coordinate origin, Coordinate shape) {
      Value sums = extractPiece(b, state.sums, origin, shape);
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

  void finishChained(KernelBuilder &b, const Grid &grid, ArrayRef<Value> sums) {
    size_t each = sums.size() / region.countSums();
    finishPieces(b, grid, [&](Coordinate origin, Coordinate shape) {
      SmallVector<Value> pieces;
      for (size_t first = 0; first < sums.size(); first += each)
        pieces.push_back(
            extractPiece(b, sums.slice(first, each), origin, shape));
      return pieces;
    });
  }

  /// The `tiles` lie side by side, and the piece within one.
  static Value extractPiece(KernelBuilder &b, ArrayRef<Value> tiles,
                            Coordinate origin, Coordinate shape) {
    int64_t width = getTileShape(tiles.front().getType()).column;
    return b.createExtract(tiles[origin.column / width],
                           {origin.row, origin.column % width}, shape);
  }

  OpBuilder &builder;
  graph::FusionOp fusion;
  const FusedRegion &region;
  const Schedule &schedule;
  SmallVector<Type> buffers;
  /// By the number of the load.
  llvm::MapVector<unsigned, Value> rowRings;
  bool isCoarse;
};
} // namespace

TiledKernel tilefuse::tileRegion(OpBuilder &builder,
                                 const ScheduledRegion &source, bool coversRows,
                                 StringRef name) {
  return Tiler(builder, source).buildMain(name, coversRows);
}

TiledKernel tilefuse::tileMerge(OpBuilder &builder,
                                const ScheduledRegion &source,
                                const graph::MergeReader *reader,
                                StringRef name) {
  Tiler tiler(builder, source);
  return reader ? tiler.buildMergeInto(*reader, name) : tiler.buildMerge(name);
}
