// Races and missing waits. With -DFIXED, each is its corrected twin.
#include <hip/hip_runtime.h>

#define KERNEL(name) extern "C" __global__ void name(int *out, int n)
#define tid int(threadIdx.x)
#ifdef FIXED
#define MISSING(statement) statement
#else
#define MISSING(statement)
#endif
#ifdef __GFX12__
#define WAIT_FOR_LOADS "s_wait_loadcnt 0\n"
#define WAIT_FOR_LDS "s_wait_dscnt 0\n"
#else
#define WAIT_FOR_LOADS "s_waitcnt vmcnt(0)\n"
#define WAIT_FOR_LDS "s_waitcnt lgkmcnt(0)\n"
#endif
#ifdef __GFX9__
#define GLOBAL_LOAD "global_load_dword"
#define LDS_LOAD "ds_read_b32"
#else
#define GLOBAL_LOAD "global_load_b32"
#define LDS_LOAD "ds_load_b32"
#endif

KERNEL(read_after_write) {
  __shared__ volatile int shared;
  if (tid == 0) shared = n;  // at: the write
  MISSING(__syncthreads());
  if (tid == 100) out[blockIdx.x] = shared;  // at: the read
}
KERNEL(write_after_read) {
  __shared__ volatile int shared[128];
  shared[tid] = tid;
  __syncthreads();
  int other = shared[(tid + 64) % 128];
  MISSING(__syncthreads());
  shared[tid] = 0;
  out[tid] = other;
}
KERNEL(two_writes) {
  if (tid == 0) out[0] = 1;
  MISSING(__syncthreads());
  if (tid == 127) out[0] = 2;
}
// The first and the last wave agree, so only a middle wave's place in the order matters.
KERNEL(read_between_writes) {
  __shared__ volatile int shared;
  if (tid == 0 || tid == blockDim.x - 1) shared = 5;
  MISSING(__syncthreads());
  if (tid == 64) out[0] = shared;
}
KERNEL(write_between_writes) {
  if (tid == 64) out[0] = 1;
  MISSING(__syncthreads());
  if (tid == 0 || tid == blockDim.x - 1) out[0] = 5;
}
// Whichever wave goes first, the sum is right. It is wrong only if they overlap.
KERNEL(lost_update) {
  __shared__ int sum;
  if (tid == 0) sum = 0;
  __syncthreads();
#ifdef FIXED
  if (tid % 64 == 0) atomicAdd(&sum, 1);
#else
  if (tid % 64 == 0) *(volatile int *)&sum = *(volatile int *)&sum + 1;
#endif
  __syncthreads();
  out[0] = sum;
}
KERNEL(read_after_atomic) {
  __shared__ int count;
  if (tid == 0) count = 0;
  __syncthreads();
  atomicAdd(&count, tid);
  MISSING(__syncthreads());
  out[tid] = *(volatile int *)&count;
}
KERNEL(atomic_after_write) {
  __shared__ int count;
  if (tid == 0) count = 0;
  MISSING(__syncthreads());
  atomicAdd(&count, 1);
  __syncthreads();
  out[tid] = count;
}
KERNEL(last_wave_reads_a_counter) {
  __shared__ int count;
  if (tid == 0) count = 0;
  __syncthreads();
  atomicAdd(&count, 1);
  MISSING(__syncthreads());
  if (tid == 127) out[0] = *(volatile int *)&count;
}
// If the waves reach the atomic in order, the write does come before the read. They need not.
KERNEL(unrelated_atomic_between) {
  __shared__ volatile int shared;
  if (tid == 0) shared = 9;
  atomicAdd(out + 1, 1);
  MISSING(__syncthreads());
  if (tid == 127) out[0] = shared;
}
KERNEL(loop_bound) {
  __shared__ volatile unsigned bound;
  if (tid == 0) bound = 3;
  MISSING(__syncthreads());
  unsigned value = 1;
  for (unsigned i = bound; i; i--) value = value * value + 1;
  out[tid] = value;
}
KERNEL(lost_signal) {
  __shared__ volatile int flag;
  if (tid == 0) flag = 0;
  MISSING(__syncthreads());
  if (tid == 127) flag = 1;
  if (tid == 0)
    while (flag != 1) {}
  out[tid] = 4;
}
KERNEL(long_before_the_atomic) {
  __shared__ int total;
  if (tid == 0) total = 0;
  MISSING(__syncthreads());
  unsigned value = tid;
  for (int i = 0; i < 20000 + n; i++) value = value * value + i;
  atomicAdd(&total, 1 + (value == 5 && n));
  __syncthreads();
  out[tid] = total;
}
KERNEL(guess_that_is_also_used) {
  __shared__ int total;
  if (tid == 0) total = 6;
  __syncthreads();
  int before = total, old = before, guess;
  MISSING(__syncthreads());
  do old = atomicCAS(&total, guess = old, old + 1);
  while (old != guess);
  out[tid] = before;
}
KERNEL(seen_only_in_print) {
  __shared__ volatile int shared;
  if (tid == 0) shared = 1;
  MISSING(__syncthreads());
  if (tid == 127) printf("%d\n", shared);
}
KERNEL(race_behind_a_lock) {
  __shared__ volatile int lock, count, shared;
  if (tid == 0) lock = count = 0;
  __syncthreads();
  if (tid % 64 == 0) {
    while (atomicCAS((int *)&lock, 0, 1)) {}
    count = count + 1;
    atomicExch((int *)&lock, 0);
  }
  if (tid == 0) shared = 1;
  out[tid] = shared;  // at: the read behind a lock
  __syncthreads();
  out[128] = count;
}
// Each wave reads poison as an index, in whichever order whole waves run.
KERNEL(index_from_a_neighbour) {
  __shared__ volatile int indices[256];
  indices[tid] = tid % 64;
  MISSING(__syncthreads());
  out[indices[(tid + 64) % blockDim.x] + n] = 3;
}
KERNEL(index_from_a_middle_wave) {
  __shared__ volatile int index, slow;
  if (tid == 64) {
    for (int i = 0; i < 20; i++) slow = i;
    index = 0;
  }
  MISSING(__syncthreads());
  if (tid % 64 == 0 && tid != 64) out[index + n] = 3;
}
KERNEL(lock_with_a_plain_release) {
  __shared__ int lock, order;
  if (tid == 0) lock = order = 0;
  __syncthreads();
  if (tid % 64 == 0) {
    while (atomicCAS(&lock, 0, 1)) {}
    __threadfence_block();
    order = 100 * order + tid + 1;
    __threadfence_block();
    *(volatile int *)&lock = 0;
  }
  __syncthreads();
  out[0] = order != 0, out[1] = order;
}
__device__ __noinline__ int descend(int depth) {
  volatile int frame[8] = {depth};
  return depth ? descend(depth - 1) + frame[0] : 0;
}
KERNEL(recursion) { out[tid] = descend(n); }
KERNEL(maximum_of_unwritten_slots) {
  __shared__ float slots[4];
  if (tid < 2) slots[tid] = tid;
  __syncthreads();
  float most = 0;
  for (int slot = 0; slot < n; slot++) most = fmaxf(most, slots[slot]);
  out[blockIdx.x] = most <= 1;
}
KERNEL(neighbouring_bytes) {
  __shared__ volatile char bytes[128];
#ifdef FIXED
  bytes[tid % 64 * 2 + tid / 64] = tid;
#else
  bytes[tid % 64 * 2] = tid;
#endif
  __syncthreads();
  out[tid] = bytes[tid & ~1];
}

