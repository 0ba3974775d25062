#include "recorder/record/contexts.hpp"

#include <array>
#include <atomic>
#include <cstring>

namespace cuda_why::recorder {
namespace {

constinit std::atomic<uint64_t> get_current = 0;
constinit std::atomic<uint64_t> get_primary_state = 0;
constinit std::array<std::atomic<uint64_t>, 256> primary_contexts{};

bool is_device(int device) { return static_cast<size_t>(device) < primary_contexts.size(); }

}  // namespace

void offer_driver_function(const char* name, uint64_t address) {
  if (std::strcmp(name, "cuCtxGetCurrent") == 0) get_current = address;
  if (std::strcmp(name, "cuDevicePrimaryCtxGetState") == 0) get_primary_state = address;
}

void forget_driver_between(uint64_t start, uint64_t end) {
  if (get_current >= start && get_current < end) get_current = get_primary_state = 0;
}

uint64_t current_context() {
  const auto ask = reinterpret_cast<int (*)(uint64_t*)>(get_current.load());
  uint64_t context = 0;
  return ask != nullptr && ask(&context) == 0 ? context : 0;
}

void set_primary_context(int device, uint64_t context) {
  if (is_device(device)) primary_contexts[device] = context;
}

uint64_t primary_context(int device) { return is_device(device) ? primary_contexts[device].load() : 0; }

bool is_primary_context_active(int device) {
  const auto ask = reinterpret_cast<int (*)(int, unsigned*, int*)>(get_primary_state.load());
  unsigned flags = 0;
  int is_active = 1;
  return ask == nullptr || ask(device, &flags, &is_active) != 0 || is_active != 0;
}

}  // namespace cuda_why::recorder
