// Feature selection inside each fit: the `n_features` parameter of any learner.
#pragma once

#include <memory>
#include <string_view>

#include "learners/learner.h"

namespace foldwise {

inline constexpr std::string_view feature_count_name = "n_features";

// Fits `inner` on the best `n_features` columns of its training rows. That parameter precedes the inner ones.
[[nodiscard]] std::shared_ptr<const Learner> make_subset_learner(const std::shared_ptr<const Learner>& inner);

}  // namespace foldwise
