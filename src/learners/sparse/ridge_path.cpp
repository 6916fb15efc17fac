#include "learners/sparse/ridge_path.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "data/sparse_products.h"

namespace foldwise::sparse {
namespace {

// X' W X for centred columns, which eliminates the intercept. Vectors are zero in the intercept's row.
class CentredNormalMatrix {
 public:
  explicit CentredNormalMatrix(const RidgeProblem& problem)
      : matrix_(problem.matrix),
        weights_(matrix_.get_row_count(), 1),
        means_(matrix_.column_count, 1, 0.0),
        right_side_(means_) {
    std::ranges::copy(problem.weights, weights_.data());
    add_transposed_product(matrix_, weights_, means_);
    const double total_weight = std::exchange(means_.get_values().back(), 0);
    for (double& mean : means_.get_values()) mean /= total_weight;
    Matrix weighted_targets(matrix_.get_row_count(), 1);
    std::ranges::transform(problem.weights, problem.targets, weighted_targets.data(), std::multiplies());
    add_transposed_product(matrix_, weighted_targets, right_side_);
    centre_product(right_side_);
  }

  [[nodiscard]] const Matrix& get_right_side() const { return right_side_; }
  [[nodiscard]] double compute_intercept(const Matrix& slopes) const { return -sum_products(means_, slopes); }

  // product = (this + alpha I) * slopes. `slopes` is restored before it returns.
  void multiply(Matrix& slopes, double alpha, Matrix& product) const {
    combine_matrices(alpha, slopes, 0, product);
    slopes.get_values().back() = compute_intercept(slopes);
    add_normal_product(matrix_, weights_, slopes, product);
    slopes.get_values().back() = 0;
    centre_product(product);
  }

 private:
  void centre_product(Matrix& product) const {
    combine_matrices(-std::exchange(product.get_values().back(), 0), means_, 1, product);
  }

  const SparseMatrix& matrix_;
  Matrix weights_;
  Matrix means_;
  Matrix right_side_;
};

// The iteration of one penalty.
struct ShiftedSystem {
  double alpha = 0;
  Matrix solution;
  Matrix direction;
  // Its residual over that of the weakest penalty, and the latest change of that ratio.
  double residual_ratio = 1;
  double ratio_change = 1;
  bool is_converged = false;
};

double compute_vector_norm(const Matrix& values) { return std::sqrt(sum_products(values, values)); }

void iterate_shifted_systems(const CentredNormalMatrix& normal_matrix, std::span<ShiftedSystem> systems,
                             double tolerance, const FitContext& context) {
  constexpr std::size_t max_iterations = 400;
  constexpr std::size_t iterations_per_test = 4;
  const double min_alpha = std::ranges::min(systems | std::views::transform(&ShiftedSystem::alpha));
  Matrix residual = normal_matrix.get_right_side();
  Matrix direction = residual;
  Matrix product = residual;
  double squared_norm = sum_products(residual, residual);
  // The previous iteration's direction weight over its step size.
  double momentum = 0;
  for (std::size_t iteration = 1; iteration <= max_iterations && squared_norm > 0; ++iteration) {
    context.check_interrupt();
    normal_matrix.multiply(direction, min_alpha, product);
    const double step_size = squared_norm / sum_products(direction, product);
    if (!(step_size > 0) || std::isinf(step_size)) return;
    combine_matrices(-step_size, product, 1, residual);
    const double previous_squared_norm = std::exchange(squared_norm, sum_products(residual, residual));
    const double direction_weight = squared_norm / previous_squared_norm;
    combine_matrices(1, residual, direction_weight, direction);
    for (ShiftedSystem& system : systems) {
      if (system.is_converged) continue;
      const double change = system.ratio_change =
          1 / (1 + step_size * (system.alpha - min_alpha + momentum * (1 - system.ratio_change)));
      system.residual_ratio *= change;
      combine_matrices(step_size * change, system.direction, 1, system.solution);
      combine_matrices(system.residual_ratio, residual, direction_weight * change * change, system.direction);
      system.is_converged = iteration % iterations_per_test == 0 &&
                            system.residual_ratio * std::sqrt(squared_norm) <=
                                tolerance * system.alpha * compute_vector_norm(system.solution);
    }
    momentum = direction_weight / step_size;
    if (std::ranges::all_of(systems, &ShiftedSystem::is_converged)) return;
  }
}

}  // namespace

std::vector<Matrix> solve_ridge_path(const RidgeProblem& problem, std::span<const double> alphas,
                                     double tolerance, const FitContext& context) {
  const CentredNormalMatrix normal_matrix(problem);
  Matrix residual(problem.matrix.column_count, 1, 0.0);
  std::vector<ShiftedSystem> systems;
  systems.reserve(alphas.size());
  for (const double alpha : alphas) systems.push_back({alpha, residual, normal_matrix.get_right_side()});
  iterate_shifted_systems(normal_matrix, systems, tolerance / 2, context);

  std::vector<Matrix> solutions(systems.size());
  for (std::size_t i = 0; i < systems.size(); ++i) {
    // Rounding errors part the true residual from the iteration's.
    Matrix& solution = systems[i].solution;
    std::ranges::fill(residual.get_values(), 0.0);
    normal_matrix.multiply(solution, alphas[i], residual);
    combine_matrices(-1, normal_matrix.get_right_side(), 1, residual);
    const double max_residual = tolerance * alphas[i] * compute_vector_norm(solution);
    if (!std::isfinite(max_residual) || !(compute_vector_norm(residual) <= max_residual)) continue;
    solution.get_values().back() = normal_matrix.compute_intercept(solution);
    solutions[i] = std::move(solution);
  }
  return solutions;
}

}  // namespace foldwise::sparse
