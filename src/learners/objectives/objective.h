// Losses for learners that fit raw scores by gradient or Newton steps.
//
// A model computes one raw score for each output, and the inverse link maps the scores to predictions.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/matrix.h"
#include "data/dataset.h"

namespace foldwise::objectives {

// `logit` is inverted by the logistic function for one output, and by softmax for several.
enum class Link { identity, log, logit };

// Both matrices are outputs × rows, and may be the same.
void apply_inverse_link(Link link, ConstMatrixView scores, MatrixView predictions);

struct Targets {
  // Numbers, or class indices.
  std::span<const double> values;
  // Empty when every weight is 1.
  std::span<const double> weights;

  [[nodiscard]] double get_weight(std::size_t row) const { return weights.empty() ? 1 : weights[row]; }
  [[nodiscard]] Targets slice_rows(std::size_t first, std::size_t count) const {
    return {values.subspan(first, count), weights.empty() ? weights : weights.subspan(first, count)};
  }
};

struct DerivativeSums {
  double absolute_gradient = 0;
  double squared_gradient = 0;
  double hessian = 0;

  DerivativeSums& operator+=(const DerivativeSums& other) {
    absolute_gradient += other.absolute_gradient;
    squared_gradient += other.squared_gradient;
    hessian += other.hessian;
    return *this;
  }
  // The expected loss reduction of one extra leaf on a random subset of rows.
  [[nodiscard]] double get_null_gain() const { return hessian > 0 ? squared_gradient / hessian : 0; }
};

// Each row's weighted derivatives with respect to one output's score.
struct Derivatives {
  // Negated, so that they point towards a lower loss.
  std::span<const double> gradients;
  // Empty when every hessian is 1.
  std::span<const double> hessians;
  DerivativeSums sums;
};

// Storage for Derivatives, with one element for each row.
struct DerivativeBuffers {
  std::span<double> gradients;
  // Unused if Objective::has_constant_hessian.
  std::span<double> hessians;
};

class Objective {
 public:
  virtual ~Objective() = default;

  [[nodiscard]] virtual Link get_link() const = 0;
  // Whether a row's hessian is its weight.
  [[nodiscard]] bool has_constant_hessian() const { return get_link() == Link::identity; }
  // Throws InputError if the loss is undefined for a target of `data`.
  virtual void validate_targets(const Dataset& /*data*/) const {}
  // The constant scores with the lowest loss, one for each output. Throws FitError if there are none.
  [[nodiscard]] virtual std::vector<double> compute_initial_scores(const Targets& targets) const = 0;
  // `predictions` are those of `output`, and may be the same array as buffers.gradients.
  [[nodiscard]] virtual Derivatives compute_derivatives(std::size_t output,
                                                        std::span<const double> predictions,
                                                        const Targets& targets,
                                                        const DerivativeBuffers& buffers) const = 0;

  // Whether the loss is piecewise linear, so that a step must come from compute_optimal_step.
  [[nodiscard]] virtual bool needs_line_search() const { return false; }
  // The constant that minimizes the loss of `rows` when added to their `scores`. `rows` is not empty.
  [[nodiscard]] virtual double compute_optimal_step(std::span<const double> /*scores*/,
                                                    const Targets& /*targets*/, Rows /*rows*/) const {
    return missing;
  }
};

// scikit-learn's names, after "auto": squared error or log loss, by the task.
[[nodiscard]] std::vector<std::string> list_loss_names();

// `loss` is one of list_loss_names(). Throws InputError if it does not suit the task, or if it is "quantile"
// and `quantile` is not in (0, 1).
[[nodiscard]] std::unique_ptr<const Objective> make_objective(std::string_view loss, double quantile,
                                                              const Schema& schema);

}  // namespace foldwise::objectives
