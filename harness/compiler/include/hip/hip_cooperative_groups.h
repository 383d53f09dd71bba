// HIP's cooperative groups, for the bundled compiler. It has no groups that span several GPUs.
#pragma once
#include <hip/hip_runtime.h>

extern "C" __device__ void __ockl_grid_sync();
extern "C" __device__ int __ockl_grid_is_valid();

namespace cooperative_groups {
namespace detail {

using Lanes = unsigned long long;  // a bit for each lane of a wave
enum class Kind { grid, block, tile, lanes };

// Only this header makes groups, by passing this to their constructors.
struct Key {};

__device__ inline unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }

__device__ inline unsigned rank_in_block() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

__device__ inline Lanes without_lowest(Lanes lanes, unsigned count) {
  while (count--) lanes &= lanes - 1;
  return lanes;
}

// Votes among the lanes that `Group::lanes()` gives. Bit n of a result is the member of rank n.
template <class Group> class Votes {
 public:
  __device__ Lanes ballot(int vote) const { return by_rank(__ballot_sync(members(), vote)); }
  __device__ int any(int vote) const { return __any_sync(members(), vote); }
  __device__ int all(int vote) const { return __all_sync(members(), vote); }
  template <class T> __device__ Lanes match_any(T value) const {
    return by_rank(__match_any_sync(members(), value));
  }
  template <class T> __device__ Lanes match_all(T value, int &are_equal) const {
    return by_rank(__match_all_sync(members(), value, &are_equal));
  }

 private:
  __device__ Lanes members() const { return static_cast<const Group *>(this)->lanes(); }
  __device__ Lanes by_rank(Lanes chosen) const {
    Lanes result = 0, rest = members();
    for (Lanes bit = 1; rest; bit <<= 1, rest &= rest - 1)
      if (chosen & rest & -rest) result |= bit;
    return result;
  }
};

}  // namespace detail

// Any group. It knows its kind, so that a function can take a block, a tile or a grid as one.
class thread_group {
 public:
  __device__ thread_group(detail::Key, detail::Kind kind, unsigned size, detail::Lanes lanes = 0)
      : kind_(kind), size_(size), width_(size), lanes_(lanes) {}
  __device__ unsigned size() const { return size_; }
  __device__ unsigned num_threads() const { return size_; }
  __device__ bool is_valid() const { return kind_ != Kind::grid || __ockl_grid_is_valid(); }

  __device__ unsigned thread_rank() const {
    if (kind_ == Kind::lanes) return __popcll(lanes_ & ((1ull << __lane_id()) - 1));
    if (kind_ != Kind::grid) return detail::rank_in_block() % width_;
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    return block * detail::block_size() + detail::rank_in_block();
  }

  __device__ void sync() const {
    if (kind_ == Kind::grid) __ockl_grid_sync();
    else if (kind_ == Kind::block) __syncthreads();
    else __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "agent");  // the others are within one wave
  }

 protected:
  using Kind = detail::Kind;
  Kind kind_;
  unsigned size_, width_;  // they differ in a last tile that is not full
  detail::Lanes lanes_;
  friend __device__ thread_group tiled_partition(const thread_group &, unsigned);
};

// All the threads of a cooperative launch.
struct grid_group : thread_group {
  __device__ explicit grid_group(detail::Key key)
      : thread_group(key, Kind::grid, gridDim.x * gridDim.y * gridDim.z * detail::block_size()) {}
  __device__ dim3 group_dim() const { return gridDim; }
};

struct thread_block : thread_group {
  __device__ explicit thread_block(detail::Key key) : thread_group(key, Kind::block, size()) {}
  __device__ static unsigned size() { return detail::block_size(); }
  __device__ static unsigned num_threads() { return size(); }
  __device__ static unsigned thread_rank() { return detail::rank_in_block(); }
  __device__ static void sync() { __syncthreads(); }
  __device__ static dim3 group_index() { return blockIdx; }
  __device__ static dim3 thread_index() { return threadIdx; }
  __device__ dim3 group_dim() { return blockDim; }
};

struct tiled_group : thread_group {
  __device__ tiled_group(detail::Key key, unsigned size) : thread_group(key, Kind::tile, size) {}
};

template <unsigned Size, class Parent = void>
class thread_block_tile : public tiled_group,
                          public detail::Votes<thread_block_tile<Size, Parent>> {
  static_assert(Size <= 64 && !(Size & (Size - 1)), "a tile's size is a power of 2, up to 64");
  unsigned parent_size_;
  template <unsigned, class> friend class thread_block_tile;

 public:
  __device__ thread_block_tile(detail::Key key, unsigned parent_size)
      : tiled_group(key, Size), parent_size_(parent_size) {}
  template <class Other>
  __device__ thread_block_tile(const thread_block_tile<Size, Other> &other)
      : thread_block_tile({}, other.parent_size_) {}
  __device__ static unsigned size() { return Size; }
  __device__ static unsigned num_threads() { return Size; }
  __device__ static unsigned thread_rank() { return detail::rank_in_block() % Size; }
  __device__ static detail::Lanes lanes() { return ~0ull >> (64 - Size) << (__lane_id() & -Size); }
  __device__ unsigned meta_group_size() const { return (parent_size_ + Size - 1) / Size; }
  __device__ unsigned meta_group_rank() const {
    return detail::rank_in_block() % parent_size_ / Size;
  }
  template <class T> __device__ T shfl(T x, int lane) const { return __shfl(x, lane, Size); }
  template <class T> __device__ T shfl_up(T x, unsigned n) const { return __shfl_up(x, n, Size); }
  template <class T> __device__ T shfl_xor(T x, unsigned n) const { return __shfl_xor(x, n, Size); }
  template <class T> __device__ T shfl_down(T x, unsigned n) const {
    return __shfl_down(x, n, Size);
  }
};

