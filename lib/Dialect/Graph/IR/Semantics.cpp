//===- Semantics.cpp - What the graph ops compute -------------------------===//

#include "tilefuse/Dialect/Graph/IR/Semantics.h"

#include "mlir/IR/Matchers.h"
#include "tilefuse/Support/Philox.h"
#include "llvm/ADT/TypeSwitch.h"

#include <bit>
#include <cmath>

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

//===----------------------------------------------------------------------===//
// Constants
//===----------------------------------------------------------------------===//

Scalar graph::getScalar(DenseElementsAttr constant, int64_t position) {
  ElementType type = getHostType(constant.getElementType());
  if (constant.isSplat())
    position = 0;
  // MLIR packs booleans into bits.
  if (type == ElementType::Bool)
    return {.integer = *(constant.value_begin<bool>() + position)};
  return loadScalar(type, constant.getRawData().data(), position);
}

DenseElementsAttr graph::getDenseAttr(RankedTensorType type,
                                      ArrayRef<Scalar> values) {
  if (type.getNumElements() == 0)
    return DenseElementsAttr::getFromRawBuffer(type, {});
  ElementType element = getHostType(type);
  if (element == ElementType::Bool) {
    SmallVector<bool> flags;
    for (Scalar value : values)
      flags.push_back(value.integer != 0);
    return DenseElementsAttr::get(type, flags);
  }
  std::vector<char> bytes(values.size() *
                          getElementBytes(type.getElementType()));
  for (auto [position, value] : llvm::enumerate(values))
    storeScalar(element, bytes.data(), position, value);
  return DenseElementsAttr::getFromRawBuffer(type, bytes);
}

std::optional<Scalar> graph::getSplatValue(Value value) {
  while (auto broadcast = value.getDefiningOp<BroadcastOp>())
    value = broadcast.getOperand();
  DenseElementsAttr constant;
  if (!matchPattern(value, m_Constant(&constant)) || !constant.isSplat())
    return std::nullopt;
  return getScalar(constant, 0);
}

//===----------------------------------------------------------------------===//
// Pointwise ops
//===----------------------------------------------------------------------===//

/// Unary ops ignore the second argument.
using RealFunction = double (*)(double, double);
using IntegerFunction = int64_t (*)(int64_t, int64_t);

namespace {
/// Maps an op's class to a function, one line each.
template <typename Function>
struct FunctionTable {
  template <typename Op>
  FunctionTable &on(Function function) {
    if (isa<Op>(op))
      chosen = function;
    return *this;
  }

  Operation *op;
  Function chosen = nullptr;
};
} // namespace

/// As IEEE 754's `maximum`: NaN wins, and zero is above minus zero.
static double getMaximum(double a, double b) {
  if (a == b)
    return std::signbit(a) ? b : a;
  return a > b || std::isnan(a) ? a : b;
}

static RealFunction getRealFunction(Operation *op) {
  return FunctionTable<RealFunction>{op}
      .on<NegOp>([](double x, double) { return -x; })
      .on<AbsOp>([](double x, double) { return std::fabs(x); })
      .on<FloorOp>([](double x, double) { return std::floor(x); })
      .on<CeilOp>([](double x, double) { return std::ceil(x); })
      .on<RoundOp>([](double x, double) { return std::nearbyint(x); })
      .on<SqrtOp>([](double x, double) { return std::sqrt(x); })
      .on<ExpOp>([](double x, double) { return std::exp(x); })
      .on<Expm1Op>([](double x, double) { return std::expm1(x); })
      .on<LogOp>([](double x, double) { return std::log(x); })
      .on<Log1pOp>([](double x, double) { return std::log1p(x); })
      .on<SinOp>([](double x, double) { return std::sin(x); })
      .on<CosOp>([](double x, double) { return std::cos(x); })
      .on<AtanOp>([](double x, double) { return std::atan(x); })
      .on<TanhOp>([](double x, double) { return std::tanh(x); })
      .on<ErfOp>([](double x, double) { return std::erf(x); })
      .on<SigmoidOp>([](double x, double) { return 1 / (1 + std::exp(-x)); })
      .on<AddOp>([](double a, double b) { return a + b; })
      .on<SubOp>([](double a, double b) { return a - b; })
      .on<MulOp>([](double a, double b) { return a * b; })
      .on<DivOp>([](double a, double b) { return a / b; })
      .on<RemOp>([](double a, double b) { return std::fmod(a, b); })
      .on<PowOp>([](double a, double b) { return std::pow(a, b); })
      .on<MaxOp>(getMaximum)
      .on<MinOp>([](double a, double b) { return -getMaximum(-a, -b); })
      .chosen;
}

