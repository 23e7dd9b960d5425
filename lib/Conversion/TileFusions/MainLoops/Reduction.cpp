//===- Reduction.cpp - A kernel of reductions -----------------------------===//
//
// A tile that covers its rows is read once, and everything is computed from it.
// Longer rows take a pass for each round of reductions that waits on the round
// before, and one more to store. A row's value is kept broadcast over the tile,
// which costs nothing: a thread computes equal elements once.
//
//===----------------------------------------------------------------------===//

#include "Reduction.h"

#include "../FormulaEmitter.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

using graph::FormulaNode;
using graph::FusedRegion;

namespace {
class ReductionEmitter {
public:
  ReductionEmitter(KernelBuilder &builder, const FusedRegion &region,
                   const graph::Schedule &schedule, const Grid &grid,
                   unsigned firstResult, bool isCoarse)
      : b(builder), region(region), formula(region.results), grid(grid),
        shape{schedule.rows, schedule.columns}, firstResult(firstResult),
        isCoarse(isCoarse),
        length(product(
            ArrayRef(region.domain).drop_front(region.reduction->keptAxes))) {
    std::vector<unsigned> waits;
    for (auto [number, node] : llvm::enumerate(formula.nodes)) {
      unsigned round = 0;
      for (unsigned operand : node.operands)
        round = std::max(round, waits[operand]);
      if (node.kind == FormulaNode::Kind::Reduce) {
        rounds.resize(std::max<size_t>(rounds.size(), round + 1));
        rounds[round++].push_back(number);
      }
      waits.push_back(round);
    }
  }

  void emitInOnePass(SupplyLoads supply) {
    FormulaEmitter emitter = start(0);
    if (supply)
      supply(grid.getFrame(shape, grid.getRow(), getColumn(0)), emitter);
    for (ArrayRef<unsigned> round : rounds)
      for (unsigned number : round)
        emitter.define(number, finish(number, getTerms(emitter, number, 0)));
    store(emitter, 0, /*isPerRow=*/false);
    store(emitter, 0, /*isPerRow=*/true);
  }

  void emitInLoops() {
    Expr steps = ceilDiv(length, shape.column);
    for (ArrayRef<unsigned> round : rounds) {
      SmallVector<Value> identities;
      for (unsigned number : round)
        identities.push_back(b.createSplat(shape, getIdentity(number)));
      SmallVector<Value> partials = b.createLoop(
          0, steps, steps, identities,
          [&](const Expr &step, SmallVector<Value> tiles) {
            FormulaEmitter emitter = start(step);
            for (auto [number, tile] : llvm::zip_equal(round, tiles))
              tile = createCombine(b, getCombiner(number), tile,
                                   getTerms(emitter, number, step));
            return tiles;
          });
      for (auto [number, partial] : llvm::zip_equal(round, partials))
        finished.emplace_back(number, finish(number, partial));
    }
    if (!llvm::all_of(region.stores,
                      [&](const IndexMap &map) { return isForRows(map); }))
      b.createLoop(0, steps, steps, {},
                   [&](const Expr &step, SmallVector<Value> none) {
                     FormulaEmitter emitter = start(step);
                     store(emitter, step, /*isPerRow=*/false);
                     return none;
                   });
    FormulaEmitter emitter = start(0);
    store(emitter, 0, /*isPerRow=*/true);
  }

private:
  Expr getColumn(const Expr &step) const {
    return grid.getColumn(step * shape.column);
  }

  FormulaEmitter start(const Expr &step) {
    FormulaEmitter emitter(b, formula,
                           grid.getFrame(shape, grid.getRow(), getColumn(step)),
                           isCoarse);
    for (auto [number, tile] : finished)
      emitter.define(number, tile);
    return emitter;
  }

  graph::ReduceOp getOp(unsigned number) const {
    return cast<graph::ReduceOp>(formula.nodes[number].op);
  }

  Combiner getCombiner(unsigned number) const {
    return symbolizeCombiner(stringifyCombiner(getOp(number).getCombiner()))
        .value_or(Combiner::Sum);
  }

  TypedAttr getIdentity(unsigned number) const {
    Type type = formula.nodes[number].type;
    return graph::ReduceOp::getIdentity(getOp(number).getCombiner(),
                                        isa<FloatType>(type) ? b.getF32Type()
                                                             : type);
  }

  Value getTerms(FormulaEmitter &emitter, unsigned number, const Expr &step) {
    TypedAttr identity = getIdentity(number);
    Value terms =
        emitter.get(formula.nodes[number].operands.front(), identity.getType());
    return b.createMasked(terms, length - 1 - getColumn(step), identity);
  }

  Value finish(unsigned number, Value terms) {
    return b.createBroadcast(b.createReduce(getCombiner(number), terms),
                             shape.column);
  }

  bool isForRows(const IndexMap &map) const {
    return (map.getVariableMask() & region.reduction->getReducedVariables()) ==
           0;
  }

  void store(FormulaEmitter &emitter, const Expr &step, bool isPerRow) {
    TileFrame frame =
        grid.getFrame(shape, grid.getRow(),
                      isPerRow ? std::nullopt : std::optional(getColumn(step)));
    if (isPerRow)
      addCondition(frame.bounds, 0 - Expr::variable(1, shape.column));
    for (auto [index, root, map] :
         llvm::enumerate(formula.roots, region.stores))
      if (isForRows(map) == isPerRow)
        b.createStore(emitter.get(root, formula.nodes[root].type),
                      b.getBuffer(firstResult + index), frame.place(map));
  }

  KernelBuilder &b;
  const FusedRegion &region;
  const graph::Formula &formula;
  const Grid &grid;
  Coordinate shape;
  unsigned firstResult;
  bool isCoarse;
  Expr length;
  SmallVector<SmallVector<unsigned>> rounds;
  SmallVector<std::pair<unsigned, Value>> finished;
};
} // namespace

void tilefuse::emitReductions(KernelBuilder &builder, const FusedRegion &region,
                              const graph::Schedule &schedule, const Grid &grid,
                              unsigned firstResult, bool isCoarse,
                              bool coversRows, SupplyLoads supply) {
  ReductionEmitter emitter(builder, region, schedule, grid, firstResult,
                           isCoarse);
  if (coversRows)
    emitter.emitInOnePass(supply);
  else
    emitter.emitInLoops();
}
