#include "recorder/record/neighbours.hpp"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>

#include "recorder/protocol.hpp"
#include "recorder/record/driver.hpp"
#include "recorder/record/operations.hpp"
#include "recorder/record/work.hpp"

namespace cuda_why::recorder {
namespace {

constexpr size_t kMostTensors = 16;  // Of one launch.
constexpr size_t kBytesCompared = 64 << 10;

using Contents = std::array<uint8_t, kBytesCompared>;

struct Neighbour {
  uint64_t address;
  uint64_t size;  // Of the part that is compared. 0 if no tensor is there, or the kernel is given that one too.
  Contents before;
};

// Too large for a thread's stack.
struct Workspace {
  LaunchWords arguments;
  std::array<Neighbour, kMostTensors> neighbours;
  Contents after;
};

pthread_mutex_t workspace_lock = PTHREAD_MUTEX_INITIALIZER;
constinit Workspace* workspace = nullptr;

void for_each_live_tensor(const WorkTables& tables, auto visit) {
  for (const TensorBucket& bucket : tables.tensors.live) {
    for (size_t way = 0; way < kTensorWays; ++way) {
      if (bucket.keys[way] != 0 && bucket.tensors[way].pool != Pool::driver) visit(bucket.tensors[way]);
    }
  }
}

// Another thread may change the table meanwhile. At worst that gives an address which cannot be copied.
std::span<Neighbour> find_neighbours(const WorkTables& tables, std::span<const uint64_t> arguments) {
  const auto is_given = [&](const Tensor& tensor) {
    return std::ranges::any_of(arguments, [&](uint64_t word) { return word - tensor.address < tensor.size; });
  };
  size_t count = 0;
  for_each_live_tensor(tables, [&](const Tensor& tensor) {
    if (count == kMostTensors || !is_given(tensor)) return;
    Neighbour& next = workspace->neighbours[count++];
    next.address = tensor.address + tensor.size;
    next.size = 0;
  });
  const std::span neighbours(workspace->neighbours.data(), count);
  for_each_live_tensor(tables, [&](const Tensor& tensor) {
    const auto found = std::ranges::find(neighbours, tensor.address, &Neighbour::address);
    if (found != neighbours.end() && !is_given(tensor)) found->size = std::min(tensor.size, kBytesCompared);
  });
  return neighbours;
}

bool copy_out(const Neighbour& neighbour, Contents& to) {
  return neighbour.size != 0 && copy_when_gpu_is_idle(neighbour.address, {to.data(), neighbour.size});
}

// Up to the last byte that differs.
uint64_t changed_length(const Neighbour& neighbour, const Contents& after) {
  uint64_t length = neighbour.size;
  while (length > 0 && neighbour.before[length - 1] == after[length - 1]) --length;
  return length;
}

int launch_between_copies(WorkTables& tables, const Call& launch) {
  const std::span<const uint64_t> arguments = words_of_users_launch(tables, launch, workspace->arguments);
  if (arguments.empty()) return launch.forward();
  const std::span<Neighbour> neighbours = find_neighbours(tables, arguments);
  for (Neighbour& each : neighbours) {
    if (!copy_out(each, each.before)) each.size = 0;
  }
  const int status = launch.forward();
  for (const Neighbour& each : neighbours) {
    const uint64_t length =
        status == 0 && copy_out(each, workspace->after) ? changed_length(each, workspace->after) : 0;
    if (length != 0) note_overwrite(tables, each.address, length);
  }
  return status;
}

}  // namespace

constinit bool are_neighbours_watched = false;

void read_neighbour_settings() {
  if (secure_getenv(protocol::kNeighboursVariable) == nullptr) return;
  workspace = static_cast<Workspace*>(map_guarded(sizeof(Workspace)));
  are_neighbours_watched = workspace != nullptr;
}

// The lock also keeps other threads from launching in between.
int launch_and_compare_neighbours(const Call& launch) {
  WorkTables* tables = work_tables();
  if (tables == nullptr) return launch.forward();
  pthread_mutex_lock(&workspace_lock);
  const int status = launch_between_copies(*tables, launch);
  pthread_mutex_unlock(&workspace_lock);
  return status;
}

}  // namespace cuda_why::recorder
