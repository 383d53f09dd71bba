// The operations that locate: they check each lane's address, and turn it into a host address.
// For all of them, d is the size of the access, with the flags of machine.h.
#include "machine.h"

// LDS has no page faults: past its end, a read gives 0 and a write is dropped. AMD's GEMM kernels
// use addresses this far out for just that.
enum { FAR_OUTSIDE_LDS = 0xf00000 };
enum { NEARBY_BYTES = 64 << 10 };  // the gap that the runtime leaves between allocations
enum { SAVED_TOGETHER_BYTES = 1 << 14 };

// What lanes that take no part in an access read and write.
static u8 zeros[64], sink[64];

typedef struct {
  u8 *base;
  u64 size, lane_stride;
} Region;

INLINE u32 size_of(const Op *op) { return op->d & 255; }
INLINE bool writes(const Op *op) { return op->d & WRITES; }

INLINE bool holds(Allocation allocation, u64 address, u64 size) {
  u64 offset = address - (u64)allocation.base;
  return offset < allocation.size && size <= allocation.size - offset;
}

// How many allocations start at or before the address.
static size_t allocations_up_to(const Launch *launch, u64 address) {
  size_t low = 0, high = launch->allocation_count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if ((u64)launch->allocations[middle].base <= address) low = middle + 1;
    else high = middle;
  }
  return low;
}

// The allocation that holds all of the bytes, or NULL.
static Touched *find_allocation(Group *group, u64 address, u64 size) {
  for (Touched *t = group->touched; t < group->touched + group->touched_count; t++)
    if (holds(t->allocation, address, size)) return t;
  const Launch *launch = group->run->launch;
  size_t index = allocations_up_to(launch, address);
  if (!index-- || !holds(launch->allocations[index], address, size)) return NULL;
  // Once the list is full, its last place is shared, and no longer shows progress.
  bool is_full = group->touched_count == MOST_TOUCHED;
  Touched *t = group->touched + (is_full ? MOST_TOUCHED - 1 : group->touched_count++);
  *t = (Touched){launch->allocations[index], index, is_full ? UINT64_MAX : 0};
  return t;
}

static void note_access(Group *group, Touched *touched, u64 first, u64 end) {
  // By offset and not by address, so that a launch is scheduled in the same way every time.
  u64 place = (first - (u64)touched->allocation.base) * MOST_TOUCHED + (touched - group->touched);
  u64 *recent = group->recent_reads + place * 0x9e3779b97f4a7c15 / (UINT64_MAX / RECENT_READS + 1);
  group->repeated_reads = *recent == place ? group->repeated_reads + 1 : 0;
  *recent = place;
  if (end <= touched->reached) return;
  touched->reached = end;
  note_progress(group);
}

// CDNA 5 adds the lane's number to a flat address in scratch.
INLINE bool is_local(u64 address) {
  return address >> 32 == LDS_APERTURE || (address >> 32 & ~(31 << 20)) == PRIVATE_APERTURE;
}

static Allocation nearest_allocation(const Launch *launch, u64 address) {
  size_t after = allocations_up_to(launch, address);
  Allocation before = after ? launch->allocations[after - 1] : (Allocation){0};
  i64 past_end = address - (u64)before.base - before.size;
  bool is_next_nearer = after < launch->allocation_count &&
                        (i64)((u64)launch->allocations[after].base - address) < past_end;
  return is_next_nearer ? launch->allocations[after] : before;
}

void describe_stray(const Run *run, u64 address, u32 size, bool is_write,
                    char problem[PROBLEM_BYTES]) {
  const char *verb = is_write ? "writes" : "reads";
  bool is_lds = address >> 32 == LDS_APERTURE;
  Allocation nearest = nearest_allocation(run->launch, address);
  i64 offset = address - (u64)nearest.base;
  if (is_local(address))
    snprintf(problem, PROBLEM_BYTES, "%s %u bytes at offset %d, outside its %u bytes of %s", verb,
             size, (i32)address, is_lds ? run->lds_bytes : run->private_bytes,
             is_lds ? "LDS" : "local arrays and stack");
  else if (nearest.base && offset > -NEARBY_BYTES && offset < (i64)nearest.size + NEARBY_BYTES)
    snprintf(problem, PROBLEM_BYTES,
             "%s %u bytes at offset %ld, outside an allocation of %zu bytes", verb, size, offset,
             nearest.size);
  else
    snprintf(problem, PROBLEM_BYTES, "%s %u bytes at address %#lx, outside any allocation", verb,
             size, address);
}

void stray(Wave *w, const Op *op, u32 lane, u64 address, u32 size, bool is_write) {
  char problem[PROBLEM_BYTES];
  if (address >> 32 == UNMODELLED_APERTURE)
    give_up(w->group->run, NOT_MODELLED, "malloc or buffered printf in a kernel");
  describe_stray(w->group->run, address, size, is_write, problem);
  fault(w, op, is_write ? BAD_WRITE : BAD_READ, lane, "%s", problem);
}

