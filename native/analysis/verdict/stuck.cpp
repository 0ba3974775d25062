#include "analysis/verdict/stuck.hpp"

#include "analysis/signs/waits.hpp"
#include "analysis/verdict/group_id.hpp"
#include "knowledge/signals.hpp"

namespace cuda_why {
namespace {

std::string stuck_headline(const Scene& scene, const Finding& verdict) {
  const auto& signal = scene.snapshot.signal;
  const std::string_view state = verdict.is_only_possible() ? "Waiting" : "Stuck";
  return fmt::format("{}{}{}", state, verdict.blame != nullptr ? " " + where(verdict.blame) : "",
                     signal ? fmt::format(", when {} came", signal_name(signal->number)) : "");
}

std::string_view activity_headline(const ThreadActivity& thread) {
  if (thread.frames.empty()) return "Running, at a place that is not known";
  if (thread.is_slow()) return "Not stuck: at slow work";
  if (!thread.is_still) return "Not stuck: running";
  return thread.obstacle == Obstacle::sleep ? "Not stuck: asleep" : "Not stuck: idle";
}

void describe_activity(const Scene& scene, Diagnosis& diagnosis) {
  const ThreadActivity& end = scene.stall->chain.end();
  diagnosis.headline = activity_headline(end);
  diagnosis.activity = thread_sentence(scene, end);
  if (end.obstacle == Obstacle::ptx)
    diagnosis.activity += " That can take minutes. Code that is built for this GPU's architecture needs none of it.";
}

}  // namespace

std::shared_ptr<Scene> judge_waits(const Snapshot& snapshot, Diagnosis& diagnosis) {
  if (!snapshot.look || !snapshot.focus || snapshot.kernel) return nullptr;
  auto scene = std::make_shared<Scene>(snapshot, Scene::View::of_waits);
  if (scene->snapshot.kernel) return nullptr;  // The only suspect of a fault.
  std::vector<Finding> findings = judge(*scene, About::stall, diagnosis.rule_log);
  if (snapshot.ending) {
    if (findings.empty()) return nullptr;
    // A deadlock explains an abort that gives no reason of its own.
    const bool is_proved = findings.front().confidence == Confidence::certain;
    const bool explains_ending = was_ended_while_waiting(*scene).is_yes() || (is_proved && snapshot.messages.empty());
    if (!explains_ending) {
      diagnosis.log(findings.front().rule + " is set aside: the process did not end because it was waiting.");
      return nullptr;
    }
  }
  if (findings.empty()) {
    describe_activity(*scene, diagnosis);
    return scene;
  }
  Finding& verdict = diagnosis.verdict.emplace(std::move(findings.front()));
  verdict.evidence.add_all(was_ended_while_waiting(*scene).sentences);
  if (verdict.is_only_possible() && verdict.next_step.empty()) {
    const bool can_look_again = !snapshot.look->quiet_for && !snapshot.ending;
    verdict.next_step =
        can_look_again
            ? remedy::kWatchForHang
            : Remedy::from_sentence(Action::investigate,
                                    "Compare the time that it had waited with how long that step usually takes.");
  }
  diagnosis.headline = stuck_headline(*scene, verdict);
  diagnosis.group = group_id(*scene, verdict);
  return scene;
}

}  // namespace cuda_why
