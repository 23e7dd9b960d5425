//===- Device.cpp - Finds a device and describes it -----------------------===//

#include "Device/Device.h"

using namespace tilefuse::runtime;

static constexpr uint32_t oldestComputeCapability = 80;

static int countDevices(Driver &driver) {
  int count = 0;
  driver.check(driver.cuDeviceGetCount(&count), "count the GPUs");
  return count;
}

static bool hasGpu() {
  try {
    return countDevices(Driver::get(TILEFUSE_DEVICE_CUDA)) > 0;
  } catch (const Error &error) {
    if (error.getStatus() != TILEFUSE_UNAVAILABLE)
      throw;
    return false;
  }
}

Device Device::find(tilefuse_device_kind kind, int ordinal) {
  if (kind == TILEFUSE_DEVICE_AUTO) {
    if (hasGpu()) {
      Device gpu = find(TILEFUSE_DEVICE_CUDA, ordinal);
      if (getComputeCapability(gpu.getInfo()) >= oldestComputeCapability)
        return gpu;
    }
    return find(TILEFUSE_DEVICE_SIM, ordinal);
  }
  if (kind != TILEFUSE_DEVICE_CUDA && kind != TILEFUSE_DEVICE_SIM)
    fail(TILEFUSE_INVALID_ARGUMENT, "unknown device kind ",
         static_cast<int>(kind));

  Driver &driver = Driver::get(kind);
  driver.checkAlive();
  if (int count = countDevices(driver); ordinal < 0 || ordinal >= count)
    fail(TILEFUSE_UNAVAILABLE, "there is no device ", ordinal,
         ": the driver finds ", count);
  CUdevice handle = 0;
  driver.check(driver.cuDeviceGet(&handle, ordinal), "open device ", ordinal);
  return {driver, handle, ordinal};
}

Device Device::findOwner(tilefuse_device_kind kind, CUcontext context) {
  // A context belongs to one driver, however old its GPU is.
  if (kind == TILEFUSE_DEVICE_AUTO)
    kind = hasGpu() ? TILEFUSE_DEVICE_CUDA : TILEFUSE_DEVICE_SIM;
  Driver &driver = find(kind, 0).driver;
  driver.check(driver.cuCtxPushCurrent(context), "enter the caller's context");
  CUdevice owner = 0;
  CUresult result = driver.cuCtxGetDevice(&owner);
  driver.checkCleanup(driver.cuCtxPopCurrent(&context), "leave the context");
  driver.check(result, "find the device of the caller's context");
  for (int ordinal = 0;; ++ordinal)
    if (Device device = find(kind, ordinal); device.handle == owner)
      return device;
}

tilefuse_device_info Device::getInfo() const {
  auto getAttribute = [&](DeviceAttribute attribute) {
    int value = 0;
    driver.check(driver.cuDeviceGetAttribute(&value, attribute, handle),
                 "read the device's properties");
    return value;
  };
  tilefuse_device_info info;
  tilefuse_device_info_init(&info);
  info.kind = driver.getKind();
  info.compute_capability_major =
      getAttribute(DeviceAttribute::ComputeCapabilityMajor);
  info.compute_capability_minor =
      getAttribute(DeviceAttribute::ComputeCapabilityMinor);
  info.driver_version = driver.getVersion();
  info.max_shared_bytes_per_block =
      getAttribute(DeviceAttribute::MaxSharedMemoryPerBlockOptin);
  driver.check(driver.cuDeviceGetName(info.name, sizeof(info.name) - 1, handle),
               "read the device's name");
  info.ordinal = ordinal;
  info.multiprocessors = getAttribute(DeviceAttribute::MultiprocessorCount);
  info.threads_per_multiprocessor =
      getAttribute(DeviceAttribute::MaxThreadsPerMultiprocessor);
  info.clock_khz = getAttribute(DeviceAttribute::ClockRate);
  info.memory_clock_khz = getAttribute(DeviceAttribute::MemoryClockRate);
  info.memory_bus_bits = getAttribute(DeviceAttribute::GlobalMemoryBusWidth);
  info.l2_bytes = getAttribute(DeviceAttribute::L2CacheSize);
  info.shared_bytes_per_multiprocessor =
      getAttribute(DeviceAttribute::MaxSharedMemoryPerMultiprocessor);
  size_t memoryBytes = 0;
  driver.check(driver.cuDeviceTotalMem(&memoryBytes, handle),
               "read the size of the device's memory");
  info.memory_bytes = memoryBytes;
  return info;
}
