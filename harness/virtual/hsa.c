/* The queries of HSA, the layer below HIP, with which rocminfo and others list a machine's GPUs.
   There are two agents, the CPU and the GPU. Nothing can be run through them. */
#include "runtime.h"

enum { HSA_SUCCESS, CPU_AGENT = 1, GPU_AGENT };
enum { GLOBAL_POOL = 1, LDS_POOL };
enum { TO_NEAREST = 2 };

/* Each query has a fixed type. These write an answer of that type, and return. */
#define ANSWER(type, ...) return memcpy(result, &(type){__VA_ARGS__}, sizeof(type)), HSA_SUCCESS
#define ANSWER_TEXT(size, ...) \
  return snprintf(memset(result, 0, size), size, __VA_ARGS__), HSA_SUCCESS
typedef struct {
  uint16_t x, y, z;
} SmallDimensions;
typedef struct {
  int of_level[4];
} CacheSizes;
typedef struct {
  bool first, second;
} TwoChoices;
typedef struct {
  bool usual, to_zero, to_nearest;
} Roundings;

static int unknown_query(const char *call, int attribute) {
  char what[64];
  snprintf(what, sizeof what, "%s(%#x)", call, attribute);
  return gap(what);
}

EXPORT int hsa_init(void) { return HSA_SUCCESS; }
ALIAS(hsa_shut_down, hsa_init)

EXPORT int hsa_status_string(int status, const char **text) {
  *text = status ? "gfxmatrix's virtual device does not model this call" : "HSA_STATUS_SUCCESS";
  return HSA_SUCCESS;
}

enum {
  SYSTEM_MAJOR = 0, SYSTEM_MINOR = 1, SYSTEM_TICKS_A_SECOND = 3, SYSTEM_LONGEST_WAIT = 4,
  SYSTEM_IS_BIG_ENDIAN = 5, SYSTEM_HAS_LARGE_ADDRESSES = 6, SYSTEM_SVM = 0x201,
  SYSTEM_SVM_BY_DEFAULT = 0x202, SYSTEM_MWAITX = 0x203, SYSTEM_DMABUF = 0x204,
  SYSTEM_VIRTUAL_MEMORY = 0x205, SYSTEM_XNACK = 0x206, SYSTEM_EXTENSION_MAJOR = 0x207,
  SYSTEM_EXTENSION_MINOR = 0x208,
};

EXPORT int hsa_system_get_info(int attribute, void *result) {
  switch (attribute) {
    case SYSTEM_MAJOR:
    case SYSTEM_MINOR:
    case SYSTEM_EXTENSION_MAJOR:
    case SYSTEM_EXTENSION_MINOR: ANSWER(uint16_t, 1);
    case SYSTEM_TICKS_A_SECOND: ANSWER(uint64_t, 1000000000);
    case SYSTEM_LONGEST_WAIT: ANSWER(uint64_t, UINT64_MAX);
    case SYSTEM_IS_BIG_ENDIAN: ANSWER(int, 0);
    case SYSTEM_HAS_LARGE_ADDRESSES: ANSWER(int, 1);
    case SYSTEM_SVM:
    case SYSTEM_VIRTUAL_MEMORY: ANSWER(bool, true);
    case SYSTEM_SVM_BY_DEFAULT:
    case SYSTEM_MWAITX:
    case SYSTEM_DMABUF: ANSWER(bool, false);
    case SYSTEM_XNACK: ANSWER(bool, strstr(device()->target_id, "xnack+"));
    default: return unknown_query(__func__, attribute);
  }
}

typedef int Visit(uint64_t handle, void *data);

EXPORT int hsa_iterate_agents(Visit *visit, void *data) {
  return visit(CPU_AGENT, data) ?: visit(GPU_AGENT, data);
}

EXPORT int hsa_agent_iterate_isas(uint64_t agent, Visit *visit, void *data) {
  return agent == GPU_AGENT ? visit(agent, data) : HSA_SUCCESS;
}

EXPORT int hsa_amd_agent_iterate_memory_pools(uint64_t agent, Visit *visit, void *data) {
  return agent == GPU_AGENT ? visit(GLOBAL_POOL, data) ?: visit(LDS_POOL, data) : HSA_SUCCESS;
}

