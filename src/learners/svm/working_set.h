// Sequential minimal optimisation on some of a problem's coefficients, in single precision.
//
// Each step increases the coefficient with the largest up slope, and decreases the one with the largest
// second-order gain (Fan, Chen and Lin, 2005). It takes two SIMD passes over compact arrays.
//
// The two passes can also select four pairs, whose rows then stream from memory together. Each of those steps
// is still exact, and costs about half as much, but later pairs are selected from stale residuals.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/buffer.h"
#include "core/function_ref.h"
#include "core/rows.h"
#include "learners/svm/dual_problem.h"

namespace foldwise::svm {

struct WorkingSet {
  std::vector<DualCoefficient> coefficients;
  double epsilon = 0;
  // Multiplies each step. Any value below 2 still lowers the objective.
  double relaxation_factor = 1;
  // Whether each pass selects several pairs.
  bool use_multiple_pairs = false;
  // Added to a member's residual and subtracted from its offsets. With the bias subtracted too, the relevant
  // residuals are near zero, where floats are most precise.
  std::vector<double> shifts;
  // These are padded to whole panels, with coefficients that can neither increase nor decrease.
  Buffer<float> residuals;
  Buffer<float> up_offsets;
  Buffer<float> down_offsets;
  Buffer<float> diagonal;
  // The kernel among the members. A row is null until it is first needed.
  std::vector<const float*> rows;

  [[nodiscard]] float get_up_slope(std::size_t member) const {
    return residuals[member] + up_offsets[member];
  }
  [[nodiscard]] float get_down_slope(std::size_t member) const {
    return residuals[member] + down_offsets[member];
  }

  void set_offsets(std::size_t member) {
    up_offsets[member] = coefficients[member].get_up_offset(epsilon) - shifts[member];
    down_offsets[member] = coefficients[member].get_down_offset(epsilon) - shifts[member];
  }
};

struct SmoSummary {
  std::size_t steps = 0;
  // With several pairs per pass: the relative change that earlier steps made to the slopes of later ones.
  double interference = 0;
  // The number of members still in a violating pair.
  std::size_t violator_count = 0;
};

// Runs until the gap is at most `tolerance`, or for `max_steps` steps.
[[nodiscard]] SmoSummary run_smo(WorkingSet& set, FunctionRef<const float*(std::size_t)> make_row,
                                 double tolerance, std::size_t max_steps);

}  // namespace foldwise::svm
