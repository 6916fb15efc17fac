// `lasso` is the elastic net at l1_ratio one.
#include <algorithm>
#include <array>
#include <cmath>

#include "learners/learner.h"
#include "learners/linear/grids.h"
#include "learners/linear/lasso/path.h"
#include "learners/linear/splits.h"
#include "learners/training_summaries.h"

namespace foldwise::linear {
namespace {

double get_l1_ratio(const Params& params) {
  return params.get_entries().size() > 1 ? params.get_number("l1_ratio") : 1;
}

Parameter make_positive_alpha(std::string help) {
  Parameter alpha = make_alpha_parameter(std::move(help), 1);
  alpha.is_min_exclusive = true;
  return alpha;
}

class LassoSweep final : public Sweep {
 public:
  explicit LassoSweep(const SweepInputs& sweep_inputs)
      : sweep_inputs_(sweep_inputs),
        design_(sweep_inputs.data.schema),
        moments_(sweep_inputs, design_, SplitMoments::RowFilter::all_rows, supports_gram_path),
        summaries_(sweep_inputs.data, sweep_inputs.plan, sweep_inputs.context) {}

  void run(const SweepRequest& request) override {
    moments_.prepare_splits(request.splits);
    for (const std::size_t split : request.splits) {
      if (!supports_gram_path(design_, sweep_inputs_.plan.get_training_size(split)))
        summaries_.build_trees({&split, 1});
    }
    for (const std::vector<std::size_t>& group : group_candidates_ignoring(request.candidates, {"alpha"})) {
      const std::vector<double> alphas = get_parameter_values(request, group, "alpha");
      const RegularizationPath path{alphas, get_l1_ratio(request.candidates[group[0]])};
      sweep_inputs_.predict_splits(request, request.splits, group, [&](std::size_t split) {
        const FitContext& context = sweep_inputs_.context;
        if (const std::optional<Moments> moments = moments_.get_moments(split))
          return solve_path(NormalEquations(design_, *moments, context.scaling), path, context);
        const EncodedColumns columns(design_, summaries_.compute_for_split(split).value(), context.scaling);
        return solve_path(sweep_inputs_.data, sweep_inputs_.plan.get_training_rows(split), columns, path,
                          context);
      });
    }
  }

  [[nodiscard]] std::string get_algorithm_name() const override {
    return "one path a split, on " + moments_.get_algorithm_name("screened columns", "sparse levels");
  }

 private:
  SweepInputs sweep_inputs_;
  Design design_;
  SplitMoments moments_;
  TrainingSummaries summaries_;
};

class LassoLearner final : public Learner {
 public:
  using Learner::Learner;

  // Every coefficient is zero once alpha passes the product of the target's and the columns' deviations.
  // A table with few rows for its columns is fitted exactly, and so overfitted, well before alpha is tiny.
  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& context) const override {
    const Variances variances(data, context.scaling);
    const double deviation =
        compute_target_moments(data, make_indices(data.get_row_count())).standard_deviation;
    const double min_alpha_ratio = data.get_row_count() > data.schema.get_feature_count() ? 3e-4 : 2e-2;
    double lowest = min_alpha_ratio * deviation * std::sqrt(variances.lowest);
    // A rare level's correlation with the residual comes from a single row.
    if (!data.schema.categorical_features.empty())
      lowest = std::min(lowest, deviation / static_cast<double>(data.get_row_count()));
    const double highest = deviation * std::sqrt(variances.highest);
    if (get_info().parameters.size() == 1) return {{"alpha", make_decade_grid(lowest, highest, 6)}};
    // The L2 penalty is measured against the columns' variance, whatever the target's scale.
    lowest = std::min(lowest, 10 * min_alpha_ratio * variances.lowest);
    return {{"alpha", make_decade_grid(lowest, highest, 4)}, {"l1_ratio", {0.1, 0.5, 0.9}}};
  }

  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    const Design design(data.schema);
    ProblemShape shape(data, plan, design);
    shape.many_levels = shape.many_levels && !supports_gram_path(design, shape.row_count);
    const double count = candidates.size();
    const bool squared = get_info().parameters.size() > 1;
    const double active = shape.get_matrix_order();
    double seconds_per_candidate = 1e-6 + active * active * (3e-9 + (squared ? 1e-11 * active : 0));
    if (shape.wide) seconds_per_candidate += shape.row_count * shape.numeric_count * (squared ? 1e-8 : 2e-10);
    if (shape.many_levels)
      seconds_per_candidate =
          30 * shape.row_count * (3e-10 * shape.numeric_count + 3e-9 * shape.categorical_count);
    CostEstimate cost = shape.estimate_gram_cost(count);
    cost.seconds += shape.split_count * (count * seconds_per_candidate + 3e-10 * active * active * active);
    if (shape.many_levels) cost.bytes += 16 * shape.row_count * shape.numeric_count;
    return cost;
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    return make_regression_model(
        fit_path(data, rows, {std::array{params.get_number("alpha")}, get_l1_ratio(params)}, context));
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return make_regression_model(Coefficients::load(record, schema, 1));
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return std::make_unique<LassoSweep>(SweepInputs{data, plan, context});
  }
};

}  // namespace

std::shared_ptr<const Learner> make_lasso_learner() {
  return std::make_shared<LassoLearner>(
      LearnerInfo{.name = "lasso",
                  .summary = "Least squares that sets weak coefficients to zero.",
                  .supports_regression = true,
                  .is_iterative = true,
                  .is_least_squares = true,
                  .parameters = {make_positive_alpha(
                      "The penalty on the absolute coefficients, against half the mean squared error.")}});
}

std::shared_ptr<const Learner> make_elastic_net_learner() {
  return std::make_shared<LassoLearner>(LearnerInfo{
      .name = "elastic_net",
      .summary = "The lasso's penalty mixed with ridge's, which keeps correlated features together.",
      .supports_regression = true,
      .is_iterative = true,
      .is_least_squares = true,
      .parameters = {make_positive_alpha("Both penalties together, against half the mean squared error."),
                     {.name = "l1_ratio",
                      .help = "The lasso's fraction of the penalty.",
                      .default_value = 0.5,
                      .number_kind = NumberKind::real,
                      .max_value = 1,
                      .simpler_direction = SimplerDirection::higher}}});
}

}  // namespace foldwise::linear
