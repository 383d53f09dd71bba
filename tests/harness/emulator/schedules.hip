// Each wave carries out its own row of steps on three cells of LDS. test_schedules.py writes them.
#include <hip/hip_runtime.h>

enum { CELLS = 3, STEPS = 3 };
enum { NOTHING, READ, WRITE, ADD, MAXIMUM, PEEK };

extern "C" __global__ void steps(unsigned *out, const int *__restrict__ rows) {
  __shared__ volatile unsigned cells[CELLS];
  int wave = threadIdx.x / warpSize, waves = blockDim.x / warpSize;
  unsigned seen = wave + 1;
  if (threadIdx.x < CELLS) cells[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll
  for (int step = 0; step < STEPS; step++) {
    const int *row = rows + 3 * (wave * STEPS + step);
    int kind = threadIdx.x % warpSize ? NOTHING : row[0], cell = row[1], value = row[2];
    if (kind == READ) seen = 31 * seen + cells[cell];
    if (kind == WRITE) cells[cell] = value ?: seen;
    if (kind == ADD) seen = 31 * seen + atomicAdd((unsigned *)cells + cell, 100 + value);
    if (kind == MAXIMUM) seen = 31 * seen + atomicMax((unsigned *)cells + cell, unsigned(value));
    if (kind == PEEK) (void)cells[cell];
  }
  __syncthreads();
  if (threadIdx.x % warpSize == 0) out[wave] = seen;
  if (threadIdx.x < CELLS) out[waves + threadIdx.x] = cells[threadIdx.x];
}
