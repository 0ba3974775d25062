// Bounds-checked reads from untrusted bytes, at any alignment.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

namespace cuda_why {

// The part of [offset, offset + size) that lies within `bytes`.
inline std::string_view slice(std::string_view bytes, uint64_t offset, uint64_t size = UINT64_MAX) {
  return offset <= bytes.size() ? bytes.substr(offset, size) : std::string_view{};
}

template <class T>
std::optional<T> load(std::string_view bytes, uint64_t offset = 0) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

template <class T>
void for_each_entry(std::string_view table, auto visit) {
  for (size_t at = 0; at + sizeof(T) <= table.size(); at += sizeof(T)) visit(*load<T>(table, at));
}

inline std::string_view c_string(std::string_view bytes, uint64_t offset = 0) {
  constexpr size_t kLongest = 64 << 10;
  const std::string_view rest = slice(bytes, offset, kLongest);
  return rest.substr(0, rest.find('\0'));
}

template <class T>
std::span<std::byte> bytes_of(T& value) {
  if constexpr (requires { value.data(); }) {
    return std::as_writable_bytes(std::span(value));
  } else {
    return std::as_writable_bytes(std::span(&value, 1));
  }
}

constexpr uint64_t round_down(uint64_t value, uint64_t unit) { return value / unit * unit; }
constexpr uint64_t round_up(uint64_t value, uint64_t unit) { return round_down(value + unit - 1, unit); }

}  // namespace cuda_why
