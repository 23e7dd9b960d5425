//===- WarpgroupDots.cpp - Dots as wgmma ----------------------------------===//

#include "WarpgroupDots.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "tilefuse/Target/Device.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

// The fields restate the PTX manual's "Matrix Descriptor Format", and count in
// units of 16 bytes. Groups of eight lines lie a stride apart. Only a
// transposed operand spans panels, which lie a leading offset apart.
Value WarpgroupDots::getDescriptor(const MemoryLowering::Slot &slot,
                                   Coordinate place, bool isTransposed,
                                   Value warpgroup) {
  constexpr int64_t unit = 16, addressMask = 0x3fff;
  SharedType ring = slot.type;
  int64_t panel = ring.getSwizzle().getPanel();
  int64_t lines = ring.getShape()[1 - ring.getSwizzle().getAxis()];
  int64_t leading = isTransposed ? lines * panel / unit : 1;
  uint64_t stride = 8 * panel / unit;
  uint64_t mode = panel == 128 ? 1 : panel == 64 ? 2 : 3;

  Value start = indices.apply<arith::AndIOp>(
      indices.apply<arith::DivUIOp>(indices.getAddress(memory.getShared(0)),
                                    indices.getInt32(unit)),
      indices.getInt32(addressMask));
  if (warpgroup)
    start = indices.apply<arith::AddIOp>(
        start, indices.scale(warpgroup,
                             getPlainOffset(ring, {warpgroupRows, 0}) / unit));
  start = indices.apply<arith::AddIOp>(
      start, indices.scale(slot.number, ring.getSlotBytes() / unit));
  // Left where it is used, so that a loop holds one register and not one for
  // each descriptor.
  Value low = arith::AddIOp::create(
      b, start,
      indices.getInt32((slot.ringOffset + getPlainOffset(ring, place)) / unit +
                       (leading << 16)));
  return arith::OrIOp::create(
      b, arith::ExtUIOp::create(b, b.getI64Type(), low),
      indices.getConstant(int64_t(stride << 32 | mode << 62), b.getI64Type()));
}

Scalars WarpgroupDots::start(StartDotOp dot, ArrayRef<Value> lhs, Value rhsSlot,
                             ArrayRef<Value> addend) {
  auto right = MemoryLowering::Slot::of(dot.getRhs(), rhsSlot);
  right.type = dot.getRhsAsRead();
  bool transposesRight = right.type.getSwizzle().getAxis() == 1;
  auto [depth, columns] = right.type.getShape();
  LayoutAttr layout = getLayout(dot.getType());
  int64_t instructionDepth = 32 / right.type.getElementBytes();
  size_t count = layout.getRegisters().size(), each = columns / 2;

  Scalars operands, held = operandsInFlight.lookup(dot.getAddend());
  auto add = [&](ArrayRef<Value> values) {
    size_t first = count + operands.size();
    llvm::append_range(operands, values);
    return values.size() == 1 ? "$" + std::to_string(first)
                              : listOperands(first, values.size());
  };
  // Gives the left operand's text, and the flag for its order if it has one.
  auto addLeft = [&](int64_t repeat,
                     int64_t k) -> std::pair<std::string, StringRef> {
    if (dot.getLhsSlot()) {
      auto left = MemoryLowering::Slot::of(dot.getLhs(), lhs.front());
      bool transposes = left.type.getSwizzle().getAxis() == 0;
      return {add(getDescriptor(left, {repeat * layout.getSpan().row, k},
                                transposes, roles.getWarpgroup())),
              transposes ? "1, " : "0, "};
    }
    constexpr size_t fragment = 8;
    Scalars words = instructions.pack(lhs.slice(
        (repeat * depth + k) / instructionDepth * fragment, fragment));
    llvm::append_range(held, words);
    return {add(words), ""};
  };

  ArrayAttr bytes = dot.getByteTypesAttr();
  Type sumType = dot.getType().getElementType();
  std::string types =
      right.type.getElementType().isF16() ? "f32.f16.f16" : "f32.bf16.bf16";
  if (bytes)
    types = InstructionEmitter::getByteSuffix(bytes);
  std::string text = "wgmma.fence.sync.aligned;";
  for (int64_t k = 0; k < depth; k += instructionDepth) {
    std::string descriptor =
        add(getDescriptor(right, {k, 0}, transposesRight, Value()));
    for (int64_t repeat = 0; repeat < layout.getRepeat().row; ++repeat) {
      auto [left, leftFlag] = addLeft(repeat, k);
      text += llvm::formatv(
          "\n\twgmma.mma_async.sync.aligned.m64n{0}k{1}.{2} {3}, {4}, {5}, {6}",
          columns, instructionDepth, types, listOperands(repeat * each, each),
          left, descriptor, int(k > 0 || !addend.empty()));
      // Only floats have signs to flip, and only 16-bit ones can be transposed.
      if (sumType.isF32())
        text += ", 1, 1";
      if (!bytes)
        text += llvm::formatv(", {0}{1}", leftFlag, int(transposesRight));
      text += ";";
    }
  }
  operandsInFlight[dot] = std::move(held);
  return instructions.assembleUpdate(text +
                                         "\n\twgmma.commit_group.sync.aligned;",
                                     count, addend, operands, sumType);
}

Scalars WarpgroupDots::await(AwaitDotsOp wait, ArrayRef<Value> sums) {
  Scalars held;
  for (Value tile : wait.getSums())
    llvm::append_range(held, operandsInFlight.lookup(tile));
  return instructions.assembleUpdate("wgmma.wait_group.sync.aligned " +
                                         Twine(wait.getPending()) + ";",
                                     sums.size(), sums, held);
}
