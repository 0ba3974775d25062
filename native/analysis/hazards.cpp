#include "analysis/hazards.hpp"

#include "analysis/library_sets.hpp"
#include "analysis/remedies.hpp"
#include "analysis/unmet_imports.hpp"
#include "analysis/wording.hpp"
#include "knowledge/libraries.hpp"
#include "support/text.hpp"
#include "support/version.hpp"

namespace cuda_why {
namespace {

void add(Hazards& hazards, std::string_view cause, Finding finding) {
  finding.cause = cause;
  hazards.findings.push_back(std::move(finding));
}

void check_releases(const Snapshot& snapshot, Hazards& hazards) {
  std::vector<std::string> folders;
  for (const Clash& clash : find_clashes(snapshot)) {
    Finding finding = found(clash.versions_differ ? Confidence::certain : Confidence::possible, "{}", describe(clash));
    finding.evidence.add("They share private structures that change with every release.");
    finding.evidence.add("{}", load_sentence(*clash.second));
    finding.fixes = fixes_for(snapshot, clash);
    // cuDNN's other parts come from the same place, and go with the same fix.
    const std::string pair =
        clash.first->path + clash.second->version + clash.second->installation.value_or(Installation{}).root;
    if (!has(folders, pair)) add(hazards, "library-mismatch", std::move(finding));
    folders.push_back(pair);
  }
}

void check_driver(const Snapshot& snapshot, Hazards& hazards) {
  const auto problem = find_driver_problem(snapshot);
  if (!problem) return;
  Finding finding = found(Confidence::certain, "{}", problem->description);
  finding.evidence.add("{}", load_sentence(*first_copy(snapshot, "libcuda")));
  finding.fixes.add("{}", problem->fix);
  add(hazards, "driver-mismatch", std::move(finding));
}

// Wheels bundle renamed copies of one major release, and get along.
void check_runtimes(const Snapshot& snapshot, Hazards& hazards) {
  const Library* first = first_copy(snapshot, "libcudart");
  const auto copies = first != nullptr ? copies_of(snapshot, *first) : std::vector<const Library*>{};
  const auto* other = find_where(copies, [&](const Library* copy) {
    return Version(runtime_abi(copy->version)).differs_from(Version(runtime_abi(first->version)));
  });
  if (other == nullptr) return hazards.warnings.add("{}", describe_runtimes(snapshot));
  Finding finding =
      found(Confidence::likely, "{} and {} would share the process, and one's state means nothing to the other.",
            release_name(*first), release_name(**other));
  for (const Library* copy : copies) finding.evidence.add("{}.", needer_phrase(snapshot, *copy));
  const auto& load = (*other)->load;
  if (load && load->needed_by && load->rule != LoadRule::preload) {
    const Library& needer = snapshot.libraries[*load->needed_by];
    finding.fixes.add("{} Its runtime has to be {}.", how_to_rebuild(needer), release_name(*first));
  } else {
    finding.fixes.add("{}", how_to_unload(first->load && first->load->rule == LoadRule::preload ? *first : **other));
  }
  if (finding.fixes.empty()) finding.fixes.add("Build or install everything against one of them.");
  add(hazards, "duplicate-library", std::move(finding));
}

void check_nvcc(const Snapshot& snapshot, const Library& library, Hazards& hazards) {
  const std::string disagreement = runtime_disagreement(snapshot, library);
  if (disagreement.empty()) return;
  Finding finding = found(Confidence::likely, "{} was built for another CUDA runtime than the one that it runs with.",
                          file_name(&library));
  finding.evidence.add("{}", disagreement);
  finding.fixes = fixes_for_runtime(snapshot, library);
  add(hazards, "toolchain-mismatch", std::move(finding));
}

// A program is finalised before all its libraries, so it needs no such dependency.
void check_unlinked(const Snapshot& snapshot, const Library& library, Hazards& hazards) {
  if (library.is_program || library.bindings->is_partial || family_of_library(library.path) != nullptr) return;
  for (const auto& [id, symbol] : library.bindings->unlinked) {
    const Family* family = family_with_id(id);
    if (family == nullptr) continue;
    const std::string stem = library_of_function(*family, symbol);
    Finding finding =
        found(Confidence::likely,
              "{} calls {} but does not depend on {}, so at exit its destructors may run after that has shut down.",
              file_name(&library), symbol, stem);
    finding.evidence.add("Neither {} nor any library that it needs lists {} as a dependency.", library.path, stem);
    finding.fixes = fixes_for_unlinked(library, stem, first_copy(snapshot, stem));
    add(hazards, "teardown-order", std::move(finding));
  }
}

// Libraries of both ABIs share most Python processes in peace, and those that were packaged together were tested so.
void check_cxx_abi(const Snapshot& snapshot, const Library& library, Hazards& hazards) {
  const LibraryIndex* index = find_where(library.bindings->cxx_providers, [&](LibraryIndex candidate) {
    const Library& provider = snapshot.libraries[candidate];
    return library.cxx_abi && provider.cxx_abi && library.cxx_abi != provider.cxx_abi &&
           (is_framework_library(provider.path) || !is_installed_code(provider.path) ||
            !is_installed_code(library.path));
  });
  if (index == nullptr || std::ranges::any_of(library.bindings->unmet, &UnmetImport::is_other_abi)) return;
  const Library& provider = snapshot.libraries[*index];
  add(hazards, "toolchain-mismatch",
      abi_clash(is_framework_library(provider.path) ? Confidence::likely : Confidence::possible, provider, library));
  hazards.findings.back().evidence.add("{} calls C++ functions of {}.", file_name(&library), file_name(&provider));
}

}  // namespace

Hazards find_hazards(const Snapshot& snapshot) {
  Hazards hazards;
  check_releases(snapshot, hazards);
  check_driver(snapshot, hazards);
  check_runtimes(snapshot, hazards);
  for (const Library& library : snapshot.libraries) {
    check_nvcc(snapshot, library, hazards);
    if (!library.bindings) continue;
    check_unlinked(snapshot, library, hazards);
    check_cxx_abi(snapshot, library, hazards);
  }
  check_imports(snapshot, hazards);
  hazards.unchecked.insert(hazards.unchecked.end(), snapshot.gaps.begin(), snapshot.gaps.end());
  std::ranges::stable_sort(hazards.findings, std::greater{}, &Finding::confidence);
  return hazards;
}

}  // namespace cuda_why
