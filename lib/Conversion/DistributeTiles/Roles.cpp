//===- Roles.cpp - The producer and the warpgroups of a block -------------===//

#include "Roles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tilefuse/Target/Device.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

static constexpr int64_t warpgroupThreads = warpgroupWarps * warpSize;
// Barrier 0 is the whole block's. The last two kinds have one for each
// warpgroup.
static constexpr int64_t consumersBarrier = 1, warpgroupBarriers = 2,
                         turnBarriers = 4;

int64_t Roles::countThreads(KernelOp kernel) {
  auto warps = int64_t(kernel.getWarps());
  // Only a whole warpgroup can give up registers, and one alone needs none.
  if (!kernel.getBody()->getOps<SpecializeOp>().empty())
    warps += warps > warpgroupWarps ? warpgroupWarps : 1;
  return warps * warpSize;
}

Roles::Roles(ImplicitLocOpBuilder &builder, IndexEmitter &indices,
             KernelOp kernel)
    : b(builder), indices(indices), instructions(builder),
      warps(int64_t(kernel.getWarps())), cluster(int64_t(kernel.getCluster())),
      takesTurns(kernel.walk([](TakeTurnOp) { return WalkResult::interrupt(); })
                     .wasInterrupted()) {
  Value thread = NVVM::ThreadIdXOp::create(b, b.getI32Type());
  lane = indices.apply<arith::RemUIOp>(thread, indices.getInt32(warpSize));
  // Through a shuffle, ptxas sees that the lanes agree.
  warp = NVVM::ShflOp::create(
      b, b.getI32Type(), indices.getInt32(-1),
      indices.apply<arith::DivUIOp>(thread, indices.getInt32(warpSize)),
      indices.getInt32(0), indices.getInt32(warpSize - 1), NVVM::ShflKind::idx,
      UnitAttr());
  warpgroup = warps == warpgroupWarps
                  ? indices.getInt32(0)
                  : indices.apply<arith::DivUIOp>(
                        warp, indices.getInt32(warpgroupWarps));
  clusterRank = cluster == 1 ? indices.getInt32(0)
                             : NVVM::ClusterId::create(b, b.getI32Type());
}

Value Roles::isEqual(Value value, int64_t constant) {
  return arith::CmpIOp::create(b, arith::CmpIPredicate::eq, value,
                               indices.getInt32(constant));
}

void Roles::emitIf(Value condition, Body body) {
  auto branch = scf::IfOp::create(b, condition);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  body();
}

void Roles::inOneThread(Value isRightWarp, Body body) {
  emitIf(isRightWarp, [&] {
    emitIf(instructions.assemble("elect.sync _|$0, 0xffffffff;", {},
                                 b.getI1Type()),
           body);
  });
}

void Roles::inWarpgroupLeader(Body body) {
  inOneThread(isEqual(indices.apply<arith::RemUIOp>(
                          warp, indices.getInt32(warpgroupWarps)),
                      0),
              body);
}

void Roles::setRegisters(StringRef direction, int64_t count) {
  if (warps > warpgroupWarps)
    instructions.assemble("setmaxnreg." + direction + ".sync.aligned.u32 " +
                          Twine(count) + ";");
}

void Roles::run(Body setUp, Body produce, Body consume) {
  inOneThread(isEqual(warp, 0), setUp);
  if (cluster > 1)
    syncCluster();
  else
    NVVM::Barrier0Op::create(b);

  // ptxas honours `setmaxnreg` only in the two arms of one branch.
  Value isConsumer = arith::CmpIOp::create(b, arith::CmpIPredicate::ult, warp,
                                           indices.getInt32(warps));
  auto branch = scf::IfOp::create(b, isConsumer, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  emitConsumers(consume);
  b.setInsertionPointToStart(branch.elseBlock());
  setRegisters("dec", producerRegisters);
  inOneThread(isEqual(warp, warps), produce);
}

void Roles::emitConsumers(Body consume) {
  setRegisters("inc", consumerRegisters);
  // The first warpgroup starts, and collects the turn that is left at the end.
  if (takesTurns)
    emitIf(isEqual(warpgroup, 1), [&] { passTurn(); });
  consume();
  if (takesTurns)
    emitIf(isEqual(warpgroup, 0), [&] { takeTurn(); });
  // A block must outlive the arrivals that others make on its barriers.
  if (cluster > 1)
    syncCluster();
}

void Roles::syncCluster() {
  instructions.assemble("barrier.cluster.arrive.aligned;\n\t"
                        "barrier.cluster.wait.aligned;");
}

void Roles::syncConsumers() {
  instructions.assemble("bar.sync " + Twine(consumersBarrier) + ", " +
                        Twine(warps * warpSize) + ";");
}

void Roles::syncWarpgroup() {
  instructions.assemble("bar.sync $0, " + Twine(warpgroupThreads) + ";",
                        indices.apply<arith::AddIOp>(
                            warpgroup, indices.getInt32(warpgroupBarriers)));
}

void Roles::takeTurn() {
  instructions.assemble(
      "bar.sync $0, " + Twine(2 * warpgroupThreads) + ";",
      indices.apply<arith::AddIOp>(warpgroup, indices.getInt32(turnBarriers)));
}

void Roles::passTurn() {
  instructions.assemble("bar.arrive $0, " + Twine(2 * warpgroupThreads) + ";",
                        indices.apply<arith::SubIOp>(
                            indices.getInt32(turnBarriers + 1), warpgroup));
}