static int64_t negate(int64_t x) { return int64_t(0 - uint64_t(x)); }

static int64_t getPower(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1)
    return 0;
  uint64_t result = 1, square = base;
  for (uint64_t bits = exponent; bits != 0; bits >>= 1, square *= square)
    if ((bits & 1) != 0)
      result *= square;
  return int64_t(result);
}

static IntegerFunction getIntegerFunction(Operation *op) {
  using Int = int64_t;
  return FunctionTable<IntegerFunction>{op}
      .on<NegOp>([](Int x, Int) { return negate(x); })
      .on<AbsOp>([](Int x, Int) { return x < 0 ? negate(x) : x; })
      .on<NotOp>([](Int x, Int) { return ~x; })
      .on<AddOp>([](Int a, Int b) { return Int(uint64_t(a) + uint64_t(b)); })
      .on<SubOp>([](Int a, Int b) { return Int(uint64_t(a) - uint64_t(b)); })
      .on<MulOp>([](Int a, Int b) { return Int(uint64_t(a) * uint64_t(b)); })
      .on<DivOp>([](Int a, Int b) -> Int {
        if (b == 0)
          return 0;
        return b == -1 ? negate(a) : a / b;
      })
      .on<RemOp>([](Int a, Int b) { return b == 0 || b == -1 ? 0 : a % b; })
      .on<PowOp>(getPower)
      .on<MaxOp>([](Int a, Int b) { return std::max(a, b); })
      .on<MinOp>([](Int a, Int b) { return std::min(a, b); })
      .on<AndOp>([](Int a, Int b) { return a & b; })
      .on<OrOp>([](Int a, Int b) { return a | b; })
      .on<XorOp>([](Int a, Int b) { return a ^ b; })
      .on<PhiloxOp>([](Int a, Int b) { return Int(philox::generate(a, b)); })
      .chosen;
}

template <typename T>
static bool holds(Predicate predicate, T a, T b) {
  switch (predicate) {
  case Predicate::Eq:
    return a == b;
  case Predicate::Ne:
    return a != b;
  case Predicate::Lt:
    return a < b;
  case Predicate::Le:
    return a <= b;
  case Predicate::Gt:
    return a > b;
  case Predicate::Ge:
    break;
  }
  return a >= b;
}

void graph::evaluatePointwise(Operation *op, ArrayRef<const Scalar *> operands,
                              MutableArrayRef<Scalar> results) {
  ElementType from = getHostType(op->getOperand(0).getType());
  ElementType to = getHostType(op->getResult(0).getType());
  const Scalar *a = operands.front(), *b = operands.back();
  auto fill = [&](auto compute) {
    for (size_t i = 0; i < results.size(); ++i)
      results[i] = compute(i);
  };
  if (isa<CastOp>(op))
    return fill([&](size_t i) { return convert(a[i], from, to); });
  if (isa<BitsOp>(op))
    return fill([&](size_t i) {
      return Scalar{.integer = std::bit_cast<int32_t>(float(a[i].real))};
    });
  if (isa<SelectOp>(op))
    return fill([&](size_t i) { return operands[a[i].integer ? 1 : 2][i]; });
  if (auto compare = dyn_cast<CompareOp>(op))
    return fill([&, predicate = compare.getPredicate()](size_t i) {
      return Scalar{.integer =
                        isFloat(from)
                            ? holds(predicate, a[i].real, b[i].real)
                            : holds(predicate, a[i].integer, b[i].integer)};
    });
  if (isFloat(to))
    return fill([&, function = getRealFunction(op)](size_t i) {
      return narrow({.real = function(a[i].real, b[i].real)}, to);
    });
  fill([&, function = getIntegerFunction(op)](size_t i) {
    return narrow({.integer = function(a[i].integer, b[i].integer)}, to);
  });
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

int64_t StridedView::getSourcePosition(int64_t position) const {
  int64_t source = offset;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    source += position % sizes[axis] * strides[axis];
    position /= sizes[axis];
  }
  return source;
}

SmallVector<int64_t, 4> graph::evaluateShape(Type type,
                                             const SymbolValues &symbols) {
  SmallVector<int64_t, 4> sizes;
  for (const Expr &size : getShape(type))
    sizes.push_back(*size.evaluate(symbols));
  return sizes;
}

