// HIP's fp8 types and conversions, for the bundled compiler. They convert in software.
#pragma once
#include <hip/hip_bf16.h>

#include <limits>

// In device code for a GPU that converts fp8, the other family's types are for the host only.
#if __HIP_DEVICE_COMPILE__ && __gfx942__
#define HIP_FP8_TYPE_OCP 0
#define HIP_FP8_TYPE_FNUZ 1
#define GFXMATRIX_OCP_SIDE __host__
#define GFXMATRIX_FNUZ_SIDE __host__ __device__
#elif __HIP_DEVICE_COMPILE__ && (__gfx950__ || __gfx1200__ || __gfx1201__)
#define HIP_FP8_TYPE_OCP 1
#define HIP_FP8_TYPE_FNUZ 0
#define GFXMATRIX_OCP_SIDE __host__ __device__
#define GFXMATRIX_FNUZ_SIDE __host__
#else
#define HIP_FP8_TYPE_OCP 1
#define HIP_FP8_TYPE_FNUZ 1
#define GFXMATRIX_OCP_SIDE __host__ __device__
#define GFXMATRIX_FNUZ_SIDE __host__ __device__
#endif

enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2, __HIP_E4M3_FNUZ, __HIP_E5M2_FNUZ };
enum __hip_saturation_t { __HIP_NOSAT, __HIP_SATFINITE };
typedef unsigned char __hip_fp8_storage_t;
typedef unsigned short __hip_fp8x2_storage_t;
typedef unsigned int __hip_fp8x4_storage_t;

namespace gfxmatrix {
struct Fp8Format {
  bool fnuz;
  int mantissa, bias, largest;  // the code after `largest` is what an overflow gives
  __host__ __device__ constexpr Fp8Format(__hip_fp8_interpretation_t kind)
      : fnuz(kind >= __HIP_E4M3_FNUZ), mantissa(kind % 2 ? 2 : 3), bias((kind % 2 ? 15 : 7) + fnuz),
        largest(fnuz ? 0x7f : kind == __HIP_E4M3 ? 0x7e : 0x7b) {}
};

GFXMATRIX_BOTH float from_fp8(int code, Fp8Format format) {
  int size = code & 0x7f, exponent = size >> format.mantissa, unit = 1 << format.mantissa;
  float value = __builtin_ldexpf(size % unit + (exponent ? unit : 0),
                                 (exponent ? exponent : 1) - format.bias - format.mantissa);
  if (size > format.largest) value = size == 0x7c ? __builtin_inff() : __builtin_nanf("");
  return format.fnuz && code == 0x80 ? __builtin_nanf("") : code & 0x80 ? -value : value;
}

// A GPU that converts fp8 has one of the two families, and ROCm asserts that it was asked for.
GFXMATRIX_BOTH Fp8Format checked(Fp8Format format) {
#if !HIP_FP8_TYPE_OCP || !HIP_FP8_TYPE_FNUZ
  assert(format.fnuz == HIP_FP8_TYPE_FNUZ && "this GPU has the other family of fp8");
#endif
  return format;
}
}  // namespace gfxmatrix

GFXMATRIX_BOTH __hip_fp8_storage_t __hip_cvt_float_to_fp8(float x, __hip_saturation_t saturation,
                                                          __hip_fp8_interpretation_t kind) {
  gfxmatrix::Fp8Format format = gfxmatrix::checked(kind);
  unsigned bits = __builtin_bit_cast(unsigned, x);
  if (x != x) return format.fnuz ? 0x80 : bits >> 24 | 0x7f;
  int field = (int)(bits >> 23 & 0xff) - 127 + format.bias, code = format.largest + 1;
  field = field < 1 ? 1 : field;
  if (!__builtin_isinf(x)) {
    float steps = __builtin_ldexpf(__builtin_fabsf(x), format.bias + format.mantissa - field);
    code = ((field - 1) << format.mantissa) + (int)__builtin_rintf(steps);
    if (code > format.largest) code = format.largest + (saturation == __HIP_NOSAT);
  }
  return format.fnuz && !code ? 0 : (bits >> 24 & 0x80) | code;
}

