// The summary of a result, shared by the text and HTML reports.
#pragma once

#include <string>
#include <vector>

#include "api/study_result.h"

namespace foldwise {

// In order: data leakage, the selected model and its estimated score, and other serious findings.
[[nodiscard]] std::vector<std::string> make_summary_sentences(const StudyResult& result);

// Those of the summary that tell how the model was selected: an ensemble's members, ties, and the split plan.
[[nodiscard]] std::vector<std::string> describe_selection_details(const StudyResult& result);

// All the selected model's hyperparameters, if they are too many for the summary. Otherwise empty.
[[nodiscard]] std::string describe_remaining_hyperparameters(const StudyResult& result);

// Whether `finding` is about where the selected model errs, and not about the data.
[[nodiscard]] bool is_performance_finding(const Finding& finding);

// Whether the summary includes `finding`: it is about the model's errors, or it is serious and the split plan
// does not already handle it.
[[nodiscard]] bool is_summary_finding(const StudyResult& result, const Finding& finding);

// Whether the summary says "Use": the run finished, no leakage or oversampling was found, and the selected
// model is significantly better than chance and the baselines.
[[nodiscard]] bool is_recommended(const StudyResult& result);

}  // namespace foldwise
