#include "learners/svm/active_set.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>

#include "learners/svm/newton_system.h"
#include "learners/svm/row_arithmetic.h"

namespace foldwise::svm {
namespace {

// The factorization of this many free variables takes up to 28 MB, and no longer fits in the CPU cache.
constexpr std::size_t max_free_count = 1200;

// A coefficient that may move within [`low`, `high`]. Its slope is its residual plus `offset`.
struct FreeVariable {
  Row index;
  double offset;
  double low;
  double high;
  double value;
  bool is_fixed = false;
};

class ActiveSet {
 public:
  ActiveSet(DualState& state, KernelRowCache& kernel, std::size_t free_count)
      : state_(state),
        kernel_(kernel),
        max_slots_(free_count + free_count / 2 + 64),
        // Compensates for single-precision error in the kernel's smallest eigenvalue.
        ridge_(2e-7 * std::sqrt(max_slots_)),
        system_(max_slots_),
        is_free_(state.coefficients.size(), false) {
    for (Row index = 0; index < state.coefficients.size(); ++index) {
      if (state.coefficients[index].is_free()) release_variable(index, true);
    }
  }

  [[nodiscard]] bool is_full() const { return variables_.size() == max_slots_; }
  // False once a coefficient could not be freed, as under a poly kernel with a negative constant.
  [[nodiscard]] bool is_convex() const { return is_convex_; }

  // Releases the fixed coefficients whose slopes are furthest from those of the free ones.
  void release_worst_violators(SlopeBounds slopes) {
    const double bias = free_count_ > 0 ? compute_mean_slope() : slopes.get_bias();
    std::vector<std::pair<double, Row>> gains;
    for (Row index = 0; index < is_free_.size(); ++index) {
      const double gain = std::max(state_.get_up_slope(index) - bias, bias - state_.get_down_slope(index));
      if (gain > 0.1 * slopes.get_gap() && !is_free_[index]) gains.emplace_back(-gain, index);
    }
    const std::size_t count = std::min({gains.size(), 4 + free_count_ / 16, max_slots_ - variables_.size()});
    std::ranges::partial_sort(gains, gains.begin() + count);
    for (const auto& [gain, index] : std::span(gains).first(count))
      release_variable(index, state_.get_up_slope(index) > bias);
  }

  // Returns the number of Newton steps.
  std::size_t minimize_free_variables() {
    if (free_count_ == 0) return 0;
    const double bias = compute_mean_slope();
    values_.clear();
    for (const FreeVariable& variable : variables_)
      values_.push_back(variable.is_fixed ? 0 : get_slope(variable) - bias);
    system_.set_slopes(values_);
    std::size_t steps = 1;
    while (free_count_ > 1 && !take_newton_step()) ++steps;
    update_dual_state();
    return steps;
  }

 private:
  [[nodiscard]] double get_slope(const FreeVariable& variable) const {
    return state_.residuals[variable.index] + variable.offset;
  }

  [[nodiscard]] double compute_mean_slope() const {
    double sum = 0;
    for (const FreeVariable& variable : variables_) sum += variable.is_fixed ? 0 : get_slope(variable);
    return sum / static_cast<double>(free_count_);
  }

  void release_variable(Row index, bool is_increasing) {
    const float* const row = kernel_.get_row(index);
    values_.resize(variables_.size());
    for (std::size_t slot = 0; slot < variables_.size(); ++slot)
      values_[slot] = variables_[slot].is_fixed ? 0 : row[variables_[slot].index];
    const double ridge = ridge_ * std::max<double>(std::abs(row[index]), 1e-30);
    if (!system_.add(values_, row[index] + ridge, ridge / 10)) {
      is_convex_ = false;
      return;
    }
    const DualCoefficient& coefficient = state_.coefficients[index];
    const bool positive = coefficient.value > 0 || (coefficient.value == 0 && is_increasing);
    variables_.push_back(
        positive ? FreeVariable{index, -state_.epsilon, 0, coefficient.upper_bound, coefficient.value}
                 : FreeVariable{index, state_.epsilon, coefficient.lower_bound, 0, coefficient.value});
    is_free_[index] = true;
    ++free_count_;
  }

  // However ill-conditioned the system, the coefficients' sum must not drift.
  [[nodiscard]] std::span<const double> compute_zero_sum_step() {
    const std::span<double> step = system_.compute_step();
    const double drift = std::accumulate(step.begin(), step.end(), 0.0) / static_cast<double>(free_count_);
    for (std::size_t slot = 0; slot < variables_.size(); ++slot)
      step[slot] -= variables_[slot].is_fixed ? 0 : drift;
    return step;
  }

