// A workgroup: its waves and memories, and how they start.
#include "machine.h"

enum { SPARE_WAVES = 64 };

// Waves are kept from one launch to the next, since fresh memory costs page faults.
static Wave *spare_waves;
static u32 spare_count;

static Wave *new_wave(Run *run) {
  Wave *w = spare_waves;
  if (w) spare_waves = w->next_spare, spare_count--;
  else reset_loads(w = allocated(run, aligned_alloc(_Alignof(Wave), sizeof *w)));
  return w;
}

void free_groups(Group *group) {
  for (Group *next; group; free(group), group = next) {
    for (Wave **w = group->waves; w < group->waves + MOST_WAVES && *w; w++) {
      forget_loads(*w);
      if (spare_count == SPARE_WAVES) free(*w);
      else (*w)->next_spare = spare_waves, spare_waves = *w, spare_count++;
    }
    free(group->lds), free(group->scratch), free(group->copies_into), free(group->accesses);
    next = group->next;
  }
}

static void start_wave(Group *group, u32 index, const u32 size[3]) {
  Run *run = group->run;
  Wave *w = group->waves[index];
  u32 threads = size[0] * size[1] * size[2] - index * run->lanes;
  w->group = group, w->lanes = run->lanes, w->index = index;
  w->resume = run->start_up->ops, w->state = READY, w->grid_barrier = 0;
  w->clock = group->ordinal, w->polls = w->lonely_work = 0;
  memset(w->recent_polls, 0, sizeof w->recent_polls);
  w->threads = ~0ull >> (64 - (threads < run->lanes ? threads : run->lanes)), w->skipping = 0;
  memset(w->file, 0xff, SCALAR_TEMPORARIES * sizeof(u32));
  set_wide_scalar(w, EXEC, w->threads);
  set_wide_scalar(w, ARGUMENTS, (u64)run->launch->arguments);
  set_wide_scalar(w, DISPATCH_PACKET, (u64)run->launch->dispatch_packet);
  set_wide_scalar(w, QUEUE, (u64)run->launch->queue);
  memcpy(w->file + GROUP_ID, group->id, sizeof group->id);
  memcpy(w->file + GROUP_SIZE, size, sizeof group->id);
  w->file[SCC] = w->file[BANKS] = 0;
  w->file[WAVE_INDEX] = index, w->file[PRIVATE_BYTES] = run->private_bytes;
}

void start_group(Run *run, Group *group, u64 number) {
  const Launch *launch = run->launch;
  u64 most_threads = run->waves_of_a_group * run->lanes;
  if (!group->run) {
    group->run = run;
    group->lds = zeroed(run, run->lds_bytes + sizeof(u32));  // for a word that overhangs
    group->scratch = zeroed(run, most_threads * run->private_bytes);
    for (u32 n = 0; n < run->waves_of_a_group; n++) group->waves[n] = new_wave(run);
  }
  u32 size[3];
  group->number = number, group->ordinal = run->started - 1;
  for (u32 d = 0; d < 3; number /= run->groups_along[d++]) {
    group->id[d] = number % run->groups_along[d];
    u64 left = launch->threads[d] - (u64)group->id[d] * launch->block[d];
    size[d] = left < launch->block[d] ? left : launch->block[d];
  }
  group->wave_count = (size[0] * size[1] * size[2] + run->lanes - 1) / run->lanes;
  group->work = group->useful_work = group->touched_count = group->repeated_reads = 0;
  group->barriers = group->access_count = 0;
  group->made_atomic = group->is_waiting = group->has_atomics = false;
  group->is_watched = group->wave_count > 1 && run->trial == AS_USUAL;
  memset(group->recent_reads, 0xff, sizeof group->recent_reads);
  // A float that was never written is a NaN. A maximum passes over those, so in every other
  // workgroup it is a huge number.
  memset(group->lds, group->number % 2 ? 0x7f : 0xff, run->lds_bytes);
  memset(group->scratch, 0xff, most_threads * run->private_bytes);
  for (u32 n = 0; n < group->wave_count; n++) start_wave(group, n, size);
}
