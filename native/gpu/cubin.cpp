#include "gpu/cubin.hpp"

#include <elfutils/libdw.h>

#include "gpu/format.hpp"
#include "support/names.hpp"
#include "support/path.hpp"
#include "support/text.hpp"

namespace cuda_why::gpu {
namespace {

constexpr size_t kMostLineTables = 4096;
constexpr size_t kDeepestInlining = 32;

// A device function that was compiled into its caller's section is called "$CALLER$FUNCTION".
std::string name_of(std::string_view symbol) { return demangle(symbol.substr(symbol.rfind('$') + 1)); }

// A line table's rows, in the order of their addresses.
struct Rows {
  Dwarf_Lines* lines = nullptr;
  size_t count = 0;

  Dwarf_Line* operator[](size_t index) const { return dwarf_onesrcline(lines, index); }

  bool ends_sequence(size_t index) const {
    bool is_end = true;
    dwarf_lineendsequence((*this)[index], &is_end);
    return is_end;
  }

  // Of several at one address, the last is the innermost.
  std::optional<size_t> find(Address start, Address address) const {
    std::optional<size_t> best;
    for (size_t i = 0; i < count; ++i) {
      Dwarf_Addr at = 0;
      if (dwarf_lineaddr((*this)[i], &at) != 0 || at > address) break;
      if (at >= start) best = ends_sequence(i) ? std::nullopt : std::optional(i);
    }
    return best;
  }

  // The row of an inlined call is numbered from the start of its sequence, but libdw counts from the table's.
  std::optional<size_t> caller_of(size_t index) const {
    const Dwarf_Line* context = dwarf_linecontext(lines, (*this)[index]);
    if (context == nullptr) return std::nullopt;
    size_t first = index;
    while (first > 0 && !ends_sequence(first - 1)) --first;
    for (size_t i = 0; i < index; ++i) {
      if ((*this)[i] == context) return first + i < index ? std::optional(first + i) : std::nullopt;
    }
    return std::nullopt;
  }
};

}  // namespace

std::string_view kernel_behind(std::string_view symbol) {
  return symbol.starts_with('$') ? before(symbol.substr(1), "$") : symbol;
}

Cubin::Cubin(std::string image) : file_(ElfFile::from_image(std::move(image), kMachine)) {}

std::optional<Symbol> Cubin::function_at(Address address) const {
  const auto symbol = file_ ? SymbolTable(*file_, ".symtab").function_at(address) : std::nullopt;
  if (!symbol || symbol->size == 0) return std::nullopt;
  const bool was_loaded = symbol->address >= symbol->size;  // One that was not is still at or near address 0.
  return was_loaded ? symbol : std::nullopt;
}

// A cubin has line tables but no compilation units. NVIDIA's extension to them gives the inlined calls.
std::vector<SourceLine> Cubin::source_lines(Address address) const {
  const auto function = function_at(address);
  if (!function) return {};
  const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(dwarf_begin_elf(file_->handle(), DWARF_C_READ, nullptr),
                                                           dwarf_end);
  std::vector<SourceLine> places;
  Dwarf_Off offset = 0;
  Dwarf_CU* unit = nullptr;
  for (size_t seen = 0; dwarf && seen < kMostLineTables && places.empty(); ++seen) {
    Rows rows;
    if (dwarf_next_lines(dwarf.get(), offset, &offset, &unit, nullptr, nullptr, &rows.lines, &rows.count) != 0) break;
    for (auto index = rows.find(function->address, address); index && places.size() < kDeepestInlining;
         index = rows.caller_of(*index)) {
      Dwarf_Line* row = rows[*index];
      const char* inlined = dwarf_linefunctionname(dwarf.get(), row);
      const char* file = dwarf_linesrc(row, nullptr, nullptr);
      places.push_back({inlined != nullptr ? name_of(inlined) : "", file != nullptr ? normalise_path(file) : ""});
      dwarf_lineno(row, &places.back().line);
    }
  }
  if (places.empty() || !places.back().function.empty()) places.emplace_back();
  places.back().function = name_of(function->name);
  return places;
}

}  // namespace cuda_why::gpu
