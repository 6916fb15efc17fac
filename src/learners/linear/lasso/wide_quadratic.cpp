#include "learners/linear/lasso/wide_quadratic.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "core/eigen.h"
#include "foldwise/error.h"
#include "learners/linear/lasso/kernels.h"

namespace foldwise::linear {
namespace {

constexpr double unlimited_margin = std::numeric_limits<double>::infinity();

}  // namespace

WideQuadratic::WideQuadratic(const Dataset& data, Rows rows, const EncodedColumns& encoding,
                             std::span<const double> target)
    : Quadratic(encoding.get_count(), as_eigen_vector(target).norm()),
      target_(target),
      columns_(data, rows, encoding, target, norms, right_side),
      is_active_(encoding.get_count(), 0) {
  if (!std::isfinite(target_norm)) throw FitError("the target's values are too large to square; rescale it");
  std::vector<double> bounds;
  double max_correlation = 0;
  for (std::size_t column = 0; column < norms.size(); ++column) {
    inverse_norms_.push_back(1 / norms[column]);
    bounds.push_back(std::abs(right_side[column]) / norms[column]);
    max_correlation = std::max(max_correlation, std::abs(right_side[column]));
  }
  select_working_set(
      compute_margins(make_indices<std::uint32_t>(norms.size()), bounds, max_correlation, unlimited_margin),
      {});
}

void WideQuadratic::get_gram_entries(ColumnList added, ColumnList others, MatrixView entries) {
  columns_.compute_products(others, columns_.copy_columns(added), entries);
}

std::vector<WideQuadratic::Margin> WideQuadratic::compute_margins(ColumnList columns,
                                                                  std::span<const double> bounds,
                                                                  double l1_penalty, double max_value) const {
  std::vector<Margin> margins;
  margins.reserve(columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const double value = l1_penalty * inverse_norms_[columns[i]] - bounds[i];
    if (value < max_value) margins.push_back({value, columns[i]});
  }
  return margins;
}

std::vector<WideQuadratic::Margin> WideQuadratic::compute_inactive_margins(ColumnList columns) const {
  std::vector<std::uint32_t> inactive(columns.begin(), columns.end());
  std::erase_if(inactive, [&](std::uint32_t column) { return is_active_[column]; });
  const Matrix bounds =
      columns_.compute_product_bounds(inactive, as_single_row<const double>(current_.residual));
  return compute_margins(inactive, bounds.get_values(), current_.l1_penalty, unlimited_margin);
}

std::vector<Violation> WideQuadratic::confirm_violations(std::vector<Margin> margins,
                                                         const OptimalityTest& test,
                                                         std::size_t enough_count) {
  std::erase_if(margins, [](Margin margin) { return margin.value >= 0; });
  std::ranges::sort(margins, {}, &Margin::value);
  std::vector<Violation> violations;
  for (std::size_t i = 0; i < margins.size() && violations.size() < enough_count; ++i) {
    const std::uint32_t column = margins[i].column;
    double correlation = 0;
    columns_.compute_products({&column, 1}, as_single_row<const double>(test.residual), {&correlation, 1, 1});
    if (std::abs(correlation) > test.l1_penalty + test.noise * norms[column])
      violations.push_back({column, correlation});
  }
  return violations;
}

std::vector<std::uint32_t> WideQuadratic::select_columns(std::vector<Margin>& margins,
                                                         std::size_t count) const {
  if (count < margins.size()) {
    std::ranges::nth_element(margins, margins.begin() + count, {}, &Margin::value);
    margins.resize(count);
  }
  std::vector<std::uint32_t> selected = active_columns_;
  for (const Margin margin : margins) selected.push_back(margin.column);
  return selected;
}

void WideQuadratic::select_near_set(std::vector<Margin> margins) {
  near_set_ = select_columns(margins, 32 + active_columns_.size() / 6);
}

void WideQuadratic::select_working_set(std::vector<Margin> margins, ColumnList retained) {
  std::erase_if(margins, [&](Margin margin) { return is_active_[margin.column]; });
  std::vector<char> is_selected(norms.size(), 0);
  for (const std::uint32_t column : retained) is_selected[column] = 1;
  for (const std::uint32_t column : select_columns(margins, 128 + 2 * active_columns_.size()))
    is_selected[column] = 1;
  working_set_.clear();
  for (std::uint32_t column = 0; column < norms.size(); ++column) {
    if (is_selected[column]) working_set_.push_back(column);
  }
  select_near_set(std::move(margins));
}

std::vector<Violation> WideQuadratic::find_violations(const ActiveSolution& solution,
                                                      std::size_t enough_count) {
  for (const std::uint32_t column : active_columns_) is_active_[column] = 0;
  active_columns_.assign_range(solution.columns);
  for (const std::uint32_t column : active_columns_) is_active_[column] = 1;
  current_ = {solution.l1_penalty, solution.noise, std::vector(columns_.get_padded_length(), 0.0)};
  columns_.add_columns(solution.columns, solution.values, current_.residual);
  for (std::size_t i = 0; i < target_.size(); ++i) current_.residual[i] = target_[i] - current_.residual[i];

  std::vector<Violation> violations =
      confirm_violations(compute_inactive_margins(near_set_), current_, enough_count);
  if (!violations.empty()) return violations;
  const std::vector<Margin> margins = compute_inactive_margins(working_set_);
  select_near_set(margins);
  return confirm_violations(margins, current_, enough_count);
}

void WideQuadratic::queue_solution() { queue_.push_back(current_); }

std::size_t WideQuadratic::verify_solutions() {
  const std::vector<OptimalityTest> tests = std::exchange(queue_, {});
  if (working_set_.size() == norms.size()) return no_limit;
  Matrix residuals(tests.size(), columns_.get_padded_length());
  for (std::size_t k = 0; k < tests.size(); ++k) std::ranges::copy(tests[k].residual, &residuals(k, 0));
  const std::vector<std::uint32_t> all = make_indices<std::uint32_t>(norms.size());
  const Matrix bounds = columns_.compute_product_bounds(all, residuals);

  // After a violation the working set only grows, so the path cannot be sent back indefinitely.
  std::vector<std::uint32_t> retained;
  std::size_t first_failed = no_limit;
  for (std::size_t k = 0; k < tests.size(); ++k) {
    std::vector<Margin> margins = compute_margins(all, bounds.get_row(k), tests[k].l1_penalty, 0);
    std::erase_if(margins,
                  [&](Margin margin) { return std::ranges::binary_search(working_set_, margin.column); });
    for (const Violation violation : confirm_violations(std::move(margins), tests[k], 1)) {
      first_failed = std::min(first_failed, k);
      retained.push_back(violation.column);
    }
  }
  if (first_failed != no_limit) retained.append_range(working_set_);
  select_working_set(
      compute_margins(all, bounds.get_row(tests.size() - 1), tests.back().l1_penalty, unlimited_margin),
      retained);
  return first_failed;
}

}  // namespace foldwise::linear
