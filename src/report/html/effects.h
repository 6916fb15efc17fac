#pragma once

#include "api/study_result.h"
#include "report/html/markup.h"

namespace foldwise::html {

// A small figure for each column's partial dependence, all on one scale.
[[nodiscard]] Markup render_effect_figures(const StudyResult& result);

}  // namespace foldwise::html
