// The elastic net at several alphas and one l1_ratio, on one set of rows. With total weight W, it minimises
//   sum of w * error^2 / (2 W) + alpha * l1_ratio * sum of |b| + alpha * (1 - l1_ratio) * sum of b^2 / 2.
#pragma once

#include <span>

#include "learners/learner.h"
#include "learners/linear/columns.h"

namespace foldwise::linear {

struct RegularizationPath {
  // Positive, in any order.
  std::span<const double> alphas;
  double l1_ratio = 1;
};

// Whether the path is solved on a Gram matrix. With many levels, only if that is smaller than the sparse
// rows.
[[nodiscard]] bool supports_gram_path(const Design& design, std::size_t rows);

// Chooses the Gram, screening or coordinate descent solver from the shape of `rows`. Throws FitError.
[[nodiscard]] Coefficients fit_path(const Dataset& data, Rows rows, RegularizationPath path,
                                    const FitContext& context);

// For `rows` that do not support the Gram path. `columns` is their encoding. Throws FitError.
[[nodiscard]] Coefficients solve_path(const Dataset& data, Rows rows, const EncodedColumns& columns,
                                      RegularizationPath path, const FitContext& context);

[[nodiscard]] Coefficients solve_path(const NormalEquations& equations, RegularizationPath path,
                                      const FitContext& context);

}  // namespace foldwise::linear
