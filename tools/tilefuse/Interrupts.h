//===- Interrupts.h - Steps that an interrupt must not split ----*- C++ -*-===//

#ifndef TILEFUSE_TOOL_INTERRUPTS_H
#define TILEFUSE_TOOL_INTERRUPTS_H

#include <array>
#include <csignal>

namespace tilefuse::tool {

/// While one lives, SIGHUP, SIGINT and SIGTERM wait. Its end delivers them.
class DeferredInterrupts {
public:
  DeferredInterrupts();
  DeferredInterrupts(const DeferredInterrupts &) = delete;
  DeferredInterrupts &operator=(const DeferredInterrupts &) = delete;
  ~DeferredInterrupts();

private:
  static constexpr std::array signals = {SIGHUP, SIGINT, SIGTERM};
  std::array<struct sigaction, signals.size()> earlier{};
};

/// Makes a write past the limit on a file's size fail, as one to a full disk
/// does, and not end the process. It covers this thread and its later ones.
void blockFileSizeSignal();

} // namespace tilefuse::tool

#endif // TILEFUSE_TOOL_INTERRUPTS_H
