// A stand-in for the CUDA runtime up to 10.2, which has no build for aarch64. It follows its state after finalisation.
static int* open_streams = new int();

[[gnu::destructor]] static void finalise() {
  delete open_streams;
  open_streams = nullptr;
}

extern "C" int cudaStreamCreate(void** /*stream*/) { return ++*open_streams, 0; }
extern "C" int cudaStreamDestroy(void* /*stream*/) { return --*open_streams, 0; }
