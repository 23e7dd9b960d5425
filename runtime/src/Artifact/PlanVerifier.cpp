//===- PlanVerifier.cpp - Checks a plan's indices and ranges --------------===//

#include "Artifact/PlanVerifier.h"

#include "Launch/TensorMaps.h"

#include <set>

using namespace tilefuse::artifact;
using namespace tilefuse::runtime;

static constexpr uint32_t maxThreadsPerBlock = 1024, maxClusterBlocks = 8;
/// A kernel's parameters must fit in 4096 bytes, and none takes more than 8.
static constexpr size_t maxArguments = 4096 / 8;

static void verifyIndex(uint64_t index, size_t count, const std::string &place,
                        const char *noun) {
  if (index >= count)
    failDamaged(place, " refers to ", noun, " ", index, ", but there are ",
                count);
}

static void verifyExprIndex(const PlanT &plan, uint32_t index,
                            const std::string &place) {
  verifyIndex(index, plan.exprs.size(), place, "expression");
}

/// These strings go on as C strings.
static void verifyText(const std::string &text, const std::string &what) {
  if (text.empty() || text.find('\0') != std::string::npos)
    failDamaged(what, " is empty or holds a NUL");
}

template <typename Enum>
static void verifyEnum(Enum value, const std::string &place, const char *noun) {
  if (value > Enum::MAX)
    failDamaged(place, " has the unknown ", noun, " ", static_cast<int>(value));
}

static void verifyExprs(const PlanT &plan) {
  for (size_t i = 0; i < plan.exprs.size(); ++i) {
    const Expr &expr = plan.exprs[i];
    std::string place = concat("expression ", i);
    verifyEnum(expr.kind(), place, "kind");
    if (expr.kind() == ExprKind::Symbol)
      verifyIndex(expr.value(), plan.symbols.size(), place, "symbol");
    else if (expr.kind() != ExprKind::Constant &&
             (expr.lhs() >= i || expr.rhs() >= i))
      failDamaged(place, " refers to one that is not earlier");
  }
}

static void verifyStorage(const PlanT &plan, const TensorT &tensor,
                          const std::string &place) {
  if (tensor.storage.size() != tensor.dims.size())
    failDamaged(place, " has rank ", tensor.dims.size(),
                ", but its storage has rank ", tensor.storage.size());
  auto bytes = static_cast<int64_t>(getElementSize(getApiType(tensor.type)));
  for (size_t i = 0; i < tensor.dims.size(); ++i) {
    const Expr &dim = plan.exprs[tensor.dims[i]];
    int64_t size = tensor.storage[i];
    if (size != -1 &&
        size < (dim.kind() == ExprKind::Constant ? dim.value() : 0))
      failDamaged(place, " does not fit its storage");
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes))
      failDamaged("the storage of ", place, " is too large");
  }
}

static void verifyTensor(const PlanT &plan, const TensorT &tensor,
                         const std::string &place) {
  verifyText(tensor.name, "the name of " + place);
  verifyEnum(tensor.type, place, "element type");
  for (uint32_t dim : tensor.dims) {
    verifyExprIndex(plan, dim, place);
    const Expr &expr = plan.exprs[dim];
    if (expr.kind() == ExprKind::Constant && expr.value() < 0)
      failDamaged(place, " has a dimension of ", expr.value());
  }
  if (!tensor.storage.empty())
    verifyStorage(plan, tensor, place);
}

static void verifyOutputs(const PlanT &plan) {
  std::set<int32_t> taken;
  for (size_t i = 0; i < plan.outputs.size(); ++i) {
    const TensorT &output = *plan.outputs[i];
    std::string place = concat("output ", i);
    verifyTensor(plan, output, place);
    if (output.alias == -1)
      continue;
    if (output.alias < 0)
      failDamaged(place, " aliases input ", output.alias);
    verifyIndex(output.alias, plan.inputs.size(), place, "input");
    const TensorT &input = *plan.inputs[output.alias];
    if (output.type != input.type || output.storage != input.storage ||
        output.dims.size() != input.dims.size())
      failDamaged(place, " differs in type, rank or storage from input ",
                  output.alias, ", which it aliases");
    for (size_t axis = 0; axis < output.storage.size(); ++axis)
      if (output.storage[axis] == -1 && output.dims[axis] != input.dims[axis])
        failDamaged(place, " differs from input ", output.alias,
                    " along an axis that has no capacity");
    if (!taken.insert(output.alias).second)
      failDamaged("two outputs alias input ", output.alias);
  }
}

static void verifyInputs(const PlanT &plan) {
  std::set<std::string_view> names;
  std::vector<bool> isBound(plan.symbols.size());
  for (size_t i = 0; i < plan.inputs.size(); ++i) {
    const TensorT &input = *plan.inputs[i];
    verifyTensor(plan, input, concat("input ", i));
    if (input.alias != -1)
      failDamaged("input ", i, " has an alias, as only an output may");
    if (!names.insert(input.name).second)
      failDamaged("two inputs are named '", input.name, "'");
    for (uint32_t dim : input.dims) {
      const Expr &expr = plan.exprs[dim];
      if (expr.kind() == ExprKind::Symbol)
        isBound[expr.value()] = true;
      else if (expr.kind() != ExprKind::Constant)
        failDamaged("input ", i,
                    " has a dimension that is neither a constant nor a symbol");
    }
  }
  for (const Expr &expr : plan.exprs)
    if (expr.kind() == ExprKind::Symbol && !isBound[expr.value()])
      failDamaged("no input binds the symbol '", plan.symbols[expr.value()],
                  "'");
}

