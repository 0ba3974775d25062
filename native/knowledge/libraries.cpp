#include "knowledge/libraries.hpp"

#include <fmt/core.h>

#include <array>

#include "support/path.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

// The driver comes last, because its pattern for functions is the widest.
constexpr auto kFamilies = std::to_array<Family>({
    {"cudart", "CUDA runtime", "libcudart", "cuda*|__cuda*", "", ""},
    {"cublas", "cuBLAS", "libcublas|libcublasLt|libnvblas", "cublas*", "cublas_api.h",
     "CUBLAS_VER_MAJOR CUBLAS_VER_MINOR CUBLAS_VER_PATCH"},
    {"cudnn", "cuDNN", "libcudnn|libcudnn_*", "cudnn*", "cudnn_version.h", "CUDNN_MAJOR CUDNN_MINOR CUDNN_PATCHLEVEL"},
    {"nccl", "NCCL", "libnccl", "nccl*|pnccl*", "nccl.h", "NCCL_MAJOR NCCL_MINOR NCCL_PATCH"},
    {"tensorrt", "TensorRT", "libnvinfer*|libnvonnxparser|libnvparsers", "createInfer*", "", ""},
    {"cufft", "cuFFT", "libcufft|libcufftw", "cufft*", "", ""},
    {"curand", "cuRAND", "libcurand", "curand*", "", ""},
    {"cusolver", "cuSOLVER", "libcusolver|libcusolverMg", "cusolver*", "", ""},
    {"cusparselt", "cuSPARSELt", "libcusparseLt", "cusparseLt*", "", ""},
    {"cusparse", "cuSPARSE", "libcusparse", "cusparse*", "", ""},
    {"cutensor", "cuTENSOR", "libcutensor", "cutensor*", "", ""},
    {"nvrtc", "NVRTC", "libnvrtc|libnvrtc-builtins", "nvrtc*", "", ""},
    {"nvjitlink", "nvJitLink", "libnvJitLink", "nvJitLink*|__nvJitLink*", "", ""},
    {"cupti", "CUPTI", "libcupti", "cupti*", "", ""},
    {"cufile", "cuFile", "libcufile", "cuFile*", "", ""},
    {"npp", "NPP", "libnpp*", "nppi*|npps*", "", ""},
    {"nvjpeg", "nvJPEG", "libnvjpeg", "nvjpeg*", "", ""},
    {"nvshmem", "NVSHMEM", "libnvshmem_host", "", "", ""},
    {"other", "NVIDIA library",
     "libnvvm|libcudss*|libnvcomp*|libnvoptix|libnvToolsExt|libcustatevec|libcutensornet|libnvidia-encode|"
     "libnvidia-opencl|libnvidia-nvvm|libnvidia-gpucomp|libnvidia-*core|libnvperf_*|libnvrm_*|libnvbufsurf*",
     "", "", ""},
    {"nvml", "NVML", "libnvidia-ml", "nvml*", "", ""},
    {"driver", "CUDA driver", "libcuda|libnvidia-ptxjitcompiler|libnvidia-fatbinaryloader|libnvcuvid",
     "cuArray*|cuCtx*|cuDevice*|cuDriver*|cuEvent*|cuFunc*|cuGet*|cuGraph*|cuGreen*|cuInit|cuIpc*|cuKernel*|cuLaunch*|"
     "cuLibrary*|cuLink*|cuMem*|cuModule*|cuOccupancy*|cuPointer*|cuStream*|cuSurf*|cuTex*|cuvid*",
     "", ""},
});

// NVIDIA's public functions are C names in camel case: "cudaFree", but not "cuda_free" or "cudaq::run".
bool is_in_api_style(std::string_view name) {
  if (name.starts_with("__")) name.remove_prefix(2);
  const auto* capital = find_where(name, [](char c) { return !is_lower(c); });
  return capital != nullptr && is_upper(*capital) && std::ranges::all_of(name, is_word_character);
}

