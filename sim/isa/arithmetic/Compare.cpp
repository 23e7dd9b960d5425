// Comparison and selection: setp, set, selp and slct.

#include "isa/InstructionSet.h"
#include "isa/Lanewise.h"

namespace tilefuse::sim {
namespace {

/// Two values stand in exactly one relation. A comparison is the set of those
/// in which it holds, and lives in the low bits of `Modifiers::mode`.
enum Relation : uint8_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

/// How the result meets the predicate operand; in the bits above.
enum Combination : uint8_t { And = 0, Or = 16, Xor = 32 };

// Both setp and set list their destinations first, then a, b and c.
Operand sourceOperand(const Instruction &instruction, unsigned which) {
  return instruction.operands[instruction.operands.size() - 3 + which];
}

template <typename Word, typename Convert>
TILEFUSE_SIM_INLINE LaneMask compareAs(const Warp &warp,
                                       const Instruction &instruction,
                                       Convert convert) {
  const Word *a = warp.read<Word>(sourceOperand(instruction, 0));
  const Word *b = warp.read<Word>(sourceOperand(instruction, 1));
  uint8_t holds = instruction.modifiers.mode;
  const LaneMask ifLess = holds & Less ? allLanes : 0;
  const LaneMask ifEqual = holds & Equal ? allLanes : 0;
  const LaneMask ifGreater = holds & Greater ? allLanes : 0;
  const LaneMask ifUnordered = holds & Unordered ? allLanes : 0;
  LaneMask result = 0;
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    auto x = convert(a[lane]);
    auto y = convert(b[lane]);
    LaneMask answer = x > y ? ifGreater : ifUnordered;
    answer = x == y ? ifEqual : answer;
    answer = x < y ? ifLess : answer;
    result |= answer & laneBits[lane];
  }
  return result;
}

/// Compares the operands, or one half of each if they are packed.
TILEFUSE_SIM_INLINE LaneMask compare(const Warp &warp,
                                     const Instruction &instruction,
                                     unsigned half) {
  const Type type = instruction.modifiers.sourceType;
  const bool flushes = instruction.modifiers.flushToZero;
  switch (type) {
  case Type::F64:
    return compareAs<uint64_t>(warp, instruction, [](uint64_t word) {
      return std::bit_cast<double>(word);
    });
  case Type::F32:
    return compareAs<uint32_t>(warp, instruction, [&](uint32_t word) {
      return floatOf(flushes && (word & 0x7f800000) == 0 ? 0 : word);
    });
  case Type::F16:
  case Type::F16x2:
    return compareAs<uint32_t>(warp, instruction, [&](uint32_t word) {
      word >>= 16 * half;
      return Float16::widen(flushes && (word & 0x7c00) == 0 ? 0 : word);
    });
  case Type::BF16:
  case Type::BF16x2:
    return compareAs<uint32_t>(warp, instruction, [&](uint32_t word) {
      return BFloat16::widen(word >> 16 * half);
    });
  default:
    break;
  }
  // Flipping the top bit turns an unsigned order into a signed one.
  const uint64_t flip = !isSigned(type);
  const unsigned unused = bitWidth(type) == 16 ? 16 : 0;
  if (bitWidth(type) == 64)
    return compareAs<uint64_t>(warp, instruction, [&](uint64_t word) {
      return static_cast<int64_t>(word ^ flip << 63);
    });
  return compareAs<uint32_t>(warp, instruction, [&](uint32_t word) {
    return static_cast<int32_t>(word << unused ^
                                static_cast<uint32_t>(flip << 31));
  });
}

/// The results for the low and high halves of packed operands, or else the
/// result and its complement, each combined with operand c.
std::array<LaneMask, 2> evaluate(const Warp &warp,
                                 const Instruction &instruction) {
  const Modifiers &modifiers = instruction.modifiers;
  LaneMask first = forHost<compare>()(warp, instruction, 0);
  LaneMask second = packedTypes.contains(modifiers.sourceType)
                        ? forHost<compare>()(warp, instruction, 1)
                        : ~first;
  LaneMask c = warp.readPredicate(sourceOperand(instruction, 2));
  if (modifiers.mode & Or)
    return {first | c, second | c};
  if (modifiers.mode & Xor)
    return {first ^ c, second ^ c};
  return {first & c, second & c};
}

void executeSetPredicate(Warp &warp, const Instruction &instruction,
                         LaneMask lanes) {
  auto [first, second] = evaluate(warp, instruction);
  warp.writePredicate(instruction.operands[0], first, lanes);
  warp.writePredicate(instruction.operands[1], second, lanes);
}

void executeSet(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  const Modifiers &modifiers = instruction.modifiers;
  uint32_t truth = ~0U;
  if (modifiers.type == Type::F32)
    truth = bitsOf(1.0F);
  else if (bfloatTypes.contains(modifiers.type))
    truth = BFloat16::narrow(1.0F) * 0x10001;
  else if (halfTypes.contains(modifiers.type))
    truth = Float16::narrow(1.0F) * 0x10001;

  auto [low, high] = evaluate(warp, instruction);
  if (!packedTypes.contains(modifiers.sourceType))
    high = low;
  for (unsigned lane : LanesOf{lanes})
    warp.writeLane(instruction.operands[0], lane,
                   truth & ((low & laneBits[lane] ? 0x0000ffff : 0) |
                            (high & laneBits[lane] ? 0xffff0000 : 0)));
}

uint8_t expectComparison(InstructionDecoder &decoder, Type type) {
  constexpr std::array<uint8_t, 6> relations{
      Equal, Less | Greater, Less, Less | Equal, Greater, Greater | Equal};
  if (bitTypes.contains(type))
    return relations[decoder.expectOneOf({"eq", "ne"})];
  if (unsignedTypes.contains(type))
    if (auto choice = decoder.acceptOneOf({"lo", "ls", "hi", "hs"}))
      return relations[*choice + 2];
  if (isFloat(type)) {
    if (auto choice =
            decoder.acceptOneOf({"equ", "neu", "ltu", "leu", "gtu", "geu"}))
      return relations[*choice] | Unordered;
    if (decoder.accept("num"))
      return Less | Equal | Greater;
    if (decoder.accept("nan"))
      return Unordered;
  }
  return relations[decoder.expectOneOf({"eq", "ne", "lt", "le", "gt", "ge"})];
}

/// Takes everything that follows the destination type and operands.
void decodeComparison(InstructionDecoder &decoder) {
  Modifiers &modifiers = decoder.modifiers;
  Type type = modifiers.sourceType =
      decoder.expectType(scalarTypes | halfTypes);
  if (bfloatTypes.contains(type) || bfloatTypes.contains(modifiers.type))
    decoder.require(90);
  if ((Type::F32 | Type::F16 | Type::F16x2).contains(type))
    modifiers.flushToZero = decoder.accept("ftz");
  std::optional<unsigned> combination =
      decoder.acceptOneOf({"and", "or", "xor"});
  modifiers.mode =
      expectComparison(decoder, type) | combination.value_or(0) * Or;
  decoder.addSource(bitWidth(type));
  decoder.addSource(bitWidth(type));
  if (combination)
    decoder.addSource(1);
  else
    decoder.addConstant(1, 1);
}

void decodeSetPredicate(InstructionDecoder &decoder) {
  decoder.addDestinationAndPredicate(1);
  decodeComparison(decoder);
  decoder.instruction.handler = executeSetPredicate;
}

void decodeSet(InstructionDecoder &decoder) {
  decoder.modifiers.type = decoder.expectType(
      Type::U16 | Type::S16 | Type::U32 | Type::S32 | Type::F32 | halfTypes);
  decoder.addDestination(bitWidth(decoder.modifiers.type));
  decodeComparison(decoder);
  decoder.instruction.handler = executeSet;
}

void decodeSelect(InstructionDecoder &decoder) {
  withWidthOf(decoder.expectType(scalarTypes), [&]<typename T>(T) {
    vectorised(decoder, [](T a, T b, bool c) { return c ? a : b; });
  });
}

void decodeSelectBySign(InstructionDecoder &decoder) {
  Type type = decoder.expectType(scalarTypes);
  Modifiers &modifiers = decoder.modifiers;
  modifiers.sourceType = decoder.expectType(Type::S32 | Type::F32);
  modifiers.flushToZero =
      isFloat(modifiers.sourceType) && decoder.accept("ftz");
  withWidthOf(type, [&]<typename T>(T) {
    laneByLane(decoder, [](T a, T b, uint32_t c, const Modifiers &modifiers) {
      if (modifiers.sourceType == Type::S32)
        return static_cast<int32_t>(c) >= 0 ? a : b;
      float sign = floatOf(c);
      return (modifiers.flushToZero ? flushSubnormal(sign) : sign) >= 0 ? a : b;
    });
  });
}

} // namespace

InstructionFamily compareInstructions() {
  static constexpr auto family = std::to_array<Mnemonic>({
      {"setp", decodeSetPredicate},
      {"set", decodeSet},
      {"selp", decodeSelect},
      {"slct", decodeSelectBySign},
  });
  return family;
}

} // namespace tilefuse::sim
