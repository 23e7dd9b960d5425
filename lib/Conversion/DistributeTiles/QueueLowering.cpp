//===- QueueLowering.cpp - Queues as mbarriers, and boxes as TMA ----------===//

#include "QueueLowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "tilefuse/Target/Device.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

static TensorMapAttr describe(auto op, int64_t lines) {
  SwizzleAttr swizzle = op.getRing().getType().getSwizzle();
  IndexMap tensor = op.getMap().getValue();
  if (swizzle.getAxis() == 1) {
    Shape extents = tensor.extents;
    std::swap(extents[0], extents[1]);
    Index swapped = getIdentityIndex(extents);
    std::swap(swapped[0], swapped[1]);
    tensor = tensor.compose(swapped, extents);
  }
  return TensorMapAttr::get(
      op.getContext(), cast<BlockArgument>(op.getBuffer()).getArgNumber(),
      MapAttr::get(op.getContext(), tensor), swizzle.getPanel(), lines);
}

/// The blocks of a multicast divide the lines, as do the warpgroups of a store.
static TensorMapAttr getTensorMap(Operation *op) {
  if (auto store = dyn_cast<StoreBoxOp>(op))
    return describe(store, warpgroupRows);
  auto copy = dyn_cast<CopyBoxOp>(op);
  if (!copy)
    return {};
  SharedType ring = copy.getRing().getType();
  auto parts = int64_t(
      copy.getMulticast() ? op->getParentOfType<KernelOp>().getCluster() : 1);
  return describe(copy,
                  ring.getShape()[1 - ring.getSwizzle().getAxis()] / parts);
}

SmallVector<TensorMapAttr> QueueLowering::findTensorMaps(KernelOp kernel) {
  SetVector<TensorMapAttr, SmallVector<TensorMapAttr>> maps;
  kernel.walk([&](Operation *op) {
    if (TensorMapAttr map = getTensorMap(op))
      maps.insert(map);
  });
  return maps.takeVector();
}

QueueLowering::QueueLowering(ImplicitLocOpBuilder &builder,
                             IndexEmitter &indices, MemoryLowering &memory,
                             Roles &roles, KernelOp kernel,
                             ValueRange tensorMaps)
    : b(builder), indices(indices), instructions(builder), memory(memory),
      roles(roles), kernel(kernel) {
  for (auto [map, parameter] :
       llvm::zip_equal(findTensorMaps(kernel), tensorMaps))
    parameters[map] = parameter;
  for (QueueOp queue : kernel.getOps<QueueOp>()) {
    // A new barrier counts the lap before its first as over.
    tails[queue] = createCursor(/*parity=*/1);
    heads[queue] = createCursor(/*parity=*/0);
  }
  kernel.walk([&](StoreBoxOp store) {
    if (!stagings.contains(store.getRing()))
      stagings[store.getRing()] = createCursor(/*parity=*/0);
  });
}

//===----------------------------------------------------------------------===//
// Cursors and barriers
//===----------------------------------------------------------------------===//

QueueLowering::Cursor QueueLowering::createCursor(int64_t parity) {
  auto createVariable = [&](int64_t initial) {
    Value variable =
        LLVM::AllocaOp::create(b, LLVM::LLVMPointerType::get(b.getContext()),
                               b.getI32Type(), indices.getInt32(1));
    LLVM::StoreOp::create(b, indices.getInt32(initial), variable);
    return variable;
  };
  return {createVariable(0), createVariable(parity)};
}