  // Takes the longest feasible fraction of the Newton step. Returns true for a full step.
  bool take_newton_step() {
    const std::span<const double> step = compute_zero_sum_step();
    double fraction = 1;
    std::size_t blocking_slot = no_limit;
    for (std::size_t slot = 0; slot < variables_.size(); ++slot) {
      const FreeVariable& variable = variables_[slot];
      const double reached = variable.value + fraction * step[slot];
      if (reached >= variable.low && reached <= variable.high) continue;
      fraction = (std::clamp(reached, variable.low, variable.high) - variable.value) / step[slot];
      blocking_slot = slot;
    }
    for (std::size_t slot = 0; slot < variables_.size(); ++slot) {
      FreeVariable& variable = variables_[slot];
      variable.value =
          std::min(std::max(variable.value + fraction * step[slot], variable.low), variable.high);
    }
    if (blocking_slot == no_limit) return true;
    FreeVariable& variable = variables_[blocking_slot];
    variable.value = step[blocking_slot] > 0 ? variable.high : variable.low;
    variable.is_fixed = true;
    is_free_[variable.index] = false;
    --free_count_;
    pending_slots_.push_back(blocking_slot);
    system_.apply_step_fraction(fraction);
    system_.remove(blocking_slot);
    return false;
  }

  void update_dual_state() {
    for (std::size_t slot = 0; slot < variables_.size(); ++slot) {
      if (!variables_[slot].is_fixed) pending_slots_.push_back(slot);
    }
    std::vector<const float*> rows;
    values_.clear();
    for (const std::size_t slot : pending_slots_) {
      const FreeVariable& variable = variables_[slot];
      values_.push_back(variable.value -
                        std::exchange(state_.coefficients[variable.index].value, variable.value));
      rows.push_back(kernel_.get_row(variable.index));
    }
    subtract_rows(rows, values_, state_.residuals);
    pending_slots_.clear();
  }

  DualState& state_;
  KernelRowCache& kernel_;
  std::size_t max_slots_;
  double ridge_;
  NewtonSystem system_;
  // One for each of the system's slots.
  std::vector<FreeVariable> variables_;
  std::size_t free_count_ = 0;
  bool is_convex_ = true;
  // Indexed by coefficient.
  std::vector<bool> is_free_;
  // Slots whose values have not been written to `state_`.
  std::vector<std::size_t> pending_slots_;
  std::vector<double> values_;
};

std::size_t count_free_variables(std::span<const DualCoefficient> coefficients) {
  return std::ranges::count_if(coefficients, &DualCoefficient::is_free);
}

// Each kernel value is rounded to single precision, and a coefficient multiplies that error. Once the free
// ones put more error into a prediction than the margin is wide, further steps only fit the rounding, and go
// on until the coefficients reach their bounds. On noisy rows, where C times the weight is huge, that would
// take too long.
void require_kernel_precision(const DualState& state, std::span<const float> diagonal) {
  // In units of the margin.
  constexpr double max_error = 10;
  constexpr double max_error_at_bounds = 1000;
  double squares = 0;
  double squares_at_bounds = 0;
  for (std::size_t index = 0; index < state.coefficients.size(); ++index) {
    const DualCoefficient& coefficient = state.coefficients[index];
    if (!coefficient.is_free()) continue;
    squares += std::pow(coefficient.value * diagonal[index], 2);
    squares_at_bounds +=
        std::pow(std::max(coefficient.upper_bound, -coefficient.lower_bound) * diagonal[index], 2);
  }
  constexpr double rounding = std::numeric_limits<float>::epsilon() / 2;
  if (rounding * std::sqrt(squares) > max_error &&
      rounding * std::sqrt(squares_at_bounds) > max_error_at_bounds)
    throw FitError("the solver did not converge; scale the features, or lower C or the weights");
}

}  // namespace

double estimate_active_set_cost(std::span<const DualCoefficient> coefficients, std::size_t violator_count,
                                std::size_t point_count) {
  const auto free_count = static_cast<double>(count_free_variables(coefficients));
  if (free_count > max_free_count) return std::numeric_limits<double>::infinity();
  const double steps = 5 + 2 * std::abs(violator_count - free_count);
  const double factoring = free_count * free_count * (1.5 + 0.0075 * free_count);
  const double step =
      free_count * (2.5 + 0.04 * free_count) + static_cast<double>(point_count) * (0.25 + 0.01 * free_count);
  return factoring + steps * step;
}

std::size_t run_active_set(DualState& state, KernelRowCache& kernel, double gap, const FitContext& context) {
  constexpr int max_passes = 300;
  std::optional<ActiveSet> set;
  std::size_t steps = 0;
  SlopeBounds slopes = state.compute_slope_bounds();
  for (int pass = 0; pass < max_passes && slopes.get_gap() > gap;
       ++pass, slopes = state.compute_slope_bounds()) {
    context.check_interrupt();
    require_kernel_precision(state, kernel.get_diagonal());
    // Slots are not reused, so a full system is refactored.
    if (!set || set->is_full()) {
      const std::size_t free_count = count_free_variables(state.coefficients);
      if (free_count > max_free_count) break;
      set.emplace(state, kernel, free_count);
    }
    set->release_worst_violators(slopes);
    steps += set->minimize_free_variables();
    if (!set->is_convex()) break;
  }
  return steps;
}

}  // namespace foldwise::svm
