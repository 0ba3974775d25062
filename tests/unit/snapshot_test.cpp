#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "cuda_why.h"
#include "report/render.hpp"
#include "snapshot/json.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "system/file.hpp"

namespace cuda_why {
namespace {

std::string refusal(std::string_view text) {
  try {
    snapshots_from_json(text);
    return "accepted";
  } catch (const Error& error) {
    return error.what();
  }
}

// Stored snapshots must open whole in every later release.
TEST(Snapshot, EveryFixtureSurvivesARoundTripAndEveryView) {
  size_t count = 0;
  std::vector<std::string> paths;
  for (const std::string folder : {FIXTURES "/gpu/", FIXTURES "/released/"}) {
    for (const std::string& name : list_directory(folder)) paths.push_back(folder + name);
  }
  for (const std::string& name : paths) {
    if (!name.ends_with(".json")) continue;
    const std::string text = read_file(name, kLargestSnapshot).value();
    const std::vector<Snapshot> snapshots = snapshots_from_json(text);
    for (const auto& change :
         nlohmann::json::diff(nlohmann::json::parse(text), nlohmann::json::parse(snapshots_to_json(snapshots)))) {
      EXPECT_EQ(change["op"], "add") << name << " lost " << change["path"];
    }
    for (const View view : {View::frames, View::libraries, View::handles})
      EXPECT_FALSE(render(snapshots, view, {}).empty());
    EXPECT_TRUE(contains(render(snapshots, View::frames, {.json = true}), "\"schema\": 1"));
    ++count;
  }
  EXPECT_GT(count, 40U);
}

TEST(Snapshot, AbsentIsNotFalse) {
  const auto snapshots = snapshots_from_json(snapshots_to_json({Snapshot{.forked = false}, Snapshot{}}));
  EXPECT_EQ(snapshots.at(0).forked, false);
  EXPECT_EQ(snapshots.at(1).forked, std::nullopt);
}

TEST(Snapshot, ANamelessInlinedFrameHasNoAddressToJumpTo) {
  const auto snapshots = snapshots_from_json(R"({"cuda_why_snapshot":1,"origin":"text",
      "signal":{"number":11,"address":"0x5"},"threads":[{"frames":[{"function":"f","inlined":[{"line":1}]}]}]})");
  EXPECT_PRED2(contains, render(snapshots, View::diagnosis, {}), "SIGSEGV at 0x5");
}

TEST(Snapshot, DamageIsNamed) {
  const std::string start = R"({"cuda_why_snapshot":1,)";
  EXPECT_PRED2(contains, refusal(start + R"("threads":[{"frames":[{"library":3}]}]})"), "no library number 3");
  EXPECT_PRED2(contains, refusal(start + R"("signal":{"address":"zz"}})"), "not a hexadecimal number");
  EXPECT_PRED2(contains, refusal(start + R"("origin":"mars"})"), "origin: \"mars\" is not a known value");
  EXPECT_PRED2(contains, refusal(start + R"("finalisation":{"current":0}})"), "past the end");
  EXPECT_PRED2(contains, refusal(start + R"("pid":1e99})"), "not a whole number");
  EXPECT_PRED2(contains, refusal(start + "\"gaps\":" + std::string(1000, '[')), "nested");
  EXPECT_PRED2(contains, refusal(start), "damaged");
}

TEST(CInterface, ReportsAndFailsWithoutThrowing) {
  cuda_why_snapshot* snapshot = cuda_why_load(FIXTURES "/unlinked-pool.json");
  ASSERT_NE(snapshot, nullptr);
  EXPECT_PRED2(contains, cuda_why_report(snapshot, "diagnosis", 0), "teardown-order (certain)");
  EXPECT_EQ(cuda_why_report(snapshot, "nonsense", 0), nullptr);
  EXPECT_PRED2(contains, cuda_why_error(), "no view called");
  EXPECT_EQ(cuda_why_save(snapshot, nullptr), -1);
  cuda_why_free(snapshot);

  const auto read_nothing = [](void* /*context*/, uint64_t /*address*/, void* /*buffer*/, size_t /*size*/) -> size_t {
    return 0;
  };
  EXPECT_EQ(cuda_why_capture("{", read_nothing, nullptr), nullptr);
  EXPECT_EQ(cuda_why_capture(R"({"architecture":"riscv:rv64"})", read_nothing, nullptr), nullptr);
  EXPECT_PRED2(contains, cuda_why_error(), "another architecture");
}

}  // namespace
}  // namespace cuda_why
