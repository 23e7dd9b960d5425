//===- Options.cpp - Parses the command line ------------------------------===//
//
// This uses an option table, not llvm::cl, whose one global list would also
// accept the hundreds of options of the LLVM libraries linked in.
//
//===----------------------------------------------------------------------===//

#include "Options.h"

#include "Messages.h"
#include "tilefuse/Import/OnnxTable.h"
#include "tilefuse/Target/Card.h"
#include "tilefuse/tilefuse.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Option/ArgList.h"
#include "llvm/Option/OptTable.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace llvm::opt;
using namespace tilefuse;
using namespace tilefuse::tool;

namespace {
enum OptionId : uint8_t {
  OPT_INVALID = 0,
#define OPTION(...) LLVM_MAKE_OPT_ID(__VA_ARGS__),
#include "Options.inc"
#undef OPTION
};

/// The first bit is LLVM's DefaultVis.
enum OptionVisibility : uint8_t {
  ForCompile = 1 << 1,
  ForRun = 1 << 2,
  ForExplain = 1 << 3,
  ForBench = 1 << 4,
  ForTune = 1 << 5
};

#define OPTTABLE_STR_TABLE_CODE
#include "Options.inc"
#undef OPTTABLE_STR_TABLE_CODE

#define OPTTABLE_PREFIXES_TABLE_CODE
#include "Options.inc"
#undef OPTTABLE_PREFIXES_TABLE_CODE

constexpr OptTable::Info optionInfos[] = {
#define OPTION(...) LLVM_CONSTRUCT_OPT_INFO(__VA_ARGS__),
#include "Options.inc"
#undef OPTION
};

struct OptionTable : GenericOptTable {
  OptionTable()
      : GenericOptTable(OptionStrTable, OptionPrefixesTable, optionInfos) {
    setDashDashParsing(true);
  }
};

struct CommandInfo {
  Command command;
  StringLiteral name;
  OptionVisibility visibility;
  const char *usage;
  const char *summary;
};
} // namespace

static constexpr CommandInfo commands[] = {
    {Command::Compile, "compile", ForCompile,
     "tilefuse compile MODEL -o OUT.tfx [options]",
     "Compile a .onnx or .mlir model to an artifact"},
    {Command::Run, "run", ForRun, "tilefuse run MODEL|OUT.tfx [options]",
     "Run a model or an artifact"},
    {Command::Explain, "explain", ForExplain,
     "tilefuse explain MODEL [options]",
     "Describe each kernel and what bounds it, without running anything"},
    {Command::Bench, "bench", ForBench, "tilefuse bench MODEL [options]",
     "Time each kernel, and compare it with the GPU's peaks"},
    {Command::Tune, "tune", ForTune, "tilefuse tune MODEL [options]",
     "Find faster schedules, and store them for later compiles"}};

bool Options::sourceIsModel() const {
  StringRef extension = sys::path::extension(source);
  return extension.equals_insensitive(".onnx") ||
         extension.equals_insensitive(".mlir");
}

static void printOverview() {
  outs() << "tilefuse compiles tensor graphs to fused GPU kernels.\n\n";
  for (const CommandInfo &info : commands)
    outs() << "  " << info.usage << "\n      " << info.summary << "\n";
  outs() << "  tilefuse COMMAND --help\n      List a command's options\n"
            "  tilefuse --list-ops\n      List the supported ONNX ops\n"
            "  tilefuse --version\n";
}

/// Returns the index of the option's value in `choices`, which are in the order
/// of the enum that they name.
static Expected<size_t> parseChoice(const Arg &arg,
                                    ArrayRef<StringRef> choices) {
  const auto *found = find(choices, arg.getValue());
  if (found == choices.end())
    return makeError("{0} takes one of {1}, not '{2}'", arg.getSpelling(),
                     join(choices, ", "), arg.getValue());
  return found - choices.begin();
}

template <typename Enum, typename Field>
static Error parseEnum(const Arg &arg, ArrayRef<StringRef> choices,
                       Field &field) {
  Expected<size_t> index = parseChoice(arg, choices);
  if (index)
    field = static_cast<Enum>(*index);
  return index.takeError();
}

static Error parseTargets(StringRef value, Options &options) {
  for (StringRef target : split(value, ',')) {
    if (target.empty())
      return makeError("--target has an empty name in '{0}'", value);
    if (!is_contained(options.compile.targets, target))
      options.compile.targets.push_back(target.str());
  }
  return Error::success();
}

static Error parseDim(const Arg &arg, Options &options,
                      std::map<std::string, int64_t> &dims) {
  StringRef value = arg.getValue();
  auto [name, text] = value.rsplit('=');
  int32_t size = 0;
  if (name.empty() || text.getAsInteger(10, size) || size < 0)
    return makeError("{0} takes NAME=N with N from 0 to {1}, not '{2}'",
                     arg.getSpelling(), INT32_MAX, value);
  if (!dims.emplace(name, size).second)
    return makeError("{0} gives '{1}' twice", arg.getSpelling(), name);
  if (options.dims.contains(name.str()) && options.sizes.contains(name.str()))
    return makeError("--dim and --at both give '{0}'", name);
  return Error::success();
}

