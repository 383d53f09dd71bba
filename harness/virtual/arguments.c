/* Lays out what a kernel reads of its launch: its arguments, the hidden ones that its metadata asks
   for, the dispatch packet and the queue. */
#include "runtime.h"

/* Compilers load several arguments at once, and so read past the last. */
enum { SLACK_BYTES = 256 };

/* hsa_kernel_dispatch_packet_t */
typedef struct {
  uint16_t header, dimensions, block[3], reserved;
  uint32_t threads[3], private_bytes, lds_bytes;
  const void *descriptor, *arguments;
  uint64_t rest[2];
} DispatchPacket;

/* amd_queue_t. Code for gfx8 reads the apertures from it. */
typedef struct {
  uint64_t unused[8];
  uint32_t lds_aperture, private_aperture;
  uint64_t rest[23];
} Queue;

typedef struct {
  DispatchPacket packet;
  Queue queue;
  _Alignas(64) char arguments[];
} Block;

/* For a name such as hidden_group_size_y, the dimension. For any other, -1. */
static int dimension_of(Text kind, const char *prefix) {
  size_t size = strlen(prefix);
  return kind.size == size + 1 && !memcmp(kind.start, prefix, size) ? kind.start[size] - 'x' : -1;
}

static uint64_t hidden_value(Text kind, const Launch *launch) {
  int d;
  if ((d = dimension_of(kind, "hidden_block_count_")) >= 0)
    return launch->threads[d] / launch->block[d];
  if ((d = dimension_of(kind, "hidden_remainder_")) >= 0)
    return launch->threads[d] % launch->block[d];
  if ((d = dimension_of(kind, "hidden_group_size_")) >= 0) return launch->block[d];
  if (says(kind, "hidden_grid_dims")) return 3;
  if (says(kind, "hidden_dynamic_lds_size")) return launch->dynamic_lds;
  if (says(kind, "hidden_shared_base")) return LDS_APERTURE;
  if (says(kind, "hidden_private_base")) return PRIVATE_APERTURE;
  if (says(kind, "hidden_queue_ptr")) return (uint64_t)launch->queue;
  if (says(kind, "hidden_hostcall_buffer")) return (uint64_t)host_call_mailbox();
  if (says(kind, "hidden_multigrid_sync_arg")) return (uint64_t)launch->grid_barrier;
  if (says(kind, "hidden_printf_buffer") || says(kind, "hidden_heap_v1"))
    return (uint64_t)UNMODELLED_APERTURE << 32;
  return 0;
}

/* `extra` is a list of keys and values, which gives all the arguments in one buffer. */
Text packed_arguments(void **extra) {
  enum { POINTER = 1, SIZE, END };
  Text found = {0};
  for (; extra && *extra && *extra != (void *)END; extra += 2)
    if (*extra == (void *)POINTER) found.start = extra[1];
    else if (*extra == (void *)SIZE) found.size = *(size_t *)extra[1];
  return found;
}

int write_arguments(Launch *launch, const KernelFacts *kernel, void **pointers, void **extra) {
  Text packed = packed_arguments(extra);
  size_t size = sizeof(Block) + kernel->argument_bytes + SLACK_BYTES;
  Block *block = aligned_alloc(_Alignof(Block), size = size / 64 * 64);
  if (!block) return lacks_host_memory();
  memset(block, 0, size);
  add_allocation(block, size);
  launch->dispatch_packet = &block->packet, launch->queue = &block->queue;
  launch->arguments = block->arguments;

  block->queue = (Queue){.lds_aperture = LDS_APERTURE, .private_aperture = PRIVATE_APERTURE};
  block->packet = (DispatchPacket){.dimensions = 3,
                                   .private_bytes = kernel->scratch_bytes,
                                   .lds_bytes = kernel->lds_bytes + launch->dynamic_lds,
                                   .descriptor = launch->descriptor,
                                   .arguments = block->arguments};
  for (int d = 0; d < 3; d++)
    block->packet.block[d] = launch->block[d], block->packet.threads[d] = launch->threads[d];

  /* As in HIP, the metadata says which bytes of a packed buffer reach the kernel. */
  ArgumentReader reader = read_arguments(kernel);
  for (Argument one; next_argument(&reader, &one);) {
    if (one.offset + one.size > kernel->argument_bytes + SLACK_BYTES - 64) continue;
    char *to = block->arguments + one.offset;
    if (is_hidden(one))
      memcpy(to, &(uint64_t){hidden_value(one.kind, launch)}, one.size < 8 ? one.size : 8);
    else if (packed.start) memcpy(to, packed.start + one.offset, one.size);
    else if (pointers) memcpy(to, *pointers++, one.size);
    else return free_arguments(launch), fail(hipErrorInvalidValue);
  }
  return hipSuccess;
}

void free_arguments(Launch *launch) {
  remove_allocation((void *)launch->dispatch_packet);
  free((void *)launch->dispatch_packet);
}
