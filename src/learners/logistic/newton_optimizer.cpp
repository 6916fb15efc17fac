#include "learners/logistic/newton_optimizer.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/eigen.h"

namespace foldwise::logistic {
namespace {

// The largest error in any row's score, which is also the relative error of that row's smaller probability.
constexpr double score_tolerance = 5e-5;
// The strong-convexity bound is a worst case over all rows and directions, so its tolerance is looser.
constexpr double bound_tolerance = 4 * score_tolerance;
// Smaller steps are dominated by the gradient's rounding errors.
constexpr double min_score_change = 1e-11;
// Over a step this small the loss is nearly quadratic.
constexpr double max_quadratic_change = 0.5;
// Large enough to force a coefficient to zero, and small enough that products do not overflow.
constexpr double max_penalty = 1e150;
// The minimum ratio of the largest penalty to the smallest row weight. A smaller penalty is lost in the
// rounding of any row's curvature, and only drives the scores of separable rows towards infinity.
constexpr double min_relative_penalty = 1e-16;
// The same ratio for an infinite C. It changes no digit that counts, and keeps dependent columns solvable.
constexpr double negligible_relative_penalty = 1e-10;
constexpr std::size_t max_evaluations = 10'000;
constexpr std::size_t max_evaluations_without_gain = 300;

auto as_flat_vector(Matrix& matrix) { return as_eigen_vector(matrix.get_values()); }
auto as_flat_vector(const Matrix& matrix) { return as_eigen_vector(matrix.get_values()); }

Matrix subtract_matrices(Matrix from, const Matrix& taken) {
  as_flat_vector(from) -= as_flat_vector(taken);
  return from;
}

}  // namespace

NewtonOptimizer::NewtonOptimizer(const Problem& problem, Matrix start)
    : problem_(&problem), trial_(std::move(start)) {}

void NewtonOptimizer::set_c(double c, double tolerance_factor) {
  const double relative_penalty = std::isinf(c) ? negligible_relative_penalty : min_relative_penalty;
  if (const double penalty = std::ranges::max(problem_->get_penalties()); penalty > 0)
    c = std::min(c, penalty / (relative_penalty * problem_->get_min_weight()));
  c = std::min(c, std::numeric_limits<double>::max());
  std::vector<double> penalties;
  penalties.reserve(trial_.get_values().size());
  for (std::size_t output = 0; output < problem_->get_output_count(); ++output) {
    for (const double penalty : problem_->get_penalties())
      penalties.push_back(std::min(penalty / c, max_penalty));
  }
  preconditioner_.set_penalties(std::move(penalties));
  c_ = c;
  tolerance_factor_ = tolerance_factor;
  evaluations_ = 0;
  lowest_objective_ = std::numeric_limits<double>::infinity();
  last_gain_evaluation_ = 0;
  state_ = problem_->get_output_count() == 0 ? State::converged : State::running;
  if (point_.get_row_count() > 0) choose_direction();
}

Matrix NewtonOptimizer::add_penalty_gradient(const Matrix& loss_gradient, const Matrix& coefficients) const {
  Matrix gradient = loss_gradient;
  as_flat_vector(gradient) +=
      as_eigen_vector(preconditioner_.get_penalties()).cwiseProduct(as_flat_vector(coefficients));
  return gradient;
}

double NewtonOptimizer::compute_penalty(const Matrix& coefficients) const {
  return as_eigen_vector(preconditioner_.get_penalties()).dot(as_flat_vector(coefficients).cwiseAbs2()) / 2;
}

bool NewtonOptimizer::detect_stagnation(double objective) {
  constexpr double min_relative_gain = 1e-14;
  if (objective < (1 - min_relative_gain) * lowest_objective_) {
    lowest_objective_ = objective;
    last_gain_evaluation_ = evaluations_;
  }
  return evaluations_ - last_gain_evaluation_ > max_evaluations_without_gain;
}

void NewtonOptimizer::consume_evaluation(Evaluation at_trial) {
  if (++evaluations_ > max_evaluations || detect_stagnation(at_trial.loss + compute_penalty(trial_))) {
    state_ = State::failed;
    return;
  }
  if (point_.get_row_count() > 0) {
    Matrix gradient = add_penalty_gradient(at_trial.gradient, trial_);
    const double end_slope = as_flat_vector(gradient).dot(as_flat_vector(direction_));
    const double gain = at_point_.loss - at_trial.loss + compute_penalty(point_) - compute_penalty(trial_);
    // Near the optimum the decrease is below rounding error, so use the equivalent slope test for a
    // quadratic.
    const bool improves = step_size_ * direction_score_change_ < max_quadratic_change
                              ? end_slope <= -0.8 * slope_
                              : end_slope <= 0 || gain >= -1e-4 * step_size_ * slope_;
    if (!improves && step_size_ * direction_score_change_ > min_score_change) {
      take_step(step_size_ * std::min(0.5, std::max(0.05, slope_ / (slope_ - end_slope))));
      return;
    }
    preconditioner_.add_secant_pair(
        subtract_matrices(trial_, point_),
        subtract_matrices(std::move(gradient), add_penalty_gradient(at_point_.gradient, point_)));
  }
  point_ = trial_;
  if (!has_hessian()) preconditioner_.set_curvature(Curvature(std::move(at_trial.diagonal)));
  at_point_ = std::move(at_trial);
  choose_direction();
}

void NewtonOptimizer::choose_direction() {
  const Matrix gradient = add_penalty_gradient(at_point_.gradient, point_);
  direction_ = gradient;
  preconditioner_.solve(direction_.get_values());
  as_flat_vector(direction_) *= -1;
  problem_->centre_coefficients(direction_);
  direction_score_change_ = problem_->estimate_score_change(direction_);
  slope_ = as_flat_vector(gradient).dot(as_flat_vector(direction_));
  if (!std::isfinite(slope_)) {
    state_ = State::failed;
    return;
  }
  if (has_converged(gradient)) state_ = State::converged;
  // Limit the step: where the loss is almost linear, the Newton step is far too long.
  const double longest = 50 + 2 * problem_->estimate_score_change(point_);
  take_step(direction_score_change_ > longest ? longest / direction_score_change_ : 1);
}

void NewtonOptimizer::take_step(double step_size) {
  step_size_ = step_size;
  as_flat_vector(trial_) = as_flat_vector(point_) + step_size * as_flat_vector(direction_);
}

bool NewtonOptimizer::has_converged(const Matrix& gradient) const {
  if (direction_score_change_ <= min_score_change) return true;
  // The score change is an estimate, so a minimum relative error applies even with a fresh Hessian.
  constexpr double min_relative_error = 0.02;
  const double error =
      std::max(min_relative_error, std::expm1(compute_hessian_drift() + direction_score_change_));
  const double tolerance = tolerance_factor_ * score_tolerance;
  if (preconditioner_.get_curvature().is_exact() && direction_score_change_ * error <= tolerance) return true;
  // The bound excludes the unpenalised intercepts, so the step length is checked as well.
  if (direction_score_change_ > tolerance / 10) return false;
  const auto penalties = as_eigen_vector(problem_->get_penalties().subspan(1));
  double squares = 0;
  for (std::size_t output = 0; output < gradient.get_row_count(); ++output) {
    squares +=
        as_eigen_vector(gradient.get_row(output).subspan(1)).cwiseAbs2().cwiseQuotient(penalties).sum();
  }
  return c_ * std::sqrt(squares) * problem_->get_score_change_bound() <= tolerance_factor_ * bound_tolerance;
}

double NewtonOptimizer::compute_distance(const Matrix& coefficients) const {
  return problem_->estimate_score_change(subtract_matrices(coefficients, point_));
}

double NewtonOptimizer::compute_hessian_drift() const {
  return has_hessian() ? compute_distance(hessian_point_) + hessian_weight_distance_
                       : std::numeric_limits<double>::infinity();
}

void NewtonOptimizer::set_hessian(Curvature hessian, Matrix taken_at, double weight_distance) {
  preconditioner_.set_curvature(std::move(hessian));
  hessian_point_ = std::move(taken_at);
  hessian_weight_distance_ = weight_distance;
  choose_direction();
}

}  // namespace foldwise::logistic
