#pragma once

#include "api/study_result.h"
#include "report/text_writer.h"

namespace foldwise {

// Training and validation score against a hyperparameter, as a table and a plot.
void add_validation_curve(TextWriter& writer, const StudyResult& result,
                          const ValidationCurve& validation_curve);

}  // namespace foldwise
