//===- Elements.h - Element types and their values --------------*- C++ -*-===//

#ifndef TILEFUSE_TOOL_ELEMENTS_H
#define TILEFUSE_TOOL_ELEMENTS_H

#include "tilefuse/Support/HostTensor.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <cstring>
#include <optional>

namespace tilefuse::tool {

llvm::StringRef nameOf(ElementType type);
size_t widthOf(ElementType type);
bool isFloatingPoint(ElementType type);

/// Returns nothing if the size does not fit in an int64_t.
std::optional<size_t> countBytes(ElementType type,
                                 llvm::ArrayRef<int64_t> shape);

/// Refuses tensors that could not lie in this machine's memory together. Only
/// their types and shapes are read. `subject` names them in the message.
llvm::Error checkFitInMemory(llvm::ArrayRef<HostTensor> tensors,
                             llvm::StringRef subject);

inline size_t countElements(const HostTensor &tensor) {
  return tensor.bytes.size() / widthOf(tensor.type);
}

/// Returns text such as "f16[8, 128]".
std::string describe(const HostTensor &tensor);

template <typename T>
T loadElement(const HostTensor &tensor, size_t index) {
  T value;
  std::memcpy(&value, tensor.bytes.data() + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void storeElement(HostTensor &tensor, size_t index, T value) {
  std::memcpy(tensor.bytes.data() + index * sizeof(T), &value, sizeof(T));
}

/// Reads an element of a floating-point tensor, exactly.
float loadFloat(const HostTensor &tensor, size_t index);

/// These round to nearest, ties to even, and return the bits.
uint16_t roundToF16(float value);
uint16_t roundToBF16(float value);
uint8_t roundToFP8(float value, ElementType type);

} // namespace tilefuse::tool

#endif // TILEFUSE_TOOL_ELEMENTS_H
