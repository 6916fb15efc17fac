// A feasible point of an SvmDualProblem, with its residuals in double precision.
#pragma once

#include <vector>

#include "core/buffer.h"
#include "core/rows.h"
#include "learners/svm/dual_problem.h"

namespace foldwise::svm {

// The largest up slope and the smallest down slope: libsvm's m(alpha) and M(alpha).
struct SlopeBounds {
  double max_up;
  double min_down;

  [[nodiscard]] double get_gap() const { return max_up - min_down; }
  [[nodiscard]] double get_bias() const { return (max_up + min_down) / 2; }
};

struct CoefficientChanges {
  std::vector<Row> indices;
  std::vector<double> deltas;
};

struct DualState {
  std::vector<DualCoefficient> coefficients;
  // Padded to whole panels.
  Buffer<double> residuals;
  double epsilon = 0;

  [[nodiscard]] double get_up_slope(std::size_t i) const {
    return residuals[i] + coefficients[i].get_up_offset(epsilon);
  }
  [[nodiscard]] double get_down_slope(std::size_t i) const {
    return residuals[i] + coefficients[i].get_down_offset(epsilon);
  }
  // Throws FitError if a residual has overflowed.
  [[nodiscard]] SlopeBounds compute_slope_bounds() const;
  // The ascending indices of the coefficients in a violating pair, limited to the `max_count` worst.
  [[nodiscard]] std::vector<Row> find_violators(SlopeBounds slopes, std::size_t max_count) const;
  // The subproblem over `members`, with all other coefficients fixed.
  [[nodiscard]] DualState extract_subproblem(Rows members) const;
  // Sets the coefficients of `members`. The caller must then update the residuals.
  [[nodiscard]] CoefficientChanges update_coefficients(Rows members,
                                                       std::span<const DualCoefficient> improved);
  // Rounding can leave a coefficient just inside its bound, where it would determine a bias that is not
  // unique. This moves it to the bound, by too little to change a residual.
  void snap_to_bounds();
};

}  // namespace foldwise::svm
