// Keeps what a launch overwrites, so that one which we cannot finish leaves no trace. Libraries
// keep counters in their workspaces, and a half-finished launch would spoil every later one.
// Trials start from it too.
#include "machine.h"

enum { PAGE_BYTES = 4096, MOST_SPARE_PAGES = 8192 };

typedef struct SavedPage {
  struct SavedPage *next;
  Allocation place;
  // These are NULL where that run did not write here.
  char *result;   // of the run that trials are compared with
  char *outcome;  // of the usual run, if that can be another
  char bytes[PAGE_BYTES];
} SavedPage;

// They are kept from one launch to the next, since fresh memory costs page faults.
static SavedPage *spare_pages;
static u32 spare_page_count;

static SavedPage *new_page(Run *run) {
  SavedPage *page = spare_pages;
  if (page) spare_pages = page->next, spare_page_count--;
  return page ?: allocated(run, malloc(sizeof *page));
}

void save_pages(Run *run, const Touched *touched, u64 first, u64 end) {
  Allocation whole = touched->allocation;
  if (!run->is_saved) run->is_saved = zeroed(run, run->launch->allocation_count * sizeof(u8 *));
  u8 **is_saved = run->is_saved + touched->index;
  if (!*is_saved) *is_saved = zeroed(run, whole.size / PAGE_BYTES + 1);
  u64 last_page = (end - 1 - (u64)whole.base) / PAGE_BYTES;
  for (u64 page = (first - (u64)whole.base) / PAGE_BYTES; page <= last_page; page++) {
    if ((*is_saved)[page]) continue;
    u64 start = page * PAGE_BYTES, left = whole.size - start;
    Allocation place = {whole.base + start, left < PAGE_BYTES ? left : PAGE_BYTES};
    SavedPage *saved = new_page(run);
    saved->next = run->saved, saved->place = place, saved->result = saved->outcome = NULL;
    memcpy(saved->bytes, place.base, place.size);
    run->saved = saved, (*is_saved)[page] = true;
  }
}

#define EACH_PAGE(page) for (SavedPage *page = run->saved; page; page = page->next)

void restore_memory(Run *run) {
  EACH_PAGE(page) memcpy(page->place.base, page->bytes, page->place.size);
}

static void copy_page(Run *run, const SavedPage *page, char **to) {
  if (!*to) *to = allocated(run, malloc(page->place.size));
  memcpy(*to, page->place.base, page->place.size);
}

void keep_results(Run *run) {
  EACH_PAGE(page) copy_page(run, page, &page->result);
  run->printed = run->launch->host->digest();
}

void keep_outcome(Run *run) {
  EACH_PAGE(page) copy_page(run, page, &page->outcome);
  run->has_outcome = true;
}

bool differs_from_results(const Run *run) {
  EACH_PAGE(page)
    if (memcmp(page->place.base, page->result ?: page->bytes, page->place.size)) return true;
  return run->printed != run->launch->host->digest();
}

void restore_outcome(Run *run) {
  EACH_PAGE(page) {
    const char *left = run->has_outcome ? page->outcome : page->result;
    memcpy(page->place.base, left ?: page->bytes, page->place.size);
  }
}

void free_saved_pages(Run *run) {
  for (SavedPage *page; (page = run->saved);) {
    run->saved = page->next;
    free(page->result), free(page->outcome);
    if (spare_page_count == MOST_SPARE_PAGES) free(page);
    else page->next = spare_pages, spare_pages = page, spare_page_count++;
  }
  for (size_t n = 0; run->is_saved && n < run->launch->allocation_count; n++)
    free(run->is_saved[n]);
  free(run->is_saved);
}
