#include "analysis/near_misses.hpp"

#include <fmt/core.h>

#include "analysis/wording.hpp"
#include "knowledge/apis.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr std::string_view kShutdownFix =
    "Release CUDA's objects before main returns, or never: the driver reclaims everything at exit.";

bool is_second_destroy(const Life& life, std::string_view api) {
  return !life.died_with_context && is_release_api(api);
}

std::string_view misuse_verb(const Life& life, std::string_view api) {
  return !is_second_destroy(life, api) ? "used" : life.kind.ends_with("-memory") ? "freed again" : "destroyed again";
}

NearMiss describe(const Snapshot& snapshot, const Trouble& misuse, Act call) {
  NearMiss miss{.count = misuse.count};
  if (misuse.life && misuse.life->destroyed) {
    const Life& life = *misuse.life;
    miss.kind = died_in_shutdown(snapshot, life)    ? "after-shutdown"
                : is_second_destroy(life, call.api) ? "destroyed-twice"
                                                    : "used-after-destroy";
    miss.summary = misuse_sentence(snapshot, life, call.api, call.actor());
    miss.fix = misuse_fix(snapshot, life, call.api);
    miss.history = acts_of(snapshot, life);
    call.action = misuse_verb(life, call.api);
  } else {
    miss.kind = "after-shutdown";
    miss.summary = fmt::format("{} called {} after CUDA had shut down.", capitalised(who(call.actor())), call.api);
    miss.fix = kShutdownFix;
    if (const Milestone* exit = last_milestone(snapshot, MilestoneKind::exit))
      miss.history.push_back(act_of(snapshot, *exit));
  }
  miss.history.push_back(std::move(call));
  return miss;
}

// One call can be recorded in the runtime and again in the driver, and a handle's parts each on their own.
bool is_same_call(const Act& left, const Act& right) {
  const auto place = [](const Act& act) {
    const ViewFrame* actor = act.actor();
    return std::tuple(act.api, who(actor),
                      actor != nullptr && actor->native != nullptr ? actor->native->pc : std::nullopt);
  };
  return place(left) == place(right);
}

}  // namespace

std::vector<NearMiss> find_near_misses(const Snapshot& snapshot) {
  std::vector<NearMiss> misses;
  if (!snapshot.recording) return misses;
  for (const Trouble& misuse : snapshot.recording->misuses) {
    Act call(snapshot, misuse.call, "called");
    const bool is_cudas_own = (call.actor() == nullptr || !call.actor()->is_caller()) && !call.is_from_python();
    const bool is_the_crash = misuse.is_current && snapshot.has_crash();
    if (is_cudas_own || is_the_crash ||
        std::ranges::any_of(misses, [&](const NearMiss& known) { return is_same_call(known.history.back(), call); }))
      continue;
    misses.push_back(describe(snapshot, misuse, std::move(call)));
  }
  return misses;
}

std::string misuse_sentence(const Snapshot& snapshot, const Life& life, std::string_view api, const ViewFrame* user) {
  return fmt::format("The {} was {}, and {}{} {}.", object_name(life), life_phrase(snapshot, life),
                     misuse_verb(life, api), api.empty() ? "" : fmt::format(" by {}", api), where(user));
}

std::string misuse_fix(const Snapshot& snapshot, const Life& life, std::string_view api) {
  if (died_in_shutdown(snapshot, life)) return std::string(kShutdownFix);
  const HandleKind* kind = handle_kind(life.kind);
  const std::string_view title = kind != nullptr ? kind->title : "object";
  const Act end = acts_of(snapshot, life).back();
  if (life.died_with_context) {
    return fmt::format(
        "{} ends everything in the context. Release the {} before it and make a new one after, or drop that call.",
        end.api, title);
  }
  if (is_second_destroy(life, api)) {
    return fmt::format("Give the {} one owner, and drop one of the two calls: look for a copied wrapper object.",
                       title);
  }
  return fmt::format("Keep the {} until its last use: move the {} {} after that.", title, end.api, where(end.actor()));
}

}  // namespace cuda_why
