// Instructions that exchange values between lanes. The warp has gathered the
// lanes of the member mask, always the last operand, before a handler runs.

#include "isa/InstructionSet.h"
#include "machine/Warp.h"

#include <algorithm>

namespace tilefuse::sim {
namespace {

// Each in the order that its decoder lists the modifiers.
enum class Shuffle : uint8_t { Up, Down, Butterfly, Index };
enum class Vote : uint8_t { All, Any, Uniform, Ballot };
enum class Reduction : uint8_t { Add, Min, Max, And, Or, Xor };

/// The executing lanes that `lane` names in its member mask.
LaneMask membersOf(const Warp &warp, const Instruction &instruction,
                   LaneMask lanes, unsigned lane) {
  return warp.read<uint32_t>(instruction.operands.back())[lane] & lanes;
}

/// Operands: d, p, a, b, c and the member mask.
template <Shuffle Mode>
TILEFUSE_SIM_INLINE void
executeShuffle(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  const auto *a = warp.read<uint32_t>(instruction.operands[2]);
  const auto *b = warp.read<int32_t>(instruction.operands[3]);
  const auto *c = warp.read<int32_t>(instruction.operands[4]);
  const auto *members = warp.read<uint32_t>(instruction.operands[5]);
  PerLane<uint32_t> sources;
  PerLane<uint32_t> undefined;
  LaneMask inRange = 0;
  for (int lane = 0; lane < int{warpSize}; ++lane) {
    int offset = b[lane] & 31;
    int segment = c[lane] >> 8 & 31;
    int bound = (lane & segment) | (c[lane] & 31 & ~segment);
    int source = (lane & segment) | (offset & ~segment);
    if (Mode == Shuffle::Up)
      source = lane - offset;
    else if (Mode == Shuffle::Down)
      source = lane + offset;
    else if (Mode == Shuffle::Butterfly)
      source = lane ^ offset;
    bool isValid = Mode == Shuffle::Up ? source >= bound : source <= bound;
    inRange |= laneBits[lane] & -LaneMask{isValid};
    sources[lane] = isValid ? source : lane;
    undefined[lane] = ~(members[lane] & lanes) >> sources[lane] & 1;
  }
  PerLane<uint32_t> results;
  for (unsigned lane = 0; lane < warpSize; ++lane)
    results[lane] = a[sources[lane]];
  for (unsigned lane = 0; lane < warpSize; ++lane)
    results[lane] = undefined[lane] ? poisonWord : results[lane];
  warp.write(instruction.operands[0], results, lanes);
  warp.writePredicate(instruction.operands[1], inRange, lanes);
}

void executeVote(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  auto mode = static_cast<Vote>(instruction.modifiers.mode);
  LaneMask votes = warp.readPredicate(instruction.operands[1]);
  for (unsigned lane : LanesOf{lanes}) {
    LaneMask members = membersOf(warp, instruction, lanes, lane);
    LaneMask ayes = votes & members;
    if (mode == Vote::Ballot) {
      warp.writeLane(instruction.operands[0], lane, ayes);
      continue;
    }
    bool result = mode == Vote::Any
                      ? ayes != 0
                      : ayes == members || (mode == Vote::Uniform && ayes == 0);
    warp.writePredicate(instruction.operands[0], -LaneMask{result},
                        laneBits[lane]);
  }
}

/// Operands: d, p, a and the member mask. `Modifiers::mode` is set for .all.
void executeMatch(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  Operand a = instruction.operands[2];
  PerLane<uint32_t> results{};
  LaneMask unanimous = 0;
  for (unsigned lane : LanesOf{lanes}) {
    LaneMask members = membersOf(warp, instruction, lanes, lane);
    for (unsigned other : LanesOf{members})
      if (warp.readLane(a, other) == warp.readLane(a, lane))
        results[lane] |= laneBits[other];
    if (results[lane] == members)
      unanimous |= laneBits[lane];
    else if (instruction.modifiers.mode)
      results[lane] = 0;
  }
  warp.write(instruction.operands[0], results, lanes);
  warp.writePredicate(instruction.operands[1], unanimous, lanes);
}

uint32_t reduce(const Modifiers &modifiers, uint32_t a, uint32_t b) {
  uint32_t flip = isSigned(modifiers.type) ? 0x80000000 : 0;
  switch (static_cast<Reduction>(modifiers.mode)) {
  case Reduction::Add:
    return a + b;
  case Reduction::Min:
    return std::min(a ^ flip, b ^ flip) ^ flip;
  case Reduction::Max:
    return std::max(a ^ flip, b ^ flip) ^ flip;
  case Reduction::And:
    return a & b;
  case Reduction::Or:
    return a | b;
  case Reduction::Xor:
    return a ^ b;
  }
  return a;
}

void executeReduce(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  const auto *values = warp.read<uint32_t>(instruction.operands[1]);
  PerLane<uint32_t> results{};
  for (LaneMask remaining = lanes; remaining != 0;) {
    unsigned leader = firstLane(remaining);
    LaneMask others =
        membersOf(warp, instruction, lanes, leader) & ~laneBits[leader];
    uint32_t total = values[leader];
    for (unsigned lane : LanesOf{others})
      total = reduce(instruction.modifiers, total, values[lane]);
    for (unsigned lane : LanesOf{others | laneBits[leader]})
      results[lane] = total;
    remaining &= ~(others | laneBits[leader]);
  }
  warp.write(instruction.operands[0], results, lanes);
}

void executeActiveMask(Warp &warp, const Instruction &instruction,
                       LaneMask lanes) {
  for (unsigned lane : LanesOf{lanes})
    warp.writeLane(instruction.operands[0], lane, lanes);
}

/// Operands: d, p and the member mask. Libraries count on the lowest lane.
void executeElect(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  PerLane<uint32_t> leaders{};
  LaneMask elected = 0;
  for (unsigned lane : LanesOf{lanes}) {
    leaders[lane] =
        firstLane(membersOf(warp, instruction, lanes, lane) | laneBits[lane]);
    elected |= laneBits[leaders[lane]];
  }
  warp.write(instruction.operands[0], leaders, lanes);
  warp.writePredicate(instruction.operands[1], elected, lanes);
}

void finishWithMembers(InstructionDecoder &decoder, Handler handler) {
  decoder.expect("sync");
  decoder.addSource(32);
  decoder.instruction.flow = Flow::Members;
  decoder.instruction.handler = handler;
}

void decodeShuffle(InstructionDecoder &decoder) {
  const std::array<Handler, 4> handlers{
      forHost<executeShuffle<Shuffle::Up>>(),
      forHost<executeShuffle<Shuffle::Down>>(),
      forHost<executeShuffle<Shuffle::Butterfly>>(),
      forHost<executeShuffle<Shuffle::Index>>()};
  decoder.expect("b32");
  decoder.addDestinationAndPredicate(32);
  for (int source = 0; source < 3; ++source)
    decoder.addSource(32);
  finishWithMembers(
      decoder, handlers[decoder.expectOneOf({"up", "down", "bfly", "idx"})]);
}

void decodeVote(InstructionDecoder &decoder) {
  decoder.modifiers.mode = decoder.expectOneOf({"all", "any", "uni", "ballot"});
  bool isBallot = static_cast<Vote>(decoder.modifiers.mode) == Vote::Ballot;
  decoder.addDestination(
      bitWidth(decoder.expectType(isBallot ? Type::B32 : Type::Pred)));
  decoder.addSource(1);
  finishWithMembers(decoder, executeVote);
}

void decodeMatch(InstructionDecoder &decoder) {
  decoder.require(70);
  decoder.modifiers.mode = decoder.expectOneOf({"any", "all"});
  decoder.addDestinationAndPredicate(32);
  decoder.addSource(bitWidth(decoder.expectType(Type::B32 | Type::B64)));
  finishWithMembers(decoder, executeMatch);
}

void decodeReduce(InstructionDecoder &decoder) {
  Modifiers &modifiers = decoder.modifiers;
  decoder.require(80);
  modifiers.mode =
      decoder.expectOneOf({"add", "min", "max", "and", "or", "xor"});
  bool isBitwise = static_cast<Reduction>(modifiers.mode) >= Reduction::And;
  modifiers.type = decoder.expectType(isBitwise ? TypeSet(Type::B32)
                                                : Type::U32 | Type::S32);
  decoder.addDestination(32);
  decoder.addSource(32);
  finishWithMembers(decoder, executeReduce);
}

void decodeElect(InstructionDecoder &decoder) {
  decoder.require(90, 80);
  decoder.addDestinationAndPredicate(32);
  finishWithMembers(decoder, executeElect);
}

void decodeActiveMask(InstructionDecoder &decoder) {
  decoder.expect("b32");
  decoder.addDestination(32);
  decoder.instruction.handler = executeActiveMask;
}

} // namespace

InstructionFamily warpWideInstructions() {
  static constexpr auto family = std::to_array<Mnemonic>({
      {"shfl", decodeShuffle},
      {"vote", decodeVote},
      {"match", decodeMatch},
      {"redux", decodeReduce},
      {"elect", decodeElect},
      {"activemask", decodeActiveMask},
  });
  return family;
}

} // namespace tilefuse::sim
