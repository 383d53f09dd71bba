// A kernel's printf. The device library sends a message of 64-bit words, up to seven at a time:
// the stream, the format, and then the arguments, with strings in place and padded to a word.

static const char *take_string(const u64 **next, const u64 *end) {
  const char *text = (const char *)*next;
  *next += strnlen(text, (end - *next) * 8) / 8 + 1;
  return *next <= end ? text : "";
}

static void print_message(const u64 *next, const u64 *end) {
  FILE *stream = *next++ & 1 ? stderr : stdout;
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
    else if (strchr("aAeEfFgG", kind)) fprintf(stream, spec, from_double(*next++));
    else if (kind == 'p') fprintf(stream, spec, (void *)*next++);
    else if (is_long) fprintf(stream, spec, (long long)*next++);
    else if (strchr("cdiouxX", kind)) fprintf(stream, spec, (int)*next++);
    else next++;
  }
  fflush(stream);
}

// The device library's mailbox for calls to the host. A wave takes a packet from the free stack,
// fills a slot for each lane, pushes it on the ready stack and sleeps until `control` is clear.
enum { PACKETS = 64 };
typedef struct { u64 next, lanes; u32 service, control; } Packet;
typedef struct { u64 *words; size_t count; } Message;
typedef struct Hostcalls {
  Packet *packets_at;
  void *slots_at, *doorbell_at;
  u64 free_stack, ready_stack, index_mask;
  u64 doorbell[8];
  Packet packets[PACKETS];
  u64 slots[PACKETS][64][8];
} Hostcalls;

static void open_hostcalls(Hostcalls *h) {
  h->packets_at = h->packets, h->slots_at = h->slots, h->doorbell_at = h->doorbell;
  h->free_stack = 1, h->index_mask = PACKETS - 1;
  for (u32 n = 1; n < PACKETS; n++) h->packets[n].next = n % (PACKETS - 1) + 1;
}

// A slot is a descriptor and up to seven words. The descriptor that we hand back carries, as its
// identifier, the address of the message so far.
static void receive(u64 *slot) {
  enum { BEGIN = 1, END = 2 };
  Message *message = slot[0] & BEGIN ? calloc(1, sizeof *message) : (Message *)(slot[0] >> 8);
  message->words = realloc(message->words, (message->count + 7) * sizeof(u64));
  for (u32 n = 0; n < (slot[0] >> 5 & 7); n++) message->words[message->count++] = slot[1 + n];
  slot[0] = (u64)message << 8 | (slot[0] & 0xfe);
  if (!(slot[0] & END)) return;
  if (message->count > 1) print_message(message->words, message->words + message->count);
  free(message->words), free(message);
}

// site
OPERATION(sleep) {
  enum { PRINTF = 2 };
  Hostcalls *h = w->machine->hostcalls;
  if (!h->ready_stack) return w->resume = op + 1, NULL;
  for (; h->ready_stack; h->ready_stack = h->packets[h->ready_stack % PACKETS].next) {
    Packet *packet = h->packets + h->ready_stack % PACKETS;
    if (packet->service != PRINTF)
      stop(w, GFX_NOT_MODELLED, 0, op[0], "memory allocation by a kernel");
    LANES_IN(l, packet->lanes) receive(h->slots[packet - h->packets][l]);
    packet->control = 0;
  }
  return op + 1;
}
