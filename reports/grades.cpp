#include "reports/grades.h"

#include <fmt/core.h>

#include <algorithm>

namespace fusebench {

const Finding* first_failed_check(const CaseResult& result) {
  std::vector<const Finding*> failures;
  if (is_failure(result.status)) {
    for (const Finding& finding : result.findings) failures.push_back(&finding);
  }
  for (const Finding& note : result.notes) {
    if (note.grade) failures.push_back(&note);
  }
  if (failures.empty()) return nullptr;
  const Grade next = result.grade == Grade::correct ? Grade::robust : Grade::correct;
  const auto decisive = std::ranges::find_if(failures, [&](const Finding* f) { return f->grade == next; });
  return decisive == failures.end() ? failures.front() : *decisive;
}

std::string describe_grade(const CaseResult& result) {
  if (!result.grade) return "";
  const Finding* const failure = first_failed_check(result);
  if (result.grade == Grade::correct && failure != nullptr && failure->grade == Grade::robust) {
    return fmt::format("correct, not robust [{}]", failure->check);
  }
  return std::string(to_string(*result.grade));
}

std::string grade_suffix(const CaseResult& result) {
  if (!result.grade || (result.grade == Grade::wrong && result.status == Status::wrong)) return "";
  return fmt::format(" (graded {})", to_string(*result.grade));
}

std::string grade_count(const std::vector<const CaseResult*>& cases, Grade grade) {
  if (std::ranges::none_of(cases, [](const CaseResult* c) { return c->grade.has_value(); })) return "";
  return std::to_string(std::ranges::count(cases, grade, &CaseResult::grade));
}

std::string kind_of_note(const Finding& note) {
  return note.grade ? fmt::format("not {}", to_string(*note.grade)) : "note";
}

void merge_judgement(CaseResult& total, const CaseResult& other) {
  // A process that ran few checks can lower a grade, but only `wrong` needs no other check to have passed.
  if (other.grade && (total.grade ? *other.grade < *total.grade : other.grade == Grade::wrong)) {
    total.grade = other.grade;
  }
  for (const Finding& note : other.notes) {
    const auto is_same = [&](const Finding& known) { return known.grade && known.check == note.check; };
    if (!note.grade || std::ranges::any_of(total.notes, is_same)) continue;
    total.notes.push_back(note);
    if (total.grade >= note.grade) total.grade = note.grade == Grade::robust ? Grade::correct : Grade::wrong;
  }
  total.constant_output = total.constant_output || other.constant_output;
}

}  // namespace fusebench
