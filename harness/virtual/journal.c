/* Appends events to the journal, each as one line of JSON. journal.py reads them. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime.h"

static void put_text(FILE *line, const char *key, const char *text) {
  if (!text || !*text) return;
  fprintf(line, "\"%s\":\"", key);
  for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
    if (*c < ' ' || *c == '"' || *c == '\\') fprintf(line, "\\u%04x", *c);
    else fputc(*c, line);
  }
  fputs("\",", line);
}

/* Going on without the journal could hide a fault. */
static void give_up(void) {
  perror("gfxmatrix: cannot write the journal");
  abort();
}

/* A test may clear the environment, and its faults must still be heard. */
static const char *journal_path(void) {
  static const char *latest;
  const char *path = getenv("GFXMATRIX_JOURNAL");
  if (path && !(latest && !strcmp(path, latest))) latest = strdup(path); /* a thread may hold the old */
  return latest;
}

__attribute__((constructor)) static void remember_path(void) { journal_path(); }

void journal(Event event) {
  const char *path = journal_path();
  if (!path) return;
  char *text;
  size_t size;
  FILE *line = open_memstream(&text, &size);
  if (!line) give_up();
  fputc('{', line);
  put_text(line, "kind", event.kind);
  put_text(line, "name", event.name);
  put_text(line, "detail", event.detail);
  put_text(line, "reason", event.reason);
  fprintf(line, "\"required\":%lu,\"limit\":%lu}\n", event.required, event.limit);
  int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
  /* One write, so that the lines of several processes never mix. */
  if (fclose(line) || write(file, text, size) != (ssize_t)size) give_up();
  close(file);
  free(text);
}
