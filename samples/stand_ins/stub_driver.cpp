// A stand-in for the toolkit's stub of the driver, which no wheel has for aarch64.
extern "C" int cuGetProcAddress_v2() { return 34; }  // CUDA_ERROR_STUB_LIBRARY
