// Decides whether a suspect is a fault, by running the launch again in another way that a GPU
// could. Correct kernels have many suspects: they read values that they then throw away, or order
// their waves by flags of their own. So a suspect is a fault only if a trial changes the result.
#include "machine.h"

static bool is_full(const Run *run, Status kind) {
  u32 count = 0;
  for (u32 n = 0; n < run->suspect_count; n++) count += run->suspects[n].kind == kind;
  return count == MOST_SUSPECTS_OF_A_KIND;
}

bool wants_suspect(const Run *run, Status kind, const Op *found_by) {
  for (const Suspect *s = run->suspects; s < run->suspects + run->suspect_count; s++)
    if (s->kind == kind && s->found_by == found_by) return false;
  return run->trial == AS_USUAL && !is_full(run, kind);
}

void add_suspect(Wave *w, const Op *found_by, Suspect suspect) {
  Group *group = w->group;
  if (!wants_suspect(group->run, suspect.kind, found_by)) return;
  suspect.found_by = found_by, suspect.wave = w->index;
  suspect.group = group->number, suspect.barriers = group->barriers;
  suspect.is_among_atomics = group->took_ticket;
  memcpy(suspect.group_id, group->id, sizeof group->id);
  group->run->suspects[group->run->suspect_count++] = suspect;
}

// With `only`, the trial changes no more than that suspect needs.
static bool changes_the_result(Run *run, Trial trial, const Suspect *only) {
  run->trial = trial, run->only = only;
  restore_memory(run);
  run->got_past_stray = false;
  Status status = run_grid(run);
  if (run->stray.kind) return run->got_past_stray;
  // A wave that waits for another can take very much longer in another order.
  if (status == TOO_LARGE) return trial < WAVES_REVERSED;
  return status == EXECUTED ? memory_differs_from_results(run) : status >= FAULT;
}

// Neither the usual order nor its reverse puts a middle wave before, or after, all the others.
bool needs_rotation(const Run *run, const Suspect *suspect) {
  u32 wave = run->stray.kind ? suspect->other_wave : suspect->wave;
  return suspect->kind == RACE && wave > 0 && wave + 1 < run->waves_of_a_group;
}

static bool is_tried(const Run *run, const Suspect *suspect, Trial trial, Status kind) {
  return trial == WAVES_ROTATED ? needs_rotation(run, suspect) : suspect->kind == kind;
}

// Returns the suspect of this kind that a trial shows to be a fault, or NULL.
static const Suspect *try(Run *run, Trial trial, Status kind) {
  static const Suspect unnamed = {RACE};
  bool may_be_unnamed = kind == RACE && trial != WAVES_ROTATED && run->may_have_missed_races;
  const Suspect *first = may_be_unnamed ? &unnamed : NULL;
  u32 count = 0;
  for (const Suspect *s = run->suspects; s < run->suspects + run->suspect_count; s++)
    if (is_tried(run, s, trial, kind) && !count++) first = s;
  if (!first || !changes_the_result(run, trial, NULL)) return NULL;
  for (const Suspect *s = first; count > 1 && s < run->suspects + run->suspect_count; s++)
    if (is_tried(run, s, trial, kind) && changes_the_result(run, trial, s)) return s;
  return first;
}

static const Suspect *try_orders_of_waves(Run *run) {
  return try(run, WAVES_REVERSED, RACE) ?: try(run, WAVES_IN_STEP, RACE)
                                        ?: try(run, WAVES_ROTATED, RACE);
}

static const Suspect *race_among_atomics(const Run *run) {
  for (const Suspect *s = run->suspects; s < run->suspects + run->suspect_count; s++)
    if (s->kind == RACE && s->is_among_atomics) return s;
  return NULL;
}

// Trials keep atomics in order, and that holds back whatever follows one: if the first wave
// writes, both make an atomic and the last reads, then the write always comes first. So they are
// repeated against runs whose atomics have other orders.
static const Suspect *try_against(Run *run, Trial baseline) {
  run->trial = run->baseline = baseline, run->only = NULL, run->atomic_count = 0;
  restore_memory(run);
  Status status = run_grid(run);
  if (status != EXECUTED) return status >= FAULT ? race_among_atomics(run) : NULL;
  keep_results(run);
  return try(run, WAVES_FORWARD, RACE) ?: try_orders_of_waves(run);
}

static const Suspect *try_other_orders_of_atomics(Run *run) {
  if (!race_among_atomics(run)) return NULL;
  swap_results(run);
  const Suspect *guilty = try_against(run, MIRRORED) ?: try_against(run, ALTERNATING)
                                                     ?: try_against(run, ALTERNATING_MIRRORED);
  swap_results(run);
  return guilty;
}

static void begin_trials(Run *run) {
  keep_results(run);
  run->usual_work = run->work;
}

static Status end_trials(Run *run, const Suspect *guilty, Status otherwise) {
  restore_results(run);
  run->trial = run->baseline = AS_USUAL;
  if (guilty) describe_suspect(run, guilty);
  return guilty ? guilty->kind : otherwise;
}

Status try_suspects(Run *run) {
  if (!run->suspect_count && !run->may_have_missed_races) return EXECUTED;
  begin_trials(run);
  const Suspect *guilty = try(run, INACTIVE_LANES_GARBLED, INACTIVE_LANE)
                              ?: try(run, LOADS_LATE, MISSING_WAIT)
                              ?: try(run, LOADS_LATE_OVER_ZEROS, MISSING_WAIT)
                              ?: try(run, LOADS_LATE_OVER_LARGE, MISSING_WAIT)
                              ?: try_orders_of_waves(run) ?: try_other_orders_of_atomics(run);
  return end_trials(run, guilty, EXECUTED);
}

// A stray access is reported as a race if another order of the waves avoids it.
Status explain_stray(Run *run) {
  if (!run->suspect_count) return run->stray.kind;
  begin_trials(run);
  return end_trials(run, try_orders_of_waves(run), run->stray.kind);
}
