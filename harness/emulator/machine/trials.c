// Decides whether a suspect is a fault, by running the launch again in another way that a GPU
// could. Correct kernels have many suspects: they read values that they then throw away, or order
// their waves by flags of their own. So a suspect is a fault only if a trial changes the result.
#include "machine.h"

u32 count_suspects(const Run *run, Status kind) {
  u32 count = 0;
  EACH_SUSPECT(s, kind) count++;
  return count;
}

const Suspect *first_suspect(const Run *run, Status kind) {
  EACH_SUSPECT(s, kind) return s;
  return NULL;
}

bool wants_suspect(const Run *run, Status kind, const Op *found_by) {
  if (run->trial != AS_USUAL) return false;
  EACH_SUSPECT(s, kind)
    if (s->found_by == found_by) return false;
  return count_suspects(run, kind) < MOST_SUSPECTS_OF_A_KIND;
}

void add_suspect(Wave *w, const Op *found_by, Suspect suspect) {
  Group *group = w->group;
  if (!wants_suspect(group->run, suspect.kind, found_by)) return;
  suspect.found_by = found_by, suspect.wave = w->index, suspect.interval = interval_of(group);
  suspect.is_among_atomics = group->has_atomics;
  memcpy(suspect.group_id, group->id, sizeof group->id);
  group->run->suspects[group->run->suspect_count++] = suspect;
}

// With `only`, the trial changes no more than that suspect needs.
Status run_trial(Run *run, Trial trial, const Suspect *only) {
  run->trial = trial, run->only = only, run->got_past_fault = false;
  restore_memory(run);
  return run_grid(run);
}

bool changes_the_result(Run *run, Trial trial, const Suspect *only) {
  Status status = run_trial(run, trial, only);
  // The fault must be gone, and not just have moved. With `only`, other workgroups still have it.
  if (run->is_explaining) return run->got_past_fault && (only || status < FAULT);
  // A wave that waits for another can take very much longer in another order.
  if (status == TOO_LARGE) return trial != REPLAYING;
  // A filler can change how often a compare-and-swap is retried, and with that the order of all
  // atomics. A correct result may depend on that order.
  if (trial == OVERHANGS_GARBLED && run->order_at_overhangs != run->usual_order_at_overhangs)
    return status >= FAULT;
  return status == EXECUTED ? differs_from_results(run) : status >= FAULT;
}

// Returns the suspect of that kind which a trial shows to be a fault, or NULL.
static const Suspect *try_values(Run *run, Trial trial, Status kind) {
  u32 count = count_suspects(run, kind);
  if (!count || !changes_the_result(run, trial, NULL)) return NULL;
  EACH_SUSPECT(s, kind)
    if (count == 1 || changes_the_result(run, trial, s)) return s;
  return first_suspect(run, kind);
}

// Only zeros show a lock that is taken, and only huge numbers show a maximum or a minimum.
static const Suspect *try_overhangs(Run *run) {
  static const u32 fillers[] = {~FILLER, 0, GARBLED, GARBLED | 0x80808080};
  const Suspect *guilty = NULL;
  run->usual_order_at_overhangs = run->order_at_overhangs;
  for (u32 n = 0; !guilty && n < sizeof fillers / sizeof *fillers; n++) {
    run->other_filler = fillers[n];
    guilty = try_values(run, OVERHANGS_GARBLED, BAD_READ);
  }
  return guilty;
}

// Poison can pass for the real value, as a flag or in a comparison. And a maximum passes over both
// poison and zeros.
static const Suspect *try_late_loads(Run *run) {
  static const u32 stale_values[] = {POISON, 0, GARBLED};
  const Suspect *guilty = NULL;
  for (u32 n = 0; !guilty && n < sizeof stale_values / sizeof *stale_values; n++) {
    run->stale_value = stale_values[n];
    guilty = try_values(run, LOADS_LATE, MISSING_WAIT);
  }
  return guilty;
}

static const Suspect *try_order(Run *run, Direction direction, Switching switching) {
  run->order = (Order){direction, switching};
  return changes_the_result(run, REPLAYING, NULL) ? name_race(run) : NULL;
}

