/* What a kernel takes of the device, and how many of its workgroups fit at once. */
#include <limits.h>

#include "runtime.h"

static int least(int a, int b) { return a < b ? a : b; }

/* The vector registers of one SIMD, for each lane, and the unit in which a wave gets them. */
typedef struct {
  int count, unit;
} RegisterFile;

static RegisterFile register_file(void) {
  int version = device()->kfd_version;
  switch (version) {
    case 110000: case 110001: case 110501: case 120000: case 120001:
      return (RegisterFile){1536, 24};
  }
  if (version >= 100000) return (RegisterFile){1024, version < 100300 ? 8 : 16};
  return version == 90010 || version >= 90400 ? (RegisterFile){512, 8} : (RegisterFile){256, 4};
}

int registers_of_a_thread(void) {
  if (device()->kfd_version >= 120500) return 1024;
  return register_file().count == 512 ? 512 : 256;
}

/* The parts of a kernel descriptor that say how its waves are placed. */
typedef struct {
  uint32_t unused[12], settings, more_settings;
  uint16_t properties;
} Descriptor;

/* How a kernel's waves fill a multiprocessor, if LDS does not run out. */
typedef struct {
  int lanes, threads, multiprocessors;
} Room;

static Room room_for(const Kernel *kernel) {
  enum { WAVES_OF_32 = 1 << 10, WGP_MODE = 1 << 29, SCALAR_REGISTERS = 800 };
  const Device *d = device();
  const Descriptor *descriptor = (const Descriptor *)kernel->descriptor ?: &(Descriptor){0};
  const KernelFacts *facts = &kernel->facts;
  bool is_rdna = d->kfd_version >= 100000;
  int lanes = descriptor->properties & WAVES_OF_32 ? 32 : 64;
  RegisterFile file = register_file();
  if (is_rdna && lanes == 64) file = (RegisterFile){file.count / 2, file.unit / 2};
  int waves = least(is_rdna ? 16 : 8, file.count / round_up(facts->registers ?: 1, file.unit));
  if (!is_rdna)
    waves = least(waves, SCALAR_REGISTERS / round_up(facts->scalar_registers ?: 1, 16));
  /* An RDNA kernel may keep each workgroup to one compute unit of a pair, which has two SIMDs. */
  bool is_on_half = d->multiprocessors < d->compute_units && !(descriptor->settings & WGP_MODE);
  return is_on_half ? (Room){lanes, 2 * waves * lanes, d->compute_units}
                    : (Room){lanes, 4 * waves * lanes, d->multiprocessors};
}

static int groups_that_fit(const Kernel *kernel, int threads, size_t dynamic_lds) {
  Room room = room_for(kernel);
  size_t lds = kernel->facts.lds_bytes + dynamic_lds;
  return least(room.threads / round_up(threads, room.lanes),
               lds ? device()->lds_bytes / lds : INT_MAX);
}

int resident_groups(const Kernel *kernel, int threads, size_t dynamic_lds) {
  return room_for(kernel).multiprocessors * groups_that_fit(kernel, threads, dynamic_lds);
}

EXPORT int hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *groups, const Kernel *kernel,
                                                              int threads, size_t lds) {
  REQUIRE(kernel && threads > 0, hipErrorInvalidValue);
  return give(groups, threads > device()->max_threads ? 0 : groups_that_fit(kernel, threads, lds));
}
ALIAS(hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
      hipModuleOccupancyMaxActiveBlocksPerMultiprocessor)

EXPORT int hipOccupancyMaxActiveBlocksPerMultiprocessor(int *groups, const void *host_stub,
                                                        int threads, size_t lds) {
  Kernel *kernel;
  return find_function(&kernel, host_stub, true)
             ?: hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(groups, kernel, threads, lds);
}
ALIAS(hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
      hipOccupancyMaxActiveBlocksPerMultiprocessor)

