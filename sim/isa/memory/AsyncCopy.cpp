// cp.async and its groups. A copy is checked and counted when it is issued, and
// lands either then or at the wait that covers it.

#include "isa/InstructionSet.h"
#include "isa/memory/MemoryModifiers.h"
#include "machine/Cluster.h"

namespace tilefuse::sim {
namespace {

/// `sizeOperand` is a src-size, or the predicate ignore-src.
void readSourceSizes(const Warp &warp, Operand sizeOperand, AsyncCopy &copy) {
  if (sizeOperand.kind != Operand::Kind::Predicate) {
    std::memcpy(copy.sourceSizes.data(), warp.read<uint32_t>(sizeOperand),
                sizeof(copy.sourceSizes));
    return;
  }
  LaneMask ignored = warp.readPredicate(sizeOperand);
  for (unsigned lane = 0; lane < warpSize; ++lane)
    copy.sourceSizes[lane] = ignored & laneBits[lane] ? 0 : copy.size;
}

/// Operands: the destination, the source, and how much of it to read.
TILEFUSE_SIM_INLINE void executeCopy(Warp &warp, const Instruction &instruction,
                                     LaneMask lanes) {
  const uint32_t size = instruction.modifiers.count;
  AsyncCopy &copy = warp.asyncCopies.issue(lanes, size);
  readSourceSizes(warp, instruction.operands[2], copy);
  LaneMask whole = 0;
  LaneMask reading = 0;
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    whole |= laneBits[lane] & -LaneMask{copy.sourceSizes[lane] == size};
    reading |= laneBits[lane] & -LaneMask{copy.sourceSizes[lane] != 0};
  }

  Access read(warp, instruction, Space::Global, AccessKind::Read, lanes & whole,
              size);
  read.setAddresses(instruction.operands[1], instruction.addressOffsets[1]);
  if (read.lanes != 0)
    resolveAccess(read, copy.sources);

  // A partial read keeps the alignment of a whole one, but only the bytes that
  // it reads need exist.
  for (unsigned lane : LanesOf{lanes & reading & ~whole}) {
    read.lanes = laneBits[lane];
    read.size = copy.sourceSizes[lane];
    if (read.size > size)
      warp.fault(Status::IllegalInstruction, instruction, lane,
                 concat("source size ", read.size, " exceeds the copy's"));
    HostPointers pointers;
    resolveAccess(read, pointers);
    copy.sources[lane] = pointers[lane];
  }

  Access write(warp, instruction, Space::Shared, AccessKind::AsyncWrite, lanes,
               size);
  write.setAddresses(instruction.operands[0], instruction.addressOffsets[0]);
  resolveAccess(write, copy.destinations);
  if (warp.block.cluster.completesEarly())
    copy.land(lanes);
}

void executeCommit(Warp &warp, const Instruction &, LaneMask lanes) {
  warp.asyncCopies.commit(lanes);
}

void executeWait(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  warp.asyncCopies.wait(lanes, warp.readLane(instruction.operands[0], 0),
                        warp.clocks.copiesDone);
}

void executeWaitAll(Warp &warp, const Instruction &, LaneMask lanes) {
  warp.asyncCopies.commit(lanes);
  warp.asyncCopies.wait(lanes, 0, warp.clocks.copiesDone);
}

void decodeCopy(InstructionDecoder &decoder) {
  bool bypassesL1 = decoder.expectOneOf({"ca", "cg"}) == 1;
  if (decoder.acceptSpace({Space::Shared}) != Space::Shared)
    decoder.reject("the destination must be .shared");
  decoder.expect("global");
  acceptPrefetchSize(decoder);
  bool hasPolicy = decoder.accept("L2::cache_hint");

  decoder.addAddress(Space::Shared);
  decoder.addAddress(Space::Global);
  uint64_t size = decoder.takeInteger();
  if (size != 16 && (bypassesL1 || (size != 4 && size != 8)))
    decoder.reject(".cg copies 16 bytes, and .ca copies 4, 8 or 16");
  decoder.modifiers.count = size;

  if (decoder.operandsLeft() == (hasPolicy ? 1U : 0U)) {
    decoder.addConstant(size, 32);
  } else if (decoder.nextIsPredicate()) {
    decoder.require(80, 75);
    decoder.addSource(1);
  } else {
    decoder.addSource(32);
  }
  if (hasPolicy) {
    decoder.require(80, 74);
    decoder.addSource(64);
  }
  decoder.instruction.handler = forHost<executeCopy>();
}

void decodeAsync(InstructionDecoder &decoder) {
  decoder.expect("async");
  decoder.require(80);
  if (decoder.accept("bulk")) {
    decodeBulkCopy(decoder, decoder.accept("reduce"));
    return;
  }
  decoder.kernel.usesAsyncCopies = true;
  if (decoder.accept("mbarrier")) {
    decodeCopyArrival(decoder);
  } else if (decoder.accept("commit_group")) {
    decoder.instruction.handler = executeCommit;
  } else if (decoder.accept("wait_all")) {
    decoder.instruction.handler = executeWaitAll;
  } else if (decoder.accept("wait_group")) {
    decoder.addConstant(decoder.takeInteger(), 32);
    decoder.instruction.handler = executeWait;
  } else {
    decodeCopy(decoder);
  }
}

} // namespace

InstructionFamily asyncCopyInstructions() {
  static constexpr auto family = std::to_array<Mnemonic>({{"cp", decodeAsync}});
  return family;
}

} // namespace tilefuse::sim
