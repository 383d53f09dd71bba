// HIP's half types, for the bundled compiler.
#pragma once
#include <gfxmatrix/narrow_float.h>

#include <algorithm>

typedef _Float16 _Float16_2 __attribute__((ext_vector_type(2)));

struct __half_raw {
  union {
    _Float16 data;
    unsigned short x;
  };
};

struct __half2_raw {
  union {
    struct { __half_raw x, y; };
    _Float16_2 data;
  };
};

struct __half;
template <> struct gfxmatrix::Element<__half> {
  static GFXMATRIX_BOTH float widened(const __half &x);
  static GFXMATRIX_BOTH __half rounded(float x);
};

// PyTorch builds extensions with both of the macros that turn parts of it off.
struct __half {
  __half() = default;
  __host__ __device__ constexpr __half(const __half_raw &raw) : data(raw.data) {}
  __host__ __device__ operator __half_raw() const { return {{data}}; }
  __host__ __device__ operator __half_raw() const volatile { return {{data}}; }
  __host__ __device__ __half &operator=(const __half_raw &raw) { return data = raw.data, *this; }
  __host__ __device__ void operator=(const __half_raw &raw) volatile { data = raw.data; }
#ifndef __HIP_NO_HALF_CONVERSIONS__
  __host__ __device__ __half(_Float16 x) : data(x) {}
  template <class T, gfxmatrix::if_number<T> = 0> __host__ __device__ __half(T x) : data(x) {}
  template <class T, gfxmatrix::if_number<T> = 0> __host__ __device__ operator T() const {
    return data;
  }
  template <class T, gfxmatrix::if_number<T> = 0> __host__ __device__ __half &operator=(T x) {
    return data = x, *this;
  }
#endif
#ifndef __HIP_NO_HALF_OPERATORS__
  GFXMATRIX_OPERATORS(friend, __half)
#endif

 protected:
  union {
    _Float16 data;
    unsigned short __x;
  };
};

GFXMATRIX_BOTH float gfxmatrix::Element<__half>::widened(const __half &x) {
  return __builtin_bit_cast(_Float16, x);
}
GFXMATRIX_BOTH __half gfxmatrix::Element<__half>::rounded(float x) {
  return __half_raw{{_Float16(x)}};
}

struct __half2 {
  union {
    struct { __half x, y; };
    _Float16_2 data;
  };
  __half2() = default;
  __host__ __device__ constexpr __half2(const __half &x, const __half &y) : x(x), y(y) {}
  __host__ __device__ __half2(const __half2_raw &raw) : data(raw.data) {}
  __host__ __device__ __half2(_Float16_2 both) : data(both) {}
  __host__ __device__ __half2 &operator=(const __half2_raw &raw) { return data = raw.data, *this; }
  __host__ __device__ operator _Float16_2() const { return data; }
  __host__ __device__ operator __half2_raw() const { return __builtin_bit_cast(__half2_raw, data); }
#ifndef __HIP_NO_HALF_OPERATORS__
  GFXMATRIX_OPERATORS(friend, __half2)
#endif
};

using half = __half;
using half2 = __half2;
GFXMATRIX_NARROW_FLOAT(__half, __half2, half, half2)
GFXMATRIX_SHUFFLES(__half2, unsigned)

GFXMATRIX_BOTH __half2 make_half2(__half x, __half y) { return {x, y}; }
GFXMATRIX_BOTH __half2 __floats2half2_rn(float x, float y) { return __float22half2_rn({x, y}); }
GFXMATRIX_BOTH __half2 __float2half2_rn(float x) { return __floats2half2_rn(x, x); }
GFXMATRIX_BOTH __half __float2half_rn(float x) { return __float2half(x); }

