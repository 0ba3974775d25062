// What is known about Python's packages from their names and metadata alone.
#pragma once

#include <string>
#include <string_view>

namespace cuda_why {

std::string normal_package_name(std::string_view name);  // "nvidia-cudnn-cu12" for "nvidia_cudnn_cu12".
bool is_nvidia_wheel(std::string_view name);
bool is_gpu_package(std::string_view name);

// The folder of the top-level package that a file is in; empty if it is not among installed packages.
std::string package_folder_of(std::string_view path);
bool is_of_cupy(std::string_view path);

// Whether a framework cannot work without what this file of its own needs.
bool is_essential_need(std::string_view path, std::string_view needed);

enum class Fit { met, newer_patch, newer, older_patch, older };  // A patch differs only after the second number.

// How a version stands to a requirement such as ">=9.1,<10". Only the numbers of a release count.
Fit fit_of(std::string_view version, std::string_view requirement);
std::string release_of(std::string_view version);  // "2.9.0" for "2.9.0a0+cu130".

}  // namespace cuda_why
