//===- OnnxMathOps.cpp - Constants, products and elementwise ops ----------===//

#include "OnnxNode.h"
#include "OnnxTensors.h"
#include "tilefuse/Index/Syntax.h"

#include <cmath>

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;
using namespace tilefuse::onnx;

template <typename Op>
static Value convertUnary(Node &node) {
  return node.builder.unary<Op>(node[0]);
}

/// Applies `Op` from the left, to any number of inputs.
template <typename Op>
static Value convertChain(Node &node) {
  Value result = node[0];
  for (Value input : node.inputs.drop_front())
    result = node.builder.binary<Op>(result, input);
  return result;
}

template <Value (GraphBuilder::*Function)(Value)>
static Value convertWith(Node &node) {
  return (node.builder.*Function)(node[0]);
}

template <Predicate Relation>
static Value convertComparison(Node &node) {
  return node.builder.compare(Relation, node[0], node[1]);
}

//===----------------------------------------------------------------------===//
// Sources and conversions
//===----------------------------------------------------------------------===//

template <typename T>
static Value createList(Node &node, ElementType type, ArrayRef<int64_t> shape,
                        ArrayRef<T> values) {
  return node.builder.constant(DenseElementsAttr::get(
      RankedTensorType::get(shape, node.builder.getType(type)), values));
}

static Value convertConstant(Node &node) {
  if (node.has("value_float"))
    return createList<float>(node, ElementType::F32, {},
                             node.getFloat("value_float"));
  if (node.has("value_int"))
    return createList<int64_t>(node, ElementType::I64, {},
                               node.getInt("value_int"));
  if (node.has("value_floats")) {
    ArrayRef<float> values = node.getFloats("value_floats");
    return createList(node, ElementType::F32, std::ssize(values), values);
  }
  if (node.has("value_ints")) {
    ArrayRef<int64_t> values = node.getInts("value_ints");
    return createList(node, ElementType::I64, std::ssize(values), values);
  }
  if (!node.has("value"))
    node.rejectUnreadAttributes();
  return node.getTensor("value");
}

static Value convertConstantOfShape(Node &node) {
  GraphBuilder &builder = node.builder;
  Value fill = node.has("value")
                   ? builder.reshape(node.getTensor("value"), {})
                   : createList<float>(node, ElementType::F32, {}, 0.0F);
  return builder.broadcast(fill, node.getSizes(0, "shape"));
}

static Expr countIntegerRange(Node &node) {
  Shape start = node.getSizes(0, "start"), limit = node.getSizes(1, "limit");
  SmallVector<int64_t> delta = node.getConstants(2, "deltas");
  if (node.builder.hasFailed())
    return 0;
  Expr distance = limit[0] - start[0];
  for (const Expr &figure : {start[0], limit[0], Expr(delta[0])})
    if (std::fabs(double(figure.getOffset())) > 0x1p61)
      node.builder.fail("cannot count with the value " + figure.str());
  if (delta[0] == 0)
    node.builder.fail("the delta is zero");
  if (node.builder.hasFailed())
    return 0;
  return max(
      0, ceilDiv(delta[0] > 0 ? distance : 0 - distance, std::abs(delta[0])));
}

static Expr countFloatRange(Node &node) {
  double figures[3];
  for (auto [figure, input] : llvm::zip_equal(figures, node.inputs)) {
    std::optional<Scalar> value = getSplatValue(input);
    if (!value)
      node.builder.fail("a range of floats must have constant inputs");
    figure = value ? value->real : 0;
  }
  double count = std::ceil(float(float(figures[1] - figures[0]) / figures[2]));
  if (!std::isfinite(count) || count > double(maxElements)) {
    node.builder.fail("the range has too many elements; the limit is 2^" +
                      Twine(llvm::Log2_64(maxElements)));
    return 0;
  }
  return int64_t(std::max(count, 0.0));
}

