//===- Sweep.h - The state of one reverse sweep -----------------*- C++ -*-===//
//
// Ops are visited last to first. Each one's rule takes the gradient of its
// result, which is f32, and adds a share to the gradient of each operand.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_GRADIENTS_SWEEP_H
#define TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_GRADIENTS_SWEEP_H

#include "../Tensor.h"

namespace tilefuse::graph::gradients {

/// A term of a gradient.
struct Share {
  Tensor value;
  /// If set, the term is zero where this is false, whatever `value` holds.
  Tensor mask = {};

  Tensor applyMask() const { return value.where(mask); }
};

class Sweep {
public:
  /// `active` holds the values that need a gradient.
  Sweep(mlir::ImplicitLocOpBuilder &builder, llvm::DenseSet<mlir::Value> active)
      : builder(builder), active(std::move(active)) {}

  Tensor get(mlir::Value value) const { return {builder, value}; }
  bool isActive(mlir::Value value) const { return active.contains(value); }

  void add(mlir::Value value, Share share);
  void add(mlir::Value value, Tensor term) { add(value, Share{term}); }
  /// Adds a term for the part of `value` that begins at `start` along `axis`.
  void addPiece(mlir::Value value, Tensor term, size_t axis, const Expr &start);
  /// Returns the sum of the terms, whose value is null if there are none.
  Share take(mlir::Value value);

  /// Converts a gradient before the views that it came through, so that the
  /// kernel that computes it can store it narrow.
  Tensor round(Tensor gradient, mlir::Type elementType);
  /// Sums the gradient of a broadcast.
  Tensor sumOver(Tensor gradient, llvm::ArrayRef<int64_t> axes);
  /// Where a matmul has rounded a gradient, lets `sumOver` read that copy too,
  /// so that there need be no other.
  void shareRoundings();

  /// The matmuls that give attention its scores.
  llvm::DenseSet<mlir::Operation *> scoreProducts;

private:
  struct Piece {
    Tensor term;
    size_t axis;
    Expr start, end;
  };
  struct Terms {
    llvm::SmallVector<Share, 2> wholes;
    llvm::SmallVector<Piece, 0> pieces;
  };

  /// Removes some pieces that do not overlap, and returns their concat.
  static Tensor takeDisjoint(llvm::SmallVectorImpl<Piece> &pieces,
                             llvm::ArrayRef<Expr> shape);

  mlir::ImplicitLocOpBuilder &builder;
  llvm::DenseSet<mlir::Value> active;
  llvm::DenseMap<mlir::Value, Terms> terms;
  llvm::DenseMap<mlir::Value, mlir::Type> roundings;
  llvm::SmallVector<ReduceOp> broadcastSums;
};

void reversePointwise(Sweep &sweep, mlir::Operation *op, Share gradient);
void reverseView(Sweep &sweep, mlir::Operation *op, Tensor gradient);
void reverseGather(Sweep &sweep, GatherOp op, Tensor gradient);
void reverseReduce(Sweep &sweep, ReduceOp op, Tensor gradient);
void reverseMatmul(Sweep &sweep, MatmulOp op, Tensor gradient);
void reverseAttention(Sweep &sweep, AttentionOp op, Tensor gradient);

/// Whether the value is subtracted from rows, as softmax's maximum is, in a way
/// that changes no output. Its gradient is then zero.
bool isCancelledShift(mlir::Value value);

} // namespace tilefuse::graph::gradients

#endif // TILEFUSE_LIB_DIALECT_GRAPH_TRANSFORMS_GRADIENTS_SWEEP_H
