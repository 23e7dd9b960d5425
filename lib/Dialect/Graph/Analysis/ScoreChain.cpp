//===- ScoreChain.cpp - From a product to attention's scores --------------===//
//
// The index of a score is carried back through pointwise ops and one-to-one
// views until it meets a matmul. If every path arrives at the same element, and
// queries and keys each keep to one side of the product, the ops form a chain.
//
//===----------------------------------------------------------------------===//

#include "tilefuse/Dialect/Graph/Analysis/ScoreChain.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"
#include "tilefuse/Dialect/Graph/Analysis/Extremes.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

static bool isHeadSize(const Expr &size) {
  return size.isConstant() && size.getOffset() >= 1 &&
         size.getOffset() <= mostHeadSize;
}

/// Lists the matmuls that reach `scores` element for element, nearest first.
static SmallVector<MatmulOp> findProducts(Value scores) {
  constexpr size_t mostValues = 512;
  SmallVector<MatmulOp> products;
  SetVector<Value> values;
  values.insert(scores);
  for (size_t next = 0; next < std::min(values.size(), mostValues); ++next) {
    Operation *op = values[next].getDefiningOp();
    if (auto matmul = dyn_cast_or_null<MatmulOp>(op))
      products.push_back(matmul);
    else if (op && isBijective(op))
      values.insert_range(op->getOperands());
  }
  return products;
}

/// Fills in `isTransposed`. Queries must not change along the keys, nor keys
/// along the queries.
static LogicalResult orient(ScoreChain &chain, size_t rank) {
  unsigned query = rank - 2, key = rank - 1;
  ArrayRef<Expr> index = chain.productIndex;
  const Expr &row = index[index.size() - 2], &column = index.back();
  chain.isTransposed = row.uses(key) || column.uses(query);
  bool isMixed = llvm::any_of(index.drop_back(2), [&](const Expr &batch) {
    return batch.uses(query) || batch.uses(key);
  });
  return failure(isMixed ||
                 (chain.isTransposed && (row.uses(query) || column.uses(key))));
}

static bool canGiveScores(MatmulOp product) {
  return isa<FloatType>(getElementType(product)) &&
         !isByteType(getElementType(product.getLhs())) &&
         isHeadSize(product.getDepth());
}

SetVector<Operation *> graph::findDependentOps(Operation *first,
                                               Operation *last) {
  SetVector<Operation *> dependent;
  dependent.insert(first);
  for (Operation *op = first; op != last;) {
    op = op->getNextNode();
    if (llvm::any_of(op->getOperands(), [&](Value operand) {
          return dependent.contains(operand.getDefiningOp());
        }))
      dependent.insert(op);
  }
  return dependent;
}

static std::optional<ScoreChain> traceChain(MatmulOp product, Value scores) {
  Operation *last = scores.getDefiningOp();
  SetVector<Operation *> dependent = findDependentOps(product, last);
  Shape shape = getShape(scores);
  DenseMap<Operation *, Placement> placements{
      {last, {getIdentityIndex(shape), {}}}};
  for (Operation *op : llvm::reverse(dependent.getArrayRef().drop_front())) {
    if (!placements.contains(op))
      continue;
    if (!isBijective(op))
      return std::nullopt;
    for (OperandRead &read : getOperandReads(op, placements.lookup(op))) {
      Operation *source = read.value.getDefiningOp();
      if (dependent.contains(source) &&
          placements.try_emplace(source, read.placement).first->second !=
              read.placement)
        return std::nullopt;
    }
  }

  ScoreChain chain{product, {}, placements.lookup(product).index};
  for (Operation *op : dependent)
    if (placements.contains(op))
      chain.ops.insert(op);
  if (failed(orient(chain, shape.size())))
    return std::nullopt;
  return chain;
}

std::optional<ScoreChain> graph::findScoreChain(Value scores) {
  for (MatmulOp product : findProducts(scores))
    if (canGiveScores(product))
      if (std::optional<ScoreChain> chain = traceChain(product, scores))
        return chain;
  return std::nullopt;
}

bool graph::canStream(Value scores, Value values) {
  return isHeadSize(getShape(values).back()) && findScoreChain(scores);
}

std::optional<ScoreChain> graph::makeScoresPrivate(AttentionOp attention) {
  std::optional<ScoreChain> chain = findScoreChain(attention.getScores());
  auto isShared = [&](Operation *op) {
    return llvm::any_of(op->getUses(), [&](OpOperand &use) {
      return &use != &attention.getScoresMutable() &&
             !chain->ops.contains(use.getOwner());
    });
  };
  if (!chain || llvm::none_of(chain->ops, isShared))
    return chain;
  OpBuilder builder(attention);
  IRMapping copies;
  for (Operation *op : chain->ops)
    builder.clone(*op, copies);
  attention.getScoresMutable().set(copies.lookup(Value(attention.getScores())));
  return findScoreChain(attention.getScores());
}

