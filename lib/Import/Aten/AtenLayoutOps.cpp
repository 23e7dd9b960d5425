//===- AtenLayoutOps.cpp - ATen ops that make, move and pick --------------===//

#include "ArrayIndices.h"
#include "AtenNode.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::aten;
using namespace tilefuse::graph;

/// For ops that the declared type and shape say all about.
static Value convertSame(Node &node) { return node.getTensor("self"); }

static Value fillWith(Node &node, StringRef name) {
  return node.builder.broadcast(node.getOperand(name, node.getType()),
                                node.getResultShape());
}

static Value convertEmpty(Node &node) {
  return node.builder.broadcast(node.builder.size(0, node.getType()),
                                node.getResultShape());
}

static Value convertArange(Node &node) {
  GraphBuilder &b = node.builder;
  Type wide = b.getType(isa<FloatType>(node.getType()) ? ElementType::F32
                                                       : ElementType::I64);
  Value steps = b.cast(
      b.iota(product(node.getResultShape()), b.getType(ElementType::I64)),
      wide);
  Value offsets = b.binary<MulOp>(steps, node.getOperand("step", wide));
  return b.binary<AddOp>(offsets, node.getOperand("start", wide));
}

static Value convertFlags(Node &node) {
  Value seed = node.getTensor("seed");
  return node.builder.drawFlags(seed, node.getResultShape(),
                                node.getFloat("chance"));
}

