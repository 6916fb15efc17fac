#include "learners/svm/linear_solver.h"

#include <algorithm>
#include <cmath>

#include "core/decompositions.h"
#include "learners/svm/design_matrix.h"

namespace foldwise::svm {
namespace {

struct Hinge {
  std::size_t row;
  double sign;
  double margin;
  double cost;
};

// A hinge's variables, all above zero, or a change in them. At the solution
//   sign * (w.x + bias) + loss - surplus = margin,  dual + dual_slack = cost,  dual * surplus = dual_slack *
//   loss = 0,
// and w is the sum of dual * sign * x.
struct HingeVariables {
  double dual;
  double dual_slack;
  double surplus;
  double loss;

  [[nodiscard]] double compute_gap() const { return dual * surplus + dual_slack * loss; }
  [[nodiscard]] double compute_newton_weight() const { return 1 / (loss / dual_slack + surplus / dual); }
  [[nodiscard]] HingeVariables add_scaled_step(const HingeVariables& change, double length) const {
    return {dual + length * change.dual, dual_slack + length * change.dual_slack,
            surplus + length * change.surplus, loss + length * change.loss};
  }
};

struct SearchDirection {
  std::vector<double> weights;
  std::vector<HingeVariables> hinges;
  // The longest step that leaves no variable negative.
  double max_step_length = 0;
};

std::vector<Hinge> make_hinges(const SvmDualProblem& problem, SvmPenalty penalty) {
  std::vector<Hinge> hinges;
  for (std::size_t row = 0; row < problem.targets.size(); ++row) {
    const double target = problem.targets[row];
    for (const double sign : {1.0, -1.0}) {
      if (problem.is_regression || sign == target)
        hinges.push_back({row, sign, sign * target - penalty.epsilon, penalty.cost * problem.weights[row]});
    }
  }
  return hinges;
}

// Near the solution `matrix` is nearly singular. Diagonal jitter of the size of its rounding error slows
// convergence slightly, and does not change the solution.
Matrix factor_with_jitter(const Matrix& matrix) {
  for (int digits = 15; digits > 0; digits -= 2) {
    Matrix factor = matrix;
    for (std::size_t i = 0; i < factor.get_row_count(); ++i) factor(i, i) *= 1 + std::pow(10.0, -digits);
    if (factor_cholesky(factor)) return factor;
  }
  throw FitError("the solver overflowed; scale the features, or lower C");
}

class InteriorPointSolver {
 public:
  InteriorPointSolver(const DesignMatrix& design, std::vector<Hinge> hinges)
      : design_(design),
        hinges_(std::move(hinges)),
        weights_(design.get_column_count(), 0.0),
        fitted_(design.get_row_count(), 0.0) {
    for (const Hinge& hinge : hinges_) {
      variables_.push_back({hinge.cost / 2, hinge.cost / 2, 1 + std::max(0.0, -hinge.margin),
                            1 + std::max(0.0, hinge.margin)});
    }
  }

  // The larger of the relative duality gap and the remaining fraction of the initial infeasibility.
  [[nodiscard]] double compute_relative_error() const {
    double objective = std::inner_product(weights_.begin(), weights_.begin() + design_.get_penalized_count(),
                                          weights_.begin(), 0.0) /
                       2;
    double min_cost = hinges_[0].cost;
    for (std::size_t i = 0; i < hinges_.size(); ++i) {
      objective += hinges_[i].cost * variables_[i].loss;
      min_cost = std::min(min_cost, hinges_[i].cost);
    }
    // The objective is zero where a flat line fits every row.
    return std::max(compute_duality_gap() / std::max(objective, 1e-10 * std::min(1.0, min_cost)),
                    infeasibility_);
  }

  void take_step() {
    factor_newton_system();
    const SearchDirection predictor = compute_direction(0, nullptr);
    double predicted_gap = 0;
    for (std::size_t i = 0; i < hinges_.size(); ++i)
      predicted_gap += variables_[i]
                           .add_scaled_step(predictor.hinges[i], std::min(1.0, predictor.max_step_length))
                           .compute_gap();
    const double current = compute_duality_gap();
    const SearchDirection selected =
        compute_direction(std::pow(predicted_gap / current, 3) * current / (2 * hinges_.size()), &predictor);

    const double length = std::min(1.0, 0.995 * selected.max_step_length);
    for (std::size_t i = 0; i < hinges_.size(); ++i)
      variables_[i] = variables_[i].add_scaled_step(selected.hinges[i], length);
    for (std::size_t i = 0; i < weights_.size(); ++i) weights_[i] += length * selected.weights[i];
    fitted_ = design_.multiply_vector(weights_);
    infeasibility_ *= 1 - length;
  }

  [[nodiscard]] SvmSolution get_solution() const {
    if (const linear::Intercept intercept = design_.get_intercept(); intercept.is_penalized)
      return {{weights_.begin(), weights_.end() - 1}, weights_.back() * intercept.column_value};
    const auto centre = design_.get_column_means();
    return {.coefficients = {weights_.begin(), weights_.end() - 1},
            .bias = weights_.back() + compute_bias_correction() -
                    std::inner_product(centre.begin(), centre.end(), weights_.begin(), 0.0)};
  }