// Any lanes of one wave, such as those that are active when it is made. As in ROCm 7.2, its size is
// 0 when it is seen as a thread_group.
class coalesced_group : public thread_group, public detail::Votes<coalesced_group> {
  unsigned meta_rank_, meta_size_;

 public:
  __device__ coalesced_group(detail::Key key, detail::Lanes lanes, unsigned meta_rank = 0,
                             unsigned meta_size = 1)
      : thread_group(key, Kind::lanes, 0, lanes), meta_rank_(meta_rank), meta_size_(meta_size) {}
  __device__ unsigned size() const { return __popcll(lanes_); }
  __device__ unsigned num_threads() const { return size(); }
  __device__ detail::Lanes lanes() const { return lanes_; }
  __device__ unsigned meta_group_rank() const { return meta_rank_; }
  __device__ unsigned meta_group_size() const { return meta_size_; }
  template <class T> __device__ T shfl(T x, int rank) const {
    return __shfl(x, __ffsll(detail::without_lowest(lanes_, rank % size())) - 1);
  }
  template <class T> __device__ T shfl_up(T x, unsigned n) const {
    return shfl(x, thread_rank() - (n <= thread_rank() ? n : 0));
  }
  template <class T> __device__ T shfl_down(T x, unsigned n) const {
    return shfl(x, thread_rank() + (n < size() - thread_rank() ? n : 0));
  }
};

__device__ inline grid_group this_grid() { return grid_group(detail::Key{}); }
__device__ inline thread_block this_thread_block() { return thread_block(detail::Key{}); }
__device__ inline coalesced_group coalesced_threads() { return {{}, __ballot(1)}; }

__device__ inline thread_group this_thread() {
  return {{}, detail::Kind::lanes, 1, 1ull << __lane_id()};
}

__device__ inline coalesced_group tiled_partition(const coalesced_group &parent, unsigned size) {
  if (!size || size & (size - 1)) return {{}, 0};
  unsigned index = parent.thread_rank() / size;
  detail::Lanes from = detail::without_lowest(parent.lanes(), index * size);
  return {{}, from ^ detail::without_lowest(from, size), index, (parent.size() + size - 1) / size};
}

// As in HIP, a tile that is wider than the wave stops the kernel.
__device__ inline thread_group tiled_partition(const thread_group &parent, unsigned size) {
  if (parent.kind_ == detail::Kind::lanes)
    return tiled_partition(coalesced_group({}, parent.lanes_), size);
  __hip_assert(size && size <= warpSize && !(size & (size - 1)) && "invalid tile size");
  if (parent.kind_ == detail::Kind::tile && parent.size() <= size) return parent;
  thread_group tile = tiled_group({}, size);
  unsigned left = detail::block_size() - detail::rank_in_block() / size * size;
  if (parent.kind_ != detail::Kind::tile && left < size) tile.size_ = left;
  return tile;
}

__device__ inline tiled_group tiled_partition(const tiled_group &parent, unsigned size) {
  return {{}, tiled_partition(static_cast<const thread_group &>(parent), size).size()};
}

template <unsigned Size> __device__ auto tiled_partition(const thread_block &parent) {
  return thread_block_tile<Size, thread_block>({}, parent.size());
}

template <unsigned Size, unsigned ParentSize, class Grandparent>
__device__ auto tiled_partition(const thread_block_tile<ParentSize, Grandparent> &) {
  static_assert(Size <= ParentSize, "a tile is no larger than its parent");
  return thread_block_tile<Size, thread_block_tile<ParentSize, Grandparent>>({}, ParentSize);
}

template <class Group>
__device__ auto binary_partition(const Group &parent, bool side)
    -> decltype(parent.lanes(), coalesced_threads()) {
  detail::Lanes chosen = __ballot_sync(parent.lanes(), side);
  return {{}, side ? chosen : parent.lanes() ^ chosen};
}

template <class Group> __device__ unsigned group_size(const Group &group) { return group.size(); }
template <class Group> __device__ bool is_valid(const Group &group) { return group.is_valid(); }
template <class Group> __device__ void sync(const Group &group) { group.sync(); }
template <class Group> __device__ unsigned thread_rank(const Group &group) {
  return group.thread_rank();
}

}  // namespace cooperative_groups
