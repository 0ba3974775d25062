// Fills a shared-memory batch that is larger than /dev/shm.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "../sample.hpp"

void sample(bool fixed) {
  const size_t size = fixed ? 256 << 10 : 8 << 20;
  const int file = shm_open("/batch", O_RDWR | O_CREAT, 0600);
  if (ftruncate(file, static_cast<off_t>(size)) != 0) return;
  void* batch = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  keep(std::memset(batch, 1, size));
}
