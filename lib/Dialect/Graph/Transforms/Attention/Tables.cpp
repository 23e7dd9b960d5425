//===- Tables.cpp - Formulas for constant tensors -------------------------===//
//
// A mask is fitted in the table's own coordinates, so that a slice of symbolic
// size needs no care: find the first and last column that passes in each row,
// fit a staircase to each end, and then solve for the key.
//
//===----------------------------------------------------------------------===//

#include "Tables.h"

#include <cmath>

using namespace mlir;
using namespace tilefuse;
using namespace tilefuse::graph;

namespace {
/// clamp(base + rise * ((row - anchor) floordiv run), least, most). A diagonal
/// has a rise and a run of 1, and chunks of n have both equal to n.
struct Staircase {
  int64_t base = 0, anchor = 0, rise = 0, run = 1;
  std::optional<int64_t> least, most;

  Expr at(const Expr &row) const {
    Expr value = base + rise * floorDiv(row - anchor, run);
    if (least)
      value = max(value, *least);
    return most ? min(value, *most) : value;
  }
  int64_t at(int64_t row) const {
    return std::clamp(base + rise * llvm::divideFloorSigned(row - anchor, run),
                      least.value_or(INT64_MIN), most.value_or(INT64_MAX));
  }
};

struct Point {
  int64_t row, value;
};

/// The columns of one row that pass a test.
struct RowSpan {
  int64_t first = INT64_MAX, last = -1, passed = 0;
};
} // namespace

std::optional<int64_t> graph::getWholeNumber(Scalar value, ElementType type) {
  constexpr double largest = INT32_MAX;
  double number = isFloat(type) ? value.real : double(value.integer);
  if (std::fabs(number) <= largest && number == std::floor(number))
    return int64_t(number);
  return std::nullopt;
}

static std::optional<int64_t> readWholeNumber(DenseElementsAttr table,
                                              int64_t position) {
  return getWholeNumber(getScalar(table, position),
                        getHostType(table.getElementType()));
}

std::optional<AffineTable> graph::fitAffineTable(DenseElementsAttr table) {
  std::optional<int64_t> offset =
      table.empty() ? std::nullopt : readWholeNumber(table, 0);
  if (!offset)
    return std::nullopt;
  ArrayRef<int64_t> shape = table.getType().getShape();
  AffineTable affine{*offset, {}};
  for (auto [size, stride] : llvm::zip_equal(shape, getRowMajorStrides(shape)))
    affine.slopes.push_back(
        size == 1 ? 0 : readWholeNumber(table, stride).value_or(0) - *offset);

  SmallVector<int64_t> index(shape.size());
  int64_t expected = *offset;
  for (int64_t position = 0; position < table.size(); ++position) {
    if (readWholeNumber(table, position) != expected)
      return std::nullopt;
    for (size_t dim = shape.size(); dim-- > 0;) {
      expected += affine.slopes[dim];
      if (++index[dim] < shape[dim])
        break;
      expected -= affine.slopes[dim] * std::exchange(index[dim], 0);
    }
  }
  return affine;
}

/// Finds the staircase with the fewest clamps that meets every point. A value
/// beyond `visible` is as good as one at its edge.
static std::optional<Staircase> fitStaircase(ArrayRef<Point> points,
                                             Interval visible) {
  Staircase stairs;
  stairs.base = points.front().value;
  int64_t least = stairs.base, most = stairs.base;
  SmallVector<int64_t> steps;
  for (auto [before, point] : llvm::zip(points, points.drop_front())) {
    int64_t rise = point.value - before.value;
    if (rise == 0)
      continue;
    steps.push_back(point.row);
    least = std::min(least, point.value);
    most = std::max(most, point.value);
    // A clamp may cut the steps at either end short, and hide where they start.
    if (std::abs(rise) > std::abs(stairs.rise)) {
      stairs.base = point.value;
      stairs.anchor = point.row;
      stairs.rise = rise;
    }
  }
  if (steps.size() > 1)
    stairs.run = steps[1] - steps[0];

  for (int clamps = 0; clamps < 4; ++clamps) {
    stairs.least = (clamps & 1) != 0 ? std::optional(least) : std::nullopt;
    stairs.most = (clamps & 2) != 0 ? std::optional(most) : std::nullopt;
    if (llvm::all_of(points, [&](Point point) {
          return std::clamp(stairs.at(point.row), visible.lo, visible.hi) ==
                 point.value;
        }))
      return stairs;
  }
  return std::nullopt;
}

std::optional<Expr> graph::fitTable(DenseElementsAttr table,
                                    ArrayRef<Expr> index) {
  if (std::optional<AffineTable> affine = fitAffineTable(table)) {
    Expr value = affine->offset;
    for (auto [slope, coordinate] : llvm::zip_equal(affine->slopes, index))
      value = value + slope * coordinate;
    return value;
  }
  ArrayRef<int64_t> shape = table.getType().getShape();
  const int64_t *onlyAxis = llvm::find(shape, table.size());
  if (table.empty() || onlyAxis == shape.end())
    return std::nullopt;
  SmallVector<Point> points;
  for (int64_t row = 0; row < table.size(); ++row) {
    std::optional<int64_t> value = readWholeNumber(table, row);
    if (!value)
      return std::nullopt;
    points.push_back({row, *value});
  }
  if (auto stairs = fitStaircase(points, {INT64_MIN, INT64_MAX}))
    return stairs->at(index[onlyAxis - shape.begin()]);
  return std::nullopt;
}