// The host reads and writes its mailbox too, so that is neither undone nor watched.
INLINE bool is_mailbox(const Run *run, const Touched *touched) {
  return touched->allocation.base == run->launch->host->mailbox;
}

static void watch(Wave *w, const Op *op, u64 base, const u32 *offsets, u64 lanes, u32 access) {
  Access *logged = log_access(w, op, base, offsets, lanes, access & 255);
  if (!logged) return;
  logged->writes = access & WRITES, logged->is_atomic = access & IS_COHERENT;
  if (logged->is_atomic) note_atomic(w->group);
  logged->changed = logged->writes ? lanes : 0;  // until the store finds otherwise
}

static u8 *watch_lane(Wave *w, const Op *op, u32 lane, u8 *place, u32 access) {
  static const u32 no_offsets[MOST_LANES];
  watch(w, op, (u64)place, no_offsets, 1ull << lane, access);
  return place;
}

u8 *global_place(Wave *w, const Op *op, u32 lane, u64 address, u32 access) {
  u32 size = access & 255;
  Touched *touched = find_allocation(w->group, address, size);
  if (!touched) stray(w, op, lane, address, size, access & WRITES);
  note_access(w->group, touched, address, address + size);
  if (is_mailbox(w->group->run, touched)) return (u8 *)address;
  if (access & WRITES) save_pages(w->group->run, touched, address, address + size);
  return watch_lane(w, op, lane, (u8 *)address, access);
}

INLINE Region local_region(const Wave *w, u32 aperture) {
  const Group *group = w->group;
  u64 each = group->run->private_bytes;
  if (aperture == LDS_APERTURE) return (Region){group->lds, group->run->lds_bytes};
  return (Region){group->scratch + w->index * w->lanes * each, each, each};
}

u64 room_at(Wave *w, u64 address) {
  if (address >> 32 == LDS_APERTURE)
    return __builtin_elementwise_sub_sat(w->group->run->lds_bytes, (u32)address);
  const Touched *touched = find_allocation(w->group, address, 1);
  return touched ? (u64)touched->allocation.base + touched->allocation.size - address : 0;
}

static u8 *locate_one(Wave *w, const Op *op, u32 lane, u64 address, u32 size) {
  bool is_store = writes(op) && op[1].code != OP_ATOMIC;
  if (size_of(op) == 4 && !is_store) size = bytes_needed(w, op, lane, address, writes(op));
  u32 access = (op->d & ~255) | size;
  if (!is_local(address)) return global_place(w, op, lane, address, access);
  Region region = local_region(w, address >> 32);
  bool is_lds = address >> 32 == LDS_APERTURE;
  i32 offset = address;
  u8 *place = region.base + lane * region.lane_stride + offset;
  if ((u64)(u32)offset + size <= region.size)
    return is_lds ? watch_lane(w, op, lane, place, access & ~IS_COHERENT) : place;
  if (is_lds && offset >= FAR_OUTSIDE_LDS) return writes(op) ? sink : zeros;
  stray(w, op, lane, address, size, writes(op));
}

// Returns whether all the lanes, whose offsets run from `low` to `high`, are in one allocation.
INLINE bool check_global(Wave *w, const Op *op, u64 base, const u32 *offsets, u64 lanes, u32 low,
                         u32 high) {
  Run *run = w->group->run;
  u64 first = base + low, end = base + high + size_of(op);
  Touched *touched = find_allocation(w->group, first, end - first);
  if (!touched || is_mailbox(run, touched)) return false;
  note_access(w->group, touched, first, end);
  if (writes(op) && end - first <= SAVED_TOGETHER_BYTES) save_pages(run, touched, first, end);
  else if (writes(op))
    LANES_IN(l, lanes) save_pages(run, touched, base + offsets[l], base + offsets[l] + size_of(op));
  return true;
}

