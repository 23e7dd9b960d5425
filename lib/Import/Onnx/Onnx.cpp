//===- Onnx.cpp - Reads ONNX models ---------------------------------------===//
//
// Nodes are converted in order, by a table. If nodes need symbolic dimensions
// to be equal, or to have fixed sizes, the import starts again with fewer
// symbols. The inputs' types then carry that knowledge.
//
//===----------------------------------------------------------------------===//

#include "tilefuse/Import/Onnx.h"

#include "OnnxFunctions.h"
#include "OnnxMessages.h"
#include "OnnxNode.h"
#include "OnnxTensors.h"
#include "mlir/IR/Verifier.h"
#include "tilefuse/Index/Syntax.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;
using namespace tilefuse::onnx;
using llvm::createStringError;

static constexpr int64_t oldestOpset = 13, newestOpset = 23;

static bool isStandardDomain(StringRef domain) {
  return domain.empty() || domain == "ai.onnx";
}

static std::string getOpName(const proto::Node &node) {
  return isStandardDomain(node.domain) ? node.opType
                                       : node.domain + "." + node.opType;
}

static const Converter *findConverter(const proto::Node &node) {
  std::string name = getOpName(node);
  for (ArrayRef<Converter> table :
       {getMathConverters(), getLayoutConverters(), getReductionConverters(),
        getWindowConverters(), getQuantizedConverters()})
    for (const Converter &converter : table)
      if (converter.opType == name)
        return &converter;
  return nullptr;
}

static std::string getNodeName(const proto::Node &node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0]
                                                    : node.name;
}

static std::string describe(const proto::Node &node) {
  return node.opType + " node '" + getNodeName(node) + "'";
}

//===----------------------------------------------------------------------===//
// The file
//===----------------------------------------------------------------------===//

static llvm::Expected<proto::Model> readModel(StringRef bytes) {
  if (bytes.empty())
    return createStringError("the file is empty");
  if (isGitLfsPointer(bytes))
    return createStringError(
        "the file is a Git LFS pointer, not a model; run `git lfs pull`");
  if (bytes.size() > INT32_MAX)
    return createStringError("the file is over ONNX's limit of 2 GB; save its "
                             "weights as external data");
  std::optional<proto::Model> model = proto::parseModel(bytes);
  if (!model && bytes.take_front(1 << 16).contains("func.func"))
    return createStringError("the file is not an ONNX model; if it is graph "
                             "text, its name must end in .mlir");
  if (!model)
    return createStringError("the file is damaged, or is not an ONNX model");
  return std::move(*model);
}

static llvm::Error checkOpset(const proto::Model &model) {
  for (const proto::Opset &opset : model.opsets) {
    if (!isStandardDomain(opset.domain))
      continue;
    if (opset.version >= oldestOpset && opset.version <= newestOpset)
      return llvm::Error::success();
    return createStringError("opset " + Twine(opset.version) +
                             " is not supported; export with an opset from " +
                             Twine(oldestOpset) + " to " + Twine(newestOpset));
  }
  return createStringError("the model names no ONNX opset; it may be damaged");
}

static llvm::Error checkOpsAreSupported(const proto::Graph &graph) {
  constexpr size_t maxNamesShown = 3;
  std::map<std::string, std::vector<std::string>> unsupported;
  for (const proto::Node &node : graph.nodes)
    if (!findConverter(node))
      unsupported[getOpName(node)].push_back("'" + getNodeName(node) + "'");
  std::vector<std::string> entries;
  for (const auto &[opType, names] : unsupported) {
    std::string text =
        opType + (names.size() == 1 ? " (node " : " (nodes ") +
        llvm::join(ArrayRef(names).take_front(maxNamesShown), ", ");
    if (names.size() > maxNamesShown)
      text += " and " + std::to_string(names.size() - maxNamesShown) + " more";
    entries.push_back(text + ")");
  }
  if (!entries.empty())
    return createStringError("unsupported ops: " + llvm::join(entries, ", "));
  if (!graph.sparseInitializers.empty())
    return createStringError("sparse initializers are not supported");
  return llvm::Error::success();
}