struct InstallRoot {
  InstallKind kind;
  std::string_view folder;  // A pattern for one component of the path.
  size_t extra_components;
};

// The first rule that matches wins, so a wheel inside a conda environment counts as pip's.
constexpr auto kInstallRoots = std::to_array<InstallRoot>({
    {InstallKind::pip, "site-packages|dist-packages", 0},
    {InstallKind::conda, "envs", 1},
    {InstallKind::conda, "*conda|*conda2|*conda3|miniforge*|mambaforge*|*mamba", 0},
    {InstallKind::toolkit, "hpc_sdk", 2},
    {InstallKind::toolkit, "cuda|cuda-1*|cuda-9*|cuda-8*|cuda-7*|cuda_1*|cuda1*|CUDA", 0},
});

// The path up to the first folder that matches, and `extra` components more.
std::string path_through(const std::string& path, std::string_view pattern, size_t extra) {
  const std::vector<std::string_view> parts = split(path, "/");
  for (size_t i = 0; i + extra + 1 < parts.size(); ++i) {
    if (matches(parts[i], pattern)) return {path.data(), parts[i + extra].data() + parts[i + extra].size()};
  }
  return "";
}

}  // namespace

const Family* family_of_library(std::string_view path) {
  const std::string stem = library_stem(path);
  if (!starts_with_any(stem, {"libcu", "libn"})) return nullptr;  // Every library comes through here, many times.
  return find_where(kFamilies, [&](const Family& family) { return matches(stem, family.libraries); });
}

const Family* family_of_function(std::string_view name) {
  // Every import of every library comes through here, and most are C++'s.
  if (name.starts_with("_Z") || !starts_with_any(name, {"cu", "__cu", "n", "__nv", "pnccl", "createInfer"}) ||
      !is_in_api_style(name))
    return nullptr;
  return find_where(kFamilies, [&](const Family& family) { return matches(name, family.functions); });
}

const Family* family_with_id(std::string_view id) {
  return find_where(kFamilies, [&](const Family& family) { return family.id == id; });
}

std::string library_stem(std::string_view path) {
  std::string_view stem = before(before(path.substr(path.rfind('/') + 1), ".so"), ".dylib");
  const size_t dash = stem.find_last_of("-.");
  if (dash != std::string_view::npos && stem.size() - dash == 9 && parse_hex(stem.substr(dash + 1))) {
    stem = stem.substr(0, dash);
  }
  return std::string(stem);
}

std::string version_in_name(std::string_view path) {
  const std::string name = base_name(path);
  const std::string_view tail = after(name, ".so.");
  return std::string(tail.substr(0, tail.find_first_not_of("0123456789.")));
}

bool is_loader(std::string_view path) { return matches(library_stem(path), "ld-linux*|ld-2.*|ld64|ld|dyld"); }

bool is_libc(std::string_view path) { return matches(library_stem(path), "libc|libc-2.*"); }

bool is_recorder(std::string_view path) { return library_stem(path) == "libcuda_why_recorder"; }

bool is_system_runtime(std::string_view path) {
  return is_loader(path) || is_libc(path) ||
         matches(
             library_stem(path),
             "libpthread|libpthread-2.*|libdl|libdl-2.*|libm|libm-2.*|librt|librt-2.*|libstdc++|libgcc_s|libc++|"
             "libc++abi|libunwind|linux-vdso|[[]vdso]|libjemalloc|libtcmalloc*|libmimalloc|libasan|libtsan|libubsan|"
             "libclang_rt.*|vgpreload_*|libsystem_*|libcuda_why_*");
}

bool is_python_interpreter(std::string_view path) {
  return matches(library_stem(path), "python|python2*|python3*|libpython*|platform-python*|libffi|_ctypes*");
}

bool is_framework_library(std::string_view path) {
  return matches(library_stem(path),
                 "libtorch*|libc10*|libcaffe2*|libtensorflow*|_pywrap_tensorflow*|libonnxruntime*|libmxnet");
}

