#include "learners/drop_in/line_search.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace foldwise::drop_in {
namespace {

// A step may cover this fraction of a bracket, and two must shrink it by as much.
constexpr double bracket_fraction = 0.66;

// The minimum of the cubic through two points, as a fraction of the way from `a` to `b`. NaN if it has none.
double find_cubic_fraction(LinePoint a, LinePoint b) {
  const double theta = 3 * (a.value - b.value) / (b.step - a.step) + a.slope + b.slope;
  const double gamma = std::copysign(std::sqrt(theta * theta - a.slope * b.slope), b.step - a.step);
  return (gamma - a.slope + theta) / (2 * gamma - a.slope + b.slope);
}

double find_cubic_minimum(LinePoint a, LinePoint b) {
  return a.step + find_cubic_fraction(a, b) * (b.step - a.step);
}

struct SearchInterval {
  // The endpoint with the lowest value, and the other one.
  LinePoint best;
  LinePoint other;
  bool is_bracketed = false;
  // Bounds on the next step.
  double min_step = 0;
  double max_step = 0;

  [[nodiscard]] double choose_step(LinePoint trial) const {
    const auto get_distance = [](double a, double b) { return std::abs(a - b); };
    if (trial.value > best.value) {
      const double width = trial.step - best.step;
      const double cubic = find_cubic_minimum(best, trial);
      const double quadratic =
          best.step + best.slope / ((best.value - trial.value) / width + best.slope) / 2 * width;
      return get_distance(cubic, best.step) < get_distance(quadratic, best.step) ? cubic
                                                                                 : (cubic + quadratic) / 2;
    }
    const double secant = trial.step + trial.slope / (trial.slope - best.slope) * (best.step - trial.step);
    const auto is_farther_than_secant = [&](double step) {
      return get_distance(step, trial.step) > get_distance(secant, trial.step);
    };
    if (trial.slope * best.slope < 0) {
      const double cubic = find_cubic_minimum(trial, best);
      return is_farther_than_secant(cubic) ? cubic : secant;
    }
    const double limit = trial.step > best.step ? max_step : min_step;
    if (std::abs(trial.slope) >= std::abs(best.slope))
      return is_bracketed ? find_cubic_minimum(trial, other) : limit;
    const double cubic = find_cubic_fraction(trial, best) < 0 ? find_cubic_minimum(trial, best) : limit;
    if (!is_bracketed) return std::clamp(is_farther_than_secant(cubic) ? cubic : secant, min_step, max_step);
    const double step = is_farther_than_secant(cubic) ? secant : cubic;
    const double bound = trial.step + bracket_fraction * (other.step - trial.step);
    return trial.step > best.step ? std::min(bound, step) : std::max(bound, step);
  }

  // Returns the next step. Values and slopes count relative to a line of slope `tilt`.
  double add_trial(LinePoint trial, double tilt) {
    const auto subtract_line = [&](LinePoint point) {
      return LinePoint{point.step, point.value - tilt * point.step, point.slope - tilt};
    };
    const SearchInterval tilted{subtract_line(best), subtract_line(other), is_bracketed, min_step, max_step};
    const LinePoint point = subtract_line(trial);
    if (point.value > tilted.best.value) {
      other = trial;
      is_bracketed = true;
    } else if (const LinePoint previous = std::exchange(best, trial); point.slope * tilted.best.slope < 0) {
      other = previous;
      is_bracketed = true;
    }
    return tilted.choose_step(point);
  }
};

}  // namespace

bool search_wolfe_step(LinePoint origin, double first_step, FunctionRef<LinePoint(double)> evaluate) {
  constexpr double decrease_factor = 1e-3;
  constexpr double curvature_factor = 0.9;
  constexpr double min_relative_width = 0.1;
  constexpr double max_step = 1e10;
  constexpr int max_evaluations = 50;
  const double required_slope = decrease_factor * origin.slope;
  SearchInterval interval{.best = origin, .other = origin, .max_step = 5 * first_step};
  const auto is_exhausted = [&](double step) {
    return interval.is_bracketed &&
           (step <= interval.min_step || step >= interval.max_step ||
            interval.max_step - interval.min_step <= min_relative_width * interval.max_step);
  };
  bool has_turned = false;
  double width = max_step;
  double previous_width = 2 * max_step;
  double step = first_step;
  for (int evaluation = 0; evaluation < max_evaluations && step > 0 && step < max_step; ++evaluation) {
    const LinePoint trial = evaluate(step);
    const bool has_decreased = trial.value <= origin.value + step * required_slope;
    if (is_exhausted(step) || (has_decreased && std::abs(trial.slope) <= -curvature_factor * origin.slope))
      return true;
    has_turned = has_turned || (has_decreased && trial.slope >= 0);
    step = interval.add_trial(
        trial, !has_turned && !has_decreased && trial.value <= interval.best.value ? required_slope : 0);
    const double best = interval.best.step;
    const double other = interval.other.step;
    if (interval.is_bracketed) {
      if (std::abs(other - best) >= bracket_fraction * previous_width) step = (best + other) / 2;
      previous_width = std::exchange(width, std::abs(other - best));
    }
    interval.min_step = interval.is_bracketed ? std::min(best, other) : step + 1.1 * (step - best);
    interval.max_step = interval.is_bracketed ? std::max(best, other) : step + 4 * (step - best);
    if (is_exhausted(step)) step = best;
  }
  return false;
}

}  // namespace foldwise::drop_in
