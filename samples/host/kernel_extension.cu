// An extension with one kernel. The samples load it into processes whose runtime is not the one that it was built for.
__global__ void scale(float* values) { values[threadIdx.x] *= 2; }

extern "C" void run() { scale<<<1, 32>>>(nullptr); }
