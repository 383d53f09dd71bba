// Joins the translations of instructions into blocks, when a wave first reaches them.
#include "machine.h"

enum { MOST_OPS = 4096, MOST_OPS_OF_ONE = 1024 };

typedef struct {
  u64 key;  // 0 for a free slot
  Block *block;
} BlockSlot;

// A code object's blocks, in a hash table that is never more than half full.
typedef struct Blocks {
  size_t count, capacity;
  BlockSlot slots[];
} Blocks;

INLINE BlockSlot *block_slot(Blocks *blocks, u64 key) {
  size_t last = blocks->capacity - 1, n = key * 0x9e3779b97f4a7c15 >> 32 & last;
  while (blocks->slots[n].key && blocks->slots[n].key != key) n = (n + 1) & last;
  return blocks->slots + n;
}

static void make_room_for_block(Run *run, Code *code) {
  Blocks *old = code->blocks;
  if (old && 2 * old->count < old->capacity) return;
  size_t capacity = old ? 2 * old->capacity : 256;
  code->blocks = zeroed(run, sizeof *old + capacity * sizeof(BlockSlot));
  *code->blocks = (Blocks){old ? old->count : 0, capacity};
  for (size_t n = 0; old && n < old->capacity; n++)
    if (old->slots[n].key) *block_slot(code->blocks, old->slots[n].key) = old->slots[n];
  free(old);
}

static struct {
  Op ops[MOST_OPS + MOST_OPS_OF_ONE];
  u32 count, work, last_code;
  Op *uses;  // of the instructions since the last load or wait
  const Op *constants[(VECTOR_REGISTERS - CONSTANTS) / MOST_LANES];  // what filled each
} draft;

static void start_draft(void) {
  draft.count = draft.work = 0, draft.last_code = OP_LANEWISE, draft.uses = NULL;
  memset(draft.constants, 0, sizeof draft.constants);
}

// Whether an earlier operation of the block has put this constant in its register.
static bool is_in_place(const Op *constant) {
  const Op **latest = draft.constants + (constant->d - CONSTANTS) / MOST_LANES;
  if (*latest && (*latest)->k == constant->k) return true;
  return *latest = constant, false;
}

static void add_to_draft(const Entry *entry, u32 at, u32 size) {
  for (const Op *given = ops_of(entry); given < ops_of(entry) + entry->op_count; given++) {
    u32 code = draft.last_code = given->code;
    if (code == OP_CONSTANT && is_in_place(given)) continue;
    if (code != OP_USES || !draft.uses) {
      Op *op = draft.ops + draft.count++;
      *op = *given;
      op->at = at, op->size = size;
    }
    if (code == OP_USES && !draft.uses) {
      draft.uses = draft.ops + draft.count - 1, draft.uses->k = 0;
      memset(draft.uses + 1, 0, sizeof(RegisterSet));
      draft.count += sizeof(RegisterSet) / sizeof(Op);
    }
    if (code == OP_USES) {
      u32 words = add_uses((RegisterSet *)(draft.uses + 1), given);
      if (words > draft.uses->k) draft.uses->k = words;
    }
    if (code == OP_ISSUE || code == OP_ISSUE_COPY || code == OP_WAIT) draft.uses = NULL;
  }
  draft.work += entry->work;
}

static bool draft_has_ended(void) {
  return draft.last_code < OP_LANEWISE && ENDS_BLOCK >> draft.last_code & 1;
}

static Block *keep_draft(Run *run, u64 key) {
  Code *code = run->launch->code;
  make_room_for_block(run, code);
  Block *block = zeroed(run, sizeof *block + draft.count * sizeof(Op));
  block->work = draft.work;
  memcpy(block->ops, draft.ops, draft.count * sizeof(Op));
  *block_slot(code->blocks, key) = (BlockSlot){key, block};
  code->blocks->count++;
  return block;
}

__attribute__((noinline)) static Block *new_block(Wave *w, const Op *from, u64 offset, u64 key) {
  Run *run = w->group->run;
  const Code *code = run->launch->code;
  start_draft();
  while (!draft_has_ended()) {
    if (offset >= code->size || offset % 4)
      fault(w, from, FAULT, __builtin_ctzg(active_lanes(w), 0),
            "jumps outside its code object");
    if (draft.count >= MOST_OPS) {
      draft.ops[draft.count++] = (Op){OP_JUMP, .at = offset};
      break;
    }
    const Entry *entry = translation_of(run, variant_of(w), offset);
    add_to_draft(entry, offset, entry->size);
    offset += entry->size;
  }
  return keep_draft(run, key);
}

INLINE u64 key_of(u64 offset, u32 variant) { return (u64)variant << 48 ^ offset; }

const Block *block_at(Wave *w, const Op *from, u64 offset) {
  u64 key = key_of(offset, variant_of(w));
  return block_slot(w->group->run->launch->code->blocks, key)->block
             ?: new_block(w, from, offset, key);
}

static const Entry *start_up_entry(Run *run) {
  // The sizes and the entry point come first. They would only keep kernels from sharing it.
  enum { SETTINGS = 44 };
  char settings[DESCRIPTOR_BYTES] = {0};
  memcpy(settings + SETTINGS, run->launch->descriptor + SETTINGS, DESCRIPTOR_BYTES - SETTINGS);
  return translation_of_descriptor(run, settings);
}

// Its operations have the place of the kernel's first instruction, and a size of 0.
const Block *start_up_block(Run *run) {
  enum { ENTRY_POINT = 16 };
  const Launch *launch = run->launch;
  u64 offset = launch->descriptor - launch->code->base, key = key_of(offset, 0);
  make_room_for_block(run, launch->code);
  Block *known = block_slot(launch->code->blocks, key)->block;
  if (known) return known;
  start_draft();
  add_to_draft(start_up_entry(run), offset + *(const i64 *)(launch->descriptor + ENTRY_POINT), 0);
  return keep_draft(run, key);
}

const char *text_of(Run *run, const Op *op) {
  const Entry *entry = op->size ? translation_of(run, run->lanes, op->at) : start_up_entry(run);
  return (const char *)(ops_of(entry) + entry->op_count);
}

__attribute__((visibility("default"))) void gfxmatrix_forget(Code *code) {
  for (size_t n = 0; code->blocks && n < code->blocks->capacity; n++)
    free(code->blocks->slots[n].block);
  free(code->blocks);
  code->blocks = NULL;
}
