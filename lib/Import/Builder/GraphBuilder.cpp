//===- GraphBuilder.cpp - Primitive ops with NumPy's rules ----------------===//

#include "tilefuse/Import/GraphBuilder.h"

#include "Lengths.h"
#include "mlir/IR/Verifier.h"
#include "tilefuse/Dialect/Graph/IR/Limits.h"
#include "tilefuse/Index/Syntax.h"

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

GraphBuilder::GraphBuilder(Location loc, Block &block)
    : builder(loc.getContext()), loc(loc) {
  builder.setInsertionPointToEnd(&block);
}

Type GraphBuilder::getType(ElementType type) {
  switch (type) {
  case ElementType::F32:
    return builder.getF32Type();
  case ElementType::F16:
    return builder.getF16Type();
  case ElementType::BF16:
    return builder.getBF16Type();
  case ElementType::I32:
    return builder.getI32Type();
  case ElementType::I64:
    return builder.getI64Type();
  case ElementType::I8:
    return builder.getI8Type();
  case ElementType::U8:
    return builder.getIntegerType(8, /*isSigned=*/false);
  case ElementType::F8E4M3:
    return builder.getType<Float8E4M3FNType>();
  case ElementType::F8E5M2:
    return builder.getType<Float8E5M2Type>();
  case ElementType::Bool:
    break;
  }
  return builder.getI1Type();
}

Value GraphBuilder::fail(const Twine &message) {
  if (!failure)
    failure = message.str();
  return {};
}

void GraphBuilder::finishFunction(func::FuncOp function,
                                  ArrayRef<Value> results) {
  Block &body = function.front();
  func::ReturnOp::create(builder, function.getLoc(), results);
  for (Operation &op :
       llvm::make_early_inc_range(llvm::drop_begin(llvm::reverse(body))))
    if (op.use_empty())
      op.erase();
  function.setType(builder.getFunctionType(body.getArgumentTypes(),
                                           ValueRange(results).getTypes()));
  if (!requirements.empty())
    function->setAttr(requiresAttrName,
                      ConditionsAttr::get(builder.getContext(), requirements));
}

Value GraphBuilder::finish(Operation *op) {
  ScopedDiagnosticHandler handler(
      builder.getContext(),
      [&](Diagnostic &diagnostic) { fail(diagnostic.str()); });
  if (failed(op->getName().verifyInvariants(op)))
    return fail("the op is invalid");

  SmallVector<Value, 1> folded;
  if (succeeded(builder.tryFold(op, folded)) && !folded.empty()) {
    op->erase();
    return folded.front();
  }

  Value result = op->getResult(0);
  std::optional<Shape> values = computeIntegers(op);
  if (!values)
    return result;
  // Arithmetic on sizes becomes its result, so that no kernel repeats it.
  bool readsSizes = llvm::any_of(op->getOperands(), [&](Value operand) {
    return !llvm::all_of(knownIntegers.lookup(operand),
                         std::mem_fn(&Expr::isConstant));
  });
  if (readsSizes)
    return integers(*values, getShape(result), getElementType(result));
  knownIntegers[result] = std::move(*values);
  return result;
}

RankedTensorType GraphBuilder::getCheckedType(ArrayRef<Expr> shape,
                                              Type elementType) {
  if (std::optional<std::string> broken = findBrokenLimit(shape))
    fail("a tensor " + *broken);
  return hasFailed() ? nullptr : getTensorType(shape, elementType);
}

//===----------------------------------------------------------------------===//
// Sources
//===----------------------------------------------------------------------===//

Value GraphBuilder::constant(DenseElementsAttr value) {
  return hasFailed() ? Value() : ConstantOp::create(builder, loc, value);
}

Value GraphBuilder::scalar(double value, Value like) {
  if (hasFailed())
    return {};
  auto type = getTensorType({}, getElementType(like));
  return constant(getDenseAttr(
      type, convert({.real = value}, ElementType::F32, getHostType(type))));
}

Value GraphBuilder::iota(const Expr &count, Type elementType) {
  return create<IotaOp>(getCheckedType(count, elementType), 0);
}

Value GraphBuilder::indices(ArrayRef<Expr> shape, size_t axis) {
  Shape column(shape.size() - axis, Expr(1));
  column.front() = shape[axis];
  return reshape(iota(shape[axis], builder.getI64Type()), column);
}

