//===- Verify.cpp - The rules of the tile dialect -------------------------===//

#include "mlir/IR/TypeUtilities.h"
#include "tilefuse/Dialect/Tile/IR/Layouts.h"
#include "tilefuse/Index/Syntax.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

using EmitError = function_ref<InFlightDiagnostic()>;

static std::string format(Coordinate shape) {
  return formatShape({shape.row, shape.column});
}

//===----------------------------------------------------------------------===//
// Attributes and types
//===----------------------------------------------------------------------===//

LogicalResult LayoutAttr::verify(EmitError emitError,
                                 ArrayRef<Coordinate> registerSteps,
                                 ArrayRef<Coordinate> laneSteps,
                                 ArrayRef<Coordinate> warpSteps,
                                 Coordinate repeat) {
  if (laneSteps.size() != 5)
    return emitError() << "a lane has 5 bits, not " << laneSteps.size();
  if (repeat.row < 1 || repeat.column < 1 ||
      llvm::is_contained(registerSteps, Coordinate()))
    return emitError() << "repeats and register steps must not be zero";
  Coordinate seen;
  for (Coordinate step :
       llvm::concat<const Coordinate>(registerSteps, laneSteps, warpSteps)) {
    if (llvm::popcount(uint64_t(step.row)) +
                llvm::popcount(uint64_t(step.column)) >
            1 ||
        (step.row & seen.row) != 0 || (step.column & seen.column) != 0)
      return emitError() << "step " << format(step) << " is not one new bit";
    seen = seen + step;
  }
  if (!llvm::isPowerOf2_64(seen.row + 1) ||
      !llvm::isPowerOf2_64(seen.column + 1))
    return emitError() << "the steps leave gaps";
  return success();
}

LogicalResult LayoutAttr::verifyEncoding(ArrayRef<int64_t> shape, Type,
                                         EmitError emitError) const {
  Coordinate covered{getSpan().row * getRepeat().row,
                     getSpan().column * getRepeat().column};
  if (shape != ArrayRef<int64_t>{covered.row, covered.column})
    return emitError() << "the layout covers " << format(covered) << ", not ["
                       << shape << "]";
  return success();
}

LogicalResult SwizzleAttr::verify(EmitError emitError, unsigned axis,
                                  int64_t panel, int64_t unit, int64_t shift) {
  if (axis > 1 || !llvm::isPowerOf2_64(panel) || !llvm::isPowerOf2_64(unit) ||
      unit > panel || panel > 128 || shift < 0 || shift > 8)
    return emitError() << "a swizzle has an axis of 0 or 1, powers of two with "
                          "unit <= panel <= 128, and a shift from 0 to 8";
  return success();
}

