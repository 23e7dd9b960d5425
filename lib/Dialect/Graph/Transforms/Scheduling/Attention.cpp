//===- Attention.cpp - Tiles for attention --------------------------------===//
//
// Each warp owns whole rows, so a softmax needs no barrier and the weights stay
// in its registers. Few queries are served by putting the heads that share
// their keys in one tile, and by splitting the keys among blocks.
//
//===----------------------------------------------------------------------===//

#include "Search.h"

using namespace tilefuse;
using namespace tilefuse::graph;

namespace {
/// What one product of the scores needs.
struct ProductNeeds {
  OperandNeeds queries, keys;
  ProductFormat format;
  int64_t head;
  /// Keys that are among the values are not copied again.
  bool copiesKeys;
};

class AttentionModel : public CostModel {
public:
  AttentionModel(const FusedRegion &region, const ProblemSize &size,
                 const Device &device)
      : CostModel(region, device), size(size),
        values(OperandNeeds::of(region.rhs, region.getDepthVariable(),
                                region.domain.size() - 1)),
        valueFormat(region.getFormat()), sums(int64_t(region.countSums())),
        sharedHeads(region.domain[region.domain.size() - 3].getOffset()),
        scoreCost(region.lhs.getCost()), resultBytes(getWidestAccess(region)) {
    for (const auto &product : region.getAttention().products)
      products.push_back(
          {OperandNeeds::of(product.queries, region.getHeadVariable(),
                            region.domain.size() - 2),
           OperandNeeds::of(product.keys, region.getDepthVariable(),
                            region.getHeadVariable()),
           ProductFormat::of(product.op), padHeadSize(product.headSize),
           !product.valueLoad});
    for (const FormulaNode &load : region.lhs.getLoads())
      if (load.map.value.uses(region.getDepthVariable()))
        scoreLoadBytes += std::max(getElementBytes(load.type), sumBytes);
    draws = llvm::any_of(region.lhs.nodes, [](const FormulaNode &node) {
      return llvm::isa_and_present<PhiloxOp>(node.op);
    });
  }

  int64_t getSharedBytes(const Schedule &s) const override {
    int64_t queryBytes = getQueryBytes(s), ring = s.stages * getStageBytes(s);
    if (s.usesTma)
      return queryBytes + ring + getBytesBesideQueues(s);
    for (unsigned number : s.findKeyRows(region))
      ring += int64_t(llvm::alignTo(
          s.stages * s.depth * getElementBytes(region.lhs.nodes[number].type),
          ringAlignment));
    return std::max(
        s.holdsQueries(region) ? std::max(queryBytes, ring) : queryBytes + ring,
        s.rows * s.getValueColumns() * (s.split > 1 ? sumBytes : resultBytes));
  }

  int64_t getRegisters(const Schedule &s) const override {
    constexpr int64_t warpBytes = 4 * warpSize;
    int64_t bookkeeping = hasMaskedTiles(s) ? 64 : 44;
    // Chained matmuls keep no maxima or masses, and their operands are plain.
    if (!region.hasSoftmax())
      bookkeeping = s.usesTma ? 44 : 32;
    int64_t rows = s.rows / s.rowWarps;
    int64_t rowBytes =
        (s.columns * sums + s.depth * int64_t(products.size())) * sumBytes +
        s.depth * scoreLoadBytes / 2;
    if (s.usesTma) {
      // Dropout's words are drawn while the dots hold all their registers.
      if (draws)
        rowBytes += s.depth * sumBytes;
      // So are the tests of a window's two ends.
      if (region.getAttention().first && region.getAttention().last)
        rowBytes += 2 * s.depth;
      // A softmax's scores are live beside the weights of the step before.
      return bookkeeping +
             rows * (rowBytes + (region.hasSoftmax() ? 2 * s.depth : 0)) /
                 warpBytes;
    }
    auto getSliceBytes = [](const OperandNeeds &needs, ProductFormat format) {
      int64_t bytes = getElementBytes(format.type);
      return format.getDepth() *
             (2 * needs.bytes / std::max<int64_t>(needs.fragments, 1) +
              (format.isSplit()         ? 2 * bytes
               : needs.prologueCost > 0 ? bytes
                                        : 0));
    };
    auto getCopyRegisters = [&](const OperandNeeds &needs, int64_t width) {
      return double(s.depth * width) *
             (needs.blockingCopies +
              (needs.hasRunTimeStrides ? 2 : 0.5) * needs.copies) /
             double(warpSize * s.rowWarps);
    };
    int64_t sliceBytes =
        s.getValueColumns() * getSliceBytes(values, valueFormat);
    int64_t queryBytes = 0;
    double copies = getCopyRegisters(values, s.columns);
    bool holdsQueries = s.holdsQueries(region);
    for (const ProductNeeds &product : products) {
      int64_t each = getElementBytes(product.format.type) *
                     (product.format.isSplit() ? 2 : 1);
      queryBytes = holdsQueries ? queryBytes + product.head * each
                                : 2 * product.format.getDepth() * each;
      sliceBytes = std::max(
          sliceBytes, s.depth * getSliceBytes(product.keys, product.format));
      if (product.copiesKeys)
        copies += getCopyRegisters(product.keys, product.head);
    }
    return bookkeeping +
           (rows * (rowBytes + queryBytes) + sliceBytes) / warpBytes +
           int64_t(copies);
  }

  double getTiles(const Schedule &s) const override {
    return double(size.batch) / double(s.group) *
           double(llvm::divideCeil(size.rows * s.group, s.rows * s.cluster) *
                  s.cluster);
  }

