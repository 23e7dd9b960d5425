//===- CompileCommand.cpp - tilefuse compile ------------------------------===//

#include "Commands/Commands.h"

#include "Messages.h"
#include "OutputFiles.h"
#include "Progress.h"
#include "Setting.h"
#include "tilefuse/Report/Figures.h"

using namespace llvm;
using namespace tilefuse;
using namespace tilefuse::tool;

static void printFusions(ArrayRef<FusionSummary> fusions) {
  std::vector<Row> rows = {{"target", "kernel", "schedule", "fused ops"}};
  for (const FusionSummary &fusion : fusions)
    rows.push_back({fusion.target, fusion.name, fusion.schedule,
                    summarizeOps(fusion.ops)});
  printTable(errs(), rows, "llll");
}

static Error writeOutput(StringRef path, StringRef contents) {
  OutputFiles files;
  if (Error error =
          files.addFile(path, [&](raw_ostream &stream) { stream << contents; }))
    return error;
  return files.commit();
}

static Expected<std::string> emitText(const Options &options,
                                      const CompileOptions &chosen) {
  Progress progress(options);
  progress.show("importing the model");
  Expected<Model> model =
      Model::load(options.source, options.dims, options.compile.gradients);
  if (!model)
    return model.takeError();
  return model->emit(*options.emit, progress.watch(chosen));
}

static Expected<CompiledModel> compileModel(const Options &options,
                                            const CompileOptions &chosen) {
  Progress progress(options);
  progress.show("reading the model");
  Expected<ModelSource> source = ModelSource::fromFile(options.source);
  if (!source)
    return source.takeError();
  return compileThroughCache(options.cache, *source, options.dims,
                             progress.watch(chosen));
}

Error tool::compileCommand(const Options &options) {
  Expected<CompileOptions> chosen = getCompileOptions(options, nullptr);
  if (!chosen)
    return chosen.takeError();
  if (options.emit) {
    Expected<std::string> text = emitText(options, *chosen);
    return text ? writeOutput(options.output, *text) : text.takeError();
  }

  Expected<CompiledModel> compiled = compileModel(options, *chosen);
  if (!compiled)
    return compiled.takeError();
  if (Error error = writeOutput(options.output, compiled->artifact))
    return error;
  if (!options.quiet && !compiled->fusions.empty())
    printFusions(compiled->fusions);
  return Error::success();
}
