// Number formats, for the expressions in semantics/. Nothing here branches, so all of it is SIMD.
#pragma once
#include <math.h>

#include "machine.h"

INLINE float from_float(u32 bits) { return __builtin_bit_cast(float, bits); }
INLINE u32 to_float(float x) { return __builtin_bit_cast(u32, x); }
INLINE double from_double(u64 bits) { return __builtin_bit_cast(double, bits); }
INLINE u64 to_double(double x) { return __builtin_bit_cast(u64, x); }

// These work on the halves of 64-bit numbers. That is how registers hold them, so it is quickest.
INLINE u64 joined(u32 low, u32 high) { return (u64)high << 32 | low; }
INLINE u64 wide_sum(u64 a, u64 b) {
  u32 low = (u32)a + (u32)b;
  return joined(low, (u32)(a >> 32) + (u32)(b >> 32) + (low < (u32)a));
}
INLINE u32 is_below(u64 a, u64 b) {
  u32 high_a = a >> 32, high_b = b >> 32;
  return (high_a < high_b) | ((high_a == high_b) & ((u32)a < (u32)b));
}

// Whether MODE has FP16_OVFL, with which an overflow gives the largest number and not infinity.
INLINE u32 saturates(u32 mode) { return mode >> 23 & 1; }

INLINE float flushed(float x) {
  return to_float(x) & 0x7f800000 ? x : from_float(to_float(x) & 0x80000000);
}

INLINE float from_bfloat(u32 bits) { return from_float(bits << 16); }
INLINE u32 to_bfloat(float x) {
  u32 bits = to_float(x);
  return x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

INLINE float from_half(u32 bits) { return __builtin_bit_cast(_Float16, (u16)bits); }
INLINE u32 to_half(float x, u32 saturate) {
  u32 bits = __builtin_bit_cast(u16, (_Float16)x);
  return bits - (saturate & ((bits & 0x7fff) == 0x7c00) & (fabsf(x) < INFINITY));
}

// The value of a narrower float's code, which has no sign and is no infinity or NaN.
INLINE float from_narrow(u32 code, u32 mantissa, u32 bias) {
  float least = from_float((128 - bias - mantissa) << 23);
  return code >> mantissa ? from_float((code << (23 - mantissa)) + ((127 - bias) << 23))
                          : (i32)code * least;
}

// The code of |x| in a narrower format with no upper limit, rounded to nearest even.
INLINE u32 to_narrow(float x, u32 mantissa, u32 bias) {
  u32 bits = to_float(x) & 0x7fffffff, dropped = 23 - mantissa;
  u32 normal = bits - ((127 - bias) << 23) + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1);
  bool is_subnormal = bits < (128 - bias) << 23;
  float steps = from_float(is_subnormal ? bits : 0) * from_float((126 + bias + mantissa) << 23);
  return is_subnormal ? (i32)__builtin_elementwise_roundeven(steps) : normal >> dropped;
}

// The number of the bit that stands for x's class in the mask of v_cmp_class.
INLINE u32 float_class(u64 x, u32 width, u32 mantissa) {
  u64 sign = 1ull << (width - 1), size = x & (sign - 1), unit = 1ull << mantissa;
  u32 rank = (size > 0) + (size >= unit) + (size == sign - unit);
  return size > sign - unit ? (size & unit / 2) != 0 : x & sign ? 5 - rank : 6 + rank;
}

// exp2f, which the C library computes a lane at a time. This is Taylor's series.
INLINE float power_of_two(float x) {
  float near = x < -160 ? -160 : x > 160 ? 160 : x == x ? x : 0;
  float whole = __builtin_elementwise_roundeven(near), rest = near - whole;
  double terms[8] = {1};
#pragma unroll
  for (int n = 1; n < 8; n++) terms[n] = terms[n - 1] * M_LN2 / n;
  float sum = terms[7];
#pragma unroll
  for (int n = 6; n >= 0; n--) sum = fmaf(sum, rest, terms[n]);
  i32 half = (i32)whole >> 1;  // the whole power can be more than a float holds
  float power = sum * from_float((127 + half) << 23) * from_float((127 + (i32)whole - half) << 23);
  return x != x ? x : power;
}
