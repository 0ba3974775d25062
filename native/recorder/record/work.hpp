// The memory for work_layout.hpp, and the sites that its entries refer to.
#pragma once

#include "recorder/base.hpp"
#include "recorder/record/python_stack.hpp"

namespace cuda_why::recorder {

// An entry has a key in its upper bits, and an index in its lower 16. It is read without a lock.
template <size_t Size>
class Index {
 public:
  uint16_t find(uint64_t key) const {  // Or 0.
    const uint64_t entry = entries_[place_for(key)].load(std::memory_order_acquire);
    return entry >> 16 == (key & kKeyMask) ? static_cast<uint16_t>(entry) : 0;
  }
  void add(uint64_t key, uint16_t index) {
    entries_[place_for(key)].store(key << 16 | index, std::memory_order_release);
  }
  void clear() {
    for (std::atomic<uint64_t>& entry : entries_) entry.store(0, std::memory_order_relaxed);
  }

 private:
  static constexpr uint64_t kKeyMask = UINT64_MAX >> 16;
  static constexpr size_t kMostProbes = 64;

  size_t place_for(uint64_t key) const {
    size_t place = (spread(key) >> 40) % Size;
    for (size_t probe = 0; probe < kMostProbes; ++probe, place = (place + 1) % Size) {
      const uint64_t entry = entries_[place].load(std::memory_order_relaxed);
      if (entry == 0 || entry >> 16 == (key & kKeyMask)) break;
    }
    return place;
  }

  std::array<std::atomic<uint64_t>, Size> entries_;
};

// The recorder's own indexes follow what readers know of.
struct WorkTables : Work {
  Index<2 * kSites> sites_by_stack;
  Index<2 * kKernels> kernels_by_handle;
  Index<2 * kKernels> kernels_by_signature;
};

extern constinit std::atomic<bool> work_lock;  // NOLINT(bugprone-dynamic-static-initializers)

WorkTables* map_work_tables();
void start_work_of_child();
bool is_work_inherited();  // From a parent that had used the GPU, which this process therefore cannot.

// Null if there is no memory for them.
inline WorkTables* work_tables() { return the_record.work != 0 ? &at<WorkTables>(the_record.work) : map_work_tables(); }

// A time that is later than that of every earlier entry. The caller has the lock.
uint64_t next_moment();

enum class NativeStack {
  wanted,
  only_without_python,  // The native frames are a framework's or a library's, and the user's line is in Python.
};

constexpr unsigned kLoopPositionBits = 14;

// It fits in half a word, so that it stays in a register.
struct Place {
  SiteIndex site;
  uint16_t loop_position : kLoopPositionBits;  // These two are a PythonStack's.
  uint16_t is_own_statement : 1;
  uint16_t is_in_backward_pass : 1;
};

// Where this thread is. `function` is the CUDA function that it called, if any.
Place place_here(WorkTables& tables, uint16_t function, NativeStack native);

}  // namespace cuda_why::recorder
