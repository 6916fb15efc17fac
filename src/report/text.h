#pragma once

#include <string>

#include "api/study_result.h"

namespace foldwise {

// The text report: the summary, then tables and plots, then notes and findings.
[[nodiscard]] std::string to_text(const StudyResult& result);

}  // namespace foldwise
