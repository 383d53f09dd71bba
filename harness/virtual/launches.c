/* Kernel launches. Each is checked against the device's limits, and then executed. */
#include "work.h"

static int refuse(Kernel *kernel, const char *reason, uint64_t required, uint64_t limit,
                  int error) {
  journal((Event){"refused", kernel->name, .reason = reason, .required = required, .limit = limit});
  return fail(error);
}

static uint64_t groups_along(const KernelCommand *launch, int dimension) {
  uint32_t block = (&launch->block.x)[dimension];
  return (launch->threads[dimension] + block - 1) / block;
}

/* All of its workgroups must fit on the device at once. */
static int check_cooperative(const KernelCommand *launch, int threads) {
  REQUIRE(has_cooperative_launch(), hipErrorLaunchFailure);
  uint64_t groups = groups_along(launch, 0) * groups_along(launch, 1) * groups_along(launch, 2);
  uint64_t most = resident_groups(launch->kernel, threads, launch->lds);
  return groups > most ? refuse(launch->kernel, "cooperative", groups, most,
                                hipErrorCooperativeLaunchTooLarge)
                       : hipSuccess;
}

static int check_grid(const KernelCommand *launch) {
  for (int d = 0; d < 3; d++) {
    if (launch->threads[d] > UINT32_MAX)
      return refuse(launch->kernel, "grid_threads", launch->threads[d], UINT32_MAX,
                    hipErrorInvalidConfiguration);
    /* From gfx12, a wave is told its workgroup's y and z in 16 bits each. */
    if (d && device()->kfd_version >= 120000 && groups_along(launch, d) > MOST_GROUPS_IN_Y_OR_Z)
      return refuse(launch->kernel, "grid_groups", groups_along(launch, d), MOST_GROUPS_IN_Y_OR_Z,
                    hipErrorInvalidConfiguration);
  }
  return hipSuccess;
}

static bool lacks_arguments(const KernelCommand *launch) {
  ArgumentReader reader = read_arguments(&launch->kernel->facts);
  Argument first;
  return !launch->arguments && !packed_arguments(launch->extra).start &&
         next_argument(&reader, &first) && !is_hidden(first);
}

int check_launch(const KernelCommand *launch) {
  const Device *d = device();
  Kernel *kernel = launch->kernel;
  REQUIRE(kernel && !kernel->module->error, hipErrorInvalidHandle);
  uint64_t threads = (uint64_t)launch->block.x * launch->block.y * launch->block.z;
  size_t lds = launch->lds + kernel->facts.lds_bytes;
  int bad_shape = is_hip_7() ? hipErrorInvalidConfiguration : hipErrorInvalidValue;
  REQUIRE(threads && launch->threads[0] && launch->threads[1] && launch->threads[2], bad_shape);
  if (threads > d->max_threads)
    return refuse(kernel, "threads", threads, d->max_threads, bad_shape);
  if (threads > kernel->facts.max_threads)
    return refuse(kernel, "launch_bound", threads, kernel->facts.max_threads,
                  hipErrorLaunchFailure);
  if (lds > d->lds_bytes) return refuse(kernel, "lds", lds, d->lds_bytes, hipErrorInvalidValue);
  REQUIRE(!lacks_arguments(launch), hipErrorInvalidValue);
  TRY(check_grid(launch));
  return launch->is_cooperative ? check_cooperative(launch, threads) : hipSuccess;
}

/* What the device library's grid.sync() reads and counts in. */
typedef struct {
  void *of_all_devices;
  uint32_t grid_number, grid_count;
  uint64_t threads_before, threads_of_all;
  uint32_t counters[2], groups;
} GridBarrier;

static void (*_Atomic before_first_launch)(void);

EXPORT void gfxmatrixBeforeFirstLaunch(void (*prepare)(void)) { before_first_launch = prepare; }

