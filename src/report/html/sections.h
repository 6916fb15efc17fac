// The report's sections. Each is empty if the result has no data for it, and has a bounded size for
// any number of rows, splits, classes or candidates.
#pragma once

#include <string_view>

#include "api/study_result.h"
#include "report/html/markup.h"

namespace foldwise::html {

// The target column and the table's file name, without its directory.
[[nodiscard]] std::string format_report_subject(const StudyResult& result);

// Whether the command asks about hyperparameters or training sizes. If not, the page starts with what the
// model achieves, and its selection comes later.
[[nodiscard]] inline bool is_about_selection(const StudyResult& result) {
  return result.command == Command::tune || result.command == Command::curve;
}

[[nodiscard]] Markup render_summary_section(const StudyResult& result);
// Actual and predicted values over time, and the score by steps ahead.
[[nodiscard]] Markup render_forecasts_section(const StudyResult& result);
// For two classes: the precision-recall curve, and a table of thresholds.
[[nodiscard]] Markup render_thresholds_section(const StudyResult& result);
// The confusion matrix, ROC and calibration.
[[nodiscard]] Markup render_classification_section(const StudyResult& result);
[[nodiscard]] Markup render_residuals_section(const StudyResult& result);
[[nodiscard]] Markup render_segments_section(const StudyResult& result);
// The fitted curve, feature importances, partial dependence, and coefficients or rules.
[[nodiscard]] Markup render_model_section(const StudyResult& result);
[[nodiscard]] Markup render_curve_section(const StudyResult& result);
// Each model's score with its interval.
[[nodiscard]] Markup render_models_section(const StudyResult& result);
// Which rows each split held out.
[[nodiscard]] Markup render_splits_section(const StudyResult& result);
// Score against one parameter, or two.
[[nodiscard]] Markup render_tuning_section(const StudyResult& result);
[[nodiscard]] Markup render_findings_section(const StudyResult& result);
// The command line, seed, version and data hash.
[[nodiscard]] Markup render_provenance_section(const StudyResult& result, std::string_view command_line);

}  // namespace foldwise::html
