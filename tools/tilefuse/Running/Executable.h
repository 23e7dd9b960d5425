//===- Executable.h - The runtime's C API, in the tool's terms --*- C++ -*-===//

#ifndef TILEFUSE_TOOL_RUNNING_EXECUTABLE_H
#define TILEFUSE_TOOL_RUNNING_EXECUTABLE_H

#include "tilefuse/Support/HostTensor.h"
#include "tilefuse/tilefuse.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/JSON.h"

#include <memory>

namespace tilefuse::tool {

llvm::Expected<tilefuse_device_info> findDevice(tilefuse_device_kind kind);

struct LaunchRecord {
  std::string kernelName;
  /// Its kernel_name is null.
  tilefuse_launch_stats stats;
  tilefuse_timing timing = {};
};

/// Writes the launch's name, shape and counters as fields of an object.
void writeLaunchRecord(llvm::json::OStream &json, const LaunchRecord &launch);

struct Execution {
  std::vector<HostTensor> outputs;
  std::string target;
  size_t workspaceBytes = 0;
  std::vector<LaunchRecord> launches;
  /// Of the whole run. It has no samples unless a GPU timed it.
  tilefuse_timing timing = {};
};

/// Zero is the runtime's own count.
struct TimingPlan {
  uint32_t warmups = 0, repeats = 0;
  bool flushesCache = true;
};

/// A loaded artifact.
class Executable {
public:
  static llvm::Expected<Executable> fromFile(const std::string &path);
  static llvm::Expected<Executable> fromBytes(llvm::StringRef bytes);

  std::vector<TensorDeclaration> getInputs() const;
  std::vector<TensorDeclaration> getOutputs() const;

  /// `onLaunch` is told of each launch once it is queued.
  llvm::Expected<Execution>
  run(llvm::ArrayRef<HostTensor> inputs, tilefuse_device_kind device,
      llvm::function_ref<void(llvm::StringRef kernel)> onLaunch = {}) const;

  /// Runs on device memory, and times that on a GPU. The outputs are those of
  /// the first run, which finds them and the workspace filled with NaNs.
  llvm::Expected<Execution> time(llvm::ArrayRef<HostTensor> inputs,
                                 tilefuse_device_kind device,
                                 const TimingPlan &plan) const;

private:
  explicit Executable(tilefuse_artifact *artifact)
      : artifact(artifact, tilefuse_artifact_release) {}

  using Module = std::unique_ptr<tilefuse_module, void (*)(tilefuse_module *)>;

  /// Loads the artifact, and sizes the execution's outputs and workspace.
  llvm::Expected<Module> prepare(llvm::ArrayRef<HostTensor> inputs,
                                 tilefuse_device_kind device,
                                 Execution &execution) const;

  llvm::Expected<std::vector<HostTensor>>
  allocateOutputs(llvm::ArrayRef<tilefuse_tensor> inputs) const;

  std::unique_ptr<tilefuse_artifact, void (*)(tilefuse_artifact *)> artifact;
};

} // namespace tilefuse::tool

#endif // TILEFUSE_TOOL_RUNNING_EXECUTABLE_H
