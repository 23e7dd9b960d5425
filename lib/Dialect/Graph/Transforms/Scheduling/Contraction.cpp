//===- Contraction.cpp - Tiles for tensor cores ---------------------------===//
//
// Thin and deep products need no rules of their own: narrow tiles with many
// stages win when bandwidth bounds the time, and a split wins when the tiles
// alone would leave multiprocessors idle.
//
//===----------------------------------------------------------------------===//

#include "Search.h"

#include <cmath>

using namespace tilefuse;
using namespace tilefuse::graph;
using llvm::SmallVector;

namespace {
class ContractionModel : public CostModel {
public:
  ContractionModel(const FusedRegion &region, const ProblemSize &size,
                   const Device &device)
      : CostModel(region, device), size(size),
        lhs(OperandNeeds::of(region.lhs, region.getDepthVariable(),
                             region.domain.size() - 2, /*stretches=*/true)),
        rhs(OperandNeeds::of(region.rhs, region.getDepthVariable(),
                             region.domain.size() - 1, /*stretches=*/true)),
        sums(int64_t(region.matmuls.size())),
        products(region.getFormat().isSplit() ? 3 : 1),
        operandBytes(getElementBytes(region.getFormat().type)),
        sliceDepth(region.getFormat().getDepth()),
        resultBytes(getWidestAccess(region)),
        epilogueCost(region.results.getCost()), rowLoads(region.findRowLoads()),
        hasPrologue(llvm::any_of(region.lhs.roots, [&](unsigned root) {
          return !isStaged(region.lhs.nodes[root], region.getDepthVariable());
        })) {}

  int64_t getSharedBytes(const Schedule &s) const override {
    int64_t rows = 0;
    for (unsigned load : rowLoads)
      rows += int64_t(llvm::alignTo(
          s.columns * getElementBytes(region.results.nodes[load].type),
          ringAlignment));
    rows +=
        ringAlignment * int64_t(lhs.stretched.size() + rhs.stretched.size());
    if (s.usesTma)
      return rows + s.stages * getStageBytes(s) + getBytesBesideQueues(s);
    auto [pieceRows, pieceColumns] = s.getEpiloguePiece(region);
    int64_t pieceBytes = s.split > 1 ? sumBytes : resultBytes;
    return rows + std::max(s.stages * getStageBytes(s),
                           pieceRows * pieceColumns * pieceBytes);
  }

  int64_t getRegisters(const Schedule &s) const override {
    constexpr int64_t bookkeeping = 40;
    int64_t threads = warpSize * s.getWarps();
    bool isFP8 = region.getFormat().isFP8();
    bool hasSecondSums = products > 1 || (isFP8 && s.usesTma);
    int64_t sumRegisters =
        s.rows * s.columns / threads * sums * (hasSecondSums ? 2 : 1);
    if (s.usesTma) {
      // A prologue holds a whole step, as it was read and as it is multiplied.
      int64_t bytes =
          hasPrologue ? lhs.bytes + lhs.fragments * operandBytes : 0;
      constexpr int64_t epilogue = 32;
      return bookkeeping + sumRegisters +
             std::max(s.rows * s.depth * bytes / (4 * threads), epilogue);
    }
    auto count = [&](const OperandNeeds &needs, int64_t side, int64_t warps) {
      // Two slices are held, with what a prologue or a split makes of one.
      int64_t bytes = 2 * needs.bytes;
      // A byte shares a register only with its neighbours in one operand's
      // register, and only if they are neighbours in memory too.
      bytes +=
          2 * (needs.bytesAlong * (operandBytes - 1) + needs.bytesAcross * 3);
      bytes += 4 * int64_t(needs.stretched.size());
      if (needs.prologueCost > 0 || operandBytes == sumBytes)
        bytes += needs.fragments * operandBytes;
      double elements = double(side * s.depth) / double(threads);
      double copyRegisters = 2 * needs.blockingCopies +
                             (needs.hasRunTimeStrides ? 2 * needs.copies : 0);
      return side / warps * sliceDepth * bytes / (4 * warpSize) +
             int64_t(elements * copyRegisters);
    };
    // Split products, and those of FP8, start from zero, in registers of their
    // own. ptxas starts those of later slices early, so deep steps need more.
    int64_t freshProducts =
        32 + s.rows * s.columns / threads * s.depth / sliceDepth / 2;
    return bookkeeping + (products > 1 || isFP8 ? freshProducts : 0) +
           sumRegisters + count(lhs, s.rows, s.rowWarps) +
           count(rhs, s.columns, s.columnWarps);
  }

  double getTiles(const Schedule &s) const override {
    return double(size.batch) *
           double(llvm::divideCeil(size.rows, s.rows * s.cluster) * s.cluster) *
           double(llvm::divideCeil(size.columns, s.columns));
  }

  Work getWork(const Schedule &s) const override {
    constexpr double storeCost = 4;
    double results =
        double(size.batch) * double(size.rows) * double(size.columns);
    Work work;
    work.steps = double(
        llvm::divideCeil(llvm::divideCeil(size.depth, s.depth), s.split));
    work.stepClocks = getStepClocks(s);
    work.slices = double(s.depth) / double(sliceDepth);
    work.stageBytes = double(getStageBytes(s));
    work.hasBlockingCopies = lhs.blockingCopies + rhs.blockingCopies > 0;
    work.finishClocks = double(s.rows * s.columns) *
                        (double(epilogueCost) + storeCost) /
                        Device::operationsPerClock;
    work.memoryBytes =
        double(size.batch) * double(size.depth) *
            (double(size.rows) * getBytesEach(lhs, s.depth, s.rows) +
             double(size.columns) * getBytesEach(rhs, s.depth, s.columns)) +
        results * double(resultBytes);
    work.partialBytes = results * double(sums * sumBytes);
    return work;
  }

private:
  int64_t getStageBytes(const Schedule &s) const {
    return lhs.getTileBytes(s.depth, s.rows) +
           rhs.getTileBytes(s.depth, s.columns);
  }

