//===- Driver.h - The NVIDIA driver or the simulator, loaded ----*- C++ -*-===//

#ifndef TILEFUSE_RUNTIME_DEVICE_DRIVER_H
#define TILEFUSE_RUNTIME_DEVICE_DRIVER_H

#include "Device/DriverApi.h"
#include "Error.h"
#include "tilefuse-sim.h"

#include <atomic>
#include <string>

namespace tilefuse::runtime {

/// An initialised driver library. It stays loaded until the process ends.
class Driver : public DriverApi {
public:
  /// `kind` is TILEFUSE_DEVICE_CUDA or TILEFUSE_DEVICE_SIM.
  static Driver &get(tilefuse_device_kind kind);

  tilefuse_device_kind getKind() const { return kind; }
  int getVersion() const { return version; }

  /// Fails unless `result` is success. `action` completes "cannot ...".
  template <typename... Parts>
  void check(CUresult result, const Parts &...action) {
    if (result != CUresult::Success)
      report(result, concat(action...));
  }

  /// As `check`, for a destructor. The thread's first such failure is kept
  /// until the API call ends, in one of the two functions below.
  void checkCleanup(CUresult result, const char *action) noexcept;
  static void reportCleanupFailure();
  static void forgetCleanupFailure() noexcept;

  /// Fails if a kernel has faulted, after which the driver only repeats itself.
  void checkAlive() const;

  /// The simulator's own functions. They are null on a real driver.
  decltype(&tilefuse_sim_last_launch_counters) simGetCounters = nullptr;
  decltype(&tilefuse_sim_last_error) simGetError = nullptr;
  decltype(&tilefuse_sim_set_arch) simSetArch = nullptr;

private:
  explicit Driver(tilefuse_device_kind kind);

  void resolveFunctions(void *library, const std::string &path);
  std::string describe(CUresult result) const;
  [[noreturn]] void report(CUresult result, const std::string &action);

  tilefuse_device_kind kind;
  int version = 0;
  std::atomic<CUresult> fault = CUresult::Success;
};

} // namespace tilefuse::runtime

#endif // TILEFUSE_RUNTIME_DEVICE_DRIVER_H
