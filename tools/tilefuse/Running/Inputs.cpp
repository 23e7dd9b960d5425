//===- Inputs.cpp - A run's inputs, read or drawn at random ---------------===//

#include "Running/Inputs.h"

#include "Elements.h"
#include "Messages.h"
#include "TensorFiles/Npy.h"
#include "TensorFiles/TensorFile.h"
#include "tilefuse/Import/OnnxTensorFile.h"
#include "tilefuse/Report/Setting.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <random>
#include <set>

using namespace llvm;
using namespace tilefuse;
using namespace tilefuse::tool;

/// Floats lie within 0.5 of zero, so that deep f16 products stay finite.
/// Integers are 0 or 1, so that they can serve as indices and as masks,
/// but 8-bit ones are quantised numbers, and fill their range.
static void fillRandomly(HostTensor &tensor, uint64_t seed, bool isPositive) {
  tensor.bytes.resize(*countBytes(tensor.type, tensor.shape));
  // The standard fixes this engine's output, but no distribution's.
  std::mt19937_64 engine(seed);
  float least = isPositive ? 0.25f : -0.5f;
  auto drawFloat = [&] { return (engine() >> 32) * 0x1p-32f + least; };
  auto drawBit = [&] { return engine() >> 63; };
  auto fill = [&](auto draw) {
    for (size_t i = 0, count = countElements(tensor); i < count; ++i)
      storeElement(tensor, i, draw());
  };
  // Rounding is slow, so draw from values rounded once.
  auto fillRounded = [&](auto round) {
    std::vector<decltype(round(0))> values(1 << 14);
    for (auto &value : values)
      value = round(drawFloat());
    fill([&] { return values[engine() % values.size()]; });
  };
  switch (tensor.type) {
  case ElementType::F32:
    return fill(drawFloat);
  case ElementType::F16:
    return fillRounded(roundToF16);
  case ElementType::F8E4M3:
  case ElementType::F8E5M2:
    return fillRounded(
        [&](float value) { return roundToFP8(value, tensor.type); });
  case ElementType::I8:
  case ElementType::U8:
    return fill([&] { return static_cast<uint8_t>(engine() >> 56); });
  case ElementType::BF16:
    return fill([&] { return roundToBF16(drawFloat()); });
  case ElementType::I32:
    return fill([&] { return static_cast<int32_t>(drawBit()); });
  case ElementType::I64:
    return fill([&] { return static_cast<int64_t>(drawBit()); });
  case ElementType::Bool:
    return fill([&] { return static_cast<uint8_t>(drawBit()); });
  }
}

Expected<HostTensor> tool::drawTensor(const TensorDeclaration &declared,
                                      ArrayRef<int64_t> shape, uint64_t seed,
                                      bool isPositive) {
  HostTensor tensor{declared.type, shape.vec(), {}};
  if (Error error = checkFitInMemory(tensor, "input '" + declared.name + "'"))
    return error;
  fillRandomly(tensor, seed, isPositive);
  return tensor;
}

static Expected<std::vector<HostTensor>>
drawInputs(ArrayRef<TensorDeclaration> declarations, const Options &options) {
  std::map<std::string, int64_t> dims = options.dims;
  std::vector<std::string> defaults;
  std::vector<HostTensor> inputs;
  for (const TensorDeclaration &declared : declarations) {
    std::vector<int64_t> shape;
    for (const DeclaredDim &dim : declared.shape) {
      if (!dim.name.empty() && dims.emplace(dim.name, defaultDimSize).second)
        defaults.push_back(formatv("{0}={1}", dim.name, defaultDimSize));
      shape.push_back(dim.name.empty() ? dim.size : dims[dim.name]);
    }
    inputs.push_back({declared.type, std::move(shape), {}});
  }
  if (Error error = checkFitInMemory(inputs, "the random inputs"))
    return error;
  for (auto [position, input] : enumerate(inputs))
    fillRandomly(input, position + 1, /*isPositive=*/false);

  std::string note = "no inputs given; using seeded random ones";
  if (!defaults.empty())
    note += ", with " + join(defaults, ", ") + " (change with --dim)";
  if (!options.quiet && !inputs.empty())
    printNote(note);
  return inputs;
}

