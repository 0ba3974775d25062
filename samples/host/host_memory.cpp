// Asks for more host memory than the process may have.
#include <sys/resource.h>

#include <vector>

#include "../sample.hpp"

void sample(bool fixed) {
  const rlimit limit{1 << 30, 1 << 30};
  setrlimit(RLIMIT_AS, &limit);
  const std::vector<float> batch(fixed ? 1 << 10 : 1 << 29);
  keep(batch.data());
}
