/* Modules, kernels and launches. A launch is checked against the device's limits, and executed. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime.h"

typedef struct Module {
  Contents contents;
  const void *unread_image; /* a fat binary is read at its first launch */
  int error;
} Module;

typedef struct Kernel {
  Module *module;
  char *name;
  KernelFacts facts;
  const char *descriptor;
  const void *host_stub;
  struct Kernel *next;
} Kernel;

EXPORT int hipModuleLoadData(Module **result, const void *image) {
  Module loaded = {0};
  int error = image ? code_for_device(image, &loaded.contents) : hipErrorInvalidValue;
  if (error) return fail(error);
  *result = memcpy(malloc(sizeof loaded), &loaded, sizeof loaded);
  return hipSuccess;
}
ALIAS(hipModuleLoadDataEx, hipModuleLoadData)

EXPORT int hipModuleLoad(Module **result, const char *path) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return fail(hipErrorFileNotFound);
  size_t size = lseek(file, 0, SEEK_END);
  void *image = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (image == MAP_FAILED) return fail(hipErrorInvalidImage);
  int error = hipModuleLoadData(result, image);
  munmap(image, size);
  if (!error) journal((Event){"loaded", path});
  return error;
}

EXPORT int hipModuleUnload(Module *module) {
  if (!module) return fail(hipErrorInvalidHandle);
  lock();
  unload_code_object(&module->contents);
  unlock();
  *module = (Module){.error = hipErrorInvalidHandle}; /* its kernels still point here */
  return hipSuccess;
}

static bool find_in_module(Kernel *kernel, const char *name) {
  const Contents *contents = &kernel->module->contents;
  if (!find_kernel(contents, name, &kernel->facts)) return false;
  kernel->descriptor = find_symbol(contents, kernel->facts.descriptor_symbol).base;
  return true;
}

EXPORT int hipModuleGetFunction(Kernel **result, Module *module, const char *name) {
  Kernel found = {module};
  if (!module || !find_in_module(&found, name)) return fail(hipErrorNotFound);
  found.name = strdup(name);
  *result = memcpy(malloc(sizeof found), &found, sizeof found);
  return hipSuccess;
}

EXPORT int hipFuncGetAttribute(int *value, int attribute, Kernel *kernel) {
  enum { MAX_THREADS, LDS_BYTES, SCRATCH_BYTES = 3, REGISTERS };
  switch (attribute) {
    case MAX_THREADS: *value = kernel->facts.max_threads; return hipSuccess;
    case LDS_BYTES: *value = kernel->facts.lds_bytes; return hipSuccess;
    case SCRATCH_BYTES: *value = kernel->facts.scratch_bytes; return hipSuccess;
    case REGISTERS: *value = kernel->facts.registers; return hipSuccess;
    default: return gap("this attribute of hipFuncGetAttribute");
  }
}

/* Occupancy steers speed only, and every kernel that can launch has at least this. */
EXPORT int hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks) {
  *blocks = 1;
  return hipSuccess;
}
ALIAS(hipOccupancyMaxActiveBlocksPerMultiprocessor,
      hipModuleOccupancyMaxActiveBlocksPerMultiprocessor)

static int refuse(Kernel *kernel, const char *reason, uint64_t required, int limit, int error) {
  journal((Event){"refused", kernel->name, .reason = reason, .required = required, .limit = limit});
  return fail(error);
}

/* `grid` counts threads. */
static int launch_threads(Kernel *kernel, const uint64_t grid[3], dim3 block, size_t lds,
                          void **arguments, void **extra) {
  const Device *d = device();
  if (!kernel || kernel->module->error) return fail(hipErrorInvalidHandle);
  uint64_t threads = (uint64_t)block.x * block.y * block.z;
  int bad_shape = d->hip_version >= 70000000 ? hipErrorInvalidConfiguration : hipErrorInvalidValue;
  if (!threads || !grid[0] || !grid[1] || !grid[2]) return fail(bad_shape);
  if (threads > d->max_threads)
    return refuse(kernel, "threads", threads, d->max_threads, bad_shape);
  if (threads > kernel->facts.max_threads)
    return refuse(kernel, "launch_bound", threads, kernel->facts.max_threads,
                  hipErrorLaunchFailure);
  if (lds + kernel->facts.lds_bytes > d->lds_bytes)
    return refuse(kernel, "lds", lds + kernel->facts.lds_bytes, d->lds_bytes, hipErrorInvalidValue);
  Contents *contents = &kernel->module->contents;
  if (contents->lacking || !kernel->descriptor)
    return report_launch(kernel->name, NOT_MODELLED,
                         contents->lacking ?: "a kernel with no descriptor");
  Launch work = {kernel->name, &contents->code, kernel->descriptor,
                 .threads = {grid[0], grid[1], grid[2]}, {block.x, block.y, block.z}, lds};
  return execute(&work, &kernel->facts, arguments, extra);
}

