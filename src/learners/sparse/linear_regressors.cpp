// `linear`, `ridge`, `lasso` and `elastic_net` on sparse rows.
#include <algorithm>
#include <cmath>

#include "learners/linear/proximal/path_sweep.h"
#include "learners/sparse/linear_learner.h"
#include "learners/sparse/ridge_path.h"

namespace foldwise::sparse {
namespace {

// On the coefficients. The direct solver of dense columns agrees with refits to this.
constexpr double ridge_tolerance = 1e-8;

// Half the weighted sum of squared errors.
class SquaredErrorLoss final : public linear::ScoreLoss {
 public:
  SquaredErrorLoss(std::vector<double> targets, std::vector<double> weights)
      : targets_(std::move(targets)), weights_(std::move(weights)) {}

  [[nodiscard]] std::size_t get_output_count() const override { return 1; }

  [[nodiscard]] double evaluate(const Matrix& scores, linear::ScoreDerivatives& derivatives) const override {
    double loss = 0;
    for (std::size_t row = 0; row < targets_.size(); ++row) {
      const double residual = scores(0, row) - targets_[row];
      loss += weights_[row] * residual * residual / 2;
      derivatives.gradients(0, row) = weights_[row] * residual;
      derivatives.curvatures(0, row) = weights_[row];
    }
    return loss;
  }

 private:
  std::vector<double> targets_;
  std::vector<double> weights_;
};

// The solver gets the standardized target, so that its tolerances hold at any scale.
PathFit make_least_squares_fit(const PathInputs& inputs, bool has_l1_penalty,
                               std::function<linear::Penalty(const Params&)> get_penalty) {
  constexpr NewtonOptions options{.tolerance = ridge_tolerance, .is_quadratic = true};
  const TargetMoments moments = compute_target_moments(inputs.data, inputs.rows);
  const double scale = moments.standard_deviation > 0 ? moments.standard_deviation : 1;
  std::vector<double> targets = gather_elements(inputs.data.target, inputs.rows);
  for (double& target : targets) target = (target - moments.mean) / scale;
  auto loss =
      std::make_unique<SquaredErrorLoss>(std::move(targets), gather_weights(inputs.data, inputs.rows));
  return [solve = make_penalized_solver(inputs, std::move(loss), has_l1_penalty, options),
          get_penalty = std::move(get_penalty), moments, scale](const Params& params) mutable {
    const linear::Penalty penalty = get_penalty(params);
    Matrix coefficients = solve({.l1 = penalty.l1 / scale, .l2 = penalty.l2});
    for (double& value : coefficients.get_values()) value *= scale;
    coefficients.get_values().back() += moments.mean;
    return LinearFunctions{std::move(coefficients)};
  };
}

// Solves a batch of the path's penalties together when the first of them is requested. Any that does not
// converge there is left to `fallback`.
class RidgePathFit {
 public:
  RidgePathFit(const PathInputs& inputs, PathFit fallback)
      : inputs_(inputs),
        fallback_(std::move(fallback)),
        target_mean_(compute_target_moments(inputs.data, inputs.rows).mean),
        problem_{inputs.matrix, gather_weights(inputs.data, inputs.rows),
                 gather_elements(inputs.data.target, inputs.rows)} {
    for (double& target : problem_.targets) target -= target_mean_;
    for (const Params& params : inputs.path) {
      if (params.get_number("alpha") > 0) alphas_.push_back(params.get_number("alpha"));
    }
  }

  LinearFunctions operator()(const Params& params) {
    constexpr std::size_t max_batch_values = 4'000'000;
    const std::size_t index = std::ranges::find(alphas_, params.get_number("alpha")) - alphas_.begin();
    if (index == alphas_.size()) return fallback_(params);
    if (index < first_index_ || index >= first_index_ + solutions_.size()) {
      const std::size_t count =
          std::min(alphas_.size() - index, divide_round_up(max_batch_values, inputs_.matrix.column_count));
      solutions_.clear();
      solutions_ = solve_ridge_path(problem_, std::span(alphas_).subspan(index, count), ridge_tolerance,
                                    inputs_.context);
      first_index_ = index;
    }
    Matrix coefficients = solutions_[index - first_index_];
    if (coefficients.get_row_count() == 0) return fallback_(params);
    coefficients.get_values().back() += target_mean_;
    return {std::move(coefficients)};
  }

