#include "recorder/intercept/thunks.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>

extern "C" [[gnu::visibility("hidden")]] void cuda_why_thunks();

namespace cuda_why::recorder {
namespace {

constexpr uint64_t kSmallestPage = 4096;

constinit std::atomic<size_t> thunks_taken = 0;

// Volatile, because only another process reads it.
constinit thread_local const OpenCall* volatile innermost_call = nullptr;

// A thunk does not know how many arguments its function has, so it passes on this many words of the caller's stack.
using StackArguments = std::array<uint64_t, 18>;

uint64_t thunk_address(size_t index) { return reinterpret_cast<uint64_t>(&cuda_why_thunks) + index * kThunkSize; }

}  // namespace

size_t readable_stack(uint64_t start, size_t size) {
  static constinit thread_local uint64_t known_page = 0;
  const uint64_t last_page = (start + size - 1) / kSmallestPage * kSmallestPage;
  if (last_page < start || last_page == known_page) return size;
  if (!has_withdrawn() && !is_readable(last_page)) return last_page - start;
  known_page = last_page;
  return size;
}

CallArguments Call::arguments() const {
  CallArguments words{};
  std::ranges::copy(registers, words.begin());
  const size_t room = (words.size() - registers.size()) * sizeof(uint64_t);
  std::memcpy(&words[registers.size()], &at<char>(stack_arguments()), readable_stack(stack_arguments(), room));
  return words;
}

int Call::forward() const {
  const uint64_t start = stack_arguments();
  // Word by word, since not every processor puts a large structure on the stack.
  const auto call = [&](const StackArguments& rest) {
    const auto with_words = [&](auto... words) {
      return reinterpret_cast<int (*)(decltype(words)...)>(the_record.functions[function()].target)(words...);
    };
    const OpenCall* outer = innermost_call;
    innermost_call = &open;
    const int status = std::apply(with_words, std::tuple_cat(registers, rest));
    innermost_call = outer;
    return status;
  };
  const size_t size = readable_stack(start, sizeof(StackArguments));
  if (size == sizeof(StackArguments)) return call(at<StackArguments>(start));
  StackArguments part{};
  std::memcpy(&part, &at<char>(start), size);
  return call(part);
}

int64_t open_call_offset() {
  return static_cast<int64_t>(reinterpret_cast<uint64_t>(&innermost_call) - thread_pointer());
}

uint64_t thunk_for(uint64_t target, const KnownFunction& known) {
  if (target == 0 || function_behind(target) != nullptr) return target;
  for (size_t index = 0; index < std::min<size_t>(thunks_taken, kThunks); ++index) {
    if (the_record.functions[index].target == target && known_by_thunk[index] == &known) return thunk_address(index);
  }
  const size_t index = thunks_taken++;
  if (index >= kThunks) {
    ++the_record.lost;
    return target;
  }
  Function& function = the_record.functions[index];
  function.target = target;
  std::strncpy(function.name.data(), known.name, function.name.size() - 1);
  the_record.thunks = thunk_address(0);
  known_by_thunk[index] = &known;
  return thunk_address(index);
}

uint64_t existing_thunk_for(uint64_t target) {
  for (size_t index = std::min<size_t>(thunks_taken, kThunks); index-- > 0;) {
    if (the_record.functions[index].target == target) return thunk_address(index);
  }
  return 0;
}

const Function* function_behind(uint64_t thunk) {
  const uint64_t index = (thunk - thunk_address(0)) / kThunkSize;
  return index < kThunks && thunk == thunk_address(index) ? &the_record.functions[index] : nullptr;
}

}  // namespace cuda_why::recorder
