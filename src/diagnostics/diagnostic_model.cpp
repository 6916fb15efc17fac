#include "diagnostics/diagnostic_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/random.h"
#include "learners/prediction_store.h"
#include "learners/registry.h"
#include "split/folds.h"

namespace foldwise {
namespace {

constexpr std::size_t max_numeric_features = 40;
constexpr std::size_t max_levels_per_feature = 30;
constexpr std::size_t max_total_levels = 60;
constexpr std::size_t max_responses = 3;
constexpr std::size_t diagnostic_fold_count = 5;

template <class T>
BasicMatrix<T> gather_submatrix(View<const T> matrix, Rows rows, Rows columns) {
  BasicMatrix<T> values(rows.size(), columns.size());
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (std::size_t column = 0; column < columns.size(); ++column)
      values(row, column) = matrix(rows[row], columns[column]);
  }
  return values;
}

std::vector<std::vector<double>> make_responses(const Dataset& data) {
  if (!data.is_classification()) return {data.target};
  const std::vector<double> weights = sum_class_weights(data, make_indices(data.get_row_count()));
  std::vector<Row> labels = make_indices(weights.size());
  std::ranges::stable_sort(labels, std::greater(), [&](Row label) { return weights[label]; });
  labels.resize(std::min(data.schema.get_output_count(), max_responses));
  std::vector<std::vector<double>> responses;
  for (const Row label : labels) {
    for (double& value : responses.emplace_back(data.target)) value = value == label ? 1 : 0;
  }
  return responses;
}

std::vector<Row> select_most_correlated(const Dataset& data, std::vector<Row> numbers,
                                        const FitContext& context) {
  const std::vector<Row> rows =
      sample_rows(make_indices(data.get_row_count()), choose_sample_size(data, 2000), context);
  std::vector<double> response = make_responses(extract_subset(data, rows, {})).front();
  standardize_values(response);
  std::vector<double> strength(data.schema.numeric_features.size(), 0.0);
  for (const Row feature : numbers) {
    std::vector<double> values = get_numeric_values(data, feature, rows);
    standardize_values(values);
    strength[feature] = std::abs(compute_dot_product(values, response));
  }
  std::ranges::stable_sort(numbers, std::greater(), [&](Row feature) { return strength[feature]; });
  numbers.resize(max_numeric_features);
  return numbers;
}

// Held-out residuals with the best of a few penalties, or those of the mean if no penalty can be fitted.
std::vector<double> compute_ridge_residuals(const Dataset& data, const SplitPlan& plan,
                                            const FitContext& context) {
  const std::shared_ptr<const Learner> ridge = find_learner("ridge");
  const double features = data.schema.get_feature_count();
  const ParameterGrid grid = {{"alpha", {1e-4 * features, 0.1 * features, 3 * features, 100 * features}}};
  const std::vector<Params> candidates = expand_grid(ridge->get_info().parameters, grid);
  const std::vector<std::size_t> splits = make_indices<std::size_t>(plan.get_split_count());
  PredictionStore store(1);
  if (features > 0) ridge->make_sweep(data, plan, context)->run({candidates, splits, &store});

  const auto compute_errors = [&](const auto& prediction) {
    std::vector<double> errors(data.get_row_count(), 0.0);
    for (const std::size_t split : splits) {
      const Rows rows = plan.get_held_out_rows(split);
      for (std::size_t index = 0; index < rows.size(); ++index)
        errors[rows[index]] = data.target[rows[index]] - prediction(split, index);
    }
    return errors;
  };
  std::vector<double> best;
  for (std::size_t candidate = 0; candidate < candidates.size(); ++candidate) {
    const SplitPredictions predictions = store.gather_predictions(candidate, plan);
    std::vector<double> errors =
        compute_errors([&](std::size_t split, std::size_t index) { return predictions[split][index]; });
    if (compute_dot_product(errors, errors) < (best.empty() ? INFINITY : compute_dot_product(best, best)))
      best = std::move(errors);
  }
  if (!best.empty()) return best;
  const double mean = compute_target_moments(data, make_indices(data.get_row_count())).mean;
  return compute_errors([&](std::size_t /*split*/, std::size_t /*index*/) { return mean; });
}

}  // namespace

std::vector<Row> sample_rows(Rows pool, std::size_t count, const FitContext& context) {
  return gather_elements(pool, Random(context.seed, "rows to check").sample_indices(pool.size(), count));
}

std::size_t choose_sample_size(const Dataset& data, std::size_t max_rows) {
  return choose_sample_size(data.schema.get_feature_count(), max_rows);
}

std::size_t choose_sample_size(std::size_t column_count, std::size_t max_rows) {
  constexpr std::size_t max_values = 500'000;
  constexpr std::size_t min_rows = 60;
  return std::clamp(max_values / (column_count + 1), min_rows, max_rows);
}

FeatureSubset FeatureSubset::make_excluding(const Schema& schema, std::span<const std::string> columns) {
  const auto is_included = [&](const std::string& name) { return std::ranges::count(columns, name) == 0; };
  FeatureSubset choice{make_indices(schema.numeric_features.size()),
                       make_indices(schema.categorical_features.size())};
  std::erase_if(choice.numeric_features,
                [&](Row index) { return !is_included(schema.numeric_features[index].column); });
  std::erase_if(choice.categorical_features,
                [&](Row index) { return !is_included(schema.categorical_features[index].name); });
  return choice;
}

