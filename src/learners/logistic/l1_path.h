// Logistic regression with an L1 or elastic-net penalty, by the proximal Newton method.
#pragma once

#include "learners/linear/proximal/path_sweep.h"
#include "learners/linear/proximal/proximal_newton.h"

namespace foldwise::logistic {

// The classes that occur in `rows`, ascending.
[[nodiscard]] std::vector<int> list_classes(const Dataset& data, Rows rows);

// The log loss of those classes, with the `class_weight` of `params`.
[[nodiscard]] std::unique_ptr<linear::ScoreLoss> make_log_loss(const Dataset& data, Rows rows,
                                                               const Params& params,
                                                               std::size_t padded_row_count);

[[nodiscard]] bool has_l1_penalty(const Params& params);

[[nodiscard]] std::unique_ptr<linear::PathSolver> make_l1_path_solver(const Dataset& data, Rows rows,
                                                                      const Params& params,
                                                                      const FitContext& context);

}  // namespace foldwise::logistic
