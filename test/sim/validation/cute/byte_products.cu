// D[M,N] += A[M,128] * B[N,128]^T with each 8-bit tensor-core instruction that
// CuTe wraps. CuTe says which thread holds what, and makes the descriptors.


#include <cute/tensor.hpp>
#include <cutlass/arch/barrier.h>

using namespace cute;

constexpr int tileK = 128;

/// Calls `visit` with each value of this thread's fragment, and its place in a
/// row-major matrix.
template <typename Places, int Rows, typename T, typename Visit>
__device__ void forEachValue(T *fragment, int rowLength, Visit visit) {
#pragma unroll
  for (int value = 0; value < size<1>(Places{}); ++value) {
    int place = Places{}(threadIdx.x, value);
    visit(fragment[value], place % Rows * rowLength + place / Rows);
  }
}

template <typename Places, int Rows, typename T>
__device__ void load(T *fragment, const T *matrix, int rowLength) {
  forEachValue<Places, Rows>(fragment, rowLength,
                             [&](T &value, int at) { value = matrix[at]; });
}

template <typename Places, int Rows, typename T>
__device__ void store(T *fragment, T *matrix, int rowLength) {
  forEachValue<Places, Rows>(fragment, rowLength,
                             [&](T &value, int at) { matrix[at] = value; });
}

template <typename Op, typename Traits = MMA_Traits<Op>, typename Sum>
__device__ void multiplyInWarp(const uint8_t *a, const uint8_t *b, Sum *d) {
  typename Op::ARegisters left;
  typename Op::BRegisters right;
  typename Op::CRegisters s;
  auto *sums = reinterpret_cast<Sum *>(s);
  load<typename Traits::CLayout, 16>(sums, d, 8);
#pragma unroll 1
  for (int k = 0; k < tileK; k += size<2>(typename Traits::Shape_MNK{})) {
    load<typename Traits::ALayout, 16>(recast_ptr<uint8_t>(+left), a + k, tileK);
    load<typename Traits::BLayout, 8>(recast_ptr<uint8_t>(+right), b + k, tileK);
    if constexpr (sizeof(right) == 4)
      Op::fma(s[0], s[1], s[2], s[3], left[0], left[1], right[0], s[0], s[1],
              s[2], s[3]);
    else
      Op::fma(s[0], s[1], s[2], s[3], left[0], left[1], left[2], left[3],
              right[0], right[1], s[0], s[1], s[2], s[3]);
  }
  store<typename Traits::CLayout, 16>(sums, d, 8);
}

constexpr int steps = tileK / 32;

template <int Rows, typename Atom>
__device__ void stageAs(Atom atom, const uint8_t *from, uint8_t *to,
                        uint64_t *descriptors) {
  auto staged = make_tensor(
      make_smem_ptr(to), tile_to_shape(atom, Shape<Int<Rows>, Int<tileK>>{}));
#pragma unroll 1
  for (int at = threadIdx.x; at < Rows * tileK; at += blockDim.x)
    staged(at / tileK, at % tileK) = from[at];
#pragma unroll
  for (int step = 0; step < steps; ++step)
    descriptors[step] = GMMA::make_gmma_desc<GMMA::Major::K>(
        local_tile(staged, Shape<Int<Rows>, _32>{}, make_coord(0, step)));
}

/// Copies a matrix to shared memory, and describes each step along K.
template <int Rows>
__device__ void stage(int swizzle, const uint8_t *from, uint8_t *to,
                      uint64_t *descriptors) {
  if (swizzle == 128)
    stageAs<Rows>(GMMA::Layout_K_SW128_Atom<uint8_t>{}, from, to, descriptors);
  else if (swizzle == 64)
    stageAs<Rows>(GMMA::Layout_K_SW64_Atom<uint8_t>{}, from, to, descriptors);
  else if (swizzle == 32)
    stageAs<Rows>(GMMA::Layout_K_SW32_Atom<uint8_t>{}, from, to, descriptors);
  else
    stageAs<Rows>(GMMA::Layout_K_INTER_Atom<uint8_t>{}, from, to, descriptors);
}

