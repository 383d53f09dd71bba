// The machine's state. One host thread runs one launch, a wave at a time.
#pragma once
#include <pmmintrin.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "interface.h"
// This checks what interface.h defines.
#include "generated.h"

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t i32;
typedef int64_t i64;

enum { MOST_LANES = 64, MOST_WAVES = 32, MOST_TOUCHED = 32, RECENT_READS = 64 };
enum { MOST_PENDING = 64, MOST_SUSPECTS_OF_A_KIND = 48, WINDOW_OF_GROUPS = 64 };

// One operation. d is its result and a, b and c its operands: each a word of the wave's registers,
// or a small number. `at` and `size` are those of the instruction that it is a part of.
typedef struct {
  u16 code, d, a, b, c;
  u8 size;
  // 0 if only active lanes matter. Else it works on all the lanes of this many registers.
  u8 in_all_lanes;
  u32 k, at;
} Op;

// The translation of one instruction. Its bytes follow, then its operations, then its text.
typedef struct {
  u16 size, op_count, text_size, work;
} Entry;

// Operations that run from first to last. The last one chooses the next block.
typedef struct {
  u32 work;
  Op ops[];
} Block;

// An allocation that a workgroup has used.
typedef struct {
  Allocation allocation;
  size_t index;  // in the launch's table
  u64 reached;   // the highest address so far
} Touched;

// One instruction's access to LDS or global memory.
typedef struct {
  const Op *op;
  u64 base, lanes;
  u64 changed;     // the lanes that changed memory
  u64 first, end;  // the range of all its lanes. `end` is 0 until that is needed
  u8 wave, size;
  bool writes, is_atomic, is_near;
  u32 offsets[MOST_LANES];
} Access;

// The time of a workgroup between two of its barriers.
typedef struct {
  u64 group;
  u32 barriers;  // before it
} Interval;

// Something that is a fault if the result depends on it.
typedef struct {
  Status kind;
  Op op, other;  // `other` is the write, or the load that was not waited for
  u32 lane, other_wave;
  u64 offset;  // in LDS, or the number of the register or the inactive lane
  bool is_in_lds, writes;
  // add_suspect fills in the rest.
  const Op *found_by;
  u32 wave, group_id[3];
  Interval interval;
  bool is_among_atomics;  // there were some in that interval
} Suspect;

// The ways of running a grid. trials.c explains them.
typedef enum { AS_USUAL, INACTIVE_LANES_GARBLED, LOADS_LATE, RECORDING, REPLAYING } Trial;

enum : u32 { POISON = ~0u, GARBLED = 0x7b7b7b7b };  // the second is large and finite in any type

// How the waves of a workgroup take turns. All zeros is the usual order.
typedef enum { FIRST_TO_LAST, LAST_TO_FIRST, SUSPECT_FIRST } Direction;
typedef enum { AT_BARRIERS, AT_ATOMICS, AT_ACCESSES } Switching;
typedef struct {
  Direction direction;
  Switching switching;
} Order;

// An atomic access that was made: its instruction, and after how many barriers.
typedef struct {
  u32 at;
  u32 barriers : 26, wave : 5, writes : 1;
} Ticket;

// A stretch of time in which one workgroup ran, and how far it came.
typedef struct {
  u32 ordinal, barriers;
  size_t tickets_end;
  bool is_cut;  // it stopped between two barriers
} Stint;

typedef struct {
  Ticket *tickets;
  Stint *stints;
  size_t ticket_count, stint_count;
} Recording;

typedef struct Wave Wave;

// A launch in progress.
typedef struct {
  Launch *launch;
  u32 lanes, waves_of_a_group, lds_bytes, private_bytes;
  const Block *start_up;
  u64 groups_along[3], group_count, started;
  struct Group *resident, *spare;
  u8 window[WINDOW_OF_GROUPS];
  u64 random_order, random_turns;
  u32 grid_barriers, at_grid_barrier;  // how many have opened, and the waves at the next
  // `useful_work` is known to have led somewhere. launch.c compares it with the limit.
  u64 work, useful_work, usual_work;

  u8 **is_saved;  // for each allocation, which pages are in `saved`
  struct SavedPage *saved;

  Suspect suspects[3 * MOST_SUSPECTS_OF_A_KIND];
  u32 suspect_count;
  bool may_have_missed_races;
  bool leaves_to_chance;  // it has atomics, or workgroups that wait for each other
  bool *guesses;          // for each 4 bytes of code. See note_guess

  Trial trial;
  const Suspect *only;
  const Suspect *garbled;  // its read gives rubbish
  u32 stale_value;         // what a register or LDS holds until a late load ends
  Order order, recorded_order;
  Recording recording;
  const Stint *stint;  // the one that is being replayed
  size_t next_ticket;

  Status fault;             // the first, which the launch's message describes
  Wave *faulting;           // in the latest fault
  Interval place_of_fault;  // of that one
  // The run that trials are compared with has a fault, and they ask whether a race has caused it.
  bool is_explaining, got_past_fault;
  Interval place_to_explain;

  Status status;
  jmp_buf exit;
} Run;

