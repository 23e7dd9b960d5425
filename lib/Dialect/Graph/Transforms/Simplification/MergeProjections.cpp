//===- MergeProjections.cpp - One matmul for queries, keys and values -----===//

#include "../Rewriting.h"
#include "tilefuse/Dialect/Graph/Transforms/Passes.h"

namespace tilefuse::graph {
#define GEN_PASS_DEF_MERGEPROJECTIONS
#include "tilefuse/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace tilefuse::graph

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

namespace {
struct Projection {
  MatmulOp matmul;
  DenseElementsAttr weights;
  /// Whether the weights are stored as [columns, depth].
  bool isTransposed;
  /// The sum of the product and `bias`, if that is the product's one use.
  AddOp biased = {};
  DenseElementsAttr bias = {};

  int64_t getColumns() const {
    return MatmulOp(matmul).getType().getDimSize(1);
  }
};
} // namespace

/// Steps over a reshape that is the value's one use, and keeps its columns.
static Value skipReshape(Value value) {
  auto reshape =
      value.hasOneUse() ? dyn_cast<ReshapeOp>(*value.user_begin()) : nullptr;
  return reshape && getShape(reshape).back() == getShape(value).back() ? reshape
                                                                       : value;
}

static void findBias(Projection &projection) {
  Value product = skipReshape(projection.matmul);
  auto sum =
      product.hasOneUse() ? dyn_cast<AddOp>(*product.user_begin()) : nullptr;
  if (!sum)
    return;
  Value other = sum.getLhs() == product ? sum.getRhs() : sum.getLhs();
  if (auto broadcast = other.getDefiningOp<BroadcastOp>())
    other = broadcast.getOperand();
  DenseElementsAttr bias = getConstant(other);
  if (bias && bias.getType().getRank() > 0 &&
      bias.size() == projection.getColumns() &&
      bias.getType().getShape().back() == bias.size()) {
    projection.biased = sum;
    projection.bias = bias;
  }
}

static std::optional<Projection> matchProjection(MatmulOp matmul) {
  auto transpose = matmul.getRhs().getDefiningOp<TransposeOp>();
  DenseElementsAttr weights =
      getConstant(transpose ? transpose.getOperand() : matmul.getRhs());
  if (!weights || weights.getType().getRank() != 2 || weights.empty() ||
      !(isa<FloatType>(weights.getElementType()) ||
        isByteType(weights.getElementType())))
    return std::nullopt;
  Projection projection{matmul, weights, transpose != nullptr};
  findBias(projection);
  return projection;
}

/// Whether a short chain of elementwise ops leads from both to one op.
static bool meet(MatmulOp first, MatmulOp second) {
  auto follow = [](Operation *start) {
    constexpr size_t mostOps = 32;
    SetVector<Operation *> reached;
    reached.insert(start);
    for (size_t next = 0; next < std::min(reached.size(), mostOps); ++next)
      for (Operation *user : reached[next]->getUsers())
        if (user->hasTrait<Pointwise>() || isa<ReshapeOp>(user))
          reached.insert(user);
    return reached;
  };
  SetVector<Operation *> reached = follow(first);
  return first.getType() == second.getType() &&
         llvm::any_of(follow(second),
                      [&](Operation *op) { return reached.contains(op); });
}

/// Joins constants of `rows` rows each, side by side.
static Value join(OpBuilder &builder, Location loc,
                  ArrayRef<DenseElementsAttr> parts, int64_t rows,
                  ArrayRef<Expr> shape) {
  Type element = parts.front().getElementType();
  auto type = getTensorType(shape, element);
  std::vector<char> bytes;
  bytes.reserve(type.getNumElements() * getElementBytes(element));
  for (int64_t row = 0; row < rows; ++row)
    for (DenseElementsAttr part : parts) {
      int64_t length = part.size() / rows;
      if (!part.isSplat())
        llvm::append_range(bytes, part.getRawData().slice(
                                      row * length * getElementBytes(element),
                                      length * getElementBytes(element)));
      for (int64_t column = 0; part.isSplat() && column < length; ++column)
        llvm::append_range(bytes, part.getRawData());
    }
  return ConstantOp::create(builder, loc,
                            DenseElementsAttr::getFromRawBuffer(type, bytes));
}

static void merge(ArrayRef<Projection> parts) {
  MatmulOp first = parts.front().matmul;
  OpBuilder builder(first);
  Location loc = first.getLoc();
  Expr rows = getShape(first).front();
  int64_t depth = first.getDepth().getOffset(), columns = 0;
  SmallVector<DenseElementsAttr> weights, biases;
  for (const Projection &part : parts) {
    columns += part.getColumns();
    weights.push_back(part.weights);
    biases.push_back(part.bias);
  }

  Value rhs =
      parts.front().isTransposed
          ? TransposeOp::create(
                builder, loc,
                getTensorType({depth, columns}, getElementType(first.getRhs())),
                join(builder, loc, weights, 1, {columns, depth}),
                ArrayRef<int64_t>{1, 0})
          : join(builder, loc, weights, depth, {depth, columns});
  Value all = MatmulOp::create(
      builder, loc, getTensorType({rows, columns}, getElementType(first)),
      first.getLhs(), rhs, first.getTf32());
  bool areBiased = !llvm::is_contained(biases, DenseElementsAttr());
  if (areBiased)
    all = AddOp::create(
        builder, loc, all,
        changeShape<BroadcastOp>(builder, loc,
                                 join(builder, loc, biases, 1, Expr(columns)),
                                 {rows, columns}));

  int64_t start = 0;
  for (Projection part : parts) {
    Value slice =
        SliceOp::create(builder, part.matmul.getLoc(), part.matmul.getType(),
                        all, DimsAttr::get(builder.getContext(), {0, start}),
                        ArrayRef<int64_t>{1, 1});
    Value replaced = areBiased ? Value(part.biased) : part.matmul;
    replaced.replaceAllUsesWith(
        changeShape<ReshapeOp>(builder, loc, slice, getShape(replaced)));
    start += part.getColumns();
  }
}

namespace {
struct MergeProjections : graph::impl::MergeProjectionsBase<MergeProjections> {
  void runOnOperation() override {
    llvm::MapVector<std::tuple<Value, Type, Type, int, int>,
                    SmallVector<Projection, 3>>
        groups;
    for (MatmulOp matmul : getOperation().getOps<MatmulOp>())
      if (std::optional<Projection> projection = matchProjection(matmul))
        groups[{matmul.getLhs(), getElementType(matmul.getRhs()),
                getElementType(matmul), matmul.getTf32(),
                projection->isTransposed}]
            .push_back(*projection);
    for (ArrayRef<Projection> parts : llvm::make_second_range(groups))
      if (parts.size() > 2 ||
          (parts.size() == 2 && !meet(parts[0].matmul, parts[1].matmul)))
        merge(parts);
  }
};
} // namespace