/// The nearest diagonal that has every point below it, or above it.
static Staircase encloseByDiagonal(ArrayRef<Point> points, bool isUpper) {
  int64_t sign = isUpper ? 1 : -1, offset = INT64_MIN, edge = INT64_MIN;
  for (Point point : points) {
    offset = std::max(offset, sign * (point.value - point.row));
    edge = std::max(edge, sign * point.value);
  }
  Staircase diagonal;
  diagonal.base = sign * offset;
  diagonal.rise = 1;
  (isUpper ? diagonal.most : diagonal.least) = sign * edge;
  return diagonal;
}

/// Returns the last axis, other than `excluded`, whose coordinate `matches`.
static std::optional<size_t>
findAxis(ArrayRef<Expr> index, std::optional<size_t> excluded,
         function_ref<bool(const Expr &)> matches) {
  for (size_t dim = index.size(); dim-- > 0;)
    if (dim != excluded && matches(index[dim]))
      return dim;
  return std::nullopt;
}

/// Lists where each matrix starts, over the other axes that `index` can reach.
static SmallVector<int64_t> listMatrices(ArrayRef<int64_t> shape,
                                         ArrayRef<Expr> index,
                                         std::optional<size_t> rowAxis,
                                         std::optional<size_t> columnAxis) {
  SmallVector<int64_t> starts{0}, strides = getRowMajorStrides(shape);
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (dim == rowAxis || dim == columnAxis)
      continue;
    Interval reach = index[dim].getRange();
    SmallVector<int64_t> next;
    for (int64_t start : starts)
      for (int64_t coordinate = std::max<int64_t>(reach.lo, 0);
           coordinate <= std::min(reach.hi, shape[dim] - 1); ++coordinate)
        next.push_back(start + coordinate * strides[dim]);
    starts = std::move(next);
  }
  return starts;
}

KeyRange graph::findKeysInTable(const KeyAxis &axis, DenseElementsAttr table,
                                ArrayRef<Expr> index, ScalarTest test) {
  std::optional<size_t> columnAxis =
      findAxis(index, std::nullopt, [&](const Expr &coordinate) {
        return coordinate.uses(axis.getKeyVariable());
      });
  std::optional<size_t> rowAxis =
      findAxis(index, columnAxis, [&](const Expr &coordinate) {
        return coordinate.uses(axis.getQueryVariable());
      });
  // A decoder's one query reads a row that depends on the length of its cache.
  if (!rowAxis)
    rowAxis = findAxis(index, columnAxis, [](const Expr &coordinate) {
      return !coordinate.isConstant() && coordinate.getVariableMask() == 0;
    });

  ArrayRef<int64_t> shape = table.getType().getShape();
  SmallVector<int64_t> strides = getRowMajorStrides(shape);
  SmallVector<int64_t> starts = listMatrices(shape, index, rowAxis, columnAxis);
  int64_t rows = rowAxis ? shape[*rowAxis] : 1;
  int64_t columns = columnAxis ? shape[*columnAxis] : 1;
  int64_t rowStride = rowAxis ? strides[*rowAxis] : 0;
  int64_t columnStride = columnAxis ? strides[*columnAxis] : 0;

  std::vector<RowSpan> spans(rows);
  SmallVector<Point> firsts, lasts;
  for (auto [row, span] : llvm::enumerate(spans)) {
    for (int64_t start : starts)
      for (int64_t column = 0; column < columns; ++column)
        if (test(getScalar(table,
                           start + row * rowStride + column * columnStride)))
          span = {std::min(span.first, column), std::max(span.last, column),
                  span.passed + 1};
    if (span.passed != 0) {
      firsts.push_back({int64_t(row), span.first});
      lasts.push_back({int64_t(row), span.last});
    }
  }
  if (firsts.empty())
    return KeyRange::getNone();

  Staircase first = fitStaircase(firsts, {0, INT64_MAX})
                        .value_or(encloseByDiagonal(firsts, false));
  Staircase last = fitStaircase(lasts, {INT64_MIN, columns - 1})
                       .value_or(encloseByDiagonal(lasts, true));
  Expr row = rowAxis ? index[*rowAxis] : 0;
  Expr column = columnAxis ? index[*columnAxis] : 0;
  KeyRange range = KeyRange::getAll();
  if (llvm::any_of(firsts, [](Point point) { return point.value != 0; }))
    range = axis.solve(column - first.at(row));
  // The table's own edge is no bound, unless it is what empties some rows.
  if (std::ssize(lasts) != rows || llvm::any_of(lasts, [&](Point point) {
        return point.value != columns - 1;
      }))
    range = axis.intersect(range, axis.solve(last.at(row) - column));
  for (auto [number, span] : llvm::enumerate(spans)) {
    int64_t width = std::min(last.at(int64_t(number)), columns - 1) -
                    std::max<int64_t>(first.at(int64_t(number)), 0) + 1;
    range.isExact &=
        span.passed == std::max<int64_t>(width, 0) * std::ssize(starts);
  }
  return range;
}
