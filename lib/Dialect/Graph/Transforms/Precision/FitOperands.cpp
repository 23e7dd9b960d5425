//===- FitOperands.cpp - 8-bit operands as tensor cores take them ---------===//

#include "../PassDevice.h"
#include "../Rewriting.h"
#include "mlir/IR/Builders.h"
#include "tilefuse/Dialect/Graph/Analysis/Indexing.h"
#include "tilefuse/Dialect/Graph/Transforms/Passes.h"
#include "tilefuse/Target/Device.h"

namespace tilefuse::graph {
#define GEN_PASS_DEF_FITOPERANDS
#include "tilefuse/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace tilefuse::graph

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

/// A copy of any other view could be far larger than its source.
static bool isCopyableView(Operation *op) {
  return isa_and_present<TransposeOp, ReshapeOp, SliceOp>(op);
}

/// Whether the operand is a view of a tensor whose rows cross the depth.
static bool crossesDepth(Value operand, unsigned depth) {
  Placement placement{getIdentityIndex(getShape(operand)), {}};
  for (Operation *op = operand.getDefiningOp(); op && op->hasTrait<View>();
       op = operand.getDefiningOp()) {
    if (!isCopyableView(op))
      return false;
    placement = getOperandReads(op, placement).front().placement;
    operand = op->getOperand(0);
  }
  return !IndexMap{
      {},
      linearize(placement.index, getShape(operand)),
      {}}.isConsecutiveAlong(depth);
}

/// Reading across the depth takes about twice as long, which must outweigh a
/// launch and the operand's trip through memory.
static bool paysToTranspose(MatmulOp matmul, unsigned side) {
  constexpr int64_t leastUses = 512;
  constexpr double leastProducts = 0x1p31;
  RankedTensorType result = matmul.getType();
  return result.hasStaticShape() && matmul.getDepth().isConstant() &&
         result.getDimSize(result.getRank() - 1 - side) >= leastUses &&
         double(result.getNumElements()) *
                 double(matmul.getDepth().getOffset()) >=
             leastProducts;
}

/// Returns the same operand, as a view of a copy that runs along the depth.
static Value storeAlongDepth(ImplicitLocOpBuilder &b, Value operand,
                             bool isLeft) {
  auto transpose = [&](Value matrices) -> Value {
    Shape shape = getShape(matrices);
    auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(shape)));
    std::swap(shape.back(), shape.end()[-2]);
    std::swap(order.back(), order.end()[-2]);
    return TransposeOp::create(
        b, getTensorType(shape, getElementType(matrices)), matrices, order);
  };
  SmallVector<Operation *> views;
  Value source = operand;
  while (isCopyableView(source.getDefiningOp()))
    source = views.emplace_back(source.getDefiningOp())->getOperand(0);
  Shape shape = getShape(operand);
  if (!isLeft)
    std::swap(shape.back(), shape.end()[-2]);
  auto fusion = FusionOp::create(
      b, getTensorType(shape, getElementType(source)), source, ArrayAttr(),
      b.getStringAttr("tensor cores take bytes only along the depth"));
  Value copy =
      b.createBlock(&fusion.getRegion(), {}, source.getType(), b.getLoc())
          ->getArgument(0);
  for (Operation *view : llvm::reverse(views))
    copy = replayView(b, view, copy);
  YieldOp::create(b, isLeft ? copy : transpose(copy));
  b.setInsertionPointAfter(fusion);
  return isLeft ? fusion.getResult(0) : transpose(fusion.getResult(0));
}

static void fit(MatmulOp matmul, const Device &device) {
  constexpr int firstWithFP8 = 89;
  ImplicitLocOpBuilder b(matmul.getLoc(), matmul);
  for (OpOperand &use : matmul->getOpOperands()) {
    Value operand = use.get();
    unsigned side = use.getOperandNumber();
    if (!isByteType(getElementType(operand)))
      continue;
    if (isa<FloatType>(getElementType(operand)) &&
        device.computeCapability < firstWithFP8)
      use.set(b.createOrFold<CastOp>(
          getTensorType(getShape(operand), b.getF16Type()), operand));
    else if (!isa<FusionOp>(matmul->getParentOp()) &&
             paysToTranspose(matmul, side) &&
             crossesDepth(operand, matmul.getType().getRank() - 1 - side))
      use.set(storeAlongDepth(b, operand, side == 0));
  }
}

namespace {
struct FitOperands : graph::impl::FitOperandsBase<FitOperands> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Device> device = findDeviceFor(getOperation(), target);
    if (failed(device))
      return signalPassFailure();
    getOperation().walk([&](MatmulOp matmul) { fit(matmul, *device); });
  }
};
} // namespace
