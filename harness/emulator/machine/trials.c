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
  memcpy(suspect.group_id, group->id, sizeof group->id);
  group->run->suspects[group->run->suspect_count++] = suspect;
}

// With `only`, the trial changes no more than that suspect needs.
static bool changes_the_result(Run *run, Trial trial, const Suspect *only) {
  run->trial = trial, run->only = only;
  restore_memory(run);
  Status status = run_grid(run);
  // A wave that waits for another can take very much longer in another order.
  if (status == TOO_LARGE) return trial < WAVES_REVERSED;
  return status == EXECUTED ? memory_differs_from_results(run) : status >= FAULT;
}

// Neither the usual order nor its reverse puts such a wave before, or after, all the others.
bool is_race_of_a_middle_wave(const Run *run, const Suspect *suspect) {
  return suspect->kind == RACE && suspect->wave > 0 && suspect->wave + 1 < run->waves_of_a_group;
}

static bool is_tried(const Run *run, const Suspect *suspect, Trial trial, Status kind) {
  return trial == WAVES_ROTATED ? is_race_of_a_middle_wave(run, suspect) : suspect->kind == kind;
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

// The other trials keep atomics in order, and with them any store that comes before one.
static const Suspect *try_stores_before_atomics(Run *run) {
  for (const Suspect *s = run->suspects; s < run->suspects + run->suspect_count; s++)
    if (s->is_store_before_atomics && changes_the_result(run, ATOMICS_REVERSED, s)) return s;
  return NULL;
}

Status try_suspects(Run *run) {
  if (!run->suspect_count && !run->may_have_missed_races) return EXECUTED;
  keep_results(run);
  run->usual_work = run->work;
  const Suspect *guilty = try(run, INACTIVE_LANES_GARBLED, INACTIVE_LANE)
                              ?: try(run, LOADS_LATE, MISSING_WAIT)
                              ?: try(run, LOADS_LATE_OVER_ZEROS, MISSING_WAIT)
                              ?: try(run, LOADS_LATE_OVER_LARGE, MISSING_WAIT)
                              ?: try(run, WAVES_REVERSED, RACE) ?: try(run, WAVES_IN_STEP, RACE)
                              ?: try(run, WAVES_ROTATED, RACE) ?: try_stores_before_atomics(run);
  restore_results(run);
  run->trial = AS_USUAL;
  if (guilty) describe_suspect(run, guilty);
  return guilty ? guilty->kind : EXECUTED;
}
