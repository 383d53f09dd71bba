/* What PyTorch asks of a back end in C++: a device guard, allocators and hooks, all on HIP.

   Each function is a virtual method, named OBJECT_METHOD, whose first argument is `this`.
   backend.py puts them in place. Methods that ignore their last arguments leave them out. */
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* c10::Device, c10::Stream and c10::DataPtr. A stream's id is its HIP handle. */
typedef struct {
  int8_t type, index;
} Device;
typedef struct {
  Device device;
  void *handle;
} Stream;
typedef struct {
  void *data;
  void (*deleter)(void *);
  void *context;
  Device device;
} DataPtr;

static const Device HOST = {0, -1}, GPU = {1, 0};

int hipMalloc(void **, size_t), hipHostMalloc(void **, size_t, unsigned), hipFree(void *);
int hipHostFree(void *), hipMemPtrGetInfo(void *, size_t *), hipGetLastError(void);
int hipPointerGetAttributes(void *, const void *), hipStreamCreate(void **);
int hipEventCreate(void **), hipEventRecord(void *, void *), hipEventDestroy(void *);
int hipEventElapsedTime(float *, void *, void *), hipStreamWaitEvent(void *, void *, unsigned);
int hipStreamIsCapturing(void *, int *), hipThreadExchangeStreamCaptureMode(int *);

/* c10::detail::torchCheckFail, which throws. */
void throw_error(const char *function, const char *file, uint32_t line,
                 const char *message) __asm__("_ZN3c106detail14torchCheckFailEPKcS2_jS2_");

/* Allocators. Nothing is cached, so a kernel is held to the bounds of each live tensor. */

_Atomic int64_t allocated_bytes, peak_bytes;

/* PyTorch's allocator works while a graph is captured, and HIP allows that in one mode only. */
#define EVEN_IN_A_CAPTURE(call)                  \
  ({                                             \
    int mode = 2; /* relaxed */                  \
    hipThreadExchangeStreamCaptureMode(&mode);   \
    int status = call;                           \
    hipThreadExchangeStreamCaptureMode(&mode);   \
    status;                                      \
  })

static void free_on_device(void *data) {
  size_t size;
  if (!data) return;
  if (!hipMemPtrGetInfo(data, &size)) allocated_bytes -= size;
  EVEN_IN_A_CAPTURE(hipFree(data));
}

static void free_pinned(void *data) { EVEN_IN_A_CAPTURE(hipHostFree(data)); }

static void require_memory(int status) {
  if (!status) return;
  hipGetLastError();
  throw_error(__func__, __FILE__, __LINE__, "HIP out of memory");
}

DataPtr device_allocate(void *this, size_t size) {
  void *data;
  require_memory(EVEN_IN_A_CAPTURE(hipMalloc(&data, size)));
  if ((allocated_bytes += size) > peak_bytes) peak_bytes = allocated_bytes;
  return (DataPtr){data, free_on_device, data, GPU};
}

DataPtr pinned_allocate(void *this, size_t size) {
  void *data;
  require_memory(EVEN_IN_A_CAPTURE(hipHostMalloc(&data, size, 0)));
  return (DataPtr){data, free_pinned, data, HOST};
}

void device_copy_data(void *this, void *to, void *from, size_t size) { memcpy(to, from, size); }
void pinned_copy_data(void *this, void *to, void *from, size_t size) { memcpy(to, from, size); }

/* The device guard. There is one device, and its work is over when a launch returns. */

static _Thread_local void *stream_of_thread;

void *current_stream(void) { return stream_of_thread; }

int8_t guard_type(void) { return GPU.type; }
int8_t guard_deviceCount(void) { return 1; }
Device guard_getDevice(void) { return GPU; }
Device guard_exchangeDevice(void) { return GPU; }
Stream guard_getStream(void) { return (Stream){GPU, stream_of_thread}; }
Stream guard_getDefaultStream(void) { return (Stream){GPU, NULL}; }
void *guard_getStreamNativeHandle(void *this, Stream stream) { return stream.handle; }

Stream guard_getNewStream(void) {
  Stream made = {GPU};
  hipStreamCreate(&made.handle);
  return made;
}

Stream guard_getStreamFromGlobalPool(void) { return guard_getNewStream(); }

Stream guard_exchangeStream(void *this, Stream stream) {
  Stream before = guard_getStream();
  stream_of_thread = stream.handle;
  return before;
}

bool guard_isStreamCapturing(void *this, const Stream *stream) {
  int status = 0;
  hipStreamIsCapturing(stream->handle, &status);
  return status;
}

void guard_record(void *this, void **event, const Stream *stream) {
  if (!*event) hipEventCreate(event);
  hipEventRecord(*event, stream->handle);
}

void guard_block(void *this, void *event, const Stream *stream) {
  if (event) hipStreamWaitEvent(stream->handle, event, 0);
}

void guard_destroyEvent(void *this, void *event) {
  if (event) hipEventDestroy(event);
}

double guard_elapsedTime(void *this, void *start, void *end) {
  float milliseconds = 0;
  hipEventElapsedTime(&milliseconds, start, end);
  return milliseconds;
}

bool guard_queryEvent(void) { return true; }
void guard_synchronizeEvent(void) {}
void guard_synchronizeDevice(void) {}

/* The hooks. With these, PyTorch takes `cuda` for its accelerator, as autograd needs. */

void *device_allocator, *pinned_allocator;

void hooks_init(void) {}
void hooks_deviceSynchronize(void) {}
bool hooks_isBuilt(void) { return true; }
bool hooks_isAvailable(void) { return true; }
bool hooks_hasCUDA(void) { return true; }
bool hooks_hasPrimaryContext(void) { return true; }
int8_t hooks_deviceCount(void) { return 1; }
int hooks_getNumGPUs(void) { return 1; }
int8_t hooks_current_device(void) { return 0; }
int8_t hooks_getCurrentDevice(void) { return 0; }
Device hooks_getDeviceFromPtr(void) { return GPU; }
void *hooks_getCUDADeviceAllocator(void) { return device_allocator; }
void *hooks_getPinnedMemoryAllocator(void) { return pinned_allocator; }

bool hooks_isPinnedPtr(void *this, const void *data) {
  enum { MEMORY_TYPE_HOST = 1 };
  int attributes[8] = {0}; /* a hipPointerAttribute_t, which starts with the memory's type */
  return data && !hipPointerGetAttributes(attributes, data) && *attributes == MEMORY_TYPE_HOST;
}