  Work getWork(const Schedule &s) const override {
    constexpr double storeCost = 4;
    double softmaxCost = region.hasSoftmax() ? 7 : 0;
    auto getPasses = [](ProductFormat format) {
      return getElementBytes(format.type) * (format.isSplit() ? 3 : 1);
    };
    auto getFragmentCost = [](const OperandNeeds &needs, ProductFormat format) {
      return needs.prologueCost + (format.type.isF32() ? 4 : 0);
    };
    int64_t passes = s.columns * sums * getPasses(valueFormat);
    int64_t fragmentCost =
        s.columns * sums * getFragmentCost(values, valueFormat);
    int64_t readBytes = s.columns * values.bytes;
    Work work;
    work.slices =
        softmaxCost + double(s.depth * sums) / double(valueFormat.getDepth());
    work.hasBlockingCopies = values.blockingCopies > 0;
    for (const ProductNeeds &product : products) {
      passes += product.head * getPasses(product.format);
      fragmentCost +=
          product.head * getFragmentCost(product.keys, product.format);
      readBytes += product.head * product.keys.bytes;
      work.slices += double(product.head) / double(product.format.getDepth());
      work.hasBlockingCopies |= product.keys.blockingCopies > 0;
    }
    auto scores = double(s.rows * s.depth), stage = double(getStageBytes(s));
    double tensor = scores * double(passes) / getTensorRate(s);
    int64_t queryReads =
        !s.usesTma && s.holdsQueries(region) ? 0 : getQueryBytes(s);
    int64_t readers = s.usesTma ? s.rows / warpgroupRows : s.rowWarps;
    double shared =
        (stage + double(s.depth * readBytes * readers + queryReads)) /
        Device::sharedBytesPerClock;
    double alu = (scores * (softmaxCost + double(scoreCost + scoreLoadBytes)) +
                  double(region.hasSoftmax() ? s.rows * s.columns : 0) +
                  double(s.rowWarps * s.depth * fragmentCost)) /
                 Device::operationsPerClock;

    // With a bound on either side, about half the keys are seen, and the tiles
    // on the diagonal are part wasted.
    bool isBounded = region.skipsKeys() && 2 * size.rows > size.depth;
    int64_t seen =
        isBounded ? std::min(size.depth, (size.depth + s.rows + s.depth) / 2)
                  : size.depth;
    double results =
        double(size.batch) * double(size.rows) * double(size.columns * sums);
    work.steps =
        double(llvm::divideCeil(llvm::divideCeil(seen, s.depth), s.split));
    work.stepClocks =
        overlap({tensor, shared, alu,
                 stage / double(s.cluster) / Device::cacheBytesPerClock});
    // A lone warpgroup's softmax cannot start until its scores are done.
    if (s.usesTma && s.rowWarps == warpgroupWarps)
      work.stepClocks = std::max(work.stepClocks, tensor / 2 + 1.5 * alu);
    work.stageBytes = stage;
    work.finishClocks = double(s.rows * s.columns * sums) * storeCost /
                        Device::operationsPerClock;
    work.memoryBytes = double(size.batch) / double(sharedHeads) *
                           double(size.depth) * stage / double(s.depth) +
                       2 * results * double(resultBytes);
    work.partialBytes = results * double(sumBytes);
    return work;
  }

  int64_t getLeastShare() const override {
    constexpr int64_t leastElements = 32768, leastKeys = 128;
    int64_t head = padHeadSize(region.getAttention().getLargestHead());
    return std::clamp(leastElements / (head + padHeadSize(size.columns)),
                      leastKeys, CostModel::getLeastShare());
  }

  /// Each of the two loops fills its rings afresh, and one of them is short.
  int64_t getMostStages() const override { return 4; }

  int64_t getSharedHeads() const { return sharedHeads; }

private:
  bool hasMaskedTiles(const Schedule &s) const {
    return region.skipsKeys() || !region.depth.isMultipleOf(s.depth);
  }

  int64_t getStageBytes(const Schedule &s) const {
    int64_t bytes = s.columns * values.bytes;
    for (const ProductNeeds &product : products)
      bytes += product.copiesKeys ? product.head * product.keys.bytes : 0;
    return s.depth * bytes;
  }

  int64_t getQueryBytes(const Schedule &s) const {
    int64_t bytes = 0;
    for (const ProductNeeds &product : products)
      bytes += product.head * product.queries.bytes;
    return s.rows * bytes;
  }

  const ProblemSize &size;
  llvm::SmallVector<ProductNeeds, 2> products;
  OperandNeeds values;
  ProductFormat valueFormat;
  int64_t sums, sharedHeads, scoreCost, resultBytes, scoreLoadBytes = 0;
  bool draws = false;
};
} // namespace

llvm::Expected<Schedule> graph::scheduleAttention(const FusedRegion &region,
                                                  const ProblemSize &size,
                                                  const Device &device,
                                                  const ForcedSchedule &forced,
                                                  Ranking *ranking) {
  AttentionModel model(region, size, device);
  // A tile of several heads spans all the queries, so it skips keys poorly.
  constexpr int64_t mostGroupedQueries = 32;
  int64_t group = size.rows <= mostGroupedQueries ? model.getSharedHeads() : 1;

  Choices rowCounts = upTo(size.rows * group, {16, 32, 64, 128, 256});
  if (device.warpgroupFlopsPerClock > 0)
    rowCounts.push_back(warpgroupRows);
  std::vector<Schedule> shapes;
  for (int64_t rows : unlessForced(forced.figures.rows, rowCounts))
    for (int64_t keys : unlessForced(forced.figures.depth,
                                     upTo(size.depth, {16, 32, 64, 128})))
      for (int64_t warps : unlessForced(forced.figures.rowWarps, {1, 2, 4, 8}))
        shapes.push_back(
            {rows, padHeadSize(size.columns), keys, warps, 1, 1, 1, group});
  return findBest(model, shapes, size.depth, forced, ranking);
}
