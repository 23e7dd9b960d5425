//===- Interrupts.cpp - Steps that an interrupt must not split ------------===//

#include "Interrupts.h"

#include <atomic>

using namespace tilefuse::tool;

static std::atomic<int> pendingSignal = 0;

// A mask would not do: another thread would take the signal. Without
// SA_RESTART, a wait for a lock still ends.
DeferredInterrupts::DeferredInterrupts() {
  struct sigaction note{};
  note.sa_handler = [](int signal) { pendingSignal = signal; };
  for (size_t index = 0; index < signals.size(); ++index)
    sigaction(signals[index], &note, &earlier[index]);
}

DeferredInterrupts::~DeferredInterrupts() {
  for (size_t index = 0; index < signals.size(); ++index)
    sigaction(signals[index], &earlier[index], nullptr);
  if (int signal = pendingSignal.exchange(0))
    std::raise(signal);
}

// Ignoring it would not do: LLVM installs a handler with its first temporary.
void tilefuse::tool::blockFileSizeSignal() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}
