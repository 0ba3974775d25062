#include "gpu/dump.hpp"

#include "gpu/arguments.hpp"
#include "gpu/cubin.hpp"
#include "gpu/dump_file.hpp"
#include "knowledge/kernel_faults.hpp"
#include "support/names.hpp"

namespace cuda_why {
namespace {

using namespace gpu;

constexpr size_t kLargestCubin = 256 << 20;
constexpr size_t kLargestParameters = 32 << 10;
constexpr size_t kMostCalls = 64;
constexpr size_t kMostGridsTried = 16;
constexpr size_t kSearchedWithoutIndex = 48 << 20;
constexpr size_t kMostCubinsTried = 64;
constexpr size_t kMostModulesSearched = 4096;

std::vector<int> numbers(const Triple& triple) { return {triple.begin(), triple.end()}; }

// Where the exception is, as far as the dump shows.
struct Site {
  uint32_t exception = 0;
  std::optional<Address> error_pc;
  std::optional<Row> lane;
  std::optional<Row> block;
};

// Of a Warp or a Multiprocessor.
std::optional<Address> error_pc_of(const auto& entry) {
  return entry.has_error_pc != 0 ? std::optional(entry.error_pc) : std::nullopt;
}

// A warp's lanes are all marked, whichever of them faulted; one that was active is the best guess. Failing that, it is
// the first that is marked, or else the first of all.
std::optional<Site> site_in_lanes(const DumpFile& dump) {
  constexpr uint32_t kWarpSize = 32;
  std::optional<Site> fallback;
  for (const Row row : dump.rows(Table::lanes)) {
    const auto lane = dump.read<Lane>(row);
    const bool is_marked = lane.exception != 0;
    if (!is_marked && fallback) continue;
    const auto warp_row = dump.parent_of(row);
    if (!warp_row) continue;
    const auto warp = dump.read<Warp>(*warp_row);
    const Site site{
        .exception = lane.exception, .error_pc = error_pc_of(warp), .lane = row, .block = dump.parent_of(*warp_row)};
    const bool is_active = (warp.active_lanes >> (lane.id % kWarpSize) & 1) != 0;
    if (is_marked && is_active) return site;
    if (!fallback || fallback->exception == 0) fallback = site;
  }
  return fallback;
}

Site find_site(const DumpFile& dump) {
  const Site in_lanes = site_in_lanes(dump).value_or(Site{});
  if (in_lanes.exception != 0) return in_lanes;
  for (const Row row : dump.rows(Table::processors)) {
    const auto processor = dump.read<Multiprocessor>(row);
    if (processor.exception != 0) return {.exception = processor.exception, .error_pc = error_pc_of(processor)};
  }
  return in_lanes;
}

Cubin cubin_of(const DumpFile& dump, const Grid& grid) {
  const std::vector<Row> modules = dump.rows(Table::modules);
  const Row* own = find_where(modules, [&](Row row) { return dump.read<Module>(row).handle == grid.module; });
  return Cubin(own != nullptr ? dump.contents(Table::cubin, *own, kLargestCubin) : "");
}

// Each device numbers its grids itself.
std::optional<Row> grid_of_block(const DumpFile& dump, Row block) {
  const auto processor = dump.parent_of(block);
  const auto device = processor ? dump.parent_of(*processor) : std::nullopt;
  if (!device) return std::nullopt;
  for (const Row row : dump.rows(Table::grids, *device)) {
    if (dump.read<Grid>(row).id == dump.read<Block>(block).grid) return row;
  }
  return std::nullopt;
}

std::optional<Row> grid_with_code_at(const DumpFile& dump, const std::vector<Row>& grids, Address pc) {
  for (const Row row : first_few(grids, kMostGridsTried)) {
    const auto grid = dump.read<Grid>(row);
    const auto kernel = cubin_of(dump, grid).function_at(grid.entry);
    if (kernel && pc - kernel->address < kernel->size) return row;
  }
  return std::nullopt;
}

std::optional<Row> find_grid(const DumpFile& dump, const Site& site) {
  if (const auto grid = site.block ? grid_of_block(dump, *site.block) : std::nullopt) return grid;
  const std::vector<Row> grids = dump.rows(Table::grids);
  if (const auto grid = site.error_pc ? grid_with_code_at(dump, grids, *site.error_pc) : std::nullopt) return grid;
  const bool may_be_later_kernel = !site.lane && site.error_pc;
  return grids.size() == 1 && !may_be_later_kernel ? std::optional(grids.front()) : std::nullopt;
}

// A warp does not wait for its stores, so the whole grid may have ended before a bad one is noticed. The dump then has
// only the address of the instruction.
void describe_ended_kernel(const DumpFile& dump, Address pc, GpuDump& result) {
  const std::vector<Row> modules = dump.rows(Table::modules);
  size_t bytes_left = kLargestCubin;
  for (const Row module : first_few(modules, kMostModulesSearched)) {
    std::string image = dump.contents(Table::cubin, module, bytes_left);
    bytes_left -= image.size();
    const Cubin cubin(std::move(image));
    const auto function = cubin.function_at(pc);
    if (!function) continue;
    result.symbol = kernel_behind(function->name);
    result.kernel.name = demangle(result.symbol);
    result.kernel.frames = cubin.source_lines(pc);
    return;
  }
}

void describe_grid(const Grid& grid, const Cubin& cubin, GpuDump& result) {
  if (const auto function = cubin.function_at(grid.entry)) result.symbol = function->name;
  result.kernel.name = demangle(result.symbol);
  result.kernel.grid_size = numbers(grid.grid_size);
  result.kernel.block_size = numbers(grid.block_size);
  if (grid.host_thread != 0) result.kernel.host_thread = static_cast<int>(grid.host_thread);
}

// Frames in other modules are the driver's, such as its handler of assertions, and are left out.
void add_frames(const DumpFile& dump, const Site& site, const Cubin& cubin, Kernel& kernel) {
  std::vector<Address> places;
  if (site.error_pc) {
    places.push_back(*site.error_pc);
  } else if (site.lane) {
    places.push_back(dump.read<Lane>(*site.lane).pc);
  }
  const std::vector<Row> calls = site.lane ? dump.rows(Table::backtrace, *site.lane) : std::vector<Row>{};
  for (const Row row : first_few(calls, kMostCalls)) places.push_back(dump.read<Call>(row).return_address - 1);
  for (const Address place : places) {
    for (SourceLine& line : cubin.source_lines(place)) kernel.frames.push_back(std::move(line));
  }
}

uint64_t size_of_elf(std::string_view image) {
  const auto header = load<Elf64_Ehdr>(image).value_or(Elf64_Ehdr{});
  const uint64_t sections = header.e_shnum * sizeof(Elf64_Shdr);
  uint64_t size = std::max(header.e_shoff + sections, header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));
  for_each_entry<Elf64_Shdr>(slice(image, header.e_shoff, sections), [&](const Elf64_Shdr& section) {
    if (section.sh_type != SHT_NOBITS) size = std::max(size, section.sh_offset + section.sh_size);
  });
  return size;
}

// The index of sections is written last. Without it, the cubins can still be found by their headers, and a grid by
// pointing at the very start of one of their kernels.
bool salvage(const File& file, GpuDump& result) {
  const std::string bytes = file.start(std::min<uint64_t>(file.size(), kSearchedWithoutIndex));
  std::optional<std::string_view> after_cubins;
  size_t end = bytes.size();
  size_t tried = 0;
  // From the last cubin back. The header at 0 is the dump's own.
  for (size_t at = bytes.rfind(ELFMAG); at != 0 && at != std::string::npos; at = bytes.rfind(ELFMAG, at - 1)) {
    if (++tried > kMostCubinsTried) break;
    const std::string_view image = slice(bytes, at, end - at);
    end = at;
    if (!after_cubins) after_cubins = slice(image, size_of_elf(image), 2 * sizeof(Grid));
    const Cubin cubin{std::string(image)};
    for (size_t gap = 0; const auto grid = load<Grid>(*after_cubins, gap); ++gap) {
      const auto function = cubin.function_at(grid->entry);
      if (!function || function->address != grid->entry) continue;
      describe_grid(*grid, cubin, result);
      return true;
    }
  }
  return false;
}

void describe_launch(const DumpFile& dump, const Site& site, Row grid_row, GpuDump& result) {
  const auto grid = dump.read<Grid>(grid_row);
  const Cubin cubin = cubin_of(dump, grid);
  describe_grid(grid, cubin, result);
  add_frames(dump, site, cubin, result.kernel);
  result.parameters = dump.contents(Table::parameters, grid_row, kLargestParameters);
  result.kernel.arguments = split_arguments(result.kernel.name, result.parameters);
  if (const auto device = dump.parent_of(grid_row)) result.gpu = dump.text(dump.read<Device>(*device).name);
}

std::optional<double> time_of(const DumpFile& dump) {
  const std::vector<Row> rows = dump.rows(Table::metadata);
  const uint32_t time = rows.empty() ? 0 : dump.read<Metadata>(rows.front()).time;
  return time != 0 ? std::optional<double>(time) : std::nullopt;
}

std::vector<std::string> gaps_of(const DumpFile& dump, const Site& site) {
  std::vector<std::string> gaps;
  if (dump.is_cut_short() && site.exception != 0) {
    gaps.emplace_back("The GPU core dump is cut short.");
  } else if (dump.is_cut_short()) {
    gaps.emplace_back("The GPU core dump is cut short: it shows a kernel that was running, but not the exception.");
  }
  if (dump.is_over_limit()) gaps.emplace_back("The GPU core dump is larger than the limits, so a part was not read.");
  return gaps;
}

}  // namespace

