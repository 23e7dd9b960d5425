//===- TuneCommand.cpp - tilefuse tune ------------------------------------===//

#include "Commands/Commands.h"

#include "Interrupts.h"
#include "Messages.h"
#include "Running/Trials.h"
#include "Setting.h"
#include "tilefuse/Report/ExplainReport.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Parallel.h"

#include <random>

using namespace llvm;
using namespace tilefuse;
using namespace tilefuse::tool;

static Clock::duration toDuration(double seconds) {
  return std::chrono::duration_cast<Clock::duration>(
      std::chrono::duration<double>(seconds));
}

namespace {
struct KernelResult {
  const TunableKernel *kernel;
  size_t spaceSize = 0;
  std::vector<Trial> trials = {};
  /// Its place among the trials, if it was stored.
  std::optional<size_t> winner = {};
  /// Why there is none.
  std::string reason = {};
};

class Tuner {
public:
  Tuner(const Options &options, const Setting &setting,
        tilefuse_device_kind device)
      : options(options), setting(setting), device(device),
        path(getTuningPath(options)),
        records(
            parseTuningRecords(loadTuningRecords(setting.card.name, path))) {}

  /// Each kernel has a part of the time that is left: half of that is shared
  /// equally, and half by the kernels' floors.
  Expected<std::vector<KernelResult>> run(ArrayRef<TunableKernel> kernels,
                                          Clock::time_point deadline) const {
    std::vector<KernelResult> results;
    for (const TunableKernel &kernel : kernels)
      results.push_back({&kernel, 0, {}, {}, findReasonToSkip(kernel)});
    llvm::sort(results, [&](const KernelResult &a, const KernelResult &b) {
      return std::pair(-weigh(*a.kernel), a.kernel) <
             std::pair(-weigh(*b.kernel), b.kernel);
    });
    double count = 0, weight = 0;
    for (const KernelResult &result : results)
      if (result.reason.empty()) {
        ++count;
        weight += weigh(*result.kernel);
      }
    for (KernelResult &result : results) {
      if (result.reason.empty()) {
        double own = weigh(*result.kernel),
               part = (1 / count + own / weight) / 2;
        --count;
        weight -= own;
        Clock::time_point now = Clock::now();
        std::chrono::duration<double> left = deadline - now;
        if (Error error = tune(result, {now + toDuration(left.count() * part),
                                        deadline, toDuration(options.timeout)}))
          return error;
      }
      if (!options.json)
        print(result);
    }
    return results;
  }

private:
  double weigh(const TunableKernel &kernel) const {
    return double(kernel.repeats) *
           std::max({kernel.flops / setting.card.tensorFlopsPerSecond,
                     kernel.bytes / setting.card.memoryBytesPerSecond,
                     Card::launchSeconds});
  }

  auto findRecords(const TunableKernel &kernel) const {
    return make_filter_range(records, [&](const TuningRecord &record) {
      return record.kernel == kernel.record.kernel &&
             record.target == kernel.record.target &&
             record.sizes == kernel.record.sizes;
    });
  }

  std::string findReasonToSkip(const TunableKernel &kernel) const {
    if (kernel.mergesSplit)
      return "it also merges a split, which another schedule could undo";
    if (device == TILEFUSE_DEVICE_CUDA)
      return "";
    if (!kernel.usesTensorCores)
      return "only a GPU can rank a kernel without tensor cores";
    if (any_of(findRecords(kernel), std::mem_fn(&TuningRecord::isMeasured)))
      return "its record was measured on a GPU, and stays";
    return "";
  }

  /// The untuned schedule and any earlier winner come first, so that tuning
  /// again never loses ground.
  std::vector<Candidate> shortlist(const TunableKernel &kernel,
                                   std::vector<Candidate> all) const {
    auto rest = all.begin() + 1;
    for (const TuningRecord &record : findRecords(kernel))
      if (auto earlier = std::ranges::find(rest, all.end(), record.schedule,
                                           &Candidate::schedule);
          earlier != all.end())
        std::rotate(rest++, earlier, earlier + 1);
    if (options.sampleSeed) {
      llvm::shuffle(rest, all.end(), std::mt19937_64(*options.sampleSeed));
    } else {
      // The model's favourites differ little, so other tiles get a turn.
      constexpr int mostAlike = 3;
      std::map<std::pair<int64_t, int64_t>, int> counts;
      std::vector<Candidate> varied, alike;
      for (Candidate &candidate : make_range(rest, all.end()))
        (++counts[{candidate.rows, candidate.columns}] > mostAlike ? alike
                                                                   : varied)
            .push_back(std::move(candidate));
      move(alike, move(varied, rest));
    }
    size_t firsts = rest - all.begin();
    all.resize(std::min<size_t>(all.size(),
                                std::max<size_t>(options.candidates, firsts)));
    return all;
  }

  Error tune(KernelResult &result, const TrialLimits &limits) const {
    const TunableKernel &kernel = *result.kernel;
    std::vector<Candidate> all = kernel.listCandidates();
    result.spaceSize = all.size();
    std::vector<Candidate> candidates = shortlist(kernel, std::move(all));
    result.trials = runTrials(kernel, candidates, device, setting.card, limits);
    ArrayRef<Trial> trials = result.trials;
    if (!trials.empty() && !trials.front().passed())
      result.reason = "its untuned schedule did not pass";
    else if (trials.size() < std::min<size_t>(candidates.size(), 2))
      result.reason = "the budget ran out";
    if (!result.reason.empty())
      return Error::success();

    // A smaller gain may be noise.
    constexpr double leastGain = 0.02;
    size_t best = 0;
    for (auto [number, trial] : enumerate(trials))
      if (trial.passed() && trial.seconds < trials[best].seconds &&
          trial.seconds < (1 - leastGain) * trials.front().seconds)
        best = number;
    TuningRecord record = kernel.record;
    record.schedule = trials[best].candidate.schedule;
    record.isMeasured = trials[best].outcome == Outcome::Timed;
    record.microseconds = std::round(trials[best].seconds * 1e9) / 1e3;
    DeferredInterrupts deferred;
    Expected<bool> isStored =
        path.empty() ? true : storeTuningRecord(path, record);
    if (!isStored)
      return isStored.takeError();
    if (*isStored)
      result.winner = best;
    else
      result.reason = "its record was measured on a GPU, and stays";
    return Error::success();
  }

