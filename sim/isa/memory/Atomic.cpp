// atom and red. They need no host atomics: a cluster's warps share one host
// thread, and only one cluster at a time may use global atomics
// (ClusterQueue.h).

#include "isa/memory/Atomic.h"

#include "isa/InstructionSet.h"
#include "isa/Lanewise.h"
#include "isa/memory/MemoryModifiers.h"
#include "machine/memory/Memory.h"

namespace tilefuse::sim {
namespace {

/// In the order that `expectOperation` lists the modifiers.
enum class Operation : uint8_t {
  And,
  Or,
  Xor,
  Exchange,
  CompareAndSwap,
  Add,
  Increment,
  Decrement,
  Min,
  Max,
};

template <typename Half>
uint32_t addHalves(uint32_t a, uint32_t b) {
  auto add = [&](unsigned shift) {
    return Half::narrow(Half::widen(a >> shift) + Half::widen(b >> shift));
  };
  return add(16) << 16 | add(0);
}

uint64_t add(Type type, uint64_t a, uint64_t b, bool isGlobal) {
  if (bfloatTypes.contains(type))
    return addHalves<BFloat16>(a, b);
  if (halfTypes.contains(type))
    return addHalves<Float16>(a, b);
  if (type == Type::F64)
    return toWord(std::bit_cast<double>(a) + std::bit_cast<double>(b));
  if (type != Type::F32)
    return a + b;
  if (!isGlobal)
    return toWord(floatOf(a) + floatOf(b));
  return toWord(
      flushSubnormal(flushSubnormal(floatOf(a)) + flushSubnormal(floatOf(b))));
}

uint64_t update(const Modifiers &modifiers, uint64_t old, uint64_t b,
                uint64_t c, bool isGlobal) {
  bool isLess = isSigned(modifiers.type)
                    ? static_cast<int64_t>(old) < static_cast<int64_t>(b)
                    : old < b;
  switch (static_cast<Operation>(modifiers.mode)) {
  case Operation::And:
    return old & b;
  case Operation::Or:
    return old | b;
  case Operation::Xor:
    return old ^ b;
  case Operation::Exchange:
    return b;
  case Operation::CompareAndSwap:
    return old == b ? c : old;
  case Operation::Add:
    return add(modifiers.type, old, b, isGlobal);
  case Operation::Increment:
    return isLess ? old + 1 : 0;
  case Operation::Decrement:
    return old == 0 || old > b ? b : old - 1;
  case Operation::Min:
    return isLess ? old : b;
  case Operation::Max:
    return isLess ? b : old;
  }
  return old;
}

/// Operands: the old values if `ReturnsOld`, the address, the values of b, and
/// for cas c.
template <bool ReturnsOld>
void executeAtomic(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  const Modifiers &modifiers = instruction.modifiers;
  const size_t size = bitWidth(modifiers.type) / 8;
  std::span<const Operand> sources =
      instruction.operands.subspan(ReturnsOld ? modifiers.count : 0);
  Access access(warp, instruction, modifiers.space, AccessKind::Atomic, lanes,
                modifiers.count * size);
  access.setAddresses(sources[0], instruction.addressOffsets[0]);
  HostPointers pointers;
  resolveAccess(access, pointers);

  for (unsigned lane : LanesOf{lanes}) {
    bool isGlobal =
        modifiers.space != Space::Shared &&
        spaceOfGenericAddress(access.addresses[lane]) == Space::Global;
    if (modifiers.count > 1 && !isGlobal)
      warp.fault(Status::InvalidAddressSpace, instruction, lane,
                 "a vector atomic must be in global memory");
    std::array<uint64_t, 8> olds;
    for (size_t element = 0; element < modifiers.count; ++element) {
      uint64_t &old = olds[element] = 0;
      std::memcpy(&old, pointers[lane] + element * size, size);
      uint64_t updated = update(
          modifiers, extendFrom(modifiers.type, old),
          extendFrom(modifiers.type, warp.readLane(sources[1 + element], lane)),
          warp.readLane(sources.back(), lane), isGlobal);
      std::memcpy(pointers[lane] + element * size, &updated, size);
    }
    for (size_t element = 0; ReturnsOld && element < modifiers.count; ++element)
      warp.writeLane(instruction.operands[element], lane, olds[element]);
  }
}

TypeSet typesFor(Operation operation) {
  constexpr TypeSet words = Type::U32 | Type::S32 | Type::U64 | Type::S64;
  switch (operation) {
  case Operation::CompareAndSwap:
    return bitTypes;
  case Operation::Add:
    return words | floatTypes | halfTypes;
  case Operation::Increment:
  case Operation::Decrement:
    return Type::U32;
  case Operation::Min:
  case Operation::Max:
    return words;
  default:
    return Type::B32 | Type::B64;
  }
}

Operation expectOperation(InstructionDecoder &decoder) {
  decoder.modifiers.mode = decoder.expectOneOf(
      {"and", "or", "xor", "exch", "cas", "add", "inc", "dec", "min", "max"});
  return static_cast<Operation>(decoder.modifiers.mode);
}

template <bool ReturnsOld>
void decodeAtomic(InstructionDecoder &decoder) {
  Modifiers &modifiers = decoder.modifiers;
  unsigned semantics =
      decoder.acceptOneOf({"relaxed", "acquire", "release", "acq_rel"})
          .value_or(0);
  modifiers.acquires = (semantics & 1) != 0;
  modifiers.releases = (semantics & 2) != 0;
  modifiers.isAtomic = true;
  acceptScope(decoder);
  modifiers.isOrdered = true;
  modifiers.space = decoder.acceptClusterSpace({Space::Global, Space::Shared});
  Operation operation = expectOperation(decoder);
  bool swaps = operation == Operation::CompareAndSwap;
  if (!ReturnsOld && (swaps || operation == Operation::Exchange))
    decoder.reject("red has no such operation");
  modifiers.type = decoder.expectType(typesFor(operation));
  if (halfTypes.contains(modifiers.type))
    decoder.expect("noftz");
  if (bfloatTypes.contains(modifiers.type))
    decoder.require(90);

  unsigned bits = bitWidth(modifiers.type);
  if (std::optional<unsigned> vector =
          decoder.acceptOneOf({"v2", "v4", "v8"})) {
    decoder.require(90, 81);
    modifiers.count = 2 << *vector;
    if (!(halfTypes | Type::F32).contains(modifiers.type) ||
        modifiers.count * bits > 128 || modifiers.space == Space::Shared)
      decoder.reject(
          "a vector atomic adds up to 128 bits of floats in global memory");
  }
  if (ReturnsOld)
    decoder.addDestinations(modifiers.count, bits);
  decoder.addAddress(modifiers.space);
  decoder.addSources(modifiers.count, bits);
  if (swaps)
    decoder.addSource(bits);
  else
    acceptCachePolicy(decoder);
  decoder.instruction.handler = executeAtomic<ReturnsOld>;
}

} // namespace

void decodeBulkReduction(InstructionDecoder &decoder, bool namesType) {
  Operation operation = expectOperation(decoder);
  if (operation == Operation::CompareAndSwap ||
      operation == Operation::Exchange)
    decoder.reject("a bulk reduction has no such operation");
  if (!namesType)
    return;
  decoder.modifiers.type = decoder.expectType(typesFor(operation));
  if (halfTypes.contains(decoder.modifiers.type))
    decoder.expect("noftz");
}

bool canReduce(const Modifiers &modifiers) {
  TypeSet types = typesFor(static_cast<Operation>(modifiers.mode));
  Type bits = bitWidth(modifiers.type) == 64 ? Type::B64 : Type::B32;
  return types.contains(modifiers.type) ||
         (!isFloat(modifiers.type) && bitWidth(modifiers.type) >= 32 &&
          types.contains(bits));
}

void reduceGlobal(const Modifiers &modifiers, uint8_t *into,
                  const uint8_t *from, uint32_t bytes) {
  const size_t size = bitWidth(modifiers.type) / 8;
  for (size_t offset = 0; offset < bytes; offset += size) {
    uint64_t old = 0;
    uint64_t value = 0;
    std::memcpy(&old, into + offset, size);
    std::memcpy(&value, from + offset, size);
    value = update(modifiers, extendFrom(modifiers.type, old),
                   extendFrom(modifiers.type, value), 0, true);
    std::memcpy(into + offset, &value, size);
  }
}

InstructionFamily atomicInstructions() {
  static constexpr auto family = std::to_array<Mnemonic>({
      {"atom", decodeAtomic<true>},
      {"red", decodeAtomic<false>},
  });
  return family;
}

} // namespace tilefuse::sim
