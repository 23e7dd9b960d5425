// The entry points that the simulator adds to the Driver API.

#include "driver/Driver.h"

#include <algorithm>
#include <cstring>

#pragma GCC visibility push(default)
#include "tilefuse-sim.h"
#pragma GCC visibility pop

using namespace tilefuse::sim;

int tilefuse_sim_set_arch(const char *arch) {
  return static_cast<int>(withDriver([&](Driver &driver) {
    const Device &device = deviceFor(&required(arch), Status::InvalidValue);
    if (&device != driver.device && !driver.contexts.empty())
      fail(Status::IllegalState,
           "the modelled device cannot change while a context is alive");
    driver.device = &device;
  }));
}

const char *tilefuse_sim_last_error() {
  std::string &text = thisThread().lastErrorCopy;
  withDriver([&](Driver &driver) {
    text = driver.stickyFault ? driver.stickyFault->what() : driver.lastError;
  });
  return text.c_str();
}

int tilefuse_sim_last_launch_counters(tilefuse_sim_counters *out) {
  return static_cast<int>(withDriver([&](Driver &driver) {
    uint64_t size = required(out).struct_size;
    if (size < sizeof(out->struct_size))
      fail(Status::InvalidValue, "the counters' struct_size has not been set");
    const Counters &counters = finishLastLaunch(driver);
    tilefuse_sim_counters all{size,
                              counters.warpInstructions,
                              counters.tensorInstructions,
                              counters.globalBytesRead,
                              counters.globalBytesWritten,
                              counters.sharedBankConflicts};
    std::memcpy(out, &all, std::min<uint64_t>(size, sizeof(all)));
  }));
}

int tilefuse_sim_last_launch_lines(uint64_t capacity,
                                   tilefuse_sim_line_counters *outLines,
                                   uint64_t *outCount) {
  return static_cast<int>(withDriver([&](Driver &driver) {
    const std::vector<LineCounters> &lines = finishLastLaunch(driver).lines;
    required(outCount) = lines.size();
    for (const LineCounters &line :
         std::span(lines).first(std::min<uint64_t>(capacity, lines.size()))) {
      required(outLines) = {line.line, line.executions, line.globalSectors,
                            line.sharedBankConflicts, line.divergentBranches};
      ++outLines;
    }
  }));
}

const char *tilefuse_sim_last_launch_forms() {
  std::string &text = thisThread().lastFormsCopy;
  Status status = withDriver(
      [&](Driver &driver) { text = finishLastLaunch(driver).listForms(); });
  return status == Status::Success ? text.c_str() : nullptr;
}

int tilefuse_sim_set_seed(uint64_t seed) {
  return static_cast<int>(withDriver([&](Driver &driver) {
    driver.checkInitialized();
    driver.seed = seed;
  }));
}

int tilefuse_sim_set_checks(int enabled) {
  return static_cast<int>(withDriver([&](Driver &driver) {
    driver.checkInitialized();
    driver.checksEnabled = enabled != 0;
  }));
}
