// The lane scheduler's state. One host thread runs one launch, a wave at a time.
// WAVE, the number of lanes, is fixed when this is compiled, so loops over lanes become SIMD.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "emulation.h"
#include "operations.h"

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t i32;
typedef int64_t i64;

// The program, as image.py writes it. Positions are indices of 32-bit words.
typedef struct {
  u32 kernel_count, kernels, variable_count, variables, relocation_count, relocations;
} Header;
typedef struct {
  u32 name, refusal, code, register_bytes, lds_bytes, private_bytes;
  u32 argument_bytes, argument_count, arguments, preset_count, presets, sleeps;
} Kernel;
typedef struct { u32 name, initial, size; } Variable;
typedef struct { u32 holder, offset, target; } Relocation;
typedef struct { u32 offset, size; } Argument;
typedef struct { u32 place, kind, x, y, wide; } Preset;
enum {
  NUMBER, TABLE, THREAD_ID, WAVE_ID, ARGUMENT, ARGUMENT_ADDRESS, HIDDEN_ADDRESS, DISPATCH_ADDRESS,
  VARIABLE, DYNAMIC_LDS
};
#define LDS_APERTURE 0x80000001u
#define PRIVATE_APERTURE 0x80000002u
#define SERVICE_APERTURE 0x80000003u  // pointers to what the runtime would provide, and we do not

static const u32 *program;
static GfxAllocation *variables;
#define HEADER ((const Header *)program)
#define TEXT(position) ((const char *)(program + (position)))

typedef struct {
  union {
    u32 u[WAVE];
    i32 s[WAVE];
    float f[WAVE];
    u64 U[WAVE];
    i64 S[WAVE];
    double F[WAVE];
    u8 *place[WAVE];
  };
  // The lanes whose value came from an inactive lane. Correct kernels make such values and throw
  // them away, so it is a fault only to store one, or to use it as an address or a condition.
  _Alignas(64) u64 stale;
} Register;

typedef struct { u32 start; u64 lanes; } Waiting;

typedef struct Wave {
  _Alignas(64) u32 on[WAVE];  // `exec`, as all ones or zero for each lane
  struct Machine *machine;
  char *registers;
  u32 index;
  u64 exec;
  u64 remaining;  // the lanes of this block that no edge has taken yet
  Waiting waiting[WAVE];  // the latest start first
  u32 waiting_count;
  const u32 *resume;  // NULL once the wave has ended
  const u32 *barrier;
  const u32 *last_access;  // since the last barrier
  u32 turns;
  struct { u32 site, lane; } inactive_read[WAVE];
} Wave;

// A place for one workgroup. A launch makes more of them only if its workgroups take turns.
typedef struct Machine {
  GfxLaunch *launch;
  const Kernel *kernel;
  const u32 *code;
  u32 group[3], threads, wave_count;
  int busy;
  Wave *waves;
  char *registers;
  GfxAllocation arguments, recent;
  // LDS, and then each thread's scratch. Past `local_bytes`, a byte for each says if it is stale.
  u8 *local;
  size_t lds_bytes, local_bytes;
  int has_stale_bytes;
  u64 clock;
  struct Hostcalls *hostcalls;
  jmp_buf *exit;
  struct Machine *next;
  u8 zeros[4096], sink[4096];  // what idle lanes read and write
} Machine;

#define ALL_LANES (~0ull >> (64 - WAVE))
#define LANES(l) for (u32 l = 0; l < WAVE; l++)
#define LANES_IN(l, mask)                                                                          \
  for (u64 rest = (mask), l; rest && (l = __builtin_ctzll(rest), 1); rest &= rest - 1)
#define INLINE static inline __attribute__((always_inline))

// An operation gets the words after its opcode, and returns the next operation, or NULL to pause.
#define OPERATION(name) static const u32 *run_##name(Wave *w, const u32 *op)
#define R(word) ((Register *)(w->registers + op[word]))

// Ends the launch, with a message that names the thread and the source line.
__attribute__((noreturn, format(printf, 5, 6)))
static void stop(Wave *w, int status, u32 lane, u32 site, const char *format, ...);
static void reject_stale(Wave *w, u64 lanes, u32 site, const char *use);

INLINE u64 lanes_where(const Register *condition) {
  typedef u32 Words __attribute__((ext_vector_type(32)));
  typedef _Bool Bits __attribute__((ext_vector_type(32)));
  u64 lanes = 0;
  for (u32 l = 0; l < WAVE; l += 32) {
    Words words;
    memcpy(&words, condition->u + l, sizeof words);
    lanes |= (u64)__builtin_bit_cast(u32, __builtin_convertvector(words, Bits)) << l;
  }
  return lanes;
}

INLINE void spread(u32 *on, u64 lanes) {
  for (u32 half = 0; half < WAVE; half += 32)
    for (u32 l = 0; l < 32; l++) on[half + l] = -((u32)(lanes >> half) >> l & 1);
}
