//===- Alignment.cpp - The symbols that decide how rows align -------------===//

#include "Alignment.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

DictionaryAttr graph::getMultiples(MLIRContext *context,
                                   const std::set<std::string> &symbols) {
  Builder builder(context);
  SmallVector<NamedAttribute> multiples;
  for (const std::string &symbol : symbols)
    multiples.emplace_back(symbol, builder.getI64IntegerAttr(alignedMultiple));
  return symbols.empty() ? nullptr : builder.getDictionaryAttr(multiples);
}

/// Sums, over the region's accesses, the widest vector that each allows.
static int64_t sumVectorWidths(const FusedRegion &region) {
  SmallVector<IndexMap> maps(region.stores);
  for (const Formula *formula : region.getFormulas())
    for (const FormulaNode &load : formula->getLoads())
      maps.push_back(load.map);
  int64_t total = 0;
  for (const IndexMap &map : maps) {
    IndexMap tiled = region.flatten(map);
    int64_t widest = 1;
    for (unsigned axis = 1; axis < tiled.extents.size(); ++axis)
      widest = std::max(widest, tiled.getVectorWidth(axis, alignedMultiple));
    total += widest;
  }
  return total;
}

std::set<std::string> graph::findAligningSymbols(FusionOp fusion,
                                                 const FusedRegion &region) {
  std::set<std::string> symbols;
  for (Type type : llvm::concat<Type>(to_vector(fusion.getOperandTypes()),
                                      to_vector(fusion.getResultTypes())))
    for (const Expr &dim : getShape(type))
      dim.collectSymbols(symbols);
  if (symbols.empty())
    return symbols;
  auto measure = [&] {
    return sumVectorWidths(
        region.assuming(getMultiples(fusion.getContext(), symbols)));
  };
  int64_t widest = measure();
  // Each trial rebuilds the region, so many symbols stand or fall together.
  constexpr size_t mostTrials = 8;
  if (symbols.size() > mostTrials)
    return sumVectorWidths(region) < widest ? symbols : std::set<std::string>();
  for (const std::string &symbol : std::set(symbols)) {
    symbols.erase(symbol);
    if (measure() < widest)
      symbols.insert(symbol);
  }
  return symbols;
}

Expr graph::isMisaligned(const std::set<std::string> &symbols) {
  Expr remainders = 0;
  for (const std::string &symbol : symbols)
    remainders = remainders + mod(Expr::symbol(symbol), alignedMultiple);
  return remainders - 1;
}
