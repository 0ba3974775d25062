#include "analysis/library_sets.hpp"

#include "analysis/remedies.hpp"
#include "analysis/wording.hpp"
#include "support/path.hpp"
#include "support/text.hpp"
#include "support/version.hpp"

namespace cuda_why {
namespace {

std::string real_path_of(const Library& library) {
  return normalise_path(library.real_path.empty() ? library.path : library.real_path);
}

bool are_parts_of_one_product(const Library& left, const Library& right) {
  const Family* family = family_of_library(left.path);
  return family != nullptr && family == family_of_library(right.path) &&
         is_one_of(family->id, {"cublas", "cudnn", "tensorrt"}) &&
         library_stem(left.path) != library_stem(right.path) &&
         Version(left.version).major_part() == Version(right.version).major_part();
}

// Several folders are normal for pip, so folders count only where the versions cannot decide.
std::optional<Clash> compare(const Library& first, const Library& second) {
  const Version left(first.version);
  const Version right(second.version);
  if (left.differs_from(right)) return Clash{&first, &second, true};
  if (std::min(left.known_parts(), right.known_parts()) >= 3) return std::nullopt;
  const auto root = [](const Library& library) {
    return library.installation.value_or(installation_of(real_path_of(library)));
  };
  // /usr/local/cuda is a link to one of its versioned neighbours.
  const bool may_be_linked =
      root(first).root.starts_with(root(second).root) || root(second).root.starts_with(root(first).root);
  const bool is_one_installation =
      root(first).root == root(second).root || (may_be_linked && root(first).kind == InstallKind::toolkit);
  if (is_one_installation || !first.path.starts_with('/') || !second.path.starts_with('/')) return std::nullopt;
  return Clash{&first, &second, false};
}

// Text may give one file under a link's name, or with no folder.
bool may_be_one_file(const Snapshot& snapshot, const Library& left, const Library& right) {
  const bool share_folder = folder_of(left) == folder_of(right) || folder_of(left).empty() || folder_of(right).empty();
  return real_path_of(left) == real_path_of(right) ||
         (snapshot.origin == Origin::text && share_folder && library_stem(left.path) == library_stem(right.path) &&
          !Version(left.version).differs_from(Version(right.version)));
}

// A process may hold two whole sets, each bound within itself under renamed sonames.
bool has_matching_copy(const Snapshot& snapshot, const Library& part, const Library& partner) {
  return std::ranges::any_of(copies_of(snapshot, partner), [&](const Library* copy) {
    return are_parts_of_one_product(part, *copy) && !compare(part, *copy);
  });
}

}  // namespace

std::vector<Clash> find_clashes(const Snapshot& snapshot) {
  constexpr size_t kMostParts = 64;
  std::vector<const Library*> parts;
  for (const Library& library : snapshot.libraries) {
    if (family_of_library(library.path) != nullptr && parts.size() < kMostParts) parts.push_back(&library);
  }
  // The part that the others serve comes first, wherever it was loaded.
  std::stable_partition(parts.begin(), parts.end(), [](const Library* part) {
    return is_one_of(library_stem(part->path), {"libcublas", "libcudnn", "libnvinfer"});
  });
  std::vector<Clash> clashes;
  for (size_t second = 1; second < parts.size(); ++second) {
    for (size_t first = 0; first < second; ++first) {
      if (!are_parts_of_one_product(*parts[first], *parts[second])) continue;
      const auto clash = compare(*parts[first], *parts[second]);
      if (clash && !has_matching_copy(snapshot, *parts[first], *parts[second])) clashes.push_back(*clash);
      break;
    }
  }
  return clashes;
}

std::string describe(const Clash& clash) {
  return fmt::format("{} and {} {}.", provenance(*clash.first), provenance(*clash.second),
                     clash.versions_differ ? "are from different releases" : "are from different installations");
}

const Library* first_copy(const Snapshot& snapshot, std::string_view stem) {
  return find_where(snapshot.libraries, [&](const Library& library) { return library_stem(library.path) == stem; });
}

std::vector<const Library*> copies_of(const Snapshot& snapshot, const Library& library) {
  std::vector<const Library*> copies;
  const std::string_view runtime = singleton_runtime(library.path);
  const std::string stem = library_stem(library.path);
  for (const Library& other : snapshot.libraries) {
    if (runtime.empty() ? library_stem(other.path) != stem : singleton_runtime(other.path) != runtime) continue;
    const auto known =
        std::ranges::find_if(copies, [&](const Library* copy) { return may_be_one_file(snapshot, *copy, other); });
    if (known == copies.end()) {
      copies.push_back(&other);
    } else if (folder_of(**known).empty()) {
      *known = &other;
    }
  }
  return copies;
}

const Library* runtime_of(const Snapshot& snapshot, const Library& user) {
  if (!user.cuda || !user.cuda->imports.contains("cudart")) return nullptr;
  const auto is_runtime = [](const Library& library) { return library_stem(library.path) == "libcudart"; };
  const Library* linked = find_where(snapshot.libraries, [&](const Library& library) {
    return is_runtime(library) && user.needs && has(*user.needs, library.soname);
  });
  return linked != nullptr ? linked : first_copy(snapshot, "libcudart");
}

std::string runtime_disagreement(const Snapshot& snapshot, const Library& user) {
  const Library* runtime = runtime_of(snapshot, user);
  if (runtime == nullptr || runtime->version.empty()) return "";
  const Version loaded(runtime->version);
  if (Version(runtime_abi(user.cuda->nvcc)).differs_from(loaded)) {
    return fmt::format("{} was compiled by nvcc {}, but registers its kernels with {}.", file_name(&user),
                       user.cuda->nvcc, provenance(*runtime));
  }
  if (user.cuda->lacks_registration_end && !loaded.is_older_than(Version("10.1"))) {
    return fmt::format("{} registers its kernels as nvcc 10.0 and older did, but with {}.", file_name(&user),
                       provenance(*runtime));
  }
  return "";
}

std::string describe_runtimes(const Snapshot& snapshot) {
  const Library* runtime = first_copy(snapshot, "libcudart");
  if (runtime == nullptr) return "";
  std::vector<std::string> names;
  for (const Library* copy : copies_of(snapshot, *runtime)) names.push_back(provenance(*copy));
  return names.size() > 1 ? fmt::format("{} shared CUDA runtimes are loaded: {}.", names.size(), join(names, ", "))
                          : "";
}

std::optional<DriverProblem> find_driver_problem(const Snapshot& snapshot) {
  const Library* driver = first_copy(snapshot, "libcuda");
  if (driver == nullptr) return std::nullopt;
  if (driver->is_stub || contains(real_path_of(*driver), "/stubs/")) {
    const std::string unload = how_to_unload(*driver);
    return DriverProblem{
        fmt::format("{} is the toolkit's stub, which is for linking only: every call to it fails.", driver->path),
        unload.empty()
            ? fmt::format("Keep {} off every run-time search path, and install the driver.", folder_of(*driver))
            : unload};
  }
  const Version version(driver->version);
  if (version.known_parts() < 2) return std::nullopt;
  for (const Library& part : snapshot.libraries) {
    if (family_of_library(part.path) != family_of_library(driver->path) || Version(part.version).known_parts() < 2 ||
        !version.differs_from(Version(part.version)))
      continue;
    return DriverProblem{
        fmt::format("{} and {} are from different drivers.", provenance(*driver), provenance(part)),
        "Remove the left-over libraries of the other driver, or take their folder off the search path."};
  }
  const bool is_compat = contains(real_path_of(*driver), "/compat/");
  const Version kernel(snapshot.kernel_driver);
  if (is_compat ? version.is_older_than(kernel) : version.differs_from(kernel)) {
    return DriverProblem{
        fmt::format("{} does not go with the kernel module, which is {}.", provenance(*driver), snapshot.kernel_driver),
        is_compat ? fmt::format("Take {} off the search path: the installed driver is newer.", folder_of(*driver))
                  : "Reboot if the driver was just upgraded; otherwise remove this libcuda, so that the driver's own "
                    "is found."};
  }
  for (const Library& runtime : snapshot.libraries) {
    const int oldest =
        library_stem(runtime.path) == "libcudart" ? oldest_driver_for(Version(runtime.version).major_part()) : 0;
    if (version.major_part() >= oldest) continue;
    return DriverProblem{
        fmt::format("{} needs driver {} or later, and this is {}.", provenance(runtime), oldest, driver->version),
        fmt::format("Upgrade the driver to {} or later, or use a build for an older CUDA.", oldest)};
  }
  return std::nullopt;
}

}  // namespace cuda_why
