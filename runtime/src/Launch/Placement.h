//===- Placement.h - Checks where a call's tensors lie ----------*- C++ -*-===//

#ifndef TILEFUSE_RUNTIME_LAUNCH_PLACEMENT_H
#define TILEFUSE_RUNTIME_LAUNCH_PLACEMENT_H

#include "Device/Stream.h"

namespace tilefuse::runtime {

/// Checks that a call on host memory has all its arrays, and that no output
/// overlaps a tensor that it does not alias.
void checkHostTensors(const RunPlan &run, const tilefuse_call &call);

/// The bytes of one tensor, or of the workspace.
struct Extent {
  uint64_t begin, end;
  uint32_t tensor;
  bool isWritten;
};

/// The addresses that kernels get in a call on device memory. Kernels need
/// aligned buffers, so a misaligned one is replaced by a copy. The copies
/// follow the program's own part of the workspace.
class DevicePlacement {
public:
  explicit DevicePlacement(const RunPlan &run);

  /// Takes null data, and outputs that are left out, to be aligned.
  size_t getWorkspaceSize(const tilefuse_call &call) const;

  /// Checks the call's tensors and workspace, unless they are the last call's.
  void check(const tilefuse_call &call);

  /// These are about the call last checked.
  size_t getWorkspaceSize() const { return workspaceBytes; }
  /// Each tensor's address, then the workspace's.
  std::span<const CUdeviceptr> place(CUdeviceptr workspace);
  /// These go before and after the kernels, and after `place`.
  void copyIn(const Stream &stream) const;
  void copyOut(const Stream &stream) const;

private:
  struct Copy {
    size_t tensor, offset;
  };

  template <typename Visit>
  size_t forEachCopy(const tilefuse_call &call, Visit visit) const;
  bool isLastCall(const tilefuse_call &call) const;
  void checkAliases(const tilefuse_call &call) const;

  const RunPlan &run;
  /// For each tensor that owns a buffer, whether the run writes to it.
  std::vector<char> isWritten;

  bool isChecked = false;
  /// As the caller gave them, and as the kernels get them.
  std::vector<CUdeviceptr> given, placed;
  size_t workspaceBytes = 0;
  std::vector<Copy> copies;
  /// Kept so that a check allocates nothing.
  std::vector<Extent> extents;
};

} // namespace tilefuse::runtime

#endif // TILEFUSE_RUNTIME_LAUNCH_PLACEMENT_H
