//===- FormulaEmitter.cpp - A formula, on whole tiles ---------------------===//
//
// A 16-bit float stays as it was loaded until arithmetic widens it to f32, and
// then stays f32. But a step, such as a comparison or a floor, turns the least
// error into a whole unit, so what feeds one is computed as the graph spells
// it: rounded after each op, with exact division and no fused multiply-add.
//
//===----------------------------------------------------------------------===//

#include "FormulaEmitter.h"

#include "PointwiseOps.h"

using namespace mlir;
using namespace tilefuse;

using arith::FastMathFlags;
using graph::Formula;
using graph::FormulaNode;
using graph::Predicate;
using Kind = FormulaNode::Kind;

static bool isStep(const Formula &formula, const FormulaNode &node) {
  if (node.kind != Kind::Apply)
    return false;
  if (isa<graph::CastOp>(node.op))
    return !isa<FloatType>(node.type) || graph::isByteType(node.type);
  auto compare = dyn_cast<graph::CompareOp>(node.op);
  if (!compare)
    return isa<graph::FloorOp, graph::CeilOp, graph::RoundOp, graph::RemOp,
               graph::BitsOp>(node.op);
  if (compare.getPredicate() == Predicate::Eq ||
      compare.getPredicate() == Predicate::Ne)
    return node.operands[0] != node.operands[1];
  // Activations test the sign, where they are continuous.
  return llvm::none_of(node.operands, [&](unsigned operand) {
    auto constant =
        dyn_cast_or_null<FloatAttr>(formula.nodes[operand].constant);
    return constant && constant.getValue().isZero();
  });
}

static std::vector<bool> findNodesBeforeSteps(const Formula &formula) {
  std::vector<bool> feedsStep(formula.nodes.size());
  for (size_t number = formula.nodes.size(); number-- > 0;) {
    const FormulaNode &node = formula.nodes[number];
    if (feedsStep[number] || isStep(formula, node))
      for (unsigned operand : node.operands)
        feedsStep[operand] = true;
  }
  return feedsStep;
}

FormulaEmitter::FormulaEmitter(KernelBuilder &builder, const Formula &formula,
                               TileFrame frame, bool isCoarse)
    : builder(builder), formula(formula), frame(std::move(frame)),
      isCoarse(isCoarse), feedsStep(findNodesBeforeSteps(formula)),
      tiles(formula.nodes.size()) {}

void FormulaEmitter::define(unsigned number, Value tile) {
  const FormulaNode &node = formula.nodes[number];
  // A 16-bit mask of the lowest float must swallow the score that it is added
  // to.
  bool isRounded =
      feedsStep[number] ||
      (roundsSums && isa_and_present<graph::AddOp, graph::SubOp>(node.op));
  tiles[number] = isRounded ? roundTo(builder, tile, node.type) : tile;
}

Value FormulaEmitter::emit(unsigned number) {
  const FormulaNode &node = formula.nodes[number];
  SmallVector<Value> operands =
      llvm::map_to_vector(node.operands, [&](unsigned n) { return tiles[n]; });
  switch (node.kind) {
  case Kind::Load:
    return builder.createLoad(frame.shape, builder.getBuffer(node.source),
                              frame.placeLoosely(node.map));
  case Kind::Gather:
    return builder.createGather(builder.getBuffer(node.source),
                                frame.placeLoosely(node.map), node.steps,
                                operands[0]);
  case Kind::Constant:
    return builder.createSplat(frame.shape, node.constant);
  case Kind::Index:
    return builder.createIndex(frame.shape, node.map.compose(frame.point, {}),
                               node.type);
  case Kind::Choose:
    return emitSelect(builder,
                      builder.createIndex(frame.shape,
                                          node.map.compose(frame.point, {}),
                                          builder.getI1Type()),
                      operands[0], operands[1]);
  case Kind::Sum:
  case Kind::Reduce:
    llvm_unreachable("the caller defines the anchors");
  case Kind::Apply:
    break;
  }
  FastMathFlags flags = FastMathFlags::contract | FastMathFlags::arcp;
  // The quick exponential errs by parts in a million, so it suits f32 too.
  if (isa<graph::ExpOp, graph::SigmoidOp>(node.op)
          ? isCoarse || hurriesExponentials
          : isCoarse && !node.type.isF32())
    flags = flags | FastMathFlags::afn;
  return emitPointwise(builder, node, std::move(operands),
                       feedsStep[number] ? FastMathFlags::none : flags);
}

Value FormulaEmitter::get(unsigned root, Type element) {
  std::vector<bool> isNeeded(root + 1);
  isNeeded[root] = true;
  for (unsigned number = root + 1; number-- > 0;)
    if (isNeeded[number] && !tiles[number])
      for (unsigned operand : formula.nodes[number].operands)
        isNeeded[operand] = true;
  for (unsigned number = 0; number <= root; ++number)
    if (isNeeded[number] && !tiles[number])
      define(number, emit(number));
  Value &converted = conversions[{root, element}];
  if (!converted)
    converted = roundTo(builder, tiles[root], element);
  return converted;
}

void FormulaEmitter::emitReady() {
  for (auto [number, node] : llvm::enumerate(formula.nodes))
    if (!tiles[number] && node.kind != Kind::Sum &&
        llvm::all_of(node.operands, [&](unsigned n) { return bool(tiles[n]); }))
      define(number, emit(number));
}

void FormulaEmitter::emitShared() {
  constexpr int none = -1, several = -2;
  std::vector<int> owners(formula.nodes.size(), none);
  auto claim = [&](unsigned number, int owner) {
    int &known = owners[number];
    known = known == none || known == owner ? owner : several;
  };
  for (auto [index, root] : llvm::enumerate(formula.roots))
    claim(root, int(index));
  for (size_t number = owners.size(); number-- > 0;)
    if (owners[number] != none && !tiles[number])
      for (unsigned operand : formula.nodes[number].operands)
        claim(operand, owners[number]);
  for (unsigned number = 0; number < owners.size(); ++number)
    if (owners[number] == several && !tiles[number])
      define(number, emit(number));
}

SmallVector<Value> FormulaEmitter::getRoots() {
  return llvm::map_to_vector(formula.roots, [&](unsigned root) {
    return get(root, formula.nodes[root].type);
  });
}
