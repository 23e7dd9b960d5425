// D = A * B^T in f16, by persistent blocks of one producer warpgroup and two
// consumers. The blocks of a cluster work on tiles one below the other, so each
// loads a part of B and multicasts it. CUTLASS's pipeline guards the stages.

#include <cute/tensor.hpp>
#include <cutlass/arch/barrier.h>
#include <cutlass/arch/reg_reconfig.h>
#include <cutlass/numeric_conversion.h>
#include <cutlass/pipeline/sm90_pipeline.hpp>

using namespace cute;
using cutlass::arch::NamedBarrier;

constexpr int tileM = 128;
constexpr int tileN = 64;
constexpr int tileK = 64;
constexpr int stages = 3;
constexpr int groupThreads = 128;
constexpr int groupRows = tileM / 2;

using Pipeline = cutlass::PipelineTmaAsync<stages>;

template <int Rows>
using TileLayout = decltype(tile_to_shape(GMMA::Layout_K_SW128_Atom<half_t>{},
                                          Shape<Int<Rows>, Int<tileK>>{}));

struct Storage {
  half_t a[stages][tileM * tileK];
  half_t b[stages][tileN * tileK];
  /// The consumers take turns with it.
  half_t d[groupRows * tileN];
  Pipeline::SharedStorage barriers;
};

struct Problem {
  const TmaDescriptor *a, *b, *d;
  int n, k;
};

template <int Rows>
__device__ auto tileAt(half_t *elements) {
  return make_tensor(make_smem_ptr(elements), TileLayout<Rows>{});
}

template <int Blocks>
__device__ void produce(Problem problem, Storage &storage, Pipeline &pipeline) {
  constexpr int share = tileN / Blocks;
  auto hint = static_cast<uint64_t>(TMA::CacheHintSm90::EVICT_NORMAL);
  int firstOfB = block_rank_in_cluster() * share;
  auto state = cutlass::make_producer_start_state<Pipeline>();
  prefetch_tma_descriptor(problem.a);
  prefetch_tma_descriptor(problem.b);
#pragma unroll 1
  for (int column = 0; column < problem.n; column += tileN) {
#pragma unroll 1
    for (int k = 0; k < problem.k; k += tileK, ++state) {
      pipeline.producer_acquire(state);
      uint64_t *full = pipeline.producer_get_barrier(state);
      SM90_TMA_LOAD::copy(problem.a, full, hint, storage.a[state.index()], k,
                          blockIdx.x * tileM);
      half_t *part = storage.b[state.index()] + firstOfB * tileK;
      if (Blocks == 1)
        SM90_TMA_LOAD::copy(problem.b, full, hint, part, k, column);
      else
        SM90_TMA_LOAD_MULTICAST::copy(problem.b, full, (1 << Blocks) - 1, hint,
                                      part, k, column + firstOfB);
    }
  }
  pipeline.producer_tail(state);
}

template <typename Mma, typename Sums>
__device__ void storeTile(Problem problem, Storage &storage, Mma mma,
                          const Sums &sums, int group, int column) {
  const int thread = threadIdx.x % groupThreads;
  auto halves = make_fragment_like<half_t>(sums);
  cutlass::NumericArrayConverter<half_t, float, 2> narrow;
  auto from = recast<const cutlass::Array<float, 2>>(sums);
  auto to = recast<cutlass::Array<half_t, 2>>(halves);
#pragma unroll
  for (int pair = 0; pair < size(to); ++pair)
    to(pair) = narrow(from(pair));

  // Barriers 0 and 1 pass the turn, and 2 and 3 gather a warpgroup.
  if (group != 0 || column != 0)
    NamedBarrier::sync(2 * groupThreads, group);
  auto store = make_tiled_copy_C(Copy_Atom<SM90_U32x4_STSM_N, half_t>{}, mma);
  auto mine = store.get_slice(thread);
  copy(store, mine.retile_S(halves),
       mine.partition_D(as_position_independent_swizzle_tensor(
           tileAt<groupRows>(storage.d))));
  tma_store_fence();
  NamedBarrier::sync(groupThreads, 2 + group);
  if (thread < 32 && elect_one_sync()) {
    SM90_TMA_STORE::copy(problem.d, storage.d, column,
                         blockIdx.x * tileM + group * groupRows);
    tma_store_arrive();
    tma_store_wait<0>();
  }
  __syncwarp();
  if (group == 0 || column + tileN < problem.n)
    NamedBarrier::arrive(2 * groupThreads, 1 - group);
}

