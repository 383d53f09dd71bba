/* Gives launches to the emulator's machine, which is a library of its own. */
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <time.h>

#include "runtime.h"

static void *machine;

/* Journals how a launch ended in the emulator, and returns the launch's status. */
int report_launch(const char *kernel, Status status, const char *message) {
  static const Event events[] = {
      [EXECUTED] = {"executed"},
      [NOT_MODELLED] = {"recorded", .reason = "not_modelled"},
      [TOO_LARGE] = {"recorded", .reason = "too_large"},
      [HOST_MEMORY] = {"recorded", .reason = "host_memory"},
      [FAULT] = {"fault", .reason = "other"},
      [BAD_WRITE] = {"fault", .reason = "write_out_of_bounds"},
      [BAD_READ] = {"fault", .reason = "read_out_of_bounds"},
      [INACTIVE_LANE] = {"fault", .reason = "inactive_lane"},
      [SKIPPED_BARRIER] = {"fault", .reason = "skipped_barrier"},
      [RACE] = {"fault", .reason = "race"},
      [MISSING_WAIT] = {"fault", .reason = "missing_wait"},
      [TRAP] = {"fault", .reason = "trap"},
  };
  Event event = events[status];
  event.name = kernel;
  event.detail = message;
  journal(event);
  return status >= FAULT ? fail(hipErrorIllegalAddress) : hipSuccess;
}

static uint64_t work_limit(void) {
  const char *text = getenv("GFXMATRIX_WORK_LIMIT");
  return text ? strtoull(text, NULL, 10) : UINT64_MAX;
}

static uint64_t mixed(uint64_t sum, const void *bytes, size_t size) { /* FNV-1a */
  for (size_t n = 0; n < size; n++) sum = (sum ^ ((const unsigned char *)bytes)[n]) * 0x100000001b3;
  return sum;
}

/* How often each kernel has been launched on each grid, by a hash of the two. Counting these apart
   keeps a launch that a library makes only once, as it starts, from changing the others' seeds. */
static uint32_t launch_counts[4096];

/* A test calls this first, so that it gets the same seeds whichever tests ran before it. */
EXPORT void gfxmatrixRestartSeeds(void) { memset(launch_counts, 0, sizeof launch_counts); }

static uint64_t next_seed(const Launch *launch) {
  const char *chosen = getenv("GFXMATRIX_SEED") ?: "";
  uint64_t kind =
      mixed(mixed(1, launch->name, strlen(launch->name)), launch->threads, sizeof launch->threads);
  uint32_t count = launch_counts[(kind >> 20) % (sizeof launch_counts / sizeof *launch_counts)]++;
  return mixed(mixed(kind, &count, sizeof count), chosen, strlen(chosen));
}

static _Thread_local sigjmp_buf *after_a_crash;
static struct sigaction programs_handler;
static int has_crashed;

static void on_crash(int signal) {
  if (after_a_crash) siglongjmp(*after_a_crash, 1);
  sigaction(signal, &programs_handler, NULL); /* another thread's, which now faults again */
}

/* A crash of the emulator is no verdict on the kernel. After one, we trust it with nothing more. */
static Status execute_guarded(Launch *launch) {
  sigjmp_buf after;
  volatile Status status = NOT_MODELLED;
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_crash}, &programs_handler);
  if (sigsetjmp(after, 1)) has_crashed = 1;
  after_a_crash = &after;
  if (has_crashed) snprintf(launch->message, sizeof launch->message, "the emulator crashed");
  else status = ((__typeof(gfxmatrix_execute) *)dlsym(machine, "gfxmatrix_execute"))(launch);
  after_a_crash = NULL;
  sigaction(SIGSEGV, &programs_handler, NULL);
  return status;
}

static time_t last_news;

/* Shows `check`, about once a second, that a long launch is slow and does not hang. */
static void journal_progress(void) {
  if (time(NULL) != last_news && getenv("GFXMATRIX_CHECK")) journal((Event){"progress"});
  last_news = time(NULL);
}

static Status run(Launch *launch) {
  const char *path = getenv("GFXMATRIX_MACHINE");
  if (!machine && !(path && (machine = dlopen(path, RTLD_NOW)))) {
    snprintf(launch->message, sizeof launch->message, "the emulator did not load: %s",
             path ? dlerror() : "GFXMATRIX_MACHINE is not set");
    return NOT_MODELLED;
  }
  launch->allocations = allocations(&launch->allocation_count);
  launch->work_limit = work_limit();
  launch->seed = next_seed(launch);
  launch->host = host_calls();
  launch->on_progress = journal_progress, last_news = time(NULL);
  Status status = execute_guarded(launch);
  size_t used = strlen(launch->message);
  if (status == TRAP && *failed_assertion())
    snprintf(launch->message + used, sizeof launch->message - used, ": %s", failed_assertion());
  return status;
}

int execute(Launch *launch, const KernelFacts *kernel, void **pointers, void **extra) {
  lock();
  int error = write_arguments(launch, kernel, pointers, extra);
  if (!error) {
    error = report_launch(launch->name, run(launch), launch->message);
    free_arguments(launch);
  }
  unlock();
  return error;
}

void forget_translations(Code *code) {
  if (machine && !has_crashed)
    ((__typeof(gfxmatrix_forget) *)dlsym(machine, "gfxmatrix_forget"))(code);
}
