//===- Passes.td - Passes over graphs ----------------------*- tablegen -*-===//

#ifndef TILEFUSE_DIALECT_GRAPH_TRANSFORMS_PASSES_TD
#define TILEFUSE_DIALECT_GRAPH_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class GraphPass<string flag> : Pass<flag, "::mlir::func::FuncOp"> {
  let dependentDialects = ["::tilefuse::graph::GraphDialect"];
}

class TargetedGraphPass<string flag, list<Option> more> : GraphPass<flag> {
  let options = [
    Option<"target", "target", "std::string", [{"sm_80"}],
           "The GPU whose description guides the choices">
  ] # more;
}

def SimplifyGraph : GraphPass<"simplify-graph"> {
  let summary = "Folds constants and puts the graph in a form that fuses well";
  let description = [{
    Folds small constants and exact identities, merges equal ops and removes
    dead ones. A pointwise op on broadcasts moves before them, a matmul of depth
    0 becomes zeros, and a reduction of length 1 or 0 becomes its operand or its
    identity. `pow` by 1, 2, 3, 4, 0.5, -1 or -2 becomes cheaper ops. Attention
    or a chained matmul that no kernel could stream becomes primitive ops. Only
    those two change rounding.

    ```
    %0 = graph.broadcast %x : 4 -> 3x4        %0 = graph.exp %x : 4
    %y = graph.exp %0 : 3x4              ->   %y = graph.broadcast %0 : 4 -> 3x4
    ```
  }];
}

def FactorScales : GraphPass<"factor-scales"> {
  let summary = "Multiplies dequantised operands as the bytes that they come from";
  let description = [{
    Each operand must be `(cast(bytes) - zero) * scale`, or a part of that, seen
    through any views, with a zero point and a scale that stay the same along the
    depth. Zero points become exact corrections, from the sums of the other
    operand, which for weights are taken when compiling. A float product is left
    alone if i32 might not hold its sums. This changes rounding: the dequantised
    operands are no longer rounded.

    ```
    %0 = graph.mul (cast %a), %s        %0 = graph.matmul %a, %b -> i32
    %1 = graph.mul (cast %b), %t   ->   %1 = graph.mul %s, %t
    %y = graph.matmul %0, %1            %y = graph.mul (cast %0), %1
    ```
  }];
}

def PackWeights : GraphPass<"pack-weights"> {
  let summary = "Lays out 8-bit weights for the matmul that reads them";
  let description = [{
    An 8-bit constant that a matmul's operand is computed from is transposed so
    that it runs along the depth. If its integers span at most 16 values, two
    neighbours along the depth share a byte, and elementwise ops unpack them.
    Rounding does not change.

    ```
    %w = graph.constant : 64x8xi8        %0 = graph.constant : 8x32xui8
    %y = graph.matmul %x, %w        ->   %1 = (both halves of %0) : 8x64xi8
                                         %y = graph.matmul %x, (transpose %1)
    ```
  }];
}

def FitOperands : TargetedGraphPass<"fit-operands", []> {
  let summary = "Gives 8-bit operands the type and the order that tensor cores take";
  let description = [{
    Before sm_89, FP8 operands are cast to f16, which is exact. In a large
    product of bytes, an operand that does not run along the depth gets a region
    of its own, which transposes it.

    ```
    %y = graph.matmul %a, %b   ->   %y = graph.matmul (cast %a), (cast %b)
    ```
  }];
}

def DeferNormalization : GraphPass<"defer-normalization"> {
  let summary = "Moves softmax's division past the matmul that follows it";
  let description = [{
    Where a softmax gives either operand of a matmul, its division and whatever
    else scales or zeroes whole rows move onto the matmul's result. It acts only
    where `form-online-softmax` will, and nothing else uses the weights. This
    changes rounding: the weights are rounded before they are normalised.

    ```
    %e = graph.exp (%x - max %x)        %e = graph.exp (%x - max %x)
    %p = graph.div %e, sum %e      ->   %0 = graph.matmul %e, %v -> f32
    %y = graph.matmul %p, %v            %y = graph.div %0, sum %e
    ```
  }];
}

def FormOnlineSoftmax : GraphPass<"form-online-softmax"> {
  let summary = "Combines a maximum and the sums that depend on it into one op";
  let description = [{
    Guards for rows that are wholly masked, or that give NaN, become `zero`.
    Constant factors on the queries and keys move onto their product. Other uses
    of the maximum and the sum become `graph.softmax_statistic`. This changes
    rounding, and an `exp` without a maximum no longer overflows.

    ```
    %e = graph.exp (%x - max %x)
    %0 = graph.matmul %e, %v       ->   %y = graph.attention %x, %v
    %y = graph.div %0, sum %e
    ```
  }];
}

