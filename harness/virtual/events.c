/* Events. One holds the time at which it was recorded, or its place in a capture. */
#include "work.h"

enum { DISABLE_TIMING = 2, INTERPROCESS = 4, EXTERNAL = 1 };

int check_event(const Marker *event) {
  return event && !event->is_destroyed ? hipSuccess : fail(hipErrorInvalidHandle);
}

EXPORT int hipEventCreateWithFlags(Marker **result, unsigned flags) {
  const unsigned scopes = 0xe0000000, others = 7;
  REQUIRE(result && !(flags & ~(scopes | others)) && __builtin_popcount(flags & scopes) < 2 &&
              (flags & DISABLE_TIMING || !(flags & INTERPROCESS)),
          hipErrorInvalidValue);
  *result = NEW(Marker, flags);
  return succeed();
}

EXPORT int hipEventCreate(Marker **result) { return hipEventCreateWithFlags(result, 0); }

/* Its memory stays, for the graphs that name it and so that a later use gets an error. */
EXPORT int hipEventDestroy(Marker *event) {
  REQUIRE(event, hipErrorInvalidHandle);
  REQUIRE(!event->is_destroyed, hipErrorContextIsDestroyed);
  event->is_destroyed = true;
  clear(&event->after);
  return succeed();
}

void record_now(Marker *event) {
  clock_gettime(CLOCK_MONOTONIC, &event->time);
  event->is_recorded = true;
}

EXPORT int hipEventRecordWithFlags(Marker *event, void *handle, unsigned flags) {
  LOCKED;
  Stream *stream;
  REQUIRE(flags <= EXTERNAL, hipErrorInvalidValue);
  TRY(check_event(event) ?: find_stream(&stream, handle));
  event->stream = stream;
  event->host_function = host_function_before(stream);
  event->capture_id = stream->capture ? stream->capture->id : 0;
  if (!stream->capture) record_now(event);
  else if (flags == EXTERNAL) TRY(capture_command(stream, (Command){RECORD_EVENT, .event = event}));
  assign(&event->after, stream->last);
  return succeed();
}

EXPORT int hipEventRecord(Marker *event, void *stream) {
  return hipEventRecordWithFlags(event, stream, 0);
}
PER_THREAD_TOO(hipEventRecord)

/* Waiting for an event of a capture is how another stream joins that capture. */
EXPORT int hipStreamWaitEvent(void *handle, Marker *event, unsigned flags) {
  LOCKED;
  Stream *stream;
  REQUIRE(flags <= EXTERNAL, hipErrorInvalidValue);
  TRY(check_event(event) ?: find_stream(&stream, handle));
  if (stream->capture && flags == EXTERNAL)
    return capture_command(stream, (Command){WAIT_FOR_EVENT, .event = event});
  Capture *capture = find_capture(event->capture_id);
  if (capture) return join_capture(stream, capture, event->after);
  REQUIRE(!event->stream || !event->stream->capture, hipErrorStreamCaptureIsolation);
  put_behind(stream, event->host_function);
  return succeed();
}
PER_THREAD_TOO(hipStreamWaitEvent)

static int check_outside_capture(const Marker *event, bool is_unsafe) {
  LOCKED;
  TRY(check_event(event));
  Capture *capture = find_capture(event->capture_id);
  if (capture) {
    capture->is_invalidated = true;
    return fail(hipErrorCapturedEvent);
  }
  return is_unsafe && event->stream && !is_null_stream(event->stream) ? check_unsafe_call()
                                                                      : hipSuccess;
}

EXPORT int hipEventQuery(const Marker *event) {
  TRY(check_outside_capture(event, is_hip_7()));
  return is_running(event->host_function) ? hipErrorNotReady : succeed();
}

EXPORT int hipEventSynchronize(const Marker *event) {
  TRY(check_outside_capture(event, true));
  if (is_running(event->host_function)) await_host_function();
  return succeed();
}

EXPORT int hipEventElapsedTime(float *ms, const Marker *start, const Marker *stop) {
  REQUIRE(ms, hipErrorInvalidValue);
  TRY(check_event(start) ?: check_event(stop));
  REQUIRE(start->is_recorded && stop->is_recorded, hipErrorInvalidHandle);
  REQUIRE(!((start->flags | stop->flags) & DISABLE_TIMING), hipErrorInvalidHandle);
  *ms = (stop->time.tv_sec - start->time.tv_sec) * 1e3 +
        (stop->time.tv_nsec - start->time.tv_nsec) / 1e6;
  return succeed();
}