/// Makes inputs of the float initializers that `isVariable` accepts.
static void turnIntoInputs(proto::Graph &graph,
                           function_ref<bool(StringRef)> isVariable) {
  auto isChosen = [&](const proto::Tensor &tensor) {
    return isFloatCode(tensor.dataType) && isVariable(tensor.name);
  };
  for (const proto::Tensor &tensor :
       llvm::make_filter_range(graph.initializers, isChosen)) {
    // Older models list their initializers among the inputs too.
    llvm::erase_if(graph.inputs, [&](const proto::ValueInfo &input) {
      return input.name == tensor.name;
    });
    proto::TensorShape shape;
    for (int64_t size : tensor.dims)
      shape.dims.push_back({size, ""});
    graph.inputs.push_back(
        {tensor.name, {proto::TensorType{tensor.dataType, shape}}});
  }
  llvm::erase_if(graph.initializers, isChosen);
}

//===----------------------------------------------------------------------===//
// What lasts from one attempt to the next
//===----------------------------------------------------------------------===//

namespace {
struct Initializer {
  const proto::Tensor *message = nullptr;
  /// Read on first use.
  DenseElementsAttr value;
};

struct Input {
  const proto::ValueInfo *message;
  Shape shape;
};

struct ModelState {
  llvm::Error collectInitializers();
  void collectInputs();
  llvm::Error fixDims(const SymbolValues &fixedDims);
  void substitute(ArrayRef<GraphBuilder::Equation> equations);

  const proto::Graph &graph;
  std::string folder;
  llvm::StringMap<Initializer> initializers = {};
  std::vector<Input> inputs = {};
  /// Of two symbols that are equal, the earlier one in this list stays.
  std::vector<std::string> symbols = {};
};
} // namespace

llvm::Error ModelState::collectInitializers() {
  for (const proto::Tensor &tensor : graph.initializers)
    if (!initializers.insert({tensor.name, {&tensor, {}}}).second)
      return createStringError("initializer '" + Twine(tensor.name) +
                               "' is defined twice");
  return llvm::Error::success();
}

static ArrayRef<proto::Dimension> getDims(const proto::ValueInfo &info) {
  if (!info.type.tensor || !info.type.tensor->shape)
    return {};
  return info.type.tensor->shape->dims;
}

void ModelState::collectInputs() {
  auto messages =
      llvm::make_filter_range(graph.inputs, [&](const proto::ValueInfo &info) {
        return !initializers.contains(info.name);
      });
  for (const proto::ValueInfo &info : messages)
    for (const auto &dim : getDims(info))
      if (!dim.param.empty() && !llvm::is_contained(symbols, dim.param))
        symbols.push_back(dim.param);

  for (const proto::ValueInfo &info : messages) {
    Shape shape;
    for (const auto &dim : getDims(info)) {
      if (dim.isFixed()) {
        shape.push_back(dim.value);
        continue;
      }
      std::string name = dim.param;
      if (name.empty()) {
        name = info.name + "_dim" + std::to_string(shape.size());
        while (llvm::is_contained(symbols, name))
          name += "_";
        symbols.push_back(name);
      }
      shape.push_back(Expr::symbol(name));
    }
    inputs.push_back({&info, shape});
  }
}

llvm::Error ModelState::fixDims(const SymbolValues &fixedDims) {
  for (const auto &[name, size] : fixedDims) {
    if (!llvm::is_contained(symbols, name))
      return createStringError("the model has no dimension '" + name + "'; " +
                               (symbols.empty()
                                    ? "all its sizes are fixed"
                                    : "it has " + llvm::join(symbols, ", ")));
    if (size < 0)
      return createStringError("dimension '" + Twine(name) + "' cannot be " +
                               Twine(size));
    substitute(GraphBuilder::Equation{Expr::symbol(name), size});
  }
  return llvm::Error::success();
}

