// With -msse4.1 the compiler rounds with an instruction that an AMD Phenom lacks.
#include <cmath>

int init_cuda_stream_state(double share) { return static_cast<int>(std::floor(share * 32) + std::ceil(share)); }
