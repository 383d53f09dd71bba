// What the parts of the machine share: small helpers, and the functions of each file.
#pragma once
#include "state.h"

// An operation returns the next one, or NULL to let another wave run.
typedef const Op *Handler(Wave *w, const Op *op);
extern Handler *const handlers[];
#define OPERATION(name) const Op *run_##name(Wave *w, const Op *op)
#define INLINE static inline __attribute__((always_inline))
#define LANES_IN(l, mask) \
  for (u64 rest = (mask), l; rest && (l = __builtin_ctzll(rest), 1); rest &= rest - 1)
// Loops over lanes go 32 at a time. That count is fixed, so the compiler makes them SIMD.
#define EACH_32_LANES(first) \
  _Pragma("nounroll") for (size_t first = 0, end_ = w->lanes; first < end_; first += 32)
// The same, but it passes over 32 lanes that are all inactive.
#define EACH_32_IN_USE(first) \
  EACH_32_LANES(first) if (w->file[EXEC + first / 32] || op->in_all_lanes)

typedef u32 Eight __attribute__((ext_vector_type(8), aligned(4)));

INLINE u64 wide_scalar(const Wave *w, u32 word) {
  return (u64)w->file[word + 1] << 32 | w->file[word];
}

INLINE void set_wide_scalar(Wave *w, u32 word, u64 value) {
  w->file[word] = value, w->file[word + 1] = value >> 32;
}

// Whether the latest access is to global memory, going by its first lane.
INLINE bool is_global_access(const Wave *w) {
  const Group *group = w->group;
  u64 place = (u64)w->places[__builtin_ctzg(w->taking_part, 0)];
  return w->taking_part && place - (u64)group->lds >= group->run->lds_bytes;
}

INLINE bool has_arrived(const Wave *w) { return w->state == AT_BARRIER || w->state == ENDED; }

INLINE Interval interval_of(const Group *group) {
  return (Interval){group->number, group->barriers};
}

INLINE bool is_same_interval(Interval a, Interval b) {
  return a.group == b.group && a.barriers == b.barriers;
}

INLINE bool reorders_waves(const Run *run) {
  return run->trial == RECORDING || run->trial == REPLAYING;
}

INLINE void note_atomic(Group *group) {
  group->has_atomics = true;
  group->run->leaves_to_chance |= !group->run->is_repeating;
}

INLINE u64 active_lanes(const Wave *w) {
  return w->lanes == 32 ? w->file[EXEC] : wide_scalar(w, EXEC);
}

// The lanes to write, of the 32 from `first` on. A temporary is written in all of them.
INLINE u32 lanes_to_write(const Wave *w, u32 word, u32 first) {
  return word < VECTOR_REGISTERS ? ~0u : w->file[EXEC + first / 32];
}

// In lanes.c. A copy of it in every handler would make the machine slow to build.
void write_some_lanes(u32 *to, u32 lanes, Eight a, Eight b, Eight c, Eight d);

// Writes those of 32 lanes that a mask names.
INLINE void write_lanes(u32 *to, const u32 *from, u32 lanes) {
  const Eight *parts = (const Eight *)from;
  if (__builtin_expect(lanes == ~0u, 1)) memcpy(to, from, 32 * sizeof *to);
  else write_some_lanes(to, lanes, parts[0], parts[1], parts[2], parts[3]);
}

// The mask of those of 32 words that are not zero.
INLINE u32 mask_of(const u32 *words) {
  typedef u32 Words __attribute__((ext_vector_type(32), aligned(4)));
  typedef bool Bits __attribute__((ext_vector_type(32)));
  return __builtin_bit_cast(u32, __builtin_convertvector(*(const Words *)words, Bits));
}

// control.c
void use_float_mode(Wave *w);
void use_exact_floats(void);
const Op *run_in_wide_mode(Wave *w, const Op *op);

// blocks.c
const Block *block_at(Wave *w, const Op *from, u64 offset);
const Block *start_up_block(Run *run);
const char *text_of(Run *run, const Op *op);

// translations.c
enum { DESCRIPTOR_BYTES = 64 };
// The same bytes mean different things at each wave size, and with each choice of register banks.
INLINE u32 variant_of(const Wave *w) { return w->file[BANKS] << 8 | w->lanes; }
const Entry *translation_of(Run *run, u32 variant, u64 offset);
const Entry *translation_of_descriptor(Run *run, const char *descriptor);
INLINE const Op *ops_of(const Entry *entry) {
  return (const Op *)((const char *)(entry + 1) + entry->size);
}
bool source_line(Run *run, u32 offset, char *line, size_t size);

