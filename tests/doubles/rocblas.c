/* Poses as rocBLAS, and hands the arguments, untouched, to the BLAS that NumPy ships.
   FAULT plants a fault. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launch.h"

enum { F32 = 151, F64 = 152, I8 = 160, COLUMN_MAJOR = 102 };
#define GEMM(type, name)                                                                         \
  ((void (*)(int, int, int, int64_t, int64_t, int64_t, type, void *, int64_t, void *, int64_t,   \
             type, void *, int64_t))dlsym(dlopen(getenv("CPU_BLAS"), RTLD_NOW), name))

static int planted(const char *fault) { return !strcmp(getenv("FAULT"), fault); }

int hipblasLtCreate; /* as if it were linked with hipBLASLt */
static int layers;
int rocblas_create_handle(void **handle) {
  layers = atoi(getenv("ROCBLAS_LAYER") ?: "0");
  return 0;
}
int rocblas_get_version_string(char *text) { return !strcpy(text, "0.0.double"); }
const char *rocblas_status_to_string(int status) { return "rocblas_status_not_implemented"; }

int rocblas_gemm_strided_batched_ex(void *handle, int ta, int tb, int m, int n, int k, void *alpha,
    char *a, int a_type, int lda, int64_t sa, char *b, int b_type, int ldb, int64_t sb, void *beta,
    char *c, int c_type, int ldc, int64_t sc, char *d, int d_type, int ldd, int64_t sd, int batch,
    int compute) {
  int in = a_type == I8 ? 1 : a_type == F64 ? 8 : 4, out = a_type == F64 ? 8 : 4;
  if (a_type != F32 && a_type != F64 && a_type != I8) return 2;
  if (layers & 8)
    fprintf(stderr, "rocblas_internal,rocblas_gemm_%s_backend,N,N\n",
            a_type == I8 ? "hipblaslt" : "tensile");
  pretend_launch();
  if (planted("lost_term")) k--;
  if (planted("unwritten")) n--;
  for (; batch--; a += sa * in, b += sb * in, c += sc * out, d += sd * out) {
    for (int j = 0; j < n; j++) memcpy(d + j * ldd * out, c + j * ldc * out, m * out);
    /* CBLAS numbers its transposes as rocBLAS does. */
    if (a_type == F32)
      GEMM(float, "scipy_cblas_sgemm64_")(COLUMN_MAJOR, ta, tb, m, n, k, *(float *)alpha, a, lda,
                                          b, ldb, *(float *)beta, d, ldd);
    if (a_type == F64)
      GEMM(double, "scipy_cblas_dgemm64_")(COLUMN_MAJOR, ta, tb, m, n, k, *(double *)alpha, a, lda,
                                           b, ldb, *(double *)beta, d, ldd);
    for (int at = 0; a_type == I8 && at < m * n; at++) { /* no BLAS has integers */
      int i = at % m, j = at / m, sum = 0, *result = (int *)d + i + j * ldd;
      for (int l = 0; l < k; l++)
        sum += (int8_t)a[ta == 111 ? i + l * lda : l + i * lda] *
               (int8_t)b[tb == 111 ? l + j * ldb : j + l * ldb];
      if (planted("float_accumulator")) sum = (float)sum;
      *result = *(int *)alpha * sum + *(int *)beta * *result;
    }
    if (planted("overrun")) d[n * ldd * out] = 0;
    if (planted("padding")) d[m * out] = 0;
    if (planted("ten_bits"))
      for (int i = 0; i < m; i++) ((uint32_t *)d)[i] &= ~0x1fffu;
  }
  return 0;
}

int rocblas_gemm_ex(void *handle, int ta, int tb, int m, int n, int k, void *alpha, char *a,
    int a_type, int lda, char *b, int b_type, int ldb, void *beta, char *c, int c_type, int ldc,
    char *d, int d_type, int ldd, int compute, int algorithm, int solution, int flags) {
  if (flags & 8) return 0; /* only look the solution up */
  return rocblas_gemm_strided_batched_ex(handle, ta, tb, m, n, k, alpha, a, a_type, lda, 0, b,
      b_type, ldb, 0, beta, c, c_type, ldc, 0, d, d_type, ldd, 0, 1, compute);
}
