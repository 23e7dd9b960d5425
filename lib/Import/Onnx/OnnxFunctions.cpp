//===- OnnxFunctions.cpp - A model's own functions ------------------------===//

#include "OnnxFunctions.h"

#include "OnnxMessages.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"

#include <map>

using namespace tilefuse::onnx;
using llvm::createStringError;
using llvm::Twine;

static constexpr int64_t mostDepth = 64, mostNodes = 1 << 20;
static constexpr size_t mostCopiedBytes = 256 << 20;

/// The bytes that a copy takes for its names and lists. Raw data is shared.
static size_t countBytes(const proto::Node &node) {
  size_t bytes = node.name.size() + node.opType.size() + node.domain.size() +
                 node.overload.size();
  for (const std::string &name :
       llvm::concat<const std::string>(node.inputs, node.outputs))
    bytes += sizeof(std::string) + name.size();
  for (const proto::Attribute &attribute : node.attributes) {
    const proto::Tensor &tensor = attribute.t;
    bytes +=
        attribute.name.size() + attribute.s.size() +
        attribute.refAttrName.size() + tensor.name.size() + sizeof(attribute) +
        sizeof(int64_t) * (attribute.ints.size() + tensor.dims.size() +
                           tensor.int64Data.size()) +
        sizeof(float) * (attribute.floats.size() + tensor.floatData.size() +
                         tensor.int32Data.size());
    for (const proto::Entry &entry : tensor.externalData)
      bytes += sizeof(entry) + entry.key.size() + entry.value.size();
  }
  return bytes;
}

namespace {
/// What a list of nodes comes to, once its calls are inlined.
struct Expansion {
  int64_t nodes = 0;
  int64_t depth = 0;
};

class Inliner {
public:
  explicit Inliner(const proto::Model &model) {
    for (const proto::Function &function : model.functions)
      functions[{function.domain, function.name, function.overload}] =
          &function;
  }

  /// Checks the limits on nodes and depth, and copies nothing. `body` lies
  /// `depth` calls deep.
  llvm::Expected<Expansion> measure(llvm::ArrayRef<proto::Node> body,
                                    int64_t depth) {
    Expansion total;
    for (const proto::Node &node : body) {
      ++total.nodes;
      if (const proto::Function *function = findFunction(node)) {
        if (depth < mostDepth && !expansions.contains(function)) {
          llvm::Expected<Expansion> inner = measure(function->nodes, depth + 1);
          if (!inner)
            return inner;
          expansions[function] = *inner;
        }
        Expansion inner = expansions.lookup(function);
        total.nodes += inner.nodes;
        total.depth = std::max(total.depth, inner.depth + 1);
      }
      if (depth + total.depth > mostDepth)
        return createStringError("function '" + Twine(node.opType) +
                                 "' calls itself, or is nested over " +
                                 Twine(mostDepth) + " deep");
      if (total.nodes > mostNodes)
        return createStringError("the model's functions expand to over " +
                                 Twine(mostNodes) + " nodes");
    }
    return total;
  }

  llvm::Error add(proto::Node node) {
    ++visited;
    if (const proto::Function *function = findFunction(node))
      return addBody(node, *function);
    nodes.push_back(std::move(node));
    return llvm::Error::success();
  }

  std::vector<proto::Node> nodes;

private:
  const proto::Function *findFunction(const proto::Node &node) const {
    auto found = functions.find({node.domain, node.opType, node.overload});
    return found == functions.end() ? nullptr : found->second;
  }

  llvm::Error addCopy(proto::Node node) {
    copiedBytes += countBytes(node);
    if (copiedBytes > mostCopiedBytes)
      return createStringError("the model's functions expand to over " +
                               Twine(mostCopiedBytes >> 20) +
                               " MiB of names and attributes");
    return add(std::move(node));
  }

  llvm::Error addBody(const proto::Node &call,
                      const proto::Function &function) {
    if (call.inputs.size() > function.inputs.size() ||
        call.outputs.size() > function.outputs.size())
      return createStringError("node '" + Twine(call.name) +
                               "' has more inputs or outputs than function '" +
                               function.name + "'");
    llvm::StringMap<std::string> names{{"", ""}};
    for (size_t index = 0; index < function.inputs.size(); ++index)
      names[function.inputs[index]] =
          index < call.inputs.size() ? call.inputs[index] : "";
    std::string prefix = (call.name.empty() ? function.name : call.name) + "#" +
                         std::to_string(visited) + "/";
    auto rename = [&](std::string &name) {
      name = names.try_emplace(name, prefix + name).first->second;
    };

    for (proto::Node node : function.nodes) {
      llvm::for_each(node.inputs, rename);
      llvm::for_each(node.outputs, rename);
      if (!node.name.empty())
        node.name = prefix + node.name;
      bindAttributes(node, call, function);
      if (llvm::Error error = addCopy(std::move(node)))
        return error;
    }
    // A function may return an input, or one value twice.
    for (auto [inner, outer] : llvm::zip(function.outputs, call.outputs)) {
      proto::Node &copy = nodes.emplace_back();
      copy.opType = "Identity";
      rename(copy.inputs.emplace_back(inner));
      copy.outputs.push_back(outer);
      copiedBytes += countBytes(copy);
    }
    return llvm::Error::success();
  }

  /// An attribute that refers to one the call lacks takes the function's
  /// default, or is left out.
  static void bindAttributes(proto::Node &node, const proto::Node &call,
                             const proto::Function &function) {
    std::vector<proto::Attribute> written;
    written.swap(node.attributes);
    for (const proto::Attribute &attribute : written) {
      const proto::Attribute *value =
          attribute.refAttrName.empty() ? &attribute : nullptr;
      for (const auto *list : {&call.attributes, &function.defaults})
        for (const proto::Attribute &given : *list)
          if (!value && given.name == attribute.refAttrName)
            value = &given;
      if (value)
        node.attributes.emplace_back(*value).name = attribute.name;
    }
  }

  std::map<std::array<std::string, 3>, const proto::Function *> functions;
  llvm::DenseMap<const proto::Function *, Expansion> expansions;
  int visited = 0;
  size_t copiedBytes = 0;
};
} // namespace

llvm::Error tilefuse::onnx::inlineFunctions(proto::Model &model) {
  if (model.functions.empty())
    return llvm::Error::success();
  Inliner inliner(model);
  if (llvm::Error error = inliner.measure(model.graph->nodes, 0).takeError())
    return error;
  for (proto::Node &node : model.graph->nodes)
    if (llvm::Error error = inliner.add(std::move(node)))
      return error;
  model.graph->nodes = std::move(inliner.nodes);
  return llvm::Error::success();
}