#define GFXMATRIX_DIRECTED(mode, library)                                                          \
  extern "C" __device__ _Float16 __ocml_##library##_f16_f32(float);                                \
  __device__ inline __half __float2half_##mode(float x) {                                          \
    return __half_raw{{__ocml_##library##_f16_f32(x)}};                                            \
  }                                                                                                \
  __host__ inline __half __float2half_##mode(float x) { return __float2half(x); }
GFXMATRIX_DIRECTED(rz, cvtrtz) GFXMATRIX_DIRECTED(rd, cvtrtn) GFXMATRIX_DIRECTED(ru, cvtrtp)

// ROCm's conversions to and from integers ignore the rounding that their names promise: they
// truncate to an integer, and round to the nearest half. So these do too.
#define GFXMATRIX_INTEGER_ROUNDED(Integer, name, mode, side)                                       \
  __device__ inline Integer __half2##name##_##mode(__half x) { return __half2float(x); }           \
  side __half __##name##2half_##mode(Integer x) { return __half_raw{{_Float16(x)}}; }
#define GFXMATRIX_INTEGER(Integer, name, side_of_nearest)                                          \
  GFXMATRIX_INTEGER_ROUNDED(Integer, name, rn, side_of_nearest)                                    \
  GFXMATRIX_INTEGER_ROUNDED(Integer, name, rz, __device__ inline)                                  \
  GFXMATRIX_INTEGER_ROUNDED(Integer, name, rd, __device__ inline)                                  \
  GFXMATRIX_INTEGER_ROUNDED(Integer, name, ru, __device__ inline)
GFXMATRIX_INTEGER(int, int, GFXMATRIX_BOTH)
GFXMATRIX_INTEGER(unsigned, uint, __device__ inline)
GFXMATRIX_INTEGER(short, short, __device__ inline)
GFXMATRIX_INTEGER(unsigned short, ushort, __device__ inline)
GFXMATRIX_INTEGER(long long, ll, __device__ inline)
GFXMATRIX_INTEGER(unsigned long long, ull, __device__ inline)

#define GFXMATRIX_SATURATING(name, symbol)                                                         \
  GFXMATRIX_ARITHMETIC(__half, __half2, name, _sat, gfxmatrix::within_0_and_1(a symbol b))
namespace gfxmatrix {
GFXMATRIX_BOTH float within_0_and_1(float x) { return x < 0 ? 0 : x > 1 ? 1 : x; }
}  // namespace gfxmatrix
GFXMATRIX_SATURATING(add, +) GFXMATRIX_SATURATING(sub, -) GFXMATRIX_SATURATING(mul, *)
GFXMATRIX_OF_ONE(__device__ inline, __half, __clamp_01, gfxmatrix::within_0_and_1(a))
__device__ inline __half __hfma_sat(__half a, __half b, __half c) {
  return __clamp_01(__hfma(a, b, c));
}
__device__ inline __half2 __hfma2_sat(__half2 a, __half2 b, __half2 c) {
  return {__hfma_sat(a.x, b.x, c.x), __hfma_sat(a.y, b.y, c.y)};
}

#define GFXMATRIX_UNORDERED(name)                                                                  \
  GFXMATRIX_BOTH __half2 __h##name##u2(__half2 a, __half2 b) {                                     \
    return __floats2half2_rn(__h##name##u(a.x, b.x), __h##name##u(a.y, b.y));                      \
  }
GFXMATRIX_UNORDERED(eq) GFXMATRIX_UNORDERED(ne) GFXMATRIX_UNORDERED(lt)
GFXMATRIX_UNORDERED(le) GFXMATRIX_UNORDERED(gt) GFXMATRIX_UNORDERED(ge)
GFXMATRIX_OF_TWO(GFXMATRIX_BOTH, __half, __hmax_nan, a != a || a > b ? a : b)
GFXMATRIX_OF_TWO(GFXMATRIX_BOTH, __half, __hmin_nan, a != a || a < b ? a : b)
GFXMATRIX_OF_ONE(__device__ inline, __half2, __hisinf2, __builtin_isinf(a))

extern "C" __device__ float __ockl_fdot2(_Float16_2, _Float16_2, float, bool);
__device__ inline float amd_mixed_dot(__half2 a, __half2 b, float sum, bool saturates) {
  return __ockl_fdot2(a.data, b.data, sum, saturates);
}

#define GFXMATRIX_LOAD(name)                                                                       \
  __device__ inline __half name(const __half *address) { return *address; }                        \
  GFXMATRIX_BOTH __half2 name(const __half2 *address) { return *address; }
GFXMATRIX_LOAD(__ldg) GFXMATRIX_LOAD(__ldca) GFXMATRIX_LOAD(__ldcg) GFXMATRIX_LOAD(__ldcs)
