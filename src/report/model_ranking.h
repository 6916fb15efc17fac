// The model ranking, shared by the text and HTML reports.
#pragma once

#include <string>
#include <vector>

#include "api/study_result.h"
#include "report/result_format.h"

namespace foldwise {

// The models and baselines, best first and failed ones last.
[[nodiscard]] std::vector<const ModelResult*> rank_models(const StudyResult& result);

// The selected candidate if it belongs to this model; otherwise the model's best candidate.
[[nodiscard]] const Candidate& get_reported_candidate(const StudyResult& result,
                                                      const ModelResult& model_result);

// The model's name, with its parameters if the run has another model of that name.
[[nodiscard]] std::string format_unique_model_name(const StudyResult& result,
                                                   const ModelResult& model_result);

// Whether the model is statistically tied with the selected model. False for the selected model itself.
[[nodiscard]] bool is_tied(const ModelResult& model_result);

// The hyperparameters that differ among the candidates; or all specified ones, if there is one candidate.
[[nodiscard]] std::vector<std::string> find_varying_parameters(const ModelResult& model_result);

// "winner", "too close to call", "too erratic to judge", "worse by 0.24 to 0.37", "dropped early", "not
// scored".
[[nodiscard]] std::string format_comparison(const StudyResult& result, const ModelResult& model_result);

// The format for scores of the metric at index `metric`.
[[nodiscard]] ScoreFormat make_score_format(const StudyResult& result, std::size_t metric = 0);

// The largest permutation importances, omitting those that are negligible relative to the first. Empty if the
// selected model does not beat the baselines and chance.
[[nodiscard]] std::span<const FeatureImportance> get_top_importances(const StudyResult& result);

}  // namespace foldwise
