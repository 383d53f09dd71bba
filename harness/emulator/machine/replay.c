// Records what a launch leaves to chance, and replays it: the order of its atomics, and which
// workgroup runs when. A correct kernel's result may depend on those. So a trial holds them fixed,
// and changes only the order of the plain accesses around them.
#include "machine.h"

static void *grown(Run *run, void *items, size_t count, size_t size) {
  bool is_full = !(count & (count - 1));  // the room doubles at each power of two
  return is_full ? allocated(run, realloc(items, (count ? 2 * count : 1) * size)) : items;
}

void begin_stint(Group *group) {
  Run *run = group->run;
  Recording *r = &run->recording;
  r->stints = grown(run, r->stints, r->stint_count, sizeof *r->stints);
  r->stints[r->stint_count++] = (Stint){group->ordinal, UINT32_MAX, r->ticket_count};
}

void end_stint(Group *group, bool is_cut) {
  Recording *r = &group->run->recording;
  Stint *stint = r->stints + r->stint_count - 1;
  stint->barriers = group->barriers, stint->is_cut = is_cut;
}

bool needs_ticket(const Wave *w, const Op *op) {
  if (op->code == OP_ATOMIC) return true;
  bool is_scalar = op->code == OP_SCALAR_LOAD || op->code == OP_SCALAR_STORE;
  bool is_coherent = is_scalar ? op->c & IS_COHERENT : w->is_coherent && is_global_access(w);
  return is_coherent || is_guess(w->group->run, op);
}

bool would_write(Wave *w, const Op *op) {
  if (op->code == OP_ATOMIC) return would_change_memory(w, op);
  return op->code == OP_STORE || op->code == OP_SCALAR_STORE;
}

static void record_ticket(Wave *w, const Op *op, bool writes) {
  Run *run = w->group->run;
  Recording *r = &run->recording;
  r->tickets = grown(run, r->tickets, r->ticket_count, sizeof *r->tickets);
  r->tickets[r->ticket_count++] = (Ticket){op->at, w->group->barriers, w->index, writes};
  r->stints[r->stint_count - 1].tickets_end = r->ticket_count;
}

// Returns the stint's next ticket before the next barrier, or NULL. It passes over those of waves
// that have gone on without using them.
static const Ticket *next_ticket(Group *group) {
  Run *run = group->run;
  for (; run->next_ticket < run->stint->tickets_end; run->next_ticket++) {
    const Ticket *ticket = run->recording.tickets + run->next_ticket;
    if (ticket->barriers > group->barriers) break;
    if (ticket->barriers == group->barriers && !has_arrived(group->waves[ticket->wave]))
      return ticket;
  }
  return NULL;
}

// Whether the wave has a ticket for this instruction before its next one that writes.
static bool is_expected(const Wave *w, const Op *op, const Ticket *next) {
  enum { LOOKED_AHEAD = 1024 };
  const Run *run = w->group->run;
  const Ticket *end = run->recording.tickets + run->stint->tickets_end;
  for (const Ticket *one = next; one < end && one < next + LOOKED_AHEAD; one++)
    if (one->wave == w->index && (one->at == op->at || one->writes)) return one->at == op->at;
  return false;
}

// A harmless race can make a wave skip an atomic that changed nothing, or make an extra one. So a
// ticket need not match the atomic at hand.
bool take_ticket(Wave *w, const Op *op, bool writes) {
  Group *group = w->group;
  Run *run = group->run;
  if (run->trial == RECORDING) record_ticket(w, op, writes);
  if (!run->stint) return true;
  for (const Ticket *ticket; (ticket = next_ticket(group)); run->next_ticket++) {
    if (ticket->wave != w->index) return false;
    if (ticket->at == op->at && ticket->writes == writes) {
      run->next_ticket++;
      return true;
    }
    if (ticket->writes || !is_expected(w, op, ticket)) return true;  // an extra one
  }
  bool goes_on_later = run->stint->is_cut && run->stint->barriers == group->barriers;
  return !goes_on_later;
}

// `would_give_way` says whether the workgroup would stop here of its own accord.
bool is_stint_over(Group *group, bool would_give_way) {
  const Stint *stint = group->run->stint;
  if (group->barriers != stint->barriers) return group->barriers > stint->barriers;
  return !stint->is_cut || (would_give_way && !next_ticket(group));
}
