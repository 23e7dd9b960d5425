//===- Graph.h - The graph dialect ------------------------------*- C++ -*-===//

#ifndef TILEFUSE_DIALECT_GRAPH_IR_GRAPH_H
#define TILEFUSE_DIALECT_GRAPH_IR_GRAPH_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "tilefuse/Index/IndexMap.h"
#include "tilefuse/Support/ElementBytes.h"

namespace tilefuse::graph {

/// Limits that keep every index and byte offset within 64 bits.
constexpr int64_t maxRank = 16;
constexpr int64_t maxElements = int64_t(1) << 48;

bool isGraphTensor(mlir::Type type);
mlir::RankedTensorType getTensorType(llvm::ArrayRef<Expr> shape,
                                     mlir::Type elementType);
mlir::Type getBoolTypeLike(mlir::Type type);
Shape getShape(mlir::Type type);
inline Shape getShape(mlir::Value value) { return getShape(value.getType()); }
mlir::Type getElementType(mlir::Value value);
using tilefuse::getElementBytes;
/// Whether it is one of the 8-bit types, which have no arithmetic but matmul.
inline bool isByteType(mlir::Type elementType) {
  return elementType.getIntOrFloatBitWidth() == 8;
}

/// The name that `graph.name` gives, else `input0`, `output0` and so on.
std::string getInputName(mlir::func::FuncOp graph, unsigned index);
std::string getOutputName(mlir::func::FuncOp graph, unsigned index);

/// The symbolic dimensions that the inputs bind.
std::set<std::string> getSymbols(mlir::func::FuncOp graph);

/// The names of the result attributes that let an output alias an input.
constexpr llvm::StringLiteral aliasAttrName = "graph.alias",
                              capacityAttrName = "graph.capacity";

/// The names of the unit attributes on an input whose gradient is wanted, and
/// on a function that computes gradients.
constexpr llvm::StringLiteral gradAttrName = "graph.grad",
                              backwardAttrName = "graph.backward";

/// An output that takes over an input's memory.
struct Alias {
  unsigned input, output;
  /// The shape of that memory. Both tensors are its leading corner.
  Shape storage;
};
std::optional<Alias> getAlias(mlir::func::FuncOp graph, unsigned output);
mlir::LogicalResult verifyAliases(mlir::func::FuncOp graph);

/// The name of the function attribute that holds a ConditionsAttr.
constexpr llvm::StringLiteral requiresAttrName = "graph.requires";
/// What the symbolic dimensions must meet: the declared conditions, and that
/// no size is negative and no slice leaves its operand.
Conditions getRequirements(mlir::func::FuncOp graph);

/// Checks what no single op can: that the function is one block of graph ops,
/// that its inputs bind every symbol, and that its names are distinct.
mlir::LogicalResult verifyGraph(mlir::func::FuncOp graph);

/// Returns the module's one function, verified.
mlir::FailureOr<mlir::func::FuncOp> findGraph(mlir::ModuleOp module);

mlir::LogicalResult verifyPointwise(mlir::Operation *op);
mlir::OpFoldResult foldPointwise(mlir::Operation *op,
                                 llvm::ArrayRef<mlir::Attribute> constants);

template <typename Op>
struct Pointwise : mlir::OpTrait::TraitBase<Op, Pointwise> {
  static mlir::LogicalResult verifyTrait(mlir::Operation *op) {
    return verifyPointwise(op);
  }
};

template <typename Op>
struct View : mlir::OpTrait::TraitBase<Op, View> {};

} // namespace tilefuse::graph

#include "tilefuse/Dialect/Graph/IR/GraphDialect.h.inc"
#include "tilefuse/Dialect/Graph/IR/GraphEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "tilefuse/Dialect/Graph/IR/GraphAttrs.h.inc"

#define GET_OP_CLASSES
#include "tilefuse/Dialect/Graph/IR/GraphOps.h.inc"

#endif // TILEFUSE_DIALECT_GRAPH_IR_GRAPH_H