  static double getBytesEach(const OperandNeeds &needs, int64_t depth,
                             int64_t side) {
    return double(needs.getTileBytes(depth, side)) / double(depth * side);
  }

  /// The time of one step of one block that has the multiprocessor to itself.
  double getStepClocks(const Schedule &s) const {
    auto lhsTile = double(s.rows * s.depth),
         rhsTile = double(s.columns * s.depth);
    double lhsBytes = getBytesEach(lhs, s.depth, s.rows),
           rhsBytes = getBytesEach(rhs, s.depth, s.columns);
    double lhsReads = lhsTile * double(s.columnWarps);
    // `wgmma` reads the right operand once for each 64 rows.
    double rhsReads = rhsTile * (s.usesTma ? double(s.rows) / warpgroupRows
                                           : double(s.rowWarps));
    double tensor = lhsTile *
                    double(s.columns * sums * products * operandBytes) /
                    getTensorRate(s);
    double shared =
        ((lhsTile + lhsReads) * lhsBytes + (rhsTile + rhsReads) * rhsBytes) /
        Device::sharedBytesPerClock;
    double cache = double(s.depth) *
                   (double(std::min(s.rows, size.rows)) * lhsBytes +
                    double(std::min(s.columns, size.columns)) * rhsBytes /
                        double(s.cluster)) /
                   Device::cacheBytesPerClock;
    double perCopy = s.usesTma ? 0 : 2;
    int64_t rounding = operandBytes == sumBytes ? products + 1 : 0;
    double alu = (lhsReads * double(lhs.prologueCost + rounding) +
                  rhsReads * double(rhs.prologueCost + rounding) +
                  perCopy * (lhsTile * lhs.copies + rhsTile * rhs.copies)) /
                 Device::operationsPerClock;
    return overlap({tensor, shared, cache, alu});
  }

  const ProblemSize &size;
  OperandNeeds lhs, rhs;
  int64_t sums, products, operandBytes, sliceDepth, resultBytes, epilogueCost;
  SmallVector<unsigned> rowLoads;
  bool hasPrologue;
};
} // namespace

/// Lists the tiles and warps, with the other figures left at one.
static std::vector<Schedule> listShapes(const FusedRegion &region,
                                        const ProblemSize &size,
                                        const Schedule &forced,
                                        bool mayUseTma) {
  int64_t slice = region.getFormat().getDepth();
  Choices rows = upTo(size.rows, {16, 32, 64, 96, 128, 160, 192, 256});
  Choices columns = upTo(size.columns, {8, 16, 32, 64, 96, 128, 160, 192, 256});
  Choices depths =
      upTo(size.depth, {slice, 2 * slice, 4 * slice, 8 * slice, 16 * slice});
  if (mayUseTma) {
    rows.push_back(warpgroupRows);
    columns.push_back(16);
  }
  // An epilogue that pairs columns needs a tile of whole runs.
  if (region.swapDistance >= instructionColumns)
    columns.push_back(2 * region.swapDistance);
  if (forced.rowWarps != 0) {
    rows.push_back(instructionRows * forced.rowWarps);
    columns.push_back(instructionColumns * forced.columnWarps);
  }
  constexpr int64_t mostWarps = 8;
  std::vector<Schedule> shapes;
  for (int64_t m : unlessForced(forced.rows, rows))
    for (int64_t n : unlessForced(forced.columns, columns))
      for (int64_t k : unlessForced(forced.depth, depths))
        for (int64_t down : unlessForced(forced.rowWarps, {1, 2, 4, 8}))
          for (int64_t across : unlessForced(forced.columnWarps, {1, 2, 4, 8}))
            if (down * across <= mostWarps || forced.rowWarps != 0)
              shapes.push_back({m, n, k, down, across});
  return shapes;
}

/// Blocks that run together read the least when their tiles form a square.
static int64_t chooseGroup(const Schedule &s, const ProblemSize &size,
                           int64_t running) {
  // A cluster counts as one tall tile.
  int64_t rows = s.rows * s.cluster;
  running /= s.cluster;
  auto rowTiles = int64_t(llvm::divideCeil(size.rows, rows));
  auto columnTiles = int64_t(llvm::divideCeil(size.columns, s.columns));
  if (columnTiles == 1 ||
      double(rowTiles) * double(columnTiles) <= double(running))
    return 1;
  double square = std::sqrt(double(running * s.columns) / double(rows));
  int64_t group = int64_t(1) << std::lround(std::log2(std::max(square, 1.0)));
  return std::min(group, rowTiles);
}

llvm::Expected<Schedule>
graph::scheduleContraction(const FusedRegion &region, const ProblemSize &size,
                           const Device &device, const ForcedSchedule &forced,
                           Ranking *ranking) {
  ContractionModel model(region, size, device);
  llvm::Expected<Schedule> best =
      findBest(model,
               listShapes(region, size, forced.figures,
                          device.warpgroupFlopsPerClock > 0),
               size.depth, forced, ranking);
  auto setGroup = [&](Schedule &s) {
    s.group =
        forced.figures.group != 0
            ? forced.figures.group
            : chooseGroup(s, size,
                          model.getResidentBlocks(s) * device.multiprocessors);
  };
  if (best)
    setGroup(*best);
  if (ranking)
    for (RatedSchedule &rated : *ranking)
      setGroup(rated.schedule);
  return best;
}
