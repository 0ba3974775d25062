#include "check.hpp"
#include "support/error.hpp"

using namespace cuda_why;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string input(data, data + size);
  std::vector<Snapshot> snapshots;
  try {
    snapshots = snapshots_from_json(input);
  } catch (const Error&) {
    return 0;
  }
  check_snapshots(snapshots);
  return 0;
}
