#include "learners/linear/ridge/lanczos.h"

#include <algorithm>
#include <cmath>

#include "core/eigen.h"
#include "core/parallel.h"
#include "core/products.h"
#include "learners/linear/ridge/direct.h"
#include "learners/linear/ridge/kernel_operator.h"
#include "learners/linear/ridge/slice_kernels.h"

namespace foldwise::linear {
namespace {

// The convergence rate is not estimated before this many steps.
constexpr std::size_t min_steps = 6;
// Full reorthogonalisation stores the basis vector of every step.
constexpr std::size_t max_stored_steps = 150;

// One problem's iteration, by reverse communication: write_next_vector, then consume_product.
class Lanczos {
 public:
  enum class State { running, converged, abandoned };

  Lanczos(const DualProblem& problem, double min_alpha, std::size_t max_steps)
      : problem_(&problem),
        min_alpha_(min_alpha),
        max_steps_(std::min({max_steps, max_stored_steps, problem.rows.size() / 2})),
        basis_{as_eigen_vector(problem.sqrt_weights).normalized()} {
    target_norm_ = extend_basis(as_eigen_vector(problem.target));
    if (!std::isnormal(target_norm_)) state_ = State::abandoned;
  }

  [[nodiscard]] State get_state() const { return state_; }

  // `vector` has an element for every row of the table, and sums to zero.
  void write_next_vector(std::span<double> vector) const {
    std::ranges::fill(vector, 0.0);
    as_eigen_vector(vector)(problem_->rows) =
        basis_.back().cwiseProduct(as_eigen_vector(problem_->sqrt_weights));
  }

  // Whether the next product may be computed in single precision. Its rounding error is multiplied by its
  // vector's coefficient in the solution, which shrinks with the residual (inexact Krylov iteration).
  [[nodiscard]] bool allows_single_precision() const {
    if (pivots_.empty()) return false;
    const double mean_rate = std::pow(residuals_.back(), 1 / static_cast<double>(pivots_.size()));
    const double rate = std::max(mean_rate, off_diagonal_.back() / pivots_.back());
    if (!(rate < 0.9)) return false;
    // The sum of the remaining coefficients, if the residual goes on shrinking at this rate.
    const double coefficient_sum = residuals_.back() / pivots_.back() / ((1 - rate) * (1 - rate * rate));
    return coefficient_sum * estimate_single_precision_error() <= compute_tolerance() / 2;
  }

  // `products` is X X' times that vector, up to an additive constant.
  void consume_product(std::span<const double> products, KernelOperator::Precision precision) {
    precisions_.push_back(precision);
    const auto sqrt_weights = as_eigen_vector(problem_->sqrt_weights);
    Eigen::VectorXd& image = images_.emplace_back(as_eigen_vector(products));
    image.array() -= image(problem_->rows).dot(basis_[0].cwiseAbs2());
    const Eigen::VectorXd next = image(problem_->rows).cwiseProduct(sqrt_weights);
    diagonal_.push_back(next.dot(basis_.back()));
    // The smallest alpha has the largest residual, which follows from eliminating the tridiagonal matrix.
    pivots_.push_back(diagonal_.back() + min_alpha_ -
                      (pivots_.empty() ? 0 : off_diagonal_.back() * off_diagonal_.back() / pivots_.back()));
    off_diagonal_.push_back(extend_basis(next));
    residuals_.push_back(residuals_.back() * off_diagonal_.back() / pivots_.back());
    check_convergence();
  }

  [[nodiscard]] std::optional<Matrix> predict(std::span<const double> alphas) const {
    const std::size_t steps = diagonal_.size();
    Matrix tridiagonal(steps, steps, 0.0);
    Matrix images(steps, images_[0].size());
    for (std::size_t k = 0; k < steps; ++k) {
      tridiagonal(k, k) = diagonal_[k];
      if (k > 0) tridiagonal(k - 1, k) = tridiagonal(k, k - 1) = off_diagonal_[k - 1];
      as_eigen_vector(images.get_row(k)) = images_[k];
    }
    std::vector<double> right_side(steps, 0.0);
    right_side[0] = target_norm_;
    const std::optional<Matrix> weights = solve_directly(tridiagonal, right_side, alphas);
    if (!weights) return std::nullopt;
    Matrix fitted(alphas.size(), images.get_column_count());
    multiply_matrices(*weights, images, fitted);
    return fitted;
  }