#define GFXMATRIX_TO_FP8(Storage, name, From, expression)                                          \
  GFXMATRIX_BOTH Storage __hip_cvt_##name(From x, __hip_saturation_t saturation,                   \
                                          __hip_fp8_interpretation_t kind) {                       \
    auto one = [=](float value) { return __hip_cvt_float_to_fp8(value, saturation, kind); };       \
    return expression;                                                                             \
  }
GFXMATRIX_TO_FP8(__hip_fp8_storage_t, double_to_fp8, double, one(x))
GFXMATRIX_TO_FP8(__hip_fp8_storage_t, halfraw_to_fp8, __half_raw, one(x.data))
GFXMATRIX_TO_FP8(__hip_fp8_storage_t, bfloat16raw_to_fp8, __hip_bfloat16_raw,
                 one(gfxmatrix::from_bfloat16(x.x)))
GFXMATRIX_TO_FP8(__hip_fp8x2_storage_t, float2_to_fp8x2, float2, one(x.x) | one(x.y) << 8)
GFXMATRIX_TO_FP8(__hip_fp8x2_storage_t, double2_to_fp8x2, double2, one(x.x) | one(x.y) << 8)
GFXMATRIX_TO_FP8(__hip_fp8x2_storage_t, halfraw2_to_fp8x2, __half2_raw,
                 one(x.x.data) | one(x.y.data) << 8)
GFXMATRIX_TO_FP8(__hip_fp8x2_storage_t, bfloat16raw2_to_fp8x2, __hip_bfloat162_raw,
                 one(gfxmatrix::from_bfloat16(x.x)) | one(gfxmatrix::from_bfloat16(x.y)) << 8)

GFXMATRIX_BOTH __half_raw __hip_cvt_fp8_to_halfraw(__hip_fp8_storage_t x,
                                                   __hip_fp8_interpretation_t kind) {
  return __float2half(gfxmatrix::from_fp8(x, kind));
}

GFXMATRIX_BOTH __half2_raw __hip_cvt_fp8x2_to_halfraw2(__hip_fp8x2_storage_t x,
                                                       __hip_fp8_interpretation_t kind) {
  return __floats2half2_rn(gfxmatrix::from_fp8(x & 0xff, kind), gfxmatrix::from_fp8(x >> 8, kind));
}

namespace gfxmatrix {
// Like ROCm's, it gives 0 for a NaN and the nearest integer of the type for one out of range.
template <class T> GFXMATRIX_BOTH T fp8_as(float x) {
  if constexpr (!std::is_integral<T>::value || std::is_same<T, bool>::value) return x;
  else if (x != x) return 0;
  else if (x <= float(std::numeric_limits<T>::min())) return std::numeric_limits<T>::min();
  else return x >= float(std::numeric_limits<T>::max()) ? std::numeric_limits<T>::max() : T(x);
}
}  // namespace gfxmatrix

#define GFXMATRIX_FP8_START(Type, Storage, kind, side)                                             \
  Storage __x;                                                                                     \
  static constexpr __hip_saturation_t __default_saturation = __HIP_SATFINITE;                      \
  static constexpr __hip_fp8_interpretation_t __default_interpret = kind;                          \
  side Type() = default;                                                                           \
                                                                                                   \
 private:                                                                                          \
  __host__ __device__ static unsigned code(float x) {                                              \
    return __hip_cvt_float_to_fp8(x, __HIP_SATFINITE, kind);                                       \
  }                                                                                                \
  template <class Pair> side static unsigned codes(const Pair &a) {                                \
    return code(a.x) | code(a.y) << 8;                                                             \
  }                                                                                                \
  side float element(int n) const { return gfxmatrix::from_fp8(__x >> 8 * n & 0xff, kind); }       \
                                                                                                   \
 public:

#define GFXMATRIX_FP8_BOTH_WAYS(Type, side, T)                                                     \
  side Type(T x) : __x(code(x)) {}                                                                 \
  GFXMATRIX_FP8_TO(side, T)
#define GFXMATRIX_FP8_TO(side, T)                                                                  \
  side operator T() const { return gfxmatrix::fp8_as<T>(element(0)); }

