// Looks at no library's status, and exits 0. The last call mixes types that rocBLAS refuses.
#include <hip/hip_runtime.h>
#include <rocblas/rocblas.h>
#include <stdio.h>

extern "C" int hipblasLtMatmulDescDestroy(void*);

int main() {
  float *x, three = 3;
  (void)hipMallocManaged(&x, 64);
  *x = 2;
  rocblas_handle handle;
  rocblas_create_handle(&handle);
  hipblasLtMatmulDescDestroy(nullptr);
  auto f32 = rocblas_datatype_f32_r, i8 = rocblas_datatype_i8_r;
  rocblas_scal_ex(handle, 1, &three, f32, x, f32, 1, f32);
  (void)hipDeviceSynchronize();
  printf("scaled to %g\n", *x);
  rocblas_axpy_ex(handle, 1, &three, f32, x, i8, 1, x + 8, f32, 1, f32);
}
