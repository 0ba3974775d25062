// One function and one file for each cause. docs/causes.md explains them, and diagnosis.cpp ranks them.
#pragma once

#include "analysis/crash.hpp"
#include "analysis/finding.hpp"
#include "analysis/wording.hpp"
#include "support/text.hpp"

namespace cuda_why {

using Lead = std::optional<Finding>;

Lead async_lifetime(const Crash& crash);
Lead bad_host_buffer(const Crash& crash);
Lead device_pointer_on_host(const Crash& crash);
Lead driver_mismatch(const Crash& crash);
Lead duplicate_library(const Crash& crash);
Lead fork_after_init(const Crash& crash);
Lead gpu_fault(const Crash& crash);
Lead heap_corruption(const Crash& crash);
Lead init_order(const Crash& crash);
Lead invalid_handle(const Crash& crash);
Lead library_mismatch(const Crash& crash);
Lead not_cuda(const Crash& crash);
Lead other(const Crash& crash);
Lead out_of_memory(const Crash& crash);
Lead shared_memory_exhausted(const Crash& crash);
Lead stack_overflow(const Crash& crash);
Lead stale_handle(const Crash& crash);
Lead teardown_order(const Crash& crash);
Lead toolchain_mismatch(const Crash& crash);
Lead unloaded_library(const Crash& crash);
Lead unsupported_instruction(const Crash& crash);

Finding unknown(const Crash& crash);

// The first of a cause's forms that applies.
inline Lead first_of(const Crash& crash, std::initializer_list<Lead (*)(const Crash&)> forms) {
  for (const auto form : forms) {
    if (Lead finding = form(crash)) return finding;
  }
  return std::nullopt;
}

}  // namespace cuda_why
