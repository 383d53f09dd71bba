/* hipRTC, which compiles HIP while a program runs. Where ROCm's is installed each call goes on to
   it, and we only journal a failed compile. Elsewhere compiler/hiprtc.py compiles. */
#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime.h"

enum { RTC_SUCCESS, RTC_INVALID_INPUT = 3, RTC_INVALID_PROGRAM, RTC_COMPILATION = 6 };
enum { RTC_NO_SUCH_EXPRESSION = 10, RTC_INTERNAL_ERROR };

/* Returns ROCm's own function, or NULL if there is none. */
static void *of_rocm(const char *name) {
  const char *path = getenv("GFXMATRIX_HIPRTC");
  void *library = path ? dlopen(path, RTLD_LAZY) : NULL;
  return library ? dlsym(library, name) : NULL;
}

#define FORWARD(name, ...)                             \
  __typeof(name) *real = of_rocm(#name);               \
  if (real) return real(__VA_ARGS__)

/* The calls that only ROCm's hipRTC serves. Each argument is a number or a pointer. */
#define ONLY_OF_ROCM(name)                                                          \
  EXPORT int name(long a, long b, long c, long d, long e, long f, long g, long h) { \
    FORWARD(name, a, b, c, d, e, f, g, h);                                          \
    return gap(#name " without ROCm"), RTC_INTERNAL_ERROR;                          \
  }
ONLY_OF_ROCM(hiprtcGetBitcode)
ONLY_OF_ROCM(hiprtcGetBitcodeSize)
ONLY_OF_ROCM(hiprtcLinkCreate)
ONLY_OF_ROCM(hiprtcLinkAddFile)
ONLY_OF_ROCM(hiprtcLinkAddData)
ONLY_OF_ROCM(hiprtcLinkComplete)
ONLY_OF_ROCM(hiprtcLinkDestroy)

typedef struct {
  FILE *request; /* compiler/hiprtc.py describes it and the reply */
  List expressions;
  Allocation reply, code;
} Program;

static void ask(Program *program, const char *kind, const char *name, const char *text) {
  fprintf(program->request, "%s%c%s%c%s%c", kind, 0, name, 0, text, 0);
}

EXPORT int hiprtcCreateProgram(Program **result, const char *source, const char *name, int count,
                               const char **headers, const char **names) {
  FORWARD(hiprtcCreateProgram, result, source, name, count, headers, names);
  if (!result) return RTC_INVALID_PROGRAM;
  if (!source || count < 0 || (count && !(headers && names))) return RTC_INVALID_INPUT;
  Program *program = *result = NEW(Program, tmpfile(), .reply = {strdup("")});
  if (!program->request) return gap("hipRTC with no temporary folder"), RTC_INTERNAL_ERROR;
  ask(program, "source", name && *name ? name : "CompileSource", source);
  for (int i = 0; i < count; i++) ask(program, "header", names[i], headers[i]);
  return RTC_SUCCESS;
}

EXPORT int hiprtcAddNameExpression(Program *program, const char *expression) {
  FORWARD(hiprtcAddNameExpression, program, expression);
  if (!program || !expression) return RTC_INVALID_INPUT;
  ask(program, "expression", "", expression);
  append(&program->expressions, strdup(expression));
  return RTC_SUCCESS;
}

/* Returns a text of the reply: the log, and then the name of each expression. */
static const char *replied(const Program *program, size_t index) {
  const char *text = program->reply.base;
  while (index--) text += strlen(text) + 1;
  return text;
}

static bool run_compiler(FILE *request, FILE *reply) {
  char *words[] = {"sh", "-c", getenv("GFXMATRIX_HIPRTC_COMPILER"), NULL};
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, fileno(request), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, fileno(reply), STDOUT_FILENO);
  pid_t child;
  int status = -1;
  if (words[2] && !posix_spawn(&child, "/bin/sh", &files, NULL, words, environ))
    waitpid(child, &status, 0);
  posix_spawn_file_actions_destroy(&files);
  return status == 0;
}

static int compile_without_rocm(Program *program, int count, const char **options) {
  if (!program) return RTC_INVALID_PROGRAM;
  ask(program, "target", "", device()->target_id);
  for (int i = 0; i < count; i++) ask(program, "option", "", options[i]);
  rewind(program->request);
  FILE *reply = tmpfile();
  if (!reply || !run_compiler(program->request, reply))
    return gap("this use of hipRTC without ROCm"), RTC_INTERNAL_ERROR;
  size_t size = lseek(fileno(reply), 0, SEEK_END);
  program->reply = (Allocation){realloc(program->reply.base, size), size};
  pread(fileno(reply), program->reply.base, size, 0);
  fclose(reply);
  fseek(program->request, 0, SEEK_END);
  char *code = (char *)replied(program, 1 + program->expressions.count);
  program->code = (Allocation){code, program->reply.base + size - code};
  return program->code.size ? RTC_SUCCESS : RTC_COMPILATION;
}

EXPORT int hiprtcGetProgramLogSize(Program *program, size_t *size) {
  FORWARD(hiprtcGetProgramLogSize, program, size);
  if (!program || !size) return RTC_INVALID_INPUT;
  *size = strlen(replied(program, 0));
  *size += *size > 0; /* room for the zero that ends it */
  return RTC_SUCCESS;
}

EXPORT int hiprtcGetProgramLog(Program *program, char *log) {
  FORWARD(hiprtcGetProgramLog, program, log);
  if (!program || !log) return RTC_INVALID_INPUT;
  if (*replied(program, 0)) strcpy(log, replied(program, 0));
  return RTC_SUCCESS;
}

EXPORT int hiprtcCompileProgram(Program *program, int count, const char **options) {
  __typeof(hiprtcCompileProgram) *real = of_rocm("hiprtcCompileProgram");
  int error = (real ?: compile_without_rocm)(program, count, options);
  size_t size;
  if (error == RTC_COMPILATION && !hiprtcGetProgramLogSize(program, &size)) {
    char *log = calloc(size + 1, 1);
    hiprtcGetProgramLog(program, log);
    journal((Event){"compile_failed", "hipRTC", log});
    free(log);
  }
  return error;
}

EXPORT int hiprtcGetCodeSize(Program *program, size_t *size) {
  FORWARD(hiprtcGetCodeSize, program, size);
  if (!program || !size) return RTC_INVALID_INPUT;
  *size = program->code.size;
  return RTC_SUCCESS;
}

EXPORT int hiprtcGetCode(Program *program, char *code) {
  FORWARD(hiprtcGetCode, program, code);
  if (!program || !code) return RTC_INVALID_INPUT;
  memcpy(code, program->code.base, program->code.size);
  return RTC_SUCCESS;
}

EXPORT int hiprtcGetLoweredName(Program *program, const char *expression, const char **name) {
  FORWARD(hiprtcGetLoweredName, program, expression, name);
  if (!program || !expression || !name) return RTC_INVALID_INPUT;
  for (size_t i = 0; i < program->expressions.count && program->code.size; i++)
    if (!strcmp(expression, program->expressions.items[i]))
      return *name = replied(program, 1 + i), RTC_SUCCESS;
  return RTC_NO_SUCH_EXPRESSION;
}

EXPORT int hiprtcDestroyProgram(Program **handle) {
  FORWARD(hiprtcDestroyProgram, handle);
  if (!handle || !*handle) return RTC_INVALID_INPUT;
  Program *program = *handle;
  fclose(program->request);
  for (size_t i = 0; i < program->expressions.count; i++) free(program->expressions.items[i]);
  clear(&program->expressions);
  free(program->reply.base);
  free(program);
  return RTC_SUCCESS;
}

EXPORT int hiprtcVersion(int *major, int *minor) {
  FORWARD(hiprtcVersion, major, minor);
  if (!major || !minor) return RTC_INVALID_INPUT;
  *major = 9, *minor = 0; /* as ROCm 6 and 7 say */
  return RTC_SUCCESS;
}

EXPORT const char *hiprtcGetErrorString(int error) {
  FORWARD(hiprtcGetErrorString, error);
  switch (error) {
    case RTC_SUCCESS: return "HIPRTC_SUCCESS";
    case RTC_INVALID_INPUT: return "HIPRTC_ERROR_INVALID_INPUT";
    case RTC_INVALID_PROGRAM: return "HIPRTC_ERROR_INVALID_PROGRAM";
    case RTC_COMPILATION: return "HIPRTC_ERROR_COMPILATION";
    case RTC_NO_SUCH_EXPRESSION: return "HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID";
    default: return "HIPRTC_ERROR_INTERNAL_ERROR";
  }
}
