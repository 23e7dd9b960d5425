//===- PackWeights.cpp - 8-bit weights, laid out for their matmul ---------===//
//
// Tensor cores take bytes only along the depth, and `ldmatrix` cannot transpose
// them. The graph has no 4-bit type: narrow values are found here, where it is
// known which neighbours a thread needs together.
//
//===----------------------------------------------------------------------===//

#include "../Rewriting.h"
#include "tilefuse/Dialect/Graph/Analysis/Indexing.h"
#include "tilefuse/Dialect/Graph/Transforms/Passes.h"

namespace tilefuse::graph {
#define GEN_PASS_DEF_PACKWEIGHTS
#include "tilefuse/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace tilefuse::graph

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

static constexpr int64_t nibbleValues = 16;

namespace {
/// The order in which a constant's axes should lie. The last `depthAxes` of
/// them make up the depth.
struct Order {
  SmallVector<int64_t> axes;
  size_t depthAxes = 0;
};
} // namespace

static bool isTransparent(Operation *op) {
  return op->hasTrait<Pointwise>() || isPlainView(op);
}

/// Gives nothing unless the constant has rows, and a new element at each step
/// of the depth.
static std::optional<Order> findOrder(ArrayRef<Expr> index, unsigned depth) {
  Order order;
  for (bool isDepth : {false, true})
    for (auto [axis, coordinate] : llvm::enumerate(index))
      if (coordinate.uses(depth) == isDepth) {
        order.axes.push_back(int64_t(axis));
        order.depthAxes += isDepth ? 1 : 0;
      }
  if (order.depthAxes == 0 || order.depthAxes == index.size() ||
      !IndexMap{{}, index[order.axes.back()], {}}.isConsecutiveAlong(depth))
    return std::nullopt;
  return order;
}

static void findWeights(Value operand, unsigned depth,
                        llvm::MapVector<ConstantOp, Order> &found) {
  constexpr size_t mostReads = 64;
  SmallVector<OperandRead> reads{
      {operand, {getIdentityIndex(getShape(operand)), {}}}};
  for (size_t next = 0; next < std::min(reads.size(), mostReads); ++next) {
    OperandRead read = reads[next];
    Operation *op = read.value.getDefiningOp();
    auto constant = dyn_cast_or_null<ConstantOp>(op);
    if (constant && isByteType(getElementType(constant)) &&
        !constant.getValue().isSplat() && !constant.getValue().empty()) {
      if (std::optional<Order> order = findOrder(read.placement.index, depth))
        found.try_emplace(constant, *order);
    } else if (op && isTransparent(op)) {
      llvm::append_range(reads, getOperandReads(op, read.placement));
    }
  }
}

/// A gather needs its table in memory as it is.
static bool isGatheredFrom(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    return isa<GatherOp>(user) ||
           (isa<ReshapeOp>(user) && isGatheredFrom(user->getResult(0)));
  });
}

/// Returns a number from which each element is less than 16 up, if there is
/// one.
static std::optional<int64_t> findNibbleBase(DenseElementsAttr weights) {
  if (!weights.getElementType().isInteger())
    return std::nullopt;
  bool isSigned = !weights.getElementType().isUnsignedInteger();
  int64_t least = INT64_MAX, greatest = INT64_MIN;
  for (char byte : weights.getRawData()) {
    int64_t value = isSigned ? int64_t(int8_t(byte)) : int64_t(uint8_t(byte));
    least = std::min(least, value);
    greatest = std::max(greatest, value);
    if (greatest - least >= nibbleValues)
      return std::nullopt;
  }
  return least >= 0 && greatest < nibbleValues ? 0 : least;
}

