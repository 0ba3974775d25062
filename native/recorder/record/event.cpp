#include "recorder/record/event.hpp"

#include <cstring>

namespace cuda_why::recorder {

Event event_here(uint16_t function) {
  Event event{.time = now(), .thread = thread_id(), .function = function};
  add_native_stack(event);
  add_python_stack(event);
  return event;
}

bool is_same_place(const Event& left, const Event& right) {
  return left.function == right.function && left.frames == right.frames &&
         std::memcmp(&left.python, &right.python, sizeof left.python) == 0;
}

}  // namespace cuda_why::recorder
