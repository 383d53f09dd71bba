/* Starts a process again through another dynamic loader, if it needs that loader's libraries.

   A release fetched from Debian needs Debian's C library, and that needs Debian's loader. This is
   an audit library (rtld-audit(7)), so it hears of each library before the usual loader fails on
   it, and before any of the program has run. */
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char program[4096], **words;
static int count, has_started;

static int starts_with(const char *text, const char *start) {
  return !strncmp(text, start, strlen(start));
}

static void start_again(void) {
  char *loader = getenv("GFXMATRIX_LOADER"), *folders = getenv("GFXMATRIX_LOADER_PATH"), *path;
  if (!loader || !folders || starts_with(strrchr(program, '/'), "/ld-linux")) return;
  if (asprintf(&path, "%s:%s", folders, getenv("LD_LIBRARY_PATH") ?: folders) < 0) return;
  char *ours[] = {loader, "--library-path", path, "--argv0", words[0], program};
  char **all = calloc(sizeof ours / sizeof *ours + count, sizeof *all);
  memcpy(mempcpy(all, ours, sizeof ours), words + 1, (count - 1) * sizeof *all);
  execv(loader, all);
  perror(loader);
}

__attribute__((constructor)) static void remember(int word_count, char **all_words) {
  count = word_count, words = all_words;
  has_started = count < 1 || readlink("/proc/self/exe", program, sizeof program - 1) < 0;
  /* Python loads its libraries later, when it would be too late to start again. */
  if (!has_started && starts_with(strrchr(program, '/'), "/python")) start_again();
}

unsigned la_version(unsigned version) { return version < LAV_CURRENT ? version : LAV_CURRENT; }

void la_preinit(uintptr_t *cookie) { has_started = 1; }

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
  static const char *const of_rocm[] = {"libroc", "libhip", "libmigraphx", "libamd_comgr"};
  for (size_t i = 0; i < sizeof of_rocm / sizeof *of_rocm; i++)
    if (!has_started && flag == LA_SER_ORIG && starts_with(name, of_rocm[i])) start_again();
  /* The virtual runtime is preloaded, so only a search for the real one comes here. */
  if (!has_started && flag == LA_SER_ORIG && starts_with(name, "libamdhip64.so.")) start_again();
  return (char *)name;
}