 private:
  const PathInputs& inputs_;
  PathFit fallback_;
  double target_mean_;
  RidgeProblem problem_;
  std::vector<double> alphas_;
  // Of the latest batch, which starts at alphas_[first_index_].
  std::vector<Matrix> solutions_;
  std::size_t first_index_ = 0;
};

// Without parameters, it is least squares.
class SparseRidgeLearner final : public SparseLinearLearner {
 public:
  explicit SparseRidgeLearner(const LearnerPointer& dense)
      : SparseLinearLearner(dense->get_info(), dense, dense->get_info().parameters.empty() ? "" : "alpha") {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& /*context*/) const override {
    if (get_info().parameters.empty()) return {};
    const double unit = 1 / linear::compute_c_unit(data);
    return {{"alpha", make_log_spaced_values(1e-2 * unit, 1e3 * unit, 11)}};
  }

  // Least squares interpolates rows that are fewer than the columns.
  [[nodiscard]] std::vector<ParameterGrid> make_portfolio(const Dataset& data, const FitContext& context,
                                                          Preset /*preset*/) const override {
    if (get_info().parameters.empty()) return {};
    return {make_default_grid(data, context)};
  }

  [[nodiscard]] PathFit make_path_fit(const PathInputs& inputs) const override {
    PathFit fit = make_least_squares_fit(
        inputs, false, [](const Params& params) { return linear::Penalty{.l2 = get_alpha(params)}; });
    if (inputs.path.size() < 2 || get_info().parameters.empty()) return fit;
    return RidgePathFit(inputs, std::move(fit));
  }

  [[nodiscard]] double estimate_pass_count(const Params& params) const override {
    return get_alpha(params) > 0 ? 60 : 2000;
  }

 private:
  static double get_alpha(const Params& params) {
    return params.get_entries().empty() ? 0 : params.get_number("alpha");
  }
};

// With a second parameter, `l1_ratio`, it is the elastic net.
class SparseLassoLearner final : public SparseLinearLearner {
 public:
  explicit SparseLassoLearner(const LearnerPointer& dense)
      : SparseLinearLearner(dense->get_info(), dense, "alpha") {}

  // A sparse column deviates far less than a standardized one, and so does its correlation with the residual.
  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& /*context*/) const override {
    const double deviation =
        compute_target_moments(data, make_indices(data.get_row_count())).standard_deviation;
    const double unit = std::pow(10.0, std::isnormal(deviation) ? std::round(std::log10(deviation)) : 0);
    const double decade_count = std::max(2.0, std::round(std::log10(data.get_row_count() / 3.0)));
    return {{"alpha", make_log_spaced_values(unit * std::pow(10.0, -1 - decade_count), unit / 10,
                                             1 + 3 * decade_count)}};
  }

  [[nodiscard]] std::vector<ParameterGrid> make_portfolio(const Dataset& data, const FitContext& context,
                                                          Preset /*preset*/) const override {
    if (get_info().parameters.size() > 1) return {};
    return {make_default_grid(data, context)};
  }

  [[nodiscard]] PathFit make_path_fit(const PathInputs& inputs) const override {
    const double ratio = get_info().parameters.size() > 1 ? inputs.params.get_number("l1_ratio") : 1;
    const double total_weight =
        std::ranges::fold_left(gather_weights(inputs.data, inputs.rows), 0.0, std::plus());
    return make_least_squares_fit(inputs, ratio > 0, [=](const Params& params) {
      const double strength = total_weight * params.get_number("alpha");
      return linear::Penalty{.l1 = ratio * strength, .l2 = (1 - ratio) * strength};
    });
  }

  [[nodiscard]] double estimate_pass_count(const Params& /*params*/) const override { return 200; }
};

}  // namespace

LearnerPointer add_sparse_ridge(const LearnerPointer& dense) {
  return dispatch_by_storage(dense, std::make_shared<SparseRidgeLearner>(dense));
}

LearnerPointer add_sparse_lasso(const LearnerPointer& dense) {
  return dispatch_by_storage(dense, std::make_shared<SparseLassoLearner>(dense));
}

}  // namespace foldwise::sparse
