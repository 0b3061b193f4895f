// A case's grade, and the failures behind it.
#pragma once

#include <string>
#include <vector>

#include "reports/result.h"

namespace fusebench {

// The failed check that keeps the case from the next grade up: a finding, or a note that has a grade. Where
// none names that grade, the first of any. Null when no check failed.
const Finding* first_failed_check(const CaseResult& result);

// "robust", or "correct, not robust [nonfinite]". Empty for a case without a grade.
std::string describe_grade(const CaseResult& result);

// " (graded correct)", to follow a status or a speedup. Empty without a grade, and where it would repeat
// "wrong".
std::string grade_suffix(const CaseResult& result);

// How many have exactly that grade. Empty, and so no column, where none has any.
std::string grade_count(const std::vector<const CaseResult*>& cases, Grade grade);

// What a note is: "not robust" for a check that failed, and "note" for a remark.
std::string kind_of_note(const Finding& note);

// Adds what another process found of the same case: the lower grade stands, with the notes that explain it.
// One without a grade, as when it only timed, changes none.
void merge_judgement(CaseResult& total, const CaseResult& other);

}  // namespace fusebench
