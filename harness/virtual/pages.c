/* Host pages for device memory. Fresh memory holds poison: all ones, which is a NaN. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime.h"

enum { PAGE_BYTES = 4096, FILLED_AT_ONCE_BYTES = 256 << 10, POISON_FILE_BYTES = 4 << 20 };

static void *map_at(void *place, size_t size) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (place ? MAP_FIXED : 0);
  void *base = mmap(place, size, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (base == MAP_FAILED) return NULL;
  if (size >= 2 << 20) madvise(base, size, MADV_HUGEPAGE); /* far fewer page faults to fill it */
  return base;
}

void *map_memory(size_t size) { return map_at(NULL, size); }

void replace_pages(char *start, size_t size) {
  uintptr_t first = ((uintptr_t)start + PAGE_BYTES - 1) & -PAGE_BYTES;
  map_at((void *)first, (((uintptr_t)start + size) & -PAGE_BYTES) - first);
}

/* Returns a file in memory that is full of poison, or -1. The program may have closed the last. */
static int poison_file(void) {
  static int file = -1;
  static struct stat made;
  struct stat now;
  if (!fstat(file, &now) && now.st_ino == made.st_ino && now.st_dev == made.st_dev) return file;
  static char block[FILLED_AT_ONCE_BYTES];
  memset(block, 0xff, sizeof block);
  file = memfd_create("gfxmatrix-poison", MFD_CLOEXEC);
  for (int done = 0; file >= 0 && done < POISON_FILE_BYTES; done += sizeof block)
    if (write(file, block, sizeof block) != sizeof block) close(file), file = -1;
  fstat(file, &made);
  return file;
}

/* A large allocation maps that file again and again, so it costs nothing until it is used. Linux
   allows a process 65,530 mappings, and all of the device's memory takes a quarter of those. */
void poison(char *base, size_t size) {
  if (size <= FILLED_AT_ONCE_BYTES) return (void)memset(base, 0xff, size);
  lock();
  int file = poison_file(), flags = MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE;
  for (size_t done = 0; done < size; done += POISON_FILE_BYTES) {
    size_t part = size - done < POISON_FILE_BYTES ? size - done : POISON_FILE_BYTES;
    if (mmap(base + done, part, PROT_READ | PROT_WRITE, flags, file, 0) == MAP_FAILED)
      memset(base + done, 0xff, part);
  }
  unlock();
}

/* For memory from malloc, such as a tensor's. At this size its pages hold nothing else. */
EXPORT void gfxmatrixPoison(char *base, size_t size) {
  enum { MAPPED_BY_MALLOC_BYTES = 32 << 20 };
  size_t head = size < MAPPED_BY_MALLOC_BYTES ? size : -(uintptr_t)base % PAGE_BYTES;
  size_t whole_pages = (size - head) & -PAGE_BYTES;
  memset(base, 0xff, head);
  poison(base + head, whole_pages);
  memset(base + head + whole_pages, 0xff, size - head - whole_pages);
}
