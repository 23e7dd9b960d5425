//===- Differentiate.cpp - Reverse-mode gradients -------------------------===//

#include "../Attention/SpellOut.h"
#include "../Rewriting.h"
#include "Sweep.h"
#include "tilefuse/Dialect/Graph/Transforms/Passes.h"
#include "llvm/ADT/StringSet.h"

namespace tilefuse::graph {
#define GEN_PASS_DEF_DIFFERENTIATE
#include "tilefuse/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace tilefuse::graph

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;
using namespace tilefuse::graph::gradients;

/// An 8-bit float passes a gradient on, but is too coarse to hold one.
static bool canHoldGradient(Value value) {
  Type type = getElementType(value);
  return isa<FloatType>(type) && !isByteType(type);
}

/// The values that have a slope with respect to the `inputs`.
static DenseSet<Value> findActive(Block &graph,
                                  ArrayRef<BlockArgument> inputs) {
  DenseSet<Value> active(inputs.begin(), inputs.end());
  for (Operation &op : graph.without_terminator()) {
    if (isa<FloorOp, CeilOp, RoundOp>(op) ||
        llvm::none_of(op.getOperands(),
                      [&](Value operand) { return active.contains(operand); }))
      continue;
    for (Value result : op.getResults())
      if (isa<FloatType>(getElementType(result)) &&
          !llvm::is_contained(getShape(result), 0) && !isCancelledShift(result))
        active.insert(result);
  }
  return active;
}

static LogicalResult reverse(Sweep &sweep, Operation *op) {
  Share share;
  for (Value result : op->getResults())
    if (!share.value)
      share = sweep.take(result);
  if (!share.value)
    return success();
  if (op->hasTrait<Pointwise>())
    reversePointwise(sweep, op, share);
  else if (op->hasTrait<View>())
    reverseView(sweep, op, share.applyMask());
  else if (auto gather = dyn_cast<GatherOp>(op))
    reverseGather(sweep, gather, share.applyMask());
  else if (auto reduce = dyn_cast<ReduceOp>(op))
    reverseReduce(sweep, reduce, share.applyMask());
  else if (auto matmul = dyn_cast<MatmulOp>(op))
    reverseMatmul(sweep, matmul, share.applyMask());
  else if (auto attention = dyn_cast<AttentionOp>(op))
    reverseAttention(sweep, attention, share.applyMask());
  else
    return op->emitOpError("has no gradient; differentiate the graph before "
                           "the pass that makes this op");
  return success();
}

namespace {
class Differentiator {
public:
  explicit Differentiator(func::FuncOp graph)
      : graph(graph), end(graph.front().getTerminator()),
        builder(graph.getLoc(), end) {}

  LogicalResult run(ArrayRef<BlockArgument> inputs) {
    // Reductions have gradients.
    llvm::for_each(llvm::to_vector(graph.getOps<SoftmaxStatisticOp>()),
                   spellOutStatistic);
    auto forward = llvm::to_vector(
        llvm::make_pointer_range(graph.front().without_terminator()));
    Sweep sweep(builder, findActive(graph.front(), inputs));
    if (failed(addSeeds(sweep)))
      return failure();
    for (Operation *op : llvm::reverse(forward)) {
      builder.setLoc(op->getLoc());
      if (failed(reverse(sweep, op)))
        return failure();
    }
    sweep.shareRoundings();
    for (BlockArgument input : inputs)
      if (failed(addGradient(sweep, input)))
        return failure();
    graph->setAttr(backwardAttrName, builder.getUnitAttr());
    eraseDeadOps(graph);
    return success();
  }

private:
  DictionaryAttr getNameAttrs(StringRef name) {
    return builder.getDictionaryAttr(
        builder.getNamedAttr(GraphDialect::NameAttrHelper::getNameStr(),
                             builder.getStringAttr(name)));
  }

  /// An input's sizes are numbers or symbols, so a size that is a formula gets
  /// a symbol of its own, which the graph then requires to equal it.
  Tensor addInput(Sweep &sweep, const std::string &name, Value like) {
    Shape shape = getShape(like), declared = shape;
    Conditions conditions;
    if (auto known = graph->getAttrOfType<ConditionsAttr>(requiresAttrName))
      llvm::append_range(conditions, known.getValues());
    for (auto [axis, size] : llvm::enumerate(declared)) {
      const AtomNode *atom = size.asAtom();
      if (size.isConstant() || (atom && atom->kind == AtomKind::Symbol))
        continue;
      size = Expr::symbol(name + "_dim" + std::to_string(axis));
      conditions.append({size - shape[axis], shape[axis] - size});
      graph->setAttr(requiresAttrName,
                     ConditionsAttr::get(graph.getContext(), conditions));
    }
    (void)graph.insertArgument(graph.getNumArguments(),
                               getTensorType(declared, getElementType(like)),
                               getNameAttrs(name), like.getLoc());
    Tensor input = sweep.get(graph.getArguments().back());
    for (auto [axis, size] : llvm::enumerate(shape))
      input = input.slice(axis, 0, size);
    return input;
  }

  LogicalResult addSeeds(Sweep &sweep) {
    unsigned ownInputs = graph.getNumArguments();
    for (auto [number, output] : llvm::enumerate(end->getOperands())) {
      if (!canHoldGradient(output))
        continue;
      std::string name = "grad_" + getOutputName(graph, number);
      for (unsigned input = 0; input < ownInputs; ++input)
        if (getInputName(graph, input) == name)
          return graph.emitError("an output's gradient needs the name '")
                 << name << "', which an input has";
      builder.setLoc(output.getLoc());
      sweep.add(output, addInput(sweep, name, output).widen());
    }
    if (graph.getNumArguments() == ownInputs)
      return graph.emitError(
          "no output is f32, f16 or bf16, so there is no gradient");
    return success();
  }

  LogicalResult addGradient(Sweep &sweep, BlockArgument input) {
    std::string name = "grad_" + getInputName(graph, input.getArgNumber());
    for (unsigned output = 0; output < graph.getNumResults(); ++output)
      if (getOutputName(graph, output) == name)
        return graph.emitError("an input's gradient needs the name '")
               << name << "', which an output has";
    builder.setLoc(input.use_empty() ? input.getLoc()
                                     : input.user_begin()->getLoc());
    Share share = sweep.take(input);
    Value gradient = share.value
                         ? sweep.round(share.applyMask(), getElementType(input))
                         : sweep.get(input).fill(0);
    end->insertOperands(end->getNumOperands(), gradient);
    return graph.insertResult(graph.getNumResults(), input.getType(),
                              getNameAttrs(name));
  }

  func::FuncOp graph;
  Operation *end;
  ImplicitLocOpBuilder builder;
};

struct Differentiate : graph::impl::DifferentiateBase<Differentiate> {
  void runOnOperation() override {
    func::FuncOp graph = getOperation();
    SmallVector<BlockArgument> inputs;
    for (BlockArgument input : graph.getArguments())
      if (graph.getArgAttr(input.getArgNumber(), gradAttrName))
        inputs.push_back(input);
    if (inputs.empty())
      return markAllAnalysesPreserved();
    if (failed(verifyGraph(graph)))
      return signalPassFailure();
    for (BlockArgument input : inputs) {
      graph.removeArgAttr(input.getArgNumber(), gradAttrName);
      if (canHoldGradient(input))
        continue;
      graph.emitError("input '")
          << getInputName(graph, input.getArgNumber())
          << "' is not f32, f16 or bf16, so it has no gradient";
      return signalPassFailure();
    }
    if (failed(Differentiator(graph).run(inputs)))
      signalPassFailure();
  }
};
} // namespace
