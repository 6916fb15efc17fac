#include "learners/linear/proximal/newton_subproblem.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/products.h"
#include "learners/linear/lasso/active_set.h"

namespace foldwise::linear {
namespace {

// What is added to each diagonal entry of the loss's Hessian: the L2 penalty, and a damping term that bounds
// the step where the loss is flat. Damping does not move the solution.
std::vector<double> compute_diagonal_shifts(const NewtonSubproblem& problem) {
  const double damping = 1e-12 * std::ranges::max(problem.derivatives.curvatures.get_values()) + 1e-100;
  std::vector<double> shifts;
  shifts.reserve(problem.working_set.size());
  for (const WorkingCoefficient& coefficient : problem.working_set) {
    shifts.push_back(damping * problem.columns.get_squared_norm(coefficient.column) +
                     (problem.columns.is_penalized(coefficient.column) ? problem.penalty.l2 : 0));
  }
  return shifts;
}

double get_l1_penalty(const NewtonSubproblem& problem, std::size_t index) {
  return problem.columns.is_penalized(problem.working_set[index].column) ? problem.penalty.l1 : 0;
}

// Adds to the upper triangle of `gram` the products of the `members`' columns, each times the `weights` of
// its output.
void add_weighted_gram(const ColumnMatrix& columns, std::span<const WorkingCoefficient> members,
                       const Matrix& weights, MatrixView gram, const FitContext& context) {
  constexpr std::size_t block_rows = 224;
  Matrix buffer(members.size(), block_rows);
  for (std::size_t first_row = 0; first_row < columns.get_padded_row_count(); first_row += block_rows) {
    context.check_interrupt();
    const MatrixView block =
        buffer.as_view().slice_columns(0, std::min(block_rows, columns.get_padded_row_count() - first_row));
    for (std::size_t i = 0; i < members.size(); ++i)
      columns.write_products(members[i].column, first_row, weights.get_row(members[i].output),
                             block.get_row(i));
    add_upper_product(block, block, gram, Transpose::right);
  }
}

// The blocks within one output come from its own curvatures, so that no digits cancel.
Matrix compute_hessian(const NewtonSubproblem& problem, const FitContext& context) {
  const std::span<const WorkingCoefficient> members = problem.working_set;
  Matrix hessian(members.size(), members.size(), 0.0);
  if (problem.derivatives.couplings.get_row_count() > 0) {
    add_weighted_gram(problem.columns, members, problem.derivatives.couplings, hessian, context);
    for (double& value : hessian.get_values()) value = -value;
  }
  Matrix roots = problem.derivatives.curvatures;
  for (double& value : roots.get_values()) value = std::sqrt(value);
  for (std::size_t first = 0; first < members.size();) {
    const std::size_t count = std::ranges::count(members, members[first].output, &WorkingCoefficient::output);
    const MatrixView block = hessian.as_view().slice_rows(first, count).slice_columns(first, count);
    for (std::size_t row = 0; row < count; ++row) std::ranges::fill(block.get_row(row), 0.0);
    add_weighted_gram(problem.columns, members.subspan(first, count), roots, block, context);
    first += count;
  }
  mirror_upper_triangle(hessian);
  const std::vector<double> shifts = compute_diagonal_shifts(problem);
  for (std::size_t i = 0; i < members.size(); ++i) hessian(i, i) += shifts[i];
  return hessian;
}

// The change in the scores from a change in the coefficients, in the form that Hessian products need.
class ScoreChange {
 public:
  // `uncoupled_curvatures` are the curvatures plus the squared couplings.
  ScoreChange(const NewtonSubproblem& problem, const Matrix& uncoupled_curvatures)
      : problem_(problem),
        uncoupled_curvatures_(uncoupled_curvatures),
        has_couplings_(problem.derivatives.couplings.get_row_count() > 0),
        values_(uncoupled_curvatures.get_row_count() + 1, uncoupled_curvatures.get_column_count(), 0.0) {}

  void clear() { std::ranges::fill(values_.get_values(), 0.0); }

