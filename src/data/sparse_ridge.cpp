#include "data/sparse_ridge.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "core/interruption.h"
#include "core/random.h"
#include "data/sparse_block.h"
#include "data/sparse_products.h"

namespace foldwise {
namespace {

constexpr std::size_t ridge_fold_count = sparse_lane_count;
using FoldValues = std::array<double, ridge_fold_count>;

FoldValues sum_fold_products(const Matrix& a, const Matrix& b) {
  FoldValues sums{};
  for (std::size_t row = 0; row < a.get_row_count(); ++row) {
    for (std::size_t fold = 0; fold < ridge_fold_count; ++fold) sums[fold] += a(row, fold) * b(row, fold);
  }
  return sums;
}

FoldValues divide_fold_values(FoldValues numerators, const FoldValues& denominators) {
  for (std::size_t fold = 0; fold < ridge_fold_count; ++fold)
    numerators[fold] = denominators[fold] > 0 ? numerators[fold] / denominators[fold] : 0;
  return numerators;
}

// Conjugate gradients on each column of (X' W X + penalty) b = residuals. Stopping early only shrinks
// further.
Matrix solve_fold_systems(const SparseMatrix& encoded, const Matrix& weights, double penalty,
                          Matrix residuals) {
  constexpr std::size_t iteration_count = 12;
  Matrix coefficients(encoded.column_count, ridge_fold_count, 0.0);
  Matrix directions = residuals;
  Matrix products = coefficients;
  FoldValues norms = sum_fold_products(residuals, residuals);
  for (std::size_t iteration = 0; iteration < iteration_count; ++iteration) {
    check_interruption();
    combine_matrices(penalty, directions, 0, products);
    add_normal_product(encoded, weights, directions, products);
    const FoldValues steps = divide_fold_values(norms, sum_fold_products(directions, products));
    for (std::size_t row = 0; row < encoded.column_count; ++row) {
      for (std::size_t fold = 0; fold < ridge_fold_count; ++fold) {
        coefficients(row, fold) += steps[fold] * directions(row, fold);
        residuals(row, fold) -= steps[fold] * products(row, fold);
      }
    }
    const FoldValues previous = std::exchange(norms, sum_fold_products(residuals, residuals));
    const FoldValues ratios = divide_fold_values(norms, previous);
    for (std::size_t row = 0; row < encoded.column_count; ++row) {
      for (std::size_t fold = 0; fold < ridge_fold_count; ++fold)
        directions(row, fold) = residuals(row, fold) + ratios[fold] * directions(row, fold);
    }
  }
  return coefficients;
}

}  // namespace

std::size_t count_sparse_responses(const Schema& schema) {
  constexpr std::size_t max_response_count = 20;
  return std::min(schema.get_output_count(), max_response_count);
}

std::vector<SparseResponse> make_sparse_responses(const Dataset& data, Rows rows) {
  std::vector<std::size_t> classes = {1};
  if (data.schema.classes.size() > 2) {
    const std::vector<double> totals = sum_class_weights(data, rows);
    classes = make_indices<std::size_t>(totals.size());
    std::ranges::stable_sort(classes, std::greater(), [&](std::size_t index) { return totals[index]; });
    classes.resize(count_sparse_responses(data.schema));
    std::ranges::sort(classes);
  }
  const std::vector<double> weights = gather_weights(data, rows);
  const double total_weight = std::accumulate(weights.begin(), weights.end(), 0.0);
  std::vector<SparseResponse> responses;
  for (const std::size_t class_index : classes) {
    std::vector<double> values = gather_elements(data.target, rows);
    if (data.is_classification()) {
      for (double& value : values) value = value == class_index ? 1 : 0;
    }
    const double mean = std::inner_product(values.begin(), values.end(), weights.begin(), 0.0) / total_weight;
    for (double& value : values) value -= mean;
    responses.push_back({class_index, std::move(values)});
  }
  return responses;
}

CrossFittedRidge fit_cross_fitted_ridge(const SparseMatrix& encoded, std::span<const double> weights,
                                        std::span<const double> response, std::uint64_t seed) {
  const std::size_t row_count = encoded.get_row_count();
  std::vector<Row> folds = make_indices(row_count);
  Random(seed, "sparse ridge folds").shuffle(folds);
  for (Row& fold : folds) fold %= ridge_fold_count;

  const double mean_weight = std::accumulate(weights.begin(), weights.end(), 0.0) / row_count;
  Matrix fold_weights(row_count, ridge_fold_count);
  Matrix row_values(row_count, ridge_fold_count);
  for (std::size_t row = 0; row < row_count; ++row) {
    for (std::size_t fold = 0; fold < ridge_fold_count; ++fold) {
      fold_weights(row, fold) = fold == folds[row] ? 0 : weights[row] / mean_weight;
      row_values(row, fold) = fold_weights(row, fold) * response[row];
    }
  }
  Matrix right_sides(encoded.column_count, ridge_fold_count, 0.0);
  add_transposed_product(encoded, row_values, right_sides);
  // The mean squared norm of a row, which is 1 for TF-IDF.
  const double penalty =
      std::inner_product(encoded.values.begin(), encoded.values.end(), encoded.values.begin(), 0.0) /
      row_count;
  const Matrix coefficients = solve_fold_systems(encoded, fold_weights, penalty, std::move(right_sides));

  multiply_sparse(encoded, coefficients, row_values);
  CrossFittedRidge ridge;
  for (std::size_t row = 0; row < row_count; ++row) ridge.scores.push_back(row_values(row, folds[row]));
  for (std::size_t column = 0; column < encoded.column_count; ++column)
    ridge.coefficients.push_back(std::ranges::fold_left(coefficients.get_row(column), 0.0, std::plus()) /
                                 ridge_fold_count);
  return ridge;
}

}  // namespace foldwise