static Value convertRange(Node &node) {
  GraphBuilder &builder = node.builder;
  Value start = node.getScalar(0, "start"), limit = node.getScalar(1, "limit");
  Value delta = node.getScalar(2, "delta");
  if (!builder.checkSameType(start, limit) ||
      !builder.checkSameType(start, delta))
    return {};
  Type type = getElementType(start);
  Value indices =
      isa<FloatType>(type)
          ? builder.cast(builder.iota(countFloatRange(node),
                                      builder.getType(ElementType::I64)),
                         type)
          : builder.iota(countIntegerRange(node), type);
  return builder.binary<AddOp>(builder.binary<MulOp>(indices, delta), start);
}

static Value convertDropout(Node &node) {
  GraphBuilder &builder = node.builder;
  node.ignore("seed");
  auto isZero = [&](size_t index) {
    std::optional<Scalar> value =
        node[index] ? getSplatValue(node[index]) : std::nullopt;
    return value && convert(*value, getHostType(node[index].getType()),
                            ElementType::Bool)
                            .integer == 0;
  };
  if (node[2] && !isZero(2) && !isZero(1))
    return builder.fail("training mode is not supported");
  Value kept =
      builder.integers(Expr(1), {}, builder.getType(ElementType::Bool));
  node.laterOutputs.push_back(builder.broadcast(kept, getShape(node[0])));
  return node[0];
}

static Value convertCast(Node &node) {
  return castOrOverflow(
      node, node[0],
      convertElementType(node.builder, node.getInt("to"), "the result"));
}

