/* Makes a test runner report to its supervisor, and wait for an answer, between its tests. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define LONGEST_ARGUMENT (128 << 10)
#define REAL(name) ((__typeof(name) *)dlsym(RTLD_NEXT, #name))

/* What pthread_atfork calls. That one is not in the shared C library. */
int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);

static pid_t runner; /* 0 in the programs that the runner starts */
static int supervisor = -1, stream = -1, is_ctest;
static struct sockaddr nowhere;

/* A death test's process is meant to go wrong, so what it does is kept apart. */
static void enter_death_test(void) {
  const char *journal = getenv("GFXMATRIX_DEATH_JOURNAL");
  if (journal) setenv("GFXMATRIX_JOURNAL", journal, 1);
}

/* GoogleTest sends the standard error of a death test to a file of this name. */
static void after_fork(void) {
  char file[4096] = "";
  if (readlink("/proc/self/fd/2", file, sizeof file - 1) > 0 && strstr(file, "captured_stream"))
    enter_death_test();
}

static void read_last_argument(char **word) {
  const char *path = getenv("GFXMATRIX_LAST_ARGUMENT");
  if (!path) return;
  FILE *file = fopen(path, "re");
  static char *text; /* so that a leak checker still finds it once GoogleTest has dropped it */
  size_t room = 0;
  if (!file || getdelim(&text, &room, 0, file) < 0) perror(path), abort();
  *word = text;
  fclose(file);
  unsetenv("GFXMATRIX_LAST_ARGUMENT");
}

/* A death test may start the program again with the same arguments, and a filter of its own. */
int execv(const char *path, char *const *words) {
  for (char **word = (char **)words; *word; word++)
    if (strlen(*word) >= LONGEST_ARGUMENT && !strncmp(*word, "--gtest_filter=", 15))
      *word = "--gtest_filter=";
  return execve(path, words, environ);
}

__attribute__((constructor)) static void start(int count, char **words) {
  if (count && strstr(words[count - 1], "--gtest_internal_run_death_test=")) enter_death_test();
  const char *setting = getenv("GFXMATRIX_RELAY");
  if (!setting || sscanf(setting, "%d %d", &supervisor, &is_ctest) != 2) return;
  unsetenv("GFXMATRIX_RELAY");
  read_last_argument(&words[count - 1]);
  fcntl(supervisor, F_SETFD, FD_CLOEXEC);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  __register_atfork(NULL, NULL, after_fork, NULL);
  runner = getpid();
}

/* Sends the text. The answer is one line of variables to set, with tabs between them. */
static void report(const char *text, size_t size) {
  fflush(stdout); /* so that what a test printed counts as that test's */
  for (ssize_t sent; size; text += sent, size -= sent)
    if ((sent = TEMP_FAILURE_RETRY(send(supervisor, text, size, MSG_NOSIGNAL))) < 0) return;
  char answer[3 * PATH_MAX];
  size_t used = 0;
  do {
    ssize_t more = TEMP_FAILURE_RETRY(read(supervisor, answer + used, sizeof answer - used));
    if (more <= 0) return;
    used += more;
  } while (answer[used - 1] != '\n');
  answer[used - 1] = 0;
  for (char *rest = answer, *one; (one = strsep(&rest, "\t"));)
    if (*one) putenv(strdup(one));
}

/* GoogleTest is told to stream its results to this host. No network is involved: these two
   functions give it a socket that leads nowhere, and `write` takes what it sends. */
int getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                struct addrinfo **found) {
  if (!host || strcmp(host, "gfxmatrix.invalid")) return REAL(getaddrinfo)(host, port, hints, found);
  unsetenv("GTEST_STREAM_RESULT_TO"); /* a program that a test starts is part of that test */
  *found = calloc(1, sizeof **found);
  **found = (struct addrinfo){.ai_family = AF_UNIX, .ai_socktype = SOCK_STREAM, .ai_addr = &nowhere};
  return 0;
}

int connect(int socket, __CONST_SOCKADDR_ARG address, socklen_t size) {
  if (address.__sockaddr__ != &nowhere) return REAL(connect)(socket, address, size);
  stream = socket;
  return 0;
}

static int starts_with(const char *text, size_t size, const char *word) {
  return size >= strlen(word) && !memcmp(text, word, strlen(word));
}

ssize_t write(int file, const void *bytes, size_t size) {
  static __typeof(write) *real_write;
  if (file >= 0 && file == stream) {
    if (getpid() == runner) report(bytes, size);
    if (starts_with(bytes, size, "event=TestProgramEnd")) stream = -1; /* it is closed next */
    if (starts_with(bytes, size, "event=TestStart")) {
      void (*restart_seeds)(void) = dlsym(RTLD_DEFAULT, "gfxmatrixRestartSeeds");
      if (restart_seeds) restart_seeds();
    }
    return size;
  }
  if (!real_write) real_write = REAL(write);
  ssize_t written = real_write(file, bytes, size);
  /* CTest logs this word just before it starts a test's process. */
  if (is_ctest && getpid() == runner && memmem(bytes, size, " Start ", 7)) report("\n", 1);
  return written;
}
