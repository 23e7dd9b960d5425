//===- Trials.cpp - Checks and times schedules in a child -----------------===//
//
// One child tries candidates until one loses. That one may have spoilt the
// driver or the memory, so a new child goes on from the next.
//
//===----------------------------------------------------------------------===//

#include "Running/Trials.h"

#include "Elements.h"
#include "Messages.h"
#include "Running/Compare.h"
#include "Running/Executable.h"
#include "Running/Inputs.h"
#include "tilefuse/Report/Figures.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Parallel.h"

#include <cmath>

using namespace llvm;
using namespace tilefuse;
using namespace tilefuse::tool;

StringRef tool::nameOf(Outcome outcome) {
  constexpr StringLiteral names[] = {"timed", "counted", "estimated",
                                     "wrong", "failed",  "hung"};
  return names[size_t(outcome)];
}

Expected<tilefuse_device_info> tool::probeDevice(tilefuse_device_kind kind) {
  ChildProcess child([&](ChildProcess::Send send) {
    Expected<tilefuse_device_info> info = findDevice(kind);
    if (!info)
      return send(toJson(toString(info.takeError())));
    send(json::Array{toHex(
        StringRef(reinterpret_cast<const char *>(&*info), sizeof *info))});
  });
  auto message = child.receive(Clock::now() + std::chrono::minutes(1));
  if (!message)
    return makeError("cannot ask the driver about its device: {0}",
                     toString(message.takeError()));
  if (!*message)
    return makeError("the driver did not answer within a minute");
  if (std::optional<StringRef> error = (*message)->getAsString())
    return createStringError(*error);
  tilefuse_device_info info;
  fromHex(*(*message)->getAsArray()->front().getAsString())
      .copy(reinterpret_cast<char *>(&info), sizeof info);
  return info;
}

/// The host evaluates or simulates a kernel up to this size in a few seconds.
static bool fitsHost(const TunableKernel &kernel) {
  return kernel.flops <= 0x1p32 && kernel.bytes <= 0x1p27;
}

static bool isFinite(const HostTensor &tensor) {
  return !isFloatingPoint(tensor.type) ||
         all_of(seq(countElements(tensor)), [&](size_t index) {
           return std::isfinite(loadFloat(tensor, index));
         });
}

/// A few wrong elements vanish in the error of a large tensor, so each must
/// also be near its own value.
static Comparison compareClosely(const HostTensor &actual,
                                 const HostTensor &expected, double tolerance) {
  if (actual.bytes == expected.bytes)
    return {true, "exact"};
  Comparison whole = compare(actual, expected, tolerance);
  if (!whole.matches || !isFloatingPoint(actual.type))
    return whole;
  size_t count = countElements(actual);
  double squares = 0;
  for (size_t i = 0; i < count; ++i)
    if (double want = loadFloat(expected, i); std::isfinite(want))
      squares += want * want;
  constexpr double slack = 8;
  double typical = std::sqrt(squares / double(count));
  for (size_t i = 0; i < count; ++i)
    if (double got = loadFloat(actual, i), want = loadFloat(expected, i);
        std::abs(got - want) > slack * tolerance * (std::abs(want) + typical))
      return {false,
              formatv("element {0} is {1:e}, expected {2:e}", i, got, want)};
  return whole;
}

/// Empty if there is none.
static std::string findDifference(ArrayRef<HostTensor> actual,
                                  ArrayRef<HostTensor> expected,
                                  double tolerance) {
  for (auto [output, right] : zip_equal(actual, expected))
    if (Comparison comparison = compareClosely(output, right, tolerance);
        !comparison.matches)
      return comparison.summary;
  return "";
}

/// The model knows waits, and the counters know what the code really issues and
/// requests. The two overlap, but not perfectly.
static double refineEstimate(double modelSeconds,
                             ArrayRef<LaunchRecord> launches,
                             const Card &card) {
  constexpr double schedulers = 4, exposed = 0.15;
  double clocks = 0;
  for (const LaunchRecord &launch : launches) {
    const tilefuse_launch_stats &stats = launch.stats;
    clocks +=
        std::max(double(stats.warp_instructions) / schedulers +
                     double(stats.shared_bank_conflicts),
                 double(stats.global_bytes_read + stats.global_bytes_written) /
                     Device::cacheBytesPerClock) /
        double(std::min<int64_t>(stats.blocks, card.multiprocessors));
  }
  double counted = clocks / card.clockHertz;
  return std::max(modelSeconds, counted) +
         exposed * std::min(modelSeconds, counted);
}

namespace {
/// The child's side.
class Examiner {
public:
  Examiner(const TunableKernel &kernel, const Candidate &standard,
           tilefuse_device_kind device, const Card &card)
      : kernel(kernel), standard(standard), device(device), card(card),
        runs(device == TILEFUSE_DEVICE_CUDA || fitsHost(kernel)) {}

  /// Finds the right results: the reference evaluator's if the host can afford
  /// them, or else those of `standard`.
  Error prepare() {
    if (!runs)
      return Error::success();
    // NaNs would hide faults, and a root or a logarithm makes them of
    // negatives.
    for (bool arePositive : {false, true}) {
      inputs.clear();
      for (auto [declared, shape] :
           zip_equal(kernel.getModel().getInputs(), kernel.getInputShapes())) {
        Expected<HostTensor> input =
            drawTensor(declared, shape, inputs.size() + 1, arePositive);
        if (!input)
          return input.takeError();
        inputs.push_back(std::move(*input));
      }
      if (Error error = findExpected())
        return error;
      if (all_of(expected, isFinite))
        break;
    }
    return Error::success();
  }

