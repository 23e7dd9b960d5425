//===- Safetensors.cpp - The safetensors format ---------------------------===//
//
// A file is the header's length in 8 bytes, the header, and the elements. The
// header is JSON, with offsets that count from its own end:
//
//   {"x": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}}
//
//===----------------------------------------------------------------------===//

#include "TensorFiles/Safetensors.h"

#include "Elements.h"
#include "Messages.h"
#include "tilefuse/Support/ShallowJson.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Endian.h"

using namespace llvm;
using namespace tilefuse;
using namespace tilefuse::tool;

Expected<std::map<std::string, SafetensorsEntry>>
tool::listSafetensors(StringRef contents) {
  constexpr size_t lengthBytes = 8;
  uint64_t length = contents.size() < lengthBytes
                        ? UINT64_MAX
                        : support::endian::read64le(contents.data());
  StringRef header = contents.substr(lengthBytes, length);
  if (header.size() != length)
    return makeError("the file is cut short in its header");
  StringRef data = contents.drop_front(lengthBytes + length);
  constexpr int64_t mostDepth = 8;
  std::optional<json::Value> root =
      expectedToOptional(parseShallowJson(header, mostDepth));
  if (!root || !root->getAsObject())
    return makeError("the header is damaged");

  std::map<std::string, SafetensorsEntry> entries;
  for (const auto &[key, value] : *root->getAsObject()) {
    if (StringRef(key) == "__metadata__")
      continue;
    SafetensorsEntry &entry = entries[key.str()];
    std::vector<uint64_t> range;
    json::Path::Root path;
    json::ObjectMapper fields(value, path);
    if (!fields || !fields.map("dtype", entry.type) ||
        !fields.map("shape", entry.shape) ||
        !fields.map("data_offsets", range) || range.size() != 2 ||
        range[0] > range[1] ||
        any_of(entry.shape, [](int64_t size) { return size < 0; }))
      return makeError("the header is damaged");
    if (range[1] > data.size())
      return makeError("the file is cut short in its data");
    entry.elements = data.slice(range[0], range[1]);
  }
  return entries;
}

Expected<HostTensor> SafetensorsEntry::read() const {
  auto known = StringSwitch<std::optional<ElementType>>(type)
                   .Case("F32", ElementType::F32)
                   .Case("F16", ElementType::F16)
                   .Case("BF16", ElementType::BF16)
                   .Case("I32", ElementType::I32)
                   .Case("I64", ElementType::I64)
                   .Case("BOOL", ElementType::Bool)
                   .Case("I8", ElementType::I8)
                   .Case("U8", ElementType::U8)
                   .Case("F8_E4M3", ElementType::F8E4M3)
                   .Case("F8_E5M2", ElementType::F8E5M2)
                   .Default(std::nullopt);
  if (!known)
    return makeError("the file holds {0}, which no graph takes; convert it to "
                     "the input's type",
                     type);
  HostTensor tensor{*known, shape, {}};
  if (countBytes(tensor.type, shape) != elements.size())
    return makeError("the file is damaged: its {0} bytes of data do not make "
                     "the {1} that its header gives",
                     elements.size(), describe(tensor));
  for (char byte : elements)
    tensor.bytes.push_back(
        std::byte(tensor.type == ElementType::Bool ? byte != 0 : byte));
  return tensor;
}
