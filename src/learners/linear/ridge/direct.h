// Direct solvers for penalised normal equations that are well conditioned.
#pragma once

#include <optional>
#include <span>

#include "core/decompositions.h"
#include "learners/linear/columns.h"

namespace foldwise::linear {

// A Gram matrix squares the condition number. Up to this one, about ten digits survive.
inline constexpr double max_gram_condition = 1e6;

// Solves (gram + alpha * I) x = right_side, one row per alpha: by one band reduction for many alphas,
// otherwise by Cholesky, whose accuracy does not depend on column scales. nullopt if any system is
// ill-conditioned.
[[nodiscard]] std::optional<Matrix> solve_directly(const Matrix& gram, std::span<const double> right_side,
                                                   std::span<const double> alphas);

// nullopt if the matrix is ill-conditioned.
[[nodiscard]] std::optional<SymmetricEigen> decompose_if_well_conditioned(const Matrix& gram);

// A feature's centred one-hot columns sum to zero, so the Gram matrix has a known null vector, orthogonal to
// the minimum-norm solution. This gives those vectors a positive eigenvalue and changes no other eigenvalue.
[[nodiscard]] Matrix make_deflated_gram(const NormalEquations& equations);

// Deflates the dual form's X X' in the same way. Its null vector, due to centring, is sqrt(weights).
void deflate_kernel(const Dataset& data, Rows rows, MatrixView kernel);
[[nodiscard]] Matrix make_deflated_kernel(const Dataset& data, Rows rows, ConstMatrixView weighted_columns);

}  // namespace foldwise::linear
