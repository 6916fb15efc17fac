#include "learners/linear/proximal/proximal_newton.h"

#include <algorithm>
#include <cmath>

#include "foldwise/error.h"

namespace foldwise::linear {
namespace {

// On the largest change in a score. After an exact Newton step of this size, far less error remains.
constexpr double exact_step_tolerance = 1e-4;
constexpr double inexact_step_tolerance = 1e-6;
constexpr std::size_t max_iterations = 1000;

// With several outputs, a change that is common to all of them changes no probability.
double compute_max_change(const Matrix& changes) {
  double max_change = 0;
  for (std::size_t output = changes.get_row_count() > 1 ? 1 : 0; output < changes.get_row_count(); ++output) {
    for (std::size_t row = 0; row < changes.get_column_count(); ++row)
      max_change = std::max(max_change, std::abs(changes(output, row) - (output > 0 ? changes(0, row) : 0)));
  }
  return max_change;
}

}  // namespace

ProximalNewton::ProximalNewton(const ColumnMatrix& columns, std::unique_ptr<ScoreLoss> loss,
                               const FitContext& context)
    : columns_(columns), loss_(std::move(loss)), context_(context) {
  reset_coefficients();
}

void ProximalNewton::reset_coefficients() {
  const std::size_t output_count = loss_->get_output_count();
  coefficients_ = Matrix(output_count, columns_.get_column_count(), 0.0);
  scores_ = Matrix(output_count, columns_.get_padded_row_count(), 0.0);
  derivatives_ = {scores_, scores_, output_count > 1 ? scores_ : Matrix()};
  if (output_count > 0) loss_value_ = loss_->evaluate(scores_, derivatives_);
}

std::vector<WorkingCoefficient> ProximalNewton::select_working_set(Penalty penalty) const {
  constexpr std::size_t min_violator_count = 32;
  const bool selects_all = penalty.l1 == 0 || coefficients_.get_values().size() <= min_violator_count;
  std::vector<WorkingCoefficient> members;
  std::vector<WorkingCoefficient> violators;
  for (std::size_t output = 0; output < coefficients_.get_row_count(); ++output) {
    for (std::size_t column = 0; column < columns_.get_column_count(); ++column) {
      if (columns_.get_squared_norm(column) == 0) continue;
      const double value = coefficients_(output, column);
      const double gradient = columns_.compute_dot(column, derivatives_.gradients.get_row(output)) +
                              (columns_.is_penalized(column) ? penalty.l2 * value : 0);
      if (selects_all || value != 0 || !columns_.is_penalized(column)) {
        members.push_back({output, column, value, gradient});
      } else if (std::abs(gradient) > penalty.l1 * (1 - 1e-6)) {
        violators.push_back({output, column, value, gradient});
      }
    }
  }
  const std::size_t count = std::min(violators.size(), std::max(min_violator_count, members.size()));
  std::ranges::nth_element(violators, violators.begin() + count, std::greater(),
                           [&](const WorkingCoefficient& violator) {
                             return (std::abs(violator.gradient) - penalty.l1) /
                                    std::sqrt(columns_.get_squared_norm(violator.column));
                           });
  members.insert(members.end(), violators.begin(), violators.begin() + count);
  std::ranges::sort(members, {},
                    [](const WorkingCoefficient& member) { return std::pair(member.output, member.column); });
  return members;
}

double ProximalNewton::search_line(const NewtonSubproblem& subproblem, std::span<const double> values) {
  const std::span<const WorkingCoefficient> members = subproblem.working_set;
  const auto compute_penalty = [&](double step_size) {
    double sum = 0;
    for (std::size_t i = 0; i < members.size(); ++i) {
      const double value = std::lerp(members[i].value, values[i], step_size);
      if (columns_.is_penalized(members[i].column))
        sum += subproblem.penalty.l1 * std::abs(value) + subproblem.penalty.l2 * value * value / 2;
    }
    return sum;
  };
  Matrix changes(scores_.get_row_count(), scores_.get_column_count(), 0.0);
  for (std::size_t i = 0; i < members.size(); ++i) {
    if (values[i] != members[i].value)
      columns_.add_column(members[i].column, values[i] - members[i].value,
                          changes.get_row(members[i].output));
  }
  const double max_change = compute_max_change(changes);
  // Near the solution the decrease is lost in rounding, so the objective may rise by that much.
  const double max_objective = (loss_value_ + compute_penalty(0)) * (1 + 1e-13);
  const Matrix start = scores_;
  double step_size = 1;
  while (true) {
    context_.check_interrupt();
    std::ranges::transform(start.get_values(), changes.get_values(), scores_.data(),
                           [&](double score, double change) { return score + step_size * change; });
    loss_value_ = loss_->evaluate(scores_, derivatives_);
    if (loss_value_ + compute_penalty(step_size) <= max_objective ||
        !(step_size * max_change > inexact_step_tolerance))
      break;
    step_size /= 2;
  }
  for (std::size_t i = 0; i < members.size(); ++i)
    coefficients_(members[i].output, members[i].column) = std::lerp(members[i].value, values[i], step_size);
  return max_change;
}

Matrix ProximalNewton::solve(Penalty penalty) {
  for (std::size_t iteration = 0; iteration < max_iterations && std::isfinite(loss_value_); ++iteration) {
    const NewtonSubproblem subproblem{columns_, derivatives_, select_working_set(penalty), penalty};
    if (subproblem.working_set.empty()) return columns_.to_encoded_coefficients(coefficients_);
    const bool is_exact = subproblem.should_factorize();
    const std::vector<double> values =
        is_exact ? subproblem.solve_by_factorization(context_) : subproblem.solve_iteratively(context_);
    if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) break;
    if (search_line(subproblem, values) <= (is_exact ? exact_step_tolerance : inexact_step_tolerance))
      return columns_.to_encoded_coefficients(coefficients_);
  }
  reset_coefficients();
  throw FitError("the proximal Newton solver did not converge; scale the features, or lower C");
}

double estimate_proximal_seconds(const Schema& schema, std::size_t row_count, std::size_t output_count) {
  constexpr double iteration_count = 5;
  const auto rows = static_cast<double>(row_count);
  const auto outputs = static_cast<double>(output_count);
  double width = 1 + static_cast<double>(schema.numeric_features.size());
  const double entry_count = outputs * rows * (width + 6.0 * schema.categorical_features.size());
  for (const CategoricalFeature& category : schema.categorical_features) width += category.levels.size();
  const double size = outputs * width;
  const double subproblem_ns = std::min(size * size * (rows + size), 2000 * entry_count) / 30;
  return 1e-9 * iteration_count * (10 * outputs * rows + entry_count + subproblem_ns);
}

}  // namespace foldwise::linear