__device__ __forceinline__ void consume(Problem problem, Storage &storage,
                                        Pipeline &pipeline, int group) {
  auto mma = make_tiled_mma(
      SM90_64x64x16_F32F16F16_SS<GMMA::Major::K, GMMA::Major::K>{});
  auto thread = mma.get_slice(threadIdx.x % groupThreads);
  Pipeline::PipelineState read, release;
#pragma unroll 1
  for (int column = 0; column < problem.n; column += tileN) {
    auto sums = partition_fragment_C(mma, Shape<Int<groupRows>, Int<tileN>>{});
    clear(sums);
#pragma unroll 1
    for (int k = 0; k < problem.k; k += tileK, ++read) {
      half_t *rows = storage.a[read.index()] + group * groupRows * tileK;
      auto a = thread.partition_fragment_A(tileAt<groupRows>(rows));
      auto b =
          thread.partition_fragment_B(tileAt<tileN>(storage.b[read.index()]));
      pipeline.consumer_wait(read);
      warpgroup_fence_operand(sums);
      warpgroup_arrive();
      gemm(mma, a, b, sums);
      warpgroup_commit_batch();
      // One product stays in flight, so the stage before it is the one to free.
      warpgroup_wait<1>();
      warpgroup_fence_operand(sums);
      if (k != 0) {
        pipeline.consumer_release(release);
        ++release;
      }
    }
    warpgroup_wait<0>();
    warpgroup_fence_operand(sums);
    pipeline.consumer_release(release);
    ++release;
    storeTile(problem, storage, mma, sums, group, column);
  }
}

template <int Blocks>
__device__ void multiply(Problem problem) {
  extern __shared__ __align__(1024) char bytes[];
  auto &storage = *reinterpret_cast<Storage *>(bytes);
  const int group = cutlass::canonical_warp_group_idx();
  const bool isLeader =
      cutlass::canonical_warp_idx_sync() == 0 && elect_one_sync();
  Pipeline::Params params;
  params.transaction_bytes = sizeof(storage.a[0]) + sizeof(storage.b[0]);
  params.role = group == 0 ? Pipeline::ThreadCategory::Producer
                           : Pipeline::ThreadCategory::Consumer;
  params.is_leader = isLeader;
  params.num_consumers = 2 * groupThreads;
  Pipeline pipeline(storage.barriers, params, Shape<Int<Blocks>, _1, _1>{});
  if (Blocks == 1) {
    __syncthreads();
  } else {
    cluster_arrive_relaxed();
    cluster_wait();
  }

  if (group == 0) {
    cutlass::arch::warpgroup_reg_dealloc<40>();
    if (isLeader)
      produce<Blocks>(problem, storage, pipeline);
  } else {
    cutlass::arch::warpgroup_reg_alloc<232>();
    consume(problem, storage, pipeline, group - 1);
  }
}

#define GEMM(BLOCKS)                                                           \
  extern "C" __global__ __launch_bounds__(3 * groupThreads, 1)                 \
      __cluster_dims__(BLOCKS) void cluster_of_##BLOCKS(                       \
          __grid_constant__ const TmaDescriptor a,                             \
          __grid_constant__ const TmaDescriptor b,                             \
          __grid_constant__ const TmaDescriptor d, int n, int k) {             \
    multiply<BLOCKS>({&a, &b, &d, n, k});                                      \
  }

GEMM(1)
GEMM(2)
GEMM(4)
