// glibc's malloc, from release 2.17, read without debug information.
#pragma once

#include "capture/process.hpp"

namespace cuda_why {

struct FreeChunk {
  Address start;  // Of its header.
  uint64_t size;
  FreeList list;
};

class Heap {
 public:
  explicit Heap(const Process& process);

  const std::string& replaced_by() const { return replaced_by_; }  // Another allocator's library, if there is one.
  bool contains(Address address) const;
  bool is_arena_reserve(Address address) const;          // The unused, inaccessible tail of a thread's arena.
  bool was_given_back(Address address) const;            // Beyond the heap's end, where it once may have reached.
  std::string why_unreadable() const;                    // Empty if malloc's state was found.
  std::optional<Chunk> chunk_at(Address pointer) const;  // Nothing outside the heap.
  const std::vector<FreeChunk>& free_chunks() const;

 private:
  struct FreeLists {
    std::vector<FreeChunk> chunks;
    bool bins_whole = true;
    bool caches_found = false;
  };

  struct Extent {
    Address end;
    uint64_t size;
    uint64_t largest_size;  // That it has ever had.
  };

  void find_arenas();
  Address top_of(Address arena) const;
  Extent main_extent() const;
  bool is_older_than(std::string_view release) const;
  const FreeLists& free_lists() const;
  void read_thread_caches(FreeLists& lists) const;
  void read_arena(Address arena, FreeLists& lists) const;
  bool walk_links(Address first, FreeList list, bool has_one_size, bool are_masked,
                  std::vector<FreeChunk>& chunks) const;
  void walk_single_list(Address first, FreeList list, bool has_one_size, FreeLists& lists) const;
  uint64_t chunk_size(Address chunk) const;

  const Process& process_;
  std::string replaced_by_;
  std::vector<Address> arenas_;  // The main arena first.
  uint64_t bins_offset_ = 0;     // In an arena.
  mutable std::optional<FreeLists> free_lists_;
};

}  // namespace cuda_why
