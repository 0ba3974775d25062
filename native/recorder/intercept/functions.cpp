#include "recorder/intercept/functions.hpp"

#include <cstring>

namespace cuda_why::recorder {
namespace {

using enum Effect;
using enum record::Kind;

// Lives are recorded at the driver, which a static runtime calls too. The shared runtime is here for the errors that
// never reach the driver. Ordinary launches and matrix products are left out: a thunk costs a launch 3%, and after a
// crash their handles are read from the stack.
//
// None of these takes a floating-point value, or more than 16 words on the stack; tests/unit/toolkit_test.cpp checks
// that, and each operand, against the headers.
constexpr auto kFunctions = std::to_array<KnownFunction>({
    {"cuGetProcAddress", resolves},
    {"cuInit"},

    {"cuCtxCreate", creates, {context}},
    {"cuCtxFromGreenCtx", shares, {context}},
    {"cuCtxDestroy", destroys, {context}},
    {"cuCtxSynchronize"},
    {"cuDevicePrimaryCtxRetain", retains_primary, {context}},
    {"cuDevicePrimaryCtxRelease", releases_primary},
    {"cuDevicePrimaryCtxReset", resets_primary},

    {"cuStreamCreate", creates_in_context, {stream}},
    {"cuStreamCreateWithPriority", creates_in_context, {stream}},
    {"cuGreenCtxStreamCreate", creates, {stream}},
    {"cuStreamDestroy", destroys, {stream}},
    {"cuStreamQuery", uses, {stream}},
    {"cuStreamSynchronize", uses, {stream}},
    {"cuStreamWaitEvent", uses, {stream}, {event, 1}},
    {"cuStreamBeginCapture", uses, {stream}},
    {"cuStreamEndCapture", uses, {stream}},

    {"cuEventCreate", creates_in_context, {event}},
    {"cuIpcOpenEventHandle", creates_in_context, {event}},
    {"cuEventCreateFromEGLSync", creates_in_context, {event}},
    {"cuEventDestroy", destroys, {event}},
    {"cuEventRecord", uses, {event}, {stream, 1}},
    {"cuEventRecordWithFlags", uses, {event}, {stream, 1}},
    {"cuEventQuery", uses, {event}},
    {"cuEventSynchronize", uses, {event}},
    {"cuEventElapsedTime", uses, {event, 1}, {event, 2}},

    {"cuModuleLoad", creates_in_context, {module}},
    {"cuModuleLoadData", creates_in_context, {module}},
    {"cuModuleLoadDataEx", creates_in_context, {module}},
    {"cuModuleLoadFatBinary", creates_in_context, {module}},
    {"cuModuleUnload", destroys, {module}},
    {"cuLibraryLoadData", creates, {library}},
    {"cuLibraryLoadFromFile", creates, {library}},
    {"cuLibraryUnload", destroys, {library}},

    {"cuMemAlloc", creates_in_context, {device_memory}},
    {"cuMemAllocPitch", creates_pitched, {device_memory}},
    {"cuMemAllocManaged", creates_in_context, {managed_memory}},
    {"cuMemAllocAsync", creates, {device_memory}, {stream, 2}},
    {"cuMemAllocFromPoolAsync", creates, {device_memory}, {stream, 3}},
    {"cuMemAddressReserve", creates, {device_memory}},
    {"cuMemFree", destroys, {device_memory}},
    {"cuMemFreeAsync", destroys, {device_memory}, {stream, 1}},
    {"cuMemAddressFree", destroys, {device_memory}},
    {"cuMemCreate"},
    {"cuMemAllocHost", creates_in_context, {pinned_memory}},
    {"cuMemHostAlloc", creates_in_context, {pinned_memory}},
    {"cuMemFreeHost", destroys, {pinned_memory}},
    {"cuMemHostRegister", registers, {registered_memory}},
    {"cuMemHostUnregister", destroys, {registered_memory}},

    {"cuMemcpy"},
    {"cuMemcpyHtoD"},
    {"cuMemcpyDtoH"},
    {"cuMemcpyDtoD"},
    {"cuMemcpyAsync", uses, {stream, 3}},
    {"cuMemcpyHtoDAsync", uses, {stream, 3}},
    {"cuMemcpyDtoHAsync", uses, {stream, 3}},
    {"cuMemcpyDtoDAsync", uses, {stream, 3}},
    {"cuMemsetD8Async", uses, {stream, 3}},
    {"cuLaunchCooperativeKernel", uses, {stream, 8}},
    {"cuGraphLaunch", uses, {stream, 1}},
    {"cuLaunchHostFunc", queues, {callback, 1}, {stream}},
    {"cuStreamAddCallback", queues, {callback, 1}, {stream}},
    {"cuGraphAddHostNode", queues_node, {callback, 4}},

    {"cudaSetDevice"},
    {"cudaDeviceSynchronize"},
    {"cudaDeviceReset"},
    {"cudaStreamCreate"},
    {"cudaStreamCreateWithFlags"},
    {"cudaStreamSynchronize"},
    {"cudaStreamDestroy"},
    {"cudaEventSynchronize"},
    {"cudaEventDestroy"},
    {"cudaGraphDestroy"},
    {"cudaGraphExecDestroy"},
    {"cudaMalloc"},
    {"cudaMallocHost"},
    {"cudaMallocManaged"},
    {"cudaHostAlloc"},
    {"cudaHostUnregister"},
    {"cudaMemcpy"},
    {"cudaFree"},
    {"cudaFreeAsync"},
    {"cudaFreeHost"},

    {"cublasCreate", creates_in_context, {cublas}},
    {"cublasDestroy", destroys, {cublas}},
    {"cublasLtCreate", shares, {cublaslt}},
    {"cublasLtDestroy", destroys, {cublaslt}},
    {"cublasLtMatmulDescCreate", creates, {cublaslt_matmul}},
    {"cublasLtMatmulDescInit_internal", overwrites, {cublaslt_matmul}},
    {"cublasLtMatmulDescDestroy", destroys, {cublaslt_matmul}},
    {"cublasLtMatrixLayoutCreate", creates, {cublaslt_layout}},
    {"cublasLtMatrixLayoutInit_internal", overwrites, {cublaslt_layout}},
    {"cublasLtMatrixLayoutDestroy", destroys, {cublaslt_layout}},
    {"cublasLtMatmulPreferenceCreate", creates, {cublaslt_preference}},
    {"cublasLtMatmulPreferenceInit_internal", overwrites, {cublaslt_preference}},
    {"cublasLtMatmulPreferenceDestroy", destroys, {cublaslt_preference}},
    {"cublasLtMatrixTransformDescCreate", creates, {cublaslt_transform}},
    {"cublasLtMatrixTransformDescInit_internal", overwrites, {cublaslt_transform}},
    {"cublasLtMatrixTransformDescDestroy", destroys, {cublaslt_transform}},

    {"cudnnCreate", creates_in_context, {cudnn}},
    {"cudnnDestroy", destroys, {cudnn}},
    {"cudnnCreateTensorDescriptor", creates, {cudnn_tensor}},
    {"cudnnDestroyTensorDescriptor", destroys, {cudnn_tensor}},

    {"ncclCommInitRank", creates, {nccl}},
    {"ncclCommInitRankConfig", creates, {nccl}},
    {"ncclCommInitRankScalable", creates, {nccl}},
    {"ncclCommInitAll", creates_several, {nccl}},
    {"ncclCommSplit", creates, {nccl, 3}},
    {"ncclCommShrink", creates, {nccl, 3}},
    {"ncclCommDestroy", destroys, {nccl}},
    {"ncclCommAbort", destroys, {nccl}},
});

bool is_variant_suffix(const char* text) {
  if (text[0] == '_' && text[1] == 'v' && text[2] >= '2' && text[2] <= '9') text += 3;
  return *text == '\0' || std::strcmp(text, "_ptsz") == 0 || std::strcmp(text, "_ptds") == 0;
}

}  // namespace

std::span<const KnownFunction> known_functions() { return kFunctions; }

const KnownFunction* find_function(const char* symbol) {
  for (const KnownFunction& function : kFunctions) {
    size_t same = 0;
    while (function.name[same] != '\0' && function.name[same] == symbol[same]) ++same;
    if (function.name[same] == '\0' && is_variant_suffix(symbol + same)) return &function;
  }
  return nullptr;
}

}  // namespace cuda_why::recorder
