//===- Verify.cpp - The rules of each graph op ----------------------------===//

#include "mlir/IR/Builders.h"
#include "tilefuse/Dialect/Graph/IR/Graph.h"
#include "tilefuse/Index/Syntax.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

static LogicalResult verifyResultShape(Operation *op, ArrayRef<Expr> expected) {
  Shape actual = getShape(op->getResult(0));
  if (ArrayRef(actual) == expected)
    return success();
  return op->emitOpError("result must have shape ")
         << formatShape(expected) << ", not " << formatShape(actual);
}

static LogicalResult verifyAxis(Operation *op, uint64_t axis) {
  size_t rank = getShape(op->getResult(0)).size();
  if (axis < rank)
    return success();
  return op->emitOpError("axis ")
         << int64_t(axis) << " is out of range for rank " << rank;
}

static LogicalResult verifySignature(func::FuncOp graph,
                                     std::set<std::string> &symbols) {
  std::set<std::string> inputs, outputs;
  for (BlockArgument input : graph.getArguments()) {
    std::string name = getInputName(graph, input.getArgNumber());
    if (!inputs.insert(name).second)
      return graph.emitError("two inputs are named '") << name << "'";
    if (!isGraphTensor(input.getType()))
      return graph.emitError("input '")
             << name
             << "' must be a tensor of f32, f16, bf16, i32, i64, i1 or an "
             << "8-bit type, with a size in #graph.dims for each '?', not "
             << input.getType();
    for (const Expr &dim : getShape(input)) {
      const AtomNode *atom = dim.asAtom();
      if (!dim.isConstant() && (!atom || atom->kind != AtomKind::Symbol))
        return graph.emitError("each size of input '")
               << name << "' must be a number or a symbol, not " << dim.str();
      dim.collectSymbols(symbols);
    }
  }
  for (unsigned index = 0; index < graph.getNumResults(); ++index)
    if (!outputs.insert(getOutputName(graph, index)).second)
      return graph.emitError("two outputs are named '")
             << getOutputName(graph, index) << "'";
  // The runtime hands these on as C strings.
  for (const std::string &name :
       llvm::concat<const std::string>(inputs, outputs, symbols))
    if (name.empty() || StringRef(name).contains('\0'))
      return graph.emitError("the name '")
             << name << "' is empty or holds a NUL; rename it";
  return success();
}

static bool isPlaced(AppendOp append) {
  return isa<BlockArgument>(append.getBase()) && append->hasOneUse() &&
         isa<YieldOp>(*append->user_begin());
}

LogicalResult graph::verifyGraph(func::FuncOp graph) {
  if (!graph.getBody().hasOneBlock())
    return graph.emitError("a graph is a function with one block");
  std::set<std::string> bound;
  if (failed(verifySignature(graph, bound)) || failed(verifyAliases(graph)))
    return failure();

  WalkResult walked = graph.walk([&](Operation *op) -> WalkResult {
    if (op != graph && !isa<func::ReturnOp>(op) &&
        !isa_and_present<GraphDialect>(op->getDialect()))
      return op->emitOpError("is not a graph op");
    if (auto append = dyn_cast<AppendOp>(op); append && !isPlaced(append))
      return op->emitOpError("must be a result of a region, and take its base "
                             "from outside it");
    std::set<std::string> used;
    auto collect = [&](auto attribute) {
      for (const Expr &expr : attribute.getValues())
        expr.collectSymbols(used);
    };
    AttrTypeWalker walker;
    walker.addWalk([&](DimsAttr dims) { collect(dims); });
    walker.addWalk([&](ConditionsAttr conditions) { collect(conditions); });
    walker.addWalk(
        [&](MapAttr map) { map.getValue().value.collectSymbols(used); });
    walker.walk(op->getAttrDictionary());
    for (Type type : op->getResultTypes())
      walker.walk(type);
    for (const std::string &symbol : used)
      if (!bound.contains(symbol))
        return op->emitOpError("uses the dimension '")
               << symbol << "', which no input has";
    return WalkResult::advance();
  });
  return failure(walked.wasInterrupted());
}

FailureOr<func::FuncOp> graph::findGraph(ModuleOp module) {
  Block &body = *module.getBody();
  if (!llvm::hasSingleElement(body) || !isa<func::FuncOp>(body.front()))
    return module.emitError(
        "a graph is a module that holds one func.func and nothing else");
  auto graph = cast<func::FuncOp>(body.front());
  if (failed(verifyGraph(graph)))
    return failure();
  return graph;
}

