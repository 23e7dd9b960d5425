//===- Executable.cpp - The runtime's C API, in the tool's terms ----------===//

#include "Running/Executable.h"

#include "Elements.h"
#include "tilefuse/Report/Figures.h"

using namespace llvm;
using namespace tilefuse;
using namespace tilefuse::tool;

// The two enums are converted by value.
static_assert(TILEFUSE_F32 == static_cast<int>(ElementType::F32) &&
              TILEFUSE_F16 == static_cast<int>(ElementType::F16) &&
              TILEFUSE_BF16 == static_cast<int>(ElementType::BF16) &&
              TILEFUSE_I32 == static_cast<int>(ElementType::I32) &&
              TILEFUSE_I64 == static_cast<int>(ElementType::I64) &&
              TILEFUSE_BOOL == static_cast<int>(ElementType::Bool) &&
              TILEFUSE_I8 == static_cast<int>(ElementType::I8) &&
              TILEFUSE_U8 == static_cast<int>(ElementType::U8) &&
              TILEFUSE_F8E4M3 == static_cast<int>(ElementType::F8E4M3) &&
              TILEFUSE_F8E5M2 == static_cast<int>(ElementType::F8E5M2));

static Error check(tilefuse_status status) {
  if (status == TILEFUSE_OK)
    return Error::success();
  return createStringError(tilefuse_last_error());
}

Expected<tilefuse_device_info> tool::findDevice(tilefuse_device_kind kind) {
  tilefuse_device_info info;
  tilefuse_device_info_init(&info);
  if (Error error = check(tilefuse_device_get_info(kind, 0, &info)))
    return error;
  return info;
}

Expected<Executable> Executable::fromFile(const std::string &path) {
  tilefuse_artifact *artifact = nullptr;
  if (Error error = check(tilefuse_artifact_load_file(path.c_str(), &artifact)))
    return error;
  return Executable(artifact);
}

Expected<Executable> Executable::fromBytes(StringRef bytes) {
  tilefuse_artifact *artifact = nullptr;
  if (Error error = check(
          tilefuse_artifact_load_memory(bytes.data(), bytes.size(), &artifact)))
    return error;
  return Executable(artifact);
}

static std::vector<TensorDeclaration>
getDeclarations(const tilefuse_artifact *artifact, size_t count,
                decltype(tilefuse_artifact_get_input) *getInfo) {
  std::vector<TensorDeclaration> declarations(count);
  for (auto [index, declared] : enumerate(declarations)) {
    const tilefuse_tensor_info *info = nullptr;
    cantFail(check(getInfo(artifact, index, &info)));
    declared.name = info->name;
    declared.type = static_cast<ElementType>(info->type);
    for (size_t dim = 0; dim < info->rank; ++dim) {
      if (info->shape[dim] >= 0)
        declared.shape.push_back({info->shape[dim], ""});
      else
        declared.shape.push_back(
            {0, info->dim_names[dim] ? info->dim_names[dim] : "?"});
    }
  }
  return declarations;
}

std::vector<TensorDeclaration> Executable::getInputs() const {
  return getDeclarations(artifact.get(),
                         tilefuse_artifact_input_count(artifact.get()),
                         tilefuse_artifact_get_input);
}

std::vector<TensorDeclaration> Executable::getOutputs() const {
  return getDeclarations(artifact.get(),
                         tilefuse_artifact_output_count(artifact.get()),
                         tilefuse_artifact_get_output);
}

static std::vector<tilefuse_tensor> getViews(ArrayRef<HostTensor> tensors) {
  std::vector<tilefuse_tensor> views;
  for (const HostTensor &tensor : tensors)
    views.push_back({const_cast<std::byte *>(tensor.bytes.data()),
                     static_cast<tilefuse_type>(tensor.type),
                     tensor.shape.size(), tensor.shape.data()});
  return views;
}

Expected<std::vector<HostTensor>>
Executable::allocateOutputs(ArrayRef<tilefuse_tensor> inputs) const {
  std::vector<HostTensor> outputs;
  for (const TensorDeclaration &declared : getOutputs()) {
    std::vector<int64_t> shape(declared.shape.size());
    if (Error error = check(tilefuse_artifact_get_output_shape(
            artifact.get(), inputs.data(), inputs.size(), outputs.size(),
            shape.data())))
      return error;
    outputs.push_back({declared.type, std::move(shape), {}});
  }
  if (Error error = checkFitInMemory(outputs, "the outputs"))
    return error;
  for (HostTensor &output : outputs)
    output.bytes.resize(*countBytes(output.type, output.shape));
  return outputs;
}

