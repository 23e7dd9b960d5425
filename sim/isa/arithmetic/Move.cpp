// Moves between registers, and conversions of addresses: mov, cvta, isspacep.

#include "isa/InstructionSet.h"
#include "isa/Lanewise.h"
#include "machine/Block.h"

namespace tilefuse::sim {
namespace {

template <typename Word>
TILEFUSE_SIM_INLINE void executeMove(Warp &warp, const Instruction &instruction,
                                     LaneMask lanes) {
  PerLane<Word> values;
  std::memcpy(values.data(), warp.read<Word>(instruction.operands[1]),
              sizeof(values));
  warp.write(instruction.operands[0], values, lanes);
}

void executeMovePredicate(Warp &warp, const Instruction &instruction,
                          LaneMask lanes) {
  warp.writePredicate(instruction.operands[0],
                      warp.readPredicate(instruction.operands[1]), lanes);
}

/// Clocks count the warp's instructions, so that runs are repeatable.
void executeReadClock(Warp &warp, const Instruction &instruction,
                      LaneMask lanes) {
  for (unsigned lane : LanesOf{lanes})
    warp.writeLane(instruction.operands[0], lane, warp.instructionsIssued);
}

/// `Word` holds the whole, and `Modifiers::count` parts make it up.
template <typename Word>
TILEFUSE_SIM_INLINE void executePack(Warp &warp, const Instruction &instruction,
                                     LaneMask lanes) {
  const Modifiers &modifiers = instruction.modifiers;
  const unsigned partBits = bitWidth(modifiers.type) / modifiers.count;
  const uint32_t partMask = ~0U >> (32 - partBits);
  PerLane<Word> whole{};
  for (unsigned part = 0; part < modifiers.count; ++part) {
    const auto *words = warp.read<uint32_t>(instruction.operands[1 + part]);
    for (unsigned lane = 0; lane < warpSize; ++lane)
      whole[lane] |= Word{words[lane] & partMask} << part * partBits;
  }
  warp.write(instruction.operands[0], whole, lanes);
}

template <typename Word>
TILEFUSE_SIM_INLINE void
executeUnpack(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  const Modifiers &modifiers = instruction.modifiers;
  const unsigned partBits = bitWidth(modifiers.type) / modifiers.count;
  const auto *whole = warp.read<Word>(instruction.operands.back());
  for (unsigned part = 0; part < modifiers.count; ++part) {
    PerLane<uint32_t> words;
    for (unsigned lane = 0; lane < warpSize; ++lane)
      words[lane] = static_cast<uint32_t>(whole[lane] >> part * partBits);
    warp.write(instruction.operands[part], words, lanes);
  }
}

void decodePackOrUnpack(InstructionDecoder &decoder, Type type) {
  bool packs = decoder.vectorLength(0) == 1;
  unsigned count = decoder.vectorLength(packs ? 1 : 0);
  unsigned bits = bitWidth(type);
  if (!bitTypes.contains(type) || (count != 2 && count != 4) ||
      bits / count < 8)
    decoder.reject("the vector does not fit the type");
  decoder.modifiers.type = type;
  decoder.modifiers.count = count;
  decoder.addDestinations(packs ? 1 : count, packs ? bits : bits / count);
  decoder.addSources(packs ? count : 1, packs ? bits / count : bits);
  if (packs)
    decoder.instruction.handler = bits == 64 ? forHost<executePack<uint64_t>>()
                                             : forHost<executePack<uint32_t>>();
  else
    decoder.instruction.handler = bits == 64
                                      ? forHost<executeUnpack<uint64_t>>()
                                      : forHost<executeUnpack<uint32_t>>();
}

void decodeMove(InstructionDecoder &decoder) {
  Type type = decoder.expectType(scalarTypes | Type::Pred);
  if (decoder.vectorLength(0) > 1 || decoder.vectorLength(1) > 1) {
    decodePackOrUnpack(decoder, type);
    return;
  }
  unsigned bits = bitWidth(type);
  Handler &handler = decoder.instruction.handler;
  decoder.addDestination(bits);
  if ((bits == 32 && decoder.acceptName("%clock")) ||
      (bits == 64 && (decoder.acceptName("%clock64") ||
                      decoder.acceptName("%globaltimer")))) {
    handler = executeReadClock;
    return;
  }
  decoder.addSource(bits);
  decoder.instruction.isCopy = bits == 32;
  if (type == Type::Pred)
    handler = executeMovePredicate;
  else
    handler = bits == 64 ? forHost<executeMove<uint64_t>>()
                         : forHost<executeMove<uint32_t>>();
}

Space expectSpace(InstructionDecoder &decoder) {
  Space space = decoder.acceptClusterSpace(
      {Space::Global, Space::Shared, Space::Local, Space::Const, Space::Param});
  if (space == Space::Generic)
    decoder.reject("missing or unknown state space");
  return space;
}

void decodeConvertAddress(InstructionDecoder &decoder) {
  uint64_t window = windowOf(expectSpace(decoder));
  decoder.expect("u64");
  decoder.addDestination(64);
  decoder.addSource(64);
  decoder.addConstant(decoder.accept("to") ? -window : window, 64);
  auto add = [](uint64_t a, uint64_t b) { return a + b; };
  decoder.instruction.handler = forHost<Lanewise<decltype(add)>::onAllLanes>();
}

void executeIsInSpace(Warp &warp, const Instruction &instruction,
                      LaneMask lanes) {
  const Modifiers &modifiers = instruction.modifiers;
  LaneMask inside = 0;
  for (unsigned lane : LanesOf{lanes}) {
    uint64_t address = warp.readLane(instruction.operands[1], lane);
    Space space = spaceOfGenericAddress(address);
    if (space == Space::Shared && !modifiers.spansCluster &&
        rankOf(address - windowOf(space), warp.block.rank) != warp.block.rank)
      continue;
    // The manual places the parameters inside the global window.
    if (space == modifiers.space ||
        (space == Space::Param && modifiers.space == Space::Global))
      inside |= laneBits[lane];
  }
  warp.writePredicate(instruction.operands[0], inside, lanes);
}

void decodeIsInSpace(InstructionDecoder &decoder) {
  decoder.modifiers.space = expectSpace(decoder);
  decoder.addDestination(1);
  decoder.addSource(64);
  decoder.instruction.handler = executeIsInSpace;
}

} // namespace

InstructionFamily moveInstructions() {
  static constexpr auto family = std::to_array<Mnemonic>({
      {"mov", decodeMove},
      {"cvta", decodeConvertAddress},
      {"isspacep", decodeIsInSpace},
  });
  return family;
}

} // namespace tilefuse::sim
