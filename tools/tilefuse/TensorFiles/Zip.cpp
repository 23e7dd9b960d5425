//===- Zip.cpp - The archives behind NumPy's .npz files -------------------===//
//
// A record at the end locates the directory, which locates each entry's header.
// A field that is all ones has its value in a 64-bit record. The layouts are
// those of PKWARE's APPNOTE, section 4.3.
//
//===----------------------------------------------------------------------===//

#include "TensorFiles/Zip.h"

#include "Messages.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CRC.h"

#define ZLIB_CONST
#include <zlib.h>

using namespace llvm;
using namespace tilefuse::tool;

/// A little-endian field. What lies past the end reads as zeros.
static uint64_t readField(StringRef record, size_t offset, size_t bytes) {
  uint64_t value = 0;
  for (char byte : reverse(record.substr(offset, bytes)))
    value = value << 8 | uint8_t(byte);
  return value;
}

static Error makeDamageError() {
  return makeError("the archive is damaged or cut short");
}

/// Returns the directory and what follows it.
static std::optional<StringRef> findDirectory(StringRef archive) {
  constexpr size_t endBytes = 22, locatorBytes = 20;
  size_t end = archive.rfind("PK\5\6");
  if (end == StringRef::npos || archive.size() - end < endBytes)
    return std::nullopt;
  if (end < locatorBytes ||
      !archive.substr(end - locatorBytes).starts_with("PK\6\7"))
    return archive.substr(readField(archive, end + 16, 4));
  StringRef wide =
      archive.substr(readField(archive, end - locatorBytes + 8, 8));
  if (!wide.starts_with("PK\6\6"))
    return std::nullopt;
  return archive.substr(readField(wide, 48, 8));
}

/// `fields` are in the order in which the 64-bit record holds them.
static void widen(StringRef extras, ArrayRef<uint64_t *> fields) {
  constexpr uint64_t wideRecord = 1;
  while (!extras.empty() && readField(extras, 0, 2) != wideRecord)
    extras = extras.substr(4 + readField(extras, 2, 2));
  size_t offset = 4;
  for (uint64_t *field : fields)
    if (*field == UINT32_MAX)
      *field = readField(extras, std::exchange(offset, offset + 8), 8);
}

Expected<std::map<std::string, ZipEntry>>
tilefuse::tool::listZip(StringRef archive) {
  constexpr size_t listingBytes = 46, headerBytes = 30;
  std::optional<StringRef> directory = findDirectory(archive);
  if (!directory)
    return makeDamageError();
  std::map<std::string, ZipEntry> entries;
  StringRef listing = *directory;
  while (listing.starts_with("PK\1\2")) {
    uint64_t packedSize = readField(listing, 20, 4),
             size = readField(listing, 24, 4),
             nameSize = readField(listing, 28, 2),
             extraSize = readField(listing, 30, 2),
             offset = readField(listing, 42, 4);
    widen(listing.substr(listingBytes + nameSize, extraSize),
          {&size, &packedSize, &offset});
    StringRef header = archive.substr(offset);
    StringRef packed = header.substr(headerBytes + readField(header, 26, 2) +
                                         readField(header, 28, 2),
                                     packedSize);
    if (!header.starts_with("PK\3\4") || packed.size() != packedSize)
      return makeDamageError();
    entries[listing.substr(listingBytes, nameSize).str()] = {
        packed, size, uint32_t(readField(listing, 16, 4)),
        uint16_t(readField(listing, 10, 2))};
    listing = listing.substr(listingBytes + nameSize + extraSize +
                             readField(listing, 32, 2));
  }
  if (!listing.starts_with("PK\5\6") && !listing.starts_with("PK\6\6"))
    return makeDamageError();
  return entries;
}

/// Stops soon after `size` bytes. It grows the result as it goes, so that a
/// false `size` takes no memory.
static std::string inflateStart(StringRef packed, uint64_t size) {
  size_t piece = std::min<uint64_t>(size, 1 << 20);
  z_stream stream{};
  std::string bytes;
  int status = inflateInit2(&stream, -MAX_WBITS);
  stream.next_in = packed.bytes_begin();
  while (status == Z_OK && bytes.size() < size) {
    stream.avail_in =
        std::min<size_t>(packed.bytes_end() - stream.next_in, piece);
    bytes.resize(bytes.size() + piece);
    stream.next_out = reinterpret_cast<Bytef *>(&bytes[bytes.size() - piece]);
    stream.avail_out = piece;
    status = inflate(&stream, Z_NO_FLUSH);
    bytes.resize(bytes.size() - stream.avail_out);
  }
  inflateEnd(&stream);
  return bytes;
}

Expected<std::string> ZipEntry::unpackStart(uint64_t count) const {
  if (method != 0 && method != Z_DEFLATED)
    return makeError("compression method {0} is not supported; save it with "
                     "numpy.savez or numpy.savez_compressed",
                     method);
  count = std::min(count, size);
  std::string bytes = method == 0 ? packed.take_front(count).str()
                                  : inflateStart(packed, count);
  if (bytes.size() < count)
    return makeDamageError();
  bytes.resize(count);
  return bytes;
}

Expected<std::string> ZipEntry::unpack() const {
  Expected<std::string> bytes = unpackStart(size);
  if (bytes && llvm::crc32(arrayRefFromStringRef(*bytes)) != checksum)
    return makeDamageError();
  return bytes;
}
