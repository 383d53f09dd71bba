// Which wave wins an atomic is left to chance on a GPU too, and a result may depend on it. So a
// trial makes the atomics that change memory in the order that they first had.
#include "machine.h"

enum { MOST_ATOMICS = 1 << 24 };

static bool keeps_order_of_atomics(const Run *run) {
  return run->trial >= WAVES_REVERSED && run->trial < MIRRORED;
}

const Ticket *next_ticket(const Run *run) {
  bool applies = keeps_order_of_atomics(run) && run->next_atomic < run->atomic_count;
  return applies ? run->atomics + run->next_atomic : NULL;
}

static bool has_next_ticket(const Wave *w) {
  const Ticket *next = next_ticket(w->group->run);
  return next && next->group_ordinal == w->group->ordinal && next->wave == w->index;
}

bool may_make_atomic(Wave *w) {
  bool may = !keeps_order_of_atomics(w->group->run) || w->may_overtake || has_next_ticket(w);
  w->may_overtake = false;
  return may;
}

void note_atomic(Wave *w, bool changed_memory) {
  Run *run = w->group->run;
  if (changed_memory) w->group->repeated_reads = 0;  // so it is not just waiting
  if (!changed_memory || run->waves_of_a_group == 1) return;
  if (run->trial != run->baseline) return (void)(run->next_atomic += has_next_ticket(w));
  w->group->took_ticket = true;
  if (run->atomic_count == MOST_ATOMICS) return;
  if (!run->atomics) run->atomics = allocated(run, malloc(MOST_ATOMICS * sizeof *run->atomics));
  run->atomics[run->atomic_count++] = (Ticket){w->group->ordinal, w->index};
}
