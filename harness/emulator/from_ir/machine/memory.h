// `locate` checks each lane's address and turns it into a host address. The accesses use those.
// Every locate takes: whether it is for writing, site; result, address, size, condition.

INLINE int holds(GfxAllocation allocation, u64 address, u64 size) {
  u64 offset = address - (u64)allocation.base;
  return (offset < allocation.size) & (size <= allocation.size - offset);
}

// The allocation that holds the address, or else the one nearest to it.
static GfxAllocation nearest_allocation(Machine *m, u64 address) {
  const GfxAllocation *all = m->launch->allocations;
  size_t low = 0, high = m->launch->allocation_count, count = high;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if ((u64)all[middle].base <= address) low = middle + 1;
    else high = middle;
  }
  if (low && holds(all[low - 1], address, 1)) return all[low - 1];
  if (holds(m->arguments, address, 1)) return m->arguments;
  GfxAllocation best = low ? all[low - 1] : (GfxAllocation){0};
  if (low < count && (u64)all[low].base - address < address - (u64)best.base - best.size)
    best = all[low];
  for (u32 n = 0; n < HEADER->variable_count; n++)
    if (address - (u64)variables[n].base < variables[n].size + 16) return variables[n];
  return best;
}

static u8 *locate_one(Wave *w, const u32 *op, u32 lane, u64 address, u32 size) {
  Machine *m = w->machine;
  const char *verb = op[0] ? "writes" : "reads";
  int fault = op[0] ? GFX_BAD_WRITE : GFX_BAD_READ;
  u32 offset = address, scratch = m->kernel->private_bytes;
  if (address >> 32 == LDS_APERTURE) {
    if ((u64)offset + size <= m->lds_bytes) return m->local + offset;
    stop(w, fault, lane, op[1], "%s %u bytes at offset %d, outside its %zu bytes of LDS", verb,
         size, offset, m->lds_bytes);
  }
  if (address >> 32 == PRIVATE_APERTURE) {
    if ((u64)offset + size <= scratch)
      return m->local + m->lds_bytes + (size_t)(w->index * WAVE + lane) * scratch + offset;
    stop(w, fault, lane, op[1],
         "%s %u bytes at offset %d, outside its %u bytes of local arrays", verb, size, offset,
         scratch);
  }
  if (address >> 32 == SERVICE_APERTURE)
    stop(w, GFX_NOT_MODELLED, lane, op[1], "malloc, buffered printf or a grid barrier in a kernel");
  if (!holds(m->recent, address, size)) m->recent = nearest_allocation(m, address);
  if (holds(m->recent, address, size)) return (u8 *)address;
  i64 distance = address - (u64)m->recent.base;
  if (m->recent.base && distance > -(1 << 20) && distance < (i64)m->recent.size + (1 << 20))
    stop(w, fault, lane, op[1],
         "%s %u bytes at offset %lld, outside an allocation of %zu bytes", verb, size,
         (long long)distance, m->recent.size);
  stop(w, fault, lane, op[1], "%s %u bytes at address %#llx, outside any allocation", verb,
       size, (unsigned long long)address);
}

// Most accesses fall within one region, and are checked for all lanes at once.
INLINE int locate_together(Register *restrict d, const Register *address, const Register *size,
                           const Register *when, const u32 *on, int wide, u64 first, u64 bytes,
                           u8 *host, u64 stride, u8 *idle) {
  u64 outside = 0;
  LANES(l) {
    u64 offset = wide ? address->U[l] - first : address->u[l];
    u64 active = -(u64)(on[l] & when->u[l] & 1);
    outside |= active & -(u64)((offset > bytes) | (size->u[l] > bytes - offset));
    d->U[l] = active ? (u64)host + offset + l * stride : (u64)idle;
  }
  return !outside;
}

INLINE const u32 *locate(Wave *w, const u32 *op, u32 aperture) {
  Machine *m = w->machine;
  Register *d = R(2), *address = R(3), *size = R(4), *when = R(5);
  u64 lanes = lanes_where(when) & w->exec;
  u64 stale = (address->stale & lanes) | ((size->stale | when->stale) & w->exec);
  if (stale) reject_stale(w, stale, op[1], "uses as an address");
  w->last_access = op;
  GfxAllocation region = {(char *)m->local, m->lds_bytes};
  u64 stride = 0;
  if (aperture == PRIVATE_APERTURE) {
    region.size = stride = m->kernel->private_bytes;
    region.base += m->lds_bytes + w->index * WAVE * stride;
  } else if (!aperture) {
    u64 first = lanes ? address->U[__builtin_ctzll(lanes)] : 0;
    if (lanes && !holds(m->recent, first, 1)) m->recent = nearest_allocation(m, first);
    region = m->recent;
  }
  if (!locate_together(d, address, size, when, w->on, !aperture, (u64)region.base, region.size,
                       (u8 *)region.base, stride, op[0] ? m->sink : m->zeros))
    LANES_IN(l, lanes) {
      u64 flat = aperture ? (u64)aperture << 32 | address->u[l] : address->U[l];
      d->place[l] = locate_one(w, op, l, flat, size->u[l]);
    }
  return op + 6;
}
OPERATION(locate_flat) { return locate(w, op, 0); }
OPERATION(locate_lds) { return locate(w, op, LDS_APERTURE); }
OPERATION(locate_private) { return locate(w, op, PRIVATE_APERTURE); }

