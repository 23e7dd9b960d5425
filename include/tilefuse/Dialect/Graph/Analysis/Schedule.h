//===- Schedule.h - The tuning choices of one kernel ------------*- C++ -*-===//

#ifndef TILEFUSE_DIALECT_GRAPH_ANALYSIS_SCHEDULE_H
#define TILEFUSE_DIALECT_GRAPH_ANALYSIS_SCHEDULE_H

#include "tilefuse/Dialect/Graph/Analysis/Region.h"

namespace tilefuse::graph {

/// The result piece of one tensor-core instruction.
constexpr int64_t instructionRows = 16, instructionColumns = 8;

constexpr int64_t mostSplit = 64;

/// The figures of a ScheduleAttr, which describes them.
struct Schedule {
  int64_t rows = 1, columns = 1, depth = 1;
  int64_t rowWarps = 1, columnWarps = 1;
  int64_t stages = 1, split = 1, group = 1;
  int64_t cluster = 1;
  bool usesTma = false;

  static Schedule from(ScheduleAttr attribute);
  ScheduleAttr toAttribute(mlir::MLIRContext *context, bool hasDepth,
                           mlir::DictionaryAttr multiples,
                           llvm::ArrayRef<Expr> when) const;

  /// In the form that --schedule takes.
  std::string str() const;

  int64_t getWarps() const { return rowWarps * columnWarps; }

  /// Returns why the tiler cannot build `region` this way, or nothing. With
  /// TMA, `BoxFinder::findObstacle` has a say too.
  llvm::StringRef findMisfit(const FusedRegion &region) const;
  /// Asks both. It is too slow for a search to ask of each schedule.
  llvm::StringRef findMisfitOrObstacle(const FusedRegion &region) const;

  /// Whether attention puts the heads that share their keys in one tile.
  bool groupsHeads(const FusedRegion &region) const {
    return region.attention && group > 1;
  }
  /// Whether each block walks over many tiles. Tiles that see different numbers
  /// of keys are better dealt out by the GPU.
  bool isPersistent(const FusedRegion &region) const {
    return usesTma && !region.skipsKeys();
  }

  /// An epilogue runs on one piece of the sums at a time, so that its operands
  /// need few registers and little shared memory. Returns rows and columns.
  std::pair<int64_t, int64_t> getEpiloguePiece(const FusedRegion &region) const;

  /// Whether attention keeps its queries in registers, not in shared memory.
  bool holdsQueries(const FusedRegion &region) const;
  /// The loads of chained matmuls' weights that are one row of a tile of keys,
  /// and so go through rings. With TMA there are none.
  llvm::SmallVector<unsigned> findKeyRows(const FusedRegion &region) const;
  /// Attention reads the values, and keeps its sums, this many columns at a
  /// time.
  int64_t getValueColumns() const;

  bool operator==(const Schedule &other) const = default;
};

/// Whether a load of an operand goes through a ring in shared memory. The
/// others are the same at every value of the loop's `variable`, and are loaded
/// once.
inline bool isStaged(const FormulaNode &load, unsigned variable) {
  return load.kind == FormulaNode::Kind::Load && load.map.uses(variable);
}

/// Returns the largest power of two r such that a load which changes with
/// `variable` stays the same through each aligned run of r steps, as packed
/// weights and the scales of blocks do. A matmul stages one element of each
/// run.
int64_t getRunOfRepeats(const FormulaNode &load, unsigned variable);

/// Attention pads its head sizes with zeros to whole instructions.
inline int64_t padHeadSize(int64_t size) {
  return int64_t(llvm::alignTo(size, 16));
}

} // namespace tilefuse::graph

#endif // TILEFUSE_DIALECT_GRAPH_ANALYSIS_SCHEDULE_H
