/* The calls to ROCm SMI with which AMD's benchmark clients find their GPU. */
#include "runtime.h"

enum { RSMI_SUCCESS, RSMI_INVALID_ARGS };

EXPORT int rsmi_init(uint64_t flags) { return RSMI_SUCCESS; }

EXPORT int rsmi_num_monitor_devices(uint32_t *count) {
  *count = 1;
  return RSMI_SUCCESS;
}

EXPORT int rsmi_dev_pci_id_get(uint32_t index, uint64_t *id) {
  *id = PCI_BUS << 8;
  return index ? RSMI_INVALID_ARGS : RSMI_SUCCESS;
}

EXPORT int rsmi_dev_metrics_xcd_counter_get(uint32_t index, uint16_t *count) {
  *count = device()->xcds;
  return index ? RSMI_INVALID_ARGS : RSMI_SUCCESS;
}
