// A library that faults in a static constructor or destructor, as WHEN says.
#include <cstdlib>
#include <string_view>

struct Global {
  [[gnu::noipa]] static void fault_if(std::string_view moment) {
    if (moment == std::getenv("WHEN")) *static_cast<volatile int*>(nullptr) = 1;
  }
  Global() { fault_if("construct"); }
  ~Global() { fault_if("destruct"); }
} global;

extern "C" void run() {}
