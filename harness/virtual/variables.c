/* __device__, __constant__ and __managed__ variables. They are in the loaded code object. */
#include "runtime.h"

int hipMemcpy(void *to, const void *from, size_t size);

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
  return hipSuccess;
}

/* Host and device each reach a managed variable through a pointer, and here they can share it. */
EXPORT void __hipRegisterManagedVar(Module *module, void **pointer, void *initial, const char *name,
                                    size_t size) {
  void *device_pointer;
  add_allocation(*pointer = initial, size);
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
  size_t size;
  int error = find_variable(address, &size, symbol);
  if (error || is_allocated(*address)) return error;
  return add_allocation(*address, size); /* so that hipMemset accepts it */
}

static int find_range(char **start, const void *symbol, size_t size, size_t offset) {
  size_t whole;
  int error = find_variable(start, &whole, symbol);
  if (error) return error;
  *start += offset;
  return offset > whole || size > whole - offset ? fail(hipErrorInvalidValue) : hipSuccess;
}

EXPORT int hipMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset) {
  char *start;
  return find_range(&start, symbol, size, offset) ?: hipMemcpy(start, from, size);
}
ALIAS(hipMemcpyToSymbolAsync, hipMemcpyToSymbol)

EXPORT int hipMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset) {
  char *start;
  return find_range(&start, symbol, size, offset) ?: hipMemcpy(to, start, size);
}
ALIAS(hipMemcpyFromSymbolAsync, hipMemcpyFromSymbol)
