//===- DriverApi.h - The CUDA Driver API calls we make ----------*- C++ -*-===//
//
// Declared here so that building needs no CUDA toolkit.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFUSE_RUNTIME_DEVICE_DRIVERAPI_H
#define TILEFUSE_RUNTIME_DEVICE_DRIVERAPI_H

#include <cstddef>
#include <cstdint>

namespace tilefuse::runtime {

using CUdevice = int;
using CUdeviceptr = uint64_t;
using CUcontext = struct CUctx_st *;
using CUmodule = struct CUmod_st *;
using CUfunction = struct CUfunc_st *;
using CUstream = struct CUstream_st *;
using CUevent = struct CUevent_st *;
using CUgraph = struct CUgraph_st *;
using CUgraphNode = struct CUgraphNode_st *;
using CUgraphExec = struct CUgraphExec_st *;

/// The codes that need more than the driver's own description.
enum class CUresult : int {
  Success = 0,
  OutOfMemory = 2,
  StubLibrary = 34,
  NoDevice = 100,
  NoBinaryForGpu = 209,
  InvalidPtx = 218,
  JitCompilerNotFound = 221,
  UnsupportedPtxVersion = 222,
  JitCompilationDisabled = 223,
  Contained = 226,
  IllegalAddress = 700,
  LaunchTimeout = 702,
  Assert = 710,
  HardwareStackError = 714,
  IllegalInstruction = 715,
  MisalignedAddress = 716,
  InvalidAddressSpace = 717,
  InvalidPc = 718,
  LaunchFailed = 719,
  TensorMemoryLeak = 721,
  SystemDriverMismatch = 803,
};

enum class DeviceAttribute : int {
  ClockRate = 13,
  MultiprocessorCount = 16,
  MemoryClockRate = 36,
  GlobalMemoryBusWidth = 37,
  L2CacheSize = 38,
  MaxThreadsPerMultiprocessor = 39,
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76,
  MaxSharedMemoryPerMultiprocessor = 81,
  MaxSharedMemoryPerBlockOptin = 97,
};

enum class FunctionAttribute : int {
  MaxThreadsPerBlock = 0,
  SharedSizeBytes = 1,
  MaxDynamicSharedSizeBytes = 8,
};

enum class JitOption : int { ErrorLogBuffer = 5, ErrorLogBufferSizeBytes = 6 };

inline constexpr unsigned streamNonBlocking = 1, eventWithoutTiming = 2;
/// The CUstream that names another stream in each thread.
inline constexpr uintptr_t perThreadStream = 2;

enum class CaptureMode : int { Global = 0, ThreadLocal = 1, Relaxed = 2 };
enum class CaptureStatus : int { None = 0, Active = 1, Invalidated = 2 };

enum class MemoryType : int { Host = 1, Device = 2 };

/// CUDA_MEMCPY2D.
struct PitchedCopy {
  struct End {
    size_t x = 0, y = 0;
    MemoryType type;
    const void *host = nullptr;
    CUdeviceptr device = 0;
    void *array = nullptr;
    size_t pitch;
  } from, to;
  size_t rowBytes, rows;
};

/// CUDA_KERNEL_NODE_PARAMS_v1.
struct KernelNode {
  CUfunction function;
  unsigned grid[3], block[3], sharedBytes;
  void **parameters;
  void **extra;
};

struct alignas(128) CUtensorMap {
  uint64_t opaque[16];
};
enum class TensorMapType : int { U8 = 0, F16 = 6, F32 = 7, BF16 = 9, I32 = 3 };
enum class TensorMapSwizzle : int { Bytes32 = 1, Bytes64 = 2, Bytes128 = 3 };
inline constexpr int noInterleave = 0, promoteToL2By128 = 2, fillWithZeros = 0;

struct CUlaunchAttribute {
  static constexpr int clusterDimension = 4;
  int id;
  alignas(8) unsigned value[16];
};

struct CUlaunchConfig {
  unsigned grid[3], block[3], sharedBytes;
  CUstream stream;
  CUlaunchAttribute *attributes;
  unsigned attributeCount;
};

/// X(name, the CUDA version of this signature, its symbol's suffix, parameters)
#define TILEFUSE_DRIVER_FUNCTIONS(X)                                           \
  X(cuGetErrorName, 6000, "", CUresult, const char **)                         \
  X(cuGetErrorString, 6000, "", CUresult, const char **)                       \
  X(cuInit, 2000, "", unsigned)                                                \
  X(cuDriverGetVersion, 2020, "", int *)                                       \
  X(cuDeviceGetCount, 2000, "", int *)                                         \
  X(cuDeviceGet, 2000, "", CUdevice *, int)                                    \
  X(cuDeviceGetName, 2000, "", char *, int, CUdevice)                          \
  X(cuDeviceGetAttribute, 2000, "", int *, DeviceAttribute, CUdevice)          \
  X(cuDeviceTotalMem, 3020, "_v2", size_t *, CUdevice)                         \
  X(cuDevicePrimaryCtxRetain, 7000, "", CUcontext *, CUdevice)                 \
  X(cuDevicePrimaryCtxRelease, 11000, "_v2", CUdevice)                         \
  X(cuCtxGetCurrent, 4000, "", CUcontext *)                                    \
  X(cuCtxGetDevice, 2000, "", CUdevice *)                                      \
  X(cuCtxPushCurrent, 4000, "_v2", CUcontext)                                  \
  X(cuCtxPopCurrent, 4000, "_v2", CUcontext *)                                 \
  X(cuModuleLoadDataEx, 2010, "", CUmodule *, const void *, unsigned,          \
    JitOption *, void **)                                                      \
  X(cuModuleUnload, 2000, "", CUmodule)                                        \
  X(cuModuleGetFunction, 2000, "", CUfunction *, CUmodule, const char *)       \
  X(cuFuncGetAttribute, 2020, "", int *, FunctionAttribute, CUfunction)        \
  X(cuFuncSetAttribute, 9000, "", CUfunction, FunctionAttribute, int)          \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, "", int *, CUfunction,  \
    int, size_t)                                                               \
  X(cuMemAlloc, 3020, "_v2", CUdeviceptr *, size_t)                            \
  X(cuMemFree, 3020, "_v2", CUdeviceptr)                                       \
  X(cuMemHostAlloc, 2020, "", void **, size_t, unsigned)                       \
  X(cuMemFreeHost, 2000, "", void *)                                           \
  X(cuMemsetD8Async, 3020, "", CUdeviceptr, unsigned char, size_t, CUstream)   \
  X(cuMemcpy2DAsync, 3020, "_v2", const PitchedCopy *, CUstream)               \
  X(cuMemcpyHtoDAsync, 3020, "_v2", CUdeviceptr, const void *, size_t,         \
    CUstream)                                                                  \
  X(cuMemcpyDtoHAsync, 3020, "_v2", void *, CUdeviceptr, size_t, CUstream)     \
  X(cuMemcpyDtoDAsync, 3020, "_v2", CUdeviceptr, CUdeviceptr, size_t,          \
    CUstream)                                                                  \
  X(cuStreamCreate, 2000, "", CUstream *, unsigned)                            \
  X(cuStreamDestroy, 4000, "_v2", CUstream)                                    \
  X(cuStreamSynchronize, 2000, "", CUstream)                                   \
  X(cuStreamWaitEvent, 3020, "", CUstream, CUevent, unsigned)                  \
  X(cuStreamIsCapturing, 10000, "", CUstream, CaptureStatus *)                 \
  X(cuThreadExchangeStreamCaptureMode, 10010, "", CaptureMode *)               \
  X(cuEventCreate, 2000, "", CUevent *, unsigned)                              \
  X(cuEventDestroy, 4000, "_v2", CUevent)                                      \
  X(cuEventRecord, 2000, "", CUevent, CUstream)                                \
  X(cuEventSynchronize, 2000, "", CUevent)                                     \
  X(cuEventElapsedTime, 2000, "", float *, CUevent, CUevent)                   \
  X(cuLaunchKernel, 4000, "", CUfunction, unsigned, unsigned, unsigned,        \
    unsigned, unsigned, unsigned, unsigned, CUstream, void **, void **)

