/* The shape of a graph: its nodes and edges, and the order in which they run. */
#include "work.h"

bool is_editable(const Graph *graph) { return graph && graph->state == EDITABLE; }
bool is_executable(const Graph *graph) { return graph && graph->state == EXECUTABLE; }
bool is_node(const Node *node) { return node && node->graph; }

static bool is_memory_node(const Node *node) {
  return node->command.type == ALLOCATE || node->command.type == FREE;
}

bool has_memory_nodes(const Graph *graph) {
  for (size_t i = 0; i < graph->nodes.count; i++)
    if (is_memory_node(graph->nodes.items[i])) return true;
  return false;
}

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
  REQUIRE(is_editable(graph) && (dependencies.items || !dependencies.count), hipErrorInvalidValue);
  for (size_t i = 0; i < dependencies.count; i++) {
    Node *node = dependencies.items[i];
    REQUIRE(node && node->graph == graph && !contains((List){dependencies.items, i}, node),
            hipErrorInvalidValue);
  }
  return hipSuccess;
}

/* Of the nodes that are ready, the newest goes first, so that a missing edge shows. The nodes of a
   cycle are left out. */
static List running_order(const Graph *graph) {
  List ready = {0}, order = {0};
  for (size_t i = 0; i < graph->nodes.count; i++) {
    Node *node = graph->nodes.items[i];
    if (!(node->unmet = node->dependencies.count)) append(&ready, node);
  }
  while (ready.count) {
    Node *node = ready.items[--ready.count];
    append(&order, node);
    for (size_t i = 0; i < node->dependents.count; i++) {
      Node *next = node->dependents.items[i];
      if (!--next->unmet) append(&ready, next);
    }
  }
  clear(&ready);
  return order;
}

Graph *clone_graph(const Graph *graph) {
  LOCKED;
  Graph *clone = NEW(Graph, .flags = graph->flags);
  Node **nodes = (Node **)graph->nodes.items;
  bool has_bad_child = false;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    Node *copy = nodes[i]->clone = add_node(clone, nodes[i]->command, (List){0});
    copy->original = nodes[i];
    copy->is_disabled = nodes[i]->is_disabled;
    has_bad_child |= copy->command.type == CHILD_GRAPH && !copy->command.graph;
  }
  for (size_t i = 0; i < graph->nodes.count; i++)
    for (size_t n = 0; n < nodes[i]->dependents.count; n++)
      add_edge(nodes[i]->clone, ((Node *)nodes[i]->dependents.items[n])->clone);
  share_user_objects(clone, graph);
  clone->order = running_order(clone);
  if (clone->order.count == graph->nodes.count && !has_bad_child) return clone;
  destroy_graph(clone);
  return NULL;
}

Node *clone_of(const Graph *clone, const Node *original) {
  for (size_t i = 0; clone && i < clone->nodes.count; i++)
    if (((Node *)clone->nodes.items[i])->original == original) return clone->nodes.items[i];
  return NULL;
}

static void destroy_node(Node *node) {
  drop(node->command);
  clear(&node->dependencies);
  clear(&node->dependents);
  node->graph = NULL;
}

void destroy_graph(Graph *graph) {
  for (size_t i = 0; i < graph->nodes.count; i++) destroy_node(graph->nodes.items[i]);
  clear(&graph->nodes);
  clear(&graph->order);
  release_user_objects(graph);
  graph->state = DESTROYED;
}

EXPORT int hipGraphCreate(Graph **result, unsigned flags) {
  REQUIRE(result && !flags, hipErrorInvalidValue);
  *result = NEW(Graph);
  return succeed();
}

EXPORT int hipGraphDestroy(Graph *graph) {
  REQUIRE(graph, hipErrorInvalidValue);
  REQUIRE(is_editable(graph), hipErrorIllegalState);
  destroy_graph(graph);
  return succeed();
}

EXPORT int hipGraphClone(Graph **result, const Graph *graph) {
  REQUIRE(result && is_editable(graph), hipErrorInvalidValue);
  REQUIRE(!has_memory_nodes(graph), hipErrorNotSupported);
  REQUIRE(*result = clone_graph(graph), hipErrorInvalidValue);
  return succeed();
}

EXPORT int hipGraphNodeFindInClone(Node **result, const Node *original, const Graph *clone) {
  REQUIRE(result && original && (*result = clone_of(clone, original)), hipErrorInvalidValue);
  return succeed();
}

EXPORT int hipGraphDestroyNode(Node *node) {
  REQUIRE(is_node(node), hipErrorInvalidValue);
  REQUIRE(!is_memory_node(node), hipErrorNotSupported);
  while (node->dependencies.count) remove_edge(node->dependencies.items[0], node);
  while (node->dependents.count) remove_edge(node, node->dependents.items[0]);
  discard(&node->graph->nodes, node);
  destroy_node(node);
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
  return is_editable(graph) ? give_nodes(graph->nodes, nodes, count) : fail(hipErrorInvalidValue);
}

EXPORT int hipGraphNodeGetDependencies(const Node *node, void **nodes, size_t *count) {
  return is_node(node) ? give_nodes(node->dependencies, nodes, count) : fail(hipErrorInvalidValue);
}

EXPORT int hipGraphNodeGetDependentNodes(const Node *node, void **nodes, size_t *count) {
  return is_node(node) ? give_nodes(node->dependents, nodes, count) : fail(hipErrorInvalidValue);
}

EXPORT int hipGraphGetRootNodes(const Graph *graph, void **nodes, size_t *count) {
  REQUIRE(is_editable(graph), hipErrorInvalidValue);
  List roots = {0};
  for (size_t i = 0; i < graph->nodes.count; i++)
    if (!((Node *)graph->nodes.items[i])->dependencies.count) append(&roots, graph->nodes.items[i]);
  int error = give_nodes(roots, nodes, count);
  clear(&roots);
  return error;
}

EXPORT int hipGraphGetEdges(const Graph *graph, void **from, void **to, size_t *count) {
  REQUIRE(is_editable(graph) && !from == !to, hipErrorInvalidValue);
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