std::pair<Value, Value> QueueLowering::advance(Cursor cursor, int64_t slots) {
  Value zero = indices.getInt32(0), one = indices.getInt32(1);
  Value slot =
      slots == 1 ? zero : LLVM::LoadOp::create(b, b.getI32Type(), cursor.slot);
  Value parity = LLVM::LoadOp::create(b, b.getI32Type(), cursor.parity);
  Value next = arith::AddIOp::create(b, slot, one), laps;
  if (llvm::isPowerOf2_64(slots)) {
    laps = arith::DivUIOp::create(b, next, indices.getInt32(slots));
    next = arith::RemUIOp::create(b, next, indices.getInt32(slots));
  } else {
    Value wraps = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, next,
                                        indices.getInt32(slots));
    laps = arith::ExtUIOp::create(b, b.getI32Type(), wraps);
    next = arith::SelectOp::create(b, wraps, zero, next);
  }
  LLVM::StoreOp::create(b, next, cursor.slot);
  LLVM::StoreOp::create(b, arith::XOrIOp::create(b, parity, laps),
                        cursor.parity);
  return {slot, parity};
}

Value QueueLowering::getBarrier(QueueOp queue, Barrier kind, Value slot) {
  int64_t first = kind == Barrier::Full ? 0 : queue.getSlots();
  return indices.advance(memory.getShared(queue.getOffsetAttr().getInt() +
                                          first * QueueOp::barrierBytes),
                         indices.scale(slot, QueueOp::barrierBytes));
}

void QueueLowering::initializeBarriers() {
  for (QueueOp queue : kernel.getOps<QueueOp>())
    for (int64_t slot = 0; slot < queue.getSlots(); ++slot)
      for (auto [kind, count] :
           {std::pair<Barrier, int64_t>(Barrier::Full, 1),
            {Barrier::Free, roles.getConsumerWarps() * roles.getCluster()}})
        instructions.assemble("mbarrier.init.shared::cta.b64 [$0], " +
                                  Twine(count) + ";",
                              getBarrier(queue, kind, indices.getInt32(slot)));
  if (roles.getCluster() > 1)
    instructions.assemble("fence.mbarrier_init.release.cluster;");
  instructions.assemble("fence.proxy.async.shared::cta;");
}

void QueueLowering::wait(Value barrier, Value parity) {
  instructions.assemble("{\n\t.reg .pred flipped;\n"
                        "waiting:\n\t"
                        "mbarrier.try_wait.parity.shared::cta.b64 flipped, "
                        "[$0], $1;\n\t"
                        "@!flipped bra waiting;\n\t}",
                        {barrier, parity});
}

Value QueueLowering::acquire(QueueOp queue) {
  auto [slot, parity] = advance(tails[queue], queue.getSlots());
  wait(getBarrier(queue, Barrier::Free, slot), parity);
  int64_t bytes = 0;
  for (Type ring : queue.getRings().getTypes())
    bytes += cast<SharedType>(ring).getSlotBytes();
  instructions.assemble("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], " +
                            Twine(bytes) + ";",
                        getBarrier(queue, Barrier::Full, slot));
  return slot;
}

Value QueueLowering::take(QueueOp queue) {
  auto [slot, parity] = advance(heads[queue], queue.getSlots());
  wait(getBarrier(queue, Barrier::Full, slot), parity);
  return slot;
}

/// Lane r of each warp arrives at block r of the cluster.
void QueueLowering::giveBack(QueueOp queue, Value slot, bool unlessNegative) {
  auto isRead = [](Value ring) {
    return llvm::any_of(ring.getUsers(), llvm::IsaPred<ReadOp>);
  };
  if (llvm::any_of(queue.getRings(), isRead))
    instructions.assemble("bar.warp.sync 0xffffffff;");

  Value cluster = indices.getInt32(roles.getCluster());
  Value arrives = arith::CmpIOp::create(b, arith::CmpIPredicate::ult,
                                        roles.getLane(), cluster);
  if (unlessNegative)
    arrives = arith::AndIOp::create(
        b, arrives,
        arith::CmpIOp::create(b, arith::CmpIPredicate::sge, slot,
                              indices.getInt32(0)));
  Value barrier = getBarrier(queue, Barrier::Free, slot);
  if (roles.getCluster() == 1)
    instructions.assemble("@$1 mbarrier.arrive.shared::cta.b64 _, [$0];",
                          {barrier, arrives});
  else
    instructions.assemble(
        "{\n\t.reg .b32 remote;\n\t"
        "@$1 mapa.shared::cluster.u32 remote, $0, $2;\n\t"
        "@$1 mbarrier.arrive.shared::cluster.b64 _, [remote];\n\t}",
        {barrier, arrives, roles.getLane()});
}

