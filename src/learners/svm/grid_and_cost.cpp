#include "learners/svm/grid_and_cost.h"

#include <algorithm>
#include <cmath>

#include "learners/svm/linear_solver.h"
#include "learners/svm/workspace.h"

namespace foldwise::svm {
namespace {

// The nearest of ..., 0.1, 0.3, 1, 3, 10, ...
double round_to_half_decade(double value) {
  const double half_decades = std::round(2 * std::log10(value));
  const double decades = std::floor(half_decades / 2);
  const double digit = half_decades == 2 * decades ? 1 : 3;
  return decades < 0 ? digit / std::pow(10.0, -decades) : digit * std::pow(10.0, decades);
}

GridAxis make_axis(std::string name, double unit, const std::vector<double>& multiples) {
  GridAxis axis{std::move(name)};
  for (const double multiple : multiples)
    axis.values.emplace_back(round_to_half_decade(round_to_half_decade(unit) * multiple));
  return axis;
}

// Half the mean squared distance between two encoded rows.
double compute_total_variance(const FeatureSummary& summary, Scaling scaling) {
  const Encoder encoder = Encoder::fit(summary, scaling);
  double variance = 0;
  for (std::size_t column = 0; column < summary.numeric_features.size(); ++column)
    variance += summary.numeric_features[column].scatter / summary.weight *
                std::pow(encoder.scale_factors[column], 2);
  for (const std::vector<double>& levels : summary.level_weights) {
    for (const double weight : levels) variance += weight / summary.weight * (1 - weight / summary.weight);
  }
  return variance;
}

// The sizes of the one-vs-one training sets, as fractions of the rows.
struct SubproblemSizes {
  double count = 0;
  double sum = 0;
  double sum_of_squares = 0;
  double largest = 0;
};

SubproblemSizes compute_subproblem_sizes(const Dataset& data) {
  if (!data.is_classification()) return {1, 1, 1, 1};
  std::vector<double> fractions(data.schema.classes.size(), 0.0);
  for (Row row = 0; row < data.get_row_count(); ++row)
    fractions[data.get_class(row)] += 1.0 / data.get_row_count();
  SubproblemSizes sizes;
  for (std::size_t first = 0; first < fractions.size(); ++first) {
    for (std::size_t second = 0; second < first; ++second) {
      const double fraction = fractions[first] + fractions[second];
      sizes = {sizes.count + 1, sizes.sum + fraction, sizes.sum_of_squares + fraction * fraction,
               std::max(sizes.largest, fraction)};
    }
  }
  return sizes;
}

double replace_degenerate_scale(double unit) { return std::isnormal(unit) ? unit : 1; }

}  // namespace

ParameterGrid make_default_grid(const Dataset& data, Scaling scaling) {
  const std::vector<Row> rows = make_indices(data.get_row_count());
  const FeatureSummary summary = summarize_features(data, rows);
  const double gamma = 1 / replace_degenerate_scale(compute_total_variance(summary, scaling));
  const double deviation =
      data.is_classification()
          ? 1
          : replace_degenerate_scale(compute_target_moments(data, rows).standard_deviation);
  // Weights multiply C.
  const double cost = deviation * static_cast<double>(data.get_row_count()) / summary.weight;
  ParameterGrid grid;
  if (data.get_row_count() <= 2000) {
    grid = {make_axis("C", cost, {0.1, 0.3, 1, 3, 10, 30, 100}),
            make_axis("gamma", gamma, {0.03, 0.1, 0.3, 1, 3})};
  } else if (data.get_row_count() <= 10'000) {
    grid = {make_axis("C", cost, {0.3, 1, 3, 10, 30}), make_axis("gamma", gamma, {0.1, 0.3, 1, 3})};
  } else {
    grid = {make_axis("C", cost, {1, 10}), make_axis("gamma", gamma, {0.3, 1})};
  }
  if (!data.is_classification()) grid.push_back(make_axis("epsilon", deviation, {0.1}));
  return grid;
}

CostEstimate estimate_sweep_cost(const Dataset& data, const SplitPlan& plan,
                                 std::span<const Params> candidates) {
  const std::size_t features = data.schema.get_feature_count();
  std::size_t width = data.schema.numeric_features.size();
  for (const CategoricalFeature& category : data.schema.categorical_features) width += category.levels.size();
  const SubproblemSizes sizes = compute_subproblem_sizes(data);
  const auto linear = static_cast<double>(std::ranges::count_if(
      candidates, [](const Params& params) { return params.has_keyword("kernel", "linear"); }));
  // Most pairs of many classes are easy to separate. A regression makes support vectors of most rows.
  const double difficulty = !data.is_classification() ? 3 : data.schema.get_output_count() > 1 ? 0.2 : 1;

  CostEstimate cost;
  double largest = 0;
  for (std::size_t split = 0; split < plan.get_split_count(); ++split) {
    const auto rows = static_cast<double>(plan.get_training_size(split));
    const double primal_count = should_use_linear_solver(rows, width) ? linear : 0;
    const double dual_count = static_cast<double>(candidates.size()) - primal_count;
    const double newton_step = sizes.sum * rows * (1e-7 + 2e-9 * features + 3e-11 * features * features) +
                               sizes.count * 1e-11 * std::pow(width, 3);
    // A kernel matrix that fits in memory is computed once. A larger one is recomputed for each candidate,
    // and optimized in chunks.
    const bool fits_in_memory = sizes.largest * rows <= Workspace::default_max_points;
    const double passes = fits_in_memory ? std::min(1.0, dual_count) : dual_count;
    const double elements = sizes.sum_of_squares * rows * rows;
    cost.seconds +=
        30 * newton_step * primal_count + elements * passes * (1.2e-9 + 1.2e-10 * features) +
        difficulty * dual_count * ((fits_in_memory ? 3e-9 : 2e-9) * elements + 2e-6 * sizes.sum * rows);
    largest = std::max(largest, sizes.largest * rows);
  }
  const double cached_points = std::min<double>(largest, Workspace::default_max_points);
  cost.bytes =
      2 * (2.25 * sizeof(float) * cached_points * cached_points + 16.0 * data.get_row_count() * features);
  return cost;
}

}  // namespace foldwise::svm
