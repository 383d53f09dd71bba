/* Poses as a real HIP runtime. It is the virtual one, as the GPU that ROCR_VISIBLE_DEVICES names,
   with the faults that files in that GPU's folder ask for. host_streams.h makes it asynchronous. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "host_streams.h"

static char *file(const char *name) {
  static char path[4096];
  snprintf(path, sizeof path, "%s/%s/%s", getenv("HOST"), getenv("ROCR_VISIBLE_DEVICES"), name);
  return path;
}

static int is(const char *state) { return access(file(state), F_OK) == 0; }

__attribute__((constructor)) static void choose_device(void) {
  char line[8192];
  setenv("GFXMATRIX_DEVICE", "", 1);
  FILE *stream = fopen(file("device"), "r");
  while (stream && fgets(line, sizeof line, stream)) putenv(strndup(line, strcspn(line, "\n")));
}

int hipGetDeviceCount(int *count) {
  /* The masks stack, and only one GPU is left for a second mask to count in. */
  const char *second = getenv("HIP_VISIBLE_DEVICES");
  *count = is("device") && !(second && atoi(second));
  return *count ? 0 : 100;
}

int hipDeviceSynchronize(void) {
  while (is("hung")) sleep(1);
  if (is("faulting") || unlink(file("faulting_once")) == 0) {
    fputs("Memory access fault by GPU node-1 (Agent handle: 0x1) on address 0x2.\n", stderr);
    abort();
  }
  finish_other_streams();
  finish_null_stream(); /* last, so that a memset which no kernel waited for spoils its output */
  return 0;
}

/* The real runtime keeps the pointer, and reads a code object only when it first needs a kernel. */
static const char *last_image;

int hipModuleLoadData(void **module, const char *image) {
  return VIRTUAL(hipModuleLoadData)(module, last_image = image);
}

int hipModuleGetFunction(void **kernel, void *module, const char *name) {
  if (last_image && memcmp(last_image, "\177ELF", 4)) return 200;
  return VIRTUAL(hipModuleGetFunction)(kernel, module, name);
}

int hipMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
  *total_bytes = 288ull << 30;
  *free_bytes = is("full") ? 3ull << 30 : is("shared") ? 100ull << 30 : *total_bytes;
  return 0;
}

int hipMemcpy(char *to, const char *from, size_t size, int direction) {
  finish_null_stream();
  int error = VIRTUAL(hipMemcpy)(to, from, size, direction);
  if (is("lying") && size > 8192) to[100] ^= 1;
  return error;
}
