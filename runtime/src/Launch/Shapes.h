//===- Shapes.h - A plan's expressions, for given inputs --------*- C++ -*-===//

#ifndef TILEFUSE_RUNTIME_LAUNCH_SHAPES_H
#define TILEFUSE_RUNTIME_LAUNCH_SHAPES_H

#include "Error.h"
#include "tilefuse/Artifact/Container.h"

#include <optional>
#include <span>
#include <vector>

namespace tilefuse::runtime {

/// Returns 0 for an unknown type.
size_t getElementSize(tilefuse_type type);

const char *getTypeName(tilefuse_type type);
std::string formatShape(std::span<const int64_t> shape);

inline tilefuse_type getApiType(artifact::ElementType type) {
  return static_cast<tilefuse_type>(type);
}

/// The values that a plan's symbols and expressions take in one run.
class Shapes {
public:
  /// Checks `inputs` against the plan's declarations and requirements.
  Shapes(const artifact::PlanT &plan, std::span<const tilefuse_tensor> inputs);

  /// Fails, naming `what`, unless the expression has a value in the range.
  int64_t evaluate(uint32_t expr, const char *what, int64_t min = INT64_MIN,
                   int64_t max = INT64_MAX) const;

  std::vector<int64_t> getShape(const artifact::TensorT &tensor) const;
  /// Empty for a dense tensor.
  std::vector<int64_t> getStorage(const artifact::TensorT &tensor) const;
  size_t getByteSize(const artifact::TensorT &tensor) const;

  /// Checks that `outputs` have the types and shapes that the run gives.
  void checkOutputs(std::span<const tilefuse_tensor> outputs) const;

  /// Fails, listing the symbols' values after the message.
  [[noreturn]] void reject(const std::string &message) const;

private:
  struct Binding {
    int64_t value = 0;
    const artifact::TensorT *source = nullptr;
  };

  void bindInput(const artifact::TensorT &declared,
                 const tilefuse_tensor &given);
  void checkFitsBuffer(const artifact::TensorT &tensor, const char *role) const;

  const artifact::PlanT &plan;
  std::vector<Binding> symbols;
  /// Empty after overflow or division by zero. That is an error only on use,
  /// since the node may serve a launch that a guard skips.
  std::vector<std::optional<int64_t>> values;
};

} // namespace tilefuse::runtime

#endif // TILEFUSE_RUNTIME_LAUNCH_SHAPES_H
