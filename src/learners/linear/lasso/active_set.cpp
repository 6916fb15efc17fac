#include "learners/linear/lasso/active_set.h"

#include <algorithm>
#include <cmath>

namespace foldwise::linear {
namespace {

// A correlation's rounding error, relative to the magnitudes of its terms.
constexpr double correlation_rounding = 1e-14;

}  // namespace

double ActiveSet::get_diagonal_shift(std::uint32_t column) const {
  return l2_penalty_ + diagonal_jitter * quadratic_.norms[column] * quadratic_.norms[column];
}

void ActiveSet::initialize(std::span<const InitialCoefficient> start, ConstMatrixView gram) {
  if (start.empty()) return;
  Matrix active_gram(start.size(), start.size());
  std::vector<double> diagonal;
  for (std::size_t i = 0; i < start.size(); ++i) {
    const auto [column, value, has_l1_penalty] = start[i];
    for (std::size_t j = i; j < start.size(); ++j) active_gram(i, j) = gram(column, start[j].column);
    diagonal.push_back(active_gram(i, i) + get_diagonal_shift(column));
    columns_.push_back(column);
    signs_.push_back(has_l1_penalty ? std::copysign(1.0, value) : 0);
    values_.push_back(value);
  }
  factor_.reset(active_gram, diagonal);
}

void ActiveSet::change_squared_penalty(double squared) {
  if (squared == l2_penalty_) return;
  l2_penalty_ = squared;
  std::vector<double> diagonal;
  diagonal.reserve(columns_.size());
  for (const std::uint32_t column : columns_)
    diagonal.push_back(std::pow(quadratic_.norms[column], 2) + get_diagonal_shift(column));
  factor_.reset(gram_, diagonal);
}

std::vector<double> ActiveSet::compute_right_side(std::size_t first, double l1_penalty) const {
  std::vector<double> right_side(columns_.size() - first);
  for (std::size_t i = first; i < columns_.size(); ++i)
    right_side[i - first] = quadratic_.right_side[columns_[i]] - l1_penalty * signs_[i];
  return right_side;
}

void ActiveSet::add_columns(std::span<const Violation> violations, double l1_penalty) {
  const std::size_t first = columns_.size();
  for (const Violation violation : violations) {
    columns_.push_back(violation.column);
    signs_.push_back(std::copysign(1.0, violation.correlation));
    values_.push_back(0);
  }
  constexpr std::size_t cache_line = 8;
  Matrix entries(violations.size(), divide_round_up(columns_.size(), cache_line) * cache_line);
  quadratic_.get_gram_entries(ColumnList(columns_).subspan(first), columns_, entries);
  if (l2_penalty_ > 0) reserve_square(gram_, first, columns_.size());
  std::vector<double> shifts(violations.size());
  for (std::size_t i = 0; i < violations.size(); ++i) {
    for (std::size_t row = 0; l2_penalty_ > 0 && row < first + i; ++row)
      gram_(row, first + i) = entries(i, row);
    shifts[i] = get_diagonal_shift(violations[i].column);
    entries(i, first + i) = std::pow(quadratic_.norms[violations[i].column], 2) + shifts[i];
  }
  factor_.append(entries, compute_right_side(first, l1_penalty), shifts);
}

void ActiveSet::remove_column(std::size_t index) {
  factor_.remove(index);
  columns_.erase(columns_.begin() + index);
  signs_.erase(signs_.begin() + index);
  values_.erase(values_.begin() + index);
  for (std::size_t row = 0; l2_penalty_ > 0 && row < columns_.size(); ++row) {
    const std::size_t first = std::max(row, index);
    const double* const source = gram_.get_row(row < index ? row : row + 1).data() + 1;
    std::copy(source + first, source + columns_.size(), &gram_(row, first));
  }
}

void ActiveSet::solve_with_fixed_signs() {
  std::vector<double> unconstrained;
  while (true) {
    factor_.solve(unconstrained);
    std::size_t blocking = unconstrained.size();
    double step_size = 1;
    for (std::size_t i = 0; i < unconstrained.size(); ++i) {
      if (!(unconstrained[i] * signs_[i] < 0)) continue;
      if (const double fraction = std::max(0.0, values_[i] / (values_[i] - unconstrained[i]));
          fraction <= step_size) {
        step_size = fraction;
        blocking = i;
      }
    }
    if (blocking == unconstrained.size()) break;
    for (std::size_t i = 0; i < unconstrained.size(); ++i)
      values_[i] += step_size * (unconstrained[i] - values_[i]);
    remove_column(blocking);
  }
  values_ = std::move(unconstrained);
}

bool ActiveSet::solve(Penalty penalty, std::size_t max_active) {
  change_squared_penalty(penalty.l2);
  factor_.set_right_side(compute_right_side(0, penalty.l1));
  solve_with_fixed_signs();
  const std::size_t max_rounds = 1000 + 20 * quadratic_.norms.size();
  for (std::size_t round = 0; round < max_rounds; ++round) {
    context_.check_interrupt();
    double size = quadratic_.target_norm;
    for (std::size_t i = 0; i < columns_.size(); ++i)
      size += std::abs(values_[i]) * quadratic_.norms[columns_[i]];
    // Add only the largest violations: adding them resolves many of the others.
    const std::size_t max_count = 4 + columns_.size() / 16;
    std::vector<Violation> violations =
        quadratic_.find_violations({columns_, values_, penalty.l1, correlation_rounding * size}, max_count);
    if (violations.empty()) return true;
    const std::size_t count = std::min(violations.size(), max_count);
    if (columns_.size() + count > max_active) return false;
    std::ranges::partial_sort(
        violations, violations.begin() + count, std::greater(), [&](Violation violation) {
          return (std::abs(violation.correlation) - penalty.l1) / quadratic_.norms[violation.column];
        });
    const std::vector<std::uint32_t> before = columns_;
    add_columns(std::span(violations).first(count), penalty.l1);
    solve_with_fixed_signs();
    // In exact arithmetic one of the new columns stays active, so these violations were rounding errors.
    if (columns_ == before) return true;
  }
  throw FitError("the active-set solver did not converge; use a larger alpha");
}

void ActiveSet::write_solution(std::span<double> solution) const {
  std::ranges::fill(solution, 0.0);
  for (std::size_t i = 0; i < columns_.size(); ++i) solution[columns_[i]] = values_[i];
}

}  // namespace foldwise::linear
