// Uses HIP as programs do. `calls SCENARIO` prints each expectation that does not hold.
#include <hip/hip_runtime.h>
#include <hip/hip_cooperative_groups.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static int failures;
#define EXPECT(condition) \
  if (!(condition)) failures++, printf("line %d: %s\n", __LINE__, #condition)
#define GIVES(error, ...)                       \
  if (hipError_t got = __VA_ARGS__; got != error) \
  failures++, printf("line %d: %s, not %s\n", __LINE__, hipGetErrorName(got), #error)
#define OK(...) GIVES(hipSuccess, __VA_ARGS__)
constexpr bool IS_HIP_7 = HIP_VERSION_MAJOR >= 7;

__device__ int variable[4];
__global__ void step(int *x, int times, int plus) {
  x[threadIdx.x] = x[threadIdx.x] * times + plus;
}

__global__ void read_the_next_group(int *x, int *out) {
  x[blockIdx.x] = blockIdx.x + 1;
  cooperative_groups::this_grid().sync();
  out[blockIdx.x] = x[(blockIdx.x + 1) % gridDim.x];
}

__global__ void fill_lds(int *x) {
  __shared__ volatile int held[6000];
  held[*x] = 1, *x = held[0];
}

static int *zeros(size_t count = 1) {
  int *x;
  OK(hipMalloc(&x, count * sizeof *x));
  OK(hipMemset(x, 0, count * sizeof *x));
  return x;
}

static int first(const int *x) {
  int value = -1;
  OK(hipMemcpy(&value, x, sizeof value, hipMemcpyDeviceToHost));
  return value;
}

static hipStream_t new_stream() {
  hipStream_t stream;
  OK(hipStreamCreate(&stream));
  return stream;
}

static hipGraphExec_t instantiated(hipGraph_t graph) {
  hipGraphExec_t executable;
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  return executable;
}

static void count_call(void *count) { ++*(int *)count; }

static void queries() {
  hipDeviceProp_t properties;
  OK(hipGetDeviceProperties(&properties, 0));
  EXPECT(properties.arch.has3dGrid && !properties.arch.hasFunnelShift);
  char address[16];
  int index = -1;
  OK(hipDeviceGetPCIBusId(address, sizeof address, 0));
  OK(hipDeviceGetByPCIBusId(&index, address));
  EXPECT(index == 0);
  GIVES(hipErrorInvalidValue, hipDeviceGetPCIBusId(address, 12, 0));
  GIVES(hipErrorInvalidDevice, hipDeviceEnablePeerAccess(0, 0));
  size_t limit;
  OK(hipDeviceSetLimit(hipLimitStackSize, 2001));
  OK(hipDeviceGetLimit(&limit, hipLimitStackSize));
  EXPECT(limit == 2016);
  GIVES(hipErrorUnsupportedLimit, hipDeviceGetLimit(&limit, hipLimitPrintfFifoSize));
  OK(hipSetDevice(0));
  GIVES((IS_HIP_7 ? hipErrorUnsupportedLimit : hipSuccess), hipGetLastError());

  hipFuncAttributes attributes;
  OK(hipFuncGetAttributes(&attributes, (void *)fill_lds));
  EXPECT(attributes.sharedSizeBytes == 24000 && attributes.maxThreadsPerBlock == 1024);
  GIVES(hipErrorInvalidValue,
        hipFuncSetAttribute((void *)fill_lds, hipFuncAttributeMaxDynamicSharedMemorySize, 65536));
  int groups;
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&groups, fill_lds, 64, 0));
  EXPECT(groups == 2);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&groups, step, 256, 0));
  EXPECT(groups == 8);
}

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;

