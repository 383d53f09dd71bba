// Makes handlers of the expressions in semantics/. operations.py explains the kinds of value.
#include "formats.h"

// Lane l of the registers at r. The high word of a wide value is `stride` words after the low one.
#define GET__(r) 0
#define GET_u(r) r[l]
#define GET_s(r) (i32) r[l]
#define GET_f(r) from_float(r[l])
#define GET_U(r) ((u64)r[l + stride] << 32 | r[l])
#define GET_S(r) (i64) GET_U(r)
#define GET_F(r) from_double(GET_U(r))
#define GET_m(r) (*r >> l & 1)

#define BITS_u(x) (u32)(x)
#define BITS_s BITS_u
#define BITS_m BITS_u
#define BITS_f to_float
#define BITS_U(x) (u64)(x)
#define BITS_S BITS_U
#define BITS_F to_double

enum { IS_MASK__, IS_MASK_u = 0, IS_MASK_s = 0, IS_MASK_f = 0, IS_MASK_m };
enum { IS_MASK_U, IS_MASK_S = 0, IS_MASK_F = 0 };
#define IS_WIDE(kind) (sizeof(BITS_##kind(0)) == 8)
#define OPERAND(kind, word) (w->file + (word) + (IS_MASK_##kind ? first / 32 : first))

#define DEFINE_SCALAR(code, compute, wide_mode, D, A, B, C)                                       \
  OPERATION(code) {                                                                               \
    if (wide_mode && w->modes_differ) return run_in_wide_mode(w, op);                             \
    const u32 *a = w->file + op->a, *b = w->file + op->b, *c = w->file + op->c;                   \
    const u32 l = 0, stride = 1;                                                                  \
    u64 result = BITS_##D(compute(GET_##A(a), GET_##B(b), GET_##C(c), op->k, 0, w->file[MODE], 0));\
    if (IS_WIDE(D)) set_wide_scalar(w, op->d, result);                                            \
    else w->file[op->d] = result;                                                                 \
    return op + 1;                                                                                \
  }

#define IN_LANE(function, A, B, C) \
  function(GET_##A(a), GET_##B(b), GET_##C(c), k, first + l, mode, vcc >> l & 1)

// Results go through `low` and `high`, since the destination can be one of the operands.
#define COMPUTE_32(compute, D, A, B, C)               \
  for (u32 l = 0; l < 32; l++) {                      \
    u64 result = BITS_##D(IN_LANE(compute, A, B, C)); \
    low[l] = result;                                  \
    if (IS_WIDE(D)) high[l] = result >> 32;           \
  }

// One of these comes before the full computation, and may take its place.
#define NO_SHORTCUT
#define SHORTCUT(is_usual, usual, D, A, B, C) \
  COMPUTE_32(is_usual, u, A, B, C)            \
  if (mask_of(low) == ~0u) COMPUTE_32(usual, D, A, B, C) else

#define DEFINE_VECTOR(code, compute, wide_mode, D, A, B, C, shortcut)                             \
  OPERATION(code) {                                                                               \
    if (wide_mode && w->modes_differ) return run_in_wide_mode(w, op);                             \
    const u32 k = op->k, mode = w->file[MODE];                                                    \
    const size_t stride = w->lanes;                                                               \
    const size_t end = stride * (op->in_all_lanes ?: 1);                                          \
    _Pragma("nounroll") for (size_t first = 0; first < end; first += 32) {                        \
      const u32 *a = OPERAND(A, op->a), *b = OPERAND(B, op->b), *c = OPERAND(C, op->c);           \
      u32 *d = OPERAND(D, op->d), active = w->file[EXEC + first / 32], low[32], high[32];         \
      if (!active && !op->in_all_lanes) {                                                         \
        if (IS_MASK_##D) *d = 0;                                                                  \
        continue;                                                                                 \
      }                                                                                           \
      const u32 vcc = w->file[VCC + first / 32];                                                  \
      shortcut COMPUTE_32(compute, D, A, B, C)                                                    \
      u32 lanes = op->d < VECTOR_REGISTERS ? ~0u : active;                                        \
      if (IS_MASK_##D) *d = mask_of(low) & active;                                                \
      else write_lanes(d, low, lanes);                                                            \
      if (IS_WIDE(D)) write_lanes(d + stride, high, lanes);                                       \
    }                                                                                             \
    return op + 1;                                                                                \
  }
