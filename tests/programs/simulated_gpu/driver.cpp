// A stand-in for libcuda that takes launches, for tests of what is recorded of them. Most kernels do nothing: a test
// says when one has faulted, and the next wait then fails as the real driver's does.
//
// One kernel is real: add(int* to, const int* from, long first, long end, long amount), where `from` may be null. It
// runs as late as it may, so memory that is reused or unmapped too early shows.
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "gpu.hpp"

using namespace simulated;

namespace {

constexpr int kRelaxedCapture = 2;

struct Kernel {
  std::string name;
  std::vector<size_t> sizes;
};

struct Addition {
  int* to;
  const int* from;
  long first;
  long end;
  long amount;
  int device;
};

using Graph = std::vector<Addition>;

std::array<int, 8> contexts{};
thread_local std::vector<int*> context_stack{contexts.data()};
thread_local int capture_mode = 0;
thread_local bool is_in_callback = false;
long current_pool = 0;
void* capturing = nullptr;
Graph captured;

std::deque<Addition>& queue = *new std::deque<Addition>;
long queued_so_far = 0;
bool is_stalled = false;
int pending_fault = kSuccess;
int sticky_error = kSuccess;
std::string assertion;

[[noreturn]] void give_up(const char* call, const char* why) {
  std::fprintf(stderr, "The simulated GPU: %s %s.\n", call, why);
  _exit(99);
}

bool may_use_elements(const int* elements, const Addition& work) {
  const auto is_usable = [&](long index) {
    return may_use(reinterpret_cast<uintptr_t>(elements) + index * sizeof(int), sizeof(int), work.device);
  };
  return is_usable(work.first) && is_usable(work.end - 1);
}

void run_next_kernel() {
  const Addition work = queue.front();
  queue.pop_front();
  if (!may_use_elements(work.to, work) || (work.from != nullptr && !may_use_elements(work.from, work)))
    pending_fault = kIllegalAddress;
  for (long i = work.first; pending_fault == kSuccess && i < work.end; ++i)
    work.to[i] = static_cast<int>((work.from != nullptr ? work.from[i] : 0) + work.amount);
}

void enqueue(const Addition& work) {
  queue.push_back(work);
  ++queued_so_far;
}

int make(void** handle) {
  *handle = new long{};
  return kSuccess;
}

}  // namespace

int simulated::current_device() { return static_cast<int>(context_stack.back() - contexts.data()); }

long simulated::setting(const char* variable, long otherwise) {
  const char* value = std::getenv(variable);
  return value != nullptr ? std::strtol(value, nullptr, 10) : otherwise;
}

void simulated::refuse_in_capture(const char* call) {
  if (capturing != nullptr && capture_mode != kRelaxedCapture) give_up(call, "was called during a capture");
}

// The text goes out in pieces, so that a listener has to join them.
int simulated::finish_work() {
  if (is_stalled) give_up("a wait", "would never end");
  while (!queue.empty()) run_next_kernel();
  if (sticky_error != kSuccess || pending_fault == kSuccess) return sticky_error;
  if (!assertion.empty()) {
    std::fprintf(stderr, "%.*s", 9, assertion.c_str());
    std::fputs(assertion.c_str() + 9, stderr);
    std::fputc('\n', stderr);
  }
  return sticky_error = pending_fault;
}

