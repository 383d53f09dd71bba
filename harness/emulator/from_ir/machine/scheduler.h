// Which lanes run. A wave always runs the earliest block that has lanes waiting, and the waves of
// a workgroup run one after another, each as far as the next barrier.

// A wave that loops this often, or sleeps, lets the others run: it may be waiting for one of them.
enum { TURNS_BEFORE_YIELD = 1 << 14 };

static void stop(Wave *w, int status, u32 lane, u32 site, const char *format, ...) {
  Machine *m = w->machine;
  char what[600];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(what, sizeof what, format, arguments);
  va_end(arguments);
  const char *line = TEXT(site), *at = *line ? " at " : "", *name = TEXT(m->kernel->name);
  char *message = m->launch->message;
  if (status < GFX_FAULT)
    snprintf(message, sizeof m->launch->message, "%s%s%s", what, at, line);
  else
    snprintf(message, sizeof m->launch->message,
             "Kernel %.200s%s%s: lane %u of wave %u in block (%u, %u, %u) %s", name, at, line, lane,
             w->index, m->group[0], m->group[1], m->group[2], what);
  longjmp(*m->exit, status);
}

static void reject_stale(Wave *w, u64 lanes, u32 site, const char *use) {
  u32 lane = __builtin_ctzll(lanes), origin = w->inactive_read[lane].site;
  if (!origin)
    stop(w, GFX_INACTIVE_LANE, lane, site,
         "%s a value that another wave read from an inactive lane", use);
  stop(w, GFX_INACTIVE_LANE, lane, site, "%s a value that was read from inactive lane %u%s%s", use,
       w->inactive_read[lane].lane, *TEXT(origin) ? " at " : "", TEXT(origin));
}

// whether it is a fault, message, site
OPERATION(stop) {
  stop(w, op[0] ? GFX_TRAP : GFX_NOT_MODELLED, __builtin_ctzll(w->exec), op[2], "%s", TEXT(op[1]));
}

#define DEFINE_KEEP(name, T)                                                                     \
  INLINE void name(Register *restrict d, const Register *value, const u32 *on, u64 lanes) {      \
    LANES(l) {                                                                                   \
      typeof(d->T[0]) fresh = value->T[l], old = d->T[l];                                        \
      d->T[l] = on[l] ? fresh : old;                                                             \
    }                                                                                            \
    d->stale = (d->stale & ~lanes) | (value->stale & lanes);                                     \
  }                                                                                              \
  OPERATION(name) { return name(R(0), R(1), w->on, w->exec), op + 2; }
// result, value: a copy that leaves inactive lanes alone
DEFINE_KEEP(keep32, u)
DEFINE_KEEP(keep64, U)

INLINE void activate(Wave *w, u64 lanes) {
  if (w->exec != lanes) spread(w->on, w->exec = lanes);
}

INLINE void wait_at(Wave *w, u32 start, u64 lanes) {
  u32 n = w->waiting_count;
  while (n && w->waiting[n - 1].start < start) n--;
  if (n && w->waiting[n - 1].start == start) {
    w->waiting[n - 1].lanes |= lanes;
    return;
  }
  for (u32 moved = w->waiting_count++; moved > n; moved--)
    w->waiting[moved] = w->waiting[moved - 1];
  w->waiting[n] = (Waiting){start, lanes};
}

// target, site, narrow assignments, all assignments; condition, pairs of variable and value
OPERATION(edge) {
  const u32 *end = op + 5 + 2 * op[3];
  if (R(4)->stale & w->remaining) reject_stale(w, R(4)->stale & w->remaining, op[1], "branches on");
  u64 taken = lanes_where(R(4)) & w->remaining;
  if (!taken) return end;
  if (op[3]) activate(w, taken);
  for (u32 n = 0; n < op[3]; n++)
    (n < op[2] ? run_keep32 : run_keep64)(w, op + 5 + 2 * n);
  if (op[0]) wait_at(w, op[0], taken);
  if (w->remaining &= ~taken) return end;
  if (!w->waiting_count) return w->resume = NULL;
  Waiting next = w->waiting[--w->waiting_count];
  activate(w, w->remaining = next.lanes);
  w->resume = w->machine->code + next.start;
  return w->resume < op && ++w->turns % TURNS_BEFORE_YIELD == 0 ? NULL : w->resume;
}

// `ranges` is a count, and then the start and end of each.
static int in_ranges(const u32 *ranges, u32 position) {
  for (u32 n = 0; n < ranges[0]; n++)
    if (ranges[1 + 2 * n] <= position && position < ranges[2 + 2 * n]) return 1;
  return 0;
}

#define SKIPS_BARRIER "does not reach a barrier that other lanes wait at"

// site, rule. control_flow.py explains the rule.
OPERATION(barrier) {
  const u32 *work = program + op[1], *leads = work + 1 + 2 * work[0];
  for (u32 n = 0; n < w->waiting_count; n++)
    if (in_ranges(leads, w->waiting[n].start))
      stop(w, GFX_SKIPPED_BARRIER, __builtin_ctzll(w->waiting[n].lanes), op[0], SKIPS_BARRIER);
  w->barrier = op;
  w->resume = op + 2;
  return NULL;
}

#define HANDLER(name) run_##name,
static const u32 *(*const handlers[])(Wave *, const u32 *) = {EACH_OPERATION(HANDLER)};

// Like the hardware, this counts arrivals: Triton's waves meet at different barriers on purpose.
static int release_barrier(Machine *m) {
  Wave *end = m->waves + m->wave_count;
  const u32 *barrier = NULL;
  for (Wave *w = m->waves; w < end; w++)
    if (w->barrier) barrier = w->barrier;
  for (Wave *w = m->waves; barrier && w < end; w++) {
    if (!w->resume && w->last_access && in_ranges(program + barrier[1], w->last_access - m->code))
      stop(w, GFX_SKIPPED_BARRIER, 0, barrier[0], SKIPS_BARRIER);
    w->barrier = w->last_access = NULL;
  }
  return barrier != NULL;
}

static void start_group(Machine *m, u64 number) {
  for (u32 d = 0; d < 3; d++)
    m->group[d] = number % m->launch->grid[d], number /= m->launch->grid[d];
  memset(m->local, 0xff, m->lds_bytes);  // a float that was never written is a NaN
  m->has_stale_bytes = 0;
  for (u32 n = 0; n < m->wave_count; n++) {
    Wave *w = m->waves + n;
    u32 lanes = m->threads - n * WAVE;
    activate(w, w->remaining = lanes < WAVE ? (1ull << lanes) - 1 : ALL_LANES);
    w->resume = m->code + 1;
    w->last_access = NULL;
    w->turns = 0;
  }
}

// Returns whether the workgroup has more to do, having yielded.
static int run_group(Machine *m) {
  // Every other workgroup runs its waves last to first, which shows up more missing barriers.
  int yielded = 0, backwards = (m->group[0] ^ m->group[1] ^ m->group[2]) & 1;
  do {
    for (u32 n = 0; n < m->wave_count; n++) {
      Wave *w = m->waves + (backwards ? m->wave_count - 1 - n : n);
      if (w->barrier) continue;
      for (const u32 *op = w->resume; op;) op = handlers[*op](w, op + 1);
      yielded |= w->resume && !w->barrier;
    }
  } while (!yielded && release_barrier(m));
  return yielded;
}
