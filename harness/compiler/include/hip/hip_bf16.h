// HIP's bfloat16 types, for the bundled compiler.
#pragma once
#include <hip/hip_fp16.h>

typedef __bf16 __bf16_2 __attribute__((ext_vector_type(2)));
struct __hip_bfloat16_raw { unsigned short x; };
struct alignas(4) __hip_bfloat162_raw { unsigned short x, y; };

// ROCm lists the types that it converts, so a conversion of any other type is ambiguous.
#define GFXMATRIX_FROM(T)                                                                          \
  __host__ __device__ __hip_bfloat16(T x) : __x(gfxmatrix::to_bfloat16(x)) {}                      \
  __host__ __device__ __hip_bfloat16 &operator=(T x) { return *this = __hip_bfloat16(x); }
#define GFXMATRIX_TO(T)                                                                            \
  __host__ __device__ operator T() const { return gfxmatrix::from_bfloat16(__x); }
#define GFXMATRIX_TO_SIGNED_OR_NOT(T) GFXMATRIX_TO(signed T) GFXMATRIX_TO(unsigned T)

struct __hip_bfloat16 {
  __hip_bfloat16() = default;
  __host__ __device__ constexpr __hip_bfloat16(const __hip_bfloat16_raw &raw) : __x(raw.x) {}
  __host__ __device__ __hip_bfloat16(__bf16 x) : __x(__builtin_bit_cast(unsigned short, x)) {}
  __host__ __device__ __hip_bfloat16 &operator=(const __hip_bfloat16_raw &raw) {
    return __x = raw.x, *this;
  }
  __host__ __device__ void operator=(const __hip_bfloat16_raw &raw) volatile { __x = raw.x; }
  GFXMATRIX_FROM(float) GFXMATRIX_FROM(double) GFXMATRIX_FROM(int) GFXMATRIX_FROM(unsigned)
  GFXMATRIX_FROM(short) GFXMATRIX_FROM(unsigned short)
  __host__ __device__ operator __hip_bfloat16_raw() const { return {__x}; }
  __host__ __device__ operator __hip_bfloat16_raw() const volatile { return {__x}; }
  __host__ __device__ operator __bf16() const { return __builtin_bit_cast(__bf16, __x); }
  GFXMATRIX_TO(float) GFXMATRIX_TO(bool) GFXMATRIX_TO(char)
  GFXMATRIX_TO_SIGNED_OR_NOT(char) GFXMATRIX_TO_SIGNED_OR_NOT(short) GFXMATRIX_TO_SIGNED_OR_NOT(int)
  GFXMATRIX_TO_SIGNED_OR_NOT(long) GFXMATRIX_TO_SIGNED_OR_NOT(long long)

 protected:
  unsigned short __x;
};
#undef GFXMATRIX_FROM
#undef GFXMATRIX_TO

template <> struct gfxmatrix::Element<__hip_bfloat16> {
  static GFXMATRIX_BOTH float widened(const __hip_bfloat16 &x) { return x; }
  static GFXMATRIX_BOTH __hip_bfloat16 rounded(float x) { return x; }
};

struct alignas(4) __hip_bfloat162 {
  __hip_bfloat16 x, y;
  __hip_bfloat162() = default;
  __host__ __device__ constexpr __hip_bfloat162(const __hip_bfloat16 &x, const __hip_bfloat16 &y)
      : x(x), y(y) {}
  __host__ __device__ __hip_bfloat162(const __hip_bfloat162_raw &raw)
      : x(__hip_bfloat16_raw{raw.x}), y(__hip_bfloat16_raw{raw.y}) {}
  __host__ __device__ __hip_bfloat162(__bf16_2 both) : x(both.x), y(both.y) {}
  __host__ __device__ __hip_bfloat162 &operator=(__bf16_2 both) {
    return *this = __hip_bfloat162(both);
  }
  __host__ __device__ operator __hip_bfloat162_raw() const {
    return __builtin_bit_cast(__hip_bfloat162_raw, *this);
  }
  __host__ __device__ operator __bf16_2() const { return __builtin_bit_cast(__bf16_2, *this); }
  __host__ __device__ operator float2() const { return make_float2(x, y); }
};

GFXMATRIX_OPERATORS(, __hip_bfloat16)
GFXMATRIX_OPERATORS(, __hip_bfloat162)
GFXMATRIX_NARROW_FLOAT(__hip_bfloat16, __hip_bfloat162, bfloat16, bfloat162)
GFXMATRIX_OF_TWO(GFXMATRIX_BOTH, __hip_bfloat162, __hmax2, __builtin_fmaxf(a, b))
GFXMATRIX_OF_TWO(GFXMATRIX_BOTH, __hip_bfloat162, __hmin2, __builtin_fminf(a, b))
GFXMATRIX_BOTH __hip_bfloat16 __int2bfloat16_rn(int x) { return x; }
GFXMATRIX_BOTH __hip_bfloat16 __double2bfloat16(double x) { return x; }

// A pair has only the shuffles that take a mask.
#define GFXMATRIX_MASKED_SHUFFLE(name, Lane)                                                       \
  __device__ inline __hip_bfloat162 name(unsigned long long mask, __hip_bfloat162 value,           \
                                         Lane lane, int width = warpSize) {                        \
    return __builtin_bit_cast(__hip_bfloat162,                                                     \
                              name(mask, __builtin_bit_cast(unsigned, value), lane, width));       \
  }
GFXMATRIX_MASKED_SHUFFLE(__shfl_sync, int) GFXMATRIX_MASKED_SHUFFLE(__shfl_up_sync, unsigned)
GFXMATRIX_MASKED_SHUFFLE(__shfl_xor_sync, int) GFXMATRIX_MASKED_SHUFFLE(__shfl_down_sync, unsigned)
