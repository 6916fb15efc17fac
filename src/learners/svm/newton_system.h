// The Newton step for coefficients with a constant sum: the d with H d = slopes - bias, sum(d) = 0.
//
// H = U'DU, with U unit upper triangular. Adding a coefficient costs one triangular solve, and removing it a
// rank-one update of the later rows. Both right-hand sides, the slopes and a vector of ones, are stored as
// further columns of U, so a step costs one more solve.
#pragma once

#include <span>
#include <vector>

#include "core/matrix.h"

namespace foldwise::svm {

// An added coefficient takes the next slot. The slot of a removed one stays empty, and its step is zero.
class NewtonSystem {
 public:
  // Rows that are solved for together.
  static constexpr std::size_t block = 8;

  explicit NewtonSystem(std::size_t max_slots);

  // `column` is H between the new coefficient and each slot, zero at empty slots. Returns false, and adds
  // nothing, if its pivot would be below `min_pivot`: H would then not be safely positive definite.
  [[nodiscard]] bool add(std::span<const double> column, double diagonal, double min_pivot);
  void remove(std::size_t slot);
  // `slopes` has a value for each slot, zero at empty ones. Call it after `add` and before `compute_step`.
  void set_slopes(std::span<const double> slopes);

  // Valid until the next call of any method.
  [[nodiscard]] std::span<double> compute_step();
  // Updates the slopes for a step of `fraction` times the Newton step.
  void apply_step_fraction(double fraction);

 private:
  // Leaves U'^-1 values in work_.
  void solve_lower(std::span<const double> values);
  // The rows and columns in use, rounded up to whole blocks.
  [[nodiscard]] MatrixView get_used_block();

  Buffer<double> work_;
  Matrix upper_;
  std::vector<double> pivots_;
  // D^-1 U'^-1 times each right side.
  std::vector<double> ones_;
  std::vector<double> slopes_;
};

}  // namespace foldwise::svm
