// Operations that move values between lanes, or between registers that are chosen at run time.
#include "machine.h"

void write_some_lanes(u32 *to, u32 lanes, Eight a, Eight b, Eight c, Eight d) {
  const Eight parts[] = {a, b, c, d};
  for (u32 l = 0; l < 32; l += 8) {
    // Without `volatile` this becomes a masked store, which is very slow on AMD's CPUs.
    Eight old = *(volatile Eight *)(to + l), bits = (Eight){1, 2, 4, 8, 16, 32, 64, 128} << l;
    Eight chosen = (Eight)((lanes & bits) == bits);
    *(Eight *)(to + l) = (parts[l / 8] & chosen) | (old & ~chosen);
  }
}

static void write_vector(Wave *w, u32 word, const u32 *values) {
  EACH_32_LANES(first)
    write_lanes(w->file + word + first, values + first, lanes_to_write(w, word, first));
}

// d: a vector. a: a scalar
OPERATION(broadcast) {
  _Alignas(64) u32 values[32];
  for (u32 l = 0, value = w->file[op->a]; l < 32; l++) values[l] = value;
  EACH_32_IN_USE(first)
    write_lanes(w->file + op->d + first, values, lanes_to_write(w, op->d, first));
  return op + 1;
}

// d: one of the registers for constants. k: the value for all its lanes
OPERATION(constant) {
  u32 *to = w->file + op->d, value = op->k;
  EACH_32_LANES(first) for (u32 l = 0; l < 32; l++) (to + first)[l] = value;
  return op + 1;
}

// d: the first of k vector registers. All ones is a NaN in every float that has one.
OPERATION(poison) {
  memset(w->file + op->d, 0xff, op->k * w->lanes * sizeof(u32));
  return op + 1;
}

// d: a scalar. a: a vector. b: the lane, active or not
OPERATION(read_lane) {
  w->file[op->d] = w->file[op->a + (w->file[op->b] & (w->lanes - 1))];
  return op + 1;
}

// d: a vector. a: a scalar. b: the lane, active or not
OPERATION(write_lane) {
  w->file[op->d + (w->file[op->b] & (w->lanes - 1))] = w->file[op->a];
  return op + 1;
}

enum { READS_ANY_LANE = 1, NEEDS_ACTIVE_LANE = 2 };

// The GPU gives 0 for a shuffle from an inactive lane, and HIP leaves the value undefined.
static void note_inactive_sources(Wave *w, const Op *op, u64 lanes, u32 *results) {
  const Run *run = w->group->run;
  u32 lane = __builtin_ctzll(lanes);
  add_suspect(w, op, (Suspect){INACTIVE_LANE, *op, .lane = lane, .offset = w->file[op->b + lane]});
  if (run->trial == INACTIVE_LANES_GARBLED && (!run->only || run->only->op.at == op->at))
    LANES_IN(l, lanes) results[l] = GARBLED;
}

// d: gets the value a in the lane that b names, or 0. c: gets the mask of the lanes that found
// their source. k: what an inactive source means, from the flags above
OPERATION(gather) {
  const u32 *values = w->file + op->a, *sources = w->file + op->b, last = w->lanes - 1;
  const u32 any = op->k & READS_ANY_LANE ? ~0u : 0;
  const u32 low = w->file[EXEC] | any, high = w->file[EXEC + 1] | any;
  u64 missing = active_lanes(w);
  _Alignas(64) u32 results[MOST_LANES];
  EACH_32_LANES(first) {
    u32 found = 0;
    for (size_t l = first; l < first + 32ull; l++) results[l] = values[sources[l] & last];
    for (u32 l = 0; l < 32; l++) {
      u32 source = (sources + first)[l];
      u32 exists = (source <= last) & (source < 32 ? low : high) >> (source & 31);
      (results + first)[l] &= -exists;
      found |= exists << l;
    }
    w->file[op->c + first / 32] = found, missing &= ~((u64)found << first);
  }
  if (missing && op->k & NEEDS_ACTIVE_LANE) note_inactive_sources(w, op, missing, results);
  write_vector(w, op->d, results);
  return op + 1;
}

// d: gets the value a of the highest active lane whose b names this lane, or 0
OPERATION(scatter) {
  _Alignas(64) u32 results[MOST_LANES] = {0};
  LANES_IN(l, active_lanes(w)) results[w->file[op->b + l] % MOST_LANES] = w->file[op->a + l];
  write_vector(w, op->d, results);
  return op + 1;
}

// d: a temporary, which gets the word that lies b words after the start of the registers a
OPERATION(look_up) {
  u32 *results = w->file + op->d;
  const u32 *values = w->file + op->a, *places = w->file + op->b;
  EACH_32_LANES(first) for (size_t l = first; l < first + 32; l++) results[l] = values[places[l]];
  return op + 1;
}

// The register that lies as many after `word` as the scalar b says. Registers are c words apart.
// Compilers index past an array when they will throw the value away, so that is no fault.
static bool find_indexed(Wave *w, const Op *op, u32 *word) {
  u64 found = *word + (u64)w->file[op->b] * op->c;
  *word = found;
  return found < (op->c == 1 ? VCC : FILE_WORDS);
}

// d: a temporary. a: the first register. b, c: as above
OPERATION(read_indexed) {
  u32 word = op->a;
  memcpy(w->file + op->d, w->file + (find_indexed(w, op, &word) ? word : op->a), op->c * 4);
  return op + 1;
}

// d: the first register. a: the value. b, c: as above
OPERATION(write_indexed) {
  u32 word = op->d, values[MOST_LANES];
  memcpy(values, w->file + op->a, op->c * sizeof(u32));
  if (!find_indexed(w, op, &word)) return op + 1;
  if (op->c == 1) w->file[word] = values[0];
  else write_vector(w, word, values);
  return op + 1;
}
