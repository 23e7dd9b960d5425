//===- RunPlan.cpp - A program's sizes and launches for one shape ---------===//

#include "Launch/RunPlan.h"

#include "Launch/Shapes.h"

#include <algorithm>

using namespace tilefuse::artifact;
using namespace tilefuse::runtime;

static int64_t evaluateArgument(const Shapes &shapes, const Argument &argument,
                                int64_t workspaceBytes) {
  if (argument.kind() == ArgumentKind::Int32)
    return shapes.evaluate(argument.index(), "a kernel's 32-bit argument",
                           INT32_MIN, INT32_MAX);
  if (argument.kind() != ArgumentKind::Workspace)
    return 0;
  int64_t offset = shapes.evaluate(argument.index(), "a workspace offset", 0,
                                   workspaceBytes);
  if (offset % bufferAlignment)
    shapes.reject(concat("the workspace offset ", offset, " is misaligned"));
  return offset;
}

static RunPlan::Tensor sizeTensor(const Shapes &shapes, const TensorT &tensor,
                                  size_t index) {
  tilefuse_type type = getApiType(tensor.type);
  size_t bytes = shapes.getByteSize(tensor);
  size_t bufferBytes = tensor.storage.empty() ? bytes : getElementSize(type);
  std::vector<int64_t> storage = shapes.getStorage(tensor);
  for (int64_t size : storage)
    if (__builtin_mul_overflow(bufferBytes, size, &bufferBytes) ||
        bufferBytes > INT64_MAX)
      shapes.reject(concat("the storage of '", tensor.name, "' is too large"));
  return {&tensor,
          type,
          shapes.getShape(tensor),
          std::move(storage),
          bytes,
          bufferBytes,
          tensor.alias < 0 ? index : static_cast<size_t>(tensor.alias)};
}

RunPlan::RunPlan(const PlanT &plan, const ProgramT &program,
                 const tilefuse_call &call)
    : inputCount(plan.inputs.size()) {
  Shapes shapes(plan, {call.inputs, call.input_count});
  if (call.output_count)
    shapes.checkOutputs({call.outputs, call.output_count});
  tensors.reserve(plan.inputs.size() + plan.outputs.size());
  for (const auto *list : {&plan.inputs, &plan.outputs})
    for (const auto &tensor : *list)
      tensors.push_back(sizeTensor(shapes, *tensor, tensors.size()));
  workspaceBytes =
      shapes.evaluate(program.workspace_bytes, "the workspace size", 0);

  for (const auto &launch : program.launches) {
    if (!std::ranges::all_of(launch->guards, [&](uint32_t guard) {
          return shapes.evaluate(guard, "a launch's guard") >= 0;
        }))
      continue;
    auto blocks = static_cast<uint32_t>(shapes.evaluate(
        launch->block_count, "a launch's block count", 0, INT32_MAX));
    if (blocks == 0)
      continue;
    launches.push_back({launch.get(), blocks, {}, {}});
    for (const auto &recipe : launch->tensor_maps)
      launches.back().tensorMaps.emplace_back(*recipe, shapes);
    launches.back().values.reserve(launch->arguments.size());
    for (const Argument &argument : launch->arguments)
      launches.back().values.push_back(
          evaluateArgument(shapes, argument, workspaceBytes));
  }
}

bool RunPlan::matches(const tilefuse_call &call) const {
  size_t count = call.input_count + call.output_count;
  if (call.input_count != inputCount ||
      (call.output_count && count != tensors.size()))
    return false;
  for (size_t i = 0; i < count; ++i) {
    const tilefuse_tensor &given = getTensor(call, i);
    const Tensor &planned = tensors[i];
    if (given.type != planned.type || given.rank != planned.shape.size() ||
        (given.rank && !given.shape))
      return false;
    for (size_t axis = 0; axis < given.rank; ++axis)
      if (given.shape[axis] != planned.shape[axis])
        return false;
  }
  return true;
}

std::string RunPlan::describeTensor(size_t index) const {
  return concat(index < inputCount ? "input '" : "output '",
                tensors[index].declared->name, "'");
}
