// Loads each library that it is given and calls its run(), as an interpreter loads extensions.
#include <dlfcn.h>

#include <cstdio>

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    void* library = dlopen(argv[i], RTLD_LAZY);
    if (library == nullptr) return std::puts(dlerror());
    reinterpret_cast<void (*)()>(dlsym(library, "run"))();
  }
}
