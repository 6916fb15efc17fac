// Partial dependence in words, shared by the text and HTML reports.
#pragma once

#include <string>
#include <vector>

#include "api/explanation/effects.h"
#include "api/study_result.h"

namespace foldwise {

// "3", "1.65", "2007", "25,000".
[[nodiscard]] std::string format_feature_value(double value);

// What FeatureEffect::predictions are: `predicted "price"`, `probability of "yes"`.
[[nodiscard]] std::string format_effect_response(const StudyResult& result);

// Indices of the columns of FeatureEffect::predictions, from the one that varies most.
[[nodiscard]] std::vector<std::size_t> rank_effect_outputs(const FeatureEffect& effect);

// A prediction of `effect`, rounded to the second digit of the range of its predictions.
[[nodiscard]] std::string format_effect_prediction(const FeatureEffect& effect, double prediction);

// "rises from 0.21 at 35 to 0.64 at 70". Of many classes, it describes the one that varies most.
[[nodiscard]] std::string describe_effect(const FeatureEffect& effect, const Schema& schema);

}  // namespace foldwise
