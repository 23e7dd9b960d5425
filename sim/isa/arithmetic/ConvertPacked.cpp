// The forms of cvt that work on pairs of FP8 values, and cvt.pack. The first of
// two sources goes to the upper part of the result.

#include "isa/InstructionSet.h"
#include "isa/Lanewise.h"
#include "isa/arithmetic/ByteFormats.h"

#include <algorithm>

namespace tilefuse::sim {

static Type elementOf(Type pair) {
  return pair == Type::E4M3x2 ? Type::E4M3 : Type::E5M2;
}

static float rectify(float value, const Modifiers &modifiers) {
  return modifiers.relu && value <= 0 ? 0 : value;
}

static uint16_t narrowPair(float upper, float lower,
                           const Modifiers &modifiers) {
  Type type = elementOf(modifiers.type);
  return encodeFloat8(type, rectify(upper, modifiers)) << 8 |
         encodeFloat8(type, rectify(lower, modifiers));
}

static uint32_t widenPair(uint16_t pair, const Modifiers &modifiers) {
  const ByteValues &values = valuesOfBytes(elementOf(modifiers.sourceType));
  return Float16::narrow(rectify(values[pair >> 8], modifiers)) << 16 |
         Float16::narrow(rectify(values[pair & 0xff], modifiers));
}

void decodeFloat8Convert(InstructionDecoder &decoder) {
  Modifiers &modifiers = decoder.modifiers;
  decoder.require(89, decoder.targetSm() == 89 ? 81 : 78);
  decoder.expect("rn");
  modifiers.relu = decoder.accept("relu");
  if (modifiers.type == Type::F16x2) {
    modifiers.sourceType = decoder.expectType(float8PairTypes);
    laneByLane(decoder, [](uint16_t a, const Modifiers &modifiers) {
      return widenPair(a, modifiers);
    });
    return;
  }
  decoder.expect("satfinite");
  if (decoder.expectType(Type::F32 | Type::F16x2) == Type::F32)
    laneByLane(decoder, [](float a, float b, const Modifiers &modifiers) {
      return narrowPair(a, b, modifiers);
    });
  else
    laneByLane(decoder, [](uint32_t a, const Modifiers &modifiers) {
      return narrowPair(Float16::widen(a >> 16), Float16::widen(a), modifiers);
    });
}

/// `Modifiers::count` is the width of a field, and `mode` says if it is signed.
static uint32_t packFields(int32_t a, int32_t b, const Modifiers &modifiers) {
  const int32_t mask = (1 << modifiers.count) - 1;
  const int32_t largest = mask >> modifiers.mode;
  auto field = [&](int32_t value) -> uint32_t {
    return std::clamp(value, largest - mask, largest) & mask;
  };
  return field(a) << modifiers.count | field(b);
}

void decodePackingConvert(InstructionDecoder &decoder) {
  decoder.require(75, 65);
  decoder.expect("sat");
  unsigned choice =
      decoder.expectOneOf({"u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"});
  decoder.modifiers.count = 2 << choice / 2;
  decoder.modifiers.mode = choice % 2;
  decoder.expectType(Type::S32);
  if (decoder.modifiers.count == 16) {
    laneByLane(decoder, [](int32_t a, int32_t b, const Modifiers &modifiers) {
      return packFields(a, b, modifiers);
    });
    return;
  }
  decoder.expectType(Type::B32);
  laneByLane(decoder,
             [](int32_t a, int32_t b, uint32_t c, const Modifiers &modifiers) {
               return c << 2 * modifiers.count | packFields(a, b, modifiers);
             });
}

} // namespace tilefuse::sim
