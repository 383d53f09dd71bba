// Which wave of a workgroup has its turn, and when the workgroup gives way to another.
#include "machine.h"

enum {
  TURN_WORK = 1 << 14,  // a wave that has not met a barrier by then may be waiting for another
  POLLING_READS = 64,
  ARGUMENT_READS = 16,  // each further wave repeats about so many of the first one's, at most
  POLLS_OF_A_TURN = 32,
  STALLED_WORK = 1 << 22,
};

static bool is_in(const Group *group, Interval interval) {
  return is_same_interval(interval_of(group), interval);
}

// How the workgroup's waves are ordered, until its next barrier.
static Order order_of_waves(const Group *group) {
  const Run *run = group->run;
  return !run->only || is_in(group, run->only->interval) ? run->order : run->recorded_order;
}

static u32 leading_wave(const Group *group) {
  const Run *run = group->run;
  if (run->only) return wave_to_lead(run, run->only);
  // A suspect stands for the same instruction in every workgroup, and in every round of a loop.
  u32 leader = 0;
  for (const Suspect *s = run->suspects; s < run->suspects + run->suspect_count; s++) {
    u32 wave = wave_to_lead(run, s);
    if (wave && s->interval.barriers == group->barriers) return wave;
    leader = leader ?: wave;
  }
  return leader;
}

// How often a workgroup may repeat a read before we take it to be waiting for another.
static u32 most_repeated_reads(const Group *group) {
  return POLLING_READS + ARGUMENT_READS * (group->wave_count - 1);
}

static bool is_polling(const Group *group) {
  return group->repeated_reads > most_repeated_reads(group);
}

// a: one less than the number of waves that meet here, from all over the grid
OPERATION(grid_barrier) {
  Run *run = w->group->run;
  if (!w->grid_barrier) {
    w->grid_barrier = run->grid_barriers + 1;
    if (run->at_grid_barrier++ == w->file[op->a]) run->at_grid_barrier = 0, run->grid_barriers++;
  }
  if (w->grid_barrier <= run->grid_barriers) return w->grid_barrier = 0, op + 1;
  w->group->repeated_reads = most_repeated_reads(w->group) + 1;  // so that others get their turns
  w->group->work++;  // so that a trial in which they never come has an end
  w->resume = op;
  return NULL;
}

// Whether the wave keeps reading the same few places, as one does that waits for another.
static bool keeps_reading(Wave *w, const Op *op) {
  bool is_scalar = op->code == OP_SCALAR_LOAD;
  u64 place = is_scalar ? wide_scalar(w, op->a) : (u64)w->places[__builtin_ctzg(w->taking_part, 0)];
  bool is_recent = false;
  for (u32 n = 0; n < RECENT_POLLS; n++) is_recent |= w->recent_polls[n] == place;
  if (is_recent) return ++w->polls % POLLS_OF_A_TURN == 0;
  memmove(w->recent_polls + 1, w->recent_polls, sizeof w->recent_polls - sizeof place);
  w->recent_polls[0] = place, w->polls = 0;
  return false;
}

static void note_write(const Wave *writer) {
  const Group *group = writer->group;
  for (u32 n = 0; n < group->wave_count; n++)
    if (n != writer->index) group->waves[n]->lonely_work = 0;
}

// Makes a load, a store or an atomic in a trial. Returns the next operation, or NULL for a switch.
static const Op *access_in_trial(Wave *w, const Op *op, Switching switching) {
  bool is_atomic = needs_ticket(w, op), writes = would_write(w, op);
  if (is_atomic && !take_ticket(w, op, writes))
    return w->state = BEFORE_ATOMIC, w->resume = op, NULL;
  bool is_waiting = !writes && keeps_reading(w, op);
  const Op *next = handlers[op->code](w, op);
  if (writes) note_write(w);
  if (op->code == OP_LOAD || op->code == OP_SCALAR_LOAD) after_load(w, op);
  // A scalar atomic is a load and then a store, and nothing may come between them.
  if (!next || (is_atomic && op->code == OP_SCALAR_LOAD && !is_guess(w->group->run, op)))
    return next;
  w->resume = next;
  bool switches = switching == AT_ACCESSES || (switching == AT_ATOMICS && is_atomic);
  return switches || is_waiting || is_polling(w->group) ? NULL : next;
}

static void run_wave(Wave *w, Switching switching) {
  Group *group = w->group;
  Run *run = group->run;
  u64 before = group->work;
  // A trial must let one wave get as far ahead of another as it can.
  u64 turn = TURN_WORK + (reorders_waves(run) ? run->most_work_of_a_group : 0);
  w->state = READY, w->turn_ends = before + turn;
  use_float_mode(w);
  const Op *op = w->resume;
  if (!reorders_waves(run))
    while (op) op = handlers[op->code](w, op);
  while (op) {
    if (op->code >= OP_LOCATE_FLAT && op->code <= OP_LOCATE_PRIVATE)
      w->is_coherent = op->d & IS_COHERENT;
    bool is_access = op->code >= OP_LOAD && op->code <= OP_SCALAR_STORE;
    op = is_access ? access_in_trial(w, op, switching) : handlers[op->code](w, op);
  }
  run->work += group->work - before, w->lonely_work += group->work - before;
  if (!run->is_repeating) run->had_long_turns |= w->state == READY;
}

