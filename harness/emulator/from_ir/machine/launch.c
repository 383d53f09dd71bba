// The entry points of an emulation. The program is appended to this library's own file.
#define _GNU_SOURCE
#include <dlfcn.h>

#include "machine.h"
// These use one another in this order.
#include "arithmetic.h"
#include "lanes.h"
#include "memory.h"
#include "print.h"
#include "scheduler.h"

#define RESIDENT_BYTES (256 << 20)
#define EXPORT __attribute__((visibility("default")))

// After the kernel's own arguments come these, as code object versions 5 and 6 lay them out.
typedef struct {
  u32 grid[3];
  u16 block[3], remainder[3];
  u8 offsets[40];
  u16 dimensions;
  u64 printf_buffer;
  Hostcalls *hostcalls;
  u64 grid_sync, heap, queue, completion;
  u32 dynamic_lds;
  u8 rest[132];
} Hidden;
// hsa_kernel_dispatch_packet_t
typedef struct {
  u16 header, dimensions, block[3], reserved;
  u32 threads[3], private_bytes, lds_bytes;
  u64 kernel, arguments, rest[2];
} Dispatch;

static int load_variables(void) {
  const Variable *all = (const Variable *)(program + HEADER->variables);
  if (!(variables = calloc(HEADER->variable_count + 1, sizeof *variables))) return 0;
  for (u32 n = 0; n < HEADER->variable_count; n++) {
    variables[n] = (GfxAllocation){calloc(1, (size_t)all[n].size + 32), all[n].size};
    if (!variables[n].base) return 0;
    if (all[n].initial) memcpy(variables[n].base, program + all[n].initial, all[n].size);
  }
  const Relocation *r = (const Relocation *)(program + HEADER->relocations);
  for (u32 n = 0; n < HEADER->relocation_count; n++)
    *(Unaligned64 *)(variables[r[n].holder].base + r[n].offset) += (u64)variables[r[n].target].base;
  return 1;
}

// The file ends with the program and then its size. On any failure, `program` stays NULL.
__attribute__((constructor)) static void load_program(void) {
  Dl_info self;
  FILE *file = dladdr(&program, &self) ? fopen(self.dli_fname, "rb") : NULL;
  if (!file) return;
  u64 size;
  u32 *words = NULL;
  if (!fseek(file, -8, SEEK_END) && fread(&size, 8, 1, file) &&
      !fseek(file, -8 - size, SEEK_END) && (words = malloc(size)) && fread(words, size, 1, file))
    program = words;
  fclose(file);
  if (program && !load_variables()) program = NULL;
}

static Hidden *hidden_arguments(Machine *m) {
  return (Hidden *)(m->arguments.base + (m->kernel->argument_bytes + 7) / 8 * 8);
}

static void write_arguments(Machine *m) {
  GfxLaunch *launch = m->launch;
  const Argument *layout = (const Argument *)(program + m->kernel->arguments);
  if (launch->packed) memcpy(m->arguments.base, launch->packed, m->kernel->argument_bytes);
  for (u32 n = 0; !launch->packed && n < m->kernel->argument_count; n++)
    memcpy(m->arguments.base + layout[n].offset, launch->arguments[n], layout[n].size);
  Hidden *hidden = hidden_arguments(m);
  Dispatch *dispatch = (Dispatch *)(hidden + 1);
  for (u32 d = 0; d < 3; d++) {
    hidden->grid[d] = launch->grid[d];
    hidden->block[d] = dispatch->block[d] = launch->block[d];
    dispatch->threads[d] = launch->grid[d] * launch->block[d];
  }
  hidden->dimensions = dispatch->dimensions = 3;
  hidden->printf_buffer = hidden->grid_sync = hidden->heap = (u64)SERVICE_APERTURE << 32;
  hidden->dynamic_lds = launch->dynamic_lds;
  if (m->kernel->sleeps)
    open_hostcalls(m->hostcalls = hidden->hostcalls = (Hostcalls *)(dispatch + 1));
  dispatch->lds_bytes = m->lds_bytes;
  dispatch->arguments = (u64)m->arguments.base;
}

static u32 dynamic_lds_start(Machine *m) { return (m->kernel->lds_bytes + 15) / 16 * 16; }

static u64 preset_value(Machine *m, const Preset *p, u32 thread) {
  const u32 *block = m->launch->block;
  u64 value = 0;
  switch (p->kind) {
    case NUMBER: return (u64)p->y << 32 | p->x;
    case TABLE: return program[p->x + thread % WAVE];
    case THREAD_ID:
      for (u32 d = 0; d < p->x; d++) thread /= block[d];
      return thread % block[p->x];
    case WAVE_ID: return thread / WAVE;
    case ARGUMENT: return memcpy(&value, m->arguments.base + p->x, p->y), value;
    case ARGUMENT_ADDRESS: return (u64)m->arguments.base + p->x;
    case HIDDEN_ADDRESS: return (u64)hidden_arguments(m);
    case DISPATCH_ADDRESS: return (u64)(hidden_arguments(m) + 1);
    case VARIABLE: return (u64)variables[p->x].base + (i32)p->y;
    default: return dynamic_lds_start(m) + p->x;
  }
}

