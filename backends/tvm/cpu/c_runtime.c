// The C interface of a saved module: its memory, its table of calls and its threads. It holds no kernels.
//
// c_interface.py puts the module's header and tables in place of the line below, and ends with its `run`.

#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/auxv.h>
#endif

#define COUNT(array) (sizeof(array) / sizeof *(array))

// Region 0 is the arena. The caller owns what is BORROWED, and only the setup reads WEIGHTS.
struct region { enum { BLANK, BORROWED, STORED, WEIGHTS } kind; int64_t floats; };
// A word of the table of calls: a kernel, which begins a call, a number, or an offset into that region.
struct word { int region; int64_t value; };
enum { KERNEL = -1, NUMBER = -2 };
// If an output's rows are counted, `rows` is the region with their count, and `floats` the size of one.
struct output { int region, rows; int64_t floats; };

int netc_lead(int64_t *job, int64_t first, int64_t last);
int netc_help(int64_t *job, int64_t task, int64_t **wanted);

// MODULE

struct helper { struct API(t) *net; int64_t task; pthread_t thread; int asleep; };

struct API(t) {
  float *regions[COUNT(REGIONS)];
  int64_t words[COUNT(WORDS)], *calls[CALLS + 1], *job, tasks;
  struct helper *helpers;
  int helping, closing;
  uint64_t runs;
  pthread_mutex_t lock;
  pthread_cond_t changed;
};

// Memory

static size_t bytes_of(const API(t) *net, size_t region) {
  return 4 * (REGIONS[region].floats + (region ? 1 : net->tasks * PRIVATE));
}

static void *zeros(size_t bytes) {
  void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? NULL : memory;
}

static void release(API(t) *net, size_t region) {
  if (net->regions[region] && REGIONS[region].kind != BORROWED)
    munmap(net->regions[region], bytes_of(net, region));
  net->regions[region] = NULL;
}

static size_t job_bytes(const API(t) *net) { return 8 * (JOB_CLAIMS + JOB_LINE * net->tasks); }

static int allocate(API(t) *net) {
  for (size_t region = 0; region < COUNT(REGIONS); region++)
    if (REGIONS[region].kind != BORROWED && !(net->regions[region] = zeros(bytes_of(net, region)))) return 0;
#ifdef MADV_HUGEPAGE
  madvise(net->regions[0], bytes_of(net, 0), MADV_HUGEPAGE);
#endif
  return (net->job = zeros(job_bytes(net))) && (net->helpers = calloc(net->tasks, sizeof *net->helpers));
}

// The weights, which follow the library in its own file

static char own_path[4096];

// The loader may have found the file by a relative path, and the program may change its folder later.
__attribute__((constructor)) static void find_own_path(void) {
  Dl_info library;
  if (!dladdr(own_path, &library) || !realpath(library.dli_fname, own_path)) own_path[0] = 0;
}

// The file ends in the offset and length of netc.json, and that ends in "places": [[region, offset, floats]].
static char *read_index(FILE *file) {
  long long start, length;
  if (fseeko(file, -40, SEEK_END) || fscanf(file, "%20lld %20lld", &start, &length) != 2) return NULL;
  char *index = length > 0 && length < 1 << 30 ? calloc(length + 1, 1) : NULL;
  if (index && !fseeko(file, start, SEEK_SET) && fread(index, length, 1, file)) return index;
  free(index);
  return NULL;
}

static int read_arrays(API(t) *net, FILE *file, const char *index) {
  char *next = strrchr(index, ':');
  for (size_t region = 0; next && region < COUNT(REGIONS); region++) {
    if (REGIONS[region].kind < STORED) continue;
    int64_t place[3], floats = REGIONS[region].floats;
    for (int i = 0; i < 3; i++) place[i] = strtoll(next + strcspn(next, "0123456789"), &next, 10);
    if (place[0] != (int64_t)region || place[2] != floats || fseeko(file, place[1], SEEK_SET)) return 0;
    if (fread(net->regions[region], 4, floats, file) != (size_t)floats) return 0;
  }
  return next != NULL;
}

static int read_weights(API(t) *net) {
  FILE *file = fopen(own_path, "rb");
  char *index = file ? read_index(file) : NULL;
  int whole = index && read_arrays(net, file, index);
  free(index);
  if (file) fclose(file);
  return whole;
}

// Threads

static int64_t tasks_for(int threads) {
  int64_t tasks = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
  cpu_set_t allowed;
  if (!sched_getaffinity(0, sizeof allowed, &allowed)) tasks = CPU_COUNT(&allowed);
#endif
  if (threads > 0 && threads < tasks) tasks = threads;
  return MAX_THREADS && MAX_THREADS < tasks ? MAX_THREADS : tasks;
}

