#include "capture/heap/heap.hpp"

#include <fmt/core.h>

#include "support/path.hpp"
#include "support/text.hpp"
#include "support/version.hpp"

namespace cuda_why {
namespace {

// struct malloc_chunk
constexpr uint64_t kHeaderSize = 16;
constexpr uint64_t kSizeField = 8;
constexpr uint64_t kPreviousInUse = 1;
constexpr uint64_t kIsMmapped = 2;
constexpr uint64_t kInOtherArena = 4;
constexpr uint64_t kSmallestChunk = 32;
constexpr uint64_t kLargestCachedChunk = 0x410;

// struct malloc_state, counted from its bins. What comes before those has changed with glibc's releases.
constexpr uint64_t kFastBinsBeforeBins = 96;
constexpr uint64_t kFastBinCount = 10;
constexpr uint64_t kTopBeforeBins = 16;
constexpr uint64_t kBinCount = 127;
constexpr uint64_t kNextArena = 2048;
constexpr uint64_t kAfterLinks = 2064;
constexpr std::array<uint64_t, 3> kBinsOffsets{112, 104, 24};  // From 2.27; before; and from 2.43, with no fast bins.

// A thread's arena lives in blocks of this size and alignment, each starting with a pointer to the arena.
constexpr uint64_t kArenaBlock = 64 << 20;

// struct tcache_perthread_struct: a count for each list, and then the lists.
struct CacheShape {
  uint64_t count_size;
  uint64_t lists;
};
constexpr std::array<CacheShape, 3> kCacheShapes{{{1, 64}, {2, 64}, {2, 76}}};  // From 2.26, 2.30 and 2.42.
constexpr uint64_t kListsOfOneSize = 64;

constexpr size_t kMostArenas = 4096;
constexpr size_t kMostFreeChunks = 200'000;
constexpr size_t kLargestData = 1 << 20;

std::string replacement_allocator(const Process& process) {
  for (const Module& module : process.modules()) {
    if (&module == process.libc()) break;
    if (matches(base_name(module.path), "libjemalloc*|libtcmalloc*|libmimalloc*") || module.exported("malloc")) {
      return base_name(module.path);
    }
  }
  return "";
}

// The arenas form a ring through the main one, which lies in libc's data.
std::vector<Address> arena_ring(const Process& process, Address first, uint64_t bins_offset) {
  std::vector<Address> ring;
  for (Address arena = first; ring.size() < kMostArenas;) {
    ring.push_back(arena);
    arena = process.word(arena + bins_offset + kNextArena).value_or(0);
    if (arena == first) return ring;
    if (arena == 0 || arena % kArenaBlock > 64 || process.word(round_down(arena, kArenaBlock)) != arena) break;
  }
  return {};
}

// One of libc's thread-local words points to the thread's cache. A relocation gives away where their block starts.
std::vector<uint64_t> thread_variable_offsets(const Process& process) {
  constexpr uint64_t kLargestBlock = 2048;
  const Module& libc = *process.libc();
  const Elf64_Phdr* block = libc.file() != nullptr ? libc.file()->segment(PT_TLS) : nullptr;
  if (block == nullptr) return {};
  std::optional<uint64_t> start;
  for_each_entry<Elf64_Rela>(libc.file()->section(".rela.dyn").bytes, [&](const Elf64_Rela& relocation) {
    if (start || relocation.r_info != ELF64_R_INFO(STN_UNDEF, process.processor().thread_offset_relocation)) return;
    if (const auto offset = process.word(libc.bias + relocation.r_offset)) start = *offset - relocation.r_addend;
  });
  std::vector<uint64_t> offsets;
  for (uint64_t at = 0; start && at < std::min(block->p_memsz, kLargestBlock); at += sizeof(Address))
    offsets.push_back(*start + at);
  return offsets;
}

}  // namespace

Heap::Heap(const Process& process) : process_(process) {
  if (process.libc() == nullptr) return;
  replaced_by_ = replacement_allocator(process);
  find_arenas();
}

void Heap::find_arenas() {
  const Module& libc = *process_.libc();
  for (const Elf64_Phdr& segment : libc.segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    const Address start = round_up(libc.bias + segment.p_vaddr, 8);
    for (Address bins = start; bins - start < std::min(segment.p_filesz, kLargestData); bins += 8) {
      const Address last_bin = bins + (kBinCount - 1) * 16;  // Never used, so it links to itself.
      if (process_.word(last_bin) != last_bin - kHeaderSize) continue;
      for (const uint64_t offset : kBinsOffsets) {
        bins_offset_ = offset;
        arenas_ = arena_ring(process_, bins - offset, offset);
        if (!arenas_.empty()) return;
      }
    }
  }
}

Address Heap::top_of(Address arena) const { return process_.word(arena + bins_offset_ - kTopBeforeBins).value_or(0); }

// From glibc 2.23 a count of threads comes first. It is far smaller than any heap.
Heap::Extent Heap::main_extent() const {
  constexpr uint64_t kMostAttached = 1 << 16;
  Address field = arenas_.front() + bins_offset_ + kAfterLinks;
  if (process_.word(field) < kMostAttached) field += sizeof field;
  const Address top = top_of(arenas_.front());
  return {top + chunk_size(top), process_.word(field).value_or(0), process_.word(field + sizeof field).value_or(0)};
}

bool Heap::is_older_than(std::string_view release) const {
  return Version(process_.glibc_version()).is_older_than(Version(release));
}

uint64_t Heap::chunk_size(Address chunk) const { return process_.word(chunk + kSizeField).value_or(0) & ~uint64_t{7}; }

bool Heap::contains(Address address) const {
  if (arenas_.empty() || !process_.get<char>(address)) return false;
  const Extent main = main_extent();
  if (address < main.end && main.end - address <= main.size) return true;
  return has(arenas_, process_.word(round_down(address, kArenaBlock)).value_or(0));
}

bool Heap::is_arena_reserve(Address address) const {
  return !contains(address) && has(arenas_, process_.word(round_down(address, kArenaBlock)).value_or(0));
}

bool Heap::was_given_back(Address address) const {
  if (arenas_.empty() || address % 16 != 0 || contains(address)) return false;
  const Extent main = main_extent();
  return is_arena_reserve(address) || address - main.end < main.largest_size - main.size;
}

// Cache lists link the blocks, and fast bins their headers. Returns whether the list was whole.
bool Heap::walk_links(Address first, FreeList list, bool has_one_size, bool are_masked,
                      std::vector<FreeChunk>& chunks) const {
  const uint64_t to_block = list == FreeList::fast_bin ? kHeaderSize : 0;
  const uint64_t first_size = chunk_size(first + to_block - kHeaderSize);
  for (Address link = first; link != 0;) {
    const Address block = link + to_block;
    const auto next = process_.word(block);
    const uint64_t size = chunk_size(block - kHeaderSize);
    const bool fits = has_one_size ? size == first_size && size <= kLargestCachedChunk : size > kLargestCachedChunk;
    if (!next || block % 16 != 0 || !fits || chunks.size() >= kMostFreeChunks) return false;
    chunks.push_back({block - kHeaderSize, size, list});
    link = are_masked ? *next ^ (block >> 12) : *next;
  }
  return true;
}

// Links are masked from glibc 2.32, and in Red Hat's 2.28.
void Heap::walk_single_list(Address first, FreeList list, bool has_one_size, FreeLists& lists) const {
  if (is_older_than("2.32") && walk_links(first, list, has_one_size, false, lists.chunks)) return;
  lists.bins_whole &= walk_links(first, list, has_one_size, true, lists.chunks);
}

void Heap::read_thread_caches(FreeLists& lists) const {
  lists.caches_found = is_older_than("2.26");  // It has none to find.
  const std::vector<uint64_t> offsets = thread_variable_offsets(process_);
  for (const ThreadState& thread : process_.facts().threads) {
    for (const uint64_t offset : offsets) {
      const Address cache = process_.word(process_.thread_pointer(thread) + offset).value_or(0);
      const uint64_t size = cache % 16 == 0 && contains(cache) ? chunk_size(cache - kHeaderSize) : 0;
      const CacheShape* shape = find_where(kCacheShapes, [&](const CacheShape& each) {
        return size == round_up(kSizeField + each.lists * (each.count_size + 8), 16);
      });
      if (shape == nullptr) continue;
      lists.caches_found = true;
      for (uint64_t bin = 0; bin < shape->lists; ++bin) {
        const Address first = process_.word(cache + shape->lists * shape->count_size + bin * 8).value_or(0);
        walk_single_list(first, FreeList::thread_cache, bin < kListsOfOneSize, lists);
      }
    }
  }
}

void Heap::read_arena(Address arena, FreeLists& lists) const {
  const Address bins = arena + bins_offset_;
  for (uint64_t bin = 0; bins_offset_ > kFastBinsBeforeBins && bin < kFastBinCount; ++bin)
    walk_single_list(process_.word(bins - kFastBinsBeforeBins + bin * 8).value_or(0), FreeList::fast_bin, true, lists);
  const Address top = top_of(arena);
  lists.chunks.push_back({top, chunk_size(top), FreeList::top});
  for (uint64_t bin = 0; bin < kBinCount; ++bin) {
    const Address head = bins + bin * 16 - kHeaderSize;
    for (Address previous = head;;) {
      const Address chunk = process_.word(previous + kHeaderSize).value_or(0);
      if (chunk == head) break;
      if (process_.word(chunk + kHeaderSize + 8) != previous || lists.chunks.size() >= kMostFreeChunks ||
          process_.word(chunk + chunk_size(chunk)) != chunk_size(chunk)) {
        lists.bins_whole = false;
        break;
      }
      lists.chunks.push_back({chunk, chunk_size(chunk), FreeList::bin});
      previous = chunk;
    }
  }
}

const Heap::FreeLists& Heap::free_lists() const {
  if (free_lists_) return *free_lists_;
  FreeLists& lists = free_lists_.emplace(FreeLists{});
  if (!arenas_.empty()) read_thread_caches(lists);
  for (const Address arena : arenas_) read_arena(arena, lists);
  return lists;
}

const std::vector<FreeChunk>& Heap::free_chunks() const { return free_lists().chunks; }

std::string Heap::why_unreadable() const {
  if (!replaced_by_.empty())
    return fmt::format("the process uses the allocator in {}, whose state cuda-why does not read", replaced_by_);
  return arenas_.empty() ? "the state of glibc's malloc could not be found" : "";
}

std::optional<Chunk> Heap::chunk_at(Address pointer) const {
  if (!why_unreadable().empty()) return std::nullopt;
  const Address chunk = pointer - kHeaderSize;
  const uint64_t flags = process_.word(chunk + kSizeField).value_or(0) & 7;
  const uint64_t size = chunk_size(chunk);
  if (!contains(pointer)) {
    const bool own_mapping =
        flags == kIsMmapped && chunk % process_.page_size() == 0 && size != 0 && size % process_.page_size() == 0;
    return own_mapping ? std::optional(Chunk{.size = size, .lists_are_whole = true}) : std::nullopt;
  }

  const FreeLists& lists = free_lists();
  if (const auto* free = find_where(lists.chunks, [&](const FreeChunk& c) { return pointer - c.start < c.size; }))
    return Chunk{.list = free->list};
  const bool in_thread_arena = has(arenas_, process_.word(round_down(pointer, kArenaBlock)).value_or(0));
  const bool has_header = pointer % 16 == 0 && size >= kSmallestChunk && size % 16 == 0 &&
                          (flags & ~kPreviousInUse) == (in_thread_arena ? kInOtherArena : 0) &&
                          contains(chunk + size) && chunk_size(chunk + size) >= kHeaderSize &&
                          contains(chunk + size + chunk_size(chunk + size) - 1);
  if (!has_header) return Chunk{};
  const bool is_marked_free = (process_.word(chunk + size + kSizeField).value_or(0) & kPreviousInUse) == 0;
  return Chunk{.size = size,
               .is_marked_free = is_marked_free,
               .has_footer = is_marked_free && process_.word(chunk + size) == size,
               .lists_are_whole = lists.bins_whole && (size > kLargestCachedChunk || lists.caches_found)};
}

}  // namespace cuda_why
