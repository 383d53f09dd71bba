/* Copying and filling memory, in one, two and three dimensions. */
#include "work.h"

enum { LARGE_BYTES = 512 << 10 };
/* hipMemcpyKind */
enum { HOST_TO_HOST, WITHIN_THE_DEVICE = 3, EITHER_DIRECTION, WITHOUT_COMPUTE_UNITS = 1024 };

static bool is_empty(Extent extent) { return !extent.width || !extent.height || !extent.depth; }

static char *row(Rows rows, size_t y, size_t z) {
  return rows.start + y * rows.row_pitch + z * rows.slice_pitch;
}

static int check_rows(Rows rows, Extent extent) {
  REQUIRE(rows.start, hipErrorInvalidValue);
  REQUIRE(extent.height == 1 || extent.width <= rows.row_pitch, hipErrorInvalidPitchValue);
  size_t reach = row(rows, extent.height - 1, extent.depth - 1) - rows.start + extent.width;
  return fits(rows.start, reach) ? hipSuccess : fail(hipErrorInvalidValue);
}

/* Fresh pages are quicker to fill than pages of poison, which are each copied first. */
static void expect_overwrite(char *start, size_t size, const void *source) {
  Memory within = size >= LARGE_BYTES ? memory_at(start) : (Memory){0};
  if (within.base && within.owner != BORROWED && memory_at(source).base != within.base)
    replace_pages(start, size);
}

int check_copy(const CopyCommand *copy) {
  REQUIRE(copy->direction <= EITHER_DIRECTION || copy->direction == WITHOUT_COMPUTE_UNITS,
          hipErrorInvalidMemcpyDirection);
  if (is_empty(copy->extent)) return hipSuccess;
  /* HIP does not check the direction, except that one side must be its own if it names the device.
     With XNACK the device reaches all of the host's memory. */
  bool names_the_device = copy->direction != HOST_TO_HOST && copy->direction != EITHER_DIRECTION;
  REQUIRE(!names_the_device || is_allocated(copy->to.start) || is_allocated(copy->from.start) ||
              strstr(device()->target_id, "xnack+"),
          hipErrorInvalidValue);
  return check_rows(copy->to, copy->extent) ?: check_rows(copy->from, copy->extent);
}

void run_copy(const CopyCommand *copy) {
  LOCKED; /* a launch on another thread may put memory back as it found it */
  for (size_t z = 0; z < copy->extent.depth; z++)
    for (size_t y = 0; y < copy->extent.height && copy->extent.width; y++) {
      char *to = row(copy->to, y, z), *from = row(copy->from, y, z);
      expect_overwrite(to, copy->extent.width, from);
      memmove(to, from, copy->extent.width);
    }
}

int check_fill(const FillCommand *fill) {
  if (is_empty(fill->extent)) return hipSuccess;
  return is_allocated(fill->to.start) ? check_rows(fill->to, fill->extent)
                                      : fail(hipErrorInvalidValue);
}

void run_fill(const FillCommand *fill) {
  LOCKED;
  size_t width = fill->extent.width;
  for (size_t z = 0; z < fill->extent.depth; z++)
    for (size_t y = 0; y < fill->extent.height && width; y++) {
      char *to = row(fill->to, y, z);
      expect_overwrite(to, width, NULL);
      if (fill->value_bytes == 1) {
        memset(to, fill->value, width);
        continue;
      }
      memcpy(to, &fill->value, fill->value_bytes);
      for (size_t done = fill->value_bytes; done < width; done *= 2)
        memcpy(to + done, to, done < width - done ? done : width - done);
    }
}

/* Defines a call that waits for its command, and the one that submits it to a stream. */
#define WAITING_AND_ASYNC(name, command, ...)                          \
  EXPORT int name(__VA_ARGS__) { return run_synchronously(command); } \
  EXPORT int name##Async(__VA_ARGS__, void *stream) { return submit(stream, command); }
#define BOTH_PER_THREAD_TOO(name) PER_THREAD_TOO(name) PER_THREAD_TOO(name##Async)

static Command copy_rows(Rows to, Rows from, size_t width, size_t height, unsigned direction) {
  return (Command){COPY, .copy = {to, from, {width, height, 1}, direction}};
}

Command copy_command(void *to, const void *from, size_t size, unsigned direction) {
  return copy_rows((Rows){to}, (Rows){(char *)from}, size, 1, direction);
}

WAITING_AND_ASYNC(hipMemcpy, copy_command(to, from, size, direction), void *to, const void *from,
                  size_t size, unsigned direction)
BOTH_PER_THREAD_TOO(hipMemcpy)

