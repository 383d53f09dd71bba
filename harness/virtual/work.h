/* Work for the device, and what orders it: streams, events and graphs.

   Every asynchronous call makes a Command and submits it to a stream. The command runs at once,
   unless the stream is capturing. Then it becomes a node of a graph. */
#pragma once
#include <pthread.h>
#include <time.h>

#include "runtime.h"

typedef struct Graph Graph;
typedef struct Stream Stream;

/* A hipEvent_t. */
typedef struct {
  unsigned flags;
  bool is_recorded, is_destroyed;
  struct timespec time;
  Stream *stream;
  uint64_t capture_id; /* of the capture in which it was last recorded, or 0 */
  List after;          /* the nodes of that capture that it follows */
  uint64_t host_function; /* the number of the last one that it comes after */
} Marker;

typedef struct {
  Kernel *kernel;
  uint64_t threads[3]; /* of the whole grid */
  dim3 block;
  size_t lds;
  void **arguments, **extra;
  bool is_cooperative;
} KernelCommand;

/* Rows of bytes, in slices. A pitch is the distance from one row or slice to the next. */
typedef struct {
  char *start;
  size_t row_pitch, slice_pitch;
} Rows;

typedef struct {
  size_t width, height, depth; /* hipExtent. The width counts bytes */
} Extent;

/* hipPitchedPtr */
typedef struct {
  char *start;
  size_t pitch, width, height;
} PitchedPointer;

typedef struct {
  Rows to, from;
  Extent extent;
  unsigned direction;
} CopyCommand;

typedef struct {
  Rows to;
  Extent extent;
  uint64_t value;
  unsigned value_bytes;
} FillCommand;

/* hipHostNodeParams */
typedef struct {
  void (*function)(void *);
  void *argument;
} HostCommand;

/* hipGraphNodeType */
typedef enum {
  KERNEL,
  COPY,
  FILL,
  HOST_FUNCTION,
  CHILD_GRAPH,
  NOTHING,
  WAIT_FOR_EVENT,
  RECORD_EVENT,
  ALLOCATE = 10,
  FREE,
} CommandType;

typedef struct {
  CommandType type;
  union {
    KernelCommand launch;
    CopyCommand copy;
    FillCommand fill;
    HostCommand host;
    Graph *graph;
    Marker *event;
    Memory memory;
  };
} Command;

/* A hipGraphNode_t. Nodes and graphs keep their memory, so that a later use gets an error. */
typedef struct Node {
  Graph *graph; /* NULL once it is destroyed */
  Command command;
  List dependencies, dependents;
  const struct Node *original; /* of a clone */
  bool is_disabled, is_captured;
  size_t unmet; /* for sorting */
  struct Node *clone;
} Node;

/* A hipGraph_t, or a hipGraphExec_t, which is a clone of one. */
struct Graph {
  enum { EDITABLE, EXECUTABLE, DESTROYED } state;
  List nodes, user_objects;
  List order; /* of a clone: its nodes in the order that they run */
  uint64_t flags;
  bool was_instantiated;
};

typedef struct {
  uint64_t id;
  Graph *graph;
  List streams; /* the first began it */
  int mode;
  pthread_t thread;
  bool is_invalidated, has_dropped_dependencies;
} Capture;

struct Stream {
  unsigned flags;
  int priority;
  uint64_t id;
  bool is_destroyed;
  Capture *capture;
  List last; /* the nodes on which the next captured one depends */
  uint64_t host_function; /* the number of the last one that it was put behind */
};
enum { NON_BLOCKING = 1 };

/* commands.c */
int check_command(const Command *command);
int run_command(const Command *command);
int submit(void *stream, Command command);
int run_synchronously(Command command);
Command kept(Command command); /* a copy that needs nothing of the caller's */
void drop(Command command);    /* frees such a copy */

/* streams.c */
extern Stream null_stream;
int find_stream(Stream **result, void *handle);
bool is_null_stream(const Stream *stream);
void use_per_thread_stream(bool for_null_handles);
void put_behind(Stream *stream, uint64_t host_function);
uint64_t host_function_before(const Stream *stream);

/* events.c */
int check_event(const Marker *event);
void record_now(Marker *event);

/* host_functions.c. They run one at a time, and are numbered from 1. */
int run_host_function(HostCommand host);
uint64_t running_host_function(void); /* 0 if none is running */
bool is_running(uint64_t host_function);
void await_host_function(void);
int await_host_function_briefly(void);

/* capture.c. Each check invalidates the captures that the call would have spoilt. */
int capture_command(Stream *stream, Command command);
Capture *find_capture(uint64_t id); /* NULL once it has ended */
int join_capture(Stream *stream, Capture *capture, List dependencies);
void leave_capture(Stream *stream);
int check_unsafe_call(void);
int check_no_capture(int error);
int check_waitable(Stream *stream);

/* graphs.c */
bool is_editable(const Graph *graph);
bool is_executable(const Graph *graph);
bool is_node(const Node *node);
bool has_memory_nodes(const Graph *graph);
Node *add_node(Graph *graph, Command command, List dependencies);
int check_dependencies(const Graph *graph, List dependencies);
Graph *clone_graph(const Graph *graph); /* NULL if it or a child has a cycle */
Node *clone_of(const Graph *clone, const Node *original);
void destroy_graph(Graph *graph);
int run_graph(const Graph *graph);

/* user_objects.c */
void share_user_objects(Graph *to, const Graph *from);
void release_user_objects(Graph *graph);

/* launches.c */
KernelCommand kernel_command(Kernel *kernel, dim3 grid, dim3 block, size_t lds, void **arguments,
                             void **extra);
int check_launch(const KernelCommand *launch);
int run_launch(const KernelCommand *launch);
void **copy_of_arguments(const KernelCommand *launch);

/* copies.c */
typedef struct CopyParameters CopyParameters; /* hipMemcpy3DParms */
Command copy_command(void *to, const void *from, size_t size, unsigned direction);
int copy_3d_command(Command *result, const CopyParameters *parameters);
int check_copy(const CopyCommand *copy);
void run_copy(const CopyCommand *copy);
int check_fill(const FillCommand *fill);
void run_fill(const FillCommand *fill);

/* pools.c */
int allocation_command(Command *result, size_t size);

/* mappings.c. These are hipMemLocation, hipMemAccessDesc and the start of hipMemAllocationProp. */
typedef struct {
  int type, index;
} Location;
typedef struct {
  Location location;
  int flags;
} Access;
enum { READ_AND_WRITE = 3 };
typedef struct {
  int type, handle_types;
  Location location;
  void *for_windows;
} AllocationProperties;
int check_location(const Location *location);
int check_properties(const AllocationProperties *properties);
