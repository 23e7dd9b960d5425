//===- Repeats.cpp - Regions that do the same -----------------------------===//

#include "tilefuse/Dialect/Graph/Analysis/Repeats.h"

#include "tilefuse/Dialect/Graph/Analysis/Region.h"
#include "tilefuse/Dialect/Graph/Analysis/Storage.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace tilefuse::graph;

Repeats::Repeats(func::FuncOp graph) {
  std::map<size_t, SmallVector<std::pair<FusionOp, unsigned>, 1>> byHash;
  unsigned number = 0;
  for (FusionOp fusion : graph.getOps<FusionOp>()) {
    llvm::hash_code hash = hash_value(fusion.getSchedulesAttr());
    for (Operation &op : *fusion.getBody())
      hash = llvm::hash_combine(hash, op.getName(), op.getResultTypes());
    auto &candidates = byHash[hash];
    auto *same = llvm::find_if(candidates, [&](auto &candidate) {
      return candidate.first.getSchedulesAttr() == fusion.getSchedulesAttr() &&
             OperationEquivalence::isRegionEquivalentTo(
                 &candidate.first.getRegion(), &fusion.getRegion(),
                 OperationEquivalence::IgnoreLocations) &&
             getStorageShapes(candidate.first) == getStorageShapes(fusion);
    });
    firsts[fusion] = same != candidates.end()
                         ? *same
                         : candidates.emplace_back(fusion, number);
    ++number;
  }
}

std::string tilefuse::graph::getKernelName(FusionOp fusion, unsigned number) {
  constexpr size_t mostWords = 4;
  llvm::SmallSetVector<StringRef, mostWords> words;
  if (!fusion.getOps<AttentionOp>().empty())
    return "k" + std::to_string(number) + "_attention";
  if (!fusion.getOps<ChainedMatmulOp>().empty())
    return "k" + std::to_string(number) + "_chained_matmul";
  for (Operation &op : *fusion.getBody())
    if (isa<MatmulOp, ReduceOp, GatherOp>(op))
      words.insert(op.getName().stripDialect());
  for (Operation &op : *fusion.getBody())
    if (op.hasTrait<Pointwise>() && !isa<CastOp>(op) &&
        words.size() < mostWords)
      words.insert(op.getName().stripDialect());
  return "k" + std::to_string(number) + "_" +
         (words.empty() ? "copy" : llvm::join(words, "_"));
}

std::string Repeats::getKernelName(FusionOp fusion) const {
  auto [first, number] = firsts.at(fusion);
  return tilefuse::graph::getKernelName(first, number);
}
