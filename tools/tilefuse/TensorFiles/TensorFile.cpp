//===- TensorFile.cpp - A file of one tensor, or of several ---------------===//

#include "TensorFiles/TensorFile.h"

#include "Elements.h"
#include "Messages.h"
#include "TensorFiles/Npy.h"
#include "TensorFiles/Safetensors.h"
#include "TensorFiles/Zip.h"
#include "tilefuse/Import/OnnxTensorFile.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace tilefuse;
using namespace tilefuse::tool;

/// Each entry's name ends in `suffix`.
template <typename Entry>
static Expected<Entry> findEntry(Expected<std::map<std::string, Entry>> entries,
                                 StringRef name, StringRef suffix,
                                 bool needsName) {
  if (!entries)
    return entries.takeError();
  if (auto found = entries->find((name + suffix).str());
      found != entries->end())
    return found->second;
  if (!needsName && entries->size() == 1)
    return entries->begin()->second;
  constexpr size_t mostNames = 12;
  SmallVector<StringRef> names;
  for (StringRef own : make_first_range(*entries)) {
    own.consume_back(suffix);
    if (names.size() <= mostNames)
      names.push_back(names.size() < mostNames ? own : "...");
  }
  return makeError("no entry has that name; the file holds: {0}",
                   names.empty() ? "nothing" : join(names, ", "));
}

static Expected<HostTensor> expectType(Expected<HostTensor> tensor,
                                       ElementType type) {
  if (tensor && tensor->type != type)
    return makeError("the file holds {0}, but the graph declares {1}; convert "
                     "it before saving",
                     nameOf(tensor->type), nameOf(type));
  return tensor;
}

/// The contents decide the format. Protobuf has no mark, so its name does.
static Expected<HostTensor> parseTensorFile(StringRef contents, StringRef path,
                                            const TensorDeclaration &input,
                                            bool needsName) {
  if (isGitLfsPointer(contents))
    return makeError("the file is a Git LFS pointer; run `git lfs pull`");
  if (contents.starts_with("PK\3\4") || contents.starts_with("PK\5\6")) {
    auto entry = findEntry(listZip(contents), input.name, ".npy", needsName);
    Expected<std::string> bytes = entry ? entry->unpack() : entry.takeError();
    return bytes ? parseNpy(*bytes, input.type) : bytes.takeError();
  }
  StringRef extension = sys::path::extension(path);
  bool isNpy = contents.starts_with(npyMagic);
  bool isOnnx = !isNpy && extension.equals_insensitive(".pb");
  constexpr size_t headerStart = 8;
  if (!isNpy && !isOnnx &&
      (contents.substr(headerStart).starts_with("{\"") ||
       extension.equals_insensitive(".safetensors"))) {
    auto entry =
        findEntry(listSafetensors(contents), input.name, "", needsName);
    return entry ? expectType(entry->read(), input.type) : entry.takeError();
  }
  if (needsName)
    return makeError("--inputs takes a folder, or a .npz or safetensors file; "
                     "give one tensor with --input NAME=FILE");
  if (!isOnnx)
    return parseNpy(contents, input.type);
  StringRef folder = sys::path::parent_path(path);
  return expectType(parseOnnxTensor(contents, folder.empty() ? "." : folder),
                    input.type);
}

Expected<HostTensor> tool::readTensorFile(StringRef path,
                                          const TensorDeclaration &input,
                                          bool needsName) {
  auto file = MemoryBuffer::getFile(path, /*IsText=*/false,
                                    /*RequiresNullTerminator=*/false);
  if (!file)
    return makeError("{0}: {1}", path, file.getError().message());
  Expected<HostTensor> tensor =
      parseTensorFile((*file)->getBuffer(), path, input, needsName);
  if (!tensor)
    return makeError("{0}: {1}", path, toString(tensor.takeError()));
  return tensor;
}
