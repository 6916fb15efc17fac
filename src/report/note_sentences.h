// The notes after the summary and tables, shared by the text and HTML reports.
#pragma once

#include <string>
#include <vector>

#include "api/study_result.h"

namespace foldwise {

// Describes the input table, the split plan, the fit count and the elapsed time.
[[nodiscard]] std::vector<std::string> describe_method(const StudyResult& result);

// Findings, failures and notes that the summary does not include.
[[nodiscard]] std::vector<std::string> describe_diagnostics(const StudyResult& result);

}  // namespace foldwise
