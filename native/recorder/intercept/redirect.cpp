#include "recorder/intercept/redirect.hpp"

#include <algorithm>
#include <cstring>

#include "recorder/intercept/loaded_object.hpp"
#include "recorder/intercept/thunks.hpp"
#include "recorder/no_fork.hpp"
#include "recorder/record/driver.hpp"
#include "recorder/record/objects.hpp"

namespace cuda_why::recorder {
namespace {

constinit Hidden<int(const void*, Dl_info*, void**, int)> real_dladdr1("dladdr1");

// A wheel may rename libcudart.so.11.0 to libcudart-d0da41ae.so.11.0.
bool is_provider(const char* file) {
  constexpr std::array kStems{"libcuda", "libcudart",   "libcublas",   "libcublasLt", "libcudnn",
                              "libnccl", "libcusolver", "libcusparse", "libcufft",    "libcurand"};
  return std::strncmp(file, "libcudnn_", 9) == 0 || std::ranges::any_of(kStems, [&](const char* stem) {
           const size_t length = std::strlen(stem);
           return std::strncmp(file, stem, length) == 0 && (file[length] == '.' || file[length] == '-');
         });
}

void redirect_symbols(const LoadedObject& provider) {
  for (Elf64_Sym& symbol : provider.symbols()) {
    const uint64_t target = provider.bias() + symbol.st_value;
    if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || !provider.contains(target))
      continue;
    offer_driver_function(provider.name_of(symbol), target);
    const KnownFunction* known = find_function(provider.name_of(symbol));
    if (known == nullptr) known = find_possible_creator(provider.name_of(symbol));
    if (known != nullptr && !provider.write(symbol.st_value, thunk_for(target, *known) - provider.bias()))
      ++the_record.lost;
  }
}

// Whatever was loaded together with the provider has been bound to it already.
void redirect_bindings(const LoadedObject& user, const LoadedObject& provider) {
  for (const auto relocations : {user.call_relocations(), user.data_relocations()}) {
    for (const Elf64_Rela& relocation : relocations) {
      if (std::ranges::count(kAddressRelocations, ELF64_R_TYPE(relocation.r_info)) == 0) continue;
      auto& slot = at<uint64_t>(user.bias() + relocation.r_offset);
      const uint64_t thunk = provider.contains(slot) ? existing_thunk_for(slot) : 0;
      if (thunk != 0 && !user.write(slot, thunk)) ++the_record.lost;
    }
  }
}

}  // namespace

void redirect_new_libraries() {
  const NoFork no_fork;
  static uint64_t loads_seen = 0;
  uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* out) { return *static_cast<uint64_t*>(out) = info->dlpi_adds, 1; }, &loads);
  if (loads == loads_seen) return;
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
  for_each_new([&](const LoadedObject& provider) {
    if (!is_provider(provider.file_name()) || !prepare_objects()) return;
    redirect_symbols(provider);
    for_each_new([&](const LoadedObject& user) {
      if (user.start() != provider.start()) redirect_bindings(user, provider);
    });
  });
}

// Programs find NVIDIA's libraries on disk by asking where one of their functions is.
EXPORTED int dladdr1(const void* address, Dl_info* info, void** extra, int flags) noexcept {
  const Function* function = function_behind(reinterpret_cast<uint64_t>(address));
  if (function == nullptr) return real_dladdr1(address, info, extra, flags);
  const int found = real_dladdr1(&at<char>(function->target), info, extra, flags);
  info->dli_sname = function->name.data();
  info->dli_saddr = const_cast<void*>(address);
  return found;
}

EXPORTED int dladdr(const void* address, Dl_info* info) noexcept { return dladdr1(address, info, nullptr, 0); }

}  // namespace cuda_why::recorder