enum {
  AGENT_NAME = 0, AGENT_VENDOR = 1, AGENT_TAKES_KERNELS = 2, AGENT_HAS_LARGE_ADDRESSES = 3,
  AGENT_HAS_FULL_PROFILE = 4, AGENT_ROUNDING = 5, AGENT_WAVE_SIZE = 6, AGENT_GROUP_DIMENSIONS = 7,
  AGENT_GROUP_SIZE = 8, AGENT_GRID_DIMENSIONS = 9, AGENT_GRID_SIZE = 10, AGENT_BARRIERS = 11,
  AGENT_QUEUES = 12, AGENT_LEAST_QUEUE = 13, AGENT_LARGEST_QUEUE = 14, AGENT_QUEUE_TYPE = 15,
  AGENT_NODE = 16, AGENT_IS_GPU = 17, AGENT_CACHES = 18, AGENT_ISA = 19, AGENT_FAST_FP16 = 24,
  AGENT_CHIP_ID = 0xa000, AGENT_CACHE_LINE = 0xa001, AGENT_COMPUTE_UNITS = 0xa002,
  AGENT_CLOCK = 0xa003, AGENT_KFD_NODE = 0xa004, AGENT_WATCHPOINTS = 0xa005,
  AGENT_PCI_ADDRESS = 0xa006, AGENT_MEMORY_BUS = 0xa007, AGENT_MEMORY_CLOCK = 0xa008,
  AGENT_PRODUCT = 0xa009, AGENT_WAVES_OF_A_CU = 0xa00a, AGENT_SIMDS_OF_A_CU = 0xa00b,
  AGENT_ENGINES = 0xa00c, AGENT_ARRAYS_OF_AN_ENGINE = 0xa00d, AGENT_PCI_DOMAIN = 0xa00f,
  AGENT_COOPERATES = 0xa010, AGENT_UUID = 0xa011, AGENT_REVISION = 0xa012,
  AGENT_HOST_ACCESS = 0xa013, AGENT_COOPERATING_UNITS = 0xa014, AGENT_FIRMWARE = 0xa108,
  AGENT_SDMA_FIRMWARE = 0xa109, AGENT_IOMMU = 0xa110, AGENT_XCDS = 0xa111, AGENT_IS_APU = 0xa114,
};

EXPORT int hsa_agent_get_info(uint64_t agent, int attribute, void *result) {
  bool is_gpu = agent == GPU_AGENT;
  const Device *d = is_gpu ? device() : &(Device){"CPU", "CPU", .compute_units = 1};
  int threads = d->max_threads, waves = is_gpu ? 32 : 0;
  int simds = d->multiprocessors < d->compute_units ? 2 : 4;
  switch (attribute) {
    case AGENT_NAME: ANSWER_TEXT(64, "%.*s", (int)strcspn(d->target_id, ":"), d->target_id);
    case AGENT_VENDOR: ANSWER_TEXT(64, "%s", is_gpu ? "AMD" : "CPU");
    case AGENT_TAKES_KERNELS: ANSWER(int, is_gpu);
    case AGENT_HAS_LARGE_ADDRESSES: ANSWER(int, 1);
    case AGENT_HAS_FULL_PROFILE: ANSWER(int, !is_gpu);
    case AGENT_ROUNDING: ANSWER(int, TO_NEAREST);
    case AGENT_WAVE_SIZE: ANSWER(int, d->wave_size);
    case AGENT_GROUP_DIMENSIONS: ANSWER(SmallDimensions, threads, threads, threads);
    case AGENT_GROUP_SIZE: ANSWER(int, threads);
    case AGENT_GRID_DIMENSIONS: ANSWER(dim3, INT32_MAX, UINT16_MAX, UINT16_MAX);
    case AGENT_GRID_SIZE: ANSWER(uint32_t, UINT32_MAX);
    case AGENT_BARRIERS: ANSWER(int, 32);
    case AGENT_QUEUES:
    case AGENT_LEAST_QUEUE:
    case AGENT_LARGEST_QUEUE:
    case AGENT_QUEUE_TYPE: ANSWER(int, 0);
    case AGENT_NODE:
    case AGENT_IS_GPU:
    case AGENT_KFD_NODE: ANSWER(int, is_gpu);
    case AGENT_CACHES: ANSWER(CacheSizes, {0, is_gpu ? L2_BYTES : 0});
    case AGENT_ISA: ANSWER(uint64_t, is_gpu ? agent : 0);
    case AGENT_FAST_FP16: ANSWER(bool, is_gpu);
    case AGENT_CHIP_ID: ANSWER(int, d->pci_device);
    case AGENT_CACHE_LINE: ANSWER(int, 64);
    case AGENT_COMPUTE_UNITS:
    case AGENT_COOPERATING_UNITS: ANSWER(int, d->compute_units);
    case AGENT_CLOCK: ANSWER(int, CLOCK_MHZ);
    case AGENT_PCI_ADDRESS: ANSWER(uint16_t, is_gpu ? PCI_BUS << 8 : 0);
    case AGENT_MEMORY_BUS: ANSWER(int, MEMORY_BUS_BITS);
    case AGENT_MEMORY_CLOCK: ANSWER(int, MEMORY_CLOCK_MHZ);
    case AGENT_PRODUCT: ANSWER_TEXT(64, "%s", d->name);
    case AGENT_WAVES_OF_A_CU: ANSWER(int, waves);
    case AGENT_SIMDS_OF_A_CU: ANSWER(int, is_gpu ? simds : 0);
    case AGENT_ENGINES:
    case AGENT_XCDS: ANSWER(int, d->xcds);
    case AGENT_ARRAYS_OF_AN_ENGINE:
    case AGENT_REVISION: ANSWER(int, is_gpu);
    case AGENT_COOPERATES: ANSWER(bool, is_gpu && has_cooperative_launch());
    case AGENT_UUID: ANSWER_TEXT(21, "%s", is_gpu ? "GPU-" UUID : "CPU-XX");
    case AGENT_HOST_ACCESS: ANSWER(bool, !is_gpu);
    case AGENT_WATCHPOINTS:
    case AGENT_PCI_DOMAIN:
    case AGENT_FIRMWARE:
    case AGENT_SDMA_FIRMWARE:
    case AGENT_IOMMU: ANSWER(int, 0);
    case AGENT_IS_APU: ANSWER(uint64_t, d->is_integrated);
    default: return unknown_query(__func__, attribute);
  }
}

