// A result as one HTML file that needs no network and no JavaScript.
#pragma once

#include <string>
#include <string_view>

#include "api/study_result.h"

namespace foldwise {

// Returns `extras` with the parts that the HTML report requires enabled.
[[nodiscard]] OptionalOutputs add_html_extras(OptionalOutputs extras);

// Renders the parts that `result` has. `command_line` reproduces the result, and may be empty.
[[nodiscard]] std::string to_html(const StudyResult& result, std::string_view command_line);

}  // namespace foldwise
