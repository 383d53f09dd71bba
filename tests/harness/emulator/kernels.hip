// Faulty kernels, each followed by correct ones that look much like it.
#include <hip/hip_runtime.h>

#include <cassert>

#define KERNEL(name) extern "C" __global__ void name(int *out, int n)
#define tid int(threadIdx.x)

KERNEL(overrun) { out[tid] = 1; }  // at: overrun
KERNEL(underrun) { out[tid] = out[tid - n]; }
KERNEL(null_pointer) { out[tid] = *reinterpret_cast<int *>(long(n)); }
KERNEL(lds_overrun) {
  __shared__ int shared[64];
  shared[tid + n] = tid;
  __syncthreads();
  out[tid] = shared[63 - tid];
}
KERNEL(dynamic_lds) {
  extern __shared__ int dynamic[];
  __shared__ int first;
  if (tid == 0) first = n;
  dynamic[tid] = tid;
  __syncthreads();
  out[tid] = dynamic[blockDim.x - 1 - tid] + first;
}
__device__ int variable[64];
KERNEL(variable_overrun) {
  variable[tid + n] = tid;
  out[tid] = variable[tid];
}
KERNEL(local_array) {
  int squares[40];
  for (int i = 0; i < 40; i++) squares[i] = i * tid;
  out[tid] = squares[n];
}

KERNEL(shuffle_in_branch) {
  int value = out[tid];
  if (tid < n) value = __shfl(value, tid + 1);  // at: shuffle
  out[tid] = value;
}
KERNEL(branch_on_inactive) {
  if (__shfl_down(tid, 8) > 3) atomicAdd(out, 1);
}
KERNEL(inactive_through_lds) {
  __shared__ int shared[64];
  shared[tid] = __shfl_down(tid, 1);
  __syncthreads();
  if (tid < n) out[tid] = shared[tid];
}
KERNEL(guarded_partial_sum) {
  int sum = 1;
  for (int step = warpSize / 2; step; step /= 2) {
    int other = __shfl_down(sum, step);
    if (tid + step < n) sum += other;
  }
  if (tid == 0) out[0] = sum;
}
KERNEL(guarded_partial_max) {
  int best = tid * 7 % 11;
  for (int step = 1; step < warpSize; step *= 2) {
    int other = __shfl_xor(best, step);
    if ((tid ^ step) < n && other > best) best = other;
  }
  if (tid == 0) out[0] = best;
}
KERNEL(library_votes) {
  out[tid] = __syncthreads_count(tid % 3 == 0) + 1000 * __syncthreads_or(tid == n - 1) +
             10000 * __syncthreads_and(tid < n);
}

KERNEL(barrier_in_branch) {
  __shared__ volatile int shared[256];
  shared[tid] = tid;
  if (tid < n) __syncthreads();  // at: barrier
  out[tid] = shared[blockDim.x - 1 - tid];
}
KERNEL(barrier_in_uneven_loop) {
  __shared__ int shared[128];
  for (int i = tid; i < n; i += blockDim.x) {
    shared[tid] = i;
    __syncthreads();
  }
  __syncthreads();
  out[tid] = shared[0];
}
KERNEL(return_before_barrier) {
  __shared__ int shared[128];
  if (tid >= n) {
    out[tid] = -1;
    return;
  }
  shared[tid] = tid;
  __syncthreads();
  out[tid] = shared[n - 1 - tid];
}

KERNEL(lockstep_sum) {
  __shared__ volatile int shared[128];
  shared[tid] = 1;
  __syncthreads();
  if (tid < 64)
    for (int step = 64; step; step /= 2) shared[tid] = shared[tid] + shared[tid + step];
  if (tid == 0) out[0] = shared[0];
}
KERNEL(ballots_in_uneven_loop) {
  int seen = 0;
  for (int i = 0; i < tid % n; i++) {
    if (i == 1 && tid % 2) continue;
    seen = seen * 100 + __popcll(__ballot(1));
  }
  out[tid] = seen + 1000000 * __popcll(__ballot(1));
}
KERNEL(wait_for_later_groups) {
  if (tid == 0) {
    atomicAdd(out, 1);
    while (atomicAdd(out, 0) < gridDim.x) {}
  }
  __syncthreads();
  if (tid == 64) out[1 + blockIdx.x] = *(volatile int *)out;
}
KERNEL(wait_for_later_wave) {
  __shared__ volatile int flag;
  flag = 0;
  __syncthreads();
  if (tid < 64) {
    while (!flag) __builtin_amdgcn_s_sleep(1);
    out[tid] = flag;
  } else {
    flag = n;
  }
}

KERNEL(asserts) { assert(tid != n); }
KERNEL(prints) {
  if (tid < 2)
    printf("%d|%5.2f|%s|%llu|%c|%%|%*d|%x %x %x\n", -tid, 0.5 + n, "a long enough string",
           1ull << 40, 'x', 3, 7, 10, 11, 12);
}
KERNEL(allocates) { out[tid] = long(malloc(n)); }
KERNEL(rare_assembly) {
  if (n) asm volatile("s_sethalt 1");
  asm volatile("v_add_f32 %0, -%1, 0.5\n s_nop 0\n v_max3_f32 %0, %0, |%1|, %1"
               : "=&v"(out[tid])
               : "v"(-float(tid)));
}

typedef int Descriptor __attribute__((ext_vector_type(4)));
typedef int Pair __attribute__((ext_vector_type(2)));
__device__ Pair load_pair(Descriptor, int, int, int) __asm("llvm.amdgcn.raw.buffer.load.v2i32");
KERNEL(bounded_buffer) {
  Descriptor buffer = {int(long(out)), int(long(out) >> 32), 4 * n, 0x20000};
  Pair pair = load_pair(buffer, 8 * tid, 0, 0);
  out[2 * tid] = pair.x + 10, out[2 * tid + 1] = pair.y + 10;
}
