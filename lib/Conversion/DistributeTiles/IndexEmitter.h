//===- IndexEmitter.h - One thread's index arithmetic -----------*- C++ -*-===//
//
// Each value is computed once, in the outermost block that has its operands,
// and in 32 bits wherever its range is proven to fit. A sum adds its terms from
// the outermost inward, so a loop is left with only the part that changes in
// it.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFUSE_LIB_CONVERSION_DISTRIBUTETILES_INDEXEMITTER_H
#define TILEFUSE_LIB_CONVERSION_DISTRIBUTETILES_INDEXEMITTER_H

#include "mlir/IR/Builders.h"
#include "tilefuse/Dialect/Tile/IR/Tile.h"

namespace tilefuse {

class IndexEmitter {
public:
  /// `builder` is where the values are needed, and `entry` the function's
  /// block.
  IndexEmitter(mlir::ImplicitLocOpBuilder &builder, mlir::Block &entry)
      : builder(builder), entry(entry) {}

  void defineSymbol(llvm::StringRef name, mlir::Value value) {
    symbols[name.str()] = value;
  }

  /// Returns the Expr that stands for an i32 below `extent`, or nothing if the
  /// kernel has too many.
  std::optional<Expr> bind(mlir::Value scalar, const Expr &extent);

  mlir::Value emit(const Expr &expr, mlir::Type type);
  /// Returns null where the conditions always hold.
  mlir::Value emitConditions(llvm::ArrayRef<Expr> conditions);
  /// Returns `base` plus `offset` elements, less the constant part of that.
  mlir::Value emitPointer(mlir::Value base, const Expr &offset,
                          int64_t elementBytes);

  mlir::Value getConstant(int64_t value, mlir::Type type);
  mlir::Value getInt32(int64_t value) {
    return getConstant(value, builder.getI32Type());
  }
  /// Between i32 and i64.
  mlir::Value convert(mlir::Value value, mlir::Type type);
  /// Returns `pointer` moved by `bytes`, an i32 or i64.
  mlir::Value advance(mlir::Value pointer, mlir::Value bytes);

  /// Returns a shared pointer as an i32.
  mlir::Value getAddress(mlir::Value pointer);

  /// Returns an i32 times a constant.
  mlir::Value scale(mlir::Value value, int64_t factor);
  /// Makes `scale` return a product that is known already.
  void defineScaled(mlir::Value value, int64_t factor, mlir::Value product) {
    hoist("scale", factor, value, [&] { return product; });
  }

  /// Creates an op that is safe to run early, unless it exists.
  template <typename Op, typename... Values>
  mlir::Value apply(Values... operands) {
    return hoist(Op::getOperationName(), 0, {operands...},
                 [&] { return builder.createOrFold<Op>(operands...); });
  }

private:
  mlir::Value hoist(llvm::StringRef name, int64_t detail,
                    llvm::ArrayRef<mlir::Value> operands,
                    llvm::function_ref<mlir::Value()> create);
  unsigned getDepth(const Term &term) const;
  llvm::SmallVector<Term> sortOutermostFirst(const Expr &expr) const;
  mlir::Type getTypeFor(std::initializer_list<Expr> exprs);
  mlir::Value compareLess(mlir::Value lhs, mlir::Value rhs);
  mlir::Value emitAtom(const AtomNode &atom);
  mlir::Value emitDivision(const AtomNode &atom, mlir::Type type);
  mlir::Value emitNarrowest(const Expr &expr);

  mlir::ImplicitLocOpBuilder &builder;
  mlir::Block &entry;
  std::map<std::string, mlir::Value> symbols;
  llvm::SmallVector<mlir::Value> variables;
  std::map<Expr, mlir::Value> exprs;
  using OpKey = std::tuple<llvm::StringRef, int64_t, mlir::Value, mlir::Value,
                           mlir::Value>;
  llvm::DenseMap<OpKey, mlir::Value> ops;
};

} // namespace tilefuse

#endif // TILEFUSE_LIB_CONVERSION_DISTRIBUTETILES_INDEXEMITTER_H
