// Allocation of device and pinned memory.

#include "driver/Driver.h"

#include <algorithm>

namespace tilefuse::sim {

static uint64_t freeDeviceBytes(const Driver &driver) {
  uint64_t total = driver.device->memoryBytes;
  return total - std::min(total, driver.memory.deviceBytesInUse());
}

static void checkCanAllocate(Driver &driver, size_t bytes) {
  checkSafeDuringCapture(driver, "allocating memory");
  if (bytes == 0)
    fail(Status::InvalidValue, "cannot allocate 0 bytes");
}

/// Pending work may still use the allocation, so it runs first.
static void release(Driver &driver,
                    std::map<DevicePointer, OwnedRegion> &allocations,
                    DevicePointer address) {
  if (address == 0)
    return;
  checkSafeDuringCapture(driver, "freeing memory");
  if (!allocations.contains(address))
    fail(Status::InvalidValue, Hex{address},
         " is not the start of an allocation of this kind");
  driver.finish(driver.work.everything());
  allocations.erase(address);
}

Status cuMemAlloc_v2(DevicePointer *address, size_t bytes) {
  return withContext([&](Driver &driver, Context &context) {
    required(address);
    checkCanAllocate(driver, bytes);
    if (bytes > freeDeviceBytes(driver))
      fail(Status::OutOfMemory, "cannot allocate ", bytes,
           " bytes: ", freeDeviceBytes(driver), " are free");
    Region region = driver.memory.allocate(bytes);
    context.deviceAllocations.try_emplace(region.address, driver.memory,
                                          region);
    *address = region.address;
  });
}

Status cuMemFree_v2(DevicePointer address) {
  return withContext([&](Driver &driver, Context &context) {
    release(driver, context.deviceAllocations, address);
  });
}

Status cuMemGetInfo_v2(size_t *freeBytes, size_t *totalBytes) {
  return withContext([&](Driver &driver, Context &) {
    required(freeBytes) = freeDeviceBytes(driver);
    required(totalBytes) = driver.device->memoryBytes;
  });
}

Status cuMemGetAddressRange_v2(DevicePointer *base, size_t *bytes,
                               DevicePointer address) {
  return withContext([&](Driver &driver, Context &) {
    const Region *region = driver.memory.find(address, 1);
    if (!region)
      fail(Status::NotFound, Hex{address}, " is in no allocation");
    if (base)
      *base = region->address;
    if (bytes)
      *bytes = region->size;
  });
}

Status cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags) {
  return withContext([&](Driver &driver, Context &context) {
    required(pointer);
    checkCanAllocate(driver, bytes);
    if (flags > 7)
      fail(Status::InvalidValue, "invalid flags for cuMemHostAlloc");
    Region region = driver.memory.allocatePinned(bytes);
    context.pinnedAllocations.try_emplace(region.address, driver.memory,
                                          region);
    *pointer = region.host;
  });
}

Status cuMemAllocHost_v2(void **pointer, size_t bytes) {
  return cuMemHostAlloc(pointer, bytes, 0);
}

Status cuMemHostGetDevicePointer_v2(DevicePointer *address, void *pointer,
                                    unsigned flags) {
  return withContext([&](Driver &driver, Context &) {
    auto pinned = reinterpret_cast<uint64_t>(pointer);
    if (flags != 0 || pinned >= firstDeviceAddress ||
        !driver.memory.find(pinned, 1))
      fail(Status::InvalidValue, "expected pinned memory and no flags");
    required(address) = pinned;
  });
}

Status cuMemFreeHost(void *pointer) {
  return withContext([&](Driver &driver, Context &context) {
    release(driver, context.pinnedAllocations,
            reinterpret_cast<uint64_t>(pointer));
  });
}

} // namespace tilefuse::sim
