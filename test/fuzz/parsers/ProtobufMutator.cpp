//===- ProtobufMutator.cpp - Changes one field of a message ---------------===//
//
// Nearly every change of bytes breaks a length around them, and then reaches no
// op's converter. This changes a field, at any depth, and mends the lengths.
//
//===----------------------------------------------------------------------===//

#include "Target.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/LEB128.h"
#include "llvm/Support/raw_ostream.h"

#include <random>

using namespace llvm;

namespace {
enum Wire : uint8_t { Varint = 0, Bytes = 2, Fixed32 = 5 };

struct Field {
  Wire getWire() const { return Wire(tag & 7); }

  uint64_t tag = 0;
  uint64_t number = 0;
  std::string bytes;
};
} // namespace

/// Gives no fields unless `bytes` are a message.
static std::vector<Field> split(StringRef bytes) {
  constexpr uint64_t largestTag = 32 << 3;
  DataExtractor data(bytes, /*IsLittleEndian=*/true, /*AddressSize=*/8);
  DataExtractor::Cursor cursor(0);
  std::vector<Field> fields;
  bool isValid = true;
  while (isValid && cursor && !data.eof(cursor)) {
    Field &field = fields.emplace_back();
    field.tag = data.getULEB128(cursor);
    isValid = field.tag >= 8 && field.tag < largestTag;
    if (field.getWire() == Varint)
      field.number = data.getULEB128(cursor);
    else if (field.getWire() == Bytes)
      field.bytes = data.getBytes(cursor, data.getULEB128(cursor));
    else if (field.getWire() == Fixed32)
      field.bytes = data.getBytes(cursor, 4);
    else
      isValid = false;
  }
  if (errorToBool(cursor.takeError()) || !isValid)
    fields.clear();
  return fields;
}

static std::string join(ArrayRef<Field> fields) {
  std::string bytes;
  raw_string_ostream os(bytes);
  for (const Field &field : fields) {
    encodeULEB128(field.tag, os);
    if (field.getWire() != Fixed32)
      encodeULEB128(
          field.getWire() == Varint ? field.number : field.bytes.size(), os);
    os << field.bytes;
  }
  return bytes;
}

namespace {
class Mutator {
public:
  explicit Mutator(unsigned seed) : random(seed) {}

  /// Changes `message`, perhaps with a part of `donor`, a message of its type.
  std::string mutate(StringRef message, StringRef donor) {
    std::vector<Field> fields = split(message);
    if (fields.empty())
      return mutateLeaf(message.str());
    size_t index = pick(fields);
    Field &field = fields[index];
    std::vector<Field> gifts = split(donor);
    erase_if(gifts, [&](const Field &gift) { return gift.tag != field.tag; });
    Field gift = gifts.empty() ? field : gifts[below(gifts.size())];

    size_t choice = below(24);
    if (choice == 0)
      fields.erase(fields.begin() + index);
    else if (choice == 1)
      fields.insert(fields.begin() + below(fields.size() + 1), gift);
    else if (choice == 2 || (choice < 12 && split(field.bytes).empty() &&
                             gift.bytes != field.bytes))
      field = gift;
    else if (field.getWire() == Varint)
      field.number = drawNumber(field.number);
    else if (field.getWire() == Fixed32)
      field.bytes[2 + below(2)] = char(random());
    else
      field.bytes = mutate(field.bytes, gift.bytes);
    return join(fields);
  }

private:
  size_t below(size_t count) { return random() % count; }

  /// Of two fields, takes the larger, which holds more to change.
  size_t pick(ArrayRef<Field> fields) {
    size_t first = below(fields.size()), second = below(fields.size());
    bool isLarger = fields[first].bytes.size() > fields[second].bytes.size();
    return isLarger ? first : second;
  }

  /// A small number, or one next to `old` or to a power of two.
  uint64_t drawNumber(uint64_t old) {
    size_t kind = below(4);
    if (kind < 2)
      return below(kind == 0 ? 8 : 28) - 3;
    uint64_t power = uint64_t(1) << below(64);
    return (kind == 2 ? old : below(4) == 0 ? -power : power) + below(3) - 1;
  }

  std::string mutateLeaf(std::string bytes) {
    constexpr size_t word = sizeof(uint64_t);
    size_t size = bytes.size();
    // It may be a list of int64.
    if (size != 0 && size % word == 0 && below(4) != 0) {
      uint64_t number = drawNumber(0);
      std::memcpy(&bytes[below(size / word) * word], &number, word);
      return bytes;
    }
    bytes.resize(size + word);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t *>(bytes.data()),
                                  size, bytes.size()));
    return bytes;
  }

  std::minstd_rand random;
};
} // namespace

static StringRef view(const uint8_t *data, size_t size) {
  return {reinterpret_cast<const char *>(data), size};
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size,
                                            const uint8_t *donor,
                                            size_t donorSize, uint8_t *out,
                                            size_t maxSize, unsigned seed) {
  return Mutator(seed)
      .mutate(view(data, size), view(donor, donorSize))
      .copy(reinterpret_cast<char *>(out), maxSize);
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  // The reader of the wire format needs damaged bytes too.
  if (seed % 16 == 0)
    return LLVMFuzzerMutate(data, size, maxSize);
  return LLVMFuzzerCustomCrossOver(data, size, data, size, data, maxSize, seed);
}
// NOLINTEND(readability-identifier-naming)
