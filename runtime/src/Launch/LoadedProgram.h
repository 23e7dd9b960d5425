//===- LoadedProgram.h - Kernels and weights on a device --------*- C++ -*-===//

#ifndef TILEFUSE_RUNTIME_LAUNCH_LOADEDPROGRAM_H
#define TILEFUSE_RUNTIME_LAUNCH_LOADEDPROGRAM_H

#include "Artifact/Artifact.h"
#include "Device/Context.h"

#include <optional>

namespace tilefuse::runtime {

/// Does not change once made.
class LoadedProgram {
public:
  LoadedProgram(std::shared_ptr<const Artifact> artifact,
                const tilefuse_module_options &options);

  struct Kernel {
    CUfunction function;
    uint32_t sharedBytes;
    /// How many blocks can run at once, if a persistent launch needs to know.
    uint32_t residentBlocks = 0;
  };

  const artifact::PlanT &getPlan() const { return plan; }
  const artifact::ProgramT &getProgram() const { return *program; }
  const Context &getContext() const { return *context; }
  Driver &getDriver() const { return context->getDriver(); }
  const tilefuse_device_info &getDeviceInfo() const { return deviceInfo; }
  const Kernel &getKernel(size_t index) const { return kernels[index]; }
  CUdeviceptr getConstant(size_t index) const { return constants[index]; }

private:
  void openContext(const tilefuse_module_options &options);
  void loadKernels();
  uint32_t countResidentBlocks(uint32_t kernel) const;
  void uploadConstants();

  std::shared_ptr<const Artifact> artifact;
  const artifact::PlanT &plan;
  std::optional<Context> context;
  tilefuse_device_info deviceInfo{};
  const artifact::ProgramT *program = nullptr;
  std::vector<Kernel> kernels;
  std::vector<CUdeviceptr> constants;
};

} // namespace tilefuse::runtime

#endif // TILEFUSE_RUNTIME_LAUNCH_LOADEDPROGRAM_H