void ModelState::substitute(ArrayRef<GraphBuilder::Equation> equations) {
  std::map<Expr, Expr> values;
  auto resolve = [&](Expr size) {
    while (values.contains(size))
      size = values.at(size);
    return size;
  };
  auto getRank = [&](const Expr &size) -> ptrdiff_t {
    return size.isConstant()
               ? -1
               : llvm::find(symbols, size.asAtom()->name) - symbols.begin();
  };
  for (const GraphBuilder::Equation &equation : equations) {
    Expr dropped = resolve(equation.symbol), kept = resolve(equation.value);
    if (dropped == kept)
      continue;
    if (getRank(dropped) < getRank(kept))
      std::swap(dropped, kept);
    // Two fixed sizes differ, which the next attempt reports at its node.
    if (dropped.isConstant())
      break;
    values[dropped] = kept;
  }
  for (Input &input : inputs)
    for (Expr &size : input.shape)
      size = resolve(size);
}

//===----------------------------------------------------------------------===//
// One attempt
//===----------------------------------------------------------------------===//

namespace {
class GraphImporter {
public:
  GraphImporter(ModelState &model, func::FuncOp function)
      : builder(function.getLoc(), *function.addEntryBlock()), model(model),
        function(function) {}

  llvm::Error run();

  GraphBuilder builder;

private:
  Location locate(StringRef name) {
    return NameLoc::get(StringAttr::get(function.getContext(), name));
  }
  void define(StringRef name, Value value);
  Value lookUp(StringRef name, StringRef role);
  void importInput(const Input &input);
  void importNode(const proto::Node &message);
  Value importOutput(const proto::ValueInfo &info);
  void finishFunction(ArrayRef<Value> results);

  ModelState &model;
  func::FuncOp function;
  llvm::StringMap<Value> values;
  /// The values that have a 4-bit type in the model, and 8 bits in the graph.
  llvm::StringSet<> fourBitValues;
};
} // namespace

void GraphImporter::define(StringRef name, Value value) {
  if (model.initializers.contains(name) || !values.insert({name, value}).second)
    builder.fail("'" + name + "' is defined twice");
}

Value GraphImporter::lookUp(StringRef name, StringRef role) {
  if (Value value = values.lookup(name))
    return value;
  if (auto found = model.initializers.find(name);
      found != model.initializers.end()) {
    Initializer &initializer = found->second;
    if (!initializer.value)
      initializer.value =
          readTensor(builder, *initializer.message, model.folder,
                     "initializer '" + name + "'");
    if (getFourBitHolder(builder, initializer.message->dataType))
      fourBitValues.insert(name);
    return values[name] = builder.constant(initializer.value);
  }
  for (const proto::Node &node : model.graph.nodes)
    if (llvm::is_contained(node.outputs, name))
      return builder.fail(role + " '" + name + "' is used before " +
                          describe(node) +
                          " defines it: the nodes form a cycle or are out of "
                          "order");
  return builder.fail(role + " '" + name + "' is not defined");
}

void GraphImporter::importInput(const Input &input) {
  const proto::ValueInfo &info = *input.message;
  std::string subject = "input '" + info.name + "'";
  proto::TensorType declared = info.type.tensor.value_or(proto::TensorType());
  if (info.name.empty())
    builder.fail("an input has no name");
  else if (!info.type.tensor)
    builder.fail(subject + " is not a tensor");
  else if (!declared.shape)
    builder.fail(subject + " has no declared shape");
  Type element = convertElementType(builder, declared.elemType, subject);
  if (checkSizes(builder, input.shape, subject))
    define(info.name,
           function.front().addArgument(getTensorType(input.shape, element),
                                        locate(info.name)));
}