Dataset extract_subset(const Dataset& data, Rows rows, const FeatureSubset& features) {
  const Schema& schema = data.schema;
  return {.schema = {.numeric_features = gather_elements(schema.numeric_features, features.numeric_features),
                     .categorical_features =
                         gather_elements(schema.categorical_features, features.categorical_features),
                     .target = schema.target,
                     .task = schema.task,
                     .classes = schema.classes,
                     .positive_class = schema.positive_class},
          .inputs = Inputs::from_matrices(
              gather_submatrix(data.inputs.numeric_values, rows, features.numeric_features),
              gather_submatrix(data.inputs.codes, rows, features.categorical_features)),
          .target = gather_elements(data.target, rows),
          .weights = gather_elements(data.weights, data.weights.empty() ? Rows() : rows)};
}

DiagnosticModel::DiagnosticModel(const Dataset& data, std::span<const std::string> excluded,
                                 const FitContext& context)
    : data_(data), context_(context), features_(FeatureSubset::make_excluding(data.schema, excluded)) {
  std::erase_if(features_.numeric_features, [&](Row index) {
    const Derivation part = data.schema.numeric_features[index].derivation;
    return part != Derivation::value && part != Derivation::elapsed_days;
  });
  if (features_.numeric_features.size() > max_numeric_features)
    features_.numeric_features = select_most_correlated(data, std::move(features_.numeric_features), context);

  std::size_t total_levels = 0;
  for (const Row index : std::exchange(features_.categorical_features, {})) {
    const std::size_t levels = data.schema.categorical_features[index].levels.size();
    if (levels > max_levels_per_feature || total_levels + levels > max_total_levels) continue;
    total_levels += levels;
    features_.categorical_features.push_back(index);
  }
}

Dataset DiagnosticModel::extract_dataset(Rows rows, std::string_view without_column) const {
  const Schema& schema = data_.schema;
  FeatureSubset features = features_;
  std::erase_if(features.numeric_features,
                [&](Row index) { return schema.numeric_features[index].column == without_column; });
  std::erase_if(features.categorical_features,
                [&](Row index) { return schema.categorical_features[index].name == without_column; });
  return extract_subset(data_, rows, features);
}

SplitPlan make_diagnostic_splits(std::size_t rows, const FitContext& context, const Labels& groups) {
  const FoldConstraints constraints{
      .strata = {std::vector<std::uint32_t>(rows, 0), 1}, .groups = groups, .seed = context.seed};
  return make_kfold_plan(constraints, std::min(diagnostic_fold_count, constraints.get_item_count()), 1);
}

Matrix compute_cv_residuals(const Dataset& data, const SplitPlan& plan, const FitContext& context) {
  std::vector<std::vector<double>> responses = make_responses(data);
  Dataset regression{.schema = {data.schema.numeric_features, data.schema.categorical_features},
                     .inputs = data.inputs};
  Matrix residuals(responses.size(), data.get_row_count());
  for (std::size_t response = 0; response < responses.size(); ++response) {
    regression.target = std::move(responses[response]);
    std::ranges::copy(compute_ridge_residuals(regression, plan, context),
                      residuals.get_row(response).begin());
  }
  return residuals;
}

Matrix compute_winsorized_residuals(const Dataset& data, const SplitPlan& plan, const FitContext& context) {
  constexpr double max_deviations = 3;
  const double rounding =
      1e-4 * compute_target_moments(data, make_indices(data.get_row_count())).standard_deviation;
  Matrix residuals = compute_cv_residuals(data, plan, context);
  for (std::size_t response = 0; response < residuals.get_row_count(); ++response) {
    const std::span<double> values = residuals.get_row(response);
    // The residuals of an exact fit are rounding error, which depends on the features and not on the rows.
    if (compute_dot_product(values, values) < rounding * rounding * values.size())
      std::ranges::fill(values, 0.0);
    standardize_values(values);
    for (int round = 0; round < 3 && !data.is_classification(); ++round) {
      for (double& value : values) value = std::clamp(value, -max_deviations, max_deviations);
      standardize_values(values);
    }
  }
  return residuals;
}

void subtract_label_means(std::span<double> values, const Labels& labels) {
  std::vector<double> sums(labels.count, 0.0);
  std::vector<double> counts(labels.count, 0.0);
  for (std::size_t row = 0; row < labels.by_row.size(); ++row) {
    sums[labels.by_row[row]] += values[row];
    ++counts[labels.by_row[row]];
  }
  for (std::size_t row = 0; row < labels.by_row.size(); ++row)
    values[row] -= sums[labels.by_row[row]] / counts[labels.by_row[row]];
}

void standardize_values(std::span<double> values) {
  // Sums about one of the values are exactly zero for a constant.
  const auto first = std::ranges::find_if(values, [](double value) { return !std::isnan(value); });
  const double origin = first == values.end() ? 0 : *first;
  double sum = 0;
  double count = 0;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    sum += value - origin;
    ++count;
  }
  const double shift = sum / count;
  for (double& value : values) value = std::isnan(value) ? 0 : value - origin - shift;
  const double deviation = std::sqrt(compute_dot_product(values, values) / values.size());
  const double factor = std::isnormal(deviation) ? 1 / deviation : 0;
  for (double& value : values) value *= factor;
}

std::vector<double> get_numeric_values(const Dataset& data, std::size_t feature, Rows rows) {
  std::vector<double> values(rows.size());
  std::ranges::transform(rows, values.begin(),
                         [&](Row row) { return data.inputs.numeric_values(row, feature); });
  return values;
}

double compute_dot_product(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace foldwise