static void prepare_wave(Machine *m, u32 index) {
  Wave *w = m->waves + index;
  w->machine = m;
  w->index = index;
  w->registers = m->registers + (size_t)index * m->kernel->register_bytes;
  const Preset *p = (const Preset *)(program + m->kernel->presets);
  for (const Preset *end = p + m->kernel->preset_count; p < end; p++) {
    Register *d = (Register *)(w->registers + p->place);
    u64 value = preset_value(m, p, index * WAVE);
    if (p->kind == TABLE || p->kind == THREAD_ID)
      LANES (l) d->u[l] = preset_value(m, p, index * WAVE + l);
    else if (p->wide) LANES(l) d->U[l] = value;
    else LANES(l) d->u[l] = value;
  }
}

static void *zeroed(size_t size) {
  void *memory = aligned_alloc(64, size = size / 64 * 64 + 64);
  return memory ? memset(memory, 0, size) : NULL;
}

static int refuse(GfxLaunch *launch, const char *what) {
  snprintf(launch->message, sizeof launch->message, "%s", what);
  return GFX_NOT_MODELLED;
}

// Adds a copy of `plan`, with storage of its own, to the list that starts at plan->next.
static Machine *add_machine(Machine *plan) {
  Machine *m = malloc(sizeof *m);
  if (m) {
    *m = *plan;
    plan->next = m;
    m->local = malloc(2 * m->local_bytes + 1);
    m->waves = zeroed(m->wave_count * sizeof(Wave));
    m->registers = zeroed((size_t)m->wave_count * m->kernel->register_bytes);
  }
  if (!m || !m->local || !m->waves || !m->registers) {
    refuse(plan->launch, "a kernel that needs more memory than there is");
    longjmp(*plan->exit, GFX_HOST_MEMORY);
  }
  memset(m->local, 0xff, m->local_bytes);
  for (u32 n = 0; n < m->wave_count; n++) prepare_wave(m, n);
  return m;
}

// Workgroups run one after another. One that yields may be waiting for a later one, so that
// starts beside it, for as long as there is room.
static void run_groups(Machine *plan) {
  const u32 *grid = plan->launch->grid;
  u64 started = 0, all = (u64)grid[0] * grid[1] * grid[2];
  size_t each =
      2 * plan->local_bytes + plan->wave_count * (sizeof(Wave) + plan->kernel->register_bytes);
  size_t room = RESIDENT_BYTES / (each + sizeof(Machine)) + 1, busy = 0;
  for (Machine *m = NULL; started < all || busy; m = m->next) {
    if (started < all && room) m = add_machine(plan), room--;
    if (!m) m = plan->next;
    busy -= m->busy;
    if (m->busy) m->busy = run_group(m);
    while (!m->busy && started < all) start_group(m, started++), m->busy = run_group(m);
    busy += m->busy;
  }
}

static int run_grid(Machine *plan) {
  jmp_buf exit;
  int status = setjmp(exit);
  if (status) return status;
  plan->exit = &exit;
  write_arguments(plan);
  run_groups(plan);
  return GFX_EXECUTED;
}

EXPORT int gfxmatrix_run(const char *name, GfxLaunch *launch) {
  if (!program) return refuse(launch, "a program that it could not load");
  const Kernel *kernel = (const Kernel *)(program + HEADER->kernels);
  const Kernel *end = kernel + HEADER->kernel_count;
  while (kernel < end && strcmp(TEXT(kernel->name), name)) kernel++;
  if (kernel == end) return refuse(launch, "a kernel that it has no source for");
  if (kernel->refusal) return refuse(launch, TEXT(kernel->refusal));
  if (kernel->argument_count && !launch->arguments && !launch->packed)
    return refuse(launch, "a launch with its arguments missing");

  Machine plan = {.launch = launch, .kernel = kernel, .code = program + kernel->code};
  plan.threads = launch->block[0] * launch->block[1] * launch->block[2];
  plan.wave_count = (plan.threads + WAVE - 1) / WAVE;
  plan.lds_bytes =
      launch->dynamic_lds ? dynamic_lds_start(&plan) + launch->dynamic_lds : kernel->lds_bytes;
  plan.local_bytes = plan.lds_bytes + (size_t)plan.wave_count * WAVE * kernel->private_bytes;
  plan.arguments.size = kernel->argument_bytes + 8 + sizeof(Hidden) + sizeof(Dispatch);
  plan.arguments.size += kernel->sleeps * sizeof(Hostcalls);
  plan.arguments.base = zeroed(plan.arguments.size);
  int status = plan.arguments.base ? run_grid(&plan) : refuse(launch, "arguments this large");
  for (Machine *m; (m = plan.next); free(m)) {
    plan.next = m->next;
    free(m->local), free(m->waves), free(m->registers);
  }
  free(plan.arguments.base);
  return status;
}

EXPORT GfxAllocation gfxmatrix_variable(const char *name) {
  for (u32 n = 0; program && n < HEADER->variable_count; n++)
    if (!strcmp(TEXT(((const Variable *)(program + HEADER->variables))[n].name), name))
      return variables[n];
  return (GfxAllocation){0};
}
