//===- Indexing.cpp - Which elements an op reads --------------------------===//

#include "tilefuse/Dialect/Graph/Analysis/Indexing.h"

#include "tilefuse/Dialect/Graph/IR/Semantics.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

int64_t Placement::getComplexity() const {
  int64_t total = 0;
  for (const Expr &expr : llvm::concat<const Expr>(index, conditions))
    total += expr.getComplexity();
  return total;
}

static Index reshapeIndex(ArrayRef<Expr> index, Value from, Value to) {
  return delinearize(linearize(index, getShape(from)), getShape(to));
}

Expr graph::getPartner(const Expr &coordinate, int64_t distance) {
  return coordinate + distance -
         mod(floorDiv(coordinate, distance), 2) * (2 * distance);
}

Shape graph::getComputedShape(Value value) {
  auto append = value.getDefiningOp<AppendOp>();
  return getShape(append ? append.getPiece() : value);
}

bool graph::computesNothing(FusionOp fusion) {
  return llvm::all_of(
      fusion.getBody()->getTerminator()->getOperands(),
      [](Value result) { return product(getComputedShape(result)) == 0; });
}

static Index getOperandIndex(Operation *op, ArrayRef<Expr> index) {
  Value operand = op->getOperand(0);
  Shape shape = getShape(operand);
  Index read(shape.size());
  if (isa<ReshapeOp>(op))
    return reshapeIndex(index, op->getResult(0), operand);
  if (auto swap = dyn_cast<SwapOp>(op)) {
    read.assign(index.begin(), index.end());
    read.back() = getPartner(read.back(), int64_t(swap.getDistance()));
    return read;
  }
  if (auto window = dyn_cast<WindowOp>(op)) {
    size_t axis = window.getAxis();
    read.assign(index.begin(), index.end());
    read.erase(read.begin() + axis);
    read[axis] = index[axis] * int64_t(window.getStride()) +
                 index[axis + 1] * int64_t(window.getDilation());
    return read;
  }
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (auto transpose = dyn_cast<TransposeOp>(op))
      read[transpose.getPermutation()[dim]] = index[dim];
    else if (auto slice = dyn_cast<SliceOp>(op))
      read[dim] = slice.getStarts().getValues()[dim] +
                  index[dim] * slice.getSteps()[dim];
    else if (shape[dim] != 1)
      read[dim] = index.take_back(shape.size())[dim];
  }
  return read;
}

static SmallVector<OperandRead, 3> getPieceReads(ConcatOp concat,
                                                 const Placement &result) {
  SmallVector<OperandRead, 3> reads;
  size_t axis = concat.getAxis();
  Expr total = getShape(concat.getResult())[axis], start = 0;
  for (Value piece : concat.getPieces()) {
    Expr end = start + getShape(piece)[axis];
    Placement read = result;
    read.index[axis] = result.index[axis] - start;
    if (start != 0)
      addCondition(read.conditions, read.index[axis]);
    if (end != total)
      addCondition(read.conditions, end - 1 - result.index[axis]);
    if (start != end && !isNeverTrue(read.conditions))
      reads.push_back({piece, std::move(read)});
    start = end;
  }
  return reads;
}

SmallVector<OperandRead, 3> graph::getOperandReads(Operation *op,
                                                   const Placement &result) {
  if (auto concat = dyn_cast<ConcatOp>(op))
    return getPieceReads(concat, result);
  if (auto append = dyn_cast<AppendOp>(op))
    return {{append.getPiece(), result}};
  if (auto statistic = dyn_cast<SoftmaxStatisticOp>(op))
    return {{statistic.getAttention(), result}};
  if (auto gather = dyn_cast<GatherOp>(op)) {
    size_t rank = gather.getIndices().getType().getRank();
    return {{gather.getIndices(),
             {Index(ArrayRef(result.index).slice(gather.getAxis(), rank)),
              result.conditions}}};
  }
  if (op->hasTrait<View>())
    return {{op->getOperand(0),
             {getOperandIndex(op, result.index), result.conditions}}};
  SmallVector<OperandRead, 3> reads;
  for (Value operand : op->getOperands())
    reads.push_back({operand, result});
  return reads;
}

