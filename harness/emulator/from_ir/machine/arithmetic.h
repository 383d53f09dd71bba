// The lanewise operations of operations.py, and the conversions that they call.

INLINE float from_float(u32 bits) { return __builtin_bit_cast(float, bits); }
INLINE u32 to_float(float x) { return __builtin_bit_cast(u32, x); }
INLINE double from_double(u64 bits) { return __builtin_bit_cast(double, bits); }
INLINE u64 to_double(double x) { return __builtin_bit_cast(u64, x); }
INLINE float from_bfloat(u32 bits) { return from_float(bits << 16); }
INLINE u32 to_bfloat(float x) {
  u32 bits = to_float(x);
  return x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// The code of |x| in a narrower format with no upper limit, rounded to nearest even.
INLINE u32 narrow(float x, u32 mantissa, u32 bias) {
  u32 bits = to_float(x) & 0x7fffffff, dropped = 23 - mantissa;
  u32 normal = bits - ((127 - bias) << 23) + (1 << (dropped - 1)) - 1 + (bits >> dropped & 1);
  // Adding a number whose last place is the smallest subnormal makes the host do the rounding.
  u32 anchor = (128 - bias + dropped) << 23;
  u32 subnormal = to_float(from_float(bits) + from_float(anchor)) - anchor;
  return bits < (128 - bias) << 23 ? subnormal : normal >> dropped;
}

INLINE u32 to_half(float x) {
  u32 code = narrow(x, 10, 15);
  return (to_float(x) >> 16 & 0x8000) | (x != x ? 0x7e00 : code < 0x7c00 ? code : 0x7c00);
}

INLINE float from_half(u32 code) {
  u32 size = code & 0x7fff;
  u32 normal = (size << 13) + ((size >= 0x7c00 ? 224 : 112) << 23);
  return from_float((code & 0x8000) << 16 |
                    (size < 0x400 ? to_float((i32)size * 0x1p-24f) : normal));
}

// The number of the bit that stands for x's class in llvm.is.fpclass.
INLINE u32 float_class(u64 x, u32 width, u32 mantissa) {
  u64 sign = 1ull << ((width - 1) & 63), size = x & (sign - 1), unit = 1ull << mantissa;
  if (size > sign - unit) return (size & unit / 2) != 0;
  u32 rank = (size > 0) + (size >= unit) + (size == sign - unit);
  return x & sign ? 5 - rank : 6 + rank;
}

INLINE i32 exponent_of(double x) {
  int exponent = 0;
  if (isfinite(x)) frexp(x, &exponent);
  return exponent;
}

INLINE u32 permute_bytes(u32 high, u32 low, u32 selectors) {
  u32 result = 0;
#pragma unroll
  for (u32 shift = 0; shift < 32; shift += 8) {
    u32 s = selectors >> shift & 0xff;
    u32 byte = (s & 4 ? high : low) >> 8 * (s & 3) & 0xff;
    u32 sign = (s & 2 ? high : low) >> (s & 1 ? 31 : 15) & 1;
    result |= (s < 8 ? byte : s < 12 ? sign * 0xff : s == 12 ? 0 : 0xff) << shift;
  }
  return result;
}

// result, operands. `restrict` holds because the assembler never overlaps them.
#define DEFINE_LANEWISE(name, count, D, A, B, C, ...)                                            \
  INLINE void each_##name(Register *restrict d, Register *x, Register *y, Register *z) {         \
    LANES(l) {                                                                                   \
      __attribute__((unused)) typeof(x->A[0]) a = x->A[l];                                       \
      __attribute__((unused)) typeof(y->B[0]) b = y->B[l];                                       \
      __attribute__((unused)) typeof(z->C[0]) c = z->C[l];                                       \
      d->D[l] = __VA_ARGS__;                                                                     \
    }                                                                                            \
    d->stale = x->stale | y->stale | z->stale;                                                   \
  }                                                                                              \
  OPERATION(name) {                                                                              \
    each_##name(R(0), R(1), R(count > 1 ? 2 : 1), R(count));                                     \
    return op + 1 + count;                                                                       \
  }
EACH_LANEWISE(DEFINE_LANEWISE)

// result, condition, if true, if false. Only the value that is chosen passes on its staleness.
#define DEFINE_SELECT(name, T)                                                                   \
  INLINE void each_##name(Register *restrict d, Register *c, Register *x, Register *y) {         \
    LANES(l) {                                                                                   \
      typeof(x->T[0]) a = x->T[l], b = y->T[l];                                                  \
      d->T[l] = c->u[l] ? a : b;                                                                 \
    }                                                                                            \
    d->stale = c->stale;                                                                         \
    if (x->stale | y->stale) d->stale |= (lanes_where(c) & (x->stale ^ y->stale)) ^ y->stale;    \
  }                                                                                              \
  OPERATION(name) {                                                                              \
    each_##name(R(0), R(1), R(2), R(3));                                                         \
    return op + 4;                                                                               \
  }
DEFINE_SELECT(select32, u)
DEFINE_SELECT(select64, U)

// result, two conditions. A sound condition that settles the answer hides a stale one.
static const u32 *settle(Wave *w, const u32 *op, u64 unless) {
  if (R(0)->stale)
    R(0)->stale &= (R(1)->stale | (lanes_where(R(1)) ^ unless)) &
                   (R(2)->stale | (lanes_where(R(2)) ^ unless));
  return op + 3;
}
OPERATION(both) { return run_and32(w, op), settle(w, op, 0); }
OPERATION(either) { return run_or32(w, op), settle(w, op, ALL_LANES); }

// result, a byte, the position of a table of 256 words
OPERATION(lookup) {
  Register *d = R(0), *code = R(1);
  const u32 *table = program + R(2)->u[0];
  LANES(l) d->u[l] = table[code->u[l] & 0xff];
  d->stale = code->stale;
  return op + 3;
}
