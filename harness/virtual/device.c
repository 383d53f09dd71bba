/* The one device: choosing it, its settings, and its context. */
#include <dlfcn.h>

#include "work.h"

static Device described;

static void describe(void) {
  Device *d = &described;
  const char *text = getenv("GFXMATRIX_DEVICE");
  if (text && sscanf(text, "%63s %d %d %d %d %d %d %d %d %u %u %zu %d %d %d %127[^\n]",
                     d->target_id, &d->wave_size, &d->max_threads, &d->lds_bytes,
                     &d->compute_units, &d->multiprocessors, &d->xcds, &d->kfd_version,
                     &d->hip_version, &d->elf_mach, &d->generic_mach, &d->memory_bytes,
                     &d->is_integrated, &d->pci_device, &d->pci_revision, d->name) == 16)
    return;
  fputs("gfxmatrix: the virtual HIP runtime was loaded without GFXMATRIX_DEVICE\n", stderr);
  abort();
}

const Device *device(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, describe);
  return &described;
}

bool is_hip_7(void) { return device()->hip_version >= 70000000; }

int check_device(int index) { return index ? fail(hipErrorInvalidDevice) : succeed(); }

int give(int *result, int value) {
  REQUIRE(result, hipErrorInvalidValue);
  *result = value;
  return succeed();
}

EXPORT int hipInit(unsigned flags) { return flags ? fail(hipErrorInvalidValue) : succeed(); }
EXPORT int hipGetDeviceCount(int *count) { return give(count, 1); }
EXPORT int hipGetDevice(int *index) { return give(index, 0); }
EXPORT int hipSetDevice(int index) { return check_device(index); }
EXPORT int hipDeviceGet(int *handle, int index) { return check_device(index) ?: give(handle, 0); }
EXPORT int hipRuntimeGetVersion(int *version) { return give(version, device()->hip_version); }
ALIAS(hipDriverGetVersion, hipRuntimeGetVersion)

EXPORT int hipChooseDeviceR0600(int *index, const void *wanted) {
  return wanted ? give(index, 0) : fail(hipErrorInvalidValue);
}
ALIAS(hipChooseDevice, hipChooseDeviceR0600)
ALIAS(hipChooseDeviceR0000, hipChooseDeviceR0600)