 private:
  [[nodiscard]] double compute_duality_gap() const {
    double sum = 0;
    for (const HingeVariables& variables : variables_) sum += variables.compute_gap();
    return sum;
  }

  void factor_newton_system() {
    std::vector<double> newton_weights(design_.get_row_count(), 0.0);
    for (std::size_t i = 0; i < hinges_.size(); ++i)
      newton_weights[hinges_[i].row] += variables_[i].compute_newton_weight();
    Matrix system = design_.compute_weighted_gram(newton_weights);
    for (std::size_t i = 0; i < design_.get_penalized_count(); ++i) system(i, i) += 1;
    factor_ = factor_with_jitter(system);
  }

  // The Newton step towards complementarity products of `product`, less the second-order terms of any
  // `predictor`.
  [[nodiscard]] SearchDirection compute_direction(double product, const SearchDirection* predictor) const {
    SearchDirection result{.hinges = std::vector<HingeVariables>(hinges_.size())};
    // First compute the changes with the weights fixed.
    std::vector<double> dual_sums(design_.get_row_count(), 0.0);
    for (std::size_t i = 0; i < hinges_.size(); ++i) {
      const Hinge& hinge = hinges_[i];
      const HingeVariables& current = variables_[i];
      const HingeVariables predicted = predictor != nullptr ? predictor->hinges[i] : HingeVariables{};
      HingeVariables& change = result.hinges[i];
      change.surplus = (product - predicted.dual * predicted.surplus) / current.dual;
      change.loss = (product - predicted.dual_slack * predicted.loss) / current.dual_slack;
      change.dual = current.compute_newton_weight() *
                    (hinge.margin - hinge.sign * fitted_[hinge.row] - change.loss + change.surplus);
      dual_sums[hinge.row] += hinge.sign * (current.dual + change.dual);
    }
    result.weights = design_.multiply_transposed(dual_sums);
    for (std::size_t i = 0; i < design_.get_penalized_count(); ++i) result.weights[i] -= weights_[i];
    solve_cholesky(factor_, {result.weights.data(), 1, result.weights.size()});

    const std::vector<double> fitted_changes = design_.multiply_vector(result.weights);
    double max_relative_decrease = 0;
    for (std::size_t i = 0; i < hinges_.size(); ++i) {
      const HingeVariables& current = variables_[i];
      HingeVariables& change = result.hinges[i];
      change.dual -= current.compute_newton_weight() * hinges_[i].sign * fitted_changes[hinges_[i].row];
      change.dual_slack = -change.dual;
      change.surplus -= current.surplus * (1 + change.dual / current.dual);
      change.loss -= current.loss * (1 + change.dual_slack / current.dual_slack);
      max_relative_decrease = std::max({max_relative_decrease, -change.dual / current.dual,
                                        -change.dual_slack / current.dual_slack,
                                        -change.surplus / current.surplus, -change.loss / current.loss});
    }
    result.max_step_length = 1 / max_relative_decrease;
    return result;
  }

  // The loss is piecewise linear in the bias. Where its lowest piece is flat, libsvm takes the middle.
  [[nodiscard]] double compute_bias_correction() const {
    std::vector<std::pair<double, double>> breakpoints;
    double slope = 0;
    for (const Hinge& hinge : hinges_) {
      breakpoints.emplace_back(hinge.sign * hinge.margin - fitted_[hinge.row], hinge.cost);
      if (hinge.sign > 0) slope -= hinge.cost;
    }
    std::ranges::sort(breakpoints);
    const double flat = -1e-11 * slope;
    std::size_t i = 0;
    for (slope += breakpoints[0].second; slope < -flat && i + 1 < breakpoints.size();)
      slope += breakpoints[++i].second;
    return slope <= flat && i + 1 < breakpoints.size() ? (breakpoints[i].first + breakpoints[i + 1].first) / 2
                                                       : breakpoints[i].first;
  }

  const DesignMatrix& design_;
  std::vector<Hinge> hinges_;
  std::vector<HingeVariables> variables_;
  // The last is the bias.
  std::vector<double> weights_;
  std::vector<double> fitted_;
  double infeasibility_ = 1;
  Matrix factor_;
};

}  // namespace

bool should_use_linear_solver(std::size_t rows, std::size_t width) {
  return width <= std::clamp<std::size_t>(rows, 200, 2000);
}

SvmSolution solve_linear(EncodedFeatures points, std::size_t width, const SvmDualProblem& problem,
                         SvmPenalty penalty, const FitContext& context, linear::Intercept intercept) {
  constexpr int max_steps = 300;
  constexpr double tolerance = 1e-12;
  constexpr double max_error = 1e-8;
  const DesignMatrix design(std::move(points), width, intercept);
  InteriorPointSolver solver(design, make_hinges(problem, penalty));
  double error = solver.compute_relative_error();
  for (int step = 0; step < max_steps && error > tolerance; ++step) {
    context.check_interrupt();
    solver.take_step();
    const double before = std::exchange(error, solver.compute_relative_error());
    // Rounding error now limits progress.
    if (error < max_error && error > 0.9 * before) break;
  }
  if (!(error < max_error)) throw FitError("the solver did not converge; scale the features, or lower C");
  return solver.get_solution();
}

}  // namespace foldwise::svm
