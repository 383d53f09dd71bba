// When another order of the waves has changed a result, finds which of the suspected races did it.
#include "machine.h"

// Replays the recorded order, with rubbish from the reads at these places in the code.
bool are_values_used(Run *run, const u32 *reads, u32 count) {
  Order order = run->order;
  run->order = run->recorded_order, run->garbled = reads, run->garbled_count = count;
  bool are_used = changes_the_result(run, REPLAYING, NULL);
  run->order = order, run->garbled_count = 0;
  return are_used;
}

static u64 digest_of_values(Run *run, const Suspect *suspect, Order order) {
  Order before = run->order;
  run->order = order, run->observed = suspect, run->digest = 0;
  run_trial(run, REPLAYING, suspect);
  run->order = before, run->observed = NULL;
  return run->digest;
}

// A read under a lock is a suspect too, but it gives the same value in every order.
static bool gives_other_values(Run *run, const Suspect *suspect) {
  return digest_of_values(run, suspect, run->order) !=
         digest_of_values(run, suspect, run->recorded_order);
}

const Suspect *name_race(Run *run) {
  static const Suspect unnamed = {RACE};
  u32 count = count_suspects(run, RACE);
  bool has_all = count < MOST_SUSPECTS_OF_A_KIND && !run->may_have_missed_races;
  if (count == 1 && has_all) return first_suspect(run, RACE);
  const Suspect *tried = NULL, *write = NULL, *read = NULL;
  bool is_guilty = false;
  EACH_SUSPECT(s, RACE) {
    bool is_same_trial = tried && is_same_interval(tried->interval, s->interval) &&
                         run->order.direction != SUSPECT_FIRST;
    if (!is_same_trial) tried = s, is_guilty = changes_the_result(run, REPLAYING, s);
    if (!is_guilty) continue;
    if (s->writes) write = write ?: s;
    else if (!gives_other_values(run, s)) read = read ?: s;
    else if (run->is_explaining || are_values_used(run, &s->op.at, 1)) return s;
    else read = read ?: s;
  }
  return write ?: read ?: has_all ? first_suspect(run, RACE) : &unnamed;
}

// In a trial, this follows each load.
void after_load(Wave *w, const Op *load) {
  Run *run = w->group->run;
  bool is_observed = run->observed && run->observed->op.at == load->at, is_garbled = false;
  for (u32 n = 0; n < run->garbled_count; n++) is_garbled |= run->garbled[n] == load->at;
  if (!is_observed && !is_garbled) return;
  bool is_vector = load->code == OP_LOAD;
  for (u32 word = 0; word < (load->k + 3) / 4; word++)
    LANES_IN(l, is_vector ? active_lanes(w) : 1) {
      u32 *value = w->file + load->d + word * (is_vector ? w->lanes : 1) + l;
      u64 seen = (u64)(w->index * MOST_LANES + l) << 32 | *value;
      if (is_garbled) *value = GARBLED;
      else run->digest += random_below(&seen, UINT32_MAX);  // a sum, which has no order
    }
}
