//===- Epilogue.cpp - From a tile of sums to the stores -------------------===//

#include "Epilogue.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;
using graph::FormulaNode;

bool tilefuse::hasCoarseResults(graph::FusionOp fusion) {
  return llvm::none_of(fusion.getOutputs(), [](Value output) {
    return graph::getElementType(output).isF32();
  });
}

Epilogue::Epilogue(KernelBuilder &builder, graph::FusionOp fusion,
                   const graph::FusedRegion &region)
    : b(builder), region(region), firstResult(fusion.getInputs().size()),
      isCoarse(hasCoarseResults(fusion)) {}

void Epilogue::copyRowLoads(const Grid &grid, int64_t columns) {
  Coordinate shape{1, columns};
  TileFrame frame = grid.getFrame(shape, std::nullopt, grid.getColumn());
  for (unsigned number : region.findRowLoads()) {
    const FormulaNode &load = region.results.nodes[number];
    Value ring = b.createRing(1, shape, load.type, /*isLasting=*/false);
    b.createCopy(b.getBuffer(load.source), frame.place(load.map), ring);
    rowRings[number] = ring;
  }
  if (!rowRings.empty())
    CommitOp::create(b);
}

FormulaEmitter Epilogue::emit(const TileFrame &frame, ArrayRef<Value> sums,
                              ArrayRef<std::optional<PlacedBox>> boxes,
                              int64_t column) {
  FormulaEmitter emitter(b, region.results, frame, isCoarse);
  for (auto [number, node] : llvm::enumerate(region.results.nodes))
    if (node.kind == FormulaNode::Kind::Sum)
      emitter.define(number, sums[node.source]);
    else if (Value ring = rowRings.lookup(number))
      emitter.define(number, b.createRead(ring, {0, column}, frame.shape));
  for (auto [index, root, store] :
       llvm::enumerate(region.results.roots, region.stores)) {
    Type type = region.results.nodes[root].type;
    Value buffer = b.getBuffer(firstResult + index);
    Conditions overlap = frame.findOverlap(store);
    if (std::optional<PlacedBox> box =
            boxes.empty() ? std::nullopt : boxes[index]) {
      b.storeBox(emitter.get(root, type), buffer, *box);
    } else if (overlap.empty()) {
      b.createStore(emitter.get(root, type), buffer, frame.place(store));
    } else if (!isNeverTrue(overlap)) {
      // Of merged projections, most tiles hold a part of only one.
      emitter.emitShared();
      auto branch = scf::IfOp::create(b, b.createCondition(overlap, {}),
                                      /*withElseRegion=*/false);
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToStart(branch.thenBlock());
      b.createStore(FormulaEmitter(emitter).get(root, type), buffer,
                    frame.place(store));
    }
  }
  return emitter;
}

void Epilogue::emitStreaming(
    const TileFrame &frame,
    function_ref<SmallVector<Value>(const TileFrame &)> emitSums) {
  auto emitAt = [&](const TileFrame &where) { emit(where, emitSums(where)); };
  if (frame.bounds.empty() ||
      !b.isNarrowedByConditions(frame.shape,
                                frame.place(region.stores.front())))
    return emitAt(frame);

  Value isWhole =
      b.createCondition(frame.bounds, frame.shape - Coordinate{1, 1});
  auto branch = scf::IfOp::create(b, isWhole, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  emitAt({frame.shape, frame.point, {}});
  b.setInsertionPointToStart(branch.elseBlock());
  emitAt(frame);
}
