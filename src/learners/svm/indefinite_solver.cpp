#include "learners/svm/indefinite_solver.h"

#include <algorithm>
#include <cmath>

#include "learners/svm/dual_state.h"
#include "learners/svm/pair_selection.h"
#include "learners/svm/row_arithmetic.h"

namespace foldwise::svm {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
// libsvm's default `tol`, in the target's units.
constexpr double gap_tolerance = 1e-3;
constexpr std::size_t max_shrinking_interval = 1000;
constexpr std::size_t max_steps = 10'000'000;

// The variables of one solve. A classification has one for each point, with the first class positive. A
// regression has a non-negative one for each point, and then a non-positive one. A shrunk variable is only
// masked, so its slope stays current.
class SmoState {
 public:
  SmoState(const SvmDualProblem& problem, Rows order, SvmPenalty penalty)
      : stride_(round_up_to_panels(order.size())),
        variables_(stride_ * (problem.is_regression ? 2 : 1)),
        slopes_{.values = Buffer<double>(variables_.size(), 0.0),
                .up_masks = Buffer<double>(variables_.size()),
                .down_masks = Buffer<double>(variables_.size())} {
    for (std::size_t point = 0; point < order.size(); ++point) {
      const double target = problem.targets[order[point]];
      const double bound = penalty.cost * problem.weights[order[point]];
      if (problem.is_regression) {
        variables_[point].upper_bound = bound;
        variables_[stride_ + point].lower_bound = -bound;
        slopes_.values[point] = target - penalty.epsilon;
        slopes_.values[stride_ + point] = target + penalty.epsilon;
      } else {
        variables_[point] = {.lower_bound = target > 0 ? -bound : 0, .upper_bound = target > 0 ? 0 : bound};
        slopes_.values[point] = -target;
      }
    }
    activate_all();
  }

  [[nodiscard]] MaskedSlopes& get_slopes() { return slopes_; }
  [[nodiscard]] std::size_t get_point(std::size_t variable) const { return variable % stride_; }

  void activate_all() {
    for (std::size_t variable = 0; variable < variables_.size(); ++variable) update_masks(variable);
  }

  // Masks the variables at a bound that are in no violating pair. The first time that the gap is within ten
  // tolerances, all variables are reconsidered.
  void shrink_variables(double tolerance) {
    const SlopeBounds bounds = compute_slope_bounds();
    if (!was_reactivated_ && bounds.get_gap() <= 10 * tolerance) {
      was_reactivated_ = true;
      activate_all();
    }
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      if (slopes_.up_masks[i] != 0 && slopes_.values[i] > bounds.max_up) slopes_.down_masks[i] = infinity;
      if (slopes_.down_masks[i] != 0 && slopes_.values[i] < bounds.min_down) slopes_.up_masks[i] = -infinity;
    }
  }

  // Returns the changes of the two variables.
  std::pair<double, double> take_step(std::size_t up_index, std::size_t down_index, double curvature) {
    DualCoefficient& up = variables_[up_index];
    DualCoefficient& down = variables_[down_index];
    const double slope = slopes_.values[up_index] - slopes_.values[down_index];
    const double length = std::min({slope / (curvature > 0 ? curvature : indefinite_curvature),
                                    up.upper_bound - up.value, down.value - down.lower_bound});
    // A variable that rounding leaves just inside its bound would determine the bias.
    const double rounding = 1e-15 * (std::abs(up.value) + std::abs(down.value) + length);
    const auto move_variable = [&](std::size_t index, double value, double bound) {
      const double old_value = variables_[index].value;
      variables_[index].value = std::abs(bound - value) <= rounding ? bound : value;
      update_masks(index);
      return variables_[index].value - old_value;
    };
    return {move_variable(up_index, up.value + length, up.upper_bound),
            move_variable(down_index, down.value - length, down.lower_bound)};
  }

  // The bias is the mean slope of the free variables, or else the middle of its range.
  [[nodiscard]] SvmSolution make_solution(Rows order, double sign) const {
    SvmSolution solution{.coefficients = std::vector<double>(order.size(), 0.0)};
    double slope_sum = 0;
    double free_count = 0;
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      if (variables_[i].value != 0) solution.coefficients[order[get_point(i)]] += sign * variables_[i].value;
      if (!variables_[i].is_free()) continue;
      slope_sum += slopes_.values[i];
      ++free_count;
    }
    solution.bias = sign * (free_count > 0 ? slope_sum / free_count : compute_slope_bounds().get_bias());
    if (!std::isfinite(solution.bias))
      throw FitError("the solver overflowed; scale the features, or lower C");
    return solution;
  }

 private:
  void update_masks(std::size_t index) {
    slopes_.up_masks[index] = variables_[index].value < variables_[index].upper_bound ? 0 : -infinity;
    slopes_.down_masks[index] = variables_[index].value > variables_[index].lower_bound ? 0 : infinity;
  }

  [[nodiscard]] SlopeBounds compute_slope_bounds() const {
    SlopeBounds bounds{-infinity, infinity};
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      bounds.max_up = std::max(bounds.max_up, slopes_.values[i] + slopes_.up_masks[i]);
      bounds.min_down = std::min(bounds.min_down, slopes_.values[i] + slopes_.down_masks[i]);
    }
    return bounds;
  }

  std::size_t stride_;
  // Padding has both bounds at zero.
  std::vector<DualCoefficient> variables_;
  MaskedSlopes slopes_;
  bool was_reactivated_ = false;
};

