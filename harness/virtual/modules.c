/* Loading modules, and finding their kernels by name or by a program's own symbol. */
#include <fcntl.h>
#include <search.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime.h"

/* Every kernel that a program can name, by its host stub or by its hipFunction_t. */
static void *kernels;

static int by_handle(const void *a, const void *b) {
  const Kernel *first = a, *second = b;
  return (first->handle > second->handle) - (first->handle < second->handle);
}

static void remember(Kernel *kernel) {
  LOCKED;
  Kernel **slot = tsearch(kernel, &kernels, by_handle);
  /* Several files may hold one template's kernel. A library that was unloaded leaves its own. */
  if ((*slot)->module->error == hipErrorInvalidHandle) *slot = kernel;
}

EXPORT int hipModuleLoadData(Module **result, const void *image) {
  Contents contents = {0};
  REQUIRE(result && image, hipErrorInvalidValue);
  int error = code_for_device(image, &contents);
  if (error) return fail(error);
  *result = NEW(Module, contents);
  return succeed();
}
ALIAS(hipModuleLoadDataEx, hipModuleLoadData)
ALIAS(hipModuleLoadFatBinary, hipModuleLoadData)
ALIAS(hipLibraryLoadData, hipModuleLoadData)

EXPORT int hipModuleLoad(Module **result, const char *path) {
  REQUIRE(path, hipErrorInvalidValue);
  int file = open(path, O_RDONLY | O_CLOEXEC);
  REQUIRE(file >= 0, hipErrorFileNotFound);
  size_t size = lseek(file, 0, SEEK_END);
  void *image = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  REQUIRE(image != MAP_FAILED, hipErrorInvalidImage);
  int error = is_cut_off(image, size) ? fail(hipErrorInvalidImage)
                                      : hipModuleLoadData(result, image);
  munmap(image, size);
  if (!error) journal((Event){"loaded", path});
  return error;
}
ALIAS(hipLibraryLoadFromFile, hipModuleLoad)

EXPORT int hipModuleUnload(Module *module) {
  LOCKED;
  REQUIRE(module && !module->error, hipErrorInvalidHandle);
  unload_code_object(&module->contents);
  *module = (Module){.error = hipErrorInvalidHandle}; /* its kernels still point here */
  return succeed();
}
ALIAS(hipLibraryUnload, hipModuleUnload)

static bool find_in_module(Kernel *kernel, const char *name) {
  const Contents *contents = &kernel->module->contents;
  if (!find_kernel(contents, name, &kernel->facts)) return false;
  kernel->descriptor = find_symbol(contents, kernel->facts.descriptor_symbol).base;
  return true;
}

EXPORT int hipModuleGetFunction(Kernel **result, Module *module, const char *name) {
  Kernel found = {module};
  REQUIRE(result && name && *name, hipErrorInvalidValue);
  REQUIRE(module, hipErrorInvalidHandle);
  REQUIRE(find_in_module(&found, name), hipErrorNotFound);
  found.name = strdup(name);
  *result = duplicate(&found, sizeof found);
  (*result)->handle = *result;
  remember(*result);
  return succeed();
}
ALIAS(hipLibraryGetKernel, hipModuleGetFunction)

EXPORT int hipModuleGetFunctionCount(int *count, Module *module) {
  return module ? give(count, module->contents.count) : fail(hipErrorInvalidHandle);
}
ALIAS(hipLibraryGetKernelCount, hipModuleGetFunctionCount)

EXPORT const char *hipKernelNameRef(const Kernel *kernel) { return kernel ? kernel->name : NULL; }

/* What the compiler emits for the kernels in a program. */

typedef struct {
  uint32_t magic, version;
  const void *image;
} FatBinary;

EXPORT Module *__hipRegisterFatBinary(const FatBinary *wrapper) {
  enum { EMBEDDED = 0x48495046 };
  return wrapper->magic == EMBEDDED ? NEW(Module, .unread_image = wrapper->image)
                                    : NEW(Module, .error = hipErrorNotSupported);
}

/* Its code stays loaded, since at exit another thread may be running it. */
EXPORT void __hipUnregisterFatBinary(Module *module) {
  module->unread_image = NULL;
  module->error = hipErrorInvalidHandle;
}

EXPORT void __hipRegisterFunction(Module *module, const void *host_stub, char *unused, char *name) {
  remember(NEW(Kernel, module, name, .handle = host_stub));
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
  LOCKED;
  return read_fat_binary(module) ? NULL : &module->contents;
}

static Kernel *kernel_with(const void *handle) {
  LOCKED;
  Kernel **slot = tfind(&(Kernel){.handle = handle}, &kernels, by_handle);
  return slot && (*slot)->module->error != hipErrorInvalidHandle ? *slot : NULL;
}

int find_function(Kernel **result, const void *handle, bool is_for_launch) {
  LOCKED;
  Kernel *kernel = *result = kernel_with(handle);
  REQUIRE(kernel, hipErrorInvalidDeviceFunction);
  int error = read_fat_binary(kernel->module);
  if (!error && !kernel->facts.max_threads && !find_in_module(kernel, kernel->name))
    error = hipErrorInvalidDeviceFunction;
  if (error && error != hipErrorNotSupported && is_for_launch)
    journal((Event){"refused", kernel->name, .reason = "no_code"});
  return error ? fail(error) : succeed();
}

EXPORT int hipGetFuncBySymbol(Kernel **result, const void *host_stub) {
  return result ? find_function(result, host_stub, true) : fail(hipErrorInvalidValue);
}

EXPORT const char *hipKernelNameRefByPtr(const void *host_stub) {
  return hipKernelNameRef(kernel_with(host_stub));
}