extern "C" {

void* simulated_kernel(const char* name, const size_t* sizes, size_t count) {
  return new Kernel{name, {sizes, sizes + count}};
}
void simulate_fault(int status, const char* text) { pending_fault = status, assertion = text; }
// As the real driver does with dumps on, some time after a wait has succeeded for a kernel whose last store was bad.
void simulate_late_dump() {
  std::thread([] {
    usleep(50'000);
    std::fprintf(stderr, "Starting GPU coredump generation%s\n", ", set CUDA_COREDUMP_SHOW_PROGRESS for more");
    sleep(1);
    std::abort();
  }).detach();
}
void simulate_stall(int is_on) { is_stalled = is_on != 0; }          // As when a collective waits for another rank.
void simulate_callback() { is_in_callback = true; }                  // This thread now runs a stream's host function.
long simulated_kernel_call(long number) { return syscall(number); }  // Without one, this would pass for the stub.

int cuDeviceGetCount(int* count) { return *count = static_cast<int>(setting("SIMULATED_GPUS", 1)), kSuccess; }
int cuDeviceCanAccessPeer(int* can, int, int) {
  return *can = static_cast<int>(setting("SIMULATED_PEERS", 1)), kSuccess;
}
int cuDeviceGetAttribute(int* value, int attribute, int) {
  constexpr int kMajor = 75;
  *value = static_cast<int>(attribute == kMajor ? setting("SIMULATED_MAJOR", 9) : setting("SIMULATED_FEATURES", 1));
  return kSuccess;
}

int cuDevicePrimaryCtxRetain(int** context, int device) { return *context = &contexts.at(device), kSuccess; }
int cuDevicePrimaryCtxReset_v2(int) { return kSuccess; }
int cuCtxGetCurrent(int** current) {
  if (is_in_callback) give_up("cuCtxGetCurrent", "was called from a host function");
  return *current = context_stack.back(), kSuccess;
}
int cuCtxSetCurrent(int* context) { return context_stack.back() = context, kSuccess; }
int cuCtxPushCurrent_v2(int* context) { return context_stack.push_back(context), kSuccess; }
int cuCtxPopCurrent_v2(int**) { return context_stack.pop_back(), kSuccess; }
int cuCtxGetDevice(int* device) { return *device = current_device(), kSuccess; }

int cuMemcpyHtoDAsync_v2(void*, const void*, size_t, void*) { return sticky_error; }
int cuMemcpyDtoH_v2(void* host, void* device, size_t size) {
  const int status = finish_work();
  if (status == kSuccess && host != nullptr && may_use(reinterpret_cast<uintptr_t>(device), size, current_device()))
    std::memcpy(host, device, size);
  return status;
}

int cuStreamCreate(void** stream, unsigned) { return make(stream); }
int cuStreamGetCtx(void*, int** context) { return cuCtxGetCurrent(context); }
int cuDeviceGetDefaultMemPool(long* pool, int) { return *pool = 0, kSuccess; }
int cuDeviceGetMemPool(long* pool, int) { return *pool = current_pool, kSuccess; }
int cuDeviceSetMemPool(int, long pool) { return current_pool = pool, kSuccess; }
int cuEventCreate(void** event, unsigned) { return make(event); }
int cuEventRecord(void*, void*) { return sticky_error; }
int cuStreamWaitEvent(void*, void*, unsigned) { return sticky_error; }
int cuStreamSynchronize(void*) { return finish_work(); }
int cuCtxSynchronize() { return refuse_in_capture("cuCtxSynchronize"), finish_work(); }

int cuCtxRecordEvent(void*, long* event) {
  if (capturing != nullptr) give_up("cuCtxRecordEvent", "was called during a capture");
  return *event = queued_so_far, sticky_error;
}
// The GPU gets a little further each time that it is asked.
int cuEventQuery(const long* event) {
  refuse_in_capture("cuEventQuery");
  if (!is_stalled && !queue.empty()) run_next_kernel();
  if (pending_fault != kSuccess) return pending_fault;
  return queued_so_far - static_cast<long>(queue.size()) >= *event ? kSuccess : kNotReady;
}

int cuFuncGetName(const char** name, Kernel* kernel) { return *name = kernel->name.c_str(), kSuccess; }
int cuFuncGetParamInfo(Kernel* kernel, size_t index, size_t* offset, size_t* size) {
  if (index >= kernel->sizes.size()) return kInvalidValue;
  *offset = 0;
  for (size_t i = 0; i < index; ++i) *offset += (kernel->sizes[i] + 7) / 8 * 8;
  *size = kernel->sizes[index];
  return kSuccess;
}
int cuLaunchKernel(Kernel* kernel, unsigned blocks_wide, unsigned, unsigned, unsigned threads_wide, unsigned, unsigned,
                   unsigned shared_bytes, void*, long** arguments, void**) {
  const bool is_refused = blocks_wide == 0 || threads_wide > 1024 || shared_bytes > 48 << 10;
  if (is_refused) return kInvalidValue;
  if (kernel->name != "add" && kernel->name != "cupy_add" && kernel->name != "_Z3addPiPKilll") return sticky_error;
  const Addition work{reinterpret_cast<int*>(*arguments[0]),
                      reinterpret_cast<int*>(*arguments[1]),
                      *arguments[2],
                      *arguments[3],
                      *arguments[4],
                      current_device()};
  capturing != nullptr ? captured.push_back(work) : enqueue(work);
  return sticky_error;
}

int cuThreadExchangeStreamCaptureMode(int* mode) { return std::swap(*mode, capture_mode), kSuccess; }
int cuStreamBeginCapture_v2(void* stream, int) { return capturing = stream, kSuccess; }
int cuStreamIsCapturing(void* stream, int* status) { return *status = stream == capturing, kSuccess; }
int cuStreamEndCapture(void*, Graph** graph) {
  return capturing = nullptr, *graph = new Graph(std::exchange(captured, {})), kSuccess;
}
int cuGraphInstantiateWithFlags(Graph** executable, const Graph* graph, uint64_t) {
  return *executable = new Graph(*graph), kSuccess;
}
int cuGraphLaunch(const Graph* graph, void*) {
  for (const Addition& work : *graph) enqueue(work);
  return sticky_error;
}

int cublasSgemm_v2(void*, int, int, int m, int, int, void*, void*, int lda, void*, int, void*, void*, int) {
  constexpr int kCublasInvalidValue = 7;
  return lda < m ? kCublasInvalidValue : kSuccess;
}
}
