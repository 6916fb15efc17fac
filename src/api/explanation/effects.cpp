#include "api/explanation/effects.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <ranges>
#include <utility>

#include "api/selection/threshold_selection.h"
#include "core/parallel.h"
#include "core/random.h"
#include "core/sorting.h"
#include "learners/meta/recalibration.h"

namespace foldwise {
namespace {

constexpr std::size_t max_effect_count = 6;
constexpr std::size_t max_grid_size = 9;
constexpr std::size_t max_grid_row_count = 20'000;
// Of the most important column's.
constexpr double min_importance_fraction = 0.002;

// The values that one feature takes.
struct EffectGrid {
  // Into the schema's numeric features if there are `numbers`, and otherwise into its categorical ones.
  std::size_t feature = 0;
  std::vector<double> numbers;
  std::vector<std::int32_t> codes;

  [[nodiscard]] std::size_t size() const { return numbers.size() + codes.size(); }
};

// The distinct values among `count` evenly spaced quantiles from 5% to 95%.
std::vector<double> select_quantiles(std::span<const double> sorted, std::size_t count) {
  std::vector<double> quantiles;
  for (std::size_t i = 0; i < count; ++i) {
    const double value = sorted[std::lround(std::lerp(0.05, 0.95, i / (count - 1.0)) * (sorted.size() - 1))];
    if (quantiles.empty() || value != quantiles.back()) quantiles.push_back(value);
  }
  return quantiles;
}

std::vector<double> choose_grid_numbers(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  std::ranges::sort(values);
  std::vector<double> numbers;
  std::ranges::unique_copy(values, std::back_inserter(numbers));
  if (numbers.size() <= max_grid_size) return numbers;
  numbers = select_quantiles(values, max_grid_size);
  // A column that is mostly one value, such as zero, also gets quantiles of its other values.
  if (2 * numbers.size() < max_grid_size) {
    std::erase_if(values, [&](double value) { return std::ranges::contains(numbers, value); });
    numbers.append_range(select_quantiles(values, max_grid_size - numbers.size()));
    std::ranges::sort(numbers);
  }
  return numbers;
}

// The most frequent, in the order of the levels. What a model predicts for a level of a few rows is noise.
std::vector<std::int32_t> choose_grid_codes(const Dataset& data, std::size_t feature, Rows rows) {
  constexpr std::size_t min_level_row_count = 10;
  std::vector<std::size_t> counts(data.schema.categorical_features[feature].get_code_count(), 0);
  for (const Row row : rows) ++counts[data.inputs.codes(row, feature)];
  std::vector<std::int32_t> codes = make_indices<std::int32_t>(counts.size());
  std::erase_if(codes, [&](std::int32_t code) {
    return counts[code] < std::min(min_level_row_count, 1 + rows.size() / 50);
  });
  std::ranges::stable_sort(codes, std::greater(), [&](std::int32_t code) { return counts[code]; });
  codes.resize(std::min(codes.size(), max_grid_size));
  std::ranges::sort(codes);
  return codes;
}

// Empty for a column that is neither a number nor a category. The parts of a date cannot vary separately.
EffectGrid make_effect_grid(const Dataset& data, const std::string& column, Rows rows) {
  const Schema& schema = data.schema;
  for (std::size_t feature = 0; feature < schema.categorical_features.size(); ++feature) {
    if (schema.categorical_features[feature].name == column)
      return {.feature = feature, .codes = choose_grid_codes(data, feature, rows)};
  }
  for (std::size_t feature = 0; feature < schema.numeric_features.size(); ++feature) {
    const NumericFeature& number = schema.numeric_features[feature];
    if (number.column != column || number.derivation != Derivation::value) continue;
    std::vector<double> values(rows.size());
    std::ranges::transform(rows, values.begin(),
                           [&](Row row) { return data.inputs.numeric_values(row, feature); });
    return {.feature = feature, .numbers = choose_grid_numbers(std::move(values))};
  }
  return {};
}

template <class T>
BasicMatrix<T> fill_feature(View<const T> values, std::size_t feature, std::span<const T> grid) {
  BasicMatrix<T> copy(values.get_row_count(), values.get_column_count());
  const std::size_t rows_per_value = values.get_row_count() / grid.size();
  for (std::size_t row = 0; row < values.get_row_count(); ++row) {
    std::ranges::copy(values.get_row(row), copy.get_row(row).begin());
    copy(row, feature) = grid[row / rows_per_value];
  }
  return copy;
}

// The predictions for `rows` at the grid's first value, then at its second, and so on.
std::vector<double> predict_on_grid(const HeldOutSample& sample, Rows rows, const EffectGrid& grid) {
  std::vector<Row> repeated_rows;
  for (std::size_t value = 0; value < grid.size(); ++value) repeated_rows.append_range(rows);
  Inputs inputs = sample.data.inputs.select_rows(repeated_rows);
  Matrix numbers;
  BasicMatrix<std::int32_t> codes;
  if (grid.codes.empty()) {
    numbers = fill_feature<double>(inputs.numeric_values, grid.feature, grid.numbers);
    inputs.numeric_values = std::as_const(numbers).as_view();
  } else {
    codes = fill_feature<std::int32_t>(inputs.codes, grid.feature, grid.codes);
    inputs.codes = std::as_const(codes).as_view();
  }
  return predict_rows(*sample.model, inputs, make_indices(repeated_rows.size()),
                      sample.data.schema.get_output_count());
}

// See FeatureEffect::predictions.
double get_response(const double* prediction, std::size_t output, const MetricContext& metric_context) {
  if (metric_context.class_count == 0) return *prediction;
  const std::size_t label = metric_context.class_count == 2 ? metric_context.positive_class : output;
  if (metric_context.has_probabilities) return metric_context.get_probability(prediction, label);
  return metric_context.predict_label(prediction) == label ? 1 : 0;
}

// Of each HeldOutSample: the rows that are predicted at one value, and those predicted at every value.
struct EffectSampleSize {
  std::size_t ranked_count = 0;
  std::size_t varied_count = 0;
};

// Rows at evenly spaced ranks of their prediction at the grid's middle value. A few of them have about the
// mean of all the ranked rows, even if a small fraction of those has most of the probability.
std::vector<Row> choose_stratified_rows(const HeldOutSample& sample, const EffectGrid& grid,
                                        EffectSampleSize size) {
  const auto select_evenly = [](Rows rows, std::size_t max_count) {
    std::vector<Row> selected(std::min(max_count, rows.size()));
    for (std::size_t i = 0; i < selected.size(); ++i)
      selected[i] = rows[(2 * i + 1) * rows.size() / (2 * selected.size())];
    return selected;
  };
  std::vector<Row> rows = select_evenly(argsort(sample.data.target), size.ranked_count);
  if (rows.size() <= size.varied_count) return rows;
  EffectGrid middle{.feature = grid.feature};
  if (grid.codes.empty()) {
    middle.numbers = {grid.numbers[grid.size() / 2]};
  } else {
    middle.codes = {grid.codes[grid.size() / 2]};
  }
  const std::vector<double> predictions = predict_on_grid(sample, rows, middle);
  const std::size_t output_count = predictions.size() / rows.size();
  // Many classes are ranked by the most probable one, and then by its probability.
  std::vector<std::pair<std::size_t, double>> keys;
  keys.reserve(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto outputs = std::span(predictions).subspan(i * output_count, output_count);
    const auto largest = std::ranges::max_element(outputs);
    keys.emplace_back(largest - outputs.begin(), std::isnan(*largest) ? 0 : *largest);
  }
  std::vector<Row> order = make_indices(rows.size());
  std::ranges::stable_sort(order, {}, [&](Row i) { return keys[i]; });
  return select_evenly(gather_elements(rows, order), size.varied_count);
}

// The first of `samples` that have `row_count` rows together, or all. A call of a large model costs as much
// as dozens of rows, so few split models are used.
std::span<const HeldOutSample> select_effect_samples(std::span<const HeldOutSample> samples,
                                                     std::size_t row_count) {
  constexpr std::size_t min_sample_count = 3;
  std::size_t count = 0;
  for (std::size_t total = 0; count < samples.size() && (count < min_sample_count || total < row_count);
       ++count)
    total += samples[count].data.get_row_count();
  return samples.first(count);
}

struct EffectCurve {
  // See FeatureEffect::predictions.
  Matrix means;
  std::size_t row_count = 0;
  // The largest standard error of a point's offset from the curve's mean. It is zero for an additive model.
  double standard_error = 0;

