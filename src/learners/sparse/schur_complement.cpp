#include "learners/sparse/schur_complement.h"

#include <cblas.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/decompositions.h"
#include "core/sorting.h"
#include "data/sparse_block.h"
#include "data/sparse_products.h"

namespace foldwise::sparse {
namespace {

constexpr Row not_in_core = std::numeric_limits<Row>::max();

// Replaces `values` with the x that solves U' U x = values. For one right side, LAPACK's solver spends most
// of its time copying the factor.
void solve_factored_system(const Matrix& factor, Matrix& values) {
  const auto size = static_cast<int>(factor.get_row_count());
  for (const auto transpose : {CblasTrans, CblasNoTrans})
    cblas_dtrsv(CblasRowMajor, CblasUpper, transpose, CblasNonUnit, size, factor.data(), size, values.data(),
                1);
}

// For each column: its index in `columns`, or not_in_core.
std::vector<Row> make_core_indices(const SparseMatrix& matrix, Rows columns) {
  std::vector<Row> indices(matrix.column_count, not_in_core);
  for (Row index = 0; index < columns.size(); ++index) indices[columns[index]] = index;
  return indices;
}

std::vector<Row> count_core_entries(const SparseMatrix& matrix, Rows columns) {
  const std::vector<Row> core_indices = make_core_indices(matrix, columns);
  std::vector<Row> counts(matrix.get_row_count(), 0);
  for (std::size_t row = 0; row < counts.size(); ++row) {
    for (const Row column : get_sparse_row(matrix, row).columns)
      counts[row] += core_indices[column] != not_in_core ? 1 : 0;
  }
  return counts;
}

// The columns of largest norm, as many as keep the core's Hessian and its solves cheap beside the products
// with `matrix`.
std::vector<Row> choose_core_columns(const SparseMatrix& matrix) {
  constexpr double max_core_size = 768;
  constexpr double max_pairs_per_entry = 8;
  const auto entry_count = static_cast<double>(matrix.values.size());
  const Row intercept = matrix.column_count - 1;
  std::vector<double> negated_norms(intercept + 1, 0.0);
  for (std::size_t i = 0; i < matrix.values.size(); ++i)
    negated_norms[matrix.column_indices[i]] -= matrix.values[i] * matrix.values[i];
  const std::vector<Row> order = argsort(std::span(negated_norms).first(intercept));
  auto size = std::min<std::size_t>(intercept, std::min(max_core_size, 0.7 * std::sqrt(entry_count)));
  for (;; size /= 2) {
    std::vector<Row> columns(order.begin(), order.begin() + size);
    std::ranges::sort(columns);
    columns.push_back(intercept);
    double pair_count = 0;
    for (const double count : count_core_entries(matrix, columns)) pair_count += count * count / 2;
    if (size == 0 || pair_count <= max_pairs_per_entry * entry_count) return columns;
  }
}

}  // namespace

SchurComplement::SchurComplement(const SparseMatrix& matrix, bool is_intercept_penalized)
    : core_columns_(choose_core_columns(matrix)),
      is_intercept_penalized_(is_intercept_penalized),
      core_{.column_count = core_columns_.size()},
      tail_{.column_count = matrix.column_count},
      curvatures_(matrix.get_row_count(), 1),
      scores_(matrix.get_row_count(), 1, 0.0),
      core_scores_(matrix.get_row_count(), 1) {
  std::vector<Row> sort_keys = count_core_entries(matrix, core_columns_);
  const std::size_t core_entry_count = std::ranges::fold_left(sort_keys, 0UZ, std::plus());
  for (std::size_t row = 0; row < sort_keys.size(); ++row)
    sort_keys[row] += (get_sparse_row(matrix, row).size() - sort_keys[row]) * (core_columns_.size() + 1);
  row_order_ = argsort(sort_keys);

  core_.column_indices.reserve(core_entry_count);
  core_.values.reserve(core_entry_count);
  tail_.column_indices.reserve(matrix.values.size() - core_entry_count);
  tail_.values.reserve(matrix.values.size() - core_entry_count);
  const std::vector<Row> core_indices = make_core_indices(matrix, core_columns_);
  for (const Row row : row_order_) {
    const SparseRow entries = get_sparse_row(matrix, row);
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const Row index = core_indices[entries.columns[i]];
      SparseMatrix& part = index != not_in_core ? core_ : tail_;
      part.column_indices.push_back(index != not_in_core ? index : entries.columns[i]);
      part.values.push_back(entries.values[i]);
    }
    core_.row_starts.push_back(core_.values.size());
    tail_.row_starts.push_back(tail_.values.size());
  }
}

