// Finds the bytes that two waves of a workgroup touch between two barriers, where one changes them.
// Each is only a suspect. trials.c finds out whether it can change a result.
#include "machine.h"

enum { GRANULE = 16 };
// A byte's owner is 1 more than the wave that changed it, or 0.
enum { ATOMICALLY = 0x80, SEVERAL_WAVES = 0x7f };

typedef u8 Owners __attribute__((ext_vector_type(GRANULE)));
typedef struct {
  u64 granule, generation;
  Owners owners;
} Slot;

// A hash table. Its slots of earlier generations are free.
static struct {
  Slot *slots;
  u64 capacity, generation;
} table;

Access *log_access(Wave *w, const Op *op, u64 base, const u32 *offsets, u64 lanes, u32 size) {
  Group *group = w->group;
  if (!group->is_watched || !lanes) return NULL;
  if (group->access_count == group->access_capacity) {
    group->access_capacity = 2 * group->access_capacity + 64;
    group->accesses =
        allocated(group->run, realloc(group->accesses, group->access_capacity * sizeof(Access)));
  }
  Access *access = group->accesses + group->access_count++;
  access->op = op, access->base = base, access->lanes = lanes, access->changed = 0;
  access->wave = w->index, access->size = size, access->writes = access->is_atomic = false;
  access->end = 0;
  EACH_32_LANES(first)
    if ((u32)(lanes >> first))
      memcpy(access->offsets + first, offsets + first, 32 * sizeof *offsets);
  return access;
}

// Makes room, at the price of missing a race between an earlier access and a later one.
void flush_access_log(Group *group) {
  find_races(group);
  group->run->may_have_missed_races = true;
}

static void measure(Access *access) {
  if (access->end) return;
  u32 low = UINT32_MAX, high = 0;
  LANES_IN(l, access->lanes) {
    low = __builtin_elementwise_min(low, access->offsets[l]);
    high = __builtin_elementwise_max(high, access->offsets[l]);
  }
  access->first = access->base + low, access->end = access->base + high + access->size;
}

// A write, and of those that start no later, the furthest end and the furthest by another wave.
typedef struct {
  u64 first, end, end_of_others;
  u32 wave;
} Reach;

static int by_first(const void *a, const void *b) {
  u64 left = ((const Reach *)a)->first, right = ((const Reach *)b)->first;
  return (left > right) - (left < right);
}

static void accumulate(Reach *reaches, u32 count) {
  qsort(reaches, count, sizeof *reaches, by_first);
  for (Reach *own = reaches + 1; own < reaches + count; own++) {
    Reach longer = own[-1].end > own->end ? own[-1] : *own;
    Reach shorter = own[-1].end > own->end ? *own : own[-1];
    u64 others = shorter.wave != longer.wave ? shorter.end : shorter.end_of_others;
    *own = (Reach){own->first, longer.end,
                   others > longer.end_of_others ? others : longer.end_of_others, longer.wave};
  }
}

// Whether the range of an access overlaps that of another wave's write. Most do not.
static bool is_near_a_write(const Access *access, const Reach *reaches, u32 count) {
  u32 low = 0, high = count;
  while (low < high) {
    u32 middle = (low + high) / 2;
    if (reaches[middle].first < access->end) low = middle + 1;
    else high = middle;
  }
  const Reach *reach = reaches + low - 1;
  return low && (reach->wave != access->wave ? reach->end : reach->end_of_others) > access->first;
}

static void clear_table(Run *run, u64 granules) {
  table.generation++;
  if (2 * granules < table.capacity) return;
  free(table.slots);
  u64 capacity = 4ull << (64 - __builtin_clzll(granules));
  table.capacity = 0, table.slots = NULL;
  table.slots = zeroed(run, capacity * sizeof(Slot));
  table.capacity = capacity;
}

// Neighbouring granules get neighbouring slots, which keeps the table in the CPU's cache.
INLINE Slot *slot_of(u64 granule) {
  u64 n = granule + ((granule >> 4) * 0x9e3779b97f4a7c15 >> 32 << 4);
  for (;; n += 17) {
    Slot *slot = table.slots + (n & (table.capacity - 1));
    if (slot->generation != table.generation || slot->granule == granule) return slot;
  }
}

