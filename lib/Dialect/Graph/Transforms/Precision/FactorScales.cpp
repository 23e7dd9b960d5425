//===- FactorScales.cpp - Products of the bytes behind dequantised values -===//
//
// With zero points x and y and scales s and t that stay the same along k,
//
//   sum (a - x) s (b - y) t  =  s t (sum a b - x sum b - y (sum a - K x))
//
// The terms may wrap in i32; their total is still exact wherever it fits.
//
//===----------------------------------------------------------------------===//

#include "../Rewriting.h"
#include "mlir/IR/Matchers.h"
#include "tilefuse/Dialect/Graph/Analysis/Indexing.h"
#include "tilefuse/Dialect/Graph/Transforms/Passes.h"

#include <cmath>

namespace tilefuse::graph {
#define GEN_PASS_DEF_FACTORSCALES
#include "tilefuse/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace tilefuse::graph

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

/// From the outermost to the innermost.
using Views = SmallVector<Operation *, 4>;

/// Returns what `value` is a view of.
static Value peelViews(Value value, Views &views) {
  while (isPlainView(value.getDefiningOp()))
    value = views.emplace_back(value.getDefiningOp())->getOperand(0);
  return value;
}

/// Returns the bytes that `value` is an exact cast of, or null.
static Value findBytes(Value value) {
  auto cast = value.getDefiningOp<CastOp>();
  if (!cast || !isByteType(getElementType(cast.getOperand())))
    return {};
  Type to = getElementType(value);
  bool isExact =
      isa<FloatType>(to)
          ? !isByteType(to)
          : to.isInteger(32) && getElementType(cast.getOperand()).isInteger();
  return isExact ? cast.getOperand() : Value();
}

/// Whether each element of `zero` is one of the integer type `bytes`.
static bool isZeroPoint(Value zero, Type bytes) {
  if (!bytes.isInteger())
    return false;
  Views views;
  zero = peelViews(zero, views);
  if (Value source = findBytes(zero))
    return getElementType(source) == bytes;
  std::optional<Scalar> splat = getSplatValue(zero);
  if (!splat)
    return false;
  double number = isa<FloatType>(getElementType(zero)) ? splat->real
                                                       : double(splat->integer);
  auto [least, greatest] = getByteRange(getHostType(bytes));
  return least <= number && number <= greatest && number == std::floor(number);
}

namespace {
/// An operand that is `views((cast(bytes) - zero) * scale)`.
struct Dequantized {
  Views views;
  /// The last two may be null.
  Value bytes, zero, scale;
  Shape shape;
  size_t depthAxis = 0;

  static std::optional<Dequantized> match(Value operand, size_t depthAxis) {
    Dequantized found;
    found.shape = getShape(operand);
    found.depthAxis = depthAxis;
    Value value = peelViews(operand, found.views);
    if (auto product = value.getDefiningOp<MulOp>();
        product && isa<FloatType>(getElementType(value))) {
      for (unsigned side : {0, 1}) {
        found.scale = product->getOperand(1 - side);
        if (found.matchUnscaled(product->getOperand(side)))
          return found;
      }
      return std::nullopt;
    }
    return found.matchUnscaled(value) ? std::optional(found) : std::nullopt;
  }

  bool matchUnscaled(Value value) {
    auto difference = value.getDefiningOp<SubOp>();
    bytes = findBytes(difference ? difference.getLhs() : value);
    zero = difference ? difference.getRhs() : Value();
    return bytes && (!zero || isZeroPoint(zero, getElementType(bytes))) &&
           canLeaveSum(zero) && canLeaveSum(scale);
  }

  /// Whether `factor` is the same all along the depth, and so can be read at
  /// the depth's first step.
  bool canLeaveSum(Value factor) const {
    if (!factor || getSplatValue(factor))
      return true;
    Placement placement{getIdentityIndex(shape), {}};
    for (Operation *view : views)
      placement = getOperandReads(view, placement).front().placement;
    for (Operation *op = factor.getDefiningOp();
         isPlainView(op) || isa_and_present<CastOp>(op);
         op = op->getOperand(0).getDefiningOp())
      placement = getOperandReads(op, placement).front().placement;
    return (shape[depthAxis] - 1).isNonNegative() &&
           llvm::none_of(placement.index, [&](const Expr &coordinate) {
             return coordinate.uses(depthAxis);
           });
  }
};

class Factorer {
public:
  Factorer(MatmulOp matmul, Dequantized lhs, Dequantized rhs)
      : b(matmul.getLoc(), matmul), matmul(matmul), shape(getShape(matmul)),
        lhs(std::move(lhs)), rhs(std::move(rhs)), i32(b.getI32Type()),
        f32(b.getF32Type()) {}

  Value run() {
    Value left = applyViews(lhs, lhs.bytes), right = applyViews(rhs, rhs.bytes);
    // These come first, so that the product's epilogue finds them ready.
    Value leftZero = spread(lhs, lhs.zero, i32);
    SmallVector<Value, 2> corrections;
    if (leftZero)
      corrections.push_back(
          MulOp::create(b, leftZero, sumDepth(right, rhs.depthAxis)));
    if (rhs.zero) {
      Value total = sumDepth(left, lhs.depthAxis);
      if (leftZero)
        total =
            SubOp::create(b, total, MulOp::create(b, leftZero, createDepth()));
      corrections.push_back(
          MulOp::create(b, spread(rhs, rhs.zero, i32), total));
    }

    Value sums = MatmulOp::create(
        b, getTensorType(shape, getElementType(left).isInteger() ? i32 : f32),
        left, right, false);
    for (Value correction : corrections)
      sums = SubOp::create(b, sums, correction);
    Value scale = spread(lhs, lhs.scale, f32);
    if (Value other = spread(rhs, rhs.scale, f32))
      scale = scale ? MulOp::create(b, scale, other) : other;
    if (scale)
      sums = MulOp::create(b, cast(sums, f32), scale);
    return cast(sums, getElementType(matmul));
  }

private:
  Value cast(Value value, Type element) {
    return b.createOrFold<CastOp>(getTensorType(getShape(value), element),
                                  value);
  }

