//===- AllocateShared.cpp - Offsets in shared memory ----------------------===//
//
// Rings are placed in program order, each in the first gap that the rings still
// in use leave. The queues' barriers follow them all.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "tilefuse/Dialect/Tile/Transforms/Passes.h"
#include "tilefuse/Target/Device.h"

using namespace mlir;

namespace tilefuse::tile {

#define GEN_PASS_DEF_ALLOCATESHARED
#include "tilefuse/Dialect/Tile/Transforms/Passes.h.inc"

namespace {
struct AllocateShared : impl::AllocateSharedBase<AllocateShared> {
  void runOnOperation() override {
    // A walk visits an op after its regions, so a loop's number is its end.
    DenseMap<Operation *, size_t> order;
    getOperation().walk(
        [&](Operation *op) { order.try_emplace(op, order.size()); });

    struct Placed {
      int64_t begin, end;
      size_t lastUse;
    };
    SmallVector<Placed> live;
    int64_t total = 0;
    getOperation().walk([&](AllocOp alloc) {
      // A use inside a loop keeps the ring until the loop ends.
      size_t lastUse = order[alloc];
      for (Operation *user : alloc->getUsers())
        lastUse = std::max(
            lastUse, order[alloc->getBlock()->findAncestorOpInBlock(*user)]);
      llvm::erase_if(live, [&](const Placed &ring) {
        return ring.lastUse < order[alloc];
      });

      int64_t alignment =
          llvm::any_of(alloc->getUsers(), llvm::IsaPred<QueueOp, StoreBoxOp>)
              ? boxAlignment
              : ringAlignment;
      int64_t begin = 0, bytes = alloc.getType().getBytes();
      auto *next = live.begin();
      for (; next != live.end() && next->begin < begin + bytes; ++next)
        begin = int64_t(llvm::alignTo(next->end, alignment));
      live.insert(next, {begin, begin + bytes, lastUse});
      alloc.setOffset(begin);
      total = std::max(total, begin + bytes);
    });
    for (QueueOp queue : getOperation().getOps<QueueOp>()) {
      total = int64_t(llvm::alignTo(total, QueueOp::barrierBytes));
      queue.setOffset(total);
      total += 2 * queue.getSlots() * QueueOp::barrierBytes;
    }
    getOperation().setSharedBytes(total);
  }
};
} // namespace

} // namespace tilefuse::tile
