#include "recorder/record/kernel_faults.hpp"

#include <cstdarg>
#include <cstdio>
#include <string_view>

#include "recorder/dump_settings.hpp"
#include "recorder/record/driver.hpp"
#include "recorder/record/notes.hpp"
#include "recorder/record/operations.hpp"

namespace cuda_why::recorder {
namespace {

using Line = decltype(Record::assertion);

constinit std::atomic<bool> line_lock = false;
constinit Line line{};
constinit size_t line_length = 0;
constinit std::atomic<uint64_t> dump_start_time = 0;

bool is_listening_to(const FILE* stream) { return stream == stderr && the_record.assertion[0] == '\0'; }

// The function's name can be very long. The file is before it and the condition after it, so the middle is dropped.
void make_room_in_line() {
  constexpr size_t kQuarter = sizeof line / 4;
  std::memmove(&line[kQuarter], &line[line_length - kQuarter], kQuarter);
  line_length = 2 * kQuarter;
}

void hear(std::string_view text) {
  const Lock lock(line_lock);
  for (size_t i = 0; lock && i < text.size() && the_record.assertion[0] == '\0'; ++i) {
    if (line_length + 1 == line.size()) make_room_in_line();
    if (text[i] != '\n') {
      line[line_length++] = text[i];
      continue;
    }
    line[line_length] = '\0';
    line_length = 0;
    if (std::strstr(line.data(), "Assertion `") != nullptr) the_record.assertion = line;
    if (std::strstr(line.data(), "Starting GPU coredump generation") != nullptr) dump_start_time = now();
  }
}

[[gnu::noinline, gnu::format(printf, 1, 0)]] void hear_formatted(const char* format, va_list arguments) {
  Line text;
  if (std::vsnprintf(text.data(), text.size(), format, arguments) > 0) hear(text.data());
}

[[gnu::format(printf, 2, 0)]] int heard_vfprintf(FILE* stream, const char* format, va_list arguments) {
  if (is_listening_to(stream)) {
    va_list copy;
    va_copy(copy, arguments);
    hear_formatted(format, copy);
    va_end(copy);
  }
  return std::vfprintf(stream, format, arguments);
}

[[gnu::format(printf, 2, 3)]] int heard_fprintf(FILE* stream, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = heard_vfprintf(stream, format, arguments);
  va_end(arguments);
  return length;
}

size_t heard_fwrite(const char* data, size_t size, size_t count, FILE* stream) {
  if (is_listening_to(stream)) hear({data, size * count});
  return std::fwrite(data, size, count, stream);
}

int heard_fputs(const char* text, FILE* stream) {
  if (is_listening_to(stream)) hear(text);
  return std::fputs(text, stream);
}

int heard_fputc(int letter, FILE* stream) {
  const auto text = static_cast<char>(letter);
  if (is_listening_to(stream)) hear({&text, 1});
  return std::fputc(letter, stream);
}

}  // namespace

void note_fault() {
  if (the_record.fault_time != 0) return;
  the_record.fault_context = last_context_of_thread();
  the_record.fault_time = now();
}

void wait_for_dump() {
  constexpr uint64_t kPatience = 20'000'000'000;  // Nanoseconds. Some faults give no dump.
  if (the_record.asks_for_dumps == 0 || has_withdrawn()) return;
  const uint64_t start = the_record.fault_time != 0 ? the_record.fault_time : dump_start_time.load();
  while (start != 0 && now() < start + kPatience) nap();
}

void wait_for_late_dump(DriverUse use) {
  const uint64_t last_work = is_work_inherited() ? 0 : time_of_last_operation();
  if (the_record.asks_for_dumps == 0 || has_withdrawn() || last_work == 0) return wait_for_dump();
  while (the_record.fault_time == 0 && dump_start_time == 0 && now() < last_work + dump_settings::kLongestDelay) nap();
  // Not every driver says when it starts.
  if (use == DriverUse::allowed && dump_start_time == 0 && is_sticky(status_of_default_stream())) note_fault();
  wait_for_dump();
}

void listen_to_driver(const LoadedObject& driver) {
  const auto listen = [&](const char* name, auto* listener) {
    driver.rebind(name, reinterpret_cast<uint64_t>(listener));
  };
  listen("fprintf", heard_fprintf);
  listen("vfprintf", heard_vfprintf);
  listen("fwrite", heard_fwrite);
  listen("fputs", heard_fputs);
  for (const char* name : {"fputc", "putc", "_IO_putc"}) listen(name, heard_fputc);
}

}  // namespace cuda_why::recorder
