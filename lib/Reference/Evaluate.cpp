//===- Evaluate.cpp - Runs a graph on the host ----------------------------===//
//
// A value is a buffer seen through a list of views, so a slice of a huge
// broadcast costs only what is read. Every other op fills a buffer of its own,
// which lives until the last op that reads it.
//
//===----------------------------------------------------------------------===//

#include "tilefuse/Reference/Evaluate.h"

#include "Bind.h"
#include "Matmul.h"
#include "tilefuse/Support/HostMemory.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Parallel.h"

#include <cmath>

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

/// Elements are read and computed in runs of this length.
static constexpr int64_t runLength = 2048;
/// A longer list of views is copied out, which keeps long chains linear.
static constexpr size_t maxViews = 16;

namespace {
struct RowStatistics {
  double top = 0, sum = 0;
};

struct Tensor {
  ElementType type = ElementType::F32;
  int64_t count = 0;
  const void *data = nullptr;
  /// Null where the data belongs to an input or a constant.
  std::shared_ptr<std::vector<std::byte>> owner;
  /// From the buffer outward.
  SmallVector<StridedView, 1> views;
  /// Of attention's result.
  std::shared_ptr<std::vector<RowStatistics>> statistics = nullptr;

  void read(int64_t first, MutableArrayRef<Scalar> run) const;
  void write(int64_t position, Scalar value) {
    storeScalar(type, owner->data(), position, value);
  }
};

class Evaluator {
public:
  explicit Evaluator(SymbolValues symbols) : symbols(std::move(symbols)) {}

  /// Consumes `arguments`, and returns the operands of the block's terminator.
  llvm::Expected<SmallVector<Tensor>>
  evaluate(Block &block, MutableArrayRef<Tensor> arguments);
  llvm::Expected<HostTensor> copyToHost(Type type, const Tensor &tensor);

private:
  int64_t countElements(Type type) const {
    return ShapedType::getNumElements(evaluateShape(type, symbols));
  }
  llvm::Expected<Tensor> allocate(Type type, int64_t count);
  llvm::Expected<Tensor> copy(Type type, const Tensor &source);
  /// Repeats `values(i)` for each index i along `axis`, or else `values(0)`.
  llvm::Expected<Tensor> repeat(Type type, std::optional<size_t> axis,
                                function_ref<Scalar(int64_t)> values);

  llvm::Expected<Tensor> evaluateOp(Operation *op, ArrayRef<Tensor> operands);
  llvm::Expected<Tensor> evaluateConstant(ConstantOp op);
  llvm::Expected<Tensor> evaluateView(Operation *op, Tensor operand);
  llvm::Expected<Tensor> evaluateConcat(Type type, size_t axis,
                                        ArrayRef<Tensor> pieces);
  llvm::Expected<Tensor> evaluateGather(GatherOp op, const Tensor &table,
                                        const Tensor &indices);
  llvm::Expected<Tensor> evaluateElements(Operation *op,
                                          ArrayRef<Tensor> operands);
  llvm::Expected<Tensor> evaluateMatmul(MatmulOp op, const Tensor &lhs,
                                        const Tensor &rhs);
  llvm::Expected<Tensor> evaluateReduce(ReduceOp op, Tensor operand);
  /// `Op` is attention or a chained matmul.
  template <typename Op>
  llvm::Expected<Tensor> evaluateWeightedSum(Op op, ArrayRef<Tensor> operands);
  llvm::Expected<Tensor> evaluateStatistic(SoftmaxStatisticOp op,
                                           const Tensor &attention);
  /// The value of a bound for the query at a row-major position.
  int64_t evaluateBound(const IndexMap &bound, int64_t query) const;

  SymbolValues symbols;
};
} // namespace

void Tensor::read(int64_t first, MutableArrayRef<Scalar> run) const {
  for (int64_t i = 0; i < std::ssize(run); ++i) {
    int64_t position = first + i;
    for (const StridedView &view : llvm::reverse(views))
      position = view.getSourcePosition(position);
    run[i] = loadScalar(type, data, position);
  }
}

/// Calls `visit(first, length)` for runs that cover `count`, on many threads.
static void forEachRun(int64_t count,
                       function_ref<void(int64_t, int64_t)> visit) {
  if (count <= runLength)
    return visit(0, count);
  llvm::parallelFor(0, llvm::divideCeil(count, runLength), [&](int64_t run) {
    visit(run * runLength, std::min(runLength, count - run * runLength));
  });
}

