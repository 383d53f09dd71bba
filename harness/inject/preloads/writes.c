/* Makes a process wait for its target's turn before it changes a file that others may use.

   Targets that run side by side would otherwise overwrite each other's files. The process asks by
   making the folder "wanted" in GFXMATRIX_TURN, and `check` answers by making "granted". */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int has_turn;

/* Python and pytest write their caches in ways that are safe side by side. */
static int is_cache(const char *path) {
  return strstr(path, "/__pycache__") || strstr(path, "/.pytest_cache") ||
         strstr(path, "/pytest-cache-files-");
}

/* Gives the path with no links in its folder. The file itself need not exist. */
static void resolve(int folder, const char *path, char whole[2 * PATH_MAX]) {
  char given[PATH_MAX];
  if (*path == '/') snprintf(given, sizeof given, "%s", path);
  else if (folder == AT_FDCWD) snprintf(given, sizeof given, "./%s", path);
  else snprintf(given, sizeof given, "/proc/self/fd/%d/%s", folder, path);
  for (char *end = given + strlen(given) - 1; end > given && *end == '/';) *end-- = 0;
  char *name = strrchr(given, '/');
  *name++ = 0;
  if (realpath(*given ? given : "/", whole)) strcat(strcat(whole, "/"), name);
  else *whole = 0;
}

static int is_inside(const char *path, const char *folder) {
  return folder && !strncmp(path, folder, strlen(folder)) && path[strlen(folder)] == '/';
}

/* Outside the working folder, temporary files and hidden folders, which hold caches, are taken to
   be safe side by side. */
static int is_shared(const char *path) {
  if (!*path || is_cache(path) || is_inside(path, getenv("GFXMATRIX_OWN_FOLDER")) ||
      is_inside(path, getenv("GFXMATRIX_CACHE_FOLDER")))
    return 0;
  if (is_inside(path, "/dev") || is_inside(path, "/proc")) return 0;
  if (is_inside(path, getenv("GFXMATRIX_WORKING_FOLDER"))) return 1;
  return !is_inside(path, getenv("GFXMATRIX_TEMPORARY_FOLDER")) && !strstr(path, "/.");
}

static void wait_for_turn(int folder, const char *path) {
  const char *turn = getenv("GFXMATRIX_TURN");
  if (has_turn || !turn || !path) return;
  int callers_error = errno;
  char whole[2 * PATH_MAX];
  resolve(folder, path, whole);
  if (is_shared(whole)) {
    snprintf(whole, sizeof whole, "%s/wanted", turn);
    syscall(SYS_mkdirat, AT_FDCWD, whole, 0700);
    snprintf(whole, sizeof whole, "%s/granted", turn);
    while (access(whole, F_OK) && !access(turn, F_OK)) usleep(20000);
    has_turn = 1;
  }
  errno = callers_error;
}

/* Each of these takes at most five integers or pointers, so one type serves for all. */
typedef long Call(long, long, long, long, long);
#define GUARD(name, changes, folder, path)                  \
  long guard_##name(long, long, long, long, long) __asm__(#name); \
  long guard_##name(long a, long b, long c, long d, long e) { \
    static Call *real;                                      \
    if (!real) real = dlsym(RTLD_NEXT, #name);              \
    if (changes) wait_for_turn(folder, (const char *)path); \
    return real(a, b, c, d, e);                             \
  }
#define WRITES(flags) (flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC))
#define MODE_WRITES(mode) strpbrk((const char *)mode, "wa+")

GUARD(open, WRITES(b), AT_FDCWD, a)
GUARD(open64, WRITES(b), AT_FDCWD, a)
GUARD(openat, WRITES(c), a, b)
GUARD(openat64, WRITES(c), a, b)
GUARD(fopen, MODE_WRITES(b), AT_FDCWD, a)
GUARD(fopen64, MODE_WRITES(b), AT_FDCWD, a)
GUARD(freopen, MODE_WRITES(b), AT_FDCWD, a)
GUARD(freopen64, MODE_WRITES(b), AT_FDCWD, a)
GUARD(creat, 1, AT_FDCWD, a)
GUARD(creat64, 1, AT_FDCWD, a)
GUARD(mkdir, access((const char *)a, F_OK), AT_FDCWD, a)
GUARD(mkdirat, 1, a, b)
GUARD(rename, 1, AT_FDCWD, b)
GUARD(renameat, 1, c, d)
GUARD(renameat2, 1, c, d)
GUARD(link, 1, AT_FDCWD, b)
GUARD(linkat, 1, c, d)
GUARD(symlink, 1, AT_FDCWD, b)
GUARD(symlinkat, 1, b, c)
GUARD(remove, 1, AT_FDCWD, a)
GUARD(rmdir, 1, AT_FDCWD, a)
GUARD(unlink, 1, AT_FDCWD, a)
GUARD(unlinkat, 1, a, b)
