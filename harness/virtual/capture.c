/* Stream capture, and the calls that HIP forbids while it goes on. */
#include "work.h"

enum { GLOBAL, THREAD_LOCAL, RELAXED };    /* hipStreamCaptureMode */
enum { NOT_CAPTURING, ACTIVE, INVALIDATED }; /* hipStreamCaptureStatus */

static List captures;
static _Thread_local int mode_of_thread = GLOBAL;

static bool is_of_this_thread(const Capture *capture) {
  return pthread_equal(capture->thread, pthread_self());
}

static int invalidate(Capture *capture, int error) {
  capture->is_invalidated = true;
  return fail(error);
}

/* For a call such as hipMalloc, whose effect a graph would not repeat. */
int check_unsafe_call(void) {
  LOCKED;
  int error = hipSuccess;
  for (size_t i = 0; i < captures.count && mode_of_thread != RELAXED; i++) {
    Capture *capture = captures.items[i];
    if ((capture->mode != RELAXED && is_of_this_thread(capture)) ||
        (capture->mode == GLOBAL && mode_of_thread == GLOBAL))
      error = invalidate(capture, hipErrorStreamCaptureUnsupported);
  }
  return error;
}

/* For a call that HIP forbids during any capture, in any mode. */
int check_no_capture(int error) {
  LOCKED;
  for (size_t i = 0; i < captures.count; i++) invalidate(captures.items[i], error);
  return captures.count ? error : hipSuccess;
}

int check_waitable(Stream *stream) {
  LOCKED;
  if (stream->capture) return invalidate(stream->capture, hipErrorStreamCaptureUnsupported);
  return is_null_stream(stream) ? hipSuccess : check_unsafe_call();
}

EXPORT int hipThreadExchangeStreamCaptureMode(int *mode) {
  REQUIRE(mode && *mode >= GLOBAL && *mode <= RELAXED, hipErrorInvalidValue);
  int former = mode_of_thread;
  mode_of_thread = *mode;
  return give(mode, former);
}

int capture_command(Stream *stream, Command command) {
  LOCKED;
  REQUIRE(!stream->capture->is_invalidated, hipErrorStreamCaptureInvalidated);
  Node *node = add_node(stream->capture->graph, command, stream->last);
  node->is_captured = true;
  assign(&stream->last, (List){(void **)&node, 1});
  return succeed();
}

Capture *find_capture(uint64_t id) {
  for (size_t i = 0; i < captures.count; i++)
    if (((Capture *)captures.items[i])->id == id) return captures.items[i];
  return NULL;
}

int join_capture(Stream *stream, Capture *capture, List dependencies) {
  REQUIRE(!is_null_stream(stream), hipErrorInvalidHandle);
  if (stream->capture && stream->capture != capture)
    return invalidate(stream->capture, hipErrorStreamCaptureMerge);
  if (!stream->capture) append(&capture->streams, stream);
  stream->capture = capture;
  for (size_t i = 0; i < dependencies.count; i++)
    if (!contains(stream->last, dependencies.items[i]))
      append(&stream->last, dependencies.items[i]);
  return succeed();
}

/* The capture ends when the stream that began it leaves. */
void leave_capture(Stream *stream) {
  Capture *capture = stream->capture;
  if (stream == capture->streams.items[0])
    while (capture->streams.count > 1) leave_capture(capture->streams.items[1]);
  discard(&capture->streams, stream);
  stream->capture = NULL;
  clear(&stream->last);
  if (capture->streams.count) return;
  discard(&captures, capture);
  clear(&capture->streams);
  free(capture);
}

static int begin_capture(void *handle, Graph *graph, List dependencies, int mode) {
  LOCKED;
  static uint64_t begun;
  Stream *stream;
  TRY(find_stream(&stream, handle));
  REQUIRE(!is_null_stream(stream), hipErrorStreamCaptureUnsupported);
  REQUIRE(mode >= GLOBAL && mode <= RELAXED, hipErrorInvalidValue);
  REQUIRE(!stream->capture, hipErrorIllegalState);
  Capture *capture =
      NEW(Capture, ++begun, graph ?: NEW(Graph), .mode = mode, .thread = pthread_self());
  append(&captures, capture);
  return join_capture(stream, capture, dependencies);
}

EXPORT int hipStreamBeginCapture(void *stream, int mode) {
  return begin_capture(stream, NULL, (List){0}, mode);
}

