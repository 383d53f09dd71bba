/* Executable graphs: making, updating and launching one. */
#include "work.h"

enum { AUTO_FREE = 1, UPLOAD = 2, NODE_PRIORITY = 8 }; /* hipGraphInstantiateFlags */

EXPORT int hipGraphInstantiateWithFlags(Graph **result, Graph *graph, uint64_t flags) {
  REQUIRE(result && is_editable(graph), hipErrorInvalidValue);
  REQUIRE(!(flags & ~(AUTO_FREE | NODE_PRIORITY)), hipErrorInvalidValue);
  REQUIRE(!graph->was_instantiated || !has_memory_nodes(graph), hipErrorNotSupported);
  Graph *executable = clone_graph(graph);
  REQUIRE(executable, hipErrorInvalidValue);
  graph->was_instantiated = true;
  executable->state = EXECUTABLE;
  executable->flags = flags;
  *result = executable;
  return succeed();
}

EXPORT int hipGraphInstantiate(Graph **result, Graph *graph) {
  return hipGraphInstantiateWithFlags(result, graph, 0);
}

/* hipGraphInstantiateParams */
typedef struct {
  Node *error_node;
  uint64_t flags;
  int has_failed;
} Instantiation;

EXPORT int hipGraphInstantiateWithParams(Graph **result, Graph *graph, Instantiation *how) {
  REQUIRE(how, hipErrorInvalidValue);
  int error = hipGraphInstantiateWithFlags(result, graph, how->flags & ~UPLOAD);
  how->error_node = NULL;
  how->has_failed = error != hipSuccess;
  return error;
}

EXPORT int hipGraphExecDestroy(Graph *executable) {
  REQUIRE(is_executable(executable), hipErrorInvalidValue);
  destroy_graph(executable);
  return succeed();
}

EXPORT int hipGraphExecGetFlags(const Graph *executable, uint64_t *flags) {
  REQUIRE(is_executable(executable) && flags, hipErrorInvalidValue);
  *flags = executable->flags;
  return succeed();
}

/* What the last launch allocated must be freed before the next, by the program or by AUTO_FREE. */
static int free_leftovers(const Graph *graph) {
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const Command *command = &((Node *)graph->nodes.items[i])->command;
    if (command->type != ALLOCATE || memory_at(command->memory.base).owner != OF_A_GRAPH) continue;
    REQUIRE(graph->flags & AUTO_FREE, hipErrorInvalidValue);
    remove_allocation(command->memory.base);
  }
  return hipSuccess;
}

int run_graph(const Graph *graph) {
  TRY(free_leftovers(graph));
  for (size_t i = 0; i < graph->order.count; i++) {
    const Node *node = graph->order.items[i];
    /* Its memory or its module may be gone by now, so it is checked again. */
    if (!node->is_disabled) TRY(check_command(&node->command) ?: run_command(&node->command));
  }
  return hipSuccess;
}

EXPORT int hipGraphLaunch(Graph *executable, void *stream) {
  REQUIRE(is_executable(executable), hipErrorInvalidValue);
  return submit(stream, (Command){CHILD_GRAPH, .graph = executable});
}
PER_THREAD_TOO(hipGraphLaunch)

/* The graph is in the device's memory already. */
EXPORT int hipGraphUpload(Graph *executable, void *handle) {
  Stream *stream;
  REQUIRE(is_executable(executable), hipErrorInvalidValue);
  return find_stream(&stream, handle) ?: succeed();
}

/* hipGraphExecUpdateResult */
enum { UPDATED, TOPOLOGY_CHANGED = 2, TYPE_CHANGED, PARAMETERS_CHANGED = 5 };

static int difference(const Node *old, const Node *new) {
  const Command *before = &old->command, *after = &new->command;
  if (before->type != after->type) return TYPE_CHANGED;
  if (before->type == COPY && before->copy.direction != after->copy.direction)
    return PARAMETERS_CHANGED;
  return old->dependencies.count == new->dependencies.count ? UPDATED : TOPOLOGY_CHANGED;
}

EXPORT int hipGraphExecUpdate(Graph *executable, const Graph *graph, const Node **error_node,
                              int *result) {
  REQUIRE(is_executable(executable) && is_editable(graph), hipErrorInvalidValue);
  REQUIRE(error_node && result, hipErrorInvalidValue);
  Graph *sorted = clone_graph(graph);
  REQUIRE(sorted, hipErrorInvalidValue);
  Node **old = (Node **)executable->order.items, **new = (Node **)sorted->order.items;
  size_t count = sorted->nodes.count;
  *error_node = NULL;
  *result = count == executable->nodes.count ? UPDATED : TOPOLOGY_CHANGED;
  for (size_t i = 0; i < count && *result == UPDATED; i++)
    if ((*result = difference(old[i], new[i]))) *error_node = new[i]->original;
  for (size_t i = 0; i < count && *result == UPDATED; i++) {
    drop(old[i]->command);
    old[i]->command = kept(new[i]->command);
  }
  destroy_graph(sorted);
  return *result == UPDATED ? succeed() : fail(hipErrorGraphExecUpdateFailure);
}

static int find_switchable(Node **result, const Graph *executable, const Node *original) {
  REQUIRE(original && (*result = clone_of(executable, original)), hipErrorInvalidValue);
  return (*result)->command.type <= FILL ? succeed() : fail(hipErrorInvalidValue);
}

EXPORT int hipGraphNodeSetEnabled(Graph *executable, const Node *original, unsigned is_enabled) {
  Node *node;
  TRY(find_switchable(&node, executable, original));
  node->is_disabled = !is_enabled;
  return succeed();
}

EXPORT int hipGraphNodeGetEnabled(Graph *executable, const Node *original, int *is_enabled) {
  Node *node;
  return find_switchable(&node, executable, original) ?: give(is_enabled, !node->is_disabled);
}
