/* Checks, runs and keeps a command of any type. */
#include "work.h"

int check_command(const Command *command) {
  switch (command->type) {
    case KERNEL: return check_launch(&command->launch);
    case COPY: return check_copy(&command->copy);
    case FILL: return check_fill(&command->fill);
    case HOST_FUNCTION: REQUIRE(command->host.function, hipErrorInvalidValue); break;
    case CHILD_GRAPH: REQUIRE(command->graph, hipErrorInvalidValue); break;
    case WAIT_FOR_EVENT:
    case RECORD_EVENT: REQUIRE(command->event, hipErrorInvalidValue); break;
    case FREE: REQUIRE(command->memory.base, hipErrorInvalidValue); break;
    case ALLOCATE:
    case NOTHING: break;
  }
  return hipSuccess;
}

int run_command(const Command *command) {
  TRY(await_host_function_briefly());
  switch (command->type) {
    case KERNEL: return run_launch(&command->launch);
    case COPY: run_copy(&command->copy); break;
    case FILL: run_fill(&command->fill); break;
    case HOST_FUNCTION: return run_host_function(command->host);
    case CHILD_GRAPH: return run_graph(command->graph);
    case RECORD_EVENT: record_now(command->event); break;
    case ALLOCATE: return allocate_promised(command->memory);
    case FREE: return remove_allocation(command->memory.base);
    case WAIT_FOR_EVENT:
    case NOTHING: break;
  }
  return hipSuccess;
}

int submit(void *handle, Command command) {
  Stream *stream;
  TRY(find_stream(&stream, handle) ?: check_command(&command));
  if (stream->capture) return capture_command(stream, command);
  TRY(run_command(&command));
  put_behind(stream, running_host_function());
  return succeed();
}

/* For the calls that wait for their work, which no capture allows. */
int run_synchronously(Command command) {
  TRY(check_no_capture(hipErrorStreamCaptureImplicit) ?: check_command(&command));
  if (is_running(host_function_before(&null_stream))) await_host_function();
  return run_command(&command) ?: succeed();
}

Command kept(Command command) {
  if (command.type == CHILD_GRAPH && command.graph) command.graph = clone_graph(command.graph);
  if (command.type == KERNEL) {
    command.launch.arguments = copy_of_arguments(&command.launch);
    command.launch.extra = NULL;
  }
  return command;
}

void drop(Command command) {
  if (command.type == CHILD_GRAPH && command.graph) destroy_graph(command.graph);
  if (command.type == KERNEL) free(command.launch.arguments);
}