LogicalResult SharedType::verify(EmitError emitError, int64_t slots,
                                 Coordinate shape, Type elementType,
                                 SwizzleAttr swizzle) {
  if (slots < 1 || shape.row < 1 || shape.column < 1 ||
      !elementType.isIntOrFloat())
    return emitError() << "a ring holds at least one integer or float";
  if (!swizzle)
    return success();
  int64_t bytes = tilefuse::getElementBytes(elementType);
  int64_t panel = swizzle.getPanel(), lines = shape[1 - swizzle.getAxis()];
  if (swizzle.getUnit() < bytes ||
      shape[swizzle.getAxis()] * bytes % panel != 0)
    return emitError() << "panels of " << panel << " bytes do not divide "
                       << format(shape);
  // Otherwise a panel's own offset would disturb the bits that are XORed.
  int64_t period = (128 << swizzle.getShift()) * (panel / swizzle.getUnit());
  if (panel != swizzle.getUnit() && lines * panel % period != 0)
    return emitError() << "a panel of " << lines * panel
                       << " bytes is not a multiple of the swizzle's period, "
                       << period;
  return success();
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

static LogicalResult verifyMap(Operation *op, MapAttr attribute,
                               ValueRange indices, Coordinate shape) {
  const Shape &extents = attribute.getValue().extents;
  if (extents.size() != 2 + indices.size())
    return op->emitOpError("needs a map of ")
           << 2 + indices.size() << " variables, not " << extents.size();
  if (extents[0] != shape.row || extents[1] != shape.column)
    return op->emitOpError("has a map over ")
           << formatShape(ArrayRef(extents).take_front(2)) << " for a tile of "
           << format(shape);
  return success();
}

static LogicalResult verifySameElements(Operation *op, Type from, Type to) {
  if (from != to)
    return op->emitOpError("cannot turn ") << from << " into " << to;
  return success();
}

static LogicalResult verifyPart(Operation *op, ArrayRef<int64_t> origin,
                                Coordinate part, Coordinate whole) {
  bool fits = origin.size() == 2;
  for (unsigned axis = 0; fits && axis < 2; ++axis)
    fits = origin[axis] >= 0 && origin[axis] % part[axis] == 0 &&
           origin[axis] + part[axis] <= whole[axis];
  if (!fits)
    return op->emitOpError("cannot take an aligned ")
           << format(part) << " at [" << origin << "] from " << format(whole);
  return success();
}

LogicalResult KernelOp::verifyRegions() {
  if (!llvm::isPowerOf2_64(getWarps()) || getWarps() > 32)
    return emitOpError("has 1, 2, 4, 8, 16 or 32 warps, not ") << getWarps();
  if (getCluster() != 1 && getCluster() != 2 && getCluster() != 4)
    return emitOpError("has clusters of 1, 2 or 4 blocks, not ")
           << getCluster();
  if (!llvm::all_of(getBody()->getArgumentTypes(), llvm::IsaPred<BufferType>))
    return emitOpError("takes only buffers");

  std::set<std::string> used;
  WalkResult walked = walk([&](Operation *op) -> WalkResult {
    // The host describes a box's tensor, so its symbols stay there.
    if (auto map = op->getAttrOfType<MapAttr>("map");
        map && !isa<CopyBoxOp, StoreBoxOp>(op)) {
      map.getValue().value.collectSymbols(used);
      for (const Expr &condition : map.getValue().conditions)
        condition.collectSymbols(used);
    }
    if (auto gather = dyn_cast<GatherOp>(op)) {
      const IndexMap &steps = gather.getSteps().getValue();
      steps.value.collectSymbols(used);
      steps.extents.front().collectSymbols(used);
    }
    for (Type type : op->getResultTypes())
      if (LayoutAttr layout = isTile(type) ? getLayout(type) : nullptr)
        if (uint64_t(1) << layout.getWarpSteps().size() != getWarps())
          return op->emitOpError("has a layout for ")
                 << (1 << layout.getWarpSteps().size())
                 << " warps in a kernel of " << getWarps();
    return WalkResult::advance();
  });
  for (StringRef symbol : getSymbols().getAsValueRange<StringAttr>())
    used.erase(symbol.str());
  if (!used.empty())
    return emitOpError("does not list the symbol '") << *used.begin() << "'";
  return failure(walked.wasInterrupted());
}

LogicalResult IndexOp::verify() {
  if (!getElementTypeOrSelf(getType()).isSignlessInteger())
    return emitOpError("gives integers, not ") << getType();
  return verifyMap(*this, getMap(), getIndices(),
                   isTile(getType()) ? getTileShape(getType())
                                     : Coordinate{1, 1});
}

LogicalResult LoadOp::verify() {
  return success(succeeded(verifySameElements(
                     *this, getBuffer().getType().getElementType(),
                     getType().getElementType())) &&
                 succeeded(verifyMap(*this, getMap(), getIndices(),
                                     getTileShape(getType()))));
}

LogicalResult GatherOp::verify() {
  if (getSteps().getValue().extents.size() != 1)
    return emitOpError("needs steps over one variable");
  if (getLayout(getType()) != getLayout(getChoices().getType()))
    return emitOpError("must have the layout of its choices");
  return success(succeeded(verifySameElements(
                     *this, getBuffer().getType().getElementType(),
                     getType().getElementType())) &&
                 succeeded(verifyMap(*this, getMap(), getIndices(),
                                     getTileShape(getType()))));
}

LogicalResult StoreOp::verify() {
  RankedTensorType tile = getValue().getType();
  return success(
      succeeded(verifySameElements(*this, tile.getElementType(),
                                   getBuffer().getType().getElementType())) &&
      succeeded(verifyMap(*this, getMap(), getIndices(), getTileShape(tile))));
}

LogicalResult CopyOp::verify() {
  SharedType ring = getRing().getType();
  Coordinate shape = ring.getShape();
  if (getLayoutAttr() &&
      failed(getLayoutAttr().verifyEncoding({shape.row, shape.column}, {},
                                            [&] { return emitOpError(); })))
    return failure();
  return success(succeeded(verifySameElements(
                     *this, getBuffer().getType().getElementType(),
                     ring.getElementType())) &&
                 succeeded(verifyMap(*this, getMap(), getIndices(), shape)));
}

Coordinate ReadOp::getStretchFactors() {
  ArrayRef<int64_t> factors = getStretch().value_or(ArrayRef<int64_t>());
  return factors.size() == 2 ? Coordinate{factors[0], factors[1]}
                             : Coordinate{1, 1};
}

Coordinate ReadOp::getSourceShape() {
  if (getStretch())
    return getTileShape(getType());
  Coordinate slot = getRingAsRead().getShape(), own = getTileShape(getType());
  return {slot.row == 1 ? 1 : own.row, slot.column == 1 ? 1 : own.column};
}

LogicalResult ReadOp::verify() {
  SharedType ring = getRingAsRead();
  constexpr int64_t mostStretch = 1 << 16;
  Coordinate stretch = getStretchFactors();
  if ((getStretch() && getStretchAttr().size() != 2) ||
      !llvm::isPowerOf2_64(stretch.row) ||
      !llvm::isPowerOf2_64(stretch.column) ||
      uint64_t(stretch.row | stretch.column) > mostStretch)
    return emitOpError("needs a stretch of two powers of two, up to ")
           << mostStretch;
  Coordinate whole{ring.getShape().row * stretch.row,
                   ring.getShape().column * stretch.column};
  return success(
      succeeded(verifySameElements(*this, ring.getElementType(),
                                   getType().getElementType())) &&
      succeeded(verifyPart(*this, getOrigin(), getSourceShape(), whole)));
}

LogicalResult WriteOp::verify() {
  SharedType ring = getRing().getType();
  RankedTensorType tile = getValue().getType();
  if (getTileShape(tile) != ring.getShape())
    return emitOpError("writes ")
           << format(getTileShape(tile)) << " to a slot of "
           << format(ring.getShape());
  return verifySameElements(*this, tile.getElementType(),
                            ring.getElementType());
}

LogicalResult SwapOp::verify() {
  uint64_t columns = getTileShape(getType()).column;
  if (getDistance() - 1 >= columns || columns % (2 * getDistance()) != 0)
    return emitOpError("needs columns that are a multiple of twice ")
           << int64_t(getDistance()) << ", not " << columns;
  LayoutAttr layout = getLayout(getType());
  Coordinate step{0, int64_t(getDistance())};
  if (layout && step.column % layout.getSpan().column != 0 &&
      !llvm::is_contained(layout.getRegisterSteps(), step) &&
      !llvm::is_contained(layout.getLaneSteps(), step))
    return emitOpError("needs a layout that keeps partners within a warp");
  return success();
}

LogicalResult ExtractOp::verify() {
  RankedTensorType whole = getOperand().getType();
  Coordinate part = getTileShape(getType());
  if (failed(verifySameElements(*this, whole.getElementType(),
                                getType().getElementType())) ||
      failed(verifyPart(*this, getOrigin(), part, getTileShape(whole))))
    return failure();
  LayoutAttr layout = getLayout(whole);
  LayoutAttr own = getLayout(getType());
  if (layout && own ? layout.getThreadSteps() != own.getThreadSteps()
                    : layout != own)
    return emitOpError("must keep its operand's layout");
  return success();
}

/// Checks that `narrow` is the column that belongs to `wide`.
static LogicalResult verifyColumn(Operation *op, RankedTensorType wide,
                                  RankedTensorType narrow, ColumnOwner owner) {
  LayoutAttr layout =
      getLayout(wide) ? getColumnLayout(getLayout(wide), owner) : nullptr;
  auto expected = RankedTensorType::get(
      {wide.getDimSize(0), layout ? layout.getSpan().column : 1},
      wide.getElementType(), layout);
  if (narrow != expected)
    return op->emitOpError("needs the column ")
           << expected << ", not " << narrow;
  return success();
}

LogicalResult ReduceOp::verify() {
  Type element = getType().getElementType();
  if (!element.isF32() && !element.isInteger(32) && !element.isInteger(64))
    return emitOpError("combines f32, i32 or i64, not ") << element;
  RankedTensorType wide = getOperand().getType();
  LayoutAttr own = getLayout(getType());
  if (!getLayout(wide) && !own && getType().getDimSize(0) == wide.getDimSize(0))
    return verifySameElements(*this, wide.getElementType(), element);
  bool keepsLanes =
      own && llvm::any_of(own.getLaneSteps(),
                          [](Coordinate step) { return step.column != 0; });
  return verifyColumn(*this, wide, getType(),
                      keepsLanes ? ColumnOwner::Thread : ColumnOwner::Warp);
}

LogicalResult BroadcastOp::verify() {
  return verifyColumn(*this, getType(), getOperand().getType(),
                      ColumnOwner::Block);
}

LogicalResult tile::verifyByteDot(Operation *dot, ArrayAttr byteTypes, Type lhs,
                                  Type rhs) {
  Type sums = getElementTypeOrSelf(dot->getResult(0));
  auto suitsSums = [&](Type type) {
    return sums.isF32() ? isa<Float8E4M3FNType, Float8E5M2Type>(type)
                        : sums.isInteger(32) && type.isInteger(8);
  };
  if (!lhs.isInteger(8) || lhs != rhs || byteTypes.size() != 2 ||
      !llvm::all_of(byteTypes.getAsValueRange<TypeAttr>(), suitsSums))
    return dot->emitOpError("needs bytes of two integer types with i32 sums, "
                            "or of two FP8 types with f32 sums");
  return success();
}

LogicalResult DotOp::verify() {
  RankedTensorType lhs = getLhs().getType(), rhs = getRhs().getType();
  Type element = lhs.getElementType();
  if (ArrayAttr types = getByteTypesAttr()) {
    if (failed(verifyByteDot(*this, types, element, rhs.getElementType())))
      return failure();
  } else if (element != rhs.getElementType() ||
             !getType().getElementType().isF32() ||
             !isa<Float16Type, BFloat16Type, Float32Type>(element)) {
    return emitOpError(
        "needs operands of one of f16, bf16 and f32, and f32 sums");
  }
  Coordinate left = getTileShape(lhs), right = getTileShape(rhs);
  if (left.column != right.row ||
      getTileShape(getType()) != Coordinate{left.row, right.column})
    return emitOpError("cannot multiply ")
           << format(left) << " by " << format(right) << " into "
           << format(getTileShape(getType()));
  if (getWarps().size() != 2 || !llvm::isPowerOf2_64(getWarps()[0]) ||
      !llvm::isPowerOf2_64(getWarps()[1]))
    return emitOpError("needs two warp counts that are powers of two");

  DotLayouts needed = getDotLayouts(*this);
  if (!needed.lhs || !needed.rhs)
    return emitOpError("has warps whose shares are not whole instructions");
  for (auto [type, layout] :
       {std::pair(lhs, needed.lhs), std::pair(rhs, needed.rhs),
        std::pair(getType(), needed.sums)})
    if (getLayout(type) && getLayout(type) != layout)
      return emitOpError("needs the layout ") << layout << " for " << type;
  return success();
}
