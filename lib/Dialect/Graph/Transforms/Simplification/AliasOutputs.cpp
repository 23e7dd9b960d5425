//===- AliasOutputs.cpp - From names to alias attributes ------------------===//

#include "mlir/IR/Builders.h"
#include "tilefuse/Dialect/Graph/Transforms/Passes.h"

namespace tilefuse::graph {
#define GEN_PASS_DEF_ALIASOUTPUTS
#include "tilefuse/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace tilefuse::graph

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

/// Returns the name of the input that `output` aliases, if the rule covers it.
static std::optional<std::string> applyRule(StringRef from, StringRef to,
                                            StringRef output) {
  if (!from.contains('*'))
    return from == output ? std::optional(to.str()) : std::nullopt;
  auto [prefix, suffix] = from.split('*');
  if (!output.consume_front(prefix) || !output.consume_back(suffix))
    return std::nullopt;
  auto [before, after] = to.split('*');
  return (before + output + after).str();
}

namespace {
struct AliasOutputs : graph::impl::AliasOutputsBase<AliasOutputs> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp graph = getOperation();
    llvm::StringMap<unsigned> inputs;
    for (unsigned input = 0; input < graph.getNumArguments(); ++input)
      inputs[getInputName(graph, input)] = input;
    for (StringRef rule : aliases)
      if (failed(follow(rule, inputs)))
        return signalPassFailure();

    bool hasAlias = false;
    for (unsigned output = 0; output < graph.getNumResults(); ++output) {
      if (!graph.getResultAttr(output, aliasAttrName))
        continue;
      hasAlias = true;
      if (capacity != 0)
        graph.setResultAttr(output, capacityAttrName,
                            Builder(graph).getI64IntegerAttr(capacity));
    }
    if (capacity != 0 && !hasAlias) {
      emitError(UnknownLoc::get(&getContext()),
                "a capacity needs an output that aliases an input");
      return signalPassFailure();
    }
    if (failed(verifyAliases(graph)))
      signalPassFailure();
  }

  LogicalResult follow(StringRef rule,
                       const llvm::StringMap<unsigned> &inputs) {
    func::FuncOp graph = getOperation();
    auto refuse = [&] {
      return emitError(UnknownLoc::get(&getContext()), "the alias '")
             << rule << "' ";
    };
    auto [from, to] = rule.split('=');
    if (from.empty() || to.empty() || from.count('*') > 1 ||
        from.count('*') != to.count('*'))
      return refuse() << "is not OUTPUT=INPUT, with one * on each side or none";

    bool isUsed = false;
    for (unsigned output = 0; output < graph.getNumResults(); ++output) {
      std::string name = getOutputName(graph, output);
      std::optional<std::string> wanted = applyRule(from, to, name);
      if (!wanted)
        continue;
      auto input = inputs.find(*wanted);
      if (input == inputs.end())
        return refuse() << "needs an input named '" << *wanted << "'";
      Attribute number = Builder(graph).getI64IntegerAttr(input->second);
      if (Attribute known = graph.getResultAttr(output, aliasAttrName);
          known && known != number)
        return refuse() << "gives output '" << name << "' a second input";
      graph.setResultAttr(output, aliasAttrName, number);
      isUsed = true;
    }
    return isUsed ? success() : refuse() << "names no output";
  }
};
} // namespace
