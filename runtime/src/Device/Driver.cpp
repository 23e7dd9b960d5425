//===- Driver.cpp - Loads a driver and explains its errors ----------------===//

#include "Device/Driver.h"

#include <dlfcn.h>
#include <utility>

using namespace tilefuse::runtime;

static std::string getSimulatorPath() {
  Dl_info self{};
  std::string folder;
  if (dladdr(reinterpret_cast<void *>(&getSimulatorPath), &self) &&
      self.dli_fname)
    folder = self.dli_fname;
  folder.erase(folder.rfind('/') + 1);
  return folder + "libtilefuse-sim.so";
}

template <typename Function>
static void findSymbol(void *library, const char *name, Function *&function) {
  function = reinterpret_cast<Function *>(dlsym(library, name));
}

/// Says what a code means for the user, where the driver's text does not.
static const char *getExplanation(CUresult result) {
  switch (result) {
  case CUresult::StubLibrary:
    return "libcuda.so.1 is the CUDA toolkit's stub, not a driver; take its "
           "folder out of the library path";
  case CUresult::NoDevice:
    return "the driver finds no GPU";
  case CUresult::SystemDriverMismatch:
    return "libcuda.so.1 and the NVIDIA kernel module are of different "
           "versions; reboot or reinstall the driver";
  case CUresult::NoBinaryForGpu:
    return "the code cannot run on this GPU";
  case CUresult::InvalidPtx:
    return "the driver rejects the PTX";
  case CUresult::UnsupportedPtxVersion:
    return "the PTX is newer than the driver; update the driver";
  case CUresult::JitCompilerNotFound:
    return "the driver's PTX compiler, libnvidia-ptxjitcompiler.so.1, is "
           "missing";
  case CUresult::JitCompilationDisabled:
    return "compiling PTX is switched off; unset CUDA_DISABLE_PTX_JIT";
  default:
    return nullptr;
  }
}

static tilefuse_status getStatus(CUresult result) {
  switch (result) {
  case CUresult::OutOfMemory:
    return TILEFUSE_OUT_OF_MEMORY;
  case CUresult::NoBinaryForGpu:
  case CUresult::UnsupportedPtxVersion:
    return TILEFUSE_UNSUPPORTED;
  case CUresult::Contained:
  case CUresult::IllegalAddress:
  case CUresult::LaunchTimeout:
  case CUresult::Assert:
  case CUresult::HardwareStackError:
  case CUresult::IllegalInstruction:
  case CUresult::MisalignedAddress:
  case CUresult::InvalidAddressSpace:
  case CUresult::InvalidPc:
  case CUresult::LaunchFailed:
  case CUresult::TensorMemoryLeak:
    return TILEFUSE_DEVICE_FAULT;
  default:
    return TILEFUSE_DRIVER_ERROR;
  }
}

Driver &Driver::get(tilefuse_device_kind kind) {
  // A Driver has nothing to destroy, so a module may be released during exit.
  static_assert(std::is_trivially_destructible_v<Driver>);
  if (kind == TILEFUSE_DEVICE_SIM) {
    static Driver simulator(kind);
    return simulator;
  }
  static Driver cuda(kind);
  return cuda;
}

Driver::Driver(tilefuse_device_kind kind) : kind(kind) {
  bool isSimulator = kind == TILEFUSE_DEVICE_SIM;
  const char *title = isSimulator ? "the simulator" : "the NVIDIA driver";
  std::string path = isSimulator ? getSimulatorPath() : "libcuda.so.1";
  void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library)
    fail(TILEFUSE_UNAVAILABLE, "cannot load ", title, ": ", dlerror());

  resolveFunctions(library, path);
  findSymbol(library, "tilefuse_sim_last_launch_counters", simGetCounters);
  findSymbol(library, "tilefuse_sim_last_error", simGetError);
  findSymbol(library, "tilefuse_sim_set_arch", simSetArch);

  if (CUresult result = cuInit(0); result != CUresult::Success)
    fail(TILEFUSE_UNAVAILABLE, "cannot start ", title, ": ", describe(result));
}

void Driver::resolveFunctions(void *library, const std::string &path) {
  CUresult (*getProcAddress)(const char *, void **, int, uint64_t, int *);
  findSymbol(library, "cuGetProcAddress_v2", getProcAddress);

  auto resolve = [&](const char *name, int since, const char *symbol) {
    void *address = nullptr;
    int found = 0;
    // Drivers before CUDA 12 export only the versioned symbols.
    if (!getProcAddress)
      address = dlsym(library, symbol);
    else if (CUresult result = getProcAddress(name, &address, since, 0, &found);
             result != CUresult::Success)
      fail(TILEFUSE_UNAVAILABLE, "cannot use ", path, ": ", describe(result));
    if (!address)
      fail(TILEFUSE_UNAVAILABLE, path, " lacks ", name,
           "; tilefuse needs a driver for CUDA 11.0 or newer");
    return address;
  };
#define TILEFUSE_RESOLVE(name, since, suffix, ...)                             \
  this->name =                                                                 \
      reinterpret_cast<decltype(name)>(resolve(#name, since, #name suffix));
  TILEFUSE_DRIVER_FUNCTIONS(TILEFUSE_RESOLVE)
  if (CUresult result = cuDriverGetVersion(&version);
      result != CUresult::Success)
    fail(TILEFUSE_UNAVAILABLE, "cannot use ", path, ": ", describe(result));
  constexpr int cuda12 = 12000;
  if (getProcAddress && version >= cuda12) {
    TILEFUSE_CUDA12_DRIVER_FUNCTIONS(TILEFUSE_RESOLVE)
  }
#undef TILEFUSE_RESOLVE
}

std::string Driver::describe(CUresult result) const {
  const char *name = nullptr;
  if (cuGetErrorName)
    cuGetErrorName(result, &name);

  const char *text = simGetError ? simGetError() : nullptr;
  if (!text || !*text)
    text = getExplanation(result);
  if (!text && cuGetErrorString)
    cuGetErrorString(result, &text);

  return concat(text ? text : "unknown error", " (", name ? name : "CUDA error",
                " ", static_cast<int>(result), ")");
}

void Driver::report(CUresult result, const std::string &action) {
  tilefuse_status status = getStatus(result);
  if (status == TILEFUSE_DEVICE_FAULT)
    fault = result;
  fail(status, "cannot ", action, ": ", describe(result));
}

namespace {
struct CleanupFailure {
  Driver *driver;
  CUresult result;
  const char *action;
};
} // namespace

static thread_local CleanupFailure cleanupFailure;

void Driver::checkCleanup(CUresult result, const char *action) noexcept {
  if (result != CUresult::Success && !cleanupFailure.driver)
    cleanupFailure = {this, result, action};
}

void Driver::reportCleanupFailure() {
  if (auto [driver, result, action] = std::exchange(cleanupFailure, {}); driver)
    driver->report(result, action);
}

void Driver::forgetCleanupFailure() noexcept { cleanupFailure = {}; }

void Driver::checkAlive() const {
  if (CUresult result = fault; result != CUresult::Success)
    fail(TILEFUSE_DEVICE_FAULT,
         "the device is unusable until the process restarts, because an "
         "earlier kernel faulted: ",
         describe(result));
}