  void add_coefficient_change(std::size_t index, double change) {
    const WorkingCoefficient& member = problem_.working_set[index];
    problem_.columns.add_column(member.column, change, values_.get_row(1 + member.output));
    if (has_couplings_) {
      problem_.columns.add_column(member.column, change, values_.get_row(0),
                                  problem_.derivatives.couplings.get_row(member.output));
    }
  }

  // Entry `index` of the loss's Hessian times the change in the coefficients.
  [[nodiscard]] double multiply_hessian(std::size_t index) const {
    const WorkingCoefficient& member = problem_.working_set[index];
    const double product = problem_.columns.compute_dot(member.column, values_.get_row(1 + member.output),
                                                        uncoupled_curvatures_.get_row(member.output));
    if (!has_couplings_) return product;
    return product - problem_.columns.compute_dot(member.column, values_.get_row(0),
                                                  problem_.derivatives.couplings.get_row(member.output));
  }

 private:
  const NewtonSubproblem& problem_;
  const Matrix& uncoupled_curvatures_;
  bool has_couplings_;
  // The sum over the outputs of coupling * change, then each output's change.
  Matrix values_;
};

Matrix compute_uncoupled_curvatures(const ScoreDerivatives& derivatives) {
  Matrix curvatures = derivatives.curvatures;
  const std::span<const double> couplings = derivatives.couplings.get_values();
  for (std::size_t i = 0; i < couplings.size(); ++i)
    curvatures.get_values()[i] += couplings[i] * couplings[i];
  return curvatures;
}

// Coordinate descent finds which coefficients are zero. Conjugate gradients on the others resolve the
// correlations on which it is slow. Residuals are squared norms, preconditioned by the diagonal.
class IterativeSolver {
 public:
  IterativeSolver(const NewtonSubproblem& problem, const FitContext& context)
      : problem_(problem),
        context_(context),
        shifts_(compute_diagonal_shifts(problem)),
        diagonal_(shifts_),
        uncoupled_curvatures_(compute_uncoupled_curvatures(problem.derivatives)),
        total_change_(problem, uncoupled_curvatures_) {
    for (const WorkingCoefficient& member : problem.working_set) {
      diagonal_[values_.size()] += problem.columns.compute_squared_norm(
          member.column, problem.derivatives.curvatures.get_row(member.output));
      values_.push_back(member.value);
    }
  }

  [[nodiscard]] std::vector<double> solve() {
    constexpr std::size_t max_rounds = 100;
    const double max_residual = 1e-6 * run_coordinate_pass();
    for (std::size_t round = 0; round < max_rounds; ++round) {
      run_conjugate_gradients(max_residual / 4);
      if (run_coordinate_pass() <= max_residual) break;
    }
    return values_;
  }

 private:
  [[nodiscard]] double compute_gradient(std::size_t index) const {
    const WorkingCoefficient& member = problem_.working_set[index];
    return member.gradient + shifts_[index] * (values_[index] - member.value) +
           total_change_.multiply_hessian(index);
  }

  void set_value(std::size_t index, double value) {
    if (value == values_[index]) return;
    total_change_.add_coefficient_change(index, value - values_[index]);
    values_[index] = value;
  }

  // Returns the residual that it met.
  double run_coordinate_pass() {
    context_.check_interrupt();
    double residual = 0;
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const double unpenalized = values_[i] - compute_gradient(i) / diagonal_[i];
      const double threshold = get_l1_penalty(problem_, i) / diagonal_[i];
      const double value = unpenalized - std::clamp(unpenalized, -threshold, threshold);
      residual += diagonal_[i] * (value - values_[i]) * (value - values_[i]);
      set_value(i, value);
    }
    return residual;
  }

  struct FreeCoefficient {
    std::size_t index;
    double value;
    double residual;
    double direction = 0;
    double product = 0;
  };

