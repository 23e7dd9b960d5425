//===- RunCommand.cpp - tilefuse run --------------------------------------===//

#include "Commands/Commands.h"

#include "Elements.h"
#include "Messages.h"
#include "OutputFiles.h"
#include "Progress.h"
#include "Running/Compare.h"
#include "Running/Executable.h"
#include "Running/Inputs.h"
#include "Setting.h"
#include "TensorFiles/Npy.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace tilefuse;
using namespace tilefuse::tool;

namespace {
/// All that a run found, before any of it is written or printed.
struct Results {
  std::vector<TensorDeclaration> declarations;
  Execution execution;
  /// One for each output, with --check.
  std::vector<Comparison> comparisons;
  /// After a mismatch: where it begins, if that could be found.
  std::string firstDeparture = {};
};
} // namespace

static std::string explainChoice(const tilefuse_device_info &device,
                                 StringRef target) {
  if (device.kind == TILEFUSE_DEVICE_CUDA)
    return formatv("ran {0} code on {1}", target, StringRef(device.name));
  Expected<tilefuse_device_info> gpu = findDevice(TILEFUSE_DEVICE_CUDA);
  std::string reason = gpu ? formatv("{0} is too old", StringRef(gpu->name))
                           : toString(gpu.takeError());
  return formatv("ran {0} code on the simulator, for want of a GPU ({1})",
                 target, reason);
}

static Expected<Execution> execute(const Executable &executable,
                                   ArrayRef<HostTensor> inputs,
                                   const tilefuse_device_info &device,
                                   const Options &options, Progress &progress) {
  progress.show("starting the run");
  size_t launches = 0;
  Expected<Execution> execution =
      executable.run(inputs, device.kind, [&](StringRef kernel) {
        progress.show("launch " + Twine(++launches) + ": " + kernel);
      });
  progress.erase();
  if (!execution)
    return makeError("{0}: {1}", options.source,
                     toString(execution.takeError()));
  if (options.device == DeviceChoice::Auto && !options.quiet)
    printNote(explainChoice(device, execution->target));
  return execution;
}

static Expected<Results> runArtifact(const Options &options,
                                     Progress &progress) {
  if (!sys::path::extension(options.source).equals_insensitive(".tfx"))
    return makeError("{0}: expected a .onnx, .mlir or .tfx file",
                     options.source);
  if (options.check || options.device == DeviceChoice::Reference)
    return makeError("{0} needs the model: {1} holds kernels, not the graph",
                     options.check ? "--check" : "--device reference",
                     options.source);
  Expected<Executable> executable = Executable::fromFile(options.source);
  if (!executable)
    return executable.takeError();
  Expected<tilefuse_device_info> device = findDevice(getDeviceKind(options));
  if (!device)
    return device.takeError();
  auto inputs = gatherInputs(executable->getInputs(), options);
  if (!inputs)
    return inputs.takeError();
  auto execution = execute(*executable, *inputs, *device, options, progress);
  if (!execution)
    return execution.takeError();
  return Results{executable->getOutputs(), std::move(*execution), {}};
}

static Expected<Results> evaluateModel(const Options &options,
                                       Progress &progress) {
  progress.show("importing the model");
  Expected<Model> model =
      Model::load(options.source, options.dims, options.compile.gradients);
  progress.erase();
  if (!model)
    return model.takeError();
  auto inputs = gatherInputs(model->getInputs(), options);
  if (!inputs)
    return inputs.takeError();
  progress.show("evaluating the reference");
  Results results{model->getOutputs(), {}, {}};
  if (Error error =
          model->evaluate(*inputs).moveInto(results.execution.outputs))
    return error;
  return results;
}

static Expected<Executable> compile(const Model &model,
                                    const CompileOptions &options,
                                    const CacheSlot *slot = nullptr) {
  Expected<CompiledModel> compiled = model.compile(options);
  if (!compiled)
    return compiled.takeError();
  if (slot)
    slot->store(*compiled);
  return Executable::fromBytes(compiled->artifact);
}

static double getTolerance(const Model &model, const Options &options) {
  if (options.tolerance)
    return *options.tolerance;
  return chooseTolerance(model.getValueTypes(), options.compile.precision);
}

/// Runs the model again with each kernel's results kept, and describes the
/// first that differs from the reference's.
static Expected<std::string> findFirstDeparture(
    Model &model, CompileOptions options, ArrayRef<HostTensor> inputs,
    const tilefuse_device_info &device, StringRef target, double tolerance) {
  options.targets = {target.str()};
  options.onProgress = nullptr;
  if (Error error = model.exposeKernels(options))
    return error;
  Expected<Executable> executable = compile(model, options);
  if (!executable)
    return executable.takeError();
  Expected<Execution> execution = executable->run(inputs, device.kind);
  if (!execution)
    return execution.takeError();
  auto references = model.evaluate(inputs);
  if (!references)
    return references.takeError();
  for (auto [declared, output, reference] :
       zip_equal(model.getOutputs(), execution->outputs, *references))
    if (Comparison comparison = compare(output, reference, tolerance);
        !comparison.matches)
      return "the first to depart is " + declared.name + ": " +
             comparison.summary;
  return "each kernel matches its own ops, so a rewrite or --precision made "
         "the difference";
}

