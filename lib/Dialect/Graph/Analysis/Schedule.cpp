//===- Schedule.cpp - The tuning choices of one kernel --------------------===//

#include "tilefuse/Dialect/Graph/Analysis/Schedule.h"

#include "tilefuse/Dialect/Graph/Analysis/Boxes.h"
#include "tilefuse/Target/Device.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

/// `wgmma` cannot spill its sums.
static constexpr int64_t mostGroupSums = 192;

Schedule Schedule::from(ScheduleAttr attribute) {
  ArrayRef<int64_t> tile = attribute.getTile(), warps = attribute.getWarps();
  return {tile[0],
          tile[1],
          tile.size() > 2 ? tile[2] : 1,
          warps[0],
          warps[1],
          attribute.getStages(),
          attribute.getSplit(),
          attribute.getGroup(),
          attribute.getCluster(),
          attribute.getTma()};
}

ScheduleAttr Schedule::toAttribute(MLIRContext *context, bool hasDepth,
                                   DictionaryAttr multiples,
                                   ArrayRef<Expr> when) const {
  SmallVector<int64_t> tile{rows, columns};
  if (hasDepth)
    tile.push_back(depth);
  return ScheduleAttr::get(
      context, DenseI64ArrayAttr::get(context, tile),
      DenseI64ArrayAttr::get(context, {rowWarps, columnWarps}), stages, split,
      group, multiples,
      when.empty() ? ConditionsAttr() : ConditionsAttr::get(context, when),
      usesTma, cluster);
}

std::string Schedule::str() const {
  if (depth == 1)
    return llvm::formatv("tile={0}x{1}", rows, columns);
  std::string text =
      llvm::formatv("tile={0}x{1}x{2},warps={3}x{4},stages={5}", rows, columns,
                    depth, rowWarps, columnWarps, stages);
  if (split > 1)
    text += ",split=" + std::to_string(split);
  if (usesTma)
    text += ",copy=tma";
  if (cluster > 1)
    text += ",cluster=" + std::to_string(cluster);
  return text;
}

static StringRef findWarpgroupMisfit(const Schedule &s,
                                     const FusedRegion &region) {
  if (!s.usesTma)
    return s.cluster == 1 ? "" : "a cluster needs copy=tma";
  if (s.columnWarps != 1 ||
      (s.rowWarps != warpgroupWarps && s.rowWarps != 2 * warpgroupWarps))
    return "with TMA, the warps are 4x1 or 8x1";
  if (std::max({s.rows, s.columns, s.depth}) > mostBoxSize ||
      s.columns % 16 != 0)
    return "with TMA, the tile's sizes are multiples of 16, up to 256";
  // A box's lines have at least 32 bytes.
  for (const FormulaNode &load : region.lhs.getLoads())
    if (!region.attention && isByteType(load.type) && s.depth % 32 != 0)
      return "with TMA, bytes need a depth that is a multiple of 32";
  if (s.rows * s.columns * int64_t(region.countSums()) *
          (region.getFormat().isFP8() ? 2 : 1) >
      mostGroupSums * warpSize * s.rowWarps)
    return "the tile does not fit in the warps' registers";
  if (s.stages < 2)
    return "with TMA, there are at least 2 stages";
  if (s.cluster > 2 || (s.cluster > 1 && region.skipsKeys()))
    return "a cluster has 1 or 2 blocks, and 1 where attention skips keys";
  return {};
}

StringRef Schedule::findMisfit(const FusedRegion &region) const {
  constexpr int64_t mostDepth = 512, mostStages = 16;
  if (!llvm::isPowerOf2_64(getWarps()) || getWarps() > 32)
    return "a block has 1, 2, 4, 8, 16 or 32 warps";
  auto sums = int64_t(region.countSums());
  if (rows * columns * sums >
          Device::registersPerThread * warpSize * getWarps() ||
      rows * columns * sums > Device::registersPerMultiprocessor)
    return "the tile does not fit in the warps' registers";
  if (!region.usesTensorCores()) {
    if (depth != 1 || stages != 1 || split != 1 || usesTma || cluster != 1)
      return "only a float matmul has a tile depth, stages or a split";
    if (!region.reduction && !llvm::isPowerOf2_64(rows * columns))
      return "the tile's sizes must be powers of two";
    return {};
  }
  if (rows % (instructionRows * rowWarps) != 0 ||
      columns % (instructionColumns * columnWarps) != 0)
    return "each warp's share of the tile must be a multiple of 16x8";
  if (int64_t half = region.swapDistance;
      half != 0 && (columns % (2 * half) != 0 ||
                    (half >= instructionColumns &&
                     half % (instructionColumns * columnWarps) != 0)))
    return "columns that the epilogue pairs must fall to one warp of one tile";
  if (depth % region.getFormat().getDepth() != 0 || depth > mostDepth)
    return "the tile's depth must be a multiple of 16 (8 for f32, 32 for "
           "bytes), up to 512";
  if (region.attention &&
      (columnWarps != 1 || depth % 16 != 0 ||
       rows * (columns * sums +
               depth * int64_t(region.attention->products.size())) >
           Device::registersPerThread * warpSize * getWarps() ||
       columns != padHeadSize(region.domain.back().getOffset())))
    return "attention needs one warp across, a tile as wide as the padded "
           "values, and a multiple of 16 keys whose scores fit in registers";
  if (stages > mostStages || split > mostSplit)
    return "there are at most 16 stages and a split of at most 64";
  return findWarpgroupMisfit(*this, region);
}

