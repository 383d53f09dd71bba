// A workgroup: how it starts, and which of its waves has its turn.
#include "machine.h"

enum {
  TURN_WORK = 1 << 14,  // a wave that has not met a barrier by then may be waiting for another
  POLLING_READS = 64,
  ARGUMENT_READS = 16,  // each further wave repeats about so many of the first one's, at most
  STALLED_WORK = 1 << 22,
  SPARE_WAVES = 64,
};

// Waves are kept from one launch to the next, since fresh memory costs page faults.
static Wave *spare_waves;
static u32 spare_count;

static Wave *new_wave(Run *run) {
  Wave *w = spare_waves;
  if (w) spare_waves = w->next_spare, spare_count--;
  else reset_loads(w = allocated(run, aligned_alloc(_Alignof(Wave), sizeof *w)));
  return w;
}

void free_groups(Group *group) {
  for (Group *next; group; free(group), group = next) {
    for (Wave **w = group->waves; w < group->waves + MOST_WAVES && *w; w++) {
      forget_loads(*w);
      if (spare_count == SPARE_WAVES) free(*w);
      else (*w)->next_spare = spare_waves, spare_waves = *w, spare_count++;
    }
    free(group->lds), free(group->scratch), free(group->copies_into), free(group->accesses);
    next = group->next;
  }
}

static void start_wave(Group *group, u32 index, const u32 size[3]) {
  Run *run = group->run;
  Wave *w = group->waves[index];
  u32 threads = size[0] * size[1] * size[2] - index * run->lanes;
  w->group = group, w->lanes = run->lanes, w->index = index;
  w->resume = run->start_up->ops, w->state = READY, w->may_overtake = false, w->grid_barrier = 0;
  w->threads = ~0ull >> (64 - (threads < run->lanes ? threads : run->lanes)), w->skipping = 0;
  memset(w->file, 0xff, SCALAR_TEMPORARIES * sizeof(u32));
  set_wide_scalar(w, EXEC, w->threads);
  set_wide_scalar(w, ARGUMENTS, (u64)run->launch->arguments);
  set_wide_scalar(w, DISPATCH_PACKET, (u64)run->launch->dispatch_packet);
  set_wide_scalar(w, QUEUE, (u64)run->launch->queue);
  memcpy(w->file + GROUP_ID, group->id, sizeof group->id);
  memcpy(w->file + GROUP_SIZE, size, sizeof group->id);
  w->file[SCC] = w->file[BANKS] = 0;
  w->file[WAVE_INDEX] = index, w->file[PRIVATE_BYTES] = run->private_bytes;
}

void start_group(Run *run, Group *group, u64 number) {
  const Launch *launch = run->launch;
  u64 most_threads = run->waves_of_a_group * run->lanes;
  if (!group->run) {
    group->run = run;
    group->lds = zeroed(run, run->lds_bytes);
    group->scratch = zeroed(run, most_threads * run->private_bytes);
    for (u32 n = 0; n < run->waves_of_a_group; n++) group->waves[n] = new_wave(run);
  }
  u32 size[3];
  group->number = number, group->ordinal = run->started - 1;
  for (u32 d = 0; d < 3; number /= run->groups_along[d++]) {
    group->id[d] = number % run->groups_along[d];
    u64 left = launch->threads[d] - (u64)group->id[d] * launch->block[d];
    size[d] = left < launch->block[d] ? left : launch->block[d];
  }
  group->wave_count = (size[0] * size[1] * size[2] + run->lanes - 1) / run->lanes;
  group->work = group->useful_work = group->touched_count = group->repeated_reads = 0;
  group->barriers = group->access_count = 0;
  group->made_atomic = group->is_waiting = group->is_out_of_turn = group->took_ticket = false;
  group->is_watched = group->wave_count > 1 && run->trial == AS_USUAL;
  memset(group->recent_reads, 0xff, sizeof group->recent_reads);
  // A float that was never written is a NaN. A maximum passes over those, so in every other
  // workgroup it is a huge number.
  memset(group->lds, group->number % 2 ? 0x7f : 0xff, run->lds_bytes);
  memset(group->scratch, 0xff, most_threads * run->private_bytes);
  for (u32 n = 0; n < group->wave_count; n++) start_wave(group, n, size);
}

static bool has_reached(const Group *group, const Suspect *suspect) {
  return suspect->group == group->number && suspect->barriers == group->barriers;
}

// How the workgroup's waves are ordered, until its next barrier.
static Trial order_of_waves(const Group *group) {
  const Run *run = group->run;
  bool applies = !run->only || has_reached(group, run->only);
  return run->trial >= WAVES_REVERSED && applies ? run->trial : run->baseline;
}

// The wave that goes first when they are rotated.
static u32 leading_wave(const Group *group) {
  const Run *run = group->run;
  for (const Suspect *s = run->only ?: run->suspects; s < run->suspects + run->suspect_count; s++)
    if (needs_rotation(run, s) && has_reached(group, s))
      return run->stray.kind ? s->other_wave : s->wave + s->writes;  // a stray needs the write
  return 0;
}