  // The largest of any output.
  [[nodiscard]] double compute_range() const {
    double range = 0;
    for (std::size_t output = 0; output < means.get_column_count(); ++output) {
      const auto [low, high] =
          std::ranges::minmax(make_indices(means.get_row_count()) |
                              std::views::transform([&](Row value) { return means(value, output); }));
      range = std::max(range, high - low);
    }
    return range;
  }
};

// On about `row_count` rows of `samples`, or on all if they have fewer.
EffectCurve compute_effect_curve(std::span<const HeldOutSample> samples, std::size_t row_count,
                                 const EffectGrid& grid, const MetricContext& metric_context,
                                 const std::optional<Sigmoid>& calibration) {
  constexpr std::size_t ranked_per_varied_row = 10;
  samples = select_effect_samples(samples, row_count);
  const std::size_t varied_count = divide_round_up(row_count, samples.size());
  const std::size_t output_count = metric_context.get_output_count();
  EffectCurve curve{Matrix(grid.size(), output_count, 0.0)};
  Matrix offset_sums = curve.means;
  Matrix offset_squares = curve.means;
  double total_weight = 0;
  double squared_weights = 0;
  std::vector<double> responses(grid.size());
  for (const HeldOutSample& sample : samples) {
    const std::vector<Row> rows =
        choose_stratified_rows(sample, grid, {ranked_per_varied_row * varied_count, varied_count});
    std::vector<double> predictions = predict_on_grid(sample, rows, grid);
    if (calibration) recalibrate_probabilities(*calibration, predictions);
    curve.row_count += rows.size();
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const double weight = sample.data.get_weight(rows[i]);
      total_weight += weight;
      squared_weights += weight * weight;
      for (std::size_t output = 0; output < output_count; ++output) {
        for (std::size_t value = 0; value < grid.size(); ++value)
          responses[value] =
              get_response(&predictions[(value * rows.size() + i) * output_count], output, metric_context);
        const double row_mean = std::ranges::fold_left(responses, 0.0, std::plus()) / grid.size();
        for (std::size_t value = 0; value < grid.size(); ++value) {
          const double offset = responses[value] - row_mean;
          curve.means(value, output) += weight * responses[value];
          offset_sums(value, output) += weight * offset;
          offset_squares(value, output) += weight * offset * offset;
        }
      }
    }
  }
  for (double& mean : curve.means.get_values()) mean /= total_weight;
  double variance = 0;
  for (const auto [sum, square] : std::views::zip(offset_sums.get_values(), offset_squares.get_values()))
    variance = std::max(variance, square / total_weight - std::pow(sum / total_weight, 2));
  curve.standard_error = std::sqrt(variance * squared_weights) / total_weight;
  return curve;
}

// The rows of every curve. Runs without a preset compute effects only on request, so they can take more.
std::size_t choose_effect_row_count(const CrossValidationProblem& problem) {
  constexpr std::size_t min_row_count = 100;
  constexpr std::size_t max_row_count = 200;
  return problem.options.preset
             ? std::clamp(problem.dataset.get_row_count() / 250, min_row_count, max_row_count)
             : max_row_count;
}

// The rows at which the curve's standard error is a small fraction of its range, or of the `max_range` of all
// curves if its own is much smaller. Only a column that interacts strongly with others needs many.
std::size_t count_required_effect_rows(const EffectCurve& curve, double max_range) {
  constexpr double relative_tolerance = 0.04;
  constexpr double max_row_count = 1000;
  const double tolerance = relative_tolerance * std::max(curve.compute_range(), max_range / 2);
  if (!(curve.standard_error > tolerance)) return curve.row_count;
  return static_cast<std::size_t>(
      std::min(max_row_count, curve.row_count * std::pow(curve.standard_error / tolerance, 2)));
}

}  // namespace

