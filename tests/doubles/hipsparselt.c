/* Poses as hipSPARSELt for int8 with int32 output, and does single-kernel split-K on the CPU.
   The workspace holds a counter for each column, then partial sums. FAULT plants a fault. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "launch.h"

typedef struct { int64_t rows, columns, leading; int sparse; } Matrix;
typedef struct { int ta, tb; Matrix a, b, d; } Matmul;
enum { SPLITS = 2 };

static int planted(const char *fault) { return !strcmp(getenv("FAULT"), fault); }
static const Matrix *sparse(const Matmul *p) { return p->a.sparse ? &p->a : &p->b; }
static size_t depth(const Matmul *p) { return p->ta ? p->a.rows : p->a.columns; }
static size_t a_at(const Matmul *p, size_t i, size_t l) { return p->ta ? l + i * p->a.leading : i + l * p->a.leading; }
static size_t b_at(const Matmul *p, size_t j, size_t l) { return p->tb ? j + l * p->b.leading : l + j * p->b.leading; }
static size_t at(const Matmul *p, size_t line, size_t l) { return (p->a.sparse ? a_at : b_at)(p, line, l); }
#define EACH_GROUP(p) \
  for (size_t line = 0; line < (p->a.sparse ? p->d.rows : p->d.columns); line++) \
    for (size_t l = 0; l < depth(p); l += 4)

int hipsparseLtInit(void) { return 0; }
int hipsparseLtGetVersion(void *h, int *version) { return *version = 0; }
int hipsparseLtMatmulAlgSelectionInit(void) { return 0; }
int hipsparseLtMatmulPlanDestroy(void) { return 0; }
int hipsparseLtMatDescriptorDestroy(void) { return 0; }

int hipsparseLtDenseDescriptorInit(void *h, Matrix *m, int64_t rows, int64_t columns, int64_t leading) {
  *m = (Matrix){rows, columns, leading, 0};
  return 0;
}

int hipsparseLtStructuredDescriptorInit(void *h, Matrix *m, int64_t rows, int64_t columns, int64_t leading) {
  *m = (Matrix){rows, columns, leading, 1};
  return 0;
}

int hipsparseLtMatmulDescriptorInit(void *h, Matmul *p, int ta, int tb, Matrix *a, Matrix *b, Matrix *c, Matrix *d) {
  *p = (Matmul){ta, tb, *a, *b, *d};
  return 0;
}

int hipsparseLtMatmulPlanInit(void *h, Matmul *plan, Matmul *p) {
  *plan = *p;
  return 0;
}

int hipsparseLtMatmulGetWorkspace(void *h, Matmul *p, size_t *size) {
  size_t counters = planted("small_synchronizer") ? p->d.columns / 2 : p->d.columns;
  *size = 4 * (counters + SPLITS * p->d.rows * p->d.columns);
  return 0;
}

int hipsparseLtSpMMACompressedSize(void *h, Matmul *p, size_t *size, size_t *scratch) {
  *size = sparse(p)->leading * sparse(p)->columns;
  return *scratch = 0;
}

int hipsparseLtSpMMAPrune(void *h, Matmul *p, int8_t *in, int8_t *out) {
  EACH_GROUP(p) for (int i = 0; i < 4; i++) {
    int larger = 0, mine = abs(in[at(p, line, l + i)]);
    for (int j = 0; j < 4; j++) {
      int theirs = abs(in[at(p, line, l + j)]);
      larger += theirs > mine || (theirs == mine && j < i);
    }
    out[at(p, line, l + i)] = (planted("prunes_blindly") ? i : larger) < 2 ? in[at(p, line, l + i)] : 0;
  }
  return 0;
}

int hipsparseLtSpMMAPruneCheck(void *h, Matmul *p, int8_t *in, int *invalid) {
  *invalid = 0;
  EACH_GROUP(p) {
    int kept = 0;
    for (int i = 0; i < 4; i++) kept += in[at(p, line, l + i)] != 0;
    *invalid |= kept > 2 && !planted("check_accepts_all");
  }
  return 0;
}

int hipsparseLtSpMMACompress(void *h, Matmul *p, void *in, void *out) {
  return !memcpy(out, in, sparse(p)->leading * sparse(p)->columns);
}

static int add(int x, int y) {
  union { int i; float f; } a = {x}, b = {y};
  if (!planted("float_partials")) return x + y;
  a.f += b.f; /* right for small sums that are not negative, which are subnormal floats */
  return a.i;
}

int hipsparseLtMatmul(void *h, Matmul *p, float *alpha, int8_t *a, int8_t *b, float *beta, int *c, int *d, int *counters) {
  size_t m = p->d.rows, n = p->d.columns, k = depth(p);
  int *partial = counters + n;
  pretend_launch();
  for (size_t j = 0; j < n - planted("unwritten"); j++)
    for (int split = 0; split < SPLITS; split++) {
      for (size_t i = 0; i < m; i++) {
        int sum = 0;
        for (size_t l = split * k / SPLITS; l < (split + 1) * k / SPLITS; l++) sum += a[a_at(p, i, l)] * b[b_at(p, j, l)];
        partial[(j * m + i) * SPLITS + split] = sum;
      }
      if (++counters[j] != SPLITS) continue; /* the last to arrive adds the parts */
      for (size_t i = 0; i < m; i++) {
        int *parts = partial + (j * m + i) * SPLITS;
        size_t place = i + j * p->d.leading;
        d[place] = (int)*alpha * add(parts[0], parts[1]) + (int)*beta * c[place];
      }
      if (!planted("stale_synchronizer")) counters[j] = 0;
    }
  return 0;
}
