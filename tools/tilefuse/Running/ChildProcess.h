//===- ChildProcess.h - Work that may crash or hang -------------*- C++ -*-===//

#ifndef TILEFUSE_TOOL_RUNNING_CHILDPROCESS_H
#define TILEFUSE_TOOL_RUNNING_CHILDPROCESS_H

#include "llvm/Support/JSON.h"

#include <chrono>
#include <sys/types.h>

namespace tilefuse::tool {

using Clock = std::chrono::steady_clock;

/// A fork of this process that sends messages back. Neither threads nor a CUDA
/// driver survive a fork, so the child may use none that the parent started.
class ChildProcess {
public:
  using Send = llvm::function_ref<void(const llvm::json::Value &)>;

  /// A failure to start shows as a child that ended.
  explicit ChildProcess(llvm::function_ref<void(Send)> work);
  ChildProcess(const ChildProcess &) = delete;
  ChildProcess &operator=(const ChildProcess &) = delete;
  ~ChildProcess() { stop(); }

  /// Gives nothing at the deadline, and an error if the child has ended.
  llvm::Expected<std::optional<llvm::json::Value>>
  receive(Clock::time_point deadline);

private:
  /// Kills the child if it still runs, and returns how it ended.
  std::string stop();

  pid_t id = -1;
  int pipeEnd = -1;
  std::string received, ending;
};

} // namespace tilefuse::tool

#endif // TILEFUSE_TOOL_RUNNING_CHILDPROCESS_H