FeatureEffects compute_feature_effects(const CrossValidationProblem& problem,
                                       const ModelSelectionResult& selection,
                                       std::span<const HeldOutSample> samples,
                                       std::span<const FeatureImportance> importance) {
  const Dataset& data = problem.dataset.data;
  const MetricContext metric_context =
      make_learner_scoring(selection.get_selected_model().get_learner_info(), problem.scoring).metric_context;
  const std::vector<Row> grid_rows =
      Random(problem.options.seed, "effect grid").sample_indices(data.get_row_count(), max_grid_row_count);
  FeatureEffects effects{.has_probabilities = metric_context.has_probabilities};
  std::vector<EffectGrid> grids;
  for (const auto& [column, loss] : importance) {
    if (grids.size() == max_effect_count ||
        loss <= std::max(0.0, min_importance_fraction * importance.front().loss))
      break;
    EffectGrid grid = make_effect_grid(data, column, grid_rows);
    if (grid.size() < 2) continue;
    FeatureEffect& effect = effects.columns.emplace_back(FeatureEffect{column, grid.numbers});
    for (const std::int32_t code : grid.codes)
      effect.levels.push_back(data.schema.categorical_features[grid.feature].get_level_name(code));
    grids.push_back(std::move(grid));
  }
  const std::optional<Sigmoid> calibration =
      selection.decision_rule ? selection.decision_rule->calibration : std::nullopt;
  std::vector<EffectCurve> curves(grids.size());
  const auto compute_curve = [&](std::size_t index, std::size_t row_count) {
    problem.get_context().check_interrupt();
    curves[index] = compute_effect_curve(samples, row_count, grids[index], metric_context, calibration);
  };
  parallel_for(grids.size(),
               [&](std::size_t index) { compute_curve(index, choose_effect_row_count(problem)); });
  double max_range = 0;
  for (const EffectCurve& curve : curves) max_range = std::max(max_range, curve.compute_range());
  std::size_t available_count = 0;
  for (const HeldOutSample& sample : samples) available_count += sample.data.get_row_count();
  parallel_for(grids.size(), [&](std::size_t index) {
    const std::size_t row_count =
        std::min(available_count, count_required_effect_rows(curves[index], max_range));
    // Fewer than half as many rows again would barely lower the error.
    if (2 * row_count > 3 * curves[index].row_count) compute_curve(index, row_count);
    effects.columns[index].predictions = std::move(curves[index].means);
  });
  return effects;
}

}  // namespace foldwise