/* Only a capture can tell the per-thread stream from the null stream, so only here do we. */
EXPORT int hipStreamBeginCapture_spt(void *stream, int mode) {
  if (!stream) use_per_thread_stream(true);
  return hipStreamBeginCapture(stream, mode);
}

EXPORT int hipStreamBeginCaptureToGraph(void *stream, Graph *graph, void **dependencies,
                                        const void *edge_data, size_t count, int mode) {
  REQUIRE(graph, hipErrorInvalidValue);
  if (edge_data) return gap("data on the edges of a graph");
  List after = {dependencies, count};
  return check_dependencies(graph, after) ?: begin_capture(stream, graph, after, mode);
}

/* Returns whether the stream that began a capture comes after all of its work. */
static bool is_joined(const Capture *capture, const Stream *origin) {
  for (size_t i = 0; i < capture->graph->nodes.count; i++) {
    Node *node = capture->graph->nodes.items[i];
    if (node->is_captured && !node->dependents.count && !contains(origin->last, node))
      return capture->has_dropped_dependencies;
  }
  return true;
}

EXPORT int hipStreamEndCapture(void *handle, Graph **result) {
  LOCKED;
  Stream *stream;
  REQUIRE(result, hipErrorInvalidValue);
  TRY(find_stream(&stream, handle));
  Capture *capture = stream->capture;
  REQUIRE(capture, hipErrorIllegalState);
  REQUIRE(stream == capture->streams.items[0], hipErrorStreamCaptureUnmatched);
  REQUIRE(capture->mode == RELAXED || is_of_this_thread(capture), hipErrorStreamCaptureWrongThread);
  int error = capture->is_invalidated       ? hipErrorStreamCaptureInvalidated
              : !is_joined(capture, stream) ? hipErrorStreamCaptureUnjoined
                                            : hipSuccess;
  for (size_t i = 0; i < capture->graph->nodes.count; i++)
    ((Node *)capture->graph->nodes.items[i])->is_captured = false;
  *result = error ? NULL : capture->graph;
  leave_capture(stream);
  if (!handle) use_per_thread_stream(false);
  return error ? fail(error) : succeed();
}
PER_THREAD_TOO(hipStreamEndCapture)

static bool is_a_blocking_stream_capturing(void) {
  for (size_t i = 0; i < captures.count; i++) {
    const Capture *capture = captures.items[i];
    for (size_t n = 0; n < capture->streams.count && !capture->is_invalidated; n++)
      if (((Stream *)capture->streams.items[n])->flags != NON_BLOCKING) return true;
  }
  return false;
}

EXPORT int hipStreamGetCaptureInfo_v2(void *handle, int *status, uint64_t *id, Graph **graph,
                                      void ***dependencies, size_t *count) {
  LOCKED;
  Stream *stream;
  TRY(find_stream(&stream, handle));
  REQUIRE(!is_null_stream(stream) || !is_a_blocking_stream_capturing(),
          hipErrorStreamCaptureImplicit);
  const Capture *capture = stream->capture;
  if (!capture) return give(status, NOT_CAPTURING);
  if (capture->is_invalidated) return give(status, INVALIDATED);
  if (id) *id = capture->id;
  if (graph) *graph = capture->graph;
  if (dependencies) *dependencies = stream->last.items;
  if (count) *count = stream->last.count;
  return give(status, ACTIVE);
}
PER_THREAD_TOO(hipStreamGetCaptureInfo_v2)

EXPORT int hipStreamGetCaptureInfo(void *stream, int *status, uint64_t *id) {
  return hipStreamGetCaptureInfo_v2(stream, status, id, NULL, NULL, NULL);
}
PER_THREAD_TOO(hipStreamGetCaptureInfo)

EXPORT int hipStreamIsCapturing(void *stream, int *status) {
  return hipStreamGetCaptureInfo(stream, status, NULL);
}
PER_THREAD_TOO(hipStreamIsCapturing)

EXPORT int hipStreamUpdateCaptureDependencies(void *handle, void **nodes, size_t count,
                                              unsigned flags) {
  enum { ADD, SET };
  LOCKED;
  Stream *stream;
  TRY(find_stream(&stream, handle));
  REQUIRE(stream->capture, hipErrorIllegalState);
  REQUIRE(flags <= SET, hipErrorInvalidValue);
  List given = {nodes, count};
  TRY(check_dependencies(stream->capture->graph, given));
  if (flags == ADD) return join_capture(stream, stream->capture, given);
  stream->capture->has_dropped_dependencies = true;
  assign(&stream->last, given);
  return succeed();
}
