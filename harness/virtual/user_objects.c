/* User objects: a program's resources, which live for as long as a graph needs them. */
#include "work.h"

typedef struct {
  HostCommand destructor;
  _Atomic unsigned references;
} UserObject;

static void release(UserObject *object, unsigned count) {
  if (object->references < count || (object->references -= count)) return;
  object->destructor.function(object->destructor.argument);
  free(object);
}

/* A graph lists an object once for each reference that it holds. */
void share_user_objects(Graph *to, const Graph *from) {
  assign(&to->user_objects, from->user_objects);
  for (size_t i = 0; i < to->user_objects.count; i++)
    ((UserObject *)to->user_objects.items[i])->references++;
}

void release_user_objects(Graph *graph) {
  for (size_t i = 0; i < graph->user_objects.count; i++) release(graph->user_objects.items[i], 1);
  clear(&graph->user_objects);
}

EXPORT int hipUserObjectCreate(UserObject **result, void *resource, void (*destroy)(void *),
                               int references, unsigned flags) {
  enum { NO_DESTRUCTOR_SYNC = 1 };
  REQUIRE(result && destroy && references > 0 && flags == NO_DESTRUCTOR_SYNC, hipErrorInvalidValue);
  *result = NEW(UserObject, {destroy, resource}, references);
  return succeed();
}

EXPORT int hipUserObjectRetain(UserObject *object, int count) {
  REQUIRE(object && count > 0, hipErrorInvalidValue);
  object->references += count;
  return succeed();
}

EXPORT int hipUserObjectRelease(UserObject *object, int count) {
  REQUIRE(object && count > 0, hipErrorInvalidValue);
  release(object, count);
  return succeed();
}

EXPORT int hipGraphRetainUserObject(Graph *graph, UserObject *object, int count, unsigned flags) {
  enum { MOVE = 1 };
  REQUIRE(graph && object && count > 0 && flags <= MOVE, hipErrorInvalidValue);
  if (flags != MOVE) object->references += count;
  while (count--) append(&graph->user_objects, object);
  return succeed();
}

EXPORT int hipGraphReleaseUserObject(Graph *graph, UserObject *object, int count) {
  REQUIRE(graph && object && count > 0, hipErrorInvalidValue);
  while (count-- && discard(&graph->user_objects, object)) release(object, 1);
  return succeed();
}
