// One warpgroup computes D[64,N] = A[64,64] * B[N,64]^T. CuTe lays the operands
// out in shared memory and makes the descriptors, in each mode that wgmma has.

#include <cute/tensor.hpp>
#include <cutlass/arch/barrier.h>

using namespace cute;

constexpr auto K = GMMA::Major::K;
constexpr auto MN = GMMA::Major::MN;
constexpr int tileM = 64;
constexpr int tileK = 64;

struct InRegisters {};

template <GMMA::Major Order, int SwizzleBytes>
struct InShared {
  static constexpr GMMA::Major order = Order;

  template <typename T, int Rows>
  static constexpr auto layout() {
    using Atoms = conditional_t<
        Order == K,
        tuple<GMMA::Layout_K_INTER_Atom<T>, GMMA::Layout_K_SW32_Atom<T>,
              GMMA::Layout_K_SW64_Atom<T>, GMMA::Layout_K_SW128_Atom<T>>,
        tuple<GMMA::Layout_MN_INTER_Atom<T>, GMMA::Layout_MN_SW32_Atom<T>,
              GMMA::Layout_MN_SW64_Atom<T>, GMMA::Layout_MN_SW128_Atom<T>>>;
    constexpr int index = SwizzleBytes == 128 ? 3 : SwizzleBytes / 32;
    return tile_to_shape(tuple_element_t<index, Atoms>{},
                         Shape<Int<Rows>, Int<tileK>>{});
  }
};

template <int Rows, int Columns, typename T>
__device__ auto rowMajor(T *elements) {
  return make_tensor(make_gmem_ptr(elements), Shape<Int<Rows>, Int<Columns>>{},
                     LayoutRight{});
}

template <typename Place, int Rows, typename T>
__device__ auto stage(const T *from, T *to) {
  auto staged =
      make_tensor(make_smem_ptr(to), Place::template layout<T, Rows>());
#pragma unroll 1
  for (int at = threadIdx.x; at < Rows * tileK; at += blockDim.x)
    staged(at / tileK, at % tileK) = from[at];
  return staged;
}

template <typename T, typename PlaceOfA, typename PlaceOfB, int N, typename Sum>
__device__ void multiply(const T *a, const T *b, Sum *d) {
  extern __shared__ __align__(1024) char storage[];
  T *forB = reinterpret_cast<T *>(storage);
  using Tile = Shape<Int<tileM>, Int<N>, Int<tileK>>;
  constexpr bool aIsInRegisters = is_same_v<PlaceOfA, InRegisters>;
  auto mma = [] {
    if constexpr (aIsInRegisters)
      return make_tiled_mma(
          GMMA::rs_op_selector<T, T, Sum, Tile, K, PlaceOfB::order>());
    else
      return make_tiled_mma(
          GMMA::ss_op_selector<T, T, Sum, Tile, PlaceOfA::order,
                               PlaceOfB::order>());
  }();
  auto thread = mma.get_slice(threadIdx.x);
  auto left = [&] {
    if constexpr (aIsInRegisters) {
      auto mine = thread.partition_A(rowMajor<tileM, tileK>(a));
      auto fragment = thread.make_fragment_A(mine);
      copy(mine, fragment);
      return fragment;
    } else {
      return thread.partition_fragment_A(
          stage<PlaceOfA, tileM>(a, forB + N * tileK));
    }
  }();
  auto right = thread.partition_fragment_B(stage<PlaceOfB, N>(b, forB));
  cutlass::arch::fence_view_async_shared();
  __syncthreads();

  auto result = thread.partition_C(rowMajor<tileM, N>(d));
  auto sums = thread.make_fragment_C(result);
  clear(sums);
  warpgroup_fence_operand(sums);
  warpgroup_arrive();
  gemm(mma, left, right, sums);
  warpgroup_commit_batch();
  warpgroup_wait<0>();
  warpgroup_fence_operand(sums);
  copy(sums, result);
}

using f16 = half_t;
using bf16 = bfloat16_t;
using tf32 = tfloat32_t;
using Regs = InRegisters;
using K0 = InShared<K, 0>;
using K32 = InShared<K, 32>;
using K64 = InShared<K, 64>;
using K128 = InShared<K, 128>;
using MN0 = InShared<MN, 0>;
using MN32 = InShared<MN, 32>;
using MN64 = InShared<MN, 64>;
using MN128 = InShared<MN, 128>;

#define PRODUCT(T, A, B, N)                                                    \
  extern "C" __global__ void T##_##A##_##B##_##N(const T *a, const T *b,       \
                                                 float *d) {                   \
    multiply<T, A, B, N>(a, b, d);                                             \
  }

// An N-major B is either one swizzle atom wide or several, and a K-major one
// has either one group of eight rows or several.
#define HALF_PRODUCTS(T)                                                       \
  PRODUCT(T, K0, MN0, 16)                                                      \
  PRODUCT(T, K32, MN32, 32)                                                    \
  PRODUCT(T, K64, MN64, 64)                                                    \
  PRODUCT(T, K128, MN128, 128)                                                 \
  PRODUCT(T, MN0, K0, 16)                                                      \
  PRODUCT(T, MN32, K32, 16)                                                    \
  PRODUCT(T, MN64, K64, 16)                                                    \
  PRODUCT(T, MN128, K128, 24)                                                  \
  PRODUCT(T, Regs, MN32, 16)                                                   \
  PRODUCT(T, Regs, MN64, 32)                                                   \
  PRODUCT(T, Regs, MN128, 64)                                                  \
  PRODUCT(T, Regs, K32, 8)                                                     \
  PRODUCT(T, Regs, K64, 8)                                                     \
  PRODUCT(T, Regs, K128, 8)

HALF_PRODUCTS(f16)
HALF_PRODUCTS(bf16)
PRODUCT(tf32, K0, K0, 16)
PRODUCT(tf32, K32, K32, 16)
PRODUCT(tf32, K64, K64, 16)
PRODUCT(tf32, K128, K128, 16)
PRODUCT(tf32, Regs, K128, 8)

extern "C" __global__ void f16_sums(const f16 *a, const f16 *b, f16 *d) {
  multiply<f16, K128, K128, 32>(a, b, d);
}
