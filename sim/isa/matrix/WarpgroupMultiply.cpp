// wgmma.mma_async. Warp w of a warpgroup holds rows 16w to 16w + 15 of A and D.
//
// Write a lane as 4g + t. Register 2r + h of A holds, for row g + 8h, word t of
// half r of K. A 32-bit accumulator keeps row g + 8h and column 8j + 2t + c in
// register 4j + 2h + c, and an f16 one packs the two c's into register 2j + h.
//
// Operands: D, then A or its descriptor, the descriptor of B, and scale-d.
// `Modifiers::count` is N / 8.

#include "isa/InstructionSet.h"
#include "isa/arithmetic/ByteFormats.h"
#include "isa/matrix/MatrixDescriptor.h"
#include "isa/matrix/MatrixRows.h"
#include "isa/matrix/TensorCore.h"
#include "machine/Cluster.h"

#include <charconv>

namespace tilefuse::sim {
namespace {

/// The bits of `Modifiers::mode`.
enum Option : uint8_t {
  AIsInRegisters = 1,
  NegatesA = 2,
  NegatesB = 4,
  TransposesA = 8,
  TransposesB = 16
};

constexpr unsigned warpgroupRows = 64;
constexpr size_t maxColumns = 256;
constexpr size_t maxDepth = 32;

using Vector [[gnu::vector_size(32), gnu::may_alias]] = float;

unsigned columnsOf(const Modifiers &modifiers) { return 8 * modifiers.count; }

unsigned registersOfD(const Modifiers &modifiers) {
  return modifiers.count * (modifiers.type == Type::F16 ? 2 : 4);
}

/// Where a warp's operands lie in shared memory.
struct Chunks {
  Chunks(Warp &warp, const Multiply &multiply) {
    const Modifiers &modifiers = multiply.instruction->modifiers;
    Site site{&warp, multiply.instruction, 0};
    if (!(modifiers.mode & AIsInRegisters))
      MatrixDescriptor(multiply.descriptorOfA, modifiers.mode & TransposesA)
          .locate(site, warp.index % warpsPerWarpgroup * warpTileRows,
                  warpTileRows, ofA.data());
    MatrixDescriptor(multiply.descriptorOfB, modifiers.mode & TransposesB)
        .locate(site, 0, columnsOf(modifiers), ofB.data());
  }

