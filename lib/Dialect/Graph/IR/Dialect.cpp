//===- Dialect.cpp - The graph dialect's types and attributes -------------===//

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "tilefuse/Dialect/Graph/IR/Graph.h"
#include "tilefuse/Index/Syntax.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

#include "tilefuse/Dialect/Graph/IR/GraphDialect.cpp.inc"
#include "tilefuse/Dialect/Graph/IR/GraphEnums.cpp.inc"

namespace tilefuse {
/// The attributes' storage looks this up.
static llvm::hash_code hash_value(const Shape &values) {
  return llvm::hash_combine_range(values);
}
} // namespace tilefuse

#define GET_ATTRDEF_CLASSES
#include "tilefuse/Dialect/Graph/IR/GraphAttrs.cpp.inc"

void GraphDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "tilefuse/Dialect/Graph/IR/GraphAttrs.cpp.inc"
      >();
  registerOps();
}

Operation *GraphDialect::materializeConstant(OpBuilder &builder,
                                             Attribute value, Type type,
                                             Location loc) {
  auto elements = dyn_cast<DenseElementsAttr>(value);
  if (!elements || elements.getType() != type)
    return nullptr;
  return ConstantOp::create(builder, loc, elements);
}

LogicalResult GraphDialect::verifyOperationAttribute(Operation *op,
                                                     NamedAttribute attribute) {
  if (attribute.getName() == backwardAttrName)
    return success();
  if (attribute.getName() != requiresAttrName)
    return op->emitOpError("has an unknown attribute ") << attribute.getName();
  if (!isa<ConditionsAttr>(attribute.getValue()))
    return op->emitOpError("needs #graph.conditions in graph.requires");
  return success();
}

//===----------------------------------------------------------------------===//
// Tensor types
//===----------------------------------------------------------------------===//

bool graph::isGraphTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getRank() > maxRank)
    return false;
  Type element = tensor.getElementType();
  if (!element.isF32() && !element.isF16() && !element.isBF16() &&
      !element.isSignlessInteger(1) && !element.isSignlessInteger(32) &&
      !element.isSignlessInteger(64) && !element.isSignlessInteger(8) &&
      !element.isUnsignedInteger(8) &&
      !isa<Float8E4M3FNType, Float8E5M2Type>(element))
    return false;

  double elements = 1;
  for (int64_t size : tensor.getShape())
    elements *= double(std::max<int64_t>(size, 1));
  if (elements > double(maxElements))
    return false;

  if (tensor.hasStaticShape())
    return !tensor.getEncoding();
  auto dims = dyn_cast_or_null<DimsAttr>(tensor.getEncoding());
  return dims && dims.getValues().size() == tensor.getNumDynamicDims() &&
         llvm::none_of(dims.getValues(),
                       [](const Expr &dim) { return dim.isConstant(); });
}

RankedTensorType graph::getTensorType(ArrayRef<Expr> shape, Type elementType) {
  SmallVector<int64_t> sizes;
  Shape symbolic;
  for (const Expr &dim : shape) {
    sizes.push_back(dim.asConstant().value_or(ShapedType::kDynamic));
    if (!dim.isConstant())
      symbolic.push_back(dim);
  }
  Attribute encoding;
  if (!symbolic.empty())
    encoding = DimsAttr::get(elementType.getContext(), symbolic);
  return RankedTensorType::get(sizes, elementType, encoding);
}

Type graph::getBoolTypeLike(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.clone(IntegerType::get(type.getContext(), 1)) : type;
}

Shape graph::getShape(Type type) {
  auto tensor = cast<RankedTensorType>(type);
  Shape shape;
  size_t next = 0;
  for (int64_t size : tensor.getShape())
    shape.push_back(
        ShapedType::isDynamic(size)
            ? cast<DimsAttr>(tensor.getEncoding()).getValues()[next++]
            : Expr(size));
  return shape;
}

Type graph::getElementType(Value value) {
  return cast<RankedTensorType>(value.getType()).getElementType();
}

int64_t graph::getElementBytes(Type elementType) {
  return llvm::divideCeil(elementType.getIntOrFloatBitWidth(), 8);
}

//===----------------------------------------------------------------------===//
// Signatures
//===----------------------------------------------------------------------===//

std::string graph::getInputName(func::FuncOp graph, unsigned index) {
  auto name = graph.getArgAttrOfType<StringAttr>(
      index, GraphDialect::NameAttrHelper::getNameStr());
  return name ? name.str() : "input" + std::to_string(index);
}

std::string graph::getOutputName(func::FuncOp graph, unsigned index) {
  auto name = graph.getResultAttrOfType<StringAttr>(
      index, GraphDialect::NameAttrHelper::getNameStr());
  return name ? name.str() : "output" + std::to_string(index);
}

Conditions graph::getRequirements(func::FuncOp graph) {
  Conditions conditions;
  if (auto declared = graph->getAttrOfType<ConditionsAttr>(requiresAttrName))
    for (const Expr &condition : declared.getValues())
      addCondition(conditions, condition);
  graph.walk([&](Operation *op) {
    for (Type type : op->getResultTypes())
      for (const Expr &dim : getShape(type))
        addCondition(conditions, dim);
    if (auto window = dyn_cast<WindowOp>(op))
      addCondition(conditions, window.getBoundsCondition());
    if (auto slice = dyn_cast<SliceOp>(op))
      for (const Expr &condition : slice.getBoundsConditions())
        addCondition(conditions, condition);
  });
  return conditions;
}

//===----------------------------------------------------------------------===//
// Attribute syntax
//===----------------------------------------------------------------------===//

Attribute DimsAttr::parse(AsmParser &parser, Type) {
  Shape values;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, [&] {
        return parseExpr(parser, values.emplace_back());
      }))
    return {};
  return get(parser.getContext(), values);
}

void DimsAttr::print(AsmPrinter &printer) const {
  printer << '<';
  llvm::interleaveComma(getValues(), printer.getStream());
  printer << '>';
}

Attribute ConditionsAttr::parse(AsmParser &parser, Type) {
  Conditions values;
  if (parser.parseLess())
    return {};
  if (failed(parser.parseOptionalGreater()) &&
      (parseConditions(parser, values) || parser.parseGreater()))
    return {};
  return get(parser.getContext(), values);
}

void ConditionsAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printConditions(printer.getStream(), getValues());
  printer << '>';
}

Attribute MapAttr::parse(AsmParser &parser, Type) {
  IndexMap map;
  if (parser.parseLess() || parseIndexMap(parser, map) || parser.parseGreater())
    return {};
  return get(parser.getContext(), map);
}

void MapAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printIndexMap(printer.getStream(), getValue());
  printer << '>';
}