EXPORT int hipModuleOccupancyMaxPotentialBlockSize(int *grid, int *block, const Kernel *kernel,
                                                   size_t lds, int limit) {
  REQUIRE(kernel, hipErrorInvalidValue);
  Room room = room_for(kernel);
  int most = least(limit > 0 ? limit : INT_MAX, kernel->facts.max_threads);
  int threads = least(room.threads, least(round_up(most, room.lanes), kernel->facts.max_threads));
  return give(block, threads) ?: give(grid, resident_groups(kernel, threads, lds));
}
ALIAS(hipModuleOccupancyMaxPotentialBlockSizeWithFlags, hipModuleOccupancyMaxPotentialBlockSize)

EXPORT int hipOccupancyMaxPotentialBlockSize(int *grid, int *block, const void *host_stub,
                                             size_t lds, int limit) {
  Kernel *kernel;
  return find_function(&kernel, host_stub, true)
             ?: hipModuleOccupancyMaxPotentialBlockSize(grid, block, kernel, lds, limit);
}

/* hipFunction_attribute */
enum {
  MAX_THREADS,
  LDS_BYTES,
  CONSTANT_BYTES,
  SCRATCH_BYTES,
  REGISTERS,
  PTX_VERSION,
  BINARY_VERSION,
  CACHE_MODE,
  MAX_DYNAMIC_LDS,
  CARVEOUT,
};

static int attribute_of(const Kernel *kernel, int attribute) {
  const Device *d = device();
  switch (attribute) {
    case MAX_THREADS: return kernel->facts.max_threads;
    case LDS_BYTES: return kernel->facts.lds_bytes;
    case SCRATCH_BYTES: return kernel->facts.scratch_bytes;
    case REGISTERS: return kernel->facts.registers;
    case PTX_VERSION:
    case BINARY_VERSION: return d->kfd_version / 10000 * 10 + d->kfd_version / 100 % 100;
    case MAX_DYNAMIC_LDS: return d->lds_bytes - kernel->facts.lds_bytes;
    default: return 0;
  }
}

EXPORT int hipFuncGetAttribute(int *value, unsigned attribute, const Kernel *kernel) {
  REQUIRE(kernel, hipErrorInvalidHandle);
  REQUIRE(attribute <= CARVEOUT, hipErrorInvalidValue);
  return give(value, attribute_of(kernel, attribute));
}

/* hipFuncAttributes */
typedef struct {
  int binary_version, cache_mode;
  size_t constant_bytes, scratch_bytes;
  int max_dynamic_lds, max_threads, registers, carveout, ptx_version;
  size_t lds_bytes;
} Attributes;

/* Libraries ask this to learn whether they were built for the device, so a "no" is no fault. */
EXPORT int hipFuncGetAttributes(Attributes *result, const void *host_stub) {
  Kernel *kernel;
  REQUIRE(result, hipErrorInvalidValue);
  TRY(find_function(&kernel, host_stub, false));
  *result = (Attributes){.binary_version = attribute_of(kernel, BINARY_VERSION),
                         .scratch_bytes = kernel->facts.scratch_bytes,
                         .max_dynamic_lds = attribute_of(kernel, MAX_DYNAMIC_LDS),
                         .max_threads = kernel->facts.max_threads,
                         .registers = kernel->facts.registers,
                         .ptx_version = attribute_of(kernel, PTX_VERSION),
                         .lds_bytes = kernel->facts.lds_bytes};
  return succeed();
}

/* A launch on an AMD GPU needs no permission to use all of the LDS, so HIP only checks these. */
EXPORT int hipFuncSetAttribute(const void *host_stub, int attribute, int value) {
  Kernel *kernel;
  TRY(find_function(&kernel, host_stub, false));
  if (attribute == MAX_DYNAMIC_LDS)
    REQUIRE(value >= 0 && value <= attribute_of(kernel, attribute), hipErrorInvalidValue);
  if (attribute == CARVEOUT) REQUIRE(value >= -1 && value <= 100, hipErrorInvalidValue);
  return succeed();
}

EXPORT int hipFuncSetCacheConfig(const void *host_stub) {
  return host_stub ? succeed() : fail(hipErrorInvalidDeviceFunction);
}
ALIAS(hipFuncSetSharedMemConfig, hipFuncSetCacheConfig)