/// Null in drivers before CUDA 12. Those load no program for Hopper, and launch
/// kernels one by one.
#define TILEFUSE_CUDA12_DRIVER_FUNCTIONS(X)                                    \
  X(cuGraphCreate, 10000, "", CUgraph *, unsigned)                             \
  X(cuGraphDestroy, 10000, "", CUgraph)                                        \
  X(cuGraphAddKernelNode, 10000, "", CUgraphNode *, CUgraph,                   \
    const CUgraphNode *, size_t, const KernelNode *)                           \
  X(cuGraphInstantiateWithFlags, 11040, "", CUgraphExec *, CUgraph,            \
    unsigned long long)                                                        \
  X(cuGraphExecKernelNodeSetParams, 10010, "", CUgraphExec, CUgraphNode,       \
    const KernelNode *)                                                        \
  X(cuGraphExecDestroy, 10000, "", CUgraphExec)                                \
  X(cuGraphLaunch, 10000, "", CUgraphExec, CUstream)                           \
  X(cuOccupancyMaxActiveClusters, 11070, "", int *, CUfunction,                \
    const CUlaunchConfig *)                                                    \
  X(cuTensorMapEncodeTiled, 12000, "", CUtensorMap *, TensorMapType, uint32_t, \
    CUdeviceptr, const uint64_t *, const uint64_t *, const uint32_t *,         \
    const uint32_t *, int, TensorMapSwizzle, int, int)

struct DriverApi {
#define TILEFUSE_DECLARE(name, version, suffix, ...)                           \
  CUresult (*name)(__VA_ARGS__) = nullptr;
  TILEFUSE_DRIVER_FUNCTIONS(TILEFUSE_DECLARE)        // NOLINT(bugprone-macro-*)
  TILEFUSE_CUDA12_DRIVER_FUNCTIONS(TILEFUSE_DECLARE) // NOLINT(bugprone-macro-*)
#undef TILEFUSE_DECLARE
};

} // namespace tilefuse::runtime

#endif // TILEFUSE_RUNTIME_DEVICE_DRIVERAPI_H
