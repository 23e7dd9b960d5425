//===- GraphBase.td - The dialect and its attributes -------*- tablegen -*-===//

#ifndef TILEFUSE_DIALECT_GRAPH_IR_GRAPHBASE_TD
#define TILEFUSE_DIALECT_GRAPH_IR_GRAPHBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Graph_Dialect : Dialect {
  let name = "graph";
  let cppNamespace = "::tilefuse::graph";
  let summary = "Whole-tensor operations with named symbolic dimensions";
  let description = [{
    A graph is one `func.func` over ranked tensors of `f32`, `f16`, `bf16`,
    `i32`, `i64` or `i1`. Nothing broadcasts or widens implicitly. The 8-bit types
    `i8`, `ui8`, `f8E4M3FN` and `f8E5M2` have no arithmetic but `graph.matmul`.

    `graph.name` on an argument or result names it. `graph.requires` on the
    function lists conditions that the symbolic dimensions must meet.

    `graph.alias` on a result gives the number of the argument whose memory it
    takes over. If the two differ along an axis, `graph.capacity` gives that
    memory's size there.

    `graph.grad` on an argument asks `differentiate` for its gradient. That pass
    leaves `graph.backward` on the function, which lets `fuse-ops` recompute.
  }];
  let useDefaultAttributePrinterParser = 1;
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let extraClassDeclaration = "void registerOps();";
  let discardableAttrs = (ins "::mlir::StringAttr":$name);
}

class Graph_Attr<string name, string attrMnemonic>
    : AttrDef<Graph_Dialect, name> {
  let mnemonic = attrMnemonic;
}

// An ArrayRefParameter would lie in the context's arena, where no destructor runs.
class Graph_ExprListAttr<string name, string word> : Graph_Attr<name, word> {
  let parameters = (ins AttrParameter<"::tilefuse::Shape", "",
                                      "::llvm::ArrayRef<::tilefuse::Expr>">:$values);
  let skipDefaultBuilders = 1;
  let builders = [AttrBuilder<(ins "::llvm::ArrayRef<::tilefuse::Expr>":$values), [{
    return $_get($_ctxt, ::tilefuse::Shape(values));
  }]>];
}

def Graph_DimsAttr : Graph_ExprListAttr<"Dims", "dims"> {
  let summary = "A list of expressions over symbolic dimensions";
  let description = [{
    As the encoding of a tensor type, it gives each `?` its size:
    `tensor<2x?x?xf16, #graph.dims<tokens, 2 * heads + 1>>`.
  }];
  let hasCustomAssemblyFormat = 1;
}

def Graph_ConditionsAttr : Graph_ExprListAttr<"Conditions", "conditions"> {
  let summary = "Inequalities over symbolic dimensions, which all must hold";
  let description = [{
    `#graph.conditions<1 le tokens, tokens le 512>`
  }];
  let hasCustomAssemblyFormat = 1;
}

def Graph_MapAttr : Graph_Attr<"Map", "map"> {
  let summary = "An integer for each index of a tensor";
  let description = [{
    `#graph.map<(d0: 2, d1: tokens) -> max(d1 - 47, 0)>`
  }];
  let parameters = (ins AttrParameter<"::tilefuse::IndexMap", "",
                                      "const ::tilefuse::IndexMap &">:$value);
  let hasCustomAssemblyFormat = 1;
}

class Graph_Enum<string name, string summary, list<string> words>
    : I32EnumAttr<name, summary,
        !foreach(i, !range(words),
          I32EnumAttrCase<!toupper(!substr(words[i], 0, 1)) # !substr(words[i], 1),
                          i, words[i]>)> {
  let cppNamespace = "::tilefuse::graph";
}

def Graph_Predicate
    : Graph_Enum<"Predicate", "comparison", ["eq", "ne", "lt", "le", "gt", "ge"]>;

def Graph_Combiner
    : Graph_Enum<"Combiner", "reduction", ["sum", "product", "max", "min"]>;
def Graph_ZeroRows
    : Graph_Enum<"ZeroRows", "rows that give zeros", ["none", "masked", "invalid"]>;

def Graph_Tensor : Type<CPred<"::tilefuse::graph::isGraphTensor($_self)">,
    "a tensor of f32, f16, bf16, i32, i64, i1 or an 8-bit type, with a size in "
    "#graph.dims for each '?'", "::mlir::RankedTensorType">;

class Graph_TensorOf<list<Type> elements, string summary>
    : ConfinedType<Graph_Tensor, [TensorOf<elements>.predicate],
                   "a graph tensor of " # summary, "::mlir::RankedTensorType">;

def Graph_FloatTensor : Graph_TensorOf<[F32, F16, BF16], "floats">;
def Graph_IntegerTensor : Graph_TensorOf<[I32, I64], "integers">;
def Graph_NumberTensor : Graph_TensorOf<[F32, F16, BF16, I32, I64], "numbers">;
def Graph_FactorTensor : Graph_TensorOf<
    [F32, F16, BF16, I32, I64, I8, UI8, F8E4M3FN, F8E5M2], "numbers">;
def Graph_ComparableTensor : Graph_TensorOf<[F32, F16, BF16, I32, I64, I1],
                                            "booleans or numbers of over 8 bits">;
def Graph_BitsTensor : Graph_TensorOf<[I1, I32, I64], "integers or booleans">;
def Graph_BoolTensor : Graph_TensorOf<[I1], "booleans">;

class Graph_Op<string mnemonic, list<Trait> traits = []>
    : Op<Graph_Dialect, mnemonic, traits>;

// Each result element depends on the operands' elements at the same index.
def Graph_Pointwise : NativeOpTrait<"Pointwise"> {
  let cppNamespace = "::tilefuse::graph";
}

// Each result element is a copy of one operand element.
def Graph_View : NativeOpTrait<"View"> {
  let cppNamespace = "::tilefuse::graph";
}

#endif // TILEFUSE_DIALECT_GRAPH_IR_GRAPHBASE_TD
