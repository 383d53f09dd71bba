/* Hands a process that is about to run GoogleTest or CTest over to the supervisor. */
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int contains(const void *bytes, size_t size, const char *text) {
  return memmem(bytes, size, text, strlen(text)) != NULL;
}

/* GoogleTest can stream its results to a server. Few other programs look up addresses. */
static int imports_getaddrinfo(const struct dl_phdr_info *object) {
  ElfW(Addr) names = 0, size = 0;
  for (const ElfW(Phdr) *p = object->dlpi_phdr; p < object->dlpi_phdr + object->dlpi_phnum; p++) {
    if (p->p_type != PT_DYNAMIC) continue;
    for (const ElfW(Dyn) *tag = (void *)(object->dlpi_addr + p->p_vaddr); tag->d_tag; tag++) {
      if (tag->d_tag == DT_STRTAB) names = tag->d_un.d_ptr;
      if (tag->d_tag == DT_STRSZ) size = tag->d_un.d_val;
    }
  }
  if (names < object->dlpi_addr) names += object->dlpi_addr; /* the loader may have done this */
  return contains((void *)names, size, "getaddrinfo");
}

/* It is usually linked statically and stripped, which leaves only its strings to know it by. */
static int has_googletest(struct dl_phdr_info *object, size_t size, void *unused) {
  const char *slash = strrchr(object->dlpi_name, '/'), *file = slash ?: object->dlpi_name;
  if (*file && !strstr(file, "test") && !strstr(file, "gmock")) return 0;
  if (!imports_getaddrinfo(object)) return 0;
  for (const ElfW(Phdr) *p = object->dlpi_phdr; p < object->dlpi_phdr + object->dlpi_phnum; p++) {
    const void *start = (void *)(object->dlpi_addr + p->p_vaddr);
    int is_constant = p->p_type == PT_LOAD && (p->p_flags & (PF_R | PF_W)) == PF_R;
    if (is_constant && contains(start, p->p_filesz, "stream_result_to: failed to connect"))
      return 1;
  }
  return 0;
}

/* Valgrind or a debugger would follow the supervisor, and no longer the program. */
static int is_examined(void) {
  char line[256];
  int tracer = 0;
  FILE *status = fopen("/proc/self/status", "re");
  while (status && fgets(line, sizeof line, status)) sscanf(line, "TracerPid: %d", &tracer);
  if (status) fclose(status);
  return (tracer && tracer == getppid()) || strstr(getenv("LD_PRELOAD") ?: "", "vgpreload");
}

__attribute__((constructor)) static void hand_over(int count, char **words) {
  char *python = getenv("GFXMATRIX_PYTHON"), *start = getenv("GFXMATRIX_SUPERVISOR");
  if (!python || !start || getenv("GFXMATRIX_IN_TEST")) return;
  char program[4096] = "", *runner;
  if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) return;
  if (!strcmp(strrchr(program, '/'), "/ctest")) runner = "ctest";
  else if (dl_iterate_phdr(has_googletest, NULL)) runner = "googletest";
  else return;
  if (is_examined()) return;

  /* Unlike `words`, this has the loader's own arguments, if the loader was run as a program. */
  FILE *command = fopen("/proc/self/cmdline", "re");
  char *ours[] = {python, "-I", "-c", start, runner, program}, **all = malloc(sizeof ours);
  size_t used = sizeof ours / sizeof *ours, room;
  memcpy(all, ours, sizeof ours);
  do {
    all = realloc(all, (used + 1) * sizeof *all);
    all[used] = NULL, room = 0;
  } while (getdelim(&all[used], &room, 0, command) > 0 && ++used);
  all[used] = NULL;
  execv(python, all);
  perror("gfxmatrix: cannot follow this program's tests one by one");
}
