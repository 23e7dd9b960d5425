//===- OnnxTensors.cpp - ONNX's element types and stored data -------------===//

#include "OnnxTensors.h"

#include "OnnxMessages.h"
#include "tilefuse/Dialect/Graph/IR/Limits.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::onnx;

static_assert(std::endian::native == std::endian::little,
              "ONNX's raw data is used as it is");

Type onnx::convertElementType(GraphBuilder &builder, int64_t code,
                              const Twine &subject) {
  struct TypeCode {
    StringLiteral name;
    std::optional<ElementType> type = std::nullopt;
  };
  static constexpr TypeCode codes[] = {{"undefined"},
                                       {"float", ElementType::F32},
                                       {"uint8", ElementType::U8},
                                       {"int8", ElementType::I8},
                                       {"uint16"},
                                       {"int16"},
                                       {"int32", ElementType::I32},
                                       {"int64", ElementType::I64},
                                       {"string"},
                                       {"bool", ElementType::Bool},
                                       {"float16", ElementType::F16},
                                       {"double"},
                                       {"uint32"},
                                       {"uint64"},
                                       {"complex64"},
                                       {"complex128"},
                                       {"bfloat16", ElementType::BF16},
                                       {"float8e4m3fn", ElementType::F8E4M3},
                                       {"float8e4m3fnuz"},
                                       {"float8e5m2", ElementType::F8E5M2},
                                       {"float8e5m2fnuz"},
                                       {"uint4"},
                                       {"int4"},
                                       {"float4e2m1"}};
  bool isListed = code >= 0 && code < std::ssize(codes);
  if (isListed && codes[code].type)
    return builder.getType(*codes[code].type);
  builder.fail(
      subject + " has the unsupported type " +
      (isListed ? codes[code].name.str() : std::to_string(code)) +
      (getFourBitHolder(builder, code)
           ? "; only constants and QuantizeLinear's results may have 4 bits"
           : "; the types are f32, f16, bf16, int32, int64, bool, int8, uint8, "
             "float8e4m3fn and float8e5m2"));
  return {};
}

Type onnx::getFourBitHolder(GraphBuilder &builder, int64_t code) {
  constexpr int64_t uint4 = 21, int4 = 22;
  if (code != uint4 && code != int4)
    return {};
  return builder.getType(code == int4 ? ElementType::I8 : ElementType::U8);
}

bool onnx::isFloatCode(int64_t code) {
  constexpr int64_t f32 = 1, f16 = 10, bf16 = 16;
  return code == f32 || code == f16 || code == bf16;
}

bool onnx::checkSizes(GraphBuilder &builder, ArrayRef<Expr> shape,
                      const Twine &subject) {
  if (std::optional<std::string> broken = graph::findBrokenLimit(shape))
    builder.fail(subject + " " + *broken);
  return !builder.hasFailed();
}

/// Resolves links, so that a model cannot name files outside its folder.
static llvm::Expected<std::string> findInside(StringRef folder,
                                              StringRef location) {
  namespace fs = llvm::sys::fs;
  namespace path = llvm::sys::path;
  auto outside = [] {
    return llvm::createStringError(
        "is outside the model's folder; put the file itself inside, not a "
        "link to it, and name it by a relative path");
  };
  if (folder.empty())
    return llvm::createStringError(
        "cannot be found: the model came from memory, with no folder");
  SmallString<128> relative(location), root, file;
  path::remove_dots(relative, /*remove_dot_dot=*/true);
  if (path::is_absolute(relative) || relative == ".." ||
      relative.starts_with("../"))
    return outside();
  std::error_code error = fs::real_path(folder, root);
  if (!error)
    error = fs::real_path(Twine(root) + "/" + relative, file);
  if (error == std::errc::no_such_file_or_directory)
    return llvm::createStringError("is missing; copy it into " + root +
                                   ", beside the model");
  if (error)
    return llvm::createStringError("cannot be read: " + error.message());
  if (!root.ends_with("/"))
    root += "/";
  if (!(file + "/").str().starts_with(root.str()))
    return outside();
  if (!fs::is_regular_file(file))
    return llvm::createStringError("is not a file");
  return std::string(file);
}

static llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
mapExternalFile(StringRef folder, StringRef location) {
  llvm::Expected<std::string> path = findInside(folder, location);
  if (!path)
    return path.takeError();
  auto file = llvm::MemoryBuffer::getFile(*path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (!file)
    return llvm::createStringError("cannot be read: " +
                                   file.getError().message());
  if (isGitLfsPointer((*file)->getBuffer()))
    return llvm::createStringError("is a Git LFS pointer; run `git lfs pull`");
  return std::move(*file);
}

namespace {
struct ExternalRange {
  StringRef location;
  uint64_t offset = 0;
  /// The tensor's shape decides if this is not given.
  std::optional<uint64_t> length;
};
} // namespace

static llvm::Expected<ExternalRange> getRange(const proto::Tensor &tensor) {
  ExternalRange range;
  for (const proto::Entry &entry : tensor.externalData) {
    StringRef key = entry.key, value = entry.value;
    if (key == "location")
      range.location = value;
    else if ((key == "offset" && value.getAsInteger(10, range.offset)) ||
             (key == "length" &&
              value.getAsInteger(10, range.length.emplace())))
      return llvm::createStringError("has a bad external data " + key + " '" +
                                     value + "'");
  }
  return range;
}

std::set<std::string>
onnx::listExternalFiles(ArrayRef<const proto::Tensor *> tensors) {
  std::set<std::string> locations;
  for (const proto::Tensor *tensor : tensors)
    if (tensor->isExternal())
      if (auto range = llvm::expectedToOptional(getRange(*tensor)))
        locations.insert(range->location.str());
  return locations;
}

void onnx::visitExternalData(ArrayRef<const proto::Tensor *> tensors,
                             StringRef folder,
                             function_ref<void(StringRef)> use) {
  // What cannot be read here fails the import too, if the graph uses it.
  std::map<StringRef, std::multimap<uint64_t, uint64_t>> lengthsByOffset;
  for (const proto::Tensor *tensor : tensors)
    if (tensor->isExternal())
      if (auto range = llvm::expectedToOptional(getRange(*tensor)))
        lengthsByOffset[range->location].emplace(
            range->offset, range->length.value_or(UINT64_MAX));

  for (const auto &[location, ranges] : lengthsByOffset) {
    auto file = llvm::expectedToOptional(mapExternalFile(folder, location));
    StringRef contents = file ? (*file)->getBuffer() : "";
    // Each byte is passed once, however the ranges overlap.
    const char *visited = contents.begin();
    for (auto [offset, length] : ranges) {
      StringRef range = contents.substr(offset, length);
      const char *begin = std::max(visited, range.begin());
      visited = std::max(visited, range.end());
      use(StringRef(begin, visited - begin));
    }
  }
}

/// The first of a byte's two elements is in its low half.
static DenseElementsAttr getFromNibbles(RankedTensorType type,
                                        StringRef bytes) {
  int sign = type.getElementType().isUnsignedInteger() ? 0 : 8;
  std::vector<char> values(type.getNumElements());
  for (auto [index, value] : llvm::enumerate(values))
    value =
        char(((uint8_t(bytes[index / 2]) >> index % 2 * 4 & 15) ^ sign) - sign);
  return DenseElementsAttr::getFromRawBuffer(type, values);
}

static DenseElementsAttr getFromBytes(RankedTensorType type, StringRef bytes,
                                      bool hasNibbles) {
  if (hasNibbles)
    return getFromNibbles(type, bytes);
  if (!type.getElementType().isInteger(1) || bytes.empty())
    return DenseElementsAttr::getFromRawBuffer(type,
                                               {bytes.data(), bytes.size()});
  return DenseElementsAttr::get(
      type, llvm::map_to_vector(bytes, [](char byte) { return byte != 0; }));
}

static DenseElementsAttr readExternalData(GraphBuilder &builder,
                                          const proto::Tensor &tensor,
                                          RankedTensorType type, uint64_t bytes,
                                          StringRef folder,
                                          const Twine &subject) {
  auto refuse = [&](const Twine &reason) {
    builder.fail(subject + " " + reason);
    return DenseElementsAttr();
  };
  llvm::Expected<ExternalRange> range = getRange(tensor);
  if (!range)
    return refuse(llvm::toString(range.takeError()));
  if (range->length && *range->length != bytes)
    return refuse("has " + Twine(*range->length) +
                  " bytes of data, but its shape needs " + Twine(bytes));

  std::string place = "has its data in '" + range->location.str() + "', which ";
  auto file = mapExternalFile(folder, range->location);
  if (!file)
    return refuse(place + llvm::toString(file.takeError()));
  uint64_t size = (*file)->getBufferSize();
  if (range->offset > size || bytes > size - range->offset)
    return refuse(place + "has " + Twine(size) + " bytes, too few for " +
                  Twine(bytes) + " at offset " + Twine(range->offset) +
                  "; it is cut short, or belongs to another model");
  return getFromBytes(type, (*file)->getBuffer().substr(range->offset, bytes),
                      bool(getFourBitHolder(builder, tensor.dataType)));
}

/// Packs a list of numbers. A narrow float is listed as its bits, and 4-bit
/// integers as their bytes.
template <typename Stored, typename List>
static std::string pack(const List &list) {
  std::vector<Stored> elements(list.begin(), list.end());
  return {reinterpret_cast<const char *>(elements.data()),
          elements.size() * sizeof(Stored)};
}

static std::string packListedData(const proto::Tensor &tensor,
                                  ElementType type) {
  switch (type) {
  case ElementType::F32:
    return pack<float>(tensor.floatData);
  case ElementType::F16:
  case ElementType::BF16:
    return pack<uint16_t>(tensor.int32Data);
  case ElementType::I32:
    return pack<int32_t>(tensor.int32Data);
  case ElementType::I64:
    return pack<int64_t>(tensor.int64Data);
  case ElementType::Bool:
  case ElementType::I8:
  case ElementType::U8:
  case ElementType::F8E4M3:
  case ElementType::F8E5M2:
    break;
  }
  return pack<uint8_t>(tensor.int32Data);
}

DenseElementsAttr onnx::readTensor(GraphBuilder &builder,
                                   const proto::Tensor &tensor,
                                   StringRef folder, const Twine &subject) {
  Type holder = getFourBitHolder(builder, tensor.dataType);
  Type element =
      holder ? holder : convertElementType(builder, tensor.dataType, subject);
  Shape shape(tensor.dims.begin(), tensor.dims.end());
  if (!checkSizes(builder, shape, subject))
    return {};
  RankedTensorType type = graph::getTensorType(shape, element);
  uint64_t bytes = type.getNumElements() * graph::getElementBytes(element);
  if (holder)
    bytes = (bytes + 1) / 2;
  if (tensor.isExternal())
    return readExternalData(builder, tensor, type, bytes, folder, subject);

  std::string packed = packListedData(tensor, getHostType(element));
  StringRef data = tensor.rawData.value_or(packed);
  if (data.size() != bytes) {
    builder.fail(subject + " has " + Twine(data.size()) +
                 " bytes of data, but its shape needs " + Twine(bytes));
    return {};
  }
  return getFromBytes(type, data, bool(holder));
}
