//===- DLPack.cpp - Views of DLPack tensors -------------------------------===//

#include "DLPack.h"

#include "Launch/Shapes.h"

#include <algorithm>

using namespace tilefuse::runtime;

namespace {
enum class Memory : int32_t { Cpu = 1, Cuda = 2, Pinned = 3, Managed = 13 };
enum class TypeCode : uint8_t {
  Int = 0,
  UInt = 1,
  Float = 2,
  BFloat = 4,
  Bool = 6,
  Float8E4M3 = 10,
  Float8E5M2 = 12
};

/// DLTensor, which is laid out so in every version from 0.2 to 1.x.
struct Foreign {
  char *data;
  Memory memory;
  int32_t ordinal;
  int32_t rank;
  TypeCode code;
  uint8_t bits;
  uint16_t lanes;
  const int64_t *shape;
  /// In elements. Null means dense.
  const int64_t *strides;
  uint64_t byteOffset;
};
} // namespace

/// Indexed by tilefuse_type.
static constexpr TypeCode typeCodes[] = {
    TypeCode::Float,      TypeCode::Float,     TypeCode::BFloat, TypeCode::Int,
    TypeCode::Int,        TypeCode::Bool,      TypeCode::Int,    TypeCode::UInt,
    TypeCode::Float8E4M3, TypeCode::Float8E5M2};
static_assert(std::size(typeCodes) ==
              static_cast<size_t>(tilefuse::artifact::ElementType::MAX) + 1);

template <typename... Parts>
[[noreturn]] static void refuse(const tilefuse_tensor_info &declared,
                                const Parts &...why) {
  fail(TILEFUSE_INVALID_ARGUMENT, "the DLPack tensor for '",
       declared.name ? declared.name : "", "' ", why...);
}

static std::string describePlace(Memory memory, int32_t ordinal) {
  if (memory == Memory::Cpu || memory == Memory::Pinned)
    return "the host";
  if (memory == Memory::Cuda || memory == Memory::Managed)
    return concat("CUDA device ", ordinal);
  return concat("a device of DLPack type ", static_cast<int>(memory));
}

static void checkPlace(const Foreign &tensor,
                       const tilefuse_tensor_info &declared,
                       const tilefuse_device_info *device) {
  bool isReachable =
      device ? tensor.memory == Memory::Managed ||
                   (tensor.memory == Memory::Cuda &&
                    tensor.ordinal == device->ordinal)
             : tensor.memory == Memory::Cpu || tensor.memory == Memory::Pinned;
  if (!isReachable)
    refuse(declared, "is on ", describePlace(tensor.memory, tensor.ordinal),
           ", but should be on ",
           device ? describePlace(Memory::Cuda, device->ordinal) : "the host");
}

static void checkType(const Foreign &tensor,
                      const tilefuse_tensor_info &declared) {
  size_t bytes = getElementSize(declared.type);
  if (!bytes || tensor.code != typeCodes[declared.type] ||
      tensor.bits != 8 * bytes || tensor.lanes != 1)
    refuse(declared, "has type code ", static_cast<int>(tensor.code), ", ",
           tensor.bits, " bits and ", tensor.lanes,
           " lanes, but the graph declares ", getTypeName(declared.type));
}

/// Checks that the elements lie where they would in `storage` or, if that is
/// null, in a dense array.
static void checkStrides(const Foreign &tensor,
                         const tilefuse_tensor_info &declared,
                         const int64_t *storage) {
  std::span shape(tensor.shape, declared.rank);
  if (std::ranges::count(shape, 0))
    return;
  auto getStoredSize = [&](size_t axis) {
    return storage && storage[axis] != -1 ? storage[axis] : shape[axis];
  };
  uint64_t wanted = 1, dense = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    int64_t given =
        tensor.strides ? tensor.strides[axis] : static_cast<int64_t>(dense);
    // Frameworks give any stride to an axis that is never stepped along.
    if (shape[axis] > 1 && given != static_cast<int64_t>(wanted)) {
      std::vector<int64_t> buffer(shape.size());
      for (size_t i = 0; i < buffer.size(); ++i)
        buffer[i] = getStoredSize(i);
      refuse(declared, "has stride ", given, " on axis ", axis, ", but ",
             storage ? "its storage" : "a dense array", " of ",
             formatShape(buffer), " has ", wanted);
    }
    wanted *= getStoredSize(axis);
    dense *= shape[axis];
  }
}

tilefuse_tensor
tilefuse::runtime::viewDLPack(const void *pointer,
                              const tilefuse_tensor_info &declared,
                              const tilefuse_device_info *device) {
  Foreign tensor;
  std::memcpy(&tensor, pointer, sizeof(tensor));
  checkPlace(tensor, declared, device);
  checkType(tensor, declared);
  if (static_cast<size_t>(tensor.rank) != declared.rank)
    refuse(declared, "has rank ", tensor.rank, ", but the graph declares ",
           declared.rank);
  if (tensor.rank && !tensor.shape)
    refuse(declared, "has a null shape");
  if (tensor.byteOffset % getElementSize(declared.type))
    refuse(declared, "has a byte offset of ", tensor.byteOffset,
           ", which is no whole number of elements");
  checkStrides(tensor, declared, device ? declared.storage_shape : nullptr);
  return {tensor.data ? tensor.data + tensor.byteOffset : nullptr,
          declared.type, declared.rank, tensor.shape};
}
