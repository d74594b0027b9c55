// A stand-in for libcuda and libcudart, under which TVM's own CUDA runtime runs unchanged.
//
// Each CUDA thread is a fiber, and each warp runs as far ahead as barriers let it, so that a missing one shows.
// Fresh memory holds NaNs, and an allocation ends at a guard page. A "cubin" is a shared library.
#include <dlfcn.h>
#include <elf.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "kernel.h"

Dim threadIdx, blockIdx;
extern "C" {
long launches, graph_launches, host_bytes;  // Tests read these,
long backwards;                             // and set this to turn the order of blocks and threads around.
}

namespace {
enum Status { OK, INVALID = 1, NO_MEMORY = 2, BAD_IMAGE = 200, ILLEGAL = 715, UNSUPPORTED = 801, CAPTURING = 900 };
enum State { READY, AT_WARP, AT_BARRIER, DONE };
using Collective = void (*)(void** lanes);
struct Launch { Kernel* kernel; unsigned blocks, threads; std::vector<float*> arguments; };
using Graph = std::vector<Launch>;

struct Fiber { jmp_buf context; bool started; State state; Collective op; void* operand; } fibers[1024], *self;
jmp_buf scheduler;
Launch* running;
alignas(16) char shared[48 * 1024];
unsigned shared_bytes;

void suspend(State state) {
  self->state = state;
  if (!_setjmp(self->context)) _longjmp(scheduler, 1);
}

void fiber_main() {
  for (;; suspend(DONE)) running->kernel->run(running->arguments.data());
}

void resume(Fiber* fiber) {
  self = fiber, threadIdx.x = fiber - fibers;
  if (_setjmp(scheduler)) return;
  if (fiber->started) _longjmp(fiber->context, 1);
  static ucontext_t start;
  getcontext(&start);
  start.uc_stack = {malloc(1 << 17), 0, 1 << 17};
  makecontext(&start, fiber_main, 0);
  fiber->started = true;
  setcontext(&start);
}

// All 32 lanes hand in an operand, and `op` then runs once for the whole warp.
void collective(void* operand, Collective op) { self->operand = operand, self->op = op, suspend(AT_WARP); }

unsigned in_order(unsigned i, unsigned count) { return backwards ? count - 1 - i : i; }
unsigned count_in(State state, Fiber* first, unsigned n) {
  return std::count_if(first, first + n, [=](Fiber& fiber) { return fiber.state == state; });
}

Status run_warp(Fiber* warp, unsigned lanes) {
  for (;;) {
    for (unsigned i = 0; i < lanes; i++)
      if (Fiber* lane = warp + in_order(i, lanes); lane->state == READY) resume(lane);
    if (!count_in(AT_WARP, warp, lanes)) return OK;
    void* operands[32];
    for (unsigned i = 0; i < 32; i++) {
      if (i >= lanes || warp[i].state != AT_WARP || warp[i].op != warp->op) return ILLEGAL;
      operands[i] = warp[i].operand, warp[i].state = READY;
    }
    warp->op(operands);
  }
}

Status run(Launch& launch) {
  running = &launch, launches++;
  unsigned threads = launch.threads, warps = (threads + 31) / 32;
  for (unsigned block = 0; block < launch.blocks; block++) {
    blockIdx.x = in_order(block, launch.blocks), shared_bytes = 0;
    for (unsigned waiting = threads; waiting; waiting = count_in(AT_BARRIER, fibers, threads)) {
      if (waiting != threads) return ILLEGAL;  // Some threads never reach the barrier.
      for (unsigned i = 0; i < threads; i++) fibers[i].state = READY;
      for (unsigned i = 0; i < warps; i++)
        if (unsigned first = in_order(i, warps) * 32; run_warp(fibers + first, std::min(32u, threads - first)))
          return ILLEGAL;
    }
  }
  return OK;
}

// A register holds P elements: two halves, or one TF32, whose low bits the hardware ignores.
template <int P> float element(Word word, int which) {
  if (P == 2) return reinterpret_cast<_Float16*>(&word)[which];
  return word &= 0xffffe000, reinterpret_cast<float&>(word);
}

// The layouts are those of the PTX ISA's sections on the fragments of mma.m16n8k16 and mma.m16n8k8.
struct Fragments { Word a[4], b[2]; float c[4]; };
template <int P> void mma(void** operands) {
  auto lanes = reinterpret_cast<Fragments**>(operands);
  float a[16][8 * P], b[8][8 * P];
  for (int i = 0; i < 32; i++)
    for (int r = 0; r < 4; r++)
      for (int e = 0; e < P; e++) {
        a[i / 4 + r % 2 * 8][(r / 2 * 4 + i % 4) * P + e] = element<P>(lanes[i]->a[r], e);
        if (r < 2) b[i / 4][(r * 4 + i % 4) * P + e] = element<P>(lanes[i]->b[r], e);
      }
  for (int i = 0; i < 32; i++)
    for (int r = 0; r < 4; r++)
      for (int k = 0; k < 8 * P; k++) lanes[i]->c[r] += a[i / 4 + r / 2 * 8][k] * b[i % 4 * 2 + r % 2][k];
}

const size_t GUARD = 1 << 20;
std::map<char*, size_t> mappings;
std::map<char*, size_t>::iterator mapping_of(const void* pointer) {
  auto after = mappings.upper_bound((char*)pointer);
  if (after == mappings.begin()) return mappings.end();
  return --after, pointer < after->first + after->second ? after : mappings.end();
}
bool on_device(const void* pointer) { return mapping_of(pointer) != mappings.end(); }

Graph* capture;
void* captured_stream;
}  // namespace

