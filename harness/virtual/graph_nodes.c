/* Making a graph's nodes by hand, and reading and changing what they do. */
#include "work.h"

static int add(Node **result, Graph *graph, void **dependencies, size_t count, Command command) {
  List after = {dependencies, count};
  REQUIRE(result, hipErrorInvalidValue);
  TRY(check_dependencies(graph, after) ?: check_command(&command));
  *result = add_node(graph, command, after);
  return succeed();
}

static int check_type(const Node *node, CommandType type, const void *parameters) {
  REQUIRE(is_node(node) && node->command.type == type && parameters, hipErrorInvalidValue);
  return succeed();
}

static int replace(Node *node, Command command) {
  TRY(check_type(node, command.type, &command) ?: check_command(&command));
  Command former = node->command; /* the new one may point into it */
  node->command = kept(command);
  drop(former);
  return succeed();
}

/* Defines the three calls for one type of node: to add one, to change it, and to change its clone
   in an executable graph. `make` is a call that fills `command` from the parameters. */
#define NODE_CALLS(add_name, set_name, set_executable_name, make, ...)                          \
  EXPORT int add_name(Node **result, Graph *graph, void **after, size_t count, __VA_ARGS__) {   \
    Command command;                                                                            \
    return make ?: add(result, graph, after, count, command);                                   \
  }                                                                                             \
  EXPORT int set_name(Node *node, __VA_ARGS__) {                                                \
    Command command;                                                                            \
    return make ?: replace(node, command);                                                      \
  }                                                                                             \
  EXPORT int set_executable_name(Graph *executable, const Node *node, __VA_ARGS__) {            \
    Command command;                                                                            \
    return make ?: replace(clone_of(executable, node), command);                                \
  }

static int as_given(Command *result, Command command) {
  *result = command;
  return hipSuccess;
}

EXPORT int hipGraphNodeGetType(const Node *node, int *type) {
  return is_node(node) ? give(type, node->command.type) : fail(hipErrorInvalidValue);
}

EXPORT int hipGraphAddEmptyNode(Node **result, Graph *graph, void **after, size_t count) {
  return add(result, graph, after, count, (Command){NOTHING});
}

/* hipKernelNodeParams */
typedef struct {
  dim3 block;
  void **extra;
  const void *function;
  dim3 grid;
  void **arguments;
  unsigned lds;
} KernelParameters;

static int of_kernel(Command *result, const KernelParameters *given) {
  Kernel *kernel;
  REQUIRE(given, hipErrorInvalidValue);
  TRY(find_function(&kernel, given->function, true));
  KernelCommand launch =
      kernel_command(kernel, given->grid, given->block, given->lds, given->arguments, given->extra);
  return as_given(result, (Command){KERNEL, .launch = launch});
}

NODE_CALLS(hipGraphAddKernelNode, hipGraphKernelNodeSetParams, hipGraphExecKernelNodeSetParams,
           of_kernel(&command, given), const KernelParameters *given)

EXPORT int hipGraphKernelNodeGetParams(const Node *node, KernelParameters *result) {
  TRY(check_type(node, KERNEL, result));
  const KernelCommand *launch = &node->command.launch;
  const uint64_t *threads = launch->threads;
  dim3 block = launch->block;
  dim3 grid = {threads[0] / block.x, threads[1] / block.y, threads[2] / block.z};
  const void *function = launch->kernel->handle;
  *result = (KernelParameters){block, NULL, function, grid, launch->arguments, launch->lds};
  return succeed();
}

NODE_CALLS(hipGraphAddMemcpyNode, hipGraphMemcpyNodeSetParams, hipGraphExecMemcpyNodeSetParams,
           copy_3d_command(&command, given), const CopyParameters *given)

NODE_CALLS(hipGraphAddMemcpyNode1D, hipGraphMemcpyNodeSetParams1D,
           hipGraphExecMemcpyNodeSetParams1D,
           as_given(&command, copy_command(to, from, size, direction)), void *to, const void *from,
           size_t size, unsigned direction)

