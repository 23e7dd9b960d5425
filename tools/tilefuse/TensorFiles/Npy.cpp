//===- Npy.cpp - NumPy's .npy files ---------------------------------------===//
//
// A file is a magic string, a version, the header's length, the header and the
// elements. The header is a Python literal:
//
//   {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
//
//===----------------------------------------------------------------------===//

#include "TensorFiles/Npy.h"

#include "Elements.h"
#include "Messages.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/EndianStream.h"

using namespace llvm;
using namespace tilefuse;
using namespace tilefuse::tool;

namespace {
struct Header {
  std::optional<StringRef> descriptor;
  std::optional<bool> isFortranOrder;
  std::optional<std::vector<int64_t>> shape;
};

class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : text(text) {}

  std::optional<Header> parse() {
    if (!consume("{") || !parseList("}", [&] { return parseEntry(); }) ||
        !text.trim().empty() || !header.descriptor || !header.isFortranOrder ||
        !header.shape)
      return std::nullopt;
    return header;
  }

private:
  bool consume(StringRef token) {
    text = text.ltrim();
    return text.consume_front(token);
  }

  /// Parses items up to `closer`, with a comma after each but perhaps the last.
  bool parseList(StringRef closer, function_ref<bool()> parseItem) {
    while (!consume(closer)) {
      if (!parseItem())
        return false;
      if (!consume(","))
        return consume(closer);
    }
    return true;
  }

  bool parseString(StringRef &value) {
    for (StringRef quote : {"'", "\""}) {
      if (!consume(quote))
        continue;
      value = text.take_front(text.find(quote));
      text = text.drop_front(value.size());
      return text.consume_front(quote);
    }
    return false;
  }

  bool parseDimension() {
    int64_t size = 0;
    if (text.consumeInteger(10, size) || size < 0)
      return false;
    header.shape->push_back(size);
    // Python 2 marked long integers.
    text.consume_front("L");
    return true;
  }

  bool parseEntry() {
    StringRef key;
    if (!parseString(key) || !consume(":"))
      return false;
    if (key == "descr")
      return parseString(header.descriptor.emplace());
    if (key == "fortran_order") {
      header.isFortranOrder = consume("True");
      return *header.isFortranOrder || consume("False");
    }
    header.shape.emplace();
    return key == "shape" && consume("(") &&
           parseList(")", [&] { return parseDimension(); });
  }

  StringRef text;
  Header header;
};
} // namespace

/// NumPy lacks bf16 and FP8.
static ElementType getStoredType(ElementType type) {
  return isFloatingPoint(type) && type != ElementType::F16 ? ElementType::F32
                                                           : type;
}

/// Returns NumPy's code without its byte order, such as "f4".
static std::string getTypeCode(ElementType type) {
  char kind = isFloatingPoint(type) ? 'f' : type == ElementType::U8 ? 'u' : 'i';
  return (type == ElementType::Bool ? 'b' : kind) + utostr(widthOf(type));
}

/// Turns "f4" into "float32".
static std::string getNumpyName(StringRef code) {
  if (code == "b1")
    return "bool";
  StringRef kind = StringSwitch<StringRef>(code.take_front())
                       .Case("f", "float")
                       .Case("i", "int")
                       .Case("u", "uint")
                       .Case("c", "complex")
                       .Default("");
  uint8_t width = 0;
  if (kind.empty() || code.drop_front().getAsInteger(10, width))
    return formatv("'{0}'", code);
  return formatv("{0}{1}", kind, 8 * width);
}

/// Parses the header, and leaves the elements in `contents`.
static Expected<Header> consumeHeader(StringRef &contents) {
  if (!contents.consume_front(npyMagic))
    return makeError("not a .npy file");
  // No real file ends before the longest length field does.
  if (contents.size() < 6)
    return makeError("the file is cut short in its header");
  int version = static_cast<uint8_t>(contents[0]);
  if (version < 1 || version > 3)
    return makeError("unknown .npy format version {0}", version);
  size_t length = version == 1 ? support::endian::read16le(contents.data() + 2)
                               : support::endian::read32le(contents.data() + 2);
  contents = contents.drop_front(version == 1 ? 4 : 6);
  if (length > maxNpyHeaderBytes)
    return makeError("the header is damaged, or over the limit of {0} bytes",
                     maxNpyHeaderBytes);
  if (contents.size() < length)
    return makeError("the file is cut short in its header");
  std::optional<Header> header =
      HeaderParser(contents.take_front(length)).parse();
  if (!header)
    return makeError("the header is damaged, or is not of a plain array");
  contents = contents.drop_front(length);
  return *header;
}

