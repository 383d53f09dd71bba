// Runs a launch: which workgroup has its turn, and when the work is too much.
#include "machine.h"

enum {
  RESIDENT_WAVES = 1 << 14,  // more than any GPU holds at once
  INTERLEAVED_GROUPS = 8,
  LEAST_WORK_OF_A_WAVE = 8,
  WORK_PER_REPORT = 1 << 20,
  SAMPLE_OF_THE_LIMIT = 256,  // a launch runs for this part of the limit before we extrapolate
};

// The fields of a kernel descriptor that the machine needs. semantics/startup.py reads the rest.
typedef struct {
  u32 lds_bytes, private_bytes, unused[12];
  u16 properties;
} Descriptor;
enum { WAVES_OF_32 = 1 << 10, USES_DYNAMIC_STACK = 1 << 11 };

__attribute__((noreturn)) static void too_much_work(Run *run, double estimate) {
  give_up(run, TOO_LARGE, "a launch of about %.1e instructions or more, over the work_limit of %lu",
          estimate, run->launch->work_limit);
}

// Work counts against the limit only once its workgroup has ended, or has reached further into an
// allocation than before. An endless loop does neither, and so runs until its case times out.
void note_progress(Group *group) {
  Run *run = group->run;
  u64 limit = run->launch->work_limit;
  u64 before = run->useful_work;
  run->useful_work += group->work - group->useful_work;
  if (before / WORK_PER_REPORT != run->useful_work / WORK_PER_REPORT) run->launch->on_progress();
  group->useful_work = group->work;
  if (run->useful_work <= limit / SAMPLE_OF_THE_LIMIT || run->trial != AS_USUAL) return;
  double estimate = (double)run->useful_work * run->group_count / run->started;
  if (estimate > limit) too_much_work(run, estimate);
}

// Poison in a loop's bound makes it all but endless.
void check_work_of_trial(Run *run) {
  if (run->trial != AS_USUAL && run->work > 8 * run->usual_work + (1 << 22))
    give_up(run, TOO_LARGE, "a trial that does not end");
}

// SplitMix64
u32 random_below(u64 *state, u32 bound) {
  u64 x = *state += 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return (x >> 32) * bound >> 32;
}

// A GPU starts workgroups roughly in order, and kernels rely on that. So we shuffle only a window.
static u64 next_group_number(Run *run) {
  u64 done = run->started % WINDOW_OF_GROUPS, first = run->started++ - done;
  u32 size =
      run->group_count - first < WINDOW_OF_GROUPS ? run->group_count - first : WINDOW_OF_GROUPS;
  for (u32 n = 0; !done && n < size; n++) run->window[n] = n;
  u8 *chosen = run->window + done + random_below(&run->random_order, size - done), number = *chosen;
  *chosen = run->window[done];
  return first + number;
}

static void start_next_group(Run *run) {
  Group *group = run->spare ?: zeroed(run, sizeof *group);
  run->spare = group->next;
  group->next = run->resident, run->resident = group;
  start_group(run, group, next_group_number(run));
}

// Chooses by chance among the workgroups that wait for no other, and a new one. Returns the link
// to it in the list of resident ones.
static Group **choose_group(Run *run) {
  u32 resident = 0, ready = 0;
  for (Group *group = run->resident; group; group = group->next)
    resident++, ready += !group->is_waiting;
  bool may_start = run->started < run->group_count && ready < INTERLEAVED_GROUPS &&
                   resident < RESIDENT_WAVES / run->waves_of_a_group;
  if (!ready && !may_start)
    for (Group *group = run->resident; group; group = group->next)
      group->is_waiting = false, ready++;
  u32 chosen = ready ? random_below(&run->random_turns, ready + may_start) : 0;
  for (Group **link = &run->resident; *link; link = &(*link)->next)
    if (!(*link)->is_waiting && !chosen--) return link;
  start_next_group(run);
  return &run->resident;
}

