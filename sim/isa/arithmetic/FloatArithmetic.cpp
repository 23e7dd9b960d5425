// Arithmetic on f32 and f64. The bounds on the errors of the approximate forms
// are the manual's.

#include "isa/arithmetic/Approximation.h"
#include "isa/arithmetic/Arithmetic.h"

#include <algorithm>
#include <cfenv>
#include <functional>
#include <numbers>

namespace tilefuse::sim {
namespace {

template <typename T>
TILEFUSE_SIM_INLINE T flush(T value, const Modifiers &modifiers) {
  if constexpr (std::is_same_v<T, float>) {
    uint32_t bits = bitsOf(value);
    uint32_t kept = modifiers.flushToZero ? 0x80000000 : ~0U;
    return floatOf((bits & 0x7f800000) == 0 ? bits & kept : bits);
  }
  return value;
}

/// Wraps an operation with the effects of .ftz and .sat.
template <typename Operation, typename T, typename... Args>
struct Flushing {
  TILEFUSE_SIM_INLINE T operator()(Args... args,
                                   const Modifiers &modifiers) const {
    T result = flush(Operation()(flush(args, modifiers)...), modifiers);
    T clamped = clampToUnit(result);
    return modifiers.saturate ? clamped : result;
  }
};

template <typename Operation, typename T, typename... Args>
struct Plain {
  TILEFUSE_SIM_INLINE T operator()(Args... args) const {
    return Operation()(args...);
  }
};

void executeWithHostRounding(Warp &warp, const Instruction &instruction,
                             LaneMask lanes) {
  constexpr std::array<int, 4> modes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD,
                                     FE_UPWARD};
  std::fesetround(modes[static_cast<size_t>(instruction.modifiers.rounding)]);
  instruction.innerHandler(warp, instruction, lanes);
  std::fesetround(FE_TONEAREST);
}

/// Installs an IEEE operation on operands of types T and `Rest`.
template <typename Operation, typename T, typename... Rest>
void bindExact(InstructionDecoder &decoder) {
  Instruction &instruction = decoder.instruction;
  const Modifiers &modifiers = decoder.modifiers;
  if constexpr (std::is_same_v<T, double>)
    laneByLane(decoder, Plain<Operation, T, T, Rest...>());
  else if (modifiers.flushToZero || modifiers.saturate)
    vectorised(decoder, Flushing<Operation, T, T, Rest...>());
  else
    vectorised(decoder, Plain<Operation, T, T, Rest...>());
  if (modifiers.rounding != Rounding::NearestEven)
    instruction.innerHandler =
        std::exchange(instruction.handler, executeWithHostRounding);
}

/// A function's value, and how far an instruction's result may be from it.
struct Estimate {
  double exact;
  double bound;
};

TILEFUSE_SIM_INLINE Estimate withinUlps(double exact, double ulps) {
  return {exact, ulps * ulpOf(exact)};
}

TILEFUSE_SIM_INLINE Estimate withinRatio(double exact, double ratio) {
  return {exact, ratio * std::fabs(exact)};
}

/// For sin and cos. Beyond 100 pi there is no bound, so the error just grows.
Estimate withinPhaseError(double exact, double angle) {
  double turns = std::fabs(angle) / (2 * std::numbers::pi);
  if (turns <= 1)
    return {exact, std::exp2(-20.5)};
  return {exact, std::min(1.0, std::exp2(-14.7) * std::max(1.0, turns / 50))};
}

/// Turns a function that gives an `Estimate` into an f32 instruction.
template <typename Function>
struct Approximate {
  TILEFUSE_SIM_INLINE float operator()(float a, const Modifiers &modifiers,
                                       const Noise &noise) const {
    a = flush(a, modifiers);
    auto [exact, bound] = Function()(a);
    return flush(withError(a, exact, bound, noise), modifiers);
  }
};

template <typename Function>
void bindApproximate(InstructionDecoder &decoder, Function) {
  vectorised(decoder, Approximate<Function>());
}

/// The .approx.ftz.f64 forms work on the upper word of a double alone.
template <typename Function>
void bindCoarse(InstructionDecoder &decoder, Function) {
  laneByLane(decoder, [](uint64_t a) {
    auto coarsen = [](uint64_t bits) {
      bool isSubnormal = (bits & f64Format.infinity()) == 0;
      return bits & (isSubnormal ? f64Format.signBit() : ~uint64_t{0} << 32);
    };
    return coarsen(toWord(Function()(std::bit_cast<double>(coarsen(a)))));
  });
}

struct FusedMultiplyAdd {
  template <typename T>
  T operator()(T a, T b, T c) const {
    return std::fma(a, b, c);
  }
};

struct Reciprocal {
  template <typename T>
  T operator()(T a) const {
    return 1 / a;
  }
};

struct SquareRoot {
  template <typename T>
  T operator()(T a) const {
    return std::sqrt(a);
  }
};

struct ReciprocalSquareRoot {
  double operator()(double a) const { return 1 / std::sqrt(a); }
};

template <bool IsFullRange>
struct ApproximateQuotient {
  TILEFUSE_SIM_INLINE float operator()(float a, float b,
                                       const Modifiers &modifiers,
                                       const Noise &noise) const {
    a = flush(a, modifiers);
    b = flush(b, modifiers);
    // div.approx multiplies by a reciprocal that is flushed when subnormal.
    bool isFlushed = !IsFullRange && std::fabs(b) > 0x1p126F;
    auto [exact, bound] =
        withinUlps(isFlushed ? a * std::copysign(0.0, b) : double{a} / b, 2);
    return flush(withError(b, exact, bound, noise), modifiers);
  }
};

void expectRounding(InstructionDecoder &decoder) {
  std::optional<Rounding> rounding = decoder.acceptRounding();
  if (!rounding)
    decoder.reject("a rounding modifier is required");
  decoder.modifiers.rounding = *rounding;
}

template <typename T>
void decodeBasic(InstructionDecoder &decoder) {
  std::string_view name = decoder.mnemonic();
  decoder.modifiers.saturate = bitsIn<T> == 32 && decoder.accept("sat");
  if (name == "fma" || name == "mad") {
    expectRounding(decoder);
    bindExact<FusedMultiplyAdd, T, T, T>(decoder);
    return;
  }
  decoder.modifiers.rounding =
      decoder.acceptRounding().value_or(Rounding::NearestEven);
  if (name == "add")
    bindExact<std::plus<>, T, T>(decoder);
  else if (name == "sub")
    bindExact<std::minus<>, T, T>(decoder);
  else
    bindExact<std::multiplies<>, T, T>(decoder);
}

template <typename T>
void decodeDivide(InstructionDecoder &decoder) {
  if (bitsIn<T> == 32 && decoder.accept("approx")) {
    vectorised(decoder, ApproximateQuotient<false>());
  } else if (bitsIn<T> == 32 && decoder.accept("full")) {
    vectorised(decoder, ApproximateQuotient<true>());
  } else {
    expectRounding(decoder);
    bindExact<std::divides<>, T, T>(decoder);
  }
}

template <typename T>
void decodeReciprocalOrRoot(InstructionDecoder &decoder) {
  bool isRoot = decoder.mnemonic() == "sqrt";
  if (bitsIn<T> == 64 && !isRoot && decoder.accept("approx")) {
    decoder.expect("ftz");
    bindCoarse(decoder, Reciprocal());
    return;
  }
  if (bitsIn<T> == 32 && decoder.accept("approx")) {
    if (isRoot)
      bindApproximate(
          decoder, [](double a) { return withinRatio(std::sqrt(a), 0x1p-23); });
    else
      bindApproximate(decoder, [](double a) { return withinUlps(1 / a, 1); });
    return;
  }
  expectRounding(decoder);
  if (isRoot)
    bindExact<SquareRoot, T>(decoder);
  else
    bindExact<Reciprocal, T>(decoder);
}

template <typename T>
void decodeReciprocalRoot(InstructionDecoder &decoder) {
  decoder.expect("approx");
  if (bitsIn<T> == 32)
    bindApproximate(decoder, [](double a) {
      // 2^-22.9
      return withinRatio(1 / std::sqrt(a), 0x1.125fbp-23);
    });
  else if (decoder.accept("ftz"))
    bindCoarse(decoder, ReciprocalSquareRoot());
  else
    laneByLane(decoder, ReciprocalSquareRoot());
}

void decodeTranscendental(InstructionDecoder &decoder) {
  std::string_view name = decoder.mnemonic();
  decoder.expect("approx");
  if (name == "ex2")
    bindApproximate(decoder,
                    [](float a) { return withinUlps(exp2Lane(a), 2); });
  else if (name == "lg2")
    bindApproximate(decoder, [](double a) {
      double exact = std::log2(a);
      return Estimate{exact, 0x1p-22 * std::max(1.0, std::fabs(exact))};
    });
  else if (name == "sin")
    bindApproximate(decoder,
                    [](double a) { return withinPhaseError(std::sin(a), a); });
  else if (name == "cos")
    bindApproximate(decoder,
                    [](double a) { return withinPhaseError(std::cos(a), a); });
  else
    bindApproximate(
        decoder, [](double a) { return withinRatio(std::tanh(a), 0x1p-11); });
}

template <bool IsMax, typename T>
void decodeExtremum(InstructionDecoder &decoder) {
  auto choose = [](T a, T b, const Modifiers &modifiers) {
    return extremum<IsMax>(flush(a, modifiers), flush(b, modifiers), modifiers);
  };
  if constexpr (std::is_same_v<T, float>) {
    acceptMinMaxModifiers(decoder);
    vectorised(decoder, choose);
  } else {
    laneByLane(decoder, choose);
  }
}

/// These return bits, so that a NaN keeps its payload.
template <typename T>
void decodeSignChange(InstructionDecoder &decoder) {
  using Word = WordFor<T>;
  if (decoder.mnemonic() == "copysign")
    vectorised(decoder, [](T a, T b) {
      return std::bit_cast<Word>(std::copysign(b, a));
    });
  else if (decoder.mnemonic() == "abs")
    vectorised(decoder, [](T a, const Modifiers &modifiers) {
      return std::bit_cast<Word>(std::fabs(flush(a, modifiers)));
    });
  else
    vectorised(decoder, [](T a, const Modifiers &modifiers) {
      return std::bit_cast<Word>(-flush(a, modifiers));
    });
}

template <typename T>
void decodeTest(InstructionDecoder &decoder) {
  decoder.modifiers.mode = decoder.expectOneOf(
      {"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  laneByLane(decoder, [](T a, const Modifiers &modifiers) {
    int kind = std::fpclassify(a);
    std::array<bool, 6> answers{std::isfinite(a),
                                kind == FP_INFINITE,
                                kind != FP_NAN,
                                kind == FP_NAN,
                                kind == FP_NORMAL || kind == FP_ZERO,
                                kind == FP_SUBNORMAL};
    return answers[modifiers.mode];
  });
}

template <typename T>
void decodeAs(InstructionDecoder &decoder) {
  std::string_view name = decoder.mnemonic();
  auto isOneOf = [&](InstructionDecoder::Choices names) {
    return std::ranges::find(names, name) != names.end();
  };
  if (bitsIn<T> == 32 && !isOneOf({"tanh", "testp", "copysign"}))
    decoder.modifiers.flushToZero = decoder.accept("ftz");

  if (isOneOf({"add", "sub", "mul", "fma", "mad"}))
    decodeBasic<T>(decoder);
  else if (name == "div")
    decodeDivide<T>(decoder);
  else if (isOneOf({"rcp", "sqrt"}))
    decodeReciprocalOrRoot<T>(decoder);
  else if (name == "rsqrt")
    decodeReciprocalRoot<T>(decoder);
  else if (name == "min")
    decodeExtremum<false, T>(decoder);
  else if (name == "max")
    decodeExtremum<true, T>(decoder);
  else if (isOneOf({"abs", "neg", "copysign"}))
    decodeSignChange<T>(decoder);
  else if (name == "testp")
    decodeTest<T>(decoder);
  else if (bitsIn<T> == 32 && isOneOf({"ex2", "lg2", "sin", "cos", "tanh"}))
    decodeTranscendental(decoder);
  else
    decoder.reject("the instruction has no form for this type");
}

} // namespace

void decodeFloatArithmetic(InstructionDecoder &decoder) {
  if (decoder.expectType(floatTypes) == Type::F32)
    decodeAs<float>(decoder);
  else
    decodeAs<double>(decoder);
}

} // namespace tilefuse::sim
