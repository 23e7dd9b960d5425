//===- FakeDriver.cpp - A libcuda.so.1 that tests can steer ---------------===//

#include "FakeDriver.h"

#include "Device/DriverApi.h"

#include <dlfcn.h>
#include <mutex>

using namespace tilefuse::runtime;
using tilefuse::test::DriverCall;

extern "C" {
tilefuse::test::FakeDriver fakeDriver;
}

static auto &settings = fakeDriver.settings;
static constexpr CUresult success = CUresult::Success;
static std::mutex mutex;
/// The simulator's functions, and those that stand in for some of them.
static DriverApi simulator, steered;

template <typename... Arguments>
static CUresult forward(const char *symbol, Arguments... arguments) {
  static void *library = dlopen(SIMULATOR_PATH, RTLD_NOW | RTLD_LOCAL);
  return reinterpret_cast<CUresult (*)(Arguments...)>(dlsym(library, symbol))(
      arguments...);
}

static void steerLoading() {
  steered.cuInit = [](unsigned flags) {
    return settings.initResult ? CUresult{settings.initResult}
                               : simulator.cuInit(flags);
  };
  steered.cuDriverGetVersion = [](int *version) {
    *version = settings.version;
    return success;
  };
  steered.cuFuncGetAttribute = [](int *value, FunctionAttribute attribute,
                                  CUfunction function) {
    CUresult result = simulator.cuFuncGetAttribute(value, attribute, function);
    if (attribute == FunctionAttribute::MaxThreadsPerBlock &&
        settings.maxThreads)
      *value = settings.maxThreads;
    return result;
  };
  steered.cuModuleLoadDataEx = [](auto... arguments) {
    return settings.loadResult ? CUresult{settings.loadResult}
                               : simulator.cuModuleLoadDataEx(arguments...);
  };
}

/// The second GPU's handle is not its ordinal, as nothing promises that.
static constexpr CUdevice secondGpu = 7;
static auto &secondContext = fakeDriver.secondContext;
static int secondContextRetains;

static void steerDevices() {
  steered.cuDeviceGetCount = [](int *count) {
    *count = settings.hasSecondGpu ? 2 : 1;
    return success;
  };
  steered.cuDeviceGet = [](CUdevice *device, int ordinal) {
    *device = ordinal ? secondGpu : 0;
    return success;
  };
  steered.cuDeviceGetName = [](char *name, int size, CUdevice) {
    return simulator.cuDeviceGetName(name, size, 0);
  };
  steered.cuDeviceTotalMem = [](size_t *bytes, CUdevice) {
    return simulator.cuDeviceTotalMem(bytes, 0);
  };
  steered.cuDeviceGetAttribute = [](int *value, DeviceAttribute attribute,
                                    CUdevice device) {
    CUresult result = simulator.cuDeviceGetAttribute(value, attribute, 0);
    if (attribute == DeviceAttribute::ComputeCapabilityMajor &&
        settings.capabilityMajor)
      *value = settings.capabilityMajor;
    if (attribute == DeviceAttribute::L2CacheSize && settings.l2Bytes)
      *value = settings.l2Bytes;
    if (attribute == DeviceAttribute::ComputeCapabilityMinor &&
        settings.hasSecondGpu && device != secondGpu)
      *value = 0;
    return result;
  };
  steered.cuDevicePrimaryCtxRetain = [](CUcontext *context, CUdevice device) {
    if (device != secondGpu)
      return simulator.cuDevicePrimaryCtxRetain(context, device);
    if (secondContextRetains++ == 0) {
      forward("cuCtxCreate_v2", &secondContext, 0u, 0);
      simulator.cuCtxPopCurrent(context);
    }
    *context = static_cast<CUcontext>(secondContext);
    return success;
  };
  steered.cuDevicePrimaryCtxRelease = [](CUdevice device) {
    if (device != secondGpu)
      return simulator.cuDevicePrimaryCtxRelease(device);
    return --secondContextRetains ? success
                                  : forward("cuCtxDestroy_v2", secondContext);
  };
  steered.cuCtxGetDevice = [](CUdevice *device) {
    CUcontext current = nullptr;
    simulator.cuCtxGetCurrent(&current);
    *device = current == secondContext ? secondGpu : 0;
    return success;
  };
}

static void countIfPageable(const void *host) {
  CUdeviceptr address = 0;
  if (forward("cuMemHostGetDevicePointer_v2", &address, host, 0u) != success)
    ++fakeDriver.pageableCopies;
}

static void watchCopies() {
  steered.cuMemcpyHtoDAsync = [](CUdeviceptr to, const void *from,
                                 auto... rest) {
    countIfPageable(from);
    return simulator.cuMemcpyHtoDAsync(to, from, rest...);
  };
  steered.cuMemcpyDtoHAsync = [](void *to, auto... rest) {
    countIfPageable(to);
    return simulator.cuMemcpyDtoHAsync(to, rest...);
  };
}

