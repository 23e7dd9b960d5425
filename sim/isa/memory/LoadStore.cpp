// Loads and stores in every state space, and the hints around them. Nothing is
// cached, so hints have no effect.

#include "isa/InstructionSet.h"
#include "isa/Lanewise.h"
#include "isa/memory/MemoryModifiers.h"
#include "machine/Block.h"
#include "machine/memory/Memory.h"

namespace tilefuse::sim {
namespace {

constexpr TypeSet memoryTypes = scalarTypes | Type::B8 | Type::U8 | Type::S8;

/// Operands: the elements, then the address.
template <typename T>
void executeLoad(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  const unsigned count = instruction.modifiers.count;
  Access access(warp, instruction, instruction.modifiers.space,
                AccessKind::Read, lanes, count * sizeof(T));
  access.setAddresses(instruction.operands[count],
                      instruction.addressOffsets[0]);
  HostPointers pointers;
  resolveAccess(access, pointers);

  for (unsigned element = 0; element < count; ++element) {
    auto gather = [&]<typename Word>(Word *words) {
      for (unsigned lane : LanesOf{lanes}) {
        T value;
        std::memcpy(&value, pointers[lane] + element * sizeof(T), sizeof(T));
        // NOLINTNEXTLINE(bugprone-signed-char-misuse): .s8 extends its sign.
        words[lane] = static_cast<Word>(value);
      }
    };
    Operand destination = instruction.operands[element];
    if (destination.isWide())
      gather(warp.registerAt<uint64_t>(destination));
    else
      gather(warp.registerAt<uint32_t>(destination));
  }
}

/// A parameter read by name. Every thread of every kernel starts with these.
template <typename Word>
void executeLoadParameter(Warp &warp, const Instruction &instruction,
                          LaneMask lanes) {
  const Region &parameters = warp.block.launch.parameters;
  uint64_t address = instruction.addressOffsets[0];
  if (!parameters.contains(address, sizeof(Word)) || address % sizeof(Word)) {
    executeLoad<Word>(warp, instruction, lanes);
    return;
  }
  Word value;
  std::memcpy(&value, parameters.hostAt(address), sizeof(Word));
  PerLane<Word> values;
  values.fill(value);
  warp.write(instruction.operands[0], values, lanes);
}

template <typename T>
void fetchStoredValue(const Access &access, unsigned lane, uint8_t *bytes) {
  for (size_t element = 0; element < access.size / sizeof(T); ++element) {
    auto value = static_cast<T>(
        access.warp.readLane(access.instruction.operands[1 + element], lane));
    std::memcpy(bytes + element * sizeof(T), &value, sizeof(T));
  }
}

/// Operands: the address, then the elements.
template <typename T>
void executeStore(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  const unsigned count = instruction.modifiers.count;
  Access access(warp, instruction, instruction.modifiers.space,
                AccessKind::Write, lanes, count * sizeof(T));
  access.setAddresses(instruction.operands[0], instruction.addressOffsets[0]);
  access.valueOf = fetchStoredValue<T>;
  HostPointers pointers;
  resolveAccess(access, pointers);

  for (unsigned element = 0; element < count; ++element) {
    auto scatter = [&](const auto *words) {
      for (unsigned lane : LanesOf{lanes}) {
        auto value = static_cast<T>(words[lane]);
        std::memcpy(pointers[lane] + element * sizeof(T), &value, sizeof(T));
      }
    };
    Operand source = instruction.operands[1 + element];
    if (source.isWide())
      scatter(warp.read<uint64_t>(source));
    else
      scatter(warp.read<uint32_t>(source));
  }
}

Handler loadHandler(Type type) {
  switch (bitWidth(type)) {
  case 8:
    return isSigned(type) ? executeLoad<int8_t> : executeLoad<uint8_t>;
  case 16:
    return isSigned(type) ? executeLoad<int16_t> : executeLoad<uint16_t>;
  case 32:
    return isSigned(type) ? executeLoad<int32_t> : executeLoad<uint32_t>;
  default:
    return executeLoad<uint64_t>;
  }
}

Handler storeHandler(Type type) {
  switch (bitWidth(type)) {
  case 8:
    return executeStore<uint8_t>;
  case 16:
    return executeStore<uint16_t>;
  case 32:
    return executeStore<uint32_t>;
  default:
    return executeStore<uint64_t>;
  }
}

/// Takes the modifiers that ld and st share, and returns the type.
Type decodeCommonModifiers(InstructionDecoder &decoder,
                           std::string_view ordering) {
  Modifiers &modifiers = decoder.modifiers;
  if (std::optional<unsigned> semantics =
          decoder.acceptOneOf({"relaxed", ordering})) {
    (ordering == "acquire" ? modifiers.acquires : modifiers.releases) =
        semantics == 1U;
    if (!acceptScope(decoder))
      decoder.reject("missing or unknown scope");
    modifiers.isOrdered = true;
  } else {
    modifiers.isOrdered = decoder.acceptOneOf({"weak", "volatile"}) == 1U;
  }
  if (decoder.acceptOneOf({"L1::evict_normal", "L1::evict_unchanged",
                           "L1::evict_first", "L1::evict_last",
                           "L1::no_allocate"}))
    decoder.require(70, 74);
  if (std::optional<unsigned> vector = decoder.acceptOneOf({"v2", "v4"}))
    modifiers.count = 2 << *vector;
  Type type = decoder.expectType(memoryTypes);
  if (modifiers.count * bitWidth(type) > 128)
    decoder.reject("a thread can move at most 128 bits");
  return type;
}

void decodeLoad(InstructionDecoder &decoder) {
  Modifiers &modifiers = decoder.modifiers;
  Type type = decodeCommonModifiers(decoder, "acquire");
  modifiers.space = decoder.acceptClusterSpace(
      {Space::Global, Space::Shared, Space::Local, Space::Const, Space::Param});
  if (!modifiers.isOrdered) {
    decoder.acceptOneOf({"ca", "cg", "cs", "lu", "cv"});
    if (modifiers.space == Space::Global)
      decoder.accept("nc");
  }
  acceptPrefetchSize(decoder);

  unsigned bits = bitWidth(type);
  decoder.addDestinations(modifiers.count, bits, Fit::AtLeast);
  bool fillsRegister = bits >= 32 && decoder.lastOperand().bits == bits;
  decoder.addAddress(modifiers.space);
  Handler &handler = decoder.instruction.handler;
  handler = loadHandler(type);
  if (modifiers.space == Space::Param && modifiers.count == 1 &&
      fillsRegister && decoder.lastOperand().kind == Operand::Kind::Constant)
    handler = bits == 64 ? executeLoadParameter<uint64_t>
                         : executeLoadParameter<uint32_t>;
  acceptCachePolicy(decoder);
}

void decodeStore(InstructionDecoder &decoder) {
  Modifiers &modifiers = decoder.modifiers;
  Type type = decodeCommonModifiers(decoder, "release");
  modifiers.space =
      decoder.acceptClusterSpace({Space::Global, Space::Shared, Space::Local});
  if (!modifiers.isOrdered)
    decoder.acceptOneOf({"wb", "cg", "cs", "wt"});
  decoder.addAddress(modifiers.space);
  decoder.addSources(modifiers.count, bitWidth(type), Fit::AtLeast);
  acceptCachePolicy(decoder);
  decoder.instruction.handler = storeHandler(type);
}

void decodePrefetch(InstructionDecoder &decoder) {
  decoder.instruction.handler = executeNothing;
  if (decoder.accept("tensormap")) {
    decoder.require(90, 80);
    decoder.addAddress(decoder.acceptSpace({Space::Const, Space::Param}));
    return;
  }
  Space space = decoder.acceptSpace({Space::Global, Space::Local});
  decoder.expectOneOf({"L1", "L2", "L2::evict_last", "L2::evict_normal"});
  decoder.addAddress(space);
}

void decodeCreatePolicy(InstructionDecoder &decoder) {
  decoder.require(80, 74);
  decoder.expect("fractional");
  decoder.expect("b64");
  decoder.expectOneOf({"L2::evict_last", "L2::evict_normal", "L2::evict_first",
                       "L2::evict_unchanged"});
  decoder.acceptOneOf({"L2::evict_first", "L2::evict_unchanged"});
  laneByLane(decoder, [] { return uint64_t{0}; });
  if (decoder.operandsLeft() != 0)
    decoder.addSource(32);
}

} // namespace

InstructionFamily loadStoreInstructions() {
  static constexpr auto family = std::to_array<Mnemonic>({
      {"ld", decodeLoad},
      {"ldu", decodeLoad},
      {"st", decodeStore},
      {"prefetch", decodePrefetch},
      {"createpolicy", decodeCreatePolicy},
  });
  return family;
}

} // namespace tilefuse::sim
