//===- Aten.cpp - Reads graphs of PyTorch's core ops ----------------------===//

#include "tilefuse/Import/Aten.h"

#include "AtenNode.h"
#include "mlir/IR/Verifier.h"
#include "tilefuse/Index/Syntax.h"
#include "tilefuse/Support/ShallowJson.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::aten;
using namespace tilefuse::graph;

namespace json = llvm::json;

static const Converter *findConverter(StringRef op) {
  for (const Converter &converter : llvm::concat<const Converter>(
           getMathConverters(), getLayoutConverters(), getReductionConverters(),
           getAttentionConverters(), getScatterConverters(),
           getWindowConverters()))
    if (converter.op == op || converter.op == op.split('.').first)
      return &converter;
  return nullptr;
}

namespace {
class AtenImporter {
public:
  explicit AtenImporter(func::FuncOp function)
      : function(function),
        builder(function.getLoc(), *function.addEntryBlock()) {
    builder.keepSymbols();
  }

  llvm::Error run(const json::Object &graph) {
    const json::Array *inputs = graph.getArray("inputs"),
                      *nodes = graph.getArray("nodes"),
                      *outputs = graph.getArray("outputs");
    if (!inputs || !nodes || !outputs || outputs->empty())
      return llvm::createStringError(
          "a graph of ATen ops needs inputs, nodes and outputs");
    for (const json::Value &input : *inputs)
      addInput(input.getAsObject());
    for (const json::Value &node : *nodes)
      if (!builder.hasFailed())
        addNode(node.getAsObject());
    SmallVector<Value> results;
    for (const json::Value &output : *outputs)
      if (!results.emplace_back(
              values.lookup(output.getAsString().value_or(""))))
        builder.fail("an output is no known tensor");
    if (!builder.hasFailed())
      finish(results);
    if (builder.hasFailed())
      return llvm::createStringError(place + builder.getFailure());
    return llvm::Error::success();
  }

private:
  /// The graph's inputs have numbers and symbols for sizes. A formula gets a
  /// symbol of its own, and a slice then gives the size its true form.
  void addInput(const json::Object *input) {
    Declared declared = Declared::read(builder, input);
    if (builder.hasFailed())
      return;
    std::string name = input->getString("name").value_or("").str();
    Shape outer = declared.shape;
    for (auto [axis, size] : llvm::enumerate(outer))
      if (const AtomNode *atom = size.asAtom();
          !size.isConstant() && (!atom || atom->kind != AtomKind::Symbol))
        size = Expr::symbol(name + "_dim" + std::to_string(axis));
    Value value = function.front().addArgument(
        getTensorType(outer, declared.element), function.getLoc());
    for (auto [axis, size] : llvm::enumerate(declared.shape))
      if (size != outer[axis])
        value = builder.slice(value, axis, 0, size);
    values[name] = value;
    inputNames.push_back(name);
  }

  void addNode(const json::Object *object) {
    const json::Object *arguments =
        object ? object->getObject("args") : nullptr;
    const json::Array *listed = object ? object->getArray("results") : nullptr;
    if (!arguments || !listed || listed->empty()) {
      builder.fail("a node needs args and results");
      return;
    }
    StringRef name = object->getString("name").value_or("");
    StringRef op = object->getString("op").value_or("");
    place = ((op.starts_with("tilefuse.") ? "" : "aten.") + op + ": ").str();
    builder.setLocation(
        NameLoc::get(StringAttr::get(function.getContext(), name)));
    const Converter *converter = findConverter(op);
    if (!converter)
      builder.fail("unsupported op");
    SmallVector<Declared, 1> results;
    for (const json::Value &result : *listed)
      results.push_back(result.getAsNull() && !results.empty()
                            ? Declared()
                            : Declared::read(builder, result.getAsObject()));
    if (!converter || builder.hasFailed())
      return;

    Node node(builder, *arguments, values, results);
    SmallVector<Value> computed{converter->convert(node)};
    llvm::append_range(computed, node.laterResults);
    for (auto [index, declared] : llvm::enumerate(results)) {
      if (!declared.element)
        continue;
      if (index >= computed.size())
        builder.fail("result " + Twine(index) + " is not supported");
      else
        values[(name + "." + Twine(index)).str()] = builder.reshape(
            builder.cast(computed[index], declared.element), declared.shape);
    }
    if (!builder.hasFailed())
      place.clear();
  }

  void finish(ArrayRef<Value> results) {
    builder.finishFunction(function, results);
    StringRef key = GraphDialect::NameAttrHelper::getNameStr();
    for (auto [index, name] : llvm::enumerate(inputNames))
      function.setArgAttr(index, key,
                          StringAttr::get(function.getContext(), name));
    ScopedDiagnosticHandler handler(
        function.getContext(),
        [&](Diagnostic &diagnostic) { builder.fail(diagnostic.str()); });
    if (failed(verify(function)) || failed(verifyGraph(function)))
      builder.fail("the graph is invalid");
  }

  func::FuncOp function;
  GraphBuilder builder;
  llvm::StringMap<Value> values;
  std::vector<std::string> inputNames;
  /// Starts a message about the node that failed.
  std::string place;
};
} // namespace

llvm::Expected<OwningOpRef<ModuleOp>> tilefuse::importAten(MLIRContext &context,
                                                           StringRef text) {
  constexpr int64_t mostDepth = 256;
  llvm::Expected<json::Value> parsed = parseShallowJson(text, mostDepth);
  if (!parsed)
    return parsed.takeError();
  if (!parsed->getAsObject())
    return llvm::createStringError("a graph of ATen ops is a JSON object");

  context.loadDialect<func::FuncDialect, GraphDialect>();
  Location loc = UnknownLoc::get(&context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  auto function =
      func::FuncOp::create(loc, "main", FunctionType::get(&context, {}, {}));
  module->push_back(function);
  if (llvm::Error error = AtenImporter(function).run(*parsed->getAsObject()))
    return error;
  return module;
}
