//===- Dialect.cpp - The tile dialect's types and attributes --------------===//

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "tilefuse/Dialect/Tile/IR/Tile.h"
#include "tilefuse/Index/Syntax.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::tile;

#include "tilefuse/Dialect/Tile/IR/TileDialect.cpp.inc"
#include "tilefuse/Dialect/Tile/IR/TileEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "tilefuse/Dialect/Tile/IR/TileAttrs.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "tilefuse/Dialect/Tile/IR/TileTypes.cpp.inc"

#define GET_OP_CLASSES
#include "tilefuse/Dialect/Tile/IR/TileOps.cpp.inc"

namespace {
struct Aliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::getAlias;
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    if (!isa<LayoutAttr, SwizzleAttr>(attribute))
      return AliasResult::NoAlias;
    os << (isa<LayoutAttr>(attribute) ? "layout" : "swizzle");
    return AliasResult::FinalAlias;
  }
};
} // namespace

void TileDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "tilefuse/Dialect/Tile/IR/TileAttrs.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "tilefuse/Dialect/Tile/IR/TileTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "tilefuse/Dialect/Tile/IR/TileOps.cpp.inc"
      >();
  addInterfaces<Aliases>();
}

bool tile::isTile(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.getRank() == 2 && tensor.hasStaticShape() &&
         tensor.getNumElements() > 0 && tensor.getElementType().isIntOrFloat();
}

Coordinate tile::getTileShape(Type tile) {
  ArrayRef<int64_t> shape = cast<RankedTensorType>(tile).getShape();
  return {shape[0], shape[1]};
}

int64_t SharedType::getElementBytes() const {
  return tilefuse::getElementBytes(getElementType());
}

SharedType SharedType::orient(bool isTransposed) const {
  if (!isTransposed)
    return *this;
  SwizzleAttr swizzle = getSwizzle();
  if (swizzle)
    swizzle = SwizzleAttr::get(getContext(), 1 - swizzle.getAxis(),
                               swizzle.getPanel(), swizzle.getUnit(),
                               swizzle.getShift());
  return get(getContext(), getSlots(), {getShape().column, getShape().row},
             getElementType(), swizzle);
}

int64_t SharedType::getSlotBytes() const {
  return getShape().row * getShape().column * getElementBytes();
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

static ParseResult parseCoordinate(AsmParser &parser, Coordinate &place) {
  return failure(parser.parseLSquare() || parser.parseInteger(place.row) ||
                 parser.parseComma() || parser.parseInteger(place.column) ||
                 parser.parseRSquare());
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  auto parseSteps = [&](StringRef name, SmallVector<Coordinate> &steps) {
    return failure(parser.parseKeyword(name) || parser.parseEqual() ||
                   parser.parseCommaSeparatedList(
                       AsmParser::Delimiter::Square,
                       [&] {
                         return parseCoordinate(parser, steps.emplace_back());
                       }) ||
                   parser.parseComma())
        .failed();
  };
  SmallVector<Coordinate> registers, lanes, warps;
  Coordinate repeat;
  if (parser.parseLess() || parseSteps("register", registers) ||
      parseSteps("lane", lanes) || parseSteps("warp", warps) ||
      parser.parseKeyword("repeat") || parser.parseEqual() ||
      parseCoordinate(parser, repeat) || parser.parseGreater())
    return {};
  return parser.getChecked<LayoutAttr>(loc, parser.getContext(), registers,
                                       lanes, warps, repeat);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  auto printCoordinate = [&](Coordinate place) {
    printer << '[' << place.row << ", " << place.column << ']';
  };
  auto printSteps = [&](StringRef name, ArrayRef<Coordinate> steps) {
    printer << name << " = [";
    llvm::interleaveComma(steps, printer, printCoordinate);
    printer << "], ";
  };
  printer << '<';
  printSteps("register", getRegisterSteps());
  printSteps("lane", getLaneSteps());
  printSteps("warp", getWarpSteps());
  printer << "repeat = ";
  printCoordinate(getRepeat());
  printer << '>';
}

Type SharedType::parse(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t> sizes;
  Type element;
  SwizzleAttr swizzle;
  if (parser.parseLess() ||
      parser.parseDimensionList(sizes, /*allowDynamic=*/false) ||
      parser.parseType(element) ||
      (succeeded(parser.parseOptionalComma()) &&
       parser.parseAttribute(swizzle)) ||
      parser.parseGreater())
    return {};
  if (sizes.size() != 3) {
    parser.emitError(loc, "expected slots, rows and columns");
    return {};
  }
  return parser.getChecked<SharedType>(loc, parser.getContext(), sizes[0],
                                       Coordinate{sizes[1], sizes[2]}, element,
                                       swizzle);
}

void SharedType::print(AsmPrinter &printer) const {
  printer << '<' << getSlots() << 'x' << getShape().row << 'x'
          << getShape().column << 'x' << getElementType();
  if (getSwizzle())
    printer << ", " << getSwizzle();
  printer << '>';
}
