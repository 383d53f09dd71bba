// HIP's cooperative groups, for the bundled compiler.
#pragma once
#include <hip/hip_runtime.h>

extern "C" __device__ void __ockl_grid_sync();
extern "C" __device__ int __ockl_grid_is_valid();

namespace cooperative_groups {

// All the threads of a cooperative launch.
struct grid_group {
  __device__ dim3 group_dim() const { return gridDim; }
  __device__ unsigned size() const { return gridDim.x * gridDim.y * gridDim.z * block_size(); }
  __device__ unsigned num_threads() const { return size(); }
  __device__ unsigned thread_rank() const {
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    return block * block_size() + thread;
  }
  __device__ bool is_valid() const { return __ockl_grid_is_valid(); }
  __device__ void sync() const { __ockl_grid_sync(); }

 private:
  __device__ static unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }
};

class thread_group {
 public:
  __device__ unsigned size() const { return size_; }
  __device__ unsigned num_threads() const { return size_; }
  __device__ unsigned thread_rank() const { return rank_in_block() % size_; }
  __device__ bool is_valid() const { return true; }
  __device__ void sync() const {
    if (is_block_) __syncthreads();
    else __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "agent");  // a tile is within one wave
  }

 protected:
  __device__ thread_group(unsigned size, bool is_block) : size_(size), is_block_(is_block) {}
  __device__ static unsigned rank_in_block() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
  friend __device__ thread_group tiled_partition(const thread_group &, unsigned);

 private:
  unsigned size_;
  bool is_block_;
};

struct thread_block : thread_group {
  __device__ thread_block() : thread_group(blockDim.x * blockDim.y * blockDim.z, true) {}
  __device__ static dim3 group_index() { return blockIdx; }
  __device__ static dim3 thread_index() { return threadIdx; }
  __device__ static dim3 group_dim() { return blockDim; }
};

template <unsigned Size, class Parent = void> class thread_block_tile : public thread_group {
  unsigned parent_size_;

 public:
  __device__ explicit thread_block_tile(unsigned parent_size)
      : thread_group(Size, false), parent_size_(parent_size) {}
  template <class Other>
  __device__ thread_block_tile(const thread_block_tile<Size, Other> &other)
      : thread_block_tile(other.meta_group_size() * Size) {}
  __device__ static constexpr unsigned size() { return Size; }
  __device__ unsigned meta_group_rank() const { return rank_in_block() % parent_size_ / Size; }
  __device__ unsigned meta_group_size() const { return (parent_size_ + Size - 1) / Size; }
  template <class T> __device__ T shfl(T x, int lane) const { return __shfl(x, lane, Size); }
  template <class T> __device__ T shfl_up(T x, unsigned n) const { return __shfl_up(x, n, Size); }
  template <class T>
  __device__ T shfl_down(T x, unsigned n) const {
    return __shfl_down(x, n, Size);
  }
  template <class T> __device__ T shfl_xor(T x, unsigned n) const { return __shfl_xor(x, n, Size); }
  __device__ unsigned long long ballot(int vote) const {
    return __ballot(vote) >> (__lane_id() & -Size) & ~0ull >> (64 - Size);
  }
  __device__ int any(int vote) const { return ballot(vote) != 0; }
  __device__ int all(int vote) const { return !any(!vote); }
};

// The lanes that are active when it is made.
class coalesced_group {
  unsigned long long lanes_ = __ballot(1);

 public:
  __device__ unsigned size() const { return __popcll(lanes_); }
  __device__ unsigned thread_rank() const { return __popcll(lanes_ & ((1ull << __lane_id()) - 1)); }
  __device__ void sync() const { __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "agent"); }
  template <class T> __device__ T shfl(T x, unsigned rank) const {
    unsigned long long rest = lanes_;
    for (rank %= size(); rank; rank--) rest &= rest - 1;
    return __shfl(x, __ffsll(rest) - 1);
  }
};

__device__ inline coalesced_group coalesced_threads() { return {}; }
__device__ inline thread_block this_thread_block() { return {}; }
__device__ inline thread_group tiled_partition(const thread_group &, unsigned size) {
  return {size, false};
}
template <unsigned Size, class Parent> __device__ auto tiled_partition(const Parent &parent) {
  return thread_block_tile<Size, Parent>(parent.size());
}
__device__ inline grid_group this_grid() { return {}; }
template <class Group> __device__ unsigned group_size(const Group &group) { return group.size(); }
template <class Group> __device__ unsigned thread_rank(const Group &group) {
  return group.thread_rank();
}
template <class Group> __device__ void sync(const Group &group) { group.sync(); }

}  // namespace cooperative_groups
