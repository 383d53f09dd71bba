/* Virtual memory management: a program reserves addresses, and maps physical memory into them.

   Physical memory is a part of one file in memory, so that it can be mapped at several addresses.
   A kernel may touch a mapping once it has been given access. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

enum { GRANULE_BYTES = 4096, MOST_POISON_BYTES = 64 << 20 };

/* A hipMemGenericAllocationHandle_t. */
typedef struct {
  size_t offset, size;
  AllocationProperties properties;
  int references;
} Physical;

typedef struct {
  char *start;
  size_t size;
  Physical *physical;
  int access;
} Mapping;

static List reservations, mappings; /* of Allocation and of Mapping */
static int file = -1;

int check_location(const Location *location) {
  enum { A_DEVICE = 1 };
  REQUIRE(location, hipErrorInvalidValue);
  if (location->type > A_DEVICE && is_hip_7()) return gap("pools and mappings of host memory");
  return location->type == A_DEVICE && !location->index ? succeed() : fail(hipErrorInvalidValue);
}

int check_properties(const AllocationProperties *properties) {
  REQUIRE(properties && properties->type, hipErrorInvalidValue);
  return check_location(&properties->location);
}

static bool lies_within(const char *start, size_t size, const char *outer, size_t outer_size) {
  return start >= outer && size <= outer_size && (size_t)(start - outer) <= outer_size - size;
}

static Allocation *reservation_of(const char *start, size_t size) {
  for (size_t i = 0; i < reservations.count; i++) {
    Allocation *one = reservations.items[i];
    if (lies_within(start, size, one->base, one->size)) return one;
  }
  return NULL;
}

static Mapping *mapping_at(const char *address) {
  for (size_t i = 0; i < mappings.count; i++) {
    Mapping *one = mappings.items[i];
    if (lies_within(address, 1, one->start, one->size)) return one;
  }
  return NULL;
}

static bool is_any_mapped(const char *start, size_t size) {
  for (size_t i = 0; i < mappings.count; i++) {
    Mapping *one = mappings.items[i];
    if (one->start < start + size && start < one->start + one->size) return true;
  }
  return false;
}

/* Returns whether whole mappings, end to end, make up the range. */
static bool is_all_mapped(const char *start, size_t size) {
  const char *at = start;
  for (Mapping *one; at < start + size && (one = mapping_at(at)) && one->start == at;)
    at += one->size;
  return size && at == start + size;
}

static int by_address(const void *a, const void *b) {
  const char *first = (*(Mapping **)a)->start, *second = (*(Mapping **)b)->start;
  return (first > second) - (first < second);
}

/* Makes each run of accessible mappings one allocation, since a kernel may read across them. */
static void publish(const Allocation *reservation) {
  remove_allocations_within(reservation->base, reservation->size);
  qsort(mappings.items, mappings.count, sizeof *mappings.items, by_address);
  Allocation run = {0};
  for (size_t i = 0; i < mappings.count; i++) {
    Mapping *one = mappings.items[i];
    if (!one->access || !lies_within(one->start, 1, reservation->base, reservation->size)) continue;
    if (run.size && run.base + run.size != one->start) {
      add_allocation(run.base, run.size);
      run.size = 0;
    }
    run = (Allocation){run.size ? run.base : one->start, run.size + one->size};
  }
  if (run.size) add_allocation(run.base, run.size);
}

static void *reserve(void *place, size_t size) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (place ? MAP_FIXED : 0);
  return mmap(place, size, PROT_NONE, flags, -1, 0);
}

EXPORT int hipMemGetAllocationGranularity(size_t *size, const AllocationProperties *properties) {
  REQUIRE(size, hipErrorInvalidValue);
  *size = GRANULE_BYTES;
  return check_properties(properties);
}

EXPORT int hipMemAddressReserve(char **result, size_t size, size_t alignment, void *hint,
                                uint64_t flags) {
  LOCKED;
  REQUIRE(result && !flags, hipErrorInvalidValue);
  REQUIRE(size && size % GRANULE_BYTES == 0 && !(alignment & (alignment - 1)), hipErrorOutOfMemory);
  char *room = reserve(NULL, size + alignment);
  if (room == MAP_FAILED) return lacks_host_memory();
  *result = (char *)round_up((uintptr_t)room, alignment ?: 1);
  append(&reservations, NEW(Allocation, *result, size));
  return succeed();
}

