//===- Storage.cpp - Where a fused graph's values lie ---------------------===//

#include "tilefuse/Dialect/Graph/Analysis/Storage.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

Value graph::getBase(Value value) {
  auto fusion = value.getDefiningOp<FusionOp>();
  if (!fusion)
    return {};
  auto append = fusion.getBody()
                    ->getTerminator()
                    ->getOperand(cast<OpResult>(value).getResultNumber())
                    .getDefiningOp<AppendOp>();
  return append ? fusion.getOperand(
                      cast<BlockArgument>(append.getBase()).getArgNumber())
                : Value();
}

static SmallVector<Value, 1> findAppendsTo(Value base) {
  SmallVector<Value, 1> results;
  for (OpOperand &use : base.getUses())
    if (auto fusion = dyn_cast<FusionOp>(use.getOwner()))
      for (OpOperand &inner :
           fusion.getBody()->getArgument(use.getOperandNumber()).getUses())
        if (isa<AppendOp>(inner.getOwner()) && inner.getOperandNumber() == 0)
          results.push_back(fusion.getResult(
              inner.getOwner()->use_begin()->getOperandNumber()));
  return results;
}

Value graph::getGrown(Value value) {
  // Of the values with many uses, only an input can be a base.
  while (isa<BlockArgument>(value) || value.hasOneUse()) {
    SmallVector<Value, 1> next = findAppendsTo(value);
    if (next.empty())
      break;
    value = next.front();
  }
  return value;
}

static std::optional<Alias> findAliasOfOutput(Value value) {
  for (OpOperand &use : value.getUses())
    if (auto end = dyn_cast<func::ReturnOp>(use.getOwner()))
      return getAlias(end.getParentOp(), use.getOperandNumber());
  return std::nullopt;
}

static std::optional<Alias> findAliasOfInput(BlockArgument input) {
  auto graph = cast<func::FuncOp>(input.getOwner()->getParentOp());
  for (unsigned output = 0; output < graph.getNumResults(); ++output)
    if (auto number =
            graph.getResultAttrOfType<IntegerAttr>(output, aliasAttrName);
        number && number.getValue() == input.getArgNumber())
      return getAlias(graph, output);
  return std::nullopt;
}

Shape graph::getStorageShape(Value value) {
  auto input = dyn_cast<BlockArgument>(value);
  if (!input)
    value = getGrown(value);
  std::optional<Alias> alias =
      input ? findAliasOfInput(input) : findAliasOfOutput(value);
  return alias ? alias->storage : getShape(value);
}

SmallVector<Shape> graph::getStorageShapes(FusionOp fusion) {
  auto shapes = llvm::map_to_vector(fusion.getInputs(), getStorageShape);
  for (Value result : fusion.getResults())
    shapes.push_back(getStorageShape(result));
  return {shapes.begin(), shapes.end()};
}

bool graph::overwritesTooSoon(func::FuncOp graph, const Alias &alias) {
  Value input = graph.getArgument(alias.input);
  Value first = graph.front().getTerminator()->getOperand(alias.output);
  while (Value base = getBase(first))
    first = base;
  Operation *writer = first.getDefiningOp();
  return writer && llvm::any_of(input.getUsers(), [&](Operation *reader) {
           return !reader->isBeforeInBlock(writer);
         });
}

static bool hasRoomInBase(Value appended) {
  Value base = getBase(appended);
  if (findAppendsTo(base).size() != 1)
    return false;
  auto input = dyn_cast<BlockArgument>(base);
  if (!input)
    return base.getDefiningOp<FusionOp>() && base.hasOneUse();
  std::optional<Alias> alias = findAliasOfOutput(getGrown(appended));
  return alias && alias->input == input.getArgNumber();
}

LogicalResult graph::verifyStorage(func::FuncOp graph) {
  for (FusionOp fusion : graph.getOps<FusionOp>())
    for (Value result : fusion.getResults())
      if (getBase(result) && !hasRoomInBase(result))
        return fusion.emitOpError(
            "appends to a value that is neither an input that its result "
            "aliases, nor a region's result with no other use");
  for (unsigned output = 0; output < graph.getNumResults(); ++output)
    if (std::optional<Alias> alias = getAlias(graph, output);
        alias && overwritesTooSoon(graph, *alias))
      return graph.emitError("output '")
             << getOutputName(graph, output) << "' overwrites input '"
             << getInputName(graph, alias->input)
             << "' before its last read; run fuse-ops first";
  return success();
}
