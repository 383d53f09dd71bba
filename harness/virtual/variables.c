/* __device__, __constant__ and __managed__ variables. They are in the loaded code object. */
#include "work.h"

typedef struct Variable {
  Module *module;
  const void *host_symbol;
  const char *name;
  struct Variable *next;
} Variable;

static Variable *registered;

EXPORT void __hipRegisterVar(Module *module, const void *host_symbol, char *unused, char *name) {
  Variable *variable = malloc(sizeof *variable);
  lock();
  *variable = (Variable){module, host_symbol, name, registered};
  registered = variable;
  unlock();
}

EXPORT int hipModuleGetGlobal(void **address, size_t *size, Module *module, const char *name) {
  const Contents *contents = module ? contents_of(module) : NULL;
  if (!contents) return fail(hipErrorInvalidSymbol);
  Allocation found = find_symbol(contents, (Text){name, strlen(name)});
  if (!found.base) return fail(hipErrorNotFound);
  if (address) *address = found.base;
  if (size) *size = found.size;
  if (!is_allocated(found.base)) add_allocation(found.base, found.size); /* for hipMemset */
  return succeed();
}

/* Host and device each reach a managed variable through a pointer, and here they can share it. */
EXPORT void __hipRegisterManagedVar(Module *module, void **pointer, void *initial, const char *name,
                                    size_t size) {
  void *device_pointer;
  add_memory((Memory){*pointer = initial, size, MANAGED, BORROWED});
  if (contents_of(module) && !hipModuleGetGlobal(&device_pointer, NULL, module, name))
    memcpy(device_pointer, &initial, sizeof initial);
}

static int find_variable(char **address, size_t *size, const void *host_symbol) {
  lock();
  Variable *variable = registered;
  while (variable && variable->host_symbol != host_symbol) variable = variable->next;
  unlock();
  return variable ? hipModuleGetGlobal((void **)address, size, variable->module, variable->name)
                  : fail(hipErrorInvalidSymbol);
}

EXPORT int hipGetSymbolSize(size_t *size, const void *symbol) {
  return find_variable(NULL, size, symbol);
}

EXPORT int hipGetSymbolAddress(char **address, const void *symbol) {
  return find_variable(address, NULL, symbol);
}

/* Makes the copy between a part of a variable and other memory. */
static int copy_with(Command *result, const void *symbol, bool is_into_it, const void *other,
                     size_t size, size_t offset, unsigned direction) {
  char *start;
  size_t whole;
  TRY(find_variable(&start, &whole, symbol));
  REQUIRE(offset <= whole && size <= whole - offset, hipErrorInvalidValue);
  *result = is_into_it ? copy_command(start + offset, other, size, direction)
                       : copy_command((void *)other, start + offset, size, direction);
  return hipSuccess;
}

EXPORT int hipMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset,
                             unsigned direction) {
  Command copy;
  return copy_with(&copy, symbol, true, from, size, offset, direction) ?: run_synchronously(copy);
}
PER_THREAD_TOO(hipMemcpyToSymbol)

EXPORT int hipMemcpyToSymbolAsync(const void *symbol, const void *from, size_t size, size_t offset,
                                  unsigned direction, void *stream) {
  Command copy;
  return copy_with(&copy, symbol, true, from, size, offset, direction) ?: submit(stream, copy);
}
PER_THREAD_TOO(hipMemcpyToSymbolAsync)

EXPORT int hipMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset,
                               unsigned direction) {
  Command copy;
  return copy_with(&copy, symbol, false, to, size, offset, direction) ?: run_synchronously(copy);
}
PER_THREAD_TOO(hipMemcpyFromSymbol)

EXPORT int hipMemcpyFromSymbolAsync(void *to, const void *symbol, size_t size, size_t offset,
                                    unsigned direction, void *stream) {
  Command copy;
  return copy_with(&copy, symbol, false, to, size, offset, direction) ?: submit(stream, copy);
}
PER_THREAD_TOO(hipMemcpyFromSymbolAsync)