  std::array<uint32_t, 2 * warpTileRows> ofA;
  std::array<uint32_t, 2 * maxColumns> ofB;
};

TILEFUSE_SIM_INLINE void gather(const Region &shared, const uint32_t *chunks,
                                Row &matrix) {
  for (size_t row = 0; row < 8; ++row)
    std::memcpy(&matrix.words[4 * row], shared.hostAt(chunks[row]), rowBytes);
}

// An input type says how many elements a chunk holds, and widens one.

struct TF32Input {
  using Element = uint32_t;
  static constexpr size_t perChunk = 4;
  TILEFUSE_SIM_INLINE static float widen(uint32_t bits) {
    return floatOf(bits & ~0x1fffU);
  }
};

template <typename Half>
struct HalfInput {
  using Element = uint16_t;
  static constexpr size_t perChunk = 8;
  TILEFUSE_SIM_INLINE static float widen(uint32_t bits) {
    return Half::widen(bits);
  }
};

struct ByteInput {
  using Element = uint8_t;
  static constexpr size_t perChunk = 16;
};

template <typename Input>
TILEFUSE_SIM_INLINE void
widenAll(Type type, const typename Input::Element *__restrict elements,
         size_t count, float *values) {
  if constexpr (std::is_same_v<Input, ByteInput>)
    widenBytes(type, elements, count, values);
  else
    for (size_t index = 0; index < count; ++index)
      values[index] = Input::widen(elements[index]);
}

/// Fills a row-major 16 by K matrix.
template <typename Input>
TILEFUSE_SIM_INLINE void loadA(const Warp &warp, const Multiply &multiply,
                               const Chunks &chunks, float *a) {
  const uint8_t options = multiply.instruction->modifiers.mode;
  alignas(Row)
      std::array<typename Input::Element, Input::perChunk * 2 * warpTileRows>
          elements;
  for (size_t h = 0; h < 2; ++h) {
    for (size_t r = 0; r < 2; ++r) {
      Row matrix = multiply.registersOfA[2 * r + h];
      if (!(options & AIsInRegisters))
        gather(warp.block.shared, &chunks.ofA[16 * h + 8 * r], matrix);
      if (options & TransposesA)
        transpose(reinterpret_cast<MatrixRow *>(&matrix));
      for (size_t g = 0; g < 8; ++g)
        std::memcpy(&elements[((8 * h + g) * 2 + r) * Input::perChunk],
                    &matrix.words[4 * g], rowBytes);
    }
  }
  widenAll<Input>(multiply.instruction->modifiers.sourceType, elements.data(),
                  elements.size(), a);
  if (!(options & NegatesA) != !(options & NegatesB))
    for (size_t index = 0; index < elements.size(); ++index)
      a[index] = -a[index];
}

/// Fills a row-major K by N matrix.
template <typename Input>
TILEFUSE_SIM_INLINE void loadB(const Warp &warp, const Modifiers &modifiers,
                               const Chunks &chunks, float *b) {
  constexpr size_t perChunk = Input::perChunk;
  const size_t n = columnsOf(modifiers);
  const Region shared = warp.block.shared;
  alignas(Row) std::array<typename Input::Element, 2 * perChunk * maxColumns>
      elements;
  for (size_t j = 0; j < n / 8; ++j) {
    for (size_t r = 0; r < 2; ++r) {
      Row matrix;
      gather(shared, &chunks.ofB[16 * j + 8 * r], matrix);
      auto *corner = &elements[r * perChunk * n + 8 * j];
      if constexpr (perChunk == 8) {
        if (!(modifiers.mode & TransposesB))
          transpose(reinterpret_cast<MatrixRow *>(&matrix));
        for (size_t k = 0; k < perChunk; ++k)
          std::memcpy(corner + k * n, &matrix.words[4 * k], rowBytes);
      } else {
        const auto *columns = reinterpret_cast<const Input::Element *>(&matrix);
        for (size_t k = 0; k < perChunk; ++k)
          for (size_t column = 0; column < 8; ++column)
            corner[k * n + column] = columns[perChunk * column + k];
      }
    }
  }
  widenAll<Input>(modifiers.secondSourceType, elements.data(), 2 * perChunk * n,
                  b);
}

/// Moves a 32-bit accumulator between its registers and a row-major matrix.
template <bool Stores>
TILEFUSE_SIM_INLINE void moveFloats(Warp &warp, const Operand *registers,
                                    size_t n, float *d) {
  for (size_t j = 0; j < n / 8; ++j) {
    for (size_t h = 0; h < 2; ++h) {
      auto *even = warp.registerAt<Vector>(registers[4 * j + 2 * h]);
      auto *odd = warp.registerAt<Vector>(registers[4 * j + 2 * h + 1]);
      for (size_t pair = 0; pair < 4; ++pair) {
        float *corner = d + (8 * h + 2 * pair) * n + 8 * j;
        Vector &upper = *reinterpret_cast<Vector *>(corner);
        Vector &lower = *reinterpret_cast<Vector *>(corner + n);
        if (Stores) {
          const Vector first = upper;
          const Vector second = lower;
          even[pair] =
              __builtin_shufflevector(first, second, 0, 2, 4, 6, 8, 10, 12, 14);
          odd[pair] =
              __builtin_shufflevector(first, second, 1, 3, 5, 7, 9, 11, 13, 15);
        } else {
          const Vector first = even[pair];
          const Vector second = odd[pair];
          upper =
              __builtin_shufflevector(first, second, 0, 8, 1, 9, 2, 10, 3, 11);
          lower = __builtin_shufflevector(first, second, 4, 12, 5, 13, 6, 14, 7,
                                          15);
        }
      }
    }
  }
}

template <bool Stores>
TILEFUSE_SIM_INLINE void moveHalves(Warp &warp, const Operand *registers,
                                    size_t n, float *d) {
  for (size_t index = 0; index < n / 4; ++index) {
    auto *halves = warp.registerAt<uint16_t>(registers[index]);
    for (size_t g = 0; g < 8; ++g) {
      float *row = d + (index % 2 * 8 + g) * n + index / 2 * 8;
      for (size_t column = 0; column < 8; ++column) {
        if (Stores)
          halves[8 * g + column] = Float16::narrow(row[column]);
        else
          row[column] = Float16::widen(halves[8 * g + column]);
      }
    }
  }
}

template <typename Input>
TILEFUSE_SIM_INLINE void compute(Warp &warp, const Multiply &multiply) {
  const Modifiers &modifiers = multiply.instruction->modifiers;
  const Operand *registers = multiply.instruction->operands.data();
  const size_t n = columnsOf(modifiers);
  const Chunks chunks(warp, multiply);
  alignas(Row) std::array<float, warpTileRows * maxDepth> a;
  alignas(Row) std::array<float, maxDepth * maxColumns> b;
  alignas(Row) std::array<float, warpTileRows * maxColumns> d;
  loadA<Input>(warp, multiply, chunks, a.data());
  loadB<Input>(warp, modifiers, chunks, b.data());
  if (!multiply.accumulates)
    std::fill_n(d.data(), warpTileRows * n, 0.0F);
  else if (modifiers.type == Type::F16)
    moveHalves<false>(warp, registers, n, d.data());
  else
    moveFloats<false>(warp, registers, n, d.data());
  TensorCore(90, modifiers)
      .accumulate(a.data(), b.data(), 2 * Input::perChunk, n, d.data());
  if (modifiers.type == Type::F16)
    moveHalves<true>(warp, registers, n, d.data());
  else
    moveFloats<true>(warp, registers, n, d.data());
}

uint64_t readDescriptor(const Warp &warp, const Instruction &instruction,
                        Operand operand) {
  const auto *values = warp.read<uint64_t>(operand);
  for (unsigned lane = 1; lane < warpSize && warp.block.launch.checksEnabled;
       ++lane)
    if (values[lane] != values[0])
      warp.fault(Status::LaunchFailed, instruction, lane,
                 "the threads of the warp give different descriptors");
  return values[0];
}

void noteForm(Warp &warp, const Multiply &multiply) {
  const Modifiers &modifiers = multiply.instruction->modifiers;
  const MatrixDescriptor a(multiply.descriptorOfA,
                           modifiers.mode & TransposesA);
  const MatrixDescriptor b(multiply.descriptorOfB,
                           modifiers.mode & TransposesB);
  const unsigned n = columnsOf(modifiers);
  warp.block.cluster.profile.noteVariant(
      *multiply.instruction, a.variant(warpgroupRows) << 8 | b.variant(n), [&] {
        return concat(
            " a=",
            modifiers.mode & AIsInRegisters ? "registers"
                                            : a.describe(warpgroupRows),
            modifiers.mode & NegatesA ? ",negated" : "", " b=", b.describe(n),
            modifiers.mode & NegatesB ? ",negated" : "");
      });
}

void checkOperands(Warp &warp, const Multiply &multiply) {
  const Instruction &instruction = *multiply.instruction;
  const Modifiers &modifiers = instruction.modifiers;
  std::span<const Operand> registers =
      instruction.operands.first(instruction.asyncOperands);
  warp.matrixRegisters.noteMultiply(warp, instruction,
                                    registers.first(registersOfD(modifiers)),
                                    registers.subspan(registersOfD(modifiers)));

  const Chunks chunks(warp, multiply);
  const Site site{&warp, &instruction, 0};
  const Stamp end{warp.block.warpgroupOf(warp).agent, warp.multiplies.issued};
  warp.clocks.synchronize(allLanes);
  if (!(modifiers.mode & AIsInRegisters))
    warp.block.shadow->touchChunks(site, Touch::MatrixRead, chunks.ofA, end);
  warp.block.shadow->touchChunks(
      site, Touch::MatrixRead,
      std::span(chunks.ofB).first(2 * columnsOf(modifiers)), end);
}

template <typename Input>
void executeMultiply(Warp &warp, const Instruction &instruction, LaneMask) {
  std::span<const Operand> sources =
      instruction.operands.subspan(registersOfD(instruction.modifiers));
  Multiply multiply{&instruction, forHost<compute<Input>>()};
  if (instruction.modifiers.mode & AIsInRegisters)
    for (size_t index = 0; index < multiply.registersOfA.size(); ++index)
      multiply.registersOfA[index] = *warp.read<Row>(sources[index]);
  else
    multiply.descriptorOfA = readDescriptor(warp, instruction, sources[0]);
  multiply.descriptorOfB =
      readDescriptor(warp, instruction, sources[sources.size() - 2]);
  LaneMask accumulating = warp.readPredicate(sources.back());
  multiply.accumulates = (accumulating & 1) != 0;
  if (accumulating != 0 && accumulating != allLanes &&
      warp.block.launch.checksEnabled)
    warp.fault(Status::LaunchFailed, instruction, firstLane(accumulating),
               "the threads of the warp differ in scale-d");

  noteForm(warp, multiply);
  ++warp.block.counters.tensorInstructions;
  warp.block.warpgroupOf(warp).issue(warp, multiply);
  if (warp.block.launch.checksEnabled)
    checkOperands(warp, multiply);
}

void decodeShape(InstructionDecoder &decoder) {
  std::string_view shape = decoder.expectPrefix("m64n");
  unsigned n = 0;
  const char *end = std::to_address(shape.end());
  const char *rest =
      std::from_chars(std::to_address(shape.begin()), end, n).ptr;
  unsigned step = decoder.modifiers.type == Type::S32 && n > 32 ? 16 : 8;
  if (n == 0 || n > maxColumns || n % step != 0 ||
      std::string_view(rest, end) !=
          concat("k", 256 / bitWidth(decoder.modifiers.sourceType)))
    decoder.reject("the shape does not suit the types");
  decoder.modifiers.count = n / 8;
}

/// Takes an immediate that sets `option` if it is `on`.
void takeOption(InstructionDecoder &decoder, Option option, int64_t off,
                int64_t on) {
  auto value = static_cast<int64_t>(decoder.takeInteger());
  if (value != off && value != on)
    decoder.reject(concat("expected ", off, " or ", on, ", not ", value));
  decoder.modifiers.mode |= value == on ? option : 0;
}

} // namespace

void decodeWarpgroupMultiply(InstructionDecoder &decoder) {
  Modifiers &modifiers = decoder.modifiers;
  if (decoder.accept("sp"))
    decoder.reject("sparse wgmma is not simulated");
  decodeProductTypes(decoder);
  const Type input = modifiers.sourceType;
  if (modifiers.type == Type::S32 && modifiers.secondSourceType != input)
    decoder.requireHopper(84);
  decodeShape(decoder);

  Instruction &instruction = decoder.instruction;
  instruction.asyncOperands = registersOfD(modifiers);
  decoder.addDestinations(instruction.asyncOperands, 32);
  if (decoder.vectorLength(0) > 1) {
    modifiers.mode |= AIsInRegisters;
    decoder.addSources(4, 32);
    instruction.asyncOperands += 4;
  } else {
    decoder.addSource(64);
  }
  decoder.addSource(64);
  decoder.addSource(1);
  if (modifiers.type != Type::S32) {
    takeOption(decoder, NegatesA, 1, -1);
    takeOption(decoder, NegatesB, 1, -1);
  }
  // Only 16-bit operands can be transposed.
  if (bitWidth(input) != 16) {
    instruction.handler = input == Type::TF32 ? executeMultiply<TF32Input>
                                              : executeMultiply<ByteInput>;
    return;
  }
  if (!(modifiers.mode & AIsInRegisters))
    takeOption(decoder, TransposesA, 0, 1);
  takeOption(decoder, TransposesB, 0, 1);
  instruction.handler = input == Type::F16
                            ? executeMultiply<HalfInput<Float16>>
                            : executeMultiply<HalfInput<BFloat16>>;
}

} // namespace tilefuse::sim
