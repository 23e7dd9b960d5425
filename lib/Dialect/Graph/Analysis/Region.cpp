//===- Region.cpp - A fused region, element by element --------------------===//

#include "tilefuse/Dialect/Graph/Analysis/Region.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

bool graph::canShareLoop(MatmulOp first, MatmulOp second) {
  return first.getLhs().getType() == second.getLhs().getType() &&
         first.getRhs().getType() == second.getRhs().getType() &&
         first.getTf32() == second.getTf32();
}

int64_t FusedRegion::Attention::getLargestHead() const {
  int64_t largest = 1;
  for (const Product &product : products)
    largest = std::max(largest, product.headSize);
  return largest;
}

Shape FusedRegion::getExtents() const {
  Shape extents = domain;
  extents.push_back(depth);
  if (attention)
    extents.push_back(attention->getLargestHead());
  return extents;
}

SmallVector<const Formula *> FusedRegion::getFormulas() const {
  SmallVector<const Formula *> formulas{&lhs, &rhs, &results};
  if (attention)
    for (const Attention::Product &product : attention->products)
      formulas.append({&product.queries, &product.keys});
  return formulas;
}

ProductFormat ProductFormat::of(MatmulOp matmul) {
  Type rhs = getElementType(matmul.getRhs());
  return {getElementType(matmul.getLhs()), matmul.getTf32(),
          isByteType(rhs) ? rhs : Type()};
}

Type ProductFormat::getSumType() const {
  if (type.isInteger())
    return IntegerType::get(type.getContext(), 32);
  return Float32Type::get(type.getContext());
}

ArrayAttr ProductFormat::getByteTypes() const {
  if (!rhsType)
    return {};
  return ArrayAttr::get(type.getContext(),
                        {TypeAttr::get(type), TypeAttr::get(rhsType)});
}

ProductFormat FusedRegion::getFormat() const {
  if (!attention)
    return ProductFormat::of(matmuls.front());
  Operation *op = attention->getOp();
  return {getElementType(op->getOperand(1)), op->hasAttr("tf32")};
}

bool FusedRegion::usesTensorCores() const {
  return attention || (!matmuls.empty() && (isa<FloatType>(getFormat().type) ||
                                            isByteType(getFormat().type)));
}

IndexMap FusedRegion::flatten(const IndexMap &map, bool groupsHeads) const {
  auto [rowsBegin, rowsEnd] = getRowAxes(groupsHeads);
  ArrayRef<Expr> axes = domain;
  Expr headSize = attention ? attention->getLargestHead() : 1;
  ArrayRef<Expr> groups[] = {axes.take_front(rowsBegin),
                             axes.slice(rowsBegin, rowsEnd - rowsBegin),
                             axes.drop_front(rowsEnd), depth, headSize};
  Shape extents;
  Index point;
  for (auto [id, group] : llvm::enumerate(groups)) {
    Expr extent = product(group);
    // Where the columns are all there is, only the last tile can end inside a
    // vector, and it has code of its own.
    constexpr int64_t widestVector = 8;
    if (rowsEnd == 0 && id == 2 && !reduction)
      extent = ceilDiv(extent, widestVector) * widestVector;
    extents.push_back(extent);
    llvm::append_range(point, delinearize(Expr::variable(id, extent), group));
  }
  return map.compose(point, extents);
}

SmallVector<unsigned> FusedRegion::findRowLoads() const {
  constexpr size_t most = 4;
  SmallVector<unsigned> numbers;
  if (matmuls.empty() || !usesTensorCores())
    return numbers;
  unsigned row = domain.size() - 2, column = row + 1;
  for (auto [number, node] : llvm::enumerate(results.nodes))
    if (node.kind == FormulaNode::Kind::Load && node.map.value.uses(column) &&
        !node.map.uses(row) && numbers.size() < most)
      numbers.push_back(number);
  return numbers;
}

std::pair<size_t, size_t> FusedRegion::getRowAxes(bool groupsHeads) const {
  size_t rank = domain.size();
  if (attention || !matmuls.empty())
    return {rank - (groupsHeads ? 3 : 2), rank - 1};
  if (reduction)
    return {0, reduction->keptAxes};

  // Columns follow the last axis. An access that runs along another axis needs
  // tiles that are long there too; one with no broadcast axis decides first.
  Index point = getIdentityIndex(domain);
  size_t last = rank;
  while (last > 0 && point[last - 1].isConstant())
    --last;
  size_t rowsEnd = 0;
  int mostAxes = 0;
  auto consider = [&](const IndexMap &map) {
    int axes = llvm::popcount(map.value.getVariableMask());
    if (last == 0 || !map.value.uses(last - 1) ||
        map.isConsecutiveAlong(last - 1))
      return;
    for (size_t axis = 0; axis + 1 < last; ++axis)
      if (axes > mostAxes && map.isConsecutiveAlong(axis)) {
        rowsEnd = axis + 1;
        mostAxes = axes;
      }
  };
  llvm::for_each(stores, consider);
  for (const FormulaNode &load : results.getLoads())
    consider(load.map);
  return {0, rowsEnd};
}

FusedRegion FusedRegion::assuming(DictionaryAttr multiples) const {
  FusedRegion region = *this;
  if (!multiples)
    return region;
  // Writing n as m * (n floordiv m) puts the fact where simplifying finds it.
  auto rewrite = [&](Expr &expr) {
    expr = expr.replaceSymbols([&](StringRef name) -> std::optional<Expr> {
      auto multiple = multiples.getAs<IntegerAttr>(name);
      if (!multiple)
        return std::nullopt;
      return floorDiv(Expr::symbol(name), multiple.getInt()) *
             multiple.getInt();
    });
  };
  auto rewriteMap = [&](IndexMap &map) {
    llvm::for_each(map.extents, rewrite);
    llvm::for_each(map.conditions, rewrite);
    rewrite(map.value);
  };
  llvm::for_each(region.domain, rewrite);
  rewrite(region.depth);
  llvm::for_each(region.stores, rewriteMap);
  for (const Formula *formula : region.getFormulas())
    for (FormulaNode &node : const_cast<Formula *>(formula)->nodes) {
      rewriteMap(node.map);
      rewriteMap(node.steps);
    }
  if (region.attention)
    for (std::optional<Expr> *bound :
         {&region.attention->first, &region.attention->last})
      if (*bound)
        rewrite(**bound);
  return region;
}
