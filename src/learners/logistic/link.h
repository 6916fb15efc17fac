// From linear scores to probabilities and losses, a vector of rows at a time.
//
// Scores have one *output* (a matrix row) for each class, and a column for each table row. Two classes need
// only one output: the second class's score, with the first fixed at zero.
#pragma once

#include <cstddef>
#include <span>

#include "core/matrix.h"
#include "core/rows.h"

namespace foldwise::logistic {

[[nodiscard]] constexpr std::size_t count_outputs(std::size_t classes) {
  return classes > 2 ? classes : classes - 1;
}

// The kernels read and write whole SIMD vectors, so every matrix row must have capacity for this many values.
[[nodiscard]] constexpr std::size_t round_up_to_vector(std::size_t count) {
  return divide_round_up(count, 8) * 8;
}

// Replaces each score with its class's probability.
void to_probabilities(MatrixView scores);

struct Outcomes {
  // The classes that the outputs stand for.
  std::span<const int> classes;
  // One element per column. A column of weight zero is ignored whatever its scores; padding must have weight
  // zero.
  const double* labels = nullptr;
  const double* weights = nullptr;
};

// Returns the weighted log loss. Replaces each score with the loss's first derivative by that score, and
// writes the second derivative to `curvatures`.
[[nodiscard]] double to_derivatives(MatrixView scores, const Outcomes& outcomes, MatrixView curvatures);

}  // namespace foldwise::logistic
