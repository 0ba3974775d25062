#include "knowledge/error_messages.hpp"

#include <fmt/core.h>

#include <array>

#include "knowledge/cuda_errors.hpp"
#include "knowledge/libraries.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

using enum ErrorKind;

constexpr size_t kLongestQuote = 200;
constexpr size_t kQuoteLead = 40;

struct Phrase {
  ErrorKind kind;
  std::string_view words;  // Lower case. '|' separates alternatives; '*' skips text.
};

// Advice and warnings that healthy programs print, in the words of real errors.
constexpr std::string_view kHarmless =
    "if you see|if you get|hint:*if |to enable device-side assertions|might be asynchronously reported|could not load "
    "dynamic library|ignore above "
    "cudart|"
    "unable to register cu|is not a failure|failed to load image python extension|search for `cudaerror";

constexpr std::string_view kAnyCudaError =
    "cuda error|cuda_error_|cudaerror|cuda failure|cuda runtime "
    "error|cublas_status_|cudnn_status_|nccl error";

constexpr auto kPhrases = std::to_array<Phrase>({
    {forked, "cuda in forked subprocess|os.fork() is incompatible|initialized before forking|initialised before fork"},
    {kernel_fault,
     "illegal memory access|device-side assert|invalid __global__ |invalid __shared__ |invalid __local__ |cuda "
     "exception|cuda_exception_|"
     "block: [*thread: [*assertion|warp illegal|warp out of range|nvrm: xid*): 13|nvrm: xid*): 31|nvrm: xid*): 43"},
    {shutting_down, "unload of cuda runtime failed|after*finalize was called"},
    {device_memory_on_host, "access inaccessible memory space"},
    {gpu_hardware, "nvrm: xid|fallen off the bus"},
    {device_memory,
     "cuda out of memory|outofmemoryerror*cuda|cuda*outofmemoryerror|_status_alloc_failed|rmm::out_of_memory|"
     "rmm::bad_alloc|resource_exhausted: out of memory|oom when allocating tensor|cudamalloc failed"},
    {host_memory,
     "std::bad_alloc|out of memory: kill|oom-kill|oom_kill|oomkilled|out of memory error|cannot allocate memory|"
     "can't allocate memory|memoryerror|allocator is out of memory|out-of-memory handler"},
    {old_driver,
     "nvidia driver on your system is too old|driver does not support the required|requires a newer driver|"
     "unsupported .version|driver version is insufficient"},
    {split_driver,
     "driver/library version mismatch|nvrm: api mismatch|does not match dso version|"
     "forward compatibility was attempted"},
    {no_kernel, "is not compatible with the current pytorch installation|no kernel image is available"},
    {already_destroyed, "comm*has already been destroyed|corrupted comm object"},
    {parent_destroyed, "destroying a*before destroying*undefined behavior"},
    {release_clash,
     "cudnn version incompatibility|cudnn_status_*version_mismatch|loaded runtime cudnn library*compiled with|"
     "cudnn_status_sublibrary_loading_failed|mismatched nccl version"},
    {built_for_other,
     "compiled with different cuda|detected cuda version*mismatches|compiled against api version|"
     "compiled against abi version|compiled using numpy 1|binary incompatibility|abi-incompatible|"
     "compiled against version*protocol buffer"},
    {second_copy,
     "omp: error #15|file already exists in database|linked both statically and dynamically|"
     "was defined more than once|registered more than once|odr-violation|is already registered!|"
     "only a single torch_library can be used|key already registered with the same priority|"
     "is implemented in both"},
    {shared_memory,
     "insufficient shared memory|shm*no space left|no space left*/dev/shm|out of shared memory|shared memory*no space "
     "left|"
     "error while creating shared memory segment|failed to extend /dev/shm|unable to write to file </torch_|"
     "posix_fallocate failed*no space left|unable to allocate shared memory"},
    {stack_exhausted,
     "sanitizer: stack-overflow|stack overflow in thread|- stack overflow|: stack overflow|"
     "stackoverflowerror|overflowed its stack|can't grow stack|cannot grow stack|exception_stack_overflow"},
    {double_free, "double free|double-free|free(): *already free"},
    {invalid_free,
     "free(): invalid pointer|munmap_chunk(): invalid pointer|realloc(): invalid pointer|"
     "attempt to free invalid pointer|which was not malloc()-ed|pointer being freed was not allocated|"
     "invalid free() / delete"},
    {heap_damage,
     "corrupted size vs|corrupted double-linked list|free(): invalid|free(): corrupted|free(): unaligned|"
     "malloc(): |realloc(): invalid|malloc_consolidate(): |sysmalloc: assertion|assertion failure in sysmalloc|"
     "fatal glibc error: malloc|tcache_thread_shutdown(): |invalid fastbin entry"},
    {peer_lost,
     "remote process exited|connection closed by peer|connection reset by peer|connection closed by remote peer|"
     "collective operation timeout|ncclremoteerror"},
    {host_memory_error,
     "sanitizer: heap-buffer-overflow|sanitizer: heap-use-after-free|sanitizer: stack-buffer-|"
     "sanitizer: stack-use-after|sanitizer: global-buffer-overflow|stack smashing detected|"
     "buffer overflow detected"},
});

// Where the first alternative that occurs begins.
std::optional<size_t> find_phrase(std::string_view text, std::string_view words) {
  for (; !words.empty(); words = after(words, "|")) {
    std::string_view phrase = before(words, "|");
    const size_t start = text.find(before(phrase, "*"));
    size_t at = start;
    for (; at != std::string_view::npos && !phrase.empty(); phrase = after(phrase, "*"))
      at = text.find(before(phrase, "*"), at);
    if (at != std::string_view::npos) return start;
  }
  return std::nullopt;
}

