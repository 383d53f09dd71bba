/* The device's description, errors, streams and events. */
#include <dlfcn.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "runtime.h"

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }

static Device described;

static void describe(void) {
  Device *d = &described;
  const char *text = getenv("GFXMATRIX_DEVICE");
  if (text && sscanf(text, "%63s %d %d %d %d %d %d %d %d %u %u %127[^\n]", d->target_id,
                     &d->wave_size, &d->max_threads, &d->lds_bytes, &d->compute_units,
                     &d->multiprocessors, &d->xcds, &d->kfd_version, &d->hip_version,
                     &d->elf_mach, &d->generic_mach, d->name) == 12)
    return;
  fputs("gfxmatrix: the virtual HIP runtime was loaded without GFXMATRIX_DEVICE\n", stderr);
  abort();
}

const Device *device(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, describe);
  return &described;
}

static _Thread_local int last_error;
int fail(int error) { return last_error = error; }

int gap(const char *what) {
  journal((Event){"gap", what, .reason = "not_modelled"});
  return fail(hipErrorNotSupported);
}

EXPORT int hipPeekAtLastError(void) { return last_error; }

EXPORT int hipGetLastError(void) {
  int error = last_error;
  last_error = hipSuccess;
  return error;
}
ALIAS(hipExtGetLastError, hipGetLastError)

EXPORT const char *hipGetErrorName(int error) {
#define X(name, code, text) if (error == code) return #name;
  HIP_ERRORS(X)
#undef X
  return "hipErrorUnknown";
}

EXPORT const char *hipGetErrorString(int error) {
#define X(name, code, text) if (error == code) return text;
  HIP_ERRORS(X)
#undef X
  return "unknown error";
}

static int give(int *result, int value) {
  if (!result) return fail(hipErrorInvalidValue);
  *result = value;
  return hipSuccess;
}

EXPORT int hipGetDeviceCount(int *count) { return give(count, 1); }
EXPORT int hipGetDevice(int *index) { return give(index, 0); }
EXPORT int hipSetDevice(int index) { return index ? fail(hipErrorInvalidDevice) : hipSuccess; }
EXPORT int hipDeviceGet(int *handle, int index) { return hipSetDevice(index) ?: give(handle, 0); }
EXPORT int hipRuntimeGetVersion(int *version) { return give(version, device()->hip_version); }
ALIAS(hipDriverGetVersion, hipRuntimeGetVersion)

/* An int property: its hipDeviceAttribute_t, its offset in hipDeviceProp_tR0600 (0 for none),
   and its value. Clocks and cache sizes are typical figures, not the product's. */
#define PROPERTIES(X)                                      \
  X(3, 400, 1) /* can map host memory */                   \
  X(5, 348, 2000000) /* clock, kHz */                      \
  X(6, 404, 0) /* compute mode */                          \
  X(8, 576, 1) /* concurrent kernels */                    \
  X(10, 688, 0) /* cooperative launch */                   \
  X(16, 396, 0) /* integrated */                           \
  X(19, 616, 4 << 20) /* L2 bytes */                       \
  X(23, 360, d->kfd_version / 10000) /* major */           \
  X(24, 652, 1) /* managed memory */                       \
  X(26, 324, d->max_threads) /* block x, y, z */           \
  X(27, 328, d->max_threads)                               \
  X(28, 332, d->max_threads)                               \
  X(29, 336, 0x7fffffff) /* grid x, y, z */                \
  X(30, 340, 65536)                                        \
  X(31, 344, 65536)                                        \
  X(56, 320, d->max_threads)                               \
  X(57, 624, 2048) /* threads on a multiprocessor */       \
  X(59, 612, 4096) /* memory bus bits */                   \
  X(60, 608, 1600000) /* memory clock, kHz */              \
  X(61, 364, d->kfd_version / 100 % 100) /* minor */       \
  X(63, 388, d->multiprocessors)                           \
  X(67, 584, 0) /* PCI bus, device, domain */              \
  X(68, 588, 0)                                            \
  X(69, 592, 0)                                            \
  X(71, 304, 65536) /* registers for a block */            \
  X(72, 648, 65536) /* and for a multiprocessor */         \
  X(74, 296, d->lds_bytes)                                 \
  X(75, 696, d->lds_bytes) /* with opt-in */               \
  X(76, 640, d->lds_bytes) /* for a multiprocessor */      \
  X(85, 604, 1) /* unified addressing */                   \
  X(87, 308, d->wave_size)                                 \
  X(88, 744, 0) /* memory pools */                         \
  X(10002, 1416, d->lds_bytes)                             \
  X(10015, 0, d->compute_units)                            \
  X(10017, 0, 100000) /* wall clock, kHz */                \
  X(10018, 0, d->xcds)

