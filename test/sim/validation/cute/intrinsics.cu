// Small kernels around CUDA's intrinsics, and CuTe's and libcu++'s wrappers.

#include <cute/arch/cluster_sm90.hpp>
#include <cute/arch/copy_sm75.hpp>
#include <cute/arch/copy_sm90.hpp>

#include <cuda/ptx>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace ptx = cuda::ptx;

extern "C" __global__ void round_to_whole(const float *x, float4 *y) {
  float value = x[threadIdx.x];
  y[threadIdx.x] = {floorf(value), ceilf(value), truncf(value), rintf(value)};
}

template <typename Half>
__device__ float4 roundHalf(Half value) {
  return {hfloor(value), hceil(value), htrunc(value), hrint(value)};
}

extern "C" __global__ void round_f16_to_whole(const float *x, float4 *y) {
  y[threadIdx.x] = roundHalf(__float2half(x[threadIdx.x]));
}

extern "C" __global__ void round_bf16_to_whole(const float *x, float4 *y) {
  y[threadIdx.x] = roundHalf(__float2bfloat16(x[threadIdx.x]));
}

extern "C" __global__ void convert_integers(const uint64_t *x, float *reals,
                                            int *words) {
  const unsigned at = threadIdx.x;
  const uint64_t value = x[at];
  reals[4 * at] = __uint2bfloat16_rn(value);
  reals[4 * at + 1] = __uint2half_rn(value);
  reals[4 * at + 2] = __ull2half_rn(value);
  // Arithmetic keeps the conversions out of the loads and stores.
  words[at] = static_cast<int16_t>(value) / static_cast<int16_t>(7);
  reals[4 * at + 3] = __ushort2half_rn(static_cast<uint16_t>(value / 3));
}

/// Each result takes one row of `y`.
extern "C" __global__ void across_lanes(const int *x, int *y) {
  constexpr unsigned everyLane = ~0U;
  const int value = x[threadIdx.x];
  int *next = y + threadIdx.x;
  auto put = [&](int result) {
    *next = result;
    next += blockDim.x;
  };
  put(__shfl_down_sync(everyLane, value, 3, 16));
  put(__shfl_up_sync(everyLane, value, 2, 8));
  put(__shfl_sync(everyLane, value, 5, 8));
  put(__all_sync(everyLane, value > 0));
  put(__any_sync(everyLane, value == 0));
  put(__match_any_sync(everyLane, value));
  put(__reduce_xor_sync(everyLane, value));
  put(__syncthreads_count(value > 4));
  put(__syncthreads_and(value > 0));
  put(__syncthreads_or(value == 0));
}

/// Stores four 8x8 matrices with each kind of stmatrix, and loads the first.
extern "C" __global__ void move_matrices(const uint32_t *x, uint32_t *y) {
  using namespace cute;
  __shared__ uint128_t rows[6][32];
  const int lane = threadIdx.x;
  uint32_t m0 = x[lane], m1 = x[32 + lane], m2 = x[64 + lane],
           m3 = x[96 + lane];
  for (auto &tile : rows)
    tile[lane] = uint128_t();
  __syncwarp();
  SM90_U32x1_STSM_N::copy(m0, rows[0][lane]);
  SM90_U32x2_STSM_N::copy(m0, m1, rows[1][lane]);
  SM90_U32x4_STSM_N::copy(m0, m1, m2, m3, rows[2][lane]);
  SM90_U16x2_STSM_T::copy(m0, rows[3][lane]);
  SM90_U16x4_STSM_T::copy(m0, m1, rows[4][lane]);
  SM90_U16x8_STSM_T::copy(m0, m1, m2, m3, rows[5][lane]);
  __syncwarp();
  for (int at = lane; at < 6 * 128; at += 32)
    y[at] = reinterpret_cast<uint32_t *>(rows)[at];
  SM75_U32x1_LDSM_N::copy(rows[0][lane], y[6 * 128 + lane]);
  SM75_U16x2_LDSM_T::copy(rows[0][lane], y[6 * 128 + 32 + lane]);
}

constexpr int rowWords = 64;

template <typename T>
__device__ T *inBlock(T *own, unsigned rank) {
  return static_cast<T *>(__cluster_map_shared_rank(own, rank));
}

/// Block 0 fetches each row with a bulk copy and writes it, doubled, into block
/// 1's shared memory, from where another bulk copy stores it.
extern "C" __global__ __cluster_dims__(2) void relay(const int *x, int *y,
                                                     int rowCount) {
  __shared__ __align__(16) int row[rowWords];
  __shared__ uint64_t full, empty, drained;
  const bool isLeader = threadIdx.x == 0;
  if (isLeader) {
    ptx::mbarrier_init(&full, blockIdx.x == 0 ? 1 : rowWords);
    ptx::mbarrier_init(&empty, 1);
    ptx::mbarrier_init(&drained, rowWords);
    ptx::fence_mbarrier_init(ptx::sem_release, ptx::scope_cluster);
  }
  ptx::barrier_cluster_arrive(ptx::sem_relaxed);
  ptx::barrier_cluster_wait();

  auto await = [](uint64_t &barrier, int phase) {
    while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster,
                                          &barrier, phase & 1))
      ;
  };
  auto signal = [](uint64_t &barrier, unsigned rank) {
    ptx::mbarrier_arrive(ptx::sem_release, ptx::scope_cluster,
                         ptx::space_cluster, inBlock(&barrier, rank));
  };
#pragma unroll 1
  for (int index = 0; index < rowCount; ++index) {
    if (blockIdx.x == 0) {
      if (isLeader) {
        await(drained, index + 1);
        ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cluster,
                                       ptx::space_shared, &full, sizeof(row));
        ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, row,
                           x + index * rowWords, sizeof(row), &full);
      }
      await(full, index);
      int value = row[threadIdx.x];
      ptx::mbarrier_arrive(&drained);
      await(empty, index + 1);
      inBlock(row, 1)[threadIdx.x] = 2 * value;
      ptx::fence_proxy_async();
      signal(full, 1);
    } else if (isLeader) {
      await(full, index);
      ptx::cp_async_bulk(ptx::space_global, ptx::space_shared,
                         y + index * rowWords, row, sizeof(row));
      ptx::cp_async_bulk_commit_group();
      ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
      signal(empty, 0);
    }
  }
  ptx::barrier_cluster_arrive();
  ptx::barrier_cluster_wait();
}