static Placement placeSlice(SliceOp slice, Placement placement) {
  Shape from = getShape(slice.getOperand()), to = getShape(slice.getResult());
  for (auto [dim, step] : llvm::enumerate(slice.getSteps())) {
    Expr start = slice.getStarts().getValues()[dim];
    if (step == 1 && from[dim] == to[dim])
      continue;
    Expr distance = (placement.index[dim] - start) * (step > 0 ? 1 : -1);
    int64_t stride = std::abs(step);
    addCondition(placement.conditions, distance);
    addCondition(placement.conditions, to[dim] * stride - 1 - distance);
    addCondition(placement.conditions, 0 - mod(distance, stride));
    placement.index[dim] = floorDiv(distance, stride);
  }
  return placement;
}

std::optional<Placement> graph::placeResult(Operation *op,
                                            const Placement &operand) {
  if (auto slice = dyn_cast<SliceOp>(op))
    return placeSlice(slice, operand);
  // A row's first column stands for the row.
  if (isa<SoftmaxStatisticOp>(op)) {
    Placement row = operand;
    addCondition(row.conditions, 0 - std::exchange(row.index.back(), 0));
    return row;
  }
  if (!isBijective(op))
    return std::nullopt;
  Placement result = operand;
  if (auto transpose = dyn_cast<TransposeOp>(op)) {
    for (auto [dim, source] : llvm::enumerate(transpose.getPermutation()))
      result.index[dim] = operand.index[source];
  } else if (op->hasTrait<View>()) {
    result.index =
        reshapeIndex(operand.index, op->getOperand(0), op->getResult(0));
  }
  return result;
}

std::optional<Placement>
graph::placeConcat(ConcatOp concat,
                   function_ref<const Placement *(Value)> findPiece) {
  if (!llvm::all_of(concat.getPieces(), findPiece))
    return std::nullopt;
  Placement whole = *findPiece(concat.getPieces().front());
  for (Value piece : concat.getPieces())
    llvm::erase_if(whole.conditions, [&](const Expr &condition) {
      return !llvm::is_contained(findPiece(piece)->conditions, condition);
    });
  // Only points inside the result may be stored.
  const Expr &along = whole.index[concat.getAxis()];
  addCondition(whole.conditions, along);
  addCondition(whole.conditions,
               getShape(concat)[concat.getAxis()] - 1 - along);
  SmallVector<OperandRead, 3> reads = getPieceReads(concat, whole);
  bool fits = reads.size() == concat.getPieces().size() &&
              llvm::all_of(reads, [&](const OperandRead &read) {
                return read.placement == *findPiece(read.value);
              });
  return fits ? std::optional(whole) : std::nullopt;
}

bool graph::swapsColumns(SwapOp swap, const Placement &operand,
                         ArrayRef<Expr> domain) {
  auto half = int64_t(swap.getDistance());
  int64_t run = 2 * half, columns = domain.back().asConstant().value_or(0);
  // Partners are in neighbouring lanes, or whole fragments apart.
  constexpr int64_t fragment = 8, widestTile = 256;
  if ((fragment % half != 0 && half % fragment != 0) || columns == 0 ||
      columns % run != 0 || run > widestTile)
    return false;

  unsigned within = domain.size();
  auto inRun = [&](ArrayRef<Expr> exprs, const Expr &offset) {
    Index point = getIdentityIndex(domain);
    point.back() = Expr::variable(within - 1, columns / run) * run + offset;
    return substitute(exprs, point);
  };
  Index first = inRun(operand.index, Expr::variable(within, half));
  Index second = inRun(operand.index, Expr::variable(within, half) + half);
  second.back() = second.back() - half;
  return first == second && mod(floorDiv(first.back(), half), 2) == 0 &&
         llvm::none_of(inRun(operand.conditions, Expr::variable(within, run)),
                       [&](const Expr &condition) {
                         return floorDiv(condition, run).uses(within);
                       });
}

ReductionDomain ReductionDomain::of(ReduceOp first) {
  Shape shape = getShape(first.getOperand());
  ReductionDomain domain{
      {}, shape.size() - first.getAxes().size(), Index(shape.size()), first};
  for (bool isReduced : {false, true})
    for (auto [axis, extent] : llvm::enumerate(shape))
      if (llvm::is_contained(first.getAxes(), int64_t(axis)) == isReduced) {
        domain.operandIndex[axis] =
            Expr::variable(domain.extents.size(), extent);
        domain.extents.push_back(extent);
      }
  return domain;
}

