#pragma once

#include "api/study_result.h"
#include "report/text_writer.h"

namespace foldwise {

// Training and validation score against the number of rows: a table for each model, and one plot for all.
void add_learning_curve(TextWriter& writer, const StudyResult& result);

}  // namespace foldwise