KERNEL(early_use_of_a_load) {
  int value;
  asm volatile(GLOBAL_LOAD " %0, %1, off\n" : "=v"(value) : "v"(out + 128 + tid));  // at: the load
  asm volatile("" MISSING(WAIT_FOR_LOADS) "v_xor_b32 %0, 1, %0" : "+v"(value));  // at: the use
  out[tid] = value;
}
KERNEL(early_test_of_a_flag) {
  int value;
  asm volatile(GLOBAL_LOAD " %0, %1, off\n" MISSING(WAIT_FOR_LOADS) : "=v"(value) : "v"(out + 129));
  out[tid] = value != 0;
}
KERNEL(early_maximum) {
  int value;
  asm volatile(GLOBAL_LOAD " %0, %1, off\n" MISSING(WAIT_FOR_LOADS) : "=v"(value) : "v"(out + 128));
  out[tid] = max(value, 1);
}
#ifdef __GFX12__
KERNEL(early_read_behind_a_flat_load) {
  __shared__ volatile int shared[128];
  shared[tid] = tid;
  __syncthreads();
  int value, unused;
  asm volatile("ds_load_b32 %0, %2\n" MISSING("flat_load_b32 %1, %3\n") "s_wait_dscnt 1\n"
               "v_xor_b32 %0, 1, %0\n" WAIT_FOR_LOADS WAIT_FOR_LDS
               : "=&v"(value), "=&v"(unused) : "v"(4 * tid), "v"(out + 128));
  out[tid] = value;
}
#endif
KERNEL(the_wrong_counter) {
  __shared__ volatile int shared[128];
  shared[tid] = tid;
  __syncthreads();
  int value;
  asm volatile(LDS_LOAD " %0, %1\n" WAIT_FOR_LOADS MISSING(WAIT_FOR_LDS) "v_xor_b32 %0, 1, %0"
               : "=&v"(value) : "v"(4 * tid));
  out[tid] = value;
}
#ifdef __gfx950__
KERNEL(early_use_of_a_copy) {
  __shared__ int tile[128];
  __builtin_amdgcn_global_load_lds(
      (__attribute__((address_space(1))) void *)(out + 128 + tid),
      (__attribute__((address_space(3))) void *)(tile + tid / 64 * 64), 4, 0, 0);
  asm volatile("" MISSING(WAIT_FOR_LOADS) "s_barrier" ::: "memory");
  int value;
  asm volatile(WAIT_FOR_LDS LDS_LOAD " %0, %1\n" WAIT_FOR_LDS : "=&v"(value) : "v"(4 * (tid ^ 64)));
  out[tid] = value;
}
#endif