/// A negative `swizzleOfA` keeps A in registers.
template <typename FromShared, typename FromRegisters, typename Sum>
__device__ void multiplyInWarpgroup(const uint8_t *a, const uint8_t *b, Sum *d,
                                    int swizzleOfA, int swizzleOfB) {
  using Traits = MMA_Traits<FromRegisters>;
  __shared__ __align__(1024) uint8_t forA[64 * tileK], forB[16 * tileK];
  uint64_t left[steps], right[steps];
  stage<64>(swizzleOfA, a, forA, left);
  stage<16>(swizzleOfB, b, forB, right);
  cutlass::arch::fence_view_async_shared();
  __syncthreads();

  typename FromRegisters::CRegisters s;
  auto *sums = reinterpret_cast<Sum *>(s);
  load<typename Traits::CLayout, 64>(sums, d, 16);
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    uint32_t r[4];
    load<typename Traits::ALayout, 64>(recast_ptr<uint8_t>(+r), a + 32 * step,
                                       tileK);
    for (uint32_t &word : r)
      warpgroup_fence_operand(word);
    for (auto &sum : s)
      warpgroup_fence_operand(sum);
    warpgroup_arrive();
    if (swizzleOfA < 0)
      FromRegisters::fma(r[0], r[1], r[2], r[3], right[step], s[0], s[1], s[2],
                         s[3], s[4], s[5], s[6], s[7]);
    else
      FromShared::fma(left[step], right[step], s[0], s[1], s[2], s[3], s[4],
                      s[5], s[6], s[7]);
    warpgroup_commit_batch();
    warpgroup_wait<0>();
    for (auto &sum : s)
      warpgroup_fence_operand(sum);
  }
  store<typename Traits::CLayout, 64>(sums, d, 16);
}

#define WARP(NAME, SUM, OP)                                                    \
  extern "C" __global__ void mma_##NAME(const uint8_t *a, const uint8_t *b,    \
                                        SUM *d) {                              \
    multiplyInWarp<OP>(a, b, d);                                               \
  }

#define WARPGROUP(NAME, SUM, TYPES, END)                                       \
  extern "C" __global__ void wgmma_##NAME(const uint8_t *a, const uint8_t *b,  \
                                          SUM *d, int ofA, int ofB) {          \
    multiplyInWarpgroup<SM90::GMMA::MMA_64x16x32_##TYPES##_SS_##END,           \
                        SM90::GMMA::MMA_64x16x32_##TYPES##_RS_##END>(          \
        a, b, d, ofA, ofB);                                                    \
  }

#define INTEGERS(NAME, TYPES, END)                                             \
  WARP(k16_##NAME, int, SM80_16x8x16_S32##TYPES##S32_##END)                    \
  WARP(k32_##NAME, int, SM80_16x8x32_S32##TYPES##S32_##END)                    \
  WARPGROUP(NAME, int, S32##TYPES, END)

#define FLOATS(TYPES)                                                          \
  WARP(k32_##TYPES, float, SM89_16x8x32_F32##TYPES##F32_TN)                    \
  WARPGROUP(TYPES, float, F32##TYPES, TN<>)

INTEGERS(S8S8, S8S8, TN)
INTEGERS(S8U8, S8U8, TN)
INTEGERS(U8S8, U8S8, TN)
INTEGERS(U8U8, U8U8, TN)
INTEGERS(S8S8_satfinite, S8S8, TN_SATURATE)
INTEGERS(S8U8_satfinite, S8U8, TN_SATURATE)
INTEGERS(U8S8_satfinite, U8S8, TN_SATURATE)
INTEGERS(U8U8_satfinite, U8U8, TN_SATURATE)
FLOATS(E4M3E4M3)
FLOATS(E4M3E5M2)
FLOATS(E5M2E4M3)
FLOATS(E5M2E5M2)