//===----------------------------------------------------------------------===//
// Boxes
//===----------------------------------------------------------------------===//

void QueueLowering::forEachPanel(
    Operation *op, const MemoryLowering::Slot &slot, Scalars origin, Value part,
    function_ref<void(Scalars &, const std::string &)> emit) {
  TensorMapAttr map = getTensorMap(op);
  unsigned axis = slot.type.getSwizzle().getAxis();
  if (axis == 1)
    std::swap(origin[0], origin[1]);
  origin[1] = indices.apply<arith::AddIOp>(origin[1],
                                           indices.scale(part, map.getLines()));
  std::string box = "[$1, " + listOperands(2, origin.size()) + "]";

  int64_t width = map.getPanel() / slot.type.getElementBytes();
  for (int64_t start = 0; start < slot.type.getShape()[axis]; start += width) {
    Value address = memory.getShared(
        slot.ringOffset +
        getPlainOffset(slot.type, Coordinate::along(axis, start)));
    address = indices.advance(
        address, indices.scale(part, map.getLines() * map.getPanel()));
    Scalars operands{
        indices.advance(address,
                        indices.scale(slot.number, slot.type.getSlotBytes())),
        parameters[map],
        indices.apply<arith::AddIOp>(origin[0], indices.getInt32(start))};
    llvm::append_range(operands, ArrayRef(origin).drop_front());
    emit(operands, box);
  }
}

void QueueLowering::copyBox(CopyBoxOp copy, Scalars origin, Value slot) {
  bool isMulticast = copy.getMulticast() && roles.getCluster() > 1;
  size_t axes = origin.size();
  Value barrier =
      getBarrier(copy.getQueue().getDefiningOp<QueueOp>(), Barrier::Full, slot);
  forEachPanel(
      copy, MemoryLowering::Slot::of(copy.getRing(), slot), std::move(origin),
      isMulticast ? roles.getClusterRank() : indices.getInt32(0),
      [&](Scalars &operands, const std::string &box) {
        std::string text = llvm::formatv(
            "cp.async.bulk.tensor.{0}d.shared::cluster.global.mbarrier::"
            "complete_tx::bytes{1} [$0], {2}, [${3}]",
            axes, isMulticast ? ".multicast::cluster" : "", box,
            operands.size());
        operands.push_back(barrier);
        if (isMulticast) {
          text += ", $" + std::to_string(operands.size());
          operands.push_back(arith::ConstantIntOp::create(
              b, (1 << roles.getCluster()) - 1, 16));
        }
        instructions.assemble(text + ";", operands);
      });
}

/// Each warpgroup stores its own rows. Before the one barrier, its leader waits
/// for the last store to be read, which frees the slot for the next.
void QueueLowering::storeBox(StoreBoxOp store, Scalars origin,
                             ArrayRef<Value> values) {
  auto slot = MemoryLowering::Slot::of(
      store.getRing(), advance(stagings[store.getRing()], 2).first);
  memory.write(slot, getLayout(store.getValue().getType()), values,
               /*mayUseMatrices=*/slot.type.getElementBytes() == 2);
  instructions.assemble("fence.proxy.async.shared::cta;");
  finishStores();
  roles.syncWarpgroup();
  roles.inWarpgroupLeader([&] {
    forEachPanel(store, slot, origin, roles.getWarpgroup(),
                 [&](Scalars &operands, const std::string &box) {
                   instructions.assemble(
                       "cp.async.bulk.tensor." + Twine(origin.size()) +
                           "d.global.shared::cta.bulk_group " + box + ", [$0];",
                       operands);
                 });
    instructions.assemble("cp.async.bulk.commit_group;");
  });
}

void QueueLowering::finishStores() {
  // Threads that started no store pass at once.
  if (!stagings.empty())
    instructions.assemble("cp.async.bulk.wait_group.read 0;");
}