static Error parseCount(const Arg &arg, uint32_t least, uint32_t &count) {
  constexpr uint32_t most = 1000000;
  if (!to_integer(arg.getValue(), count, 10) || count < least || count > most)
    return makeError("{0} takes a number from {1} to {2}, not '{3}'",
                     arg.getSpelling(), least, most, arg.getValue());
  return Error::success();
}

static Error parseSeconds(const Arg &arg, double &seconds) {
  constexpr int most = 1000000;
  if (!to_float(arg.getValue(), seconds) || !(seconds > 0 && seconds <= most))
    return makeError("{0} takes seconds, above 0 and up to {1}, not '{2}'",
                     arg.getSpelling(), most, arg.getValue());
  return Error::success();
}

static Error parseAlias(StringRef value, Options &options) {
  auto [output, input] = value.split('=');
  if (output.empty() || input.empty())
    return makeError("--alias takes OUTPUT=INPUT, not '{0}'", value);
  options.compile.aliases.push_back(value.str());
  return Error::success();
}

static Error parseCapacity(StringRef value, Options &options) {
  int32_t capacity = 0;
  if (value.getAsInteger(10, capacity) || capacity < 1)
    return makeError("--capacity takes a number from 1 to {0}, not '{1}'",
                     INT32_MAX, value);
  options.compile.capacity = capacity;
  return Error::success();
}

static Error parseMemoryBudget(StringRef value, Options &options) {
  uint64_t bytes = parseByteCount(value).value_or(0);
  if (bytes == 0 || bytes > INT64_MAX)
    return makeError("--memory-budget takes bytes above 0, such as 65536, 500M "
                     "or 8G, not '{0}'",
                     value);
  options.compile.memoryBudget = int64_t(bytes);
  return Error::success();
}

static Error parseInputFile(StringRef value, Options &options) {
  auto [name, path] = value.split('=');
  if (name.empty() || path.empty())
    return makeError("--input takes NAME=FILE, not '{0}'", value);
  if (!options.inputFiles.emplace(name, path).second)
    return makeError("--input gives '{0}' twice", name);
  return Error::success();
}

static Error applyOption(const Arg &arg, Options &options) {
  StringRef value = arg.getNumValues() ? arg.getValue() : "";
  if (arg.getNumValues() && value.empty())
    return makeError("{0} needs a value", arg.getSpelling());
  switch (arg.getOption().getID()) {
  case OPT_INPUT:
    if (!options.source.empty())
      return makeError("expected one model, but got '{0}' and '{1}'",
                       options.source, value);
    options.source = value;
    break;
  case OPT_Quiet:
    options.quiet = true;
    break;
  case OPT_Verbose:
    options.verbose = true;
    break;
  case OPT_Target:
    return parseTargets(value, options);
  case OPT_Precision:
    options.compile.precision = value;
    return parseChoice(arg, {"f32", "tf32", "f16", "bf16"}).takeError();
  case OPT_Dim:
    return parseDim(arg, options, options.dims);
  case OPT_Schedule:
    options.compile.schedule = value;
    break;
  case OPT_NoFusion:
    options.compile.fuses = false;
    break;
  case OPT_OutputAlias:
    return parseAlias(value, options);
  case OPT_Capacity:
    return parseCapacity(value, options);
  case OPT_Grad:
    options.compile.gradients.areWanted = true;
    break;
  case OPT_Wrt:
    options.compile.gradients.names.push_back(value.str());
    break;
  case OPT_NoRecompute:
    options.compile.recomputes = false;
    break;
  case OPT_MemoryBudget:
    return parseMemoryBudget(value, options);
  case OPT_Output:
    options.output = value;
    break;
  case OPT_Emit:
    return parseEnum<Stage>(arg, {"graph", "fused", "tile", "llvm", "ptx"},
                            options.emit);
  case OPT_Inputs:
    options.inputFolder = value;
    break;
  case OPT_Input:
    return parseInputFile(value, options);
  case OPT_Outputs:
    options.outputFolder = value;
    break;
  case OPT_Device:
    return parseEnum<DeviceChoice>(arg, {"auto", "cuda", "sim", "reference"},
                                   options.device);
  case OPT_Check:
    options.check = true;
    break;
  case OPT_Tolerance:
    if (!to_float(value, options.tolerance.emplace()) ||
        !(*options.tolerance >= 0))
      return makeError("--tolerance takes a number from 0 up, not '{0}'",
                       value);
    break;
  case OPT_Stats:
    options.statsFile = value;
    break;
  case OPT_Tuning:
    options.tuningFile = value;
    break;
  case OPT_Card:
    options.card = value;
    return value == "live" ? Error::success() : findCard(value).takeError();
  case OPT_At:
    return parseDim(arg, options, options.sizes);
  case OPT_Json:
    options.json = true;
    break;
  case OPT_Html:
    options.htmlFile = value;
    break;
  case OPT_Ptxas:
    options.ptxas = value;
    break;
  case OPT_Warmups:
    return parseCount(arg, 1, options.warmups);
  case OPT_Repeats:
    return parseCount(arg, 1, options.repeats);
  case OPT_WarmCache:
    options.keepsCacheWarm = true;
    break;
  case OPT_Budget:
    return parseSeconds(arg, options.budget);
  case OPT_Timeout:
    return parseSeconds(arg, options.timeout);
  case OPT_Candidates:
    return parseCount(arg, 1, options.candidates);
  case OPT_Sample:
    return parseCount(arg, 0, options.sampleSeed.emplace());
  }
  return Error::success();
}

