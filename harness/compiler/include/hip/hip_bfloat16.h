// HIP's older bfloat16 type, for the bundled compiler.
#pragma once
#include <gfxmatrix/narrow_float.h>

struct hip_bfloat16 {
  enum truncate_t { truncate };
  unsigned short data;
  hip_bfloat16() = default;
  explicit __host__ __device__ hip_bfloat16(float x) : data(gfxmatrix::to_bfloat16(x)) {}
  explicit __host__ __device__ hip_bfloat16(float x, truncate_t)
      : data(x != x ? gfxmatrix::to_bfloat16(x) : __builtin_bit_cast(unsigned, x) >> 16) {}
  __host__ __device__ operator float() const { return gfxmatrix::from_bfloat16(data); }
  __host__ __device__ hip_bfloat16 &operator=(float x) { return *this = hip_bfloat16(x); }
  static __host__ __device__ hip_bfloat16 round_to_bfloat16(float x) { return hip_bfloat16(x); }
};

template <> struct gfxmatrix::Element<hip_bfloat16> {
  static GFXMATRIX_BOTH float widened(const hip_bfloat16 &x) { return x; }
  static GFXMATRIX_BOTH hip_bfloat16 rounded(float x) { return hip_bfloat16(x); }
};
GFXMATRIX_OPERATORS(, hip_bfloat16)
