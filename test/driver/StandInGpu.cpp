//===- StandInGpu.cpp - The simulator as a GPU with a clock ---------------===//
//
// A launch takes one microsecond for each of its blocks. Only a kernel's first
// launch is simulated, since the rest are for timing.
//
// STAND_IN_SCRIPT names a file of words. Each load of a module takes the first
// away, and that module's launches then do as it says: `idle` writes nothing,
// `fault` fails, `crash` ends the process, and `hang` never returns. With
// `smudge`, the first f16 of each download becomes 1.
//
//===----------------------------------------------------------------------===//

#include "Device/DriverApi.h"

#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <fstream>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <unistd.h>

using namespace tilefuse::runtime;

static constexpr CUresult success = CUresult::Success;
static constexpr double millisecondsPerBlock = 1e-3;
static DriverApi simulator;
static double now, graphMilliseconds;
static std::map<CUevent, double> eventTimes;
static std::set<CUfunction> launched;
static std::string behaviour;

static std::string takeWord() {
  const char *path = std::getenv("STAND_IN_SCRIPT");
  if (!path)
    return "";
  std::ifstream script(path);
  std::string word;
  script >> word;
  std::string rest(std::istreambuf_iterator<char>(script), {});
  std::ofstream(path) << rest;
  return word;
}

static CUresult getName(char *name, int size, CUdevice) {
  std::snprintf(name, size, "Stand-in A100");
  return success;
}

static CUresult loadModule(auto... arguments) {
  launched.clear();
  behaviour = takeWord();
  return simulator.cuModuleLoadDataEx(arguments...);
}

static CUresult launch(CUfunction function, unsigned blocks, auto... rest) {
  if (behaviour == "crash")
    std::abort();
  if (behaviour == "hang")
    pause();
  if (behaviour == "fault")
    return CUresult::LaunchFailed;
  now += blocks * millisecondsPerBlock;
  if (behaviour == "idle" || !launched.insert(function).second)
    return success;
  return simulator.cuLaunchKernel(function, blocks, rest...);
}

static CUresult createGraph(CUgraph *graph, unsigned flags) {
  graphMilliseconds = 0;
  return simulator.cuGraphCreate(graph, flags);
}

static CUresult addNode(CUgraphNode *node, CUgraph graph,
                        const CUgraphNode *before, size_t count,
                        const KernelNode *kernel) {
  graphMilliseconds += kernel->grid[0] * millisecondsPerBlock;
  return simulator.cuGraphAddKernelNode(node, graph, before, count, kernel);
}

static CUresult launchGraph(CUgraphExec graph, CUstream stream) {
  now += graphMilliseconds;
  return launched.empty() && behaviour != "idle"
             ? simulator.cuGraphLaunch(graph, stream)
             : success;
}

static CUresult download(void *host, CUdeviceptr device, size_t size,
                         CUstream stream) {
  CUresult result = simulator.cuMemcpyDtoHAsync(host, device, size, stream);
  constexpr uint16_t one = 0x3c00;
  if (behaviour == "smudge" && simulator.cuStreamSynchronize(stream) == success)
    *static_cast<uint16_t *>(host) = one;
  return result;
}

/// Only flushing the cache sets memory, and there is no cache.
static CUresult setMemory(auto...) { return success; }

static CUresult recordEvent(CUevent event, CUstream stream) {
  eventTimes[event] = now;
  return simulator.cuEventRecord(event, stream);
}

static CUresult getElapsedTime(float *time, CUevent start, CUevent end) {
  CUresult result = simulator.cuEventElapsedTime(time, start, end);
  *time = float(eventTimes[end] - eventTimes[start]);
  return result;
}

extern "C" CUresult cuGetProcAddress_v2(const char *name, void **function,
                                        int version, uint64_t flags,
                                        int *outcome) {
  static void *library = dlopen(SIMULATOR_PATH, RTLD_NOW | RTLD_LOCAL);
  CUresult result = reinterpret_cast<decltype(&cuGetProcAddress_v2)>(dlsym(
      library, "cuGetProcAddress_v2"))(name, function, version, flags, outcome);
  auto replace = [&]<typename F>(std::string_view replaced, F &original,
                                 std::type_identity_t<F> replacement) {
    if (replaced != name || !*function)
      return;
    original = reinterpret_cast<F>(*function);
    *function = reinterpret_cast<void *>(replacement);
  };
  replace("cuDeviceGetName", simulator.cuDeviceGetName, getName);
  replace("cuModuleLoadDataEx", simulator.cuModuleLoadDataEx, loadModule);
  replace("cuLaunchKernel", simulator.cuLaunchKernel, launch);
  replace("cuGraphCreate", simulator.cuGraphCreate, createGraph);
  replace("cuGraphAddKernelNode", simulator.cuGraphAddKernelNode, addNode);
  replace("cuGraphLaunch", simulator.cuGraphLaunch, launchGraph);
  replace("cuMemsetD8Async", simulator.cuMemsetD8Async, setMemory);
  replace("cuMemcpyDtoHAsync", simulator.cuMemcpyDtoHAsync, download);
  replace(
      "cuStreamSynchronize", simulator.cuStreamSynchronize,
      [](CUstream stream) { return simulator.cuStreamSynchronize(stream); });
  replace("cuEventRecord", simulator.cuEventRecord, recordEvent);
  replace("cuEventElapsedTime", simulator.cuEventElapsedTime, getElapsedTime);
  return result;
}
