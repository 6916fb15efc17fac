// The SIMD passes of IndefiniteSolver, in double precision. Of equal variables the last is selected, as in
// libsvm. A kernel row is padded to whole panels, and repeats if there are more variables than it has values.
#pragma once

#include <cstddef>
#include <limits>
#include <span>

#include "core/buffer.h"

namespace foldwise::svm {

inline constexpr std::size_t no_variable = std::numeric_limits<std::size_t>::max();
// Replaces a curvature that is not positive (libsvm's tau).
inline constexpr double indefinite_curvature = 1e-12;

struct MaskedSlopes {
  Buffer<double> values;
  // Zero if a variable may increase, and minus infinity otherwise.
  Buffer<double> up_masks;
  // Zero if a variable may decrease, and infinity otherwise.
  Buffer<double> down_masks;
};

struct VariableChange {
  std::span<const float> kernel_row;
  double change;
};

// The variable with the largest slope among those that may increase, or no_variable.
[[nodiscard]] std::size_t select_up_variable(const MaskedSlopes& slopes);

// Applies a step to the slopes, and returns select_up_variable.
[[nodiscard]] std::size_t update_slopes(MaskedSlopes& slopes, VariableChange up, VariableChange down);

// The variable to decrease with `up_index` for the largest gain; no_variable if the gap is below `tolerance`.
[[nodiscard]] std::size_t select_down_variable(const MaskedSlopes& slopes, std::size_t up_index,
                                               const float* up_row, std::span<const double> diagonal,
                                               double tolerance);

}  // namespace foldwise::svm
