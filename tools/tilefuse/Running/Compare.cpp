//===- Compare.cpp - Compares a result with the reference's ---------------===//

#include "Running/Compare.h"

#include "Elements.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace llvm;
using namespace tilefuse;
using namespace tilefuse::tool;

double tool::chooseTolerance(ArrayRef<ElementType> types, StringRef precision) {
  bool hasF32 = is_contained(types, ElementType::F32);
  auto has = [&](auto... wanted) {
    return (is_contained(types, wanted) || ...);
  };
  // The 16-bit limits are about ten roundings. TF32 has f16's significand. With
  // 8 bits, the error is that of the few values that a tie moves by one step.
  if (has(ElementType::BF16, ElementType::F8E4M3, ElementType::F8E5M2) ||
      (hasF32 && precision == "bf16"))
    return 4e-2;
  if (has(ElementType::F16, ElementType::I8, ElementType::U8) ||
      (hasF32 && precision != "f32"))
    return 5e-3;
  // This leaves room for long sums, and is under the error of one TF32 product.
  return 1e-4;
}

/// Returns an element's coordinates, such as "[3, 0]".
static std::string formatPosition(ArrayRef<int64_t> shape, size_t index) {
  std::vector<int64_t> position(shape.size());
  for (size_t dim = shape.size(); dim-- > 0; index /= shape[dim])
    position[dim] = index % shape[dim];
  return formatv("[{0}]", iterator_range(position));
}

static Comparison compareExactly(const HostTensor &actual,
                                 const HostTensor &expected) {
  size_t width = widthOf(actual.type), count = countElements(actual);
  size_t differences = 0, first = 0;
  for (size_t i = 0; i < count; ++i)
    if (std::memcmp(&actual.bytes[i * width], &expected.bytes[i * width],
                    width) != 0 &&
        differences++ == 0)
      first = i;
  if (differences == 0)
    return {true, "exact"};
  return {false,
          formatv("{0} of {1} elements differ, the first at {2}", differences,
                  count, formatPosition(actual.shape, first))};
}

/// Numbers the values of an 8-bit type in order. All NaNs get one far number.
static int getStep(const HostTensor &tensor, size_t index) {
  constexpr int notANumber = 1000;
  auto bits = loadElement<uint8_t>(tensor, index);
  if (!isFloatingPoint(tensor.type))
    return tensor.type == ElementType::U8 ? bits : int(int8_t(bits));
  if (std::isnan(loadFloat(tensor, index)))
    return notANumber;
  return (bits & 0x80) != 0 ? -(bits & 0x7f) : bits;
}

/// A float that is right within its rounding may still quantise to the next
/// step, but only if it lies at a tie, which few do.
static Comparison compareQuantized(const HostTensor &actual,
                                   const HostTensor &expected) {
  constexpr size_t oneIn = 100;
  size_t count = countElements(actual), differences = 0;
  for (size_t i = 0; i < count; ++i) {
    int steps = std::abs(getStep(actual, i) - getStep(expected, i));
    if (steps > 1)
      return {false, formatv("element {0} is off by more than one step",
                             formatPosition(actual.shape, i))};
    differences += steps;
  }
  if (differences == 0)
    return {true, "exact"};
  return {differences * oneIn <= count,
          formatv("{0} of {1} elements are one step off, tolerance 1 in {2}",
                  differences, count, oneIn)};
}

static Comparison compareFloats(const HostTensor &actual,
                                const HostTensor &expected, double tolerance) {
  double errorSquares = 0, expectedSquares = 0;
  for (size_t i = 0, count = countElements(actual); i < count; ++i) {
    double got = loadFloat(actual, i), want = loadFloat(expected, i);
    if (std::isfinite(got) && std::isfinite(want)) {
      errorSquares += (got - want) * (got - want);
      expectedSquares += want * want;
    } else if (got != want && !(std::isnan(got) && std::isnan(want))) {
      return {false, formatv("element {0} is {1:e}, expected {2:e}",
                             formatPosition(actual.shape, i), got, want)};
    }
  }
  double error =
      errorSquares == 0 ? 0 : std::sqrt(errorSquares / expectedSquares);
  return {error <= tolerance,
          formatv("relative error {0:e1}, tolerance {1:e1}", error, tolerance)};
}

Comparison tool::compare(const HostTensor &actual, const HostTensor &expected,
                         double tolerance) {
  if (actual.type != expected.type || actual.shape != expected.shape)
    return {false, formatv("the result is {0}, expected {1}", describe(actual),
                           describe(expected))};
  if (widthOf(actual.type) == 1 && actual.type != ElementType::Bool)
    return compareQuantized(actual, expected);
  return isFloatingPoint(actual.type)
             ? compareFloats(actual, expected, tolerance)
             : compareExactly(actual, expected);
}