//===----------------------------------------------------------------------===//
// Chained matmuls
//===----------------------------------------------------------------------===//

static bool canRecompute(Operation *op) {
  return isa<MatmulOp>(op) ||
         (isBijective(op) && !isa<AppendOp>(op) && !matchExtremeTest(op));
}

/// Unlike scores, weights may depend on a product in other ways too, as they do
/// through the log-sum-exp. Those ways keep the original when it is copied.
static WeightChain traceWeights(ValueRange weights, size_t mostProducts) {
  constexpr size_t mostOps = 1024;
  SetVector<Operation *> reached;
  auto reach = [&](ValueRange values) {
    for (Value value : values)
      if (Operation *op = value.getDefiningOp(); op && canRecompute(op))
        reached.insert(op);
  };
  reach(weights);
  for (size_t next = 0; next < reached.size(); ++next) {
    if (next == mostOps)
      return {};
    if (!isa<MatmulOp>(reached[next]))
      reach(reached[next]->getOperands());
  }
  SmallVector<Operation *> ops = reached.takeVector();
  llvm::sort(ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });

  // A value that is read at two places has no index.
  DenseMap<Value, std::optional<Index>> indices;
  auto place = [&](Value value, const std::optional<Index> &index) {
    if (auto [known, isNew] = indices.try_emplace(value, index);
        !isNew && known->second != index)
      known->second.reset();
  };
  Shape shape = getShape(weights.front());
  for (Value root : weights)
    place(root, getIdentityIndex(shape));
  for (Operation *op : llvm::reverse(ops)) {
    std::optional<Index> index = indices.lookup(op->getResult(0));
    if (!index || isa<MatmulOp>(op)) {
      for (Value operand : op->getOperands())
        place(operand, std::nullopt);
      continue;
    }
    for (const OperandRead &read : getOperandReads(op, {*index, {}}))
      place(read.value, read.placement.index);
  }

  WeightChain chain;
  for (Operation *op : ops) {
    std::optional<Index> index = indices.lookup(op->getResult(0));
    if (!index)
      continue;
    if (auto matmul = dyn_cast<MatmulOp>(op)) {
      ScoreChain product{matmul, {}, *index};
      if (chain.products.size() == mostProducts || !canGiveScores(matmul) ||
          failed(orient(product, shape.size())))
        continue;
      chain.products.push_back(std::move(product));
    }
    chain.ops.insert(op);
  }
  return chain;
}

WeightChain graph::findWeightChain(ValueRange weights) {
  // Each takes registers for a tile, and shared memory for two operands.
  constexpr size_t mostProducts = 3;
  return traceWeights(weights, mostProducts);
}

WeightChain graph::makeWeightsPrivate(ArrayRef<OpOperand *> uses,
                                      bool withProducts) {
  auto find = [&] {
    SmallVector<Value> weights =
        llvm::map_to_vector(uses, [](OpOperand *use) { return use->get(); });
    return withProducts ? findWeightChain(weights) : traceWeights(weights, 0);
  };
  WeightChain chain = find();
  auto isShared = [&](Operation *op) {
    return llvm::any_of(op->getUses(), [&](OpOperand &use) {
      return !llvm::is_contained(uses, &use) &&
             !chain.ops.contains(use.getOwner());
    });
  };
  if (llvm::none_of(chain.ops, isShared))
    return chain;
  OpBuilder builder(uses.front()->getOwner());
  IRMapping copies;
  for (Operation *op : chain.ops)
    builder.clone(*op, copies);
  for (OpOperand *use : uses)
    use->set(copies.lookupOrDefault(use->get()));
  return find();
}

bool graph::canChain(const WeightChain &chain, Value values, int64_t count) {
  // The smallest tile has 16 rows and two stages of 16 keys.
  constexpr int64_t side = 16, stages = 2, leastSharedBytes = 96 << 10;
  Expr size = getShape(values).back();
  if (!isHeadSize(size))
    return false;
  auto countBytes = [&](Value operand, const Expr &length) {
    return side * int64_t(llvm::alignTo(length.getOffset(), side)) *
           getElementBytes(getElementType(operand));
  };
  int64_t bytes = count * stages * countBytes(values, size);
  for (const ScoreChain &source : chain.products) {
    MatmulOp product = source.product;
    bytes += (1 + stages) * countBytes(product.getLhs(), product.getDepth());
  }
  // Splitting f32 operands leaves fewer registers for sums.
  int64_t widest = mostHeadSize / (getElementType(values).isF32() ? 2 : 1);
  return bytes <= leastSharedBytes &&
         (count == 1 || count * size.getOffset() <= widest);
}

bool graph::canShareLoop(ChainedMatmulOp first, ChainedMatmulOp second) {
  return first->getOperandTypes() == second->getOperandTypes() &&
         first->getAttrDictionary() == second->getAttrDictionary();
}
