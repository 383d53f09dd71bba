/* Streams. Work finishes before its call returns, so a stream matters only while it captures, or
   while a host function in it is still running. */
#include "work.h"

enum { LEGACY_HANDLE = 1, PER_THREAD_HANDLE = 2, HIGHEST_PRIORITY = -1, LOWEST_PRIORITY = 1 };

Stream null_stream;
static uint64_t host_function_of_blocking_streams;
static _Thread_local Stream *per_thread_stream;
static _Thread_local bool null_means_per_thread;

static Stream *new_stream(unsigned flags, int priority) {
  static _Atomic uint64_t made;
  return NEW(Stream, flags, priority, .id = ++made);
}

bool is_null_stream(const Stream *stream) { return stream == &null_stream; }

void use_per_thread_stream(bool for_null_handles) { null_means_per_thread = for_null_handles; }

static uint64_t later(uint64_t a, uint64_t b) { return a > b ? a : b; }

void put_behind(Stream *stream, uint64_t host_function) {
  if (!is_running(host_function)) return;
  stream->host_function = host_function;
  if (stream->flags != NON_BLOCKING) host_function_of_blocking_streams = host_function;
}

/* The null stream waits for every blocking stream, and each of those waits for it. */
uint64_t host_function_before(const Stream *stream) {
  if (is_null_stream(stream)) return host_function_of_blocking_streams;
  if (stream->flags == NON_BLOCKING) return stream->host_function;
  return later(stream->host_function, null_stream.host_function);
}

int find_stream(Stream **result, void *handle) {
  bool is_null = (uintptr_t)handle <= LEGACY_HANDLE;
  if ((uintptr_t)handle == PER_THREAD_HANDLE || (is_null && null_means_per_thread))
    *result = per_thread_stream = per_thread_stream ?: new_stream(0, 0);
  else *result = is_null ? &null_stream : handle;
  return (*result)->is_destroyed ? fail(hipErrorContextIsDestroyed) : hipSuccess;
}

EXPORT int hipStreamCreateWithPriority(Stream **result, unsigned flags, int priority) {
  REQUIRE(result && flags <= NON_BLOCKING, hipErrorInvalidValue);
  *result = new_stream(flags, priority < 0 ? HIGHEST_PRIORITY : priority ? LOWEST_PRIORITY : 0);
  return succeed();
}

EXPORT int hipStreamCreateWithFlags(Stream **result, unsigned flags) {
  return hipStreamCreateWithPriority(result, flags, 0);
}

EXPORT int hipStreamCreate(Stream **result) { return hipStreamCreateWithFlags(result, 0); }

/* Its memory stays, so that a later use gets an error. */
EXPORT int hipStreamDestroy(void *handle) {
  LOCKED;
  Stream *stream;
  REQUIRE((uintptr_t)handle > PER_THREAD_HANDLE, hipErrorInvalidHandle);
  TRY(find_stream(&stream, handle));
  if (stream->capture) leave_capture(stream);
  stream->is_destroyed = true;
  return succeed();
}

EXPORT int hipDeviceGetStreamPriorityRange(int *least, int *greatest) {
  if (least) *least = LOWEST_PRIORITY;
  if (greatest) *greatest = HIGHEST_PRIORITY;
  return succeed();
}

EXPORT int hipStreamGetPriority(void *handle, int *priority) {
  Stream *stream;
  return find_stream(&stream, handle) ?: give(priority, stream->priority);
}
PER_THREAD_TOO(hipStreamGetPriority)

EXPORT int hipStreamGetFlags(void *handle, int *flags) {
  Stream *stream;
  return find_stream(&stream, handle) ?: give(flags, stream->flags);
}
PER_THREAD_TOO(hipStreamGetFlags)

EXPORT int hipStreamGetDevice(void *handle, int *index) {
  Stream *stream;
  return find_stream(&stream, handle) ?: give(index, 0);
}

EXPORT int hipGetStreamDeviceId(void *handle) {
  Stream *stream;
  return find_stream(&stream, handle) ? -1 : 0;
}

EXPORT int hipStreamGetId(void *handle, uint64_t *id) {
  Stream *stream;
  REQUIRE(id, hipErrorInvalidValue);
  TRY(find_stream(&stream, handle));
  *id = stream->id;
  return succeed();
}

EXPORT int hipStreamQuery(void *handle) {
  Stream *stream;
  TRY(find_stream(&stream, handle) ?: check_waitable(stream));
  return is_running(host_function_before(stream)) ? hipErrorNotReady : succeed();
}
PER_THREAD_TOO(hipStreamQuery)

EXPORT int hipStreamSynchronize(void *handle) {
  Stream *stream;
  TRY(find_stream(&stream, handle) ?: check_waitable(stream));
  if (is_running(host_function_before(stream))) await_host_function();
  return succeed();
}
PER_THREAD_TOO(hipStreamSynchronize)