/// A file found by its position must not call itself another input.
static Error checkStoredName(StringRef path,
                             ArrayRef<TensorDeclaration> declarations,
                             StringRef name) {
  auto file = MemoryBuffer::getFile(path, /*IsText=*/false,
                                    /*RequiresNullTerminator=*/false);
  std::string stored = file ? getOnnxTensorName((*file)->getBuffer()) : "";
  if (stored == name || none_of(declarations, [&](const auto &declared) {
        return declared.name == stored;
      }))
    return Error::success();
  return makeError("{0} is numbered for input '{1}', but holds input '{2}'; "
                   "renumber the files, or give each with --input NAME=FILE",
                   path, name, stored);
}

static Expected<std::string>
findInputFile(ArrayRef<TensorDeclaration> declarations, size_t position,
              const Options &options) {
  const std::string &name = declarations[position].name;
  if (auto given = options.inputFiles.find(name);
      given != options.inputFiles.end())
    return given->second;
  if (options.inputFolder.empty())
    return makeError("input '{0}' is missing; give it with --input {0}=FILE",
                     name);
  if (!sys::fs::is_directory(options.inputFolder))
    return options.inputFolder;
  SmallString<128> path(options.inputFolder), numbered = path;
  sys::path::append(path, getNpyFileName(name));
  SmallString<128> proto = path;
  sys::path::replace_extension(proto, ".pb");
  // ONNX's test data goes by position.
  sys::path::append(numbered, "input_" + Twine(position) + ".pb");
  for (StringRef candidate : {path.str(), proto.str()})
    if (sys::fs::exists(candidate))
      return candidate.str();
  if (!sys::fs::exists(numbered))
    return makeError("input '{0}' is missing: there is no {1}", name, path);
  if (Error error = checkStoredName(numbered, declarations, name))
    return error;
  return std::string(numbered);
}

static Expected<HostTensor> readInput(ArrayRef<TensorDeclaration> declarations,
                                      size_t position, const Options &options) {
  const TensorDeclaration &declared = declarations[position];
  Expected<std::string> path = findInputFile(declarations, position, options);
  if (!path)
    return path.takeError();
  Expected<HostTensor> tensor = readTensorFile(
      *path, declared, /*needsName=*/*path == options.inputFolder);
  if (!tensor)
    return makeError("input '{0}': {1}", declared.name,
                     toString(tensor.takeError()));
  // Whatever runs the graph checks the rest of the shape.
  for (auto [dim, size] : zip(declared.shape, tensor->shape))
    if (auto fixed = options.dims.find(dim.name);
        fixed != options.dims.end() && fixed->second != size)
      return makeError("input '{0}' has {1} = {2}, but --dim gives {3}",
                       declared.name, dim.name, size, fixed->second);
  return tensor;
}

static Error checkNames(ArrayRef<TensorDeclaration> declarations,
                        const Options &options) {
  std::vector<StringRef> inputNames;
  std::set<StringRef> dimNames;
  for (const TensorDeclaration &declared : declarations) {
    inputNames.emplace_back(declared.name);
    for (const DeclaredDim &dim : declared.shape)
      dimNames.insert(dim.name);
  }
  for (const std::string &name : make_first_range(options.inputFiles))
    if (!is_contained(inputNames, name))
      return makeError("the graph has no input '{0}'; its inputs are: {1}",
                       name, join(inputNames, ", "));
  // Loading a model has checked these names, and fixed those dimensions.
  if (!options.sourceIsModel())
    for (const std::string &name : make_first_range(options.dims))
      if (!dimNames.contains(name))
        return makeError("{0} has no symbolic dimension '{1}'", options.source,
                         name);
  return Error::success();
}

Expected<std::vector<HostTensor>>
tool::gatherInputs(ArrayRef<TensorDeclaration> declarations,
                   const Options &options) {
  if (Error error = checkNames(declarations, options))
    return error;
  if (options.inputFolder.empty() && options.inputFiles.empty())
    return drawInputs(declarations, options);
  if (!options.inputFolder.empty() && !sys::fs::exists(options.inputFolder))
    return makeError("--inputs: there is no folder {0}, and no such file",
                     options.inputFolder);

  std::vector<HostTensor> inputs;
  for (size_t position = 0; position < declarations.size(); ++position)
    if (Error error = readInput(declarations, position, options)
                          .moveInto(inputs.emplace_back()))
      return error;
  return inputs;
}
