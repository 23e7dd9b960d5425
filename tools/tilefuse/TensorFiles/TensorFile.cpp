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

static bool fitsFixedSizes(ArrayRef<int64_t> shape,
                           const TensorDeclaration &input) {
  return std::ranges::equal(shape, input.shape,
                            [](int64_t size, const DeclaredDim &dim) {
                              return !dim.name.empty() || size == dim.size;
                            });
}

/// An entry can inflate a thousandfold, so its header is judged first.
static Expected<HostTensor> readNpzEntry(const ZipEntry &entry,
                                         const TensorDeclaration &input) {
  Expected<std::string> bytes = entry.unpackStart(maxNpyDataOffset);
  Expected<HostTensor> header =
      bytes ? parseNpyHeader(*bytes, entry.size, input.type)
            : bytes.takeError();
  if (!header)
    return header;
  if (!fitsFixedSizes(header->shape, input)) {
    auto dims = map_range(input.shape, [](const DeclaredDim &dim) {
      return dim.name.empty() ? itostr(dim.size) : dim.name;
    });
    return makeError("the entry has shape [{0}], but the graph declares [{1}]",
                     iterator_range(header->shape), join(dims, ", "));
  }
  bytes = entry.unpack();
  return bytes ? parseNpy(*bytes, input.type) : bytes.takeError();
}

/// The contents decide the format. Protobuf has no mark, so its name does.
Expected<HostTensor> tool::parseTensorFile(StringRef contents, StringRef path,
                                           const TensorDeclaration &input,
                                           bool needsName) {
  if (isGitLfsPointer(contents))
    return makeError("the file is a Git LFS pointer; run `git lfs pull`");
  if (contents.starts_with("PK\3\4") || contents.starts_with("PK\5\6")) {
    Expected<std::map<std::string, ZipEntry>> entries = listZip(contents);
    if (entries && any_of(make_first_range(*entries), [](StringRef name) {
          return name.ends_with("/data.pkl");
        }))
      return makeError("the file is from torch.save, whose pickles are not "
                       "read; save it with np.savez or safetensors");
    auto entry = findEntry(std::move(entries), input.name, ".npy", needsName);
    return entry ? readNpzEntry(*entry, input) : entry.takeError();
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