static void give_turn(Run *run, Group **link) {
  Group *group = *link;
  if (run_group(group)) *link = group->next, group->next = run->spare, run->spare = group;
}

static void replay_stints(Run *run) {
  const Recording *r = &run->recording;
  for (run->stint = r->stints; run->stint < r->stints + r->stint_count; run->stint++) {
    if (run->stint->ordinal == run->started) start_next_group(run);
    Group **link = &run->resident;
    while (*link && (*link)->ordinal != run->stint->ordinal) link = &(*link)->next;
    if (*link && !is_stint_over(*link, false)) give_turn(run, link);
    run->next_ticket = run->stint->tickets_end;
  }
}

static void run_groups(Run *run) {
  if (run->trial == REPLAYING) replay_stints(run);
  run->stint = NULL;
  while (run->started < run->group_count || run->resident) give_turn(run, choose_group(run));
}

// Calls the function, and returns its status, or the one with which the launch was cut short.
__attribute__((noinline)) Status guarded(Run *run, Status function(Run *)) {
  jmp_buf outer;
  memcpy(outer, run->exit, sizeof outer);
  if (!setjmp(run->exit)) run->status = function(run);
  memcpy(run->exit, outer, sizeof outer);
  return run->status;
}

static Status run_from_the_start(Run *run) {
  run->started = run->work = run->useful_work = run->next_ticket = 0;
  run->grid_barriers = run->at_grid_barrier = run->order_at_overhangs = 0;
  run->random_order = run->launch->seed, run->random_turns = ~run->launch->seed;
  run->launch->host->restart(run->is_repeating);
  run_groups(run);
  return EXECUTED;
}

Status run_grid(Run *run) {
  Status status = guarded(run, run_from_the_start);
  if (run->trial == AS_USUAL && (status == BAD_READ || status == BAD_WRITE)) {
    run->is_explaining = true, run->place_to_explain = run->place_of_fault;
    find_races_around_fault(run);
  }
  free_groups(run->resident), free_groups(run->spare);
  run->resident = run->spare = NULL;
  return status;
}

static Status run_launch(Run *run) {
  const Launch *launch = run->launch;
  const u32 *block = launch->block;
  run->waves_of_a_group = (block[0] * block[1] * block[2] + run->lanes - 1) / run->lanes;
  if (run->waves_of_a_group > MOST_WAVES) give_up(run, NOT_MODELLED, "a workgroup this large");
  double least_work = run->waves_of_a_group * LEAST_WORK_OF_A_WAVE;
  for (u32 d = 0; d < 3; d++)
    least_work *= run->groups_along[d] = (launch->threads[d] + block[d] - 1) / block[d];
  if (least_work > launch->work_limit) too_much_work(run, least_work);
  run->group_count = run->groups_along[0] * run->groups_along[1] * run->groups_along[2];
  run->start_up = start_up_block(run);
  Status status = run_grid(run);
  if (status && !run->is_explaining) return status;
  status = guarded(run, try_suspects);
  return status < FAULT && run->fault ? run->fault : status;
}

__attribute__((visibility("default"))) Status gfxmatrix_execute(Launch *launch) {
  const Descriptor *descriptor = (const Descriptor *)launch->descriptor;
  Run run = {launch, descriptor->properties & WAVES_OF_32 ? 32 : 64};
  run.lds_bytes = descriptor->lds_bytes + launch->dynamic_lds;
  run.private_bytes = descriptor->private_bytes;
  if (descriptor->properties & USES_DYNAMIC_STACK && run.private_bytes < launch->stack_bytes)
    run.private_bytes = launch->stack_bytes;
  u32 callers_mode = _mm_getcsr();
  Status status = guarded(&run, run_launch);
  _mm_setcsr(callers_mode);
  if (status == EXECUTED) *launch->message = 0;  // a trial may have left one
  else if (status < FAULT) restore_memory(&run);
  free_saved_pages(&run);
  free(run.guesses), free(run.recording.tickets), free(run.recording.stints);
  return status;
}
