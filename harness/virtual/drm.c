/* What the amdgpu driver tells libdrm of a GPU. The SMI libraries get its name this way. */
#include <drm/amdgpu_drm.h>
#include <errno.h>

#include "runtime.h"

static void give_name(char *room, size_t *size, const char *name) {
  if (room) strncpy(room, name, *size);
  *size = strlen(name);
}

static int reply(const struct drm_amdgpu_info *request, const void *answer, size_t size) {
  memset((void *)request->return_pointer, 0, request->return_size);
  memcpy((void *)request->return_pointer, answer,
         size < request->return_size ? size : request->return_size);
  return 0;
}

static int reply_with_device(const struct drm_amdgpu_info *request) {
  const Device *d = device();
  struct drm_amdgpu_info_device answer = {
      .device_id = d->pci_device,
      .pci_rev = d->pci_revision,
      .family = d->kfd_version < 100000 ? AMDGPU_FAMILY_AI : AMDGPU_FAMILY_NV,
      .cu_active_number = d->compute_units,
      .ids_flags = d->is_integrated ? AMDGPU_IDS_FLAGS_FUSION : 0,
      .virtual_address_alignment = 4096,
      .vram_bit_width = MEMORY_BUS_BITS,
      .wave_front_size = d->wave_size,
  };
  return reply(request, &answer, sizeof answer);
}

static int answer_query(const struct drm_amdgpu_info *request) {
  uint64_t bytes = device()->memory_bytes;
  switch (request->query) {
    case AMDGPU_INFO_ACCEL_WORKING: return reply(request, &(uint32_t){true}, 4);
    case AMDGPU_INFO_DEV_INFO: return reply_with_device(request);
    case AMDGPU_INFO_VRAM_GTT: return reply(request, (uint64_t[]){bytes, bytes}, 16);
    case AMDGPU_INFO_VRAM_USAGE:
    case AMDGPU_INFO_READ_MMR_REG: return reply(request, "", 0); /* libdrm reads one as it starts */
    default: return EINVAL;
  }
}

/* For discovery/redirection.c. Returns an errno, or 0. */
EXPORT int gfxmatrixControlRenderNode(unsigned request, void *argument) {
  struct drm_version *version = argument;
  switch (request) {
    case DRM_IOCTL_VERSION:
      version->version_major = 3, version->version_minor = version->version_patchlevel = 0;
      give_name(version->name, &version->name_len, "amdgpu");
      give_name(version->date, &version->date_len, "20150101");
      give_name(version->desc, &version->desc_len, "AMD GPU");
      return 0;
    case DRM_IOCTL_GET_CLIENT: ((struct drm_client *)argument)->auth = true; return 0;
    case DRM_IOCTL_AMDGPU_INFO: return answer_query(argument);
    default: return EINVAL;
  }
}
