//===- Launches.cpp - The launches of a plan, ready to queue --------------===//

#include "Launch/Launches.h"

using namespace tilefuse::artifact;
using namespace tilefuse::runtime;

Launches::Launches(const LoadedProgram &program, const RunPlan &run)
    : program(program), run(run), driver(program.getDriver()),
      bound(run.tensors.size() + 1), uses(bound.size()) {
  size_t slotCount = 0, mapCount = 0;
  for (const RunPlan::Launch &launch : run.launches) {
    slotCount += launch.values.size();
    mapCount += launch.tensorMaps.size();
  }
  // These are pointed into, so they must not move as they fill.
  slots.reserve(slotCount);
  tensorMaps.reserve(mapCount);
  parameters.reserve(slotCount + mapCount);
  launches.reserve(run.launches.size());

  for (const RunPlan::Launch &launch : run.launches) {
    auto index = static_cast<uint32_t>(launches.size());
    const KernelT &kernel = getKernel(index);
    const auto &loaded = program.getKernel(launch.source->kernel);
    uint32_t blocks = launch.source->persistent
                          ? std::min(launch.blocks, loaded.residentBlocks)
                          : launch.blocks;
    KernelNode node{loaded.function,
                    {blocks, 1, 1},
                    {kernel.threads_per_block, 1, 1},
                    kernel.dynamic_shared_bytes,
                    parameters.data() + parameters.size(),
                    nullptr};
    launches.push_back({node, slots.size(), tensorMaps.size()});

    for (size_t i = 0; i < launch.values.size(); ++i) {
      const Argument &argument = launch.source->arguments[i];
      Use use{index, static_cast<uint32_t>(slots.size()),
              static_cast<uint64_t>(launch.values[i])};
      parameters.push_back(&slots.emplace_back(use.offset));
      if (argument.kind() == ArgumentKind::Constant)
        slots.back() = program.getConstant(argument.index());
      else if (argument.kind() == ArgumentKind::Input)
        uses[argument.index()].push_back(use);
      else if (argument.kind() == ArgumentKind::Output)
        uses[run.inputCount + argument.index()].push_back(use);
      else if (argument.kind() == ArgumentKind::Workspace)
        uses.back().push_back(use);
    }
    for (size_t i = 0; i < launch.tensorMaps.size(); ++i)
      parameters.push_back(&tensorMaps.emplace_back());
  }
}

const KernelT &Launches::getKernel(size_t index) const {
  return *program.getProgram().kernels[run.launches[index].source->kernel];
}

void Launches::bind(std::span<const CUdeviceptr> addresses) {
  for (size_t i = 0; i < bound.size(); ++i) {
    if (bound[i] == addresses[i])
      continue;
    bound[i] = addresses[i];
    for (const Use &use : uses[i]) {
      slots[use.slot] = bound[i] + use.offset;
      Launch &launch = launches[use.launch];
      launch.hasStaleTensorMaps = true;
      if (executable.get() && !std::exchange(launch.hasStaleNode, true))
        staleNodes.push_back(use.launch);
    }
  }
}

void Launches::encodeTensorMaps(size_t index) {
  Launch &launch = launches[index];
  size_t position = launch.firstTensorMap;
  for (const SizedTensorMap &map : run.launches[index].tensorMaps)
    tensorMaps[position++] =
        map.encode(driver, slots[launch.firstSlot + map.getArgument()]);
  launch.hasStaleTensorMaps = false;
}

void Launches::queueOne(size_t index, const Stream &stream) {
  const KernelNode &kernel = refresh(index);
  CUresult result = driver.cuLaunchKernel(
      kernel.function, kernel.grid[0], 1, 1, kernel.block[0], 1, 1,
      kernel.sharedBytes, stream.get(), kernel.parameters, nullptr);
  if (result != CUresult::Success)
    driver.check(result, "launch kernel ", getKernel(index).name);
}

void Launches::queueEach(const Stream &stream, const tilefuse_call &call) {
  for (size_t i = 0; i < launches.size(); ++i) {
    queueOne(i, stream);
    if (call.on_launch) {
      tilefuse_launch_stats stats = getStats(i);
      call.on_launch(&stats, call.user_data);
    }
  }
}

bool Launches::graphPays() const {
  return launches.size() > 1 && driver.cuGraphLaunch;
}

void Launches::replay(const Stream &stream, const tilefuse_call &call) {
  // A graph costs many launches to make, and a decoder meets most shapes once.
  bool isRepeat = std::exchange(hasRun, true);
  // A graph cannot be launched into a capture.
  if (!isRepeat || !graphPays() || call.on_launch || stream.isCapturing())
    return queueEach(stream, call);
  prepareGraph();
  driver.check(driver.cuGraphLaunch(executable.get(), stream.get()),
               "launch the graph of kernels");
}

void Launches::prepareGraph() {
  hasRun = true;
  if (executable.get())
    updateGraph();
  else if (graphPays())
    buildGraph();
}

void Launches::buildGraph() {
  Context::Scope scope(program.getContext());
  // So that binding never allocates.
  staleNodes.reserve(launches.size());
  CUgraph created = nullptr;
  driver.check(driver.cuGraphCreate(&created, 0), "create a graph");
  OwnedGraph chain(driver, created);
  for (size_t i = 0; i < launches.size(); ++i) {
    driver.check(
        driver.cuGraphAddKernelNode(&launches[i].node, created,
                                    i ? &launches[i - 1].node : nullptr,
                                    i ? 1 : 0, &refresh(i)),
        "add kernel ", getKernel(i).name, " to a graph");
  }
  CUgraphExec instance = nullptr;
  driver.check(driver.cuGraphInstantiateWithFlags(&instance, created, 0),
               "instantiate the graph of kernels");
  executable = {driver, instance};
  graph = std::move(chain);
}

/// Launches that are already queued keep the parameters that they had.
void Launches::updateGraph() {
  for (; !staleNodes.empty(); staleNodes.pop_back()) {
    uint32_t index = staleNodes.back();
    Launch &launch = launches[index];
    CUresult result = driver.cuGraphExecKernelNodeSetParams(
        executable.get(), launch.node, &refresh(index));
    if (result != CUresult::Success)
      driver.check(result, "update kernel ", getKernel(index).name,
                   " in its graph");
    launch.hasStaleNode = false;
  }
}

/// The driver lets queued launches of the graph finish.
void Launches::dropGraph() noexcept {
  if (!executable.get())
    return;
  Context::Scope scope(program.getContext(), Context::Purpose::Destroy);
  executable = {};
  graph = {};
}

tilefuse_launch_stats Launches::getStats(size_t index) const {
  tilefuse_launch_stats stats{};
  stats.kernel_name = getKernel(index).name.c_str();
  stats.blocks = launches[index].kernel.grid[0];
  stats.threads_per_block = launches[index].kernel.block[0];
  stats.shared_bytes =
      program.getKernel(run.launches[index].source->kernel).sharedBytes;

  tilefuse_sim_counters counters{};
  counters.struct_size = sizeof(counters);
  if (!driver.simGetCounters || driver.simGetCounters(&counters) != 0)
    return stats;
  stats.has_counters = 1;
  stats.warp_instructions = counters.warp_instructions;
  stats.tensor_instructions = counters.tensor_instructions;
  stats.global_bytes_read = counters.global_bytes_read;
  stats.global_bytes_written = counters.global_bytes_written;
  stats.shared_bank_conflicts = counters.shared_bank_conflicts;
  return stats;
}
