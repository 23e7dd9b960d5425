//===- BenchCommand.cpp - tilefuse bench ----------------------------------===//

#include "Commands/Commands.h"

#include "Messages.h"
#include "Running/Executable.h"
#include "Running/Inputs.h"
#include "Setting.h"
#include "tilefuse/Report/ExplainReport.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace tilefuse;
using namespace tilefuse::tool;

namespace {
struct Benchmark {
  Setting setting;
  Explanation explanation;
  Execution execution;

  bool hasTimes() const { return execution.timing.samples > 0; }
};

/// What a launch reached, of the card's peaks.
struct Shares {
  Shares(const LaunchExplanation &launch, const LaunchRecord &record) {
    // Events cannot tell shorter times apart.
    constexpr double leastSeconds = 1e-9;
    double seconds = std::max(record.timing.median_seconds, leastSeconds);
    bytesPerSecond = launch.work.getBytes() / seconds;
    flopsPerSecond = launch.work.getFlops() / seconds;
    bandwidth = launch.memorySeconds / seconds;
    compute = flopsPerSecond / launch.peakFlopsPerSecond;
  }

  double bytesPerSecond, flopsPerSecond, bandwidth, compute;
};
} // namespace

static void printTimes(const Benchmark &benchmark, const Options &options) {
  const tilefuse_timing &whole = benchmark.execution.timing;
  outs() << "Peaks: " << describeCard(benchmark.setting.card) << "\n"
         << "Medians of " << formatCount(whole.samples, "run")
         << " after warm-up, by CUDA events, with the L2 cache "
         << (options.keepsCacheWarm ? "warm" : "flushed before each run")
         << ".\n\n";
  std::vector<Row> rows{{"#", "kernel", "time", "least", "most", "floor",
                         "bound", "bandwidth", "of peak", "compute",
                         "of peak"}};
  double sum = 0;
  for (auto [number, launch, record] : enumerate(
           benchmark.explanation.launches, benchmark.execution.launches)) {
    Shares shares(launch, record);
    sum += record.timing.median_seconds;
    rows.push_back({utostr(number), launch.name,
                    formatSeconds(record.timing.median_seconds),
                    formatSeconds(record.timing.min_seconds),
                    formatSeconds(record.timing.max_seconds),
                    formatSeconds(launch.floorSeconds),
                    nameOf(launch.bound).str(),
                    formatAmount(shares.bytesPerSecond, "B/s"),
                    formatShare(shares.bandwidth),
                    formatAmount(shares.flopsPerSecond, "FLOP/s"),
                    formatShare(shares.compute)});
  }
  printTable(outs(), rows, "rlrrrrlrrrr");
  outs() << formatv("\nOne whole run takes {0}. Its launches, timed apart, add "
                    "up to {1}, and their floors to {2}.\n",
                    formatSeconds(whole.median_seconds), formatSeconds(sum),
                    formatSeconds(benchmark.explanation.totals.floorSeconds));
}

static void printCounters(const Benchmark &benchmark) {
  outs() << "No times: this ran on the simulator, which counts work and is no "
            "clock.\n\n";
  std::vector<Row> rows{{"#", "kernel", "blocks", "warp instructions", "tensor",
                         "read", "written", "bank conflicts", "floor",
                         "bound"}};
  for (auto [number, launch, record] : enumerate(
           benchmark.explanation.launches, benchmark.execution.launches)) {
    const tilefuse_launch_stats &stats = record.stats;
    rows.push_back(
        {utostr(number), launch.name, utostr(stats.blocks),
         utostr(stats.warp_instructions), utostr(stats.tensor_instructions),
         formatAmount(double(stats.global_bytes_read), "B"),
         formatAmount(double(stats.global_bytes_written), "B"),
         utostr(stats.shared_bank_conflicts),
         formatSeconds(launch.floorSeconds), nameOf(launch.bound).str()});
  }
  printTable(outs(), rows, "rlrrrrrrrl");
}

static void writeTiming(json::OStream &json, const tilefuse_timing &timing) {
  json.attribute("seconds", timing.median_seconds);
  json.attribute("min_seconds", timing.min_seconds);
  json.attribute("max_seconds", timing.max_seconds);
  json.attribute("samples", timing.samples);
}

