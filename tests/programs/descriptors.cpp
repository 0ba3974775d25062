// Usage: descriptors KIND STATE. Crashes inside a real library's call on a handle in the given state, by giving the
// call a bad place for its answer. Prints the handle first.
#include <cublasLt.h>
#include <cudnn.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

void* const kBad = reinterpret_cast<void*>(0x10);

template <class Handle>
void use(std::string_view state, auto create, auto destroy, auto query) {
  Handle handle = nullptr;
  Handle others[16] = {};
  query(handle, nullptr);  // Whatever the library allocates on first use must not take the handle's place.
  for (Handle& other : others) create(&other);
  create(&handle);
  std::printf("%p\n", static_cast<void*>(handle));
  std::fflush(stdout);
  // A thread's cache holds seven blocks of a size; later ones go to the arena's bins.
  if (state == "freed-to-bin") {
    for (Handle other : others) destroy(other);
  }
  if (state.starts_with("freed")) destroy(handle);
  if (state == "garbage") handle = reinterpret_cast<Handle>(0x123456789000);
  query(handle, kBad);
}

void run(std::string_view kind, std::string_view state) {
  size_t size = 0;
  if (kind == "cublaslt-matmul") {
    use<cublasLtMatmulDesc_t>(
        state, [](auto* h) { cublasLtMatmulDescCreate(h, CUBLAS_COMPUTE_32F, CUDA_R_32F); }, cublasLtMatmulDescDestroy,
        [&](auto h, void* out) {
          std::printf("%d\n", cublasLtMatmulDescGetAttribute(h, CUBLASLT_MATMUL_DESC_TRANSA, out, 4, &size));
        });
  } else if (kind == "cublaslt-layout") {
    use<cublasLtMatrixLayout_t>(
        state, [](auto* h) { cublasLtMatrixLayoutCreate(h, CUDA_R_32F, 8, 8, 8); }, cublasLtMatrixLayoutDestroy,
        [&](auto h, void* out) {
          std::printf("%d\n", cublasLtMatrixLayoutGetAttribute(h, CUBLASLT_MATRIX_LAYOUT_ROWS, out, 8, &size));
        });
  } else if (kind == "cublaslt-preference") {
    use<cublasLtMatmulPreference_t>(
        state, cublasLtMatmulPreferenceCreate, cublasLtMatmulPreferenceDestroy, [&](auto h, void* out) {
          std::printf("%d\n",
                      cublasLtMatmulPreferenceGetAttribute(h, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, out, 8, &size));
        });
  } else if (kind == "cublaslt-transform") {
    use<cublasLtMatrixTransformDesc_t>(
        state, [](auto* h) { cublasLtMatrixTransformDescCreate(h, CUDA_R_32F); }, cublasLtMatrixTransformDescDestroy,
        [&](auto h, void* out) {
          std::printf("%d\n",
                      cublasLtMatrixTransformDescGetAttribute(h, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA, out, 4, &size));
        });
  } else if (kind == "cudnn-tensor") {
    use<cudnnTensorDescriptor_t>(
        state,
        [](auto* h) {
          cudnnCreateTensorDescriptor(h);
          cudnnSetTensor4dDescriptor(*h, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 1, 1);
        },
        cudnnDestroyTensorDescriptor,
        [](auto h, void* out) {
          auto* n = static_cast<int*>(out);
          if (h != nullptr)
            std::printf("%d\n",
                        cudnnGetTensor4dDescriptor(h, static_cast<cudnnDataType_t*>(out), n, n, n, n, n, n, n, n));
        });
  }
}

int main(int argc, char** argv) {
  if (argc > 3) std::thread(run, argv[1], argv[2]).join();
  run(argv[1], argv[2]);
}