static Error checkCompileOptions(Options &options) {
  if (!options.emit && options.output.empty())
    return makeError("compile needs -o FILE or --emit STAGE");
  if (options.emit && options.compile.targets.size() > 1)
    return makeError("--emit writes the text for one target, not several");
  if (options.output.empty())
    options.output = "-";
  return Error::success();
}

static Error checkRunOptions(const Options &options, const ArgList &args) {
  if (options.tolerance && !options.check)
    return makeError("--tolerance needs --check");
  if (options.device == DeviceChoice::Reference)
    if (const Arg *arg = args.getLastArg(OPT_Check, OPT_Stats))
      return makeError("{0} needs a device that runs kernels, not --device "
                       "reference",
                       arg->getSpelling());
  if (sys::path::extension(options.source) == ".tfx")
    if (const Arg *arg = args.getLastArg(
            OPT_Target, OPT_Precision, OPT_Schedule, OPT_NoFusion,
            OPT_OutputAlias, OPT_Capacity, OPT_Tuning, OPT_Grad,
            OPT_NoRecompute, OPT_MemoryBudget))
      return makeError("{0} applies to a model, and {1} is already compiled",
                       arg->getSpelling(), options.source);
  return Error::success();
}

/// For the commands that look at one model's kernels on one card.
static Error checkStudyOptions(const Options &options, StringRef command) {
  if (sys::path::extension(options.source) == ".tfx")
    return makeError("{0} needs the model: {1} holds kernels, not the graph",
                     command, options.source);
  if (options.compile.targets.size() > 1)
    return makeError("{0} takes one target, not several", command);
  if (options.device == DeviceChoice::Reference)
    return makeError("{0} needs a device that runs kernels, not --device "
                     "reference",
                     command);
  if (!options.card.empty() && options.device != DeviceChoice::Auto &&
      (options.card == "live") != (options.device == DeviceChoice::Cuda))
    return makeError("--card and --device disagree: a named card is simulated, "
                     "and the live one is not");
  if (options.json && options.htmlFile == "-")
    return makeError("--json and --html - both want standard output");
  if (options.command == Command::Tune && !options.compile.schedule.empty())
    return makeError("tune chooses schedules, so --schedule cannot force one");
  return Error::success();
}

static Expected<Options> parseCommand(const CommandInfo &info,
                                      ArrayRef<const char *> arguments) {
  OptionTable table;
  Visibility visibility(info.visibility);
  unsigned missingIndex = 0, missingCount = 0;
  InputArgList args =
      table.ParseArgs(arguments, missingIndex, missingCount, visibility);
  if (args.hasArg(OPT_Help)) {
    table.printHelp(outs(), info.usage, info.summary, /*ShowHidden=*/false,
                    /*ShowAllAliases=*/false, visibility);
    return Options();
  }
  if (missingCount)
    return makeError("{0} needs a value", args.getArgString(missingIndex));

  Options options;
  options.command = info.command;
  for (const Arg *arg : args) {
    if (arg->getOption().matches(OPT_UNKNOWN)) {
      std::string spelling = arg->getAsString(args), nearest;
      if (table.findNearest(spelling, nearest, visibility) <= 2)
        return makeError("{0} has no option {1}; did you mean {2}?", info.name,
                         spelling, nearest);
      return makeError("{0} has no option {1}; see tilefuse {0} --help",
                       info.name, spelling);
    }
    if (Error error = applyOption(*arg, options))
      return error;
  }
  if (!args.hasArg(OPT_NoCache))
    if (Error error = CacheSettings::fromEnvironment().moveInto(options.cache))
      return error;
  if (options.source.empty())
    return makeError("no model given; usage: {0}", info.usage);
  if (args.hasArg(OPT_Wrt) && !args.hasArg(OPT_Grad))
    return makeError("--wrt needs --grad");
  if (Error error = info.command == Command::Compile
                        ? checkCompileOptions(options)
                    : info.command == Command::Run
                        ? checkRunOptions(options, args)
                        : checkStudyOptions(options, info.name))
    return error;
  return options;
}

Expected<Options> tool::parseOptions(ArrayRef<const char *> arguments) {
  if (arguments.empty())
    return makeError("no command given; see tilefuse --help");
  StringRef first = arguments.front();
  for (const CommandInfo &info : commands)
    if (first == info.name)
      return parseCommand(info, arguments.drop_front());
  if (first == "--help" || first == "-h")
    printOverview();
  else if (first == "--list-ops")
    outs() << describeOnnxOps();
  else if (first == "--version")
    outs() << "tilefuse " << tilefuse_version() << "\n";
  else
    return makeError("unknown command '{0}'; see tilefuse --help", first);
  return Options();
}
