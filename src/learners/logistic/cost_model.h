// Cost estimates for the solver's steps. They depend only on dimensions, so its choices are
// machine-independent.
#pragma once

#include <cstddef>
#include <vector>

namespace foldwise::logistic {

struct ProblemShape {
  std::size_t row_count = 0;
  std::size_t output_count = 0;
  std::size_t numeric_count = 0;
  // The number of numeric features that have missing values.
  std::size_t incomplete_count = 0;
  // The level count of each categorical feature.
  std::vector<std::size_t> level_counts;
};

// The most complete Hessian that fits the memory limit. See hessians.h and block_hessian.h.
enum class HessianKind { full, block_diagonal, none };

// The costs of one problem. Times are nanoseconds on one core.
struct CostModel {
  explicit CostModel(ProblemShape shape);

  // This problem's part of the cost of a pass shared by `problems` problems, plus the step that follows.
  [[nodiscard]] double estimate_pass_cost(std::size_t problems) const {
    return read_cost / problems + step_cost;
  }

  HessianKind kind = HessianKind::none;
  // Width of an output's block: the intercept, the numeric features, and the smallest categorical features
  // that fit.
  std::size_t core_width = 0;
  double read_cost = 0;
  double step_cost = 0;
  // The cost of computing a Hessian: the part that problems can share, and the part per problem.
  double shared_hessian_cost = 0;
  double per_problem_hessian_cost = 0;
  double bytes = 0;
};

}  // namespace foldwise::logistic
