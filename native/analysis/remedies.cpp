#include "analysis/remedies.hpp"

#include "analysis/wording.hpp"
#include "knowledge/libraries.hpp"
#include "support/text.hpp"

namespace cuda_why {

Sentences fixes_for(const Snapshot& snapshot, const Clash& clash) {
  Sentences fixes;
  const std::string folder = folder_of(*clash.first);
  const std::string wanted =
      folder + "/" + (clash.second->soname.empty() ? file_name(clash.second) : clash.second->soname);
  const auto& load = clash.second->load;
  const bool partner_is_absent =
      load && load->shadowed && load->rule != LoadRule::dlopen && !has(*load->shadowed, wanted);
  if (folder_of(*clash.second) == folder || partner_is_absent) {
    fixes.add("Install {} and {} from one release: {} has no matching pair.", library_stem(clash.first->path),
              library_stem(clash.second->path), folder);
    return fixes;
  }
  fixes.add("{}", how_to_unload(*clash.second));
  if (fixes.empty() && snapshot.origin == Origin::text) {
    fixes.add("If LD_LIBRARY_PATH holds {}, take it out: it outranks the folder of {}.", folder_of(*clash.second),
              file_name(clash.first));
  }
  fixes.add("{}oad the matching copy first: LD_PRELOAD={}", fixes.empty() ? "L" : "Or l", shell_quote(wanted));
  return fixes;
}

std::string how_to_unload(const Library& library) {
  if (!library.load) return "";
  switch (library.load->rule) {
    case LoadRule::ld_library_path:
      return library.load->entry.empty()
                 ? "Take the empty entry, which means the current folder, out of LD_LIBRARY_PATH."
                 : fmt::format("Take {} out of LD_LIBRARY_PATH.", library.load->entry);
    case LoadRule::preload: return fmt::format("Take {} out of LD_PRELOAD.", library.load->entry);
    case LoadRule::rpath:
    case LoadRule::runpath:
      return fmt::format("Relink without the -rpath entry {}, which picked this {}.", library.load->entry,
                         file_name(&library));
    case LoadRule::dlopen:
      return fmt::format("Find the import or dlopen call that loads {}, and drop it or move it later.", library.path);
    default: return "";
  }
}

std::string how_to_rebuild(const Library& library) {
  const std::string cache = jit_cache_folder(library.path);
  if (!cache.empty())
    return fmt::format("{} was built on the fly; clear its cache so that it is built again: rm -r {}",
                       file_name(&library), shell_quote(cache));
  if (is_installed_code(library.path))
    return fmt::format("Install a build of {} that was made for this environment, or build it from source in it.",
                       file_name(&library));
  return fmt::format("Rebuild {} with the toolkit and compiler flags of the program that loads it.",
                     file_name(&library));
}

Sentences fixes_for_runtime(const Snapshot& snapshot, const Library& user) {
  Sentences fixes;
  fixes.add("{}", how_to_rebuild(user));
  fixes.add("Build with the nvcc of {}: point CUDA_HOME and PATH at that toolkit.",
            release_name(*runtime_of(snapshot, user)));
  return fixes;
}

Sentences fixes_for_unlinked(const Library& user, std::string_view stem, const Library* provider) {
  Sentences fixes;
  fixes.add("The bug is in {}. Link it with -l{}, so that it is finalised first.", file_name(&user), stem.substr(3));
  if (provider == nullptr) return fixes;
  fixes.add("If you cannot relink it, add the dependency to the file: patchelf --add-needed {} {}",
            shell_quote(provider->soname.empty() ? file_name(provider) : provider->soname), shell_quote(user.path));
  return fixes;
}

Finding abi_clash(Confidence confidence, const Library& inner, const Library& outer) {
  const auto flag = [](const Library& library) { return library.cxx_abi == CxxAbi::cxx11 ? 1 : 0; };
  const Library& guest =
      inner.is_program || (is_installed_code(inner.path) && !is_installed_code(outer.path)) ? outer : inner;
  Finding finding =
      found(confidence, "{} and {} were built for different C++ ABIs, in which std::string has different layouts.",
            file_name(&inner), file_name(&outer));
  for (const Library* library : {&inner, &outer}) {
    finding.evidence.add("{} was built with _GLIBCXX_USE_CXX11_ABI={}{}.", file_name(library), flag(*library),
                         library->compiler.empty() ? "" : " by " + library->compiler);
  }
  finding.fixes.add("Compile {} with -D_GLIBCXX_USE_CXX11_ABI={}.", file_name(&guest), 1 - flag(guest));
  finding.fixes.add("{}", how_to_rebuild(guest));
  return finding;
}

}  // namespace cuda_why