static int launch(Kernel *kernel, dim3 grid, dim3 block, size_t lds, void **arguments,
                  void **extra) {
  uint64_t threads[] = {(uint64_t)grid.x * block.x, (uint64_t)grid.y * block.y,
                        (uint64_t)grid.z * block.z};
  return launch_threads(kernel, threads, block, lds, arguments, extra);
}

EXPORT int hipModuleLaunchKernel(Kernel *kernel, uint32_t gx, uint32_t gy, uint32_t gz,
                                 uint32_t bx, uint32_t by, uint32_t bz, uint32_t lds, void *stream,
                                 void **arguments, void **extra) {
  return launch(kernel, (dim3){gx, gy, gz}, (dim3){bx, by, bz}, lds, arguments, extra);
}

/* This one counts its grid in threads. */
EXPORT int hipExtModuleLaunchKernel(Kernel *kernel, uint32_t tx, uint32_t ty, uint32_t tz,
                                    uint32_t bx, uint32_t by, uint32_t bz, size_t lds,
                                    void *stream, void **arguments, void **extra) {
  if (!bx || !by || !bz) return fail(hipErrorInvalidValue);
  return launch_threads(kernel, (uint64_t[]){tx, ty, tz}, (dim3){bx, by, bz}, lds, arguments,
                        extra);
}
/* Headers before ROCm 7 declare it with C++ linkage. */
ALIAS(
    _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j,
    hipExtModuleLaunchKernel)

GAP(hipDrvLaunchKernelEx)
GAP(hipModuleLaunchCooperativeKernel)

/* What the compiler emits for `kernel<<<...>>>()`. */

typedef struct {
  uint32_t magic, version;
  const void *image;
} FatBinary;

EXPORT Module *__hipRegisterFatBinary(const FatBinary *wrapper) {
  enum { EMBEDDED = 0x48495046 };
  Module *module = calloc(1, sizeof *module);
  module->unread_image = wrapper->image;
  if (wrapper->magic != EMBEDDED) *module = (Module){.error = hipErrorNotSupported};
  return module;
}
SUCCEEDS(__hipUnregisterFatBinary)

static Kernel *registered;

EXPORT void __hipRegisterFunction(Module *module, const void *host_stub, char *unused, char *name) {
  Kernel *kernel = malloc(sizeof *kernel);
  lock();
  *kernel = (Kernel){module, name, .host_stub = host_stub, .next = registered};
  registered = kernel;
  unlock();
}

static int read_fat_binary(Module *module) {
  if (module->unread_image) {
    module->error = code_for_device(module->unread_image, &module->contents);
    module->unread_image = NULL;
  }
  return module->error == hipErrorNotSupported ? gap("device code that is not in a fat binary")
                                               : module->error;
}

const Contents *contents_of(Module *module) {
  lock();
  int error = read_fat_binary(module);
  unlock();
  return error ? NULL : &module->contents;
}

static int find_registered(Kernel **result, const void *host_stub) {
  lock();
  Kernel *kernel = registered;
  while (kernel && kernel->host_stub != host_stub) kernel = kernel->next;
  int error = kernel ? read_fat_binary(kernel->module) : hipErrorInvalidDeviceFunction;
  if (!error && !kernel->facts.max_threads && !find_in_module(kernel, kernel->name))
    error = hipErrorInvalidDeviceFunction;
  unlock();
  if (!error) return *result = kernel, hipSuccess;
  if (kernel && error != hipErrorNotSupported)
    journal((Event){"refused", kernel->name, .reason = "no_code"});
  return fail(error);
}

EXPORT int hipLaunchKernel(const void *host_stub, dim3 grid, dim3 block, void **arguments,
                           size_t lds) {
  Kernel *kernel;
  return find_registered(&kernel, host_stub) ?: launch(kernel, grid, block, lds, arguments, NULL);
}
ALIAS(hipExtLaunchKernel, hipLaunchKernel)

EXPORT int hipOccupancyMaxPotentialBlockSize(int *grid, int *block, const void *host_stub,
                                             size_t lds, int limit) {
  Kernel *kernel;
  int error = find_registered(&kernel, host_stub);
  if (error) return error;
  *grid = device()->multiprocessors;
  *block = limit && limit < kernel->facts.max_threads ? limit : kernel->facts.max_threads;
  return hipSuccess;
}

/* Hints that AMD's GPUs have no use for. */
SUCCEEDS(hipFuncSetAttribute)
SUCCEEDS(hipFuncSetCacheConfig)
SUCCEEDS(hipDeviceSetCacheConfig)

static _Thread_local struct {
  dim3 grid, block;
  size_t lds;
  void *stream;
} pushed;

EXPORT int __hipPushCallConfiguration(dim3 grid, dim3 block, size_t lds, void *stream) {
  pushed = (__typeof(pushed)){grid, block, lds, stream};
  return hipSuccess;
}

EXPORT int __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *lds, void **stream) {
  *grid = pushed.grid, *block = pushed.block, *lds = pushed.lds, *stream = pushed.stream;
  return hipSuccess;
}
