#include "recorder/record/driver.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "recorder/dump_settings.hpp"
#include "recorder/fence/slots.hpp"
#include "recorder/intercept/functions.hpp"
#include "recorder/record/driver_function.hpp"
#include "recorder/record/event.hpp"
#include "recorder/record/kernel_faults.hpp"
#include "recorder/record/notes.hpp"

namespace cuda_why::recorder {
namespace {

constinit DriverFunction get_current{"cuCtxGetCurrent"};
constinit DriverFunction get_primary_state{"cuDevicePrimaryCtxGetState"};
constinit DriverFunction get_pointer_attributes{"cuPointerGetAttributes"};
constinit DriverFunction register_log_callback{"cuLogsRegisterCallback"};
constinit DriverFunction function_name{"cuFuncGetName"};
constinit DriverFunction kernel_name{"cuKernelGetName"};
constinit DriverFunction function_parameter{"cuFuncGetParamInfo"};
constinit DriverFunction kernel_parameter{"cuKernelGetParamInfo"};
constinit DriverFunction stream_is_capturing{"cuStreamIsCapturing"};
constinit DriverFunction get_version{"cuDriverGetVersion"};
constinit DriverFunction get_device{"cuCtxGetDevice"};
constinit DriverFunction get_memory_info{"cuMemGetInfo_v2"};
constinit DriverFunction wait_for_context{"cuCtxSynchronize"};
constinit DriverFunction copy_to_host{"cuMemcpyDtoH_v2"};
constinit DriverFunction query_stream{"cuStreamQuery"};

constexpr std::array kDriverFunctions{
    &get_current, &get_primary_state,  &get_pointer_attributes, &register_log_callback, &function_name,
    &kernel_name, &function_parameter, &kernel_parameter,       &stream_is_capturing,   &get_version,
    &get_device,  &get_memory_info,    &wait_for_context,       &copy_to_host,          &query_stream};

constinit std::array<std::atomic<uint64_t>, 256> primary_contexts{};

void for_each_driver_function(auto visit) {
  for (DriverFunction* function : kDriverFunctions) visit(*function);
  if (!fence::is_on()) return;
  for (DriverFunction* function : fence::driver_functions()) visit(*function);
}

bool is_device(int device) { return static_cast<size_t>(device) < primary_contexts.size(); }

// The driver gives its reason, and then "Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuLaunchKernel", on the thread of
// the call. That shows the errors of calls that have no thunk.
void on_log_message(void* /*unused*/, int level, const char* message, size_t length) {
  constexpr int kError = 0;
  if (level != kError || is_calling_driver) return;
  decltype(Reason::text) text{};
  decltype(Reason::function) function{};
  int status = 0;
  copy_text(text, message, length);
  const char* result = std::strstr(text.data(), "Returning ");
  if (result == nullptr || std::sscanf(result, "Returning %d %*s from %55s", &status, function.data()) != 2)
    return note_reason(message, length);
  if (is_sticky(status)) note_fault();
  const bool has_thunk = find_function(function.data()) != nullptr;  // That notes the error itself.
  if (has_thunk) return;
  const bool is_probe = std::strstr(function.data(), "CtxGet") != nullptr;  // The runtime's, before there is a context.
  const bool is_worth_noting = is_sticky(status) || (has_reason() && !is_probe);
  if (is_worth_noting) note_error({.status = status, .call = event_here()}, function.data());
}

bool is_set_to(const char* name, const char* value) {
  const char* actual = getenv(name);
  return actual != nullptr && std::strcmp(actual, value) == 0;
}

// Of the two variables by which `run` asks for small dumps, the one that this driver does not need; or null.
const char* needless_dump_variable() {
  using namespace dump_settings;
  int version = 0;
  const bool are_both_ours =
      the_record.asks_for_dumps != 0 && is_set_to(kFlags, kSkipAllMemory) && is_set_to(kLightweight, "1");
  if (!are_both_ours || !ask(get_version, &version)) return nullptr;
  return version >= kKnowsEveryFlag ? kLightweight : kFlags;
}

// Returns the variable's old entry. Unlike unsetenv, this moves nothing that other threads may be reading.
char* swap_variable(const char* name, char* replacement) {
  const size_t length = std::strlen(name);
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') return std::exchange(*entry, replacement);
  }
  return nullptr;
}

}  // namespace

