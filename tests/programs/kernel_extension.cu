// An extension with one kernel, which it registers when it is loaded.
__global__ void warm_up() {}

extern "C" void run() {}
