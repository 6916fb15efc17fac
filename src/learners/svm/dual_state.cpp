#include "learners/svm/dual_state.h"

#include <algorithm>
#include <cmath>

#include "foldwise/error.h"
#include "learners/svm/kernel.h"

namespace foldwise::svm {

SlopeBounds DualState::compute_slope_bounds() const {
  SlopeBounds slopes{-DualCoefficient::blocked_offset, DualCoefficient::blocked_offset};
  for (std::size_t i = 0; i < coefficients.size(); ++i) {
    if (!std::isfinite(residuals[i])) throw FitError("the solver overflowed; lower C, gamma or degree");
    slopes.max_up = std::max(slopes.max_up, get_up_slope(i));
    slopes.min_down = std::min(slopes.min_down, get_down_slope(i));
  }
  return slopes;
}

std::vector<Row> DualState::find_violators(SlopeBounds slopes, std::size_t max_count) const {
  std::vector<Row> members;
  for (Row i = 0; i < coefficients.size(); ++i) {
    if (get_up_slope(i) >= slopes.min_down || get_down_slope(i) <= slopes.max_up) members.push_back(i);
  }
  if (members.size() <= max_count) return members;
  const auto middle = members.begin() + max_count / 2;
  const auto end = members.begin() + max_count;
  std::ranges::nth_element(members, middle, std::greater(), [&](Row i) { return get_up_slope(i); });
  std::ranges::nth_element(middle, end, members.end(), {}, [&](Row i) { return get_down_slope(i); });
  members.erase(end, members.end());
  std::ranges::sort(members);
  return members;
}

DualState DualState::extract_subproblem(Rows members) const {
  DualState subproblem{gather_elements(coefficients, members),
                       Buffer<double>(round_up_to_panels(members.size()), 0.0), epsilon};
  for (std::size_t i = 0; i < members.size(); ++i) subproblem.residuals[i] = residuals[members[i]];
  return subproblem;
}

CoefficientChanges DualState::update_coefficients(Rows members, std::span<const DualCoefficient> improved) {
  CoefficientChanges changes;
  for (std::size_t i = 0; i < members.size(); ++i) {
    const double delta = improved[i].value - std::exchange(coefficients[members[i]].value, improved[i].value);
    if (delta == 0) continue;
    changes.indices.push_back(members[i]);
    changes.deltas.push_back(delta);
  }
  return changes;
}

void DualState::snap_to_bounds() {
  double largest = 0;
  for (const DualCoefficient& coefficient : coefficients)
    largest = std::max(largest, std::abs(coefficient.value));
  for (auto& [value, lower_bound, upper_bound] : coefficients) {
    const double tolerance = 1e-11 * std::min(largest, upper_bound - lower_bound);
    for (const double end : {lower_bound, 0.0, upper_bound}) {
      if (std::abs(value - end) <= tolerance) value = end;
    }
  }
}

}  // namespace foldwise::svm
