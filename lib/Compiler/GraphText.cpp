//===- GraphText.cpp - Reads a graph written as IR ------------------------===//

#include "GraphText.h"

#include "GraphTextGuard.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "tilefuse/Dialect/Graph/IR/Graph.h"
#include "tilefuse/Dialect/Graph/IR/Limits.h"
#include "tilefuse/Import/OnnxTensorFile.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/MemoryBufferRef.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

/// Like getShape, for a type that may not be valid.
static Shape getWrittenShape(RankedTensorType type) {
  auto dims = dyn_cast_or_null<DimsAttr>(type.getEncoding());
  if (type.hasStaticShape() ||
      (dims && dims.getValues().size() == type.getNumDynamicDims()))
    return getShape(type);
  return Shape(type.getRank(), 1);
}

/// Some verifiers multiply sizes out, so the limits come first.
static LogicalResult verifyWithinLimits(Operation *root) {
  WalkResult walked = root->walk([](Operation *op) -> WalkResult {
    SmallVector<Value> values(op->getResults());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        llvm::append_range(values, block.getArguments());
    for (Value value : values)
      if (auto tensor = dyn_cast<RankedTensorType>(value.getType()))
        if (std::optional<std::string> broken =
                findBrokenLimit(getWrittenShape(tensor)))
          return emitError(value.getLoc(), "a tensor ") << *broken;
    return WalkResult::advance();
  });
  return failure(walked.wasInterrupted() || failed(verify(root)));
}

static LogicalResult fixDims(func::FuncOp graph,
                             const SymbolValues &fixedDims) {
  std::set<std::string> symbols = getSymbols(graph);
  for (const auto &[name, value] : fixedDims)
    if (!symbols.contains(name))
      return graph.emitError("the graph has no dimension named '")
             << name << "'";

  auto fix = [&](ArrayRef<Expr> exprs) {
    return llvm::map_to_vector(exprs, [&](const Expr &expr) {
      return expr.replaceSymbols([&](StringRef name) -> std::optional<Expr> {
        auto fixed = fixedDims.find(name);
        return fixed == fixedDims.end() ? std::nullopt
                                        : std::optional<Expr>(fixed->second);
      });
    });
  };
  for (const Expr &condition : getRequirements(graph))
    if (isNeverTrue(fix(condition)))
      return graph.emitError(
                 "the fixed dimensions break a requirement: the graph needs ")
             << condition.str() << " >= 0";

  AttrTypeReplacer replacer;
  replacer.addReplacement([&](DimsAttr dims) -> std::optional<Attribute> {
    return DimsAttr::get(dims.getContext(), fix(dims.getValues()));
  });
  replacer.addReplacement(
      [&](ConditionsAttr conditions) -> std::optional<Attribute> {
        return ConditionsAttr::get(conditions.getContext(),
                                   fix(conditions.getValues()));
      });
  replacer.addReplacement([&](MapAttr map) -> std::optional<Attribute> {
    return MapAttr::get(
        map.getContext(),
        {fix(map.getValue().extents), fix(map.getValue().value).front(), {}});
  });
  replacer.addReplacement([&](RankedTensorType type) -> std::optional<Type> {
    return isGraphTensor(type)
               ? getTensorType(fix(getShape(type)), type.getElementType())
               : type;
  });
  // A schedule may name the symbols, and was tuned without knowing them.
  graph.walk([](FusionOp fusion) { fusion.removeSchedulesAttr(); });
  replacer.recursivelyReplaceElementsIn(graph, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  return verifyWithinLimits(graph);
}

/// Editors may start with a byte-order mark, and PowerShell writes UTF-16.
static FailureOr<std::string> decode(Location file, StringRef bytes) {
  if (isGitLfsPointer(bytes))
    return emitError(file, "the file is a Git LFS pointer, not a model; run "
                           "`git lfs pull`");
  std::string text;
  ArrayRef<char> units(bytes.data(), bytes.size());
  if (!llvm::hasUTF16ByteOrderMark(units))
    text = bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0).str();
  // The conversion needs aligned units, which a copy has.
  else if (!llvm::convertUTF16ToUTF8String(units.vec(), text))
    return emitError(file, "the text is damaged UTF-16; save it as UTF-8");
  // MLIR's reader of bytecode trusts its input.
  if (isBytecode(llvm::MemoryBufferRef(text, "")))
    return emitError(file, "the file is MLIR bytecode; turn it into text with "
                           "tilefuse-opt");
  return text;
}

OwningOpRef<ModuleOp> tilefuse::readGraphText(MLIRContext &context,
                                              StringRef bytes, StringRef name,
                                              const SymbolValues &fixedDims) {
  FailureOr<std::string> text =
      decode(FileLineColLoc::get(&context, name, 1, 1), bytes);
  if (failed(text) || failed(checkTextLimits(context, *text, name)))
    return nullptr;
  // The lexer needs the null byte that a std::string ends in.
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(
      *text, ParserConfig(&context, /*verifyAfterParse=*/false), name);
  if (!module || failed(verifyWithinLimits(*module)))
    return nullptr;
  FailureOr<func::FuncOp> graph = findGraph(*module);
  if (failed(graph) ||
      (!fixedDims.empty() && failed(fixDims(*graph, fixedDims))))
    return nullptr;
  return module;
}
