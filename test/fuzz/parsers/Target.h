//===- Target.h - What each fuzz target provides ----------------*- C++ -*-===//

#ifndef TILEFUSE_TEST_FUZZ_PARSERS_TARGET_H
#define TILEFUSE_TEST_FUZZ_PARSERS_TARGET_H

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tilefuse::fuzz {

/// Gives `bytes` to the parser, and says whether it accepted them.
bool parse(std::string_view bytes);

} // namespace tilefuse::fuzz

/// libFuzzer's own mutations. Only libFuzzer calls a target's mutator, so other
/// builds can leave this undefined.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t *data, size_t size,
                                                 size_t maxSize);

#endif // TILEFUSE_TEST_FUZZ_PARSERS_TARGET_H