/// Takes rows of `depth` bytes, and gives them back from a constant of half the
/// size.
static Value createPacked(ImplicitLocOpBuilder &b, ArrayRef<char> bytes,
                          int64_t depth, int64_t base, Type element) {
  int64_t rows = std::ssize(bytes) / depth, pairs = (depth + 1) / 2;
  std::vector<char> packed(rows * pairs);
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t k = 0; k < depth; ++k) {
      char &pair = packed[row * pairs + k / 2];
      pair = char(pair | uint8_t(bytes[row * depth + k] - base) << k % 2 * 4);
    }
  Value stored = ConstantOp::create(
      b, DenseElementsAttr::getFromRawBuffer(
             getTensorType({rows, pairs, 1},
                           b.getIntegerType(8, /*isSigned=*/false)),
             packed));

  Shape shape{rows, pairs, 2};
  RankedTensorType wide = getTensorType(shape, b.getI32Type());
  auto splat = [&](int64_t value) {
    return createSplat(b, b.getLoc(), {.integer = value}, b.getI32Type(),
                       shape);
  };
  Value both = b.createOrFold<CastOp>(
      wide, changeShape<BroadcastOp>(b, b.getLoc(), stored, shape));
  Value half = IotaOp::create(b, wide, 2);
  Value isLow = CompareOp::create(b, Predicate::Eq, half, splat(0));
  Value low = AndOp::create(b, both, splat(nibbleValues - 1));
  Value high = DivOp::create(b, both, splat(nibbleValues));
  Value value = SelectOp::create(b, isLow, low, high);
  if (base != 0)
    value = AddOp::create(b, value, splat(base));
  value = CastOp::create(b, getTensorType(shape, element), value);
  return b.createOrFold<SliceOp>(
      getTensorType({rows, depth}, element),
      changeShape<ReshapeOp>(b, b.getLoc(), value, {rows, 2 * pairs}),
      DimsAttr::get(b.getContext(), {0, 0}), ArrayRef<int64_t>{1, 1});
}

static void pack(ConstantOp constant, const Order &order) {
  auto weights = cast<DenseElementsAttr>(constant.getValue());
  std::optional<int64_t> base = findNibbleBase(weights);
  if ((!base && llvm::is_sorted(order.axes)) || isGatheredFrom(constant))
    return;

  ArrayRef<int64_t> sizes = weights.getType().getShape();
  StridedView view;
  SmallVector<int64_t> inverse(sizes.size());
  for (auto [place, axis] : llvm::enumerate(order.axes)) {
    view.sizes.push_back(sizes[axis]);
    view.strides.push_back(
        ShapedType::getNumElements(sizes.drop_front(axis + 1)));
    inverse[axis] = int64_t(place);
  }
  std::vector<char> bytes(weights.size());
  int64_t length = view.sizes.back();
  for (int64_t first = 0; first < std::ssize(bytes); first += length) {
    const char *source = &weights.getRawData()[view.getSourcePosition(first)];
    for (int64_t step = 0; step < length; ++step)
      bytes[first + step] = source[step * view.strides.back()];
  }

  ImplicitLocOpBuilder b(constant.getLoc(), constant);
  Shape shape(view.sizes.begin(), view.sizes.end());
  Type element = weights.getElementType();
  int64_t depth = ShapedType::getNumElements(
      ArrayRef(view.sizes).take_back(order.depthAxes));
  Value ordered =
      base ? changeShape<ReshapeOp>(
                 b, b.getLoc(), createPacked(b, bytes, depth, *base, element),
                 shape)
           : ConstantOp::create(b, DenseElementsAttr::getFromRawBuffer(
                                       getTensorType(shape, element), bytes));
  if (!llvm::is_sorted(inverse))
    ordered = TransposeOp::create(b, constant.getType(), ordered, inverse);
  constant.replaceAllUsesWith(ordered);
  constant.erase();
}

namespace {
struct PackWeights : graph::impl::PackWeightsBase<PackWeights> {
  void runOnOperation() override {
    llvm::MapVector<ConstantOp, Order> found;
    for (MatmulOp matmul : getOperation().getOps<MatmulOp>()) {
      unsigned rank = matmul.getType().getRank();
      findWeights(matmul.getLhs(), rank - 1, found);
      findWeights(matmul.getRhs(), rank - 2, found);
    }
    for (auto &[constant, order] : found)
      pack(constant, order);
  }
};
} // namespace
