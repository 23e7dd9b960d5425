//===- MemoryLowering.cpp - Tile accesses, for one thread -----------------===//
//
// An element's place is the thread's part plus the register's, and only the
// first is computed at run time. In global memory the register's part mostly
// ends in the instruction's constant. In shared memory it does too, but for the
// few bits that the swizzle XORs, so a thread needs one pointer for each value
// of those.
//
//===----------------------------------------------------------------------===//

#include "MemoryLowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tilefuse/Target/Device.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

/// How many consecutive registers one global access can move.
static int64_t getVectorWidth(const MemoryLowering::Access &access,
                              Type element) {
  unsigned axis = access.layout.getRun(0) > 1 ? 0 : 1;
  return access.map.getVectorWidth(
      axis, std::min(access.layout.getRun(axis),
                     vectorBytes / getElementBytes(element)));
}

Expr MemoryLowering::getThreadCoordinate(ArrayRef<Coordinate> steps,
                                         unsigned axis) const {
  Expr coordinate = 0;
  for (size_t first = 0, end = 0; first < steps.size(); first = end) {
    // Bits whose steps keep doubling form one field.
    for (end = first + 1;
         end < steps.size() && steps[end][axis] == 2 * steps[end - 1][axis];)
      ++end;
    Expr field =
        mod(floorDiv(thread, int64_t(1) << first), int64_t(1) << (end - first));
    coordinate = coordinate + field * steps[first][axis];
  }
  return coordinate;
}

IndexMap MemoryLowering::evaluate(const Access &access,
                                  Coordinate place) const {
  SmallVector<Coordinate> steps;
  if (access.layout)
    steps = access.layout.getThreadSteps();
  Index point{getThreadCoordinate(steps, 0) + place.row,
              getThreadCoordinate(steps, 1) + place.column};
  llvm::append_range(point, access.scalars);
  return access.map.compose(point, {});
}

Conditions MemoryLowering::getOwnership(LayoutAttr layout) const {
  Conditions conditions;
  for (auto [bit, step] : llvm::enumerate(layout.getThreadSteps()))
    if (step == Coordinate())
      conditions.push_back(0 - mod(floorDiv(thread, int64_t(1) << bit), 2));
  return conditions;
}

void MemoryLowering::forOwners(LayoutAttr layout, function_ref<void()> emit) {
  Value isOwner = indices.emitConditions(getOwnership(layout));
  if (!isOwner)
    return emit();
  auto branch = scf::IfOp::create(builder, isOwner);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  emit();
}

Address MemoryLowering::getGlobalAddress(Value buffer, const Expr &offset,
                                         Type element) {
  Value pointer = indices.emitPointer(buffer, offset, getElementBytes(element));
  int64_t bytes = offset.getOffset() * getElementBytes(element);
  if (llvm::isInt<32>(bytes))
    return {pointer, int32_t(bytes)};
  return {indices.advance(pointer,
                          indices.getConstant(bytes, builder.getI64Type()))};
}

Address MemoryLowering::getSharedAddress(const Slot &slot,
                                         ArrayRef<Coordinate> threadSteps,
                                         Coordinate place) {
  SwizzleBits bits = SwizzleBits::of(slot.type.getSwizzle());
  Value offset = indices.emit(
      getPlainOffset(slot.type, getThreadCoordinate(threadSteps, 0),
                     getThreadCoordinate(threadSteps, 1)),
      builder.getI32Type());
  Value twist = indices.apply<arith::AndIOp>(
      indices.apply<arith::ShRUIOp>(offset, indices.getInt32(bits.shift)),
      indices.getInt32(bits.mask));
  int64_t own = bits.apply(getPlainOffset(slot.type, place));
  offset =
      indices.apply<arith::XOrIOp>(indices.apply<arith::XOrIOp>(offset, twist),
                                   indices.getInt32(own & bits.mask));
  Value pointer = indices.advance(sharedBase, offset);
  if (slot.number)
    pointer = indices.advance(
        pointer, indices.scale(slot.number, slot.type.getSlotBytes()));
  return {pointer, int32_t(slot.ringOffset + (own & ~bits.mask))};
}

