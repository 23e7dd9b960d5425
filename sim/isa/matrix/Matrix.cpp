// The warp-level matrix instructions: ldmatrix, stmatrix, movmatrix and mma. In
// an 8x8 matrix of 16-bit elements, lane 4g + t holds columns 2t and 2t + 1 of
// row g.

#include "isa/InstructionSet.h"
#include "isa/matrix/MatrixMultiply.h"
#include "isa/matrix/MatrixRows.h"
#include "machine/Warp.h"
#include "machine/memory/Memory.h"

namespace tilefuse::sim {
namespace {

/// Lanes 8m to 8m + 7 give the addresses of the rows of matrix m.
void resolveRows(Access &access, Operand base, HostPointers &pointers) {
  access.setAddresses(base, access.instruction.addressOffsets[0]);
  if (access.space == Space::Generic) {
    access.space = Space::Shared;
    for (uint64_t &address : access.addresses)
      address -= windowOf(Space::Shared);
  }
  // The access is the whole warp's, not that of the lane with the address.
  access.warp.clocks.synchronize(allLanes);
  resolveAccess(access, pointers);
  access.warp.clocks.synchronize(allLanes);
}

LaneMask lanesWithRows(const Instruction &instruction) {
  return allLanes >> (warpSize - 8 * instruction.modifiers.count);
}

template <bool Transposes>
void executeLoadMatrix(Warp &warp, const Instruction &instruction, LaneMask) {
  const size_t count = instruction.modifiers.count;
  Access access(warp, instruction, instruction.modifiers.space,
                AccessKind::Read, lanesWithRows(instruction), rowBytes);
  HostPointers pointers;
  resolveRows(access, instruction.operands[count], pointers);

  for (size_t index = 0; index < count; ++index) {
    auto *matrix = warp.registerAt<MatrixRow>(instruction.operands[index]);
    for (size_t row = 0; row < 8; ++row)
      std::memcpy(&matrix[row], pointers[8 * index + row], rowBytes);
    if (Transposes)
      transpose(matrix);
  }
}

template <bool Transposes>
Row matrixToStore(const Warp &warp, const Instruction &instruction,
                  size_t index) {
  Row matrix = *warp.read<Row>(instruction.operands[1 + index]);
  if (Transposes)
    transpose(reinterpret_cast<MatrixRow *>(&matrix));
  return matrix;
}

/// Operands: the address, then the matrices.
template <bool Transposes>
void executeStoreMatrix(Warp &warp, const Instruction &instruction, LaneMask) {
  Access access(warp, instruction, instruction.modifiers.space,
                AccessKind::Write, lanesWithRows(instruction), rowBytes);
  access.valueOf = [](const Access &store, unsigned lane, uint8_t *bytes) {
    Row matrix =
        matrixToStore<Transposes>(store.warp, store.instruction, lane / 8);
    std::memcpy(bytes, &matrix.words[lane % 8 * 4], rowBytes);
  };
  HostPointers pointers;
  resolveRows(access, instruction.operands[0], pointers);

  for (size_t index = 0; index < instruction.modifiers.count; ++index) {
    Row matrix = matrixToStore<Transposes>(warp, instruction, index);
    for (size_t row = 0; row < 8; ++row)
      std::memcpy(pointers[8 * index + row], &matrix.words[4 * row], rowBytes);
  }
}

void executeMoveMatrix(Warp &warp, const Instruction &instruction, LaneMask) {
  auto *matrix = warp.registerAt<MatrixRow>(instruction.operands[0]);
  std::memmove(matrix, warp.read<MatrixRow>(instruction.operands[1]),
               sizeof(Row));
  transpose(matrix);
}

void decodeMatrixTransfer(InstructionDecoder &decoder) {
  expectWholeWarp(decoder);
  decoder.expect("m8n8");
  decoder.expect("b16");
  decoder.modifiers.count = 1 << decoder.expectOneOf({"x1", "x2", "x4"});
  decoder.modifiers.space = decoder.acceptSpace({Space::Shared});
}

void decodeStoreMatrix(InstructionDecoder &decoder) {
  decoder.require(90, 78);
  decodeMatrixTransfer(decoder);
  decoder.addAddress(decoder.modifiers.space);
  decoder.addSources(decoder.modifiers.count, 32);
  decoder.instruction.handler = decoder.accept("trans")
                                    ? executeStoreMatrix<true>
                                    : executeStoreMatrix<false>;
}

void decodeLoadMatrix(InstructionDecoder &decoder) {
  Modifiers &modifiers = decoder.modifiers;
  decoder.require(75, 65);
  decodeMatrixTransfer(decoder);
  decoder.addDestinations(modifiers.count, 32);
  decoder.addAddress(modifiers.space);
  decoder.instruction.handler = decoder.accept("trans")
                                    ? executeLoadMatrix<true>
                                    : executeLoadMatrix<false>;
}

void decodeMoveMatrix(InstructionDecoder &decoder) {
  expectWholeWarp(decoder);
  decoder.require(75, 78);
  for (std::string_view modifier : {"m8n8", "trans", "b16"})
    decoder.expect(modifier);
  decoder.addDestination(32);
  decoder.addSource(32);
  decoder.instruction.handler = executeMoveMatrix;
}

/// Takes the shape.
unsigned decodeRegistersOfB(InstructionDecoder &decoder, Type input) {
  if (input == Type::TF32)
    return 1 + decoder.expectOneOf({"m16n8k4", "m16n8k8"});
  if (bitWidth(input) == 16)
    return 1 + decoder.expectOneOf({"m16n8k8", "m16n8k16"});
  if (float8Types.contains(input) && decoder.accept("m16n8k16"))
    decoder.reject("FP8 products of shape m16n8k16 are not simulated");
  return 1 + decoder.expectOneOf({"m16n8k16", "m16n8k32"});
}

void decodeMultiply(InstructionDecoder &decoder) {
  expectWholeWarp(decoder);
  decoder.require(80);
  decoder.expectInOrder("row", "col");
  decodeProductTypes(decoder);
  Type accumulator = decoder.expectType(decoder.modifiers.type);
  Type input = decoder.modifiers.sourceType;
  if (float8Types.contains(input))
    decoder.require(89, 84);
  unsigned registersOfB = decodeRegistersOfB(decoder, input);
  unsigned registersOfD = accumulator == Type::F16 ? 2 : 4;
  decoder.addDestinations(registersOfD, 32);
  decoder.addSources(2 * registersOfB, 32);
  decoder.addSources(registersOfB, 32);
  decoder.addSources(registersOfD, 32);
  decoder.instruction.handler = matrixMultiplyHandler(input, registersOfB);
}

} // namespace

void decodeProductTypes(InstructionDecoder &decoder) {
  Modifiers &modifiers = decoder.modifiers;
  modifiers.type = decoder.expectType(Type::F32 | Type::F16 | Type::S32);
  TypeSet inputs = float8Types | Type::F16;
  if (modifiers.type == Type::F32)
    inputs = inputs | Type::BF16 | Type::TF32;
  if (modifiers.type == Type::S32) {
    inputs = byteIntegerTypes;
    modifiers.saturateFinite = decoder.accept("satfinite");
    if (decoder.acceptOneOf({"s4", "u4", "b1"}))
      decoder.reject("products of less than 8 bits are not simulated");
  }
  Type input = modifiers.sourceType = decoder.expectType(inputs);
  if (float8Types.contains(input)) {
    if (modifiers.type == Type::F16)
      decoder.reject("FP8 products with f16 sums are not simulated");
    inputs = float8Types;
  }
  modifiers.secondSourceType =
      decoder.expectType(bitWidth(input) == 8 ? inputs : input);
}

InstructionFamily matrixInstructions() {
  static constexpr auto family = std::to_array<Mnemonic>({
      {"ldmatrix", decodeLoadMatrix},
      {"stmatrix", decodeStoreMatrix},
      {"movmatrix", decodeMoveMatrix},
      {"mma", decodeMultiply},
  });
  return family;
}

} // namespace tilefuse::sim