static void suspect_race(Group *group, const Access *access, u32 lane, u64 address) {
  Wave *w = group->waves[access->wave];
  bool is_in_lds = address - (u64)group->lds < group->run->lds_bytes;
  for (const Access *other = group->accesses; other < group->accesses + group->access_count;
       other++)
    if (other->wave != access->wave && !(other->is_atomic && access->is_atomic))
      LANES_IN(l, other->changed) {
        if (address - other->base - other->offsets[l] >= other->size) continue;
        Suspect suspect = {RACE, *access->op, *other->op, lane, .other_wave = other->wave,
                           .offset = address - (u64)group->lds, is_in_lds, access->writes};
        return add_suspect(w, access->op, suspect);
      }
}

// Compares some lanes of an access with the table, and if they changed memory, enters them.
INLINE void compare(Group *group, const Access *access, u64 lanes, bool enters) {
  const Owners numbers = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const u8 own = access->wave + 1, atomically = access->is_atomic ? ATOMICALLY : 0;
  bool is_wanted = wants_suspect(group->run, RACE, access->op);
  LANES_IN(l, lanes) {
    u64 start = access->base + access->offsets[l];
    for (u64 granule = start / GRANULE; granule * GRANULE < start + access->size; granule++) {
      Slot *slot = slot_of(granule);
      Owners touched =
          (Owners)((Owners)(numbers + (u8)(granule * GRANULE - start)) < (Owners)access->size);
      if (slot->generation != table.generation) {
        if (enters) *slot = (Slot){granule, table.generation, touched & (u8)(own | atomically)};
        continue;
      }
      Owners wave = slot->owners & (u8)~ATOMICALLY;
      Owners others = touched & (Owners)(wave != 0) & (Owners)(wave != own);
      Owners clashing = others & (Owners)((slot->owners & atomically) == 0);
      u32 bytes = _mm_movemask_epi8((__m128i)clashing);
      if (bytes && is_wanted)
        suspect_race(group, access, l, granule * GRANULE + __builtin_ctz(bytes)), is_wanted = false;
      // A byte that a plain store has changed stays marked so, whatever atomics also change it.
      Owners still_atomic = (slot->owners | (Owners)(wave == 0)) & atomically;
      Owners entered = (others & (u8)SEVERAL_WAVES) | own | still_atomic;
      if (enters) slot->owners = (slot->owners & ~touched) | (entered & touched);
    }
  }
}

static void compare_bytes(Group *group, u64 first, u64 end, u32 writes) {
  Access *all = group->accesses, *last = all + group->access_count - 1;
  clear_table(group->run, 2ull * MOST_LANES * writes);
  // A write that changes nothing matters only if another wave changes the byte later.
  for (Access *one = last; one >= all; one--)
    if (one->writes && one->first < end && one->end > first) {
      compare(group, one, one->changed, true);
      if (one->is_near && !one->is_atomic) compare(group, one, one->lanes & ~one->changed, false);
    }
  // Or if another wave has just put that value there, and read what was there before.
  u64 read_first = UINT64_MAX, read_end = 0;
  for (Access *one = all; one <= last; one++) {
    bool reads = !one->writes || one->is_atomic;
    if (one->is_near && (reads || (one->first < read_end && one->end > read_first)))
      compare(group, one, one->lanes & ~one->changed, false);
    if (reads && one->first < end && one->end > first) {
      read_first = __builtin_elementwise_min(read_first, one->first);
      read_end = __builtin_elementwise_max(read_end, one->end);
    }
  }
}

void find_races(Group *group) {
  Access *all = group->accesses, *end = all + group->access_count;
  u32 writes = 0;
  for (Access *one = all; one < end; one++) writes += one->changed != 0;
  for (Access *one = all; group->run->guesses && one < end; one++)
    one->is_atomic |= is_guess(group->run, one->op);
  if (writes && wants_suspect(group->run, RACE, NULL)) {
    Reach *reaches = allocated(group->run, malloc(writes * sizeof *reaches)), *next = reaches;
    for (Access *one = all; one < end; one++) {
      measure(one);
      if (one->changed) *next++ = (Reach){one->first, one->end, 0, one->wave};
    }
    accumulate(reaches, writes);
    u64 near_first = UINT64_MAX, near_end = 0;
    for (Access *one = all; one < end; one++)
      if ((one->is_near = is_near_a_write(one, reaches, writes))) {
        if (is_guess(group->run, one->op)) note_contested(group->run, one->op);
        near_first = __builtin_elementwise_min(near_first, one->first);
        near_end = __builtin_elementwise_max(near_end, one->end);
      }
    free(reaches);
    if (near_end) compare_bytes(group, near_first, near_end, writes);
  }
  group->access_count = 0;
}
