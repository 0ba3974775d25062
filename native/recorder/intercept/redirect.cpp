#include "recorder/intercept/redirect.hpp"

#include <algorithm>

#include "recorder/catch/checked_calls.hpp"
#include "recorder/catch/static_runtime.hpp"
#include "recorder/catch/stops.hpp"
#include "recorder/fence/calls.hpp"
#include "recorder/fence/libraries.hpp"
#include "recorder/frameworks/cupy.hpp"
#include "recorder/frameworks/pytorch.hpp"
#include "recorder/frameworks/pytorch_fence.hpp"
#include "recorder/intercept/loaded_object.hpp"
#include "recorder/intercept/thunks.hpp"
#include "recorder/no_fork.hpp"
#include "recorder/record/driver.hpp"
#include "recorder/record/kernel_faults.hpp"
#include "recorder/record/library_reasons.hpp"
#include "recorder/record/objects.hpp"

namespace cuda_why::recorder {
namespace {

constinit Hidden<int(const void*, Dl_info*, void**, int)> real_dladdr1("dladdr1");

constinit Ring<AddressRange, 16> kernel_libraries{};

bool is_function_of(const LoadedObject& provider, const Elf64_Sym& symbol) {
  const bool is_defined_function = symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC;
  // One that has been redirected already points outside.
  return is_defined_function && provider.contains(provider.bias() + symbol.st_value);
}

void redirect_symbols(const LoadedObject& provider) {
  const bool is_checked_runtime = are_calls_checked && std::string_view(provider.file_name()).starts_with("libcudart");
  const Runtime* runtime = is_checked_runtime ? add_runtime(provider, provider.start(), provider.end()) : nullptr;
  // Programs call these parts through libcudnn. They export private functions too, which return no status.
  const bool is_inner_part = std::string_view(provider.file_name()).starts_with("libcudnn_");
  for (Elf64_Sym& symbol : provider.symbols()) {
    if (!is_function_of(provider, symbol)) continue;
    const uint64_t target = provider.bias() + symbol.st_value;
    const char* name = provider.name_of(symbol);
    offer_driver_function(name, target);
    offer_reason_function(name, target);
    const KnownFunction* known = function_wanted(name);
    const uint64_t recorded = known != nullptr ? thunk_for(target, *known) : target;
    const CheckedFunction checked{.name = name, .address = target, .next = recorded, .runtime = runtime};
    const uint64_t thunk = is_inner_part ? recorded : checked_thunk_for(checked);
    if (thunk != target && !provider.write(symbol.st_value, thunk - provider.bias())) ++the_record.lost;
  }
}

uint64_t outermost_thunk_for(uint64_t target) {
  const uint64_t checked = existing_checked_thunk_for(target);
  return checked != 0 ? checked : existing_thunk_for(target);
}

// Whatever was loaded together with the provider has been bound to it already.
void redirect_bindings(const LoadedObject& user, const LoadedObject& provider) {
  for (const auto relocations : {user.call_relocations(), user.data_relocations()}) {
    for (const Elf64_Rela& relocation : relocations) {
      if (std::ranges::count(kAddressRelocations, ELF64_R_TYPE(relocation.r_info)) == 0) continue;
      auto& slot = at<uint64_t>(user.bias() + relocation.r_offset);
      const uint64_t thunk = provider.contains(slot) ? outermost_thunk_for(slot) : 0;
      if (thunk != 0 && !user.write(slot, thunk)) ++the_record.lost;
    }
  }
}

// How many libraries the loader has ever added. It gives the same count with each, so the first will do.
uint64_t loads_so_far() {
  uint64_t loads = 0;
  const auto read_and_stop = [](dl_phdr_info* info, size_t /*size*/, void* out) {
    *static_cast<uint64_t*>(out) = info->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read_and_stop, &loads);
  return loads;
}

}  // namespace

const KnownFunction* function_wanted(const char* symbol) {
  const KnownFunction* recorded = find_function_to_intercept(symbol);
  return recorded == nullptr && fence::is_on() ? fence::find_function(symbol) : recorded;
}

void redirect_new_libraries() {
  const NoFork no_fork;
  static uint64_t loads_seen = 0;
  const uint64_t loads = loads_so_far();
  if (loads == loads_seen) return;
  // The loader lists libraries in the order of loading, so the new ones are the last.
  size_t count = 0;
  for_each_object([&](const dl_phdr_info&) { ++count; });
  const size_t first_new = count - std::min(count, loads - loads_seen);
  loads_seen = loads;

  const auto for_each_new = [&](auto visit) {
    size_t index = 0;
    for_each_object([&](const dl_phdr_info& info) {
      if (index++ >= first_new) visit(LoadedObject(info));
    });
  };
  if (are_calls_checked) {
    for_each_new([](const LoadedObject& file) {
      forget_runtimes_between(file.start(), file.end());
      if (!is_recorded_library(file.file_name())) check_static_runtime(file);
    });
  }
  for_each_new([&](const LoadedObject& provider) {
    if (!is_recorded_library(provider.file_name()) || !prepare_objects()) return;
    redirect_symbols(provider);
    if (!std::string_view(provider.file_name()).starts_with("libcuda")) next_of(kernel_libraries) = provider.range();
    for_each_new([&](const LoadedObject& user) {
      if (user.start() != provider.start()) redirect_bindings(user, provider);
    });
  });
  for_each_new([](const LoadedObject& file) {
    if (file.is_named("libcuda") || file.is_named("libcudadebugger")) listen_to_driver(file);
  });
  for_each_new(watch_pytorch);
  if (fence::is_on()) {
    for_each_new(fence::note_library);
    for_each_new(fence_pytorch);
  }
  for_each_new(watch_cupy);
}

bool is_in_kernel_library(uint64_t pc) {
  return std::ranges::any_of(kernel_libraries.entries, [&](const AddressRange& it) { return it.contains(pc); });
}

// Programs find NVIDIA's libraries on disk by asking where one of their functions is.
EXPORTED int dladdr1(const void* address, Dl_info* info, void** extra, int flags) noexcept {
  const Function* recorded = function_behind(reinterpret_cast<uint64_t>(address));
  const CheckedFunction* checked = checked_function_behind(reinterpret_cast<uint64_t>(address));
  if (recorded == nullptr && checked == nullptr) return real_dladdr1(address, info, extra, flags);
  const int found =
      real_dladdr1(&at<char>(recorded != nullptr ? recorded->target : checked->address), info, extra, flags);
  info->dli_sname = recorded != nullptr ? recorded->name.data() : checked->name;
  info->dli_saddr = const_cast<void*>(address);
  return found;
}

EXPORTED int dladdr(const void* address, Dl_info* info) noexcept { return dladdr1(address, info, nullptr, 0); }

}  // namespace cuda_why::recorder