enum {
  ISA_NAME_BYTES = 0, ISA_NAME = 1, ISA_ADDRESS_SIZES = 5, ISA_PROFILES = 6, ISA_ROUNDINGS = 7,
  ISA_BASE_ROUNDINGS = 8, ISA_FAST_FP16 = 9, ISA_GROUP_DIMENSIONS = 12, ISA_GROUP_SIZE = 13,
  ISA_GRID_DIMENSIONS = 14, ISA_GRID_SIZE = 16, ISA_BARRIERS = 17,
};

EXPORT int hsa_isa_get_info_alt(uint64_t isa, int attribute, void *result) {
  static const char TRIPLE[] = "amdgcn-amd-amdhsa--";
  size_t name_bytes = sizeof TRIPLE + strlen(device()->target_id);
  switch (attribute) {
    case ISA_NAME_BYTES: ANSWER(int, name_bytes);
    case ISA_NAME: ANSWER_TEXT(name_bytes, "%s%s", TRIPLE, device()->target_id);
    case ISA_ADDRESS_SIZES: ANSWER(TwoChoices, false, true);
    case ISA_PROFILES: ANSWER(TwoChoices, true, false);
    case ISA_ROUNDINGS:
    case ISA_BASE_ROUNDINGS: ANSWER(Roundings, .to_nearest = true);
    case ISA_FAST_FP16: return hsa_agent_get_info(GPU_AGENT, AGENT_FAST_FP16, result);
    case ISA_GROUP_DIMENSIONS: return hsa_agent_get_info(GPU_AGENT, AGENT_GROUP_DIMENSIONS, result);
    case ISA_GROUP_SIZE: return hsa_agent_get_info(GPU_AGENT, AGENT_GROUP_SIZE, result);
    case ISA_GRID_DIMENSIONS: return hsa_agent_get_info(GPU_AGENT, AGENT_GRID_DIMENSIONS, result);
    case ISA_GRID_SIZE: ANSWER(uint64_t, UINT32_MAX);
    case ISA_BARRIERS: return hsa_agent_get_info(GPU_AGENT, AGENT_BARRIERS, result);
    default: return unknown_query(__func__, attribute);
  }
}

enum {
  POOL_SEGMENT = 0, POOL_FLAGS = 1, POOL_SIZE = 2, POOL_CAN_ALLOCATE = 5, POOL_GRANULE = 6,
  POOL_ALIGNMENT = 7, POOL_REACHED_BY_ALL = 15, POOL_LARGEST_ALLOCATION = 16,
  POOL_BEST_GRANULE = 18,
};

EXPORT int hsa_amd_memory_pool_get_info(uint64_t pool, int attribute, void *result) {
  enum { GLOBAL_SEGMENT, GROUP_SEGMENT = 3, COARSE_GRAINED = 4 };
  const Device *d = device();
  bool is_global = pool == GLOBAL_POOL;
  switch (attribute) {
    case POOL_SEGMENT: ANSWER(int, is_global ? GLOBAL_SEGMENT : GROUP_SEGMENT);
    case POOL_FLAGS: ANSWER(int, is_global ? COARSE_GRAINED : 0);
    case POOL_SIZE:
    case POOL_LARGEST_ALLOCATION: ANSWER(size_t, is_global ? d->memory_bytes : d->lds_bytes);
    case POOL_CAN_ALLOCATE: ANSWER(bool, is_global);
    case POOL_GRANULE:
    case POOL_ALIGNMENT:
    case POOL_BEST_GRANULE: ANSWER(size_t, is_global ? 4096 : 0);
    case POOL_REACHED_BY_ALL: ANSWER(bool, false);
    default: return unknown_query(__func__, attribute);
  }
}
