//===- Shapes.cpp - Binds symbols and evaluates expressions ---------------===//

#include "Launch/Shapes.h"

#include <algorithm>

using namespace tilefuse::artifact;
using namespace tilefuse::runtime;

namespace {
struct TypeTraits {
  const char *name;
  size_t size;
};
} // namespace

/// Indexed by tilefuse_type, whose values are ElementType's.
static constexpr TypeTraits typeTraits[] = {
    {"f32", 4},  {"f16", 2}, {"bf16", 2}, {"i32", 4},    {"i64", 8},
    {"bool", 1}, {"i8", 1},  {"u8", 1},   {"f8e4m3", 1}, {"f8e5m2", 1}};
static_assert(std::size(typeTraits) == TILEFUSE_F8E5M2 + 1 &&
              static_cast<int>(ElementType::MAX) == TILEFUSE_F8E5M2);

static TypeTraits getTraits(tilefuse_type type) {
  auto index = static_cast<size_t>(type);
  return index < std::size(typeTraits) ? typeTraits[index]
                                       : TypeTraits{"unknown", 0};
}

size_t tilefuse::runtime::getElementSize(tilefuse_type type) {
  return getTraits(type).size;
}

const char *tilefuse::runtime::getTypeName(tilefuse_type type) {
  return getTraits(type).name;
}

template <typename Range, typename Format>
static std::string formatList(const Range &range, Format format) {
  std::string text = "[";
  for (const auto &element : range)
    text += concat(text.size() > 1 ? ", " : "", format(element));
  return text + "]";
}

std::string tilefuse::runtime::formatShape(std::span<const int64_t> shape) {
  return formatList(shape, [](int64_t size) { return size; });
}

static std::string formatDeclaredShape(const PlanT &plan,
                                       const TensorT &input) {
  return formatList(input.dims, [&](uint32_t dim) {
    const Expr &expr = plan.exprs[dim];
    return expr.kind() == ExprKind::Symbol ? plan.symbols[expr.value()]
                                           : concat(expr.value());
  });
}

static void checkCount(size_t given, size_t declared, const char *role) {
  if (given != declared)
    fail(TILEFUSE_INVALID_ARGUMENT, "the number of ", role, "s is ", given,
         ", but the graph has ", declared);
}

/// Checks the type of `given`, and returns its shape.
static std::span<const int64_t> checkTensor(const TensorT &declared,
                                            const tilefuse_tensor &given,
                                            const char *role) {
  tilefuse_type type = getApiType(declared.type);
  if (given.type != type)
    fail(TILEFUSE_INVALID_ARGUMENT, role, " '", declared.name, "' has type ",
         getTraits(given.type).name, ", but the graph declares ",
         getTraits(type).name);
  if (given.rank && !given.shape)
    fail(TILEFUSE_INVALID_ARGUMENT, "the shape of ", role, " '", declared.name,
         "' is null");
  return {given.shape, given.rank};
}

static std::optional<int64_t> applyBinary(ExprKind kind, int64_t lhs,
                                          int64_t rhs) {
  int64_t result = 0;
  switch (kind) {
  case ExprKind::Add:
    if (__builtin_add_overflow(lhs, rhs, &result))
      return std::nullopt;
    return result;
  case ExprKind::Mul:
    if (__builtin_mul_overflow(lhs, rhs, &result))
      return std::nullopt;
    return result;
  case ExprKind::FloorDiv:
  case ExprKind::Mod: {
    if (rhs == 0)
      return std::nullopt;
    // INT64_MIN / -1 traps.
    if (rhs == -1)
      return kind == ExprKind::Mod ? 0 : applyBinary(ExprKind::Mul, lhs, -1);
    bool roundedUp = lhs % rhs != 0 && (lhs < 0) != (rhs < 0);
    if (kind == ExprKind::Mod)
      return lhs % rhs + (roundedUp ? rhs : 0);
    return lhs / rhs - (roundedUp ? 1 : 0);
  }
  case ExprKind::Min:
    return std::min(lhs, rhs);
  case ExprKind::Max:
    return std::max(lhs, rhs);
  case ExprKind::Constant:
  case ExprKind::Symbol:
    break;
  }
  return std::nullopt;
}

Shapes::Shapes(const PlanT &plan, std::span<const tilefuse_tensor> inputs)
    : plan(plan), symbols(plan.symbols.size()), values(plan.exprs.size()) {
  checkCount(inputs.size(), plan.inputs.size(), "input");
  for (size_t i = 0; i < inputs.size(); ++i)
    bindInput(*plan.inputs[i], inputs[i]);

  for (size_t i = 0; i < values.size(); ++i) {
    const Expr &expr = plan.exprs[i];
    if (expr.kind() == ExprKind::Constant)
      values[i] = expr.value();
    else if (expr.kind() == ExprKind::Symbol)
      values[i] = symbols[expr.value()].value;
    else if (values[expr.lhs()] && values[expr.rhs()])
      values[i] =
          applyBinary(expr.kind(), *values[expr.lhs()], *values[expr.rhs()]);
  }

  for (const auto &requirement : plan.requirements)
    if (evaluate(requirement->expr, "a requirement on the shapes") < 0)
      reject("the input shapes break a requirement: " + requirement->message);
  for (const auto &input : plan.inputs)
    checkFitsBuffer(*input, "input");
  for (const auto &output : plan.outputs)
    checkFitsBuffer(*output, "output");
}

