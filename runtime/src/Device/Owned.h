//===- Owned.h - Handles that are given back to the driver ------*- C++ -*-===//

#ifndef TILEFUSE_RUNTIME_DEVICE_OWNED_H
#define TILEFUSE_RUNTIME_DEVICE_OWNED_H

#include "Device/Driver.h"

#include <utility>

namespace tilefuse::runtime {

struct NonCopyable {
  NonCopyable() = default;
  NonCopyable(const NonCopyable &) = delete;
  NonCopyable &operator=(const NonCopyable &) = delete;
};

/// Owns a handle, or nothing. Its context must be current when it is made and
/// when it is destroyed.
template <typename Handle, auto Destroy>
class Owned {
public:
  Owned() = default;
  Owned(Driver &driver, Handle handle) : driver(&driver), handle(handle) {}
  Owned(Owned &&other) noexcept
      : driver(other.driver), handle(std::exchange(other.handle, {})) {}
  Owned &operator=(Owned other) noexcept {
    std::swap(driver, other.driver);
    std::swap(handle, other.handle);
    return *this;
  }
  ~Owned() {
    if (handle)
      driver->checkCleanup((driver->*Destroy)(handle),
                           "free one of the device's resources");
  }

  Handle get() const { return handle; }

private:
  Driver *driver = nullptr;
  Handle handle = {};
};

using DeviceMemory = Owned<CUdeviceptr, &Driver::cuMemFree>;
using PinnedMemory = Owned<void *, &Driver::cuMemFreeHost>;
using OwnedModule = Owned<CUmodule, &Driver::cuModuleUnload>;
using OwnedStream = Owned<CUstream, &Driver::cuStreamDestroy>;
using OwnedEvent = Owned<CUevent, &Driver::cuEventDestroy>;
using OwnedGraph = Owned<CUgraph, &Driver::cuGraphDestroy>;
using OwnedGraphExec = Owned<CUgraphExec, &Driver::cuGraphExecDestroy>;

/// Both kinds of memory are null for 0 bytes.
inline DeviceMemory allocateDeviceMemory(Driver &driver, size_t size) {
  CUdeviceptr address = 0;
  if (size)
    driver.check(driver.cuMemAlloc(&address, size), "allocate ", size,
                 " bytes on the device");
  return {driver, address};
}

inline PinnedMemory allocatePinnedMemory(Driver &driver, size_t size) {
  void *pointer = nullptr;
  if (size)
    driver.check(driver.cuMemHostAlloc(&pointer, size, 0), "allocate ", size,
                 " bytes of pinned memory");
  return {driver, pointer};
}

/// The stream is not ordered with the default stream.
inline OwnedStream createStream(Driver &driver) {
  CUstream stream = nullptr;
  driver.check(driver.cuStreamCreate(&stream, streamNonBlocking),
               "create a stream");
  return {driver, stream};
}

inline OwnedEvent createEvent(Driver &driver, unsigned flags) {
  CUevent event = nullptr;
  driver.check(driver.cuEventCreate(&event, flags), "create an event");
  return {driver, event};
}

inline CUdeviceptr asDeviceAddress(const void *pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

} // namespace tilefuse::runtime

#endif // TILEFUSE_RUNTIME_DEVICE_OWNED_H
