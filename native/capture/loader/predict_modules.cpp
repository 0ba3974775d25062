#include "capture/loader/predict_modules.hpp"

#include "capture/cpu.hpp"
#include "capture/loader/release.hpp"
#include "knowledge/libraries.hpp"
#include "support/bytes.hpp"
#include "support/error.hpp"
#include "support/path.hpp"
#include "support/text.hpp"
#include "system/file.hpp"

namespace cuda_why {
namespace {

constexpr size_t kMostPredicted = 4096;

bool is_program(const ElfFile& file) {
  return file.segment(PT_DYNAMIC) == nullptr ||
         (file.segment(PT_INTERP) != nullptr && read_linkage(file).soname.empty());
}

class Prediction {
 public:
  Prediction(const LoadPlan& plan, const FileSystem& files, const Environment& environment)
      : plan_(plan), files_(files), search_(files, environment) {
    modules_.reserve(kMostPredicted);  // Chains point into it.
  }

  std::vector<Module> run() {
    const std::string& first = plan_.files.front().path;
    const bool has_program = is_program(*open(first));
    if (has_program) add(real_path(first));
    if (!has_program) modules_.emplace_back(files_).linkage.emplace();
    modules_.front().is_program = true;
    for (const std::string& preload : search_.preloads()) load(preload, modules_.front());
    load_dependencies();
    for (const auto& [path, is_skipped_if_loaded, opens] : std::span(plan_.files).subspan(has_program ? 1 : 0)) {
      if (is_skipped_if_loaded && is_loaded(base_name(path))) continue;
      Module& module = add(path.starts_with('/') ? path : absolute_path(path));
      for (const std::string& name : opens) add_once(module.linkage->needed, name);
      load_dependencies();
    }
    for (size_t index = 0; index < modules_.size(); ++index) open_as_cuda_does(modules_[index]);
    return std::move(modules_);
  }

 private:
  std::unique_ptr<ElfFile> open(const std::string& path) const {
    try {
      const std::string start = File::open(path).start(SELFMAG);
      auto file = ElfFile::open(path);
      if (file && cuda_why::load<Elf64_Ehdr>(file->bytes())->e_type == ET_CORE)
        throw Error("it is a core dump; explain it with `cuda-why FILE`");
      if (file && &file->processor() != &files_.processor())
        throw Error("it is for {}; run the check on such a machine, whose libraries it would load",
                    file->processor().name);
      if (file && file->segment(PT_LOAD) != nullptr) return file;
      if (start == ELFMAG) throw Error("it is damaged, not linked, or not for {}", files_.processor().name);
      throw Error("it is not a program or a library; for a script, check its extension's .so, or run it and use --pid");
    } catch (const Error& error) {
      throw Error("{}: {}", path, error.what());
    }
  }

  // One file is loaded once, under however many names.
  Module& add(const std::string& path) {
    if (Module* known = find_where(modules_, [&](const Module& each) { return is_same_file(each.local_path, path); }))
      return *known;
    if (modules_.size() == kMostPredicted) throw Error("it loads more than {} libraries", kMostPredicted);
    Module& module = modules_.emplace_back(files_);
    module.index = modules_.size() - 1;
    module.path = path;
    module.real_path = real_path(path);
    module.adopt(*open(path), path);
    return module;
  }

  bool is_loaded(const std::string& name) const {
    return std::ranges::any_of(modules_, [&](const Module& known) { return provides(known, name); });
  }

  bool load(const std::string& name, const Module& needer) {
    if (is_loaded(name)) return true;
    const std::string path = search(name, needer);
    const size_t known = modules_.size();
    Module* module = path.empty() ? nullptr : &add(path);
    if (module != nullptr) module->other_names.push_back(name);
    if (modules_.size() > known) module->found_by = needer.index;
    return module != nullptr;
  }

  // The loader passes over a file for another architecture.
  std::string search(const std::string& name, const Module& needer) const {
    for (const SearchStep& step : search_.steps(name, needer_chain(modules_, needer))) {
      const bool is_folder = step.rule != LoadRule::path && step.rule != LoadRule::cache;
      for (const std::string_view level : is_folder ? supported_levels() : std::vector<std::string_view>{}) {
        std::string tuned =
            fmt::format("{}glibc-hwcaps/{}/{}", step.path.substr(0, step.path.size() - name.size()), level, name);
        if (files_.open(tuned)) return tuned;
      }
      if (files_.open(step.path)) return step.path;
    }
    for (const std::string& folder : plan_.last_resorts) {
      std::string path = fmt::format("{}/{}", folder, name);
      if (family_of_library(name) != nullptr && files_.open(path)) return path;
    }
    return "";
  }

  void load_dependencies() {
    for (; next_ < modules_.size(); ++next_) {
      for (const std::string& name : modules_[next_].linkage->needed) load(name, modules_[next_]);
    }
  }

  void open_as_cuda_does(const Module& opener) {
    const Family* family = family_of_library(opener.path);
    // Python's packages may open the driver through ctypes.
    const bool is_python = opener.is_program && is_python_interpreter(opener.path);
    if (family != nullptr ? family->id != "driver" : is_python || (opener.cuda && opener.cuda->has_static_runtime))
      load("libcuda.so.1", opener);
    if (library_stem(opener.path) == "libcudnn") {
      Library library{.path = opener.path, .real_path = opener.real_path, .soname = opener.linkage->soname};
      identify_release(library, files_, true);
      for (const std::vector<std::string>& names : cudnn_parts(library.version)) {
        for (size_t i = 0; i < names.size() && !load(names[i], opener);) ++i;
      }
    }
    load_dependencies();
  }

  const LoadPlan& plan_;
  const FileSystem& files_;
  const SearchPath search_;
  std::vector<Module> modules_;
  size_t next_ = 0;  // The first whose dependencies have not been loaded.
};

}  // namespace

std::vector<Module> predict_modules(const LoadPlan& plan, const FileSystem& files, const Environment& environment) {
  return Prediction(plan, files, environment).run();
}

}  // namespace cuda_why
