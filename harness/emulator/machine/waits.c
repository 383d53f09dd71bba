// Loads that are still under way, by the counters that a wave waits on.
//
// A load takes effect at once, and its registers count as pending until a wait covers it. To use
// one before that is suspect. In a trial, they hold poison until the wait.
#include "machine.h"

enum { COPY_GRANULE = 16 };  // bytes of LDS that share a count of copies
enum { FIRST_VECTOR = 128 };  // in a RegisterSet, the scalar registers come first

// A copy from memory straight to LDS, or the values that a trial holds back.
typedef struct Transfer {
  u64 lanes;
  u32 size, offsets[MOST_LANES];
  bool is_held_back;
  u32 words[];
} Transfer;

static bool is_vector(const Op *load) { return load->d >= VECTOR_REGISTERS; }

static u32 first_register(const Wave *w, const Op *load) {
  return is_vector(load) ? FIRST_VECTOR + ((load->d - VECTOR_REGISTERS) >> __builtin_ctz(w->lanes))
                         : load->d;
}

static bool is_held_back(const Run *run, const Op *load) {
  if (run->trial != LOADS_LATE) return reorders_waves(run);
  return !run->only || run->only->other.at == load->at;
}

// The bits of each register that a load writes.
static u32 loaded_bits(const Op *load) {
  return load->c == 1 ? 0xffff : load->c == 2 ? ~0xffffu : ~0u;
}

static void finish_load(Wave *w, Pending load) {
  const Op *op = load.op;
  for (u32 n = first_register(w, op), end = n + op->a; n < end; n++)
    if (!--w->loads_into[n]) w->pending.words[n / 64] &= ~(1ull << n % 64);
  u32 lanes = is_vector(op) ? w->lanes : 1, bits = loaded_bits(op);
  for (u32 n = 0; load.transfer && n < op->a * lanes; n++)
    if (load.transfer->lanes >> n % lanes & 1)
      w->file[op->d + n] = (w->file[op->d + n] & ~bits) | (load.transfer->words[n] & bits);
}

static void count_copy(Group *group, const Transfer *copy, int step) {
  group->copies += step;
  LANES_IN(l, copy->lanes) {
    u32 first = copy->offsets[l] / COPY_GRANULE;
    u32 last = (copy->offsets[l] + copy->size - 1) / COPY_GRANULE;
    group->copies_into[first] += step;
    if (last != first) group->copies_into[last] += step;
  }
}

static void finish_copy(Wave *w, Pending copy) {
  Group *group = w->group;
  const Transfer *t = copy.transfer;
  count_copy(group, t, -1);
  LANES_IN(l, t->is_held_back ? t->lanes : 0)
    memcpy(group->lds + t->offsets[l], t->words + 4 * l, t->size);
  // Other waves may read it only after the next barrier.
  Access *access = log_access(w, copy.op, (u64)group->lds, t->offsets, t->lanes, t->size);
  if (access) access->writes = true, access->changed = t->lanes;
}

static void finish_until(Wave *w, u32 counter, u32 left) {
  for (Counter *c = w->counters + counter; c->count > left; c->count--) {
    Pending oldest = c->pending[c->oldest++ % MOST_PENDING];
    (oldest.op->code == OP_ISSUE_COPY ? finish_copy : finish_load)(w, oldest);
    if (oldest.transfer) free(oldest.transfer);
  }
}

// The GPU stalls a wave whose counter is full.
static Pending *add_pending(Wave *w, const Op *op) {
  Counter *c = w->counters + op->b;
  finish_until(w, op->b, op->k - 1);
  Pending *added = c->pending + (c->oldest + c->count++) % MOST_PENDING;
  *added = (Pending){op};
  return added;
}

// b: a counter. k: how many of its loads may still be under way
OPERATION(wait) { return finish_until(w, op->b, op->k), op + 1; }

void finish_all_loads(Wave *w) {
  for (u32 counter = 0; counter < COUNTERS; counter++) finish_until(w, counter, 0);
}

// d: the first of `a` registers that were just loaded. b: the counter. c: 1 or 2 if only the low
// or the high half was. k: the most that the counter holds
OPERATION(issue) {
  if (w->reads_nothing) {
    // rocBLAS clears its sums with such reads. With nothing to add, it never waits for them.
    static const Op no_registers = {OP_ISSUE};
    return add_pending(w, op)->op = &no_registers, w->reads_nothing = false, op + 1;
  }
  Run *run = w->group->run;
  u32 lanes = is_vector(op) ? w->lanes : 1, *loaded = w->file + op->d;
  Transfer *held = NULL;
  if (op->a && is_held_back(run, op)) {
    held = zeroed(run, sizeof *held + op->a * lanes * sizeof *loaded);
    held->lanes = is_vector(op) ? active_lanes(w) : 1;
    memcpy(held->words, loaded, op->a * lanes * sizeof *loaded);
  }
  add_pending(w, op)->transfer = held;
  for (u32 n = 0; held && n < op->a * lanes; n++)
    if (held->lanes >> n % lanes & 1) loaded[n] ^= (loaded[n] ^ run->stale_value) & loaded_bits(op);
  for (u32 n = first_register(w, op), end = n + op->a; n < end; n++)
    w->loads_into[n]++, w->pending.words[n / 64] |= 1ull << n % 64;
  return op + 1;
}

