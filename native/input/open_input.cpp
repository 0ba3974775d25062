#include "input/open_input.hpp"

#include "capture/capture.hpp"
#include "capture/targets/core_target.hpp"
#include "snapshot/json.hpp"
#include "support/bytes.hpp"
#include "support/error.hpp"
#include "support/file.hpp"
#include "support/path.hpp"

namespace cuda_why {
namespace {

class PlainCore final : public CoreBytes {
 public:
  explicit PlainCore(File file) : file_(std::move(file)), size_(file_.size()) {}
  uint64_t size() const override { return size_; }
  size_t read_at(uint64_t offset, std::span<std::byte> out) const override { return file_.read_at(offset, out); }

 private:
  File file_;
  uint64_t size_;
};

}  // namespace

std::vector<Snapshot> open_input(const std::string& path, const CaptureOptions& options) {
  File file = File::open(path);
  std::string start(4096, '\0');
  start.resize(file.read_at(0, bytes_of(start)));
  if (start.starts_with(ELFMAG)) return {capture(CoreTarget(std::make_unique<PlainCore>(std::move(file))), options)};
  if (looks_like_snapshot(start)) return snapshots_from_json(read_file(path, kLargestSnapshot).value_or(""));
  throw Error("it is neither a core dump nor a snapshot");
}

}  // namespace cuda_why
