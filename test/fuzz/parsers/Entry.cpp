//===- Entry.cpp - libFuzzer's way into a target --------------------------===//

#include "Target.h"

#include <cstdio>

namespace {
/// A fuzzer whose inputs all fail the first check would pass for nothing.
struct Tally {
  ~Tally() { print(); }
  void print() const {
    std::fprintf(stderr, "accepted %zu of %zu inputs\n", accepted, inputs);
  }
  size_t accepted = 0, inputs = 0;
};
} // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static Tally tally;
  tally.accepted +=
      tilefuse::fuzz::parse({reinterpret_cast<const char *>(data), size});
  // When it is told to stop, libFuzzer runs no destructor.
  if (++tally.inputs % 1000 == 0)
    tally.print();
  return 0;
}
