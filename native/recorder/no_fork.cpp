#include "recorder/no_fork.hpp"

#include "recorder/base.hpp"

namespace cuda_why::recorder {
namespace {

constexpr int kMostNaps = 20'000;
constinit std::atomic<int> walkers = 0;
constinit std::atomic<int> forkers = 0;

}  // namespace

NoFork::NoFork() {
  ++walkers;
  for (int naps = 0; forkers > 0 && naps < kMostNaps; ++naps) {
    --walkers;
    nap();
    ++walkers;
  }
}

NoFork::~NoFork() { --walkers; }

void NoFork::before_fork() {
  ++forkers;
  for (int naps = 0; walkers > 0 && naps < kMostNaps; ++naps) nap();
}

void NoFork::in_parent() { --forkers; }

void NoFork::in_child() { walkers = forkers = 0; }

}  // namespace cuda_why::recorder