/* hipMemsetParams, as the headers of HIP 6.4 and 7.2 both have it. */
typedef struct {
  char *to;
  unsigned value_bytes;
  size_t height, pitch;
  unsigned value;
  size_t values_in_a_row;
} FillParameters;

static int of_fill(Command *result, const FillParameters *given) {
  REQUIRE(given && given->values_in_a_row && given->height, hipErrorInvalidValue);
  unsigned size = given->value_bytes;
  REQUIRE(size == 1 || size == 2 || size == 4, hipErrorInvalidValue);
  Extent extent = {given->values_in_a_row * size, given->height, 1};
  FillCommand fill = {{given->to, given->pitch}, extent, given->value, size};
  return as_given(result, (Command){FILL, .fill = fill});
}

NODE_CALLS(hipGraphAddMemsetNode, hipGraphMemsetNodeSetParams, hipGraphExecMemsetNodeSetParams,
           of_fill(&command, given), const FillParameters *given)

EXPORT int hipGraphMemsetNodeGetParams(const Node *node, FillParameters *result) {
  TRY(check_type(node, FILL, result));
  const FillCommand *fill = &node->command.fill;
  *result = (FillParameters){fill->to.start, fill->value_bytes, fill->extent.height,
                             fill->to.row_pitch, fill->value};
  result->values_in_a_row = fill->extent.width / fill->value_bytes;
  return succeed();
}

static int of_host_function(Command *result, const HostCommand *given) {
  REQUIRE(given, hipErrorInvalidValue);
  return as_given(result, (Command){HOST_FUNCTION, .host = *given});
}

NODE_CALLS(hipGraphAddHostNode, hipGraphHostNodeSetParams, hipGraphExecHostNodeSetParams,
           of_host_function(&command, given), const HostCommand *given)

EXPORT int hipGraphHostNodeGetParams(const Node *node, HostCommand *result) {
  TRY(check_type(node, HOST_FUNCTION, result));
  *result = node->command.host;
  return succeed();
}

NODE_CALLS(hipGraphAddEventRecordNode, hipGraphEventRecordNodeSetEvent,
           hipGraphExecEventRecordNodeSetEvent,
           as_given(&command, (Command){RECORD_EVENT, .event = event}), Marker *event)

NODE_CALLS(hipGraphAddEventWaitNode, hipGraphEventWaitNodeSetEvent,
           hipGraphExecEventWaitNodeSetEvent,
           as_given(&command, (Command){WAIT_FOR_EVENT, .event = event}), Marker *event)

EXPORT int hipGraphAddChildGraphNode(Node **result, Graph *graph, void **after, size_t count,
                                     Graph *child) {
  REQUIRE(is_editable(child), hipErrorInvalidValue);
  return add(result, graph, after, count, (Command){CHILD_GRAPH, .graph = child});
}

EXPORT int hipGraphChildGraphNodeGetGraph(const Node *node, Graph **result) {
  TRY(check_type(node, CHILD_GRAPH, result));
  *result = node->command.graph;
  return succeed();
}

/* hipMemAllocNodeParams */
typedef struct {
  char pool_properties[88];
  const void *access;
  size_t access_count, size;
  void *address;
} AllocationParameters;

EXPORT int hipGraphAddMemAllocNode(Node **result, Graph *graph, void **after, size_t count,
                                   AllocationParameters *given) {
  Command command;
  REQUIRE(given && given->size, hipErrorInvalidValue);
  TRY(allocation_command(&command, given->size));
  given->address = command.memory.base;
  return add(result, graph, after, count, command);
}

EXPORT int hipGraphAddMemFreeNode(Node **result, Graph *graph, void **after, size_t count,
                                  void *address) {
  Owner owner = memory_at(address).owner;
  REQUIRE(owner == OF_A_GRAPH || owner == PROMISED, hipErrorInvalidValue);
  return add(result, graph, after, count, (Command){FREE, .memory = {address}});
}
