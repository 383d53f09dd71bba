/* The interface between the virtual runtime and a module's kernels, lowered for the CPU. */
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef struct {
  char *base;
  size_t size;
} GfxAllocation;

typedef struct {
  uint32_t grid[3], block[3], dynamic_lds;
  void **arguments;                 /* one pointer for each argument, or NULL */
  const void *packed;               /* the kernel argument buffer, or NULL */
  const GfxAllocation *allocations; /* sorted by base */
  size_t allocation_count;
  char message[1024];               /* the reason, unless the kernel executed */
} GfxLaunch;

/* How a launch ended. */
enum {
  GFX_EXECUTED,
  /* Limits of the emulator. */
  GFX_NOT_MODELLED,
  GFX_TOO_LARGE,
  GFX_HOST_MEMORY,
  /* From here on, the kernel is at fault. */
  GFX_FAULT,
  GFX_BAD_WRITE,
  GFX_BAD_READ,
  GFX_INACTIVE_LANE,
  GFX_SKIPPED_BARRIER,
  GFX_RACE,
  GFX_TRAP,
};

int gfxmatrix_run(const char *kernel, GfxLaunch *launch);
/* The storage of a __device__ or __constant__ variable. Its base is NULL if there is none. */
GfxAllocation gfxmatrix_variable(const char *name);