Value GraphBuilder::size(const Expr &value, Type elementType) {
  return cast(integers(value, {}, builder.getI64Type()), elementType);
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

/// Such a size comes from a slice like `x[-1:]` of an axis that may be empty.
static bool isAtMostOne(const Expr &size) {
  return size != 0 && (1 - size).isNonNegative();
}

Value GraphBuilder::conform(Value x, ArrayRef<Expr> shape,
                            const Twine &message) {
  if (hasFailed() || ArrayRef<Expr>(getShape(x)) == shape)
    return hasFailed() ? Value() : x;
  for (auto [actual, wanted] : llvm::zip_equal(getShape(x), shape))
    requireEqual(actual, wanted, message);
  return create<SliceOp>(
      getCheckedType(shape, getElementType(x)), x,
      DimsAttr::get(builder.getContext(), Shape(shape.size(), Expr(0))),
      SmallVector<int64_t>(shape.size(), 1));
}

/// Of two sizes that must be equal, the first in this order is kept, and the
/// other tensor is sliced to it. A sum, such as past and new keys, comes before
/// the symbol of a mask: a slice of the scores would not fuse.
static int64_t rankSize(const Expr &size) {
  if (size.isConstant())
    return -1;
  bool isSum = size.getTerms().size() > 1 &&
               size.getComplexity() == std::ssize(size.getTerms());
  return isSum ? 0 : size.getComplexity();
}

Shape GraphBuilder::joinShapes(ArrayRef<Expr> lhs, ArrayRef<Expr> rhs) {
  Shape joint(lhs.size() < rhs.size() ? rhs : lhs);
  for (auto [size, left, right] : llvm::zip(
           llvm::reverse(joint), llvm::reverse(lhs), llvm::reverse(rhs))) {
    if (left == right || right == 1) {
      size = left;
    } else if (isAtMostOne(left) || isAtMostOne(right)) {
      size = isAtMostOne(left) ? right : left;
    } else {
      requireEqual(left, right,
                   "shapes " + formatShape(lhs) + " and " + formatShape(rhs) +
                       " do not broadcast");
      size = rankSize(right) < rankSize(left) ? right : left;
    }
  }
  return joint;
}

Value GraphBuilder::broadcast(Value x, ArrayRef<Expr> shape) {
  if (hasFailed())
    return {};
  Shape from = getShape(x);
  if (ArrayRef<Expr>(from) == shape)
    return x;
  std::string message =
      "cannot broadcast " + formatShape(from) + " to " + formatShape(shape);
  if (from.size() > shape.size())
    return fail(message);
  for (auto [size, wanted] :
       llvm::zip(llvm::reverse(from), llvm::reverse(shape)))
    size = size != wanted && isAtMostOne(size) ? 1 : wanted;
  RankedTensorType type = getCheckedType(shape, getElementType(x));
  return create<BroadcastOp>(type, conform(x, from, message));
}

Value GraphBuilder::reshape(Value x, ArrayRef<Expr> shape) {
  if (hasFailed())
    return {};
  Type element = getElementType(x);
  RankedTensorType type = getCheckedType(shape, element);
  if (!type)
    return {};
  Shape from = getShape(x);
  Expr count = product(from), wanted = product(shape);
  if (count == wanted)
    return create<ReshapeOp>(type, x);
  Value flat = create<ReshapeOp>(getCheckedType(count, element), x);
  return create<ReshapeOp>(type, conform(flat, wanted,
                                         "cannot reshape " + formatShape(from) +
                                             " to " + formatShape(shape)));
}

Value GraphBuilder::transpose(Value x, ArrayRef<int64_t> permutation) {
  if (hasFailed())
    return {};
  Shape from = getShape(x), to;
  SmallVector<int64_t> sorted(permutation);
  llvm::sort(sorted);
  if (!llvm::equal(sorted, llvm::seq<int64_t>(from.size())))
    return fail(formatShape(Shape(permutation)) +
                " is not an order of the axes of " + formatShape(from));
  for (int64_t axis : permutation)
    to.push_back(from[axis]);
  return create<TransposeOp>(getCheckedType(to, getElementType(x)), x,
                             permutation);
}

Value GraphBuilder::slice(Value x, size_t axis, const Expr &start,
                          const Expr &size, int64_t step) {
  if (hasFailed())
    return {};
  Shape shape = getShape(x), starts(shape.size(), Expr(0));
  SmallVector<int64_t> steps(shape.size(), 1);
  shape[axis] = size;
  starts[axis] = start;
  steps[axis] = size == 0 || size == 1 ? 1 : step;
  return create<SliceOp>(getCheckedType(shape, getElementType(x)), x,
                         DimsAttr::get(builder.getContext(), starts), steps);
}

Value GraphBuilder::concat(ArrayRef<Value> pieces, size_t axis) {
  if (hasFailed())
    return {};
  Shape first = getShape(pieces.front()), shape = first;
  SmallVector<Value> conformed;
  Expr total = 0;
  for (Value piece : pieces) {
    Shape actual = getShape(piece);
    std::string message = "cannot join " + formatShape(first) + " and " +
                          formatShape(actual) + " along axis " +
                          std::to_string(axis);
    if (!checkSameType(pieces.front(), piece) || actual.size() != shape.size())
      return fail(message);
    shape[axis] = actual[axis];
    conformed.push_back(conform(piece, shape, message));
    total = total + actual[axis];
    if (total.getOffset() > maxElements)
      break;
  }
  shape[axis] = total;
  Value joined = create<ConcatOp>(
      getCheckedType(shape, getElementType(pieces.front())), conformed, axis);
  Expr length = simplifyLength(total);
  return length == total ? joined : slice(joined, axis, 0, length, 1);
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

bool GraphBuilder::checkSameType(Value a, Value b) {
  if (!hasFailed() && getElementType(a) != getElementType(b))
    fail("operand types differ: " + getHostTypeName(getHostType(a.getType())) +
         " and " + getHostTypeName(getHostType(b.getType())));
  return !hasFailed();
}

bool GraphBuilder::broadcastTogether(ArrayRef<Value *> operands) {
  Shape shape;
  for (Value *operand : operands)
    shape = joinShapes(shape, getShape(*operand));
  for (Value *operand : operands)
    *operand = broadcast(*operand, shape);
  return !hasFailed();
}

Value GraphBuilder::compare(Predicate predicate, Value a, Value b) {
  if (checkSameType(a, b) && isByteType(getElementType(a))) {
    a = cast(a, builder.getF32Type());
    b = cast(b, builder.getF32Type());
  }
  if (hasFailed() || !broadcastTogether({&a, &b}))
    return {};
  return create<CompareOp>(getBoolTypeLike(a.getType()), predicate, a, b);
}

Value GraphBuilder::select(Value condition, Value a, Value b) {
  if (!checkSameType(a, b) || !broadcastTogether({&condition, &a, &b}))
    return {};
  return create<SelectOp>(a.getType(), condition, a, b);
}

Value GraphBuilder::cast(Value x, Type elementType) {
  if (hasFailed())
    return {};
  return create<CastOp>(getTensorType(getShape(x), elementType), x);
}

Value GraphBuilder::matmul(Value a, Value b, Type elementType) {
  if (!checkSameType(a, b))
    return {};
  Shape lhs = getShape(a), rhs = getShape(b);
  std::string message =
      "cannot multiply " + formatShape(lhs) + " by " + formatShape(rhs);
  if (lhs.empty() || rhs.empty())
    return fail(message);
  bool hasRows = lhs.size() > 1, hasColumns = rhs.size() > 1;
  if (!hasRows) {
    lhs.insert(lhs.begin(), Expr(1));
    a = reshape(a, lhs);
  }
  if (!hasColumns) {
    rhs.push_back(1);
    b = reshape(b, rhs);
  }
  Expr rows = lhs.end()[-2], depth = lhs.back(), columns = rhs.back();
  rhs.end()[-2] = depth;
  b = conform(b, rhs, message + ": the contracted sizes differ");

  Shape batch =
      joinShapes(ArrayRef(lhs).drop_back(2), ArrayRef(rhs).drop_back(2));
  auto withBatch = [&](ArrayRef<Expr> matrix) {
    Shape shape = batch;
    llvm::append_range(shape, matrix);
    return shape;
  };
  a = broadcast(a, withBatch({rows, depth}));
  b = broadcast(b, withBatch({depth, columns}));
  if (hasFailed())
    return {};
  RankedTensorType type =
      getCheckedType(withBatch({rows, columns}),
                     elementType ? elementType : getElementType(a));
  Value result = create<MatmulOp>(type, a, b);
  if (hasRows)
    batch.push_back(rows);
  if (hasColumns)
    batch.push_back(columns);
  return reshape(result, batch);
}
