/* What the runtime knows of an address. */
#include "runtime.h"

enum { NO_DEVICE = -2 };

/* Returns a hipMemoryType. */
static int type_of(Memory memory) {
  static const int types[] = {[PINNED] = 1, [ON_DEVICE] = 2, [MANAGED] = 3};
  return types[memory.place];
}

/* hipPointerAttribute_t */
typedef struct {
  int type, device;
  void *device_pointer, *host_pointer;
  int is_managed;
  unsigned flags;
} PointerAttributes;

EXPORT int hipPointerGetAttributes(PointerAttributes *result, void *address) {
  REQUIRE(result && (address || is_hip_7()), hipErrorInvalidValue);
  Memory memory = memory_at(address);
  void *on_host = memory.place == ON_DEVICE ? NULL : address;
  *result = (PointerAttributes){.device = NO_DEVICE};
  if (memory.base)
    *result = (PointerAttributes){type_of(memory), 0, address, on_host, memory.place == MANAGED,
                                  memory.flags};
  return succeed();
}

/* hipPointer_attribute */
enum {
  CONTEXT = 1,
  MEMORY_TYPE,
  DEVICE_POINTER,
  HOST_POINTER,
  BUFFER_ID = 7,
  IS_MANAGED,
  DEVICE_ORDINAL,
  RANGE_START = 11,
  RANGE_SIZE,
  IS_MAPPED,
  ACCESS_FLAGS = 16,
};

/* Each answer has the width that HIP writes, which for a size is 32 bits. */
EXPORT int hipPointerGetAttribute(void *result, int attribute, void *address) {
  Memory memory = memory_at(address);
  REQUIRE(result && memory.base, hipErrorInvalidValue);
  REQUIRE(attribute != HOST_POINTER || memory.place != ON_DEVICE, hipErrorInvalidValue);
  switch (attribute) {
    case CONTEXT: *(const void **)result = device(); break;
    case MEMORY_TYPE: *(int *)result = memory.place == ON_DEVICE ? 2 : 1; break;
    case DEVICE_POINTER:
    case HOST_POINTER: *(void **)result = address; break;
    case BUFFER_ID: *(uint32_t *)result = memory.id; break;
    case IS_MANAGED: *(bool *)result = memory.place == MANAGED; break;
    case DEVICE_ORDINAL: *(int *)result = 0; break;
    case RANGE_START: *(void **)result = memory.base; break;
    case RANGE_SIZE: *(uint32_t *)result = memory.size; break;
    case IS_MAPPED: *(bool *)result = true; break;
    case ACCESS_FLAGS: *(uint32_t *)result = memory.flags; break;
    default: return gap("this attribute of hipPointerGetAttribute");
  }
  return succeed();
}

EXPORT int hipDrvPointerGetAttributes(unsigned count, const int *attributes, void **results,
                                      void *address) {
  REQUIRE(count && attributes && results, hipErrorInvalidValue);
  for (unsigned i = 0; i < count; i++)
    TRY(hipPointerGetAttribute(results[i], attributes[i], address));
  return succeed();
}

EXPORT int hipMemGetAddressRange(void **base, size_t *size, const void *address) {
  Memory memory = memory_at(address);
  REQUIRE(memory.base, hipErrorNotFound);
  if (base) *base = memory.base;
  if (size) *size = memory.size;
  return succeed();
}

EXPORT int hipMemPtrGetInfo(const void *address, size_t *size) {
  REQUIRE(size && (*size = memory_at(address).size), hipErrorInvalidValue);
  return succeed();
}

EXPORT int hipHostGetDevicePointer(void **result, void *address) {
  return hipPointerGetAttribute(result, DEVICE_POINTER, address);
}

EXPORT int hipHostGetFlags(int *flags, const void *address) {
  Memory memory = memory_at(address);
  return memory.place == ON_DEVICE ? fail(hipErrorInvalidValue) : give(flags, memory.flags);
}
