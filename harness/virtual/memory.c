/* Allocating and freeing device, pinned and managed memory. */
#include "work.h"

EXPORT int hipMalloc(void **result, size_t size) {
  return check_unsafe_call() ?: allocate(result, (Memory){.size = size});
}

EXPORT int hipExtMallocWithFlags(void **result, size_t size, unsigned flags) {
  enum { CONTIGUOUS = 4 }; /* the last of them. The others choose how caches see the memory */
  REQUIRE(flags <= CONTIGUOUS, hipErrorInvalidValue);
  return allocate(result, (Memory){.size = size, .flags = flags});
}

EXPORT int hipMallocPitch(void **result, size_t *pitch, size_t width, size_t height) {
  size_t size;
  REQUIRE(pitch && width <= SIZE_MAX - PITCH_ALIGNMENT, hipErrorInvalidValue);
  *pitch = round_up(width, PITCH_ALIGNMENT);
  REQUIRE(!__builtin_mul_overflow(*pitch, height, &size), hipErrorOutOfMemory);
  return hipMalloc(result, size);
}
ALIAS(hipMemAllocPitch, hipMallocPitch)

EXPORT int hipMalloc3D(PitchedPointer *result, Extent extent) {
  REQUIRE(result, hipErrorInvalidValue);
  *result = (PitchedPointer){.width = extent.width, .height = extent.height};
  return hipMallocPitch((void **)&result->start, &result->pitch, extent.width,
                        extent.height * extent.depth);
}

EXPORT int hipHostMalloc(void **result, size_t size, unsigned flags) {
  const unsigned coherent_and_not = 0xc0000000;
  REQUIRE((flags & coherent_and_not) != coherent_and_not, hipErrorInvalidValue);
  return check_unsafe_call() ?: allocate(result, (Memory){NULL, size, PINNED, .flags = flags});
}
ALIAS(hipHostAlloc, hipHostMalloc)

EXPORT int hipMallocHost(void **result, size_t size) { return hipHostMalloc(result, size, 0); }
ALIAS(hipMemAllocHost, hipMallocHost)

EXPORT int hipFree(void *base) {
  TRY(check_unsafe_call());
  if (!base) return succeed();
  await_host_function();
  REQUIRE(memory_at(base).owner != BORROWED, hipErrorInvalidValue);
  return remove_allocation(base) ?: succeed();
}
ALIAS(hipHostFree, hipFree)
ALIAS(hipFreeHost, hipFree)

EXPORT int hipHostRegister(void *base, size_t size, unsigned flags) {
  TRY(check_unsafe_call());
  REQUIRE(base && size, hipErrorInvalidValue);
  /* HIP takes ranges that overlap, and our table cannot hold them. */
  if (overlaps_an_allocation(base, size)) return gap("registering host memory twice");
  return add_memory((Memory){base, size, PINNED, BORROWED, flags}) ?: succeed();
}

EXPORT int hipHostUnregister(void *base) {
  TRY(check_unsafe_call());
  REQUIRE(base, hipErrorInvalidValue);
  await_host_function();
  Memory memory = memory_at(base);
  REQUIRE(memory.base == base && memory.owner == BORROWED, hipErrorHostMemoryNotRegistered);
  return remove_allocation(base) ?: succeed();
}

EXPORT int hipMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
  if (free_bytes) *free_bytes = device()->memory_bytes - used_bytes();
  if (total_bytes) *total_bytes = device()->memory_bytes;
  return succeed();
}

/* Managed memory. Host and device share one memory here, so it has nowhere to move to. */

enum { THE_CPU = -1 };

EXPORT int hipMallocManaged(void **result, size_t size, unsigned flags) {
  enum { ATTACH_GLOBAL = 1, ATTACH_HOST };
  REQUIRE(size && (flags == ATTACH_GLOBAL || flags == ATTACH_HOST), hipErrorInvalidValue);
  if (is_hip_7()) TRY(check_unsafe_call());
  return allocate(result, (Memory){NULL, size, MANAGED, .flags = flags});
}

static int check_placement(const void *start, size_t size, int index) {
  REQUIRE(size && fits(start, size), hipErrorInvalidValue);
  return index == THE_CPU ? succeed() : check_device(index);
}

EXPORT int hipMemAdvise(const void *start, size_t size, int advice, int index) {
  enum { UNSET_READ_MOSTLY = 2 }; /* up to here, advice names no device */
  if (is_hip_7()) TRY(check_unsafe_call());
  return check_placement(start, size, advice <= UNSET_READ_MOSTLY ? 0 : index);
}

EXPORT int hipMemPrefetchAsync(const void *start, size_t size, int index, void *handle) {
  Stream *stream;
  TRY(find_stream(&stream, handle) ?: check_placement(start, size, index));
  return index == THE_CPU || is_allocated(start) ? succeed() : gap("access to pageable memory");
}

EXPORT int hipStreamAttachMemAsync(void *handle, const void *start, size_t size) {
  Stream *stream;
  REQUIRE(is_allocated(start) && fits(start, size), hipErrorInvalidValue);
  return find_stream(&stream, handle) ?: succeed();
}
