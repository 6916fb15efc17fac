#include "learners/svm/dual_solver.h"

#include <algorithm>
#include <cmath>

namespace foldwise::svm {
namespace {

// The gap approximates the prediction error, in margins or in standard deviations of the target. libsvm stops
// at 1e-3. A solve that reaches `max_steps` is accepted only within this gap.
constexpr double acceptable_gap = 1e-4;

// On a small table one changed prediction moves a score visibly, and a tighter tolerance is cheap.
StoppingCriteria make_stopping_criteria(const SvmDualProblem& problem) {
  const std::size_t size = problem.point_indices.size();
  return {.gap = 1e-5 * std::clamp(std::pow(size / 2000.0, 2), 1e-3, 1.0),
          .max_steps = std::max<std::size_t>(10'000'000, 1000 * size)};
}

}  // namespace

DualSolver::DualSolver(const SvmDualProblem& problem, const FeatureSpace& space, const Kernel& kernel,
                       PairwiseRowCache* pairwise, Workspace& workspace, const FitContext& context)
    : problem_(problem), space_(space), kernel_(kernel), workspace_(workspace), context_(context) {
  if (pairwise != nullptr) full_kernel_.emplace(*pairwise, kernel, workspace, context);
}

void DualSolver::initialize_cold_start() {
  state_.coefficients.assign(problem_.point_indices.size(), {});
  state_.residuals.assign(round_up_to_panels(problem_.point_indices.size()), 0.0);
  std::ranges::copy(problem_.targets, state_.residuals.begin());
}

// Any multiple of the last solution, up to the ratio of the costs, is feasible, and its residuals need no
// kernel values. This takes the best multiple.
void DualSolver::initialize_warm_start(SvmPenalty penalty) {
  double linear = 0;
  double quadratic = 0;
  for (std::size_t i = 0; i < state_.coefficients.size(); ++i) {
    const double value = state_.coefficients[i].value;
    linear += value * problem_.targets[i] - penalty.epsilon * std::abs(value);
    quadratic += value * (problem_.targets[i] - state_.residuals[i]);
  }
  const double ratio = penalty.cost / solved_cost_;
  const double multiple = quadratic > 0 ? std::clamp(linear / quadratic, 0.0, ratio) : ratio;
  for (std::size_t i = 0; i < state_.coefficients.size(); ++i) {
    double& value = state_.coefficients[i].value;
    const double bound = penalty.cost * problem_.weights[i];
    const bool stays_at_bound = multiple == ratio && std::abs(value) == solved_cost_ * problem_.weights[i];
    value = stays_at_bound ? std::copysign(bound, value) : std::clamp(value * multiple, -bound, bound);
    state_.residuals[i] = problem_.targets[i] - multiple * (problem_.targets[i] - state_.residuals[i]);
  }
}

std::size_t DualSolver::solve_by_chunking(DualState& state, Rows points, StoppingCriteria criteria) const {
  const std::size_t max_count = workspace_.get_max_points();
  if (points.size() <= max_count) {
    PairwiseRowCache pairwise(space_, points, kernel_.get_pairwise_metric(), 1, workspace_);
    KernelRowCache rows(pairwise, kernel_, workspace_, context_);
    return run_rounds(state, rows, criteria, workspace_, context_);
  }
  std::size_t steps = 0;
  for (SlopeBounds slopes = state.compute_slope_bounds();
       slopes.get_gap() > criteria.gap && steps < criteria.max_steps; slopes = state.compute_slope_bounds()) {
    std::vector<Row> selected = state.find_violators(slopes, points.size());
    // A subset that does not fit is still worth extracting if that halves the residuals to update.
    const bool selects_all = selected.size() <= std::max(max_count, points.size() / 2);
    if (!selects_all) selected = state.find_violators(slopes, max_count);
    // If some violators are excluded, a tight tolerance is wasted.
    const double gap = std::max(0.8 * criteria.gap, (selects_all ? 0.01 : 0.2) * slopes.get_gap());
    DualState subproblem = state.extract_subproblem(selected);
    const std::size_t step_count =
        solve_by_chunking(subproblem, gather_elements(points, selected), {gap, criteria.max_steps - steps});
    if (step_count == 0) break;
    steps += step_count;
    const CoefficientChanges changes = state.update_coefficients(selected, subproblem.coefficients);
    subtract_kernel_products(space_, kernel_, gather_elements(points, changes.indices), changes.deltas,
                             points, state.residuals, context_);
  }
  return steps;
}

SvmSolution DualSolver::solve(SvmPenalty penalty) {
  if (solved_cost_ > 0) {
    initialize_warm_start(penalty);
  } else {
    initialize_cold_start();
  }
  solved_cost_ = 0;
  state_.epsilon = penalty.epsilon;
  for (std::size_t i = 0; i < state_.coefficients.size(); ++i) {
    const double bound = penalty.cost * problem_.weights[i];
    state_.coefficients[i].lower_bound = problem_.is_regression || problem_.targets[i] < 0 ? -bound : 0;
    state_.coefficients[i].upper_bound = problem_.is_regression || problem_.targets[i] > 0 ? bound : 0;
  }
  if (full_kernel_) {
    run_rounds(state_, *full_kernel_, make_stopping_criteria(problem_), workspace_, context_);
  } else {
    solve_by_chunking(state_, problem_.point_indices, make_stopping_criteria(problem_));
  }
  state_.snap_to_bounds();
  const SlopeBounds slopes = state_.compute_slope_bounds();
  if (slopes.get_gap() > acceptable_gap)
    throw FitError("the solver did not converge; scale the features, or lower C");
  solved_cost_ = penalty.cost;
  SvmSolution solution{.bias = slopes.get_bias()};
  for (const DualCoefficient& coefficient : state_.coefficients)
    solution.coefficients.push_back(coefficient.value);
  return solution;
}

}  // namespace foldwise::svm
