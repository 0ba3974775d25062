// Sums the record's allocations and handles by the place in the program that made them.
#pragma once

#include "capture/record/name_events.hpp"

namespace cuda_why {

// After a failed call, what held the device's memory; after a reset, what it destroyed.
void add_holdings(const Process& process, const RecordReader& reader, const EventNamer& namer,
                  std::span<const Message> messages, Recording& recording);

}  // namespace cuda_why