template <typename Visit>
static void forEachElement(const Tensor &tensor, Visit visit) {
  forEachRun(tensor.count, [&](int64_t first, int64_t length) {
    std::vector<Scalar> run(length);
    tensor.read(first, run);
    for (int64_t i = 0; i < length; ++i)
      visit(first + i, run[i]);
  });
}

/// A failed allocation would end the process, so hopeless ones are refused.
static llvm::Error checkFitsInMemory(int64_t bytes) {
  if (bytes <= getHostMemoryBytes() / 2)
    return llvm::Error::success();
  return llvm::createStringError(
      llvm::formatv("the reference device needs {0} MB for one tensor, which "
                    "is over half of this machine's memory",
                    bytes >> 20));
}

llvm::Expected<Tensor> Evaluator::allocate(Type type, int64_t count) {
  int64_t bytes =
      count * getElementBytes(cast<RankedTensorType>(type).getElementType());
  if (llvm::Error error = checkFitsInMemory(bytes))
    return error;
  auto owner = std::make_shared<std::vector<std::byte>>(bytes);
  return Tensor{getHostType(type), count, owner->data(), owner, {}};
}

llvm::Expected<Tensor> Evaluator::copy(Type type, const Tensor &source) {
  llvm::Expected<Tensor> result = allocate(type, source.count);
  if (result)
    forEachElement(source, [&](int64_t position, Scalar value) {
      result->write(position, value);
    });
  return result;
}

llvm::Expected<Tensor> Evaluator::repeat(Type type, std::optional<size_t> axis,
                                         function_ref<Scalar(int64_t)> values) {
  StridedView view;
  view.sizes = evaluateShape(type, symbols);
  view.strides.assign(view.sizes.size(), 0);
  if (axis)
    view.strides[*axis] = 1;
  llvm::Expected<Tensor> result = allocate(type, axis ? view.sizes[*axis] : 1);
  if (!result)
    return result;
  for (int64_t position = 0; position < result->count; ++position)
    result->write(position, values(position));
  result->count = countElements(type);
  result->views.push_back(view);
  return result;
}

llvm::Expected<Tensor> Evaluator::evaluateConstant(ConstantOp op) {
  auto constant = cast<DenseElementsAttr>(op.getValue());
  auto getElement = [&](int64_t i) { return getScalar(constant, i); };
  if (constant.isSplat())
    return repeat(op.getType(), std::nullopt, getElement);
  ElementType type = getHostType(op.getType());
  if (type != ElementType::Bool)
    return Tensor{type, constant.size(), constant.getRawData().data(), {}, {}};
  llvm::Expected<Tensor> result = allocate(op.getType(), constant.size());
  for (int64_t position = 0; result && position < result->count; ++position)
    result->write(position, getElement(position));
  return result;
}

llvm::Expected<Tensor> Evaluator::evaluateView(Operation *op, Tensor operand) {
  if (isa<ReshapeOp>(op))
    return operand;
  Type type = op->getResult(0).getType();
  operand.views.push_back(getStridedView(op, symbols));
  operand.count = countElements(type);
  if (operand.views.size() > maxViews)
    return copy(type, operand);
  return operand;
}

llvm::Expected<Tensor> Evaluator::evaluateConcat(Type type, size_t axis,
                                                 ArrayRef<Tensor> pieces) {
  llvm::Expected<Tensor> result = allocate(type, countElements(type));
  if (!result || result->count == 0)
    return result;
  auto sizes = evaluateShape(type, symbols);
  int64_t rows = ShapedType::getNumElements(ArrayRef(sizes).take_front(axis));
  int64_t rowLength = result->count / rows, start = 0;
  for (const Tensor &piece : pieces) {
    int64_t length = piece.count / rows;
    forEachElement(piece, [&](int64_t position, Scalar value) {
      result->write(position / length * rowLength + start + position % length,
                    value);
    });
    start += length;
  }
  return result;
}

llvm::Expected<Tensor> Evaluator::evaluateGather(GatherOp op,
                                                 const Tensor &table,
                                                 const Tensor &indices) {
  llvm::Expected<Tensor> result =
      allocate(op.getType(), countElements(op.getType()));
  if (!result)
    return result;
  GatherSizes sizes = GatherSizes::of(op, symbols);
  forEachRun(result->count, [&](int64_t first, int64_t length) {
    for (int64_t position = first; position < first + length; ++position) {
      Scalar index, value{.integer = 0};
      indices.read(sizes.getIndexPosition(position), index);
      if (std::optional<int64_t> source =
              sizes.getTablePosition(position, index.integer))
        table.read(*source, value);
      result->write(position, value);
    }
  });
  return result;
}