static float now;
static std::map<CUevent, float> eventTimes;

static CUresult tick(CUresult launchResult) {
  if (fakeDriver.getLaunchMilliseconds)
    now += fakeDriver.getLaunchMilliseconds();
  return launchResult;
}

static void steerClock() {
  steered.cuLaunchKernel = [](auto... arguments) {
    return tick(simulator.cuLaunchKernel(arguments...));
  };
  steered.cuGraphLaunch = [](auto... arguments) {
    return tick(simulator.cuGraphLaunch(arguments...));
  };
  steered.cuEventRecord = [](CUevent event, CUstream stream) {
    eventTimes[event] = now;
    return simulator.cuEventRecord(event, stream);
  };
  steered.cuEventElapsedTime = [](float *time, CUevent start, CUevent end) {
    CUresult result = simulator.cuEventElapsedTime(time, start, end);
    *time = eventTimes[end] - eventTimes[start];
    return result;
  };
}

/// The function that makes each resource, by the one that gives it back.
static const std::map<std::string, std::string> makers = {
    {"cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxRetain"},
    {"cuCtxPopCurrent", "cuCtxPushCurrent"},
    {"cuModuleUnload", "cuModuleLoadDataEx"},
    {"cuMemFree", "cuMemAlloc"},
    {"cuMemFreeHost", "cuMemHostAlloc"},
    {"cuStreamDestroy", "cuStreamCreate"},
    {"cuEventDestroy", "cuEventCreate"},
    {"cuGraphDestroy", "cuGraphCreate"},
    {"cuGraphExecDestroy", "cuGraphInstantiateWithFlags"}};

static CUresult intercept(const DriverCall &call, bool restoresCaptureMode,
                          const std::function<CUresult()> &perform) {
  std::scoped_lock lock(mutex);
  if (call.name.starts_with("cuGetError"))
    return perform();
  bool fails = fakeDriver.calls.size() == fakeDriver.failAt;
  fakeDriver.calls.push_back(call);
  if (fails && !makers.contains(call.name) && !restoresCaptureMode)
    return CUresult{fakeDriver.failure};
  CUresult result = perform();
  for (const auto &[destroyer, maker] : makers)
    if (result == success && (call.name == maker || call.name == destroyer))
      fakeDriver.held[maker] += call.name == maker ? 1 : -1;
  return fails ? CUresult{fakeDriver.failure} : result;
}

namespace {
template <auto Member, typename = decltype(Member)>
struct Interceptor;

template <auto Member, typename... Arguments>
struct Interceptor<Member, CUresult (*DriverApi::*)(Arguments...)> {
  static CUresult call(Arguments... arguments) {
    DriverCall record{name};
    bool restoresCaptureMode = false;
    auto note = [&]<typename T>(T argument) {
      if constexpr (std::is_same_v<T, CUstream>)
        record.stream = argument;
      else if constexpr (std::is_same_v<T, CUevent>)
        record.event = argument;
      else if constexpr (std::is_same_v<T, CaptureMode *>)
        restoresCaptureMode = *argument != CaptureMode::Relaxed;
    };
    (note(arguments), ...);
    return intercept(record, restoresCaptureMode, [&] {
      return (steered.*Member ? steered.*Member
                              : simulator.*Member)(arguments...);
    });
  }

  /// Takes the place of `function`, if that is the simulator's `wanted`.
  static void install(const char *own, std::string_view wanted,
                      void *&function) {
    if (wanted != own || !function)
      return;
    name = own;
    simulator.*Member = reinterpret_cast<CUresult (*)(Arguments...)>(function);
    function = reinterpret_cast<void *>(call);
  }

  static inline const char *name;
};
} // namespace

extern "C" CUresult cuGetProcAddress_v2(const char *name, void **function,
                                        int version, uint64_t flags,
                                        int *outcome) {
  constexpr CUresult invalidValue{1};
  if (settings.lookupResult)
    return CUresult{settings.lookupResult};
  if (version > settings.version)
    return invalidValue;
  steerLoading();
  steerDevices();
  steerClock();
  watchCopies();
  CUresult result =
      forward("cuGetProcAddress_v2", name, function, version, flags, outcome);
  if (std::string_view(name) == settings.missingFunction)
    *function = nullptr;
#define TILEFUSE_INSTALL(own, ...)                                             \
  Interceptor<&DriverApi::own>::install(#own, name, *function);
  TILEFUSE_DRIVER_FUNCTIONS(TILEFUSE_INSTALL)
  TILEFUSE_CUDA12_DRIVER_FUNCTIONS(TILEFUSE_INSTALL)
#undef TILEFUSE_INSTALL
  return result;
}