bool is_gpu_dump(std::string_view start) {
  const auto header = load<Elf64_Ehdr>(start);
  if (!header || !start.starts_with(ELFMAG)) return false;
  return header->e_machine == kMachine && header->e_type == ET_CORE;
}

GpuDump read_gpu_dump(const File& file) {
  const DumpFile dump(file);
  const Site site = find_site(dump);
  GpuDump result{.kernel = {.exception = exception_name(static_cast<int>(site.exception)), .pc = site.error_pc},
                 .is_partial = dump.is_cut_short()};
  if (const auto grid = find_grid(dump, site)) {
    describe_launch(dump, site, *grid, result);
  } else if (site.exception != 0 && site.error_pc) {
    describe_ended_kernel(dump, *site.error_pc, result);
  } else if (site.exception == 0) {
    if (!dump.is_cut_short()) throw Error("the GPU core dump shows no fault, and no single running kernel");
    if (!salvage(file, result)) throw Error("the GPU core dump is cut short before its first kernel");
  }
  if (site.lane) result.kernel.thread = numbers(dump.read<Lane>(*site.lane).index);
  if (site.block) result.kernel.block = numbers(dump.read<Block>(*site.block).index);
  result.time = time_of(dump);
  result.gaps = gaps_of(dump, site);
  return result;
}

void add_dump(const GpuDump& dump, Snapshot& snapshot) {
  snapshot.kernel = dump.kernel;
  if (dump.kernel.exception.empty() && !dump.is_partial) snapshot.ending = Ending::stuck;  // Someone asked for it.
  if (snapshot.gpu.empty()) snapshot.gpu = dump.gpu;
  snapshot.gaps.insert(snapshot.gaps.end(), dump.gaps.begin(), dump.gaps.end());
}

Snapshot snapshot_of(const GpuDump& dump) {
  Snapshot snapshot{.time = dump.time, .ending = Ending::unknown};
  add_dump(dump, snapshot);
  return snapshot;
}

}  // namespace cuda_why
