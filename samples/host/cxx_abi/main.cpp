#include "options.hpp"

int main(int /*argc*/, char** argv) { return configure({std::string("cuda:0 for ") + argv[0], "scale"}) == 10 ? 0 : 1; }
