/* Stands in front of ROCm's libraries, and journals each call that they answer with an error. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  const char *name;
  void *real;
} Function;

/* On x86-64 any call's arguments are among these: six integers, seven floats and the stack. */
typedef struct {
  long words[40];
} Stack;
#define PARAMETERS                                                                             \
  long a, long b, long c, long d, long e, long f, double x0, double x1, double x2, double x3, \
      double x4, double x5, double x6, double x7, Stack stack

/* RTLD_NEXT misses a library that was loaded privately, as Python loads its extensions. */
static void *find_real(const char *name) {
  void *found = dlsym(RTLD_NEXT, name);
  Dl_info ours, theirs;
  dladdr(find_real, &ours);
  struct link_map *object = NULL;
  dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &object);
  for (; object && !found; object = object->l_next) {
    void *handle = *object->l_name ? dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    found = handle ? dlsym(handle, name) : NULL;
    if (found && dladdr(found, &theirs) && theirs.dli_fbase == ours.dli_fbase) found = NULL;
  }
  if (!found) fprintf(stderr, "undefined symbol: %s\n", name), _exit(127);
  return found;
}

static void journal(const char *function, const char *status) {
  const char *path = getenv("GFXMATRIX_JOURNAL");
  int file = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (file < 0) return;
  dprintf(file, "{\"kind\":\"status\",\"name\":\"%s\",\"detail\":\"%s\"}\n", function, status);
  close(file);
}

/* A library deals with the errors of those that it calls, so only the outermost call counts. */
static _Thread_local int depth;

/* The stub of each function puts its Function in the eighth float, which no call uses. */
__attribute__((used)) static long call(PARAMETERS) {
  Function *function;
  memcpy(&function, &x7, sizeof function);
  if (!function->real) function->real = find_real(function->name);
  depth++;
  long result = ((long (*)(PARAMETERS))function->real)(a, b, c, d, e, f, x0, x1, x2, x3, x4, x5,
                                                       x6, x7, stack);
  if (--depth) return result;
  char number[16];
  if ((int)result) {
    snprintf(number, sizeof number, "%d", (int)result);
    journal(function->name, number);
  } else if (!strcmp(function->name, "hipblasLtMatmulAlgoGetHeuristic")) {
    const int *algorithms = (const int *)stack.words[3]; /* its tenth argument */
    if (algorithms && !*algorithms) journal(function->name, "no algorithm");
  }
  return result;
}

#define WATCH(name)                                                             \
  __attribute__((used)) static Function function_##name = {#name};              \
  __asm__(".text; .globl " #name "; .type " #name ", @function; " #name ":"     \
          "lea function_" #name "(%rip), %r11; movq %r11, %xmm7; jmp call");

#include "generated.h"
