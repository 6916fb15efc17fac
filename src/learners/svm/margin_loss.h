// The binary problems of `linear_svm`, and their differentiable losses.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "learners/linear/proximal/proximal_newton.h"
#include "learners/svm/dual_problem.h"

namespace foldwise::svm {

// One for two classes, and else one for each class against the rest.
[[nodiscard]] std::vector<SvmDualProblem> make_binary_problems(const Dataset& data, Rows rows,
                                                               const Params& params);

// The score of every row, if `problem`, one of `problem_count`, has rows on one side only.
[[nodiscard]] std::optional<double> find_constant_score(const SvmDualProblem& problem,
                                                        std::size_t problem_count);

// The squared hinge or the squared error, by the `loss` of `params`. `problem` must outlive the result.
[[nodiscard]] std::unique_ptr<linear::ScoreLoss> make_squared_margin_loss(const SvmDualProblem& problem,
                                                                          const Params& params);

}  // namespace foldwise::svm
