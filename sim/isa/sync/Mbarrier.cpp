// The mbarrier instructions, and cp.async.mbarrier.arrive.

#include "isa/InstructionSet.h"
#include "isa/Lanewise.h"
#include "machine/Cluster.h"

namespace tilefuse::sim {
namespace {

/// The bits of `Modifiers::mode` for an arrival.
enum ArrivalOption : uint8_t {
  Drops = 1,
  ExpectsBytes = 2,
  MustNotComplete = 4,
  ReturnsState = 8
};

/// Calls `visit(barrier, lanes)` for each mbarrier that operand `operand`
/// names.
template <typename Visit>
void forEachMbarrier(Warp &warp, const Instruction &instruction, LaneMask lanes,
                     size_t operand, Touch touch, Visit visit) {
  auto addressOf = [&](unsigned lane) {
    return sharedAddressOf({&warp, &instruction, lane},
                           instruction.operands[operand],
                           instruction.addressOffsets[0]);
  };
  forEachGroup(lanes, addressOf, [&](uint64_t address, LaneMask group) {
    Mbarrier &barrier = useMbarrier(warp, instruction, group, address, touch);
    Block &owner = barrier.block;
    if (owner.shadow && &owner != &warp.block)
      for (unsigned lane : LanesOf{group})
        owner.exitChecks.owe(ExitChecks::Debt::RemoteAccess,
                             {&warp, &instruction, lane},
                             {warp.clocks.firstThread + lane, warp.clocks.now},
                             barrier.phaseEnd());
    visit(barrier, group);
  });
}

/// Operands: the address and the count.
void executeInit(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  forEachMbarrier(warp, instruction, lanes, 0, Touch::BarrierInit,
                  [&](Mbarrier &barrier, LaneMask group) {
                    unsigned lane = firstLane(group);
                    barrier.initialize(
                        {&warp, &instruction, lane},
                        warp.readLane(instruction.operands[1], lane));
                  });
}

void executeInvalidate(Warp &warp, const Instruction &instruction,
                       LaneMask lanes) {
  forEachMbarrier(warp, instruction, lanes, 0, Touch::BarrierInvalidate,
                  [](Mbarrier &barrier, LaneMask) { barrier.invalidate(); });
}

/// Operands: the address and the bytes.
template <int Sign>
void executeTransactions(Warp &warp, const Instruction &instruction,
                         LaneMask lanes) {
  forEachMbarrier(warp, instruction, lanes, 0, Touch::BarrierUse,
                  [&](Mbarrier &barrier, LaneMask group) {
                    for (unsigned lane : LanesOf{group})
                      barrier.addTransactions(
                          {&warp, &instruction, lane},
                          Sign * int64_t{warp.read<uint32_t>(
                                     instruction.operands[1])[lane]});
                  });
}

void arriveOnce(const Site &site, Mbarrier &barrier) {
  const Instruction &instruction = *site.instruction;
  const uint8_t options = instruction.modifiers.mode;
  uint32_t count = site.warp->readLane(instruction.operands[2], site.lane);
  const uint32_t phase = barrier.phase;
  site.warp->writeLane(instruction.operands[0], site.lane,
                       uint64_t{phase} << 32 | barrier.pending);
  if (options & ExpectsBytes)
    barrier.addTransactions(site, std::exchange(count, 1));
  if (options & Drops)
    barrier.addExpected(site, -int64_t{count});
  barrier.arrive(site, count);
  if ((options & MustNotComplete) && barrier.phase != phase)
    site.fault(Status::LaunchFailed,
               "an arrival marked .noComplete completes the phase");
}

/// Operands: the state, the address, and the count of arrivals or of bytes.
void executeArrive(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  forEachMbarrier(
      warp, instruction, lanes, 1, Touch::BarrierUse,
      [&](Mbarrier &barrier, LaneMask group) {
        if ((instruction.modifiers.mode & ReturnsState) &&
            &barrier.block != &warp.block)
          warp.fault(Status::IllegalInstruction, instruction, firstLane(group),
                     "an arrival in another block cannot return a state");
        if (instruction.modifiers.releases)
          warp.clocks.release(group, barrier.gathering);
        else
          warp.clocks.releaseRelaxed(barrier.gathering);
        for (unsigned lane : LanesOf{group})
          arriveOnce({&warp, &instruction, lane}, barrier);
      });
}

/// Operands: the result, the address, and a parity or a state. A wait that
/// fails says so at once, as both forms may, but the warp then sleeps until the
/// phase completes or nothing else can run.
void executeWait(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  const bool namesParity = instruction.modifiers.mode != 0;
  forEachMbarrier(
      warp, instruction, lanes, 1, Touch::BarrierUse,
      [&](Mbarrier &barrier, LaneMask group) {
        LaneMask passing = 0;
        for (unsigned lane : LanesOf{group}) {
          uint64_t phase = warp.readLane(instruction.operands[2], lane) >>
                           (namesParity ? 0 : 32);
          // Only the low bit of a parity counts: Triton passes -1 for 1.
          if (!namesParity && barrier.phase - phase > 1 &&
              warp.block.launch.checksEnabled)
            warp.fault(Status::IllegalInstruction, instruction, lane,
                       "the state is of neither this phase nor the last");
          passing |= (phase ^ barrier.phase) & 1 ? laneBits[lane] : 0;
        }
        warp.writePredicate(instruction.operands[0], passing, group);
        if (passing != 0)
          barrier.observe(warp, instruction, passing);
        if (passing != group && warp.isReady()) {
          warp.recentPolls.noteFailedWait();
          barrier.pollingWarps |= 1U << warp.index;
          warp.suspend({Wait::Mbarrier, &instruction,
                        firstLane(group & ~passing), barrier.address});
        }
      });
}

/// `Modifiers::mode` is set for .noinc.
void executeCopyArrival(Warp &warp, const Instruction &instruction,
                        LaneMask lanes) {
  Cluster &cluster = warp.block.cluster;
  forEachMbarrier(
      warp, instruction, lanes, 0, Touch::BarrierUse,
      [&](Mbarrier &barrier, LaneMask group) {
        Site site{&warp, &instruction, firstLane(group)};
        if (!instruction.modifiers.mode)
          barrier.addPending(site, std::popcount(group));
        cluster.schedule(barrier, [&cluster, &barrier, site, group,
                                   last = warp.asyncCopies.issued()] {
          site.warp->asyncCopies.landThrough(group, last);
          PerLane<Time> times;
          times.fill(last);
          if (cluster.tracksOrder)
            barrier.gathering.raiseLanes(
                cluster.agents.copier(site.warp->clocks.firstThread), group,
                times);
          for (unsigned lane : LanesOf{group})
            barrier.arrive({site.warp, site.instruction, lane}, 1);
        });
      });
}

/// Takes the semantics with their scope, and says whether they are relaxed.
bool acceptRelaxed(InstructionDecoder &decoder, std::string_view ordering) {
  bool isRelaxed = decoder.accept("relaxed");
  if (isRelaxed || decoder.accept(ordering)) {
    decoder.require(80, 80);
    if (decoder.acceptOneOf({"cta", "cluster"}) == 1U)
      decoder.require(90);
  }
  return isRelaxed;
}

void addAddress(InstructionDecoder &decoder, bool mayBeRemote) {
  Space &space = decoder.modifiers.space;
  space = mayBeRemote ? decoder.acceptClusterSpace({Space::Shared})
                      : decoder.acceptSpace({Space::Shared});
  decoder.addAddress(space);
}

void decodeArrive(InstructionDecoder &decoder, bool drops) {
  Modifiers &modifiers = decoder.modifiers;
  modifiers.releases = !acceptRelaxed(decoder, "release");
  modifiers.mode = drops ? Drops : 0;
  if (decoder.accept("expect_tx"))
    modifiers.mode |= ExpectsBytes;
  else if (decoder.accept("noComplete"))
    modifiers.mode |= MustNotComplete;
  if (!decoder.nextIsName("_"))
    modifiers.mode |= ReturnsState;
  decoder.addDestination(64);
  addAddress(decoder, !(modifiers.mode & MustNotComplete));
  if (modifiers.space == Space::Shared && modifiers.spansCluster &&
      (modifiers.mode & ReturnsState))
    decoder.reject("an arrival on .shared::cluster cannot return a state");
  if (decoder.operandsLeft() == 0 &&
      !(modifiers.mode & (ExpectsBytes | MustNotComplete))) {
    decoder.addConstant(1, 32);
  } else {
    if (!(modifiers.mode & MustNotComplete))
      decoder.require(90, modifiers.mode & ExpectsBytes ? 80 : 78);
    decoder.addSource(32);
  }
  if (!modifiers.releases)
    decoder.require(90, 86);
  decoder.instruction.handler = executeArrive;
}

void decodeWait(InstructionDecoder &decoder, bool mayBlock) {
  Modifiers &modifiers = decoder.modifiers;
  modifiers.acquires = !acceptRelaxed(decoder, "acquire");
  modifiers.mode = decoder.accept("parity");
  decoder.require(mayBlock ? 90 : 80, modifiers.mode ? 71 : 70);
  if (!modifiers.acquires)
    decoder.require(90, 86);
  decoder.addDestination(1);
  addAddress(decoder, false);
  decoder.addSource(modifiers.mode ? 32 : 64);
  if (mayBlock && decoder.operandsLeft() != 0)
    decoder.addSource(32);
  decoder.instruction.flow = Flow::Poll;
  decoder.instruction.handler = executeWait;
}

void decodeMbarrier(InstructionDecoder &decoder) {
  decoder.require(80, 70);
  decoder.expect("b64");
  Handler &handler = decoder.instruction.handler;
  if (std::optional<unsigned> drops =
          decoder.acceptOneOf({"arrive", "arrive_drop"})) {
    decodeArrive(decoder, *drops);
  } else if (std::optional<unsigned> mayBlock =
                 decoder.acceptOneOf({"test_wait", "try_wait"})) {
    decodeWait(decoder, *mayBlock);
  } else if (std::optional<unsigned> completes =
                 decoder.acceptOneOf({"expect_tx", "complete_tx"})) {
    decoder.require(90, 80);
    acceptRelaxed(decoder, "relaxed");
    addAddress(decoder, true);
    decoder.addSource(32);
    handler = *completes ? executeTransactions<-1> : executeTransactions<1>;
  } else if (decoder.accept("pending_count")) {
    laneByLane(decoder,
               [](uint64_t state) { return static_cast<uint32_t>(state); });
  } else if (decoder.expectOneOf({"init", "inval"}) == 0) {
    addAddress(decoder, false);
    decoder.addSource(32);
    handler = executeInit;
  } else {
    addAddress(decoder, false);
    handler = executeInvalidate;
  }
}

} // namespace

void decodeCopyArrival(InstructionDecoder &decoder) {
  decoder.expect("arrive");
  decoder.expect("b64");
  decoder.modifiers.mode = decoder.accept("noinc");
  addAddress(decoder, false);
  decoder.instruction.handler = executeCopyArrival;
}

InstructionFamily mbarrierInstructions() {
  static constexpr auto family = std::to_array<Mnemonic>({
      {"mbarrier", decodeMbarrier},
  });
  return family;
}

} // namespace tilefuse::sim
