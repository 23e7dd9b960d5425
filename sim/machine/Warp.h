// A warp: its registers, and where each of its lanes is in the program.

#ifndef TILEFUSE_SIM_MACHINE_WARP_H
#define TILEFUSE_SIM_MACHINE_WARP_H

#include "checks/MatrixRegisters.h"
#include "checks/WarpClocks.h"
#include "machine/Warpgroup.h"
#include "machine/memory/AsyncCopies.h"
#include "machine/sync/SpinWatch.h"
#include "support/Error.h"

#include <cstring>

namespace tilefuse::sim {

class Block;

void fillWithPoison(std::span<Row> rows);

/// Why a warp is suspended.
struct Wait {
  /// In the order in which they best explain a deadlock.
  enum Reason : uint8_t {
    Registers,
    Mbarrier,
    Barrier,
    Warpgroup,
    ClusterBarrier,
    None
  };

  Reason reason = None;
  const Instruction *instruction = nullptr;
  unsigned lane = 0;
  /// A count of registers, an address, a barrier's number or a multiply's.
  uint32_t object = 0;
};

class Warp {
public:
  Warp(Block &block, unsigned index);

  /// Prepares to run the kernel from its start, in the block's new place.
  void reset(const SharedClock &start);
  /// Runs until the warp is suspended, exits, or has taken `branches` branches.
  void run(unsigned branches);
  void suspend(Wait cause) { wait = cause; }
  void resume() { wait.reason = Wait::None; }
  /// Lets the warp's other paths go before those of `lanes`.
  void yieldLanes(LaneMask lanes);
  bool hasExited() const { return live == 0; }
  bool isReady() const { return wait.reason == Wait::None && !hasExited(); }
  LaneMask liveLanes() const { return live; }

  /// The 32 values of a register or constant. `Word` is uint64_t for a wide
  /// operand and uint32_t for any other.
  template <typename Word>
  const Word *read(Operand operand) const {
    const Row *rows =
        operand.kind == Operand::Kind::Constant ? constants : registers.data();
    return reinterpret_cast<const Word *>(rows + operand.index);
  }

  template <typename Word>
  Word *registerAt(Operand operand) {
    return reinterpret_cast<Word *>(registers.data() + operand.index);
  }

  template <typename Word>
  TILEFUSE_SIM_INLINE void write(Operand operand, const PerLane<Word> &values,
                                 LaneMask lanes) {
    Word *words = registerAt<Word>(operand);
    if (lanes == allLanes)
      std::memcpy(words, values.data(), sizeof(values));
    else
      writeSomeLanes(words, values.data(), lanes);
  }

  // One lane of an operand of either width, for handlers that are rarely hot.
  uint64_t readLane(Operand operand, unsigned lane) const {
    return operand.isWide() ? read<uint64_t>(operand)[lane]
                            : read<uint32_t>(operand)[lane];
  }

  void writeLane(Operand operand, unsigned lane, uint64_t value) {
    if (operand.isWide())
      registerAt<uint64_t>(operand)[lane] = value;
    else
      registerAt<uint32_t>(operand)[lane] = static_cast<uint32_t>(value);
  }

  LaneMask readPredicate(Operand operand) const {
    return predicates[operand.index] ^ -LaneMask{operand.negated};
  }

  void writePredicate(Operand operand, LaneMask values, LaneMask lanes) {
    LaneMask &predicate = predicates[operand.index];
    predicate = (predicate & ~lanes) | (values & lanes);
  }

  uint8_t *localMemory(unsigned lane);
  Dim3 threadCoordinates(unsigned lane) const;

  /// Ends the launch with an error that names the kernel, line and thread.
  [[noreturn]] void fault(Status status, const Instruction &instruction,
                          unsigned lane, const std::string &reason) const;

  Block &block;
  const Kernel &kernel;
  /// The warp's position in its block.
  const unsigned index;
  Wait wait;
  AsyncCopies asyncCopies;
  WarpMultiplies multiplies;
  RecentPolls recentPolls;
  WarpClocks clocks;
  MatrixRegisters matrixRegisters;
  /// The warp's latest store since it was last at a barrier.
  Site lastStore;
  uint64_t instructionsIssued = 0;

private:
  /// Lanes that are at the same instruction.
  struct Path {
    enum class State : uint8_t {
      Ready,
      /// Has run or waited for long, so the warp's other paths go first.
      Yielded,
      /// Is at a warp-wide instruction that lacks some lanes.
      Waiting,
    };

    uint32_t pc;
    LaneMask lanes;
    State state;
  };

  static void writeSomeLanes(uint32_t *words, const uint32_t *values,
                             LaneMask lanes);
  static void writeSomeLanes(uint64_t *words, const uint64_t *values,
                             LaneMask lanes);

  void addPath(uint32_t pc, LaneMask lanes,
               Path::State state = Path::State::Ready);
  std::optional<Path> takeNextPath();
  uint32_t lowestReadyRank() const;
  void runPath(Path path);
  void guardMatrixRegisters(const Instruction &instruction, LaneMask lanes);
  void branch(const Instruction &instruction, LaneMask taken, LaneMask lanes);
  void exitLanes(LaneMask lanes);
  LaneMask lanesNeeded(const Instruction &instruction, LaneMask lanes) const;
  bool meetAcrossPaths(Flow flow);
  void resolveStall();

  std::vector<Row> registers;
  const Row *constants;
  std::vector<LaneMask> predicates;
  std::vector<Row> localStorage;
  std::vector<Path> paths;
  LaneMask live = 0;
  unsigned branchesLeftInTurn = 0;
  unsigned branchesBeforeYield = 0;
};

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_MACHINE_WARP_H
