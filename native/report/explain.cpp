#include "report/explain.hpp"

#include "report/page.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace cuda_why {
namespace {

constexpr std::string_view kManual =
#include "causes.md.inc"
    ;

constexpr std::string_view kHeading = "\n## ";

void write_section(Page& page, std::string_view cause, std::string_view body) {
  page.line(cause, Style::alarm);
  for (body = body.substr(0, body.find_last_not_of('\n') + 1); !body.empty(); body = after(body, "\n")) {
    std::string_view line = before(body, "\n");
    for (bool is_strong = false; !line.empty(); line = after(line, "**"), is_strong = !is_strong) {
      page.add(before(line, "**"), is_strong ? Style::strong : Style::plain);
    }
    page.line();
  }
}

}  // namespace

std::string explain(std::string_view cause, bool colour) {
  Page page(colour);
  std::vector<std::vector<std::string>> rows{{"cause", "meaning"}};
  for (std::string_view rest = after(kManual, kHeading); !rest.empty(); rest = after(rest, kHeading)) {
    const std::string_view id = before(rest, "\n");
    const std::string_view body = after(before(rest, kHeading), "\n");
    if (id == cause) {
      write_section(page, id, body);
      return page.text();
    }
    rows.push_back({std::string(id), std::string(before(trim(body), "\n"))});
  }
  if (!cause.empty()) throw Error("there is no cause called '{}'; `cuda-why explain` lists them", cause);
  page.table(rows);
  return page.text();
}

}  // namespace cuda_why