static void streams() {
  hipStream_t stream;
  OK(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, -5));
  unsigned flags;
  int priority, calls = 0;
  OK(hipStreamGetFlags(stream, &flags));
  OK(hipStreamGetPriority(stream, &priority));
  EXPECT(flags == hipStreamNonBlocking && priority == -1);

  hipEvent_t start, stop, untimed;
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&stop));
  OK(hipEventCreateWithFlags(&untimed, hipEventDisableTiming));
  float ms = 0;
  GIVES(hipErrorInvalidHandle, hipEventElapsedTime(&ms, start, stop));
  int *x = zeros(), times = 1, plus = 1;
  void *arguments[] = {&x, &times, &plus};
  OK(hipExtLaunchKernel((void *)step, 1, 1, arguments, 0, stream, start, stop, 0));
  OK(hipEventElapsedTime(&ms, start, stop));
  EXPECT(ms > 0);
  OK(hipEventRecord(untimed, stream));
  GIVES(hipErrorInvalidHandle, hipEventElapsedTime(&ms, start, untimed));

  OK(hipStreamAddCallback(stream, [](auto, auto, void *count) { count_call(count); }, &calls, 0));
  pthread_mutex_lock(&held);
  hipStream_t beside = new_stream(), behind = new_stream();
  OK(hipEventRecord(start, stream));
  auto once_unlocked = [](void *count) { pthread_mutex_lock(&held), count_call(count); };
  OK(hipLaunchHostFunc(stream, once_unlocked, &calls));
  GIVES(hipErrorNotReady, hipStreamQuery(stream));
  OK(hipStreamSynchronize(beside));  // neither of these comes after the function
  OK(hipEventSynchronize(start));
  OK(hipEventRecord(stop, stream));
  OK(hipStreamWaitEvent(behind, stop));
  GIVES(hipErrorNotReady, hipStreamQuery(behind));
  pthread_mutex_unlock(&held);
  OK(hipStreamSynchronize(stream));
  EXPECT(calls == 2);
  OK(hipStreamDestroy(stream));
  GIVES(hipErrorContextIsDestroyed, hipStreamQuery(stream));
  OK(hipEventDestroy(stop));
  GIVES(hipErrorInvalidHandle, hipExtLaunchKernel((void *)step, 1, 1, arguments, 0, 0, 0, stop, 0));
}

static void memory() {
  int *pinned, *managed, own[4];
  hipPointerAttribute_t about;
  OK(hipHostMalloc(&pinned, 16, hipHostMallocMapped));
  OK(hipMallocManaged(&managed, 16));
  OK(hipMemPrefetchAsync(managed, 16, 0, nullptr));
  GIVES(hipErrorInvalidValue, hipMemPrefetchAsync(managed, 17, 0, nullptr));
  OK(hipPointerGetAttributes(&about, pinned + 1));
  EXPECT(about.type == hipMemoryTypeHost && about.allocationFlags == hipHostMallocMapped);
  OK(hipPointerGetAttributes(&about, managed));
  EXPECT(about.type == hipMemoryTypeManaged && about.isManaged);
  GIVES(hipErrorHostMemoryNotRegistered, hipHostUnregister(own));
  OK(hipHostRegister(own, sizeof own, 0));
  GIVES(hipErrorInvalidValue, hipFree(own));
  OK(hipHostUnregister(own));
  GIVES(hipErrorInvalidMemcpyDirection, hipMemcpy(own, pinned, 4, hipMemcpyKind(7)));
  GIVES(hipErrorInvalidValue, hipMemcpy(own, own + 1, 4, hipMemcpyHostToDevice));
  OK(hipMemcpy(own, own + 1, 4, hipMemcpyDefault));

  OK(hipMemsetD32(managed, 0x01020304, 3));
  EXPECT(managed[2] == 0x01020304 && managed[3] == -1);
  GIVES(hipErrorInvalidValue, hipMemsetD32(managed, 0, 5));
  OK(hipMemcpyToSymbolAsync(HIP_SYMBOL(variable), managed, 4, 12, hipMemcpyDefault));
  OK(hipMemcpyFromSymbol(own, HIP_SYMBOL(variable), 16));
  EXPECT(own[2] == 0 && own[3] == 0x01020304);

  hipMemcpy3DParms copy = {};
  char source[3][2][4], result[4];
  for (int i = 0; i < 24; i++) (&source[0][0][0])[i] = i;
  OK(hipMalloc3D(&copy.dstPtr, make_hipExtent(2, 1, 2)));
  copy.srcPtr = make_hipPitchedPtr(source, 4, 4, 2), copy.srcPos = make_hipPos(1, 1, 1);
  copy.extent = make_hipExtent(2, 1, 2), copy.kind = hipMemcpyHostToDevice;
  OK(hipMemcpy3D(&copy));
  OK(hipMemcpy2D(result, 2, copy.dstPtr.ptr, copy.dstPtr.pitch, 2, 2, hipMemcpyDeviceToHost));
  EXPECT(!memcmp(result, "\15\16\25\26", 4));
  GIVES(hipErrorInvalidPitchValue, hipMemcpy2D(result, 1, pinned, 2, 2, 2, hipMemcpyDefault));

  size_t free_bytes, total_bytes;
  OK(hipMemGetInfo(&free_bytes, &total_bytes));
  GIVES(hipErrorOutOfMemory, hipMalloc(&pinned, free_bytes + 1));
}

