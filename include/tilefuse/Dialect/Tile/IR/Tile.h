//===- Tile.h - The tile dialect --------------------------------*- C++ -*-===//

#ifndef TILEFUSE_DIALECT_TILE_IR_TILE_H
#define TILEFUSE_DIALECT_TILE_IR_TILE_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/IR/TensorEncoding.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "tilefuse/Index/IndexMap.h"
#include "tilefuse/Support/ElementBytes.h"

namespace tilefuse::tile {

/// A place in a tile, a step between places, or a tile's shape.
struct Coordinate {
  int64_t row = 0, column = 0;

  /// One step of `length` along `axis`.
  static Coordinate along(unsigned axis, int64_t length) {
    return axis == 0 ? Coordinate{length, 0} : Coordinate{0, length};
  }
  int64_t operator[](unsigned axis) const { return axis == 0 ? row : column; }
  Coordinate operator+(Coordinate other) const {
    return {row + other.row, column + other.column};
  }
  Coordinate operator-(Coordinate other) const {
    return {row - other.row, column - other.column};
  }
  auto operator<=>(const Coordinate &other) const = default;
};

inline llvm::hash_code
hash_value(Coordinate place) { // NOLINT: LLVM looks it up.
  return llvm::hash_combine(place.row, place.column);
}

struct GlobalMemory : mlir::SideEffects::Resource::Base<GlobalMemory> {
  llvm::StringRef getName() final { return "global memory"; }
};

struct SharedMemory : mlir::SideEffects::Resource::Base<SharedMemory> {
  llvm::StringRef getName() final { return "shared memory"; }
};

bool isTile(mlir::Type type);
Coordinate getTileShape(mlir::Type tile);

} // namespace tilefuse::tile

#include "tilefuse/Dialect/Tile/IR/TileDialect.h.inc"
#include "tilefuse/Dialect/Tile/IR/TileEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "tilefuse/Dialect/Tile/IR/TileAttrs.h.inc"

#define GET_TYPEDEF_CLASSES
#include "tilefuse/Dialect/Tile/IR/TileTypes.h.inc"

#define GET_OP_CLASSES
#include "tilefuse/Dialect/Tile/IR/TileOps.h.inc"

namespace tilefuse::tile {

/// Creates the `arith` op that combines two scalars, or two tiles elementwise.
mlir::Value createCombine(mlir::ImplicitLocOpBuilder &builder,
                          Combiner combiner, mlir::Value lhs, mlir::Value rhs);

} // namespace tilefuse::tile

#endif // TILEFUSE_DIALECT_TILE_IR_TILE_H