def DeriveMasks : GraphPass<"derive-masks"> {
  let summary = "Finds the range of keys that each query can see";
  let description = [{
    Masks that come from index comparisons or from constants become the `first`
    and `last` of a `graph.attention`, which only rise or only fall from query
    to query. A mask that they capture wholly is removed. A finite fill counts
    only if it is the lowest f16 or at most -1e30, every query keeps a key, and
    nothing else is added to the scores. Affine integer tables that feed the
    scores become iotas. Rounding does not change.

    ```
    %c = graph.compare le, %key, %query
    %0 = graph.select %c, %x, -inf        ->   %y = graph.attention %x, %v
    %y = graph.attention %0, %v                     last <(d0: n) -> d0>
    ```
  }];
}

def Differentiate : GraphPass<"differentiate"> {
  let summary = "Adds the ops that compute gradients, in reverse mode";
  let description = [{
    Acts if any input has `graph.grad`. The function gains an input `grad_NAME`
    for each float output, and an output `grad_NAME` for each marked input.
    Gradients are f32 until they enter a matmul or leave the function. The
    model's own results do not change.

    ```
    (%x {graph.grad}) -> %y          (%x, %grad_y) -> %y, %grad_x
    %y = graph.log %x           ->   %y = graph.log %x
                                     %grad_x = graph.div %grad_y, %x
    ```
  }];
}

def ChainMatmuls : GraphPass<"chain-matmuls"> {
  let summary = "Recomputes on chip the softmax weights that only matmuls use";
  let description = [{
    This makes attention's backward pass. Where an exponential of matmuls reaches
    nothing but other matmuls, element by element, those become
    `graph.chained_matmul`. The keys at which the weights may be other than zero
    become its `first` and `last`, and masks that those make needless are removed.
    Values that are not finite at the other keys no longer propagate.

    ```
    %p = graph.exp (graph.matmul %q, %k) - %lse
    %w = graph.select %isCausal, %p, 0     ->   %y = graph.chained_matmul %p, %v
    %y = graph.matmul %w, %v                         last <(d0: n) -> d0>
    ```
  }];
}

def FoldBatches : GraphPass<"fold-batches"> {
  let summary = "Makes one matmul of a batch that shares its right operand";
  let description = [{
    The inner batch axes along which the right matrix is broadcast join the rows
    of the left one. Rounding does not change. The reshapes hide attention's
    structure, so this runs after the passes that look for it.

    ```
    %0 = graph.broadcast %w : 8x4 -> 2x8x4        %0 = graph.reshape %x -> 10x8
    %y = graph.matmul %x, %0 -> 2x5x4        ->   %1 = graph.matmul %0, %w
                                                  %y = graph.reshape %1 -> 2x5x4
    ```
  }];
}

def MergeProjections : GraphPass<"merge-projections"> {
  let summary = "Makes one matmul of those that apply weights to one input";
  let description = [{
    The weights are joined when compiling, and so are the biases if each product
    has one. Two products that meet element by element are left to share a loop,
    which stores neither. Rounding does not change.

    ```
    %q = graph.matmul %x, %wq        %0 = graph.matmul %x, %wqk
    %k = graph.matmul %x, %wk   ->   %q = graph.slice %0 from <0, 0>
                                     %k = graph.slice %0 from <0, 64>
    ```
  }];
}

def PairHalves : GraphPass<"pair-halves"> {
  let summary = "Lets a matmul's epilogue mix the halves of each run of columns";
  let description = [{
    Rotary embedding cuts a product into halves, or into even and odd columns,
    computes on them and joins the results. However that is spelled, it becomes
    pointwise ops on the whole product and a swap of it, which stay in the
    matmul's registers. Rounding does not change.

    ```
    %lo = graph.slice %x from <0, 0>           %s = graph.swap %x by 32
    %hi = graph.slice %x from <0, 32>    ->    %n = graph.neg %s
    %n = graph.neg %hi                         %y = graph.select %isLow, %n, %s
    %y = graph.concat %n, %lo along 1
    ```
  }];
}

def AliasOutputs : GraphPass<"alias-outputs"> {
  let summary = "Lets outputs take over the memory of inputs";
  let description = [{
    Only the function's attributes change. `fuse-ops` acts on them.

    ```
    -> (tensor<...> {graph.name = "present"})
    -> (tensor<...> {graph.name = "present", graph.alias = 1, graph.capacity = 1024})
    ```
  }];
  let options = [
    ListOption<"aliases", "aliases", "std::string",
               "OUTPUT=INPUT, where a * on each side stands for the same text">,
    Option<"capacity", "capacity", "int64_t", "0",
           "The room along the axis on which an output differs from its input">
  ];
}