// Linux often queues a thread on its waker's core though another is idle. So a helper is forbidden that core
// while it is being woken, and then allows itself all again.
static void allow_cores(pthread_t thread, int but_this_one) {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(getpid(), sizeof allowed, &allowed)) return;
  if (but_this_one) CPU_CLR(sched_getcpu(), &allowed);
  pthread_setaffinity_np(thread, sizeof allowed, &allowed);
#endif
}

// Helpers sleep between runs. The caller's thread does any task that they have not begun.
static void *serve(void *argument) {
  struct helper *helper = argument;
  API(t) *net = helper->net;
  for (uint64_t seen = 0;;) {
    pthread_mutex_lock(&net->lock);
    while ((helper->asleep = net->runs == seen)) pthread_cond_wait(&net->changed, &net->lock);
    int closing = net->closing;
    seen = net->runs;
    pthread_mutex_unlock(&net->lock);
    if (closing) return NULL;
    allow_cores(pthread_self(), 0);
    int64_t *wanted = net->job;
    netc_help(net->job, helper->task, &wanted);
  }
}

static void start_helpers(API(t) *net) {
  for (; net->helping < net->tasks - 1; net->helping++) {
    struct helper *helper = &net->helpers[net->helping];
    *helper = (struct helper){.net = net, .task = net->helping + 1};
    if (pthread_create(&helper->thread, NULL, serve, helper)) return;
  }
}

static void wake_helpers(API(t) *net, int closing) {
  pthread_mutex_lock(&net->lock);
  net->runs++, net->closing = closing;
  for (int i = 0; i < net->helping; i++)
    if (net->helpers[i].asleep) allow_cores(net->helpers[i].thread, 1);
  pthread_mutex_unlock(&net->lock);
  pthread_cond_broadcast(&net->changed);
}

// Running

static void make_calls(API(t) *net, int64_t first, int64_t last) {
  for (size_t i = 0, call = 0; i < COUNT(WORDS); i++) {
    struct word word = WORDS[i];
    if (word.region == KERNEL) net->calls[call++] = &net->words[i], word.value = (intptr_t)KERNELS[word.value];
    net->words[i] = word.value + (word.region < 0 ? 0 : (intptr_t)net->regions[word.region] / 4);
  }
  wake_helpers(net, 0);
  netc_lead(net->job, first, last);
}

__attribute__((unused)) static void widen(API(t) *net, int region, const unsigned char *restrict bytes) {
  float *restrict floats = net->regions[region];
  for (int64_t i = 0; i < REGIONS[region].floats; i++) floats[i] = bytes[i];
}

static const char *set_up(API(t) *net) {
  if (!(PROCESSOR_FITS)) return "this module is built for " ARCH ", which this processor lacks";
  if (!allocate(net)) return "there is not enough memory";
  if (!read_weights(net)) return "the module's file cannot be read, or has lost its weights, as strip makes it";
  net->job[0] = (intptr_t)net->calls, net->job[1] = net->tasks, net->job[2] = PRIVATE;
  start_helpers(net);
  make_calls(net, 0, SETUP);
  for (size_t region = 0; region < COUNT(REGIONS); region++)
    if (REGIONS[region].kind == WEIGHTS) release(net, region);
  return NULL;
}

API(t) *API(open)(int threads, const char **error) {
  API(t) *net = calloc(1, sizeof *net);
  const char *cause = "there is not enough memory";
  if (net) {
    net->tasks = tasks_for(threads);
    pthread_mutex_init(&net->lock, NULL);
    pthread_cond_init(&net->changed, NULL);
    cause = set_up(net);
  }
  if (error) *error = cause;
  if (cause) API(close)(net);
  return cause ? NULL : net;
}

const float *API(output)(const API(t) *net, int number, size_t *floats) {
  const struct output *output = number >= 0 && (size_t)number < COUNT(OUTPUTS) ? &OUTPUTS[number] : NULL;
  if (floats) *floats = !output ? 0 : output->floats * (output->rows ? (int64_t)*net->regions[output->rows] : 1);
  return output ? net->regions[output->region] : NULL;
}

void API(close)(API(t) *net) {
  if (!net) return;
  wake_helpers(net, 1);
  while (net->helping) pthread_join(net->helpers[--net->helping].thread, NULL);
  for (size_t region = 0; region < COUNT(REGIONS); region++) release(net, region);
  if (net->job) munmap(net->job, job_bytes(net));
  pthread_cond_destroy(&net->changed);
  pthread_mutex_destroy(&net->lock);
  free(net->helpers);
  free(net);
}
