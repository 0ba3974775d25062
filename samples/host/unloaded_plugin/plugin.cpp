#include <cstdio>

extern "C" void on_step() { std::puts("step"); }
