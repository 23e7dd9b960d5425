//===- TileFusions.cpp - From a graph to kernels and a plan ---------------===//
//
// One walk over the regions writes the host's plan: a buffer for each value,
// and a guarded launch for each variant. The kernels come from a library that
// asks the tiler for each only once. A split adds a buffer of partial sums and
// a merge, which waits for the next region if that one can do the merging.
//
//===----------------------------------------------------------------------===//

#include "KernelLibrary.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tilefuse/Conversion/Passes.h"
#include "tilefuse/Dialect/Graph/Analysis/Storage.h"
#include "tilefuse/Dialect/Plan/IR/Plan.h"
#include "tilefuse/Target/Device.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

namespace {
class ProgramBuilder {
public:
  explicit ProgramBuilder(func::FuncOp graph)
      : graph(graph), context(graph.getContext()), kernels(graph), steps(graph),
        library(graph, kernels) {}

  LogicalResult run() {
    Conditions requirements = getRequirements(graph);
    auto program = plan::ProgramOp::create(
        kernels, graph.getLoc(), getConditions(requirements), DimsAttr());
    kernels.setInsertionPoint(program);
    steps.createBlock(&program.getRegion());

    if (failed(addPorts()))
      return failure();
    for (Operation &op : graph.front().without_terminator()) {
      if (auto constant = dyn_cast<ConstantOp>(op))
        buffers[constant] = plan::ConstantOp::create(
            steps, op.getLoc(), getBufferType(constant), constant.getValue());
      else if (!isa<FusionOp>(op))
        return op.emitOpError("is in no region; run fuse-ops first");
      else if (failed(addFusion(cast<FusionOp>(op))))
        return failure();
    }
    graph.erase();
    return success();
  }

private:
  tile::BufferType getBufferType(Value value) {
    return tile::BufferType::get(context, getElementType(value));
  }

  ConditionsAttr getConditions(ArrayRef<Expr> conditions) {
    return conditions.empty() ? nullptr
                              : ConditionsAttr::get(context, conditions);
  }

  LogicalResult addPorts() {
    auto getDims = [&](Value value) {
      return DimsAttr::get(context, getShape(value));
    };
    SmallVector<plan::InputOp> inputs;
    for (BlockArgument input : graph.getArguments())
      buffers[input] = inputs.emplace_back(
          plan::InputOp::create(steps, input.getLoc(), getBufferType(input),
                                getInputName(graph, input.getArgNumber()),
                                getDims(input), DimsAttr()));
    for (auto [number, value] :
         llvm::enumerate(graph.front().getTerminator()->getOperands())) {
      std::string name = getOutputName(graph, number);
      if (!value.getDefiningOp<FusionOp>() || buffers.contains(value))
        return graph.emitError("output '")
               << name
               << "' is not its own result of a region; run fuse-ops first";
      auto output = plan::OutputOp::create(
          steps, value.getLoc(), getBufferType(value), name, getDims(value),
          DimsAttr(), IntegerAttr());
      buffers[value] = output;
      std::optional<Alias> alias = getAlias(graph, number);
      if (!alias)
        continue;
      output.setAlias(alias->input);
      if (plan::InputOp input = inputs[alias->input];
          input.getShape() != output.getShape()) {
        output.setStorageAttr(DimsAttr::get(context, alias->storage));
        input.setStorageAttr(output.getStorageAttr());
      }
    }
    return success();
  }

  Value addScratch(Location loc, ArrayRef<Expr> shape, Type element) {
    return plan::ScratchOp::create(steps, loc,
                                   tile::BufferType::get(context, element),
                                   DimsAttr::get(context, shape), DimsAttr());
  }

