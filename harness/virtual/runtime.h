/* What the parts of the virtual runtime share. It includes no HIP header, so that it builds on a
   machine with no ROCm. The numbers are HIP's ABI, and tests compare them with AMD's bindings. */
#pragma once
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "emulation.h"

#define EXPORT __attribute__((visibility("default")))
/* A call with nothing to do, because all work here finishes before its launch returns. */
#define SUCCEEDS(name) \
  EXPORT int name(void) { return hipSuccess; }
/* A call that we do not model. Whatever made it is reported as not run. */
#define GAP(name) \
  EXPORT __attribute__((weak)) int name(void) { return gap(#name); }
#define ALIAS(name, of) EXPORT extern __typeof(of) name __attribute__((alias(#of)));

#define HIP_ERRORS(X)                                                                      \
  X(hipSuccess, 0, "no error")                                                             \
  X(hipErrorInvalidValue, 1, "invalid argument")                                           \
  X(hipErrorOutOfMemory, 2, "out of memory")                                               \
  X(hipErrorInvalidConfiguration, 9, "invalid configuration argument")                     \
  X(hipErrorInvalidSymbol, 13, "invalid device symbol")                                    \
  X(hipErrorInvalidDeviceFunction, 98, "invalid device function")                          \
  X(hipErrorInvalidDevice, 101, "invalid device ordinal")                                  \
  X(hipErrorInvalidImage, 200, "device kernel image is invalid")                           \
  X(hipErrorNoBinaryForGpu, 209, "no kernel image is available for execution on the device") \
  X(hipErrorFileNotFound, 301, "file not found")                                           \
  X(hipErrorInvalidHandle, 400, "invalid resource handle")                                 \
  X(hipErrorNotFound, 500, "named symbol not found")                                       \
  X(hipErrorIllegalAddress, 700, "an illegal memory access was encountered")               \
  X(hipErrorLaunchFailure, 719, "unspecified launch failure")                              \
  X(hipErrorNotSupported, 801, "operation not supported")
#define X(name, code, text) name = code,
enum { HIP_ERRORS(X) };
#undef X

typedef struct {
  uint32_t x, y, z;
} dim3;

typedef struct {
  char target_id[64], name[128];
  int wave_size, max_threads, lds_bytes, compute_units, multiprocessors, xcds;
  int kfd_version, hip_version;
  unsigned elf_mach, generic_mach;
} Device;

typedef struct {
  char *name;
  int max_threads, lds_bytes, scratch_bytes, registers;
} KernelFacts;

/* What we keep of a code object. Its image may be freed once it is loaded. */
typedef struct {
  KernelFacts *kernels;
  size_t count;
} Contents;

/* device.c */
const Device *device(void);
int fail(int error);
int gap(const char *what);
void lock(void);
void unlock(void);

/* journal.c. journal.py lists the kinds, and the reasons that each may have. */
typedef struct {
  const char *kind, *name, *detail, *reason;
  uint64_t required, limit;
} Event;
void journal(Event event);

/* memory.c. The table stays valid while the lock is held. */
const GfxAllocation *allocations(size_t *count);
int add_allocation(void *base, size_t size);
bool is_allocated(const void *address);

/* kernels.c. NULL unless the module's kernels were lowered for the CPU. */
typedef struct Module Module;
void *emulation_of(Module *module);

/* code_objects.c */
int code_for_device(const void *image, Contents *contents);

/* metadata.c */
void read_notes(const unsigned char *notes, size_t size, Contents *contents);
bool find_kernel(Contents contents, const char *name, KernelFacts *facts);
void free_contents(Contents contents);
