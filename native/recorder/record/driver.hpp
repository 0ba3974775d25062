// What the recorder asks of the driver. None of it changes what the program sees.
#pragma once

#include <cstdint>
#include <span>

#include "recorder/intercept/thunks.hpp"

namespace cuda_why::recorder {

void offer_driver_function(const char* name, uint64_t address);
void forget_driver_between(uint64_t start, uint64_t end);  // It has been unloaded.

// Forwards cuInit, which reads the settings for dumps. Meanwhile the driver sees only the one that is meant for it.
int start_driver(const Call& call);

uint64_t current_context();
int current_device();
void set_primary_context(int device, uint64_t context);
uint64_t primary_context(int device);
bool is_primary_context_active(int device);

struct MemoryFacts {
  bool is_on_host = false;
  uint64_t size = 0;
};

MemoryFacts ask_about_memory(uint64_t address);

struct GpuMemory {
  uint64_t free = 0;
  uint64_t capacity = 0;
};

GpuMemory ask_about_gpu_memory();  // Of the current device.
int status_of_default_stream();

// These two do hold the program up, so only the fence and `try` use them.
int wait_for_current_context();  // Returns the driver's status.
bool copy_when_gpu_is_idle(uint64_t address, std::span<uint8_t> to);

// A launch takes either a function or a library's kernel, and each has questions of its own. From driver 12.4 on.
struct KernelName {
  const char* text = "";
  bool is_function = false;
};

struct Parameter {
  uint64_t offset = 0;
  uint64_t size = 0;
};

KernelName ask_kernel_name(uint64_t handle);
bool ask_parameter(uint64_t handle, const KernelName& name, uint64_t index, Parameter& answer);
bool is_capturing(uint64_t stream);

// From driver 12.9 on. A callback takes nothing out of the log, which the program can still read.
void listen_to_driver_log();

}  // namespace cuda_why::recorder