LogicalResult graph::verifyPointwise(Operation *op) {
  // Traits are verified before the operands' own constraints.
  if (!isGraphTensor(op->getResult(0).getType()))
    return success();
  for (Type type : op->getOperandTypes())
    if (isGraphTensor(type) && failed(verifyResultShape(op, getShape(type))))
      return failure();
  return success();
}

LogicalResult ConstantOp::verify() {
  if (!isa<DenseIntOrFPElementsAttr>(getValue()))
    return emitOpError("value must be written as dense<...>");
  return success();
}

LogicalResult IotaOp::verify() { return verifyAxis(*this, getAxis()); }

LogicalResult SizeOp::verify() {
  size_t count = getFormula().getValues().size();
  if (count != 1)
    return emitOpError("takes one expression, not ") << count;
  return success();
}

LogicalResult BroadcastOp::verify() {
  Shape from = getShape(getOperand()), to = getShape(getResult());
  bool fits = from.size() <= to.size();
  for (auto [size, target] : llvm::zip(llvm::reverse(from), llvm::reverse(to)))
    fits &= size == 1 || size == target;
  if (!fits)
    return emitOpError("cannot broadcast ")
           << formatShape(from) << " to " << formatShape(to);
  return success();
}

LogicalResult TransposeOp::verify() {
  Shape from = getShape(getOperand());
  SmallVector<int64_t> sorted(getPermutation());
  llvm::sort(sorted);
  if (!llvm::equal(sorted, llvm::seq<int64_t>(from.size())))
    return emitOpError("needs each of the ")
           << from.size() << " axes once, but has [" << getPermutation() << "]";
  Shape expected;
  for (int64_t axis : getPermutation())
    expected.push_back(from[axis]);
  return verifyResultShape(*this, expected);
}

LogicalResult ReshapeOp::verify() {
  Expr from = product(getShape(getOperand()));
  Expr to = product(getShape(getResult()));
  if (from != to)
    return emitOpError("element counts differ: operand has ")
           << from.str() << ", result has " << to.str();
  return success();
}

Conditions SliceOp::getBoundsConditions() {
  Conditions conditions;
  Shape sizes = getShape(getResult());
  if (llvm::is_contained(sizes, 0))
    return conditions;
  for (auto [extent, start, step, size] :
       llvm::zip_equal(getShape(getOperand()), getStarts().getValues(),
                       getSteps(), sizes)) {
    Expr last = start + (size - 1) * step;
    for (const Expr &inside :
         {step > 0 ? start : last, extent - 1 - (step > 0 ? last : start)})
      if (!inside.isNonNegative())
        addCondition(conditions,
                     size.isConstant() ? inside : max(inside, 0 - size));
  }
  return conditions;
}

LogicalResult SliceOp::verify() {
  Shape from = getShape(getOperand());
  if (getStarts().getValues().size() != from.size() ||
      getSteps().size() != from.size() ||
      getShape(getResult()).size() != from.size())
    return emitOpError("needs a start, a step and a result size for each of ")
           << from.size() << " axes";
  for (int64_t step : getSteps())
    if (step == 0 || step > maxElements || step < -maxElements)
      return emitOpError("cannot take a step of ") << step;
  if (isNeverTrue(getBoundsConditions()))
    return emitOpError("reads outside its operand of shape ")
           << formatShape(from);
  return success();
}

Expr WindowOp::getBoundsCondition() {
  Shape sizes = getShape(getResult());
  const Expr &positions = sizes[getAxis()], &taps = sizes[getAxis() + 1];
  Expr last = (positions - 1) * int64_t(getStride()) +
              (taps - 1) * int64_t(getDilation());
  Expr inside = getShape(getOperand())[getAxis()] - 1 - last;
  return inside.isNonNegative() ? 0 : max(inside, 0 - min(positions, taps));
}

LogicalResult WindowOp::verify() {
  constexpr uint64_t largest = 1 << 24;
  Shape from = getShape(getOperand()), to = getShape(getResult());
  if (getAxis() >= from.size() || to.size() != from.size() + 1)
    return emitOpError("must turn one of its operand's axes into two");
  if (getStride() - 1 >= largest || getDilation() - 1 >= largest)
    return emitOpError("needs a stride and a dilation from 1 to ") << largest;
  Shape expected = from;
  expected[getAxis()] = to[getAxis() + 1];
  expected.insert(expected.begin() + getAxis(), to[getAxis()]);
  if (failed(verifyResultShape(*this, expected)))
    return failure();
  if (isNeverTrue(getBoundsCondition()))
    return emitOpError("reads outside its operand of shape ")
           << formatShape(from);
  return success();
}

Value GatherOp::getSource() {
  Value source = getTable();
  while (auto reshape = source.getDefiningOp<ReshapeOp>())
    source = reshape.getOperand();
  return source;
}