static Value convertCastLike(Node &node) {
  if ((node.fourBitInputs & 2) != 0)
    return node.builder.fail("cannot cast to a 4-bit type");
  return castOrOverflow(node, node[0], getElementType(node[1]));
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

static Value convertGemm(Node &node) {
  GraphBuilder &builder = node.builder;
  Value a = node[0], b = node[1], bias = node[2];
  for (Value matrix : {a, b})
    if (getShape(matrix).size() != 2)
      return builder.fail("takes matrices, but an input has shape " +
                          formatShape(getShape(matrix)));
  if (bias && !builder.checkSameType(a, bias))
    return {};
  Type type = getElementType(a);
  if (node.getFlag("transA"))
    a = builder.transpose(a, {1, 0});
  if (node.getFlag("transB"))
    b = builder.transpose(b, {1, 0});

  // A factor that the type cannot hold moves the whole sum to f32.
  double alpha = node.getFloat("alpha", 1), beta = node.getFloat("beta", 1);
  auto isExact = [host = getHostType(type)](double factor) {
    Scalar held = convert({.real = factor}, ElementType::F32, host);
    return convert(held, host, ElementType::F32).real == factor;
  };
  Type sumType = type;
  if (!isExact(alpha) || (bias && !isExact(beta))) {
    if (!isa<FloatType>(type))
      return builder.fail("alpha and beta must be whole for integer inputs");
    sumType = builder.getType(ElementType::F32);
  }
  auto scale = [&](Value x, double factor) {
    return builder.binary<MulOp>(x, builder.scalar(factor, x));
  };
  Value sum = scale(builder.matmul(a, b, sumType), alpha);
  if (sum && bias && beta != 0) {
    bias = scale(builder.cast(bias, sumType), beta);
    sum = builder.binary<AddOp>(sum, builder.broadcast(bias, getShape(sum)));
  }
  return builder.cast(sum, type);
}

static Value convertMatMul(Node &node) {
  return node.builder.matmul(node[0], node[1]);
}

//===----------------------------------------------------------------------===//
// Elementwise ops
//===----------------------------------------------------------------------===//

static Value convertMod(Node &node) {
  if (node.getFlag("fmod"))
    return convertChain<RemOp>(node);
  return node.builder.floorMod(node[0], node[1]);
}

static Value convertPow(Node &node) {
  node.checkType(1, Types::Numbers);
  return node.builder.power(node[0], node[1]);
}

static Value convertMean(Node &node) { return node.builder.mean(node.inputs); }

static Value convertWhere(Node &node) {
  return node.builder.select(node[0], node[1], node[2]);
}

static Value convertClip(Node &node) {
  Value low = node.getScalar(1, "lower bound");
  return node.builder.clip(node[0], low, node.getScalar(2, "upper bound"));
}

static Value convertIsInf(Node &node) {
  bool positive = node.getFlag("detect_positive", true);
  return node.builder.isInfinite(node[0], positive,
                                 node.getFlag("detect_negative", true));
}

static Value convertLeakyRelu(Node &node) {
  return node.builder.leakyRelu(
      node[0], node.builder.scalar(node.getFloat("alpha", 0.01F), node[0]));
}

static Value convertPRelu(Node &node) {
  return node.builder.leakyRelu(
      node[0], node.builder.broadcast(node[1], getShape(node[0])));
}

static Value convertElu(Node &node) {
  return node.builder.elu(node[0], node.getFloat("alpha", 1), 1, 1);
}

static Value convertSelu(Node &node) {
  double alpha = node.getFloat("alpha", 1.67326319F);
  return node.builder.elu(node[0], alpha, node.getFloat("gamma", 1.05070102F),
                          1);
}

static Value convertCelu(Node &node) {
  double alpha = node.getFloat("alpha", 1);
  return node.builder.elu(node[0], alpha, 1, alpha);
}

static Value convertGelu(Node &node) {
  if (node.getChoice("approximate", {"none", "tanh"}) == "tanh")
    return node.builder.geluByTanh(node[0]);
  return node.builder.gelu(node[0]);
}

static Value convertHardSigmoid(Node &node) {
  double slope = node.getFloat("alpha", 0.2F);
  return node.builder.hardSigmoid(node[0], slope, node.getFloat("beta", 0.5F));
}

static Value convertThresholdedRelu(Node &node) {
  return node.builder.thresholdedRelu(node[0], node.getFloat("alpha", 1));
}

static Value convertShrink(Node &node) {
  double threshold = node.getFloat("lambd", 0.5F);
  return node.builder.shrink(node[0], threshold, node.getFloat("bias", 0));
}

ArrayRef<Converter> onnx::getMathConverters() {
  using enum Types;
  constexpr unsigned many = Converter::many;
  static constexpr Converter converters[] = {
      {"Abs", 1, 1, Numbers, convertUnary<AbsOp>},
      {"Acos", 1, 1, Floats, convertWith<&GraphBuilder::acos>},
      {"Acosh", 1, 1, Floats, convertWith<&GraphBuilder::acosh>},
      {"Add", 2, 2, Numbers, convertChain<AddOp>},
      {"And", 2, 2, Bools, convertChain<AndOp>},
      {"Asin", 1, 1, Floats, convertWith<&GraphBuilder::asin>},
      {"Asinh", 1, 1, Floats, convertWith<&GraphBuilder::asinh>},
      {"Atan", 1, 1, Floats, convertUnary<AtanOp>},
      {"Atanh", 1, 1, Floats, convertWith<&GraphBuilder::atanh>},
      {"BitwiseAnd", 2, 2, Integers, convertChain<AndOp>},
      {"BitwiseNot", 1, 1, Integers, convertUnary<NotOp>},
      {"BitwiseOr", 2, 2, Integers, convertChain<OrOp>},
      {"BitwiseXor", 2, 2, Integers, convertChain<XorOp>},
      {"Cast", 1, 1, Any, convertCast},
      {"CastLike", 2, 2, Any, convertCastLike},
      {"Ceil", 1, 1, Floats, convertUnary<CeilOp>},
      {"Celu", 1, 1, Floats, convertCelu},
      {"Clip", 1, 3, Numbers, convertClip},
      {"Constant", 0, 0, Any, convertConstant, "No strings or sparse tensors."},
      {"ConstantOfShape", 1, 1, Integers, convertConstantOfShape},
      {"Cos", 1, 1, Floats, convertUnary<CosOp>},
      {"Cosh", 1, 1, Floats, convertWith<&GraphBuilder::cosh>},
      {"Div", 2, 2, Numbers, convertChain<DivOp>},
      {"Dropout", 1, 3, Floats, convertDropout,
       "Inference only, or a ratio of 0."},
      {"Elu", 1, 1, Floats, convertElu},
      {"Equal", 2, 2, Any, convertComparison<Predicate::Eq>},
      {"Erf", 1, 1, Floats, convertUnary<ErfOp>},
      {"Exp", 1, 1, Floats, convertUnary<ExpOp>},
      {"Floor", 1, 1, Floats, convertUnary<FloorOp>},
      {"Gelu", 1, 1, Floats, convertGelu},
      {"Gemm", 2, 3, Numbers, convertGemm,
       "With integers, `alpha` and `beta` are whole."},
      {"Greater", 2, 2, Numbers, convertComparison<Predicate::Gt>},
      {"GreaterOrEqual", 2, 2, Numbers, convertComparison<Predicate::Ge>},
      {"HardSigmoid", 1, 1, Floats, convertHardSigmoid},
      {"HardSwish", 1, 1, Floats, convertWith<&GraphBuilder::hardSwish>},
      {"IsInf", 1, 1, Floats, convertIsInf},
      {"IsNaN", 1, 1, Floats, convertWith<&GraphBuilder::isNaN>},
      {"LeakyRelu", 1, 1, Floats, convertLeakyRelu},
      {"Less", 2, 2, Numbers, convertComparison<Predicate::Lt>},
      {"LessOrEqual", 2, 2, Numbers, convertComparison<Predicate::Le>},
      {"Log", 1, 1, Floats, convertUnary<LogOp>},
      {"MatMul", 2, 2, Numbers, convertMatMul},
      {"Max", 1, many, Numbers, convertChain<MaxOp>},
      {"Mean", 1, many, Floats, convertMean},
      {"Min", 1, many, Numbers, convertChain<MinOp>},
      {"Mish", 1, 1, Floats, convertWith<&GraphBuilder::mish>},
      {"Mod", 2, 2, Numbers, convertMod},
      {"Mul", 2, 2, Numbers, convertChain<MulOp>},
      {"Neg", 1, 1, Numbers, convertUnary<NegOp>},
      {"Not", 1, 1, Bools, convertUnary<NotOp>},
      {"Or", 2, 2, Bools, convertChain<OrOp>},
      {"PRelu", 2, 2, Numbers, convertPRelu},
      {"Pow", 2, 2, Numbers, convertPow},
      {"Range", 3, 3, Numbers, convertRange,
       "A range of floats has constant inputs."},
      {"Reciprocal", 1, 1, Floats, convertWith<&GraphBuilder::reciprocal>},
      {"Relu", 1, 1, Numbers, convertWith<&GraphBuilder::relu>},
      {"Round", 1, 1, Floats, convertUnary<RoundOp>},
      {"Selu", 1, 1, Floats, convertSelu},
      {"Shrink", 1, 1, Numbers, convertShrink},
      {"Sigmoid", 1, 1, Floats, convertUnary<SigmoidOp>},
      {"Sign", 1, 1, Numbers, convertWith<&GraphBuilder::sign>},
      {"Sin", 1, 1, Floats, convertUnary<SinOp>},
      {"Sinh", 1, 1, Floats, convertWith<&GraphBuilder::sinh>},
      {"Softplus", 1, 1, Floats, convertWith<&GraphBuilder::softplus>},
      {"Softsign", 1, 1, Floats, convertWith<&GraphBuilder::softsign>},
      {"Sqrt", 1, 1, Floats, convertUnary<SqrtOp>},
      {"Sub", 2, 2, Numbers, convertChain<SubOp>},
      {"Sum", 1, many, Floats, convertChain<AddOp>},
      {"Tan", 1, 1, Floats, convertWith<&GraphBuilder::tan>},
      {"Tanh", 1, 1, Floats, convertUnary<TanhOp>},
      {"ThresholdedRelu", 1, 1, Floats, convertThresholdedRelu},
      {"Where", 3, 3, Bools, convertWhere},
      {"Xor", 2, 2, Bools, convertChain<XorOp>},
  };
  return converters;
}
