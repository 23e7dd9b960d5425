//===- ViewRules.cpp - Gradients of views and gathers ---------------------===//
//
// An element's gradient is the sum of its copies' gradients. Each rule collects
// those for the element, since scattering them would need atomics.
//
//===----------------------------------------------------------------------===//

#include "Sweep.h"

#include "../Rewriting.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;
using namespace tilefuse::graph::gradients;

static Tensor reverseBroadcast(Sweep &sweep, BroadcastOp op, Tensor g) {
  Shape to = g.getShape(), from = getShape(op.getOperand());
  SmallVector<int64_t> axes;
  for (auto [axis, size] : llvm::enumerate(padToRank(from, to.size())))
    if (size != to[axis])
      axes.push_back(int64_t(axis));
  return sweep.sumOver(g, axes).reshape(from);
}

/// Puts `step - 1` zeros between neighbours.
static Tensor dilate(Tensor g, size_t axis, int64_t step) {
  Shape shape = g.getShape(), runs = shape;
  Expr count = shape[axis];
  if (step == 1 || count == 1)
    return g;
  runs.insert(runs.begin() + axis + 1, 1);
  shape[axis] = count * step;
  return g.reshape(runs)
      .pad(axis + 1, 0, step - 1)
      .reshape(shape)
      .slice(axis, 0, max((count - 1) * step + 1, 0));
}

/// Lays out the elements of a slice as they lie in an axis of size `extent`.
/// Returns them, and where they begin.
static std::pair<Tensor, Expr> unslice(Tensor g, size_t axis, Expr start,
                                       int64_t step, const Expr &extent) {
  Expr count = g.getShape()[axis];
  if (step < 0) {
    g = g.slice(axis, count - 1, count, -1);
    start = start + (count - 1) * step;
  }
  g = dilate(g, axis, std::abs(step));
  // A slice that may be empty may start anywhere.
  if (start != 0 && !(count - 1).isNonNegative())
    start = min(max(start, 0), extent - g.getShape()[axis]);
  return {g, start};
}

static void reverseSlice(Sweep &sweep, SliceOp op, Tensor g) {
  Shape from = getShape(op.getOperand());
  // The last axis that is cut is left unpadded, for other slices to fill.
  std::optional<size_t> open;
  Expr start;
  for (auto [axis, step] : llvm::enumerate(op.getSteps())) {
    if (step == 1 && g.getShape()[axis] == from[axis])
      continue;
    if (open)
      g = g.pad(*open, start, from[*open] - start - g.getShape()[*open]);
    std::tie(g, start) =
        unslice(g, axis, op.getStarts().getValues()[axis], step, from[axis]);
    open = axis;
  }
  if (open)
    sweep.addPiece(op.getOperand(), g, *open, start);
  else
    sweep.add(op.getOperand(), g);
}

/// Shifts row j of the taps right by `j * dilation`, and adds the rows. Reading
/// padded rows as if they were shorter does the shifting.
static Tensor sumSkewedTaps(WindowOp op, Tensor g) {
  size_t axis = op.getAxis();
  auto dilation = int64_t(op.getDilation());
  Shape from = getShape(op.getOperand());
  Expr taps = g.getShape()[axis + 1], extent = from[axis];
  Expr margin = taps * dilation, length = margin + extent;
  auto around = [&](ArrayRef<Expr> middle) {
    Shape shape = from;
    shape.insert(shape.erase(shape.begin() + axis), middle.begin(),
                 middle.end());
    return shape;
  };
  auto order = llvm::to_vector(llvm::seq<int64_t>(from.size() + 1));
  std::swap(order[axis], order[axis + 1]);
  Tensor rows = dilate(g.transpose(order), axis + 1, int64_t(op.getStride()));
  return rows.pad(axis + 1, margin, extent - rows.getShape()[axis + 1])
      .reshape(around(taps * length))
      .slice(axis, margin, taps * (length - dilation))
      .reshape(around({taps, length - dilation}))
      .slice(axis + 1, 0, extent)
      .reduce(Combiner::Sum, int64_t(axis))
      .reshape(from);
}

