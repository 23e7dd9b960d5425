//===- NullDriver.cpp - A libcuda.so.1 that does nothing ------------------===//
//
// It shows the runtime's own cost. It also takes no lock, where the simulator's
// would order the threads and so hide the runtime's races.
//
//===----------------------------------------------------------------------===//

#include "Device/DriverApi.h"

#include <atomic>
#include <cstdlib>
#include <string_view>
#include <thread>

using namespace tilefuse::runtime;

static constexpr CUresult success = CUresult::Success;

/// Nothing is stored at the address.
static CUdeviceptr reserve(size_t size) {
  constexpr size_t alignment = 256;
  static std::atomic<CUdeviceptr> next = 1 << 20;
  return next.fetch_add(size + -size % alignment, std::memory_order_relaxed);
}

template <typename Handle, typename... Rest>
static CUresult makeHandle(Handle *handle, Rest...) {
  *handle = reinterpret_cast<Handle>(reserve(1));
  return success;
}

/// Graphs are not thread-safe. Each use writes to this, so that
/// ThreadSanitizer sees two at once.
struct tilefuse::runtime::CUgraphExec_st {
  uint64_t uses = 0;
};

template <typename... Rest>
static CUresult useGraph(CUgraphExec graph, Rest...) {
  ++graph->uses;
#ifdef NULL_DRIVER_YIELDS
  // So that calls interleave even on one core.
  std::this_thread::yield();
#endif
  return success;
}

static void describeDevice(DriverApi &api) {
  api.cuDriverGetVersion = [](int *version) {
    *version = 13000;
    return success;
  };
  api.cuDeviceGetCount = [](int *count) {
    *count = 1;
    return success;
  };
  api.cuDeviceGetAttribute = [](int *value, DeviceAttribute name, CUdevice) {
    *value = name == DeviceAttribute::ComputeCapabilityMajor   ? 8
             : name == DeviceAttribute::ComputeCapabilityMinor ? 0
                                                               : 1024;
    return success;
  };
  api.cuFuncGetAttribute = [](int *value, FunctionAttribute, CUfunction) {
    *value = 1024;
    return success;
  };
}

static void makeResources(DriverApi &api) {
  api.cuDevicePrimaryCtxRetain = makeHandle;
  api.cuModuleLoadDataEx = makeHandle;
  api.cuModuleGetFunction = makeHandle;
  api.cuStreamCreate = makeHandle;
  api.cuEventCreate = makeHandle;
  api.cuGraphCreate = makeHandle;
  api.cuGraphAddKernelNode = makeHandle;
  api.cuMemAlloc = [](CUdeviceptr *address, size_t size) {
    *address = reserve(size);
    return success;
  };
  api.cuMemHostAlloc = [](void **pointer, size_t size, unsigned) {
    *pointer = std::calloc(size, 1);
    return *pointer ? success : CUresult::OutOfMemory;
  };
  api.cuMemFreeHost = [](void *pointer) {
    std::free(pointer);
    return success;
  };
  api.cuGraphInstantiateWithFlags = [](CUgraphExec *graph, auto...) {
    *graph = new CUgraphExec_st;
    return success;
  };
  api.cuGraphExecDestroy = [](CUgraphExec graph) {
    delete graph;
    return success;
  };
  api.cuGraphLaunch = useGraph;
  api.cuGraphExecKernelNodeSetParams = useGraph;
}

template <typename... Arguments>
static void *orNothing(CUresult (*function)(Arguments...)) {
  if (!function)
    function = [](Arguments...) { return success; };
  return reinterpret_cast<void *>(function);
}

extern "C" CUresult cuGetProcAddress_v2(const char *name, void **function, int,
                                        uint64_t, int *) {
  DriverApi api;
  describeDevice(api);
  makeResources(api);
#define TILEFUSE_FIND(own, ...)                                                \
  if (std::string_view(name) == #own)                                          \
    *function = orNothing(api.own);
  TILEFUSE_DRIVER_FUNCTIONS(TILEFUSE_FIND)
  TILEFUSE_CUDA12_DRIVER_FUNCTIONS(TILEFUSE_FIND)
#undef TILEFUSE_FIND
  return success;
}
