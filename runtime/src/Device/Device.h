//===- Device.h - Finds a device and describes it ---------------*- C++ -*-===//

#ifndef TILEFUSE_RUNTIME_DEVICE_DEVICE_H
#define TILEFUSE_RUNTIME_DEVICE_DEVICE_H

#include "Device/Driver.h"

namespace tilefuse::runtime {

struct Device {
  /// Resolves TILEFUSE_DEVICE_AUTO, and fails if there is no such device.
  static Device find(tilefuse_device_kind kind, int ordinal);

  /// The device that `context`, which is not null, is on.
  static Device findOwner(tilefuse_device_kind kind, CUcontext context);

  tilefuse_device_info getInfo() const;

  Driver &driver;
  CUdevice handle;
  int ordinal;
};

/// Returns 10 * major + minor, as a program states it.
inline uint32_t getComputeCapability(const tilefuse_device_info &info) {
  return 10 * info.compute_capability_major + info.compute_capability_minor;
}

} // namespace tilefuse::runtime

#endif // TILEFUSE_RUNTIME_DEVICE_DEVICE_H