 private:
  // Orthogonalises `vector` against the basis (twice, for stability), appends it, and returns its remaining
  // norm.
  double extend_basis(Eigen::VectorXd vector) {
    for (int round = 0; round < 2; ++round) {
      for (const Eigen::VectorXd& known : basis_) vector -= vector.dot(known) * known;
    }
    basis_.push_back(vector.normalized());
    return vector.norm();
  }

  // A residual r changes the coefficients by at most r / (2 sqrt(alpha)), even outside the current subspace.
  // That is limited to 1e-8 of their smallest possible norm, 1 / sqrt(largest eigenvalue).
  [[nodiscard]] double compute_tolerance() const {
    return std::min(1e-10, 2e-8 * std::sqrt(min_alpha_ / std::ranges::max(diagonal_)));
  }

  // The error in X X' times a unit vector. Most comes from sums over the rows, and grows as a random walk.
  [[nodiscard]] double estimate_single_precision_error() const {
    return 1e-8 * std::sqrt(static_cast<double>(problem_->rows.size()) + 100) * std::ranges::max(diagonal_);
  }

  // What the single-precision products add to the residual, from the smallest alpha's coefficients.
  [[nodiscard]] double estimate_rounding_residual() const {
    double coefficient = 0;
    double coefficient_sum = 0;
    for (std::size_t k = pivots_.size(); k-- > 0;) {
      coefficient = (residuals_[k] + off_diagonal_[k] * coefficient) / pivots_[k];
      if (precisions_[k] == KernelOperator::Precision::float32) coefficient_sum += coefficient;
    }
    return coefficient_sum * estimate_single_precision_error();
  }

  void check_convergence() {
    const double tolerance = compute_tolerance() - estimate_rounding_residual();
    const double residual = residuals_.back();
    const std::size_t steps = diagonal_.size();
    if (!(pivots_.back() > 0) || !std::isfinite(residual) || !(tolerance > 0)) {
      state_ = State::abandoned;
    } else if (residual <= tolerance) {
      state_ = State::converged;
    } else if (steps >= std::max(min_steps, max_steps_ / 16)) {
      const std::size_t recent = steps / 2;
      const double rate = std::log(residual / residuals_[steps - recent]) / static_cast<double>(recent);
      const double steps_left = static_cast<double>(max_steps_) - static_cast<double>(steps);
      if (steps_left <= 0 || residual * std::exp(rate * steps_left) > tolerance) state_ = State::abandoned;
    }
  }

