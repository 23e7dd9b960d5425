// CUTLASS's conversions to and from narrow types, and CUDA's dot products.

#include <cutlass/numeric_conversion.h>

using namespace cutlass;

/// Each thread converts COUNT elements.
#define CONVERT(FROM, TO, COUNT)                                               \
  extern "C" __global__ void FROM##_to_##TO##_##COUNT(                         \
      const Array<FROM, COUNT> *x, Array<TO, COUNT> *y) {                      \
    int at = blockIdx.x * blockDim.x + threadIdx.x;                            \
    y[at] = NumericArrayConverter<TO, FROM, COUNT>()(x[at]);                   \
  }

using f32 = float;
using f16 = half_t;
using bf16 = bfloat16_t;
using e4m3 = float_e4m3_t;
using e5m2 = float_e5m2_t;
using s32 = int;
using s8 = int8_t;
using u8 = uint8_t;
using s4 = int4b_t;
using u4 = uint4b_t;

CONVERT(f32, e4m3, 2)
CONVERT(f32, e5m2, 2)
CONVERT(f16, e4m3, 2)
CONVERT(f16, e5m2, 2)
CONVERT(e4m3, f16, 2)
CONVERT(e5m2, f16, 2)
CONVERT(f32, s8, 1)
CONVERT(f32, u8, 1)
CONVERT(f32, s8, 4)
CONVERT(f32, u8, 4)
CONVERT(s32, s8, 4)
CONVERT(s32, u8, 4)
CONVERT(s32, s4, 8)
CONVERT(s32, u4, 8)
CONVERT(s8, f32, 4)
CONVERT(u8, f32, 4)
CONVERT(s8, f16, 4)
CONVERT(u8, f16, 4)
CONVERT(s8, bf16, 4)
CONVERT(s4, f16, 8)
CONVERT(u4, f16, 8)
CONVERT(s4, bf16, 8)
CONVERT(s4, s8, 8)

extern "C" __global__ void dot_products(const int3 *x, int (*y)[6]) {
  auto [a, b, c] = x[threadIdx.x];
  unsigned ua = a, ub = b, uc = c;
  int *next = y[threadIdx.x];
  *next++ = __dp4a(a, b, c);
  *next++ = __dp2a_lo(a, b, c);
  *next++ = __dp2a_hi(a, b, c);
  *next++ = __dp4a(ua, ub, uc);
  *next++ = __dp2a_lo(ua, ub, uc);
  *next++ = __dp2a_hi(ua, ub, uc);
}
