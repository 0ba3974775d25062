#pragma once

namespace cuda_why::recorder {

// Walking the loader's list takes a lock that fork does not reset, so a child that was forked meanwhile would hang in
// its first dlopen. While one of these lives, fork waits; neither side waits for more than a few seconds.
class NoFork {
 public:
  NoFork();
  NoFork(const NoFork&) = delete;
  NoFork& operator=(const NoFork&) = delete;
  ~NoFork();

  static void before_fork();
  static void in_parent();
  static void in_child();
};

}  // namespace cuda_why::recorder
