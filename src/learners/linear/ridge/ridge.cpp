#include "learners/linear/ridge/ridge.h"

#include <algorithm>
#include <array>

#include "learners/linear/grids.h"
#include "learners/linear/ridge/dual.h"
#include "learners/linear/ridge/leave_one_out.h"
#include "learners/linear/ridge/low_rank_path.h"
#include "learners/linear/ridge/solve.h"

namespace foldwise::linear {
namespace {

double get_alpha(const Params& params) {
  return params.get_entries().empty() ? 0 : params.get_number("alpha");
}

class RidgeSweep final : public Sweep {
 public:
  explicit RidgeSweep(const SweepInputs& sweep_inputs)
      : sweep_inputs_(sweep_inputs),
        design_(sweep_inputs.data.schema),
        moments_(sweep_inputs, design_),
        dual_(sweep_inputs) {}

  void run(const SweepRequest& request) override {
    const std::vector<std::size_t> candidate_indices = make_indices<std::size_t>(request.candidates.size());
    std::vector<double> alphas(candidate_indices.size());
    std::ranges::transform(request.candidates, alphas.begin(), get_alpha);
    request.run_or_report_failure(candidate_indices, [&] {
      if (!LeaveOneOut::supports_request(sweep_inputs_, design_, request))
        return solve_splits(request, request.splits, candidate_indices, alphas);
      if (!leave_one_out_) leave_one_out_.emplace(sweep_inputs_, design_);
      solve_splits(request, leave_one_out_->predict_splits(request, candidate_indices, alphas),
                   candidate_indices, alphas);
    });
  }

  [[nodiscard]] std::string get_algorithm_name() const override {
    if (leave_one_out_) return "leave-one-out from one fit";
    return moments_.get_algorithm_name(dual_.has_used_lanczos() ? "dual form, by Lanczos" : "dual form",
                                       "sparse normal equations");
  }

 private:
  void solve_splits(const SweepRequest& request, std::span<const std::size_t> splits,
                    std::span<const std::size_t> candidate_indices, std::span<const double> alphas) {
    const std::vector<std::size_t> remaining =
        dual_.predict_splits(request, splits, candidate_indices, alphas);
    moments_.prepare_splits(remaining);
    parallel_for(remaining.size(), [&](std::size_t i) {
      sweep_inputs_.context.check_interrupt();
      request.run_or_report_failure(candidate_indices,
                                    [&] { solve_split(request, remaining[i], candidate_indices, alphas); });
    });
  }

  void solve_split(const SweepRequest& request, std::size_t split,
                   std::span<const std::size_t> candidate_indices, std::span<const double> alphas) const {
    const Dataset& data = sweep_inputs_.data;
    const SplitPlan& plan = sweep_inputs_.plan;
    const auto list_rows = [&] { return plan.get_training_rows(split); };
    const auto emit_predictions = [&](const auto& path) {
      request.emit_predictions(plan, split, candidate_indices, 1, [&](Rows rows, MatrixView values) {
        path.predict(data.inputs, rows, values);
      });
    };
    const std::optional<Moments> moments = moments_.get_moments(split);
    if (!moments)
      return emit_predictions(fit_ridge(data, design_, list_rows(), alphas, sweep_inputs_.context));
    const NormalEquations equations(design_, *moments, sweep_inputs_.context.scaling);
    const Matrix solutions = solve_normal_equations(data, equations, alphas, list_rows);
    if (const auto path =
            LowRankPath::try_compress(equations, solutions, plan.get_held_out_rows(split).size()))
      return emit_predictions(*path);
    emit_predictions(equations.columns.make_coefficients(solutions, equations.target_mean));
  }

  SweepInputs sweep_inputs_;
  Design design_;
  SplitMoments moments_;
  DualRidgeSolver dual_;
  std::optional<LeaveOneOut> leave_one_out_;
};

// RidgeSweep in row-space coordinates, for a wide table whose coordinates are the same in every split.
class RowSpaceSweep final : public Sweep {
 public:
  RowSpaceSweep(Dataset coordinates, const SplitPlan& plan, const FitContext& context)
      : coordinates_(std::move(coordinates)), sweep_({coordinates_, plan, context}) {}

  void run(const SweepRequest& request) override { sweep_.run(request); }
  [[nodiscard]] std::string get_algorithm_name() const override {
    return "one product of the rows, then " + sweep_.get_algorithm_name();
  }

 private:
  Dataset coordinates_;
  RidgeSweep sweep_;
};

class RidgeLearner final : public Learner {
 public:
  using Learner::Learner;

  // A penalty acts on the directions whose eigenvalue it exceeds, and those sum to weight x total variance.
  // A rare level's eigenvalue is the weight of one row, however many rows there are.
  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& context) const override {
    if (get_info().parameters.empty()) return {};
    const Variances variances(data, context.scaling);
    const double lowest =
        0.04 * variances.lowest * variances.weight / static_cast<double>(data.get_row_count());
    return {{"alpha", make_decade_grid(
                          lowest, variances.weight * std::max(variances.total, 10 * variances.highest), 4)}};
  }

  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    ProblemShape shape(data, plan, Design(data.schema));
    const double alphas = candidates.size();
    if (!plan.is_leave_one_out() || shape.wide || shape.level_count > LeaveOneOut::max_levels)
      return estimate_ridge_cost(shape, alphas);
    shape.split_count = 1;
    shape.many_levels = false;
    CostEstimate cost = estimate_ridge_cost(shape, alphas);
    const double steps = get_info().parameters.empty() ? 1 : alphas * (shape.row_count < 5000 ? 5 : 1);
    cost.seconds +=
        steps * shape.row_count * shape.get_matrix_order() * (3e-9 + 3e-11 * shape.get_matrix_order());
    return cost;
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    return make_regression_model(
        fit_ridge(data, Design(data.schema), rows, std::array{get_alpha(params)}, context));
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return make_regression_model(Coefficients::load(record, schema, 1));
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    if (std::optional<Dataset> coordinates = compute_shared_coordinates(data, context.scaling))
      return std::make_unique<RowSpaceSweep>(std::move(*coordinates), plan, context);
    return std::make_unique<RidgeSweep>(SweepInputs{data, plan, context});
  }
};

}  // namespace

CostEstimate estimate_ridge_cost(const ProblemShape& shape, double alphas) {
  CostEstimate cost = shape.estimate_gram_cost(alphas);
  constexpr double sparse_steps = 40;
  const double sparse_step =
      1e-9 * (shape.level_count * (8 + shape.numeric_count) +
              (shape.categorical_count > 1 ? 2 * shape.row_count * shape.categorical_count : 0));
  cost.seconds += shape.split_count * (shape.many_levels
                                           ? alphas * sparse_steps * sparse_step
                                           : ProblemShape::estimate_eigen_seconds(shape.get_matrix_order()) *
                                                 std::min(1.0, alphas / 12));
  return cost;
}

// `linear` is ridge at alpha zero.
std::shared_ptr<const Learner> make_least_squares_learner() {
  return std::make_shared<RidgeLearner>(LearnerInfo{
      .name = "linear", .summary = "Least squares.", .supports_regression = true, .is_least_squares = true});
}

std::shared_ptr<const Learner> make_ridge_learner() {
  return std::make_shared<RidgeLearner>(
      LearnerInfo{.name = "ridge",
                  .summary = "Least squares that shrinks every coefficient.",
                  .supports_regression = true,
                  .is_least_squares = true,
                  .parameters = {make_alpha_parameter(
                      "The penalty on the squared coefficients, against the sum of squared errors.", 1)}});
}

}  // namespace foldwise::linear