/// Fills `tensor` from elements whose first index changes fastest.
static void copyFromFortranOrder(StringRef elements, HostTensor &tensor) {
  size_t width = widthOf(tensor.type), rank = tensor.shape.size();
  SmallVector<size_t> strides(rank, width), index(rank);
  for (size_t dim = rank; dim-- > 1;)
    strides[dim - 1] = strides[dim] * tensor.shape[dim];

  size_t to = 0;
  for (size_t from = 0; from < elements.size(); from += width) {
    std::memcpy(&tensor.bytes[to], elements.data() + from, width);
    for (size_t dim = 0; dim < rank; ++dim) {
      to += strides[dim];
      if (++index[dim] < static_cast<size_t>(tensor.shape[dim]))
        break;
      to -= strides[dim] * std::exchange(index[dim], 0);
    }
  }
}

static HostTensor narrowTo(ElementType type, const HostTensor &wide) {
  size_t count = countElements(wide);
  HostTensor narrow{type, wide.shape,
                    std::vector<std::byte>(count * widthOf(type))};
  for (size_t i = 0; i < count; ++i)
    if (type == ElementType::BF16)
      storeElement(narrow, i, roundToBF16(loadElement<float>(wide, i)));
    else
      storeElement(narrow, i, roundToFP8(loadElement<float>(wide, i), type));
  return narrow;
}

/// Returns the stored tensor without its elements, which take `dataBytes`.
static Expected<HostTensor> checkHeader(const Header &header, size_t dataBytes,
                                        ElementType type) {
  HostTensor tensor{getStoredType(type), *header.shape, {}};
  StringRef code = header.descriptor->ltrim("<>|=");
  std::string wanted = getTypeCode(tensor.type);
  if (code.starts_with("O"))
    return makeError("the file holds pickled Python objects; save one array "
                     "with np.save, or several with np.savez");
  if (code != wanted)
    return makeError("the file holds {0}, but the graph declares {1}, which "
                     "needs {2}; convert it with .astype('{2}')",
                     getNumpyName(code), nameOf(type), getNumpyName(wanted));
  if (countBytes(tensor.type, tensor.shape) != dataBytes)
    return makeError("the file is damaged: its {0} bytes of data do not make "
                     "the {1} that its header gives",
                     dataBytes, describe(tensor));
  if (Error error = checkFitInMemory(tensor, "the input"))
    return error;
  return tensor;
}

Expected<HostTensor> tool::parseNpyHeader(StringRef start, size_t fileBytes,
                                          ElementType type) {
  StringRef rest = start;
  Expected<Header> header = consumeHeader(rest);
  if (!header)
    return header.takeError();
  return checkHeader(*header, fileBytes - (start.size() - rest.size()), type);
}

Expected<HostTensor> tool::parseNpy(StringRef contents, ElementType type) {
  Expected<Header> header = consumeHeader(contents);
  if (!header)
    return header.takeError();
  HostTensor tensor;
  if (Error error =
          checkHeader(*header, contents.size(), type).moveInto(tensor))
    return error;

  tensor.bytes.resize(contents.size());
  if (*header->isFortranOrder)
    copyFromFortranOrder(contents, tensor);
  else
    copy(contents, reinterpret_cast<char *>(tensor.bytes.data()));

  size_t width = widthOf(tensor.type);
  if (header->descriptor->starts_with(">"))
    for (auto at = tensor.bytes.begin(); at != tensor.bytes.end(); at += width)
      std::reverse(at, at + width);
  if (type == ElementType::Bool)
    for (std::byte &value : tensor.bytes)
      value = std::byte(value != std::byte(0));
  if (type != tensor.type)
    return narrowTo(type, tensor);
  return tensor;
}

void tool::writeNpy(const HostTensor &tensor, raw_ostream &stream) {
  std::string header = "{'descr': '";
  header += widthOf(getStoredType(tensor.type)) == 1 ? '|' : '<';
  header += getTypeCode(getStoredType(tensor.type));
  header += "', 'fortran_order': False, 'shape': (";
  for (int64_t size : tensor.shape)
    header += itostr(size) + ", ";
  header += ")}";
  // The elements start at a multiple of 64 bytes.
  size_t used = npyMagic.size() + 4 + header.size() + 1;
  header.append(alignTo(used, 64) - used, ' ') += '\n';

  stream << npyMagic << '\1' << '\0';
  support::endian::Writer writer(stream, endianness::little);
  writer.write<uint16_t>(header.size());
  stream << header;
  if (tensor.type == getStoredType(tensor.type)) {
    stream.write(reinterpret_cast<const char *>(tensor.bytes.data()),
                 tensor.bytes.size());
    return;
  }
  for (size_t i = 0, count = countElements(tensor); i < count; ++i)
    writer.write(loadFloat(tensor, i));
}

std::string tool::getNpyFileName(StringRef tensorName) {
  std::string name;
  for (char c : tensorName) {
    if (c == '/' || c == '\\' || c == '%' || (isASCII(c) && !isPrint(c)))
      name += "%" + toHex(StringRef(&c, 1));
    else
      name += c;
  }
  return name + ".npy";
}
