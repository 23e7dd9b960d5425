//===- GraphBuilder.h - Builds graphs with NumPy's rules --------*- C++ -*-===//
//
// What every front end needs: implicit broadcasting, composite functions, and
// the values of small integer tensors, through which models compute shapes.
//
// Failure is sticky. The first bad request records its message, and from then
// on every method accepts and gives null values, so that a formula needs no
// checks between its steps.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFUSE_IMPORT_GRAPHBUILDER_H
#define TILEFUSE_IMPORT_GRAPHBUILDER_H

#include "mlir/IR/Builders.h"
#include "tilefuse/Dialect/Graph/IR/Semantics.h"

namespace tilefuse {

class GraphBuilder {
public:
  using Value = mlir::Value;

  /// Appends to `block`.
  GraphBuilder(mlir::Location loc, mlir::Block &block);
  void setLocation(mlir::Location newLoc) { loc = newLoc; }
  mlir::Type getType(ElementType type);

  /// Ends the function whose block this is, and drops what is not needed.
  void finishFunction(mlir::func::FuncOp function,
                      llvm::ArrayRef<Value> results);

  /// Records `message` unless there is a failure already. Returns null.
  Value fail(const llvm::Twine &message);
  bool hasFailed() const { return failure.has_value(); }
  const std::string &getFailure() const { return *failure; }

  //===--------------------------------------------------------------------===//
  // Sizes
  //===--------------------------------------------------------------------===//

  /// A symbol must equal another symbol, or a constant.
  struct Equation {
    Expr symbol, value;
  };
  /// If there are any, the graph must be built again with them substituted,
  /// whether or not it failed.
  llvm::ArrayRef<Equation> getEquations() const { return equations; }
  /// For a front end that cannot build again: equations become requirements.
  void keepSymbols() { solvesEquations = false; }
  /// What the graph's `graph.requires` must list.
  const Conditions &getRequirements() const { return requirements; }

  /// These fail with `message` if no sizes can meet the condition.
  bool requireNonNegative(const Expr &value, const llvm::Twine &message);
  bool requireEqual(const Expr &lhs, const Expr &rhs,
                    const llvm::Twine &message);

  /// Fails if no tensor can have this shape.
  mlir::RankedTensorType getCheckedType(llvm::ArrayRef<Expr> shape,
                                        mlir::Type elementType);

  /// The row-major elements of an integer or boolean tensor, if they depend on
  /// nothing but constants and symbolic dimensions.
  std::optional<Shape> getIntegers(Value value) const;

  //===--------------------------------------------------------------------===//
  // Sources
  //===--------------------------------------------------------------------===//

  Value constant(mlir::DenseElementsAttr value);
  /// A tensor of rank 0 with the element type of `like`.
  Value scalar(double value, Value like);
  Value integers(llvm::ArrayRef<Expr> values, llvm::ArrayRef<Expr> shape,
                 mlir::Type elementType);
  /// 0, 1, ... up to `count`.
  Value iota(const Expr &count, mlir::Type elementType);
  /// The i64 index along one axis, in a shape that broadcasts to `shape`.
  Value indices(llvm::ArrayRef<Expr> shape, size_t axis);
  /// A size as a tensor of rank 0.
  Value size(const Expr &value, mlir::Type elementType);

  //===--------------------------------------------------------------------===//
  // Views. An axis is in range; shapes and permutations are checked.
  //===--------------------------------------------------------------------===//

  /// The shape that two operands broadcast to. A symbolic size is taken not to
  /// be 1, unless it can be no more than that.
  Shape joinShapes(llvm::ArrayRef<Expr> lhs, llvm::ArrayRef<Expr> rhs);
  Value broadcast(Value x, llvm::ArrayRef<Expr> shape);
  Value reshape(Value x, llvm::ArrayRef<Expr> shape);
  Value transpose(Value x, llvm::ArrayRef<int64_t> permutation);
  Value slice(Value x, size_t axis, const Expr &start, const Expr &size,
              int64_t step = 1);
  Value concat(llvm::ArrayRef<Value> pieces, size_t axis);

