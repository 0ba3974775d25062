// Which context an object is made in. The two questions that the recorder asks the driver change nothing.
#pragma once

#include <cstdint>

namespace cuda_why::recorder {

void offer_driver_function(const char* name, uint64_t address);
void forget_driver_between(uint64_t start, uint64_t end);  // It has been unloaded.

uint64_t current_context();
void set_primary_context(int device, uint64_t context);
uint64_t primary_context(int device);
bool is_primary_context_active(int device);

}  // namespace cuda_why::recorder
