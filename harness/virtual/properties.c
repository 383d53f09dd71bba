/* What the device says of itself: its properties and attributes. */
#include "runtime.h"

/* Each figure: its name in hipDeviceProp_t, its hipDeviceAttribute_t, its offsets in that struct
   as it is now (R0600) and as it was before HIP 6 (R0000), and its value. A size_t among them
   fits in its low half. Textures are not modelled, so their limits are absent. */
enum { NONE = -1 };
#define FIGURES(X)                                                                  \
  X(ECCEnabled, 0, 580, 740, strstr(d->target_id, "sramecc+") != NULL)              \
  X(accessPolicyMaxWindowSize, 1, 716, NONE, 0)                                     \
  X(asyncEngineCount, 2, 600, NONE, 8)                                              \
  X(canMapHostMemory, 3, 400, 388, 1)                                               \
  X(canUseHostPointerForRegisteredMem, 4, 684, NONE, d->is_integrated)              \
  X(clockRate, 5, 348, 308, CLOCK_MHZ * 1000)                                       \
  X(computeMode, 6, 404, 348, 0)                                                    \
  X(computePreemptionSupported, 7, 680, NONE, 0)                                    \
  X(concurrentKernels, 8, 576, 360, 1)                                              \
  X(concurrentManagedAccess, 9, 676, 780, 1)                                        \
  X(cooperativeLaunch, 10, 688, 656, has_cooperative_launch())                      \
  X(cooperativeMultiDeviceLaunch, 11, 692, 660, 0)                                  \
  X(deviceOverlap, 12, 384, NONE, 1)                                                \
  X(directManagedMemAccessFromHost, 13, 708, 776, 0)                                \
  X(globalL1CacheSupported, 14, 632, NONE, 1)                                       \
  X(hostNativeAtomicSupported, 15, 664, NONE, 1)                                    \
  X(integrated, 16, 396, 652, d->is_integrated)                                     \
  X(isMultiGpuBoard, 17, 656, 384, 0)                                               \
  X(kernelExecTimeoutEnabled, 18, 392, 736, 0)                                      \
  X(l2CacheSize, 19, 616, 340, L2_BYTES)                                            \
  X(localL1CacheSupported, 20, 636, NONE, 1)                                        \
  X(major, 23, 360, 328, d->kfd_version / 10000)                                    \
  X(managedMemory, 24, 652, 772, 1)                                                 \
  X(maxBlocksPerMultiProcessor, 25, 712, NONE, THREADS_OF_A_MULTIPROCESSOR / d->max_threads) \
  X(maxThreadsDim[0], 26, 324, 284, d->max_threads)                                 \
  X(maxThreadsDim[1], 27, 328, 288, d->max_threads)                                 \
  X(maxThreadsDim[2], 28, 332, 292, d->max_threads)                                 \
  X(maxGridSize[0], 29, 336, 296, INT32_MAX)                                        \
  X(maxGridSize[1], 30, 340, 300, MOST_GROUPS_IN_Y_OR_Z)                            \
  X(maxGridSize[2], 31, 344, 304, MOST_GROUPS_IN_Y_OR_Z)                            \
  X(maxThreadsPerBlock, 56, 320, 280, d->max_threads)                               \
  X(maxThreadsPerMultiProcessor, 57, 624, 344, THREADS_OF_A_MULTIPROCESSOR)         \
  X(memPitch, 58, 312, 712, INT32_MAX)                                              \
  X(memoryBusWidth, 59, 612, 316, MEMORY_BUS_BITS)                                  \
  X(memoryClockRate, 60, 608, 312, MEMORY_CLOCK_MHZ * 1000)                         \
  X(minor, 61, 364, 332, d->kfd_version / 100 % 100)                                \
  X(multiGpuBoardGroupID, 62, 660, NONE, 0)                                         \
  X(multiProcessorCount, 63, 388, 336, d->multiprocessors)                          \
  X(pageableMemoryAccess, 65, 672, 784, 0)                                          \
  X(pageableMemoryAccessUsesHostPageTables, 66, 704, 788, 0)                        \
  X(pciBusID, 67, 584, 368, PCI_BUS)                                                \
  X(pciDeviceID, 68, 588, 372, 0)                                                   \
  X(pciDomainID, 69, 592, 364, 0)                                                   \
  X(persistingL2CacheMaxSize, 70, 620, NONE, L2_BYTES)                              \
  X(regsPerBlock, 71, 304, 272, 65536)                                              \
  X(regsPerMultiprocessor, 72, 648, NONE, 65536)                                    \
  X(reservedSharedMemPerBlock, 73, 720, NONE, 0)                                    \
  X(sharedMemPerBlock, 74, 296, 264, d->lds_bytes)                                  \
  X(sharedMemPerBlockOptin, 75, 696, NONE, d->lds_bytes)                            \
  X(sharedMemPerMultiprocessor, 76, 640, NONE, d->lds_bytes)                        \
  X(streamPrioritiesSupported, 78, 628, NONE, 1)                                    \
  X(surfaceAlignment, 79, 568, NONE, PITCH_ALIGNMENT)                               \
  X(textureAlignment, 81, 368, 720, PITCH_ALIGNMENT)                                \
  X(texturePitchAlignment, 82, 376, 728, PITCH_ALIGNMENT)                           \
  X(totalConstMem, 83, 352, 320, INT32_MAX)                                         \
  X(totalGlobalMem, 84, NONE, NONE, INT32_MAX)                                      \
  X(unifiedAddressing, 85, 604, NONE, 1)                                            \
  X(warpSize, 87, 308, 276, d->wave_size)                                           \
  X(memoryPoolsSupported, 88, 744, NONE, 1)                                         \
  X(virtualMemoryManagement, 89, NONE, NONE, 1)                                     \
  X(hostRegisterSupported, 90, 728, NONE, 1)                                        \
  X(memoryPoolSupportedHandleTypes, 91, 760, NONE, 0)                               \
  X(hostNumaId, 92, NONE, NONE, 0)                                                  \
  X(clockInstructionRate, 10000, 1424, 352, 1000000)                                \
  X(maxSharedMemoryPerMultiProcessor, 10002, 1416, 376, d->lds_bytes)               \
  X(isLargeBar, 10011, 1464, 764, 1)                                                \
  X(asicRevision, 10012, 1468, 768, 1)                                              \
  X(canUseStreamWaitValue, 10013, NONE, NONE, 0)                                    \
  X(imageSupport, 10014, NONE, NONE, 0)                                             \
  X(physicalMultiProcessorCount, 10015, NONE, NONE, d->compute_units)               \
  X(fineGrainSupport, 10016, NONE, NONE, 1)                                         \
  X(wallClockRate, 10017, NONE, NONE, 100000)                                       \
  X(numberOfXccs, 10018, NONE, NONE, d->xcds)                                       \
  X(maxAvailableVgprsPerThread, 10019, NONE, NONE, registers_of_a_thread())         \
  X(pciChipId, 10020, NONE, NONE, d->pci_device)                                    \
  X(arch, NONE, 1428, 356, ARCHITECTURE_FLAGS)