std::string quote_around(std::string_view message, size_t at) {
  const size_t line_start = message.substr(0, at).rfind('\n') + 1;
  const std::string_view line = before(message.substr(line_start), "\n");
  at -= line_start;
  if (line.size() <= kLongestQuote || at <= kQuoteLead) return abbreviate(trim(line), kLongestQuote);
  return "..." + abbreviate(trim(line.substr(std::min(line.find(' ', at - kQuoteLead), at))), kLongestQuote);
}

std::string last_word(std::string_view text) {
  const auto words = split(text, " \t:'\"(");
  return words.empty() ? "" : std::string(words.back());
}

std::string first_word(std::string_view text) {
  const auto words = split(text, " \t,'`\")\n");
  return words.empty() ? "" : std::string(words.front());
}

std::optional<KnownError> loader_error(std::string_view message) {
  const auto quoted = [&](std::string_view marker) { return quote_around(message, message.find(marker)); };
  if (contains(message, "undefined symbol: ")) {
    return KnownError{undefined_symbol, quoted("undefined symbol"), first_word(after(message, "undefined symbol: ")),
                      last_word(before(message, "undefined symbol"))};
  }
  if (matches(message, "*symbol * not defined in file *")) {
    const std::string_view lead = before(message, ", version ").substr(0, message.find(" version "));
    return KnownError{undefined_symbol, quoted("symbol "), last_word(lead), last_word(before(message, ": symbol "))};
  }
  if (matches(message, "*: version `*not found*|*: version '*not found*")) {
    return KnownError{missing_version, quoted(": version "), first_word(after(message, ": version ")),
                      first_word(after(message, "required by "))};
  }
  if (contains(message, ": cannot open shared object file")) {
    return KnownError{missing_library, quoted(": cannot open shared"),
                      last_word(before(message, ": cannot open shared")), ""};
  }
  return std::nullopt;
}

// "error 700", "error=700", "error (77)" and "(700 vs. 0)".
bool gives_code(std::string_view text, int code) {
  for (const std::string_view form : {"error {}", "error: {}", "error={}", "error = {}", "error ({}", "error({}",
                                      "code={}", "code {}", "code: {}", "failure {}", "returned {}", "({} vs"}) {
    const std::string wanted = fmt::format(fmt::runtime(form), code);
    const size_t at = text.find(wanted);
    if (at != std::string_view::npos &&
        !(at + wanted.size() < text.size() && is_digit(wanted.back()) && is_digit(text[at + wanted.size()])))
      return true;
  }
  return false;
}

std::optional<KnownError> cuda_error(std::string_view message, const std::string& lowered) {
  constexpr int kFirstStableCode = 200;  // CUDA 10.1 renumbered the runtime's errors, and small numbers are everywhere.
  constexpr int kInsufficientDriver = 35;  // This one kept its number.
  const bool about_cuda = sounds_like_gpu(lowered);
  for (const CudaError& error : cuda_errors()) {
    size_t at = std::min(message.find(error.runtime_name),
                         error.driver_name.empty() ? std::string::npos : message.find(error.driver_name));
    const bool is_plain_english =
        is_one_of(error.text, {"out of memory", "initialization error", "misaligned address", "context is destroyed"});
    if (about_cuda || !is_plain_english) at = std::min(at, lowered.find(lower(error.text)));
    // Source code that was pasted along names errors too.
    if (at != std::string::npos && !contains_any(message, {"case cudaError", "case CUDA_ERROR"}))
      return KnownError{error.kind, quote_around(message, at), "", ""};
  }
  for (const CudaError& error : cuda_errors()) {
    if (about_cuda && (error.code >= kFirstStableCode || error.code == kInsufficientDriver) &&
        gives_code(lowered, error.code))
      return KnownError{error.kind, quote_around(message, 0), "", ""};
  }
  return std::nullopt;
}

}  // namespace

bool is_warning(std::string_view message) {
  const std::string line = lower(before(message, "\n"));
  // NCCL calls its fatal errors warnings.
  return !contains(line, "nccl warn") &&
         contains_any(line, {"warning", "warn ", "warn]", "retrying", "falling back", "fall back"});
}

std::optional<KnownError> recognise_error(std::string_view message) {
  for (const std::string_view line : split(message, "\n")) {
    const std::string lowered = lower(line);
    if (find_phrase(lowered, kHarmless)) continue;
    if (auto error = loader_error(line)) return error;
    // "std::bad_alloc: CUDA error ... out of memory" is about the device, so CUDA's own names come first.
    if (auto error = find_phrase(lowered, kPhrases.front().words) ? std::nullopt : cuda_error(line, lowered))
      return error;
    for (const Phrase& phrase : kPhrases) {
      if (const auto at = find_phrase(lowered, phrase.words))
        return KnownError{phrase.kind, quote_around(line, *at), "", ""};
    }
    if (const auto at = find_phrase(lowered, kAnyCudaError)) {
      if (!contains_any(lowered, {"_status_success", "cudaerror_t"}))
        return KnownError{other_cuda, quote_around(line, *at), "", ""};
    }
  }
  return std::nullopt;
}

std::vector<std::string> error_fragments() {
  std::vector<std::string> fragments{"undefined symbol", "not defined in file", "' not found", "cannot open shared"};
  const auto add = [&](std::string_view words) {
    for (const std::string_view phrase : split(words, "|"))
      fragments.emplace_back(std::ranges::max(split(phrase, "*"), {}, &std::string_view::size));
  };
  add(kAnyCudaError);
  for (const Phrase& phrase : kPhrases) add(phrase.words);
  for (const CudaError& error : cuda_errors()) fragments.push_back(lower(error.text));
  return fragments;
}

}  // namespace cuda_why