  /// Its inputs' buffers, then its results'.
  SmallVector<Value> getArguments(FusionOp fusion) {
    SmallVector<Value> arguments;
    for (Value input : fusion.getInputs())
      arguments.push_back(buffers[input]);
    for (Value result : fusion.getResults()) {
      Value grown = getGrown(result);
      Value buffer = buffers.lookup(grown);
      if (!buffer)
        buffer = addScratch(result.getLoc(), getShape(grown),
                            getElementType(result));
      buffers[grown] = buffer;
      buffers[result] = buffer;
      arguments.push_back(buffer);
    }
    return arguments;
  }

  LogicalResult addFusion(FusionOp fusion) {
    FailureOr<MutableArrayRef<Variant>> variants = library.getVariants(fusion);
    if (failed(variants))
      return failure();
    SmallVector<Value> arguments = getArguments(fusion);
    if (!unmerged.empty()) {
      addReader(fusion, *variants, arguments);
      return success();
    }

    reader.reset();
    if (llvm::any_of(*variants, [](const Variant &variant) {
          return variant.source.schedule.split > 1;
        }))
      reader = MergeReader::find(fusion, variants->front().general);
    for (Variant &variant : *variants) {
      SmallVector<Value> own = arguments;
      int64_t shares = variant.source.schedule.split;
      if (shares > 1)
        own.push_back(addScratch(fusion.getLoc(), variant.getPartialSums(),
                                 steps.getF32Type()));
      addLaunch(fusion.getLoc(), library.getMain(variant), variant.guards, own);
      bool isLeftToReader = reader && reader->canMerge(shares);
      if (shares > 1 && !isLeftToReader)
        addLaunch(fusion.getLoc(), library.getMerge(variant, nullptr),
                  variant.guards, own);
      if (reader)
        unmerged.push_back({&variant, fusion.getLoc(),
                            isLeftToReader ? own : SmallVector<Value>()});
    }
    return success();
  }

  /// Launches the reader once for each variant of the matmul before it.
  void addReader(FusionOp fusion, MutableArrayRef<Variant> variants,
                 ArrayRef<Value> arguments) {
    for (auto &[before, loc, merged] : std::exchange(unmerged, {})) {
      if (variants.empty())
        continue;
      if (merged.empty()) {
        addLaunch(fusion.getLoc(), library.getMain(variants.front()),
                  before->guards, arguments);
        continue;
      }
      llvm::append_range(merged, arguments);
      addLaunch(loc, library.getMerge(*before, reader ? &*reader : nullptr),
                before->guards, merged);
    }
  }

  void addLaunch(Location loc, TiledKernel tiled, ArrayRef<Expr> guards,
                 ArrayRef<Value> arguments) {
    plan::LaunchOp::create(
        steps, loc, tiled.kernel.getSymName(), arguments,
        DimsAttr::get(context, tiled.blocks), getConditions(guards),
        tiled.kernel.getWarps() * warpSize, tiled.kernel.getSymbols(),
        /*sharedBytes=*/0, tiled.isPersistent, /*cluster=*/1,
        /*tensorMaps=*/nullptr);
  }

  /// A variant of the matmul before `reader`.
  struct Unmerged {
    Variant *variant;
    Location loc;
    /// Empty unless the reader is to merge its partial sums.
    SmallVector<Value> arguments;
  };

  func::FuncOp graph;
  MLIRContext *context;
  OpBuilder kernels, steps;
  DenseMap<Value, Value> buffers;
  KernelLibrary library;
  std::optional<MergeReader> reader;
  std::vector<Unmerged> unmerged;
};
} // namespace

namespace tilefuse {

#define GEN_PASS_DEF_TILEFUSIONS
#include "tilefuse/Conversion/Passes.h.inc"

namespace {
struct TileFusions : impl::TileFusionsBase<TileFusions> {
  void runOnOperation() override {
    FailureOr<func::FuncOp> graph = findGraph(getOperation());
    if (failed(graph) || failed(verifyStorage(*graph)) ||
        failed(ProgramBuilder(*graph).run()))
      signalPassFailure();
  }
};
} // namespace

} // namespace tilefuse
