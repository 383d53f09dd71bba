/* Work finishes as late as HIP allows, so that a missing synchronisation gives wrong numbers.

   A memset waits in the null stream until something must come after it. A kernel on a non-blocking
   stream does not wait for that, and what it writes stays hidden until its stream is waited for. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define VIRTUAL(name) ((__typeof(name) *)dlsym(RTLD_NEXT, #name))
enum { MOST = 4096, NON_BLOCKING = 1 };

static struct { char *to; int byte; size_t size; } memsets[MOST];
static struct { char *base, *before, *after; size_t size; } buffers[MOST];
static void *non_blocking[MOST];
static int memset_count, buffer_count, stream_count;

static void finish_null_stream(void) {
  for (int i = 0; i < memset_count; i++) memset(memsets[i].to, memsets[i].byte, memsets[i].size);
  memset_count = 0;
}

static void finish_other_streams(void) {
  for (__typeof(*buffers) *one = buffers; one < buffers + buffer_count; one++) {
    for (size_t at = 0; one->after && at < one->size; at++)
      if (one->after[at] != one->before[at]) one->base[at] = one->after[at];
    free(one->before), free(one->after);
    one->before = one->after = NULL;
  }
}

static int is_non_blocking(void *stream) {
  for (int i = 0; i < stream_count; i++)
    if (non_blocking[i] == stream) return 1;
  return 0;
}

static char *copy_of(const char *memory, size_t size) { return memcpy(malloc(size), memory, size); }

int hipMalloc(void **result, size_t size) {
  int error = VIRTUAL(hipMalloc)(result, size);
  if (!error && buffer_count < MOST)
    buffers[buffer_count++] = (__typeof(*buffers)){.base = *result, .size = size};
  return error;
}

int hipFree(void *base) {
  finish_null_stream();
  finish_other_streams();
  for (int i = 0; i < buffer_count; i++)
    if (buffers[i].base == base) buffers[i] = buffers[--buffer_count];
  return VIRTUAL(hipFree)(base);
}

int hipMemset(void *to, int byte, size_t size) {
  if (memset_count == MOST) finish_null_stream();
  memsets[memset_count++] = (__typeof(*memsets)){to, byte, size};
  return 0;
}

int hipStreamCreateWithFlags(void **stream, unsigned flags) {
  int error = VIRTUAL(hipStreamCreateWithFlags)(stream, flags);
  if (!error && flags & NON_BLOCKING) non_blocking[stream_count++] = *stream;
  return error;
}

int hipStreamSynchronize(void *stream) {
  is_non_blocking(stream) ? finish_other_streams() : finish_null_stream();
  return 0;
}

int hipModuleLaunchKernel(void *kernel, int gx, int gy, int gz, int bx, int by, int bz, int lds,
                          void *stream, void **arguments, void **extra) {
  if (getenv("AMD_LOG_LEVEL")) fputs(":3:rocvirtual.cpp :1: 0 us:  ShaderName : kernel\n", stderr);
  int hidden = is_non_blocking(stream);
  hipStreamSynchronize(stream);
  for (int i = 0; hidden && i < buffer_count; i++)
    buffers[i].before = copy_of(buffers[i].base, buffers[i].size);
  int error = VIRTUAL(hipModuleLaunchKernel)(kernel, gx, gy, gz, bx, by, bz, lds, stream,
                                             arguments, extra);
  for (int i = 0; hidden && i < buffer_count; i++) {
    buffers[i].after = copy_of(buffers[i].base, buffers[i].size);
    memcpy(buffers[i].base, buffers[i].before, buffers[i].size);
  }
  return error;
}

/* Triton fetches its functions by name, and must get these too. */
int hipGetProcAddress(const char *name, void **address, int version, long flags, int *status) {
  int error = VIRTUAL(hipGetProcAddress)(name, address, version, flags, status);
  if (!strcmp(name, "hipModuleLaunchKernel")) *address = hipModuleLaunchKernel;
  return error;
}
