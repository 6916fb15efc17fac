#include "diagnostics/exact_sum.h"

#include <algorithm>
#include <cmath>

#include "core/decompositions.h"
#include "core/parallel.h"
#include "diagnostics/levels.h"
#include "diagnostics/resolution.h"

namespace foldwise {
namespace {

constexpr std::size_t max_steps = 24;
constexpr std::size_t max_exhaustive_columns = 16;
constexpr std::size_t rows_per_step = 4;
constexpr std::size_t min_exact_sum_rows = 30;
// A fraction of the target's variance. It allows for terms that were rounded when they were written.
constexpr double max_residual_fraction = 1e-6;

using Vectors = std::vector<std::vector<double>>;

// A sum cannot be tested where a term is missing, so either rows or columns with missing values are dropped.
Dataset drop_missing_values(const Dataset& data, Rows rows) {
  const auto count_missing = [&](Row feature, Rows among) {
    return std::ranges::count_if(
        among, [&](Row row) { return std::isnan(data.inputs.numeric_values(row, feature)); });
  };
  std::vector<Row> numbers = make_indices(data.schema.numeric_features.size());
  std::erase_if(numbers, [&](Row feature) {
    return data.schema.numeric_features[feature].derivation != Derivation::value ||
           2 * count_missing(feature, rows) > std::ssize(rows);
  });
  std::vector<Row> complete(rows.begin(), rows.end());
  std::erase_if(complete, [&](Row row) {
    return std::ranges::any_of(
        numbers, [&](Row feature) { return std::isnan(data.inputs.numeric_values(row, feature)); });
  });
  if (complete.size() >= std::min(min_exact_sum_rows, rows.size()))
    return extract_subset(data, complete, {numbers});
  std::erase_if(numbers, [&](Row feature) { return count_missing(feature, rows) > 0; });
  return extract_subset(data, rows, {numbers});
}

void remove_direction(std::span<double> values, std::span<const double> direction, double squared_length) {
  const double along = compute_dot_product(values, direction) / squared_length;
  for (std::size_t row = 0; row < values.size(); ++row) values[row] -= along * direction[row];
}

// A few distinct rows can be fitted exactly by any columns, however often they are repeated.
std::size_t count_distinct_rows(const Vectors& columns, std::vector<double> keys) {
  for (std::size_t index = 0; index < std::min(columns.size(), max_steps); ++index) {
    for (std::size_t row = 0; row < keys.size(); ++row)
      keys[row] += std::sqrt(index + 1.5) * columns[index][row];
  }
  return label_by_value(std::move(keys)).count;
}

// `columns` and `residuals` (initially the target) are standardized. Returns no columns if the selected ones
// leave more than `tolerance` of the target's variance unexplained.
std::vector<Row> select_forward(Vectors columns, std::vector<double> residuals, double tolerance) {
  const double rows = residuals.size();
  std::vector<Row> chosen;
  std::vector<double> gains(columns.size());
  const std::size_t steps =
      std::min({max_steps, columns.size(), count_distinct_rows(columns, residuals) / rows_per_step});
  while (chosen.size() < steps) {
    const std::vector<double> last = chosen.empty() ? std::vector<double>() : columns[chosen.back()];
    const double last_length = compute_dot_product(last, last);
    parallel_for_blocks(columns.size(), 256, [&](std::size_t begin, std::size_t end) {
      for (std::size_t index = begin; index < end; ++index) {
        if (!last.empty()) remove_direction(columns[index], last, last_length);
        const double length = compute_dot_product(columns[index], columns[index]);
        gains[index] =
            length > 1e-9 * rows ? std::pow(compute_dot_product(columns[index], residuals), 2) / length : 0;
      }
    });
    const auto best = std::ranges::max_element(gains);
    // Neither term of a difference of correlated columns helps alone, so a few columns are all tried.
    const bool is_exhaustive = columns.size() <= std::min(steps, max_exhaustive_columns) &&
                               compute_dot_product(residuals, residuals) >= tolerance * rows;
    if (*best <= (is_exhaustive ? 0 : compute_dot_product(residuals, residuals) / (2 * max_steps))) break;
    const std::vector<double>& column = columns[chosen.emplace_back(best - gains.begin())];
    remove_direction(residuals, column, compute_dot_product(column, column));
    if (compute_dot_product(residuals, residuals) < max_residual_fraction * rows) return chosen;
  }
  return compute_dot_product(residuals, residuals) < tolerance * rows ? chosen : std::vector<Row>();
}

// `data` has no missing values.
std::vector<SumTerm> fit_sparse_sum(const Dataset& data, double tolerance) {
  const std::vector<Row> all = make_indices(data.get_row_count());
  std::vector<double> target = data.target;
  standardize_values(target);
  Vectors columns;
  for (std::size_t feature = 0; feature < data.schema.numeric_features.size(); ++feature)
    standardize_values(columns.emplace_back(get_numeric_values(data, feature, all)));
  std::vector<Row> chosen = select_forward(columns, target, tolerance);
  std::ranges::sort(chosen);

  Matrix gram(chosen.size(), chosen.size());
  Matrix weights(1, chosen.size());
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    weights(0, i) = compute_dot_product(columns[chosen[i]], target);
    for (std::size_t j = 0; j < chosen.size(); ++j)
      gram(i, j) = compute_dot_product(columns[chosen[i]], columns[chosen[j]]);
  }
  if (chosen.empty() || !factor_cholesky(gram)) return {};
  solve_cholesky(gram, weights);