StringRef Schedule::findMisfitOrObstacle(const FusedRegion &region) const {
  StringRef misfit = findMisfit(region);
  if (misfit.empty() && usesTma)
    return BoxFinder(region, groupsHeads(region)).findObstacle();
  return misfit;
}

std::pair<int64_t, int64_t>
Schedule::getEpiloguePiece(const FusedRegion &region) const {
  if (usesTma) {
    // One swizzled panel of the widest result.
    constexpr int64_t panelBytes = 128, leastColumns = 16;
    int64_t bytes = split > 1 ? sizeof(float) : 2;
    for (auto [root, store] :
         llvm::zip_equal(region.results.roots, region.stores))
      if (!region.attention || store.value.uses(region.domain.size() - 1))
        bytes =
            std::max(bytes, getElementBytes(region.results.nodes[root].type));
    // Partners double the operands that the epilogue holds.
    if (region.swapDistance != 0)
      bytes *= 2;
    return {instructionRows * rowWarps,
            std::gcd(columns, std::max(panelBytes / bytes, leastColumns))};
  }
  if (region.attention)
    return {rows, getValueColumns()};
  constexpr int64_t mostPerThread = 32;
  int64_t most = mostPerThread * warpSize * getWarps();
  auto getLargestDivisor = [](int64_t size, int64_t step, int64_t limit) {
    int64_t best = step;
    for (int64_t part = step; part <= std::min(size, limit); part += step)
      if (size % part == 0)
        best = part;
    return best;
  };
  // Whole rows come first: they make the longest runs in memory.
  int64_t leastRows = instructionRows * rowWarps;
  int64_t pieceColumns = getLargestDivisor(
      columns, instructionColumns * columnWarps, most / leastRows);
  return {getLargestDivisor(rows, leastRows, most / pieceColumns),
          pieceColumns};
}

bool Schedule::holdsQueries(const FusedRegion &region) const {
  constexpr int64_t mostRegisters = 160, registerBytes = 4;
  int64_t queryBytes = 0, scores = 0;
  for (const auto &product : region.getAttention().products) {
    ProductFormat format = ProductFormat::of(product.op);
    queryBytes += padHeadSize(product.headSize) * getElementBytes(format.type) *
                  (format.isSplit() ? 2 : 1);
    scores += depth;
  }
  // The limit leaves room for one product's scores.
  return rows * (queryBytes / registerBytes +
                 columns * int64_t(region.countSums()) + scores - depth) <=
         mostRegisters * warpSize * getWarps();
}

SmallVector<unsigned> Schedule::findKeyRows(const FusedRegion &region) const {
  constexpr size_t most = 4;
  SmallVector<unsigned> numbers;
  if (usesTma || region.hasSoftmax())
    return numbers;
  auto [begin, end] = region.getRowAxes(groupsHeads(region));
  uint64_t rowVariables = (uint64_t(1) << end) - (uint64_t(1) << begin);
  for (auto [number, node] : llvm::enumerate(region.lhs.nodes))
    if (isStaged(node, region.getDepthVariable()) &&
        (node.map.getVariableMask() & rowVariables) == 0 &&
        numbers.size() < most)
      numbers.push_back(number);
  return numbers;
}

int64_t Schedule::getValueColumns() const {
  constexpr int64_t most = 80, step = 16;
  int64_t piece = most;
  while (columns % piece != 0)
    piece -= step;
  return piece;
}

int64_t graph::getRunOfRepeats(const FormulaNode &load, unsigned variable) {
  constexpr int64_t longest = 512;
  const IndexMap &map = load.map;
  if (!map.uses(variable))
    return 1;
  unsigned within = map.extents.size();
  Index point = getIdentityIndex(map.extents);
  int64_t run = 1;
  for (int64_t next = 2; next <= longest; run = std::exchange(next, 2 * next)) {
    point[variable] =
        Expr::variable(variable, ceilDiv(map.extents[variable], next)) * next +
        Expr::variable(within, next);
    if (map.compose(point, {}).uses(within))
      break;
  }
  return run;
}
