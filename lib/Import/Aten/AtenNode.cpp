//===- AtenNode.cpp - One ATen op, as its converter sees it ---------------===//

#include "AtenNode.h"

#include "tilefuse/Index/Formula.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::aten;
using namespace tilefuse::graph;

namespace json = llvm::json;

static Expr readSize(GraphBuilder &builder, const json::Value &size) {
  if (std::optional<int64_t> number = size.getAsInteger())
    return *number;
  if (std::optional<StringRef> name = size.getAsString())
    return Expr::symbol(*name);
  const json::Array *list = size.getAsArray();
  if (!list || list->size() != 3) {
    builder.fail("a size has a form that tilefuse lacks");
    return 0;
  }
  Expr lhs = readSize(builder, (*list)[1]), rhs = readSize(builder, (*list)[2]);
  StringRef name = list->front().getAsString().value_or("");
  auto op = llvm::StringSwitch<std::optional<FormulaOp>>(name)
                .Case("+", FormulaOp::Add)
                .Case("*", FormulaOp::Mul)
                .Case("min", FormulaOp::Min)
                .Case("max", FormulaOp::Max)
                .Case("//", FormulaOp::FloorDiv)
                .Case("%", FormulaOp::Mod)
                .Default(std::nullopt);
  bool divides = op == FormulaOp::FloorDiv || op == FormulaOp::Mod;
  Expr result;
  if (!op || (divides && !rhs.isNonNegative()))
    builder.fail("a size uses '" + name + "' in a way that tilefuse lacks");
  else if (llvm::Error error =
               combineWithinLimit(*op, lhs, rhs).moveInto(result))
    builder.fail(llvm::toString(std::move(error)));
  return result;
}

Declared Declared::read(GraphBuilder &builder, const json::Object *object) {
  const json::Array *sizes = object ? object->getArray("shape") : nullptr;
  if (!sizes) {
    builder.fail("a tensor has no shape");
    return {};
  }
  StringRef name = object->getString("dtype").value_or("");
  auto type = llvm::StringSwitch<std::optional<ElementType>>(name)
                  .Case("float32", ElementType::F32)
                  .Case("float16", ElementType::F16)
                  .Case("bfloat16", ElementType::BF16)
                  .Case("int32", ElementType::I32)
                  .Case("int64", ElementType::I64)
                  .Case("bool", ElementType::Bool)
                  .Default(std::nullopt);
  if (!type)
    builder.fail("unsupported type " + name);
  Declared declared{builder.getType(type.value_or(ElementType::F32)), {}};
  for (const json::Value &size : *sizes)
    declared.shape.push_back(readSize(builder, size));
  builder.getCheckedType(declared.shape, declared.element);
  return declared;
}

static const json::Value *getField(const json::Value &value, StringRef key) {
  const json::Object *object = value.getAsObject();
  return object ? object->get(key) : nullptr;
}

const json::Value &Node::find(StringRef name) {
  static const json::Value none = nullptr;
  const json::Value *argument = arguments.get(name);
  if (!argument)
    builder.fail("has no argument '" + name + "'");
  return argument ? *argument : none;
}

bool Node::has(StringRef name) const {
  const json::Value *argument = arguments.get(name);
  return argument && !argument->getAsNull();
}

bool Node::isTensor(StringRef name) const {
  return has(name) && getField(*arguments.get(name), "tensor");
}

Value Node::readTensor(const json::Value &reference) {
  const json::Value *name = getField(reference, "tensor");
  Value value =
      name ? values.lookup(name->getAsString().value_or("")) : Value();
  return value && !hasFailed() ? value
                               : builder.fail("an argument is no known tensor");
}

Value Node::getTensor(StringRef name) { return readTensor(find(name)); }

Value Node::getRanked(StringRef name) {
  Value x = getTensor(name);
  return x && getShape(x).empty() ? builder.reshape(x, Expr(1)) : x;
}

SmallVector<Value> Node::getTensors(StringRef name) {
  SmallVector<Value> tensors;
  if (const json::Array *list = find(name).getAsArray())
    for (const json::Value &item : *list)
      tensors.push_back(item.getAsNull() ? Value() : readTensor(item));
  if (llvm::all_of(tensors, std::logical_not<>()))
    builder.fail("'" + name + "' holds no tensor");
  return tensors;
}

/// PyTorch's order of kinds: booleans, integers, floats.
static int getKind(Type type) {
  return isa<FloatType>(type) ? 2 : type.isInteger(1) ? 0 : 1;
}

static bool isFloatNumber(const json::Value &number) {
  return getField(number, "float") || getField(number, "real");
}

