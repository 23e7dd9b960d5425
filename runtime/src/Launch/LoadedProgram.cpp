//===- LoadedProgram.cpp - Kernels and weights on a device ----------------===//

#include "Launch/LoadedProgram.h"

#include "Artifact/ProgramChoice.h"
#include "Device/Stream.h"

#include <cstdlib>
#include <mutex>

using namespace tilefuse::artifact;
using namespace tilefuse::runtime;

static void chooseSimulatedGpu(Driver &driver, const PlanT &plan,
                               const char *requested) {
  const char *arch = requested;
  if (!arch && plan.programs.size() > 1)
    arch = std::getenv("TILEFUSE_SIM_ARCH");
  if (!arch || !*arch)
    arch = plan.programs.front()->target.c_str();
  auto result = static_cast<CUresult>(driver.simSetArch(arch));
  // While other modules hold the simulator, its present GPU may do.
  if (requested)
    driver.check(result, "simulate ", arch);
}

LoadedProgram::LoadedProgram(std::shared_ptr<const Artifact> source,
                             const tilefuse_module_options &options)
    : artifact(std::move(source)), plan(artifact->getPlan()) {
  openContext(options);
  deviceInfo = context->getDevice().getInfo();
  program = &chooseProgram(plan, deviceInfo);
  Context::Scope scope(*context);
  uploadConstants();
  loadKernels();
}

void LoadedProgram::openContext(const tilefuse_module_options &options) {
  auto *borrowed = static_cast<CUcontext>(options.context);
  Device device = borrowed ? Device::findOwner(options.device, borrowed)
                           : Device::find(options.device, options.ordinal);
  // No other thread may change the simulated GPU before the context pins it.
  static std::mutex simulatorMutex;
  std::unique_lock lock(simulatorMutex, std::defer_lock);
  if (device.driver.getKind() == TILEFUSE_DEVICE_SIM &&
      device.driver.simSetArch) {
    lock.lock();
    chooseSimulatedGpu(device.driver, plan, options.sim_arch);
  }
  context.emplace(device, borrowed);
}

void LoadedProgram::loadKernels() {
  if (program->kernels.empty())
    return;
  Driver &driver = context->getDriver();
  CUmodule module = context->loadPtx(program->ptx, program->target);
  for (const auto &kernel : program->kernels) {
    CUfunction function = nullptr;
    driver.check(
        driver.cuModuleGetFunction(&function, module, kernel->name.c_str()),
        "find kernel ", kernel->name);
    auto getAttribute = [&](FunctionAttribute attribute) {
      int value = 0;
      driver.check(driver.cuFuncGetAttribute(&value, attribute, function),
                   "read the properties of kernel ", kernel->name);
      return static_cast<uint32_t>(value);
    };

    // The registers that the driver gave the kernel can lower this limit.
    uint32_t maxThreads = getAttribute(FunctionAttribute::MaxThreadsPerBlock);
    if (kernel->threads_per_block > maxThreads)
      fail(TILEFUSE_UNSUPPORTED, "kernel ", kernel->name, " needs ",
           kernel->threads_per_block, " threads a block, but ", deviceInfo.name,
           " can run it with at most ", maxThreads);

    // Several entries may name one function, so never lower its limit.
    uint32_t dynamicBytes = kernel->dynamic_shared_bytes;
    if (dynamicBytes >
        getAttribute(FunctionAttribute::MaxDynamicSharedSizeBytes))
      driver.check(driver.cuFuncSetAttribute(
                       function, FunctionAttribute::MaxDynamicSharedSizeBytes,
                       static_cast<int>(dynamicBytes)),
                   "give kernel ", kernel->name, " ", dynamicBytes,
                   " bytes of shared memory");
    kernels.push_back(
        {function,
         getAttribute(FunctionAttribute::SharedSizeBytes) + dynamicBytes});
  }
  for (const auto &launch : program->launches)
    if (launch->persistent)
      kernels[launch->kernel].residentBlocks =
          countResidentBlocks(launch->kernel);
}

/// Clusters may leave some multiprocessors out, so the driver counts them
/// whole.
uint32_t LoadedProgram::countResidentBlocks(uint32_t index) const {
  const KernelT &kernel = *program->kernels[index];
  Driver &driver = context->getDriver();
  int count = 0;
  if (kernel.cluster_blocks > 1 && driver.cuOccupancyMaxActiveClusters) {
    CUlaunchAttribute cluster{CUlaunchAttribute::clusterDimension,
                              {kernel.cluster_blocks, 1, 1}};
    CUlaunchConfig config{{kernel.cluster_blocks, 1, 1},
                          {kernel.threads_per_block, 1, 1},
                          kernel.dynamic_shared_bytes,
                          nullptr,
                          &cluster,
                          1};
    driver.check(driver.cuOccupancyMaxActiveClusters(
                     &count, kernels[index].function, &config),
                 "count the resident clusters of kernel ", kernel.name);
  } else {
    driver.check(driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                     &count, kernels[index].function,
                     static_cast<int>(kernel.threads_per_block),
                     kernel.dynamic_shared_bytes),
                 "count the resident blocks of kernel ", kernel.name);
    count *= static_cast<int>(deviceInfo.multiprocessors);
  }
  return std::max(count, 1) * kernel.cluster_blocks;
}

/// Uploads the constants that the chosen program uses. Each has an allocation
/// of its own, so that a memory checker sees a read past its end.
void LoadedProgram::uploadConstants() {
  std::string_view weights = artifact->readWeights();
  constants.resize(plan.constants.size());
  Batch batch(context->getDriver());
  for (const auto &launch : program->launches) {
    for (const Argument &argument : launch->arguments) {
      if (argument.kind() != ArgumentKind::Constant ||
          constants[argument.index()])
        continue;
      const Constant &constant = plan.constants[argument.index()];
      CUdeviceptr address = context->allocate(constant.size());
      batch.upload(address, weights.data() + constant.offset(),
                   constant.size());
      constants[argument.index()] = address;
    }
  }
  batch.wait();
}
