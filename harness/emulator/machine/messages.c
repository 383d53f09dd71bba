// Ends a launch early, and says why: which kernel, at which line, and in which thread.
#include <stdarg.h>

#include "machine.h"

enum { PLACE_BYTES = 200 };

#define FORMAT_ARGUMENTS(text, format)                 \
  va_list arguments;                                   \
  va_start(arguments, format);                         \
  vsnprintf(text, sizeof text, format, arguments);     \
  va_end(arguments)

__attribute__((noreturn)) static void end_launch(Run *run, Status status) {
  run->status = status;
  longjmp(run->exit, 1);
}

void give_up(Run *run, Status status, const char *format, ...) {
  char reason[sizeof run->launch->message];
  FORMAT_ARGUMENTS(reason, format);
  if (!run->fault) strcpy(run->launch->message, reason);  // or else that fault stands
  end_launch(run, status);
}

void *allocated(Run *run, void *memory) {
  if (!memory) give_up(run, HOST_MEMORY, "a launch that needs more memory than this machine has");
  return memory;
}

void *zeroed(Run *run, size_t size) { return allocated(run, calloc(1, size ?: 1)); }

// The source line where the code object has line tables, and else the instruction.
static void describe_place(Run *run, const Op *op, char place[PLACE_BYTES]) {
  if (!source_line(run, op->at, place, PLACE_BYTES))
    snprintf(place, PLACE_BYTES, "offset %#x (%s)", op->at, text_of(run, op));
}

static void describe(Run *run, const Op *op, const u32 group[3], u32 wave, u32 lane,
                     const char *problem) {
  char place[PLACE_BYTES];
  describe_place(run, op, place);
  snprintf(run->launch->message, sizeof run->launch->message,
           "Kernel %.120s at %s: lane %u of wave %u in block (%u, %u, %u) %s", run->launch->name,
           place, lane, wave, group[0], group[1], group[2], problem);
}

// Only the first fault of a run that changes no value is reported. Finding a line takes time.
static bool is_reported(const Run *run) {
  return (run->trial == AS_USUAL || run->trial == RECORDING) && !run->fault;
}

void fault(Wave *w, const Op *op, Status status, u32 lane, const char *format, ...) {
  Run *run = w->group->run;
  char problem[PROBLEM_BYTES];
  FORMAT_ARGUMENTS(problem, format);
  if (is_reported(run)) {
    describe(run, op, w->group->id, w->index, lane, problem);
    run->fault = status;
  }
  run->faulting = w, run->place_of_fault = interval_of(w->group);
  end_launch(run, status);
}

void skips_barrier(Wave *w, const Op *op, u64 lanes) {
  char place[PLACE_BYTES] = "";
  if (is_reported(w->group->run)) describe_place(w->group->run, op, place);
  fault(w, w->skipped_barrier, SKIPPED_BARRIER, __builtin_ctzll(lanes),
        "does not reach a barrier that other lanes wait at, and carries on at %s", place);
}

static void describe_wait(const Run *run, const Suspect *s, const char *other,
                          char problem[PROBLEM_BYTES]) {
  static const char *const counters[COUNTERS] = {
      [VECTOR_MEMORY_COUNTER] = "s_waitcnt vmcnt (s_wait_loadcnt on gfx12)",
      [LDS_COUNTER] = "s_waitcnt lgkmcnt (s_wait_dscnt on gfx12)",
      [SCALAR_MEMORY_COUNTER] = "s_waitcnt lgkmcnt(0) (s_wait_kmcnt on gfx12)",
      [ASYNC_COUNTER] = "s_wait_asynccnt",
  };
  u32 number = s->offset;
  bool is_accumulator = number >= 384 && run->lanes == 64;
  if (s->is_in_lds)
    snprintf(
        problem, PROBLEM_BYTES,
        "uses LDS at offset %u before wave %u has waited for its copy at %s. Wait for it with %s%s",
        number, s->other_wave, other, counters[s->other.b],
        s->wave == s->other_wave ? "" : ", and then at a barrier");
  else
    snprintf(problem, PROBLEM_BYTES,
             "uses %c%u before it has waited for the load at %s. Wait for it with %s",
             number < 128 ? 's' : is_accumulator ? 'a' : 'v',
             number - (number < 128 ? 0 : is_accumulator ? 384 : 128), other, counters[s->other.b]);
}

static void describe_race(const Suspect *s, const char *other, char problem[PROBLEM_BYTES]) {
  char memory[40] = "global memory";
  if (s->is_in_lds) snprintf(memory, sizeof memory, "LDS at offset %u", (u32)s->offset);
  snprintf(problem, PROBLEM_BYTES,
           "%s %s, which wave %u writes at %s, with no barrier between. That is a race: the result "
           "depends on which comes first. Put a barrier (__syncthreads or tl.debug_barrier) "
           "between them",
           s->writes ? "writes" : "reads", memory, s->other_wave, other);
}

void describe_suspect(Run *run, const Suspect *s) {
  char other[PLACE_BYTES] = "", problem[PROBLEM_BYTES];
  if (!s->found_by) {
    snprintf(run->launch->message, sizeof run->launch->message,
             "Kernel %.120s has a race: its result depends on the order of its waves. It has too "
             "many accesses that could be the cause for us to name the two", run->launch->name);
    return;
  }
  if (s->kind == MISSING_WAIT || s->kind == RACE) describe_place(run, &s->other, other);
  if (s->kind == MISSING_WAIT) describe_wait(run, s, other, problem);
  else if (s->kind == RACE) describe_race(s, other, problem);
  else if (s->kind == BAD_READ) describe_stray(run, s->offset, 4, s->writes, problem);
  else
    snprintf(problem, sizeof problem,
             "reads a value from inactive lane %u, and the result depends on it", (u32)s->offset);
  describe(run, &s->op, s->group_id, s->wave, s->lane, problem);
}
