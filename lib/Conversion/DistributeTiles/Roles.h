//===- Roles.h - The producer and the warpgroups of a block -----*- C++ -*-===//
//
// The consumers are the block's first warps, so their thread numbers are those
// that the layouts speak of. The producer is one thread of the warp after them.
//
//===----------------------------------------------------------------------===//

#ifndef TILEFUSE_LIB_CONVERSION_DISTRIBUTETILES_ROLES_H
#define TILEFUSE_LIB_CONVERSION_DISTRIBUTETILES_ROLES_H

#include "IndexEmitter.h"
#include "Instructions.h"

namespace tilefuse {

class Roles {
public:
  /// Emits the start of a kernel that has a `tile.specialize`.
  Roles(mlir::ImplicitLocOpBuilder &builder, IndexEmitter &indices,
        tile::KernelOp kernel);

  /// Of any kernel.
  static int64_t countThreads(tile::KernelOp kernel);

  using Body = llvm::function_ref<void()>;
  /// Runs `setUp` in one thread, and then each role.
  void run(Body setUp, Body produce, Body consume);

  int64_t getConsumerWarps() const { return warps; }
  int64_t getCluster() const { return cluster; }
  // These are the same throughout a warp, and ptxas can tell.
  mlir::Value getWarpgroup() const { return warpgroup; }
  mlir::Value getClusterRank() const { return clusterRank; }
  mlir::Value getLane() const { return lane; }

  /// Runs `body` in one thread of each consumer warpgroup, always the same.
  void inWarpgroupLeader(Body body);

  void syncConsumers();
  void syncWarpgroup();
  void takeTurn();
  void passTurn();

private:
  mlir::Value isEqual(mlir::Value value, int64_t constant);
  void emitIf(mlir::Value condition, Body body);
  void inOneThread(mlir::Value isRightWarp, Body body);
  void setRegisters(llvm::StringRef direction, int64_t count);
  void emitConsumers(Body consume);
  void syncCluster();

  mlir::ImplicitLocOpBuilder &b;
  IndexEmitter &indices;
  InstructionEmitter instructions;
  int64_t warps, cluster;
  bool takesTurns;
  mlir::Value warp, warpgroup, lane, clusterRank;
};

} // namespace tilefuse

#endif // TILEFUSE_LIB_CONVERSION_DISTRIBUTETILES_ROLES_H