  Trial examine(const Candidate &candidate) const {
    Expected<Execution> execution = execute(candidate);
    if (!execution)
      return {candidate, Outcome::Failed, 0, toString(execution.takeError())};
    if (!runs)
      return {candidate, Outcome::Estimated, candidate.estimatedSeconds, ""};
    if (std::string fault = findFault(execution->outputs); !fault.empty())
      return {candidate, Outcome::Wrong, 0, fault};

    ArrayRef<LaunchRecord> own =
        ArrayRef(execution->launches).take_back(candidate.isSplit ? 2 : 1);
    if (execution->timing.samples == 0)
      return {candidate, Outcome::Counted,
              refineEstimate(candidate.estimatedSeconds, own, card), ""};
    // Events between two launches add time that a real run does not have.
    double seconds = execution->timing.median_seconds;
    if (own.size() < execution->launches.size()) {
      seconds = 0;
      for (const LaunchRecord &launch : own)
        seconds += launch.timing.median_seconds;
    }
    return {candidate, Outcome::Timed, seconds, ""};
  }

private:
  /// Random inputs can magnify the roundings in which every schedule departs
  /// from the reference. A near miss passes if it agrees with the standard.
  std::string findFault(ArrayRef<HostTensor> outputs) const {
    constexpr double nearMiss = 10;
    double tolerance =
        chooseTolerance(kernel.getModel().getValueTypes(), "f32");
    std::string fault = findDifference(outputs, expected, tolerance);
    if (fault.empty() ||
        !findDifference(outputs, expected, nearMiss * tolerance).empty())
      return fault;
    std::optional<Execution> usual = expectedToOptional(execute(standard));
    return usual ? findDifference(outputs, usual->outputs, tolerance) : fault;
  }

  Expected<Execution> execute(const Candidate &candidate) const {
    Expected<std::string> artifact = kernel.compile(candidate);
    if (!artifact)
      return artifact.takeError();
    if (!runs)
      return Execution();
    Expected<Executable> executable = Executable::fromBytes(*artifact);
    if (!executable)
      return executable.takeError();
    return executable->time(inputs, device, {});
  }

  Error findExpected() {
    if (fitsHost(kernel))
      return kernel.getModel().evaluate(inputs).moveInto(expected);
    Expected<Execution> execution = execute(standard);
    if (execution)
      expected = std::move(execution->outputs);
    return execution.takeError();
  }

  const TunableKernel &kernel;
  const Candidate &standard;
  tilefuse_device_kind device;
  const Card &card;
  bool runs;
  std::vector<HostTensor> inputs, expected;
};
} // namespace

static json::Value encode(const Trial &trial) {
  return json::Array{int(trial.outcome), trial.seconds, toJson(trial.detail)};
}

static Trial decode(const Candidate &candidate, const json::Value &message) {
  const json::Array &fields = *message.getAsArray();
  return {candidate, Outcome(*fields[0].getAsInteger()),
          *fields[1].getAsNumber(), fields[2].getAsString()->str()};
}

/// Adds to `trials` until a candidate loses. Returns whether to go on.
static bool runChild(Examiner examiner, ArrayRef<Candidate> candidates,
                     const TrialLimits &limits, std::vector<Trial> &trials) {
  ChildProcess child([&](ChildProcess::Send send) {
    parallel::strategy = hardware_concurrency();
    if (Error error = examiner.prepare())
      return send(toJson(toString(std::move(error))));
    send(nullptr);
    for (const Candidate &candidate : candidates.drop_front(trials.size())) {
      Trial trial = examiner.examine(candidate);
      send(encode(trial));
      if (!trial.passed())
        return;
    }
  });
  auto ready = child.receive(limits.budget);
  if (ready && !*ready)
    return false;
  if (!ready || (*ready)->getAsString()) {
    trials.push_back(
        {candidates[trials.size()], Outcome::Failed, 0,
         ready ? (*ready)->getAsString()->str() : toString(ready.takeError())});
    return false;
  }

  for (const Candidate &candidate : candidates.drop_front(trials.size())) {
    Clock::time_point hung = Clock::now() + limits.each;
    Clock::time_point end = trials.size() < 2 ? limits.budget : limits.share;
    auto message = child.receive(std::min(hung, end));
    if (!message)
      trials.push_back(
          {candidate, Outcome::Failed, 0, toString(message.takeError())});
    else if (*message)
      trials.push_back(decode(candidate, **message));
    else if (hung < end)
      trials.push_back({candidate, Outcome::Hung, 0, "it passed --timeout"});
    else
      return false;
    if (!trials.back().passed())
      return trials.size() > 1;
  }
  return false;
}

std::vector<Trial> tool::runTrials(const TunableKernel &kernel,
                                   ArrayRef<Candidate> candidates,
                                   tilefuse_device_kind device,
                                   const Card &card,
                                   const TrialLimits &limits) {
  std::vector<Trial> trials;
  bool goesOn = Clock::now() < limits.budget;
  while (goesOn)
    goesOn = runChild(Examiner(kernel, candidates.front(), device, card),
                      candidates, limits, trials) &&
             trials.size() < candidates.size() && Clock::now() < limits.share;
  return trials;
}
