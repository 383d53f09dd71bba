/* Device memory is host memory, with a table of where each allocation starts and ends. */
#include <sys/mman.h>

#include "runtime.h"

/* Unused space after each allocation, so that an overrun does not land in the next one. */
#define GAP_BYTES (64 << 10)
/* More than this would take too many of the mappings that Linux allows a process: see pages.c. */
#define MOST_BYTES (128ull << 30)

/* Both are sorted by base. The emulator reads the first. */
static Allocation *table;
static Memory **details;
static size_t count, capacity, used;

const Allocation *allocations(size_t *size) {
  *size = count;
  return table;
}

static size_t first_after(const void *address) {
  size_t low = 0, high = count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (table[middle].base <= (char *)address) low = middle + 1;
    else high = middle;
  }
  return low;
}

Memory memory_at(const void *address) {
  LOCKED;
  size_t i = first_after(address);
  return i-- && (char *)address < table[i].base + details[i]->size ? *details[i] : (Memory){0};
}

bool is_allocated(const void *address) { return memory_at(address).base; }

bool overlaps_an_allocation(const char *start, size_t size) {
  LOCKED;
  size_t i = first_after(start + size - 1);
  return i-- && start < table[i].base + table[i].size;
}

/* We cannot tell how far ordinary host memory reaches, so any size fits there. */
bool fits(const void *start, size_t size) {
  Memory within = memory_at(start);
  return start && (!within.base || size <= (size_t)(within.base + within.size - (char *)start));
}

size_t used_bytes(void) { return used; }
void count_used(int64_t bytes) { used += bytes; }

static void account_for(Memory memory, int sign) {
  bool takes_room = memory.owner == OF_THE_RUNTIME || memory.owner == OF_A_GRAPH;
  if (memory.place == ON_DEVICE && takes_room) count_used(sign * memory.size);
  if (memory.pool) count_in_pool(memory.pool, sign * memory.size);
}

int add_memory(Memory memory) {
  LOCKED;
  static unsigned added;
  if (count == capacity) {
    capacity = 2 * capacity + 64;
    table = realloc(table, capacity * sizeof *table);
    details = realloc(details, capacity * sizeof *details);
  }
  size_t i = first_after(memory.base);
  memmove(table + i + 1, table + i, (count - i) * sizeof *table);
  memmove(details + i + 1, details + i, (count - i) * sizeof *details);
  memory.id = ++added;
  table[i] = (Allocation){memory.base, memory.owner == PROMISED ? 0 : memory.size};
  details[i] = duplicate(&memory, sizeof memory);
  count++;
  account_for(memory, 1);
  return hipSuccess;
}

int add_allocation(void *base, size_t size) {
  return add_memory((Memory){base, size, ON_DEVICE, BORROWED});
}

int remove_allocation(void *base) {
  LOCKED;
  size_t i = first_after(base);
  REQUIRE(i-- && table[i].base == base, hipErrorInvalidValue);
  Memory memory = *details[i];
  free(details[i]);
  if (memory.owner == OF_THE_RUNTIME) munmap(base, memory.size + GAP_BYTES);
  if (memory.owner == OF_A_GRAPH) replace_pages(base, memory.size + GAP_BYTES);
  account_for(memory, -1);
  count--;
  memmove(table + i, table + i + 1, (count - i) * sizeof *table);
  memmove(details + i, details + i + 1, (count - i) * sizeof *details);
  return hipSuccess;
}

void remove_allocations_within(const char *base, size_t size) {
  LOCKED;
  for (size_t i; (i = first_after(base + size - 1)) && table[i - 1].base >= base;)
    remove_allocation(table[i - 1].base);
}

void free_all_memory(void) {
  LOCKED;
  for (size_t i = count; i--;)
    if (details[i]->owner != BORROWED && details[i]->place == ON_DEVICE)
      remove_allocation(table[i].base);
}

int lacks_host_memory(void) {
  journal((Event){"gap", "an allocation larger than the host allows", .reason = "host_memory"});
  return fail(hipErrorNotSupported);
}

int check_room(size_t size) {
  REQUIRE(size <= device()->memory_bytes - used, hipErrorOutOfMemory);
  return used + size > MOST_BYTES ? lacks_host_memory() : hipSuccess;
}

int allocate(void **result, Memory wanted) {
  LOCKED;
  REQUIRE(result, hipErrorInvalidValue);
  *result = NULL;
  if (!wanted.size) return succeed();
  if (wanted.place == ON_DEVICE) TRY(check_room(wanted.size));
  else REQUIRE(wanted.size <= 8 * MOST_BYTES, hipErrorOutOfMemory); /* more than hosts have */
  if (wanted.size > MOST_BYTES || !(wanted.base = map_memory(wanted.size + GAP_BYTES)))
    return lacks_host_memory();
  if (wanted.owner != PROMISED) poison(wanted.base, wanted.size);
  *result = wanted.base;
  return add_memory(wanted) ?: succeed();
}

/* A graph's allocation is at the same address in every launch, and holds nothing of the last. */
int allocate_promised(Memory memory) {
  LOCKED;
  TRY(check_room(memory.size));
  if (is_allocated(memory.base)) remove_allocation(memory.base);
  poison(memory.base, memory.size);
  memory.owner = OF_A_GRAPH;
  return add_memory(memory);
}