  //===--------------------------------------------------------------------===//
  // Indices that are data. A negative one counts from the end. One that is out
  // of range reads zeros, and writes nothing.
  //===--------------------------------------------------------------------===//

  Value gather(Value table, Value picks, size_t axis);
  /// `picks` has the rank of `table`, and the result its shape.
  Value gatherElements(Value table, Value picks, size_t axis);
  /// The last axis of `points` holds an index into each of the first axes of
  /// `table` that follow the `batchRank` which both share.
  Value gatherPoints(Value table, Value points, size_t batchRank);
  /// Gives `table` with `updates` at `points`. Of two at one point, the later
  /// wins.
  Value scatterPoints(Value table, Value points, Value updates);
  /// The same, but every update is added, in a fixed order.
  Value addAtPoints(Value table, Value points, Value updates);
  /// Undoes `gatherElements`. `updates` has the shape of `picks`. They are all
  /// added, or else the last at each place wins.
  Value scatterElements(Value table, Value picks, Value updates, size_t axis,
                        bool adds);

  //===--------------------------------------------------------------------===//
  // Windows, over [batch, channels, then the axes of an image]
  //===--------------------------------------------------------------------===//

  struct Window {
    int64_t taps = 1, stride = 1, dilation = 1;
    Expr before, after;
    /// Whether a last position counts though it reaches past the padding.
    bool roundsUp = false;

    int64_t getSpan() const { return (taps - 1) * dilation + 1; }
  };
  /// `weights` is [features, channels / groups, taps...]. `bias` may be null.
  Value convolve(Value x, Value weights, Value bias,
                 llvm::ArrayRef<Window> windows, int64_t groups);
  Value maxPool(Value x, llvm::ArrayRef<Window> windows);
  Value averagePool(Value x, llvm::ArrayRef<Window> windows,
                    bool countsPadding);
  /// The row-major place in its image of each window's first maximum.
  Value findPooledMaxima(Value x, llvm::ArrayRef<Window> windows);

  // Gradients. `y` is that of the result, and `shape` the shape of the input.

  /// Also the transposed convolution. The result is f32.
  Value convolveBackward(Value y, Value weights, llvm::ArrayRef<Expr> shape,
                         llvm::ArrayRef<Window> windows, int64_t groups);
  Value getWeightGradient(Value y, Value x, llvm::ArrayRef<Window> windows,
                          int64_t groups);
  Value maxPoolBackward(Value y, Value places, llvm::ArrayRef<Expr> shape,
                        llvm::ArrayRef<Window> windows);
  Value averagePoolBackward(Value y, llvm::ArrayRef<Expr> shape,
                            llvm::ArrayRef<Window> windows, bool countsPadding);

  //===--------------------------------------------------------------------===//
  // Random numbers. Each depends on the seed, an i64 scalar, and on its index.
  //===--------------------------------------------------------------------===//

  /// Multiples of 2^-bits in [0, 1), as f32.
  Value drawUniform(Value seed, llvm::ArrayRef<Expr> shape, int bits);
  /// Booleans that are true with the probability `chance`.
  Value drawFlags(Value seed, llvm::ArrayRef<Expr> shape, double chance);

  //===--------------------------------------------------------------------===//
  // Arithmetic. Operands broadcast, but their element types must agree.
  //===--------------------------------------------------------------------===//

  bool checkSameType(Value a, Value b);
  template <typename Op>
  Value unary(Value x) {
    return hasFailed() ? Value() : create<Op>(x.getType(), x);
  }
  template <typename Op>
  Value binary(Value a, Value b) {
    if (!checkSameType(a, b) || !broadcastTogether({&a, &b}))
      return {};
    return create<Op>(a.getType(), a, b);
  }
  Value compare(graph::Predicate predicate, Value a, Value b);
  Value select(Value condition, Value a, Value b);
  Value cast(Value x, mlir::Type elementType);
  /// As `numpy.matmul`. By default the result has the operands' element type.
  Value matmul(Value a, Value b, mlir::Type elementType = {});

