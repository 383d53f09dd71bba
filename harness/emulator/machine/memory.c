// Loads, stores and atomics, at the places that the latest `locate` found.
#include "machine.h"

typedef u32 Four __attribute__((ext_vector_type(4), aligned(1)));

// Memory holds each lane's words together, and registers hold each word's lanes together.
// This turns one order into the other, for four words of four lanes in each half of the rows.
INLINE void transpose(Eight rows[4]) {
  Eight a = __builtin_shufflevector(rows[0], rows[1], 0, 8, 1, 9, 4, 12, 5, 13);
  Eight b = __builtin_shufflevector(rows[0], rows[1], 2, 10, 3, 11, 6, 14, 7, 15);
  Eight c = __builtin_shufflevector(rows[2], rows[3], 0, 8, 1, 9, 4, 12, 5, 13);
  Eight d = __builtin_shufflevector(rows[2], rows[3], 2, 10, 3, 11, 6, 14, 7, 15);
  rows[0] = __builtin_shufflevector(a, c, 0, 1, 8, 9, 4, 5, 12, 13);
  rows[1] = __builtin_shufflevector(a, c, 2, 3, 10, 11, 6, 7, 14, 15);
  rows[2] = __builtin_shufflevector(b, d, 0, 1, 8, 9, 4, 5, 12, 13);
  rows[3] = __builtin_shufflevector(b, d, 2, 3, 10, 11, 6, 7, 14, 15);
}

INLINE Four read_bytes(const u8 *place, u32 size) {
  Four value = 0;
  memcpy(&value, place, size);
  return value;
}

// These two move 32 lanes. `size` is a constant wherever they are inlined.
INLINE void load_sized(u32 *restrict to, u8 *const *places, size_t stride, u32 size) {
  if (size <= 4) {
    for (size_t l = 0; l < 32; l += 8)
      for (size_t n = l; n < l + 8; n++) to[n] = read_bytes(places[n], size).x;
    return;
  }
  for (size_t l = 0; l < 32; l += 8) {
    Eight rows[4];
    for (size_t n = 0; n < 4; n++)
      rows[n] =
          __builtin_shufflevector(read_bytes(places[l + n], size),
                                  read_bytes(places[l + n + 4], size), 0, 1, 2, 3, 4, 5, 6, 7);
    transpose(rows);
    for (size_t n = 0; n < size / 4; n++) *(Eight *)(to + n * stride + l) = rows[n];
  }
}

INLINE void store_sized(const u32 *restrict from, u8 *const *places, size_t stride, u32 size) {
  for (size_t l = 0; l < 32; l += 8) {
    if (size <= 4) {
      for (size_t n = l; n < l + 8; n++) memcpy(places[n], from + n, size);
      continue;
    }
    Eight rows[4] = {0};
    for (size_t n = 0; n < size / 4; n++) rows[n] = *(const Eight *)(from + n * stride + l);
    transpose(rows);
#pragma unroll
    for (size_t n = 0; n < 8; n++) {
      Four value = n < 4 ? rows[n].lo : rows[n - 4].hi;
      memcpy(places[l + n], &value, size);
    }
  }
}

#define WITH_CONSTANT_SIZE(function, ...)        \
  switch (op->k) {                               \
    case 1: function(__VA_ARGS__, 1); break;     \
    case 2: function(__VA_ARGS__, 2); break;     \
    case 4: function(__VA_ARGS__, 4); break;     \
    case 8: function(__VA_ARGS__, 8); break;     \
    case 12: function(__VA_ARGS__, 12); break;   \
    default: function(__VA_ARGS__, 16); break;   \
  }

// d: gets k bytes in each lane, and zeros after them
OPERATION(load) {
  const size_t lanes = w->lanes;
  EACH_32_IN_USE(first) {
    _Alignas(64) u32 loaded[4 * MOST_LANES];
    u32 written = lanes_to_write(w, op->d, first), *target = w->file + op->d + first;
    u32 *to = written == ~0u ? target : loaded;
    WITH_CONSTANT_SIZE(load_sized, to, w->places + first, lanes)
    LANES_IN(l, (u32)(w->partial >> first))
      for (u32 n = 0; n < w->valid_bytes[first + l] / 4; n++)
        memcpy(to + n * lanes + l, w->partial_places[first + l] + 4 * n, 4);
    LANES_IN(l, (u32)(w->overhanging >> first)) to[l] = filled(w, first + l, to[l]);
    for (u32 n = 0; to == loaded && n < (op->k + 3) / 4; n++)
      write_lanes(target + n * lanes, loaded + n * lanes, written);
  }
  return op + 1;
}

// Tells the log of accesses which lanes of the latest store changed memory.
static void note_changes(Wave *w, u64 changed) {
  Group *group = w->group;
  for (u32 n = w->first_access; n < group->access_count; n++) group->accesses[n].changed &= changed;
}

INLINE u64 lanes_that_would_change(Wave *w, const Op *op) {
  u32 bits = op->k < 4 ? (1u << 8 * op->k) - 1 : ~0u;
  u64 changed = w->partial;
  EACH_32_IN_USE(first) {
    _Alignas(64) u32 old[4 * 32], differences[32] = {0};
    WITH_CONSTANT_SIZE(load_sized, old, w->places + first, 32)
    for (u32 n = 0; n < (op->k + 3) / 4; n++)
      for (u32 l = 0; l < 32; l++)
        differences[l] |= ((old + 32 * n)[l] ^ (w->file + op->a + n * w->lanes + first)[l]) & bits;
    changed |= (u64)mask_of(differences) << first;
  }
  return changed;
}

