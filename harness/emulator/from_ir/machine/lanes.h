// Operations that look across the lanes of a wave.

static void pass_on_stale(Wave *w, const u32 *op) {
  Register *d = R(2), *value = R(3), *source = R(4), *fallback = R(5);
  LANES_IN(l, w->exec) {
    u32 from = source->u[l];
    int active = from < WAVE && w->on[from];
    if (active && value->stale >> from & 1) {
      d->stale |= 1ull << l;
      w->inactive_read[l] = w->inactive_read[from];
    } else if (!active && op[0]) {
      d->stale |= 1ull << l;
      w->inactive_read[l].site = op[1];
      w->inactive_read[l].lane = from;
    } else if (!active) {
      d->stale |= fallback->stale & 1ull << l;
    }
  }
}

// whether an inactive source is stale, site; result, value, source lane, fallback
#define DEFINE_GATHER(name, T)                                                                   \
  INLINE void each_##name(Register *restrict d, Register *value, u32 *source, Register *other,   \
                          u64 exec) {                                                            \
    LANES(l) d->T[l] = value->T[source[l] % WAVE];                                               \
    LANES(l) {                                                                                   \
      typeof(d->T[0]) found = d->T[l], fallback = other->T[l];                                   \
      d->T[l] = (source[l] < WAVE) & (exec >> source[l] % WAVE) ? found : fallback;              \
    }                                                                                            \
  }                                                                                              \
  OPERATION(name) {                                                                              \
    each_##name(R(2), R(3), R(4)->u, R(5), w->exec);                                             \
    R(2)->stale = R(4)->stale;                                                                   \
    if ((w->exec ^ ALL_LANES) | R(3)->stale | R(5)->stale) pass_on_stale(w, op);                 \
    return op + 6;                                                                               \
  }
DEFINE_GATHER(gather32, u)
DEFINE_GATHER(gather64, U)

// result, value, destination lane. Of several writers to one lane, the highest wins.
OPERATION(scatter) {
  Register *d = R(0), *value = R(1), *to = R(2);
  memset(d, 0, sizeof *d);
  LANES_IN(l, w->exec) {
    u32 lane = to->u[l] % WAVE;
    d->u[lane] = value->u[l];
    d->stale = (d->stale & ~(1ull << lane)) | ((value->stale | to->stale) >> l & 1) << lane;
    if (d->stale >> lane & 1) w->inactive_read[lane] = w->inactive_read[l];
  }
  return op + 3;
}

static u64 spread_stale(Wave *w, u64 stale) {
  if (!stale) return 0;
  LANES(l) w->inactive_read[l] = w->inactive_read[__builtin_ctzll(stale)];
  return ALL_LANES;
}

// result, condition
OPERATION(ballot) {
  Register *d = R(0);
  u64 lanes = lanes_where(R(1)) & w->exec;
  LANES(l) d->U[l] = lanes;
  d->stale = spread_stale(w, R(1)->stale & w->exec);
  return op + 2;
}

INLINE void fill_register(Register *d, u32 value) {
  LANES(l) d->u[l] = value;
  d->stale = 0;
}

// result
OPERATION(first_lane) { return fill_register(R(0), __builtin_ctzll(w->exec)), op + 1; }
// dimension; result
OPERATION(group_id) { return fill_register(R(1), w->machine->group[op[0]]), op + 2; }
// result. Time passes only when someone looks, so that a timed wait ends and runs repeat exactly.
OPERATION(clock) {
  w->machine->clock += 1000;
  LANES(l) R(0)->U[l] = w->machine->clock;
  R(0)->stale = 0;
  return op + 1;
}

// size, groups, elements, accumulators, table of rows, site; results, accumulators, A, B
// semantics/matrix.py explains the layout. Four accumulators at a time hide the adder's latency.
#define DEFINE_MULTIPLY(name, T, size)                                                           \
  static void name##size(Wave *w, const u32 *op) {                                               \
    typedef typeof(R(0)->T[0]) Number;                                                           \
    typedef Number Row __attribute__((ext_vector_type(size), aligned(4)));                       \
    u32 groups = op[1], elements = op[2], count = op[3];                                         \
    u32 results = 6, sums = results + count, left = sums + count, right = left + elements;       \
    const u32 *rows = program + op[4];                                                           \
    for (u32 first = 0; first < WAVE; first += size)                                             \
      for (u32 n = 0; n < count; n += 4, rows += 4) {                                            \
        Row total[4];                                                                            \
        for (u32 v = 0; v < 4; v++) total[v] = *(Row *)(R(sums + n + v)->T + first);             \
        for (u32 g = 0; g < groups; g++)                                                         \
          for (u32 k = 0; k < elements; k++) {                                                   \
            Number *a = R(left + k)->T + g * size;                                               \
            Row b = *(Row *)(R(right + k)->T + (groups > 1 ? g * size : first));                 \
            for (u32 v = 0; v < 4; v++) total[v] += a[rows[v]] * b;                              \
          }                                                                                      \
        for (u32 v = 0; v < 4; v++) *(Row *)(R(results + n + v)->T + first) = total[v];          \
      }                                                                                          \
  }

static const u32 *run_matrix(Wave *w, const u32 *op, void multiply(Wave *, const u32 *)) {
  if (w->exec != ALL_LANES)
    stop(w, GFX_INACTIVE_LANE, __builtin_ctzll(~w->exec), op[5],
         "is inactive at a matrix instruction, which reads every lane");
  multiply(w, op);
  u32 count = op[3], end = 6 + 2 * count + 2 * op[2];
  u64 stale = 0;
  for (u32 word = 6 + count; word < end; word++) stale |= R(word)->stale;
  stale = spread_stale(w, stale);
  for (u32 n = 0; n < count; n++) R(6 + n)->stale = stale;
  return op + end;
}

#define DEFINE_MATRIX(name, T)                                                                   \
  DEFINE_MULTIPLY(name, T, 4) DEFINE_MULTIPLY(name, T, 16) DEFINE_MULTIPLY(name, T, 32)          \
  OPERATION(name) {                                                                              \
    return run_matrix(w, op, op[0] == 32 ? name##32 : op[0] == 16 ? name##16 : name##4);         \
  }
DEFINE_MATRIX(matrix_float, f)
DEFINE_MATRIX(matrix_double, F)
DEFINE_MATRIX(matrix_int, u)
