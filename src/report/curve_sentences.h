// Text descriptions of a learning curve.
#pragma once

#include <string>
#include <vector>

#include "api/curve.h"

namespace foldwise {

// The selected model's diagnosis, scores, suggested next step and trend with more data; then the other
// models' diagnoses. Some strings may be empty.
[[nodiscard]] std::vector<std::string> describe_learning_curve(const StudyResult& result);

// Lists the training set sizes at which a model could not be scored.
[[nodiscard]] std::vector<std::string> describe_curve_failures(const StudyResult& result);

// "linear"; or "knn (n_neighbors=5)" for a model with one candidate, to distinguish two specs of one learner.
[[nodiscard]] std::string format_curve_name(const StudyResult& result, const ModelCurve& model);

}  // namespace foldwise
