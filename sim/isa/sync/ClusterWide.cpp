// The cluster barrier, and addresses in other blocks of the cluster.

#include "isa/InstructionSet.h"
#include "machine/Cluster.h"

namespace tilefuse::sim {
namespace {

void executeArrive(Warp &warp, const Instruction &instruction, LaneMask) {
  warp.block.cluster.barrier.arrive(warp, instruction);
}

void executeWait(Warp &warp, const Instruction &instruction, LaneMask) {
  warp.block.cluster.barrier.wait(warp, instruction);
}

/// Operands: d, the address and the rank. A rank outside the cluster gives an
/// address that faults when it is used.
void executeMapAddress(Warp &warp, const Instruction &instruction,
                       LaneMask lanes) {
  uint64_t window = instruction.modifiers.space == Space::Generic
                        ? windowOf(Space::Shared)
                        : 0;
  for (unsigned lane : LanesOf{lanes}) {
    uint64_t address = sharedAddressOf({&warp, &instruction, lane},
                                       instruction.operands[1], 0);
    uint64_t rank = std::min<uint64_t>(
        warp.readLane(instruction.operands[2], lane), maxClusterBlocks);
    warp.writeLane(instruction.operands[0], lane,
                   window + inBlock(address, rank));
  }
}

void executeGetRank(Warp &warp, const Instruction &instruction,
                    LaneMask lanes) {
  for (unsigned lane : LanesOf{lanes}) {
    uint64_t address = sharedAddressOf({&warp, &instruction, lane},
                                       instruction.operands[1], 0);
    warp.writeLane(instruction.operands[0], lane,
                   rankOf(address, warp.block.rank));
  }
}

/// Takes the space and the type, and returns the width of an address.
unsigned decodeAddressKind(InstructionDecoder &decoder) {
  decoder.require(90, 78);
  decoder.modifiers.space = decoder.acceptClusterSpace({});
  return bitWidth(decoder.expectType(decoder.modifiers.space == Space::Generic
                                         ? TypeSet(Type::U64)
                                         : Type::U32 | Type::U64));
}

void decodeMapAddress(InstructionDecoder &decoder) {
  unsigned bits = decodeAddressKind(decoder);
  decoder.addDestination(bits);
  decoder.addSource(bits);
  decoder.addSource(32);
  decoder.instruction.handler = executeMapAddress;
}

void decodeGetRank(InstructionDecoder &decoder) {
  unsigned bits = decodeAddressKind(decoder);
  decoder.addDestination(32);
  decoder.addSource(bits);
  decoder.instruction.handler = executeGetRank;
}

} // namespace

void decodeClusterBarrier(InstructionDecoder &decoder) {
  decoder.require(90, 78);
  Instruction &instruction = decoder.instruction;
  instruction.flow =
      decoder.accept("aligned") ? Flow::Barrier : Flow::LooseBarrier;
  if (decoder.expectOneOf({"arrive", "wait"}) == 0) {
    decoder.modifiers.releases =
        decoder.acceptOneOf({"release", "relaxed"}) != 1U;
    instruction.handler = executeArrive;
  } else {
    decoder.accept("acquire");
    instruction.handler = executeWait;
  }
}

InstructionFamily clusterInstructions() {
  static constexpr auto family = std::to_array<Mnemonic>({
      {"mapa", decodeMapAddress},
      {"getctarank", decodeGetRank},
  });
  return family;
}

} // namespace tilefuse::sim