// a: holds k bytes in each lane. Where two lanes have one address, the higher wins.
OPERATION(store) {
  const u32 *from = w->file + op->a;
  if (w->first_access < w->group->access_count)
    note_changes(w, lanes_that_would_change(w, op));
  EACH_32_IN_USE(first) WITH_CONSTANT_SIZE(store_sized, from + first, w->places + first, w->lanes)
  LANES_IN(l, w->partial)
    for (u32 n = 0; n < w->valid_bytes[l] / 4; n++)
      memcpy(w->partial_places[l] + 4 * n, from + n * w->lanes + l, 4);
  return op + 1;
}

// After an atomic in global memory, another workgroup may get a turn: at once if this one has
// only one wave, and else when the wave reaches a barrier.
static const Op *give_way(Wave *w, const Op *op) {
  w->group->made_atomic = true;
  w->resume = op + 1;
  return w->group->wave_count == 1 ? NULL : op + 1;
}

enum { ATOMIC_RESULT = ATOMIC_OPERANDS };

INLINE u32 bytes_of_atomic(const Wave *w, const Op *op, u32 lane) {
  return w->overhanging >> lane & 1 ? w->valid_bytes[lane] : op->c * sizeof(u32);
}

// Computes one lane of an atomic into ATOMIC_RESULT, and returns whether memory has another value.
INLINE bool compute_atomic(Wave *w, const Op *op, u32 lane) {
  enum { OLD = ATOMIC_RESULT, FIRST = OLD + 2, SECOND = OLD + 4 };
  const Op update = {.code = op->k, .d = OLD, .a = OLD, .b = FIRST, .c = SECOND};
  bool takes_part = w->taking_part >> lane & 1, overhangs = w->overhanging >> lane & 1;
  set_wide_scalar(w, OLD, 0);
  if (takes_part) memcpy(w->file + OLD, w->places[lane], op->c * sizeof(u32));
  if (overhangs) w->file[OLD] = filled(w, lane, w->file[OLD]);
  for (u32 n = 0, word = lane; n < op->c; n++, word += w->lanes) {
    w->file[op->d + word] = w->file[OLD + n];
    w->file[FIRST + n] = w->file[op->a + word], w->file[SECOND + n] = w->file[op->b + word];
  }
  handlers[update.code](w, &update);
  if (overhangs) check_filler(w, op, lane, w->file[OLD]);
  return takes_part && memcmp(w->places[lane], w->file + OLD, bytes_of_atomic(w, op, lane));
}

bool would_change_memory(Wave *w, const Op *atomic) {
  LANES_IN(l, active_lanes(w))
    if (compute_atomic(w, atomic, l)) return true;
  return false;
}

// d: a temporary, which gets the old values. a, b: operands of c words each. k: the scalar
// operation that gives the new value from the old one and those
OPERATION(atomic) {
  Group *group = w->group;
  bool changed = false;
  LANES_IN(l, active_lanes(w))
    if (compute_atomic(w, op, l)) {
      memcpy(w->places[l], w->file + ATOMIC_RESULT, bytes_of_atomic(w, op, l));
      changed = true;
    }
  // All its lanes count as changing memory, since in another order they might.
  for (u32 n = w->first_access; n < group->access_count; n++) group->accesses[n].is_atomic = true;
  note_atomic(group);
  bool compares = op->a != op->b;
  if (compares && group->is_watched) note_guess(w);
  if (changed) group->repeated_reads = 0;  // so it is not just waiting
  return is_global_access(w) ? give_way(w, op) : op + 1;
}

// The scalar unit ignores the low bits of an address, up to the size of a word.
INLINE u64 scalar_address(const Wave *w, const Op *op) {
  return wide_scalar(w, op->a) & -(u64)(op->k < 4 ? op->k : 4);
}

// d: scalars, which get k bytes and zeros after them. a: the address. c: flags of the access
OPERATION(scalar_load) {
  u32 size = op->k, lane = __builtin_ctzg(active_lanes(w), 0);
  // Compilers load a whole word for a byte, and four words for three, where alignment keeps the
  // rest in the same page. So only the first byte of that last part need exist.
  u32 needed = size < 4 ? size : size == 16 ? 9 : size - 3;
  const u8 *place = global_place(w, op, lane, scalar_address(w, op), needed | op->c);
  w->file[op->d] = 0;
  memcpy(w->file + op->d, place, size);
  if (size == 4 && bytes_needed(w, op, lane, (u64)place, false) < size)
    w->file[op->d] = filled(w, lane, w->file[op->d]);
  return op + 1;
}

// a: the address. b: scalars that hold k bytes. c: flags of the access
OPERATION(scalar_store) {
  w->first_access = w->group->access_count;
  u8 *place = global_place(w, op, 0, scalar_address(w, op), op->k | WRITES | op->c);
  note_changes(w, memcmp(place, w->file + op->b, op->k) != 0);
  memcpy(place, w->file + op->b, op->k);
  return op->c & IS_COHERENT ? give_way(w, op) : op + 1;
}
