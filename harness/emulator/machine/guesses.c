// A loop around compare-and-swap starts with a plain read, which is only a guess: the atomic checks
// it. Such a read counts as an atomic itself, unless its value is also used for something else.
#include "machine.h"

// What is known of each instruction. A contested guess has read near another wave's write.
enum { UNKNOWN, GUESS, CONTESTED_GUESS, MORE_THAN_A_GUESS };

// The wave is making a compare-and-swap. Looks for its latest access to that address.
void note_guess(Wave *w) {
  enum { LOOKED_BACK = 4 * MOST_LANES };
  Run *run = w->group->run;
  u64 address = (u64)w->places[__builtin_ctzg(w->taking_part, 0)];
  u32 earliest = w->first_access > LOOKED_BACK ? w->first_access - LOOKED_BACK : 0;
  for (u32 n = w->first_access; n-- > earliest;) {
    const Access *one = w->group->accesses + n;
    LANES_IN(l, one->wave == w->index ? one->lanes : 0) {
      if (address - one->base - one->offsets[l] >= one->size) continue;
      if (one->writes || one->is_atomic) return;
      if (!run->guesses) run->guesses = zeroed(run, run->launch->code->size / 4);
      if (run->guesses[one->op->at / 4] == UNKNOWN) run->guesses[one->op->at / 4] = GUESS;
      return;
    }
  }
}

bool is_guess(const Run *run, const Op *op) {
  u8 known = run->guesses ? run->guesses[op->at / 4] : UNKNOWN;
  return known == GUESS || known == CONTESTED_GUESS;
}

void note_contested(Run *run, const Op *guess) {
  if (run->guesses[guess->at / 4] != GUESS || run->contested_count == MOST_CONTESTED) return;
  run->guesses[guess->at / 4] = CONTESTED_GUESS;
  run->contested[run->contested_count++] = guess->at;
}

// A wrong guess only makes the loop go round once more. So one that changes the result is more
// than a guess. Returns whether there was any such.
bool find_used_guesses(Run *run) {
  if (!run->contested_count || !record(run, (Order){FIRST_TO_LAST, AT_BARRIERS})) return false;
  if (run->is_explaining || !are_values_used(run, run->contested, run->contested_count))
    return false;
  u32 used[MOST_CONTESTED], count = 0;
  for (const u32 *at = run->contested; at < run->contested + run->contested_count; at++)
    if (are_values_used(run, at, 1)) used[count++] = *at;
  for (u32 n = 0; n < count; n++) run->guesses[used[n] / 4] = MORE_THAN_A_GUESS;
  return count;
}
