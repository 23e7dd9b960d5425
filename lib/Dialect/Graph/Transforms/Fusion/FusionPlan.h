//===- FusionPlan.h - Which kernel computes what ----------------*- C++ -*-===//
//
// Fusion decides only which values are stored, and by which kernel. A kernel is
// then everything between its stored values and those of other kernels, so an
// op that is not stored is recomputed by each kernel that needs it.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_FUSION_FUSIONPLAN_H
#define TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_FUSION_FUSIONPLAN_H

#include "tilefuse/Dialect/Graph/Analysis/Indexing.h"
#include "tilefuse/Target/Device.h"

namespace tilefuse::graph {

/// What attention and chained matmuls compute tile by tile.
struct StreamedOps {
  /// They give the scores, factors and weights, and are never stored.
  llvm::DenseSet<mlir::Operation *> ops;
  /// For the second of two chained matmuls that share a kernel, the first.
  llvm::DenseMap<mlir::Operation *, mlir::Operation *> partners;
};

/// Gives each kernel its own copies of such ops, or reports why it cannot.
mlir::FailureOr<StreamedOps> separateStreamedOps(mlir::Block &graph);

/// The values to store so that no kernel grows too large. It splits concats.
llvm::DenseSet<mlir::Value> findCuts(mlir::Block &graph,
                                     const StreamedOps &streamed);

/// The ops that run on the results of an anchor (a matmul, attention or a
/// reduction) before they leave the registers.
struct Epilogues {
  struct Member {
    unsigned group;
    Placement placement;
  };
  /// Holds the anchors too.
  llvm::DenseMap<mlir::Value, Member> members;
  StreamedOps scores;
  /// No op follows one of these in its kernel.
  llvm::DenseSet<mlir::Value> cuts;
  /// For each group, why it takes no more, if it was refused something.
  std::vector<std::string> reasons;
  /// Values whose readers must all see the same bits, so none recomputes them.
  llvm::DenseSet<mlir::Value> pinned;
};

struct PlannedKernel {
  llvm::SmallVector<mlir::Value> stored;
  std::string reason;
};

// Without `fuses`, each op that computes anything has a kernel of its own.
Epilogues findEpilogues(mlir::Block &graph, StreamedOps scores, bool fuses,
                        llvm::DenseSet<mlir::Value> cuts = {});

/// Pins what one kernel compares with an extreme that another found.
void pinComparedValues(mlir::Block &graph, Epilogues &epilogues);
/// Gives the readers of each epilogue their own copies of the ops that cost
/// less to repeat than their results do to store.
void recomputeCheapValues(mlir::Block &graph, Epilogues &epilogues,
                          const Device &device);

std::vector<PlannedKernel> planKernels(mlir::Block &graph,
                                       const Epilogues &epilogues,
                                       const Device &device, bool fuses);

/// Merges elementwise `regions` of one shape that do not wait for each other,
/// so that they share a launch. The graph must be in order.
void mergeSiblings(mlir::Block &graph,
                   const llvm::DenseSet<mlir::Operation *> &regions);

/// Runs each region that leaves far less in the workspace than it reads there,
/// as a weight's gradient does, as soon as it can. The graph must be in order.
void hoistSmallResults(mlir::func::FuncOp graph);
/// With a usual size for each symbol.
double countTypicalElements(mlir::Value value);

/// Turns into appends each output's concat that grows an aliased input, or
/// whose pieces `epilogues` could write themselves. Returns whether any was.
bool appendInPlace(mlir::func::FuncOp graph, const Epilogues &epilogues);
/// Gives a dense copy to each gather whose table has room to grow.
void copyAliasedTables(mlir::func::FuncOp graph);
/// Sends through the workspace each output that would overwrite its input too
/// soon. The graph must be fused.
void delayOverwrites(mlir::func::FuncOp graph);

/// A size for weighing costs, whatever its symbols turn out to be.
inline double estimateSize(const Expr &size) {
  constexpr int64_t typicalSymbol = 1024;
  auto assume = [](llvm::StringRef) {
    return std::optional(Expr(typicalSymbol));
  };
  return double(size.replaceSymbols(assume).getOffset());
}

/// Of one kernel.
constexpr size_t mostResults = 32;

/// Whether the value is in memory however the graph is fused.
inline bool isInMemory(mlir::Value value) {
  if (auto constant = value.getDefiningOp<ConstantOp>())
    return !constant.getValue().isSplat();
  return !value.getDefiningOp() || value.getDefiningOp<FusionOp>();
}

inline bool isGraphOutput(mlir::Value value) {
  return llvm::any_of(value.getUsers(), llvm::IsaPred<mlir::func::ReturnOp>);
}

/// An append writes into memory that already holds its base.
inline bool mustBeStored(mlir::Value value) {
  return isGraphOutput(value) ||
         llvm::any_of(value.getUses(), [](mlir::OpOperand &use) {
           return mlir::isa<AppendOp>(use.getOwner()) &&
                  use.getOperandNumber() == 0;
         });
}

/// Longer indices cost more to compute than a trip through memory does.
constexpr int64_t mostIndexComplexity = 96;

} // namespace tilefuse::graph

#endif // TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_FUSION_FUSIONPLAN_H
