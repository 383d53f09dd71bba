/* Host functions in a stream. One runs on a thread of its own, as in HIP, because it may wait for
   something that its caller does next, such as releasing a lock. */
#include "work.h"

enum { USUAL_SECONDS = 1, MOST_SECONDS_BEFORE_MORE_WORK = 10 };

static pthread_mutex_t waiting = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ended = PTHREAD_COND_INITIALIZER;
static _Atomic int running;
static _Atomic uint64_t started;
static _Thread_local bool is_its_thread;

static void *call(void *copy) {
  HostCommand *host = copy;
  is_its_thread = true;
  host->function(host->argument);
  free(host);
  pthread_mutex_lock(&waiting);
  running--;
  pthread_cond_broadcast(&ended);
  pthread_mutex_unlock(&waiting);
  return NULL;
}

uint64_t running_host_function(void) { return running && !is_its_thread ? started : 0; }

bool is_running(uint64_t number) { return number && number == running_host_function(); }

static bool ends_within(int seconds) {
  if (!running_host_function()) return true;
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += seconds;
  pthread_mutex_lock(&waiting);
  while (running && !pthread_cond_timedwait(&ended, &waiting, &deadline)) {}
  pthread_mutex_unlock(&waiting);
  return !running;
}

void await_host_function(void) {
  while (!ends_within(USUAL_SECONDS)) {}
}

/* A GPU would queue later work behind the function. We have no queue, and can only wait. */
int await_host_function_briefly(void) {
  return ends_within(MOST_SECONDS_BEFORE_MORE_WORK)
             ? hipSuccess
             : gap("work that is queued behind a host function that does not return");
}

int run_host_function(HostCommand host) {
  pthread_t thread;
  started++;
  running++;
  if (pthread_create(&thread, NULL, call, duplicate(&host, sizeof host))) {
    running--;
    return lacks_host_memory();
  }
  pthread_detach(thread);
  ends_within(USUAL_SECONDS);
  return hipSuccess;
}

EXPORT int hipLaunchHostFunc(void *stream, void (*function)(void *), void *argument) {
  return submit(stream, (Command){HOST_FUNCTION, .host = {function, argument}});
}
PER_THREAD_TOO(hipLaunchHostFunc)

typedef void Callback(void *stream, int status, void *argument);
typedef struct {
  Callback *callback;
  void *stream, *argument;
} CallbackCall;

static void call_back(void *copy) {
  CallbackCall *call = copy;
  call->callback(call->stream, hipSuccess, call->argument);
  free(call);
}

EXPORT int hipStreamAddCallback(void *handle, Callback *callback, void *argument, unsigned flags) {
  Stream *stream;
  REQUIRE(callback && !flags, hipErrorInvalidValue);
  TRY(find_stream(&stream, handle));
  if (stream->capture && is_hip_7()) return check_waitable(stream);
  HostCommand host = {call_back, NEW(CallbackCall, callback, handle, argument)};
  TRY(await_host_function_briefly() ?: run_host_function(host));
  put_behind(stream, running_host_function());
  return succeed();
}
PER_THREAD_TOO(hipStreamAddCallback)