bool ReductionDomain::isDomainOf(ReduceOp reduce) const {
  ReduceOp model = first;
  return reduce.getAxes() == model.getAxes() &&
         getShape(reduce.getOperand()) == getShape(model.getOperand());
}

std::optional<Placement>
ReductionDomain::place(Operation *op, const Placement &operand) const {
  if (!isa<ReduceOp, BroadcastOp>(op) || isBijective(op))
    return placeResult(op, operand);
  Shape from = getShape(op->getOperand(0)), to = getShape(op->getResult(0));
  ArrayRef<Expr> reduced = ArrayRef(extents).drop_front(keptAxes);
  if (!operand.conditions.empty())
    return std::nullopt;

  Placement result = operand;
  if (auto reduce = dyn_cast<ReduceOp>(op)) {
    for (auto [axis, coordinate] : llvm::enumerate(result.index)) {
      bool isReduced = llvm::is_contained(reduce.getAxes(), int64_t(axis));
      if ((coordinate.getVariableMask() &
           (isReduced ? ~getReducedVariables() : getReducedVariables())) != 0)
        return std::nullopt;
      if (isReduced)
        coordinate = 0;
    }
    bool takesWholeRows = product(from) == product(extents) &&
                          reduce.getLength() == product(reduced);
    return takesWholeRows ? std::optional(result) : std::nullopt;
  }

  result.index.insert(result.index.begin(), to.size() - from.size(), 0);
  from.insert(from.begin(), to.size() - from.size(), 1);
  Shape spread;
  for (auto [before, after] : llvm::zip_equal(from, to))
    spread.push_back(before == after ? 1 : after);
  if (product(from) != product(ArrayRef(extents).take_front(keptAxes)) ||
      product(spread) != product(reduced))
    return std::nullopt;
  Expr column = linearize(
      ArrayRef(getIdentityIndex(extents)).drop_front(keptAxes), reduced);
  for (auto [coordinate, step] :
       llvm::zip_equal(result.index, delinearize(column, spread)))
    coordinate = coordinate + step;
  return result;
}

bool graph::isAnchor(Operation *op) {
  return isa<MatmulOp, AttentionOp, ChainedMatmulOp, ReduceOp>(op);
}

bool graph::isElementwise(Operation *op) {
  return op && (op->hasTrait<Pointwise>() || op->hasTrait<View>());
}

bool graph::isPlainView(Operation *op) {
  return op && op->hasTrait<View>() && !isa<ConcatOp>(op);
}

bool graph::isBijective(Operation *op) {
  if (auto broadcast = dyn_cast<BroadcastOp>(op))
    return product(getShape(broadcast.getOperand())) ==
           product(getShape(broadcast.getResult()));
  return op->hasTrait<Pointwise>() || isa<TransposeOp, ReshapeOp, AppendOp>(op);
}

bool graph::isAllZeroBits(Value value) {
  std::optional<Scalar> splat = getSplatValue(value);
  return splat && (isa<FloatType>(getElementType(value))
                       ? llvm::bit_cast<int64_t>(splat->real)
                       : splat->integer) == 0;
}

bool graph::isZeroPadding(ConcatOp concat) {
  return size_t(llvm::count_if(concat.getPieces(), isAllZeroBits)) + 1 ==
         concat.getPieces().size();
}

int64_t graph::getElementCost(Operation *op) {
  return llvm::TypeSwitch<Operation *, int64_t>(op)
      .Case([](ConcatOp concat) {
        return isZeroPadding(concat) ? 0 : 2 * concat.getPieces().size();
      })
      .Case([](CastOp cast) {
        if (isa<Float8E4M3FNType, Float8E5M2Type>(getElementType(cast)))
          return 12;
        return isa<Float8E4M3FNType>(getElementType(cast.getOperand())) ? 4 : 1;
      })
      .Case([](GatherOp) { return 6; })
      .Case<DivOp, SqrtOp, ExpOp>([](auto) { return 6; })
      .Case<SigmoidOp, TanhOp>([](auto) { return 10; })
      .Case<ErfOp, LogOp, Log1pOp, Expm1Op, AtanOp>([](auto) { return 20; })
      // Twenty instructions, which two neighbours share.
      .Case([](PhiloxOp) { return 10; })
      .Case<SinOp, CosOp, PowOp, RemOp>([](auto) { return 60; })
      .Default([](Operation *other) {
        return other->hasTrait<Pointwise>() || isa<IotaOp>(other) ? 1 : 0;
      });
}
