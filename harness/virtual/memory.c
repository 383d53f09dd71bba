/* Device memory is host memory, with a table of where each allocation starts and ends. */
#include <sys/mman.h>

#include "runtime.h"

#define TOTAL_BYTES (64ull << 30)
/* Unused space after each allocation, so that an overrun does not land in the next one. */
#define GAP_BYTES (64 << 10)
#define LARGE_BYTES (512 << 10)

typedef enum { ON_DEVICE, PINNED, REGISTERED } Kind;
static Allocation *table; /* sorted by base */
static Kind *kinds;
static size_t count, capacity, used_bytes;

const Allocation *allocations(size_t *size) {
  *size = count;
  return table;
}

static size_t first_after(const void *address) {
  size_t low = 0, high = count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (table[middle].base <= (char *)address) low = middle + 1;
    else high = middle;
  }
  return low;
}

/* The allocation that holds an address. Its base is NULL if none does. */
static Allocation holder(const void *address, Kind *kind) {
  Allocation found = {0};
  lock();
  size_t i = first_after(address);
  if (i-- && (char *)address < table[i].base + table[i].size) {
    found = table[i];
    if (kind) *kind = kinds[i];
  }
  unlock();
  return found;
}

static int insert(void *base, size_t size, Kind kind) {
  lock();
  if (count == capacity) {
    capacity = 2 * capacity + 64;
    table = realloc(table, capacity * sizeof *table);
    kinds = realloc(kinds, capacity * sizeof *kinds);
  }
  size_t i = first_after(base);
  memmove(table + i + 1, table + i, (count - i) * sizeof *table);
  memmove(kinds + i + 1, kinds + i, (count - i) * sizeof *kinds);
  table[i] = (Allocation){base, size};
  kinds[i] = kind;
  count++;
  used_bytes += kind == ON_DEVICE ? size : 0;
  unlock();
  return hipSuccess;
}

int add_allocation(void *base, size_t size) { return insert(base, size, REGISTERED); }

int lacks_host_memory(void) {
  journal((Event){"gap", "an allocation larger than the host allows", .reason = "host_memory"});
  return fail(hipErrorNotSupported);
}

bool is_allocated(const void *address) { return holder(address, NULL).base; }

static int allocate(void **result, size_t size, Kind kind) {
  if (!result) return fail(hipErrorInvalidValue);
  *result = NULL;
  if (!size) return hipSuccess;
  if (size > TOTAL_BYTES - used_bytes) return fail(hipErrorOutOfMemory);
  void *base = map_memory(size + GAP_BYTES);
  if (!base) return lacks_host_memory();
  poison(base, size);
  return insert(*result = base, size, kind);
}

EXPORT int hipMalloc(void **result, size_t size) { return allocate(result, size, ON_DEVICE); }
ALIAS(hipMallocAsync, hipMalloc)
ALIAS(hipMallocManaged, hipMalloc)
ALIAS(hipExtMallocWithFlags, hipMalloc)

EXPORT int hipMallocPitch(void **result, size_t *pitch, size_t width, size_t height) {
  *pitch = (width + 255) / 256 * 256;
  return allocate(result, *pitch * height, ON_DEVICE);
}
SUCCEEDS(hipMemAdvise)
SUCCEEDS(hipMemPrefetchAsync)

EXPORT int hipHostMalloc(void **result, size_t size) { return allocate(result, size, PINNED); }
ALIAS(hipHostAlloc, hipHostMalloc)
ALIAS(hipMallocHost, hipHostMalloc)

EXPORT int hipHostRegister(void *base, size_t size) {
  return base && size ? add_allocation(base, size) : fail(hipErrorInvalidValue);
}

int remove_allocation(void *base) {
  if (!base) return hipSuccess;
  lock();
  size_t i = first_after(base);
  bool found = i-- && table[i].base == base;
  if (found) {
    if (kinds[i] != REGISTERED) munmap(base, table[i].size + GAP_BYTES);
    used_bytes -= kinds[i] == ON_DEVICE ? table[i].size : 0;
    count--;
    memmove(table + i, table + i + 1, (count - i) * sizeof *table);
    memmove(kinds + i, kinds + i + 1, (count - i) * sizeof *kinds);
  }
  unlock();
  return found ? hipSuccess : fail(hipErrorInvalidValue);
}