  std::vector<SumTerm> terms;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    if (weights(0, i) * weights(0, i) < max_residual_fraction) continue;
    // A vector's product with its own standardised form is in proportion to its deviation.
    const double units = compute_dot_product(data.target, target) /
                         compute_dot_product(get_numeric_values(data, chosen[i], all), columns[chosen[i]]);
    terms.push_back({data.schema.numeric_features[chosen[i]].column, weights(0, i) * units});
  }
  return terms;
}

double compute_log_magnitude(double value) { return value == 0 ? missing : std::log(std::abs(value)); }

// The logarithms of the target and of the numeric columns that are seldom zero, on rows whose target is not.
Dataset transform_to_logs(const Dataset& data, std::vector<Row> rows) {
  std::erase_if(rows, [&](Row row) { return data.target[row] == 0; });
  std::vector<Row> features = make_indices(data.schema.numeric_features.size());
  std::erase_if(features, [&](Row feature) {
    return 4 * std::ranges::count(get_numeric_values(data, feature, rows), 0.0) > std::ssize(rows);
  });
  Dataset logs = extract_subset(data, rows, {features});
  Matrix values(rows.size(), features.size());
  for (std::size_t row = 0; row < rows.size(); ++row)
    std::ranges::transform(logs.inputs.numeric_values.get_row(row), values.get_row(row).begin(),
                           compute_log_magnitude);
  logs.inputs = Inputs::from_matrices(std::move(values), BasicMatrix<std::int32_t>(rows.size(), 0));
  std::ranges::transform(logs.target, logs.target.begin(), compute_log_magnitude);
  return logs;
}

// Whether the product of `terms` differs from the target only by a factor and by the rounding of the values.
bool is_product_exact(const Dataset& data, Rows rows, std::span<const SumTerm> terms) {
  std::vector<double> residuals(rows.size(), 0.0);
  std::vector<double> rounding_variances(rows.size(), 0.0);
  const auto add_factor = [&](const std::vector<double>& values, double exponent) {
    const double resolution = estimate_resolution(values);
    for (std::size_t index = 0; index < values.size(); ++index) {
      residuals[index] += exponent * compute_log_magnitude(values[index]);
      rounding_variances[index] += std::pow(exponent * resolution / values[index], 2) / 12;
    }
  };
  add_factor(gather_elements(data.target, rows), -1);
  for (const auto& [column, exponent] : terms) {
    const auto feature = std::ranges::find(data.schema.numeric_features, column, &NumericFeature::column);
    add_factor(get_numeric_values(data, feature - data.schema.numeric_features.begin(), rows), exponent);
  }
  std::vector<Row> complete = make_indices(rows.size());
  std::erase_if(complete, [&](Row index) { return std::isnan(residuals[index]); });
  if (complete.size() < min_exact_sum_rows) return false;
  const auto middle = complete.begin() + std::ssize(complete) / 2;
  std::ranges::nth_element(complete, middle, {}, [&](Row index) { return residuals[index]; });
  double sum = 0;
  for (const Row index : complete)
    sum += std::pow(residuals[index] - residuals[*middle], 2) /
           (rounding_variances[index] + max_residual_fraction);
  return sum <= 2 * complete.size();
}

}  // namespace

std::vector<SumTerm> find_exact_sum(const Dataset& data, Rows rows) {
  return fit_sparse_sum(drop_missing_values(data, rows), max_residual_fraction);
}

std::vector<SumTerm> find_exact_product(const Dataset& data, Rows rows) {
  constexpr std::size_t max_row_count = 300;
  // A ratio that is written with two digits leaves about this fraction of the variance of its logarithm.
  constexpr double rounding_tolerance = 3e-3;
  rows = rows.first(std::min(rows.size(), max_row_count));
  const Dataset logs = transform_to_logs(data, {rows.begin(), rows.end()});
  if (logs.get_row_count() < min_exact_sum_rows) return {};
  std::vector<SumTerm> terms =
      fit_sparse_sum(drop_missing_values(logs, make_indices(logs.get_row_count())), rounding_tolerance);
  for (SumTerm& term : terms) term.coefficient = std::round(term.coefficient);
  std::erase_if(terms, [](const SumTerm& term) { return term.coefficient == 0; });
  return !terms.empty() && is_product_exact(data, rows, terms) ? terms : std::vector<SumTerm>();
}

}  // namespace foldwise
