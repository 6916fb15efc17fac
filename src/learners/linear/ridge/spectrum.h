// Least squares along the singular vectors of the columns, for any conditioning and any rank.
//
// Uses the cheapest method that is accurate enough:
//   1. the Gram matrix's own eigenvectors, if it is well conditioned;
//   2. a square root of it, if only the columns' scales or exact dependencies were at fault;
//   3. a second pass that orthogonalises the rows' columns, as QR does, and so does not square the condition.
// Rank is determined with every column scaled to unit norm, so that it does not depend on the columns'
// scales.
#pragma once

#include <span>
#include <vector>

#include "learners/linear/columns.h"

namespace foldwise::linear {

// X' W X = vectors' * diag(values) * vectors on the span of the rows, and X' W y = vectors' * projected.
struct Spectrum {
  // Positive.
  std::vector<double> values;
  // Orthonormal rows.
  Matrix vectors;
  std::vector<double> projected;
  // The rank of X. `vectors` may also hold the directions that make_deflated_gram adds.
  std::size_t rank = 0;

  [[nodiscard]] bool is_well_conditioned() const;
  // One solution row per alpha. At alpha = 0, the minimum-norm solution.
  [[nodiscard]] Matrix solve(std::span<const double> alphas) const;
};

// `rows` are the rows that `equations` was computed from.
[[nodiscard]] Spectrum compute_spectrum(const Dataset& data, Rows rows, const NormalEquations& equations);

// For more columns than rows.
[[nodiscard]] Spectrum compute_wide_spectrum(const Dataset& data, Rows rows, const EncodedColumns& columns,
                                             const WeightedRows& weighted);

}  // namespace foldwise::linear