static LaunchRecord makeRecord(tilefuse_launch_stats stats) {
  const char *kernel = std::exchange(stats.kernel_name, nullptr);
  return {kernel, stats};
}

void tool::writeLaunchRecord(json::OStream &json, const LaunchRecord &launch) {
  const tilefuse_launch_stats &stats = launch.stats;
  json.attribute("name", toJson(launch.kernelName));
  json.attribute("blocks", stats.blocks);
  json.attribute("threads_per_block", stats.threads_per_block);
  json.attribute("shared_bytes", stats.shared_bytes);
  if (!stats.has_counters)
    return;
  json.attribute("warp_instructions", stats.warp_instructions);
  json.attribute("tensor_instructions", stats.tensor_instructions);
  json.attribute("global_bytes_read", stats.global_bytes_read);
  json.attribute("global_bytes_written", stats.global_bytes_written);
  json.attribute("shared_bank_conflicts", stats.shared_bank_conflicts);
}

static tilefuse_call makeCall(ArrayRef<tilefuse_tensor> inputs,
                              ArrayRef<tilefuse_tensor> outputs) {
  tilefuse_call call;
  tilefuse_call_init(&call);
  call.inputs = inputs.data();
  call.input_count = inputs.size();
  call.outputs = outputs.data();
  call.output_count = outputs.size();
  return call;
}

Expected<Executable::Module> Executable::prepare(ArrayRef<HostTensor> inputs,
                                                 tilefuse_device_kind device,
                                                 Execution &execution) const {
  // Host tensors are copied to aligned memory, so ask with no addresses.
  std::vector<tilefuse_tensor> shapes = getViews(inputs);
  for (tilefuse_tensor &shape : shapes)
    shape.data = nullptr;
  if (Error error = allocateOutputs(shapes).moveInto(execution.outputs))
    return error;

  tilefuse_module_options options;
  tilefuse_module_options_init(&options);
  options.device = device;
  tilefuse_module *created = nullptr;
  if (Error error =
          check(tilefuse_module_create(artifact.get(), &options, &created)))
    return error;
  Module module(created, tilefuse_module_release);
  execution.target = tilefuse_module_target(created);
  tilefuse_call call = makeCall(shapes, {});
  if (Error error = check(tilefuse_module_get_workspace_size(
          created, &call, &execution.workspaceBytes)))
    return error;
  return module;
}

Expected<Execution>
Executable::run(ArrayRef<HostTensor> inputs, tilefuse_device_kind device,
                function_ref<void(StringRef)> onLaunch) const {
  Execution execution;
  Expected<Module> module = prepare(inputs, device, execution);
  if (!module)
    return module.takeError();
  std::vector<tilefuse_tensor> inputViews = getViews(inputs);
  std::vector<tilefuse_tensor> outputViews = getViews(execution.outputs);
  tilefuse_call call = makeCall(inputViews, outputViews);
  auto record = [&](const tilefuse_launch_stats &stats) {
    execution.launches.push_back(makeRecord(stats));
    if (onLaunch)
      onLaunch(stats.kernel_name);
  };
  call.on_launch = [](const tilefuse_launch_stats *stats, void *recorder) {
    (*static_cast<decltype(record) *>(recorder))(*stats);
  };
  call.user_data = &record;
  if (Error error = check(tilefuse_module_run_host(module->get(), &call)))
    return error;
  return execution;
}

namespace {
/// How a tensor lies in its buffer on the device.
class Storage {
public:
  Storage(const HostTensor &tensor, const tilefuse_tensor_info &info)
      : tensor(tensor), shape(tensor.shape) {
    for (size_t axis = 0; info.storage_shape && axis < shape.size(); ++axis)
      shape[axis] = std::max(shape[axis], info.storage_shape[axis]);
  }

  size_t getSize() const { return countBytes(tensor.type, shape).value_or(0); }

  /// Calls `copy` with each run's place in the tensor and in the buffer.
  void forEachRun(function_ref<void(size_t, size_t, size_t)> copy) const {
    size_t outer = shape.size(), length = widthOf(tensor.type);
    while (outer > 0 && shape[outer - 1] == tensor.shape[outer - 1])
      length *= shape[--outer];
    size_t pitch = length;
    if (outer > 0) {
      pitch *= shape[--outer];
      length *= tensor.shape[outer];
    }
    for (size_t dense = 0; dense < tensor.bytes.size(); dense += length) {
      size_t stored = 0, stride = pitch, rest = dense / length;
      for (size_t axis = outer; axis-- > 0; rest /= tensor.shape[axis]) {
        stored += rest % tensor.shape[axis] * stride;
        stride *= shape[axis];
      }
      copy(dense, stored, length);
    }
  }

private:
  const HostTensor &tensor;
  std::vector<int64_t> shape;
};
} // namespace