void __syncthreads() { suspend(AT_BARRIER); }
unsigned __cvta_generic_to_shared(void* pointer) { return (char*)pointer - shared; }

float* shared_floats(unsigned count) {
  if (4 * count > sizeof shared || (shared_bytes && shared_bytes != 4 * count)) abort();
  if (!shared_bytes) memset(shared, 0xff, sizeof shared), shared_bytes = 4 * count;
  return reinterpret_cast<float*>(shared);
}

void cvt_rn_f16x2_f32(Word& pair, float high, float low) {
  _Float16 halves[] = {_Float16(low), _Float16(high)};
  memcpy(&pair, halves, 4);
}

void cvt_rna_tf32_f32(Word& rounded, float value) {
  rounded = value == value ? (reinterpret_cast<Word&>(value) + 0x1000) & 0xffffe000 : 0x7fffe000;
}

void ldmatrix_sync_aligned_m8n8_x4_shared_b16(Word& a, Word& b, Word& c, Word& d, Word address) {
  if (address % 16 || address + 16 > shared_bytes) abort();
  struct Lane { Word address, words[4]; } mine{address};
  collective(&mine, [](void** operands) {
    auto lanes = reinterpret_cast<Lane**>(operands);
    for (int i = 0; i < 32; i++)
      for (int m = 0; m < 4; m++) memcpy(lanes[i]->words + m, shared + lanes[m * 8 + i / 4]->address + i % 4 * 4, 4);
  });
  a = mine.words[0], b = mine.words[1], c = mine.words[2], d = mine.words[3];
}

#define MMA(shape, P)                                                                                       \
  void mma_sync_aligned_##shape(float& d0, float& d1, float& d2, float& d3, Word a0, Word a1, Word a2,      \
                                Word a3, Word b0, Word b1, float c0, float c1, float c2, float c3) {        \
    Fragments mine{{a0, a1, a2, a3}, {b0, b1}, {c0, c1, c2, c3}};                                           \
    collective(&mine, mma<P>);                                                                              \
    d0 = mine.c[0], d1 = mine.c[1], d2 = mine.c[2], d3 = mine.c[3];                                         \
  }
MMA(m16n8k16_row_col_f32_f16_f16_f32, 2)
MMA(m16n8k8_row_col_f32_tf32_tf32_f32, 1)