  // Stops where a coefficient with an L1 penalty reaches zero, so that every step lowers the objective.
  void run_conjugate_gradients(double max_residual) {
    constexpr std::size_t max_iterations = 500;
    std::vector<FreeCoefficient> members;
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const double l1_penalty = get_l1_penalty(problem_, i);
      if (values_[i] != 0 || l1_penalty == 0)
        members.push_back({i, values_[i], -compute_gradient(i) - std::copysign(l1_penalty, values_[i])});
    }
    ScoreChange change(problem_, uncoupled_curvatures_);
    double previous_residual = std::numeric_limits<double>::infinity();
    for (std::size_t iteration = 0; iteration < max_iterations; ++iteration) {
      context_.check_interrupt();
      double residual = 0;
      for (const FreeCoefficient& member : members)
        residual += member.residual * member.residual / diagonal_[member.index];
      if (!(residual > max_residual)) break;
      change.clear();
      for (FreeCoefficient& member : members) {
        member.direction =
            member.residual / diagonal_[member.index] + residual / previous_residual * member.direction;
        change.add_coefficient_change(member.index, member.direction);
      }
      double curvature = 0;
      for (FreeCoefficient& member : members) {
        member.product = change.multiply_hessian(member.index) + shifts_[member.index] * member.direction;
        curvature += member.product * member.direction;
      }
      if (!(curvature > 0) || !try_full_step(members, residual / curvature)) break;
      previous_residual = residual;
    }
    for (const FreeCoefficient& member : members) set_value(member.index, member.value);
  }

  // False if the step was shortened to keep a sign.
  [[nodiscard]] bool try_full_step(std::span<FreeCoefficient> members, double step_size) const {
    FreeCoefficient* blocking = nullptr;
    for (FreeCoefficient& member : members) {
      if (get_l1_penalty(problem_, member.index) > 0 &&
          member.value * (member.value + step_size * member.direction) < 0) {
        step_size = -member.value / member.direction;
        blocking = &member;
      }
    }
    for (FreeCoefficient& member : members) {
      member.value += step_size * member.direction;
      member.residual -= step_size * member.product;
    }
    if (blocking != nullptr) blocking->value = 0;
    return blocking == nullptr;
  }

  const NewtonSubproblem& problem_;
  const FitContext& context_;
  std::vector<double> shifts_;
  std::vector<double> diagonal_;
  Matrix uncoupled_curvatures_;
  std::vector<double> values_;
  ScoreChange total_change_;
};

}  // namespace

bool NewtonSubproblem::should_factorize() const {
  constexpr double max_size = 1500;
  // The multiplications of a matrix product that take as long as an iterative solve spends on one entry.
  constexpr double iterative_entry_cost = 2000;
  const auto size = static_cast<double>(working_set.size());
  double entry_count = 0;
  for (const WorkingCoefficient& member : working_set) entry_count += columns.get_entry_count(member.column);
  return size <= 128 || (size <= max_size && size * size * (columns.get_row_count() + size) <=
                                                 iterative_entry_cost * entry_count);
}

std::vector<double> NewtonSubproblem::solve_by_factorization(const FitContext& context) const {
  const Matrix hessian = compute_hessian(*this, context);
  const bool has_levels = columns.is_one_hot(columns.get_column_count() - 1);
  std::vector<double> right_side;
  std::vector<ActiveSet::InitialCoefficient> start;
  for (std::uint32_t i = 0; i < working_set.size(); ++i) {
    const WorkingCoefficient& member = working_set[i];
    double sum = -member.gradient;
    for (std::size_t j = 0; j < working_set.size(); ++j) sum += hessian(i, j) * working_set[j].value;
    // The active set's jitter pulls towards zero, which makes dependent levels and their intercept unique.
    // Elsewhere it is made to pull towards the current value, which leaves the solution unbiased.
    if (!columns.is_one_hot(member.column) && (member.column > 0 || !has_levels))
      sum += ActiveSet::diagonal_jitter * hessian(i, i) * member.value;
    right_side.push_back(sum);
    const bool has_l1_penalty = get_l1_penalty(*this, i) > 0;
    if (member.value != 0 || !has_l1_penalty) start.push_back({i, member.value, has_l1_penalty});
  }
  GramQuadratic quadratic(hessian, right_side, 0);
  ActiveSet active_set(quadratic, context);
  active_set.initialize(start, hessian);
  std::ignore = active_set.solve({.l1 = penalty.l1}, no_limit);
  std::vector<double> values(working_set.size());
  active_set.write_solution(values);
  return values;
}

std::vector<double> NewtonSubproblem::solve_iteratively(const FitContext& context) const {
  return IterativeSolver(*this, context).solve();
}

}  // namespace foldwise::linear