// These look like hazards, and cannot change a result.
KERNEL(the_same_value) {
  __shared__ volatile int shared;
  shared = n;
  out[tid] = shared;
}
KERNEL(thrown_away) {
  __shared__ volatile int shared[128];
  shared[tid] = tid;
  int other = shared[(tid + 64) % 128];
  out[tid] = n ? other : 7;
}
KERNEL(ordered_by_a_flag) {
  __shared__ volatile int data, flag;
  flag = 0;
  __syncthreads();
  if (tid == 127) data = 7, flag = 1;
  if (tid == 0) {
    while (!flag) {}
    out[0] = data;
  }
}
// The race only saves an atomic. Which slot a wave gets is up to chance, on a GPU too.
KERNEL(shortcut_beside_a_queue) {
  __shared__ int largest, length;
  if (tid == 0) largest = length = 0;
  __syncthreads();
  if (tid > *(volatile int *)&largest) atomicMax(&largest, tid);
  out[1 + atomicAdd(&length, 1)] = tid;
  __syncthreads();
  out[0] = largest;
}
KERNEL(the_last_to_arrive_reads) {
  __shared__ volatile int parts[2];
  if (tid % 64) return;
  parts[tid / 64] = tid + 1;
  __threadfence_block();
  if (atomicAdd(out + 1, 1) == 1) out[0] = parts[0] + parts[1], out[2] = tid;
}
KERNEL(sum_by_compare_and_swap) {
  for (int old = *out, seen;; old = seen)
    if ((seen = atomicCAS(out, old, __float_as_int(__int_as_float(old) + 1.0f / (1 + tid)))) == old) break;
}

// Each of these has a harmless race, and a result that depends on something else.
__device__ void harmless_race() {
  __shared__ volatile int any;
  if (tid == 0) any = 0;
  __syncthreads();
  if (!any) any = 1;
}
KERNEL(scatter_of_floats) {
  for (int round = 0; round < 3; round++) {
    int *sum = out + (tid * 7 + round) % 5, old = *sum, guess;
    do old = atomicCAS(sum, guess = old, __float_as_int(__int_as_float(old) + 1.0f / (3 + tid)));
    while (old != guess);
  }
  harmless_race();
}
KERNEL(shortcut_beside_a_sum) {
  for (int round = 0; round < 3; round++) {
    int value = (tid * 37 + round * 11) % 101;
    if (value > out[8 + tid % 3]) atomicMax(out + 8 + tid % 3, value);
    atomicAdd((float *)out + tid % 5, 1.0f / (3 + value));
  }
}
KERNEL(old_value_of_a_maximum) {
  harmless_race();
  out[1 + tid] = atomicMax(out, tid * 37 % 101);
}
KERNEL(first_free_lock) {
  harmless_race();
  int lock = 0;
  if (tid % 32) return;
  while (atomicCAS(out + lock, 0, 1)) lock++;
  out[128 + lock] = tid;
}
KERNEL(elapsed_time) {
  long start = clock64();
  harmless_race();
  out[tid] = clock64() - start;
}
KERNEL(last_workgroup_wins) {
  harmless_race();
  atomicAdd(out + 1, 1);
  __syncthreads();
  if (tid == 0) out[0] = blockIdx.x;
}
KERNEL(last_to_arrive_strays) {
  harmless_race();
  if (tid % warpSize == 0 && atomicAdd(out, warpSize) == gridDim.x * blockDim.x - warpSize)
    out[256] = 1;
}
KERNEL(race_among_harmless_ones) {
  __shared__ volatile int shared[128], other[128];
  other[tid] = tid;
#pragma unroll
  for (int step = 1; step <= 16; step++) (void)other[(tid + 63 + step) % 128];
  shared[tid] = tid;            // at: the guilty write
  out[tid] = shared[tid ^ 64];  // at: the guilty read
}
KERNEL(last_workgroup_adds_up) {
  __shared__ bool is_last;
  if (tid == 127) out[8 + blockIdx.x] = 1;
  __threadfence();
  MISSING(__syncthreads());
  if (tid == 0) is_last = atomicAdd(out + 1, 1) == gridDim.x - 1;
  __syncthreads();
  if (is_last && tid < gridDim.x) atomicAdd(out, out[8 + tid]);
}

KERNEL(order_of_arrival) {
  for (int round = 0; round < 2; round++) {
    if (tid == 0) out[1 + atomicAdd(out, 1)] = blockIdx.x;
    __syncthreads();
  }
}
KERNEL(fresh_memory) {
  __shared__ volatile int shared[64];
  volatile int local[64];
  int unwritten;
  asm volatile("v_mov_b32 %0, v40" : "=v"(unwritten) : : "v40");
  out[0] = shared[n], out[1] = local[n], out[2] = unwritten;
}
KERNEL(fill) {
  for (int i = 0; i < n; i++) out[(blockIdx.x * n + i) * blockDim.x + tid] = 1;
}
KERNEL(store_and_halt) {
  out[tid] = 1;
  __syncthreads();
  asm volatile("s_sethalt 1");
}
KERNEL(thread_ids) { out[blockIdx.y * 1000 + threadIdx.y * 100 + blockIdx.x * 10 + tid] = 1 + tid; }
