/* What the parts of the virtual runtime share. It includes no HIP header, so that it builds on a
   machine with no ROCm. The numbers are HIP's ABI, and tests compare them with AMD's bindings. */
#pragma once
#include <elf.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "errors.h"
#include "interface.h"

#define EXPORT __attribute__((visibility("default")))
/* A call that we do not model. Whatever made it is reported as not run. */
#define GAP(name) \
  EXPORT __attribute__((weak)) int name(void) { return gap(#name); }
#define ALIAS(name, of) EXPORT extern __typeof(of) name __attribute__((alias(#of)));
/* Also exports the name that code built with -fgpu-default-stream=per-thread calls. */
#define PER_THREAD_TOO(name) ALIAS(name##_spt, name)
/* Holds the runtime's one lock until the end of the enclosing block. */
#define LOCKED __attribute__((cleanup(unlock_at_exit))) int locked = (lock(), 0)
/* Returns from the calling function if the call gives an error. */
#define TRY(call)                     \
  do {                                \
    int tried = (call);               \
    if (tried) return tried;          \
  } while (0)
/* Fails the calling function with this error unless the condition holds. */
#define REQUIRE(condition, error) TRY((condition) ? hipSuccess : fail(error))
/* Returns a copy of a value on the heap. */
#define NEW(type, ...) ((type *)duplicate(&(type){__VA_ARGS__}, sizeof(type)))
#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct {
  uint32_t x, y, z;
} dim3;

/* The GPU that this process sees. description.py describes it. */
typedef struct {
  char target_id[64], name[128];
  int wave_size, max_threads, lds_bytes, compute_units, multiprocessors, xcds;
  int kfd_version, hip_version;
  unsigned elf_mach, generic_mach;
  size_t memory_bytes;
  int is_integrated, pci_device, pci_revision;
} Device;

/* Figures that do not change results. They are typical, and not the product's. */
enum { CLOCK_MHZ = 2000, MEMORY_CLOCK_MHZ = 1600, MEMORY_BUS_BITS = 4096, L2_BYTES = 4 << 20 };
enum { THREADS_OF_A_MULTIPROCESSOR = 2048, PCI_BUS = 3, PITCH_ALIGNMENT = 256 };
enum { MOST_GROUPS_IN_Y_OR_Z = 65536 };
#define UUID "0000000000000001"

/* Text that need not end with a zero. */
typedef struct {
  const char *start;
  size_t size;
} Text;

/* What a code object's metadata says of a kernel. The pointers lead into the loaded code. */
typedef struct {
  Text name, descriptor_symbol;
  int max_threads, lds_bytes, scratch_bytes, registers, scalar_registers;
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

/* A loaded image: a hipModule_t, or a program's fat binary. */
typedef struct {
  Contents contents;
  const void *unread_image; /* a fat binary is read when it is first needed */
  int error;
} Module;

/* A hipFunction_t. */
typedef struct {
  Module *module;
  char *name;
  KernelFacts facts;
  const char *descriptor;
  const void *handle; /* its host stub, or else itself */
} Kernel;

/* support.c */
typedef struct {
  void **items;
  size_t count;
} List;
void append(List *list, void *item);
bool contains(List list, const void *item);
bool discard(List *list, const void *item); /* returns whether it was there */
void assign(List *list, List from);
void clear(List *list);
void *duplicate(const void *bytes, size_t size);
size_t round_up(size_t size, size_t unit);
void lock(void);
void unlock(void);
void unlock_at_exit(int *unused);

/* errors.c. Each sets the thread's last error, and returns it. */
int succeed(void);
int fail(int error);
int gap(const char *what);

/* device.c */
const Device *device(void);
bool is_hip_7(void); /* or later */
int check_device(int index);
int give(int *result, int value);
size_t stack_limit(void);

/* properties.c */
bool has_cooperative_launch(void);

/* journal.c. journal.py lists the kinds, and the reasons that each may have. */
typedef struct {
  const char *kind, *name, *detail, *reason;
  uint64_t required, limit;
} Event;
void journal(Event event);

/* allocations.c. The table stays valid while the lock is held. */
typedef enum { ON_DEVICE, PINNED, MANAGED } Place;
typedef enum {
  OF_THE_RUNTIME, /* which unmaps it when it is freed */
  OF_A_GRAPH,     /* it keeps its address when it is freed, for the graph's next launch */
  PROMISED,       /* by a graph that has not run yet. It takes no room, and no kernel may use it */
  BORROWED,
} Owner;
typedef struct Pool Pool;
typedef struct {
  char *base;
  size_t size;
  Place place;
  Owner owner;
  unsigned flags, id;
  Pool *pool;
} Memory;
const Allocation *allocations(size_t *count);
Memory memory_at(const void *address); /* its base is NULL if no allocation holds the address */
bool is_allocated(const void *address);
bool overlaps_an_allocation(const char *start, size_t size);
bool fits(const void *start, size_t size);
int add_memory(Memory memory);
int add_allocation(void *base, size_t size); /* borrowed, and on the device */
int remove_allocation(void *base);
void remove_allocations_within(const char *base, size_t size);
void free_all_memory(void);
int allocate(void **result, Memory wanted);
int allocate_promised(Memory promised);
int check_room(size_t size);
void count_used(int64_t bytes);
size_t used_bytes(void);
int lacks_host_memory(void);

/* pools.c */
void count_in_pool(Pool *pool, int64_t bytes);

/* pages.c */
void *map_memory(size_t size);
void poison(char *base, size_t size);
void replace_pages(char *start, size_t size);

/* modules.c */
const Contents *contents_of(Module *module); /* NULL if it has no code for this device */
/* Takes a host stub or a hipFunction_t. Missing code is journalled if a launch needs it. */
int find_function(Kernel **result, const void *handle, bool is_for_launch);

/* occupancy.c */
int registers_of_a_thread(void);
int resident_groups(const Kernel *kernel, int threads, size_t dynamic_lds);

/* code_objects.c */
bool is_cut_off(const unsigned char *file, size_t size);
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
bool is_hidden(Argument argument); /* the runtime supplies it, not the caller */
bool says(Text text, const char *wanted);

/* arguments.c */
int write_arguments(Launch *launch, const KernelFacts *kernel, void **pointers, void **extra);
void free_arguments(Launch *launch);
Text packed_arguments(void **extra);

/* host_calls.c */
const Host *host_calls(void);
void *host_call_mailbox(void);
const char *failed_assertion(void);

/* execution.c */
int execute(Launch *launch, const KernelFacts *kernel, void **pointers, void **extra);
int report_launch(const char *kernel, Status status, const char *message);
void forget_translations(Code *code);