static void pools() {
  hipMemPoolProps wanted = {};
  wanted.allocType = hipMemAllocationTypePinned, wanted.location = {hipMemLocationTypeDevice, 0};
  wanted.maxSize = 4096;
  hipMemPool_t pool, current;
  OK(hipMemPoolCreate(&pool, &wanted));
  OK(hipDeviceSetMemPool(0, pool));
  void *block, *more;
  uint64_t used, most;
  OK(hipMallocAsync(&block, 3000, nullptr));
  GIVES(hipErrorOutOfMemory, hipMallocAsync(&more, 3000, nullptr));
  OK(hipFreeAsync(block, nullptr));
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &used));
  OK(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemHigh, &most));
  EXPECT(used == 0 && most == 3000);
  GIVES(hipErrorInvalidValue, hipMemPoolSetAttribute(pool, hipMemPoolAttrUsedMemHigh, &most));
  OK(hipMemPoolDestroy(pool));
  OK(hipDeviceGetMemPool(&current, 0));
  EXPECT(current != pool);
  GIVES(hipErrorInvalidValue, hipMemPoolDestroy(current));
}

// Returns the last int of two pages, which are mapped apart. Only the first `usable` have access.
static int *two_mapped_pages(int usable, hipMemGenericAllocationHandle_t *handles) {
  hipMemAllocationProp wanted = {};
  wanted.type = hipMemAllocationTypePinned, wanted.location = {hipMemLocationTypeDevice, 0};
  size_t page;
  char *start;
  OK(hipMemGetAllocationGranularity(&page, &wanted, hipMemAllocationGranularityMinimum));
  OK(hipMemAddressReserve((void **)&start, 4 * page, 1 << 21, nullptr, 0));
  EXPECT((size_t)start % (1 << 21) == 0);
  hipMemAccessDesc access = {wanted.location, hipMemAccessFlagsProtReadWrite};
  for (int i = 0; i < 2; i++) {
    OK(hipMemCreate(handles + i, page, &wanted, 0));
    OK(hipMemMap(start + i * page, page, 0, handles[i], 0));
    if (i < usable) OK(hipMemSetAccess(start + i * page, page, &access, 1));
  }
  GIVES(hipErrorInvalidValue, hipMemMap(start, page, 0, handles[1], 0));
  return (int *)(start + page);
}

static void mappings() {
  hipMemGenericAllocationHandle_t handles[2];
  int *second = two_mapped_pages(2, handles), *moved = second + 1024;
  step<<<1, 2>>>(second - 1, 0, 7);
  OK(hipMemUnmap(second, 4096));
  GIVES(hipErrorInvalidValue, hipMemset(second, 0, 4));
  hipMemAccessDesc access = {{hipMemLocationTypeDevice, 0}, hipMemAccessFlagsProtReadWrite};
  OK(hipMemMap(moved, 4096, 0, handles[1], 0));
  OK(hipMemRelease(handles[1]));
  OK(hipMemSetAccess(moved, 4096, &access, 1));
  EXPECT(first(second - 1) == 7 && first(moved) == 7 && first(moved + 1) == -1);
}

static void mapping_without_access() {
  hipMemGenericAllocationHandle_t handles[2];
  step<<<1, 2>>>(two_mapped_pages(1, handles) - 1, 0, 7);
}

