// The device's <math.h>, on the OCML library, and HIP's additions to it.
#pragma once

namespace gfxmatrix {
template <bool, class> struct only_if {};
template <class T> struct only_if<true, T> { using type = T; };
// The result, for arguments of mixed or integer types, which C++ computes in double.
template <class... T> using promoted = typename only_if<(__is_arithmetic(T) && ...), double>::type;
}  // namespace gfxmatrix

// sinf(float), sin(float), sin(double) and sin(any integer), and likewise for two arguments.
#define GFXMATRIX_UNARY_AS(name, library)                                                          \
  extern "C" __device__ float __ocml_##library##_f32(float);                                       \
  extern "C" __device__ double __ocml_##library##_f64(double);                                     \
  GFXMATRIX_DEVICE float name##f(float x) { return __ocml_##library##_f32(x); }                    \
  GFXMATRIX_DEVICE float name(float x) { return __ocml_##library##_f32(x); }                       \
  GFXMATRIX_DEVICE double name(double x) { return __ocml_##library##_f64(x); }                     \
  template <class T>                                                                               \
  GFXMATRIX_DEVICE typename gfxmatrix::only_if<__is_integral(T), double>::type name(T x) {         \
    return __ocml_##library##_f64(x);                                                              \
  }
#define GFXMATRIX_UNARY(name) GFXMATRIX_UNARY_AS(name, name)
#define GFXMATRIX_BINARY(name)                                                                     \
  extern "C" __device__ float __ocml_##name##_f32(float, float);                                   \
  extern "C" __device__ double __ocml_##name##_f64(double, double);                                \
  GFXMATRIX_DEVICE float name##f(float x, float y) { return __ocml_##name##_f32(x, y); }           \
  GFXMATRIX_DEVICE float name(float x, float y) { return __ocml_##name##_f32(x, y); }              \
  GFXMATRIX_DEVICE double name(double x, double y) { return __ocml_##name##_f64(x, y); }           \
  template <class T, class U> GFXMATRIX_DEVICE gfxmatrix::promoted<T, U> name(T x, U y) {          \
    return __ocml_##name##_f64(x, y);                                                              \
  }

GFXMATRIX_UNARY(acos) GFXMATRIX_UNARY(acosh) GFXMATRIX_UNARY(asin) GFXMATRIX_UNARY(asinh)
GFXMATRIX_UNARY(atan) GFXMATRIX_UNARY(atanh) GFXMATRIX_UNARY(cbrt) GFXMATRIX_UNARY(ceil)
GFXMATRIX_UNARY(cos) GFXMATRIX_UNARY(cosh) GFXMATRIX_UNARY(cospi) GFXMATRIX_UNARY(erf)
GFXMATRIX_UNARY(erfc) GFXMATRIX_UNARY(erfcinv) GFXMATRIX_UNARY(erfcx) GFXMATRIX_UNARY(erfinv)
GFXMATRIX_UNARY(exp) GFXMATRIX_UNARY(exp10) GFXMATRIX_UNARY(exp2) GFXMATRIX_UNARY(expm1)
GFXMATRIX_UNARY(fabs) GFXMATRIX_UNARY(floor) GFXMATRIX_UNARY(j0) GFXMATRIX_UNARY(j1)
GFXMATRIX_UNARY(lgamma) GFXMATRIX_UNARY(log) GFXMATRIX_UNARY(log10) GFXMATRIX_UNARY(log1p)
GFXMATRIX_UNARY(log2) GFXMATRIX_UNARY(logb) GFXMATRIX_UNARY(nearbyint) GFXMATRIX_UNARY(rcbrt)
GFXMATRIX_UNARY(rint) GFXMATRIX_UNARY(round) GFXMATRIX_UNARY(rsqrt) GFXMATRIX_UNARY(sin)
GFXMATRIX_UNARY(sinh) GFXMATRIX_UNARY(sinpi) GFXMATRIX_UNARY(sqrt) GFXMATRIX_UNARY(tan)
GFXMATRIX_UNARY(tanh) GFXMATRIX_UNARY(tgamma) GFXMATRIX_UNARY(trunc) GFXMATRIX_UNARY(y0)
GFXMATRIX_UNARY(y1) GFXMATRIX_UNARY_AS(normcdf, ncdf) GFXMATRIX_UNARY_AS(normcdfinv, ncdfinv)
GFXMATRIX_UNARY_AS(cyl_bessel_i0, i0) GFXMATRIX_UNARY_AS(cyl_bessel_i1, i1)
GFXMATRIX_BINARY(atan2) GFXMATRIX_BINARY(copysign) GFXMATRIX_BINARY(fdim) GFXMATRIX_BINARY(fmax)
GFXMATRIX_BINARY(fmin) GFXMATRIX_BINARY(fmod) GFXMATRIX_BINARY(hypot) GFXMATRIX_BINARY(nextafter)
GFXMATRIX_BINARY(pow) GFXMATRIX_BINARY(remainder) GFXMATRIX_BINARY(rhypot)

// `f` is the suffix of the C name, and `b` that of the compiler's builtin.
#define GFXMATRIX_IRREGULAR(T, f, b)                                                               \
  GFXMATRIX_DEVICE T fma##f(T x, T y, T z) { return __builtin_fma##b(x, y, z); }                   \
  GFXMATRIX_DEVICE T ldexp##f(T x, int n) { return __builtin_ldexp##b(x, n); }                     \
  GFXMATRIX_DEVICE T scalbn##f(T x, int n) { return __builtin_ldexp##b(x, n); }                    \
  GFXMATRIX_DEVICE T frexp##f(T x, int *n) { return __builtin_frexp##b(x, n); }                    \
  GFXMATRIX_DEVICE T modf##f(T x, T *whole) { return __builtin_modf##b(x, whole); }                \
  GFXMATRIX_DEVICE int ilogb##f(T x) { return logb(x); }                                           \
  GFXMATRIX_DEVICE long lrint##f(T x) { return rint(x); }                                          \
  GFXMATRIX_DEVICE long lround##f(T x) { return round(x); }                                        \
  GFXMATRIX_DEVICE long long llrint##f(T x) { return rint(x); }                                    \
  GFXMATRIX_DEVICE long long llround##f(T x) { return round(x); }                                  \
  GFXMATRIX_DEVICE T scalbln##f(T x, long n) {                                                     \
    return __builtin_ldexp##b(x, n < -9999 ? -9999 : n > 9999 ? 9999 : n);                         \
  }
GFXMATRIX_IRREGULAR(float, f, f) GFXMATRIX_IRREGULAR(float, , f) GFXMATRIX_IRREGULAR(double, , )

// These have no overload for float. `n` is the type's width, as OCML's names give it.
#define GFXMATRIX_OF_C_ONLY(T, f, n)                                                               \
  extern "C" __device__ T __ocml_len3_f##n(T, T, T), __ocml_len4_f##n(T, T, T, T);                 \
  extern "C" __device__ T __ocml_rlen3_f##n(T, T, T), __ocml_rlen4_f##n(T, T, T, T);               \
  extern "C" __device__ T __ocml_pown_f##n(T, int);                                                \
  GFXMATRIX_DEVICE T norm3d##f(T x, T y, T z) { return __ocml_len3_f##n(x, y, z); }                \
  GFXMATRIX_DEVICE T rnorm3d##f(T x, T y, T z) { return __ocml_rlen3_f##n(x, y, z); }              \
  GFXMATRIX_DEVICE T norm4d##f(T x, T y, T z, T w) { return __ocml_len4_f##n(x, y, z, w); }        \
  GFXMATRIX_DEVICE T rnorm4d##f(T x, T y, T z, T w) { return __ocml_rlen4_f##n(x, y, z, w); }      \
  GFXMATRIX_DEVICE T norm##f(int count, const T *all) {                                            \
    T sum = 0;                                                                                     \
    while (count--) sum += *all * *all, all++;                                                     \
    return sqrt(sum);                                                                              \
  }                                                                                                \
  GFXMATRIX_DEVICE T rnorm##f(int count, const T *all) { return 1 / norm##f(count, all); }         \
  GFXMATRIX_DEVICE T powi##f(T x, int power) { return __ocml_pown_f##n(x, power); }                \
  GFXMATRIX_DEVICE T jn##f(int order, T x) { return gfxmatrix::bessel(order, x, j0(x), j1(x)); }   \
  GFXMATRIX_DEVICE T yn##f(int order, T x) { return gfxmatrix::bessel(order, x, y0(x), y1(x)); }   \
  GFXMATRIX_DEVICE void sincos##f(T x, T *s, T *c) { *s = sin(x), *c = cos(x); }                   \
  GFXMATRIX_DEVICE void sincospi##f(T x, T *s, T *c) { *s = sinpi(x), *c = cospi(x); }             \
  GFXMATRIX_DEVICE bool __isnan##f(T x) { return __builtin_isnan(x); }                             \
  GFXMATRIX_DEVICE bool __isinf##f(T x) { return __builtin_isinf(x); }                             \
  GFXMATRIX_DEVICE bool __finite##f(T x) { return __builtin_isfinite(x); }                         \
  GFXMATRIX_DEVICE bool __signbit##f(T x) { return __builtin_signbit(x); }                         \
  extern "C" __device__ T __ocml_remquo_f##n(T, T, __attribute__((address_space(5))) int *);       \
  GFXMATRIX_DEVICE T remquo##f(T x, T y, int *quotient) {                                          \
    int own;                                                                                       \
    T rest = __ocml_remquo_f##n(x, y, (__attribute__((address_space(5))) int *)&own);              \
    return *quotient = own, rest;                                                                  \
  }
namespace gfxmatrix {
// A Bessel function of any order, by the recurrence from those of orders 0 and 1.
template <class T> GFXMATRIX_DEVICE T bessel(int order, T x, T lower, T upper) {
  for (int n = 1; n <= order; n++) {
    T next = 2 * n / x * upper - lower;
    lower = upper, upper = next;
  }
  return lower;
}
}  // namespace gfxmatrix
GFXMATRIX_OF_C_ONLY(float, f, 32) GFXMATRIX_OF_C_ONLY(double, , 64)
GFXMATRIX_DEVICE float remquo(float x, float y, int *quotient) { return remquof(x, y, quotient); }

#define GFXMATRIX_QUIET_TEST(T, name)                                                              \
  GFXMATRIX_DEVICE bool name(T x, T y) { return __builtin_##name(x, y); }
#define GFXMATRIX_FLOATING(T)                                                                      \
  GFXMATRIX_DEVICE bool isnan(T x) { return __builtin_isnan(x); }                                  \
  GFXMATRIX_DEVICE bool isnormal(T x) { return __builtin_isnormal(x); }                            \
  GFXMATRIX_DEVICE int fpclassify(T x) { return __builtin_fpclassify(0, 1, 4, 3, 2, x); }          \
  GFXMATRIX_QUIET_TEST(T, isgreater) GFXMATRIX_QUIET_TEST(T, isgreaterequal)                       \
  GFXMATRIX_QUIET_TEST(T, isless) GFXMATRIX_QUIET_TEST(T, islessequal)                             \
  GFXMATRIX_QUIET_TEST(T, islessgreater) GFXMATRIX_QUIET_TEST(T, isunordered)                      \
  GFXMATRIX_DEVICE bool isinf(T x) { return __builtin_isinf(x); }                                  \
  GFXMATRIX_DEVICE bool isfinite(T x) { return __builtin_isfinite(x); }                            \
  GFXMATRIX_DEVICE bool signbit(T x) { return __builtin_signbit(x); }                              \
  GFXMATRIX_DEVICE T abs(T x) { return fabs(x); }                                                  \
  GFXMATRIX_DEVICE T pow(T x, int n) { return pow(x, (T)n); }                                      \
  GFXMATRIX_DEVICE T min(T x, T y) { return fmin(x, y); }                                          \
  GFXMATRIX_DEVICE T max(T x, T y) { return fmax(x, y); }
GFXMATRIX_FLOATING(float) GFXMATRIX_FLOATING(double)

GFXMATRIX_DEVICE float nanf(const char *) { return __builtin_nanf(""); }
GFXMATRIX_DEVICE double nan(const char *) { return __builtin_nan(""); }
GFXMATRIX_DEVICE int abs(int x) { return x < 0 ? -x : x; }
GFXMATRIX_DEVICE long abs(long x) { return x < 0 ? -x : x; }
GFXMATRIX_DEVICE long long abs(long long x) { return x < 0 ? -x : x; }
GFXMATRIX_DEVICE long labs(long x) { return abs(x); }
GFXMATRIX_DEVICE long long llabs(long long x) { return abs(x); }

// HIP has min and max outside `std::`, for the host too, and they take mixed types.
template <class T, class U, class = gfxmatrix::promoted<T, U>>
GFXMATRIX_BOTH auto min(T x, U y) -> __decay(decltype(true ? x : y)) { return y < x ? y : x; }
template <class T, class U, class = gfxmatrix::promoted<T, U>>
GFXMATRIX_BOTH auto max(T x, U y) -> __decay(decltype(true ? x : y)) { return x < y ? y : x; }
GFXMATRIX_BOTH int min(int x, int y) { return y < x ? y : x; }
GFXMATRIX_BOTH int max(int x, int y) { return x < y ? y : x; }
template <class T, class = typename gfxmatrix::only_if<!__is_arithmetic(T), T>::type>
__device__ inline T min(T x, T y) { return y < x ? y : x; }
template <class T, class = typename gfxmatrix::only_if<!__is_arithmetic(T), T>::type>
__device__ inline T max(T x, T y) { return x < y ? y : x; }

// The fast, approximate forms.
GFXMATRIX_DEVICE float __expf(float x) { return __builtin_amdgcn_exp2f(x * 0x1.715476p+0f); }
GFXMATRIX_DEVICE float __exp10f(float x) { return __builtin_amdgcn_exp2f(x * 0x1.a934f0p+1f); }
GFXMATRIX_DEVICE float __log2f(float x) { return __builtin_amdgcn_logf(x); }
GFXMATRIX_DEVICE float __logf(float x) { return __builtin_logf(x); }
GFXMATRIX_DEVICE float __log10f(float x) { return __builtin_log10f(x); }
GFXMATRIX_DEVICE float __sinf(float x) { return __builtin_sinf(x); }
GFXMATRIX_DEVICE float __cosf(float x) { return __builtin_cosf(x); }
GFXMATRIX_DEVICE float __tanf(float x) { return __sinf(x) / __cosf(x); }
GFXMATRIX_DEVICE void __sincosf(float x, float *s, float *c) { *s = __sinf(x), *c = __cosf(x); }
GFXMATRIX_DEVICE float __powf(float x, float y) { return powf(x, y); }
GFXMATRIX_DEVICE float __fdividef(float x, float y) { return x / y; }
GFXMATRIX_DEVICE float fdividef(float x, float y) { return x / y; }
GFXMATRIX_DEVICE float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
GFXMATRIX_DEVICE float __frsqrt_rn(float x) { return rsqrtf(x); }
GFXMATRIX_DEVICE float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
GFXMATRIX_DEVICE double __fma_rn(double x, double y, double z) { return fma(x, y, z); }

#define GFXMATRIX_ROUNDED(T, prefix)                                                               \
  GFXMATRIX_DEVICE T prefix##add_rn(T x, T y) { return x + y; }                                    \
  GFXMATRIX_DEVICE T prefix##sub_rn(T x, T y) { return x - y; }                                    \
  GFXMATRIX_DEVICE T prefix##mul_rn(T x, T y) { return x * y; }                                    \
  GFXMATRIX_DEVICE T prefix##div_rn(T x, T y) { return x / y; }                                    \
  GFXMATRIX_DEVICE T prefix##rcp_rn(T x) { return 1 / x; }                                         \
  GFXMATRIX_DEVICE T prefix##sqrt_rn(T x) { return sqrt(x); }
GFXMATRIX_ROUNDED(float, __f) GFXMATRIX_ROUNDED(double, __d)