SmallVector<int64_t, 4> graph::getRowMajorStrides(ArrayRef<int64_t> sizes) {
  SmallVector<int64_t, 4> strides(sizes.size(), 1);
  for (size_t axis = sizes.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * sizes[axis];
  return strides;
}

GatherSizes GatherSizes::of(GatherOp op, const SymbolValues &symbols) {
  auto table = evaluateShape(op.getTable().getType(), symbols);
  return {
      table[op.getAxis()],
      ShapedType::getNumElements(
          evaluateShape(op.getIndices().getType(), symbols)),
      ShapedType::getNumElements(ArrayRef(table).drop_front(op.getAxis() + 1))};
}

std::optional<int64_t> GatherSizes::getTablePosition(int64_t position,
                                                     int64_t index) const {
  if (index < 0 || index >= choices)
    return std::nullopt;
  return (position / inner / indices * choices + index) * inner +
         position % inner;
}

StridedView graph::getStridedView(Operation *op, const SymbolValues &symbols) {
  auto from = evaluateShape(op->getOperand(0).getType(), symbols);
  SmallVector<int64_t, 4> strides = getRowMajorStrides(from);
  StridedView view;
  view.sizes = evaluateShape(op->getResult(0).getType(), symbols);
  view.strides.assign(view.sizes.size(), 0);
  if (llvm::is_contained(view.sizes, 0))
    return view;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](ReshapeOp) { view.strides = getRowMajorStrides(view.sizes); })
      .Case([&](BroadcastOp) {
        size_t added = view.sizes.size() - from.size();
        for (auto [axis, size] : llvm::enumerate(from))
          view.strides[added + axis] = size == 1 ? 0 : strides[axis];
      })
      .Case([&](TransposeOp transpose) {
        for (auto [axis, source] : llvm::enumerate(transpose.getPermutation()))
          view.strides[axis] = strides[source];
      })
      .Case([&](WindowOp window) {
        size_t axis = window.getAxis();
        view.strides = strides;
        view.strides[axis] *= int64_t(window.getDilation());
        view.strides.insert(view.strides.begin() + axis,
                            strides[axis] * int64_t(window.getStride()));
      })
      .Case([&](SwapOp swap) {
        auto half = int64_t(swap.getDistance());
        view = {{ShapedType::getNumElements(from) / (2 * half), 2, half},
                {2 * half, -half, 1},
                half};
      })
      .Case([&](SliceOp slice) {
        for (auto [axis, start, step] :
             llvm::enumerate(slice.getStarts().getValues(), slice.getSteps())) {
          view.offset += *start.evaluate(symbols) * strides[axis];
          // The step of a single element may be huge.
          view.strides[axis] = view.sizes[axis] == 1 ? 0 : step * strides[axis];
        }
      });
  return view;
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

StridedView graph::getReducedRuns(ReduceOp op, const SymbolValues &symbols) {
  auto sizes = evaluateShape(op.getOperand().getType(), symbols);
  SmallVector<int64_t, 4> strides = getRowMajorStrides(sizes);
  StridedView view;
  for (bool isReduced : {false, true})
    for (int64_t axis = 0; axis < std::ssize(sizes); ++axis)
      if (llvm::is_contained(op.getAxes(), axis) == isReduced) {
        view.sizes.push_back(sizes[axis]);
        view.strides.push_back(strides[axis]);
      }
  return view;
}

Scalar graph::getIdentityValue(Combiner combiner, ElementType type) {
  double value = combiner == Combiner::Product ? 1 : 0;
  if (combiner == Combiner::Max || combiner == Combiner::Min)
    value = combiner == Combiner::Max ? -INFINITY : INFINITY;
  return convert({.real = value}, ElementType::F32, type);
}

static double combine(Combiner combiner, double a, double b) {
  if (combiner == Combiner::Sum || combiner == Combiner::Product)
    return combiner == Combiner::Sum ? a + b : a * b;
  return combiner == Combiner::Max ? getMaximum(a, b) : -getMaximum(-a, -b);
}

static int64_t combine(Combiner combiner, int64_t a, int64_t b) {
  if (combiner == Combiner::Sum || combiner == Combiner::Product)
    return int64_t(combiner == Combiner::Sum ? uint64_t(a) + uint64_t(b)
                                             : uint64_t(a) * uint64_t(b));
  return combiner == Combiner::Max ? std::max(a, b) : std::min(a, b);
}

Scalar graph::accumulate(Combiner combiner, ElementType type, Scalar total,
                         ArrayRef<Scalar> run) {
  for (Scalar element : run) {
    if (isFloat(type))
      total.real = combine(combiner, total.real, element.real);
    else
      total.integer = combine(combiner, total.integer, element.integer);
  }
  return total;
}