// A stale value may pass through LDS and scratch. Only these have a record of it.
INLINE u8 *stale_bytes(Machine *m, u8 *place) {
  return (size_t)(place - m->local) < m->local_bytes ? place + m->local_bytes : NULL;
}

static u64 stale_in_memory(Wave *w, Register *places, u32 offset, u32 size) {
  u64 stale = 0;
  LANES_IN(l, w->exec) {
    u8 *record = stale_bytes(w->machine, places->place[l]);
    if (record && memchr(record + offset, 1, size)) stale |= 1ull << l;
  }
  return stale;
}

static void record_stale(Wave *w, u32 lane, u8 *place, u32 offset, u32 size, int stale, u32 site) {
  Machine *m = w->machine;
  u8 *record = stale_bytes(m, place);
  if (record) {
    if (!m->has_stale_bytes) memset(m->local + m->local_bytes, 0, m->local_bytes);
    m->has_stale_bytes = 1;
    memset(record + offset, stale, size);
  } else if (stale && place != m->sink) {
    reject_stale(w, 1ull << lane, site, "stores");
  }
}

static void record_store(Wave *w, Register *places, u32 offset, u32 size, u64 stale, u32 site) {
  LANES_IN(l, w->exec) record_stale(w, l, places->place[l], offset, size, stale >> l & 1, site);
}

// load: offset; result, places.  store: offset, site; places, value.
#define DEFINE_ACCESS(bits, T)                                                                   \
  typedef u##bits Unaligned##bits __attribute__((aligned(1)));                                   \
  INLINE void each_load##bits(Register *restrict d, u8 *const *places, u64 offset) {             \
    LANES(l) d->T[l] = *(Unaligned##bits *)(places[l] + offset);                                 \
  }                                                                                              \
  OPERATION(load##bits) {                                                                        \
    each_load##bits(R(1), R(2)->place, op[0]);                                                   \
    R(1)->stale = w->machine->has_stale_bytes ? stale_in_memory(w, R(2), op[0], bits / 8) : 0;   \
    return op + 3;                                                                               \
  }                                                                                              \
  OPERATION(store##bits) {                                                                       \
    Register *places = R(2), *value = R(3);                                                      \
    u64 offset = op[0];                                                                          \
    if (value->stale & w->exec || w->machine->has_stale_bytes)                                   \
      record_store(w, places, offset, bits / 8, value->stale, op[1]);                            \
    LANES(l) *(Unaligned##bits *)(places->place[l] + offset) = value->T[l];                      \
    return op + 4;                                                                               \
  }
DEFINE_ACCESS(8, u)
DEFINE_ACCESS(16, u)
DEFINE_ACCESS(32, u)
DEFINE_ACCESS(64, U)

INLINE i64 signed_value(u64 bits, u32 size) {
  return (i64)(bits << (64 - 8 * size)) >> (64 - 8 * size);
}

// kind, size, offset, site; result, places, operand, expected value
OPERATION(atomic) {
  Register *d = R(4), *places = R(5), *operand = R(6), *expected = R(7);
  u32 size = op[1];
  d->stale = w->machine->has_stale_bytes ? stale_in_memory(w, places, op[2], size) : 0;
  u64 stale = (d->stale | operand->stale | expected->stale) & w->exec;
  LANES_IN(l, stale) record_stale(w, l, places->place[l], op[2], size, 1, op[3]);
  LANES_IN(l, w->exec) {
    u64 a = 0, b = size == 8 ? operand->U[l] : operand->u[l];
    u64 c = size == 8 ? expected->U[l] : expected->u[l], updated = 0;
    u8 *place = places->place[l] + op[2];
    if (places->place[l] != w->machine->sink) memcpy(&a, place, size);
    switch (op[0]) {
#define ATOMIC_CASE(number, ...) case number: updated = __VA_ARGS__; break;
      EACH_ATOMIC(ATOMIC_CASE)
    }
    memcpy(place, &updated, size);
    if (size == 8) d->U[l] = a;
    else d->u[l] = a;
  }
  return op + 8;
}

// site; target places, source places, size
OPERATION(copy) {
  Machine *m = w->machine;
  LANES_IN(l, w->exec) {
    u8 *target = R(1)->place[l], *source = R(2)->place[l];
    u32 size = R(3)->u[l];
    memmove(target, source, size);
    if (!m->has_stale_bytes) continue;
    u8 *from = stale_bytes(m, source), *to = stale_bytes(m, target);
    if (from && to) memmove(to, from, size);
    else record_stale(w, l, target, 0, size, from && memchr(from, 1, size), op[0]);
  }
  return op + 4;
}

// site; places, byte, size
OPERATION(fill) {
  LANES_IN(l, w->exec) {
    int stale = R(2)->stale >> l & 1;
    if (stale || w->machine->has_stale_bytes)
      record_stale(w, l, R(1)->place[l], 0, R(3)->u[l], stale, op[0]);
    memset(R(1)->place[l], R(2)->u[l], R(3)->u[l]);
  }
  return op + 4;
}