#define GFXMATRIX_FP8_SCALAR(Type, kind, side, side_of_short)                                      \
  struct Type {                                                                                    \
    GFXMATRIX_FP8_START(Type, __hip_fp8_storage_t, kind, side)                                     \
    GFXMATRIX_FP8_BOTH_WAYS(Type, side, float) GFXMATRIX_FP8_BOTH_WAYS(Type, side, double)         \
    GFXMATRIX_FP8_BOTH_WAYS(Type, side, int) GFXMATRIX_FP8_BOTH_WAYS(Type, side, unsigned)         \
    GFXMATRIX_FP8_BOTH_WAYS(Type, side, long) GFXMATRIX_FP8_BOTH_WAYS(Type, side, unsigned long)   \
    side_of_short Type(short x) : __x(code(x)) {}                                                  \
    GFXMATRIX_FP8_TO(side, short) GFXMATRIX_FP8_BOTH_WAYS(Type, side, unsigned short)              \
    GFXMATRIX_FP8_BOTH_WAYS(Type, side, __hip_bfloat16)                                            \
    GFXMATRIX_FP8_TO(side, bool) GFXMATRIX_FP8_TO(side, char) GFXMATRIX_FP8_TO(side, signed char)  \
    GFXMATRIX_FP8_TO(side, unsigned char) GFXMATRIX_FP8_TO(side, long long)                        \
    GFXMATRIX_FP8_TO(side, unsigned long long)                                                     \
    side Type(__half x) : __x(code(__half2float(x))) {}                                            \
    side operator __half() const { return __float2half(element(0)); }                              \
  };

#define GFXMATRIX_FP8_PAIR(Type, kind, side)                                                       \
  struct Type {                                                                                    \
    GFXMATRIX_FP8_START(Type, __hip_fp8x2_storage_t, kind, side)                                   \
    side Type(float2 a) : __x(codes(a)) {}                                                         \
    side Type(double2 a) : __x(codes(a)) {}                                                        \
    side Type(__hip_bfloat162 a) : __x(codes(a)) {}                                                \
    side Type(__half2 a) : __x(codes(a.data)) {}                                                   \
    side operator float2() const { return {element(0), element(1)}; }                              \
    side operator __half2() const { return __floats2half2_rn(element(0), element(1)); }            \
  };

// ROCm 7.2 puts the pair that it calls `high` in the low bytes, and so does this.
#define GFXMATRIX_FP8_FOUR(Type, kind, side)                                                       \
  struct Type {                                                                                    \
    GFXMATRIX_FP8_START(Type, __hip_fp8x4_storage_t, kind, side)                                   \
    side Type(float4 a) : __x(codes(a) | code(a.z) << 16 | code(a.w) << 24) {}                     \
    side Type(double4 a) : __x(codes(a) | code(a.z) << 16 | code(a.w) << 24) {}                    \
    side Type(__hip_bfloat162 low, __hip_bfloat162 high) : __x(codes(high) | codes(low) << 16) {}  \
    side Type(__half2 low, __half2 high) : __x(codes(high.data) | codes(low.data) << 16) {}        \
    side operator float4() const { return {element(0), element(1), element(2), element(3)}; }      \
  };

#define GFXMATRIX_FP8_TYPES(name, kind, side, side_of_short)                                       \
  GFXMATRIX_FP8_SCALAR(__hip_fp8_##name, kind, side, side_of_short)                                \
  GFXMATRIX_FP8_PAIR(__hip_fp8x2_##name, kind, side)                                               \
  GFXMATRIX_FP8_FOUR(__hip_fp8x4_##name, kind, side)
// ROCm leaves one constructor of this type to every device, where it traps if the type is absent.
GFXMATRIX_FP8_TYPES(e4m3, __HIP_E4M3, GFXMATRIX_OCP_SIDE, __host__ __device__)
GFXMATRIX_FP8_TYPES(e5m2, __HIP_E5M2, GFXMATRIX_OCP_SIDE, GFXMATRIX_OCP_SIDE)
GFXMATRIX_FP8_TYPES(e4m3_fnuz, __HIP_E4M3_FNUZ, GFXMATRIX_FNUZ_SIDE, GFXMATRIX_FNUZ_SIDE)
GFXMATRIX_FP8_TYPES(e5m2_fnuz, __HIP_E5M2_FNUZ, GFXMATRIX_FNUZ_SIDE, GFXMATRIX_FNUZ_SIDE)
