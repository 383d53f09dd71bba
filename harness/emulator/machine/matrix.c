// Matrix products. semantics/matrix.py explains the layout, and has converted every element.
#include "machine.h"

enum { MOST_DOUBLES = 16 };

typedef struct {
  u32 lanes, size, groups, elements, count, row_step, step_after_four;
  const u32 *first_rows, *positions;
} Shape;

// The shape of the next product. d: size and groups, a byte each. a: first rows. b: positions, if
// c says that A is sparse. k: elements, count and the two steps, a byte each
OPERATION(matrix_shape) { return (w->matrix_shape = op) + 1; }

INLINE Shape shape_of(const Wave *w) {
  const Op *op = w->matrix_shape;
  return (Shape){w->lanes,         op->d & 255,       op->d >> 8,  op->k & 255,
                 op->k >> 8 & 255, op->k >> 16 & 255, op->k >> 24, w->file + op->a,
                 op->c ? w->file + op->b : NULL};
}

// Works on four rows of `width` columns at a time. Their sums stay in the host's registers, and
// hide the latency of its adder.
#define DEFINE_MULTIPLY(name, Number, width, is_sparse)                                          \
  static void name(Shape s, Number *d, const Number *a, const Number *b, const Number *c) {      \
    _Pragma("clang fp contract(fast)")                                                           \
    typedef Number Row __attribute__((ext_vector_type(width), aligned(4)));                      \
    const size_t lanes = s.lanes, step = s.row_step, end = s.elements * lanes;                   \
    for (size_t first = 0; first < lanes; first += width)                                        \
      for (size_t n = 0; n < s.count; n += 4) {                                                  \
        size_t row = s.first_rows[first] + n / 4 * s.step_after_four;                            \
        size_t column = first & (s.size - 1);                                                    \
        Row sums[4];                                                                             \
        for (size_t v = 0; v < 4; v++) sums[v] = *(const Row *)(c + (n + v) * lanes + first);    \
        for (size_t group = 0; group < s.groups * s.size; group += s.size) {                     \
          const Number *left = a + group + row;                                                  \
          const Number *right = b + (s.groups > 1 ? group + column : first);                     \
          for (size_t e = 0; e < end; e += lanes)                                                \
            for (size_t v = 0; v < 4; v++) {                                                     \
              const Number *factors =                                                            \
                  is_sparse ? b + s.positions[group + row + e + v * step] + column : right + e;  \
              sums[v] += left[e + v * step] * *(const Row *)factors;                             \
            }                                                                                    \
        }                                                                                        \
        for (size_t v = 0; v < 4; v++) *(Row *)(d + (n + v) * lanes + first) = sums[v];          \
      }                                                                                          \
  }

#define DEFINE_PRODUCTS(name, Number)                                                            \
  DEFINE_MULTIPLY(name##_narrow, Number, 4, false)                                               \
  DEFINE_MULTIPLY(name##_dense, Number, 16, false)                                               \
  DEFINE_MULTIPLY(name##_sparse, Number, 16, true)                                               \
  static void name(Wave *w, const Op *op) {                                                      \
    Shape s = shape_of(w);                                                                       \
    Number *file = (Number *)w->file;                                                            \
    (s.positions ? name##_sparse : s.size == 4 ? name##_narrow : name##_dense)(                  \
        s, file + op->d, file + op->a, file + op->b, file + op->c);                              \
  }
DEFINE_PRODUCTS(floats, float)
DEFINE_PRODUCTS(integers, u32)
DEFINE_MULTIPLY(doubles, double, 8, false)

// Each of these computes d = a × b + c in every lane, active or not.
OPERATION(multiply_integer) { return integers(w, op), op + 1; }

OPERATION(multiply_float) {
  if (w->modes_differ) use_exact_floats();  // the matrix unit does not flush subnormals
  floats(w, op);
  if (w->modes_differ) use_float_mode(w);
  return op + 1;
}

static void join_doubles(u64 *to, const u32 *from, u32 count) {
  for (u32 n = 0; n < count; n++, to += MOST_LANES, from += 2 * MOST_LANES)
    for (u32 l = 0; l < MOST_LANES; l++) to[l] = (u64)from[l + MOST_LANES] << 32 | from[l];
}

// Only waves of 64 have these.
OPERATION(multiply_double) {
  _Alignas(64) u64 a[MOST_LANES], b[MOST_LANES], sums[MOST_DOUBLES * MOST_LANES];
  Shape s = shape_of(w);
  if (s.elements != 1 || s.count > MOST_DOUBLES || s.lanes != MOST_LANES)
    give_up(w->group->run, NOT_MODELLED, "%s", text_of(w->group->run, op));
  join_doubles(a, w->file + op->a, 1);
  join_doubles(b, w->file + op->b, 1);
  join_doubles(sums, w->file + op->c, s.count);
  use_exact_floats();
  doubles(s, (double *)sums, (double *)a, (double *)b, (double *)sums);
  use_float_mode(w);
  for (u32 n = 0; n < s.count; n++) {
    u32 *to = w->file + op->d + 2 * n * MOST_LANES;
    for (u32 l = 0; l < MOST_LANES; l++)
      to[l] = sums[n * MOST_LANES + l], to[l + MOST_LANES] = sums[n * MOST_LANES + l] >> 32;
  }
  return op + 1;
}
