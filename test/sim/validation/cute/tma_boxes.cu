// Moves one box of a tensor between TMA's layout and plain row-major bytes.
// CuTe's Swizzle says where in shared memory each byte should be.

#include <cute/arch/cluster_sm90.hpp>
#include <cute/arch/copy_sm90_tma.hpp>
#include <cute/swizzle.hpp>
#include <cutlass/arch/barrier.h>

using namespace cute;
using Barrier = cutlass::arch::ClusterTransactionBarrier;

struct Box {
  int bytes;
  int swizzleBytes;
  int rank;
  /// Innermost first.
  int corner[5];
};

extern __shared__ __align__(1024) uint8_t staged[];

__device__ int swizzled(const Box &box, int offset) {
  switch (box.swizzleBytes) {
  case 32:
    return Swizzle<1, 4, 3>::apply(offset);
  case 64:
    return Swizzle<2, 4, 3>::apply(offset);
  case 128:
    return Swizzle<3, 4, 3>::apply(offset);
  default:
    return offset;
  }
}

template <typename Copy, typename... Leading>
__device__ void copyBox(const Box &box, Leading... leading) {
  const int *at = box.corner;
  if (box.rank == 1)
    Copy::copy(leading..., at[0]);
  else if (box.rank == 2)
    Copy::copy(leading..., at[0], at[1]);
  else if (box.rank == 3)
    Copy::copy(leading..., at[0], at[1], at[2]);
  else if (box.rank == 4)
    Copy::copy(leading..., at[0], at[1], at[2], at[3]);
  else
    Copy::copy(leading..., at[0], at[1], at[2], at[3], at[4]);
}

__device__ bool isLeader() { return threadIdx.x < 32 && elect_one_sync(); }

/// In a cluster, the last block loads the box for all of them.
extern "C" __global__ void load(__grid_constant__ const TmaDescriptor map,
                                Box box, uint8_t *plain) {
  auto *landed = reinterpret_cast<uint64_t *>(staged + box.bytes);
  if (isLeader()) {
    prefetch_tma_descriptor(&map);
    Barrier::init(landed, 1);
    cutlass::arch::fence_barrier_init();
  }
  cluster_sync();
  if (isLeader()) {
    auto hint = static_cast<uint64_t>(TMA::CacheHintSm90::EVICT_NORMAL);
    uint16_t everyBlock = (1 << gridDim.x) - 1;
    Barrier::arrive_and_expect_tx(landed, box.bytes);
    if (gridDim.x == 1)
      copyBox<SM90_TMA_LOAD>(box, &map, landed, hint, staged);
    else if (block_rank_in_cluster() == gridDim.x - 1)
      copyBox<SM90_TMA_LOAD_MULTICAST>(box, &map, landed, everyBlock, hint,
                                       staged);
  }
  Barrier::wait(landed, 0);
  for (int at = threadIdx.x; at < box.bytes; at += blockDim.x)
    plain[blockIdx.x * box.bytes + at] = staged[swizzled(box, at)];
  cluster_sync();
}

extern "C" __global__ void store(__grid_constant__ const TmaDescriptor map,
                                 Box box, const uint8_t *plain) {
  for (int at = threadIdx.x; at < box.bytes; at += blockDim.x)
    staged[swizzled(box, at)] = plain[at];
  tma_store_fence();
  __syncthreads();
  if (isLeader()) {
    copyBox<SM90_TMA_STORE>(box, &map, staged);
    tma_store_arrive();
    tma_store_wait<0>();
  }
}
