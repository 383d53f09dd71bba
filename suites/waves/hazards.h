// A block adds up a row through LDS, with a load and a wait that are placed by hand.
// Its canaries leave out the barrier or the wait.
#pragma once
#include "wave.h"

#if defined(__GFX12__) || defined(__GFX13__)
#define WAIT_FOR_LOADS "s_wait_loadcnt_dscnt 0"
#else
#define WAIT_FOR_LOADS "s_waitcnt vmcnt(0) lgkmcnt(0)"
#endif

template <bool Waits> __device__ float load_by_hand(const float *address) {
  float value;
  if (Waits) asm volatile("flat_load_dword %0, %1\n" WAIT_FOR_LOADS : "=&v"(value) : "v"(address));
  else asm volatile("flat_load_dword %0, %1" : "=&v"(value) : "v"(address));
  return value;
}

template <bool HasBarrier, bool Waits>
__device__ void block_reduce(float *out, const float *in, int size) {
  using W = Wave<0>;
  __shared__ volatile float sums[32];
  float total = 0;
  for (int i = threadIdx.x; i < size; i += blockDim.x)
    total += load_by_hand<Waits>(in + blockIdx.x * size + i);
  total = W::sum(total);
  if (lane() == 0) sums[W::index()] = total;
  if (HasBarrier) __syncthreads();
  // The last wave finishes, so that waves that run in order give the right sum even in a canary.
  if (threadIdx.x != blockDim.x - 1) return;
  for (int wave = 0; wave < W::index(); wave++) total += sums[wave];
  out[blockIdx.x] = total;
}