/* hipDeviceArch_t: all but funnel shifts, __syncthreads_count, surfaces and dynamic parallelism. */
enum { ARCHITECTURE_FLAGS = 0x1ffff & ~(1 << 11 | 1 << 13 | 1 << 14 | 1 << 16) };

bool has_cooperative_launch(void) { return device()->kfd_version >= 90000; }

EXPORT int hipDeviceGetAttribute(int *value, int attribute, int index) {
  const Device *d = device();
  TRY(check_device(index));
  REQUIRE(attribute != NONE, hipErrorInvalidValue);
#define X(name, number, offset, old_offset, figure) \
  if (attribute == number) return give(value, figure);
  FIGURES(X)
#undef X
  char what[64];
  snprintf(what, sizeof what, "hipDeviceGetAttribute(%d)", attribute);
  return gap(what);
}

typedef struct {
  size_t size, memory_bytes, target_id; /* the struct's size, and two offsets */
  bool is_old;
} Layout;

static int write_properties(char *properties, int index, Layout layout) {
  const Device *d = device();
  REQUIRE(properties, hipErrorInvalidValue);
  TRY(check_device(index));
  memset(properties, 0, layout.size);
#define X(name, number, offset, old_offset, figure) {layout.is_old ? old_offset : offset, figure},
  const struct {
    int offset, value;
  } figures[] = {FIGURES(X)};
#undef X
  for (size_t i = 0; i < COUNT(figures); i++)
    if (figures[i].offset != NONE) *(int *)(properties + figures[i].offset) = figures[i].value;
  strcpy(properties, d->name);
  strcpy(properties + layout.target_id, d->target_id);
  *(size_t *)(properties + layout.memory_bytes) = d->memory_bytes;
  return succeed();
}

EXPORT int hipDeviceGetUuid(char *uuid, int index) {
  REQUIRE(uuid, hipErrorInvalidValue);
  memcpy(uuid, UUID, 16);
  return check_device(index);
}

EXPORT int hipGetDevicePropertiesR0600(char *properties, int index) {
  enum { UUID_OFFSET = 256 };
  return write_properties(properties, index, (Layout){1472, 288, 1160})
             ?: hipDeviceGetUuid(properties + UUID_OFFSET, index);
}

EXPORT int hipGetDevicePropertiesR0000(char *properties, int index) {
  return write_properties(properties, index, (Layout){792, 256, 396, .is_old = true});
}
ALIAS(hipGetDeviceProperties, hipGetDevicePropertiesR0000)

EXPORT int hipDeviceGetName(char *name, int size, int index) {
  REQUIRE(name && size > 0, hipErrorInvalidValue);
  snprintf(name, size, "%s", device()->name);
  return check_device(index);
}

EXPORT int hipDeviceComputeCapability(int *major, int *minor, int index) {
  int version = device()->kfd_version;
  return check_device(index) ?: give(major, version / 10000) ?: give(minor, version / 100 % 100);
}

EXPORT int hipDeviceTotalMem(size_t *bytes, int index) {
  REQUIRE(bytes, hipErrorInvalidValue);
  *bytes = device()->memory_bytes;
  return check_device(index);
}

EXPORT int hipDeviceGetPCIBusId(char *text, int size, int index) {
  TRY(check_device(index));
  REQUIRE(text && size > 0, hipErrorInvalidValue);
  REQUIRE(snprintf(text, size, "0000:%02x:00.0", PCI_BUS) < size, hipErrorInvalidValue);
  return succeed();
}

EXPORT int hipDeviceGetByPCIBusId(int *index, const char *text) {
  unsigned domain, bus, slot, function;
  REQUIRE(text && sscanf(text, "%4x:%2x:%2x.%1x", &domain, &bus, &slot, &function) == 4 &&
              bus == PCI_BUS && !domain && !slot && !function,
          hipErrorInvalidValue);
  return give(index, 0);
}