// Returns the wave that must go first for a suspect's read to come first, or its write last. It is
// 0 where the usual order or its reverse has that already.
u32 wave_to_lead(const Run *run, const Suspect *suspect) {
  // A fault comes from a read that was too early, so there it is the write that must come first.
  u32 wave = run->is_explaining ? suspect->other_wave : suspect->wave;
  if (suspect->kind != RACE || wave == 0 || wave + 1 == run->waves_of_a_group) return 0;
  return run->is_explaining ? wave : wave + suspect->writes;
}

// `ran_in_order` says that the run to compare with has had each wave wholly before the next.
static const Suspect *try_orders_of_waves(Run *run, bool ran_in_order) {
  bool has_middle_wave = false;
  EACH_SUSPECT(s, RACE) has_middle_wave |= wave_to_lead(run, s) != 0;
  return try_order(run, LAST_TO_FIRST, AT_ATOMICS)
             ?: try_order(run, FIRST_TO_LAST, AT_ACCESSES)
             ?: (has_middle_wave ? try_order(run, SUSPECT_FIRST, AT_ATOMICS) : NULL)
             ?: (ran_in_order ? NULL : try_order(run, FIRST_TO_LAST, AT_ATOMICS));
}

// Makes the run that later trials are compared with. Returns false if it meets a limit of ours.
bool record(Run *run, Order order) {
  run->order = run->recorded_order = order;
  run->recording.stint_count = run->recording.ticket_count = 0;
  Status status = run_trial(run, RECORDING, NULL);
  if (status != EXECUTED && status < FAULT) return false;
  run->is_explaining = status != EXECUTED, run->place_to_explain = run->place_of_fault;
  keep_results(run);
  return true;
}

static const Suspect *try_against(Run *run, Order recorded) {
  if (!record(run, recorded)) return NULL;
  bool is_usual = recorded.direction == FIRST_TO_LAST && recorded.switching == AT_BARRIERS;
  return try_orders_of_waves(run, is_usual);
}

// Keeping atomics in order also holds back whatever follows one. If the first wave writes, both
// make an atomic, and the last reads, then the write always comes first. So the atomics need
// several orders.
static const Suspect *try_recordings(Run *run) {
  static const Order orders[] = {{FIRST_TO_LAST, AT_BARRIERS}, {LAST_TO_FIRST, AT_BARRIERS},
                                 {FIRST_TO_LAST, AT_ATOMICS}, {LAST_TO_FIRST, AT_ATOMICS}};
  u32 count = 1;
  EACH_SUSPECT(s, RACE)
    if (s->is_among_atomics) count = sizeof orders / sizeof *orders;
  const Suspect *guilty = NULL;
  for (u32 n = 0; n < count && !guilty; n++) guilty = try_against(run, orders[n]);
  return guilty;
}

static const Suspect *try_races(Run *run) {
  run->stale_value = POISON;
  if (!run->fault && find_used_guesses(run)) {
    run->order = (Order){};
    run_trial(run, AS_USUAL, NULL);  // those reads can now be suspects
  }
  if (!first_suspect(run, RACE) && !run->may_have_missed_races) return NULL;
  if (run->leaves_to_chance) return try_recordings(run);
  return try_orders_of_waves(run, !run->had_long_turns);
}

// A fault that the usual run has found is reported as a race if another order of waves avoids it.
Status try_suspects(Run *run) {
  if (!run->suspect_count && !run->may_have_missed_races && !run->contested_count)
    return run->fault;
  run->is_repeating = true;
  keep_results(run);
  if (run->leaves_to_chance) keep_outcome(run);
  run->usual_work = run->work;
  const Suspect *guilty = NULL;
  if (!run->fault)
    guilty = try_overhangs(run) ?: try_values(run, INACTIVE_LANES_GARBLED, INACTIVE_LANE)
                                ?: try_late_loads(run);
  guilty = guilty ?: try_races(run);
  restore_outcome(run);
  run->trial = AS_USUAL;
  if (guilty) describe_suspect(run, guilty);
  return guilty ? guilty->kind : run->fault;
}