EXPORT int hipGetProcAddress(const char *name, void **address, int version, uint64_t flags,
                             int *status) {
  REQUIRE(name && *name && address, hipErrorInvalidValue);
  Dl_info self;
  dladdr((void *)describe, &self);
  if (version >= 600 && !strcmp(name, "hipGetDeviceProperties"))
    name = "hipGetDevicePropertiesR0600";
  *address = dlsym(dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
  if (status) *status = !*address;
  return *address ? succeed() : fail(hipErrorInvalidValue);
}

EXPORT int hipGetDriverEntryPoint(const char *name, void **address, uint64_t flags, int *status) {
  return hipGetProcAddress(name, address, device()->hip_version / 100000, flags, status);
}
PER_THREAD_TOO(hipGetDriverEntryPoint)

/* Peers. A device is not its own peer, and there is no other. */

EXPORT int hipDeviceCanAccessPeer(int *can, int index, int peer) {
  return check_device(index) ?: check_device(peer) ?: give(can, 0);
}

EXPORT int hipDeviceEnablePeerAccess(void) { return fail(hipErrorInvalidDevice); }
ALIAS(hipDeviceDisablePeerAccess, hipDeviceEnablePeerAccess)
ALIAS(hipDeviceGetP2PAttribute, hipDeviceEnablePeerAccess)

/* Settings. */

static int schedule;

EXPORT int hipSetDeviceFlags(unsigned flags) {
  enum { SCHEDULES = 7, ALL_FLAGS = 0x1f };
  REQUIRE(flags <= ALL_FLAGS && __builtin_popcount(flags & SCHEDULES) < 2, hipErrorInvalidValue);
  schedule = flags & SCHEDULES;
  return succeed();
}

EXPORT int hipGetDeviceFlags(int *flags) { return give(flags, schedule); }

enum { STACK_LIMIT, PRINTF_LIMIT, HEAP_LIMIT, FIRST_SCRATCH_LIMIT = 0x1000 };
static size_t limits[] = {[STACK_LIMIT] = 1024, [HEAP_LIMIT] = 8 << 20};

static int check_limit(unsigned limit) {
  if (limit >= FIRST_SCRATCH_LIMIT && is_hip_7()) return gap("the limits on scratch memory");
  REQUIRE(limit <= HEAP_LIMIT, hipErrorInvalidValue);
  return limit == PRINTF_LIMIT ? fail(hipErrorUnsupportedLimit) : succeed();
}

EXPORT int hipDeviceGetLimit(size_t *value, unsigned limit) {
  REQUIRE(value, hipErrorInvalidValue);
  TRY(check_limit(limit));
  *value = limits[limit];
  return succeed();
}

EXPORT int hipDeviceSetLimit(unsigned limit, size_t value) {
  enum { MOST_STACK_BYTES = 128 << 10 }; /* gfx9's, which is the least */
  TRY(check_limit(limit));
  if (limit == STACK_LIMIT && value >= MOST_STACK_BYTES) return gap("a stack this large");
  limits[limit] = limit == STACK_LIMIT ? round_up(value, 16) : value;
  return succeed();
}

size_t stack_limit(void) { return limits[STACK_LIMIT]; }

/* AMD's GPUs have one layout of caches and LDS, so HIP checks these requests and drops them. */
static int ignore_choice(unsigned choice, unsigned choices) {
  REQUIRE(choice < choices, hipErrorInvalidValue);
  return is_hip_7() ? check_unsafe_call() : succeed();
}
EXPORT int hipDeviceSetCacheConfig(unsigned choice) { return ignore_choice(choice, 4); }
EXPORT int hipDeviceSetSharedMemConfig(unsigned choice) { return ignore_choice(choice, 3); }
EXPORT int hipDeviceGetCacheConfig(int *no_preference) { return give(no_preference, 0); }
EXPORT int hipDeviceGetSharedMemConfig(int *four_bytes) { return give(four_bytes, 1); }

EXPORT int hipDeviceSynchronize(void) {
  TRY(check_no_capture(hipErrorStreamCaptureUnsupported));
  await_host_function();
  return succeed();
}

EXPORT int hipDeviceReset(void) {
  await_host_function();
  free_all_memory();
  schedule = 0;
  return succeed();
}

/* HIP itself has no profiler to start. */
EXPORT int hipProfilerStart(void) { return fail(hipErrorNotSupported); }
ALIAS(hipProfilerStop, hipProfilerStart)

/* Contexts. In HIP a context is its device. */

static _Thread_local int pushed_contexts;

EXPORT int hipCtxGetCurrent(const void **context) {
  REQUIRE(context, hipErrorInvalidValue);
  *context = device();
  return succeed();
}

EXPORT int hipCtxPushCurrent(const void *context) {
  REQUIRE(context == device(), hipErrorInvalidContext);
  pushed_contexts++;
  return succeed();
}

EXPORT int hipCtxPopCurrent(const void **context) {
  REQUIRE(pushed_contexts, hipErrorInvalidContext);
  pushed_contexts--;
  return context ? hipCtxGetCurrent(context) : succeed();
}

EXPORT int hipCtxSetCurrent(const void *context) {
  if (pushed_contexts) pushed_contexts--;
  return context ? hipCtxPushCurrent(context) : succeed();
}

EXPORT int hipCtxCreate(const void **context, unsigned flags, int index) {
  REQUIRE(!index, hipErrorInvalidValue);
  return hipCtxGetCurrent(context) ?: hipCtxPushCurrent(*context);
}

EXPORT int hipCtxDestroy(const void *context) {
  return context ? hipCtxSetCurrent(NULL) : fail(hipErrorInvalidValue);
}

ALIAS(hipCtxGetDevice, hipGetDevice)

EXPORT int hipDevicePrimaryCtxRetain(const void **context, int index) {
  return check_device(index) ?: hipCtxGetCurrent(context);
}
ALIAS(hipDevicePrimaryCtxRelease, hipSetDevice)

EXPORT int hipDevicePrimaryCtxGetState(unsigned *flags, int *is_active, int index) {
  if (flags) *flags = 0;
  if (is_active) *is_active = true;
  return check_device(index);
}