EXPORT int hipDeviceGetAttribute(int *value, int attribute, int index) {
  const Device *d = device();
  if (index) return fail(hipErrorInvalidDevice);
#define X(number, offset, answer) if (attribute == number) return give(value, answer);
  PROPERTIES(X)
#undef X
  char what[64];
  snprintf(what, sizeof what, "hipDeviceGetAttribute(%d)", attribute);
  return gap(what);
}

EXPORT int hipDeviceTotalMem(size_t *bytes, int index);

EXPORT int hipGetDevicePropertiesR0600(char *properties, int index) {
  enum { SIZE = 1472, TOTAL_MEMORY = 288, TARGET_ID = 1160 };
  const Device *d = device();
  if (index || !properties) return fail(index ? hipErrorInvalidDevice : hipErrorInvalidValue);
  memset(properties, 0, SIZE);
#define X(number, offset, answer) if (offset) *(int *)(properties + offset) = answer;
  PROPERTIES(X)
#undef X
  strcpy(properties, d->name);
  strcpy(properties + TARGET_ID, d->target_id);
  return hipDeviceTotalMem((size_t *)(properties + TOTAL_MEMORY), 0);
}

EXPORT int hipDeviceGetName(char *name, int size, int index) {
  snprintf(name, size, "%s", device()->name);
  return hipSetDevice(index);
}

EXPORT int hipGetProcAddress(const char *name, void **address, int version, uint64_t flags,
                             int *status) {
  Dl_info self;
  dladdr((void *)describe, &self);
  if (!strcmp(name, "hipGetDeviceProperties")) name = "hipGetDevicePropertiesR0600";
  *address = dlsym(dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
  if (status) *status = !*address;
  return *address ? hipSuccess : hipErrorInvalidValue;
}

/* A stream is only a handle. An event holds the time at which it was recorded. */
EXPORT int hipStreamCreate(void **handle) {
  return (*handle = calloc(1, sizeof(struct timespec))) ? hipSuccess : fail(hipErrorOutOfMemory);
}
ALIAS(hipStreamCreateWithFlags, hipStreamCreate)
ALIAS(hipStreamCreateWithPriority, hipStreamCreate)
ALIAS(hipEventCreate, hipStreamCreate)
ALIAS(hipEventCreateWithFlags, hipStreamCreate)

EXPORT int hipStreamDestroy(void *handle) {
  free(handle);
  return hipSuccess;
}
ALIAS(hipEventDestroy, hipStreamDestroy)

EXPORT int hipEventRecord(struct timespec *event) {
  return event ? clock_gettime(CLOCK_MONOTONIC, event) : fail(hipErrorInvalidHandle);
}

EXPORT int hipEventElapsedTime(float *ms, struct timespec *start, struct timespec *stop) {
  if (!start || !stop) return fail(hipErrorInvalidHandle);
  *ms = (stop->tv_sec - start->tv_sec) * 1e3 + (stop->tv_nsec - start->tv_nsec) / 1e6;
  return hipSuccess;
}

EXPORT int hipStreamIsCapturing(void *stream, int *status) { return give(status, 0); }

SUCCEEDS(hipInit)
SUCCEEDS(hipDeviceReset)
SUCCEEDS(hipDeviceSynchronize)
SUCCEEDS(hipSetDeviceFlags)
SUCCEEDS(hipEventQuery)
SUCCEEDS(hipEventSynchronize)
SUCCEEDS(hipStreamQuery)
SUCCEEDS(hipStreamSynchronize)
SUCCEEDS(hipStreamWaitEvent)

EXPORT int hipDeviceGetPCIBusId(char *text, int size, int index) {
  snprintf(text, size, "0000:00:00.0");
  return hipSetDevice(index);
}

EXPORT int hipDeviceCanAccessPeer(int *can, int index, int peer) {
  return hipSetDevice(index) ?: hipSetDevice(peer) ?: give(can, 0);
}
