/* Allocating in a stream's order, and the pools that it draws on.

   A pool here keeps nothing that was freed, so that a use after the free shows as a fault. */
#include "work.h"

/* hipMemPoolAttr. The first three are switches. */
enum { LAST_SWITCH = 3, RELEASE_THRESHOLD, RESERVED, MOST_RESERVED, USED, MOST_USED };

struct Pool {
  uint64_t attributes[MOST_USED + 1], limit;
  bool is_destroyed;
};
#define SWITCHES_ON {0, true, true, true}

static Pool default_pool = {SWITCHES_ON}, *current_pool = &default_pool;

void count_in_pool(Pool *pool, int64_t bytes) {
  uint64_t *attributes = pool->attributes;
  attributes[RESERVED] = attributes[USED] += bytes;
  if (attributes[USED] > attributes[MOST_USED]) attributes[MOST_USED] = attributes[USED];
  if (attributes[USED] > attributes[MOST_RESERVED]) attributes[MOST_RESERVED] = attributes[USED];
}

static int check_pool(const Pool *pool) {
  return pool && !pool->is_destroyed ? succeed() : fail(hipErrorInvalidValue);
}

/* The address is known from now on, so that later nodes can be checked against it. */
int allocation_command(Command *result, size_t size) {
  void *base;
  TRY(allocate(&base, (Memory){.size = size, .owner = PROMISED}));
  *result = (Command){ALLOCATE, .memory = memory_at(base)};
  return hipSuccess;
}

EXPORT int hipMallocFromPoolAsync(void **result, size_t size, Pool *pool, void *handle) {
  Stream *stream;
  Command command;
  REQUIRE(result, hipErrorInvalidValue);
  TRY(check_pool(pool) ?: find_stream(&stream, handle));
  if (stream->capture && size) {
    TRY(allocation_command(&command, size));
    *result = command.memory.base;
    return capture_command(stream, command);
  }
  REQUIRE(!pool->limit || size <= pool->limit - pool->attributes[USED], hipErrorOutOfMemory);
  return allocate(result, (Memory){.size = size, .pool = pool});
}

EXPORT int hipMallocAsync(void **result, size_t size, void *stream) {
  return hipMallocFromPoolAsync(result, size, current_pool, stream);
}

EXPORT int hipFreeAsync(void *base, void *stream) {
  if (!base && is_hip_7()) return succeed();
  REQUIRE(memory_at(base).owner != BORROWED, hipErrorInvalidValue);
  return submit(stream, (Command){FREE, .memory = {base}});
}

static int give_pool(Pool **result, Pool *pool) {
  REQUIRE(result, hipErrorInvalidValue);
  *result = pool;
  return succeed();
}

EXPORT int hipDeviceGetDefaultMemPool(Pool **result, int index) {
  return check_device(index) ?: give_pool(result, &default_pool);
}

EXPORT int hipDeviceGetMemPool(Pool **result, int index) {
  return check_device(index) ?: give_pool(result, current_pool);
}

static int check_change(void) { return is_hip_7() ? check_unsafe_call() : hipSuccess; }

EXPORT int hipDeviceSetMemPool(int index, Pool *pool) {
  TRY(check_change() ?: check_device(index) ?: check_pool(pool));
  current_pool = pool;
  return succeed();
}

/* hipMemPoolProps */
typedef struct {
  AllocationProperties memory;
  size_t limit;
} PoolProperties;

EXPORT int hipMemPoolCreate(Pool **result, const PoolProperties *wanted) {
  REQUIRE(wanted, hipErrorInvalidValue);
  TRY(check_change() ?: check_properties(&wanted->memory));
  return give_pool(result, NEW(Pool, SWITCHES_ON, wanted->limit));
}

/* Its memory stays, since allocations may outlive it. */
EXPORT int hipMemPoolDestroy(Pool *pool) {
  TRY(check_change() ?: check_pool(pool));
  REQUIRE(pool != &default_pool, hipErrorInvalidValue);
  if (pool == current_pool) current_pool = &default_pool;
  pool->is_destroyed = true;
  return succeed();
}

EXPORT int hipMemPoolTrimTo(Pool *pool) { return check_pool(pool); }

static size_t size_of(int attribute) { return attribute <= LAST_SWITCH ? 4 : 8; }

static int check_attribute(const Pool *pool, int attribute, const void *value) {
  REQUIRE(value && attribute > 0 && attribute <= MOST_USED, hipErrorInvalidValue);
  return check_pool(pool);
}

EXPORT int hipMemPoolGetAttribute(const Pool *pool, int attribute, void *value) {
  TRY(check_attribute(pool, attribute, value));
  memcpy(value, pool->attributes + attribute, size_of(attribute));
  return succeed();
}

/* Of the counts, only the two peaks can be set, and only to zero. */
EXPORT int hipMemPoolSetAttribute(Pool *pool, int attribute, const void *value) {
  TRY(check_attribute(pool, attribute, value));
  bool is_peak = attribute == MOST_RESERVED || attribute == MOST_USED;
  REQUIRE(attribute <= RELEASE_THRESHOLD || (is_peak && !*(uint64_t *)value), hipErrorInvalidValue);
  memcpy(pool->attributes + attribute, value, size_of(attribute));
  return succeed();
}

/* A pool's own device can always read and write it. */
EXPORT int hipMemPoolSetAccess(Pool *pool, const Access *all, size_t count) {
  REQUIRE(all && count == 1 && all->flags == READ_AND_WRITE, hipErrorInvalidValue);
  return check_pool(pool) ?: check_location(&all->location);
}

EXPORT int hipMemPoolGetAccess(int *flags, Pool *pool, const Location *location) {
  return check_pool(pool) ?: check_location(location) ?: give(flags, READ_AND_WRITE);
}
