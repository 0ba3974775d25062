// A library with a static pool of streams, as libtorch has. The mistake is in how it is linked: without libcudart.
extern "C" int cudaStreamCreate(void** stream);
extern "C" int cudaStreamDestroy(void* stream);

struct Pool {
  void* stream = nullptr;
  ~Pool() {
    cudaStreamDestroy(stream);
    asm volatile("");  // Keeps the call from being a tail call, as the rest of a real destructor would.
  }
};

static Pool pool;

void use_pool() { cudaStreamCreate(&pool.stream); }
