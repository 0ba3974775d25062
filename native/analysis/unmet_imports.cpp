#include "analysis/unmet_imports.hpp"

#include "analysis/library_sets.hpp"
#include "analysis/remedies.hpp"
#include "analysis/wording.hpp"
#include "knowledge/apis.hpp"
#include "knowledge/libraries.hpp"
#include "support/names.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr size_t kNamesListed = 6;

// Nobody knows what Python, or a program that is not given, will have loaded; and the driver may be on another machine.
void check_missing(const Snapshot& snapshot, Hazards& hazards) {
  if (snapshot.libraries.empty()) return;
  std::vector<std::string> excused;
  const std::string& program = snapshot.libraries.front().path;
  const bool has_program = !program.empty() && !is_python_interpreter(program);
  for (const Library& library : snapshot.libraries) {
    for (const std::string& name : library.bindings ? library.bindings->missing : std::vector<std::string>{}) {
      const Family* family = family_of_library(name);
      const Library* other = family != nullptr ? first_copy(snapshot, library_stem(name)) : nullptr;
      if ((!has_program && other == nullptr) || snapshot.origin != Origin::files ||
          (family != nullptr && is_one_of(family->id, {"driver", "nvml"}))) {
        add_once(excused, name);
        continue;
      }
      Finding finding =
          found(Confidence::certain, "{} needs {}, which is not on its search path.", file_name(&library), name);
      finding.cause = other != nullptr ? "toolchain-mismatch" : family != nullptr ? "library-mismatch" : "not-cuda";
      if (other != nullptr) finding.evidence.add("What is loaded is another release, {}.", provenance(*other));
      if (other != nullptr) finding.fixes.add("{}", how_to_rebuild(library));
      finding.fixes.add("{}nstall {}, or add its folder to LD_LIBRARY_PATH.", other != nullptr ? "Or i" : "I", name);
      hazards.findings.push_back(std::move(finding));
    }
  }
  if (excused.empty()) return;
  hazards.unchecked.add(
      "Not found: {}.{}", some_of(excused, kNamesListed),
      !has_program && snapshot.origin == Origin::files && excused != std::vector<std::string>{"libcuda.so.1"}
          ? " If another file loads them first, name it with --with."
          : "");
}

// Whatever opens a library may supply any other symbol.
const Library* expected_provider(const Snapshot& snapshot, const Library& user, const UnmetImport& unmet) {
  if (unmet.provider) return &snapshot.libraries[*unmet.provider];
  if (user.bindings->is_partial) return nullptr;
  if (const Family* family = is_known_api(unmet.symbol) ? family_of_function(unmet.symbol) : nullptr) {
    return user.bindings->unlinked.contains(std::string(family->id))
               ? nullptr
               : first_copy(snapshot, library_of_function(*family, unmet.symbol));
  }
  const bool is_pytorchs = matches(bare_name(demangle(unmet.symbol)), "c10::*|at::*|torch::*|caffe2::*");

  return is_pytorchs ? first_copy(snapshot, "libtorch_cpu") : nullptr;
}

Finding describe_unmet(const Library& user, const Library& provider, const UnmetImport& unmet) {
  const std::string symbol = abbreviate(short_name(demangle(unmet.symbol)), 120);
  Finding finding;
  if (unmet.is_other_abi && user.cxx_abi && provider.cxx_abi && user.cxx_abi != provider.cxx_abi) {
    finding = abi_clash(Confidence::certain, provider, user);
  } else if (unmet.is_other_abi) {
    finding = found(Confidence::certain, "{} and {} were built for different C++ ABIs.", file_name(&user),
                    file_name(&provider));
    finding.fixes.add("Compile {} with -D_GLIBCXX_USE_CXX11_ABI={}.", file_name(&user),
                      contains(unmet.symbol, "cxx11") ? 0 : 1);
  } else {
    const std::string wanted = unmet.symbol.empty()    ? "version " + unmet.version
                               : unmet.version.empty() ? symbol
                                                       : symbol + "@" + unmet.version;
    finding = found(Confidence::certain, "{} needs {}, which {} does not have.", file_name(&user), wanted,
                    provenance(provider));
    finding.evidence.add("{}", load_sentence(provider));
    const bool hides_another = provider.load && provider.load->shadowed && !provider.load->shadowed->empty();
    if (hides_another) finding.fixes.add("{}", how_to_unload(provider));
    finding.fixes.add("{} the {} that {} was built against.", finding.fixes.empty() ? "Use" : "Or use",
                      library_stem(provider.path), file_name(&user));
    if (family_of_library(user.path) == nullptr) finding.fixes.add("{}", how_to_rebuild(user));
  }
  if (unmet.is_other_abi)
    finding.evidence.add("{} has {} only for the other ABI, so it will not resolve.", file_name(&provider), symbol);
  const Family* family = family_of_library(provider.path);
  finding.cause = family == nullptr        ? "toolchain-mismatch"
                  : family->id == "driver" ? "driver-mismatch"
                                           : "library-mismatch";
  return finding;
}

}  // namespace

void check_imports(const Snapshot& snapshot, Hazards& hazards) {
  check_missing(snapshot, hazards);
  for (const Library& user : snapshot.libraries) {
    if (!user.bindings) continue;
    std::vector<const Library*> reported;
    const bool has_other_abi = std::ranges::any_of(user.bindings->unmet, &UnmetImport::is_other_abi);
    for (const UnmetImport& unmet : user.bindings->unmet) {
      const Library* provider = expected_provider(snapshot, user, unmet);
      if (provider == nullptr || has(reported, provider) || (has_other_abi && !unmet.provider)) continue;
      reported.push_back(provider);
      hazards.findings.push_back(describe_unmet(user, *provider, unmet));
      if (unmet.is_other_abi) break;
    }
  }
}

}  // namespace cuda_why
