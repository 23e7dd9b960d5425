// Arithmetic on f16, bf16 and their packed pairs. Operands are widened to
// floats, and the result is rounded back. A float has more than twice the
// precision of either format, so rounding a sum or product twice is harmless.

#include "isa/arithmetic/Approximation.h"
#include "isa/arithmetic/Arithmetic.h"

#include <algorithm>

namespace tilefuse::sim {
namespace {

/// In the order that `decodeHalfArithmetic` lists the mnemonics.
enum class Operation : uint8_t {
  Add,
  Subtract,
  Multiply,
  FusedMultiplyAdd,
  Min,
  Max,
  Negate,
  Abs,
  Exp2,
  Tanh,
};

using Floats = PerLane<float>;

/// a * b + c rounded to odd, from which a second rounding is correct.
TILEFUSE_SIM_INLINE float fusedMultiplyAddToOdd(float a, float b, float c) {
  double product = double{a} * b;
  double sum = product + c;
  double partOfC = sum - product;
  double lost = (product - (sum - partOfC)) + (c - partOfC);
  auto rounded = static_cast<float>(sum);
  double excess = ((sum - rounded) + lost) * std::copysign(1.0, sum);
  return floatOf((bitsOf(rounded) - (excess < 0)) |
                 uint32_t{std::fabs(excess) > 0});
}

template <typename Function>
TILEFUSE_SIM_INLINE void forEachLane(Floats &results, Function function) {
  for (unsigned lane = 0; lane < warpSize; ++lane)
    results[lane] = function(lane);
}

/// Leaves the results in the first of the `sources`.
template <typename Half>
TILEFUSE_SIM_INLINE void compute(std::array<Floats, 3> &sources,
                                 Modifiers modifiers, Noise noise) {
  // The manual's bounds, which for f16 are 2^-9.9 and 2^-10.987.
  constexpr bool isF16 = std::is_same_v<Half, Float16>;
  constexpr double relativeErrorOfExp2 = isF16 ? 0x1.125fp-10 : 0x1p-7;
  constexpr double errorOfTanh = isF16 ? 0x1.0251p-11 : 0x1p-8;
  Floats &a = sources[0];
  const Floats &b = sources[1];
  const Floats &c = sources[2];
  switch (static_cast<Operation>(modifiers.mode)) {
  case Operation::Add:
    forEachLane(a, [&](unsigned i) { return a[i] + b[i]; });
    break;
  case Operation::Subtract:
    forEachLane(a, [&](unsigned i) { return a[i] - b[i]; });
    break;
  case Operation::Multiply:
    forEachLane(a, [&](unsigned i) { return a[i] * b[i]; });
    break;
  case Operation::FusedMultiplyAdd:
    forEachLane(
        a, [&](unsigned i) { return fusedMultiplyAddToOdd(a[i], b[i], c[i]); });
    break;
  case Operation::Min:
    forEachLane(
        a, [&](unsigned i) { return extremum<false>(a[i], b[i], modifiers); });
    break;
  case Operation::Max:
    forEachLane(
        a, [&](unsigned i) { return extremum<true>(a[i], b[i], modifiers); });
    break;
  case Operation::Negate:
    forEachLane(a, [&](unsigned i) { return -a[i]; });
    break;
  case Operation::Abs:
    forEachLane(a, [&](unsigned i) { return std::fabs(a[i]); });
    break;
  case Operation::Exp2:
    forEachLane(a, [&](unsigned i) {
      double exact = exp2Lane(a[i]);
      return withError<Half>(a[i], exact, relativeErrorOfExp2 * exact, noise);
    });
    break;
  case Operation::Tanh:
    forEachLane(a, [&](unsigned i) {
      return withError<Half>(a[i], std::tanh(double{a[i]}), errorOfTanh, noise);
    });
    break;
  }
  if (modifiers.saturate)
    forEachLane(a, [&](unsigned i) { return clampToUnit(a[i]); });
  if (modifiers.relu)
    forEachLane(a, [&](unsigned i) { return a[i] <= 0 ? 0 : a[i]; });
}

template <typename Half>
TILEFUSE_SIM_INLINE void execute(Warp &warp, const Instruction &instruction,
                                 LaneMask lanes) {
  const Modifiers &modifiers = instruction.modifiers;
  const uint32_t keptIfSubnormal = modifiers.flushToZero ? 0x8000 : 0xffff;
  auto flush = [&](uint32_t bits) {
    constexpr uint32_t exponentBits = Half::format.infinity();
    return (bits & exponentBits) == 0 ? bits & keptIfSubnormal : bits;
  };

  PerLane<uint32_t> results{};
  std::array<Floats, 3> sources;
  for (unsigned shift = 0; shift < bitWidth(modifiers.type); shift += 16) {
    for (size_t source = 1; source < instruction.operands.size(); ++source) {
      const auto *words = warp.read<uint32_t>(instruction.operands[source]);
      forEachLane(sources[source - 1], [&](unsigned lane) {
        return Half::widen(flush(words[lane] >> shift));
      });
    }
    forHost<compute<Half>>()(sources, modifiers, Noise(warp));
    for (unsigned lane = 0; lane < warpSize; ++lane)
      results[lane] |= flush(Half::narrow(sources[0][lane])) << shift;
  }
  warp.write(instruction.operands[0], results, lanes);
}

/// Takes the modifiers of `operation`, and returns how many sources it has.
unsigned decodeModifiers(InstructionDecoder &decoder, Operation operation,
                         bool isBFloat) {
  Modifiers &modifiers = decoder.modifiers;
  if (operation == Operation::Exp2 || operation == Operation::Tanh) {
    decoder.expect("approx");
    decoder.require(isBFloat ? 90 : 75);
    modifiers.flushToZero = isBFloat && operation == Operation::Exp2;
    if (modifiers.flushToZero)
      decoder.expect("ftz");
    return 1;
  }

  modifiers.flushToZero = !isBFloat && decoder.accept("ftz");
  switch (operation) {
  case Operation::Negate:
  case Operation::Abs:
    return 1;
  case Operation::Min:
  case Operation::Max:
    decoder.require(80);
    acceptMinMaxModifiers(decoder);
    return 2;
  case Operation::FusedMultiplyAdd:
    decoder.expect("rn");
    modifiers.relu = decoder.accept("relu");
    modifiers.saturate = !isBFloat && !modifiers.relu && decoder.accept("sat");
    return 3;
  default:
    decoder.require(isBFloat ? 90 : 53);
    decoder.accept("rn");
    modifiers.saturate = !isBFloat && decoder.accept("sat");
    return 2;
  }
}

} // namespace

void decodeHalfArithmetic(InstructionDecoder &decoder) {
  constexpr auto names = std::to_array<std::string_view>(
      {"add", "sub", "mul", "fma", "min", "max", "neg", "abs", "ex2", "tanh"});
  size_t index = std::ranges::find(names, decoder.mnemonic()) - names.begin();
  if (index == names.size())
    decoder.reject("the instruction has no half-precision form");

  Type type = decoder.modifiers.type = decoder.expectType(halfTypes);
  bool isBFloat = bfloatTypes.contains(type);
  if (isBFloat)
    decoder.require(80);
  decoder.modifiers.mode = index;
  unsigned sourceCount =
      decodeModifiers(decoder, static_cast<Operation>(index), isBFloat);
  decoder.addDestination(bitWidth(type));
  for (unsigned source = 0; source < sourceCount; ++source)
    decoder.addSource(bitWidth(type));
  decoder.instruction.handler =
      isBFloat ? forHost<execute<BFloat16>>() : forHost<execute<Float16>>();
}

} // namespace tilefuse::sim