LogicalResult GatherOp::verify() {
  Shape shape = getShape(getTable()), indices = getShape(getIndices());
  if (getAxis() >= shape.size())
    return emitOpError("axis ") << int64_t(getAxis())
                                << " is out of range for rank " << shape.size();
  if (getElementType(getTable()) != getElementType(getResult()))
    return emitOpError("must keep its table's element type");
  shape.insert(shape.erase(shape.begin() + getAxis()), indices.begin(),
               indices.end());
  return verifyResultShape(*this, shape);
}

static LogicalResult verifyPieces(Operation *op, uint64_t axis) {
  if (failed(verifyAxis(op, axis)))
    return failure();
  Shape expected = getShape(op->getResult(0));
  Expr total = 0;
  for (Value piece : op->getOperands()) {
    Shape shape = getShape(piece);
    if (shape.size() == expected.size())
      expected[axis] = shape[axis];
    if (shape != expected)
      return op->emitOpError("operand of shape ")
             << formatShape(shape) << " differs from the result off the axis";
    total = total + shape[axis];
  }
  expected[axis] = total;
  return verifyResultShape(op, expected);
}

LogicalResult ConcatOp::verify() {
  if (getPieces().empty())
    return emitOpError("needs at least one operand");
  return verifyPieces(*this, getAxis());
}

LogicalResult AppendOp::verify() { return verifyPieces(*this, getAxis()); }

LogicalResult SwapOp::verify() {
  Shape shape = getShape(getOperand());
  uint64_t size = shape.empty() ? 0 : shape.back().asConstant().value_or(0);
  if (getDistance() - 1 >= size || size % (2 * getDistance()) != 0)
    return emitOpError("needs a static last axis that is a multiple of twice ")
           << int64_t(getDistance()) << ", but the shape is "
           << formatShape(shape);
  return verifyResultShape(*this, shape);
}

Expr MatmulOp::getDepth() { return getShape(getLhs()).back(); }

LogicalResult MatmulOp::verify() {
  Shape lhs = getShape(getLhs()), rhs = getShape(getRhs());
  if (lhs.size() < 2 || lhs.size() != rhs.size())
    return emitOpError("operands must have one rank of at least 2, but have ")
           << lhs.size() << " and " << rhs.size();
  if (ArrayRef(lhs).drop_back(2) != ArrayRef(rhs).drop_back(2))
    return emitOpError("leading axes differ: lhs is ")
           << formatShape(lhs) << ", rhs is " << formatShape(rhs);
  if (lhs.back() != rhs[rhs.size() - 2])
    return emitOpError("contracted sizes differ: lhs has ")
           << lhs.back().str() << ", rhs has " << rhs[rhs.size() - 2].str();

  Type element = getElementType(getLhs());
  Type result = getElementType(getResult());
  Type other = getElementType(getRhs());
  bool areBytes = isByteType(element) && isByteType(other) &&
                  element.isInteger() == other.isInteger();
  if (element != other && !areBytes)
    return emitOpError("element types differ: lhs has ")
           << element << ", rhs has " << other;
  Type sums = areBytes ? IntegerType::get(getContext(), 32) : element;
  if (isa<FloatType>(element) ? !isa<FloatType>(result) : sums != result)
    return emitOpError("operands of ") << element << " cannot give " << result;
  if (getTf32() && !element.isF32())
    return emitOpError("tf32 needs f32 operands, not ") << element;
  lhs.back() = rhs.back();
  return verifyResultShape(*this, lhs);
}

Expr ReduceOp::getLength() {
  Shape shape = getShape(getOperand());
  Expr length = 1;
  for (int64_t axis : getAxes())
    length = length * shape[axis];
  return length;
}

TypedAttr ReduceOp::getIdentity(Combiner combiner, Type type) {
  Builder builder(type.getContext());
  if (combiner == Combiner::Sum)
    return builder.getZeroAttr(type);
  if (combiner == Combiner::Product)
    return builder.getOneAttr(type);
  bool isLeast = combiner == Combiner::Max;
  if (auto floatType = dyn_cast<FloatType>(type))
    return FloatAttr::get(
        type, APFloat::getInf(floatType.getFloatSemantics(), isLeast));
  unsigned width = type.getIntOrFloatBitWidth();
  return IntegerAttr::get(type, isLeast ? llvm::minIntN(width)
                                        : llvm::maxIntN(width));
}

LogicalResult ReduceOp::verify() {
  Shape expected = getShape(getOperand());
  int64_t previous = -1;
  for (int64_t axis : getAxes()) {
    if (axis <= previous || axis >= int64_t(expected.size()))
      return emitOpError("needs rising axes below ")
             << expected.size() << ", but has [" << getAxes() << "]";
    expected[axis] = 1;
    previous = axis;
  }
  return verifyResultShape(*this, expected);
}

