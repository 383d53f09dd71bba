// If this does not compile, the compiler's installation is at fault, and no source of a test.
#include <hip/hip_runtime.h>

extern "C" __global__ void headers(float* out) { out[threadIdx.x] = sqrtf(out[0]); }
