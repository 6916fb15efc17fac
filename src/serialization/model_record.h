#pragma once

#include <memory>

#include "learners/learner.h"

namespace foldwise {

// Loads the record of a selected model. That may be `learner`'s own, or the mean of its fold models, and
// either may be recalibrated. Throws InputError if `record` is corrupt.
[[nodiscard]] std::shared_ptr<const Model> load_selected_model(const Learner& learner, const Record& record,
                                                               const Schema& schema);

}  // namespace foldwise
