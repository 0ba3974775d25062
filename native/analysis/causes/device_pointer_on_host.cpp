#include "analysis/causes/causes.hpp"
#include "knowledge/apis.hpp"

namespace cuda_why {
namespace {

bool is_in_mpi(const Crash& crash) {
  const ViewFrame* frame = crash.caller;
  const auto is_mpi = [](const ViewFrame& f) {
    return matches(f.name, "MPI*|PMPI_*|ompi_*|opal_*|mca_*|ucp_*|uct_*") ||
           (f.library != nullptr && is_mpi_library(f.library->path));
  };
  return !crash.in_cuda() && frame != nullptr && is_mpi(*frame);
}

// Before unified addressing moved them among the libraries, device addresses were this low; nothing else is.
bool is_in_old_device_range(Address address) { return address >= 0x2'0000'0000 && address < 0x200'0000'0000; }

// The memory of a destroyed handle, or of what it held, may contain any pointer, a device pointer included.
bool may_come_from_dead_handle(const Crash& crash) {
  const auto& handles = crash.snapshot.handles;
  const bool was_given_it = std::ranges::any_of(
      handles, [](const Handle& handle) { return handle.region == RegionKind::device_reservation; });
  return crash.doubtful_handle() != nullptr || (is_release_api(crash.api_name()) && !handles.empty() && !was_given_it);
}

// Text shows only that the access was refused, as it also is just past a buffer.
std::optional<Confidence> confidence_from_text(const Crash& crash) {
  if (!crash.is_text() || crash.snapshot.fault_region || !crash.is_bad_access() || crash.is_wild_jump() ||
      is_copy_api(crash.api_name()))
    return std::nullopt;
  const bool has_code = crash.snapshot.signal && crash.snapshot.signal->code > 0;
  if (!crash.was_refused()) {
    const bool is_mpi_copy = is_in_mpi(crash) && crash.site != crash.frames().data() &&
                             !crash.faulted_while(Duty::allocating) && !crash.faulted_while(Duty::freeing);
    const bool may_be = is_mpi_copy || (takes_host_scalars(crash.api_name()) && crash.site->family->id == "cublas");
    return may_be && !has_code && !crash.fault_in(RegionKind::null_page) ? std::optional(Confidence::possible)
                                                                         : std::nullopt;
  }
  const bool has_sign = is_in_mpi(crash) || takes_host_scalars(crash.api_name()) ||
                        is_in_old_device_range(crash.fault_address().value_or(0));
  return has_sign ? Confidence::likely : Confidence::possible;
}

}  // namespace

Lead device_pointer_on_host(const Crash& crash) {
  const KnownError* error = crash.error({ErrorKind::device_memory_on_host});
  const Life* memory = crash.faulted_allocation();
  if (memory != nullptr && memory->kind != "device-memory") return std::nullopt;
  const auto confidence = memory != nullptr && !memory->destroyed ? Confidence::certain
                          : error != nullptr || crash.fault_in(RegionKind::device_reservation)
                              ? Confidence::likely
                              : confidence_from_text(crash);
  if (!confidence || may_come_from_dead_handle(crash)) return std::nullopt;
  Finding finding{.confidence = *confidence};
  const std::string caller = capitalised(culprit(crash));
  if (is_in_mpi(crash)) {
    finding.summary =
        "MPI was given a device pointer, and copied from it as if it were host memory: this MPI is not CUDA-aware, or "
        "has that switched off.";
    finding.blame = find_where(crash.frames(), [](const ViewFrame& f) {
      return f.is_caller() && f.library != nullptr && !is_mpi_library(f.library->path);
    });
    finding.fixes.add(
        "Use a CUDA-aware MPI (`ompi_info --parsable --all | grep cuda_support:value`; for MPICH, "
        "MPIR_CVAR_ENABLE_GPU=1 or MPICH_GPU_SUPPORT_ENABLED=1).");
    finding.fixes.add("Or copy the data to a host buffer, and give MPI that.");
  } else if (takes_host_scalars(crash.api_name())) {
    finding.summary = fmt::format(
        "{} gave {} a device pointer for a scalar (alpha, beta or the result), which cuBLAS reads on the host by "
        "default.",
        caller, crash.api_name());
    finding.fixes.add(
        "Pass the address of a host variable, or first call cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE).");
  } else if (crash.api != nullptr) {
    finding.summary =
        fmt::format("{} gave {} a device pointer where it takes a host pointer.", caller, crash.api_name());
    finding.fixes.add(
        "Check the order of the arguments, and any cudaMemcpyKind. A handle or an output parameter must be in host "
        "memory.");
  } else {
    finding.summary = fmt::format("{} used a device pointer on the host.", caller);
    finding.fixes.add(
        "Copy the data to the host first (cudaMemcpy, tensor.cpu(), array.get()), or allocate it with "
        "cudaMallocManaged or cudaMallocHost.");
  }
  finding.evidence.add("{}", error != nullptr ? said(*error) : fault_sentence(crash));
  if (finding.evidence.empty())
    finding.evidence.add("The fault is where {} reads its caller's memory on the host.",
                         is_in_mpi(crash) ? "MPI" : "cuBLAS");
  return finding;
}

}  // namespace cuda_why
