// A GPU has no atomic of one or two bytes, so compilers update the whole word around them. That
// word can hang over the end of an allocation or of LDS, which is no fault while the rest of it is
// left as it was.
#include "machine.h"

static const Op *atomic_of(const Entry *entry) {
  for (const Op *op = ops_of(entry); op < ops_of(entry) + entry->op_count; op++)
    if (op->code == OP_ATOMIC) return op;
  return NULL;
}

// Whether the access is an atomic, or a read shortly before a compare-and-swap, which needs one.
static bool is_part_of_atomic(Wave *w, const Op *access) {
  enum { LOOKED_AHEAD = 64 };
  Run *run = w->group->run;
  if (atomic_of(translation_of(run, variant_of(w), access->at))) return true;
  u64 at = access->at;
  for (u32 n = 0; !(access->d & WRITES) && n < LOOKED_AHEAD && at < run->launch->code->size; n++) {
    const Entry *entry = translation_of(run, variant_of(w), at);
    const Op *atomic = atomic_of(entry);
    if (atomic && compares(atomic)) return true;
    at += entry->size;
  }
  return false;
}

u32 bytes_needed(Wave *w, const Op *access, u32 lane, u64 room) {
  if (!room || room >= sizeof(u32) || !is_part_of_atomic(w, access)) return sizeof(u32);
  w->overhanging |= 1ull << lane;
  return w->valid_bytes[lane] = room;
}

void check_overhang(Wave *w, const Op *atomic, u32 lane, u32 result) {
  if (!(result >> 8 * w->valid_bytes[lane])) return;
  fault(w, atomic, BAD_WRITE, lane, "makes an atomic update just outside %s",
        is_global_access(w) ? "an allocation" : "its LDS");
}
