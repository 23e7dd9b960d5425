//===- ExplainCommand.cpp - tilefuse explain ------------------------------===//

#include "Commands/Commands.h"

#include "Messages.h"
#include "OutputFiles.h"
#include "Running/Executable.h"
#include "Setting.h"
#include "tilefuse/Report/ExplainReport.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

using namespace llvm;
using namespace tilefuse;
using namespace tilefuse::tool;

/// Reads the number that stands just before `words` in `line`.
static void readNumberBefore(StringRef line, StringRef words, int64_t &number) {
  if (size_t end = line.find(words); end != StringRef::npos)
    to_integer(line.take_front(end).rsplit(' ').second, number);
}

static AssembledKernels parseAssemblerLog(StringRef log) {
  AssembledKernels kernels;
  AssembledKernel *kernel = nullptr;
  for (StringRef line : split(log, '\n')) {
    if (StringRef name = line.split("entry function '").second; !name.empty())
      kernel = &kernels[name.split('\'').first.str()];
    if (!kernel)
      continue;
    readNumberBefore(line, " bytes spill stores", kernel->spillBytes);
    readNumberBefore(line, " registers", kernel->registers);
  }
  return kernels;
}

static Expected<AssembledKernels> assemble(StringRef ptxas, StringRef target,
                                           StringRef ptx) {
  ErrorOr<std::string> program = sys::findProgramByName(ptxas);
  if (!program || !sys::fs::can_execute(*program))
    return makeError("--ptxas: there is no program {0}", ptxas);
  std::array<SmallString<128>, 3> paths;
  std::array<FileRemover, 3> removers;
  for (auto [path, remover, suffix] :
       zip_equal(paths, removers, std::array{"ptx", "cubin", "log"})) {
    if (std::error_code code =
            sys::fs::createTemporaryFile("tilefuse", suffix, path))
      return makeError("cannot make a temporary file: {0}", code.message());
    remover.setFile(path);
  }
  auto &[source, binary, log] = paths;
  if (Error error = writeToOutput(source, [&](raw_ostream &os) {
        os << ptx;
        return Error::success();
      }))
    return error;
  int status = sys::ExecuteAndWait(
      *program, {*program, "-v", "-arch", target, "-o", binary, source},
      std::nullopt, {StringRef(), log.str(), log.str()});
  auto text = MemoryBuffer::getFile(log);
  StringRef said = text ? (*text)->getBuffer() : "";
  if (status != 0)
    return makeError("{0} failed: {1}", ptxas, said);
  return parseAssemblerLog(said);
}

/// The GPU in this machine, unless another card or its target is asked for.
static std::optional<tilefuse_device_info> findGpu(const Options &options) {
  if (!options.card.empty())
    return std::nullopt;
  auto gpu = expectedToOptional(findDevice(TILEFUSE_DEVICE_CUDA));
  auto target =
      gpu ? expectedToOptional(chooseTarget(gpu->compute_capability_major,
                                            gpu->compute_capability_minor))
          : std::nullopt;
  const std::vector<std::string> &targets = options.compile.targets;
  return target && (targets.empty() || targets.front() == *target)
             ? gpu
             : std::nullopt;
}

Error tool::explainCommand(const Options &options) {
  Expected<Model> model =
      Model::load(options.source, options.dims, options.compile.gradients);
  if (!model)
    return model.takeError();
  std::optional<tilefuse_device_info> gpu = findGpu(options);
  Expected<Setting> setting =
      chooseSetting(options, *model, gpu ? &*gpu : nullptr);
  if (!setting)
    return setting.takeError();

  ExplainOptions question;
  question.card = setting->card;
  question.sizes = setting->sizes;
  question.keepsPtx = !options.htmlFile.empty();
  if (!options.ptxas.empty())
    question.assemble = [&](StringRef ptx) {
      return assemble(options.ptxas, setting->compile.targets.front(), ptx);
    };
  std::string heading = describeSetting(*setting, options);
  Expected<Explanation> explanation =
      model->explain(setting->compile, question);
  if (!explanation)
    return setting->assumed.empty()
               ? explanation.takeError()
               : makeError("{0}\n  in {1}", toString(explanation.takeError()),
                           heading);

  if (!options.htmlFile.empty()) {
    OutputFiles files;
    if (Error error = files.addFile(options.htmlFile, [&](raw_ostream &os) {
          printExplanationPage(os, *explanation,
                               sys::path::filename(options.source), heading);
        }))
      return error;
    if (Error error = files.commit())
      return error;
  }
  if (options.json)
    printExplanationJson(outs(), *explanation, *setting);
  else if (options.htmlFile.empty())
    printExplanation(outs(), *explanation, heading);
  return Error::success();
}
