#include <dlfcn.h>

int main(int /*argc*/, char** argv) { return dlclose(dlopen(argv[1], RTLD_NOW)); }