// A race can lose the signal that waves wait for, or give a loop poison for its bound. Then each
// goes on by itself for much longer than any whole workgroup took in the usual run.
static void check_for_endless_waves(Group *group) {
  Run *run = group->run;
  if (!reorders_waves(run) || run->has_waited || run->fault) return;
  u64 most = 2 * (run->most_work_of_a_group + TURN_WORK);
  bool any = false;
  for (Wave **w = group->waves; w < group->waves + group->wave_count; w++) {
    if (has_arrived(*w)) continue;
    if ((*w)->state == BEFORE_ATOMIC || (*w)->lonely_work <= most) return;
    any = true;
  }
  if (!any) return;
  run->place_of_fault = interval_of(group);
  give_up(run, FAULT, "waves that never end");
}

typedef enum {
  HAS_MORE_TO_DO,
  REACHED_BARRIER,
  RELEASED,  // a wave has made a global atomic, and then arrived
  ALL_HELD,  // in a replay, they wait for their tickets
} Progress;

// Gives each wave a turn.
static Progress run_waves(Group *group) {
  Run *run = group->run;
  Order order = order_of_waves(group);
  size_t ticket = run->next_ticket;
  bool any_ready = false, any_held = false;
  u32 count = group->wave_count;
  u32 leader = order.direction == SUSPECT_FIRST ? leading_wave(group) : 0;
  for (u32 n = 0; n < count; n++) {
    Wave *w = group->waves[order.direction == LAST_TO_FIRST ? count - 1 - n : (leader + n) % count];
    if (has_arrived(w)) continue;
    run_wave(w, order.switching);
    // A wave that was waiting for that ticket must get ahead of this one again.
    if (run->next_ticket != ticket && order.switching != AT_ACCESSES) return HAS_MORE_TO_DO;
    // The atomic may have released a lock while the other waves still need it. Another workgroup
    // gets a turn now, so that the numbers show it.
    if (group->made_atomic && has_arrived(w) && !reorders_waves(run)) return RELEASED;
    any_ready |= w->state == READY, any_held |= w->state == BEFORE_ATOMIC;
  }
  if (any_ready || run->next_ticket != ticket) return HAS_MORE_TO_DO;
  return any_held ? ALL_HELD : REACHED_BARRIER;
}

// Like the hardware, this counts arrivals: Triton's waves meet at different barriers on purpose.
static bool release_barrier(Group *group) {
  Run *run = group->run;
  bool any = false;
  u64 clock = 0;
  if (run->is_explaining && is_in(group, run->place_to_explain)) run->got_past_fault = true;
  find_races(group);
  group->barriers++, group->has_atomics = false;
  for (u32 n = 0; n < group->wave_count; n++)
    clock = __builtin_elementwise_max(clock, group->waves[n]->clock);
  for (Wave **w = group->waves; w < group->waves + group->wave_count; w++)
    if ((*w)->state == AT_BARRIER) any = true, (*w)->state = READY, (*w)->clock = clock;
  return any;
}

static bool would_give_way(Group *group, Progress progress, u64 began) {
  u64 since = began > group->useful_work ? began : group->useful_work;
  group->is_waiting = is_polling(group) || group->work - since > STALLED_WORK;
  if (group->is_waiting) return group->repeated_reads = 0, true;
  if (progress == HAS_MORE_TO_DO && group->wave_count > 1) return false;
  bool made_atomic = group->made_atomic;
  group->made_atomic = false;
  return made_atomic || progress == ALL_HELD;
}

bool run_group(Group *group) {
  Run *run = group->run;
  if (run->trial == RECORDING) begin_stint(group);
  for (u64 began = group->work;;) {
    Progress progress = run_waves(group);
    if (!run->is_repeating && group->work > run->most_work_of_a_group)
      run->most_work_of_a_group = group->work;
    if (progress == REACHED_BARRIER && !release_barrier(group)) return note_progress(group), true;
    if (progress == HAS_MORE_TO_DO) check_for_endless_waves(group);
    check_work_of_trial(run);
    bool gives_way = would_give_way(group, progress, began);
    if (run->stint ? !is_stint_over(group, gives_way) : !gives_way) continue;
    if (run->trial == RECORDING) end_stint(group, progress != REACHED_BARRIER);
    run->leaves_to_chance |= !run->is_repeating;
    run->has_waited |= group->is_waiting && run->group_count > 1;
    return false;
  }
}

static Status run_to_the_barrier(Run *run) {
  Group *group = run->faulting->group;
  run->faulting->state = ENDED;
  u64 end = group->work + STALLED_WORK;  // the others may wait for that wave for ever
  while (group->work < end && run_waves(group) != REACHED_BARRIER) {}
  return EXECUTED;
}

static Status find_races_of_faulting_group(Run *run) {
  return find_races(run->faulting->group), EXECUTED;
}

// A wave that reads an index too early gets poison, and strays before the write is even made. So
// the other waves go on to the barrier, without any that fault too.
void find_races_around_fault(Run *run) {
  while (guarded(run, run_to_the_barrier) >= FAULT) {}
  guarded(run, find_races_of_faulting_group);
}