void GraphImporter::importNode(const proto::Node &message) {
  const Converter &converter = *findConverter(message);
  builder.setLocation(locate(getNodeName(message)));
  unsigned count = message.inputs.size();
  bool isVariadic = converter.maxInputs == Converter::many;
  if (count < converter.minInputs || count > converter.maxInputs) {
    std::string range = std::to_string(converter.minInputs);
    if (converter.maxInputs != converter.minInputs)
      range += isVariadic ? " or more"
                          : " to " + std::to_string(converter.maxInputs);
    builder.fail("takes " + range + (range == "1" ? " input" : " inputs") +
                 ", but has " + Twine(count));
  }
  if (message.outputs.empty())
    builder.fail("has no outputs");

  SmallVector<Value> inputs;
  for (const std::string &name : message.inputs) {
    if (name.empty() && (isVariadic || inputs.size() < converter.minInputs))
      builder.fail("input " + Twine(inputs.size()) + " cannot be left out");
    if (builder.hasFailed())
      return;
    inputs.push_back(name.empty() ? Value() : lookUp(name, "input"));
  }
  Node node(builder, message, inputs, model.folder);
  if (!node.checkType(0, converter.types))
    return;
  for (auto [index, name] :
       llvm::enumerate(ArrayRef(message.inputs).take_front(64)))
    node.fourBitInputs |= uint64_t(fourBitValues.contains(name)) << index;

  SmallVector<Value> outputs{converter.convert(node)};
  llvm::append_range(outputs, node.laterOutputs);
  node.rejectUnreadAttributes();
  if (node.getOutputCount() > outputs.size())
    builder.fail("has " + Twine(node.getOutputCount()) +
                 " outputs, but gives " + Twine(outputs.size()));
  for (auto [name, output] : llvm::zip(message.outputs, outputs))
    if (!name.empty())
      define(name, output);
  // Any other op that makes bytes of 4-bit integers only moves them.
  if (node.givesFourBits || ((node.fourBitInputs & 1) != 0 && outputs.front() &&
                             isByteType(getElementType(outputs.front())) &&
                             !converter.opType.starts_with("Cast")))
    fourBitValues.insert(message.outputs.front());
}

Value GraphImporter::importOutput(const proto::ValueInfo &info) {
  Value value = lookUp(info.name, "output");
  if (!value)
    return {};
  std::string subject = "output '" + info.name + "'";
  proto::TensorType declared = info.type.tensor.value_or(proto::TensorType());
  if (fourBitValues.contains(info.name))
    builder.fail(subject + " has 4 bits; dequantise or cast it first");
  Type element = getElementType(value);
  if (declared.elemType != 0)
    element = convertElementType(builder, declared.elemType, subject);
  if (element && element != getElementType(value))
    builder.fail(subject + " is declared as " +
                 getHostTypeName(getHostType(element)) + ", but computes as " +
                 getHostTypeName(getHostType(value.getType())));
  if (!declared.shape)
    return value;

  // Exporters name sizes freely, and leave the traced ones on dynamic outputs,
  // so only the rank and two fixed sizes can contradict each other.
  Shape actual = getShape(value);
  bool agrees = getDims(info).size() == actual.size();
  std::vector<std::string> written;
  for (auto [axis, dim] : llvm::enumerate(getDims(info))) {
    if (agrees && dim.isFixed() && actual[axis].isConstant())
      agrees = actual[axis] == dim.value;
    std::string name = dim.param.empty() ? "?" : dim.param;
    written.push_back(dim.isFixed() ? std::to_string(dim.value) : name);
  }
  if (!agrees)
    builder.fail(subject + " is declared with shape [" +
                 llvm::join(written, ", ") + "], but computes as " +
                 formatShape(actual));
  return value;
}

void GraphImporter::finishFunction(ArrayRef<Value> results) {
  builder.finishFunction(function, results);
  Builder ops(function);
  StringRef key = GraphDialect::NameAttrHelper::getNameStr();
  for (auto [index, input] : llvm::enumerate(model.inputs))
    function.setArgAttr(index, key, ops.getStringAttr(input.message->name));
  for (auto [index, output] : llvm::enumerate(model.graph.outputs))
    function.setResultAttr(index, key, ops.getStringAttr(output.name));
}

