//===- ProgramChoice.cpp - Picks the program for a device -----------------===//

#include "Artifact/ProgramChoice.h"

#include "Device/Device.h"

using namespace tilefuse::artifact;
using namespace tilefuse::runtime;

/// Returns the oldest CUDA version whose driver reads `ptxVersion`. The two do
/// not rise in step. Past the table this is a lower bound, and the driver has
/// the last word.
static int getRequiredDriver(uint32_t ptxVersion) {
  static constexpr std::pair<uint32_t, int> firstDrivers[] = {
      {70, 11000}, {71, 11010}, {72, 11020}, {73, 11030}, {74, 11040},
      {75, 11050}, {76, 11060}, {77, 11070}, {78, 11080}, {80, 12000},
      {81, 12010}, {82, 12020}, {83, 12030}, {84, 12040}, {85, 12050},
      {86, 12070}, {87, 12080}, {88, 12090}, {90, 13000}};
  int required = 0;
  for (auto [ptx, driver] : firstDrivers)
    if (ptx <= ptxVersion)
      required = driver;
  return required;
}

static std::string formatTenths(uint32_t version) {
  return concat(version / 10, ".", version % 10);
}

static std::string formatCudaVersion(int version) {
  return concat(version / 1000, ".", version % 1000 / 10);
}

/// Returns why the device cannot run `program`, or "" if it can.
static std::string findObstacle(const ProgramT &program,
                                const tilefuse_device_info &device) {
  uint32_t capability = getComputeCapability(device);
  if (program.exact_capability ? capability != program.compute_capability
                               : capability < program.compute_capability)
    return concat("needs compute capability ",
                  formatTenths(program.compute_capability),
                  program.exact_capability ? " exactly" : " or more");
  if (program.shared_bytes > device.max_shared_bytes_per_block)
    return concat("needs ", program.shared_bytes,
                  " bytes of shared memory a block, and the device has ",
                  device.max_shared_bytes_per_block);
  if (int required = getRequiredDriver(program.ptx_version);
      device.driver_version < required)
    return concat("is PTX ", formatTenths(program.ptx_version),
                  ", which needs a driver for CUDA ",
                  formatCudaVersion(required), ", and this one is for CUDA ",
                  formatCudaVersion(device.driver_version));
  return "";
}

const ProgramT &
tilefuse::runtime::chooseProgram(const PlanT &plan,
                                 const tilefuse_device_info &device) {
  auto getRank = [](const ProgramT &program) {
    return std::pair(program.compute_capability, program.exact_capability);
  };
  const ProgramT *best = nullptr;
  std::string obstacles;
  for (const auto &program : plan.programs) {
    std::string obstacle = findObstacle(*program, device);
    if (!obstacle.empty())
      obstacles += concat(obstacles.empty() ? "" : "; ", "its ",
                          program->target, " code ", obstacle);
    else if (!best || getRank(*program) > getRank(*best))
      best = program.get();
  }
  if (!best)
    fail(TILEFUSE_UNSUPPORTED, "the artifact cannot run on ", device.name,
         " (compute capability ", formatTenths(getComputeCapability(device)),
         "): ", obstacles);
  return *best;
}
