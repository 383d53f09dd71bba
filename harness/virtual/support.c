/* The lock, and lists of pointers. */
#include <pthread.h>

#include "runtime.h"

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }
void unlock_at_exit(int *unused) { unlock(); }

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

void *duplicate(const void *bytes, size_t size) { return memcpy(malloc(size), bytes, size); }

void append(List *list, void *item) {
  bool is_full = !(list->count & (list->count - 1)); /* its room is a power of two */
  if (is_full) list->items = realloc(list->items, (2 * list->count ?: 1) * sizeof item);
  list->items[list->count++] = item;
}

static size_t index_of(List list, const void *item) {
  size_t i = 0;
  while (i < list.count && list.items[i] != item) i++;
  return i;
}

bool contains(List list, const void *item) { return index_of(list, item) < list.count; }

bool discard(List *list, const void *item) {
  size_t i = index_of(*list, item);
  if (i == list->count) return false;
  memmove(list->items + i, list->items + i + 1, (--list->count - i) * sizeof item);
  return true;
}

void clear(List *list) {
  free(list->items);
  *list = (List){0};
}

void assign(List *list, List from) {
  List copy = {0};
  for (size_t i = 0; i < from.count; i++) append(&copy, from.items[i]);
  clear(list);
  *list = copy;
}
