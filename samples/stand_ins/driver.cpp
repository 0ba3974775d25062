// A stand-in for libcuda, for machines with no GPU. It runs host callbacks on a thread of its own, as the driver does.
#include <pthread.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace {

struct Queue {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> work;
};

Queue& queue = *new Queue;

void* serve(void* /*unused*/) {
  pthread_setname_np(pthread_self(), "cuda-EvtHandlr");
  for (std::unique_lock lock(queue.mutex);;) {
    queue.changed.wait(lock, [] { return !queue.work.empty(); });
    const std::function<void()> next = queue.work.front();
    lock.unlock();
    next();
    lock.lock();
    queue.work.pop_front();
    queue.changed.notify_all();
  }
}

}  // namespace

// It exports the runtime's names, so that the same sample runs here and on a GPU.
extern "C" int cudaLaunchHostFunc(void* /*stream*/, void (*function)(void*), void* data) {
  static pthread_t thread;
  static const int started = pthread_create(&thread, nullptr, serve, nullptr);
  const std::lock_guard lock(queue.mutex);
  queue.work.emplace_back([=] {
    function(data);
    asm volatile("");
  });
  queue.changed.notify_all();
  return started;
}

extern "C" int cudaStreamSynchronize(void* /*stream*/) {
  std::unique_lock lock(queue.mutex);
  queue.changed.wait(lock, [] { return queue.work.empty(); });
  return 0;
}

extern "C" const char* cudaGetErrorString(int /*status*/) { return "unknown error"; }