extern "C" {
int cudaMalloc(void** pointer, size_t size) {
  if (capture) return CAPTURING;
  size_t used = (size + 15) / 16 * 16, body = (used + 4095) / 4096 * 4096;
  if (size > 1ul << 31) return NO_MEMORY;
  char* base = (char*)mmap(0, body + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED || mprotect(base + GUARD, body, PROT_READ | PROT_WRITE)) return NO_MEMORY;
  memset(base + GUARD, 0xff, body);
  mappings[base] = body + 2 * GUARD;
  return *pointer = base + GUARD + body - used, OK;
}
int cudaFree(void* pointer) {
  auto mapping = mapping_of(pointer);
  return munmap(mapping->first, mapping->second), mappings.erase(mapping), OK;
}
int cudaMemcpy(void* to, void* from, size_t size) {
  if (capture) return CAPTURING;
  if (!on_device(to) && !on_device(from)) return INVALID;
  host_bytes += on_device(to) && on_device(from) ? 0 : size;
  return memmove(to, from, size), OK;
}
int cudaMemcpyAsync(void* to, void* from, size_t size) { return cudaMemcpy(to, from, size); }
int cudaMemGetInfo(size_t* free, size_t* all) { return *free = *all = 1ul << 31, OK; }
int cudaGetDevice(int* number) { return *number = 0, OK; }
int cudaGetDeviceCount(int* count) { return *count = 1, OK; }
int cudaDeviceGetAttribute(int* value, int which) {  // Only the architecture, which is sm_90.
  return which == 75 || which == 76 ? (*value = which == 75 ? 9 : 0, OK) : UNSUPPORTED;
}
int cudaStreamCreateWithFlags(void** stream) { return *stream = malloc(1), OK; }
int cudaStreamDestroy(void* stream) { return free(stream), OK; }
int cudaStreamSynchronize() { return capture ? CAPTURING : OK; }
int cudaStreamBeginCapture(void* stream) {
  return stream && !capture ? (capture = new Graph, captured_stream = stream, OK) : CAPTURING;
}
int cudaStreamEndCapture(void*, Graph** graph) { return *graph = capture, capture = nullptr, OK; }
int cudaGraphInstantiate(Graph** ready, Graph* graph) { return *ready = new Graph(*graph), OK; }
int cudaGraphDestroy(Graph* graph) { return delete graph, OK; }
int cudaGraphExecDestroy(Graph* graph) { return delete graph, OK; }
int cudaGraphLaunch(Graph* graph) {
  for (Launch& launch : *graph)
    if (Status status = run(launch)) return status;
  return graph_launches++, OK;
}

int cuModuleLoadData(void** module, const Elf64_Ehdr* image) {
  // The loader knows a library by its name, so each gets one of its own.
  static int serial;
  char folder[] = "/tmp/emulated-XXXXXX";
  std::string path = mkdtemp(folder) + ("/" + std::to_string(serial++));
  FILE* file = fopen(path.c_str(), "wb");
  fwrite(image, image->e_shoff + image->e_shnum * image->e_shentsize, 1, file), fclose(file);
  *module = dlopen(path.c_str(), RTLD_NOW);
  return unlink(path.c_str()), rmdir(folder), *module ? OK : BAD_IMAGE;
}
int cuModuleUnload(void* module) { return dlclose(module); }
int cuModuleGetFunction(void** kernel, void* module, const char* name) {
  return (*kernel = dlsym(module, (name + std::string("_entry")).c_str())) ? OK : INVALID;
}
struct Configuration { unsigned grid[3], block[3], shared; void* stream; };
int cuLaunchKernelEx(const Configuration* c, Kernel* kernel, float*** arguments) {
  Launch launch{kernel, c->grid[0], c->block[0]};
  if (!launch.blocks || !launch.threads || launch.threads > 1024) return INVALID;
  for (unsigned i = 0; i < kernel->parameters; i++) launch.arguments.push_back(*arguments[i]);
  if (!std::all_of(launch.arguments.begin(), launch.arguments.end(), on_device)) return INVALID;
  if (!capture) return run(launch);
  return c->stream == captured_stream ? (capture->push_back(launch), OK) : CAPTURING;
}

const char* cudaGetErrorString(int status) { return status == NO_MEMORY ? "out of memory" : "emulated fault"; }
const char* cudaGetErrorName(int status) { return cudaGetErrorString(status); }
int cuGetErrorName(int status, const char** text) { return *text = cudaGetErrorString(status), OK; }
int cuGetErrorString(int status, const char** text) { return cuGetErrorName(status, text); }

#define ANSWER(function, status) int function() { return status; }
ANSWER(cudaSetDevice, OK) ANSWER(cudaGetLastError, OK) ANSWER(cudaPeekAtLastError, OK)
#define LACK(function) ANSWER(function, UNSUPPORTED)
LACK(cudaMallocHost) LACK(cudaFreeHost) LACK(cudaMemcpyPeerAsync) LACK(cudaStreamCreate) LACK(cudaStreamWaitEvent)
LACK(cudaEventCreate) LACK(cudaEventDestroy) LACK(cudaEventRecord) LACK(cudaEventSynchronize)
LACK(cudaEventElapsedTime) LACK(cudaGetDeviceProperties) LACK(cuDeviceGetName) LACK(cuFuncSetAttribute)
LACK(cuTensorMapEncodeTiled)
}
