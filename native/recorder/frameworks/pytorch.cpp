#include "recorder/frameworks/pytorch.hpp"

#include <algorithm>
#include <string_view>

#include "recorder/base.hpp"
#include "recorder/crash/call_in.hpp"
#include "recorder/record/tensors.hpp"

namespace cuda_why::recorder {
namespace {

// The mangled names hold the parameters' types, so a release that changes those is not found.
constexpr const char* kReportUsage = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
constexpr const char* kReportShortage = "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE";
// What `stream << text` comes to in libstdc++.
constexpr const char* kInsert = "_ZSt16__ostream_insertIcSt11char_traitsIcEERSt13basic_ostreamIT_T0_ES6_PKS3_l";

// A c10::Device is a byte for its type and one for its index. It is passed on as the whole register that it came in.
using Device = uint64_t;
using ReportUsage = void(uint64_t address, int64_t size, size_t allocated, size_t reserved, Device device);
using ReportShortage = void(int64_t size, size_t allocated, size_t reserved, Device device);
using Insert = uint64_t(uint64_t stream, const char* text, int64_t length);

constinit Insert* insert = nullptr;
constinit ReportUsage* report_usage = nullptr;
constinit ReportShortage* report_shortage = nullptr;
constinit AddressRange operators;
constinit AddressRange runtime;  // The first that was loaded.

TensorRequest request_of(int64_t size, Device device) {
  return {.pool = Pool::pytorch, .device = static_cast<int8_t>(device >> 8), .size = static_cast<uint64_t>(size)};
}

// The size of a tensor that is freed is negative.
void watched_report_usage(uint64_t address, int64_t size, size_t allocated, size_t reserved, Device device) {
  if (size > 0 && !has_withdrawn()) note_tensor(request_of(size, device), address, address);
  if (size < 0 && !has_withdrawn()) note_freed_tensor(Pool::pytorch, address);
  report_usage(address, size, allocated, reserved, device);
}

void watched_report_shortage(int64_t size, size_t allocated, size_t reserved, Device device) {
  if (!has_withdrawn()) note_refused_tensor(request_of(size, device), reserved);
  report_shortage(size, allocated, reserved, device);
}

// The watchdog logs this at once, and aborts only a minute or more later. By then the absent rank may have moved on.
uint64_t watched_insert(uint64_t stream, const char* text, int64_t length) {
  constexpr std::string_view kTimeout = "] Watchdog caught collective operation timeout";
  const bool tells_of_timeout = length > 0 && memmem(text, length, kTimeout.data(), kTimeout.size()) != nullptr;
  if (tells_of_timeout) report_timeout();
  return insert(stream, text, length);
}

uint64_t export_of(const LoadedObject& library, const char* name) {
  for (const Elf64_Sym& symbol : library.symbols()) {
    if (symbol.st_shndx != SHN_UNDEF && std::strcmp(library.name_of(symbol), name) == 0)
      return library.bias() + symbol.st_value;
  }
  return 0;
}

// With two copies of the library, it is not known which one was meant.
uint64_t only_definition_of(const char* name, const char* provider) {
  uint64_t found = 0;
  int count = 0;
  for_each_object([&](const dl_phdr_info& info) {
    const LoadedObject library(info);
    if (!library.is_named(provider)) return;
    found = export_of(library, name);
    ++count;
  });
  return count == 1 ? found : 0;
}

template <class Function>
void stand_between(const LoadedObject& user, const char* provider, const char* name, Function*& real,
                   Function* watched) {
  const uint64_t found = only_definition_of(name, provider);
  if (found == 0) return;
  real = reinterpret_cast<Function*>(found);
  user.rebind(name, reinterpret_cast<uint64_t>(watched));
}

}  // namespace

void watch_pytorch(const LoadedObject& new_library) {
  if (new_library.is_named("libcudart") && runtime.start == 0) runtime = new_library.range();
  if (new_library.is_named("libtorch_cuda")) operators = new_library.range();
  if (new_library.is_named("libc10") && is_awaited())
    stand_between(new_library, "libstdc++", kInsert, insert, watched_insert);
  if (!new_library.is_named("libc10_cuda")) return;
  stand_between(new_library, "libc10", kReportUsage, report_usage, watched_report_usage);
  stand_between(new_library, "libc10", kReportShortage, report_shortage, watched_report_shortage);
}

bool is_in_pytorch(uint64_t pc) { return operators.contains(pc); }

bool is_launch_by_pytorch(const Event& launch) {
  const auto caller = std::ranges::find_if(launch.frames, [](uint64_t pc) { return !runtime.contains(pc); });
  return caller != launch.frames.end() && is_in_pytorch(*caller);
}

}  // namespace cuda_why::recorder
