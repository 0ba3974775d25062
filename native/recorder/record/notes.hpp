// The record's three short lists: errors, misuses and milestones.
#pragma once

#include "recorder/base.hpp"

namespace cuda_why::recorder {

Trouble* note_error(const Trouble& failure);
void note_late_call(const Trouble& failure);
Trouble* note_misuse(Kind kind, uint64_t address, uint16_t function);  // Null if the object is alive after all.
void end_misuse(Trouble& misuse, int status);
void note_milestone(const Milestone& milestone);

bool has_misuses();
void start_notes_of_child();

}  // namespace cuda_why::recorder