static void verifyConstants(const PlanT &plan, uint64_t weightsSize) {
  for (size_t i = 0; i < plan.constants.size(); ++i) {
    const Constant &constant = plan.constants[i];
    if (constant.offset() > weightsSize ||
        constant.size() > weightsSize - constant.offset())
      failDamaged("constant ", i, " lies outside the ", weightsSize,
                  " bytes of weights");
    if (constant.offset() % bufferAlignment)
      failDamaged("constant ", i, " is misaligned");
  }
}

static void verifyArgument(const PlanT &plan, const Argument &argument,
                           const std::string &place) {
  verifyEnum(argument.kind(), place, "argument kind");
  switch (argument.kind()) {
  case ArgumentKind::Input:
    return verifyIndex(argument.index(), plan.inputs.size(), place, "input");
  case ArgumentKind::Output:
    return verifyIndex(argument.index(), plan.outputs.size(), place, "output");
  case ArgumentKind::Constant:
    return verifyIndex(argument.index(), plan.constants.size(), place,
                       "constant");
  case ArgumentKind::Workspace:
  case ArgumentKind::Int32:
    return verifyExprIndex(plan, argument.index(), place);
  }
}

static void verifyKernel(const ProgramT &program, const KernelT &kernel,
                         const std::string &place) {
  verifyText(kernel.name, "the name of " + place);
  if (kernel.threads_per_block == 0 ||
      kernel.threads_per_block > maxThreadsPerBlock)
    failDamaged(place, " has ", kernel.threads_per_block, " threads a block");
  if (kernel.cluster_blocks == 0 || kernel.cluster_blocks > maxClusterBlocks)
    failDamaged(place, " has clusters of ", kernel.cluster_blocks, " blocks");
  if (kernel.dynamic_shared_bytes > program.shared_bytes)
    failDamaged(place, " needs more shared memory than its program declares");
}

static void verifyTensorMap(const PlanT &plan, const LaunchT &launch,
                            const TensorMapT &map, const std::string &place) {
  verifyIndex(map.argument, launch.arguments.size(), place, "argument");
  verifyEnum(map.type, place, "element type");
  size_t axes = map.extents.size(),
         bytes = getElementSize(getApiType(map.type));
  if (launch.arguments[map.argument].kind() == ArgumentKind::Int32 ||
      bytes > 4 || map.type == ElementType::Bool || axes < 2 ||
      axes > mostTensorMapAxes || map.strides.size() != axes - 1 ||
      (map.line_bytes != 32 && map.line_bytes != 64 && map.line_bytes != 128))
    failDamaged(place, " has a tensor map that describes no tensor");
  verifyExprIndex(plan, map.offset, place);
  for (const auto *exprs : {&map.extents, &map.strides})
    for (uint32_t expr : *exprs)
      verifyExprIndex(plan, expr, place);
}

static void verifyLaunch(const PlanT &plan, const ProgramT &program,
                         const LaunchT &launch, const std::string &place) {
  verifyIndex(launch.kernel, program.kernels.size(), place, "kernel");
  verifyExprIndex(plan, launch.block_count, place);
  for (uint32_t guard : launch.guards)
    verifyExprIndex(plan, guard, place);
  if (launch.arguments.size() > maxArguments)
    failDamaged(place, " has over ", maxArguments, " arguments");
  for (const Argument &argument : launch.arguments)
    verifyArgument(plan, argument, place);
  for (const auto &map : launch.tensor_maps)
    verifyTensorMap(plan, launch, *map, place);
}

static void verifyProgram(const PlanT &plan, const ProgramT &program,
                          const std::string &place) {
  verifyText(program.target, "the target of " + place);
  // A graph whose outputs are all empty needs no kernel.
  if (!program.kernels.empty())
    verifyText(program.ptx, "the PTX of " + place);
  verifyExprIndex(plan, program.workspace_bytes, place);
  for (size_t i = 0; i < program.kernels.size(); ++i)
    verifyKernel(program, *program.kernels[i],
                 concat("kernel ", i, " of ", place));
  for (size_t i = 0; i < program.launches.size(); ++i)
    verifyLaunch(plan, program, *program.launches[i],
                 concat("launch ", i, " of ", place));
}

void tilefuse::runtime::verifyPlan(const PlanT &plan, uint64_t weightsSize) {
  for (size_t i = 0; i < plan.symbols.size(); ++i)
    verifyText(plan.symbols[i], concat("the name of symbol ", i));
  verifyExprs(plan);
  verifyInputs(plan);
  verifyOutputs(plan);
  for (size_t i = 0; i < plan.requirements.size(); ++i)
    verifyExprIndex(plan, plan.requirements[i]->expr,
                    concat("requirement ", i));
  verifyConstants(plan, weightsSize);
  if (plan.programs.empty())
    failDamaged("it holds no program");
  for (size_t i = 0; i < plan.programs.size(); ++i)
    verifyProgram(plan, *plan.programs[i], concat("program ", i));
}