// addresses.c
enum { PROBLEM_BYTES = 600 };
enum { WRITES = 1 << 8, IS_COHERENT = 1 << 9, IS_COPY = 1 << 10 };  // beside the size of an access
u8 *global_place(Wave *w, const Op *op, u32 lane, u64 address, u32 access);
u64 room_at(Wave *w, u64 address);  // how many bytes exist from there on
void describe_stray(const Run *run, u64 address, u32 size, bool is_write,
                    char problem[PROBLEM_BYTES]);
__attribute__((noreturn)) void stray(Wave *w, const Op *op, u32 lane, u64 address, u32 size,
                                     bool is_write);

// overhangs.c
u32 bytes_needed(Wave *w, const Op *op, u32 lane, u64 address, bool writes);  // of that word
u32 filled(const Wave *w, u32 lane, u32 word);
void check_filler(Wave *w, const Op *atomic, u32 lane, u32 result);

// memory.c
bool would_change_memory(Wave *w, const Op *atomic);

// undo.c
void save_pages(Run *run, const Touched *touched, u64 first, u64 end);
void restore_memory(Run *run);
void keep_results(Run *run);
bool differs_from_results(const Run *run);
void keep_outcome(Run *run);
void restore_outcome(Run *run);
void free_saved_pages(Run *run);

// waits.c
u32 add_uses(RegisterSet *set, const Op *uses);  // returns how many of the set's words they span
void check_copies(Wave *w, const Op *op, u64 lanes, u32 size);
void finish_all_loads(Wave *w);
void reset_loads(Wave *w);
void forget_loads(Wave *w);

// races.c. log_access returns NULL if the workgroup is not watched.
Access *log_access(Wave *w, const Op *op, u64 base, const u32 *offsets, u64 lanes, u32 size);
enum { MOST_ACCESSES = 1 << 18 };
void flush_access_log(Group *group);
void find_races(Group *group);

// trials.c. Each operation finds at most one suspect of a kind.
bool wants_suspect(const Run *run, Status kind, const Op *found_by);
void add_suspect(Wave *w, const Op *found_by, Suspect suspect);
u32 wave_to_lead(const Run *run, const Suspect *suspect);
#define EACH_SUSPECT(s, wanted)                                                       \
  for (const Suspect *s = run->suspects; s < run->suspects + run->suspect_count; s++) \
    if (s->kind == (wanted))
u32 count_suspects(const Run *run, Status kind);
const Suspect *first_suspect(const Run *run, Status kind);
Status run_trial(Run *run, Trial trial, const Suspect *only);
bool changes_the_result(Run *run, Trial trial, const Suspect *only);
bool record(Run *run, Order order);
Status try_suspects(Run *run);

// guesses.c
void note_guess(Wave *w);
bool is_guess(const Run *run, const Op *op);
void note_contested(Run *run, const Op *guess);
bool find_used_guesses(Run *run);

// blame.c
bool are_values_used(Run *run, const u32 *reads, u32 count);
const Suspect *name_race(Run *run);
void after_load(Wave *w, const Op *load);

// groups.c
void start_group(Run *run, Group *group, u64 number);
void free_groups(Group *group);

// turns.c. run_group returns whether the workgroup has ended.
bool run_group(Group *group);
void find_races_around_fault(Run *run);

// replay.c. take_ticket returns whether the access may be made now.
void begin_stint(Group *group);
void end_stint(Group *group, bool is_cut);
bool is_stint_over(Group *group, bool would_give_way);
bool needs_ticket(const Wave *w, const Op *op);
bool would_write(Wave *w, const Op *op);
bool take_ticket(Wave *w, const Op *op, bool writes);

// launch.c
u32 random_below(u64 *state, u32 bound);
Status guarded(Run *run, Status function(Run *));
Status run_grid(Run *run);
void note_progress(Group *group);
void check_work_of_trial(Run *run);

// messages.c. give_up is for our limits, and fault names the thread at fault. Both end the run.
__attribute__((noreturn, format(printf, 3, 4))) void give_up(Run *run, Status status,
                                                             const char *format, ...);
__attribute__((noreturn, format(printf, 5, 6))) void fault(Wave *w, const Op *op, Status status,
                                                           u32 lane, const char *format, ...);
__attribute__((noreturn)) void skips_barrier(Wave *w, const Op *op, u64 lanes);
void describe_suspect(Run *run, const Suspect *suspect);
void *allocated(Run *run, void *memory);  // gives up if it is NULL
void *zeroed(Run *run, size_t size);
