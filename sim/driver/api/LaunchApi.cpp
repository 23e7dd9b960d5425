// Launches: their arguments, and the work that they submit.

#include "driver/LaunchShape.h"

#include <algorithm>

namespace tilefuse::sim {
namespace {

/// Reads the list of CU_LAUNCH_PARAM_* keys and values.
void copyPackedArguments(void **extra, std::vector<uint8_t> &parameters) {
  constexpr uintptr_t bufferKey = 1;
  constexpr uintptr_t sizeKey = 2;
  const uint8_t *buffer = nullptr;
  size_t size = 0;
  for (; extra[0]; extra += 2) {
    auto key = reinterpret_cast<uintptr_t>(extra[0]);
    if (key == bufferKey)
      buffer = static_cast<const uint8_t *>(extra[1]);
    else if (key == sizeKey)
      size = required(static_cast<const size_t *>(extra[1]));
    else
      fail(Status::InvalidValue, "unknown key ", key, " in a launch's extras");
  }
  if (size < parameters.size())
    fail(Status::InvalidValue, "the argument buffer has ", size,
         " bytes, and the kernel takes ", parameters.size());
  if (!parameters.empty())
    std::copy_n(&required(buffer), parameters.size(), parameters.begin());
}

std::vector<uint8_t> gatherArguments(const Kernel &kernel, void **arguments,
                                     void **extra) {
  if (arguments && extra)
    fail(Status::InvalidValue, "arguments were given in both ways at once");
  std::vector<uint8_t> parameters(kernel.parameterBytes);
  if (extra) {
    copyPackedArguments(extra, parameters);
    return parameters;
  }
  for (const Parameter &parameter : kernel.parameters) {
    const auto *value = static_cast<const uint8_t *>(required(arguments));
    ++arguments;
    std::copy_n(&required(value), parameter.size,
                parameters.data() + parameter.offset);
  }
  return parameters;
}

/// Holds its own copy of the arguments. It names the function by handle,
/// because a graph can outlive the module.
struct KernelWork {
  const Driver &driver;
  Handle context;
  Handle function;
  LaunchShape shape;
  std::vector<uint8_t> parameters;
  uint64_t seed;
  std::shared_ptr<std::optional<Counters>> counters;

  void operator()() {
    auto owner = driver.contexts.find(context);
    if (owner == driver.contexts.end() ||
        !owner->second.functions.contains(function))
      fail(Status::LaunchFailed,
           "a graph launched a kernel whose module has been unloaded");
    const Function &found = owner->second.functions.at(function);
    *counters =
        runLaunch({.kernel = *found.kernel,
                   .device = *driver.device,
                   .memory = driver.memory,
                   .parameters = {0, parameters.size(), parameters.data()},
                   .constants = found.module->constants,
                   .grid = shape.grid,
                   .block = shape.block,
                   .dynamicSharedBytes = shape.dynamicSharedBytes,
                   .checksEnabled = driver.checksEnabled,
                   .cluster = shape.cluster,
                   .seed = seed});
  }
};

KernelWork makeKernelWork(Driver &driver, Context &context,
                          const LaunchConfig &config, Handle function,
                          void **arguments, void **extra) {
  const Function &found = lookUp(context.functions, function, "function");
  LaunchShape shape = shapeOf(config);
  settleCluster(shape, found, *driver.device);
  checkLimits(shape, found);
  return {driver,
          thisThread().contextStack.back(),
          function,
          shape,
          gatherArguments(*found.kernel, arguments, extra),
          driver.seed,
          std::make_shared<std::optional<Counters>>()};
}

} // namespace

Action makeKernelAction(Driver &driver, Context &context,
                        const KernelNodeParameters &node) {
  LaunchConfig config{node.gridX,
                      node.gridY,
                      node.gridZ,
                      node.blockX,
                      node.blockY,
                      node.blockZ,
                      node.dynamicSharedBytes,
                      0,
                      nullptr,
                      0};
  return makeKernelWork(driver, context, config, node.function, node.arguments,
                        node.extra);
}

const Counters &finishLastLaunch(Driver &driver) {
  const ThreadState &thread = thisThread();
  driver.finishQuietly({thread.lastLaunch});
  if (!thread.lastCounters || !*thread.lastCounters)
    fail(Status::IllegalState,
         "this thread has not launched, or its last launch failed");
  return **thread.lastCounters;
}

Status cuLaunchKernelEx(const LaunchConfig *config, Handle function,
                        void **arguments, void **extra) {
  return withContext([&](Driver &driver, Context &context) {
    ThreadState &thread = thisThread();
    thread.lastCounters.reset();
    Stream &stream = useStream(driver, context, required(config).stream);
    KernelWork work =
        makeKernelWork(driver, context, *config, function, arguments, extra);
    auto counters = work.counters;
    submit(driver, context, stream, std::move(work));
    thread.lastLaunch = stream.last;
    thread.lastCounters = counters;
  });
}

Status cuLaunchKernel(Handle function, unsigned gridX, unsigned gridY,
                      unsigned gridZ, unsigned blockX, unsigned blockY,
                      unsigned blockZ, unsigned dynamicSharedBytes,
                      Handle stream, void **arguments, void **extra) {
  LaunchConfig config{
      gridX,  gridY,   gridZ, blockX, blockY, blockZ, dynamicSharedBytes,
      stream, nullptr, 0};
  return cuLaunchKernelEx(&config, function, arguments, extra);
}

} // namespace tilefuse::sim
