//===- Operands.cpp - From global memory to the tensor cores --------------===//

#include "Operands.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

using graph::FormulaNode;

StagedOperand::StagedOperand(KernelBuilder &builder,
                             const graph::Formula &formula, unsigned variable,
                             Coordinate shape, int64_t stages, bool isQueued,
                             ArrayRef<unsigned> axes)
    : b(builder), formula(formula) {
  for (auto [number, node] : llvm::enumerate(formula.nodes)) {
    if (!graph::isStaged(node, variable))
      continue;
    Coordinate stretch{1, 1};
    if (!axes.empty())
      stretch = {std::gcd(shape.row, graph::getRunOfRepeats(node, axes[0])),
                 std::gcd(shape.column, graph::getRunOfRepeats(node, axes[1]))};
    stretches[number] = stretch;
    rings[number] = b.createRing(
        stages, {shape.row / stretch.row, shape.column / stretch.column},
        node.type, isQueued);
  }
}

void StagedOperand::place(TileFrame whole, const Expr &condition) {
  frame = std::move(whole);
  inside = condition;
  addCondition(frame.bounds, inside);
}

void StagedOperand::copy(TileFrame whole, const Expr &condition) {
  place(std::move(whole), condition);
  for (auto [number, ring] : rings) {
    IndexMap map = frame.place(formula.nodes[number].map);
    if (Coordinate stretch = stretches[number]; stretch != Coordinate{1, 1}) {
      Coordinate shape = cast<SharedType>(ring.getType()).getShape();
      map = map.compose({Expr::variable(0, shape.row) * stretch.row,
                         Expr::variable(1, shape.column) * stretch.column},
                        {});
    }
    b.createCopy(b.getBuffer(formula.nodes[number].source), map, ring);
  }
}

Value StagedOperand::loadOnce(unsigned number, const TileFrame &part) {
  const FormulaNode &node = formula.nodes[number];
  IndexMap map = part.placeLoosely(node.map);
  for (auto &[knownNumber, knownMap, tile] : loaded)
    if (knownNumber == number && knownMap == map)
      return tile;
  OpBuilder::InsertionGuard guard(b);
  if (auto loop = dyn_cast<scf::ForOp>(b.getInsertionBlock()->getParentOp()))
    b.setInsertionPoint(loop);
  Value tile = b.createLoad(part.shape, b.getBuffer(node.source), map);
  loaded.emplace_back(number, map, tile);
  return tile;
}

SmallVector<Value> StagedOperand::read(Coordinate origin, Coordinate shape,
                                       Value slot) {
  TileFrame part = frame.getPart(origin, shape);
  Type element = formula.nodes[formula.roots.front()].type;
  FormulaEmitter emitter(b, formula, part, /*isCoarse=*/!element.isF32());
  for (auto [number, node] : llvm::enumerate(formula.nodes)) {
    if (Value ring = rings.lookup(number))
      emitter.define(
          number, b.createRead(ring, origin, shape, slot, stretches[number]));
    else if (node.kind == FormulaNode::Kind::Load)
      emitter.define(number, loadOnce(number, part));
  }

  // A copy pads with zeros, but a prologue makes anything of them.
  SmallVector<Value> tiles = emitter.getRoots();
  Conditions isInside =
      TileFrame{frame.shape, {}, {inside}}.getPart(origin, shape).bounds;
  for (auto [root, tile] : llvm::zip_equal(formula.roots, tiles))
    if (!rings.contains(root))
      tile = b.createMasked(tile, isInside, b.getZeroAttr(element));
  return tiles;
}

Value StagedOperand::readRoot(size_t index, Coordinate origin,
                              Coordinate shape) {
  if (Value ring = rings.lookup(formula.roots[index]))
    return b.createRead(ring, origin, shape);
  return read(origin, shape)[index];
}

SmallVector<Value>
StagedOperand::listRings(ArrayRef<const StagedOperand *> operands) {
  SmallVector<Value> all;
  for (const StagedOperand *operand : operands)
    llvm::append_range(all, llvm::make_second_range(operand->rings));
  return all;
}

void StagedOperand::wait(KernelBuilder &builder,
                         ArrayRef<const StagedOperand *> operands) {
  if (SmallVector<Value> all = listRings(operands); !all.empty()) {
    CommitOp::create(builder);
    WaitOp::create(builder, all, 0);
  }
}

void StagedOperand::release(KernelBuilder &builder,
                            ArrayRef<const StagedOperand *> operands) {
  if (SmallVector<Value> all = listRings(operands); !all.empty())
    ReleaseOp::create(builder, all);
}

Multiplier::Parts Multiplier::getParts(Value tile) {
  if (!format.type.isF32())
    return {tile, {}};
  Parts &known = parts[tile];
  if (known.high)
    return known;
  if (!format.isSplit())
    return known = {RoundToTF32Op::create(b, tile), {}};

  // Truncating, unlike rounding, cannot overflow.
  constexpr int32_t tf32Bits = ~0x1fff;
  Coordinate shape = getTileShape(tile.getType());
  Value bits =
      arith::BitcastOp::create(b, b.getTileType(shape, b.getI32Type()), tile);
  bits = arith::AndIOp::create(
      b, bits, b.createSplat(shape, b.getI32IntegerAttr(tf32Bits)));
  Value high = arith::BitcastOp::create(b, tile.getType(), bits);
  return known = {high, RoundToTF32Op::create(
                            b, arith::SubFOp::create(b, tile, high))};
}

Value Multiplier::dot(Value lhs, Value rhs, Value addend) {
  return DotOp::create(b, lhs, rhs, addend, ArrayRef(warps),
                       isPaired && format.type.isF32(), format.getByteTypes());
}

Value Multiplier::multiply(Value lhs, Value rhs, Value sums,
                           Value *correction) {
  Parts left = getParts(lhs), right = getParts(rhs);
  if (!format.isSplit() && !format.isFP8())
    return dot(left.high, right.high, sums);

  // Tensor cores truncate, so the main products are summed outside them. The
  // corrections are too small for their truncation to show.
  Value zeros = b.createZeros(getTileShape(sums.getType()), b.getF32Type());
  if (format.isFP8())
    return arith::AddFOp::create(b, sums, dot(lhs, rhs, zeros));
  Value small =
      dot(left.high, right.low,
          dot(left.low, right.high, correction ? *correction : zeros));
  Value addend = zeros;
  if (correction) {
    *correction = small;
  } else {
    // An infinite operand makes its correction NaN. Any number will do instead.
    Value lowest =
        b.createSplat(getTileShape(sums.getType()),
                      b.getF32FloatAttr(std::numeric_limits<float>::lowest()));
    addend = arith::MaxNumFOp::create(b, small, lowest);
  }
  return arith::AddFOp::create(b, sums, dot(left.high, right.high, addend));
}

void tilefuse::addWeightedValues(KernelBuilder &b,
                                 const graph::FusedRegion &region,
                                 const graph::Schedule &schedule, Value weights,
                                 StagedOperand &values, size_t root,
                                 MutableArrayRef<Value> sums) {
  Multiplier multiplier(b, region.getFormat(), schedule, /*isPaired=*/true);
  int64_t slice = region.getFormat().getDepth(),
          piece = schedule.getValueColumns();
  for (int64_t key = 0; key < schedule.depth; key += slice) {
    Value left = b.createExtract(weights, {0, key}, {schedule.rows, slice});
    for (auto [part, sum] : llvm::enumerate(sums))
      sum = multiplier.multiply(
          left,
          values.readRoot(root, {key, int64_t(part) * piece}, {slice, piece}),
          sum);
  }
}