EXPORT int hipMemAddressFree(char *start, size_t size) {
  LOCKED;
  Allocation *reservation = reservation_of(start, size);
  REQUIRE(reservation && reservation->size == size && !is_any_mapped(start, size),
          hipErrorInvalidValue);
  munmap(start, size);
  discard(&reservations, reservation);
  free(reservation);
  return succeed();
}

/* Poison takes real memory here, so only the start of a large block gets it. */
EXPORT int hipMemCreate(Physical **result, size_t size, const AllocationProperties *properties,
                        uint64_t flags) {
  LOCKED;
  static size_t file_bytes;
  REQUIRE(result && size && size % GRANULE_BYTES == 0 && !flags, hipErrorInvalidValue);
  TRY(check_properties(properties) ?: check_room(size));
  if (file < 0) file = memfd_create("gfxmatrix-physical", MFD_CLOEXEC);
  if (ftruncate(file, file_bytes + size)) return lacks_host_memory();
  size_t poisoned = size < MOST_POISON_BYTES ? size : MOST_POISON_BYTES;
  void *view = mmap(NULL, poisoned, PROT_WRITE, MAP_SHARED, file, file_bytes);
  if (view == MAP_FAILED) return lacks_host_memory();
  munmap(memset(view, 0xff, poisoned), poisoned);
  *result = NEW(Physical, file_bytes, size, *properties, .references = 1);
  file_bytes += size;
  count_used(size);
  return succeed();
}

EXPORT int hipMemRelease(Physical *physical) {
  LOCKED;
  REQUIRE(physical, hipErrorInvalidValue);
  if (--physical->references) return succeed();
  fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, physical->offset, physical->size);
  count_used(-physical->size);
  free(physical);
  return succeed();
}

EXPORT int hipMemMap(char *start, size_t size, size_t offset, Physical *physical, uint64_t flags) {
  LOCKED;
  REQUIRE(physical && size && size <= physical->size && !offset && !flags, hipErrorInvalidValue);
  REQUIRE(((uintptr_t)start | size) % GRANULE_BYTES == 0, hipErrorInvalidValue);
  REQUIRE(reservation_of(start, size) && !is_any_mapped(start, size), hipErrorInvalidValue);
  int shared = MAP_SHARED | MAP_FIXED;
  if (mmap(start, size, PROT_READ | PROT_WRITE, shared, file, physical->offset) == MAP_FAILED)
    return lacks_host_memory();
  physical->references++;
  append(&mappings, NEW(Mapping, start, size, physical));
  return succeed();
}

EXPORT int hipMemUnmap(char *start, size_t size) {
  LOCKED;
  REQUIRE(is_all_mapped(start, size), hipErrorInvalidValue);
  for (char *at = start; at < start + size;) {
    Mapping *one = mapping_at(at);
    at += one->size;
    hipMemRelease(one->physical);
    discard(&mappings, one);
    free(one);
  }
  reserve(start, size);
  publish(reservation_of(start, 1));
  return succeed();
}

EXPORT int hipMemSetAccess(char *start, size_t size, const Access *all, size_t count) {
  LOCKED;
  REQUIRE(all && count && is_all_mapped(start, size), hipErrorInvalidValue);
  for (size_t i = 0; i < count; i++) TRY(check_location(&all[i].location));
  int access = all[count - 1].flags;
  if (access && access != READ_AND_WRITE) return gap("a mapping that can only be read");
  for (char *at = start; at < start + size; at += mapping_at(at)->size)
    mapping_at(at)->access = access;
  publish(reservation_of(start, 1));
  return succeed();
}

EXPORT int hipMemGetAccess(uint64_t *access, const Location *location, const char *address) {
  LOCKED;
  REQUIRE(access && mapping_at(address), hipErrorInvalidValue);
  *access = mapping_at(address)->access;
  return check_location(location);
}

EXPORT int hipMemRetainAllocationHandle(Physical **result, const char *address) {
  LOCKED;
  REQUIRE(result && mapping_at(address), hipErrorInvalidValue);
  *result = mapping_at(address)->physical;
  (*result)->references++;
  return succeed();
}

EXPORT int hipMemGetAllocationPropertiesFromHandle(AllocationProperties *result,
                                                   const Physical *physical) {
  REQUIRE(result && physical, hipErrorInvalidValue);
  *result = physical->properties;
  return succeed();
}