/// Bytes that no kernel writes read as NaN, and so cannot pass for a result.
static std::vector<std::byte> makePoison(size_t size) {
  return std::vector<std::byte>(size, ~std::byte());
}

/// The module frees the buffer.
static Error upload(const tilefuse_module *module, ArrayRef<std::byte> bytes,
                    void *&buffer) {
  if (Error error =
          check(tilefuse_module_allocate(module, bytes.size(), &buffer)))
    return error;
  return check(tilefuse_module_upload(module, buffer, bytes.data(),
                                      bytes.size(),
                                      /*stream=*/nullptr));
}

static Error timeCall(const tilefuse_module *module, const tilefuse_call &call,
                      const TimingPlan &plan, Execution &execution) {
  tilefuse_timing_options options;
  tilefuse_timing_options_init(&options);
  options.warmups = plan.warmups;
  options.repeats = plan.repeats;
  options.flush_l2 = plan.flushesCache;
  options.on_launch = [](const tilefuse_launch_stats *stats,
                         const tilefuse_timing *timing, void *timed) {
    auto &launches = static_cast<Execution *>(timed)->launches;
    launches.emplace_back(makeRecord(*stats)).timing = *timing;
  };
  options.on_run = [](const tilefuse_timing *timing, void *timed) {
    static_cast<Execution *>(timed)->timing = *timing;
  };
  options.user_data = &execution;
  return check(tilefuse_module_time(module, &call, &options));
}

Expected<Execution> Executable::time(ArrayRef<HostTensor> inputs,
                                     tilefuse_device_kind device,
                                     const TimingPlan &plan) const {
  Execution execution;
  Expected<Module> loaded = prepare(inputs, device, execution);
  if (!loaded)
    return loaded.takeError();
  const tilefuse_module *module = loaded->get();
  auto getInfo = [&](decltype(tilefuse_artifact_get_input) *get, size_t index) {
    const tilefuse_tensor_info *info = nullptr;
    cantFail(check(get(artifact.get(), index, &info)));
    return *info;
  };

  std::vector<tilefuse_tensor> inputViews = getViews(inputs);
  for (size_t index = 0; index < inputs.size(); ++index) {
    Storage storage(inputs[index], getInfo(tilefuse_artifact_get_input, index));
    std::vector<std::byte> bytes = makePoison(storage.getSize());
    storage.forEachRun([&](size_t dense, size_t stored, size_t length) {
      std::memcpy(&bytes[stored], &inputs[index].bytes[dense], length);
    });
    if (Error error = upload(module, bytes, inputViews[index].data))
      return error;
  }
  std::vector<tilefuse_tensor> outputViews = getViews(execution.outputs);
  std::vector<Storage> outputs;
  for (auto [index, output, view] : enumerate(execution.outputs, outputViews)) {
    tilefuse_tensor_info info = getInfo(tilefuse_artifact_get_output, index);
    outputs.emplace_back(output, info);
    if (info.alias >= 0)
      view.data = inputViews[info.alias].data;
    else if (Error error = upload(module, makePoison(outputs.back().getSize()),
                                  view.data))
      return error;
  }
  tilefuse_call call = makeCall(inputViews, outputViews);
  call.workspace_size = execution.workspaceBytes;
  if (Error error =
          upload(module, makePoison(call.workspace_size), call.workspace))
    return error;

  // Timing on the simulator is one run, so that run serves for both.
  bool runsOnce = device == TILEFUSE_DEVICE_SIM;
  if (Error error = runsOnce ? timeCall(module, call, plan, execution)
                             : check(tilefuse_module_run_device(module, &call)))
    return error;
  for (size_t index = 0; index < outputs.size(); ++index) {
    std::vector<std::byte> bytes(outputs[index].getSize());
    if (Error error = check(tilefuse_module_download(
            module, bytes.data(), outputViews[index].data, bytes.size(),
            /*stream=*/nullptr)))
      return error;
    outputs[index].forEachRun([&](size_t dense, size_t stored, size_t length) {
      std::memcpy(&execution.outputs[index].bytes[dense], &bytes[stored],
                  length);
    });
  }
  if (!runsOnce)
    if (Error error = timeCall(module, call, plan, execution))
      return error;
  return execution;
}