// How often a workgroup may repeat a read before we take it to be waiting for another.
static u32 most_repeated_reads(const Group *group) {
  return POLLING_READS + ARGUMENT_READS * (group->wave_count - 1);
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
  w->resume = op;
  return NULL;
}

static void run_wave(Wave *w, Trial order) {
  Group *group = w->group;
  u64 before = group->work;
  w->state = READY, w->turn_ends = before + TURN_WORK;
  use_float_mode(w);
  const Op *op = w->resume;
  if (order == AS_USUAL || order == MIRRORED)
    while (op) op = handlers[op->code](w, op);
  // In other trials, other waves get in after each atomic, and when in step, after each access.
  for (bool pauses = false; op && !pauses;) {
    pauses = op->code == OP_ATOMIC ||
             (order == WAVES_IN_STEP && op->code >= OP_LOAD && op->code <= OP_SCALAR_STORE);
    if ((op = handlers[op->code](w, op))) w->resume = op;
  }
  group->run->work += group->work - before;
}

typedef enum { HAS_MORE_TO_DO, REACHED_BARRIER, AWAITS_OTHER_GROUP } Progress;

// Gives each wave a turn.
static Progress run_waves(Group *group) {
  Trial order = order_of_waves(group);
  u32 tickets = group->run->next_atomic;
  bool any_ready = false;
  bool is_reversed = order == WAVES_REVERSED || order == MIRRORED || order == ALTERNATING_MIRRORED;
  u32 leader = order == WAVES_ROTATED ? leading_wave(group) : 0;
  Wave *lowest_held = NULL;
  for (u32 n = 0; n < group->wave_count; n++) {
    Wave *w = group->waves[is_reversed ? group->wave_count - 1 - n
                                       : (leader + n) % group->wave_count];
    if (w->state == AT_BARRIER || w->state == ENDED) continue;
    run_wave(w, order);
    // A wave that was held back by that atomic must get ahead of this one again.
    if (group->run->next_atomic != tickets && order != WAVES_IN_STEP) return HAS_MORE_TO_DO;
    any_ready |= w->state == READY;
    if (w->state == BEFORE_ATOMIC && (!lowest_held || w->index < lowest_held->index))
      lowest_held = w;
  }
  if (any_ready || (lowest_held && group->run->next_atomic != tickets)) return HAS_MORE_TO_DO;
  if (!lowest_held) return REACHED_BARRIER;
  const Ticket *next = next_ticket(group->run);
  if (next && next->group_ordinal != group->ordinal && !group->is_out_of_turn)
    return AWAITS_OTHER_GROUP;
  // An atomic that changed nothing has no ticket, and the race may have changed which are made.
  lowest_held->may_overtake = true, group->is_out_of_turn = false;
  return HAS_MORE_TO_DO;
}

// Like the hardware, this counts arrivals: Triton's waves meet at different barriers on purpose.
static bool release_barrier(Group *group) {
  Run *run = group->run;
  bool any = false;
  if (run->stray.kind && has_reached(group, &run->stray))
    run->got_past_stray = true, give_up(run, TOO_LARGE, "a trial that has its answer");
  find_races(group);
  group->barriers++, group->took_ticket = false;
  for (u32 n = 0; n < group->wave_count; n++)
    if (group->waves[n]->state == AT_BARRIER) any = true, group->waves[n]->state = READY;
  return any;
}

bool run_group(Group *group) {
  for (u64 began = group->work;;) {
    Progress progress = run_waves(group);
    if (progress == REACHED_BARRIER && !release_barrier(group)) return note_progress(group), true;
    if (progress == AWAITS_OTHER_GROUP) return false;
    check_work_of_trial(group->run);
    u64 since = began > group->useful_work ? began : group->useful_work;
    group->is_waiting =
        group->repeated_reads > most_repeated_reads(group) || group->work - since > STALLED_WORK;
    if (group->is_waiting) return group->repeated_reads = 0, false;
    if (group->made_atomic && (progress == REACHED_BARRIER || group->wave_count == 1))
      return group->made_atomic = false;
  }
}

static Status run_to_the_barrier(Run *run) {
  Group *group = run->faulting->group;
  run->faulting->state = ENDED;
  // Others may wait for it for ever, and at a grid barrier they do no work as they wait.
  u64 end = group->work + STALLED_WORK;
  while (group->work++ < end && run_waves(group) == HAS_MORE_TO_DO) {}
  return EXECUTED;
}

static Status find_races_of_faulting_group(Run *run) {
  return find_races(run->faulting->group), EXECUTED;
}

// A wave that reads an index too early gets poison, and strays before the write is even made. So
// the other waves go on to the barrier, without any that fault too.
void find_races_around_stray(Wave *w, Status status) {
  Group *group = w->group;
  Run *run = group->run;
  run->stray = (Suspect){status, .group = group->number, .barriers = group->barriers};
  while (guarded(run, run_to_the_barrier) >= FAULT) {}
  guarded(run, find_races_of_faulting_group);
}