Scalars MemoryLowering::computeIndex(const Access &access, Type element) {
  Scalars values;
  for (Coordinate place : access.layout ? access.layout.getRegisters()
                                        : SmallVector<Coordinate>(1)) {
    IndexMap own = evaluate(access, place);
    Value value = element.isInteger(1) ? indices.emitConditions(own.conditions)
                                       : indices.emit(own.value, element);
    values.push_back(value ? value
                           : arith::ConstantIntOp::create(builder, 1, 1));
  }
  return values;
}

Scalars MemoryLowering::load(const Access &access, Value buffer, Type element,
                             bool staysPut) {
  int64_t width = getVectorWidth(access, element);
  SmallVector<Coordinate> places = access.layout.getRegisters();
  // A broadcast reads one address for many registers.
  std::map<std::pair<Expr, const void *>, Scalars> loaded;
  Scalars values;
  for (size_t first = 0; first < places.size(); first += width) {
    IndexMap own = evaluate(access, places[first]);
    Value predicate = indices.emitConditions(own.conditions);
    Scalars &vector = loaded[{own.value, predicate.getImpl()}];
    if (vector.empty())
      vector =
          instructions.loadGlobal(getGlobalAddress(buffer, own.value, element),
                                  element, width, predicate, staysPut);
    llvm::append_range(values, vector);
  }
  return values;
}

Scalars MemoryLowering::gather(const Access &access, const IndexMap &steps,
                               ArrayRef<Value> choices, Value buffer,
                               Type element) {
  Expr stride = steps.getStride(0);
  auto keepsVectors = [&](int64_t width) {
    for (size_t first = 0; first < choices.size(); first += width)
      if (!llvm::all_equal(choices.slice(first, width)))
        return false;
    return stride.isMultipleOf(width);
  };
  int64_t width = getVectorWidth(access, element);
  while (width > 1 && !keepsVectors(width))
    width /= 2;

  Type wide = builder.getI64Type();
  SmallVector<Coordinate> places = access.layout.getRegisters();
  std::map<std::tuple<Expr, const void *, const void *>, Scalars> loaded;
  Scalars values;
  for (size_t first = 0; first < places.size(); first += width) {
    IndexMap own = evaluate(access, places[first]);
    Value predicate = indices.emitConditions(own.conditions);
    Scalars &vector =
        loaded[{own.value, predicate.getImpl(), choices[first].getImpl()}];
    if (vector.empty()) {
      Value choice = indices.convert(choices[first], wide);
      Value isInside =
          arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, choice,
                                indices.emit(steps.extents.front(), wide));
      if (predicate)
        isInside = arith::AndIOp::create(builder, isInside, predicate);
      Address from = getGlobalAddress(buffer, own.value, element);
      from.pointer = indices.advance(
          from.pointer,
          indices.apply<arith::MulIOp>(
              choice, indices.emit(stride * getElementBytes(element), wide)));
      vector = instructions.loadGlobal(from, element, width, isInside);
    }
    llvm::append_range(values, vector);
  }
  return values;
}

void MemoryLowering::store(const Access &access, Value buffer,
                           ArrayRef<Value> values) {
  Type element = values.front().getType();
  int64_t width = getVectorWidth(access, element);
  SmallVector<Coordinate> places = access.layout.getRegisters();
  for (size_t first = 0; first < places.size(); first += width) {
    IndexMap own = evaluate(access, places[first]);
    if (isNeverTrue(own.conditions))
      continue;
    llvm::append_range(own.conditions, getOwnership(access.layout));
    Value predicate = indices.emitConditions(own.conditions);
    instructions.storeGlobal(getGlobalAddress(buffer, own.value, element),
                             values.slice(first, width), predicate);
  }
}

