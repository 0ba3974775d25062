// The names of the snapshot's enumerators, in JSON and in reports. They are part of the stored format.
#pragma once

#include <array>
#include <string_view>

#include "snapshot/snapshot.hpp"

namespace cuda_why {

template <class... Names>
constexpr auto name_list(Names... names) {
  return std::array<std::string_view, sizeof...(names)>{names...};
}

constexpr auto names_of(Origin /*tag*/) { return name_list("core", "debugger", "process", "text", "files"); }
constexpr auto names_of(Access /*tag*/) { return name_list("read", "write", "execute"); }
constexpr auto names_of(RegionKind /*tag*/) {
  return name_list("null-page", "impossible", "unmapped", "released-block", "unloaded-library", "past-buffer",
                   "stack-guard", "stack", "device-reservation", "device-gap", "inaccessible", "freed-chunk", "heap",
                   "shared-memory", "library", "mapped-file", "anonymous");
}
constexpr auto names_of(Trust /*tag*/) {
  return name_list("context", "unwind-table", "return-slot", "frame-pointer", "reported", "scan");
}
constexpr auto names_of(InstallKind /*tag*/) { return name_list("other", "system", "toolkit", "conda", "pip"); }
constexpr auto names_of(LoadRule /*tag*/) {
  return name_list("unknown", "preload", "RPATH", "LD_LIBRARY_PATH", "RUNPATH", "cache", "default", "path", "dlopen");
}
constexpr auto names_of(FileState /*tag*/) { return name_list("unchecked", "found", "missing", "differs"); }
constexpr auto names_of(CxxAbi /*tag*/) { return name_list("pre-cxx11", "cxx11"); }
constexpr auto names_of(HandleState /*tag*/) { return name_list("unknown", "live", "freed", "null", "not-a-pointer"); }
constexpr auto names_of(MessageOrigin /*tag*/) { return name_list("log", "abort", "exception"); }

constexpr auto names_of(MilestoneKind /*tag*/) { return name_list("reset", "fork", "unload", "exit"); }

template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<size_t>(value));
}

}  // namespace cuda_why
