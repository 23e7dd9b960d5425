//===- Trials.h - Checks and times schedules in a child ---------*- C++ -*-===//

#ifndef TILEFUSE_TOOL_RUNNING_TRIALS_H
#define TILEFUSE_TOOL_RUNNING_TRIALS_H

#include "Running/ChildProcess.h"
#include "tilefuse/Compiler/TunableKernel.h"
#include "tilefuse/tilefuse.h"

namespace tilefuse::tool {

enum class Outcome : uint8_t {
  /// Right, and timed on a GPU.
  Timed,
  /// Right on the simulator, whose counters refine the estimate.
  Counted,
  /// Compiled, but too large to simulate.
  Estimated,
  Wrong,
  /// It did not compile, or faulted, or took its process down.
  Failed,
  Hung,
};
llvm::StringRef nameOf(Outcome outcome);

struct Trial {
  Candidate candidate;
  Outcome outcome = Outcome::Failed;
  double seconds = 0;
  /// Why it lost.
  std::string detail;

  bool passed() const { return outcome <= Outcome::Estimated; }
};

struct TrialLimits {
  /// No trial but the first two is waited for after `share`, and none after
  /// `budget`.
  Clock::time_point share, budget;
  /// A trial that takes longer has hung.
  Clock::duration each;
};

/// Describes a device without loading its driver into this process.
llvm::Expected<tilefuse_device_info> probeDevice(tilefuse_device_kind kind);

/// Tries the candidates in order, until the time is up. The first is the
/// standard for the rest, so nothing follows it unless it passes.
std::vector<Trial> runTrials(const TunableKernel &kernel,
                             llvm::ArrayRef<Candidate> candidates,
                             tilefuse_device_kind device, const Card &card,
                             const TrialLimits &limits);

} // namespace tilefuse::tool

#endif // TILEFUSE_TOOL_RUNNING_TRIALS_H