  /// The remainder that has the sign of `b`.
  Value floorMod(Value a, Value b);
  /// The exponent may have any numeric type.
  Value power(Value base, Value exponent);
  Value mean(llvm::ArrayRef<Value> operands);
  Value sign(Value x);
  Value reciprocal(Value x);
  Value isNaN(Value x);
  Value isInfinite(Value x, bool positive, bool negative);
  /// Either bound may be null.
  Value clip(Value x, Value low, Value high);
  Value relu(Value x);
  Value leakyRelu(Value x, Value slope);

  // These compute in f32 and round once to a narrower type.
  Value tan(Value x);
  Value asin(Value x);
  Value acos(Value x);
  Value sinh(Value x);
  Value cosh(Value x);
  Value asinh(Value x);
  Value acosh(Value x);
  Value atanh(Value x);
  Value gelu(Value x);
  Value geluByTanh(Value x);
  Value softplus(Value x);
  Value softsign(Value x);
  Value mish(Value x);
  Value hardSwish(Value x);
  Value hardSigmoid(Value x, double slope, double offset);
  /// `scale * (x < 0 ? alpha * expm1(x / width) : x)`: ELU, SELU and CELU.
  Value elu(Value x, double alpha, double scale, double width);
  Value thresholdedRelu(Value x, double threshold);
  Value shrink(Value x, double threshold, double bias);

  //===--------------------------------------------------------------------===//
  // Reductions. Axes are distinct and in range, and keep a size of 1. Floats
  // compute in f32 and round once to a narrower type.
  //===--------------------------------------------------------------------===//

  using Axes = llvm::ArrayRef<size_t>;

  Value reduceSum(Value x, Axes axes);
  Value reduceProduct(Value x, Axes axes);
  /// These two also take booleans.
  Value reduceMax(Value x, Axes axes);
  Value reduceMin(Value x, Axes axes);
  Value reduceMean(Value x, Axes axes);
  Value reduceL1(Value x, Axes axes);
  Value reduceL2(Value x, Axes axes);
  Value reduceSumOfSquares(Value x, Axes axes);
  Value reduceLogSum(Value x, Axes axes);
  Value reduceLogSumExp(Value x, Axes axes);
  /// The i64 index of the first or last maximum or minimum. NaN wins.
  Value findExtreme(graph::Combiner extreme, Value x, size_t axis,
                    bool takesLast);

  Value cumulativeSum(Value x, size_t axis, bool isExclusive, bool isReversed);
  /// As `numpy.einsum`.
  Value einsum(llvm::StringRef equation, llvm::ArrayRef<Value> operands);

  Value softmax(Value x, size_t axis);
  Value logSoftmax(Value x, size_t axis);

  /// The statistics are f32.
  struct LayerNorm {
    Value result, mean, inverseDeviation;
  };
  /// `gain` and `bias` broadcast to `x`; `bias` may be null.
  LayerNorm layerNorm(Value x, Value gain, Value bias, Axes axes,
                      double epsilon);
  /// The result has the element type of `gain`.
  Value rmsNorm(Value x, Value gain, Axes axes, double epsilon);
  /// The other operands have one element for each step of axis 1.
  Value batchNorm(Value x, Value gain, Value bias, Value average,
                  Value variance, double epsilon);

  //===--------------------------------------------------------------------===//
  // Attention
  //===--------------------------------------------------------------------===//

  /// Zeroes what is below, or else above, a diagonal of the last two axes.
  /// `diagonal` is an i64 scalar that counts rightward from the main one.
  Value triangle(Value x, Value diagonal, bool keepsUpper);

  /// Turns pairs among the first elements of the last axis, as many as there
  /// are cosines. A pair is two neighbours if `isInterleaved`, else one element
  /// from each half.
  Value rotate(Value x, Value cosines, Value sines, bool isInterleaved);