/// What attention and a chained matmul share.
template <typename Op>
static LogicalResult verifyWeightedSum(Op op, StringRef noun) {
  Shape scores = getShape(op.getOperand(0)), values = getShape(op.getValues());
  if (scores.size() < 2 || scores.size() != values.size() ||
      ArrayRef(scores).drop_back(2) != ArrayRef(values).drop_back(2) ||
      scores.back() != values[values.size() - 2])
    return op.emitOpError("cannot weigh values of ")
           << formatShape(values) << " by " << noun << " of "
           << formatShape(scores);
  if (op.getTf32() && !getElementType(op.getValues()).isF32())
    return op.emitOpError("tf32 needs f32 values, not ")
           << getElementType(op.getValues());
  for (MapAttr bound : {op.getFirstAttr(), op.getLastAttr()})
    if (bound &&
        (ArrayRef(bound.getValue().extents) != ArrayRef(scores).drop_back() ||
         !bound.getValue().conditions.empty()))
      return op.emitOpError("needs bounds without conditions, over ")
             << formatShape(ArrayRef(scores).drop_back());
  scores.back() = values.back();
  return verifyResultShape(op, scores);
}

LogicalResult AttentionOp::verify() {
  if (getFactors() && getShape(getFactors()) != getShape(getScores()))
    return emitOpError("has factors of ")
           << formatShape(getShape(getFactors())) << " for scores of "
           << formatShape(getShape(getScores()));
  return verifyWeightedSum(*this, "scores");
}

LogicalResult SoftmaxStatisticOp::verify() {
  if (!getAttention().getDefiningOp<AttentionOp>())
    return emitOpError("needs the result of a graph.attention");
  if (getCombiner() != Combiner::Max && getCombiner() != Combiner::Sum)
    return emitOpError("gives max or sum, not ")
           << stringifyCombiner(getCombiner());
  Shape rows = getShape(getAttention());
  if (rows.back() == 0)
    return emitOpError("needs values with at least one column");
  rows.back() = 1;
  return verifyResultShape(*this, rows);
}

LogicalResult ChainedMatmulOp::verify() {
  if (getElementType(getWeights()) != getElementType(getValues()))
    return emitOpError("has weights of ")
           << getElementType(getWeights()) << " and values of "
           << getElementType(getValues());
  return verifyWeightedSum(*this, "weights");
}

LogicalResult FusionOp::verifyRegions() {
  Block &body = getRegion().front();
  if (!llvm::equal(body.getArgumentTypes(), getInputs().getTypes()))
    return emitOpError("region arguments must have the operands' types");
  auto yield = dyn_cast_or_null<YieldOp>(body.empty() ? nullptr : &body.back());
  if (!yield || getOutputs().empty() ||
      !llvm::equal(yield.getValues().getTypes(), getOutputs().getTypes()))
    return emitOpError("region must yield one value of each result's type");
  for (Operation &op : body)
    if (op.getDialect() != (*this)->getDialect() || isa<FusionOp>(op))
      return op.emitOpError("cannot be inside a graph.fusion");
  return success();
}

LogicalResult ScheduleAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   DenseI64ArrayAttr tile,
                                   DenseI64ArrayAttr warps, int64_t stages,
                                   int64_t split, int64_t group,
                                   DictionaryAttr multiples, ConditionsAttr,
                                   bool, int64_t cluster) {
  constexpr int64_t largest = 1 << 16;
  auto isInRange = [](int64_t value) { return value >= 1 && value <= largest; };
  if (tile.size() != 2 && tile.size() != 3)
    return emitError() << "a tile has 2 or 3 sizes, not " << tile.size();
  if (warps.size() != 2)
    return emitError() << "warps has 2 counts, not " << warps.size();
  SmallVector<int64_t> figures{stages,  split,    group,
                               cluster, warps[0], warps[1]};
  llvm::append_range(figures, tile.asArrayRef());
  if (multiples)
    for (NamedAttribute multiple : multiples) {
      auto factor = dyn_cast<IntegerAttr>(multiple.getValue());
      figures.push_back(factor ? factor.getValue().getSExtValue() : 0);
    }
  for (int64_t figure : figures)
    if (!isInRange(figure))
      return emitError() << "each figure of a schedule is from 1 to " << largest
                         << ", but one is " << figure;
  int64_t count = warps[0] * warps[1];
  if (!llvm::isPowerOf2_64(count) || count > 32)
    return emitError() << "a block has 1, 2, 4, 8, 16 or 32 warps, not "
                       << count;
  return success();
}