llvm::Error GraphImporter::run() {
  for (const Input &input : model.inputs)
    importInput(input);
  if (builder.hasFailed())
    return createStringError(builder.getFailure());
  for (const proto::Node &node : model.graph.nodes) {
    importNode(node);
    if (builder.hasFailed())
      return createStringError(describe(node) + ": " + builder.getFailure());
  }

  builder.setLocation(function.getLoc());
  SmallVector<Value> results;
  llvm::StringSet<> names;
  for (const proto::ValueInfo &output : model.graph.outputs) {
    if (!names.insert(output.name).second)
      builder.fail("output '" + Twine(output.name) + "' is listed twice");
    results.push_back(importOutput(output));
  }
  if (results.empty())
    builder.fail("the graph has no outputs");
  if (builder.hasFailed())
    return createStringError(builder.getFailure());
  finishFunction(results);

  ScopedDiagnosticHandler handler(
      function.getContext(),
      [&](Diagnostic &diagnostic) { builder.fail(diagnostic.str()); });
  if (failed(verify(function)) || failed(verifyGraph(function)))
    return createStringError(builder.getFailure());
  return llvm::Error::success();
}

llvm::Expected<OwningOpRef<ModuleOp>>
tilefuse::importOnnx(MLIRContext &context, StringRef bytes, StringRef folder,
                     const SymbolValues &fixedDims,
                     function_ref<bool(StringRef)> isVariable) {
  proto::Model message;
  if (llvm::Error error = readModel(bytes).moveInto(message))
    return error;
  if (llvm::Error error = checkOpset(message))
    return error;
  if (llvm::Error error = inlineFunctions(message))
    return error;
  if (llvm::Error error = checkOpsAreSupported(*message.graph))
    return error;
  if (isVariable)
    turnIntoInputs(*message.graph, isVariable);
  ModelState model{*message.graph, folder.str()};
  if (llvm::Error error = model.collectInitializers())
    return error;
  model.collectInputs();
  if (llvm::Error error = model.fixDims(fixedDims))
    return error;

  context.loadDialect<func::FuncDialect, GraphDialect>();
  Location loc = UnknownLoc::get(&context);
  while (true) {
    OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
    auto function =
        func::FuncOp::create(loc, "main", FunctionType::get(&context, {}, {}));
    module->push_back(function);
    GraphImporter importer(model, function);
    llvm::Error error = importer.run();
    if (importer.builder.getEquations().empty()) {
      if (error)
        return error;
      return module;
    }
    llvm::consumeError(std::move(error));
    model.substitute(importer.builder.getEquations());
  }
}

static std::vector<const proto::Tensor *>
listTensors(const std::optional<proto::Model> &model) {
  std::vector<const proto::Tensor *> tensors;
  if (!model)
    return tensors;
  auto addAttributes = [&](ArrayRef<proto::Attribute> attributes) {
    for (const proto::Attribute &attribute : attributes)
      tensors.push_back(&attribute.t);
  };
  for (const proto::Tensor &tensor : model->graph->initializers)
    tensors.push_back(&tensor);
  for (const proto::Node &node : model->graph->nodes)
    addAttributes(node.attributes);
  for (const proto::Function &function : model->functions) {
    addAttributes(function.defaults);
    for (const proto::Node &node : function.nodes)
      addAttributes(node.attributes);
  }
  return tensors;
}

void tilefuse::visitOnnxExternalData(StringRef bytes, StringRef folder,
                                     function_ref<void(StringRef)> use) {
  visitExternalData(listTensors(proto::parseModel(bytes)), folder, use);
}

std::set<std::string> tilefuse::listOnnxExternalFiles(StringRef bytes) {
  return listExternalFiles(listTensors(proto::parseModel(bytes)));
}
