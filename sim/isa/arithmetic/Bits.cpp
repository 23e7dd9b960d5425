// Logic, shifts, bit fields and byte permutes.

#include "isa/InstructionSet.h"
#include "isa/Lanewise.h"

#include <algorithm>
#include <functional>

namespace tilefuse::sim {
namespace {

constexpr TypeSet wordBitTypes = Type::B32 | Type::B64;
constexpr TypeSet wordIntegerTypes =
    Type::U32 | Type::U64 | Type::S32 | Type::S64;

template <typename Visit>
void withWordWidthOf(Type type, Visit visit) {
  if (bitWidth(type) == 32)
    visit(uint32_t{});
  else
    visit(uint64_t{});
}

constexpr uint64_t lowBits(unsigned count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

template <typename Operation>
void executeOnPredicates(Warp &warp, const Instruction &instruction,
                         LaneMask lanes) {
  warp.writePredicate(instruction.operands[0],
                      Operation()(warp.readPredicate(instruction.operands[1]),
                                  warp.readPredicate(instruction.operands[2])),
                      lanes);
}

template <typename Operation>
void decodeLogic(InstructionDecoder &decoder) {
  Type type = decoder.expectType(bitTypes | Type::Pred);
  if (type == Type::Pred) {
    decoder.addDestination(1);
    decoder.addSource(1);
    decoder.addSource(1);
    decoder.instruction.handler = executeOnPredicates<Operation>;
    return;
  }
  withWidthOf(type, [&]<typename T>(T) {
    vectorised(decoder, [](T a, T b) -> T { return Operation()(a, b); });
  });
}

void decodeNot(InstructionDecoder &decoder) {
  Type type = decoder.expectType(bitTypes | Type::Pred);
  if (type == Type::Pred) {
    decoder.addDestination(1);
    decoder.addSource(1);
    decoder.addConstant(1, 1);
    decoder.instruction.handler = executeOnPredicates<std::bit_xor<>>;
    return;
  }
  withWidthOf(type, [&]<typename T>(T) {
    vectorised(decoder, [](T a) -> T { return ~a; });
  });
}

void decodeLogicalNot(InstructionDecoder &decoder) {
  withWidthOf(decoder.expectType(bitTypes), [&]<typename T>(T) {
    laneByLane(decoder, [](T a) -> T { return a == 0; });
  });
}

void decodeLookUpLogic(InstructionDecoder &decoder) {
  decoder.expect("b32");
  vectorised(decoder, [](uint32_t a, uint32_t b, uint32_t c,
                         const Modifiers &modifiers) {
    uint32_t result = 0;
    for (unsigned row = 0; row < 8; ++row)
      result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c) &
                -(modifiers.mode >> row & 1U);
    return result;
  });
  uint64_t table = decoder.takeInteger();
  if (table > 0xff)
    decoder.reject("the look-up table must be below 256");
  decoder.modifiers.mode = table;
}

void decodeShiftLeft(InstructionDecoder &decoder) {
  withWidthOf(decoder.expectType(bitTypes), [&]<typename T>(T) {
    vectorised(decoder, [](T a, uint32_t b) -> T {
      return b < bitsIn<T> ? WordFor<T>{a} << b : 0;
    });
  });
}

void decodeShiftRight(InstructionDecoder &decoder) {
  withInteger(decoder.expectType(bitTypes | integerTypes), [&]<typename T>(T) {
    vectorised(decoder, [](T a, uint32_t b) -> T {
      if constexpr (std::is_signed_v<T>)
        return a >> (b < bitsIn<T> ? b : bitsIn<T> - 1);
      else
        return b < bitsIn<T> ? a >> b : 0;
    });
  });
}

/// Applies .clamp (mode 1) or .wrap (mode 0) to a count of bits.
TILEFUSE_SIM_INLINE uint32_t limitCount(uint32_t count,
                                        const Modifiers &modifiers) {
  uint32_t masked = count & (modifiers.mode ? ~0U : 31U);
  return masked < 32 ? masked : 32;
}

void decodeFunnelShift(InstructionDecoder &decoder) {
  decoder.expect("b32");
  decoder.modifiers.mode = decoder.expectOneOf({"wrap", "clamp"});
  if (decoder.expectOneOf({"l", "r"}) == 0)
    vectorised(decoder,
               [](uint32_t a, uint32_t b, uint32_t c,
                  const Modifiers &modifiers) -> uint32_t {
                 return (uint64_t{b} << 32 | a) << limitCount(c, modifiers) >>
                        32;
               });
  else
    vectorised(decoder,
               [](uint32_t a, uint32_t b, uint32_t c,
                  const Modifiers &modifiers) -> uint32_t {
                 return (uint64_t{b} << 32 | a) >> limitCount(c, modifiers);
               });
}

template <bool IsSigned, typename T>
TILEFUSE_SIM_INLINE T extractField(T a, uint32_t position, uint32_t length) {
  constexpr uint32_t width = bitsIn<T>;
  position &= 0xff;
  length &= 0xff;
  // Push the field's last bit to the top, then bring the field down.
  uint32_t end = position + length < width ? position + length : width;
  uint32_t inside = position < end ? end - position : 0;
  T top = a << ((width - end) & (width - 1));
  if constexpr (IsSigned) {
    uint32_t shift = width - (inside != 0 ? inside : 1);
    return length == 0 ? 0 : static_cast<std::make_signed_t<T>>(top) >> shift;
  }
  return inside == 0 ? 0 : top >> (width - inside);
}

void decodeExtractField(InstructionDecoder &decoder) {
  Type type = decoder.expectType(wordIntegerTypes);
  withWordWidthOf(type, [&]<typename T>(T) {
    if (isSigned(type))
      vectorised(decoder, [](T a, uint32_t b, uint32_t c) {
        return extractField<true>(a, b, c);
      });
    else
      vectorised(decoder, [](T a, uint32_t b, uint32_t c) {
        return extractField<false>(a, b, c);
      });
  });
}

void decodeInsertField(InstructionDecoder &decoder) {
  withWordWidthOf(decoder.expectType(wordBitTypes), [&]<typename T>(T) {
    laneByLane(decoder, [](T a, T b, uint32_t position, uint32_t length) -> T {
      position &= 0xff;
      if (position >= bitsIn<T>)
        return b;
      T field = lowBits(length & 0xff) << position;
      return (b & ~field) | (a << position & field);
    });
  });
}

void decodeExtend(InstructionDecoder &decoder) {
  decoder.require(70, 76);
  decoder.modifiers.type = decoder.expectType(Type::U32 | Type::S32);
  decoder.modifiers.mode = decoder.expectOneOf({"wrap", "clamp"});
  laneByLane(decoder, [](uint32_t a, uint32_t b, const Modifiers &modifiers) {
    uint32_t length = limitCount(b, modifiers);
    return isSigned(modifiers.type) ? extractField<true>(a, 0, length)
                                    : extractField<false>(a, 0, length);
  });
}

void decodeMask(InstructionDecoder &decoder) {
  decoder.require(70, 76);
  decoder.expect("b32");
  decoder.modifiers.mode = decoder.expectOneOf({"wrap", "clamp"});
  laneByLane(
      decoder,
      [](uint32_t a, uint32_t b, const Modifiers &modifiers) -> uint32_t {
        return lowBits(limitCount(b, modifiers)) << limitCount(a, modifiers);
      });
}

void decodePopulationCount(InstructionDecoder &decoder) {
  withWordWidthOf(decoder.expectType(wordBitTypes), [&]<typename T>(T) {
    laneByLane(decoder, [](T a) { return std::popcount(a); });
  });
}

void decodeLeadingZeros(InstructionDecoder &decoder) {
  withWordWidthOf(decoder.expectType(wordBitTypes), [&]<typename T>(T) {
    laneByLane(decoder, [](T a) { return std::countl_zero(a); });
  });
}

void decodeFindBit(InstructionDecoder &decoder) {
  decoder.modifiers.type = decoder.expectType(wordIntegerTypes);
  decoder.modifiers.mode = decoder.accept("shiftamt");
  withWordWidthOf(decoder.modifiers.type, [&]<typename T>(T) {
    laneByLane(decoder, [](T a, const Modifiers &modifiers) -> uint32_t {
      if (isSigned(modifiers.type) && a >> (bitsIn<T> - 1) != 0)
        a = ~a;
      if (a == 0)
        return ~0U;
      unsigned zeros = std::countl_zero(a);
      return modifiers.mode ? zeros : bitsIn<T> - 1 - zeros;
    });
  });
}

void decodeReverse(InstructionDecoder &decoder) {
  withWordWidthOf(decoder.expectType(wordBitTypes), [&]<typename T>(T) {
    laneByLane(decoder, [](T a) {
      T reversed = 0;
      for (unsigned bit = 0; bit < bitsIn<T>; ++bit, a >>= 1)
        reversed = reversed << 1 | (a & 1);
      return reversed;
    });
  });
}

TILEFUSE_SIM_INLINE uint32_t permuteBytes(uint32_t a, uint32_t b,
                                          uint32_t selectors) {
  uint32_t result = 0;
  for (unsigned byte = 0; byte < 4; ++byte) {
    uint32_t selector = selectors >> 4 * byte;
    uint32_t value = (selector & 4 ? b : a) >> 8 * (selector & 3) & 0xff;
    result |= (selector & 8 ? (value >> 7) * 0xff : value) << 8 * byte;
  }
  return result;
}

void decodePermute(InstructionDecoder &decoder) {
  decoder.expect("b32");
  std::optional<unsigned> mode =
      decoder.acceptOneOf({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  if (!mode) {
    vectorised(decoder, [](uint32_t a, uint32_t b, uint32_t c) {
      return permuteBytes(a, b, c);
    });
    return;
  }
  // What each mode selects for each value of c's low two bits.
  static constexpr std::array<std::array<uint16_t, 4>, 6> selectors{{
      {0x3210, 0x4321, 0x5432, 0x6543},
      {0x5670, 0x6701, 0x7012, 0x0123},
      {0x0000, 0x1111, 0x2222, 0x3333},
      {0x3210, 0x3211, 0x3222, 0x3333},
      {0x0000, 0x1110, 0x2210, 0x3210},
      {0x1010, 0x3232, 0x1010, 0x3232},
  }};
  decoder.modifiers.mode = *mode;
  laneByLane(decoder, [](uint32_t a, uint32_t b, uint32_t c,
                         const Modifiers &modifiers) {
    return permuteBytes(a, b, selectors[modifiers.mode][c & 3]);
  });
}

} // namespace

InstructionFamily bitInstructions() {
  static constexpr auto family = std::to_array<Mnemonic>({
      {"and", decodeLogic<std::bit_and<>>},
      {"or", decodeLogic<std::bit_or<>>},
      {"xor", decodeLogic<std::bit_xor<>>},
      {"not", decodeNot},
      {"cnot", decodeLogicalNot},
      {"lop3", decodeLookUpLogic},
      {"shl", decodeShiftLeft},
      {"shr", decodeShiftRight},
      {"shf", decodeFunnelShift},
      {"bfe", decodeExtractField},
      {"bfi", decodeInsertField},
      {"szext", decodeExtend},
      {"bmsk", decodeMask},
      {"popc", decodePopulationCount},
      {"clz", decodeLeadingZeros},
      {"bfind", decodeFindBit},
      {"brev", decodeReverse},
      {"prmt", decodePermute},
  });
  return family;
}

} // namespace tilefuse::sim
