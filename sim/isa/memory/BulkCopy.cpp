// cp.async.bulk and cp.reduce.async.bulk, plain and tensor, and their groups.
// `Modifiers::count` is the rank of a tensor copy, or 0 for a plain one.

#include "isa/InstructionSet.h"
#include "isa/memory/Atomic.h"
#include "isa/memory/MemoryModifiers.h"
#include "isa/memory/TensorBox.h"
#include "machine/Cluster.h"

namespace tilefuse::sim {
namespace {

constexpr uint64_t bulkAlignment = 16;
constexpr uint64_t tensorAlignment = 128;

uint64_t alignmentOf(const Instruction &instruction) {
  return instruction.modifiers.count != 0 ? tensorAlignment : bulkAlignment;
}

uint32_t readSize(const Site &site, Operand operand) {
  uint32_t bytes = site.warp->readLane(operand, site.lane);
  if (bytes % bulkAlignment != 0)
    site.fault(
        Status::IllegalInstruction,
        concat("a bulk copy of ", bytes, " bytes is not a multiple of 16"));
  return bytes;
}

Type typeOf(TensorElement element) {
  constexpr std::array types{Type::U8,  Type::U16,  Type::U32, Type::S32,
                             Type::U64, Type::S64,  Type::F16, Type::F32,
                             Type::F64, Type::BF16, Type::F32, Type::TF32,
                             Type::TF32};
  return types[static_cast<size_t>(element)];
}

/// Describes and counts the global side of a copy. `operands` are its address,
/// then either the coordinates or, somewhere later, `size`.
BulkCopy describeGlobal(const Site &site, std::span<const Operand> operands,
                        uint64_t offset, Operand size, bool isStore) {
  Block &block = site.warp->block;
  const Modifiers &modifiers = site.instruction->modifiers;
  const uint64_t address = site.warp->readLane(operands[0], site.lane) + offset;
  uint64_t &sectors = block.cluster.profile.at(*site.instruction).globalSectors;
  BulkCopy copy;
  if (modifiers.count != 0) {
    TensorMap map = loadTensorMap(site, address);
    copy = describeBox(site, map, operands.subspan(1, modifiers.count), isStore,
                       sectors);
    copy.reduction = modifiers;
    copy.reduction.type = typeOf(map.element);
  } else {
    copy.site = site;
    copy.bytes = readSize(site, size);
    copy.reduction = modifiers;
    if (copy.bytes != 0) {
      copy.pieces.push_back(
          {resolveGlobalRange(site, address, copy.bytes, bulkAlignment), 0,
           copy.bytes});
      sectors += sectorsIn(address, copy.bytes);
    }
  }
  for (const BulkCopy::Piece &piece : copy.pieces) {
    block.counters.globalBytesWritten += isStore ? piece.bytes : 0;
    block.counters.globalBytesRead +=
        !isStore || modifiers.isAtomic ? piece.bytes : 0;
  }
  return copy;
}

/// Operands: the destination, the source, the coordinates or the size, the
/// mbarrier, and if `Multicasts` the mask.
template <bool Multicasts>
void executeLoad(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  std::span<const Operand> operands = instruction.operands;
  const size_t barrierOperand =
      2 + std::max<size_t>(instruction.modifiers.count, 1);
  for (unsigned lane : LanesOf{lanes}) {
    const Site site{&warp, &instruction, lane};
    auto copy = std::make_shared<const BulkCopy>(
        describeGlobal(site, operands.subspan(1), instruction.addressOffsets[1],
                       operands[2], false));
    auto start = [&](uint64_t destination, uint64_t barrier) {
      startBulkLoad(copy,
                    resolveSharedRange(site, destination, copy->bytes,
                                       alignmentOf(instruction)),
                    useMbarrier(warp, instruction, laneBits[lane], barrier,
                                Touch::BarrierSignal));
    };
    uint64_t destination =
        sharedAddressOf(site, operands[0], instruction.addressOffsets[0]);
    uint64_t barrier = sharedAddressOf(site, operands[barrierOperand],
                                       instruction.addressOffsets[2]);
    if (!Multicasts) {
      start(destination, barrier);
      continue;
    }
    uint32_t ranks = warp.readLane(operands[barrierOperand + 1], lane) & 0xffff;
    if (ranks >> warp.block.cluster.blocks.size() != 0)
      site.fault(Status::IllegalInstruction,
                 concat("multicast mask ", Hex{ranks},
                        " names a block outside the cluster"));
    for (unsigned rank : LanesOf{ranks})
      start(inBlock(destination, rank), inBlock(barrier, rank));
  }
}

/// The source of a copy, which is in the thread's own block.
SharedRange resolveSource(const Site &site, Operand base, uint32_t bytes) {
  uint64_t address =
      sharedAddressOf(site, base, site.instruction->addressOffsets[1]);
  SharedRange source =
      resolveSharedRange(site, address, bytes, alignmentOf(*site.instruction));
  if (source.block != &site.warp->block)
    site.fault(Status::IllegalAddress,
               "the source of the copy is in another block");
  return source;
}

/// Operands: the destination, the source, the size and the mbarrier.
void executeCopyBetweenBlocks(Warp &warp, const Instruction &instruction,
                              LaneMask lanes) {
  std::span<const Operand> operands = instruction.operands;
  Block &block = warp.block;
  for (unsigned lane : LanesOf{lanes}) {
    auto copy = std::make_shared<BulkCopy>();
    const Site &site = copy->site = {&warp, &instruction, lane};
    copy->bytes = readSize(site, operands[2]);
    SharedRange source = resolveSource(site, operands[1], copy->bytes);
    copy->pieces.push_back(
        {block.shared.hostAt(source.address), 0, copy->bytes});
    SharedRange destination = resolveSharedRange(
        site, sharedAddressOf(site, operands[0], instruction.addressOffsets[0]),
        copy->bytes, bulkAlignment);
    if (destination.block == &block)
      site.fault(Status::IllegalAddress,
                 "the destination of the copy must be in another block");
    Mbarrier &barrier = useMbarrier(
        warp, instruction, laneBits[lane],
        sharedAddressOf(site, operands[3], instruction.addressOffsets[2]),
        Touch::BarrierSignal);
    if (block.shadow) {
      block.shadow->touchChunks(site, Touch::BulkRead,
                                copy->chunksAt(source.address),
                                barrier.phaseEnd());
      block.exitChecks.owe(ExitChecks::Debt::BulkRead, site,
                           barrier.phaseEnd());
    }
    startBulkLoad(copy, destination, barrier);
  }
}

/// Operands: the destination, any coordinates, the source, and for a plain copy
/// the size.
void executeStore(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  std::span<const Operand> operands = instruction.operands;
  for (unsigned lane : LanesOf{lanes}) {
    const Site site{&warp, &instruction, lane};
    BulkCopy copy = describeGlobal(
        site, operands, instruction.addressOffsets[0], operands[2], true);
    if (instruction.modifiers.isAtomic) {
      if (!canReduce(copy.reduction))
        site.fault(Status::NotSupported,
                   concat("this reduction is not simulated for ",
                          nameOf(copy.reduction.type)));
      copy.reduce = reduceGlobal;
    }
    SharedRange source = resolveSource(
        site, operands[1 + instruction.modifiers.count], copy.bytes);
    warp.block.cluster.bulkStores.start(std::move(copy), source);
  }
}

void executeCommit(Warp &warp, const Instruction &, LaneMask lanes) {
  warp.block.cluster.bulkStores.commit(warp, lanes);
}

template <bool OnlyForReads>
void executeWait(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  warp.block.cluster.bulkStores.wait(
      warp, lanes, warp.readLane(instruction.operands[0], 0), OnlyForReads);
}

void addGlobalSide(InstructionDecoder &decoder) {
  unsigned rank = decoder.modifiers.count;
  decoder.addAddress(rank != 0 ? Space::Generic : Space::Global, rank);
}

void addSizeIfPlain(InstructionDecoder &decoder) {
  if (decoder.modifiers.count == 0)
    decoder.addSource(32);
}

void decodeStore(InstructionDecoder &decoder, bool reduces) {
  decoder.expectInOrder("global", "shared::cta");
  decoder.modifiers.isAtomic = reduces;
  if (reduces)
    decodeBulkReduction(decoder, decoder.modifiers.count == 0);
  addGlobalSide(decoder);
  decoder.addAddress(Space::Shared);
  addSizeIfPlain(decoder);
  decoder.instruction.handler = executeStore;
}

void decodeLoad(InstructionDecoder &decoder) {
  Modifiers &modifiers = decoder.modifiers;
  decoder.expect("mbarrier::complete_tx::bytes");
  modifiers.spansCluster = decoder.accept("shared::cluster");
  bool isBetweenBlocks = modifiers.spansCluster && modifiers.count == 0 &&
                         decoder.accept("shared::cta");
  if (!modifiers.spansCluster) {
    decoder.require(90, 86);
    decoder.expectInOrder("shared::cta", "global");
  } else if (!isBetweenBlocks) {
    decoder.expect("global");
  }
  decoder.addAddress(Space::Shared);
  if (isBetweenBlocks)
    decoder.addAddress(Space::Shared);
  else
    addGlobalSide(decoder);
  addSizeIfPlain(decoder);
  decoder.addAddress(Space::Shared);

  Handler &handler = decoder.instruction.handler;
  handler = isBetweenBlocks ? executeCopyBetweenBlocks : executeLoad<false>;
  if (modifiers.spansCluster && !isBetweenBlocks &&
      decoder.accept("multicast::cluster")) {
    decoder.addSource(16);
    handler = executeLoad<true>;
  }
}

} // namespace

void decodeBulkCopy(InstructionDecoder &decoder, bool reduces) {
  decoder.require(90, 80);
  decoder.kernel.usesAsyncProxy = true;
  Handler &handler = decoder.instruction.handler;
  if (!reduces && decoder.accept("commit_group")) {
    handler = executeCommit;
    return;
  }
  if (!reduces && decoder.accept("wait_group")) {
    decoder.addConstant(decoder.takeInteger(), 32);
    handler = decoder.accept("read") ? executeWait<true> : executeWait<false>;
    return;
  }

  decoder.modifiers.space = Space::Shared;
  decoder.modifiers.count = 0;
  if (decoder.accept("tensor")) {
    decoder.modifiers.count =
        1 + decoder.expectOneOf({"1d", "2d", "3d", "4d", "5d"});
    if (!decoder.accept("tile") &&
        decoder.acceptOneOf({"im2col", "im2col_no_offs"}))
      decoder.reject("im2col mode is not simulated");
  }
  if (decoder.accept("bulk_group")) {
    decodeStore(decoder, reduces);
  } else if (reduces) {
    decoder.reject("bulk reductions into shared memory are not simulated");
  } else if (decoder.accept("prefetch")) {
    decoder.expectInOrder("L2", "global");
    addGlobalSide(decoder);
    addSizeIfPlain(decoder);
    handler = executeNothing;
  } else {
    decodeLoad(decoder);
  }
  acceptCachePolicy(decoder);
}

} // namespace tilefuse::sim
