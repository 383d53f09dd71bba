/* A kernel's printf. The device library sends a message of 64-bit words, up to seven at a time:
   the stream, the format, and then the arguments, with strings in place and padded to a word. */
#include "runtime.h"

static const char *take_string(const uint64_t **next, const uint64_t *end) {
  const char *text = (const char *)*next;
  *next += strnlen(text, (end - *next) * 8) / 8 + 1;
  return *next <= end ? text : "";
}

static void format_message(FILE *stream, const uint64_t *next, const uint64_t *end) {
  const char *format = take_string(&next, end);
  while (*format) {
    if (*format != '%' || *++format == '%') {
      fputc(*format++, stream);
      continue;
    }
    char spec[64] = "%", *out = spec + 1;
    int is_long = 0;
    for (; *format && strchr("-+ #0123456789.*hlLjzt", *format) && out < spec + 40; format++) {
      is_long |= strchr("ljzt", *format) != NULL;
      if (*format == '*') out += sprintf(out, "%d", next < end ? (int)*next++ : 0);
      else if (!strchr("lLjzt", *format)) *out++ = *format;
    }
    char kind = *format;
    if (!kind || next >= end) break;
    format++;
    is_long = is_long && strchr("diouxX", kind);
    sprintf(out, "%s%c", is_long ? "ll" : "", kind);
    if (kind == 's') fprintf(stream, spec, take_string(&next, end));
    else if (strchr("aAeEfFgG", kind)) fprintf(stream, spec, *(const double *)next++);
    else if (kind == 'p') fprintf(stream, spec, (void *)*next++);
    else if (is_long) fprintf(stream, spec, (long long)*next++);
    else if (strchr("cdiouxX", kind)) fprintf(stream, spec, (int)*next++);
    else next++;
  }
}

static bool is_quiet;
static uint64_t sum_of_hashes;
/* A failed assert prints its text before it traps. This is the first such text of the launch. */
static char printed[400];

static void print_message(const uint64_t *words, size_t count) {
  char *text;
  size_t size;
  FILE *message = open_memstream(&text, &size);
  FILE *to = *words & 1 ? stderr : stdout;
  if (!message) return;
  format_message(message, words + 1, words + count);
  fclose(message);
  uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
  for (size_t n = 0; n < size; n++) hash = (hash ^ (unsigned char)text[n]) * 0x100000001b3;
  sum_of_hashes += hash;
  if (!is_quiet) fwrite(text, 1, size, to), fflush(to);
  if (!is_quiet && !*printed && (to == stderr || strcasestr(text, "assert")))
    snprintf(printed, sizeof printed, "%s", text);
  free(text);
}

static uint64_t digest_of_printing(void) { return sum_of_hashes; }

const char *failed_assertion(void) { return printed; }

/* The device library's mailbox for calls to the host. A wave takes a packet from the free stack,
   fills a slot for each lane, pushes it on the ready stack and sleeps until `control` is clear. */
enum { PACKETS = 64 };
typedef struct { uint64_t next, lanes; uint32_t service, control; } Packet;
typedef struct { uint64_t *words; size_t count; } Message;
typedef struct {
  Packet *packets_at;
  void *slots_at, *doorbell_at;
  uint64_t free_stack, ready_stack, index_mask;
  uint64_t doorbell[8];
  Packet packets[PACKETS];
  uint64_t slots[PACKETS][64][8];
} HostCalls;

static HostCalls *mailbox;

static void restart(bool is_repeat) {
  HostCalls *h = mailbox;
  is_quiet = is_repeat, sum_of_hashes = 0;
  if (!is_repeat) *printed = 0;
  if (!h) return;
  memset(h, 0, offsetof(HostCalls, slots));
  h->packets_at = h->packets, h->slots_at = h->slots, h->doorbell_at = h->doorbell;
  h->free_stack = 1, h->index_mask = PACKETS - 1;
  for (uint32_t n = 1; n < PACKETS; n++) h->packets[n].next = n % (PACKETS - 1) + 1;
}

/* A slot is a descriptor and up to seven words. The descriptor that we hand back carries, as its
   identifier, the address of the message so far. */
static void receive(uint64_t *slot) {
  enum { BEGIN = 1, END = 2 };
  Message *message = slot[0] & BEGIN ? calloc(1, sizeof *message) : (Message *)(slot[0] >> 8);
  message->words = realloc(message->words, (message->count + 7) * sizeof(uint64_t));
  for (uint32_t n = 0; n < (slot[0] >> 5 & 7); n++) message->words[message->count++] = slot[1 + n];
  slot[0] = (uint64_t)message << 8 | (slot[0] & 0xfe);
  if (!(slot[0] & END)) return;
  if (message->count > 1) print_message(message->words, message->count);
  free(message->words), free(message);
}

static const char *serve(void) {
  enum { PRINTF = 2 };
  HostCalls *h = mailbox;
  while (h && h->ready_stack) {
    Packet *packet = h->packets + h->ready_stack % PACKETS;
    h->ready_stack = packet->next;
    if (packet->service != PRINTF) return "memory allocation by a kernel";
    for (int lane = 0; lane < 64; lane++)
      if (packet->lanes >> lane & 1) receive(h->slots[packet - h->packets][lane]);
    packet->control = 0;
  }
  return NULL;
}

static Host host = {NULL, restart, serve, digest_of_printing};
const Host *host_calls(void) { return &host; }

void *host_call_mailbox(void) {
  if (!mailbox && (mailbox = calloc(1, sizeof *mailbox))) add_allocation(mailbox, sizeof *mailbox);
  host.mailbox = (const char *)mailbox;
  return mailbox;
}
