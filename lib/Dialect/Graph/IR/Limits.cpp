//===- Limits.cpp - What a model may ask for ------------------------------===//

#include "tilefuse/Dialect/Graph/IR/Limits.h"

#include "tilefuse/Dialect/Graph/IR/Graph.h"
#include "tilefuse/Index/Syntax.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace tilefuse;

static constexpr int64_t maxSizeComplexity = 1 << 10, maxProductTerms = 1 << 12;

/// A symbolic size counts as its largest coefficient, which could wrap.
static double getMagnitude(const Expr &size) {
  double largest = std::max(1.0, std::fabs(double(size.getOffset())));
  for (const Term &term : size.getTerms())
    largest = std::max(largest, std::fabs(double(term.coefficient)));
  return largest;
}

std::optional<std::string> graph::findBrokenLimit(llvm::ArrayRef<Expr> shape) {
  if (std::ssize(shape) > maxRank)
    return llvm::formatv("has rank {0}, which is over the limit of {1}",
                         shape.size(), maxRank);
  double elements = 1, terms = 1;
  for (const Expr &size : shape) {
    if (size.getComplexity() > maxSizeComplexity)
      return llvm::formatv("has a size whose formula is over the limit of {0} "
                           "symbols and operations",
                           maxSizeComplexity);
    if (size.getRange().hi < 0)
      return "has a negative size in its shape " + formatShape(shape);
    elements *= getMagnitude(size);
    terms *=
        std::max<double>(1, size.getTerms().size() + (size.getOffset() != 0));
  }
  if (elements > double(maxElements))
    return llvm::formatv(
        "has too many elements in its shape {0}; the limit is 2^{1}",
        formatShape(shape), llvm::Log2_64(maxElements));
  // Products of sizes are expanded, so their terms multiply.
  if (terms > maxProductTerms)
    return llvm::formatv("has sizes whose product is over the limit of {0} "
                         "terms",
                         maxProductTerms);
  return std::nullopt;
}