/// With no more bits than the type holds, nothing rounds up to 1.
static Value convertUniform(Node &node) {
  auto type = dyn_cast<FloatType>(node.getType());
  if (!type)
    return node.builder.fail("it must be of floats");
  return node.builder.drawUniform(node.getTensor("seed"), node.getResultShape(),
                                  int(type.getFPMantissaWidth()));
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

static Value convertPermute(Node &node) {
  Value x = node.getTensor("self");
  return node.builder.transpose(
      x, SmallVector<int64_t>(ArrayRef<size_t>(node.getAxes("dims", x))));
}

/// A negative position counts from the end, and stops at the start.
static Expr resolvePosition(const Expr &position, const Expr &extent) {
  if (position.isNonNegative())
    return position;
  Expr isNegative = min(max(0 - position, 0), 1);
  return max(position + extent * isNegative, 0);
}

static Expr getStart(Node &node, StringRef name, const Expr &extent) {
  return node.has(name) ? resolvePosition(node.getSize(name), extent) : 0;
}

static Value convertSlice(Node &node) {
  Value x = node.getTensor("self");
  size_t axis = node.getAxis("dim", x);
  auto step = int64_t(node.getFloat("step"));
  if (node.hasFailed() || axis >= node.getResultShape().size())
    return node.builder.fail("the result lacks the axis");
  const Expr &size = node.getResultShape()[axis];
  return node.builder.slice(
      x, axis, size == 0 ? 0 : getStart(node, "start", getShape(x)[axis]), size,
      step);
}

static Value convertSelect(Node &node) {
  Value x = node.getTensor("self");
  size_t axis = node.getAxis("dim", x);
  if (node.hasFailed())
    return {};
  return node.builder.slice(x, axis, getStart(node, "index", getShape(x)[axis]),
                            1);
}

static Value convertDiagonal(Node &node) {
  GraphBuilder &b = node.builder;
  Value x = node.getTensor("self");
  auto row = int64_t(node.getAxis("dim1", x)),
       column = int64_t(node.getAxis("dim2", x));
  auto offset = int64_t(node.getFloat("offset"));
  if (node.hasFailed() || node.getResultShape().empty() ||
      !getShape(x)[column].isConstant())
    return b.fail("the second axis must have a fixed size");
  int64_t width = getShape(x)[column].getOffset();
  SmallVector<int64_t> order;
  for (int64_t axis : llvm::seq(std::ssize(getShape(x))))
    if (axis != row && axis != column)
      order.push_back(axis);
  order.append({row, column});
  Shape flat = node.getResultShape();
  Expr length = std::exchange(flat.back(), getShape(x)[row] * width);
  Expr start = length == 0 ? 0 : offset >= 0 ? offset : -offset * width;
  return b.slice(b.reshape(b.transpose(x, order), flat), flat.size() - 1, start,
                 length, width + 1);
}

static Value convertFlip(Node &node) {
  Value x = node.getRanked("self");
  for (size_t axis : node.getAxes("dims", x))
    if (Expr size = x ? getShape(x)[axis] : 0; size != 0)
      x = node.builder.slice(x, axis, size - 1, size, -1);
  return x;
}

static Value convertRepeat(Node &node) {
  Value x = node.getTensor("self");
  Shape repeats = node.getSizes("repeats");
  if (node.hasFailed() || repeats.size() < getShape(x).size())
    return node.builder.fail("has too few repeats");
  Shape shape = getShape(x), single, tiled;
  shape.insert(shape.begin(), repeats.size() - shape.size(), 1);
  for (auto [count, size] : llvm::zip_equal(repeats, shape)) {
    single.append({1, size});
    tiled.append({count, size});
  }
  return node.builder.broadcast(node.builder.reshape(x, single), tiled);
}

//===----------------------------------------------------------------------===//
// Joins
//===----------------------------------------------------------------------===//

static Value convertCat(Node &node) {
  SmallVector<Value> pieces = node.getTensors("tensors");
  if (node.hasFailed())
    return {};
  // An empty vector may stand among tensors of any shape.
  llvm::erase_if(pieces, [](Value piece) {
    return !piece || getShape(piece) == Shape{0};
  });
  if (pieces.empty())
    return convertEmpty(node);
  for (Value &piece : pieces)
    piece = node.builder.cast(piece, node.getType());
  size_t axis = node.getAxis("dim", pieces.front());
  return node.builder.concat(pieces, axis);
}

static Value convertPad(Node &node) {
  GraphBuilder &b = node.builder;
  Value x = node.getTensor("self"),
        fill = node.getOperand("value", node.getType());
  Shape widths = node.getSizes("pad");
  if (node.hasFailed() || widths.size() > 2 * getShape(x).size())
    return b.fail("pads more axes than there are");
  for (size_t pair = 0; pair < widths.size() / 2 && !node.hasFailed(); ++pair) {
    Shape shape = getShape(x);
    size_t axis = shape.size() - 1 - pair;
    const Expr &before = widths[2 * pair], &after = widths[2 * pair + 1];
    Expr size = shape[axis] + before + after;
    auto createBorder = [&](const Expr &width) {
      shape[axis] = max(width, 0);
      return b.broadcast(fill, shape);
    };
    // A negative width crops.
    x = b.slice(b.concat({createBorder(before), x, createBorder(after)}, axis),
                axis, max(0 - before, 0), size);
  }
  return x;
}

static Value replacePart(GraphBuilder &b, Value x, Value part, size_t axis,
                         const Expr &start) {
  if (b.hasFailed() || getShape(part).size() != getShape(x).size())
    return b.fail("the ranks differ");
  Expr size = getShape(part)[axis], end = start + size;
  if (size == 0)
    return x;
  return b.concat({b.slice(x, axis, 0, start), part,
                   b.slice(x, axis, end, getShape(x)[axis] - end)},
                  axis);
}

/// Repeats each element of `part` for a whole step, and keeps the first.
static Value replaceSteps(GraphBuilder &b, Value x, Value part, size_t axis,
                          const Expr &start, int64_t step) {
  if (b.hasFailed() || getShape(part).size() != getShape(x).size())
    return b.fail("the ranks differ");
  Shape shape = getShape(part), runs = shape;
  if (shape[axis] == 0)
    return x;
  runs.insert(runs.begin() + axis + 1, 1);
  part = b.reshape(part, runs);
  runs[axis + 1] = step;
  Value phase = b.indices(runs, axis + 1);
  shape[axis] = shape[axis] * step;
  Expr span = shape[axis] - (step - 1);
  auto flatten = [&](Value y) {
    return b.slice(b.reshape(b.broadcast(y, runs), shape), axis, 0, span);
  };
  Value isFirst = b.compare(Predicate::Eq, flatten(phase), b.scalar(0, phase));
  Value repeated = flatten(part);
  return replacePart(b, x,
                     b.select(isFirst, repeated, b.slice(x, axis, start, span)),
                     axis, start);
}

static Value convertSliceScatter(Node &node) {
  Value x = node.getTensor("self"),
        part = node.getOperand("src", node.getType());
  size_t axis = node.getAxis("dim", x);
  auto step = int64_t(node.getFloat("step"));
  if (node.hasFailed() || step < 1)
    return node.builder.fail("the step must be positive");
  Expr start = getStart(node, "start", getShape(x)[axis]);
  return step == 1 ? replacePart(node.builder, x, part, axis, start)
                   : replaceSteps(node.builder, x, part, axis, start, step);
}

static Value convertSelectScatter(Node &node) {
  Value x = node.getTensor("self"),
        part = node.getOperand("src", node.getType());
  size_t axis = node.getAxis("dim", x);
  if (node.hasFailed())
    return {};
  Shape shape = getShape(x);
  Expr start = getStart(node, "index", std::exchange(shape[axis], 1));
  return replacePart(node.builder, x, node.builder.reshape(part, shape), axis,
                     start);
}

//===----------------------------------------------------------------------===//
// Indices that are data
//===----------------------------------------------------------------------===//

static Value convertEmbedding(Node &node) {
  Value table = node.getRanked("weight");
  return node.builder.gather(table, node.getTensor("indices"), 0);
}

static Value convertIndexSelect(Node &node) {
  Value x = node.getRanked("self");
  size_t axis = node.getAxis("dim", x);
  return node.builder.gather(x, node.getRanked("index"), axis);
}

static Value convertGather(Node &node) {
  if (product(node.getResultShape()) == 0)
    return convertEmpty(node);
  Value x = node.getRanked("self");
  size_t axis = node.getAxis("dim", x);
  return node.builder.gatherElements(x, node.getRanked("index"), axis);
}

static Value convertIndex(Node &node) {
  GraphBuilder &b = node.builder;
  Value x = node.getTensor("self");
  std::optional<ArrayIndices> indices = ArrayIndices::read(node, x);
  if (!indices)
    return {};
  if (indices->arrays.size() == 1)
    return b.gather(x, indices->arrays.front(), indices->indexed.front());

  Value points = indices->stack(b);
  Value picked = b.gatherPoints(b.transpose(x, indices->getOrder()), points, 0);
  int64_t before = indices->countAxesBefore(),
          added = std::ssize(indices->joint);
  auto back = llvm::to_vector(llvm::seq(added + std::ssize(indices->others)));
  std::rotate(back.begin(), back.begin() + added,
              back.begin() + added + before);
  return b.transpose(picked, back);
}

ArrayRef<Converter> aten::getLayoutConverters() {
  static constexpr Converter converters[] = {
      {"_to_copy", convertSame},
      {"alias", convertSame},
      {"arange.start_step", convertArange},
      {"cat", convertCat},
      {"clone", convertSame},
      {"constant_pad_nd", convertPad},
      {"copy", [](Node &node) { return fillWith(node, "src"); }},
      {"diagonal", convertDiagonal},
      {"embedding", convertEmbedding},
      {"empty", convertEmpty},
      {"empty_permuted", convertEmpty},
      {"expand", [](Node &node) { return fillWith(node, "self"); }},
      {"flip", convertFlip},
      {"full", [](Node &node) { return fillWith(node, "fill_value"); }},
      {"full_like", [](Node &node) { return fillWith(node, "fill_value"); }},
      {"gather", convertGather},
      {"index", convertIndex},
      {"index_select", convertIndexSelect},
      {"lift_fresh_copy", convertSame},
      {"permute", convertPermute},
      {"repeat", convertRepeat},
      {"scalar_tensor", [](Node &node) { return fillWith(node, "s"); }},
      {"select", convertSelect},
      {"select_scatter", convertSelectScatter},
      {"slice", convertSlice},
      {"slice_scatter", convertSliceScatter},
      {"squeeze", convertSame},
      {"tilefuse.flags.default", convertFlags},
      {"tilefuse.uniform.default", convertUniform},
      {"unsqueeze", convertSame},
      {"view.default", convertSame},
  };
  return converters;
}