llvm::Expected<Tensor> Evaluator::evaluateElements(Operation *op,
                                                   ArrayRef<Tensor> operands) {
  llvm::Expected<Tensor> result =
      allocate(op->getResult(0).getType(), operands.front().count);
  if (!result)
    return result;
  forEachRun(result->count, [&](int64_t first, int64_t length) {
    std::vector<Scalar> arguments(operands.size() * length), results(length);
    SmallVector<const Scalar *> runs;
    for (auto [index, operand] : llvm::enumerate(operands)) {
      auto run = MutableArrayRef(arguments).slice(index * length, length);
      operand.read(first, run);
      runs.push_back(run.data());
    }
    evaluatePointwise(op, runs, results);
    for (int64_t i = 0; i < length; ++i)
      result->write(first + i, results[i]);
  });
  return result;
}

template <typename Element, typename Sum, typename Field>
static llvm::Error multiplyAs(Field Scalar::*field,
                              reference::MatmulSizes sizes, const Tensor &lhs,
                              const Tensor &rhs, Tensor &result) {
  if (llvm::Error error =
          checkFitsInMemory((lhs.count + rhs.count) * sizeof(Element)))
    return error;
  auto unpack = [&](const Tensor &operand) {
    std::vector<Element> elements(operand.count);
    forEachElement(operand, [&](int64_t position, Scalar value) {
      elements[position] = Element(value.*field);
    });
    return elements;
  };
  auto store = [&](int64_t first, ArrayRef<Sum> sums) {
    for (Sum sum : sums) {
      if constexpr (std::is_floating_point_v<Sum>)
        result.write(first++, {.real = sum});
      else
        result.write(first++, {.integer = int64_t(sum)});
    }
  };
  reference::multiply(sizes, unpack(lhs).data(), unpack(rhs).data(),
                      reference::SumSink<Sum>(store));
  return llvm::Error::success();
}

llvm::Expected<Tensor> Evaluator::evaluateMatmul(MatmulOp op, const Tensor &lhs,
                                                 const Tensor &rhs) {
  llvm::Expected<Tensor> result =
      allocate(op.getType(), countElements(op.getType()));
  if (!result || result->count == 0)
    return result;
  auto shape = evaluateShape(op.getType(), symbols);
  int64_t columns = shape.pop_back_val(), rows = shape.pop_back_val();
  reference::MatmulSizes sizes{ShapedType::getNumElements(shape), rows, columns,
                               *op.getDepth().evaluate(symbols)};
  if (llvm::Error error = isFloat(lhs.type)
                              ? multiplyAs<float, double>(&Scalar::real, sizes,
                                                          lhs, rhs, *result)
                              : multiplyAs<uint64_t, uint64_t>(
                                    &Scalar::integer, sizes, lhs, rhs, *result))
    return error;
  return result;
}

llvm::Expected<Tensor> Evaluator::evaluateReduce(ReduceOp op, Tensor operand) {
  llvm::Expected<Tensor> result =
      allocate(op.getType(), countElements(op.getType()));
  if (!result || result->count == 0)
    return result;
  operand.views.push_back(getReducedRuns(op, symbols));
  int64_t length = operand.count / result->count;
  Combiner combiner = op.getCombiner();
  llvm::parallelFor(0, result->count, [&](int64_t position) {
    Scalar total = getIdentityValue(combiner, operand.type);
    std::vector<Scalar> run;
    for (int64_t first = 0; first < length; first += runLength) {
      run.resize(std::min(runLength, length - first));
      operand.read(position * length + first, run);
      total = accumulate(combiner, operand.type, total, run);
    }
    result->write(position, total);
  });
  return result;
}

int64_t Evaluator::evaluateBound(const IndexMap &bound, int64_t query) const {
  Index index(bound.extents.size());
  for (auto [coordinate, extent] :
       llvm::zip_equal(llvm::reverse(index), llvm::reverse(bound.extents))) {
    int64_t size = *extent.evaluate(symbols);
    coordinate = query % size;
    query /= size;
  }
  return *bound.value.substitute(index).evaluate(symbols);
}

