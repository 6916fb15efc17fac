// What the selected model achieves in the target's own terms, shared by the text and HTML reports.
#pragma once

#include <string>

#include "api/study_result.h"

namespace foldwise {

// For a reader who does not know the metrics. Both are empty if the result has no held-out errors.
struct PerformanceHeadline {
  std::string title;
  std::string detail;
};

[[nodiscard]] PerformanceHeadline make_performance_headline(const StudyResult& result);

// The recall and precision of two classes, or the typical error of a default regression. Otherwise empty.
[[nodiscard]] std::string describe_performance(const StudyResult& result);

// The rates at the threshold that was chosen for a goal, the goal's own first. `scope` is " on new rows".
[[nodiscard]] std::string describe_goal_rates(const StudyResult& result, std::string_view scope);

// The goal, the estimate of the deciding metric and any calibration. Empty without a goal.
[[nodiscard]] std::string describe_threshold_selection(const StudyResult& result);

// "71%", "4.5%", "99.7%": only a fraction of exactly 0 or 1 is shown as 0% or 100%.
[[nodiscard]] std::string format_percentage(double fraction);

}  // namespace foldwise
