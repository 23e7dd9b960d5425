//===- Extremes.cpp - Comparisons that hang on the last bit ---------------===//

#include "tilefuse/Dialect/Graph/Analysis/Extremes.h"

#include "tilefuse/Dialect/Graph/IR/Semantics.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

static bool isViewOrCast(Operation *op) {
  return op && (op->hasTrait<View>() || isa<CastOp>(op));
}

/// The maximum or minimum that `value` holds copies of, or null.
static ReduceOp findExtreme(Value value) {
  Operation *op = value.getDefiningOp();
  while (isViewOrCast(op))
    op = op->getOperand(0).getDefiningOp();
  auto reduce = dyn_cast_or_null<ReduceOp>(op);
  return reduce && llvm::is_contained({Combiner::Max, Combiner::Min},
                                      reduce.getCombiner())
             ? reduce
             : nullptr;
}

static CompareOp matchVaryingFloats(Operation *op) {
  auto compare = dyn_cast<CompareOp>(op);
  return compare && isa<FloatType>(getElementType(compare.getLhs())) &&
                 !getSplatValue(compare.getLhs()) &&
                 !getSplatValue(compare.getRhs()) &&
                 compare.getLhs() != compare.getRhs()
             ? compare
             : nullptr;
}

std::optional<ExtremeTest> graph::matchExtremeTest(Operation *op) {
  if (matchVaryingFloats(op))
    for (unsigned side : {1, 0})
      if (ReduceOp extreme = findExtreme(op->getOperand(side)))
        return ExtremeTest{extreme, op->getOperand(1 - side)};
  return std::nullopt;
}

bool graph::isTestedExtreme(ReduceOp reduce) {
  SetVector<Operation *> users(reduce->user_begin(), reduce->user_end());
  for (size_t next = 0; next < users.size(); ++next) {
    if (matchExtremeTest(users[next]))
      return true;
    if (isViewOrCast(users[next]))
      users.insert_range(users[next]->getUsers());
  }
  return false;
}

bool graph::hangsOnLastBits(Operation *op) {
  CompareOp compare = matchVaryingFloats(op);
  return compare && (llvm::is_contained({Predicate::Eq, Predicate::Ne},
                                        compare.getPredicate()) ||
                     matchExtremeTest(op));
}