  struct AttentionOptions {
    /// Broadcasts to the scores. Booleans say what to keep; numbers are added.
    Value mask;
    /// If set, query i sees the keys up to i plus this.
    std::optional<Expr> causalOffset;
    /// By default, one over the root of the head size.
    std::optional<double> scale;
    /// If positive, scores become `softCap * tanh(score / softCap)`.
    double softCap = 0;
    /// The chance that a weight is dropped. Unless it is zero, it needs a seed.
    double dropout = 0;
    Value seed;
  };
  struct Attention {
    Value result;
    /// The f32 steps, of shape [batch, heads, queries, keys].
    Value scaled, capped, masked, weights;
    /// f32, of shape [batch, heads, queries]. A wholly masked row has -inf or
    /// NaN.
    Value logSumExp;
    /// What rounding took from it: much, if a mask adds a huge number.
    Value residue;
  };
  /// Takes [batch, heads, length, size]. Runs of query heads may share a head
  /// of keys and values. A wholly masked row gives zeros.
  Attention attention(Value queries, Value keys, Value values,
                      const AttentionOptions &options);

  /// All are f32. That of the masked scores is for a mask that is added.
  struct AttentionGradients {
    Value queries, keys, values, scores;
  };
  /// Computes the weights again, from what `attention` gave. It has no soft
  /// cap. `residue` may be null.
  AttentionGradients attentionBackward(Value gradient, Value queries,
                                       Value keys, Value values, Value result,
                                       Value logSumExp, Value residue,
                                       const AttentionOptions &options);

private:
  struct Scores;
  Scores computeScores(Value queries, Value keys, Value values,
                       const AttentionOptions &options);
  /// Casts floats to f32, and leaves other types.
  Value widen(Value x);
  Value reduce(graph::Combiner combiner, Value x, Axes axes);
  Value reduceExtreme(graph::Combiner extreme, Value x, Axes axes);
  Value rankElements(graph::Combiner extreme, Value x);
  /// Takes f32. Returns the weights and the maximum of the scores.
  std::pair<Value, Value> normalizeScores(Value scores, size_t axis);
  /// Gives i64, with negative indices counted from the end.
  Value resolveIndices(Value picks, const Expr &extent);
  /// The row-major position of each point in `shape`, or a negative number.
  Value linearizePoints(Value points, llvm::ArrayRef<Expr> shape,
                        size_t batchRank);
  Value createGather(Value table, Value picks, size_t axis);
  /// Takes [count] and [count, width], and gives [rows, width].
  Value sumByRow(Value named, Value updates, const Expr &rows);
  Value pad(Value x, size_t axis, const Expr &before, const Expr &after,
            double fill);
  /// Gives [batch, channels, taps..., positions...].
  Value unfold(Value x, llvm::ArrayRef<Window> windows, double padding,
               double beyond);
  /// Gives [batch, channels, taps..., pixels...]: the element of `y` whose
  /// window has that tap at that pixel, or zero.
  Value spread(Value y, llvm::ArrayRef<Expr> shape,
               llvm::ArrayRef<Window> windows);
  /// How many pixels each window of an average pool counts.
  Value countPooled(llvm::ArrayRef<Expr> shape, llvm::ArrayRef<Window> windows,
                    bool countsPadding);
  Value reduceTaps(graph::Combiner combiner, Value unfolded, size_t count);
  Value applyMask(Value scores, Value mask);

  template <typename Op, typename... Arguments>
  Value create(Arguments &&...arguments) {
    if (hasFailed())
      return {};
    return finish(
        Op::create(builder, loc, std::forward<Arguments>(arguments)...));
  }
  /// Verifies and folds a new op, and works out its integers.
  Value finish(mlir::Operation *op);
  std::optional<Shape> computeIntegers(mlir::Operation *op) const;

  /// Requires `x` to have `shape`, and gives it that type.
  Value conform(Value x, llvm::ArrayRef<Expr> shape,
                const llvm::Twine &message);
  bool broadcastTogether(llvm::ArrayRef<Value *> operands);

  mlir::OpBuilder builder;
  mlir::Location loc;
  std::optional<std::string> failure;
  std::vector<Equation> equations;
  bool solvesEquations = true;
  Conditions requirements;
  llvm::DenseMap<Value, Shape> knownIntegers;
};

} // namespace tilefuse

#endif // TILEFUSE_IMPORT_GRAPHBUILDER_H
