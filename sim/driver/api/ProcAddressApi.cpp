// cuGetProcAddress: finds an entry point by its base name and a CUDA version.

#include "driver/Driver.h"

namespace tilefuse::sim {
namespace {

struct EntryPoint {
  std::string_view symbol;
  /// The CUDA version from which the base name means this symbol.
  int since;
  void *address;
  /// The variant for which stream 0 is the calling thread's own.
  void *perThreadAddress;

  std::string_view baseName() const {
    return symbol.substr(0, symbol.find('_'));
  }
};

enum Outcome : int { Found = 0, UnknownName = 1, VersionTooLow = 2 };

template <auto Entry>
struct PerThread;

template <typename... Args, Status (*Entry)(Args...)>
struct PerThread<Entry> {
  static Status call(Args... args) {
    thisThread().defaultStream = perThreadStream;
    Status status = Entry(args...);
    thisThread().defaultStream = legacyStream;
    return status;
  }
};

#define ENTRY_POINT(symbol, since)                                             \
  {#symbol, since, reinterpret_cast<void *>(symbol),                           \
   reinterpret_cast<void *>(PerThread<symbol>::call)}

/// The versions of one name are listed oldest first.
std::span<const EntryPoint> entryPoints() {
  static const auto table = std::to_array<EntryPoint>({
      ENTRY_POINT(cuInit, 2000),
      ENTRY_POINT(cuDriverGetVersion, 2020),
      ENTRY_POINT(cuGetErrorName, 6000),
      ENTRY_POINT(cuGetErrorString, 6000),
      ENTRY_POINT(cuGetProcAddress, 11030),
      ENTRY_POINT(cuGetProcAddress_v2, 12000),
      ENTRY_POINT(cuDeviceGetCount, 2000),
      ENTRY_POINT(cuDeviceGet, 2000),
      ENTRY_POINT(cuDeviceGetName, 2000),
      ENTRY_POINT(cuDeviceGetAttribute, 2000),
      ENTRY_POINT(cuDeviceTotalMem_v2, 3020),
      ENTRY_POINT(cuDevicePrimaryCtxRetain, 7000),
      ENTRY_POINT(cuDevicePrimaryCtxRelease_v2, 11000),
      ENTRY_POINT(cuDevicePrimaryCtxGetState, 7000),
      ENTRY_POINT(cuCtxCreate_v2, 3020),
      ENTRY_POINT(cuCtxCreate_v3, 11040),
      ENTRY_POINT(cuCtxCreate_v4, 12050),
      ENTRY_POINT(cuCtxDestroy_v2, 4000),
      ENTRY_POINT(cuCtxPushCurrent_v2, 4000),
      ENTRY_POINT(cuCtxPopCurrent_v2, 4000),
      ENTRY_POINT(cuCtxSetCurrent, 4000),
      ENTRY_POINT(cuCtxGetCurrent, 4000),
      ENTRY_POINT(cuCtxGetDevice, 2000),
      ENTRY_POINT(cuCtxGetDevice_v2, 13000),
      ENTRY_POINT(cuCtxSynchronize, 2000),
      ENTRY_POINT(cuCtxSynchronize_v2, 13000),
      ENTRY_POINT(cuMemAlloc_v2, 3020),
      ENTRY_POINT(cuMemFree_v2, 3020),
      ENTRY_POINT(cuMemGetInfo_v2, 3020),
      ENTRY_POINT(cuMemGetAddressRange_v2, 3020),
      ENTRY_POINT(cuMemAllocHost_v2, 3020),
      ENTRY_POINT(cuMemHostAlloc, 2020),
      ENTRY_POINT(cuMemHostGetDevicePointer_v2, 3020),
      ENTRY_POINT(cuMemFreeHost, 2000),
      ENTRY_POINT(cuMemcpy, 4000),
      ENTRY_POINT(cuMemcpyHtoD_v2, 3020),
      ENTRY_POINT(cuMemcpyDtoH_v2, 3020),
      ENTRY_POINT(cuMemcpyDtoD_v2, 3020),
      ENTRY_POINT(cuMemcpyAsync, 4000),
      ENTRY_POINT(cuMemcpyHtoDAsync_v2, 3020),
      ENTRY_POINT(cuMemcpyDtoHAsync_v2, 3020),
      ENTRY_POINT(cuMemcpyDtoDAsync_v2, 3020),
      ENTRY_POINT(cuMemcpy2DAsync_v2, 3020),
      ENTRY_POINT(cuMemsetD8_v2, 3020),
      ENTRY_POINT(cuMemsetD16_v2, 3020),
      ENTRY_POINT(cuMemsetD32_v2, 3020),
      ENTRY_POINT(cuMemsetD8Async, 3020),
      ENTRY_POINT(cuMemsetD16Async, 3020),
      ENTRY_POINT(cuMemsetD32Async, 3020),
      ENTRY_POINT(cuStreamCreate, 2000),
      ENTRY_POINT(cuStreamCreateWithPriority, 5050),
      ENTRY_POINT(cuStreamDestroy_v2, 4000),
      ENTRY_POINT(cuStreamQuery, 2000),
      ENTRY_POINT(cuStreamSynchronize, 2000),
      ENTRY_POINT(cuStreamWaitEvent, 3020),
      ENTRY_POINT(cuEventCreate, 2000),
      ENTRY_POINT(cuEventDestroy_v2, 4000),
      ENTRY_POINT(cuEventRecord, 2000),
      ENTRY_POINT(cuEventQuery, 2000),
      ENTRY_POINT(cuEventSynchronize, 2000),
      ENTRY_POINT(cuEventElapsedTime, 2000),
      ENTRY_POINT(cuEventElapsedTime_v2, 12080),
      ENTRY_POINT(cuModuleLoadData, 2000),
      ENTRY_POINT(cuModuleLoadDataEx, 2010),
      ENTRY_POINT(cuModuleUnload, 2000),
      ENTRY_POINT(cuModuleGetFunction, 2000),
      ENTRY_POINT(cuModuleGetGlobal_v2, 3020),
      ENTRY_POINT(cuFuncGetAttribute, 2020),
      ENTRY_POINT(cuFuncSetAttribute, 9000),
      ENTRY_POINT(cuFuncSetCacheConfig, 3000),
      ENTRY_POINT(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050),
      ENTRY_POINT(cuLaunchKernel, 4000),
      ENTRY_POINT(cuLaunchKernelEx, 11060),
      ENTRY_POINT(cuOccupancyMaxActiveClusters, 11070),
      ENTRY_POINT(cuOccupancyMaxPotentialClusterSize, 11070),
      ENTRY_POINT(cuTensorMapEncodeTiled, 12000),
      ENTRY_POINT(cuTensorMapReplaceAddress, 12000),
      ENTRY_POINT(cuStreamGetFlags, 5050),
      ENTRY_POINT(cuStreamBeginCapture_v2, 10010),
      ENTRY_POINT(cuStreamEndCapture, 10000),
      ENTRY_POINT(cuStreamIsCapturing, 10000),
      ENTRY_POINT(cuThreadExchangeStreamCaptureMode, 10010),
      ENTRY_POINT(cuGraphCreate, 10000),
      ENTRY_POINT(cuGraphAddKernelNode, 10000),
      ENTRY_POINT(cuGraphAddKernelNode_v2, 12000),
      ENTRY_POINT(cuGraphExecKernelNodeSetParams, 10010),
      ENTRY_POINT(cuGraphExecKernelNodeSetParams_v2, 12000),
      ENTRY_POINT(cuGraphInstantiateWithFlags, 11040),
      ENTRY_POINT(cuGraphLaunch, 10000),
      ENTRY_POINT(cuGraphExecDestroy, 10000),
      ENTRY_POINT(cuGraphDestroy, 10000),
  });
  return table;
}

#undef ENTRY_POINT

} // namespace

Status cuGetProcAddress_v2(const char *name, void **function, int version,
                           uint64_t flags, int *outcome) {
  return withDriver([&](Driver &) {
    std::string_view baseName = &required(name);
    required(function) = nullptr;
    if (version > driverVersion)
      fail(Status::InvalidValue, "version ", version,
           " is newer than the driver's, ", driverVersion);
    constexpr uint64_t perThreadFlag = 2;
    if (flags > perThreadFlag)
      fail(Status::InvalidValue, "invalid flags for cuGetProcAddress");

    Outcome result = UnknownName;
    for (const EntryPoint &entry : entryPoints()) {
      if (entry.baseName() != baseName)
        continue;
      if (entry.since <= version)
        *function =
            flags == perThreadFlag ? entry.perThreadAddress : entry.address;
      result = *function ? Found : VersionTooLow;
    }
    if (outcome)
      *outcome = result;
  });
}

Status cuGetProcAddress(const char *name, void **function, int version,
                        uint64_t flags) {
  return cuGetProcAddress_v2(name, function, version, flags, nullptr);
}

} // namespace tilefuse::sim
