// One kernel launch: its description, and running it on the host's cores.

#ifndef TILEFUSE_SIM_MACHINE_LAUNCH_H
#define TILEFUSE_SIM_MACHINE_LAUNCH_H

#include "machine/Counters.h"
#include "machine/Device.h"
#include "machine/Kernel.h"
#include "machine/memory/GlobalMemory.h"

namespace tilefuse::sim {

struct Launch {
  const Kernel &kernel;
  const Device &device;
  const GlobalMemory &memory;
  /// The param and const spaces, both starting at address 0.
  Region parameters;
  Region constants;
  Dim3 grid;
  Dim3 block;
  uint32_t dynamicSharedBytes;
  bool checksEnabled;
  /// Blocks in a cluster, if the launch or the kernel asked for clusters. Each
  /// extent divides the grid's.
  std::optional<Dim3> cluster = std::nullopt;
  /// Decides every choice that the manual leaves open.
  uint64_t seed = 0;

  Dim3 clusterShape() const { return cluster.value_or(Dim3{}); }
  /// The grid, in clusters.
  Dim3 clusterGrid() const {
    Dim3 shape = clusterShape();
    return {grid.x / shape.x, grid.y / shape.y, grid.z / shape.z};
  }
  uint32_t warpsPerBlock() const {
    return alignUp(block.volume(), warpSize) / warpSize;
  }
  uint64_t sharedBytes() const {
    return kernel.staticSharedBytes + dynamicSharedBytes;
  }
};

/// Runs every block. If any faults, throws the `Error` of the first in the
/// grid.
Counters runLaunch(const Launch &launch);

} // namespace tilefuse::sim

#endif // TILEFUSE_SIM_MACHINE_LAUNCH_H
