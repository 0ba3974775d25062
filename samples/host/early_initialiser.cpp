// One static object uses a cuDNN descriptor before another has created it.
#include <cudnn.h>

#include "../sample.hpp"

struct Descriptors {
  cudnnTensorDescriptor_t input = nullptr;
  Descriptors() { cudnnCreateTensorDescriptor(&input); }
};
extern Descriptors descriptors;

struct Layer {
  [[gnu::noinline]] Layer() {
    const cudnnStatus_t status =
        cudnnSetTensor4dDescriptor(descriptors.input, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 3, 8, 8);
    if (status != CUDNN_STATUS_SUCCESS) throw std::runtime_error(cudnnGetErrorString(status));
  }
};

#ifdef FIXED
Descriptors descriptors;
Layer layer;
#else
Layer layer;
Descriptors descriptors;
#endif

void sample(bool /*fixed*/) {}
