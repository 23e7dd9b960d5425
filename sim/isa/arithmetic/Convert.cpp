// cvt. One exact routine converts a lane between any two types, and the
// conversions that fill tensor kernels have vectorised handlers besides.

#include "isa/InstructionSet.h"
#include "isa/Lanewise.h"

#include <algorithm>
#include <cmath>

namespace tilefuse::sim {
namespace {

constexpr TypeSet anyInteger = integerTypes | byteIntegerTypes;
constexpr TypeSet sourceTypes =
    anyInteger | floatTypes | Type::F16 | Type::BF16;

/// `Modifiers::mode` when the rounding is to an integral value.
constexpr uint8_t roundsToIntegral = 1;

FloatFormat formatOf(Type type) {
  if (type == Type::F64)
    return f64Format;
  if (type == Type::F32)
    return f32Format;
  if (type == Type::TF32)
    return tf32Format;
  return bfloatTypes.contains(type) ? bf16Format : f16Format;
}

uint64_t largestOf(Type type) {
  return ~uint64_t{0} >> (64 - bitWidth(type) + isSigned(type));
}

/// The smallest value of `type`, extended to 64 bits.
uint64_t smallestOf(Type type) { return isSigned(type) ? ~largestOf(type) : 0; }

uint64_t saturateInteger(Type type, uint64_t value, bool isNegative) {
  if (!isNegative)
    return std::min(value, largestOf(type));
  return isSigned(type) ? std::max(value, smallestOf(type)) : 0;
}

uint64_t floatToInteger(double integral, const Modifiers &modifiers) {
  Type type = modifiers.type;
  if (std::isnan(integral)) {
    bool givesZero = modifiers.sourceType != Type::F64 && bitWidth(type) < 64;
    return givesZero ? 0
                     : extendFrom(type, uint64_t{1} << (bitWidth(type) - 1));
  }
  if (integral >= 0x1p64)
    return largestOf(type);
  if (integral < -0x1p63)
    return smallestOf(type);
  if (integral < 0)
    return saturateInteger(type, static_cast<int64_t>(integral), true);
  return saturateInteger(type, static_cast<uint64_t>(integral), false);
}

/// Applies the modifiers that act on a rounded floating-point result.
uint64_t finishFloat(uint64_t bits, const Modifiers &modifiers) {
  FloatFormat format = formatOf(modifiers.type);
  uint64_t sign = bits & format.signBit();
  if (modifiers.saturate)
    bits = encodeFloat(format, clampToUnit(decodeFloat(format, bits)),
                       Rounding::NearestEven);
  if (modifiers.relu && sign != 0)
    bits = 0;
  if (modifiers.saturateFinite && bits == (sign | format.infinity()))
    --bits;
  if (modifiers.flushToZero && modifiers.type == Type::F32)
    bits = bitsOf(flushSubnormal(floatOf(bits)));
  if (modifiers.type == Type::TF32)
    bits <<= f32Format.fractionBits - tf32Format.fractionBits;
  return bits;
}

/// Converts one value. An integer result is extended to 64 bits.
uint64_t convert(uint64_t bits, const Modifiers &modifiers) {
  Type from = modifiers.sourceType;
  Type to = modifiers.type;
  if (!isFloat(from)) {
    uint64_t value = extendFrom(from, bits);
    bool isNegative = isSigned(from) && value >> 63 != 0;
    if (isFloat(to))
      return finishFloat(encodeFloat(formatOf(to), isNegative,
                                     isNegative ? -value : value, 0,
                                     modifiers.rounding),
                         modifiers);
    return modifiers.saturate ? saturateInteger(to, value, isNegative)
                              : extendFrom(to, value);
  }

  if (modifiers.flushToZero && from == Type::F32)
    bits = bitsOf(flushSubnormal(floatOf(bits)));
  double value = decodeFloat(formatOf(from), bits);
  if (modifiers.mode == roundsToIntegral)
    value = roundToIntegral(value, modifiers.rounding);
  if (!isFloat(to))
    return floatToInteger(value, modifiers);
  return finishFloat(encodeFloat(formatOf(to), value, modifiers.rounding),
                     modifiers);
}

/// With two sources, the first goes to the upper half.
void executeExactly(Warp &warp, const Instruction &instruction,
                    LaneMask lanes) {
  for (unsigned lane : LanesOf{lanes}) {
    uint64_t result = 0;
    for (Operand source : instruction.operands.subspan(1))
      result = result << 16 |
               convert(warp.readLane(source, lane), instruction.modifiers);
    warp.writeLane(instruction.operands[0], lane, result);
  }
}

/// A handler for operands that have already been taken.
template <typename Function>
Handler handlerFor(Function) {
  return forHost<Lanewise<Function>::onAllLanes>();
}

/// Truncates to the narrower of the two types, then extends to the register.
template <typename To, typename From>
Handler integerHandler() {
  return handlerFor([](From a, const Modifiers &modifiers) {
    auto extend = [](uint64_t value, Type type) {
      uint64_t kept = ~uint64_t{0} >> (64 - bitWidth(type));
      uint64_t sign = uint64_t{isSigned(type)} << (bitWidth(type) - 1);
      return ((value & kept) ^ sign) - sign;
    };
    return static_cast<To>(
        extend(extend(a, modifiers.sourceType), modifiers.type));
  });
}

Handler integerHandler(Operand destination, Operand source) {
  if (destination.isWide())
    return source.isWide() ? integerHandler<uint64_t, uint64_t>()
                           : integerHandler<uint64_t, uint32_t>();
  return source.isWide() ? integerHandler<uint32_t, uint64_t>()
                         : integerHandler<uint32_t, uint32_t>();
}

template <typename Half>
Handler narrowingHandler(bool packs) {
  if (packs)
    return handlerFor([](float a, float b) {
      return Half::narrow(a) << 16 | Half::narrow(b);
    });
  return handlerFor([](float a) { return Half::narrow(a); });
}

Handler fastHandlerFromF32(const Modifiers &modifiers) {
  Type to = modifiers.type;
  Rounding rounding = modifiers.rounding;
  if (halfTypes.contains(to) && rounding == Rounding::NearestEven)
    return bfloatTypes.contains(to)
               ? narrowingHandler<BFloat16>(packedTypes.contains(to))
               : narrowingHandler<Float16>(packedTypes.contains(to));
  if (to == Type::TF32 && rounding == Rounding::NearestAway)
    return handlerFor([](float a) {
      return (std::isnan(a) ? 0x7fffffff : bitsOf(a) + 0x1000) & ~0x1fffU;
    });
  if (to == Type::F32 && modifiers.mode == roundsToIntegral &&
      rounding == Rounding::NearestEven)
    return handlerFor([](float a) { return std::rint(a); });
  if (to == Type::S32 && rounding == Rounding::Zero)
    return handlerFor([](float a) {
      float bounded = a < -0x1p31F ? -0x1p31F : a;
      auto inRange = static_cast<int32_t>(bounded < 0x1p31F ? bounded : 0.0F);
      return a >= 0x1p31F ? INT32_MAX : inRange;
    });
  return nullptr;
}

Handler fastHandlerToF32(const Modifiers &modifiers) {
  if (modifiers.rounding != Rounding::NearestEven)
    return nullptr;
  switch (modifiers.sourceType) {
  case Type::F16:
    return handlerFor([](uint32_t a) { return Float16::widen(a); });
  case Type::BF16:
    return handlerFor([](uint32_t a) { return BFloat16::widen(a); });
  case Type::S32:
    return handlerFor([](int32_t a) { return static_cast<float>(a); });
  case Type::U32:
    return handlerFor([](uint32_t a) { return static_cast<float>(a); });
  default:
    return nullptr;
  }
}

Handler findFastHandler(const Modifiers &modifiers, Operand destination,
                        Operand source) {
  if (modifiers.saturate || modifiers.saturateFinite || modifiers.relu ||
      modifiers.flushToZero)
    return nullptr;
  if (!isFloat(modifiers.type) && !isFloat(modifiers.sourceType))
    return integerHandler(destination, source);
  if (destination.isWide() || source.isWide())
    return nullptr;
  if (modifiers.sourceType == Type::F32)
    return fastHandlerFromF32(modifiers);
  return modifiers.type == Type::F32 ? fastHandlerToF32(modifiers) : nullptr;
}

void decodeRounding(InstructionDecoder &decoder, Type to, Type from) {
  Modifiers &modifiers = decoder.modifiers;
  auto choose = [&](InstructionDecoder::Choices choices) {
    modifiers.rounding = static_cast<Rounding>(decoder.expectOneOf(choices));
  };
  if (to == Type::TF32 && decoder.accept("rna")) {
    modifiers.rounding = Rounding::NearestAway;
  } else if (to == Type::TF32 || packedTypes.contains(to)) {
    decoder.require(to == Type::TF32 ? 90 : 80);
    choose({"rn", "rz"});
  } else if (isFloat(from) && to == from) {
    if (auto choice = decoder.acceptOneOf({"rni", "rzi", "rmi", "rpi"})) {
      modifiers.rounding = static_cast<Rounding>(*choice);
      modifiers.mode = roundsToIntegral;
    }
  } else if (isFloat(from) && !isFloat(to)) {
    choose({"rni", "rzi", "rmi", "rpi"});
    modifiers.mode = roundsToIntegral;
  } else if (isFloat(to) && (!isFloat(from) || bitWidth(to) < bitWidth(from))) {
    choose({"rn", "rz", "rm", "rp"});
  } else if (isFloat(to) && bitWidth(to) == bitWidth(from)) {
    modifiers.rounding =
        decoder.acceptRounding().value_or(Rounding::NearestEven);
  }
}

void decodeClamping(InstructionDecoder &decoder, Type to, Type from) {
  Modifiers &modifiers = decoder.modifiers;
  if (to == Type::F32 || from == Type::F32)
    modifiers.flushToZero = decoder.accept("ftz");
  if (!(bfloatTypes | packedTypes | Type::TF32).contains(to))
    modifiers.saturate = decoder.accept("sat");
  if (modifiers.saturate && !isFloat(to) && !isFloat(from) &&
      largestOf(to) >= largestOf(from) && (isSigned(to) || !isSigned(from)))
    decoder.reject(".sat is illegal where every value fits");
  if (from == Type::F32 && (halfTypes | Type::TF32).contains(to)) {
    modifiers.relu = decoder.accept("relu");
    modifiers.saturateFinite = decoder.accept("satfinite");
    if (modifiers.saturateFinite)
      decoder.require(0, 81);
  }
}

void decodeConvert(InstructionDecoder &decoder) {
  Modifiers &modifiers = decoder.modifiers;
  if (decoder.accept("pack")) {
    decodePackingConvert(decoder);
    return;
  }
  Type to = modifiers.type = decoder.expectType(sourceTypes | packedTypes |
                                                float8PairTypes | Type::TF32);
  if (float8PairTypes.contains(to) ||
      (to == Type::F16x2 && decoder.endsWithType(float8PairTypes))) {
    decodeFloat8Convert(decoder);
    return;
  }
  Type from = modifiers.sourceType =
      decoder.expectType(sourceTypes.contains(to) ? sourceTypes : Type::F32);
  decodeRounding(decoder, to, from);
  decodeClamping(decoder, to, from);
  if (from == Type::BF16)
    decoder.require(to == Type::F32 && !modifiers.flushToZero ? 80 : 90, 71);
  if (to == Type::BF16 || to == Type::TF32)
    decoder.require(from == Type::F32 ? 80 : 90);

  decoder.addDestination(bitWidth(to), Fit::AtLeast);
  Operand destination = decoder.lastOperand();
  if (packedTypes.contains(to)) {
    decoder.addSource(32);
    decoder.addSource(32);
  } else {
    decoder.addSource(bitWidth(from), Fit::AtLeast);
  }
  Handler fast = findFastHandler(modifiers, destination, decoder.lastOperand());
  decoder.instruction.handler = fast ? fast : executeExactly;
}

} // namespace

InstructionFamily convertInstructions() {
  static constexpr auto family =
      std::to_array<Mnemonic>({{"cvt", decodeConvert}});
  return family;
}

} // namespace tilefuse::sim