static Error checkResults(Results &results, Model &model,
                          ArrayRef<HostTensor> inputs,
                          const tilefuse_device_info &device,
                          const CompileOptions &compileOptions,
                          const Options &options, Progress &progress) {
  progress.show("evaluating the reference");
  auto references = model.evaluate(inputs);
  if (!references)
    return references.takeError();
  double tolerance = getTolerance(model, options);
  for (auto [output, reference] :
       zip_equal(results.execution.outputs, *references))
    results.comparisons.push_back(compare(output, reference, tolerance));
  if (all_of(results.comparisons, std::mem_fn(&Comparison::matches)))
    return Error::success();
  progress.show("looking for the first kernel that departs");
  Expected<std::string> departure =
      findFirstDeparture(model, compileOptions, inputs, device,
                         results.execution.target, tolerance);
  results.firstDeparture = departure ? *departure
                                     : "its kernels could not be compared: " +
                                           toString(departure.takeError());
  return Error::success();
}

static Expected<Results> runModel(const Options &options, Progress &progress) {
  progress.show("reading the model");
  Expected<ModelSource> source = ModelSource::fromFile(options.source);
  if (!source)
    return source.takeError();
  Expected<tilefuse_device_info> device = findDevice(getDeviceKind(options));
  if (!device)
    return device.takeError();
  auto compileOptions = getCompileOptions(options, &*device);
  if (!compileOptions)
    return compileOptions.takeError();
  *compileOptions = progress.watch(*compileOptions);

  CacheSlot slot(options.cache, *source, options.dims, *compileOptions);
  std::optional<Executable> executable;
  if (std::optional<CompiledModel> found = slot.find())
    if (Error error =
            Executable::fromBytes(found->artifact).moveInto(executable))
      return error;
  std::optional<Model> model;
  if (!executable || options.check)
    if (Error error =
            importModel(*source, options.dims, *compileOptions).moveInto(model))
      return error;

  // A mistake in the inputs should not have to wait for the compile.
  progress.erase();
  auto inputs = gatherInputs(
      model ? model->getInputs() : executable->getInputs(), options);
  if (!inputs)
    return inputs.takeError();
  if (!executable)
    if (Error error =
            compile(*model, *compileOptions, &slot).moveInto(executable))
      return error;
  auto execution = execute(*executable, *inputs, *device, options, progress);
  if (!execution)
    return execution.takeError();
  Results results{executable->getOutputs(), std::move(*execution), {}};
  if (options.check)
    if (Error error = checkResults(results, *model, *inputs, *device,
                                   *compileOptions, options, progress))
      return error;
  return results;
}

static Expected<Results> runSource(const Options &options) {
  Progress progress(options);
  if (!options.sourceIsModel())
    return runArtifact(options, progress);
  if (options.device == DeviceChoice::Reference)
    return evaluateModel(options, progress);
  return runModel(options, progress);
}

static void writeStats(const Execution &execution, raw_ostream &stream) {
  json::OStream json(stream, /*IndentSize=*/2);
  json.object([&] {
    json.attribute("target", json::fixUTF8(execution.target));
    json.attribute("workspace_bytes", execution.workspaceBytes);
    json.attributeArray("kernels", [&] {
      for (const LaunchRecord &launch : execution.launches)
        json.object([&] { writeLaunchRecord(json, launch); });
    });
  });
  stream << "\n";
}

static Error writeFiles(const Results &results, const Options &options) {
  OutputFiles files;
  if (!options.outputFolder.empty()) {
    if (Error error = files.addFolder(options.outputFolder))
      return error;
    for (auto [index, declared] : enumerate(results.declarations)) {
      const HostTensor &output = results.execution.outputs[index];
      SmallString<128> path(options.outputFolder);
      sys::path::append(path, getNpyFileName(declared.name));
      if (Error error = files.addFile(
              path, [&](raw_ostream &stream) { writeNpy(output, stream); }))
        return error;
    }
  }
  if (!options.statsFile.empty())
    if (Error error =
            files.addFile(options.statsFile, [&](raw_ostream &stream) {
              writeStats(results.execution, stream);
            }))
      return error;
  return files.commit();
}

/// Prints a line for each output, and fails if one was found to be wrong.
static Error report(const Results &results, raw_ostream &stream) {
  std::optional<size_t> firstMismatch;
  for (auto [index, declared] : enumerate(results.declarations)) {
    stream << makePrintable(declared.name) << ": "
           << describe(results.execution.outputs[index]);
    if (!results.comparisons.empty()) {
      const Comparison &comparison = results.comparisons[index];
      stream << (comparison.matches ? "  ok, " : "  MISMATCH, ")
             << comparison.summary;
      if (!comparison.matches && !firstMismatch)
        firstMismatch = index;
    }
    stream << "\n";
  }
  stream.flush();
  if (!firstMismatch)
    return Error::success();
  return makeError("output '{0}' does not match the reference: {1}; {2}",
                   results.declarations[*firstMismatch].name,
                   results.comparisons[*firstMismatch].summary,
                   results.firstDeparture);
}

Error tool::runCommand(const Options &options) {
  Expected<Results> results = runSource(options);
  if (!results)
    return results.takeError();
  // Outputs that fail the check are whole, and are what the user will look at.
  if (Error error = writeFiles(*results, options))
    return error;
  // Keep the JSON of `--stats -` alone on standard output.
  return report(*results, options.statsFile == "-" ? errs() : outs());
}