  const DualProblem* problem_;
  double min_alpha_;
  std::size_t max_steps_;
  State state_ = State::running;
  // Orthonormal, over the training rows. The first is along the square roots of the weights, which centring
  // removes.
  std::vector<Eigen::VectorXd> basis_;
  // The predictions of each later basis vector for every row.
  std::vector<Eigen::VectorXd> images_;
  // X X' in that basis.
  std::vector<double> diagonal_;
  std::vector<double> off_diagonal_;
  double target_norm_ = 0;
  // Of eliminating that matrix plus the smallest alpha.
  std::vector<double> pivots_;
  std::vector<KernelOperator::Precision> precisions_;
  // After each step, relative to the target.
  std::vector<double> residuals_ = {1};
};

// Whether the rows of `problem` are close to the centre of `other`. Cancellation amplifies rounding errors by
// the square of that distance, in standard deviations.
bool has_nearby_centre(const DualProblem& problem, const DualProblem& other) {
  const auto offsets = as_eigen_vector(problem.encoder.centre) - as_eigen_vector(other.encoder.centre);
  return offsets.cwiseProduct(as_eigen_vector(problem.encoder.scale_factors)).squaredNorm() <=
         4 * problem.variance;
}

// The number of steps that cost as much as forming and factoring X X'.
std::size_t compute_step_budget(const Dataset& data, std::span<const DualProblem* const> problems) {
  // In multiplications for each value of the table, reading it included.
  const double step_cost = 10 + 18 * static_cast<double>(divide_round_up(problems.size(), tile_splits));
  const auto numbers = static_cast<double>(data.schema.numeric_features.size());
  double kernel_cost = 0;
  for (const DualProblem* problem : problems) {
    const auto rows = static_cast<double>(problem->rows.size());
    const double product_rows = rows + static_cast<double>(problem->held_out_count);
    kernel_cost += 0.6 * product_rows * product_rows * numbers + rows * rows * rows;
  }
  return static_cast<std::size_t>(kernel_cost /
                                  (step_cost * numbers * static_cast<double>(data.get_row_count())));
}

}  // namespace

DualProblem::DualProblem(const Dataset& data, const SplitPlan& plan, std::size_t split,
                         const FeatureSummary& summary, Encoder learned)
    : rows(plan.get_training_rows(split)),
      held_out_count(plan.get_held_out_rows(split).size()),
      encoder(std::move(learned)),
      target_mean(compute_target_moments(data, rows).mean),
      target(compute_weighted_target(data, rows, target_mean)) {
  for (const Row row : rows) sqrt_weights.push_back(std::sqrt(data.get_weight(row)));
  for (std::size_t j = 0; j < summary.numeric_features.size(); ++j)
    variance += summary.numeric_features[j].scatter * encoder.scale_factors[j] * encoder.scale_factors[j];
  variance /= summary.weight;
}

std::vector<std::optional<Matrix>> predict_by_lanczos(const Dataset& data,
                                                      std::span<const std::optional<DualProblem>> problems,
                                                      std::span<const double> alphas) {
  std::vector<std::optional<Matrix>> fitted(problems.size());
  std::vector<const DualProblem*> members;
  std::vector<const Encoder*> encoders;
  std::vector<std::size_t> problem_indices;
  for (std::size_t i = 0; i < problems.size(); ++i) {
    if (!problems[i] || (!members.empty() && !has_nearby_centre(*problems[i], *members[0]))) continue;
    members.push_back(&*problems[i]);
    encoders.push_back(&problems[i]->encoder);
    problem_indices.push_back(i);
  }
  const double min_alpha = std::ranges::min(alphas);
  const std::size_t max_steps = compute_step_budget(data, members);
  if (min_alpha <= 0 || max_steps < 2 * min_steps) return fitted;

  std::vector<Lanczos> iterations;
  iterations.reserve(members.size());
  for (const DualProblem* problem : members) iterations.emplace_back(*problem, min_alpha, max_steps);
  KernelOperator pass(data.inputs, encoders, members[0]->variance);
  Matrix vectors(members.size(), data.get_row_count(), 0.0);
  const auto is_running = [](const Lanczos& each) { return each.get_state() == Lanczos::State::running; };
  while (std::ranges::any_of(iterations, is_running)) {
    for (std::size_t i = 0; i < members.size(); ++i) {
      if (is_running(iterations[i])) iterations[i].write_next_vector(vectors.get_row(i));
    }
    const bool needs_double_precision = std::ranges::any_of(
        iterations, [&](const Lanczos& each) { return is_running(each) && !each.allows_single_precision(); });
    const auto precision =
        needs_double_precision ? KernelOperator::Precision::float64 : KernelOperator::Precision::float32;
    const Matrix products = pass.apply_kernel(vectors, precision);
    parallel_for(members.size(), [&](std::size_t i) {
      if (is_running(iterations[i])) iterations[i].consume_product(products.get_row(i), precision);
    });
  }
  parallel_for(members.size(), [&](std::size_t i) {
    if (iterations[i].get_state() == Lanczos::State::converged)
      fitted[problem_indices[i]] = iterations[i].predict(alphas);
  });
  return fitted;
}

}  // namespace foldwise::linear
