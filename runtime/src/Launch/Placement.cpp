//===- Placement.cpp - Checks where a call's tensors lie ------------------===//

#include "Launch/Placement.h"

#include <algorithm>

using namespace tilefuse::artifact;
using namespace tilefuse::runtime;

static void checkHasOutputs(const RunPlan &run, const tilefuse_call &call) {
  if (call.input_count + call.output_count != run.tensors.size())
    fail(TILEFUSE_INVALID_ARGUMENT, "the call has no outputs");
}

[[noreturn]] static void failNull(const RunPlan &run, size_t index) {
  fail(TILEFUSE_INVALID_ARGUMENT, "the data of ", run.describeTensor(index),
       " is null",
       run.tensors[index].bytes
           ? ""
           : "; it has no elements, but must point to its storage");
}

static Extent getExtent(const RunPlan &run, const tilefuse_call &call,
                        size_t index, size_t bytes, bool isWritten) {
  uint64_t begin = asDeviceAddress(getTensor(call, index).data);
  if (!begin)
    failNull(run, index);
  return {begin, begin + bytes, static_cast<uint32_t>(index), isWritten};
}

/// Only extents that are both read, or are of an aliased pair, may overlap.
static void checkDisjoint(const RunPlan &run, std::span<Extent> extents) {
  size_t workspace = run.tensors.size();
  auto getOwner = [&](const Extent &extent) {
    return extent.tensor == workspace ? workspace
                                      : run.tensors[extent.tensor].owner;
  };
  auto describe = [&](const Extent &extent) {
    return extent.tensor == workspace ? "the workspace"
                                      : run.describeTensor(extent.tensor);
  };
  std::ranges::sort(extents, {}, &Extent::begin);
  for (size_t i = 0; i < extents.size(); ++i) {
    for (size_t j = i + 1;
         j < extents.size() && extents[j].begin < extents[i].end; ++j) {
      auto [first, second] =
          std::ranges::minmax(extents[i], extents[j], {}, &Extent::tensor);
      if ((first.isWritten || second.isWritten) &&
          getOwner(first) != getOwner(second))
        fail(TILEFUSE_INVALID_ARGUMENT, describe(second), " overlaps ",
             describe(first), ", and the run writes to that memory");
    }
  }
}

void tilefuse::runtime::checkHostTensors(const RunPlan &run,
                                         const tilefuse_call &call) {
  checkHasOutputs(run, call);
  std::vector<Extent> extents;
  for (size_t i = 0; i < run.tensors.size(); ++i)
    if (size_t bytes = run.tensors[i].bytes)
      extents.push_back(getExtent(run, call, i, bytes, i >= run.inputCount));
  checkDisjoint(run, extents);
}

DevicePlacement::DevicePlacement(const RunPlan &run)
    : run(run), isWritten(run.tensors.size()), given(run.tensors.size() + 1),
      placed(given.size()) {
  for (size_t i = run.inputCount; i < run.tensors.size(); ++i)
    isWritten[run.tensors[i].owner] = true;
  copies.reserve(run.tensors.size());
  extents.reserve(given.size());
}

/// Returns the size of the workspace.
template <typename Visit>
size_t DevicePlacement::forEachCopy(const tilefuse_call &call,
                                    Visit visit) const {
  size_t end = run.workspaceBytes;
  for (size_t i = 0; i < call.input_count + call.output_count; ++i) {
    const RunPlan::Tensor &tensor = run.tensors[i];
    if (asDeviceAddress(getTensor(call, i).data) % bufferAlignment == 0 ||
        tensor.bufferBytes == 0 || tensor.owner != i)
      continue;
    size_t offset = 0;
    if (__builtin_add_overflow(end, -end % bufferAlignment, &offset) ||
        __builtin_add_overflow(offset, tensor.bufferBytes, &end))
      fail(TILEFUSE_INVALID_ARGUMENT, "the workspace would be too large");
    visit(Copy{i, offset});
  }
  return end;
}

size_t DevicePlacement::getWorkspaceSize(const tilefuse_call &call) const {
  return forEachCopy(call, [](Copy) {});
}

bool DevicePlacement::isLastCall(const tilefuse_call &call) const {
  if (!isChecked || given.back() != asDeviceAddress(call.workspace))
    return false;
  for (size_t i = 0; i < run.tensors.size(); ++i)
    if (given[i] != asDeviceAddress(getTensor(call, i).data))
      return false;
  return true;
}

void DevicePlacement::checkAliases(const tilefuse_call &call) const {
  for (size_t i = run.inputCount; i < run.tensors.size(); ++i) {
    const RunPlan::Tensor &output = run.tensors[i];
    if (output.bufferBytes &&
        getTensor(call, i).data != getTensor(call, output.owner).data)
      fail(TILEFUSE_INVALID_ARGUMENT, run.describeTensor(i), " updates ",
           run.describeTensor(output.owner),
           " in place, so the two must have the same data");
  }
}

void DevicePlacement::check(const tilefuse_call &call) {
  checkHasOutputs(run, call);
  CUdeviceptr workspace = asDeviceAddress(call.workspace);
  if (workspace % bufferAlignment)
    fail(TILEFUSE_INVALID_ARGUMENT, "the workspace is not aligned to ",
         bufferAlignment, " bytes");
  bool isNew = !isLastCall(call);
  if (isNew) {
    isChecked = false;
    extents.clear();
    for (size_t i = 0; i < run.tensors.size(); ++i) {
      const RunPlan::Tensor &tensor = run.tensors[i];
      given[i] = asDeviceAddress(getTensor(call, i).data);
      placed[i] = tensor.bufferBytes ? given[i] : 0;
      if (tensor.bufferBytes && tensor.owner == i)
        extents.push_back(
            getExtent(run, call, i, tensor.bufferBytes, isWritten[i]));
    }
    given.back() = workspace;
    checkAliases(call);
    copies.clear();
    workspaceBytes =
        forEachCopy(call, [&](Copy copy) { copies.push_back(copy); });
  }

  if (workspace && call.workspace_size < workspaceBytes)
    fail(TILEFUSE_INVALID_ARGUMENT, "the workspace has ", call.workspace_size,
         " bytes, but this call needs ", workspaceBytes,
         copies.empty() ? "" : ", with copies of misaligned tensors");
  if (!isNew)
    return;
  if (workspace && workspaceBytes)
    extents.push_back({workspace, workspace + workspaceBytes,
                       static_cast<uint32_t>(run.tensors.size()), true});
  checkDisjoint(run, extents);
  isChecked = true;
}

std::span<const CUdeviceptr> DevicePlacement::place(CUdeviceptr workspace) {
  placed.back() = workspace;
  if (copies.empty())
    return placed;
  for (auto [tensor, offset] : copies)
    placed[tensor] = workspace + offset;
  for (size_t i = run.inputCount; i < run.tensors.size(); ++i)
    placed[i] = placed[run.tensors[i].owner];
  return placed;
}

void DevicePlacement::copyIn(const Stream &stream) const {
  for (const Copy &copy : copies) {
    const RunPlan::Tensor &tensor = run.tensors[copy.tensor];
    // What lies outside an output's corner must survive the copy back.
    if (copy.tensor < run.inputCount || tensor.bytes != tensor.bufferBytes)
      stream.copy(placed[copy.tensor], given[copy.tensor], tensor.bufferBytes);
  }
}

void DevicePlacement::copyOut(const Stream &stream) const {
  for (const Copy &copy : copies)
    if (isWritten[copy.tensor])
      stream.copy(given[copy.tensor], placed[copy.tensor],
                  run.tensors[copy.tensor].bufferBytes);
}
