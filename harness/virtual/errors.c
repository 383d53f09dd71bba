/* Each thread's last error, and the names of errors. */
#include "runtime.h"

static _Thread_local int last_error, last_status;

/* Before HIP 7, a call that succeeds clears the last error. */
int succeed(void) {
  if (!is_hip_7()) last_error = hipSuccess;
  return last_status = hipSuccess;
}

int fail(int error) { return last_error = last_status = error; }

int gap(const char *what) {
  journal((Event){"gap", what, .reason = "not_modelled"});
  return fail(hipErrorNotSupported);
}

EXPORT int hipPeekAtLastError(void) { return last_error; }

static int take(int *error) {
  int taken = *error;
  *error = hipSuccess;
  return taken;
}

EXPORT int hipGetLastError(void) { return take(&last_error); }
EXPORT int hipExtGetLastError(void) { return take(&last_status); }

typedef struct {
  int code;
  const char *name, *text;
} Description;

static const Description *description_of(int error) {
#define X(name, code, text) {code, #name, text},
  static const Description all[] = {HIP_ERRORS(X)};
#undef X
  const Description *found = all;
  while (found->code != error && found->code != hipErrorUnknown) found++;
  return found;
}

EXPORT const char *hipGetErrorName(int error) { return description_of(error)->name; }
EXPORT const char *hipGetErrorString(int error) { return description_of(error)->text; }

static int give_text(const char **result, const char *text, int error) {
  if (!result) return hipErrorInvalidValue;
  *result = text;
  return description_of(error)->code == error ? hipSuccess : hipErrorInvalidValue;
}

EXPORT int hipDrvGetErrorName(int error, const char **name) {
  return give_text(name, hipGetErrorName(error), error);
}

EXPORT int hipDrvGetErrorString(int error, const char **text) {
  return give_text(text, hipGetErrorString(error), error);
}
