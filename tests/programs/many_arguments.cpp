// Calls that pass a large structure, and more arguments than there are registers. With -DLIBRARY, what they call.
#include <array>
#include <cstdio>
#include <cstdlib>

using UniqueId = std::array<char, 128>;

extern "C" {
int ncclCommInitRank(long** made, int size, UniqueId id, int rank);
int ncclCommDestroy(long* communicator);
int cublasSgemm_v2(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l,
                   long m, long n);
}

#ifdef LIBRARY
int ncclCommInitRank(long** made, int size, UniqueId id, int rank) {
  std::printf("%d %d %d %d\n", size, id.front(), id.back(), rank);
  *made = new long(1);
  return 0;
}

int ncclCommDestroy(long* communicator) {
  if (--*communicator < 0) *reinterpret_cast<volatile int*>(8) = 0;
  return 0;
}

int cublasSgemm_v2(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l,
                   long m, long n) {
  std::printf("%ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld %ld\n", a, b, c, d, e, f, g, h, i, j, k, l, m, n);
  return std::fflush(stdout);
}
#else
int main() {
  long* communicator = nullptr;
  UniqueId id{7};
  id.back() = 9;
  ncclCommInitRank(&communicator, 4, id, 2);
  cublasSgemm_v2(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14);
  ncclCommDestroy(communicator);
  return ncclCommDestroy(communicator) + 1;
}
#endif
