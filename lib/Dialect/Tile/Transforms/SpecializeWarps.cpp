//===- SpecializeWarps.cpp - A producer for the queues --------------------===//
//
// The ops that fill queues, with the scalars, loops and branches that they
// need, are copied into the producer. The whole body moves to the consumers,
// which then lose the fills and whatever served only those.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "tilefuse/Dialect/Tile/Transforms/Passes.h"
#include "tilefuse/Target/Device.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

using OpSet = SetVector<Operation *>;

static bool fillsQueue(Operation *op) { return isa<AcquireOp, CopyBoxOp>(op); }

/// Finds the ops that fill queues, and the scalars and control flow they need.
static FailureOr<OpSet> findProducerOps(KernelOp kernel) {
  OpSet ops;
  kernel.walk([&](Operation *op) {
    if (fillsQueue(op))
      ops.insert(op);
  });
  for (size_t next = 0; next < ops.size(); ++next) {
    Operation *op = ops[next];
    if (op->getParentOp() != kernel)
      ops.insert(op->getParentOp());
    // The producer's loops carry nothing, so only their bounds count.
    auto loop = dyn_cast<scf::ForOp>(op);
    for (Value operand :
         op->getOperands().drop_back(loop ? loop.getNumResults() : 0)) {
      Operation *source = operand.getDefiningOp();
      if (!isa<IntegerType>(operand.getType()) ||
          scf::getForInductionVarOwner(operand))
        continue;
      if (!source || source->getNumRegions() != 0 ||
          (!isPure(source) && !fillsQueue(source)))
        return op->emitOpError(
            "needs a value that the producer cannot compute alone");
      ops.insert(source);
    }
  }
  return ops;
}

static void cloneProducerOps(Block &block, const OpSet &ops, OpBuilder builder,
                             IRMapping &mapping) {
  for (Operation &op : block) {
    if (!ops.contains(&op))
      continue;
    auto cloneInto = [&](Block *from, Block *to) {
      cloneProducerOps(*from, ops, OpBuilder::atBlockTerminator(to), mapping);
    };
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      auto own = scf::ForOp::create(
          builder, op.getLoc(), mapping.lookupOrDefault(loop.getLowerBound()),
          mapping.lookupOrDefault(loop.getUpperBound()),
          mapping.lookupOrDefault(loop.getStep()));
      mapping.map(loop.getInductionVar(), own.getInductionVar());
      cloneInto(loop.getBody(), own.getBody());
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      bool hasElse = branch.elseBlock() != nullptr;
      auto own = scf::IfOp::create(
          builder, op.getLoc(), mapping.lookupOrDefault(branch.getCondition()),
          hasElse);
      cloneInto(branch.thenBlock(), own.thenBlock());
      if (hasElse)
        cloneInto(branch.elseBlock(), own.elseBlock());
    } else {
      builder.clone(op, mapping);
    }
  }
}

static LogicalResult specialize(KernelOp kernel) {
  Block &body = *kernel.getBody();
  if (body.getOps<QueueOp>().empty() || !body.getOps<SpecializeOp>().empty())
    return success();
  if (kernel.getWarps() != warpgroupWarps &&
      kernel.getWarps() != 2 * warpgroupWarps)
    return kernel.emitOpError("needs 4 or 8 warps to use queues");
  FailureOr<OpSet> ops = findProducerOps(kernel);
  if (failed(ops))
    return failure();

  auto builder = OpBuilder::atBlockEnd(&body);
  auto roles = SpecializeOp::create(builder, kernel.getLoc());
  Block &producer = roles.getProducer().emplaceBlock();
  Block &consumers = roles.getConsumers().emplaceBlock();
  for (Operation &op : llvm::make_early_inc_range(body))
    if (!isa<AllocOp, QueueOp, SpecializeOp>(op))
      op.moveBefore(&consumers, consumers.end());
  IRMapping mapping;
  cloneProducerOps(consumers, *ops, OpBuilder::atBlockEnd(&producer), mapping);

  SmallVector<Operation *> moved;
  consumers.walk([&](Operation *op) {
    if (ops->contains(op) && op->getNumRegions() == 0)
      moved.push_back(op);
  });
  for (Operation *op : llvm::reverse(moved))
    if (op->use_empty())
      op->erase();
    else if (fillsQueue(op))
      return op->emitOpError("gives its slot to more than copies");
  return success();
}

namespace tilefuse::tile {

#define GEN_PASS_DEF_SPECIALIZEWARPS
#include "tilefuse/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
struct SpecializeWarps : impl::SpecializeWarpsBase<SpecializeWarps> {
  void runOnOperation() override {
    if (failed(specialize(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace tilefuse::tile