  Value fill(Value value) {
    return changeShape<BroadcastOp>(b, b.getLoc(), value, shape);
  }

  Value applyViews(const Dequantized &operand, Value value) {
    for (Operation *view : llvm::reverse(operand.views))
      value = replayView(b, view, value);
    return value;
  }

  /// Gives each element of the result its row's or column's `factor`.
  Value spread(const Dequantized &operand, Value factor, Type element) {
    if (!factor)
      return {};
    if (std::optional<Scalar> splat = getSplatValue(factor))
      return createSplat(
          b, b.getLoc(),
          convert(*splat, getHostType(factor.getType()), getHostType(element)),
          element, shape);
    Shape line = operand.shape;
    line[operand.depthAxis] = 1;
    Value first = SliceOp::create(
        b, getTensorType(line, getElementType(factor)),
        applyViews(operand, factor),
        DimsAttr::get(b.getContext(), Shape(line.size(), Expr(0))),
        SmallVector<int64_t>(line.size(), 1));
    return fill(cast(first, element));
  }

  Value createDepth() {
    Expr depth = matmul.getDepth();
    if (depth.isConstant())
      return createSplat(b, b.getLoc(), {.integer = depth.getOffset()}, i32,
                         shape);
    return SizeOp::create(b, getTensorType(shape, i32),
                          DimsAttr::get(b.getContext(), depth));
  }

  Value sumDepth(Value bytes, size_t axis) {
    // A batch that shares a matrix shares its sums.
    if (auto batch = bytes.getDefiningOp<BroadcastOp>()) {
      Shape all = getShape(bytes), own = getShape(batch.getOperand());
      if (ArrayRef(own).take_back(2) == ArrayRef(all).take_back(2)) {
        bytes = batch.getOperand();
        axis -= all.size() - own.size();
      }
    }
    Shape line = getShape(bytes);
    line[axis] = 1;
    auto sums =
        ReduceOp::create(b, getTensorType(line, i32), Combiner::Sum,
                         cast(bytes, i32), ArrayRef<int64_t>(int64_t(axis)));
    DenseElementsAttr known = sumWeights(bytes, sums);
    return fill(known ? Value(ConstantOp::create(b, known)) : sums);
  }

  /// Returns what `sums` gives, if `bytes` is a static view of a constant.
  static DenseElementsAttr sumWeights(Value bytes, ReduceOp sums) {
    Views views;
    DenseElementsAttr weights;
    if (!matchPattern(peelViews(bytes, views), m_Constant(&weights)))
      return {};
    SmallVector<StridedView> steps;
    for (Operation *view : views) {
      auto slice = dyn_cast<SliceOp>(view);
      if (!llvm::cast<ShapedType>(view->getResult(0).getType())
               .hasStaticShape() ||
          !llvm::cast<ShapedType>(view->getOperand(0).getType())
               .hasStaticShape() ||
          (slice && !llvm::all_of(slice.getStarts().getValues(),
                                  std::mem_fn(&Expr::isConstant))))
        return {};
      steps.push_back(getStridedView(view, {}));
    }
    ArrayRef<int64_t> sizes = sums.getOperand().getType().getShape();
    int64_t depth = sizes[sums.getAxes().front()];
    int64_t inner = ShapedType::getNumElements(
        sizes.drop_front(sums.getAxes().front() + 1));
    std::vector<Scalar> totals(sums.getType().getNumElements(), {.integer = 0});
    ElementType type = getHostType(weights.getType());
    const char *data = weights.getRawData().data();
    int64_t stride = weights.isSplat() ? 0 : 1, position = 0;
    for (int64_t first = 0; first < std::ssize(totals); first += inner)
      for (int64_t k = 0; k < depth; ++k)
        for (Scalar &total : MutableArrayRef(totals).slice(first, inner)) {
          int64_t source = position++;
          for (const StridedView &step : steps)
            source = step.getSourcePosition(source);
          total.integer += loadScalar(type, data, source * stride).integer;
        }
    return getDenseAttr(sums.getType(), totals);
  }

  ImplicitLocOpBuilder b;
  MatmulOp matmul;
  Shape shape;
  Dequantized lhs, rhs;
  Type i32, f32;
};

struct FactorScales : graph::impl::FactorScalesBase<FactorScales> {
  static bool factor(MatmulOp matmul) {
    constexpr int64_t mostExactDepth = INT32_MAX / (UINT8_MAX * UINT8_MAX);
    size_t rank = matmul.getType().getRank();
    auto lhs = Dequantized::match(matmul.getLhs(), rank - 1);
    auto rhs = Dequantized::match(matmul.getRhs(), rank - 2);
    if (!lhs || !rhs)
      return false;
    bool areIntegers = getElementType(lhs->bytes).isInteger();
    if (areIntegers != getElementType(rhs->bytes).isInteger() ||
        (areIntegers && isa<FloatType>(getElementType(matmul)) &&
         matmul.getDepth().getRange().hi > mostExactDepth))
      return false;
    matmul.replaceAllUsesWith(Factorer(matmul, *lhs, *rhs).run());
    return true;
  }

  void runOnOperation() override {
    bool hasChanged = false;
    for (MatmulOp matmul : llvm::to_vector(getOperation().getOps<MatmulOp>()))
      hasChanged |= factor(matmul);
    if (hasChanged)
      eraseDeadOps(getOperation());
  }
};
} // namespace