static void reverseWindow(Sweep &sweep, WindowOp op, Tensor g) {
  // A few taps are added one by one, which needs no kernel of its own.
  constexpr int64_t mostUnrolledTaps = 4;
  size_t axis = op.getAxis();
  auto stride = int64_t(op.getStride()), dilation = int64_t(op.getDilation());
  Shape shape = g.getShape();
  Expr extent = getShape(op.getOperand())[axis], positions = shape[axis];
  std::optional<int64_t> taps = shape[axis + 1].asConstant();
  shape.erase(shape.begin() + axis + 1);
  if (taps == stride && dilation == 1) {
    shape[axis] = positions * stride;
    return sweep.addPiece(op.getOperand(), g.reshape(shape), axis, 0);
  }
  if (!taps || *taps > mostUnrolledTaps)
    return sweep.add(op.getOperand(), sumSkewedTaps(op, g));
  for (int64_t tap = 0; tap < *taps; ++tap) {
    auto [term, start] = unslice(g.slice(axis + 1, tap, 1).reshape(shape), axis,
                                 tap * dilation, stride, extent);
    sweep.addPiece(op.getOperand(), term, axis, start);
  }
}

static void reverseConcat(Sweep &sweep, ConcatOp op, Tensor g) {
  Expr start = 0;
  for (Value piece : op.getPieces()) {
    Expr size = getShape(piece)[op.getAxis()];
    sweep.add(piece, g.slice(op.getAxis(), start, size));
    start = start + size;
  }
}

void gradients::reverseView(Sweep &sweep, Operation *op, Tensor gradient) {
  Value operand = op->getOperand(0);
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](BroadcastOp broadcast) {
        sweep.add(operand, reverseBroadcast(sweep, broadcast, gradient));
      })
      .Case([&](TransposeOp transpose) {
        SmallVector<int64_t> inverse(transpose.getPermutation().size());
        for (auto [axis, source] : llvm::enumerate(transpose.getPermutation()))
          inverse[source] = int64_t(axis);
        sweep.add(operand, gradient.transpose(inverse));
      })
      .Case([&](ReshapeOp) {
        sweep.add(operand, gradient.reshape(getShape(operand)));
      })
      .Case([&](SwapOp) {
        sweep.add(operand, gradient.replay(op, Value(gradient)));
      })
      .Case([&](SliceOp slice) { reverseSlice(sweep, slice, gradient); })
      .Case([&](WindowOp window) { reverseWindow(sweep, window, gradient); })
      .Case([&](ConcatOp concat) { reverseConcat(sweep, concat, gradient); })
      .DefaultUnreachable();
}

/// Compares each of the table's rows with each index. For wide rows, the sum is
/// then a matmul.
void gradients::reverseGather(Sweep &sweep, GatherOp op, Tensor gradient) {
  constexpr int64_t narrowestProduct = 8;
  Shape table = getShape(op.getTable());
  size_t axis = op.getAxis();
  Expr outer = product(ArrayRef(table).take_front(axis)), rows = table[axis];
  Expr inner = product(ArrayRef(table).drop_front(axis + 1));
  Expr picks = product(getShape(op.getIndices())), width = outer * inner;

  Tensor indices = sweep.get(op.getIndices())
                       .cast(IntegerType::get(op.getContext(), 64))
                       .reshape(picks)
                       .broadcast({rows, picks});
  Tensor isPicked = indices.is(Predicate::Eq, indices.iota(0));
  Tensor terms = gradient.reshape({outer, picks, inner})
                     .transpose({1, 0, 2})
                     .reshape({picks, width});
  Tensor sums;
  if ((narrowestProduct - 1 - width).isNonNegative()) {
    sums = terms.broadcast({rows, picks, width});
    sums =
        sums.where(isPicked.reshape({rows, picks, 1})).reduce(Combiner::Sum, 1);
  } else {
    Type type =
        getElementType(isByteType(getElementType(op)) ? Value(gradient) : op);
    terms = sweep.round(terms, type);
    sums = isPicked.cast(type).matmul(terms, /*allowsTF32=*/false);
  }
  sweep.add(
      op.getTable(),
      sums.reshape({rows, outer, inner}).transpose({1, 0, 2}).reshape(table));
}
