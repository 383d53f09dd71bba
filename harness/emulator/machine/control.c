// Operations that steer a wave, and the host's floating-point mode.
#include "machine.h"

enum { SLEEP_WORK = 64, CLOCK_STEP = 1000 };

static const Op *enter(Wave *w, const Op *from, u64 offset) {
  const Block *block = block_at(w, from, offset);
  if ((w->group->work += block->work) < w->turn_ends) return block->ops;
  w->resume = block->ops;
  return NULL;
}

INLINE u64 next_offset(const Op *op) { return (u64)op->at + op->size; }
INLINE u64 code_base(const Wave *w) { return (u64)w->group->run->launch->code->base; }

// k: the distance from the next instruction
OPERATION(jump) { return enter(w, op, next_offset(op) + (i32)op->k); }

// a: a condition. b: the value of it for which to jump. k: the distance from the next instruction
OPERATION(branch) {
  return enter(w, op, next_offset(op) + (w->file[op->a] == op->b ? (i32)op->k : 0));
}

// a: an address
OPERATION(jump_to) { return enter(w, op, wide_scalar(w, op->a) - code_base(w)); }

// d: gets the address of the next instruction
OPERATION(next_address) {
  set_wide_scalar(w, op->d, code_base(w) + next_offset(op));
  return op + 1;
}

OPERATION(end) {
  finish_all_loads(w);
  w->state = ENDED;
  return NULL;
}

OPERATION(trap) {
  fault(w, op, TRAP, __builtin_ctzg(active_lanes(w), 0),
        "trapped, as a failed assert or abort() does");
}

OPERATION(unmodelled) { give_up(w->group->run, NOT_MODELLED, "%s", text_of(w->group->run, op)); }

// a: a condition on what the instruction was given, without which we do not model it
OPERATION(require) {
  Run *run = w->group->run;
  if (!w->file[op->a]) give_up(run, NOT_MODELLED, "the values given to %s", text_of(run, op));
  return op + 1;
}

// Lanes that are inactive here may have returned, which is no fault. It is one if they come back.
OPERATION(barrier) {
  if (active_lanes(w) & w->skipping) skips_barrier(w, op, active_lanes(w) & w->skipping);
  if (w->threads & ~active_lanes(w) & ~w->skipping) w->skipped_barrier = op;
  w->skipping = w->threads & ~active_lanes(w);
  w->state = AT_BARRIER;
  w->resume = op + 1;
  return NULL;
}

// A wave sleeps when it waits: for another wave, or for the host.
OPERATION(sleep) {
  Run *run = w->group->run;
  const char *lacking = run->launch->host->serve();
  if (lacking) give_up(run, NOT_MODELLED, "%s", lacking);
  w->group->work += SLEEP_WORK;
  w->resume = op + 1;
  return NULL;
}

// d: gets the time. It passes only when the wave looks, so that a timed wait ends, and so that it
// does not depend on the order of the waves.
OPERATION(clock) {
  set_wide_scalar(w, op->d, ++w->clock * CLOCK_STEP);
  return op + 1;
}

// The host's control word for one of MODE's two settings: 0 for fp32, and 1 for fp16 and fp64.
static u32 host_mode(u32 mode, u32 setting) {
  static const u32 roundings[] = {_MM_ROUND_NEAREST, _MM_ROUND_UP, _MM_ROUND_DOWN,
                                  _MM_ROUND_TOWARD_ZERO};
  u32 rounding = mode >> 2 * setting & 3, subnormals = mode >> (4 + 2 * setting);
  return _MM_MASK_MASK | roundings[rounding] | (subnormals & 1 ? 0 : _MM_DENORMALS_ZERO_ON) |
         (subnormals & 2 ? 0 : _MM_FLUSH_ZERO_ON);
}

void use_exact_floats(void) { _mm_setcsr(_MM_MASK_MASK); }

void use_float_mode(Wave *w) {
  u32 narrow = host_mode(w->file[MODE], 0);
  w->modes_differ = narrow != host_mode(w->file[MODE], 1);
  _mm_setcsr(narrow);
}

const Op *run_in_wide_mode(Wave *w, const Op *op) {
  w->modes_differ = false;
  _mm_setcsr(host_mode(w->file[MODE], 1));
  op = handlers[op->code](w, op);
  use_float_mode(w);
  return op;
}

OPERATION(mode_changed) { return use_float_mode(w), op + 1; }