typedef struct Group {
  Run *run;
  struct Group *next;
  u64 number, ordinal;  // in the grid, and in the order of starting
  u32 id[3], wave_count, barriers;
  Wave *waves[MOST_WAVES];
  u8 *lds, *scratch;
  u64 work, useful_work;
  Touched touched[MOST_TOUCHED];
  u32 touched_count;
  // A workgroup that reads the same few addresses again and again is waiting for another.
  u64 recent_reads[RECENT_READS];
  u32 repeated_reads;
  bool is_waiting, made_atomic;
  bool has_atomics;  // since the last barrier

  bool is_watched;   // for races
  Access *accesses;  // since the last barrier
  u32 access_count, access_capacity;
  u32 copies;        // to LDS, that are still under way
  u16 *copies_into;  // for each 16 bytes of LDS
} Group;

// The 128 scalar registers, and then the vector ones.
enum { REGISTER_COUNT = 1280 };
typedef struct __attribute__((packed, aligned(4))) {
  u64 words[REGISTER_COUNT / 64];
} RegisterSet;
static_assert(sizeof(RegisterSet) % sizeof(Op) == 0);

// A load that is still under way, and a queue of them. They end in order.
typedef struct {
  const Op *op;
  struct Transfer *transfer;
} Pending;
typedef struct {
  u32 oldest, count;
  Pending pending[MOST_PENDING];
} Counter;

struct Wave {
  Group *group;
  Wave *next_spare;
  u32 lanes, index;
  u64 threads;  // the lanes that were active at the start
  enum { READY, BEFORE_ATOMIC, AT_BARRIER, ENDED } state;
  const Op *resume;
  u64 turn_ends;      // at this much work of the group
  u64 clock;
  bool is_coherent;   // the access at hand. It is known only in a trial
  bool modes_differ;  // between fp32 and the other floats, in a way that the host must follow
  u32 grid_barrier;   // the number of the one that it waits at, from 1, or else 0
  const Op *matrix_shape;
  u64 skipping;  // the lanes that were inactive at `skipped_barrier`
  const Op *skipped_barrier;

  // What the latest `locate` found: each lane's host address. The `partial` lanes have only the
  // first `valid_bytes` of their access inside their buffer, and their addresses are kept apart.
  u64 taking_part, partial;
  bool reads_nothing;  // all its lanes read far outside LDS
  u32 first_access;  // where its entries start in the group's log
  _Alignas(64) u8 *places[MOST_LANES], *partial_places[MOST_LANES];
  u8 valid_bytes[MOST_LANES];

  RegisterSet pending;
  u8 loads_into[REGISTER_COUNT];
  Counter counters[COUNTERS];
  _Alignas(64) u32 file[FILE_WORDS];  // registers.py has the layout
};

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

INLINE void note_atomic(Group *group) { group->has_atomics = group->run->leaves_to_chance = true; }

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
enum { WRITES = 1 << 8, IS_COHERENT = 1 << 9, IS_COPY = 1 << 10 };  // beside the size of an access
u8 *global_place(Wave *w, const Op *op, u32 lane, u64 address, u32 access);

// memory.c
bool would_change_memory(Wave *w, const Op *atomic);

// undo.c
void save_pages(Run *run, const Touched *touched, u64 first, u64 end);
void restore_memory(Run *run);
void keep_results(Run *run);
void swap_results(Run *run);
bool memory_differs_from_results(const Run *run);
void restore_results(Run *run);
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
Status try_suspects(Run *run);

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
void note_guess(Wave *w);
bool is_guess(const Run *run, const Op *op);
bool needs_ticket(const Wave *w, const Op *op);
bool take_ticket(Wave *w, const Op *op);

// launch.c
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
