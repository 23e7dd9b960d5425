// Fences. Nothing is reordered here, so they change only what the checks take
// to be ordered.

#include "isa/InstructionSet.h"
#include "isa/memory/MemoryModifiers.h"
#include "machine/Warp.h"

namespace tilefuse::sim {
namespace {

void executeFence(Warp &warp, const Instruction &instruction, LaneMask lanes) {
  if (instruction.modifiers.acquires)
    warp.clocks.fenceAcquire(lanes);
  if (instruction.modifiers.releases)
    warp.clocks.fenceRelease(lanes);
}

void executeProxyFence(Warp &warp, const Instruction &, LaneMask lanes) {
  warp.clocks.fenceProxy(lanes);
}

void expectScope(InstructionDecoder &decoder) {
  if (!acceptScope(decoder))
    decoder.reject("missing or unknown scope");
}

bool acceptRestriction(InstructionDecoder &decoder, bool acquires) {
  if (!decoder.accept(acquires ? "sync_restrict::shared::cluster"
                               : "sync_restrict::shared::cta"))
    return false;
  decoder.require(90, 86);
  decoder.expect("cluster");
  return true;
}

void decodeProxyFence(InstructionDecoder &decoder) {
  Handler &handler = decoder.instruction.handler;
  handler = executeNothing;
  if (decoder.accept("async")) {
    decoder.require(90, 80);
    if (decoder.acceptOneOf({"global", "shared::cta", "shared::cluster"}) != 0U)
      handler = executeProxyFence;
  } else if (decoder.accept("async::generic")) {
    if (!acceptRestriction(decoder,
                           decoder.expectOneOf({"release", "acquire"})))
      decoder.reject("expected .sync_restrict");
    handler = executeProxyFence;
  } else if (decoder.accept("tensormap::generic")) {
    decoder.require(90, 83);
    expectScope(decoder);
    if (decoder.expectOneOf({"release", "acquire"}) == 0)
      return;
    decoder.addAddress(Space::Generic);
    if (decoder.takeInteger() != 128)
      decoder.reject("the size must be 128");
  } else {
    decoder.expect("alias");
    decoder.require(70, 75);
  }
}

void decodeFence(InstructionDecoder &decoder) {
  if (decoder.accept("proxy")) {
    decodeProxyFence(decoder);
    return;
  }
  Modifiers &modifiers = decoder.modifiers;
  decoder.instruction.handler = executeFence;
  modifiers.acquires = modifiers.releases = true;
  if (decoder.mnemonic() == "membar") {
    decoder.expectOneOf({"cta", "gl", "sys"});
  } else if (decoder.accept("mbarrier_init")) {
    decoder.require(90, 80);
    decoder.expectInOrder("release", "cluster");
    modifiers.acquires = false;
  } else if (std::optional<unsigned> acquires =
                 decoder.acceptOneOf({"release", "acquire"})) {
    modifiers.acquires = *acquires;
    modifiers.releases = !*acquires;
    if (!acceptRestriction(decoder, *acquires))
      expectScope(decoder);
  } else {
    decoder.acceptOneOf({"sc", "acq_rel"});
    expectScope(decoder);
  }
}

} // namespace

InstructionFamily fenceInstructions() {
  static constexpr auto family = std::to_array<Mnemonic>({
      {"fence", decodeFence},
      {"membar", decodeFence},
  });
  return family;
}

} // namespace tilefuse::sim