WAITING_AND_ASYNC(hipMemcpyDtoD, copy_command(to, from, size, WITHIN_THE_DEVICE), void *to,
                  const void *from, size_t size)
ALIAS(hipMemcpyHtoD, hipMemcpyDtoD)
ALIAS(hipMemcpyDtoH, hipMemcpyDtoD)
ALIAS(hipMemcpyHtoDAsync, hipMemcpyDtoDAsync)
ALIAS(hipMemcpyDtoHAsync, hipMemcpyDtoDAsync)

EXPORT int hipMemcpyWithStream(void *to, const void *from, size_t size, unsigned direction,
                               void *handle) {
  Stream *stream;
  TRY(find_stream(&stream, handle));
  if (stream->capture && is_hip_7()) return check_waitable(stream);
  return hipMemcpyAsync(to, from, size, direction, handle);
}

EXPORT int hipMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
                              size_t size, void *stream) {
  return check_device(to_device | from_device) ?: hipMemcpyDtoDAsync(to, from, size, stream);
}

EXPORT int hipMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t size) {
  return hipMemcpyPeerAsync(to, to_device, from, from_device, size, NULL);
}

WAITING_AND_ASYNC(hipMemcpy2D,
                  copy_rows((Rows){to, to_pitch}, (Rows){from, from_pitch}, width, height,
                            direction),
                  char *to, size_t to_pitch, char *from, size_t from_pitch, size_t width,
                  size_t height, unsigned direction)
BOTH_PER_THREAD_TOO(hipMemcpy2D)

typedef struct {
  const void *array;
  size_t x, y, z;
  PitchedPointer memory;
} CopySide;

struct CopyParameters {
  CopySide from, to;
  Extent extent;
  unsigned direction;
};

static Rows rows_of(PitchedPointer memory) {
  return (Rows){memory.start, memory.pitch, memory.pitch * memory.height};
}

static Rows rows_at(CopySide side) {
  Rows rows = rows_of(side.memory);
  if (rows.start) rows.start = row(rows, side.y, side.z) + side.x;
  return rows;
}

int copy_3d_command(Command *result, const CopyParameters *given) {
  REQUIRE(given, hipErrorInvalidValue);
  if (given->from.array || given->to.array) return gap("a copy to or from a texture's array");
  CopyCommand copy = {rows_at(given->to), rows_at(given->from), given->extent, given->direction};
  *result = (Command){COPY, .copy = copy};
  return hipSuccess;
}

EXPORT int hipMemcpy3D(const CopyParameters *given) {
  Command command;
  return copy_3d_command(&command, given) ?: run_synchronously(command);
}

EXPORT int hipMemcpy3DAsync(const CopyParameters *given, void *stream) {
  Command command;
  return copy_3d_command(&command, given) ?: submit(stream, command);
}
BOTH_PER_THREAD_TOO(hipMemcpy3D)

static Command fill_bytes(Rows to, Extent extent, int byte) {
  return (Command){FILL, .fill = {to, extent, (unsigned char)byte, 1}};
}

static Command fill_values(char *to, uint64_t value, unsigned size, size_t count) {
  return (Command){FILL, .fill = {{to}, {size * count, 1, 1}, value, size}};
}

WAITING_AND_ASYNC(hipMemset, fill_values(to, (unsigned char)byte, 1, size), char *to, int byte,
                  size_t size)
BOTH_PER_THREAD_TOO(hipMemset)
ALIAS(hipMemsetD8, hipMemset)
ALIAS(hipMemsetD8Async, hipMemsetAsync)

WAITING_AND_ASYNC(hipMemsetD16, fill_values(to, value, 2, count), char *to, uint16_t value,
                  size_t count)
WAITING_AND_ASYNC(hipMemsetD32, fill_values(to, value, 4, count), char *to, uint32_t value,
                  size_t count)

WAITING_AND_ASYNC(hipMemset2D, fill_bytes((Rows){to, pitch}, (Extent){width, height, 1}, byte),
                  char *to, size_t pitch, int byte, size_t width, size_t height)
BOTH_PER_THREAD_TOO(hipMemset2D)

WAITING_AND_ASYNC(hipMemset3D, fill_bytes(rows_of(to), extent, byte), PitchedPointer to, int byte,
                  Extent extent)
BOTH_PER_THREAD_TOO(hipMemset3D)

EXPORT int hipStreamWriteValue32(void *stream, char *to, uint32_t value) {
  return submit(stream, fill_values(to, value, 4, 1));
}

EXPORT int hipStreamWriteValue64(void *stream, char *to, uint64_t value) {
  return submit(stream, fill_values(to, value, 8, 1));
}
