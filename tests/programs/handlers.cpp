// Usage: handlers MODE. Faults in `faulty`, under one of the ways in which programs handle fatal signals.
#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string_view>
#include <thread>

#ifdef WITH_GLOG
#include <glog/logging.h>
#endif

int* volatile target = reinterpret_cast<int*>(0x28);

[[gnu::noipa]] void faulty() { *target = 1; }

[[gnu::noipa]] void faulty_handler(int /*number*/) { *target = 2; }

void raise_again(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

void install(int number, void (*handler)(int), int flags) {
  static char stack[1 << 16];
  const stack_t alternate{.ss_sp = stack, .ss_size = sizeof stack};
  sigaltstack(&alternate, nullptr);
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  sigaction(number, &action, nullptr);
}

int main(int /*argc*/, char** argv) {
  const std::string_view mode = argv[1];
  if (mode == "raise") install(SIGSEGV, raise_again, SA_NODEFER);
  if (mode == "alternate-stack") install(SIGSEGV, raise_again, SA_NODEFER | SA_ONSTACK);
  if (mode == "raise-blocked") install(SIGSEGV, raise_again, 0);
  if (mode == "abort")
    install(
        SIGSEGV, [](int) { std::abort(); }, 0);
  if (mode == "timer") {
    install(SIGALRM, faulty_handler, 0);
    ualarm(1000, 0);
    pause();
  }
#ifdef WITH_GLOG
  google::InstallFailureSignalHandler();
#endif
  if (mode == "on-thread") std::thread(faulty).join();
  faulty();
  return 0;
}
