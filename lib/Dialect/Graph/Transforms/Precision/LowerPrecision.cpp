//===- LowerPrecision.cpp - Faster f32 matmuls ----------------------------===//

#include "../Rewriting.h"
#include "mlir/IR/Builders.h"
#include "tilefuse/Dialect/Graph/IR/Semantics.h"
#include "tilefuse/Dialect/Graph/Transforms/Passes.h"

using namespace mlir;

namespace tilefuse::graph {

#define GEN_PASS_DEF_LOWERPRECISION
#include "tilefuse/Dialect/Graph/Transforms/Passes.h.inc"

static DenseElementsAttr convertWeights(DenseElementsAttr weights,
                                        Type narrow) {
  auto type = cast<RankedTensorType>(weights.getType()).clone(narrow);
  if (weights.isSplat())
    return getDenseAttr(type, getScalar(weights, 0));
  std::vector<char> bytes(weights.size() * getElementBytes(narrow));
  const char *source = weights.getRawData().data();
  ElementType stored = getHostType(narrow);
  for (int64_t position = 0, count = weights.size(); position < count;
       ++position)
    storeScalar(stored, bytes.data(), position,
                loadScalar(ElementType::F32, source, position));
  return DenseElementsAttr::getFromRawBuffer(type, bytes);
}

/// Weights are converted now, and seen through the same views, so that kernels
/// read half the bytes. Returns null for anything else.
static Value narrowWeights(Value value, Type narrow,
                           DenseMap<Value, Value> &known) {
  SmallVector<Operation *> views;
  for (; isa_and_present<TransposeOp, ReshapeOp, BroadcastOp, SliceOp>(
           value.getDefiningOp());
       value = views.back()->getOperand(0))
    views.push_back(value.getDefiningOp());
  auto constant = value.getDefiningOp<ConstantOp>();
  if (!constant)
    return {};
  OpBuilder builder(constant);
  Value &converted = known[value];
  if (!converted)
    converted = ConstantOp::create(
        builder, constant.getLoc(),
        convertWeights(cast<DenseElementsAttr>(constant.getValue()), narrow));
  Value result = converted;
  for (Operation *view : llvm::reverse(views)) {
    builder.setInsertionPoint(view);
    result = replayView(builder, view, result);
  }
  return result;
}

namespace {
struct LowerPrecision : impl::LowerPrecisionBase<LowerPrecision> {
  using Base::Base;

  void runOnOperation() override {
    OpBuilder builder(&getContext());
    Type narrow;
    if (precision == "f16" || precision == "bf16") {
      narrow =
          precision == "f16" ? builder.getF16Type() : builder.getBF16Type();
    } else if (precision != "tf32" && precision != "f32") {
      emitError(builder.getUnknownLoc(), "unknown precision '")
          << precision << "'; the choices are f32, tf32, f16 and bf16";
      return signalPassFailure();
    }

    DenseMap<Value, Value> weights;
    getOperation().walk([&](MatmulOp matmul) {
      if (precision == "f32" || !getElementType(matmul.getLhs()).isF32())
        return;
      matmul.setTf32(!narrow);
      if (!narrow)
        return;
      builder.setInsertionPoint(matmul);
      for (OpOperand &operand : matmul->getOpOperands())
        if (Value converted = narrowWeights(operand.get(), narrow, weights))
          operand.set(converted);
        else
          operand.set(CastOp::create(
              builder, matmul.getLoc(),
              getTensorType(getShape(operand.get()), narrow), operand.get()));
    });
  }
};
} // namespace

} // namespace tilefuse::graph
