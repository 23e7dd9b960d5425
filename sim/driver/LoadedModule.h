// A PTX module in a context: its decoded kernels and its data.

#ifndef TILEFUSE_SIM_DRIVER_LOADEDMODULE_H
#define TILEFUSE_SIM_DRIVER_LOADEDMODULE_H

#include "machine/Kernel.h"
#include "machine/memory/GlobalMemory.h"
#include "ptx/Syntax.h"

#include <memory>

namespace tilefuse::sim {

struct Device;

/// An allocation that is freed with its owner.
class OwnedRegion {
public:
  OwnedRegion(GlobalMemory &memory, Region region)
      : region(region), memory(memory) {}
  OwnedRegion(const OwnedRegion &) = delete;
  OwnedRegion &operator=(const OwnedRegion &) = delete;
  ~OwnedRegion() { memory.release(region.address); }

  const Region region;

private:
  GlobalMemory &memory;
};

class LoadedModule {
public:
  /// Throws an `Error` if `ptx` is invalid or cannot run on `device`.
  LoadedModule(std::string_view ptx, const Device &device,
               GlobalMemory &memory);

  PtxTarget target;
  std::vector<Kernel> kernels;
  /// The const space, starting at address 0.
  Region constants;
  /// Where the host finds each .global and .const variable.
  std::map<std::string_view, Region> variables;

private:
  Region allocateZeroed(GlobalMemory &memory, uint64_t size,
                        uint64_t alignment);

  /// The text that the kernels and variables refer to.
  const std::string text;
  std::vector<std::unique_ptr<OwnedRegion>> storage;
};

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_DRIVER_LOADEDMODULE_H
