// Finds an instruction's translation by its bytes: in memory, in the cache's file, or else from
// the translator, which is a process that translator.py describes.
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "machine.h"

enum { REQUEST_BLOCK, REQUEST_START_UP, REQUEST_SOURCE_LINE };
enum { WINDOW_BYTES = 4096, MOST_FILE_BYTES = 64 << 20 };

// One for each variant. It is a hash table that is never more than half full.
typedef struct {
  const Entry **slots;
  size_t count, capacity;
  u32 variant;
} Dictionary;

// The file is a row of these. Each holds the entries of one reply of the translator.
typedef struct {
  u32 size, checksum;
} Batch;

static u32 hash(const char *bytes, size_t size) {
  u64 sum = size;
  for (size_t n = 0; n < size; n += 4) {
    u32 word;
    memcpy(&word, bytes + n, sizeof word);
    sum = (sum ^ sum >> 32 ^ word) * 0x9e3779b97f4a7c15;
  }
  return sum >> 32;
}

static const Entry **entry_slot(const Dictionary *known, const char *code, size_t size) {
  size_t last = known->capacity - 1, n = hash(code, size) & last;
  for (const Entry *entry; (entry = known->slots[n]); n = (n + 1) & last)
    if (entry->size == size && !memcmp(entry + 1, code, size)) break;
  return known->slots + n;
}

static void make_room(Run *run, Dictionary *known, size_t count) {
  if (2 * count < known->capacity) return;
  size_t capacity = 1024;
  while (capacity <= 2 * count) capacity *= 2;
  Dictionary old = *known;
  *known = (Dictionary){zeroed(run, capacity * sizeof *old.slots), old.count, capacity,
                        old.variant};
  for (const Entry **slot = old.slots; slot < old.slots + old.capacity; slot++)
    if (*slot) *entry_slot(known, (const char *)(*slot + 1), (*slot)->size) = *slot;
  free(old.slots);
}

static void add_batch(Run *run, Dictionary *known, const Batch *batch) {
  for (const char *at = (const char *)(batch + 1), *end = at + batch->size; at < end;) {
    const Entry *entry = (const Entry *)at;
    make_room(run, known, known->count + 1);
    const Entry **slot = entry_slot(known, (const char *)(entry + 1), entry->size);
    known->count += !*slot;
    *slot = entry;
    at = (const char *)(ops_of(entry) + entry->op_count) + entry->text_size;
  }
}

// Returns the cache's file, locked, or -1. Without it a launch only takes longer.
static int open_file(u32 variant) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%u", getenv("GFXMATRIX_TRANSLATIONS") ?: "/dev/null", variant);
  int file = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
  if (file >= 0) flock(file, LOCK_EX);
  return file;
}

// The file is cut off at any damage, and emptied when it has grown too large to read quickly.
static void read_file(Run *run, Dictionary *known) {
  int file = open_file(known->variant);
  if (file < 0) return;
  off_t size = lseek(file, 0, SEEK_END), sound = 0;
  char *bytes = size <= MOST_FILE_BYTES ? malloc(size) : NULL;
  if (bytes && pread(file, bytes, size, 0) == size)
    while (size - sound >= (off_t)sizeof(Batch)) {
      const Batch *batch = (const Batch *)(bytes + sound);
      off_t end = sound + sizeof *batch + batch->size;
      if (!batch->size || batch->size % 4 || end > size) break;
      if (hash((const char *)(batch + 1), batch->size) != batch->checksum) break;
      add_batch(run, known, batch);
      sound = end;
    }
  if (sound < size) ftruncate(file, sound);
  close(file);
}

static void append_to_file(u32 variant, Batch *batch) {
  int file = open_file(variant);
  if (file < 0) return;
  batch->checksum = hash((const char *)(batch + 1), batch->size);
  write(file, batch, sizeof *batch + batch->size);
  close(file);
}

static struct {
  int socket;
  pid_t owner;  // a forked process starts one of its own
} translator;

// The shell starts it in the background and ends, so it is no child for the program to wait for.
static void start_translator(Run *run) {
  char *command = getenv("GFXMATRIX_TRANSLATOR"), *no_variables[] = {NULL};
  char *words[] = {"sh", "-c", "exec 3<&0; eval \"$0\" <&3 3<&- &", command, NULL};
  int ends[2];
  if (!command || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
    give_up(run, NOT_MODELLED, "the translator could not be started");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int stream = 0; stream < 3; stream++)
    posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
  pid_t shell;
  if (!posix_spawn(&shell, "/bin/sh", &actions, NULL, words, no_variables))
    while (waitpid(shell, NULL, 0) < 0 && errno == EINTR) {}
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  translator.socket = ends[0], translator.owner = getpid();
}

