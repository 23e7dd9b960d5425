//===- FailureTest.cpp - What would end a process that uses LLVM ----------===//
//
// A compile that fails can leave the library unusable, so most tests run in a
// child, where they are also the first to set LLVM up.
//
//===----------------------------------------------------------------------===//

#include "Isolation.h"
#include "tilefuse/jit.h"
#include "llvm/Support/ErrorHandling.h"

#include <atomic>
#include <cstring>
#include <gtest/gtest.h>
#include <mutex>

using namespace tilefuse::jit;
using testing::ExitedWithCode;

/// The allocation that takes this to zero fails.
static std::atomic<int64_t> allocationsLeft = 0;

static void *allocate(size_t size, size_t alignment) {
  void *memory = nullptr;
  if (--allocationsLeft == 0 ||
      posix_memalign(&memory, std::max(alignment, size_t(16)), size) != 0)
    throw std::bad_alloc();
  return memory;
}

void *operator new(size_t size) { return allocate(size, 1); }
void *operator new(size_t size, std::align_val_t alignment) {
  return allocate(size, size_t(alignment));
}
// The C++ library's forms of these call those above, but a sanitizer's do not.
void *operator new(size_t size, std::align_val_t alignment,
                   const std::nothrow_t &) noexcept try {
  return allocate(size, size_t(alignment));
} catch (const std::bad_alloc &) {
  return nullptr;
}
void *operator new(size_t size, const std::nothrow_t &tag) noexcept {
  return operator new(size, std::align_val_t(1), tag);
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }
void operator delete(void *memory, std::align_val_t) noexcept {
  std::free(memory);
}
void operator delete(void *memory, size_t, std::align_val_t) noexcept {
  std::free(memory);
}

static tilefuse_status compile(std::string &artifact) {
  constexpr std::string_view graph = R"(
    func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = graph.exp %x : tensor<4xf32>
      return %y : tensor<4xf32>
    })";
  tilefuse_compile_options options;
  tilefuse_compile_options_init(&options);
  options.targets = "sm_80";
  options.no_cache = 1;
  tilefuse_bytes *bytes = nullptr;
  tilefuse_status status = tilefuse_compile_memory_to_bytes(
      graph.data(), graph.size(), &options, &bytes);
  if (allocationsLeft > 0)
    allocationsLeft = 0;
  if (bytes)
    artifact.assign(static_cast<const char *>(tilefuse_bytes_data(bytes)),
                    tilefuse_bytes_size(bytes));
  tilefuse_bytes_release(bytes);
  return status;
}

static std::string getFailure(llvm::function_ref<void()> work) {
  try {
    runIsolated(work);
  } catch (const std::exception &error) {
    return error.what();
  }
  return "";
}

TEST(Isolation, FatalErrorIsThrown) {
  EXPECT_EQ(getFailure([] { llvm::report_fatal_error("cannot select"); }),
            "internal error: cannot select");
  EXPECT_THROW(runIsolated([] { llvm::report_bad_alloc_error("no memory"); }),
               std::bad_alloc);
  EXPECT_EQ(getFailure([] {}), "");
}

TEST(Isolation, StackIsLarge) {
  auto recurse = [](auto &self, int megabytes) -> int {
    volatile char frame[1 << 20];
    frame[0] = 1;
    return megabytes == 0 ? 0 : self(self, megabytes - 1) + frame[0];
  };
  runIsolated([&] { EXPECT_EQ(recurse(recurse, 200), 200); });
}

TEST(Isolation, LostLockStopsLaterWork) {
  auto loseLock = [] {
    static std::mutex mutex;
    getFailure([] {
      mutex.lock();
      llvm::report_fatal_error("while locked");
    });
    std::cerr << getFailure([] { mutex.lock(); });
    std::_Exit(0);
  };
  EXPECT_EXIT(loseLock(), ExitedWithCode(0), "until the process restarts");
}

/// In a new process, a failure may come while LLVM is being set up.
TEST(Allocation, FailureInTheFirstCompileNeverHangsOrCrashes) {
  auto failAt = [](int64_t count) {
    std::string artifact;
    allocationsLeft = count;
    tilefuse_status first = compile(artifact), second = compile(artifact);
    bool isRefused = second == TILEFUSE_INTERNAL_ERROR &&
                     std::strstr(tilefuse_last_error(), "process restarts");
    std::_Exit((first == TILEFUSE_OUT_OF_MEMORY || first == TILEFUSE_OK) &&
                       (second == TILEFUSE_OK || isRefused)
                   ? 0
                   : 1);
  };
  for (int64_t count = 1; count < 30000; count += 1 + count / 4)
    EXPECT_EXIT(failAt(count), ExitedWithCode(0), "^$") << count;
}

TEST(Allocation, FailureAnywhereIsAStatusAndHarmsNoLaterCompile) {
  auto sweep = [] {
    std::string expected, artifact;
    compile(expected);
    allocationsLeft = 0;
    compile(artifact);
    // PTX is printed last, in part under a global lock: try each point there.
    int64_t total = -allocationsLeft, points = 0, failures = 0;
    for (int64_t point = 1; point < total; ++points) {
      allocationsLeft = point;
      tilefuse_status status = compile(artifact);
      failures += status == TILEFUSE_OUT_OF_MEMORY;
      if (status != TILEFUSE_OUT_OF_MEMORY && status != TILEFUSE_OK)
        std::cerr << point << ": " << tilefuse_last_error() << "\n";
      point += point < total * 97 / 100 ? total / 200 : 1;
    }
    if (compile(artifact) != TILEFUSE_OK || artifact != expected)
      std::cerr << "a later compile was harmed\n";
    if (failures <= points / 2)
      std::cerr << "only " << failures << " of " << points << " failed\n";
    std::_Exit(0);
  };
  EXPECT_EXIT(sweep(), ExitedWithCode(0), "^$");
}