// The latest store, of `a` bytes a lane, was a copy to LDS. b, k: as above
OPERATION(issue_copy) {
  Group *group = w->group;
  Run *run = group->run;
  bool holds_back = is_held_back(run, op);
  Transfer *t = allocated(run, malloc(sizeof *t + holds_back * MOST_LANES * 16));
  *t = (Transfer){.size = op->a, .is_held_back = holds_back};
  LANES_IN(l, active_lanes(w)) {
    if ((u64)(w->places[l] - group->lds) >= run->lds_bytes) continue;  // it was dropped
    t->lanes |= 1ull << l, t->offsets[l] = w->places[l] - group->lds;
    if (holds_back) memcpy(t->words + 4 * l, w->places[l], t->size);
  }
  add_pending(w, op)->transfer = t;
  LANES_IN(l, holds_back ? t->lanes : 0) memset(w->places[l], run->stale_value, t->size);
  if (!group->copies_into)
    group->copies_into = zeroed(run, (run->lds_bytes / COPY_GRANULE + 1) * sizeof(u16));
  count_copy(group, t, 1);
  return op + 1;
}

#define EACH_PENDING(one, w)                                  \
  for (Counter *c = (w)->counters; c < (w)->counters + COUNTERS; c++) \
    for (u32 n_ = 0; n_ < c->count; n_++)                     \
      for (Pending *one = c->pending + (c->oldest + n_) % MOST_PENDING; one; one = NULL)

// Drops what a launch that was cut short leaves.
void forget_loads(Wave *w) {
  EACH_PENDING(one, w) free(one->transfer);
  reset_loads(w);
}

void reset_loads(Wave *w) {
  for (u32 counter = 0; counter < COUNTERS; counter++) w->counters[counter].count = 0;
  w->reads_nothing = false;
  memset(&w->pending, 0, sizeof w->pending);
  memset(w->loads_into, 0, sizeof w->loads_into);
}

static void suspect_copy(Wave *w, const Op *op, u32 lane, u32 offset, u32 size) {
  Group *group = w->group;
  for (u32 index = 0; index < group->wave_count; index++)
    EACH_PENDING(one, group->waves[index])
      LANES_IN(l, one->op->code == OP_ISSUE_COPY ? one->transfer->lanes : 0) {
        u32 start = one->transfer->offsets[l];
        if (offset >= start + one->transfer->size || start >= offset + size) continue;
        return add_suspect(w, op, (Suspect){MISSING_WAIT, *op, *one->op, lane, .other_wave = index,
                                            .offset = offset, .is_in_lds = true});
      }
}

void check_copies(Wave *w, const Op *op, u64 lanes, u32 size) {
  Group *group = w->group;
  const u16 *copies = group->copies_into;
  LANES_IN(l, wants_suspect(group->run, MISSING_WAIT, op) ? lanes : 0) {
    u64 offset = w->places[l] - group->lds;
    if (offset >= group->run->lds_bytes) continue;
    if (copies[offset / COPY_GRANULE] | copies[(offset + size - 1) / COPY_GRANULE] &&
        wants_suspect(group->run, MISSING_WAIT, op))
      suspect_copy(w, op, l, offset, size);
  }
}

// d, a, b, c: k ranges of registers, each a first one in 11 bits and then its length less one
u32 add_uses(RegisterSet *set, const Op *uses) {
  const u16 ranges[] = {uses->d, uses->a, uses->b, uses->c};
  u32 words = 0;
  for (u32 range = 0; range < uses->k; range++)
    for (u32 n = ranges[range] & 2047, last = n + (ranges[range] >> 11); n <= last; n++) {
      set->words[n / 64] |= 1ull << n % 64;
      words = __builtin_elementwise_max(words, n / 64 + 1);
    }
  return words;
}

// Finds which instruction, from the check's own on, uses a pending register.
__attribute__((noinline)) static void suspect_use(Wave *w, const Op *check) {
  Run *run = w->group->run;
  for (Op place = *check;; place.at += place.size) {
    const Entry *entry = translation_of(run, variant_of(w), place.at);
    RegisterSet used = {0};
    place.size = entry->size;
    for (const Op *op = ops_of(entry); op < ops_of(entry) + entry->op_count; op++)
      if (op->code == OP_USES) add_uses(&used, op);
    EACH_PENDING(one, w)
      for (u32 n = first_register(w, one->op), end = n + one->op->a;
           one->op->code == OP_ISSUE && n < end; n++)
        if (used.words[n / 64] >> n % 64 & 1)
          return add_suspect(
              w, check,
              (Suspect){MISSING_WAIT, place, *one->op, __builtin_ctzg(active_lanes(w), 0),
                        .other_wave = w->index, .offset = n});
  }
}

// blocks.c gathers the uses of all instructions up to the next load or wait in one RegisterSet,
// which takes the place of the next few operations. k: how many of its words are in use
OPERATION(uses) {
  const RegisterSet *used = (const RegisterSet *)(op + 1);
  u64 both = 0;
#pragma clang loop vectorize(disable) unroll(disable)
  for (u32 n = 0; n < op->k; n++) both |= used->words[n] & w->pending.words[n];
  if (__builtin_expect(both != 0, 0) && wants_suspect(w->group->run, MISSING_WAIT, op))
    suspect_use(w, op);
  return op + 1 + sizeof *used / sizeof *op;
}
