/* What the parts of the virtual runtime share. It includes no HIP header, so that it builds on a
   machine with no ROCm. The numbers are HIP's ABI, and tests compare them with AMD's bindings. */
#pragma once
#include <elf.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "interface.h"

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

/* Text that need not end with a zero. */
typedef struct {
  const char *start;
  size_t size;
} Text;

/* What a code object's metadata says of a kernel. The pointers lead into the loaded code. */
typedef struct {
  Text name, descriptor_symbol;
  int max_threads, lds_bytes, scratch_bytes, registers;
  size_t argument_bytes;
  const unsigned char *arguments;
} KernelFacts;

/* A loaded code object. The image that it came from may be freed. */
typedef struct {
  Code code;
  KernelFacts *kernels;
  size_t count;
  const Elf64_Sym *symbols;
  const char *symbol_names;
  size_t symbol_count;
  const char *lacking; /* what we do not model of it, if that keeps its kernels from executing */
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
const Allocation *allocations(size_t *count);
int add_allocation(void *base, size_t size);
int remove_allocation(void *base);
void remove_allocations_within(const char *base, size_t size);
bool is_allocated(const void *address);
int lacks_host_memory(void);

/* pages.c */
void *map_memory(size_t size);
void poison(char *base, size_t size);
void replace_pages(char *start, size_t size);

/* kernels.c */
typedef struct Module Module;
const Contents *contents_of(Module *module); /* NULL if it has no code for this device */

/* code_objects.c */
int code_for_device(const void *image, Contents *contents);

/* loader.c. A symbol's base is NULL if there is none. */
int load_code_object(const unsigned char *image, Contents *contents);
void unload_code_object(Contents *contents);
Allocation find_symbol(const Contents *contents, Text name);

/* metadata.c */
typedef struct {
  Text kind;
  size_t offset, size;
} Argument;
typedef struct {
  const unsigned char *at;
  size_t left;
} ArgumentReader;
void read_notes(const unsigned char *notes, size_t size, Contents *contents);
bool find_kernel(const Contents *contents, const char *name, KernelFacts *facts);
ArgumentReader read_arguments(const KernelFacts *kernel);
bool next_argument(ArgumentReader *reader, Argument *argument);
bool says(Text text, const char *wanted);

/* arguments.c */
int write_arguments(Launch *launch, const KernelFacts *kernel, void **pointers, void **extra);
void free_arguments(Launch *launch);

/* host_calls.c */
const Host *host_calls(void);
void *host_call_mailbox(void);
const char *failed_assertion(void);

/* execution.c */
int execute(Launch *launch, const KernelFacts *kernel, void **pointers, void **extra);
int report_launch(const char *kernel, Status status, const char *message);
void forget_translations(Code *code);