void remove_allocations_within(const char *base, size_t size) {
  lock();
  for (size_t i; (i = first_after(base + size - 1)) && table[i - 1].base >= base;)
    remove_allocation(table[i - 1].base);
  unlock();
}

EXPORT int hipFree(void *base) { return remove_allocation(base); }
ALIAS(hipFreeAsync, hipFree)
ALIAS(hipHostFree, hipFree)
ALIAS(hipFreeHost, hipFree)
ALIAS(hipHostUnregister, hipFree)

/* We cannot tell how far ordinary host memory reaches. */
static bool overruns(const void *start, size_t size) {
  Allocation within = holder(start, NULL);
  return !start || (within.base && size > (size_t)(within.base + within.size - (char *)start));
}

/* Fresh pages are quicker to fill than pages of poison, which are each copied first. */
static void expect_overwrite(char *start, size_t size, const void *source) {
  Kind kind;
  Allocation within = size >= LARGE_BYTES ? holder(start, &kind) : (Allocation){0};
  if (within.base && kind != REGISTERED && holder(source, NULL).base != within.base)
    replace_pages(start, size);
}

EXPORT int hipMemcpy(void *to, const void *from, size_t size) {
  if (size && (overruns(to, size) || overruns(from, size))) return fail(hipErrorInvalidValue);
  expect_overwrite(to, size, from);
  memmove(to, from, size);
  return hipSuccess;
}
ALIAS(hipMemcpyAsync, hipMemcpy)
ALIAS(hipMemcpyWithStream, hipMemcpy)
ALIAS(hipMemcpyHtoD, hipMemcpy)
ALIAS(hipMemcpyDtoH, hipMemcpy)
ALIAS(hipMemcpyDtoD, hipMemcpy)

EXPORT int hipMemcpy2D(char *to, size_t to_pitch, const char *from, size_t from_pitch,
                       size_t width, size_t height) {
  int error = hipSuccess;
  for (size_t row = 0; row < height && !error; row++)
    error = hipMemcpy(to + row * to_pitch, from + row * from_pitch, width);
  return error;
}
ALIAS(hipMemcpy2DAsync, hipMemcpy2D)

EXPORT int hipMemset(void *to, int byte, size_t size) {
  if (size && (!holder(to, NULL).base || overruns(to, size))) return fail(hipErrorInvalidValue);
  expect_overwrite(to, size, NULL);
  memset(to, byte, size);
  return hipSuccess;
}
ALIAS(hipMemsetAsync, hipMemset)

EXPORT int hipDeviceTotalMem(size_t *bytes, int index) {
  *bytes = TOTAL_BYTES;
  return hipSuccess;
}

EXPORT int hipMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
  if (free_bytes) *free_bytes = TOTAL_BYTES - used_bytes;
  if (total_bytes) *total_bytes = TOTAL_BYTES;
  return hipSuccess;
}

EXPORT int hipMemPtrGetInfo(void *address, size_t *size) {
  return (*size = holder(address, NULL).size) ? hipSuccess : fail(hipErrorInvalidValue);
}

EXPORT int hipHostGetDevicePointer(void **result, void *address) {
  return holder(*result = address, NULL).base ? hipSuccess : fail(hipErrorInvalidValue);
}

EXPORT int hipPointerGetAttribute(void **result, int attribute, void *address) {
  enum { DEVICE_POINTER = 3 };
  if (attribute != DEVICE_POINTER) return gap("hipPointerGetAttribute, except the device pointer");
  return hipHostGetDevicePointer(result, address);
}

typedef struct {
  int type, device;
  void *device_pointer, *host_pointer;
  int is_managed;
  unsigned flags;
} PointerAttributes;

EXPORT int hipPointerGetAttributes(PointerAttributes *result, void *address) {
  enum { UNREGISTERED, HOST, DEVICE };
  Kind kind;
  if (!holder(address, &kind).base) *result = (PointerAttributes){UNREGISTERED, -2};
  else if (kind == ON_DEVICE) *result = (PointerAttributes){DEVICE, 0, address};
  else *result = (PointerAttributes){HOST, 0, address, address};
  return hipSuccess;
}

/* rocBLAS trims the default pool. There is nothing in it. */
EXPORT int hipDeviceGetDefaultMemPool(void **pool) {
  *pool = &table;
  return hipSuccess;
}
SUCCEEDS(hipMemPoolTrimTo)
