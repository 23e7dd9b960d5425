// Sends each arithmetic instruction to the decoder for its kind of type.

#include "isa/arithmetic/Arithmetic.h"

#include "isa/InstructionSet.h"

namespace tilefuse::sim {

static void decode(InstructionDecoder &decoder) {
  if (decoder.endsWithType(floatTypes))
    decodeFloatArithmetic(decoder);
  else if (decoder.endsWithType(halfTypes))
    decodeHalfArithmetic(decoder);
  else
    decodeIntegerArithmetic(decoder);
}

void acceptMinMaxModifiers(InstructionDecoder &decoder) {
  Modifiers &modifiers = decoder.modifiers;
  modifiers.propagateNaN = decoder.accept("NaN");
  if (modifiers.propagateNaN)
    decoder.require(80);
  modifiers.xorSignAbs = decoder.accept("xorsign");
  if (modifiers.xorSignAbs) {
    decoder.expect("abs");
    decoder.require(86, 72);
  }
}

InstructionFamily arithmeticInstructions() {
  static constexpr auto family = std::to_array<Mnemonic>({
      {"abs", decode},      {"add", decode},   {"addc", decode},
      {"copysign", decode}, {"cos", decode},   {"div", decode},
      {"ex2", decode},      {"fma", decode},   {"lg2", decode},
      {"mad", decode},      {"mad24", decode}, {"madc", decode},
      {"max", decode},      {"min", decode},   {"mul", decode},
      {"mul24", decode},    {"neg", decode},   {"rcp", decode},
      {"rem", decode},      {"rsqrt", decode}, {"sad", decode},
      {"sin", decode},      {"sqrt", decode},  {"sub", decode},
      {"subc", decode},     {"tanh", decode},  {"testp", decode},
      {"dp2a", decode},     {"dp4a", decode},
  });
  return family;
}

} // namespace tilefuse::sim