// Returns how many bytes came before the translator ended, if it did.
static size_t receive(void *to, size_t size) {
  size_t done = 0;
  for (ssize_t more; done < size; done += more > 0 ? more : 0)
    if (!(more = recv(translator.socket, (char *)to + done, size - done, 0)) ||
        (more < 0 && errno != EINTR))
      break;
  return done;
}

// `start` is what came in place of a reply. It is the beginning of the reason.
__attribute__((noreturn)) static void report_failure(Run *run, const void *start, size_t size) {
  char said[4096] = {0};
  memcpy(said, start, size);
  shutdown(translator.socket, SHUT_WR);
  size += receive(said + size, sizeof said - size - 1);
  close(translator.socket);
  translator.owner = 0;
  while (size && said[size - 1] == '\n') said[--size] = 0;
  const char *last_line = strrchr(said, '\n') ? strrchr(said, '\n') + 1 : said;
  give_up(run, NOT_MODELLED, "this kernel, because the translator ended: %s", last_line);
}

static void send_all(const void *bytes, size_t size) {
  for (ssize_t sent; size; bytes += sent > 0 ? sent : 0, size -= sent > 0 ? sent : 0)
    if ((sent = send(translator.socket, bytes, size, MSG_NOSIGNAL)) < 0 && errno != EINTR) return;
}

// `number` is the variant, or for a source line the offset of its instruction.
static Batch *ask(Run *run, u32 kind, u32 number, const char *bytes, u32 size) {
  if (translator.owner != getpid()) start_translator(run);
  send_all((u32[]){kind, number, size}, 3 * sizeof(u32));
  send_all(bytes, size);
  struct { char mark[4]; u32 size; } reply;
  size_t received = receive(&reply, sizeof reply);
  if (received < sizeof reply || memcmp(reply.mark, "\0gfx", 4))
    report_failure(run, &reply, received);
  Batch *batch = zeroed(run, sizeof *batch + reply.size);
  if (receive(batch + 1, batch->size = reply.size) < reply.size) report_failure(run, "", 0);
  return batch;
}

static void translate(Run *run, Dictionary *known, u32 kind, const char *code, u32 size) {
  Batch *batch = ask(run, kind, known->variant, code, size);
  add_batch(run, known, batch);
  append_to_file(known->variant, batch);
  run->launch->on_progress();
}

bool source_line(Run *run, u32 offset, char *line, size_t size) {
  Allocation file = run->launch->code->file;
  if (!file.base || file.size > UINT32_MAX) return false;
  Batch *reply = ask(run, REQUEST_SOURCE_LINE, offset, file.base, file.size);
  snprintf(line, size, "%.*s", reply->size, (const char *)(reply + 1));
  free(reply);
  return *line;
}

static Dictionary *dictionary(Run *run, u32 variant) {
  static Dictionary all[256][2];
  Dictionary *known = &all[variant >> 8][variant % 256 / 64];
  known->variant = variant;
  if (!known->capacity) make_room(run, known, 0), read_file(run, known);
  return known;
}

// No instruction begins with another, so its size need not be known to find it.
static const Entry *find_instruction(const Dictionary *known, const char *code, size_t available) {
  const Entry *entry = NULL;
  for (size_t size = 4; !entry && size < DESCRIPTOR_BYTES && size <= available; size += 4)
    entry = *entry_slot(known, code, size);
  return entry;
}

const Entry *translation_of(Run *run, u32 variant, u64 offset) {
  const char *code = run->launch->code->base + offset;
  size_t available = run->launch->code->size - offset;
  Dictionary *known = dictionary(run, variant);
  const Entry *entry = find_instruction(known, code, available);
  if (entry) return entry;
  translate(run, known, REQUEST_BLOCK, code, available < WINDOW_BYTES ? available : WINDOW_BYTES);
  return find_instruction(known, code, available);
}

const Entry *translation_of_descriptor(Run *run, const char *descriptor) {
  Dictionary *known = dictionary(run, run->lanes);
  if (!*entry_slot(known, descriptor, DESCRIPTOR_BYTES))
    translate(run, known, REQUEST_START_UP, descriptor, DESCRIPTOR_BYTES);
  return *entry_slot(known, descriptor, DESCRIPTOR_BYTES);
}
