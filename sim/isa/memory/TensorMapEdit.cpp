// The instructions with which a kernel builds a tensor map of its own.

#include "isa/InstructionSet.h"
#include "isa/memory/MemoryModifiers.h"
#include "machine/Warp.h"
#include "machine/memory/TensorMap.h"

namespace tilefuse::sim {
namespace {

/// In the order that `decodeReplace` lists the modifiers.
enum class Field : uint8_t {
  Address,
  Rank,
  Box,
  Extent,
  Stride,
  ElementStride,
  Element,
  Interleave,
  Swizzle,
  Fill
};

constexpr unsigned pieceBytes = 16;

/// Where the 128 bytes at one lane's address operand are.
uint8_t *resolveMap(Warp &warp, const Instruction &instruction, unsigned lane,
                    size_t operand, Space space, AccessKind kind) {
  Access access(warp, instruction, space, kind, laneBits[lane], pieceBytes);
  HostPointers pointers;
  for (unsigned offset = tensorMapBytes; offset != 0;) {
    offset -= pieceBytes;
    access.alignment = offset == 0 ? tensorMapAlignment : pieceBytes;
    access.setAddresses(instruction.operands[operand],
                        instruction.addressOffsets[operand] + offset);
    resolveAccess(access, pointers);
  }
  return pointers[lane];
}

void replaceField(TensorMap &map, Field field, unsigned axis, uint64_t value) {
  // The instruction numbers the element types differently from the driver.
  using enum TensorElement;
  constexpr std::array elements{U8,  U16,    U32, S32,  U64,  S64,    F16,
                                F32, F32Ftz, F64, BF16, TF32, TF32Ftz};
  // A value too large for its field stays invalid.
  auto small = static_cast<uint8_t>(std::min<uint64_t>(value, 254));
  switch (field) {
  case Field::Address:
    map.address = value;
    break;
  case Field::Rank:
    map.rank = small + 1;
    break;
  case Field::Box:
    map.box[axis] = std::min<uint64_t>(value, UINT16_MAX);
    break;
  case Field::Extent:
    map.extents[axis] = value;
    break;
  case Field::Stride:
    if (axis < map.strides.size())
      map.strides[axis] = value;
    break;
  case Field::ElementStride:
    map.elementStrides[axis] = small;
    break;
  case Field::Element:
    map.element = elements[value];
    break;
  case Field::Interleave:
    map.interleaveBytes = 16 * value;
    break;
  case Field::Swizzle:
    map.swizzle = static_cast<Swizzle>(value);
    break;
  case Field::Fill:
    map.fillsWithNaN = value != 0;
    break;
  }
}

/// Operands: the address and the value. `Modifiers::count` is the dimension.
void executeReplace(Warp &warp, const Instruction &instruction,
                    LaneMask lanes) {
  const Modifiers &modifiers = instruction.modifiers;
  for (unsigned lane : LanesOf{lanes}) {
    uint8_t *bytes = resolveMap(warp, instruction, lane, 0, modifiers.space,
                                AccessKind::Write);
    TensorMap map;
    std::memcpy(&map, bytes, sizeof(map));
    // A kernel may start from zeroed memory.
    if (map.tag != TensorMap::expectedTag)
      map = {};
    replaceField(map, static_cast<Field>(modifiers.mode), modifiers.count,
                 warp.readLane(instruction.operands[1], lane));
    map.encode(bytes);
  }
}

void executeCopy(Warp &warp, const Instruction &instruction, LaneMask) {
  warp.clocks.synchronize(allLanes);
  const uint8_t *source =
      resolveMap(warp, instruction, 0, 1, Space::Shared, AccessKind::Read);
  std::memcpy(
      resolveMap(warp, instruction, 0, 0, Space::Global, AccessKind::Write),
      source, tensorMapBytes);
  warp.clocks.synchronize(allLanes);
}

uint64_t takeIntegerBelow(InstructionDecoder &decoder, uint64_t bound) {
  uint64_t value = decoder.takeInteger();
  if (value >= bound)
    decoder.reject(concat(value, " is not below ", bound));
  return value;
}

void decodeReplace(InstructionDecoder &decoder) {
  Modifiers &modifiers = decoder.modifiers;
  decoder.requireHopper(83);
  decoder.expect("tile");
  decoder.expect("b1024");
  modifiers.mode =
      decoder.expectOneOf({"global_address", "rank", "box_dim", "global_dim",
                           "global_stride", "element_stride", "elemtype",
                           "interleave_layout", "swizzle_mode", "fill_mode"});
  auto field = static_cast<Field>(modifiers.mode);
  unsigned bits = bitWidth(decoder.expectType(
      field == Field::Address || field == Field::Stride ? Type::B64
                                                        : Type::B32));
  modifiers.space = decoder.acceptSpace({Space::Global, Space::Shared});
  decoder.addAddress(modifiers.space);
  if (field >= Field::Box && field <= Field::ElementStride)
    modifiers.count = takeIntegerBelow(decoder, maxTensorRank);
  constexpr std::array choices{13, 3, 4, 2};
  if (field >= Field::Element)
    decoder.addConstant(
        takeIntegerBelow(
            decoder,
            choices[modifiers.mode - static_cast<size_t>(Field::Element)]),
        32);
  else
    decoder.addSource(bits);
  decoder.instruction.handler = executeReplace;
}

void decodeTensorMap(InstructionDecoder &decoder) {
  if (decoder.expectOneOf({"replace", "cp_fenceproxy"}) == 0) {
    decodeReplace(decoder);
    return;
  }
  decoder.require(90, 83);
  expectWholeWarp(decoder);
  decoder.expectInOrder("global", "shared::cta");
  decoder.expectInOrder("tensormap::generic", "release");
  if (!acceptScope(decoder))
    decoder.reject("missing or unknown scope");
  decoder.addAddress(Space::Global);
  decoder.addAddress(Space::Shared);
  if (decoder.takeInteger() != tensorMapBytes)
    decoder.reject("the size must be 128");
  decoder.instruction.handler = executeCopy;
}

} // namespace

InstructionFamily tensorMapInstructions() {
  static constexpr auto family = std::to_array<Mnemonic>({
      {"tensormap", decodeTensorMap},
  });
  return family;
}

} // namespace tilefuse::sim
