//===- Device.h - Descriptions of the supported GPUs ------------*- C++ -*-===//

#ifndef TILEFUSE_TARGET_DEVICE_H
#define TILEFUSE_TARGET_DEVICE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <cstdint>

namespace tilefuse {

constexpr int64_t warpSize = 32;
/// The widest load or store of one thread.
constexpr int64_t vectorBytes = 16;
/// `cp.async` moves no less than this.
constexpr int64_t leastAsyncBytes = 4;
/// `wgmma` runs on this many warps together, for this many rows.
constexpr int64_t warpgroupWarps = 4, warpgroupRows = 64;
/// The registers of each thread, where two warpgroups share a block with a
/// producer's.
constexpr int64_t consumerRegisters = 232, producerRegisters = 40;
/// The limits of a TMA box: its tensor's axes, and each of its own sizes.
constexpr size_t mostBoxAxes = 5;
constexpr int64_t mostBoxSize = 256;
/// A ring in shared memory starts on bank 0, which keeps its swizzle free of
/// conflicts.
constexpr int64_t ringAlignment = 128;
/// TMA and `wgmma` swizzle by address, in patterns that repeat this often.
constexpr int64_t boxAlignment = 1024;

/// A target, and the card that stands for it in the cost model. Limits hold for
/// every card of the target; rates only rank one choice against another.
struct Device {
  llvm::StringLiteral target;
  llvm::StringLiteral card;
  int computeCapability;
  /// The lowest PTX ISA version that knows the target, times ten.
  int ptxVersion;
  int64_t multiprocessors;
  int64_t sharedBytesPerBlock;
  int64_t sharedBytesPerMultiprocessor;
  int64_t threadsPerMultiprocessor;
  /// Of `mma.sync` on 16-bit operands with f32 sums, for one multiprocessor.
  double tensorFlopsPerClock;
  /// For the whole card.
  double memoryBytesPerClock;
  /// Of `wgmma`, for one multiprocessor. Zero where there is neither it nor
  /// TMA.
  double warpgroupFlopsPerClock = 0;

  static constexpr int64_t registersPerMultiprocessor = 65536;
  static constexpr int64_t registersPerThread = 255;
  static constexpr int64_t blocksPerMultiprocessor = 16;
  static constexpr int64_t reservedSharedBytesPerBlock = 1024;
  // Estimates, each for one multiprocessor.
  static constexpr double sharedBytesPerClock = 128;
  static constexpr double cacheBytesPerClock = 32;
  static constexpr double operationsPerClock = 64;
  static constexpr double memoryLatencyClocks = 700;
  static constexpr double launchClocks = 5000;

  /// Whether PTX for this target runs on no later GPU.
  bool isExact() const { return target.ends_with("a"); }

  /// How many such blocks one multiprocessor holds at once.
  int64_t getResidentBlocks(int64_t threads, int64_t registers,
                            int64_t sharedBytes) const;
};

llvm::ArrayRef<Device> getDevices();
llvm::Expected<Device> findDevice(llvm::StringRef target);

} // namespace tilefuse

#endif // TILEFUSE_TARGET_DEVICE_H