int run_launch(const KernelCommand *launch) {
  if (before_first_launch) before_first_launch();
  before_first_launch = NULL;
  Kernel *kernel = launch->kernel;
  Contents *contents = &kernel->module->contents;
  if (contents->lacking || !kernel->descriptor)
    return report_launch(kernel->name, NOT_MODELLED,
                         contents->lacking ?: "a kernel with no descriptor");
  Launch work = {kernel->name, &contents->code, kernel->descriptor, .dynamic_lds = launch->lds,
                 .stack_bytes = stack_limit()};
  memcpy(work.threads, launch->threads, sizeof work.threads);
  memcpy(work.block, &launch->block, sizeof work.block);
  void *barrier = NULL;
  if (launch->is_cooperative) {
    TRY(allocate(&barrier, (Memory){.size = sizeof(GridBarrier), .place = PINNED}));
    uint32_t groups = groups_along(launch, 0) * groups_along(launch, 1) * groups_along(launch, 2);
    *(GridBarrier *)barrier = (GridBarrier){.groups = groups};
    work.grid_barrier = barrier;
  }
  int error = execute(&work, &kernel->facts, launch->arguments, launch->extra);
  if (barrier) remove_allocation(barrier);
  return error;
}

/* Returns one block of memory: a pointer to each argument, and then the values. */
void **copy_of_arguments(const KernelCommand *launch) {
  const KernelFacts *facts = &launch->kernel->facts;
  size_t count = read_arguments(facts).left, size = 0;
  ArgumentReader reader = read_arguments(facts);
  for (Argument one; next_argument(&reader, &one);) size += round_up(one.size, sizeof(void *));
  void **pointers = malloc(count * sizeof *pointers + size);
  char *value = (char *)(pointers + count);
  const char *packed = packed_arguments(launch->extra).start;
  reader = read_arguments(facts);
  size_t i = 0;
  for (Argument one; next_argument(&reader, &one) && !is_hidden(one); i++) {
    pointers[i] = memcpy(value, packed ? packed + one.offset : launch->arguments[i], one.size);
    value += round_up(one.size, sizeof(void *));
  }
  return pointers;
}

KernelCommand kernel_command(Kernel *kernel, dim3 grid, dim3 block, size_t lds, void **arguments,
                             void **extra) {
  return (KernelCommand){
      kernel, {(uint64_t)grid.x * block.x, (uint64_t)grid.y * block.y, (uint64_t)grid.z * block.z},
      block,  lds, arguments, extra};
}

static int submit_launch(void *stream, KernelCommand launch, bool is_cooperative) {
  launch.is_cooperative = is_cooperative;
  return submit(stream, (Command){KERNEL, .launch = launch});
}

static int submit_timed(void *stream, KernelCommand launch, Marker *start, Marker *stop) {
  if (stop) TRY(check_event(stop));
  if (start) TRY(check_event(start) ?: submit(stream, (Command){RECORD_EVENT, .event = start}));
  TRY(submit_launch(stream, launch, false));
  return stop ? submit(stream, (Command){RECORD_EVENT, .event = stop}) : hipSuccess;
}

/* Kernels from a module. */

EXPORT int hipModuleLaunchKernel(Kernel *kernel, uint32_t gx, uint32_t gy, uint32_t gz,
                                 uint32_t bx, uint32_t by, uint32_t bz, uint32_t lds, void *stream,
                                 void **arguments, void **extra) {
  dim3 grid = {gx, gy, gz}, block = {bx, by, bz};
  if (kernel && (gy > MOST_GROUPS_IN_Y_OR_Z || gz > MOST_GROUPS_IN_Y_OR_Z))
    return refuse(kernel, "grid_groups", gy > gz ? gy : gz, MOST_GROUPS_IN_Y_OR_Z,
                  hipErrorInvalidValue);
  return submit_launch(stream, kernel_command(kernel, grid, block, lds, arguments, extra), false);
}

EXPORT int hipModuleLaunchCooperativeKernel(Kernel *kernel, uint32_t gx, uint32_t gy, uint32_t gz,
                                            uint32_t bx, uint32_t by, uint32_t bz, uint32_t lds,
                                            void *stream, void **arguments) {
  dim3 grid = {gx, gy, gz}, block = {bx, by, bz};
  return submit_launch(stream, kernel_command(kernel, grid, block, lds, arguments, NULL), true);
}