bool SchurComplement::factorize(std::span<const double> curvatures, double l2) {
  constexpr double min_relative_pivot = 1e-11;
  l2_ = l2;
  const std::size_t size = core_columns_.size();
  Matrix& hessian = cholesky_factor_ = Matrix(size, size, 0.0);
  for (std::size_t row = 0; row < row_order_.size(); ++row) {
    const double curvature = curvatures_(row, 0) = curvatures[row_order_[row]];
    const SparseRow entries = get_sparse_row(core_, row);
    for (std::size_t i = 0; i < entries.size() && curvature != 0; ++i) {
      double* const sums = &hessian(entries.columns[i], 0);
      const double factor = curvature * entries.values[i];
      for (std::size_t j = i; j < entries.size(); ++j) sums[entries.columns[j]] += factor * entries.values[j];
    }
  }
  std::vector<double> diagonal(size);
  for (std::size_t i = 0; i < size; ++i)
    diagonal[i] = hessian(i, i) += i + 1 < size || is_intercept_penalized_ ? l2 : 0;
  return factor_cholesky(hessian) && std::ranges::all_of(make_indices(size), [&](Row i) {
           return cholesky_factor_(i, i) * cholesky_factor_(i, i) > min_relative_pivot * diagonal[i];
         });
}

Matrix SchurComplement::gather_core_values(const Matrix& values) const {
  Matrix core_values(core_columns_.size(), 1);
  for (std::size_t i = 0; i < core_columns_.size(); ++i) core_values(i, 0) = values(core_columns_[i], 0);
  return core_values;
}

Matrix SchurComplement::solve_core(Matrix core_values, const Matrix& tail_values) {
  multiply_sparse(tail_, tail_values, scores_);
  multiply_elements(curvatures_, scores_, scores_);
  add_transposed_product(core_, scores_, core_values);
  solve_factored_system(cholesky_factor_, core_values);
  return core_values;
}

void SchurComplement::add_tail_product(const Matrix& core_values, Matrix& result) {
  multiply_sparse(core_, core_values, core_scores_);
  multiply_elements(curvatures_, core_scores_, core_scores_);
  combine_matrices(-1, core_scores_, 1, scores_);
  add_transposed_product(tail_, scores_, result);
}

Matrix SchurComplement::reduce_gradient(const Matrix& gradient) {
  Matrix core_values = gather_core_values(gradient);
  solve_factored_system(cholesky_factor_, core_values);
  Matrix reduced = gradient;
  for (const Row column : core_columns_) reduced(column, 0) = 0;
  std::ranges::fill(scores_.get_values(), 0.0);
  add_tail_product(core_values, reduced);
  return reduced;
}

// The diagonal would spread the many eigenvalues that equal the penalty, and the identity leaves the columns'
// norms spread. Their geometric mean takes fewer iterations than either.
Matrix SchurComplement::make_preconditioner() const {
  Matrix inverse(tail_.column_count, 1, l2_);
  for (std::size_t row = 0; row < row_order_.size(); ++row) {
    const SparseRow entries = get_sparse_row(tail_, row);
    for (std::size_t i = 0; i < entries.size(); ++i)
      inverse(entries.columns[i], 0) += curvatures_(row, 0) * entries.values[i] * entries.values[i];
  }
  for (double& value : inverse.get_values()) value = 1 / std::sqrt(value);
  return inverse;
}

void SchurComplement::multiply(const Matrix& direction, Matrix& product) {
  combine_matrices(l2_, direction, 0, product);
  add_tail_product(solve_core({core_columns_.size(), 1, 0.0}, direction), product);
}

void SchurComplement::complete_step(const Matrix& gradient, Matrix& step) {
  const Matrix core_values = solve_core(gather_core_values(gradient), step);
  for (std::size_t i = 0; i < core_columns_.size(); ++i) step(core_columns_[i], 0) = -core_values(i, 0);
}

}  // namespace foldwise::sparse
