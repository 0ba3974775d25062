#include "knowledge/cuda_errors.hpp"

#include <array>
#include "knowledge/libraries.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

using enum ErrorKind;

// tests/unit/toolkit_test.cpp checks every row against the toolkit's headers and runtime.
constexpr auto kErrors = std::to_array<CudaError>({
    {2, "cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY", "out of memory", device_memory},
    {3, "cudaErrorInitializationError", "CUDA_ERROR_NOT_INITIALIZED", "initialization error", not_initialised},
    {4, "cudaErrorCudartUnloading", "CUDA_ERROR_DEINITIALIZED", "driver shutting down", shutting_down},
    {34, "cudaErrorStubLibrary", "CUDA_ERROR_STUB_LIBRARY", "CUDA driver is a stub library", stub_driver},
    {35, "cudaErrorInsufficientDriver", "", "CUDA driver version is insufficient for CUDA runtime version", old_driver},
    {36, "cudaErrorCallRequiresNewerDriver", "", "API call is not supported in the installed CUDA driver", old_driver},
    {98, "cudaErrorInvalidDeviceFunction", "", "invalid device function", no_kernel},
    {201, "cudaErrorDeviceUninitialized", "CUDA_ERROR_INVALID_CONTEXT", "invalid device context", bad_handle},
    {209, "cudaErrorNoKernelImageForDevice", "CUDA_ERROR_NO_BINARY_FOR_GPU",
     "no kernel image is available for execution on the device", no_kernel},
    {214, "cudaErrorECCUncorrectable", "CUDA_ERROR_ECC_UNCORRECTABLE", "uncorrectable ECC error encountered",
     gpu_hardware},
    {220, "cudaErrorNvlinkUncorrectable", "CUDA_ERROR_NVLINK_UNCORRECTABLE",
     "uncorrectable NVLink error detected during the execution", gpu_hardware},
    {222, "cudaErrorUnsupportedPtxVersion", "CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
     "the provided PTX was compiled with an unsupported toolchain", old_driver},
    {400, "cudaErrorInvalidResourceHandle", "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle", bad_handle},
    {700, "cudaErrorIllegalAddress", "CUDA_ERROR_ILLEGAL_ADDRESS", "an illegal memory access was encountered",
     kernel_fault},
    {702, "cudaErrorLaunchTimeout", "CUDA_ERROR_LAUNCH_TIMEOUT", "the launch timed out and was terminated",
     kernel_fault},
    {709, "cudaErrorContextIsDestroyed", "CUDA_ERROR_CONTEXT_IS_DESTROYED", "context is destroyed", context_destroyed},
    {710, "cudaErrorAssert", "CUDA_ERROR_ASSERT", "device-side assert triggered", kernel_fault},
    {714, "cudaErrorHardwareStackError", "CUDA_ERROR_HARDWARE_STACK_ERROR", "hardware stack error", kernel_fault},
    {715, "cudaErrorIllegalInstruction", "CUDA_ERROR_ILLEGAL_INSTRUCTION", "an illegal instruction was encountered",
     kernel_fault},
    {716, "cudaErrorMisalignedAddress", "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address", kernel_fault},
    {717, "cudaErrorInvalidAddressSpace", "CUDA_ERROR_INVALID_ADDRESS_SPACE",
     "operation not supported on global/shared address space", kernel_fault},
    {718, "cudaErrorInvalidPc", "CUDA_ERROR_INVALID_PC", "invalid program counter", kernel_fault},
    {719, "cudaErrorLaunchFailure", "CUDA_ERROR_LAUNCH_FAILED", "unspecified launch failure", kernel_fault},
    {803, "cudaErrorSystemDriverMismatch", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
     "system has unsupported display driver / cuda driver combination", split_driver},
    {804, "cudaErrorCompatNotSupportedOnDevice", "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE",
     "forward compatibility was attempted on non supported HW", split_driver},
});

}  // namespace

std::span<const CudaError> cuda_errors() { return kErrors; }

const CudaError* error_returned(std::string_view api, int status) {
  const Family* family = family_of_function(api);
  if (family == nullptr || !is_one_of(family->id, {"driver", "cudart"})) return nullptr;
  return find_where(kErrors, [&](const CudaError& error) { return error.code == status; });
}

}  // namespace cuda_why
