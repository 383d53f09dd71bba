// What HIP's half and bfloat16 types have in common. Each operation is done in fp32 and rounded.
// Declare just what ROCm 7 declares, for the same side: programs define other names themselves,
// and a program that builds here must build there. tests/harness/compiler compares the two.
#pragma once
#include <hip/hip_runtime.h>

#include <type_traits>

namespace gfxmatrix {
GFXMATRIX_BOTH float from_bfloat16(unsigned short bits) {
  return __builtin_bit_cast(float, (unsigned)bits << 16);
}
GFXMATRIX_BOTH unsigned short to_bfloat16(float x) {
  unsigned bits = __builtin_bit_cast(unsigned, x);
  return x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
template <class T>
using if_number = std::enable_if_t<std::is_arithmetic<T>::value || __is_same(T, _Float16), int>;

// Two 16-bit numbers share a word, and the hardware has no atomics on half of one.
template <class Word, class T, class Add> __device__ T add_atomically(T *to, T value, Add add) {
  Word *word = reinterpret_cast<Word *>(to), seen = *word;
  while (!__hip_atomic_compare_exchange_strong(
      word, &seen, __builtin_bit_cast(Word, add(__builtin_bit_cast(T, seen), value)),
      __ATOMIC_RELAXED, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)) {}
  return __builtin_bit_cast(T, seen);
}

// Each type has these conversions, which work even where a program turns the implicit ones off.
template <class T> struct Element;  // with `static float widened(T)` and `static T rounded(float)`
template <class T> GFXMATRIX_BOTH float widened(const T &x) { return Element<T>::widened(x); }
template <class T> GFXMATRIX_BOTH T rounded(float x) { return Element<T>::rounded(x); }

// These apply a function of floats to a scalar, or to both elements of a pair.
template <class T, class Function> GFXMATRIX_BOTH T each(const T &x, const T &y, Function f) {
  if constexpr (sizeof(T) == 2) return rounded<T>(f(widened(x), widened(y)));
  else return {each(x.x, y.x, f), each(x.y, y.y, f)};
}
template <class T, class Test> GFXMATRIX_BOTH bool all(const T &x, const T &y, Test holds) {
  if constexpr (sizeof(T) == 2) return holds(widened(x), widened(y));
  else return all(x.x, y.x, holds) && all(x.y, y.y, holds);
}
}  // namespace gfxmatrix

// Operators. `where` is `friend` inside a type's body, and nothing outside it.
#define GFXMATRIX_OPERATOR(where, T, symbol)                                                       \
  where GFXMATRIX_BOTH T operator symbol(const T &x, const T &y) {                                 \
    return gfxmatrix::each(x, y, [](float a, float b) { return a symbol b; });                     \
  }                                                                                                \
  where GFXMATRIX_BOTH T &operator symbol##=(T &x, const T &y) { return x = x symbol y; }
#define GFXMATRIX_COMPARISON(where, T, symbol)                                                     \
  where GFXMATRIX_BOTH bool operator symbol(const T &x, const T &y) {                              \
    return gfxmatrix::all(x, y, [](float a, float b) { return a symbol b; });                      \
  }
#define GFXMATRIX_STEP(where, T, symbol, step)                                                     \
  where GFXMATRIX_BOTH T &operator symbol(T &x) {                                                  \
    return x = gfxmatrix::each(x, x, [](float a, float) { return a + step; });                     \
  }                                                                                                \
  where GFXMATRIX_BOTH T operator symbol(T &x, int) {                                              \
    T before = x;                                                                                  \
    return symbol x, before;                                                                       \
  }
#define GFXMATRIX_OPERATORS(where, T)                                                              \
  GFXMATRIX_OPERATOR(where, T, +) GFXMATRIX_OPERATOR(where, T, -)                                  \
  GFXMATRIX_OPERATOR(where, T, *) GFXMATRIX_OPERATOR(where, T, /)                                  \
  GFXMATRIX_COMPARISON(where, T, ==) GFXMATRIX_COMPARISON(where, T, <)                             \
  GFXMATRIX_COMPARISON(where, T, >) GFXMATRIX_COMPARISON(where, T, <=)                             \
  GFXMATRIX_COMPARISON(where, T, >=)                                                               \
  GFXMATRIX_STEP(where, T, ++, 1) GFXMATRIX_STEP(where, T, --, -1)                                 \
  where GFXMATRIX_BOTH bool operator!=(const T &x, const T &y) { return !(x == y); }               \
  where GFXMATRIX_BOTH T operator+(const T &x) { return x; }                                       \
  where GFXMATRIX_BOTH T operator-(const T &x) {                                                   \
    return gfxmatrix::each(x, x, [](float a, float) { return -a; });                               \
  }

// Functions. Each `expression` is of the floats a and b.
#define GFXMATRIX_OF_TWO(side, T, name, expression)                                                \
  side T name(T x, T y) {                                                                          \
    return gfxmatrix::each(x, y, [](float a, float b) -> float { return expression; });            \
  }
#define GFXMATRIX_OF_ONE(side, T, name, expression)                                                \
  side T name(T x) {                                                                               \
    return gfxmatrix::each(x, x, [](float a, float) -> float { return expression; });              \
  }
#define GFXMATRIX_HOLDS(T, name, expression)                                                       \
  GFXMATRIX_BOTH bool name(T x, T y) {                                                             \
    return gfxmatrix::all(x, y, [](float a, float b) { return expression; });                      \
  }
#define GFXMATRIX_ARITHMETIC(T, T2, name, suffix, expression)                                      \
  GFXMATRIX_OF_TWO(GFXMATRIX_BOTH, T, __h##name##suffix, expression)                               \
  GFXMATRIX_OF_TWO(GFXMATRIX_BOTH, T2, __h##name##2##suffix, expression)
// The second form of each test, whose name ends in u, also holds for a NaN.
#define GFXMATRIX_TEST(T, T2, name, symbol)                                                        \
  GFXMATRIX_HOLDS(T, __h##name, a symbol b) GFXMATRIX_HOLDS(T2, __hb##name##2, a symbol b)         \
  GFXMATRIX_HOLDS(T, __h##name##u, a symbol b || __builtin_isunordered(a, b))                      \
  GFXMATRIX_HOLDS(T2, __hb##name##u2, a symbol b || __builtin_isunordered(a, b))                   \
  GFXMATRIX_OF_TWO(GFXMATRIX_BOTH, T2, __h##name##2, a symbol b)
#define GFXMATRIX_FUNCTION(T, T2, name, expression)                                                \
  GFXMATRIX_OF_ONE(__device__ inline, T, h##name, expression)                                      \
  GFXMATRIX_OF_ONE(__device__ inline, T2, h2##name, expression)
#define GFXMATRIX_SHUFFLE(T, Word, name, Lane)                                                     \
  __device__ inline T name(T value, Lane lane, int width = warpSize) {                             \
    return __builtin_bit_cast(T, (Word)name((int)__builtin_bit_cast(Word, value), lane, width));   \
  }
#define GFXMATRIX_SHUFFLES(T, Word)                                                                \
  GFXMATRIX_SHUFFLE(T, Word, __shfl, int) GFXMATRIX_SHUFFLE(T, Word, __shfl_up, unsigned)          \
  GFXMATRIX_SHUFFLE(T, Word, __shfl_xor, int) GFXMATRIX_SHUFFLE(T, Word, __shfl_down, unsigned)
#define GFXMATRIX_ATOMIC_ADD(T, Word, add)                                                         \
  __device__ inline T unsafeAtomicAdd(T *to, T x) {                                                \
    return gfxmatrix::add_atomically<Word>(to, x, [](T a, T b) { return add(a, b); });             \
  }

// T is the scalar and T2 the pair. `one` and `two` are how function names spell them.
#define GFXMATRIX_NARROW_FLOAT(T, T2, one, two)                                                    \
  GFXMATRIX_BOTH T __float2##one(float x) { return gfxmatrix::rounded<T>(x); }                     \
  GFXMATRIX_BOTH float __##one##2float(T x) { return gfxmatrix::widened(x); }                      \
  GFXMATRIX_BOTH T __ushort_as_##one(unsigned short x) { return __builtin_bit_cast(T, x); }        \
  GFXMATRIX_BOTH T __short_as_##one(short x) { return __builtin_bit_cast(T, x); }                  \
  GFXMATRIX_BOTH unsigned short __##one##_as_ushort(T x) {                                         \
    return __builtin_bit_cast(unsigned short, x);                                                  \
  }                                                                                                \
  GFXMATRIX_BOTH short __##one##_as_short(T x) { return __builtin_bit_cast(short, x); }            \
  GFXMATRIX_BOTH T2 __halves2##two(T x, T y) { return {x, y}; }                                    \
  GFXMATRIX_BOTH T2 __##one##2##two(T x) { return {x, x}; }                                        \
  GFXMATRIX_BOTH T2 __float22##two##_rn(float2 a) {                                                \
    return {__float2##one(a.x), __float2##one(a.y)};                                               \
  }                                                                                                \
  GFXMATRIX_BOTH float __low2float(T2 a) { return gfxmatrix::widened(a.x); }                       \
  GFXMATRIX_BOTH float __high2float(T2 a) { return gfxmatrix::widened(a.y); }                      \
  GFXMATRIX_BOTH float2 __##two##2float2(T2 a) { return {__low2float(a), __high2float(a)}; }       \
  GFXMATRIX_BOTH T __low2##one(T2 a) { return a.x; }                                               \
  GFXMATRIX_BOTH T __high2##one(T2 a) { return a.y; }                                              \
  GFXMATRIX_BOTH T2 __low2##two(T2 a) { return {a.x, a.x}; }                                       \
  GFXMATRIX_BOTH T2 __high2##two(T2 a) { return {a.y, a.y}; }                                      \
  GFXMATRIX_BOTH T2 __lows2##two(T2 a, T2 b) { return {a.x, b.x}; }                                \
  GFXMATRIX_BOTH T2 __highs2##two(T2 a, T2 b) { return {a.y, b.y}; }                               \
  GFXMATRIX_BOTH T2 __lowhigh2highlow(T2 a) { return {a.y, a.x}; }                                 \
  GFXMATRIX_ARITHMETIC(T, T2, add, , a + b) GFXMATRIX_ARITHMETIC(T, T2, add, _rn, a + b)           \
  GFXMATRIX_ARITHMETIC(T, T2, sub, , a - b) GFXMATRIX_ARITHMETIC(T, T2, sub, _rn, a - b)           \
  GFXMATRIX_ARITHMETIC(T, T2, mul, , a * b) GFXMATRIX_ARITHMETIC(T, T2, mul, _rn, a * b)           \
  GFXMATRIX_OF_TWO(GFXMATRIX_BOTH, T, __hmax, __builtin_fmaxf(a, b))                               \
  GFXMATRIX_OF_TWO(GFXMATRIX_BOTH, T, __hmin, __builtin_fminf(a, b))                               \
  GFXMATRIX_OF_TWO(GFXMATRIX_BOTH, T, __hdiv, a / b)                                               \
  GFXMATRIX_OF_TWO(GFXMATRIX_BOTH, T2, __h2div, a / b)                                             \
  __device__ inline T __hfma(T a, T b, T c) {                                                      \
    using gfxmatrix::widened;                                                                      \
    return gfxmatrix::rounded<T>(__builtin_fmaf(widened(a), widened(b), widened(c)));              \
  }                                                                                                \
  __device__ inline T2 __hfma2(T2 a, T2 b, T2 c) {                                                 \
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};                                         \
  }                                                                                                \
  GFXMATRIX_OF_ONE(GFXMATRIX_BOTH, T, __hneg, -a)                                                  \
  GFXMATRIX_OF_ONE(GFXMATRIX_BOTH, T2, __hneg2, -a)                                                \
  GFXMATRIX_OF_ONE(GFXMATRIX_BOTH, T, __habs, __builtin_fabsf(a))                                  \
  GFXMATRIX_OF_ONE(GFXMATRIX_BOTH, T2, __habs2, __builtin_fabsf(a))                                \
  GFXMATRIX_OF_ONE(GFXMATRIX_BOTH, T2, __hisnan2, a != a)                                          \
  GFXMATRIX_BOTH bool __hisnan(T a) { return __builtin_isnan(gfxmatrix::widened(a)); }             \
  GFXMATRIX_BOTH bool __hisinf(T a) { return __builtin_isinf(gfxmatrix::widened(a)); }             \
  GFXMATRIX_TEST(T, T2, eq, ==) GFXMATRIX_TEST(T, T2, ne, !=) GFXMATRIX_TEST(T, T2, lt, <)         \
  GFXMATRIX_TEST(T, T2, le, <=) GFXMATRIX_TEST(T, T2, gt, >) GFXMATRIX_TEST(T, T2, ge, >=)         \
  GFXMATRIX_FUNCTION(T, T2, exp, expf(a)) GFXMATRIX_FUNCTION(T, T2, exp2, exp2f(a))                \
  GFXMATRIX_FUNCTION(T, T2, log, logf(a)) GFXMATRIX_FUNCTION(T, T2, log2, log2f(a))                \
  GFXMATRIX_FUNCTION(T, T2, exp10, exp10f(a)) GFXMATRIX_FUNCTION(T, T2, log10, log10f(a))          \
  GFXMATRIX_FUNCTION(T, T2, sin, sinf(a)) GFXMATRIX_FUNCTION(T, T2, cos, cosf(a))                  \
  GFXMATRIX_FUNCTION(T, T2, sqrt, sqrtf(a)) GFXMATRIX_FUNCTION(T, T2, rsqrt, rsqrtf(a))            \
  GFXMATRIX_FUNCTION(T, T2, rcp, 1 / a) GFXMATRIX_FUNCTION(T, T2, rint, rintf(a))                  \
  GFXMATRIX_FUNCTION(T, T2, floor, floorf(a)) GFXMATRIX_FUNCTION(T, T2, ceil, ceilf(a))            \
  GFXMATRIX_FUNCTION(T, T2, trunc, truncf(a)) GFXMATRIX_SHUFFLES(T, unsigned short)                \
  GFXMATRIX_ATOMIC_ADD(T, unsigned short, __hadd) GFXMATRIX_ATOMIC_ADD(T2, unsigned, __hadd2)
