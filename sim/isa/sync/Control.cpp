// Branches, exits and barriers. `Warp` itself carries out the change of flow.

#include "isa/InstructionSet.h"
#include "machine/Cluster.h"

namespace tilefuse::sim {
namespace {

/// In the order that `decodeBarrier` lists the modifiers.
enum class BarrierKind : uint8_t { Sync, Arrive, Count, All, Any };

void executeTrap(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  warp.fault(Status::LaunchFailed, instruction, firstLane(lanes),
             "the kernel trapped");
}

/// The last three operands: the barrier, the thread count and a predicate.
void executeBarrier(Warp &warp, const Instruction &instruction,
                    LaneMask lanes) {
  std::span<const Operand> sources = instruction.operands.last(3);
  Arrival arrival;
  arrival.barrier = warp.readLane(sources[0], firstLane(lanes));
  arrival.threadCount = warp.readLane(sources[1], firstLane(lanes));
  arrival.waits = static_cast<BarrierKind>(instruction.modifiers.mode) !=
                  BarrierKind::Arrive;
  arrival.votes = warp.readPredicate(sources[2]) & lanes;
  if (arrival.threadCount != 0)
    warp.block.cluster.profile.noteVariant(instruction, 1,
                                           [] { return " counted"; });
  warp.block.barriers.arrive(warp, instruction, arrival);
}

void finishReduction(Warp &warp, const Instruction &instruction,
                     LaneMask lanes) {
  auto kind = static_cast<BarrierKind>(instruction.modifiers.mode);
  BarrierTally tally = warp.block.barriers.lastTally();
  if (kind == BarrierKind::Count) {
    for (unsigned lane : LanesOf{lanes})
      warp.writeLane(instruction.operands[0], lane, tally.votes);
    return;
  }
  bool result = kind == BarrierKind::All ? tally.votes == tally.threads
                                         : tally.votes != 0;
  warp.writePredicate(instruction.operands[0], -LaneMask{result}, lanes);
}

void executeWarpBarrier(Warp &warp, const Instruction &instruction,
                        LaneMask lanes) {
  const auto *members = warp.read<uint32_t>(instruction.operands[0]);
  forEachGroup(
      lanes, [&](unsigned lane) { return members[lane]; },
      [&](LaneMask named, LaneMask) { warp.clocks.synchronize(named); });
}

void decodeWarpBarrier(InstructionDecoder &decoder) {
  decoder.expect("sync");
  decoder.addSource(32);
  decoder.instruction.flow = Flow::LooseMembers;
  decoder.instruction.handler = executeWarpBarrier;
}

void decodeBarrier(InstructionDecoder &decoder) {
  bool isShortForm = decoder.mnemonic() == "bar";
  if (isShortForm && decoder.accept("warp")) {
    decodeWarpBarrier(decoder);
    return;
  }
  if (!isShortForm && decoder.accept("cluster")) {
    decodeClusterBarrier(decoder);
    return;
  }
  Instruction &instruction = decoder.instruction;
  bool isAligned = isShortForm || decoder.accept("aligned");
  decoder.modifiers.isUniform = isAligned;
  decoder.accept("cta");
  bool reduces = decoder.accept("red");
  decoder.modifiers.mode = reduces
                               ? 2 + decoder.expectOneOf({"popc", "and", "or"})
                               : decoder.expectOneOf({"sync", "arrive"});
  auto kind = static_cast<BarrierKind>(decoder.modifiers.mode);
  if (reduces) {
    decoder.addDestination(bitWidth(decoder.expectType(
        kind == BarrierKind::Count ? Type::U32 : Type::Pred)));
    instruction.innerHandler = finishReduction;
  }

  decoder.addSource(32);
  if (kind == BarrierKind::Arrive ||
      decoder.operandsLeft() > (reduces ? 1U : 0U))
    decoder.addSource(32);
  else
    decoder.addConstant(0, 32);
  if (reduces)
    decoder.addSource(1);
  else
    decoder.addConstant(0, 1);
  instruction.flow = isAligned || reduces ? Flow::Barrier : Flow::LooseBarrier;
  instruction.handler = executeBarrier;
}

void decodeBranch(InstructionDecoder &decoder) {
  decoder.modifiers.isUniform = decoder.accept("uni");
  decoder.takeLabel();
  decoder.instruction.flow = Flow::Branch;
}

void decodeIndexedBranch(InstructionDecoder &decoder) {
  decoder.expect("idx");
  decoder.modifiers.isUniform = decoder.accept("uni");
  decoder.addSource(32);
  decoder.takeBranchTable();
  decoder.instruction.flow = Flow::IndexedBranch;
}

void decodeExit(InstructionDecoder &decoder) {
  if (decoder.mnemonic() == "ret")
    decoder.accept("uni");
  decoder.instruction.flow = Flow::Exit;
}

void decodeTrap(InstructionDecoder &decoder) {
  decoder.instruction.handler = executeTrap;
}

void decodeSleep(InstructionDecoder &decoder) {
  decoder.expect("u32");
  decoder.addSource(32);
  decoder.instruction.handler = executeNothing;
}

/// A grid starts after those before it have finished, which satisfies both.
void decodeGridDependency(InstructionDecoder &decoder) {
  decoder.require(90, 78);
  decoder.expectOneOf({"launch_dependents", "wait"});
  decoder.instruction.handler = executeNothing;
}

} // namespace

InstructionFamily controlInstructions() {
  static constexpr auto family = std::to_array<Mnemonic>({
      {"bar", decodeBarrier},
      {"barrier", decodeBarrier},
      {"bra", decodeBranch},
      {"brx", decodeIndexedBranch},
      {"ret", decodeExit},
      {"exit", decodeExit},
      {"trap", decodeTrap},
      {"griddepcontrol", decodeGridDependency},
      {"nanosleep", decodeSleep},
  });
  return family;
}

} // namespace tilefuse::sim