static hipGraph_t captured_step(hipStream_t stream, int *x, int plus, int *calls) {
  hipStream_t side = new_stream();
  hipEvent_t fork, join;
  hipGraph_t graph;
  int *scratch;
  OK(hipEventCreate(&fork));
  OK(hipEventCreate(&join));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  OK(hipMallocAsync(&scratch, 4, stream));
  OK(hipMemcpyAsync(scratch, x, 4, hipMemcpyDeviceToDevice, stream));
  OK(hipEventRecord(fork, stream));
  OK(hipStreamWaitEvent(side, fork));
  step<<<1, 1, 0, side>>>(scratch, 10, plus);
  OK(hipEventRecord(join, side));
  OK(hipLaunchHostFunc(stream, count_call, calls));
  OK(hipStreamWaitEvent(stream, join));
  OK(hipMemcpyAsync(x, scratch, 4, hipMemcpyDeviceToDevice, stream));
  OK(hipFreeAsync(scratch, stream));
  OK(hipStreamEndCapture(stream, &graph));
  return graph;
}

static void capture() {
  int *x = zeros(), calls = 0;
  hipStream_t stream = new_stream();
  hipGraph_t graph = captured_step(stream, x, 1, &calls), empty;
  EXPECT(first(x) == 0 && calls == 0);
  size_t nodes, edges;
  OK(hipGraphGetNodes(graph, nullptr, &nodes));
  OK(hipGraphGetEdges(graph, nullptr, nullptr, &edges));
  EXPECT(nodes == 6 && edges == 6);
  hipGraphExec_t executable = instantiated(graph);
  OK(hipGraphDestroy(graph));
  OK(hipGraphLaunch(executable, stream));
  OK(hipGraphLaunch(executable, nullptr));
  hipGraphNode_t culprit;
  hipGraphExecUpdateResult result;
  OK(hipGraphExecUpdate(executable, captured_step(stream, x, 2, &calls), &culprit, &result));
  OK(hipGraphLaunch(executable, stream));
  EXPECT(first(x) == 112 && calls == 3);
  OK(hipGraphCreate(&empty, 0));
  GIVES(hipErrorGraphExecUpdateFailure, hipGraphExecUpdate(executable, empty, &culprit, &result));
  EXPECT(result == hipGraphExecUpdateErrorTopologyChanged);
}

