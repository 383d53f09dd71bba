// Uses the headers that the bundled compiler brings.
#include <hip/hip_bf16.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>
#include <hip/hip_fp8.h>

template <class Fp8> __device__ void round_trip(float *out, float x) { *out = Fp8(x); }

extern "C" __global__ void to_fp8(float *out, const float *in) {
  out += 4 * threadIdx.x;
  round_trip<__hip_fp8_e4m3>(out, in[threadIdx.x]);
  out[1] = float4(__hip_fp8x4_e5m2(make_float4(1, -2, 3, in[threadIdx.x]))).w;
  round_trip<__hip_fp8_e4m3_fnuz>(out + 2, in[threadIdx.x]);
  round_trip<__hip_fp8_e5m2_fnuz>(out + 3, in[threadIdx.x]);
}

template <class Pair> __device__ void multiply_add(Pair *values) {
  Pair own = values[threadIdx.x];
  values[threadIdx.x] = __hfma2(own, __shfl_xor_sync(0xffffffffull, own, 1), __lowhigh2highlow(own)) - own;
}
extern "C" __global__ void half_pairs(__half2 *values) { multiply_add(values); }
extern "C" __global__ void bfloat16_pairs(__hip_bfloat162 *values) { multiply_add(values); }

extern "C" __global__ void tile_sums(int *out) {
  auto block = cooperative_groups::this_thread_block();
  auto tile = cooperative_groups::tiled_partition<16>(block);
  int sum = block.thread_rank();
  for (int step = tile.size() / 2; step; step /= 2) sum += tile.shfl_down(sum, step);
  int voters = __popcll(tile.ballot(block.thread_rank() % 32 < 20));
  if (tile.thread_rank() == 0) out[tile.meta_group_rank()] = 100 * sum + voters;
}

extern "C" __global__ void parts_of_the_active(int *out) {
  namespace cg = cooperative_groups;
  if (threadIdx.x % 3) return;
  auto odd = cg::binary_partition(cg::coalesced_threads(), threadIdx.x % 2);
  auto pair = cg::tiled_partition(odd, 2);
  out += threadIdx.x / 3 * 3;
  out[0] = odd.shfl_down(threadIdx.x, 1), out[1] = odd.ballot(threadIdx.x > 5);
  out[2] = 10 * pair.meta_group_rank() + pair.size() + 100 * cg::thread_group(pair).size();
}

extern "C" __global__ void second_active(int *out) {
  if (threadIdx.x % 5 != 2) return;
  auto active = cooperative_groups::coalesced_threads();
  out[active.thread_rank()] = 100 * active.size() + active.shfl(threadIdx.x, 1);
}
