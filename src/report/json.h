#pragma once

#include <string>

#include "api/study_result.h"

namespace foldwise {

// Incremented when a field is removed or changes meaning, but not when one is added.
inline constexpr int json_schema = 1;

// The format is specified in docs/json.md. An undefined score is null.
[[nodiscard]] std::string to_json(const StudyResult& result);

}  // namespace foldwise