// Returns how a capture ends in which `act` was called.
template <class Act> hipError_t capture_with(hipStreamCaptureMode mode, Act act) {
  hipStream_t stream = new_stream();
  hipGraph_t graph;
  OK(hipStreamBeginCapture(stream, mode));
  act(stream);
  return hipStreamEndCapture(stream, &graph);
}
#define SPOILS_A_CAPTURE(mode, error, call) \
  GIVES(hipErrorStreamCaptureInvalidated,   \
        capture_with(hipStreamCaptureMode##mode, [&](hipStream_t stream) { GIVES(error, call); }))

static void illegal_in_a_capture() {
  int *x = zeros(), *y;
  hipEvent_t event;
  hipStream_t side = new_stream();
  hipStreamCaptureStatus status;
  OK(hipEventCreate(&event));
  GIVES(hipErrorStreamCaptureUnsupported, hipStreamBeginCapture(0, hipStreamCaptureModeGlobal));
  SPOILS_A_CAPTURE(Global, hipErrorStreamCaptureUnsupported, hipMalloc(&y, 4));
  SPOILS_A_CAPTURE(ThreadLocal, hipErrorStreamCaptureUnsupported, hipFree(x));
  SPOILS_A_CAPTURE(Global, hipErrorStreamCaptureUnsupported, hipStreamSynchronize(side));
  SPOILS_A_CAPTURE(Relaxed, hipErrorStreamCaptureUnsupported, hipStreamSynchronize(stream));
  SPOILS_A_CAPTURE(Relaxed, hipErrorStreamCaptureUnsupported, hipDeviceSynchronize());
  SPOILS_A_CAPTURE(Relaxed, hipErrorStreamCaptureImplicit, hipMemset(x, 0, 4));
  SPOILS_A_CAPTURE(Relaxed, hipErrorCapturedEvent,
                   ((void)hipEventRecord(event, stream), hipEventQuery(event)));
  OK(capture_with(hipStreamCaptureModeRelaxed, [&](hipStream_t stream) {
    OK(hipMalloc(&y, 4));
    GIVES(hipErrorIllegalState, hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    GIVES(hipErrorStreamCaptureImplicit, hipStreamIsCapturing(nullptr, &status));
  }));
  OK(capture_with(hipStreamCaptureModeGlobal, [&](hipStream_t stream) {
    hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
    OK(hipThreadExchangeStreamCaptureMode(&mode));
    OK(hipMalloc(&y, 4));
    OK(hipThreadExchangeStreamCaptureMode(&mode));
  }));
  GIVES(hipErrorStreamCaptureUnjoined, capture_with(hipStreamCaptureModeGlobal, [&](auto stream) {
          OK(hipEventRecord(event, stream));
          OK(hipStreamWaitEvent(side, event));
          OK(hipMemsetAsync(x, 1, 4, side));
          hipGraph_t graph;
          GIVES(hipErrorStreamCaptureUnmatched, hipStreamEndCapture(side, &graph));
        }));
  EXPECT(first(x) == 0);
}

static void graph_by_hand() {
  int *x = zeros(), times = 10, plus = 1, result = 0, destroyed = 0;
  void *arguments[] = {&x, &times, &plus};
  hipKernelNodeParams launch = {dim3(1), nullptr, (void *)step, dim3(1), arguments, 0};
  hipMemsetParams fill = {};
  fill.dst = x, fill.elementSize = 4, fill.width = fill.height = 1, fill.value = 5;
  hipGraph_t graph, parent;
  hipGraphNode_t filled, stepped, copied, child;
  OK(hipGraphCreate(&graph, 0));
  OK(hipGraphAddMemsetNode(&filled, graph, nullptr, 0, &fill));
  OK(hipGraphAddKernelNode(&stepped, graph, nullptr, 0, &launch));
  OK(hipGraphAddMemcpyNode1D(&copied, graph, &stepped, 1, &result, x, 4, hipMemcpyDeviceToHost));
  OK(hipGraphLaunch(instantiated(graph), nullptr));
  EXPECT(result == 1);  // the edge from the fill is missing, and that shows
  OK(hipGraphAddDependencies(graph, &filled, &stepped, 1));

  hipUserObject_t object;
  OK(hipUserObjectCreate(&object, &destroyed, count_call, 1, hipUserObjectNoDestructorSync));
  OK(hipGraphRetainUserObject(graph, object, 1, hipGraphUserObjectMove));
  hipGraphExec_t executable = instantiated(graph);
  plus = 2;
  OK(hipGraphLaunch(executable, nullptr));
  EXPECT(result == 51);
  OK(hipGraphExecKernelNodeSetParams(executable, stepped, &launch));
  OK(hipGraphNodeSetEnabled(executable, filled, false));
  OK(hipGraphLaunch(executable, nullptr));
  EXPECT(result == 512);
  OK(hipGraphKernelNodeGetParams(stepped, &launch));
  EXPECT(launch.func == (void *)step && *(int *)launch.kernelParams[2] == 1);

  OK(hipGraphCreate(&parent, 0));
  OK(hipGraphAddChildGraphNode(&child, parent, nullptr, 0, graph));
  hipGraphExec_t of_parent = instantiated(parent);
  OK(hipGraphLaunch(of_parent, nullptr));
  EXPECT(result == 51);
  OK(hipGraphAddDependencies(graph, &copied, &filled, 1));
  GIVES(hipErrorInvalidValue, hipGraphInstantiate(&of_parent, graph, nullptr, nullptr, 0));
  OK(hipGraphDestroy(graph));
  OK(hipGraphDestroy(parent));
  OK(hipGraphExecDestroy(executable));
  EXPECT(destroyed == 0);
  OK(hipGraphExecDestroy(of_parent));
  EXPECT(destroyed == 1);
}

static void copies_of_a_graph() {
  int *x = zeros(), times = 10, plus = 1;
  void *arguments[] = {&x, &times, &plus};
  hipKernelNodeParams launch = {dim3(1), nullptr, (void *)step, dim3(1), arguments, 0};
  hipGraph_t graph, clone, parent;
  hipGraphNode_t node;
  hipGraphExecUpdateResult result;
  OK(hipGraphCreate(&graph, 0));
  for (plus = 1; plus < 3; plus++) OK(hipGraphAddKernelNode(&node, graph, nullptr, 0, &launch));
  OK(hipGraphAddEmptyNode(&node, graph, nullptr, 0));
  OK(hipGraphClone(&clone, graph));
  hipGraphExec_t executable = instantiated(graph);
  OK(hipGraphExecUpdate(executable, clone, &node, &result));
  OK(hipGraphCreate(&parent, 0));
  OK(hipGraphAddChildGraphNode(&node, parent, nullptr, 0, graph));
  OK(hipGraphLaunch(instantiated(parent), nullptr));
  EXPECT(first(x) == 21);  // in a child too, the later node runs first

  OK(hipGraphDestroyNode(node));
  GIVES(hipErrorInvalidValue, hipGraphDestroyNode(node));
  GIVES(hipErrorInvalidValue, hipGraphLaunch((hipGraphExec_t)graph, nullptr));
  OK(hipGraphExecDestroy(executable));
  GIVES(hipErrorInvalidValue, hipGraphLaunch(executable, nullptr));
  OK(hipGraphDestroy(graph));
  GIVES(hipErrorInvalidValue, hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  GIVES(hipErrorIllegalState, hipGraphDestroy(graph));
}

// Allocates more in all than the device has, and keeps only the last block.
static hipGraph_t allocating_graph(void **kept) {
  hipStream_t stream = new_stream();
  hipGraph_t graph;
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (int i = 0; i < 25; i++) {
    OK(hipMallocAsync(kept, 8ull << 30, stream));
    OK(hipFreeAsync(*kept, stream));
  }
  OK(hipMallocAsync(kept, 4, stream));
  OK(hipStreamEndCapture(stream, &graph));
  return graph;
}

static void memory_of_a_graph() {
  void *kept;
  hipGraph_t graph = allocating_graph(&kept), clone;
  hipGraphExec_t executable = instantiated(graph), other;
  hipGraphNode_t node;
  GIVES(hipErrorNotSupported, hipGraphClone(&clone, graph));
  GIVES(hipErrorNotSupported, hipGraphInstantiate(&other, graph, nullptr, nullptr, 0));
  GIVES(hipErrorInvalidValue, hipGraphAddMemFreeNode(&node, graph, nullptr, 0, zeros()));
  OK(hipGraphLaunch(executable, nullptr));
  GIVES(hipErrorInvalidValue, hipGraphLaunch(executable, nullptr));
  OK(hipFree(kept));
  OK(hipGraphLaunch(executable, nullptr));
  graph = allocating_graph(&kept);
  OK(hipGraphInstantiateWithFlags(&other, graph, hipGraphInstantiateFlagAutoFreeOnLaunch));
  for (int i = 0; i < 2; i++) OK(hipGraphLaunch(other, nullptr));
}

static void memory_before_its_graph_runs() {
  void *kept;
  allocating_graph(&kept);
  step<<<1, 1>>>((int *)kept, 0, 7);
}

static void cooperative() {
  int *x = zeros(40), *out = zeros(40);
  void *arguments[] = {&x, &out};
  OK(hipLaunchCooperativeKernel((void *)read_the_next_group, 40, 1, arguments, 0, nullptr));
  for (int i = 0; i < 40; i++) EXPECT(first(out + i) == (i + 1) % 40 + 1);
}

static void too_large_to_cooperate() {
  int *x = zeros();
  void *arguments[] = {&x};
  GIVES(hipErrorCooperativeLaunchTooLarge,
        hipLaunchCooperativeKernel((void *)fill_lds, 1000, 64, arguments, 0, nullptr));
}

static void not_modelled() {
  int own[4];
  OK(hipHostRegister(own, sizeof own, 0));
  GIVES(hipErrorNotSupported, hipHostRegister(own + 1, 4, 0));
}

int main(int, char **words) {
#define SCENARIO(name) \
  if (!strcmp(words[1], #name)) return name(), failures;
  SCENARIO(queries) SCENARIO(streams) SCENARIO(memory) SCENARIO(pools) SCENARIO(mappings)
  SCENARIO(mapping_without_access) SCENARIO(capture) SCENARIO(illegal_in_a_capture)
  SCENARIO(graph_by_hand) SCENARIO(cooperative) SCENARIO(too_large_to_cooperate)
  SCENARIO(not_modelled) SCENARIO(copies_of_a_graph) SCENARIO(memory_of_a_graph)
  SCENARIO(memory_before_its_graph_runs)
  hipModule_t module;
  if (!strcmp(words[1], "load")) return puts(hipGetErrorName(hipModuleLoad(&module, words[2]))) < 0;
  return puts("no such scenario");
}