def SplitReductions : TargetedGraphPass<"split-reductions", []> {
  let summary = "Spreads a long reduction with few results over the GPU";
  let description = [{
    Where the time saved repays a second launch, the length is cut into shares,
    padded with the identity if need be, and the shares' results are reduced in
    turn. This changes the order of a sum; partial results of floats are f32.

    A reduction that is broadcast back over its operand, as in softmax, is split
    only if it is static, too long to stay on chip, and the gain is clear. A
    symbolic length gets a fixed number of shares.

    ```
    %y = graph.reduce sum %x [1]           %0 = graph.reshape %x -> 1x128x8192
         : 1x1048576 -> 1x1           ->   %1 = graph.reduce sum %0 [2]
                                           %2 = graph.reduce sum %1 [1]
                                           %y = graph.reshape %2 -> 1x1
    ```
  }];
}

def LowerPrecision : GraphPass<"lower-precision"> {
  let summary = "Trades the accuracy of f32 matmuls for speed";
  let description = [{
    This changes rounding: the operands of each f32 matmul are rounded to
    nearest in the chosen format. Sums and results stay f32.

    ```
    graph.matmul %a, %b    ->    graph.matmul tf32 %a, %b
    ```
  }];
  let options = [
    Option<"precision", "precision", "std::string", [{"f32"}],
           "f32, tf32, f16 or bf16">
  ];
}

def FuseOps : TargetedGraphPass<"fuse-ops", [
    Option<"fuses", "fuse", "bool", "true",
           "If false, only views share a kernel with another op">,
    Option<"recomputes", "recompute", "bool", "true",
           "If false, a backward part reads what the forward part computed">]> {
  let summary = "Groups ops into graph.fusion regions, one for each kernel";
  let description = [{
    Each matmul takes the pointwise ops and views that follow it. Other ops are
    recomputed inside whichever regions use them, unless storing the value is
    cheaper. A region keeps f32 between 16-bit ops, so it rounds less often.
    An output that adds to an input, as a key-value cache does, becomes a
    `graph.append` in the kernel that computes the new part. With
    `graph.backward`, a kernel stores the values that cost least, and later
    kernels recompute the rest from them.

    ```
    %0 = graph.matmul %a, %b         %y = graph.fusion (%a, %b) {
    %y = graph.tanh %0         ->      %0 = graph.matmul ...
                                       %1 = graph.tanh %0
                                       graph.yield %1 }
    ```
  }];
}

def ScheduleFusions : TargetedGraphPass<"schedule-fusions", [
    Option<"sharedLimit", "shared-limit", "int64_t", "0",
           "Bytes of shared memory for one block, in place of the target's">,
    Option<"force", "force", "std::string", "",
           "Parts of each contraction's schedule, as tile=64x64x32,stages=3">,
    Option<"records", "records", "std::string", "",
           "The text of a file of tuning records">]> {
  let summary = "Chooses tiles, warps and stages for each region";
  let description = [{
    Sets `schedules` on each `graph.fusion` that has none, from the target's
    description and the tuning records. Splitting the depth changes the order of
    a sum.

    ```
    graph.fusion (%a, %b) {schedules = [#graph.schedule<tile = [128, 256, 64], ...>]}
    ```
  }];
}

def MeetMemoryBudget : TargetedGraphPass<"meet-memory-budget", [
    Option<"budget", "budget", "int64_t", "0",
           "The most bytes of workspace, or 0 for no limit">]> {
  let summary = "Computes values again, until the workspace fits a budget";
  let description = [{
    Takes scheduled regions of static sizes. A value that waits in memory is
    dropped, and a new region computes it just before its next use. Those that
    save the most bytes for their time go first. A new region without a matmul
    or a reduction has no schedule yet. If it starts from a stored 16-bit value,
    it sees that value's rounding.

    ```
    %a = graph.fusion (%x)             %a = graph.fusion (%x)
    %b = graph.fusion (%a)             %b = graph.fusion (%a)
    %c = graph.fusion (%b)        ->   %c = graph.fusion (%b)
    %y = graph.fusion (%a, %c)         %again = graph.fusion (%x)
                                       %y = graph.fusion (%again, %c)
    ```
  }];
}

#endif // TILEFUSE_DIALECT_GRAPH_TRANSFORMS_PASSES_TD
