/* Preloaded into a checked program: sends the paths of the GPU driver's files to the folder that
   system.py fills. It includes few headers, so that one macro can wrap many of libc's calls. */
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>

char *getenv(const char *name);

enum { MOST_PATH = 4096 };

static const char *const REDIRECTED[] = {
    "/sys/class/kfd",
    "/sys/class/drm",
    "/sys/devices/virtual/kfd",
    "/sys/devices/pci0000:03",
    "/sys/bus/pci/devices/0000:03:00.0",
    "/sys/bus/pci/drivers/amdgpu",
    "/sys/module/amdgpu",
    "/dev/kfd",
    "/dev/dri",
};

static bool is_within(const char *path, const char *folder) {
  size_t size = strlen(folder);
  return !strncmp(path, folder, size) && (!path[size] || path[size] == '/');
}

static const char *root(void) { return getenv("GFXMATRIX_VIRTUAL_SYSTEM"); }

bool gfxmatrix_is_redirected(const char *path) {
  if (!path || !(is_within(path, "/sys") || is_within(path, "/dev")) || !root()) return false;
  for (size_t i = 0; i < sizeof REDIRECTED / sizeof *REDIRECTED; i++)
    if (is_within(path, REDIRECTED[i])) return true;
  return false;
}

static const char *redirected(const char *path, char *room) {
  if (!gfxmatrix_is_redirected(path) || strlen(root()) + strlen(path) >= MOST_PATH) return path;
  return strcat(strcpy(room, root()), path);
}

/* Every argument of these calls is a number or a pointer, so one type serves them all. */
typedef long Call(long, long, long, long, long, long);

static Call *next(const char *name) {
  /* glibc 2.33 and later keep __xstat and its kin only under their old versions. */
  return dlsym(RTLD_NEXT, name) ?: dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5")
             ?: dlvsym(RTLD_NEXT, name, "GLIBC_2.4");
}

/* Nothing here changes the device, so a write to one of its settings must fail. */
static bool is_forbidden(long path, bool writes) {
  if (!writes || !gfxmatrix_is_redirected((char *)path) || is_within((char *)path, "/dev"))
    return false;
  errno = EACCES;
  return true;
}

/* Wraps a call whose argument `path` is a path. If it `writes` there, it returns `failure`. */
#define WRAP_OPENING(name, path, writes, failure)             \
  long name(long a, long b, long c, long d, long e, long f) { \
    static Call *own;                                         \
    char room[MOST_PATH];                                     \
    if (is_forbidden(path, writes)) return failure;           \
    path = (long)redirected((char *)path, room);              \
    if (!own) own = next(#name);                              \
    return own(a, b, c, d, e, f);                             \
  }
#define WRAP(name, path) WRAP_OPENING(name, path, false, 0)
#define WRAP_WITH_64(name, path) WRAP(name, path) WRAP(name##64, path)

enum { WRITING_MODES = 3 };
WRAP_OPENING(open, a, b & WRITING_MODES, -1)
WRAP_OPENING(open64, a, b & WRITING_MODES, -1)
WRAP_OPENING(__open_2, a, b & WRITING_MODES, -1)
WRAP_OPENING(__open64_2, a, b & WRITING_MODES, -1)
WRAP_OPENING(openat, b, c & WRITING_MODES, -1)
WRAP_OPENING(openat64, b, c & WRITING_MODES, -1)
WRAP_OPENING(__openat_2, b, c & WRITING_MODES, -1)
WRAP_OPENING(__openat64_2, b, c & WRITING_MODES, -1)
WRAP_OPENING(fopen, a, strpbrk((char *)b, "wa+"), 0)
WRAP_OPENING(fopen64, a, strpbrk((char *)b, "wa+"), 0)
WRAP(opendir, a)
WRAP_WITH_64(scandir, a)
WRAP_WITH_64(stat, a)
WRAP_WITH_64(lstat, a)
WRAP_WITH_64(fstatat, b)
WRAP_WITH_64(__xstat, b)
WRAP_WITH_64(__lxstat, b)
WRAP_WITH_64(__fxstatat, c)
WRAP(statx, b)
WRAP(access, a)
WRAP(eaccess, a)
WRAP(euidaccess, a)
WRAP(faccessat, b)
WRAP(readlink, a)
WRAP(readlinkat, b)
WRAP(chdir, a)
WRAP(getxattr, a)
WRAP(lgetxattr, a)
WRAP(listxattr, a)
WRAP(llistxattr, a)

/* The calls below reach files inside libc, past the wrappers above. */

char *realpath(const char *path, char *result) {
  static char *(*own)(const char *, char *);
  char room[MOST_PATH], found[MOST_PATH];
  if (!own) own = (void *)next("realpath");
  const char *looked_up = redirected(path, room);
  if (!own(looked_up, result ?: found)) return NULL;
  char *real = result ?: found;
  if (looked_up != path && is_within(real, root()))
    memmove(real, real + strlen(root()), strlen(real + strlen(root())) + 1);
  return result ?: strdup(found);
}

char *__realpath_chk(const char *path, char *result) { return realpath(path, result); }

/* glob_t */
typedef struct {
  long results[4];
  void *closedir, *readdir, *opendir, *lstat, *stat;
} Glob;

int glob(const char *pattern, int flags, void *on_error, Glob *state) {
  enum { OWN_FUNCTIONS = 1 << 9 };
  if (gfxmatrix_is_redirected(pattern) && !(flags & OWN_FUNCTIONS) && dlsym(RTLD_NEXT, "stat")) {
    flags |= OWN_FUNCTIONS;
    state->closedir = next("closedir"), state->readdir = next("readdir");
    state->opendir = opendir, state->lstat = lstat, state->stat = stat;
  }
  return next("glob")((long)pattern, flags, (long)on_error, (long)state, 0, 0);
}
extern __typeof(glob) glob64 __attribute__((alias("glob")));

/* The render node is a plain file, which holds this text. drm.c answers for it. */
static bool is_render_node(int file) {
  long pread(int, void *, size_t, long);
  static const char MARK[] = "a virtual render node";
  char start[sizeof MARK] = "";
  return pread(file, start, sizeof MARK - 1, 0) > 0 && !strcmp(start, MARK);
}

int ioctl(int file, unsigned long request, void *argument) {
  enum { OF_DRM = 'd' };
  static Call *own;
  if (!own) own = next("ioctl");
  int result = own(file, request, (long)argument, 0, 0, 0);
  if (result != -1 || errno != ENOTTY || (request >> 8 & 0xff) != OF_DRM) return result;
  int (*control)(unsigned, void *) = dlsym(RTLD_DEFAULT, "gfxmatrixControlRenderNode");
  errno = control && is_render_node(file) ? control(request, argument) : ENOTTY;
  return errno ? -1 : 0;
}
