#include "learners/sparse/truncated_newton.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/function_ref.h"
#include "data/sparse_products.h"
#include "foldwise/error.h"

namespace foldwise::sparse {
namespace {

struct NewtonStep {
  Matrix values;
  bool is_truncated = false;
};

// Solves A * step = -gradient by preconditioned conjugate gradients, until the residual's norm is at most
// `max_residual`. multiply(direction, product) sets product = A * direction.
NewtonStep solve_newton_system(FunctionRef<void(const Matrix&, Matrix&)> multiply,
                               const Matrix& inverse_diagonal, Matrix gradient, double max_residual,
                               std::size_t max_iterations, const FitContext& context) {
  Matrix step(gradient.get_row_count(), gradient.get_column_count(), 0.0);
  Matrix direction = step;
  Matrix product = step;
  // The quadratic model's gradient at `step`.
  Matrix residual = std::move(gradient);
  double previous_norm = 1;
  for (std::size_t iteration = 0; sum_products(residual, residual) > max_residual * max_residual;
       ++iteration) {
    if (iteration == max_iterations) return {std::move(step), true};
    context.check_interrupt();
    multiply_elements(inverse_diagonal, residual, product);
    const double norm = sum_products(residual, product);
    combine_matrices(-1, product, norm / std::exchange(previous_norm, norm), direction);
    multiply(direction, product);
    const double curvature = sum_products(direction, product);
    if (!(curvature > 0)) return {std::move(iteration == 0 ? direction : step)};
    combine_matrices(norm / curvature, direction, 1, step);
    combine_matrices(norm / curvature, product, 1, residual);
  }
  return {std::move(step)};
}

}  // namespace

TruncatedNewton::TruncatedNewton(SparseObjective objective, NewtonOptions options, const FitContext& context)
    : objective_(std::move(objective)), options_(options), context_(context) {
  const Matrix gradient =
      objective_.compute_gradient(evaluate_point(objective_.make_zero_coefficients()).coefficients);
  initial_gradient_norm_ = std::sqrt(sum_products(gradient, gradient));
}

TruncatedNewton::Point TruncatedNewton::evaluate_point(Matrix coefficients) {
  Matrix scores = objective_.compute_scores(coefficients);
  const double value = objective_.evaluate(coefficients, scores);
  return {std::move(coefficients), std::move(scores), value};
}

TruncatedNewton::Point TruncatedNewton::choose_start() {
  const double log_penalty = std::log(objective_.get_l2_penalty());
  if (solutions_.empty() || !std::isfinite(log_penalty))
    return evaluate_point(objective_.make_zero_coefficients());
  Point latest = evaluate_point(solutions_.back().coefficients);
  if (solutions_.size() == 1) return latest;
  // The Lagrange polynomial through the solutions.
  Matrix extrapolated = objective_.make_zero_coefficients();
  for (const Solution& solution : solutions_) {
    double factor = 1;
    for (const Solution& other : solutions_) {
      if (&other != &solution)
        factor *= (log_penalty - other.log_penalty) / (solution.log_penalty - other.log_penalty);
    }
    combine_matrices(factor, solution.coefficients, 1, extrapolated);
  }
  Point start = evaluate_point(std::move(extrapolated));
  if (start.value < latest.value) return start;
  objective_.evaluate(latest.coefficients, latest.scores);
  return latest;
}

Matrix TruncatedNewton::compute_newton_step(const Matrix& gradient, double max_residual) {
  constexpr std::size_t max_iterations = 1000;
  // Factorizing the core costs about as much as this many iterations.
  constexpr std::size_t max_plain_iterations = 20;
  const double l2 = objective_.get_l2_penalty();
  const auto solve_plain_system = [&](std::size_t iteration_limit) {
    return solve_newton_system(
        [&](const Matrix& direction, Matrix& product) { objective_.multiply_hessian(direction, product); },
        objective_.prepare_hessian(), gradient, max_residual, iteration_limit, context_);
  };
  if (!objective_.has_one_output() || !(l2 > 0)) return solve_plain_system(max_iterations).values;
  if (!schur_complement_) {
    NewtonStep step = solve_plain_system(max_plain_iterations);
    if (!step.is_truncated) return std::move(step.values);
    schur_complement_.emplace(objective_.get_matrix(), objective_.is_intercept_penalized());
  }
  SchurComplement& reduced = *schur_complement_;
  if (!reduced.factorize(objective_.get_curvatures(), l2)) return solve_plain_system(max_iterations).values;
  NewtonStep step = solve_newton_system(
      [&](const Matrix& direction, Matrix& product) { reduced.multiply(direction, product); },
      reduced.make_preconditioner(), reduced.reduce_gradient(gradient), max_residual, max_iterations,
      context_);
  reduced.complete_step(gradient, step.values);
  return std::move(step.values);
}

bool TruncatedNewton::search_line(const Matrix& step, double slope, Point& point) {
  constexpr double sufficient_decrease = 1e-4;
  constexpr double rounding_error = 1e-14;
  const Matrix changes = objective_.compute_scores(step);
  double size = 1;
  do {
    Point trial = point;
    combine_matrices(size, step, 1, trial.coefficients);
    combine_matrices(size, changes, 1, trial.scores);
    trial.value = objective_.evaluate(trial.coefficients, trial.scores);
    if (trial.value <= point.value * (1 + rounding_error) + sufficient_decrease * size * slope) {
      point = std::move(trial);
      return -size * slope > rounding_error * point.value;
    }
    size /= 2;
  } while (-size * slope > rounding_error * point.value);
  return false;
}

Matrix TruncatedNewton::solve(double l2) {
  constexpr std::size_t max_iterations = 100;
  constexpr std::size_t max_solution_count = 3;
  constexpr double max_forcing = 0.1;
  objective_.set_l2_penalty(l2);
  const double min_relative_norm = l2 == 0 ? 1e-8 : options_.is_quadratic ? 1e-15 : 1e-12;
  const double min_gradient_norm = min_relative_norm * initial_gradient_norm_;
  Point point = choose_start();
  for (std::size_t iteration = 0; iteration < max_iterations; ++iteration) {
    const Matrix gradient = objective_.compute_gradient(point.coefficients);
    const double norm = std::sqrt(sum_products(gradient, gradient));
    if (!std::isfinite(norm + point.value)) break;
    const double scale = l2 * std::sqrt(objective_.compute_squared_norm(point.coefficients));
    const double max_norm = std::max(options_.tolerance * scale, min_gradient_norm);
    if (norm > max_norm) {
      // A step cannot do better than the quadratic model, whose relative error is about norm / scale.
      // From zero, the scale is not known until a first step has been taken.
      const double forcing = options_.is_quadratic && scale > 0 ? 0 : std::min(max_forcing, norm / scale);
      const Matrix step = compute_newton_step(gradient, std::max(forcing * norm, 0.7 * max_norm));
      const double slope = sum_products(gradient, step);
      if (!std::isfinite(slope)) break;
      if (search_line(step, slope, point)) continue;
    }
    if (l2 > 0) solutions_.push_back({std::log(l2), point.coefficients});
    if (solutions_.size() > max_solution_count) solutions_.pop_front();
    return std::move(point.coefficients);
  }
  throw FitError("it did not converge on the sparse features; use a stronger penalty, or --scale standard");
}

}  // namespace foldwise::sparse
