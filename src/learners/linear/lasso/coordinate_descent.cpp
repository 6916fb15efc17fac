#include "learners/linear/lasso/coordinate_descent.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "core/eigen.h"
#include "learners/linear/lasso/kernels.h"

namespace foldwise::linear {
namespace {

Partition group_rows_by_level(const Dataset& data, Rows rows, const EncodedColumns& columns) {
  const BasicMatrix<std::uint32_t> one_hot_indices = columns.get_one_hot_indices(data.inputs, rows);
  Labels levels{.count = columns.get_count() - columns.numeric_count};
  for (const std::uint32_t column : one_hot_indices.get_values())
    levels.by_row.push_back(column - columns.numeric_count);
  Partition grouped = group_rows(make_indices(levels.by_row.size()), levels);
  for (Row& row_index : grouped.rows) row_index /= one_hot_indices.get_column_count();
  return grouped;
}

// The t that minimises the penalty of `values` - t; ties go to the t nearest their mean.
double find_best_shift(std::vector<double> values, Penalty penalty) {
  const double mean = as_eigen_vector(values).mean();
  if (penalty.l1 == 0) return mean;
  std::ranges::sort(values);
  const double count = values.size();
  if (penalty.l2 == 0) return std::clamp(mean, values[(values.size() - 1) / 2], values[values.size() / 2]);
  for (std::size_t below = 0;; ++below) {
    const double stationary = mean + penalty.l1 * (count - 2.0 * below) / (penalty.l2 * count);
    if (below == values.size() || stationary <= values[below])
      return below == 0 ? stationary : std::max(stationary, values[below - 1]);
  }
}

}  // namespace

CoordinateDescent::CoordinateDescent(const Dataset& data, Rows rows, const EncodedColumns& columns,
                                     const Matrix& dense, std::span<const double> target,
                                     std::span<const double> solution)
    : columns_(columns),
      dense_(dense),
      root_weights_(rows.size()),
      scatter_(columns.get_count()),
      solution_(columns.get_count(), 0.0),
      residual_(target.begin(), target.end()),
      tolerance_(1e-8 * as_eigen_vector(target).norm()) {
  if (dense.get_row_count() < columns.get_count()) level_rows_ = group_rows_by_level(data, rows, columns);
  for (std::size_t i = 0; i < rows.size(); ++i) root_weights_[i] = std::sqrt(data.get_weight(rows[i]));
  for (std::uint32_t column = 0; column < columns.get_count(); ++column) {
    const double fraction = columns.means[columns.slots[column]];
    scatter_[column] = column < dense.get_row_count() ? as_eigen_vector(dense.get_row(column)).squaredNorm()
                                                      : columns.weight * fraction * (1 - fraction);
    set_coefficient(column, solution[column]);
  }
}

// Both the columns and the true residual are orthogonal to root_weights_.
double CoordinateDescent::compute_correlation(std::uint32_t column) const {
  double correlation = 0;
  if (column < dense_.get_row_count()) {
    dot_rows(dense_, {&column, 1}, as_single_row<const double>(residual_), {&correlation, 1, 1});
    return correlation;
  }
  for (const Row index : level_rows_.get_block_rows(column - dense_.get_row_count()))
    correlation += root_weights_[index] * residual_[index];
  return correlation + offset_ * columns_.weight * columns_.means[columns_.slots[column]];
}

void CoordinateDescent::set_coefficient(std::uint32_t column, double value) {
  const double decrease = solution_[column] - value;
  if (decrease == 0) return;
  solution_[column] = value;
  if (column < dense_.get_row_count()) return add_rows(dense_, {&column, 1}, {&decrease, 1}, residual_);
  for (const Row index : level_rows_.get_block_rows(column - dense_.get_row_count()))
    residual_[index] += decrease * root_weights_[index];
  offset_ -= decrease * columns_.means[columns_.slots[column]];
}

double CoordinateDescent::run_pass(ColumnList columns, Penalty penalty) {
  double moved = 0;
  for (const std::uint32_t column : columns) {
    const double correlation = compute_correlation(column) + scatter_[column] * solution_[column];
    const double excess = std::abs(correlation) - penalty.l1;
    const double value =
        excess > 0 ? std::copysign(excess, correlation) / (scatter_[column] + penalty.l2) : 0;
    moved += std::pow(value - solution_[column], 2) * scatter_[column];
    set_coefficient(column, value);
  }
  return std::sqrt(moved);
}

// Shifting all of a feature's level coefficients changes only the penalty, so coordinate steps converge
// slowly there.
void CoordinateDescent::shift_groups(Penalty penalty) {
  for (const auto [first, count] : columns_.groups) {
    const auto levels = std::span(solution_).subspan(first, count);
    const double shift = find_best_shift({levels.begin(), levels.end()}, penalty);
    for (double& value : levels) value -= shift;
  }
}

std::span<const double> CoordinateDescent::solve(Penalty penalty, const FitContext& context) {
  constexpr std::size_t max_rounds = 10'000;
  constexpr std::size_t passes_per_round = 10;
  const std::vector<std::uint32_t> all = make_indices<std::uint32_t>(solution_.size());
  for (std::size_t round = 0; round < max_rounds; ++round) {
    context.check_interrupt();
    shift_groups(penalty);
    if (run_pass(all, penalty) <= tolerance_) return solution_;
    std::vector<std::uint32_t> working;
    std::ranges::copy_if(all, std::back_inserter(working),
                         [&](std::uint32_t column) { return solution_[column] != 0; });
    for (std::size_t passes = 0; passes < passes_per_round; ++passes) {
      if (run_pass(working, penalty) <= tolerance_) break;
    }
  }
  throw FitError("coordinate descent did not converge; use a larger alpha");
}

}  // namespace foldwise::linear
