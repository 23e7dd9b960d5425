//===- ArrayIndices.cpp - NumPy's indexing by arrays ----------------------===//

#include "ArrayIndices.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::aten;
using namespace tilefuse::graph;

std::optional<ArrayIndices> ArrayIndices::read(Node &node, Value x) {
  GraphBuilder &b = node.builder;
  SmallVector<Value> indices = node.getTensors("indices");
  if (node.hasFailed() || indices.size() > getShape(x).size()) {
    b.fail("has more indices than axes");
    return std::nullopt;
  }
  ArrayIndices found;
  indices.resize(getShape(x).size());
  for (auto [axis, index] : llvm::enumerate(indices)) {
    (index ? found.indexed : found.others).push_back(int64_t(axis));
    if (!index)
      continue;
    if (getElementType(index).isInteger(1))
      b.fail("a mask gives a shape that depends on data");
    found.arrays.push_back(index);
    found.joint = b.joinShapes(found.joint, getShape(index));
  }
  return node.hasFailed() ? std::nullopt : std::optional(found);
}

Value ArrayIndices::stack(GraphBuilder &b) const {
  Shape column = joint;
  column.push_back(1);
  SmallVector<Value> columns;
  for (Value array : arrays)
    columns.push_back(b.reshape(
        b.broadcast(b.cast(array, b.getType(ElementType::I64)), joint),
        column));
  return b.concat(columns, joint.size());
}

SmallVector<int64_t> ArrayIndices::getOrder() const {
  return llvm::to_vector(llvm::concat<const int64_t>(indexed, others));
}

int64_t ArrayIndices::countAxesBefore() const {
  bool areAdjacent =
      indexed.back() - indexed.front() + 1 == std::ssize(indexed);
  return areAdjacent ? indexed.front() : 0;
}
