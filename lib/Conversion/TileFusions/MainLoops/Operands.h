//===- Operands.h - From global memory to the tensor cores ------*- C++ -*-===//
//
// Each step of a loop copies an operand's loads to shared memory, and reads
// them back a slice at a time. A prologue runs on the slices, in registers, so
// it needs nothing from the copies but their bytes.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_OPERANDS_H
#define TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_OPERANDS_H

#include "../FormulaEmitter.h"
#include "tilefuse/Dialect/Graph/Analysis/Schedule.h"

namespace tilefuse {

class StagedOperand {
public:
  /// Allocates a ring of `shape` for each load that changes with `variable`.
  /// Given `axes`, the variables along the tile's rows and columns, the ring of
  /// a load that repeats in runs holds one element of each.
  StagedOperand(KernelBuilder &builder, const graph::Formula &formula,
                unsigned variable, tile::Coordinate shape, int64_t stages,
                bool isQueued = false, llvm::ArrayRef<unsigned> axes = {});

  /// Starts to copy the tile at `frame`. Where `inside` is negative, the tile
  /// is padding along the contracted axis.
  void copy(TileFrame frame, const Expr &inside);

  /// Says where the tile lies, for one that a queue copies.
  void place(TileFrame frame, const Expr &inside);

  /// Returns each root's part of the tile last placed, with its padding zero.
  llvm::SmallVector<mlir::Value>
  read(tile::Coordinate origin, tile::Coordinate shape, mlir::Value slot = {});

  /// The same, for one root.
  mlir::Value readRoot(size_t index, tile::Coordinate origin,
                       tile::Coordinate shape);

  /// By the number of the load.
  const llvm::MapVector<unsigned, mlir::Value> &getRings() const {
    return rings;
  }

  /// Emits the wait for the operands' copies, or their release.
  static void wait(KernelBuilder &builder,
                   llvm::ArrayRef<const StagedOperand *> operands);
  static void release(KernelBuilder &builder,
                      llvm::ArrayRef<const StagedOperand *> operands);

private:
  static llvm::SmallVector<mlir::Value>
  listRings(llvm::ArrayRef<const StagedOperand *> operands);
  mlir::Value loadOnce(unsigned number, const TileFrame &part);

  KernelBuilder &b;
  const graph::Formula &formula;
  llvm::MapVector<unsigned, mlir::Value> rings;
  llvm::DenseMap<unsigned, tile::Coordinate> stretches;
  TileFrame frame;
  Expr inside;
  llvm::SmallVector<std::tuple<unsigned, IndexMap, mlir::Value>> loaded;
};

/// Emits the dots of one format.
class Multiplier {
public:
  Multiplier(KernelBuilder &builder, graph::ProductFormat format,
             const graph::Schedule &schedule, bool isPaired = false)
      : b(builder), format(format),
        warps{schedule.rowWarps, schedule.columnWarps}, isPaired(isPaired) {}

  /// Returns `sums` plus the product. Split products add their small terms to
  /// `correction` if there is one.
  mlir::Value multiply(mlir::Value lhs, mlir::Value rhs, mlir::Value sums,
                       mlir::Value *correction = nullptr);

private:
  /// An operand as the sum of two numbers that tensor cores take whole.
  struct Parts {
    mlir::Value high, low;
  };
  Parts getParts(mlir::Value tile);
  mlir::Value dot(mlir::Value lhs, mlir::Value rhs, mlir::Value addend);

  KernelBuilder &b;
  graph::ProductFormat format;
  std::array<int64_t, 2> warps;
  bool isPaired;
  llvm::DenseMap<mlir::Value, Parts> parts;
};

/// Adds `weights` times one root of `values` to `sums`, which lie side by side.
void addWeightedValues(KernelBuilder &builder, const graph::FusedRegion &region,
                       const graph::Schedule &schedule, mlir::Value weights,
                       StagedOperand &values, size_t root,
                       llvm::MutableArrayRef<mlir::Value> sums);

} // namespace tilefuse

#endif // TILEFUSE_LIB_CONVERSION_TILEFUSIONS_MAINLOOPS_OPERANDS_H
