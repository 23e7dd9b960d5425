//===- GraphTextTarget.cpp - Fuzzes the reader of graph text --------------===//

#include "Compiler/GraphText.h"
#include "Context.h"
#include "Target.h"

using namespace tilefuse;

bool fuzz::parse(std::string_view bytes) {
  auto module = readGraphText(getContext(), bytes, "input", /*fixedDims=*/{});
  if (!module)
    return false;
  mlir::func::FuncOp function = *graph::findGraph(*module);
  graph::getRequirements(function);

  std::set<std::string> symbols;
  for (mlir::Value input : function.getArguments())
    for (const Expr &size : graph::getShape(input))
      size.collectSymbols(symbols);
  module = nullptr;
  if (!symbols.empty())
    readGraphText(getContext(), bytes, "input",
                  {{*symbols.begin(), int64_t(bytes.size() % 4)}});
  return true;
}
