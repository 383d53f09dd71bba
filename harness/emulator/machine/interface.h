// What the virtual runtime and the machine know of each other.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  char *base;
  size_t size;
} Allocation;

// A code object in memory. `blocks` is the machine's, and starts as NULL.
typedef struct {
  const char *base;
  size_t size;
  Allocation file;  // the whole ELF file, if it has line tables
  struct Blocks *blocks;
} Code;

// The high word of a flat address that is not in global memory. No host address has these.
#define LDS_APERTURE 0x80000000u
#define PRIVATE_APERTURE 0x90000000u
#define UNMODELLED_APERTURE 0xa0000000u  // for what the real runtime provides, and we do not

// How a launch ended.
typedef enum {
  EXECUTED,
  // These are limits of ours. The launch leaves memory as it found it.
  NOT_MODELLED,
  TOO_LARGE,
  HOST_MEMORY,
  // From here on, the kernel is at fault.
  FAULT,
  BAD_WRITE,
  BAD_READ,
  INACTIVE_LANE,
  SKIPPED_BARRIER,
  RACE,
  MISSING_WAIT,
  TRAP,
} Status;

// The host's side of a kernel's calls to it, such as printf.
typedef struct {
  const char *mailbox;  // the allocation through which they go, or NULL
  // Readies it for a run of the grid. A run that only repeats an earlier one must print nothing.
  void (*restart)(bool is_repeat);
  const char *(*serve)(void);  // returns what it cannot do, or NULL
  uint64_t (*digest)(void);    // of what the run has printed, in whatever order
} Host;

typedef struct {
  const char *name;
  Code *code;
  const char *descriptor;
  const void *arguments, *dispatch_packet, *queue;
  uint64_t threads[3];  // of the grid. The last workgroup of a dimension can be partial
  uint32_t block[3], dynamic_lds;
  uint32_t stack_bytes;      // hipLimitStackSize
  const void *grid_barrier;  // of a cooperative launch
  uint64_t work_limit;
  uint64_t seed;  // for the order of workgroups
  // All the memory that the kernel may touch, sorted by base.
  const Allocation *allocations;
  size_t allocation_count;
  const Host *host;
  void (*on_progress)(void);  // called now and then, but never from an endless loop
  char message[1280];  // the reason, unless the kernel executed
} Launch;

Status gfxmatrix_execute(Launch *launch);
void gfxmatrix_forget(Code *code);
