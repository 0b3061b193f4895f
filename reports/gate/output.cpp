#include "reports/gate/output.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "reports/case_table.h"
#include "reports/text.h"

namespace fusebench::gate {
namespace {

Row verdict_row(const CaseVerdict& result) {
  const auto ms = [](const std::optional<double>& time) { return time ? format_ms(*time) : ""; };
  const auto& changes = result.changes;
  return {.cells = {result.id, std::string(to_string(result.verdict)), ms(result.base_ms), ms(result.head_ms),
                    changes ? format_change(changes->candidate.value) : "",
                    changes ? format_change(changes->reference.value) : "",
                    changes ? format_change(-changes->lost_speedup.value) : "",
                    changes ? fmt::format("{}+{}", result.base_runs, result.head_runs) : "", result.reason},
          .failed = outcome_of(result.verdict) == Outcome::fail};
}

std::string headline(const Decision& decision) {
  constexpr std::array kOutcomes{"PASS", "FAIL", "CANNOT COMPARE", "INCONCLUSIVE"};
  std::map<Verdict, int64_t, std::greater<>> counts;
  for (const CaseVerdict& result : decision.cases) ++counts[result.verdict];
  std::vector<std::string> parts = decision.failures;
  for (const auto& [verdict, count] : counts)
    parts.push_back(fmt::format("{} {}", count, to_string(verdict)));
  return fmt::format("{}: {}", kOutcomes.at(static_cast<size_t>(decision.outcome())),
                     parts.empty() ? "no cases" : join(parts, ", "));
}

std::optional<std::string> sensitivity(const Decision& decision) {
  std::vector<double> seen;
  for (const CaseVerdict& result : decision.cases) {
    if (result.detectable) seen.push_back(100 * *result.detectable);
  }
  if (seen.empty()) return std::nullopt;
  const auto [least, most] = std::ranges::minmax(seen);
  return fmt::format(
      "These runs could have detected a slowdown of {:.1f}% in every case, and {:.1f}% in the steadiest.",
      most, least);
}

bool times_tell_another_change(const CaseVerdict& result) {
  return result.changes && result.base_ms && result.head_ms &&
         std::abs(std::log(*result.head_ms / *result.base_ms) - result.changes->candidate.value) > 0.02;
}

std::string junit_case(std::string_view name, std::string_view element, std::string_view message) {
  const std::string text = escape_markup(single_line(message));
  return fmt::format("    <testcase classname=\"bench_gate\" name=\"{}\">{}</testcase>\n",
                     escape_markup(single_line(name)),
                     element.empty() ? fmt::format("<system-out>{}</system-out>", text)
                                     : fmt::format("<{0} message=\"{1}\">{1}</{0}>", element, text));
}

std::string_view junit_element(Verdict verdict) {
  if (verdict == Verdict::skipped) return "skipped";
  const Outcome outcome = outcome_of(verdict);
  return outcome == Outcome::pass ? "" : outcome == Outcome::fail ? "failure" : "error";
}

}  // namespace

Document to_document(const Decision& decision) {
  Section cases{.lines = decision.notes};
  cases.table.columns = {{"case"},
                         {"verdict"},
                         {"base ms", Align::right},
                         {"head ms", Align::right},
                         {"candidate", Align::right},
                         {"reference", Align::right},
                         {"speedup", Align::right},
                         {"runs", Align::right},
                         {"reason"}};
  for (const CaseVerdict& result : decision.cases) cases.table.rows.push_back(verdict_row(result));
  std::ranges::stable_partition(cases.table.rows, &Row::failed);
  if (std::ranges::any_of(decision.cases, times_tell_another_change)) {
    cases.lines.emplace_back(
        "The times are medians. The changes differ from theirs because they set disturbed runs aside and, "
        "against a stored report, go by a CPU's fastest samples.");
  }
  if (const auto line = sensitivity(decision)) cases.lines.push_back(*line);
  return {cases, {.lines = {headline(decision)}}};
}

std::string to_junit(const Decision& decision) {
  std::map<std::string_view, size_t> counts{{"failure", decision.failures.size()}};
  std::string body;
  for (size_t i = 0; i < decision.failures.size(); ++i)
    body += junit_case(i == 0 ? "report" : fmt::format("report {}", i + 1), "failure", decision.failures[i]);
  for (const CaseVerdict& result : decision.cases) {
    const std::string_view element = junit_element(result.verdict);
    const std::string change = result.changes ? " " + format_change(result.changes->candidate.value) : "";
    ++counts[element];
    body += junit_case(result.id, element,
                       fmt::format("{}{}: {}", to_string(result.verdict), change, result.reason));
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
      "  <testsuite name=\"bench_gate\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n"
      "{}  </testsuite>\n</testsuites>\n",
      decision.cases.size() + decision.failures.size(), counts["failure"], counts["error"], counts["skipped"],
      body);
}

}  // namespace fusebench::gate