/* This one counts its grid in threads. */
EXPORT int hipExtModuleLaunchKernel(Kernel *kernel, uint32_t tx, uint32_t ty, uint32_t tz,
                                    uint32_t bx, uint32_t by, uint32_t bz, size_t lds,
                                    void *stream, void **arguments, void **extra, Marker *start,
                                    Marker *stop) {
  KernelCommand launch = {kernel, {tx, ty, tz}, {bx, by, bz}, lds, arguments, extra};
  return submit_timed(stream, launch, start, stop);
}
ALIAS(hipHccModuleLaunchKernel, hipExtModuleLaunchKernel)
/* Headers before ROCm 7 declare it with C++ linkage. */
ALIAS(
    _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j,
    hipExtModuleLaunchKernel)

/* hipLaunchAttribute */
typedef struct {
  int id, padding, value;
  char rest[60];
} Attribute;

static int submit_with(void *stream, KernelCommand launch, const Attribute *all, unsigned count) {
  enum { COOPERATIVE = 2, PRIORITY = 8 };
  bool is_cooperative = false;
  for (const Attribute *one = all; one < all + count; one++) {
    if (one->id == COOPERATIVE) is_cooperative = one->value;
    else if (one->id != PRIORITY) return gap("this attribute of a launch");
  }
  return submit_launch(stream, launch, is_cooperative);
}

/* HIP_LAUNCH_CONFIG */
typedef struct {
  dim3 grid, block;
  unsigned lds;
  void *stream;
  const Attribute *attributes;
  unsigned attribute_count;
} DriverConfiguration;

EXPORT int hipDrvLaunchKernelEx(const DriverConfiguration *how, Kernel *kernel, void **arguments,
                                void **extra) {
  REQUIRE(how, hipErrorInvalidValue);
  KernelCommand launch = kernel_command(kernel, how->grid, how->block, how->lds, arguments, extra);
  return submit_with(how->stream, launch, how->attributes, how->attribute_count);
}

/* Kernels in the program. */

/* hipLaunchConfig_t */
typedef struct {
  dim3 grid, block;
  size_t lds;
  void *stream;
  const Attribute *attributes;
  unsigned attribute_count;
} Configuration;

EXPORT int hipLaunchKernelExC(const Configuration *how, const void *host_stub, void **arguments) {
  Kernel *kernel;
  REQUIRE(how, hipErrorInvalidValue);
  TRY(find_function(&kernel, host_stub, true));
  KernelCommand launch = kernel_command(kernel, how->grid, how->block, how->lds, arguments, NULL);
  return submit_with(how->stream, launch, how->attributes, how->attribute_count);
}

EXPORT int hipExtLaunchKernel(const void *host_stub, dim3 grid, dim3 block, void **arguments,
                              size_t lds, void *stream, Marker *start, Marker *stop) {
  Kernel *kernel;
  TRY(find_function(&kernel, host_stub, true));
  return submit_timed(stream, kernel_command(kernel, grid, block, lds, arguments, NULL), start,
                      stop);
}

EXPORT int hipLaunchKernel(const void *host_stub, dim3 grid, dim3 block, void **arguments,
                           size_t lds, void *stream) {
  return hipExtLaunchKernel(host_stub, grid, block, arguments, lds, stream, NULL, NULL);
}
PER_THREAD_TOO(hipLaunchKernel)

EXPORT int hipLaunchCooperativeKernel(const void *host_stub, dim3 grid, dim3 block,
                                      void **arguments, unsigned lds, void *stream) {
  Kernel *kernel;
  TRY(find_function(&kernel, host_stub, true));
  return submit_launch(stream, kernel_command(kernel, grid, block, lds, arguments, NULL), true);
}
PER_THREAD_TOO(hipLaunchCooperativeKernel)

/* `kernel<<<...>>>(f())` pushes its configuration before it calls f, which may launch too. */
static _Thread_local List pushed;

EXPORT int __hipPushCallConfiguration(dim3 grid, dim3 block, size_t lds, void *stream) {
  append(&pushed, NEW(Configuration, grid, block, lds, stream));
  return hipSuccess;
}

EXPORT int __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *lds, void **stream) {
  REQUIRE(pushed.count, hipErrorMissingConfiguration);
  Configuration *last = pushed.items[--pushed.count];
  *grid = last->grid, *block = last->block, *lds = last->lds, *stream = last->stream;
  free(last);
  return hipSuccess;
}