  static void print(const KernelResult &result) {
    const TunableKernel &kernel = *result.kernel;
    outs() << "\n" << kernel.name;
    if (kernel.repeats > 1)
      outs() << " (" << kernel.repeats << " launches)";
    if (!result.trials.empty())
      outs() << ": tried " << result.trials.size() << " of "
             << formatCount(int64_t(result.spaceSize), "schedule");
    if (!result.winner)
      outs() << ": left as it is, since " << result.reason;
    outs() << "\n";
    std::vector<Row> rows;
    for (auto [number, trial] : enumerate(result.trials)) {
      bool won = result.winner == number;
      if (!trial.passed())
        rows.push_back({nameOf(trial.outcome).str(), trial.candidate.schedule,
                        "", StringRef(trial.detail).split('\n').first.str()});
      else if (number == 0 || won)
        rows.push_back(
            {number > 0 ? "best"
             : won      ? "untuned, best"
                        : "untuned",
             trial.candidate.schedule, formatSeconds(trial.seconds),
             trial.outcome == Outcome::Timed ? "measured"
             : trial.outcome == Outcome::Counted
                 ? "estimated by model and counters"
                 : "estimated by model alone: too large to simulate"});
    }
    printTable(outs(), rows, "llrl", "  ");
    outs().flush();
  }

  const Options &options;
  const Setting &setting;
  tilefuse_device_kind device;
  std::string path;
  std::vector<TuningRecord> records;
};
} // namespace

static void writeResult(json::OStream &json, const KernelResult &result) {
  json.attribute("name", result.kernel->name);
  json.attribute("key", result.kernel->record.kernel);
  writeSizes(json, result.kernel->record.sizes);
  json.attribute("launches", result.kernel->repeats);
  json.attribute("schedules", result.spaceSize);
  if (result.winner) {
    json.attribute("winner", result.trials[*result.winner].candidate.schedule);
  } else {
    json.attribute("winner", nullptr);
    json.attribute("reason", result.reason);
  }
  json.attributeArray("trials", [&] {
    for (const Trial &trial : result.trials)
      json.object([&] {
        json.attribute("schedule", trial.candidate.schedule);
        json.attribute("outcome", nameOf(trial.outcome));
        if (trial.candidate.estimatedSeconds > 0)
          json.attribute("model_seconds", trial.candidate.estimatedSeconds);
        if (!trial.passed())
          json.attribute("detail", trial.detail);
        else
          json.attribute(trial.outcome == Outcome::Timed ? "seconds"
                                                         : "estimated_seconds",
                         trial.seconds);
      });
  });
}

Error tool::tuneCommand(const Options &options) {
  Clock::time_point deadline = Clock::now() + toDuration(options.budget);
  // LLVM has one pool of threads, which each child must be the first to start.
  parallel::strategy = hardware_concurrency(1);
  std::string path = getTuningPath(options);
  if (Error error = path.empty() ? Error::success() : checkTuningFile(path))
    return error;
  Expected<Model> model =
      Model::load(options.source, options.dims, options.compile.gradients);
  if (!model)
    return model.takeError();
  Expected<tilefuse_device_info> device = probeDevice(getDeviceKind(options));
  if (!device)
    return device.takeError();
  Expected<Setting> setting = chooseSetting(options, *model, &*device);
  if (!setting)
    return setting.takeError();
  auto kernels = TunableKernel::listAll(*model, setting->compile, setting->card,
                                        setting->sizes);
  if (!kernels)
    return kernels.takeError();

  StringRef method =
      setting->isLive
          ? "Timing the best schedules on the GPU."
          : "No GPU is used, so nothing is timed: schedules are "
            "ranked by the cost model and the simulator's counters.";
  if (!options.json)
    outs() << makePrintable(describeSetting(*setting, options)) << "\n"
           << method << "\n";
  else if (!options.quiet)
    printNote(method);
  auto results = Tuner(options, *setting, device->kind).run(*kernels, deadline);
  if (!results)
    return results.takeError();

  if (options.json) {
    printJson(outs(), [&](json::OStream &json) {
      writeSetting(json, *setting);
      json.attribute("records", path.empty() ? nullptr : toJson(path));
      json.attributeArray("kernels", [&] {
        for (const KernelResult &result : *results)
          json.object([&] { writeResult(json, result); });
      });
    });
  } else if (path.empty()) {
    outs() << "\nTuning records are off, so nothing was stored.\n";
  } else {
    auto stored = count_if(*results, [](const KernelResult &result) {
      return result.winner.has_value();
    });
    outs() << "\nStored " << formatCount(stored, "record") << " in "
           << makePrintable(path) << "\n";
  }
  for (const KernelResult &result : *results)
    if (!result.trials.empty() && !result.trials.front().passed())
      return makeError("{0} does not pass even untuned: {1}",
                       result.kernel->name, result.trials.front().detail);
  return Error::success();
}