// Most accesses fall within one region, and are checked for all their lanes at once.
INLINE void locate(Wave *w, const Op *op, u64 base, const u32 *restrict offsets, u64 lanes) {
  Group *group = w->group;
  u32 low = UINT32_MAX, high = 0, size = size_of(op);
  EACH_32_IN_USE(first) for (u32 l = 0, these = lanes >> first; l < 32; l++) {
    u32 taking_part = -(these >> l & 1), offset = (offsets + first)[l];
    low = __builtin_elementwise_min(low, offset | ~taking_part);
    high = __builtin_elementwise_max(high, offset & taking_part);
  }
  u64 host = base, lane_stride = 0, idle = (u64)(writes(op) ? sink : zeros), lowest = base + low;
  bool is_together = !lanes, is_lds = lanes && lowest >> 32 == LDS_APERTURE;
  if (lanes && is_local(lowest)) {
    Region region = local_region(w, lowest >> 32);
    is_together = (u32)lowest + (u64)(high - low) + size <= region.size;
    host = (u64)region.base + (u32)lowest - low, lane_stride = region.lane_stride;
  } else if (lanes) {
    is_together = check_global(w, op, base, offsets, lanes, low, high);
  }
  u64 *restrict places = (u64 *)w->places;
  EACH_32_IN_USE(first) {
    for (u32 l = 0; l < 32; l++) (places + first)[l] = host + (offsets + first)[l];
    if (lane_stride)
      for (u32 l = 0; l < 32; l++) (places + first)[l] += (first + l) * lane_stride;
    LANES_IN(l, (u32) ~(lanes >> first)) places[first + l] = idle;
  }
  if (__builtin_expect(group->access_count >= MOST_ACCESSES, 0)) flush_access_log(group);
  w->taking_part = lanes, w->partial = w->overhanging = 0, w->first_access = group->access_count;
  if (!is_together) {
    w->reads_nothing = is_lds && !writes(op) && (i32)lowest >= FAR_OUTSIDE_LDS;
    LANES_IN(l, lanes) w->places[l] = locate_one(w, op, l, base + offsets[l], size);
  } else if (lanes && !lane_stride && group->is_watched) {
    watch(w, op, host, offsets, lanes, is_lds ? op->d & ~IS_COHERENT : op->d);
    Access *logged = group->accesses + w->first_access;
    logged->first = host + low, logged->end = host + high + size;
  }
  if (is_lds && lanes & w->skipping) skips_barrier(w, op, lanes & w->skipping);
  if (is_lds && group->copies && !(op->d & IS_COPY)) check_copies(w, op, lanes, size);
}

INLINE const Op *locate_local(Wave *w, const Op *op, u32 aperture) {
  _Alignas(64) u32 offsets[MOST_LANES];
  const u32 *given = w->file + op->a, k = op->k;
  EACH_32_IN_USE(first) for (u32 l = 0; l < 32; l++) (offsets + first)[l] = (given + first)[l] + k;
  locate(w, op, (u64)aperture << 32, offsets, active_lanes(w));
  return op + 1;
}

// a: offsets. k: is added to them
OPERATION(locate_lds) { return locate_local(w, op, LDS_APERTURE); }
OPERATION(locate_private) { return locate_local(w, op, PRIVATE_APERTURE); }

// a: offsets. b: the base. k: is added to it
OPERATION(locate_global) {
  locate(w, op, wide_scalar(w, op->b) + (i32)op->k, w->file + op->a, active_lanes(w));
  return op + 1;
}

// a: addresses. k: is added to them
OPERATION(locate_flat) {
  const u32 *low = w->file + op->a, *high = low + w->lanes;
  u64 lanes = active_lanes(w), far = 0, leader = __builtin_ctzg(lanes, 0);
  // Lanes within 2 GiB of the first are located together, and any others one by one.
  u64 base = ((u64)high[leader] << 32 | low[leader]) - (1u << 31);
  _Alignas(64) u32 offsets[MOST_LANES];
  EACH_32_IN_USE(first) {
    u32 is_far[32];
    for (u32 l = 0; l < 32; l++) {
      u32 own_low = (low + first)[l], borrow = own_low < (u32)base;
      (offsets + first)[l] = own_low - (u32)base;
      is_far[l] = (high + first)[l] - borrow != (u32)(base >> 32);
    }
    far |= (u64)mask_of(is_far) << first;
  }
  locate(w, op, base + (i32)op->k, offsets, lanes & ~far);
  w->taking_part = lanes;
  LANES_IN(l, lanes & far)
    w->places[l] = locate_one(w, op, l, ((u64)high[l] << 32 | low[l]) + (i32)op->k, size_of(op));
  return op + 1;
}

// a: offsets. b: the base. c: how many bytes after the base are in the buffer. k: is added to a
OPERATION(locate_buffer) {
  const u32 *offsets = w->file + op->a, size = size_of(op);
  const u32 limit = __builtin_elementwise_sub_sat(w->file[op->c], op->k);
  u64 base = wide_scalar(w, op->b) + op->k, whole = 0, begun = 0;
  EACH_32_IN_USE(first) {
    u32 fits[32], starts[32];
    for (u32 l = 0; l < 32; l++) {
      u32 room = __builtin_elementwise_sub_sat(limit, (offsets + first)[l]);
      fits[l] = room >= size, starts[l] = room >= 4;
    }
    whole |= (u64)mask_of(fits) << first, begun |= (u64)mask_of(starts) << first;
  }
  locate(w, op, base, offsets, active_lanes(w) & whole);
  w->partial = active_lanes(w) & begun & ~whole;
  LANES_IN(l, w->partial) {
    w->valid_bytes[l] = (limit - offsets[l]) / 4 * 4;
    w->partial_places[l] = locate_one(w, op, l, base + offsets[l], w->valid_bytes[l]);
  }
  return op + 1;
}