std::vector<Row> order_by_class(const SvmDualProblem& problem) {
  std::vector<Row> order = make_indices(problem.targets.size());
  if (!problem.is_regression)
    std::ranges::stable_partition(order, [&](Row i) { return problem.targets[i] < 0; });
  return order;
}

std::size_t count_cache_slots(std::size_t point_count, const Workspace& workspace) {
  const std::size_t capacity = workspace.get_max_points() * workspace.get_max_points() / point_count;
  return std::max<std::size_t>(2, std::min(point_count, capacity));
}

}  // namespace

IndefiniteSolver::IndefiniteSolver(const SvmDualProblem& problem, const FeatureSpace& space,
                                   const Kernel& kernel, double target_scale, Workspace& workspace,
                                   const FitContext& context)
    : problem_(problem),
      space_(space),
      kernel_(kernel),
      tolerance_(gap_tolerance / target_scale),
      context_(context),
      order_(order_by_class(problem)),
      point_indices_(gather_elements(problem.point_indices, order_)),
      panels_(space.points, point_indices_),
      diagonal_(panels_.get_padded_size(), 0.0),
      row_buffer_(1, diagonal_.size()),
      slot_by_point_(order_.size(), no_limit),
      point_by_slot_(count_cache_slots(order_.size(), workspace), no_limit),
      cache_(workspace, point_by_slot_.size() * diagonal_.size()) {
  std::ranges::copy(gather_elements(space.norms, point_indices_), diagonal_.begin());
  if (!(std::ranges::max(diagonal_) < 1e300))
    throw FitError("the features are too large to square; use --scale standard");
  kernel.apply(diagonal_, diagonal_);
}

const float* IndefiniteSolver::get_kernel_row(std::size_t point) {
  if (slot_by_point_[point] == no_limit) {
    if (next_slot_ % point_by_slot_.size() == last_read_slot_) ++next_slot_;
    const std::size_t slot = next_slot_++ % point_by_slot_.size();
    if (point_by_slot_[slot] != no_limit) slot_by_point_[point_by_slot_[slot]] = no_limit;
    point_by_slot_[slot] = point;
    slot_by_point_[point] = slot;
    panels_.compute_pairwise(PairwiseMetric::product, space_.points, {&point_indices_[point], 1},
                             row_buffer_);
    kernel_.apply(row_buffer_.get_values(), row_buffer_.get_values());
    narrow_to_float(row_buffer_.get_values(), 1, cache_.data() + slot * diagonal_.size());
  }
  last_read_slot_ = slot_by_point_[point];
  return cache_.data() + last_read_slot_ * diagonal_.size();
}

SvmSolution IndefiniteSolver::solve(SvmPenalty penalty) {
  SmoState state(problem_, order_, penalty);
  MaskedSlopes& slopes = state.get_slopes();
  const std::size_t shrinking_interval =
      std::min(max_shrinking_interval, order_.size() * (problem_.is_regression ? 2 : 1));
  std::size_t next_shrinking_step = shrinking_interval;
  std::size_t up_index = select_up_variable(slopes);
  const auto select_partner = [&] {
    if (up_index == no_variable) return no_variable;
    return select_down_variable(slopes, up_index, get_kernel_row(state.get_point(up_index)), diagonal_,
                                tolerance_);
  };
  for (std::size_t step = 0; step < max_steps; ++step) {
    context_.check_interrupt();
    if (step == next_shrinking_step) {
      next_shrinking_step += shrinking_interval;
      state.shrink_variables(tolerance_);
      up_index = select_up_variable(slopes);
    }
    std::size_t down_index = select_partner();
    if (down_index == no_variable) {
      state.activate_all();
      up_index = select_up_variable(slopes);
      down_index = select_partner();
      if (down_index == no_variable) return state.make_solution(order_, problem_.is_regression ? 1 : -1);
      next_shrinking_step = step + 1;
    }
    const std::size_t up_point = state.get_point(up_index);
    const std::size_t down_point = state.get_point(down_index);
    const float* const up_row = get_kernel_row(up_point);
    const float* const down_row = get_kernel_row(down_point);
    const auto [up_change, down_change] = state.take_step(
        up_index, down_index, diagonal_[up_point] + diagonal_[down_point] - 2.0 * up_row[down_point]);
    up_index = update_slopes(slopes, {{up_row, diagonal_.size()}, up_change},
                             {{down_row, diagonal_.size()}, down_change});
  }
  throw FitError("the solver did not converge; scale the features, or lower C");
}

}  // namespace foldwise::svm
