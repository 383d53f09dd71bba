/* Places a code object in memory as the GPU would see it, and finds its symbols. */
#include <elf.h>
#include <sys/mman.h>

#include "runtime.h"

enum { R_AMDGPU_ABS32_LO = 1, R_AMDGPU_ABS32_HI, R_AMDGPU_ABS64, R_AMDGPU_RELATIVE64 = 13 };
/* Unused space after the code, so that an overrun of its last variable lands in no allocation. */
enum { GAP_BYTES = 64 << 10 };

static bool relocate(const Contents *contents, const Elf64_Rela *all, size_t count) {
  char *base = (char *)contents->code.base;
  for (const Elf64_Rela *one = all; one < all + count; one++) {
    const Elf64_Sym *symbol = contents->symbols + ELF64_R_SYM(one->r_info);
    unsigned type = ELF64_R_TYPE(one->r_info);
    uint64_t value = (uint64_t)base + one->r_addend;
    if (type != R_AMDGPU_RELATIVE64) {
      if (symbol->st_shndx == SHN_UNDEF) return false;
      value += symbol->st_value - (symbol->st_shndx == SHN_ABS ? (uint64_t)base : 0);
    }
    if (type == R_AMDGPU_ABS32_HI) value >>= 32;
    bool is_wide = type == R_AMDGPU_ABS64 || type == R_AMDGPU_RELATIVE64;
    if (!is_wide && type != R_AMDGPU_ABS32_LO && type != R_AMDGPU_ABS32_HI) return false;
    memcpy(base + one->r_offset, &value, is_wide ? 8 : 4);
  }
  return true;
}

static void read_sections(const unsigned char *image, Contents *contents) {
  const Elf64_Ehdr *elf = (const void *)image;
  const Elf64_Shdr *sections = (const void *)(image + elf->e_shoff), *end = sections + elf->e_shnum;
  const char *base = contents->code.base;
  for (const Elf64_Shdr *s = sections; s < end; s++)
    if (s->sh_type == SHT_DYNSYM) {
      contents->symbols = (const void *)(base + s->sh_addr);
      contents->symbol_count = s->sh_size / sizeof(Elf64_Sym);
      contents->symbol_names = base + sections[s->sh_link].sh_addr;
    }
  for (const Elf64_Shdr *s = sections; s < end; s++)
    if (s->sh_type == SHT_RELA && s->sh_flags & SHF_ALLOC &&
        !relocate(contents, (const void *)(base + s->sh_addr), s->sh_size / sizeof(Elf64_Rela)))
      contents->lacking = "a relocation of this code object";
}

static const Elf64_Shdr *find_section(const unsigned char *image, const char *name) {
  const Elf64_Ehdr *elf = (const void *)image;
  const Elf64_Shdr *sections = (const void *)(image + elf->e_shoff);
  for (const Elf64_Shdr *s = sections; s < sections + elf->e_shnum; s++)
    if (!strcmp((const char *)image + sections[elf->e_shstrndx].sh_offset + s->sh_name, name))
      return s;
  return NULL;
}

/* The machine turns to the file's line tables when it reports a fault. */
static void keep_debug_information(const unsigned char *image, Code *code) {
  const Elf64_Ehdr *elf = (const void *)image;
  const Elf64_Shdr *sections = (const void *)(image + elf->e_shoff);
  if (!find_section(image, ".debug_line")) return;
  size_t size = elf->e_shoff + elf->e_shnum * sizeof *sections;
  for (const Elf64_Shdr *s = sections; s < sections + elf->e_shnum; s++)
    if (s->sh_type != SHT_NOBITS && s->sh_offset + s->sh_size > size)
      size = s->sh_offset + s->sh_size;
  char *copy = malloc(size);
  if (copy) code->file = (Allocation){memcpy(copy, image, size), size};
}

/* Each variable is an allocation of its own, so that an overrun of it shows. Code and constants
   come before the variables, and are one allocation. */
static void add_allocations(const unsigned char *image, const Code *code) {
  const Elf64_Shdr *table = find_section(image, ".symtab");
  const Elf64_Shdr *first = find_section(image, ".data") ?: find_section(image, ".bss");
  char *base = (char *)code->base;
  add_allocation(base, table && first ? first->sh_addr : code->size);
  if (!table || !first) return;
  const Elf64_Sym *symbols = (const void *)(image + table->sh_offset);
  const Elf64_Shdr *sections = (const void *)(image + ((const Elf64_Ehdr *)image)->e_shoff);
  const char *names = (const char *)image + sections[table->sh_link].sh_offset;
  for (const Elf64_Sym *s = symbols; s < symbols + table->sh_size / sizeof *s; s++)
    if (ELF64_ST_TYPE(s->st_info) == STT_OBJECT && s->st_shndx < SHN_LORESERVE && s->st_size &&
        s->st_value >= first->sh_addr && !is_allocated(base + s->st_value) &&
        strncmp(names + s->st_name, "__hip_cuid", 10)) /* a byte that only marks the file */
      add_allocation(base + s->st_value, s->st_size);
}

int load_code_object(const unsigned char *image, Contents *contents) {
  const Elf64_Ehdr *elf = (const void *)image;
  const Elf64_Phdr *segments = (const void *)(image + elf->e_phoff), *end = segments + elf->e_phnum;
  size_t size = 0;
  for (const Elf64_Phdr *s = segments; s < end; s++)
    if (s->p_type == PT_LOAD && s->p_vaddr + s->p_memsz > size) size = s->p_vaddr + s->p_memsz;
  if (!size) return hipErrorInvalidImage;
  char *base = map_memory(size + GAP_BYTES);
  if (!base) return lacks_host_memory();
  for (const Elf64_Phdr *s = segments; s < end; s++)
    if (s->p_type == PT_LOAD) memcpy(base + s->p_vaddr, image + s->p_offset, s->p_filesz);
  for (const Elf64_Phdr *s = segments; s < end; s++)
    if (s->p_type == PT_NOTE) read_notes((unsigned char *)base + s->p_vaddr, s->p_filesz, contents);
  contents->code = (Code){base, size};
  read_sections(image, contents);
  keep_debug_information(image, &contents->code);
  add_allocations(image, &contents->code);
  return hipSuccess;
}

void unload_code_object(Contents *contents) {
  if (!contents->code.base) return;
  forget_translations(&contents->code);
  remove_allocations_within(contents->code.base, contents->code.size);
  free(contents->code.file.base);
  munmap((void *)contents->code.base, contents->code.size + GAP_BYTES);
  free(contents->kernels);
}

Allocation find_symbol(const Contents *contents, Text name) {
  for (const Elf64_Sym *s = contents->symbols; s < contents->symbols + contents->symbol_count;
       s++) {
    const char *own = contents->symbol_names + s->st_name;
    if (s->st_shndx != SHN_UNDEF && !strncmp(own, name.start, name.size) && !own[name.size])
      return (Allocation){(char *)contents->code.base + s->st_value, s->st_size};
  }
  return (Allocation){0};
}
