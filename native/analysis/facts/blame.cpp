#include "analysis/facts/blame.hpp"

#include "knowledge/generated_code.hpp"
#include "support/names.hpp"
#include "support/text.hpp"

namespace cuda_why {

namespace {

bool is_installed_or_generated(std::string_view path) {
  const bool is_stray = std::ranges::any_of(kPackagesStrayFiles, [&](const char* it) { return contains(path, it); });
  return is_installed_code(path) || is_stray ||
         matches(path, "*/cuda/include/*|*/targets/*-linux/include/*|*/__triton_launcher.*|*/torchinductor_*");
}

bool is_destructor_outside_system(const ViewFrame& frame) {
  if (frame.purpose != Purpose::destructing || frame.library == nullptr) return false;
  return !is_system_runtime(frame.library->path) && family_of_library(frame.library->path) == nullptr;
}

bool runs_destructors_or_initialisers(const ViewFrame& frame) {
  const bool runs_initialisers = frame.purpose == Purpose::initialising && !frame.is_program_code();
  return frame.purpose == Purpose::exiting || frame.purpose == Purpose::finalising || runs_initialisers;
}

}  // namespace

bool is_users_own(const ViewFrame& frame) {
  if (!frame.is_program_code() || is_installed_or_generated(frame.file)) return false;
  if (frame.file == "<string>" && frame.name == "launcher") return false;  // torch.compile writes it.
  if (frame.library == nullptr) return true;
  const auto& installation = frame.library->installation;
  const bool is_condas = installation && installation->kind == InstallKind::conda;
  return !is_condas && !is_installed_or_generated(frame.library->path);
}

const ViewFrame* default_blame(const StackView& stack) {
  const ViewFrame* first_destructor = nullptr;
  const ViewFrame* first_caller = nullptr;
  bool past_interpreter = false;
  for (const ViewFrame& frame : stack.frames) {
    // Beyond the interpreter, a native frame with no library is more probably the interpreter's than the user's.
    past_interpreter |= frame.role == Role::interpreter;
    if (past_interpreter && frame.role == Role::code && frame.library == nullptr) continue;
    if (is_users_own(frame)) return &frame;
    if (first_caller == nullptr && frame.is_program_code()) first_caller = &frame;
    if (first_destructor == nullptr && is_destructor_outside_system(frame)) first_destructor = &frame;
    // Whoever called exit, or loaded a library, did not write the destructors and initialisers that then ran.
    if (runs_destructors_or_initialisers(frame)) break;
  }
  return first_caller != nullptr ? first_caller : first_destructor;
}

const ViewFrame* launcher_of(const Kernel& kernel, const StackView& launch) {
  const ViewFrame* blame = default_blame(launch);
  if (blame == nullptr) return nullptr;
  const std::string name = bare_name(kernel.name);
  const auto is_stub = [&](const ViewFrame& it) {
    return it.role == Role::code && (it.name == name || contains(it.name, "__device_stub_"));
  };
  // A compiled function has no lines of its own any more.
  const bool is_compiled =
      matches(name, "triton_???_*fused*") && matches(blame->name, "<lambda>|forward|torch_dynamo_resume_*");
  if (!is_stub(*blame) && !is_compiled) return blame;
  const ViewFrame* caller =
      find_where(launch.frames, [&](const ViewFrame& it) { return &it > blame && is_users_own(it) && !is_stub(it); });
  return caller != nullptr || !is_compiled ? caller : blame;
}

std::string_view package_of(const ViewFrame& frame) {
  const std::string_view path = frame.library != nullptr ? frame.library->path : frame.file;
  return frame.is_program_code() ? before(after(path, "-packages/"), "/") : "";
}

// Mere bindings of CUDA's functions act for whoever called them.
std::string package_behind(const StackView& stack) {
  const ViewFrame* frame = find_where(stack.frames, [](const ViewFrame& each) {
    return each.is_program_code() && !is_one_of(package_of(each), {"cuda", "cupy_backends"});
  });
  return frame != nullptr ? std::string(package_of(*frame)) : "";
}

const ViewFrame* package_frame_in(const StackView& stack) {
  const ViewFrame* frame = find_where(stack.frames, [](const ViewFrame& each) {
    const std::string_view package = each.role == Role::python ? package_of(each) : "";
    return is_users_own(each) || (!package.empty() && !matches(package, "torch|triton|cupy*|jax*|numba*"));
  });
  return frame != nullptr && !is_users_own(*frame) ? frame : nullptr;
}

}  // namespace cuda_why
