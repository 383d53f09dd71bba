// Compiles a kernel with hipRTC and runs it. Its argument goes into the kernel's source.
#include <hip/hip_runtime.h>
#include <hip/hiprtc.h>
#include <stdio.h>

int main(int, char **words) {
  const char *source = R"(
    #include "parts/factor.h"
    typedef unsigned long long uint64_t;
    namespace own { __device__ int unused[3]; }
    template <class T> __global__ void scale(T *x) {
      *x = sqrtf(__half(9.f)) * FACTOR * ARGUMENT;
    })";
  const char *header = "#define FACTOR warpSize", *name = "parts/factor.h", *symbol, *variable;
  char option[99];
  snprintf(option, sizeof option, "-DARGUMENT=%s", words[1]);
  const char *options[] = {option};
  hiprtcProgram program;
  hiprtcCreateProgram(&program, source, "scale.cu", 1, &header, &name);
  hiprtcAddNameExpression(program, "scale<int>");
  hiprtcAddNameExpression(program, "&own::unused");
  if (hiprtcCompileProgram(program, 1, options)) return 1;  // as many do, without the log
  size_t size;
  hiprtcGetCodeSize(program, &size);
  char *code = new char[size];
  hiprtcGetCode(program, code);
  hiprtcGetLoweredName(program, "scale<int>", &symbol);
  hiprtcGetLoweredName(program, "&own::unused", &variable);
  hipModule_t module;
  hipFunction_t kernel;
  int *x;
  void *arguments[] = {&x};
  if (hipModuleLoadData(&module, code) || hipModuleGetFunction(&kernel, module, symbol) ||
      hipMallocManaged(&x, 4) ||
      hipModuleLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, arguments, 0))
    return 2;
  printf("%s %s %d\n", symbol, variable, *x);
  return hiprtcDestroyProgram(&program);
}
