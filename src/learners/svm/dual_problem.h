// The dual problem of a binary SVM. Classification and regression are the same problem in signed
// coefficients:
//   minimise  b'Kb / 2 - targets'b + epsilon |b|_1   with  sum(b) = 0  and  lower_bound <= b <= upper_bound.
// A regression has -C w <= b <= C w. A classification has targets of -1 and 1, no epsilon, and b between zero
// and C w on its target's side. The decision function is Kb + bias.
//
// With residuals r = targets - Kb, increasing a coefficient lowers the objective by its *up slope*, r +
// get_up_offset(), and decreasing one raises it by its *down slope*, r + get_down_offset(). The solution is
// optimal (KKT) when no up slope exceeds any down slope, and the bias lies between them.
#pragma once

#include <limits>
#include <vector>

#include "core/rows.h"

namespace foldwise::svm {

struct SvmDualProblem {
  // Indices into the training rows.
  std::vector<Row> point_indices;
  // In regression, standardised.
  std::vector<double> targets;
  std::vector<double> weights;
  bool is_regression = false;
};

struct SvmPenalty {
  double cost = 1;
  double epsilon = 0;
};

struct DualCoefficient {
  static constexpr double blocked_offset = std::numeric_limits<double>::infinity();

  double value = 0;
  double lower_bound = 0;
  double upper_bound = 0;

  [[nodiscard]] bool is_free() const { return value != 0 && value > lower_bound && value < upper_bound; }
  [[nodiscard]] double get_up_offset(double epsilon) const {
    return value >= upper_bound ? -blocked_offset : value < 0 ? epsilon : -epsilon;
  }
  [[nodiscard]] double get_down_offset(double epsilon) const {
    return value <= lower_bound ? blocked_offset : value > 0 ? -epsilon : epsilon;
  }
  // The value at which the corresponding slope changes: a bound, or zero.
  [[nodiscard]] double get_up_limit() const { return value < 0 ? 0 : upper_bound; }
  [[nodiscard]] double get_down_limit() const { return value > 0 ? 0 : lower_bound; }
};

struct SvmSolution {
  std::vector<double> coefficients;
  double bias = 0;
};

}  // namespace foldwise::svm
