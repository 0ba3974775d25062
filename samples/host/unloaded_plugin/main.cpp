// Keeps a plug-in's callback after closing the plug-in.
#include <dlfcn.h>

[[gnu::noinline]] void finish_step(void (*callback)()) {
  callback();
  asm volatile("");
}

int main(int argc, char** /*argv*/) {
  const bool fixed = argc > 1;
  void* plugin = dlopen("./libprofiler_plugin.so", RTLD_NOW | (fixed ? RTLD_NODELETE : 0));
  const auto callback = reinterpret_cast<void (*)()>(dlsym(plugin, "on_step"));
  dlclose(plugin);
  finish_step(callback);
}
