//===- Instructions.h - PTX instructions on scalars -------------*- C++ -*-===//

#ifndef TILEFUSE_LIB_CONVERSION_DISTRIBUTETILES_INSTRUCTIONS_H
#define TILEFUSE_LIB_CONVERSION_DISTRIBUTETILES_INSTRUCTIONS_H

#include "mlir/IR/Builders.h"

namespace tilefuse {

/// A thread's part of a tile.
using Scalars = llvm::SmallVector<mlir::Value, 8>;

/// A pointer and a constant that fits in the instruction.
struct Address {
  mlir::Value pointer;
  int32_t offset = 0;
};

/// Operands of inline assembly, as a vector such as "{$2, $3}".
std::string listOperands(size_t first, size_t count);

/// Emits memory and tensor-core instructions, packing the scalars into their
/// registers. A null `predicate` is true.
class InstructionEmitter {
public:
  explicit InstructionEmitter(mlir::ImplicitLocOpBuilder &builder)
      : b(builder) {}

  /// Gives zeros where the predicate is false. Unless it `staysPut`, ptxas may
  /// start it before a barrier.
  Scalars loadGlobal(Address from, mlir::Type element, int64_t count,
                     mlir::Value predicate, bool staysPut = false);
  void storeGlobal(Address to, llvm::ArrayRef<mlir::Value> values,
                   mlir::Value predicate);
  Scalars loadShared(Address from, mlir::Type element, int64_t count);
  void storeShared(Address to, llvm::ArrayRef<mlir::Value> values);
  /// Reads `sourceBytes`, which is `bytes` or zero, and fills the rest with
  /// zeros.
  void copyAsync(Address to, Address from, int64_t bytes,
                 mlir::Value sourceBytes);
  Scalars loadMatrices(Address from, mlir::Type element, unsigned matrices,
                       bool isTransposed);
  void storeMatrices(Address to, llvm::ArrayRef<mlir::Value> values,
                     bool isTransposed);
  /// One `mma.sync` with a 16x8 result.
  Scalars multiply(llvm::ArrayRef<mlir::Value> lhs,
                   llvm::ArrayRef<mlir::Value> rhs,
                   llvm::ArrayRef<mlir::Value> sums);
  /// The same, for bytes of the two `types`.
  Scalars multiplyBytes(llvm::ArrayRef<mlir::Value> lhs,
                        llvm::ArrayRef<mlir::Value> rhs,
                        llvm::ArrayRef<mlir::Value> sums,
                        mlir::ArrayAttr types);
  /// The types of the sums and of the operands, such as "s32.u8.s8".
  static std::string getByteSuffix(mlir::ArrayAttr types);

  /// Turns bytes that hold the FP8 `type` into f16, two at a time.
  Scalars widenFP8(llvm::ArrayRef<mlir::Value> bytes, mlir::Type type);

  /// Returns the value of the lane whose number differs in the bits of `mask`.
  mlir::Value exchange(mlir::Value value, int64_t mask);

  /// Converts between scalars and the integers that hold their bytes: i32s, or
  /// one narrower integer for less than that.
  Scalars pack(llvm::ArrayRef<mlir::Value> values);
  Scalars unpack(mlir::ValueRange words, mlir::Type element);

  /// Emits PTX that keeps its place among memory accesses. `$0` and on are the
  /// operands, after a result of `resultType` if there is one.
  mlir::Value assemble(const llvm::Twine &text, mlir::ValueRange operands = {},
                       mlir::Type resultType = {});
  /// The same, with results that come first in the text. Those that have a
  /// value in `tied` start with it and have its type; others are f32 or `type`.
  Scalars assembleUpdate(const llvm::Twine &text, size_t results,
                         llvm::ArrayRef<mlir::Value> tied,
                         mlir::ValueRange operands, mlir::Type type = {});

private:
  mlir::Value getPointer(Address address);
  mlir::Value bitcast(mlir::Value value, mlir::Type type);
  mlir::Value join(llvm::ArrayRef<mlir::Value> values);
  Scalars separate(mlir::Value aggregate);
  mlir::Value getPosition(size_t index);

  mlir::ImplicitLocOpBuilder &b;
};

} // namespace tilefuse

#endif // TILEFUSE_LIB_CONVERSION_DISTRIBUTETILES_INSTRUCTIONS_H
