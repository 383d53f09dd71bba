// Every kernel of the suite, in one file so that a target compiles once for each wave size.
// NAME_fp32, NAME_fp16 and NAME_bf16 are the real ones. NAME_assuming has ASSUMED written in as
// its wave size, which makes it a canary.
#include <hip/hip_runtime.h>

#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>

#include "cache.h"
#include "hazards.h"
#include "primitives.h"
#include "routing.h"
#include "sampling.h"

#define KERNEL(name, suffix, Number, assumed, parameters, arguments)                    \
  namespace name##_as_##suffix {                                                        \
  using T = Number;                                                                     \
  extern "C" __global__ void name##_##suffix parameters { name<T, assumed> arguments; } \
  }
#define KERNELS(name, ...)                         \
  KERNEL(name, fp32, float, 0, __VA_ARGS__)        \
  KERNEL(name, fp16, __half, 0, __VA_ARGS__)       \
  KERNEL(name, bf16, hip_bfloat16, 0, __VA_ARGS__) \
  KERNEL(name, assuming, float, ASSUMED, __VA_ARGS__)
#define ROW_KERNELS(name) \
  KERNELS(name, (float *out, const T *in, int rows, int size), (out, in, rows, size))

KERNELS(wave_size, (int *out), (out))
ROW_KERNELS(shuffle_reduce)
ROW_KERNELS(dpp_reduce)
ROW_KERNELS(scan)
ROW_KERNELS(compact)
KERNELS(topk_softmax, (Routing<T> r), (r))
KERNELS(grouped_topk, (Routing<T> r), (r))
KERNELS(biased_grouped_topk, (Routing<T> r), (r))
KERNELS(moe_fused_gate, (Routing<T> r), (r))
KERNELS(reshape_and_cache, (Caching<T> c), (c))
KERNELS(greedy_sample, (int *out, const T *logits, int size), (out, logits, size))
KERNELS(temperature_sample,
        (int *out, const T *logits, const float *temperatures, const float *noise, int size),
        (out, logits, temperatures, noise, size))

#define BLOCK_REDUCE(omitted, has_barrier, waits)                                    \
  extern "C" __global__ void block_reduce_omitting_##omitted(float *out, const float *in, \
                                                             int size) {             \
    block_reduce<has_barrier, waits>(out, in, size);                                 \
  }
BLOCK_REDUCE(nothing, true, true)
BLOCK_REDUCE(barrier, false, true)
BLOCK_REDUCE(wait, true, false)