constinit thread_local bool is_calling_driver = false;

// Driver 550 prints a warning when it sees both variables, and another for skip_constbank_memory.
int start_driver(const Call& call) {
  static constinit std::array placeholder = std::to_array("CUDA_WHY_HIDDEN=");
  const char* needless = needless_dump_variable();
  char* hidden = needless != nullptr ? swap_variable(needless, placeholder.data()) : nullptr;
  const int status = call.forward();
  if (hidden != nullptr) swap_variable("CUDA_WHY_HIDDEN", hidden);
  return status;
}

void offer_driver_function(const char* name, uint64_t address) {
  for_each_driver_function([&](DriverFunction& function) {
    if (std::strcmp(name, function.name) == 0) function.address = address;
  });
}

void forget_driver_between(uint64_t start, uint64_t end) {
  for_each_driver_function([&](DriverFunction& function) {
    if (function.address >= start && function.address < end) function.address = 0;
  });
}

uint64_t current_context() {
  uint64_t context = 0;
  return ask(get_current, &context) ? context : 0;
}

int current_device() {
  int device = 0;
  return current_context() != 0 && ask(get_device, &device) ? device : 0;
}

GpuMemory ask_about_gpu_memory() {
  GpuMemory memory;
  return current_context() != 0 && ask(get_memory_info, &memory.free, &memory.capacity) ? memory : GpuMemory{};
}

int status_of_default_stream() { return current_context() != 0 ? query_stream.status(uint64_t{0}) : 0; }

int wait_for_current_context() { return wait_for_context.status(); }

bool copy_when_gpu_is_idle(uint64_t address, std::span<uint8_t> to) {
  return wait_for_current_context() == 0 && ask(copy_to_host, to.data(), address, to.size());
}

void set_primary_context(int device, uint64_t context) {
  if (is_device(device)) primary_contexts[device] = context;
}

uint64_t primary_context(int device) { return is_device(device) ? primary_contexts[device].load() : 0; }

bool is_primary_context_active(int device) {
  unsigned flags = 0;
  int is_active = 1;
  return !ask(get_primary_state, device, &flags, &is_active) || is_active != 0;
}

MemoryFacts ask_about_memory(uint64_t address) {
  constexpr int kMemoryType = 2;  // CU_POINTER_ATTRIBUTE_MEMORY_TYPE
  constexpr int kRangeSize = 12;  // CU_POINTER_ATTRIBUTE_RANGE_SIZE
  constexpr unsigned kHost = 1;   // CU_MEMORYTYPE_HOST
  unsigned type = 0;
  uint64_t size = 0;
  std::array attributes{kMemoryType, kRangeSize};
  std::array<void*, 2> answers{&type, &size};
  ask(get_pointer_attributes, 2U, attributes.data(), answers.data(), address);
  return {.is_on_host = type == kHost, .size = size};
}

// A program mostly launches one kind, and the driver logs each question that it refuses. So the last kind is tried
// first.
KernelName ask_kernel_name(uint64_t handle) {
  static constinit std::atomic<bool> last_was_function = false;
  const bool guess = last_was_function;
  for (const bool is_function : {guess, !guess}) {
    const char* text = nullptr;
    if (!ask(is_function ? function_name : kernel_name, &text, handle) || text == nullptr) continue;
    last_was_function = is_function;
    return {.text = text, .is_function = is_function};
  }
  return {};
}

bool ask_parameter(uint64_t handle, const KernelName& name, uint64_t index, Parameter& answer) {
  return name.text[0] != '\0' &&
         ask(name.is_function ? function_parameter : kernel_parameter, handle, index, &answer.offset, &answer.size);
}

bool is_capturing(uint64_t stream) {
  constexpr uint64_t kPerThreadStream = 2;  // The other default stream cannot be captured.
  int status = 0;
  return ask(stream_is_capturing, stream != 0 ? stream : kPerThreadStream, &status) && status != 0;
}

void listen_to_driver_log() {
  void* handle = nullptr;
  if (register_log_callback.address == 0) return;
  ask(register_log_callback, on_log_message, static_cast<void*>(nullptr), &handle);
  register_log_callback.address = 0;  // Programs call cuInit many times.
}

}  // namespace cuda_why::recorder
