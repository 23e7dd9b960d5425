// Integer arithmetic, with and without carries. Operations that wrap use
// unsigned types whatever the instruction's type says.

#include "isa/arithmetic/Arithmetic.h"

#include <algorithm>
#include <limits>

namespace tilefuse::sim {
namespace {

__extension__ using Uint128 = unsigned __int128;

enum class ProductPart : uint8_t { Low, High, Wide };

/// The bits of `Modifiers::mode` for the instructions that use the carry flag.
enum CarryMode : uint8_t {
  CarryIn = 1,
  CarryOut = 2,
  Subtract = 4,
  HighProduct = 8,
};

int32_t saturate(int64_t value) {
  return static_cast<int32_t>(
      std::clamp<int64_t>(value, std::numeric_limits<int32_t>::min(),
                          std::numeric_limits<int32_t>::max()));
}

/// The upper half of a product, in the low bits of the result.
uint64_t multiplyHigh(Type type, uint64_t a, uint64_t b) {
  a = extendFrom(type, a);
  b = extendFrom(type, b);
  if (bitWidth(type) < 64)
    return a * b >> bitWidth(type);
  auto high = static_cast<uint64_t>(Uint128{a} * b >> 64);
  if (isSigned(type))
    high -= (a >> 63 ? b : 0) + (b >> 63 ? a : 0);
  return high;
}

/// Operands: d, a, b, and for a multiply-add c.
void executeWithCarry(Warp &warp, const Instruction &instruction,
                      LaneMask lanes) {
  const Modifiers &modifiers = instruction.modifiers;
  const Operand flag{carryPredicate};
  Type unsignedType = bitWidth(modifiers.type) == 64 ? Type::U64 : Type::U32;
  LaneMask carries = modifiers.mode & CarryIn ? warp.readPredicate(flag) : 0;
  LaneMask carriesOut = 0;
  for (unsigned lane : LanesOf{lanes}) {
    uint64_t a = warp.readLane(instruction.operands[1], lane);
    uint64_t b = warp.readLane(instruction.operands[2], lane);
    if (instruction.operands.size() == 4) {
      a = modifiers.mode & HighProduct ? multiplyHigh(modifiers.type, a, b)
                                       : a * b;
      a = extendFrom(unsignedType, a);
      b = warp.readLane(instruction.operands[3], lane);
    }
    Uint128 addend = Uint128{b} + (carries >> lane & 1);
    Uint128 result = modifiers.mode & Subtract ? a - addend : a + addend;
    warp.writeLane(instruction.operands[0], lane,
                   static_cast<uint64_t>(result));
    if (result >> bitWidth(modifiers.type) != 0)
      carriesOut |= laneBits[lane];
  }
  if (modifiers.mode & CarryOut)
    warp.writePredicate(flag, carriesOut, lanes);
}

void decodeWithCarry(InstructionDecoder &decoder, bool setsCarry) {
  std::string_view name = decoder.mnemonic();
  Modifiers &modifiers = decoder.modifiers;
  unsigned bits = bitWidth(modifiers.type);
  if (bits == 16)
    decoder.reject("carries need a 32-bit or 64-bit type");
  bool multiplies = name.starts_with("mad");
  modifiers.mode = (name.ends_with('c') ? CarryIn : 0) |
                   (setsCarry ? CarryOut : 0) |
                   (name.starts_with("sub") ? Subtract : 0);
  if (multiplies && decoder.expectOneOf({"lo", "hi"}) == 1)
    modifiers.mode |= HighProduct;
  decoder.addDestination(bits);
  for (int source = 0; source < (multiplies ? 3 : 2); ++source)
    decoder.addSource(bits);
  decoder.instruction.handler = executeWithCarry;
}

void decodeAddOrSubtract(InstructionDecoder &decoder, Type type, bool adds) {
  if (type == Type::S32 && decoder.accept("sat")) {
    decoder.modifiers.mode = adds;
    laneByLane(decoder, [](int32_t a, int32_t b, const Modifiers &modifiers) {
      return saturate(modifiers.mode ? int64_t{a} + b : int64_t{a} - b);
    });
    return;
  }
  withWidthOf(type, [&]<typename T>(T) {
    if (adds)
      vectorised(decoder, [](T a, T b) -> T { return a + b; });
    else
      vectorised(decoder, [](T a, T b) -> T { return a - b; });
  });
}

template <typename T, typename Wide>
void decodeWideProduct(InstructionDecoder &decoder, bool adds) {
  using Sum = std::make_unsigned_t<Wide>;
  if (adds)
    vectorised(decoder, [](T a, T b, Sum c) -> Sum {
      return static_cast<Sum>(Wide{a} * b) + c;
    });
  else
    vectorised(decoder, [](T a, T b) -> Wide { return Wide{a} * b; });
}

void decodeWideProduct(InstructionDecoder &decoder, Type type, bool adds) {
  if (type == Type::U16)
    decodeWideProduct<uint16_t, uint32_t>(decoder, adds);
  else if (type == Type::S16)
    decodeWideProduct<int16_t, int32_t>(decoder, adds);
  else if (type == Type::U32)
    decodeWideProduct<uint32_t, uint64_t>(decoder, adds);
  else if (type == Type::S32)
    decodeWideProduct<int32_t, int64_t>(decoder, adds);
  else
    decoder.reject(".wide needs a 16-bit or 32-bit type");
}

void decodeHighProduct(InstructionDecoder &decoder, Type type, bool adds) {
  if (adds && type == Type::S32 && decoder.accept("sat")) {
    laneByLane(decoder, [](int32_t a, int32_t b, int32_t c) {
      return saturate((int64_t{a} * b >> 32) + c);
    });
  } else if (!adds && type == Type::U32) {
    vectorised(decoder, [](uint32_t a, uint32_t b) -> uint32_t {
      return uint64_t{a} * b >> 32;
    });
  } else {
    withWidthOf(type, [&]<typename T>(T) {
      if (adds)
        laneByLane(decoder, [](T a, T b, T c, const Modifiers &modifiers) -> T {
          return multiplyHigh(modifiers.type, a, b) + c;
        });
      else
        laneByLane(decoder, [](T a, T b, const Modifiers &modifiers) -> T {
          return multiplyHigh(modifiers.type, a, b);
        });
    });
  }
}

void decodeProduct(InstructionDecoder &decoder, Type type, bool adds) {
  switch (static_cast<ProductPart>(decoder.expectOneOf({"lo", "hi", "wide"}))) {
  case ProductPart::Wide:
    decodeWideProduct(decoder, type, adds);
    break;
  case ProductPart::High:
    decodeHighProduct(decoder, type, adds);
    break;
  case ProductPart::Low:
    withWidthOf(type, [&]<typename T>(T) {
      using Word = WordFor<T>;
      if (adds)
        vectorised(decoder, [](T a, T b, T c) -> T { return Word{a} * b + c; });
      else
        vectorised(decoder, [](T a, T b) -> T { return Word{a} * b; });
    });
    break;
  }
}

uint32_t multiply24(uint32_t a, uint32_t b, const Modifiers &modifiers) {
  auto extend = [&](uint32_t value) -> int64_t {
    if (isSigned(modifiers.type))
      return static_cast<int32_t>(value << 8) >> 8;
    return value & 0xffffff;
  };
  return extend(a) * extend(b) >> (modifiers.mode ? 16 : 0);
}

void decodeProduct24(InstructionDecoder &decoder, Type type, bool adds) {
  if (bitWidth(type) != 32)
    decoder.reject("a 24-bit product needs a 32-bit type");
  decoder.modifiers.mode = decoder.expectOneOf({"lo", "hi"});
  if (adds)
    laneByLane(decoder, [](uint32_t a, uint32_t b, uint32_t c,
                           const Modifiers &modifiers) {
      return multiply24(a, b, modifiers) + c;
    });
  else
    laneByLane(decoder, [](uint32_t a, uint32_t b, const Modifiers &modifiers) {
      return multiply24(a, b, modifiers);
    });
}

/// The result of dividing by zero is unspecified; here it is all ones.
template <typename T>
T divide(T a, T b, bool wantsRemainder) {
  if (b == 0)
    return static_cast<T>(-1);
  // The host traps on the one quotient that overflows.
  if (std::is_signed_v<T> && b == static_cast<T>(-1))
    return wantsRemainder ? 0 : static_cast<T>(-static_cast<uint64_t>(a));
  return wantsRemainder ? a % b : a / b;
}

void decodeDivision(InstructionDecoder &decoder, Type type, bool remainder) {
  decoder.modifiers.mode = remainder;
  withInteger(type, [&]<typename T>(T) {
    laneByLane(decoder, [](T a, T b, const Modifiers &modifiers) {
      return divide(a, b, modifiers.mode);
    });
  });
}

void decodeMinOrMax(InstructionDecoder &decoder, Type type, bool isMax) {
  withInteger(type, [&]<typename T>(T) {
    if (isMax)
      vectorised(decoder, [](T a, T b) { return a > b ? a : b; });
    else
      vectorised(decoder, [](T a, T b) { return a < b ? a : b; });
  });
}

void decodeAbsOrNegate(InstructionDecoder &decoder, Type type, bool negates) {
  if (!isSigned(type))
    decoder.reject("the type must be signed");
  decoder.modifiers.mode = negates;
  withWidthOf(type, [&]<typename T>(T) {
    vectorised(decoder, [](T a, const Modifiers &modifiers) -> T {
      return (modifiers.mode | a >> (bitsIn<T> - 1)) != 0 ? -a : a;
    });
  });
}

void decodeAbsoluteDifference(InstructionDecoder &decoder, Type type) {
  withInteger(type, [&]<typename T>(T) {
    laneByLane(decoder, [](T a, T b, T c) {
      return static_cast<T>(static_cast<uint64_t>(c) + std::max(a, b) -
                            std::min(a, b));
    });
  });
}

/// Adds to `c` the products of `a`'s fields with the lowest bytes of `b`.
template <typename Field>
uint32_t addDotProduct(uint32_t a, uint32_t b, uint32_t c,
                       const Modifiers &modifiers) {
  auto extend = []<typename T>(T field, Type type) -> int32_t {
    return isSigned(type) ? static_cast<std::make_signed_t<T>>(field) : field;
  };
  for (unsigned at = 0; at < 32; at += bitsIn<Field>, b >>= 8)
    c += extend(static_cast<Field>(a >> at), modifiers.type) *
         extend(static_cast<uint8_t>(b), modifiers.secondSourceType);
  return c;
}

void decodeDotProduct(InstructionDecoder &decoder, Type type, bool ofBytes) {
  if (bitWidth(type) != 32)
    decoder.reject("a dot product needs 32-bit types");
  decoder.modifiers.secondSourceType =
      decoder.expectType(Type::U32 | Type::S32);
  if (ofBytes) {
    laneByLane(decoder, [](uint32_t a, uint32_t b, uint32_t c,
                           const Modifiers &modifiers) {
      return addDotProduct<uint8_t>(a, b, c, modifiers);
    });
    return;
  }
  decoder.modifiers.mode = decoder.expectOneOf({"lo", "hi"});
  laneByLane(decoder, [](uint32_t a, uint32_t b, uint32_t c,
                         const Modifiers &modifiers) {
    return addDotProduct<uint16_t>(a, b >> 16 * modifiers.mode, c, modifiers);
  });
}

} // namespace

void decodeIntegerArithmetic(InstructionDecoder &decoder) {
  std::string_view name = decoder.mnemonic();
  Type type = decoder.modifiers.type = decoder.expectType(integerTypes);
  if (name == "addc" || name == "subc" || name == "madc")
    decodeWithCarry(decoder, decoder.accept("cc"));
  else if ((name == "add" || name == "sub" || name == "mad") &&
           decoder.accept("cc"))
    decodeWithCarry(decoder, true);
  else if (name == "add" || name == "sub")
    decodeAddOrSubtract(decoder, type, name == "add");
  else if (name == "mul" || name == "mad")
    decodeProduct(decoder, type, name == "mad");
  else if (name == "mul24" || name == "mad24")
    decodeProduct24(decoder, type, name == "mad24");
  else if (name == "div" || name == "rem")
    decodeDivision(decoder, type, name == "rem");
  else if (name == "min" || name == "max")
    decodeMinOrMax(decoder, type, name == "max");
  else if (name == "abs" || name == "neg")
    decodeAbsOrNegate(decoder, type, name == "neg");
  else if (name == "dp4a" || name == "dp2a")
    decodeDotProduct(decoder, type, name == "dp4a");
  else if (name == "sad")
    decodeAbsoluteDifference(decoder, type);
  else
    decoder.reject("the instruction has no integer form");
}

} // namespace tilefuse::sim