std::vector<int64_t> Shapes::getStorage(const TensorT &tensor) const {
  std::vector<int64_t> storage = tensor.storage;
  for (size_t axis = 0; axis < storage.size(); ++axis)
    if (storage[axis] == -1)
      storage[axis] = evaluate(tensor.dims[axis], "a tensor's dimension", 0);
  return storage;
}

void Shapes::checkFitsBuffer(const TensorT &tensor, const char *role) const {
  if (tensor.storage.empty() && tensor.alias < 0)
    return;
  std::vector<int64_t> shape = getShape(tensor);
  auto mismatch = [&](const auto &...why) {
    reject(concat(role, " '", tensor.name, "' has shape ", formatShape(shape),
                  why...));
  };
  if (tensor.storage.empty()) {
    const TensorT &input = *plan.inputs[tensor.alias];
    if (shape != getShape(input))
      mismatch(", so it cannot update input '", input.name, "' in place");
  } else if (std::vector<int64_t> storage = getStorage(tensor);
             !std::ranges::equal(shape, storage, std::less_equal())) {
    mismatch(", which exceeds its storage of ", formatShape(storage));
  }
}

void Shapes::bindInput(const TensorT &declared, const tilefuse_tensor &given) {
  std::span<const int64_t> shape = checkTensor(declared, given, "input");
  auto mismatch = [&](const auto &...why) {
    fail(TILEFUSE_INVALID_ARGUMENT, "input '", declared.name, "' has shape ",
         formatShape(shape), ", but the graph declares ",
         formatDeclaredShape(plan, declared), why...);
  };
  if (shape.size() != declared.dims.size())
    mismatch();
  for (size_t i = 0; i < shape.size(); ++i) {
    const Expr &expr = plan.exprs[declared.dims[i]];
    if (expr.kind() == ExprKind::Constant) {
      if (shape[i] != expr.value())
        mismatch();
      continue;
    }
    const std::string &name = plan.symbols[expr.value()];
    Binding &binding = symbols[expr.value()];
    if (shape[i] < 0 || shape[i] > INT32_MAX)
      mismatch(", where ", name, " is from 0 to ", INT32_MAX);
    if (!binding.source)
      binding = {shape[i], &declared};
    else if (binding.value != shape[i])
      mismatch(", and input '", binding.source->name, "' has ", name, " = ",
               binding.value);
  }
}

int64_t Shapes::evaluate(uint32_t expr, const char *what, int64_t min,
                         int64_t max) const {
  if (!values[expr])
    reject(concat("computing ", what, " overflows or divides by zero"));
  int64_t value = *values[expr];
  if (value < min || value > max)
    reject(concat(what, " comes to ", value, ", outside the range ", min,
                  " to ", max));
  return value;
}

std::vector<int64_t> Shapes::getShape(const TensorT &tensor) const {
  std::vector<int64_t> shape;
  shape.reserve(tensor.dims.size());
  for (uint32_t dim : tensor.dims)
    shape.push_back(evaluate(dim, "an output's dimension", 0));
  return shape;
}

size_t Shapes::getByteSize(const TensorT &tensor) const {
  std::vector<int64_t> shape = getShape(tensor);
  if (std::ranges::count(shape, 0))
    return 0;
  auto bytes = static_cast<int64_t>(getElementSize(getApiType(tensor.type)));
  for (int64_t size : shape)
    if (__builtin_mul_overflow(bytes, size, &bytes))
      reject(concat("'", tensor.name, "' is too large, with shape ",
                    formatShape(shape)));
  return bytes;
}

void Shapes::checkOutputs(std::span<const tilefuse_tensor> outputs) const {
  checkCount(outputs.size(), plan.outputs.size(), "output");
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorT &declared = *plan.outputs[i];
    std::span<const int64_t> given =
        checkTensor(declared, outputs[i], "output");
    std::vector<int64_t> shape = getShape(declared);
    if (!std::ranges::equal(given, shape))
      fail(TILEFUSE_INVALID_ARGUMENT, "output '", declared.name, "' has shape ",
           formatShape(given), ", but these inputs give ", formatShape(shape));
  }
}

void Shapes::reject(const std::string &message) const {
  std::string bindings;
  for (size_t i = 0; i < symbols.size(); ++i)
    if (symbols[i].source)
      bindings += concat(bindings.empty() ? " (" : ", ", plan.symbols[i], " = ",
                         symbols[i].value);
  fail(TILEFUSE_INVALID_ARGUMENT, message, bindings,
       bindings.empty() ? "" : ")");
}
