//===- Context.cpp - A context and what stays in it -----------------------===//

#include "Device/Context.h"

#include <vector>

using namespace tilefuse::runtime;

Context::Context(const Device &device, CUcontext borrowed)
    : device(device), handle(borrowed), isPrimary(!borrowed) {
  Driver &driver = getDriver();
  if (isPrimary)
    driver.check(driver.cuDevicePrimaryCtxRetain(&handle, device.handle),
                 "make a context on the device");
}

Context::~Context() {
  {
    Scope scope(*this, Purpose::Destroy);
    allocations.clear();
    module = {};
  }
  Driver &driver = getDriver();
  if (isPrimary)
    driver.checkCleanup(driver.cuDevicePrimaryCtxRelease(device.handle),
                        "release the device's context");
}

Context::Scope::Scope(const Context &context, Purpose purpose)
    : driver(context.getDriver()) {
  auto succeeds = [&](CUresult result) {
    const char *action = "enter the device's context";
    if (result == CUresult::Success)
      return true;
    if (purpose != Purpose::Destroy) {
      leave();
      driver.check(result, action);
    }
    driver.checkCleanup(result, action);
    return false;
  };
  if (purpose != Purpose::Destroy)
    driver.checkAlive();
  CUcontext current = nullptr;
  if (!succeeds(driver.cuCtxGetCurrent(&current)) ||
      current != context.handle) {
    // Nothing can be freed outside its context, so a destructor tries twice.
    for (int tries = 0; tries < 2 && !isPushed; ++tries)
      isPushed = succeeds(driver.cuCtxPushCurrent(context.handle));
  }
  if (purpose != Purpose::Queue)
    isRelaxed = succeeds(driver.cuThreadExchangeStreamCaptureMode(&otherMode));
}

void Context::Scope::leave() noexcept {
  if (isRelaxed)
    driver.checkCleanup(driver.cuThreadExchangeStreamCaptureMode(&otherMode),
                        "restore the thread's capture mode");
  CUcontext popped = nullptr;
  if (isPushed)
    driver.checkCleanup(driver.cuCtxPopCurrent(&popped), "leave the context");
}

CUmodule Context::loadPtx(const std::string &ptx, const std::string &target) {
  std::vector<char> log(4096);
  JitOption options[] = {JitOption::ErrorLogBuffer,
                         JitOption::ErrorLogBufferSizeBytes};
  void *values[] = {log.data(), reinterpret_cast<void *>(log.size() - 1)};
  Driver &driver = getDriver();
  CUmodule loaded = nullptr;
  try {
    driver.check(driver.cuModuleLoadDataEx(&loaded, ptx.c_str(),
                                           std::size(options), options, values),
                 "load the ", target, " kernels");
  } catch (const Error &error) {
    std::string_view details = log.data();
    details = details.substr(0, details.find_last_not_of('\n') + 1);
    // The simulator's log is in the message already.
    if (std::string_view(error.what()).find(details) != std::string_view::npos)
      throw;
    fail(error.getStatus(), error.what(), ": ", details);
  }
  module = {driver, loaded};
  return loaded;
}

CUdeviceptr Context::allocate(size_t size) const {
  DeviceMemory memory = allocateDeviceMemory(getDriver(), size);
  CUdeviceptr address = memory.get();
  std::scoped_lock lock(allocationsMutex);
  if (address)
    allocations.emplace(address, std::move(memory));
  return address;
}

void Context::free(CUdeviceptr address) const {
  std::unique_lock lock(allocationsMutex);
  auto memory = allocations.extract(address);
  // Freeing may wait for the device.
  lock.unlock();
  if (address && !memory)
    fail(TILEFUSE_INVALID_ARGUMENT,
         "this module did not allocate that address, or has freed it already");
}