/// Turns a row of scores into softmax's terms. Their sum is NaN if the row has
/// no finite maximum.
static RowStatistics exponentiate(MutableArrayRef<Scalar> row) {
  double top =
      accumulate(Combiner::Max, ElementType::F32, {.real = -INFINITY}, row)
          .real;
  double sum = std::isfinite(top) ? 0 : NAN;
  for (Scalar &score : row) {
    score.real = std::exp(score.real - top);
    sum += score.real;
  }
  return {top, sum};
}

template <typename Op>
llvm::Expected<Tensor>
Evaluator::evaluateWeightedSum(Op op, ArrayRef<Tensor> operands) {
  constexpr bool hasSoftmax = std::is_same_v<Op, AttentionOp>;
  llvm::Expected<Tensor> result =
      allocate(op.getType(), countElements(op.getType()));
  if (!result || result->count == 0)
    return result;
  llvm::Expected<Tensor> dense = copy(op.getValues().getType(), operands[1]);
  if (!dense)
    return dense;
  auto shape = evaluateShape(op.getType(), symbols);
  int64_t size = shape.back(), queries = shape.end()[-2];
  int64_t keys = evaluateShape(op.getOperand(0).getType(), symbols).back();
  MapAttr firstKey = op.getFirstAttr(), lastKey = op.getLastAttr();
  if (hasSoftmax)
    result->statistics =
        std::make_shared<std::vector<RowStatistics>>(result->count / size);

  llvm::parallelFor(0, result->count / size, [&](int64_t query) {
    int64_t first = 0, last = keys - 1;
    if (firstKey)
      first =
          std::clamp(evaluateBound(firstKey.getValue(), query), first, keys);
    if (lastKey)
      last =
          std::clamp(evaluateBound(lastKey.getValue(), query), first - 1, last);
    std::vector<Scalar> weights(last + 1 - first), value(size);
    operands[0].read(query * keys + first, weights);
    double total = 1;
    if constexpr (hasSoftmax) {
      auto [top, sum] = exponentiate(weights);
      (*result->statistics)[query] = {top, top == -INFINITY ? 0 : sum};
      // The result starts as zeros.
      if ((op.getZero() == ZeroRows::Masked && top == -INFINITY) ||
          (op.getZero() == ZeroRows::Invalid && !std::isfinite(top)))
        return;
      total = sum;
    }
    std::vector<Scalar> factors(weights.size(), {.real = 1});
    if (operands.size() > 2)
      operands[2].read(query * keys + first, factors);
    std::vector<double> sums(size);
    for (int64_t key = first; key <= last; ++key) {
      dense->read((query / queries * keys + key) * size, value);
      double weight = weights[key - first].real * factors[key - first].real;
      for (int64_t i = 0; i < size; ++i)
        sums[i] += weight * value[i].real;
    }
    for (int64_t i = 0; i < size; ++i)
      result->write(query * size + i, {.real = sums[i] / total});
  });
  return result;
}

llvm::Expected<Tensor> Evaluator::evaluateStatistic(SoftmaxStatisticOp op,
                                                    const Tensor &attention) {
  llvm::Expected<Tensor> result =
      allocate(op.getType(), countElements(op.getType()));
  if (!result || !attention.statistics)
    return result;
  bool isMax = op.getCombiner() == Combiner::Max;
  for (auto [query, row] : llvm::enumerate(*attention.statistics))
    result->write(int64_t(query), {.real = isMax ? row.top : row.sum});
  return result;
}

llvm::Expected<Tensor> Evaluator::evaluateOp(Operation *op,
                                             ArrayRef<Tensor> operands) {
  if (op->hasTrait<Pointwise>())
    return evaluateElements(op, operands);
  if (auto concat = dyn_cast<ConcatOp>(op))
    return evaluateConcat(concat.getType(), concat.getAxis(), operands);
  if (auto append = dyn_cast<AppendOp>(op))
    return evaluateConcat(append.getType(), append.getAxis(), operands);
  if (op->hasTrait<View>())
    return evaluateView(op, operands.front());
  if (auto gather = dyn_cast<GatherOp>(op))
    return evaluateGather(gather, operands[0], operands[1]);
  if (auto matmul = dyn_cast<MatmulOp>(op))
    return evaluateMatmul(matmul, operands[0], operands[1]);
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return evaluateReduce(reduce, operands.front());
  if (auto attention = dyn_cast<AttentionOp>(op))
    return evaluateWeightedSum(attention, operands);
  if (auto chained = dyn_cast<ChainedMatmulOp>(op))
    return evaluateWeightedSum(chained, operands);
  if (auto statistic = dyn_cast<SoftmaxStatisticOp>(op))
    return evaluateStatistic(statistic, operands.front());
  if (auto constant = dyn_cast<ConstantOp>(op))
    return evaluateConstant(constant);
  if (auto iota = dyn_cast<IotaOp>(op))
    return repeat(iota.getType(), iota.getAxis(),
                  [](int64_t index) { return Scalar{.integer = index}; });
  if (auto size = dyn_cast<SizeOp>(op))
    return repeat(size.getType(), std::nullopt, [&](int64_t) {
      return Scalar{.integer = *size.getExpr().evaluate(symbols)};
    });
  return llvm::createStringError("the reference device cannot evaluate " +
                                 op->getName().getStringRef());
}