bool sounds_like_gpu(std::string_view text) {
  return contains_any(text, {".cu:", ".cu("}) ||
         has_word(replace_all(lower(text).starts_with("lib") ? text.substr(3) : text, " lib", " "),
                  {"cuda", "cudart", "gpu", "gpus", "gp uassert", "gpuassert", "gpuarray", "cublas", "cu blas", "cudnn",
                   "cu dnn", "nccl", "nvinfer", "nvidia", "thrust", "cupy", "cu py", "pycuda"});
}

bool is_mpi_library(std::string_view path) {
  return matches(library_stem(path),
                 "libmpi|libmpi_*|libmpich*|libopen-pal*|mca_*|libucp|libucs|libuct*|libfabric|libpsm2");
}

std::string_view singleton_runtime(std::string_view path) {
  const std::string stem = library_stem(path);
  if (matches(stem, "libomp|libiomp5|libgomp")) return "OpenMP";
  if (matches(stem, "libprotobuf")) return "protobuf";
  return "";
}

Installation installation_of(std::string_view path) {
  const std::string normal = normalise_path(path);
  for (const InstallRoot& rule : kInstallRoots) {
    std::string root = path_through(normal, rule.folder, rule.extra_components);
    if (!root.empty()) return {rule.kind, std::move(root)};
  }
  if (starts_with_any(normal, {"/usr/lib/", "/usr/lib64/", "/lib/", "/lib64/", "/usr/local/nvidia/"})) {
    return {InstallKind::system, "/usr"};
  }
  return {InstallKind::other, directory_of(normal)};
}

bool is_installed_code(std::string_view path) {
  const InstallKind kind = installation_of(path).kind;
  return kind == InstallKind::pip || kind == InstallKind::conda || kind == InstallKind::system ||
         matches(
             path,
             "*/lib/python2*|*/lib/python3*|*/lib64/python3*|<frozen *|/usr/include/*|*/include/c++/*|/usr/bin/*") ||
         is_framework_library(path);
}

std::string jit_cache_folder(std::string_view path) {
  const std::string normal = normalise_path(path);
  const bool is_cached =
      !path_through(normal, "torch_extensions|.triton|torchinductor_*|.cupy|flashinfer", 0).empty() &&
      installation_of(normal).kind != InstallKind::pip;
  return is_cached ? directory_of(normal) : "";
}

std::string library_of_function(const Family& family, std::string_view name) {
  return name.starts_with("cublasLt") ? "libcublasLt" : replace_all(before(family.libraries, "|"), "*", "");
}

std::vector<std::vector<std::string>> cudnn_parts(std::string_view version) {
  const std::string_view major = before(version, ".");
  const std::string_view stems = major == "8" ? "ops_infer ops_train cnn_infer cnn_train adv_infer adv_train"
                                 : major == "9"
                                     ? "graph ops cnn adv heuristic engines_precompiled engines_runtime_compiled"
                                     : "";
  std::vector<std::vector<std::string>> parts;
  for (const std::string_view stem : split(stems, " ")) {
    std::vector<std::string>& names = parts.emplace_back();
    std::string_view suffix = major == "9" ? version : major;
    for (;; suffix = suffix.substr(0, suffix.rfind('.'))) {
      if (split(suffix, ".").size() <= 3) names.push_back(fmt::format("libcudnn_{}.so.{}", stem, suffix));
      if (suffix == major) break;
    }
  }
  return parts;
}

std::string runtime_abi(std::string_view version) {
  const auto parts = split(version, ".");
  if (parts.size() < 2 || parse_int(parts[0]) >= 11) return std::string(before(version, "."));
  return fmt::format("{}.{}", parts[0], parts[1]);
}

// Every driver's soname ends in 1, and WSL's file in 1.1.
bool is_driver_version(std::string_view version) { return parse_int(before(version, ".")) >= 100; }

int oldest_driver_for(int runtime_major) {
  switch (runtime_major) {
    case 10: return 410;
    case 11: return 450;
    case 12: return 525;
    case 13: return 580;
    default: return 0;
  }
}

}  // namespace cuda_why
