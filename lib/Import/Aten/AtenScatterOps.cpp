//===- AtenScatterOps.cpp - ATen ops that write at indices ----------------===//

#include "ArrayIndices.h"
#include "AtenNode.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::aten;
using namespace tilefuse::graph;

/// Each reader looks through the whole list, where PyTorch has atomic writes.
/// So long lists with many readers are better left to PyTorch.
static void checkSearch(GraphBuilder &b, const Expr &length,
                        const Expr &readers) {
  constexpr int64_t shortList = 64;
  constexpr double mostComparisons = 0x1p33;
  if (length.getOffset() > shortList &&
      double(length.getOffset()) * double(readers.getOffset()) >
          mostComparisons)
    b.fail("searching " + length.str() + " indices " + readers.str() +
           " times would be too slow");
}

template <bool Adds>
static Value convertScatter(Node &node) {
  GraphBuilder &b = node.builder;
  Value x = node.getRanked("self"), picks = node.getRanked("index");
  size_t axis = node.getAxis("dim", x);
  if (node.hasFailed())
    return {};
  Shape shape = getShape(picks);
  if (product(shape) == 0 || product(getShape(x)) == 0)
    return x;
  Value updates =
      node.has("src")
          ? node.getRanked("src")
          : b.broadcast(node.getOperand("value", node.getType()), shape);
  if (node.hasFailed() || shape.size() != getShape(x).size() ||
      shape.size() != getShape(updates).size())
    return b.fail("the ranks differ");
  checkSearch(b, shape[axis], product(getShape(x)));
  for (auto [dim, size] : llvm::enumerate(shape))
    updates = b.slice(updates, dim, 0, size);
  return b.scatterElements(x, picks, updates, axis, Adds);
}

/// The values have the shape that `index` would give.
static Value convertIndexPut(Node &node) {
  GraphBuilder &b = node.builder;
  Value x = node.getTensor("self"),
        values = node.getOperand("values", node.getType());
  std::optional<ArrayIndices> indices = ArrayIndices::read(node, x);
  if (!indices)
    return {};
  const Shape &joint = indices->joint;
  Shape given;
  Expr rows = 1;
  for (int64_t axis : indices->others)
    given.push_back(getShape(x)[axis]);
  for (int64_t axis : indices->indexed)
    rows = rows * getShape(x)[axis];
  if (product(joint) == 0 || product(getShape(x)) == 0)
    return x;
  checkSearch(b, product(joint), rows + product(joint));
  Value points = indices->stack(b);

  // The indexed axes come first, in the values and in the table.
  int64_t before = indices->countAxesBefore();
  given.insert(given.begin() + before, joint.begin(), joint.end());
  auto moved = llvm::to_vector(llvm::seq(std::ssize(given)));
  std::rotate(moved.begin(), moved.begin() + before,
              moved.begin() + before + std::ssize(joint));
  // PyTorch ignores leading axes of size 1.
  if (values && getShape(values).size() > given.size())
    values = b.reshape(
        values, ArrayRef<Expr>(getShape(values)).take_back(given.size()));
  values = b.transpose(b.broadcast(values, given), moved);
  SmallVector<int64_t> order = indices->getOrder();
  Value table = b.transpose(x, order);
  table = node.getFlag("accumulate") ? b.addAtPoints(table, points, values)
                                     : b.scatterPoints(table, points, values);
  SmallVector<int64_t> back(order.size());
  for (auto [place, axis] : llvm::enumerate(order))
    back[axis] = int64_t(place);
  return b.transpose(table, back);
}

static Value convertEmbeddingBackward(Node &node) {
  GraphBuilder &b = node.builder;
  Value ids = node.getOperand("indices", b.getType(ElementType::I64));
  const Shape &shape = node.getResultShape();
  if (node.hasFailed() || shape.size() != 2)
    return b.fail("the table must be a matrix");
  Expr count = product(getShape(ids));
  Value rows = b.reshape(node.getOperand("grad_output", node.getType()),
                         {count, shape[1]});
  Value zeros = b.broadcast(b.scalar(0, rows), shape);
  if (count == 0)
    return zeros;
  checkSearch(b, count, shape[0] + count);
  ids = b.reshape(ids, {count, 1});
  if (node.getFlag("scale_grad_by_freq")) {
    Type wide = b.getType(ElementType::F32);
    Value isSame = b.compare(Predicate::Eq, ids, b.reshape(ids, count));
    Value uses = b.reduceSum(b.cast(isSame, wide), 1);
    rows = b.cast(b.binary<DivOp>(b.cast(rows, wide), uses), node.getType());
  }
  Value sums = b.addAtPoints(zeros, ids, rows);
  Expr padding = node.getSize("padding_idx");
  if (padding == -1)
    return sums;
  Value row = b.indices(shape, 0);
  Value isPadding = b.compare(Predicate::Eq, row,
                              b.size(padding, b.getType(ElementType::I64)));
  return b.select(isPadding, zeros, sums);
}

ArrayRef<Converter> aten::getScatterConverters() {
  static constexpr Converter converters[] = {
      {"embedding_dense_backward", convertEmbeddingBackward},
      {"index_put", convertIndexPut},
      {"scatter.src", convertScatter<false>},
      {"scatter.value", convertScatter<false>},
      {"scatter_add", convertScatter<true>},
  };
  return converters;
}
