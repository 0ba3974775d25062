// Usage: app MISTAKE [fixed]. Threads and processes that wait for each other, with no CUDA. It ends within a minute.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <condition_variable>
#include <cstdio>
#include <latch>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>

bool fixed = false;
std::mutex weights;
std::mutex gradients;
std::shared_mutex cache;
std::latch both_hold(2);

template <class Outer, class Inner>
void take_both(Outer& outer, Inner& inner) {
  const std::lock_guard first(outer);
  if (!fixed) both_hold.arrive_and_wait();
  const std::lock_guard second(inner);
}

void opposite_order() {
  const std::jthread other([] { fixed ? take_both(weights, gradients) : take_both(gradients, weights); });
  take_both(weights, gradients);
}

void read_write_lock() {
  const std::jthread other([] { fixed ? take_both(weights, cache) : take_both(cache, weights); });
  take_both(weights, cache);
}

void reader_and_writer() {
  const std::jthread reader([] {
    std::shared_lock reading(cache);
    if (fixed) reading.unlock();
    both_hold.arrive_and_wait();
    const std::lock_guard needed(weights);
  });
  const std::lock_guard held(weights);
  both_hold.arrive_and_wait();
  const std::lock_guard writing(cache);
}

void locked_twice() {
  const std::lock_guard outer(fixed ? gradients : weights);
  const std::lock_guard again(weights);
}

void join_under_lock() {
  std::unique_lock held(weights);
  std::thread worker([] { const std::lock_guard needed(weights); });
  if (fixed) held.unlock();
  worker.join();
}

void abandoned() {
  std::thread([] { fixed ? void(std::lock_guard(weights)) : weights.lock(); }).join();
  const std::lock_guard after_it(weights);
}

void across_fork() {
  std::latch is_held(1);
  std::thread logger([&] {
    const std::lock_guard held(weights);
    is_held.count_down();
    usleep(200'000);
  });
  fixed ? logger.join() : is_held.wait();
  if (fork() == 0) {
    alarm(60);
    const std::lock_guard in_child(weights);
    _exit(0);
  }
  if (!fixed) logger.join();
  wait(nullptr);
}

struct Pool {
  std::mutex mutex;
  std::condition_variable has_work;
  bool is_closed = false;
  std::thread worker{[this] {
    std::unique_lock lock(mutex);
    has_work.wait(lock, [this] { return is_closed; });
  }};

  ~Pool() {
    if (const std::lock_guard lock(mutex); fixed) is_closed = true, has_work.notify_all();
    worker.join();  // At exit.
  }
};

void join_at_exit() { static Pool pool; }

void full_pipe() {
  int ends[2];
  if (pipe(ends) != 0) return;
  std::string output(1 << 20, 'x');
  if (fork() == 0) alarm(60), _exit(write(ends[1], output.data(), output.size()) < 0);
  close(ends[1]);
  while (fixed && read(ends[0], output.data(), output.size()) > 0) {
  }
  wait(nullptr);
}

void load_plugin() {
  if (fixed) setenv("START_LATER", "1", 1);
  dlopen("./plugin.so", RTLD_NOW);
}

// A look-alike: they wait for one lock nearly all the time, and always get it.
void contended() {
  const auto work = [] {
    for (int turn = 0; turn < (fixed ? 10 : 100'000); ++turn) {
      const std::scoped_lock both(weights, gradients);
      usleep(1000);
    }
  };
  const std::jthread one(work);
  const std::jthread two(work);
}

// The aborter of a program that guards itself.
void watchdog(int seconds) {
  sleep(seconds);
  abort();
}

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> mistakes{
      {"order", opposite_order}, {"rwlock", read_write_lock}, {"twice", locked_twice},      {"join", join_under_lock},
      {"abandoned", abandoned},  {"fork", across_fork},       {"exit", join_at_exit},       {"pipe", full_pipe},
      {"loader", load_plugin},   {"contended", contended},    {"reader", reader_and_writer}};
  fixed = argc > 2;
  alarm(60);
  if (const char* seconds = getenv("WATCHDOG")) std::thread(watchdog, atoi(seconds)).detach();
  std::puts("ready");
  std::fflush(stdout);
  mistakes.at(argv[1])();
}