llvm::Expected<SmallVector<Tensor>>
Evaluator::evaluate(Block &block, MutableArrayRef<Tensor> arguments) {
  struct LiveValue {
    Tensor tensor;
    unsigned usesLeft = 0;
  };
  DenseMap<Value, LiveValue> live;
  auto define = [&](ValueRange values, MutableArrayRef<Tensor> tensors) {
    for (auto [value, tensor] : llvm::zip_equal(values, tensors))
      if (!value.use_empty())
        live[value] = {std::move(tensor), value.getNumUses()};
  };
  auto takeOperands = [&](Operation &op) {
    SmallVector<Tensor> operands;
    for (Value operand : op.getOperands()) {
      operands.push_back(live[operand].tensor);
      if (--live[operand].usesLeft == 0)
        live.erase(operand);
    }
    return operands;
  };

  define(block.getArguments(), arguments);
  for (Operation &op : block.without_terminator()) {
    if (auto fusion = dyn_cast<FusionOp>(op)) {
      SmallVector<Tensor> operands = takeOperands(op);
      auto results = evaluate(fusion.getRegion().front(), operands);
      if (!results)
        return results;
      define(op.getResults(), *results);
      continue;
    }
    llvm::Expected<Tensor> result = evaluateOp(&op, takeOperands(op));
    if (!result)
      return result.takeError();
    define(op.getResults(), *result);
  }
  return takeOperands(block.back());
}

llvm::Expected<HostTensor> Evaluator::copyToHost(Type type,
                                                 const Tensor &tensor) {
  llvm::Expected<Tensor> dense = copy(type, tensor);
  if (!dense)
    return dense.takeError();
  auto sizes = evaluateShape(type, symbols);
  return HostTensor{
      tensor.type, {sizes.begin(), sizes.end()}, std::move(*dense->owner)};
}

static bool isGraph(func::FuncOp function) {
  auto hasGraphResults = [](Operation *op) {
    return llvm::all_of(op->getResultTypes(), isGraphTensor)
               ? WalkResult::advance()
               : WalkResult::interrupt();
  };
  return function.getBody().hasOneBlock() &&
         isa<func::ReturnOp>(function.front().back()) &&
         llvm::all_of(function.getArgumentTypes(), isGraphTensor) &&
         !function.walk(hasGraphResults).wasInterrupted();
}

llvm::Expected<std::vector<HostTensor>>
tilefuse::evaluateGraph(func::FuncOp graph, ArrayRef<HostTensor> inputs) {
  if (!isGraph(graph))
    return llvm::createStringError("the reference device takes one block of "
                                   "ops on graph tensors");
  llvm::Expected<SymbolValues> symbols = reference::bindSymbols(graph, inputs);
  if (!symbols)
    return symbols.takeError();
  SmallVector<Tensor> arguments;
  for (const HostTensor &input : inputs)
    arguments.push_back({input.type,
                         ShapedType::getNumElements(input.shape),
                         input.bytes.data(),
                         {},
                         {}});

  Evaluator evaluator(std::move(*symbols));
  auto results = evaluator.evaluate(graph.front(), arguments);
  if (!results)
    return results.takeError();
  std::vector<HostTensor> outputs;
  for (auto [type, result] :
       llvm::zip_equal(graph.getResultTypes(), *results)) {
    llvm::Expected<HostTensor> output = evaluator.copyToHost(type, result);
    if (!output)
      return output.takeError();
    outputs.push_back(std::move(*output));
    result = {};
  }
  return outputs;
}
