#pragma once

#include "api/study_result.h"
#include "report/html/markup.h"

namespace foldwise::html {

// The confusion matrix of the out-of-fold predictions; with many classes, also the most frequent errors.
[[nodiscard]] Markup render_confusion_figures(const StudyResult& result);

}  // namespace foldwise::html