void MemoryLowering::copy(const Access &access, Value buffer, const Slot &slot,
                          Value enabled) {
  Type element = slot.type.getElementType();
  SmallVector<SharedAccess> writes =
      planSharedAccesses(access.layout, slot.type, /*mayUseMatrices=*/false);
  int64_t width = std::min<int64_t>(writes.front().registerCount,
                                    getVectorWidth(access, element));
  int64_t bytes = width * getElementBytes(element);
  SmallVector<Coordinate> places = access.layout.getRegisters();

  forOwners(access.layout, [&] {
    SmallVector<std::pair<Address, Scalars>> inRegisters;
    for (size_t first = 0; first < places.size(); first += width) {
      IndexMap own = evaluate(access, places[first]);
      Value predicate = indices.emitConditions(own.conditions);
      if (enabled)
        predicate = predicate ? indices.apply<arith::AndIOp>(predicate, enabled)
                              : enabled;
      Address from = getGlobalAddress(buffer, own.value, element);
      Address to =
          getSharedAddress(slot, writes.front().threadSteps, places[first]);
      if (bytes < leastAsyncBytes) {
        inRegisters.emplace_back(
            to, instructions.loadGlobal(from, element, width, predicate));
        continue;
      }
      Value whole = indices.getInt32(bytes), none = indices.getInt32(0);
      instructions.copyAsync(
          to, from, bytes,
          predicate ? indices.apply<arith::SelectOp>(predicate, whole, none)
                    : Value());
    }
    for (auto &[to, values] : inRegisters)
      instructions.storeShared(to, values);
  });
}

Scalars MemoryLowering::read(const Slot &slot, LayoutAttr layout,
                             Coordinate origin) {
  Type element = slot.type.getElementType();
  Scalars values;
  for (const SharedAccess &access :
       planSharedAccesses(layout, slot.type, /*mayUseMatrices=*/true, origin)) {
    Address from = getSharedAddress(slot, access.threadSteps, access.origin);
    llvm::append_range(
        values,
        access.matrices == 0
            ? instructions.loadShared(from, element, access.registerCount)
            : instructions.loadMatrices(from, element, access.matrices,
                                        access.isTransposed));
  }
  return values;
}

Scalars MemoryLowering::readRepeated(const Slot &slot, LayoutAttr layout,
                                     Coordinate origin) {
  unsigned axis = slot.type.getSwizzle().getAxis();
  int64_t isLine = slot.type.getShape()[axis] > 1 ? 1 : 0;
  auto project = [&](Coordinate place) {
    return Coordinate::along(axis, isLine * place[axis]);
  };
  SmallVector<Coordinate> steps =
      llvm::map_to_vector(layout.getThreadSteps(), project);
  int64_t width =
      std::min(layout.getRun(axis),
               slot.type.getSwizzle().getUnit() / slot.type.getElementBytes());
  SmallVector<Coordinate> places = layout.getRegisters();
  std::map<Coordinate, Scalars> loaded;
  Scalars values;
  for (size_t first = 0; first < places.size(); first += width) {
    Coordinate place = project(places[first] + origin);
    Scalars &vector = loaded[place];
    if (vector.empty())
      vector = instructions.loadShared(getSharedAddress(slot, steps, place),
                                       slot.type.getElementType(), width);
    llvm::append_range(values, vector);
  }
  return values;
}

Scalars MemoryLowering::readStretched(const Slot &slot, LayoutAttr layout,
                                      Coordinate origin, Coordinate stretch) {
  unsigned axis = slot.type.getSwizzle().getAxis();
  std::map<Coordinate, Value> loaded;
  for (const SharedAccess &access :
       planStretchedReads(layout, slot.type, stretch, origin)) {
    Scalars vector = instructions.loadShared(
        getSharedAddress(slot, access.threadSteps, access.origin),
        slot.type.getElementType(), access.registerCount);
    for (auto [index, value] : llvm::enumerate(vector))
      loaded[access.origin + Coordinate::along(axis, int64_t(index))] = value;
  }
  Scalars values;
  for (Coordinate place : layout.getRegisters())
    values.push_back(loaded[{(place + origin).row / stretch.row,
                             (place + origin).column / stretch.column}]);
  return values;
}

void MemoryLowering::write(const Slot &slot, LayoutAttr layout,
                           ArrayRef<Value> values, bool mayUseMatrices) {
  forOwners(layout, [&] {
    for (const SharedAccess &access :
         planSharedAccesses(layout, slot.type, mayUseMatrices)) {
      Address to = getSharedAddress(slot, access.threadSteps, access.origin);
      ArrayRef<Value> part =
          values.slice(access.firstRegister, access.registerCount);
      if (access.matrices == 0)
        instructions.storeShared(to, part);
      else
        instructions.storeMatrices(to, part, access.isTransposed);
    }
  });
}
