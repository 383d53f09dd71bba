// Aligned words that hang over the end of an allocation or of LDS. A GPU has no atomic of one or
// two bytes, so correct code reads and updates the whole word around them. The missing bytes hold
// a filler. It is a fault to change that, or to have a result that depends on it.
#include "machine.h"

u32 bytes_needed(Wave *w, const Op *op, u32 lane, u64 address, bool writes) {
  u64 room = room_at(w, address);
  if (address % 4 || !room || room >= 4) return 4;
  w->overhanging |= 1ull << lane, w->valid_bytes[lane] = room, w->overhangs[lane] = address;
  add_suspect(w, op, (Suspect){BAD_READ, *op, .lane = lane, .offset = address, .writes = writes});
  return room;
}

u32 filled(const Wave *w, u32 lane, u32 word) {
  const Run *run = w->group->run;
  bool is_garbled = run->trial == OVERHANGS_GARBLED &&
                    (!run->only || run->only->offset == w->overhangs[lane]);
  u32 missing = ~0u << 8 * w->valid_bytes[lane];
  return (word & ~missing) | ((is_garbled ? run->other_filler : FILLER) & missing);
}

void check_filler(Wave *w, const Op *atomic, u32 lane, u32 result) {
  u64 *order = &w->group->run->order_at_overhangs;
  *order = *order * 1000003 + w->group->number * MOST_WAVES + w->index + 1;
  if (result != filled(w, lane, result)) stray(w, atomic, lane, w->overhangs[lane], 4, true);
}