static void writeBenchmark(json::OStream &json, const Benchmark &benchmark) {
  writeSetting(json, benchmark.setting);
  json.attribute("timed", benchmark.hasTimes());
  if (benchmark.hasTimes())
    writeTiming(json, benchmark.execution.timing);
  json.attribute("workspace_bytes", benchmark.execution.workspaceBytes);
  json.attributeArray("kernels", [&] {
    for (auto [launch, record] : zip_equal(benchmark.explanation.launches,
                                           benchmark.execution.launches)) {
      json.objectBegin();
      writeLaunchRecord(json, record);
      json.attribute("flops", launch.work.getFlops());
      json.attribute("bytes", launch.work.getBytes());
      json.attribute("bound", nameOf(launch.bound));
      json.attribute("floor_seconds", launch.floorSeconds);
      if (benchmark.hasTimes()) {
        writeTiming(json, record.timing);
        Shares shares(launch, record);
        json.attribute("bandwidth_share", shares.bandwidth);
        json.attribute("compute_share", shares.compute);
      }
      json.objectEnd();
    }
  });
}

/// Reads or draws the inputs. Files decide the sizes that --at leaves open.
static Expected<std::vector<HostTensor>>
gatherSizedInputs(const Model &model, Options options, Setting &setting) {
  options.dims.insert(options.sizes.begin(), options.sizes.end());
  std::vector<TensorDeclaration> declarations = model.getInputs();
  auto inputs = gatherInputs(declarations, options);
  if (!inputs || (options.inputFolder.empty() && options.inputFiles.empty()))
    return inputs;
  setting.assumed.clear();
  for (auto [declared, input] : zip_equal(declarations, *inputs))
    for (auto [dim, size] : zip(declared.shape, input.shape))
      if (!dim.name.empty())
        setting.sizes[dim.name] = size;
  return inputs;
}

static Expected<Benchmark> runBenchmark(const Options &options) {
  Expected<Model> model =
      Model::load(options.source, options.dims, options.compile.gradients);
  if (!model)
    return model.takeError();
  Expected<tilefuse_device_info> device = findDevice(getDeviceKind(options));
  if (!device)
    return device.takeError();
  Benchmark benchmark;
  Setting &setting = benchmark.setting;
  if (Error error = chooseSetting(options, *model, &*device).moveInto(setting))
    return error;
  auto inputs = gatherSizedInputs(*model, options, setting);
  if (!inputs)
    return inputs.takeError();

  Expected<CompiledModel> compiled = model->compile(setting.compile);
  if (!compiled)
    return compiled.takeError();
  Expected<Executable> executable = Executable::fromBytes(compiled->artifact);
  if (!executable)
    return executable.takeError();
  if (Error error = executable
                        ->time(*inputs, device->kind,
                               {options.warmups, options.repeats,
                                !options.keepsCacheWarm})
                        .moveInto(benchmark.execution))
    return error;

  ExplainOptions question;
  question.card = setting.card;
  question.sizes = setting.sizes;
  question.comparesUnfused = false;
  if (Error error = model->explain(setting.compile, question)
                        .moveInto(benchmark.explanation))
    return error;
  if (!equal(benchmark.explanation.launches, benchmark.execution.launches,
             [](const LaunchExplanation &launch, const LaunchRecord &record) {
               return launch.name == record.kernelName;
             }))
    return makeError("internal error: the run's launches are not those that "
                     "were explained");
  return benchmark;
}

Error tool::benchCommand(const Options &options) {
  Expected<Benchmark> benchmark = runBenchmark(options);
  if (!benchmark)
    return benchmark.takeError();
  if (options.json) {
    if (!benchmark->hasTimes() && !options.quiet)
      printNote("no times: this ran on the simulator");
    printJson(outs(),
              [&](json::OStream &json) { writeBenchmark(json, *benchmark); });
    return Error::success();
  }
  outs() << makePrintable(describeSetting(benchmark->setting, options)) << "\n";
  if (benchmark->hasTimes())
    printTimes(*benchmark, options);
  else
    printCounters(*benchmark);
  return Error::success();
}
