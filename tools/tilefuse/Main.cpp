//===- Main.cpp - The tilefuse tool ---------------------------------------===//

#include "Commands/Commands.h"
#include "Interrupts.h"
#include "Messages.h"
#include "SourceGuard.h"
#include "llvm/Support/Signals.h"

#include <new>

using namespace llvm;
using namespace tilefuse::tool;

static constexpr int failureExitCode = 1;
static constexpr int usageExitCode = 2;

/// Ends the process with one message, and without allocating.
[[noreturn]] static void stop(const char *kind, const char *reason) {
  errs() << "tilefuse: error: " << kind << reason << "\n";
  // This removes the temporary files.
  sys::RunInterruptHandlers();
  std::_Exit(failureExitCode);
}

static void installFailureHandlers() {
  std::set_new_handler([] { stop("out of memory", ""); });
  install_bad_alloc_error_handler(
      [](void *, const char *, bool) { stop("out of memory", ""); });
  install_fatal_error_handler([](void *, const char *reason, bool) {
    stop("internal error: ", reason);
  });
}

static Error dispatch(const Options &options) {
  if (Error error = checkSourceIsKept(options))
    return error;
  switch (options.command) {
  case Command::Compile:
    return compileCommand(options);
  case Command::Run:
    return runCommand(options);
  case Command::Explain:
    return explainCommand(options);
  case Command::Bench:
    return benchCommand(options);
  case Command::Tune:
    return tuneCommand(options);
  case Command::None:
    break;
  }
  return Error::success();
}

static Error flushStandardOutput() {
  outs().flush();
  std::error_code code = outs().error();
  outs().clear_error();
  if (code)
    return makeError("cannot write standard output: {0}", code.message());
  return Error::success();
}

int main(int argc, const char **argv) {
  installFailureHandlers();
  blockFileSizeSignal();
  Expected<Options> options = parseOptions(ArrayRef(argv, argc).drop_front());
  if (!options) {
    printError(toString(options.takeError()));
    return usageExitCode;
  }
  Error outcome = dispatch(*options);
  if (Error error = joinErrors(std::move(outcome), flushStandardOutput())) {
    printError(toString(std::move(error)));
    return failureExitCode;
  }
  return 0;
}
