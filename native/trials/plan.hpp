// Chooses the experiments for a failure, and fits each to the environment that the command is given.
#pragma once

#include "analysis/verdict/experiments.hpp"
#include "trials/trial.hpp"

namespace cuda_why {

struct Candidate {
  Experiment experiment;
  Invocation invocation;
};

struct Plan {
  std::vector<Candidate> candidates;  // Those that would cure come before those that would only hide.
  Sentences not_tried;                // Why some of the advice cannot be.
};

Plan plan_for(const Trial& failure);
bool would_gpu_dump_add(const Diagnosis& diagnosis);
bool would_fence_add(const Trial& failure);
bool suspects_neighbour(const Trial& failure);  // Of having overwritten the input of the kernel that faulted.

}  // namespace cuda_why
