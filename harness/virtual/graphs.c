/* The shape of a graph: its nodes and edges, and the order in which they run. */
#include "work.h"

static void add_edge(Node *from, Node *to) {
  append(&from->dependents, to);
  append(&to->dependencies, from);
}

static bool remove_edge(Node *from, Node *to) {
  return discard(&from->dependents, to) && discard(&to->dependencies, from);
}

Node *add_node(Graph *graph, Command command, List dependencies) {
  Node *node = NEW(Node, graph, kept(command));
  append(&graph->nodes, node);
  for (size_t i = 0; i < dependencies.count; i++) add_edge(dependencies.items[i], node);
  return node;
}

int check_dependencies(const Graph *graph, List dependencies) {
  REQUIRE(graph && (dependencies.items || !dependencies.count), hipErrorInvalidValue);
  for (size_t i = 0; i < dependencies.count; i++) {
    Node *node = dependencies.items[i];
    REQUIRE(node && node->graph == graph && !contains((List){dependencies.items, i}, node),
            hipErrorInvalidValue);
  }
  return hipSuccess;
}

/* Of the nodes that are ready, the newest goes first, so that a missing edge shows. */
Graph *clone_in_order(const Graph *graph) {
  LOCKED;
  Graph *clone = NEW(Graph);
  List ready = {0};
  for (size_t i = 0; i < graph->nodes.count; i++) {
    Node *node = graph->nodes.items[i];
    if (!(node->unmet = node->dependencies.count)) append(&ready, node);
  }
  while (ready.count) {
    Node *node = ready.items[--ready.count];
    node->clone = add_node(clone, node->command, (List){0});
    node->clone->original = node;
    node->clone->is_disabled = node->is_disabled;
    for (size_t i = 0; i < node->dependencies.count; i++)
      add_edge(((Node *)node->dependencies.items[i])->clone, node->clone);
    for (size_t i = 0; i < node->dependents.count; i++) {
      Node *next = node->dependents.items[i];
      if (!--next->unmet) append(&ready, next);
    }
  }
  clear(&ready);
  share_user_objects(clone, graph);
  if (clone->nodes.count == graph->nodes.count) return clone;
  destroy_graph(clone);
  return NULL;
}

Node *clone_of(const Graph *clone, const Node *original) {
  for (size_t i = 0; clone && i < clone->nodes.count; i++)
    if (((Node *)clone->nodes.items[i])->original == original) return clone->nodes.items[i];
  return NULL;
}

static void free_node(Node *node) {
  drop(node->command);
  clear(&node->dependencies);
  clear(&node->dependents);
  free(node);
}

void destroy_graph(Graph *graph) {
  for (size_t i = 0; i < graph->nodes.count; i++) free_node(graph->nodes.items[i]);
  clear(&graph->nodes);
  release_user_objects(graph);
  free(graph);
}

EXPORT int hipGraphCreate(Graph **result, unsigned flags) {
  REQUIRE(result && !flags, hipErrorInvalidValue);
  *result = NEW(Graph);
  return succeed();
}

EXPORT int hipGraphDestroy(Graph *graph) {
  REQUIRE(graph, hipErrorInvalidValue);
  destroy_graph(graph);
  return succeed();
}
ALIAS(hipGraphExecDestroy, hipGraphDestroy)

EXPORT int hipGraphClone(Graph **result, const Graph *graph) {
  REQUIRE(result && graph && (*result = clone_in_order(graph)), hipErrorInvalidValue);
  return succeed();
}

EXPORT int hipGraphNodeFindInClone(Node **result, const Node *original, const Graph *clone) {
  REQUIRE(result && original && (*result = clone_of(clone, original)), hipErrorInvalidValue);
  return succeed();
}

EXPORT int hipGraphDestroyNode(Node *node) {
  REQUIRE(node, hipErrorInvalidValue);
  while (node->dependencies.count) remove_edge(node->dependencies.items[0], node);
  while (node->dependents.count) remove_edge(node, node->dependents.items[0]);
  discard(&node->graph->nodes, node);
  free_node(node);
  return succeed();
}

EXPORT int hipGraphAddDependencies(Graph *graph, void **from, void **to, size_t count) {
  REQUIRE(graph && ((from && to) || !count), hipErrorInvalidValue);
  for (size_t i = 0; i < count; i++) {
    TRY(check_dependencies(graph, (List){(void *[]){from[i], to[i]}, 2}));
    REQUIRE(!contains(((Node *)from[i])->dependents, to[i]), hipErrorInvalidValue);
    add_edge(from[i], to[i]);
  }
  return succeed();
}

EXPORT int hipGraphRemoveDependencies(Graph *graph, Node **from, Node **to, size_t count) {
  REQUIRE(graph && ((from && to) || !count), hipErrorInvalidValue);
  for (size_t i = 0; i < count; i++)
    REQUIRE(from[i] && to[i] && from[i]->graph == graph && remove_edge(from[i], to[i]),
            hipErrorInvalidValue);
  return succeed();
}

/* With no array, gives the count. Else fills the array, and pads it with nulls. */
static int give_nodes(List all, void **nodes, size_t *count) {
  REQUIRE(count, hipErrorInvalidValue);
  for (size_t i = 0; nodes && i < *count; i++) nodes[i] = i < all.count ? all.items[i] : NULL;
  if (!nodes || *count > all.count) *count = all.count;
  return succeed();
}

EXPORT int hipGraphGetNodes(const Graph *graph, void **nodes, size_t *count) {
  return graph ? give_nodes(graph->nodes, nodes, count) : fail(hipErrorInvalidValue);
}

EXPORT int hipGraphNodeGetDependencies(const Node *node, void **nodes, size_t *count) {
  return node ? give_nodes(node->dependencies, nodes, count) : fail(hipErrorInvalidValue);
}

EXPORT int hipGraphNodeGetDependentNodes(const Node *node, void **nodes, size_t *count) {
  return node ? give_nodes(node->dependents, nodes, count) : fail(hipErrorInvalidValue);
}

EXPORT int hipGraphGetRootNodes(const Graph *graph, void **nodes, size_t *count) {
  REQUIRE(graph, hipErrorInvalidValue);
  List roots = {0};
  for (size_t i = 0; i < graph->nodes.count; i++)
    if (!((Node *)graph->nodes.items[i])->dependencies.count) append(&roots, graph->nodes.items[i]);
  int error = give_nodes(roots, nodes, count);
  clear(&roots);
  return error;
}

EXPORT int hipGraphGetEdges(const Graph *graph, void **from, void **to, size_t *count) {
  REQUIRE(graph && !from == !to, hipErrorInvalidValue);
  List starts = {0}, ends = {0};
  for (size_t i = 0; i < graph->nodes.count; i++) {
    Node *node = graph->nodes.items[i];
    for (size_t n = 0; n < node->dependents.count; n++) {
      append(&starts, node);
      append(&ends, node->dependents.items[n]);
    }
  }
  int error = give_nodes(starts, from, count) ?: give_nodes(ends, to, count);
  clear(&starts);
  clear(&ends);
  return error;
}
