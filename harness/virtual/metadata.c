/* The kernels of a code object, from the MessagePack in its notes. */
#include <elf.h>

#include "runtime.h"

/* One MessagePack item. A map's or an array's members follow it as items of their own. */
typedef struct {
  uint64_t number; /* an integer's value, a string's length, or how many members follow */
  const unsigned char *text;
  bool has_members;
} Item;

static Item next_item(const unsigned char **at) {
  unsigned tag = *(*at)++;
  int width = tag >= 0xcc && tag <= 0xd3   ? 1 << (tag & 3)
              : tag >= 0xd9 && tag <= 0xdb ? 1 << (tag - 0xd9)
              : tag >= 0xdc && tag <= 0xdf ? 2 << (tag & 1)
                                           : 0;
  Item item = {width ? 0 : tag < 0x80 ? tag : tag < 0xa0 ? tag & 15 : tag & 31};
  while (width--) item.number = item.number << 8 | *(*at)++;
  if ((tag >= 0xa0 && tag < 0xc0) || (tag >= 0xd9 && tag <= 0xdb)) {
    item.text = *at;
    *at += item.number;
  }
  item.has_members = (tag >= 0x80 && tag < 0xa0) || (tag >= 0xdc && tag <= 0xdf);
  if ((tag >= 0x80 && tag < 0x90) || tag == 0xde || tag == 0xdf) item.number *= 2;
  return item;
}

static void skip_members(Item item, const unsigned char **at) {
  for (uint64_t left = item.has_members ? item.number : 0; left; left--)
    skip_members(next_item(at), at);
}

static Text text_of(Item item) {
  return (Text){(const char *)item.text, item.text ? item.number : 0};
}

bool says(Text text, const char *wanted) {
  return text.size == strlen(wanted) && !memcmp(text.start, wanted, text.size);
}

static KernelFacts read_kernel(const unsigned char **at) {
  KernelFacts facts = {0};
  for (uint64_t left = next_item(at).number; left; left -= 2) {
    Text key = text_of(next_item(at));
    if (says(key, ".args")) facts.arguments = *at;
    Item value = next_item(at);
    skip_members(value, at);
    if (says(key, ".name")) facts.name = text_of(value);
    else if (says(key, ".symbol")) facts.descriptor_symbol = text_of(value);
    else if (says(key, ".max_flat_workgroup_size")) facts.max_threads = value.number;
    else if (says(key, ".group_segment_fixed_size")) facts.lds_bytes = value.number;
    else if (says(key, ".private_segment_fixed_size")) facts.scratch_bytes = value.number;
    else if (says(key, ".kernarg_segment_size")) facts.argument_bytes = value.number;
    else if (says(key, ".vgpr_count")) facts.registers = value.number;
    else if (says(key, ".sgpr_count")) facts.scalar_registers = value.number;
  }
  return facts;
}

ArgumentReader read_arguments(const KernelFacts *kernel) {
  ArgumentReader reader = {kernel->arguments};
  if (reader.at) reader.left = next_item(&reader.at).number;
  return reader;
}

bool next_argument(ArgumentReader *reader, Argument *argument) {
  if (!reader->left) return false;
  reader->left--;
  *argument = (Argument){0};
  for (uint64_t left = next_item(&reader->at).number; left; left -= 2) {
    Text key = text_of(next_item(&reader->at));
    Item value = next_item(&reader->at);
    skip_members(value, &reader->at);
    if (says(key, ".value_kind")) argument->kind = text_of(value);
    else if (says(key, ".offset")) argument->offset = value.number;
    else if (says(key, ".size")) argument->size = value.number;
  }
  return true;
}

bool is_hidden(Argument argument) {
  return argument.kind.size > 7 && !memcmp(argument.kind.start, "hidden_", 7);
}

static void read_metadata(const unsigned char *at, Contents *all) {
  for (uint64_t left = next_item(&at).number; left; left -= 2) {
    Item key = next_item(&at), value = next_item(&at);
    if (!says(text_of(key), "amdhsa.kernels")) {
      skip_members(value, &at);
      continue;
    }
    all->kernels = realloc(all->kernels, (all->count + value.number) * sizeof *all->kernels);
    while (value.number--) all->kernels[all->count++] = read_kernel(&at);
  }
}

/* A code object that was linked from many has a note for each. */
void read_notes(const unsigned char *notes, size_t size, Contents *contents) {
  enum { AMDGPU_METADATA = 32 };
  for (size_t at = 0; at + sizeof(Elf64_Nhdr) <= size;) {
    const Elf64_Nhdr *note = (const void *)(notes + at);
    at += sizeof *note + (note->n_namesz + 3) / 4 * 4;
    if (note->n_type == AMDGPU_METADATA) read_metadata(notes + at, contents);
    at += (note->n_descsz + 3) / 4 * 4;
  }
}

bool find_kernel(const Contents *contents, const char *name, KernelFacts *facts) {
  size_t size = strlen(name);
  for (KernelFacts *one = contents->kernels; one < contents->kernels + contents->count; one++)
    if (one->name.size == size && !memcmp(one->name.start, name, size)) return *facts = *one, true;
  return false;
}
