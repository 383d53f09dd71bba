// What every kernel of the suite knows about its wave.
//
// `Assumed` is 0 in the real kernels, which ask for the size. A canary is the same kernel with a
// size written in, as ported code has it: in the wave's index, and in how far its reductions reach.
#pragma once
#include <hip/hip_runtime.h>

struct Best {
  float value;
  int index;
};

// Of equal values, the lower index comes first.
__device__ inline bool precedes(Best a, Best b) {
  return a.value > b.value || (a.value == b.value && a.index < b.index);
}

__device__ inline float from_lane(float value, int lane) {
  return __int_as_float(__builtin_amdgcn_readlane(__float_as_int(value), lane));
}
__device__ inline Best from_lane(Best best, int lane) {
  return {from_lane(best.value, lane), __builtin_amdgcn_readlane(best.index, lane)};
}
__device__ inline float across(float value, int mask) { return __shfl_xor(value, mask); }
__device__ inline Best across(Best best, int mask) {
  return {__shfl_xor(best.value, mask), __shfl_xor(best.index, mask)};
}

// Before RDNA 4, a shuffle cannot cross between the halves of a wave of 64.
#if defined(__GFX10__) || defined(__GFX11__)
constexpr int kShuffleReach = 32;
#else
constexpr int kShuffleReach = 64;
#endif

template <int Assumed> struct Wave {
  __device__ static int size() { return Assumed ? Assumed : int(warpSize); }
  __device__ static int index() { return threadIdx.x / size(); }
  __device__ static int in_grid() { return blockIdx.x * (blockDim.x / warpSize) + index(); }

  // Over each aligned run of `span` lanes, which all get the answer.
  template <class T, class Combine> __device__ static T reduce(T value, int span, Combine combine) {
    for (int mask = 1; mask < span && mask < kShuffleReach; mask *= 2)
      value = combine(value, across(value, mask));
    return span > kShuffleReach ? combine(from_lane(value, 0), from_lane(value, 32)) : value;
  }
  __device__ static float sum(float value, int span = size()) {
    return reduce(value, span, [](float a, float b) { return a + b; });
  }
  __device__ static float max(float value, int span = size()) {
    return reduce(value, span, [](float a, float b) { return fmaxf(a, b); });
  }
  __device__ static Best best(Best own, int span = size()) {
    return reduce(own, span, [](Best a, Best b) { return precedes(a, b) ? a : b; });
  }
};

__device__ inline int lane() { return __lane_id(); }
// Unrolling these would only make the suite slower to compile.
#define FOR_OWN(i, begin, end) \
  _Pragma("nounroll") for (int i = (begin) + lane(); i < (end); i += warpSize)

__device__ constexpr Best kBeforeAll = {__builtin_inff(), -1};
__device__ constexpr Best kAfterAll = {-__builtin_inff(), 0x7fffffff};

// The better of `best` and `candidate`, counting only what comes after `previous`.
__device__ inline Best next_after(Best previous, Best best, Best candidate) {
  return precedes(previous, candidate) && precedes(candidate, best) ? candidate : best;
}
