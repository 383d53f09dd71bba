/* Decides, as the real loader does, whether an image has code for this device. */
#include <dlfcn.h>
#include <elf.h>

#include "runtime.h"

static const char BUNDLE[] = "__CLANG_OFFLOAD_BUNDLE__";

static uint64_t little_endian(const unsigned char *bytes, int size) {
  uint64_t value = 0;
  memcpy(&value, bytes, size);
  return value;
}

/* A feature's two bits are 0 for unsupported, 1 for any, 2 for off and 3 for on. */
static bool feature_fits(unsigned bits, const char *when_on) {
  return bits < 2 || (bits == 3) == (strstr(device()->target_id, when_on) != NULL);
}

static bool runs_here(const Elf64_Ehdr *elf) {
  if (memcmp(elf->e_ident, ELFMAG, SELFMAG) || elf->e_machine != EM_AMDGPU) return false;
  unsigned mach = elf->e_flags & 0xff;
  bool has_features = elf->e_ident[EI_ABIVERSION] >= 2; /* code object v4 */
  return (!device()->elf_mach || mach == device()->elf_mach || mach == device()->generic_mach) &&
         (!has_features || (feature_fits(elf->e_flags >> 8 & 3, "xnack+") &&
                            feature_fits(elf->e_flags >> 10 & 3, "sramecc+")));
}

static int from_bundle(const unsigned char *bundle, Contents *contents) {
  const unsigned char *entry = bundle + strlen(BUNDLE) + 8;
  for (uint64_t left = little_endian(entry - 8, 8); left; left--) {
    const unsigned char *image = bundle + little_endian(entry, 8);
    if (little_endian(entry + 8, 8) >= sizeof(Elf64_Ehdr) && runs_here((const void *)image))
      return load_code_object(image, contents);
    entry += 24 + little_endian(entry + 16, 8);
  }
  return hipErrorNoBinaryForGpu;
}

static int from_compressed(const unsigned char *header, Contents *contents) {
  enum { ZSTD = 1 };
  int version = little_endian(header + 4, 2), width = version == 2 ? 4 : 8;
  /* Every ROCm installation has libzstd, since its own loader needs it. */
  size_t (*decompress)(void *, size_t, const void *, size_t) =
      dlsym(dlopen("libzstd.so.1", RTLD_LAZY), "ZSTD_decompress");
  if (version < 2 || version > 3 || little_endian(header + 6, 2) != ZSTD || !decompress)
    return gap("this kind of compressed offload bundle");
  size_t total = little_endian(header + 8, width), size = little_endian(header + 8 + width, width);
  size_t start = 16 + 2 * width;
  unsigned char *bundle = malloc(size);
  bool whole = bundle && decompress(bundle, size, header + start, total - start) == size;
  int error = whole ? code_for_device(bundle, contents) : hipErrorInvalidImage;
  free(bundle);
  return error;
}

/* Returns whether a file ends before its code object or its bundle does. */
bool is_cut_off(const unsigned char *file, size_t size) {
  const Elf64_Ehdr *elf = (const void *)file;
  if (size < sizeof *elf) return true;
  if (!memcmp(file, ELFMAG, SELFMAG)) return elf->e_shoff + elf->e_shnum * sizeof(Elf64_Shdr) > size;
  if (memcmp(file, BUNDLE, strlen(BUNDLE))) return false;
  size_t at = strlen(BUNDLE) + 8;
  for (uint64_t left = little_endian(file + at - 8, 8); left; left--) {
    if (at + 24 > size || little_endian(file + at, 8) + little_endian(file + at + 8, 8) > size)
      return true;
    at += 24 + little_endian(file + at + 16, 8);
  }
  return false;
}

int code_for_device(const void *image, Contents *contents) {
  if (!strncmp(image, "CCOB", 4)) return from_compressed(image, contents);
  if (!strncmp(image, BUNDLE, strlen(BUNDLE))) return from_bundle(image, contents);
  if (strncmp(image, ELFMAG, SELFMAG)) return hipErrorInvalidImage;
  return runs_here(image) ? load_code_object(image, contents) : hipErrorNoBinaryForGpu;
}
