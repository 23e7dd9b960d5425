//===- Swizzles.h - How a ring lies in the banks ----------------*- C++ -*-===//

#ifndef TILEFUSE_LIB_DIALECT_TILE_TRANSFORMS_SWIZZLES_H
#define TILEFUSE_LIB_DIALECT_TILE_TRANSFORMS_SWIZZLES_H

#include "tilefuse/Dialect/Tile/IR/Tile.h"

namespace tilefuse::tile {

/// Puts a swizzle in the ring's type. Its users must have their layouts.
mlir::LogicalResult chooseSwizzle(AllocOp alloc);

} // namespace tilefuse::tile

#endif // TILEFUSE_LIB_DIALECT_TILE_TRANSFORMS_SWIZZLES_H