/// A float that depends on sizes, such as n / (n - 1), as an f32.
static Value readReal(GraphBuilder &b, const json::Value &number) {
  Type type = b.getType(ElementType::F32);
  if (const json::Value *size = getField(number, "size"))
    return b.size(readSize(b, *size), type);
  double value = 0;
  if (const json::Value *text = getField(number, "float");
      text && llvm::to_float(text->getAsString().value_or(""), value))
    return b.scalar(value, b.size(0, type));
  const json::Value *formula = getField(number, "real");
  const json::Array *list = formula ? formula->getAsArray() : nullptr;
  if (!list || list->size() != 3)
    return b.fail("a float has a form that tilefuse lacks");
  Value lhs = readReal(b, (*list)[1]), rhs = readReal(b, (*list)[2]);
  StringRef op = list->front().getAsString().value_or("");
  if (op == "+" || op == "*")
    return op == "+" ? b.binary<AddOp>(lhs, rhs) : b.binary<MulOp>(lhs, rhs);
  if (op == "/" || op == "**")
    return op == "/" ? b.binary<DivOp>(lhs, rhs) : b.binary<PowOp>(lhs, rhs);
  return b.fail("a float uses '" + op + "', which tilefuse lacks");
}

Value Node::getOperand(StringRef name, Type element) {
  if (isTensor(name))
    return builder.cast(getTensor(name), element);
  const json::Value &number = find(name);
  if (getField(number, "real"))
    return builder.cast(readReal(builder, number), element);
  if (!isFloatNumber(number))
    return builder.size(readInteger(number), element);
  Scalar value =
      convert({.real = getFloat(name)}, ElementType::F32, getHostType(element));
  return builder.constant(getDenseAttr(getTensorType({}, element), value));
}

Type Node::promote(StringRef first, StringRef second) {
  // Within a kind, tensors with axes decide, then those without, then numbers.
  auto classify = [&](StringRef name) -> std::tuple<int, int, Type> {
    if (Value x = isTensor(name) ? getTensor(name) : Value())
      return {getKind(getElementType(x)), getShape(x).empty() ? 1 : 2,
              getElementType(x)};
    const json::Value &number = find(name);
    Type type = builder.getType(isFloatNumber(number)   ? ElementType::F32
                                : number.getAsBoolean() ? ElementType::Bool
                                                        : ElementType::I64);
    return {getKind(type), 0, type};
  };
  auto [kind, weight, type] = classify(first);
  auto [otherKind, otherWeight, other] = classify(second);
  if (kind != otherKind || weight != otherWeight || type == other)
    return std::pair(kind, weight) > std::pair(otherKind, otherWeight) ? type
                                                                       : other;
  return builder.getType(isa<FloatType>(type) ? ElementType::F32
                                              : ElementType::I64);
}

Expr Node::readInteger(const json::Value &number) {
  if (const json::Value *size = getField(number, "size"))
    return readSize(builder, *size);
  if (std::optional<bool> flag = number.getAsBoolean())
    return int64_t(*flag);
  if (!number.getAsInteger())
    builder.fail("an argument is no integer of 64 bits");
  return number.getAsInteger().value_or(0);
}

double Node::getFloat(StringRef name) {
  const json::Value &number = find(name);
  double value = 0;
  if (const json::Value *text = getField(number, "float")) {
    if (!llvm::to_float(text->getAsString().value_or(""), value))
      builder.fail("'" + name + "' is no number");
    return value;
  }
  bool isFormula = getField(number, "real") != nullptr;
  Expr integer = isFormula ? 0 : readInteger(number);
  if (isFormula || !integer.isConstant())
    builder.fail("'" + name + "' must not depend on a shape");
  return double(integer.getOffset());
}

StringRef Node::getString(StringRef name) {
  return has(name) ? find(name).getAsString().value_or("") : "";
}

Expr Node::getSize(StringRef name) { return readInteger(find(name)); }

Shape Node::getSizes(StringRef name) {
  if (!has(name))
    return {};
  const json::Array *list = find(name).getAsArray();
  if (!list)
    return {getSize(name)};
  Shape sizes;
  for (const json::Value &item : *list)
    sizes.push_back(readInteger(item));
  return sizes;
}

SmallVector<int64_t> Node::getIntegers(StringRef name) {
  SmallVector<int64_t> integers;
  for (const Expr &size : getSizes(name)) {
    if (!size.isConstant())
      builder.fail("'" + name + "' must not depend on a shape");
    integers.push_back(size.getOffset());
  }
  return integers;
}

SmallVector<size_t> Node::getAxes(StringRef name, Value x) {
  SmallVector<size_t> axes;
  int64_t rank = x ? std::ssize(getShape(x)) : 0;
  for (int64_t given : getIntegers(name)) {
    int64_t axis = given < 0 ? given + rank : given;
    if (axis < 0 || axis >= rank || llvm::is_contained(axes, size_t(axis)))
      builder.fail("axis " + Twine(given) + " is out of range or repeated");
    axes.push_back(axis);
  }
  return hasFailed() ? SmallVector<size_t>() : axes;
}

size_t Node::getAxis(StringRef name, Value x) {
  SmallVector<size_t> axes = getAxes(name, x);
  if (axes.size() != 1)
    builder.fail("'" + name + "' must name one axis");
  return axes.empty() ? 0 : axes.front();
}
