// The fence, groups and waits of wgmma, and setmaxnreg.

#include "isa/InstructionSet.h"
#include "machine/Block.h"

namespace tilefuse::sim {
namespace {

void executeFence(Warp &warp, const Instruction &, LaneMask) {
  warp.matrixRegisters.noteFence();
}

void executeCommit(Warp &warp, const Instruction &, LaneMask) {
  warp.multiplies.groupEnds.push_back(warp.multiplies.issued);
  warp.matrixRegisters.noteCommit();
}

void executeWait(Warp &warp, const Instruction &instruction, LaneMask) {
  warp.block.warpgroupOf(warp).wait(warp, instruction,
                                    warp.readLane(instruction.operands[0], 0));
}

template <bool Grows>
void executeSetRegisters(Warp &warp, const Instruction &instruction, LaneMask) {
  warp.block.registerPool.resize(
      warp, instruction, warp.readLane(instruction.operands[0], 0), Grows);
}

void decodeWarpgroup(InstructionDecoder &decoder) {
  decoder.requireHopper();
  expectWholeWarp(decoder);
  decoder.kernel.usesAsyncProxy = true;
  Instruction &instruction = decoder.instruction;
  if (decoder.accept("fence")) {
    instruction.handler = executeFence;
  } else if (decoder.accept("commit_group")) {
    instruction.handler = executeCommit;
  } else if (decoder.accept("wait_group")) {
    decoder.addConstant(decoder.takeInteger(), 32);
    instruction.flow = Flow::Barrier;
    instruction.handler = executeWait;
  } else {
    decoder.expect("mma_async");
    decodeWarpgroupMultiply(decoder);
  }
}

void decodeSetRegisters(InstructionDecoder &decoder) {
  decoder.requireHopper();
  expectWholeWarp(decoder);
  decoder.expect("u32");
  uint64_t count = decoder.takeInteger();
  if (count < 24 || count > 256 || count % 8 != 0)
    decoder.reject("the count must be a multiple of 8 from 24 to 256");
  decoder.addConstant(count, 32);
  uint32_t &largest = decoder.kernel.largestRegisterRequest;
  largest = std::max<uint32_t>(largest, count);
  decoder.instruction.flow = Flow::Barrier;
  decoder.instruction.handler = decoder.expectOneOf({"dec", "inc"})
                                    ? executeSetRegisters<true>
                                    : executeSetRegisters<false>;
}

} // namespace

InstructionFamily warpgroupInstructions() {
  static constexpr auto family = std::to_array<Mnemonic>({
      {"wgmma", decodeWarpgroup},
      {"setmaxnreg", decodeSetRegisters},
  });
  return family;
}

} // namespace tilefuse::sim
