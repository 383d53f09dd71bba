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
enum { MOST_PENDING = 64, MOST_SUSPECTS_OF_A_KIND = 48, MOST_CONTESTED = 64 };
enum { RECENT_POLLS = 4, WINDOW_OF_GROUPS = 64 };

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
  u64 offset;  // in LDS, or the number of a register or a lane, or the address of an overhang
  bool is_in_lds, writes;
  // add_suspect fills in the rest.
  const Op *found_by;
  u32 wave, group_id[3];
  Interval interval;
  bool is_among_atomics;  // there were some in that interval
} Suspect;

// The ways of running a grid. trials.c explains them.
typedef enum {
  AS_USUAL,
  OVERHANGS_GARBLED,
  INACTIVE_LANES_GARBLED,
  LOADS_LATE,
  RECORDING,
  REPLAYING,
} Trial;

enum : u32 { POISON = ~0u, GARBLED = 0x7b7b7b7b };  // the second is large and finite in any type
// Fillers are ordinary numbers in fp16 and bf16, so that adding zero leaves them alone.
enum : u32 { FILLER = 0x3c3c3c3c };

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
  bool has_outcome;
  u64 printed;

  Suspect suspects[4 * MOST_SUSPECTS_OF_A_KIND];
  u32 suspect_count;
  bool may_have_missed_races;
  bool leaves_to_chance;  // it has atomics, or workgroups that wait for each other
  bool has_waited;        // a workgroup has given way because it was waiting
  bool had_long_turns;    // a wave was stopped before its barrier
  u64 most_work_of_a_group;
  u8 *guesses;  // for each 4 bytes of code
  u32 contested[MOST_CONTESTED], contested_count;

  bool is_repeating;  // the usual run is over
  Trial trial;
  const Suspect *only;
  u32 stale_value;     // what a register or LDS holds until a late load ends
  u32 other_filler;    // for the missing bytes of a word that overhangs
  u64 order_at_overhangs, usual_order_at_overhangs;  // a hash of who made atomics on such words
  const u32 *garbled;  // the places of reads that give rubbish
  u32 garbled_count;
  const Suspect *observed;  // the values that it reads are summed in `digest`
  u64 digest;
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
  // These four are kept only in a trial that reorders waves.
  bool is_coherent;  // the access at hand
  u32 polls;         // how many reads in a row have repeated one of `recent_polls`
  u64 recent_polls[RECENT_POLLS];
  u64 lonely_work;  // since another wave last changed memory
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
  // These lanes too have only `valid_bytes`, of a word at these addresses. See overhangs.c.
  u64 overhanging, overhangs[MOST_LANES];

  RegisterSet pending;
  u8 loads_into[REGISTER_COUNT];
  Counter counters[COUNTERS];
  _Alignas(64) u32 file[FILE_WORDS];  // registers.py has the layout
};
